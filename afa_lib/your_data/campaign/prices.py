"""Prices as an account keeps them: by column, each one price or one for each row. None is not for sale."""

import math
from typing import Any

import pandas as pd

from afa_lib.acquisition.prices import align_prices
from afa_lib.your_data.tables.parsing import ParsedTable
from afa_lib.your_data.tables.price_lists import OTHERS, Costs, read_prices
from afa_lib.your_data.tables.spelling import listed


def by_column(costs: Costs | None, reading: ParsedTable) -> dict:
    """The prices that `costs` gives this table."""
    prices = {} if costs is None else read_prices(costs, reading)
    if isinstance(prices, pd.DataFrame):
        return {name: _as_stored(column.dropna().to_dict()) for name, column in prices.items()}
    if not isinstance(prices, dict):
        return _as_stored({OTHERS: prices})
    if isinstance(costs, tuple) and OTHERS in dict(costs):  # it also holds for columns that are added later
        prices[OTHERS] = dict(costs)[OTHERS]
    return _as_stored(prices)


def _as_stored(prices: dict) -> dict:
    """JSON has no infinity."""
    return {str(name): price if price < math.inf else None for name, price in prices.items()}


def by_cell(prices: dict, table: pd.DataFrame) -> pd.DataFrame:
    """Each cell's price. Every gap must have one, unless nothing has."""

    def in_column(price: Any) -> Any:
        if isinstance(price, dict):
            return [in_column(price.get(str(row), math.nan)) for row in table.index]
        return math.inf if price is None else price

    others = prices.get(OTHERS, math.nan) if prices else None
    grid = pd.DataFrame(
        {name: in_column(prices.get(name, others)) for name in table}, table.index, dtype=float
    )
    gaps = table.isna()
    if unpriced := list(table.columns[grid.isna().all() & gaps.any()]):
        raise ValueError(
            f"`costs` has no price for the gaps in the {listed('column', unpriced)}. Add *=1 to give all "
            "other columns the price 1, or *=inf if they are not for sale."
        )
    return pd.DataFrame(
        align_prices(grid, table.index, table.columns, gaps.to_numpy()), table.index, table.columns
    )
