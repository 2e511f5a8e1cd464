"""Sums of money, and prices in any of their forms, lined up with a table."""

import math
from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from afa_lib.preprocessing import checked_input, has_column_names, refuse_repeats

MONEY_DIGITS = 12  # significant ones; beyond them lies only the error of binary fractions


def round_money(total: float, scale: float = 0.0) -> float:
    """A sum without binary error, so that 0.1 + 0.2 is 0.3. For a difference, `scale` is its first term."""
    size = max(abs(total), abs(scale))
    if not 0 < size < np.inf:
        return float(total)
    return round(float(total), MONEY_DIGITS - 1 - math.floor(math.log10(size))) + 0.0


def fits(total: Any, budget: Any) -> Any:
    """Whether a sum, or each of an array, is within the budget: three cells at 0.1 fit 0.3."""
    return total <= budget * (1 + 10**-MONEY_DIGITS)


def amount(value: Any, name: str, *, finite: bool = True) -> float:
    """A sum of money, checked."""
    if not isinstance(value, Real) or not float(value) >= 0 or (finite and value == np.inf):
        raise ValueError(f"{name} must be a number, zero or more; got {value!r}.")
    return float(value)


def align_prices(costs: Any, rows: pd.Index, columns: pd.Index, gaps: np.ndarray) -> np.ndarray:
    """One number, one per column or one per cell, as an array that broadcasts against the table."""
    if has_column_names(costs) and not isinstance(costs, pd.DataFrame):  # it has no row labels
        costs = checked_input(costs).set_axis(rows)
    costs = checked_input(costs)
    if isinstance(costs, Mapping):
        costs = pd.Series(dict(costs), dtype=object)
    if isinstance(costs, pd.DataFrame):
        refuse_repeats(costs.index, "price row")
        refuse_repeats(costs.columns, "price column")
        costs = costs.reindex(index=rows, columns=columns)
    elif isinstance(costs, pd.Series):
        refuse_repeats(costs.index, "price")
        if strangers := [name for name in costs.index if name not in columns]:
            raise ValueError(f"There is a price for {strangers[0]!r}, which is not a column of the table.")
        costs = costs.reindex(columns)
    given = np.asarray(costs)
    if given.shape not in [(), gaps.shape[1:], gaps.shape]:
        raise ValueError(f"Prices of shape {given.shape} do not fit a table of shape {gaps.shape}.")
    given = np.atleast_2d(given)
    prices = pd.to_numeric(pd.Series(given.ravel()), errors="coerce").to_numpy(float, na_value=np.nan)
    prices = prices.reshape(given.shape)
    if not (prices >= 0).all():  # spares a large table the search
        _refuse_bad_price(given, (prices < 0) | (np.isnan(prices) & gaps), rows, columns)
    return np.where(np.isnan(prices), np.inf, prices)


def _refuse_bad_price(given: np.ndarray, is_bad: np.ndarray, rows: pd.Index, columns: pd.Index) -> None:
    if not is_bad.any():
        return
    row, column = np.argwhere(is_bad)[0]
    place = f"column {columns[[column]].tolist()[0]!r}"
    if len(given) > 1:
        place += f" in row {rows[[row]].tolist()[0]!r}"
    price = np.broadcast_to(given, is_bad.shape)[row, column]
    if pd.isna(price):
        raise ValueError(f"There is a gap but no price for {place}. Give one; inf means not for sale.")
    raise ValueError(f"The price of {place} is {price}. A price is a number, zero or more.")
