"""A campaign's terms: which parameters the account supplies, and its prices in stored form."""

import math
from typing import Any

import numpy as np
import pandas as pd

from afa_lib.acquisition.prices import align_prices
from afa_lib.your_data.tables.layout import listed

RESET = "reset"  # as a parameter's value: forget what the account has for it
# These hold from the first run on. The options for reading can be tried freely until a list comes back.
STANDING = ("budget", "costs", "row_fee", "batch_size", "n_clusters", "seed")
FILES = ("costs", "payoffs", "new")  # the terms that may name a file
OTHERS = "*"


def in_force(remembered: dict[str, Any], given: dict[str, Any], under_way: bool) -> dict[str, Any]:
    """The given parameters, and the account's for those that are empty."""
    kept = {name: value for name, value in remembered.items() if under_way or name in STANDING}
    return {name: value for name, value in (kept | given).items() if value != RESET}


def changes(before: dict[str, Any], now: dict[str, Any], given: dict[str, Any]) -> list[str]:
    """Sentences on the terms that were replaced, dropped or taken from the account."""
    notices = [
        f"`{name}` is now {_shown(name, now.get(name))}, in place of {_shown(name, value)}."
        for name, value in before.items()
        if _shown(name, now.get(name)) != _shown(name, value)
    ]
    return notices + ([f"From the account: {supplied(now, given)}."] if set(now) - set(given) else [])


def supplied(terms: dict[str, Any], given: dict[str, Any]) -> str:
    return "; ".join(f"`{name}` {_shown(name, value)}" for name, value in terms.items() if name not in given)


def number(terms: dict[str, Any], name: str, otherwise: float, whole: bool = False) -> Any:
    """A term that is a number, zero or more."""
    if name not in terms:
        return otherwise
    try:
        value = float(terms[name])
    except ValueError:
        value = math.nan
    if not value >= 0 or (whole and not value.is_integer()) or (value == math.inf and name != "budget"):
        wanted = "a whole number" if whole else "a plain number, such as 1500 or 99.5"
        raise ValueError(f"`{name}` is {terms[name]!r}; give {wanted}, zero or more.")
    return int(value) if whole else value


def stored_prices(prices: float | dict[str, float] | pd.DataFrame) -> dict[str, Any]:
    """What `read_prices` gave, as JSON can hold it. None is not for sale."""
    if isinstance(prices, pd.DataFrame):
        by_row = prices.set_axis(prices.index.astype(str))
        return {name: stored_prices(column.dropna().to_dict()) for name, column in by_row.items()}
    named = prices if isinstance(prices, dict) else {OTHERS: prices}
    return {name: float(price) if math.isfinite(price) else None for name, price in named.items()}


def price_grid(stored: dict[str, Any], table: pd.DataFrame) -> pd.DataFrame:
    """Each cell's price. Every gap must have one."""

    def in_column(price: Any) -> Any:
        if isinstance(price, dict):
            return [in_column(price.get(str(row), math.nan)) for row in table.index]
        return math.inf if price is None else price

    columns = {name: in_column(stored.get(name, stored.get(OTHERS, math.nan))) for name in table}
    grid, gaps = pd.DataFrame(columns, table.index, dtype=float), table.isna()
    if unpriced := list(table.columns[grid.isna().all() & gaps.any()]):
        raise ValueError(
            f"`costs` has no price for the gaps in the {listed('column', unpriced)}. Add *=1 to give all "
            "other columns the price 1, or *=inf if they are not for sale."
        )
    prices = align_prices(grid, table.index, table.columns, gaps.to_numpy())
    return pd.DataFrame(np.broadcast_to(prices, table.shape), table.index, table.columns)


def _shown(name: str, value: Any) -> str:
    """A file goes by its name, since the rest of its path is of no use to the reader of a report."""
    if value is None:
        return "empty"
    text = f"{value:.12g}" if isinstance(value, float) else str(value)
    return text.replace("\\", "/").rpartition("/")[2] if name in FILES and "=" not in text else text
