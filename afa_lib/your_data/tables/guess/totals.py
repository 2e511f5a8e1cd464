"""Rows that sum up the rows above them."""

import re

import numpy as np
import pyarrow.compute as pc

from afa_lib.your_data.tables.columns import Column
from afa_lib.your_data.tables.spelling import as_number

TOTAL = r"(?:(?:grand |sub-?)?totals?|sum|summe|gesamt(?:summe|ergebnis)?|totale|totaal|итого|合计|合計)[: ]*"
TOTAL_WORD = re.compile(TOTAL, re.IGNORECASE)
SUMMARY = rf"^(?:{TOTAL}|{TOTAL} .*|\pL.* {TOTAL}|(?:average|avg|mean|mittelwert|moyenne):?)$"
TOLERANCES = [1e-3, 1e-3, 1e-2]  # of a total, a subtotal and a mean; people round their means more
UNLABELLED_SUM = 5  # numbers must add up to a last row for it to be a total with no word to say so


def total_lines(columns: list[Column]) -> list[int]:
    """The lines of totals, subtotals and averages. A firm called Total, among others, stays."""
    last = len(columns[0].cells) - 1
    labels = _summary_labels(columns)
    totals: list[int] = []
    for row, label in sorted(labels.items()):
        is_last_total = row == last and TOTAL_WORD.fullmatch(label)
        readings = (column.numbers(decimal) for column in columns for decimal in ".,")
        if is_last_total or any(_sums_up(values, row, totals) for values in readings):
            totals.append(row)
    if last not in labels and any(_ends_with_sums(columns, decimal) for decimal in ".,"):
        totals.append(last)
    return columns[0].cells.index[totals].tolist()


def _summary_labels(columns: list[Column]) -> dict[int, str]:
    """The rows whose first text is a word such as Total."""
    labels: dict[int, str] = {}
    rows = np.arange(len(columns[0].cells))  # that have been empty so far
    for column in columns:
        words = rows[np.isnan(column.bare[rows]) & column.filled[rows]]
        if len(words):
            is_label = pc.match_substring_regex(column.text.take(words), SUMMARY, ignore_case=True)
            labels |= {row: column.cells.iloc[row] for row in words[np.asarray(is_label)]}
        rows = rows[~column.filled[rows]]
    return labels


def _sums_up(values: np.ndarray, row: int, earlier: list[int]) -> bool:
    """Whether a value is the sum or mean of those above it, or their sum since an `earlier` total."""
    above = np.delete(values[:row], earlier)
    above = above[~np.isnan(above)]
    if np.count_nonzero(above) < 2 or values[row] in above:  # as in a column that is all the same
        return False
    subtotal = np.nansum(values[max(earlier, default=-1) + 1 : row])
    return any(np.isclose(values[row], [above.sum(), subtotal, above.mean()], TOLERANCES, atol=0))


def _ends_with_sums(columns: list[Column], decimal: str) -> bool:
    """Whether the last row has several numbers, and all of them are sums that chance would hardly give."""
    n_sums = 0
    for column in columns:
        last = as_number(column.cells.iloc[-1])
        if last and abs(total := last.value(decimal)) > 0:
            above = np.nan_to_num(column.numbers(decimal)[:-1])
            if np.count_nonzero(above) < UNLABELLED_SUM or not np.isclose(total, above.sum(), TOLERANCES[0]):
                return False
            n_sums += 1
    return n_sums > 1
