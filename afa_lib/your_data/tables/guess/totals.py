"""Rows that sum up the rows above them."""

import re
from collections.abc import Callable

import numpy as np
import pyarrow.compute as pc

from afa_lib.your_data.tables.cells import Cell
from afa_lib.your_data.tables.columns import Column
from afa_lib.your_data.tables.spelling import as_number

TOTAL = r"(?:(?:grand |sub-?)?totals?|sum|summe|gesamt(?:summe|ergebnis)?|totale|totaal|итого|合计|合計)"
MEAN = "average|avg|mean|mittelwert|moyenne"
SUMMARY = re.compile(
    rf"(?:(?P<total>{TOTAL})|(?P<mean>{MEAN})|{TOTAL} .*|(?=\w)\D.* {TOTAL})[: ]*", re.IGNORECASE
)
TOLERANCES = {np.sum: 1e-3, np.mean: 1e-2}  # people round their totals, and their means more
UNLABELLED_SUM = 5  # numbers must add up to a last row for it to be a total with no word to say so


def total_lines(columns: list[Column], notices: list[str]) -> list[int]:
    """The lines of totals, subtotals and averages. A firm called Total, among others, stays."""
    lines = columns[0].cells.index
    labels = _summary_labels(columns)
    totals: list[int] = []
    for row in sorted({*labels, len(lines) - 1} - {0}):
        label = labels.get(row)
        if _is_total(columns, row, label, totals):
            notices.append(f"Left out line {lines[row]}, which sums up the rows above it.")
            totals.append(row)
        elif label and (word := label["total"]):
            notices.append(
                f"Kept line {lines[row]}: it says {word.casefold()!r} but is no sum. `skip_lines` drops it."
            )
    return lines[totals].tolist()


def _summary_labels(columns: list[Column]) -> dict[int, re.Match[str]]:
    """The rows whose first text is a word such as Total."""
    labels = {}
    rows = np.arange(len(columns[0].cells))  # that have been empty so far
    for column in columns:
        texts = column.text.take(rows)
        for place in np.flatnonzero(pc.match_substring_regex(texts, f"{TOTAL}|{MEAN}", ignore_case=True)):
            if label := SUMMARY.fullmatch(texts[place].as_py()):
                labels[rows[place]] = label
        rows = rows[~column.filled[rows]]
        if not len(rows):
            break
    return labels


def _is_total(columns: list[Column], row: int, label: re.Match[str] | None, earlier: list[int]) -> bool:
    """`earlier` are the rows of the totals above it."""
    if label and label["total"] and row == len(columns[0].cells) - 1:
        return True
    numbered = [column for column in columns if _is_nonzero(column.cells.iloc[row])]
    above = np.delete(np.arange(row), earlier)
    if not label:  # with no word to go by, only sums that chance would hardly give
        return len(numbered) > 1 and all(
            _agrees(column, row, above, np.sum, fewest=UNLABELLED_SUM) for column in numbered
        )
    if not numbered:
        return False
    if label["mean"]:
        return all(_agrees(column, row, above, np.mean) for column in numbered)
    since_last_total = above[above > max(earlier, default=-1)]
    return any(
        len(span) > 1 and 2 * sum(_agrees(column, row, span, np.sum) for column in numbered) >= len(numbered)
        for span in (since_last_total, above)
    )


def _is_nonzero(cell: Cell) -> bool:
    number = as_number(cell)
    return number is not None and 0 not in (number.with_point, number.with_comma)


def _agrees(column: Column, row: int, above: np.ndarray, summary: Callable, fewest: int = 1) -> bool:
    """Whether a cell is the sum or mean of `fewest` or more numbers above it, under either decimal mark."""
    for decimal in ".,":
        values = column.numbers(decimal)
        parts = values[above][~np.isnan(values[above])]
        if np.count_nonzero(parts) >= fewest and np.isclose(
            values[row], summary(parts), TOLERANCES[summary], 0
        ):
            return True
    return False
