"""Rows that sum up the rows above them."""

import re
from collections.abc import Collection, Iterator

import numpy as np

from afa_lib.your_data.tables.columns import Column

_TOTAL = r"(?:(?:grand |sub-?)?totals?|sum|summe|gesamt(?:summe|ergebnis)?|totale|totaal|итого|合计|合計)"
SUMMARY = re.compile(
    rf"(?:(?P<total>{_TOTAL})|(?P<mean>average|avg|mean|mittelwert|moyenne)"
    rf"|{_TOTAL} .*|(?=\w)\D.* {_TOTAL})[: ]*",
    re.IGNORECASE,
)
SUM_TOLERANCE, MEAN_TOLERANCE = 1e-3, 1e-2  # people round their totals, and their means more
UNLABELLED_SUM = 5  # numbers must add up to a last row for it to be a total with no word to say so


def total_rows(columns: Collection[Column], notices: list[str]) -> list[int]:
    """The rows of totals, subtotals and averages. A firm called Total, among others, stays."""
    lines, labels = next(iter(columns)).lines, _summary_labels(columns)
    totals: list[int] = []
    for row in sorted({*labels, len(lines) - 1}):
        label, above = labels.get(row), np.delete(np.arange(row), totals)
        if not label:  # with no word to go by, only sums that chance would hardly give
            found = _all_of(_agreements(columns, row, above, fewest=UNLABELLED_SUM), least=2)
        elif label["mean"]:
            found = _all_of(_agreements(columns, row, above, mean=True), least=1)
        else:
            spans = above[above > max(totals, default=-1)], above
            checks = (list(_agreements(columns, row, span)) for span in spans if len(span) > 1)
            found = (label["total"] and row == len(lines) - 1) or any(
                2 * sum(c) >= len(c) > 0 for c in checks
            )
        if found:
            notices.append(f"Left out line {lines[row]}, which sums up the rows above it.")
            totals.append(row)
        elif label and (word := label["total"]):
            notices.append(
                f"Kept line {lines[row]}: it says {word.casefold()!r} but is no sum. `skip_lines` drops it."
            )
    return totals


def _summary_labels(columns: Collection[Column]) -> dict[int, re.Match[str]]:
    """The rows whose first text is a word such as Total."""
    labels, begun = dict[int, re.Match[str]](), np.zeros(len(next(iter(columns)).cells), bool)
    for column in columns:
        if begun.all():
            break
        words = ((at, word) for at, word in column.words.items() if " " in word or not word[-1:].isdigit())
        matches = {at: match for at, word in words if (match := SUMMARY.fullmatch(word))}
        labels |= {
            row: matches[column.codes[row]] for row in column.rows_with(list(matches)) if not begun[row]
        }
        begun |= column.filled[column.codes]
    return labels


def _all_of(checks: Iterator[bool], least: int) -> bool:
    return all(next(checks, False) for _ in range(least)) and all(checks)


def _agreements(
    columns: Collection[Column], row: int, above: np.ndarray, mean: bool = False, fewest: int = 1
) -> Iterator[bool]:
    """For each number of the row but zero, whether it is the sum (or mean) of `fewest` or more above it."""
    for column in columns:
        if abs(column.values[column.codes[row]]) > 0:
            readings = np.array(list(column.readings.values()))
            own, parts = readings[:, column.codes[row]], readings[:, column.codes[above]]
            parts = parts[:, ~np.isnan(parts).all(axis=0)]
            sums = parts.sum(axis=1) / (max(parts.shape[1], 1) if mean else 1)
            close = np.isclose(own, sums, MEAN_TOLERANCE if mean else SUM_TOLERANCE, atol=0)
            yield bool(close.any() and np.count_nonzero(parts[0]) >= fewest)
