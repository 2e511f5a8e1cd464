"""Prices as an account keeps them: by column, each one price or one for each row. None is not for sale."""

import math
from typing import Any

import numpy as np
import pandas as pd

from afa_lib.acquisition.prices import align_prices
from afa_lib.your_data.tables.price_lists import OTHERS
from afa_lib.your_data.tables.spelling import listed


def by_column(prices: float | dict[str, float] | pd.DataFrame) -> dict[str, Any]:
    """What `read_prices` gave, as JSON can hold it."""
    if isinstance(prices, pd.DataFrame):
        return {name: by_column(column.dropna().to_dict()) for name, column in prices.rename(str).items()}
    named = prices if isinstance(prices, dict) else {OTHERS: prices}
    return {name: float(price) if math.isfinite(price) else None for name, price in named.items()}


def by_cell(prices: dict[str, Any], table: pd.DataFrame) -> pd.DataFrame:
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
    aligned = align_prices(grid, table.index, table.columns, gaps.to_numpy())
    return pd.DataFrame(np.broadcast_to(aligned, table.shape), table.index, table.columns)
