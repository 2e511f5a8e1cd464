"""Prices as an account keeps them: by column, each one price or one for each row. None is not for sale."""

import math
from typing import Any

import pandas as pd

from afa_lib.acquisition.prices import align_prices
from afa_lib.your_data.tables.price_lists import OTHERS, Prices
from afa_lib.your_data.tables.spelling import listed


def as_stored(prices: Any) -> Any:
    """JSON has no infinity, and only text as keys. A cell without a price is left out."""
    if isinstance(prices, dict):
        return {str(name): as_stored(price) for name, price in prices.items() if pd.notna(price)}
    return prices if prices < math.inf else None


def by_cell(prices: Prices, table: pd.DataFrame) -> pd.DataFrame:
    """Each cell's price. Every gap must have one, unless nothing has."""

    def in_column(price: Any) -> Any:
        if isinstance(price, dict):
            return [in_column(price.get(str(row), math.nan)) for row in table.index]
        return math.inf if price is None else price

    others = prices.get(OTHERS, math.nan) if prices else None
    columns = {name: in_column(prices.get(name, others)) for name in table}
    grid = pd.DataFrame(columns, table.index, dtype=float)
    gaps = table.isna()
    if unpriced := list(table.columns[grid.isna().all() & gaps.any()]):
        raise ValueError(
            f"`costs` has no price for the gaps in the {listed('column', unpriced)}. Add *=1 to give all "
            "other columns the price 1, or *=inf if they are not for sale."
        )
    checked = align_prices(grid, table.index, table.columns, gaps.to_numpy())
    return pd.DataFrame(checked, table.index, table.columns)
