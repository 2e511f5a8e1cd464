"""Small files of prices or payoffs. Their labels are known, so these show how the file is laid out."""

import math
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd

from afa_lib.your_data.tables.cells import Cell, Grid
from afa_lib.your_data.tables.guess.totals import TOTAL_WORD
from afa_lib.your_data.tables.matching import Labels
from afa_lib.your_data.tables.options import INFINITE
from afa_lib.your_data.tables.spelling import GAP_MARKS, TypedNumbers, as_number, folded, is_currency

PRICE_WORDS = {"free": 0.0} | dict.fromkeys(INFINITE, math.inf)
FIRST_LINES = 200  # in which the labels are looked for


class Labelled(NamedTuple):
    """A file's cells, turned so that the labels stand on top."""

    labels: pd.Series  # the line or column that holds them, by the columns of `body`
    body: pd.DataFrame  # the lines under it, or the other columns
    is_turned: bool


def find_labels(grid: Grid, labels: Labels) -> list[Labelled]:
    """The line or column with most of the labels, and the earlier of two. Both, if they tie."""
    totals = [
        line
        for line, row in grid.rows.items()
        if TOTAL_WORD.fullmatch(str(row[0])) and not labels.candidates(row[0])
    ]
    by_line = grid.cells.drop(totals).rename_axis("line")
    by_column = by_line.rename(columns=lambda position: position + 1).rename_axis(columns="column")
    across, line = _score(by_line.head(FIRST_LINES), labels)
    down, column = _score(by_column.head(FIRST_LINES).T, labels)
    found = []
    if across >= down:
        found.append(Labelled(by_line.loc[line], by_line.loc[line + 1 :], is_turned=False))
    if down >= across:
        found.append(Labelled(by_column[column], by_column.drop(columns=column).T, is_turned=True))
    return found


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


def _score(cells: pd.DataFrame, labels: Labels) -> tuple[tuple[int, int], int]:
    """The score and number of the row with the most labels. A later row scores less; titles do not count."""
    rows = cells.to_numpy()
    if not rows.any():
        raise ValueError("it is empty.")
    counts = [len({label for cell in row if cell for label in labels.candidates(cell)}) for row in rows]
    best = int(np.argmax(counts))
    n_before = sum(np.count_nonzero(row) > 1 for row in rows[: best + 1])
    return (counts[best], -n_before), cells.index[best]
