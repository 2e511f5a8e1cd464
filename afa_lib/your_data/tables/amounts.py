"""Sums of money, as they stand in a file of prices or payoffs."""

import math
from itertools import product

import numpy as np
import pandas as pd

from afa_lib.your_data.tables.cells import Cell
from afa_lib.your_data.tables.guess.typed_numbers import TypedNumbers
from afa_lib.your_data.tables.options import INFINITE
from afa_lib.your_data.tables.spelling import GAP_MARKS, as_number, folded, is_currency

PRICE_WORDS = {"free": 0.0} | dict.fromkeys(INFINITE, math.inf)


def is_amount(cell: Cell) -> bool:
    return as_number(cell) is not None or folded(cell) in PRICE_WORDS


def with_amounts(cells: pd.DataFrame) -> list[bool]:
    """Which rows hold an amount. The others are titles, remarks and notes."""
    return [any(map(is_amount, row)) for row in cells.to_numpy()]


def read_amounts(cells: pd.DataFrame, separator: str, are_prices: bool) -> pd.DataFrame:
    """Sums of money in one currency. A price may be a word or a gap, and a payoff a percentage."""
    words = PRICE_WORDS | dict.fromkeys(map(folded, GAP_MARKS), math.nan) if are_prices else {}
    numbers = TypedNumbers(cells.to_numpy().ravel(), separator)
    currencies = set()

    def read(cell: Cell) -> float:
        if folded(cell) in words:
            return words[folded(cell)]
        if (number := as_number(cell)) is None:
            raise ValueError(f"{cell!r} is not a number. Write 0 where nothing is earned or paid")
        if number.unit and (are_prices or number.unit != "%"):
            currencies.add(number.unit)
            if len(currencies) > 1 or not is_currency(number.unit):
                raise ValueError(f"{cell!r} has a unit of its own. Write plain numbers, all in one currency")
        return numbers.read(cell)

    amounts = []
    for (row, name), cell in zip(product(cells.index, cells.columns), cells.to_numpy().flat, strict=True):
        try:
            amounts.append(read(cell))
        except ValueError as error:
            raise ValueError(f"{cells.index.name} {row!r}, {name!r}: {error}.") from None
    return pd.DataFrame(np.reshape(amounts, cells.shape), cells.index, cells.columns)
