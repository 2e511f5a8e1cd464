"""The values of a column of numbers, by its recipe."""

from collections.abc import Iterator

import numpy as np

from afa_lib.your_data.tables.columns import Column, LineFault
from afa_lib.your_data.tables.recipe import ColumnRecipe
from afa_lib.your_data.tables.spelling import as_number, is_currency, is_gap_among_numbers

TWO_READINGS = (
    "is one number with a decimal point and another with a decimal comma, and nothing in the file says "
    'which. Set `decimal` to "." or ","'
)
NOT_A_NUMBER = (
    "If a value marks a gap, add it to `missing`; if it was too low to measure, write <LOD in its place; "
    "if a column holds no numbers, name it in `categorical` or `ignore`."
)


def to_numbers(column: Column, how: ColumnRecipe, faults: list[LineFault]) -> np.ndarray:
    """The values. Each cell that has none, and is no gap, is added to `faults`."""
    gaps = column.rows_marked(how.marks)
    column = column.with_codes(how.codes)
    bounded = column.rows_with([text for text, number in column.dressed.items() if number.bound])
    values = column.numbers(how.decimal)
    gaps = gaps | (np.isin(values, _worth_of_marks(how)) & ~bounded)
    values = np.where(gaps, np.nan, values)
    if below := [text for text, number in column.dressed.items() if number.bound == "<"]:
        _halve_limits(values, column.rows_with(below) & ~gaps)
    if not column.is_stored:
        faults += _faults(column, how, values, ~gaps)
    if how.unticked is not None:
        values[~column.filled] = how.unticked
    return values


def _worth_of_marks(how: ColumnRecipe) -> list[float]:
    """The numbers that the user's marks stand for. A mark such as 1.234 is read as the column is."""
    numbers = filter(None, map(as_number, how.marks))
    return [
        number.value(mark)
        for number in numbers
        for mark in ".,"
        if mark == how.decimal or not number.ambiguous
    ]


def _halve_limits(values: np.ndarray, below: np.ndarray) -> None:
    """A value below a limit counts as half of it. A limit that is not stated is the column's least value."""
    limits = np.nan_to_num(values[below], nan=np.nan_to_num(np.fmin.reduce(values)))
    values[below] = np.minimum(limits, limits / 2)


def _faults(column: Column, how: ColumnRecipe, values: np.ndarray, kept: np.ndarray) -> Iterator[LineFault]:
    if how.decimal is None:
        yield from column.faults(kept & column.ambiguous, TWO_READINGS)
    unread = kept & column.filled & np.isnan(values)
    unread &= ~column.rows_with(list(filter(is_gap_among_numbers, column.others)))
    text = f"is not a number (the decimal mark is {how.decimal or '.'!r})"
    yield from column.faults(unread, text, NOT_A_NUMBER)
    text = f"is not in the unit of the other cells ({how.unit or 'none'})"
    yield from column.faults(kept & _in_another_unit(column, how.unit, values), text, NOT_A_NUMBER)


def _in_another_unit(column: Column, unit: str, values: np.ndarray) -> np.ndarray:
    """A currency sign may be left off, and a zero or a limit needs no unit. But 12 beside 12% is unclear."""
    dressed = column.dressed.items()
    wrong = column.rows_with([text for text, number in dressed if number.unit not in ("", unit)])
    if not unit or is_currency(unit):
        return wrong
    right = column.rows_with([text for text, number in dressed if number.bound or number.unit])
    return wrong | ((np.abs(values) > 0) & ~right)
