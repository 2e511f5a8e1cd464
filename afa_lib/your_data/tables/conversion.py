"""From a column's cells to its values: numbers, categories or the index."""

import re
from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.extensions import ExtensionArray

from afa_lib.preprocessing import as_categories
from afa_lib.your_data.tables.columns import Column, LineFault, positions
from afa_lib.your_data.tables.identifiers import as_index
from afa_lib.your_data.tables.layout import TableLayout, listed
from afa_lib.your_data.tables.spelling import GAP_MARKS, as_number, is_currency, usual_spellings, whole

TWO_READINGS = (
    "is {:g} with a decimal point and {:g} with a decimal comma, and nothing in the file says which. "
    'Set `decimal` to "." or ","'
)
NOT_A_NUMBER = (
    "If a value marks a gap, add it to `missing`; if it was too low to measure, write <LOD in its place; "
    "if a column holds no numbers, name it in `categorical` or `ignore`."
)


def to_values(
    layout: TableLayout, kinds: dict[str, str], decimals: Mapping[str, str | None]
) -> dict[str, Any]:
    """The columns of numbers and of categories. Cells that have no value go into the problems."""
    na_marks_gaps = any("NA" in layout.columns[name].words.values() for name in decimals)
    values: dict[str, Any] = {}
    for name, column in layout.columns.items():
        if kinds[name] == "number":
            values[name], problems = to_numbers(column, decimals[name])
            layout.problems += problems
        elif kinds[name] == "category":
            na_is_value = column.na_could_be_code and (not na_marks_gaps or "" in column.words.values())
            if column.na_could_be_code:
                layout.notices.append(
                    f"Took NA in the column {name!r} for a code like the others; `missing` makes it a gap."
                    if na_is_value
                    else f"Took NA in the column {name!r} for a gap, as among this file's numbers."
                )
            values[name] = to_categories(column, na_is_value, layout.notices)
        elif kinds[name] == "stray":
            text = "stands beyond the header's last name, so cells may have slipped"
            advice = f"If they have not, name {name!r} in `ignore` or `numeric`."
            layout.problems += column.faults(dict.fromkeys(positions(column.filled), text), advice)
    return values


def to_index(layout: TableLayout, kinds: dict[str, str]) -> pd.Index | None:
    name = next((name for name in kinds if kinds[name] == "identifier"), None)
    if name is None:
        return None
    codes, labels = layout.columns[name].labels
    advice = f"If {name!r} does not name the rows, set `identifier` to another column or to False."
    first = np.unique(codes, return_index=True)[1][-len(labels) :]
    for row in np.flatnonzero((codes < 0) | pd.Series(codes).duplicated()):
        at = codes[row]
        text = "is missing" if at < 0 else f"{labels[at]!r} is on line {layout.lines[first[at]]} too"
        layout.problems.append(LineFault(layout.lines[row], name, f"the identifier {text}", advice))
    return as_index(labels.tolist(), name)


def to_categories(column: Column, na_is_value: bool, notices: list[str]) -> ExtensionArray:
    gaps = (GAP_MARKS - {"na"} if na_is_value else GAP_MARKS) | column.marks
    if {"+", "-"} <= set(column.words.values()):
        gaps -= {"-"} - column.marks
    texts = list(map(whole, column.distinct))
    counts: Counter[str] = Counter()
    for text, count in zip(texts, column.counts, strict=True):
        if text.casefold() not in gaps:
            counts[text] += count
    usual = usual_spellings(counts)
    merged = [text for text, to in usual.items() if to != text and (to != text.lower() or to in counts)]
    if merged:
        notices.append(f"In the column {column.name!r}, merged the {listed('spelling', merged)}.")
    return as_categories(pd.Series([usual.get(text) for text in texts], dtype="str")).array.take(column.codes)


def to_numbers(column: Column, decimal: str | None) -> tuple[np.ndarray, list[LineFault]]:
    """The values, and the cells that have none. With no `decimal`, 1.234 is such a cell."""
    values = column.readings[decimal] if decimal else column.values
    kept = ~_marked_as_gaps(column, values, decimal)
    values = np.where(kept, values, np.nan)

    doubts = {
        at: TWO_READINGS.format(column.readings["."][at], column.readings[","][at])
        for at in positions(kept & column.ambiguous & (decimal is None))
    }
    slips = dict.fromkeys(column.slips(), "is not a number")
    for at in positions(kept & _in_another_unit(column)):
        slips[at] = f"is not in the unit of the other cells ({column.unit or 'none'})"
    for at in positions(kept & column.is_number & np.isnan(values)):
        slips[at] = f"is not a number with the decimal mark {decimal!r}"

    below = [at for at, bound in column.bounds.items() if bound == "<" and kept[at]]
    least = np.nan_to_num(np.fmin.reduce(values, initial=np.nan))
    limits = np.nan_to_num(values[below], nan=least)
    values[below] = np.minimum(limits, limits / 2)
    return values[column.codes], column.faults(doubts) + column.faults(slips, NOT_A_NUMBER)


def decimal_marks(columns: dict[str, Column], separator: str, given: str | None) -> dict[str, str | None]:
    """Each column's decimal mark: from its own numbers, or else from the rest of the file."""
    if given:
        return dict.fromkeys(columns, given)
    own = {name: column.decimal_mark for name, column in columns.items()}
    marks = set(own.values()) - {None}
    if not marks:
        grouping = {_grouping_mark(column) for column in columns.values()} - {None}
        if not grouping and separator == ",":  # the plain CSV that programs write; a quoted 1,234 stays open
            return {n: None if "," in "".join(c.distinct[c.ambiguous]) else "." for n, c in columns.items()}
        if separator not in grouping and separator == ",":
            return own
        marks = {"," if mark == "." else "." for mark in grouping}
    shared = marks.pop() if len(marks) == 1 else None
    return {name: mark or shared for name, mark in own.items()}


def _grouping_mark(column: Column) -> str | None:
    """The mark in 1,200 beside 850. As decimals, the one would be 1,2 or the other 850,000."""
    unmarked = (column.readings["."] == column.readings[","]) & (column.readings["."] != 0)
    if not column.ambiguous.any() or not any(isinstance(cell, str) for cell in column.distinct[unmarked]):
        return None
    digits = (re.sub(r"[^\d.,]", "", cell).rstrip(".") for cell in column.distinct[column.ambiguous])
    return next((text[-4] for text in digits if text.endswith("0")), None)


def _marked_as_gaps(column: Column, values: np.ndarray, decimal: str | None) -> np.ndarray:
    """Which cells the user's marks stand for, by their value or their text."""
    own = [number for mark in column.marks if (number := as_number(mark))]
    gaps = np.isin(values, [n.value(m) for n in own for m in ".," if m == decimal or not n.ambiguous])
    gaps[list(column.bounds)] = False
    if column.marks and column.cells.dtype == object:
        gaps |= [str(cell).casefold() in column.marks for cell in column.distinct.tolist()]
    return gaps


def _in_another_unit(column: Column) -> np.ndarray:
    """One currency sign may be left off; 12 beside 12% could mean either."""
    wrong = column.lacks_unit & bool(column.unit and not is_currency(column.unit))
    units = set(column.units.values())
    if column.unit or len(units) > 1 or not all(map(is_currency, units)):
        wrong[[at for at, unit in column.units.items() if unit != column.unit]] = True
    return wrong
