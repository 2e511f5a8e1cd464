"""Whether a column holds numbers, and how they are written: their unit and their decimal mark."""

import re
from collections import Counter

import numpy as np

from afa_lib.your_data.tables.columns import Column
from afa_lib.your_data.tables.guess.evidence import Evidence
from afa_lib.your_data.tables.spelling import GAP_MARKS, is_currency, is_gap_among_numbers

CODE_LIST = re.compile(r"[1-9]\d?(?:[,;] ?[1-9]\d?)*")


def mostly_numbers(column: Column) -> bool:
    """Whether the words in it are slips. A column with nothing in it counts as numbers."""
    unit = unit_of(column)
    bare = column.bare[~np.isnan(column.bare)]
    numbers = {
        text
        for text, number in column.dressed.items()
        if number.unit == unit or not _is_word(number.unit)  # "2 high" among "1 low" is none
    }
    if not len(bare) and _are_classes(column, unit):
        numbers = set()
    slips = {
        text
        for text in column.others.keys() - numbers - {*below_limit(column)}
        if not _is_gap(text, bool(len(bare) or numbers))
    }
    if slips - column.dressed.keys():  # <18, 18-25, 26 and >26 are categories
        bounded = {text for text in numbers if column.dressed[text].bound}
        numbers -= bounded
        slips |= bounded
    n_good = len(bare) + sum(column.others[text] for text in numbers)
    n_bad = sum(column.others[text] for text in slips)
    n_different = len(np.unique(bare)) + len(numbers)
    if _is_word(unit):
        return n_good >= 4 * n_bad and n_different > 1
    return n_good >= n_bad or n_different > max(len(slips - column.dressed.keys()), 2)


def unit_of(column: Column) -> str:
    """The sign or word that most of the numbers carry. A currency sign may be on only a few."""
    if not column.dressed:
        return ""
    flags = {number.flag for number in column.dressed.values()}
    n_bare = np.count_nonzero(np.abs(column.bare) > 0)
    # 12 s is twelve seconds if every cell ends so. But Eurostat may flag a whole year as p or e.
    if len(flags) == 1 and not n_bare and (flag := flags.pop()).isalpha() and flag not in ("p", "e"):
        return flag
    units: Counter[str] = Counter()
    for text, number in column.dressed.items():
        if number.unit or not number.bound:
            units[number.unit] += column.others[text]
    n_plain = n_bare + units.pop("", 0)
    for unit, count in units.most_common(1):
        if count >= n_plain or is_currency(unit):
            return unit
    return ""


def below_limit(column: Column) -> tuple[str, ...]:
    """The words that mean "not detected". Unless the column has a lower limit, n.d. is "no data"."""
    has_limit = any(number.bound == "<" for number in column.dressed.values())
    return tuple(text for text in column.others if has_limit and text.lower() in ("nd", "n.d."))


def lists_codes(evidence: Evidence, beside_points: bool) -> bool:
    """Whether it holds the ticked answers to one question, such as 2 and 1,3.

    It takes a cell such as 1,2,3 to show that, or decimal points elsewhere in the file. 2,5 is a half.
    """
    if not all(map(CODE_LIST.fullmatch, evidence.labels)):
        return False
    lists = [list(map(int, re.findall(r"\d+", label))) for label in evidence.labels]
    is_shown = beside_points or not evidence.sample.others.keys().isdisjoint(evidence.labels)
    are_sorted = all(codes == sorted(set(codes)) for codes in lists)
    return is_shown and are_sorted and any(codes[1:] not in ([], [5]) for codes in lists)


def needed_mark(evidence: Evidence) -> str | None:
    """The decimal mark that more of a column's numbers need, or None if they do not tell."""
    for column in evidence.sample, evidence.column:
        if column.has_marks and (
            lead := np.isnan(column.with_comma).sum() - np.isnan(column.with_point).sum()
        ):
            return "." if lead > 0 else ","
    return None


def decimal_marks(columns: dict[str, Evidence], separator: str) -> dict[str, str | None]:
    """Each column's decimal mark: from its numbers, or else from the rest of the file."""
    needed = {name: needed_mark(evidence) for name, evidence in columns.items()}
    marks = set(needed.values()) - {None}
    if not marks:
        grouping = {_grouping_mark(evidence.sample) for evidence in columns.values()} - {None}
        if separator == "," and not grouping:  # the plain CSV that programs write; a quoted 1,234 stays open
            return {name: None if _doubts(one.column, ",") else "." for name, one in columns.items()}
        if separator == "," and "," not in grouping:
            return needed
        marks = {"," if mark == "." else "." for mark in grouping}
    shared = marks.pop() if len(marks) == 1 else None
    return {name: mark or shared for name, mark in needed.items()}


def _doubts(column: Column, mark: str) -> bool:
    return any(mark in cell for cell in column.cells[column.ambiguous])


def _grouping_mark(column: Column) -> str | None:
    """The mark in 1,200 beside 850. As decimals, the one would be 1,2 or the other 850,000."""
    if not column.ambiguous.any():
        return None
    unmarked = column.cells[(column.with_point == column.with_comma) & (column.with_point != 0)]
    if not any(isinstance(cell, str) for cell in unmarked):
        return None
    digits = (re.sub(r"[^\d.,]", "", cell).rstrip(".") for cell in column.cells[column.ambiguous])
    return next((text[-4] for text in digits if text.endswith("0")), None)


def _are_classes(column: Column, unit: str) -> bool:
    """Whether cells with bounds or flags are classes, such as >50K and 3*, beside no other number."""
    numbers = column.dressed.values()
    if any(not number.bound and number.flag in ("", "p", "e", unit) for number in numbers):
        return False
    return [number.bound for number in numbers] != ["<"]  # all below one limit


def _is_gap(text: str, among_numbers: bool) -> bool:
    return is_gap_among_numbers(text) if among_numbers else text.casefold() in GAP_MARKS


def _is_word(unit: str) -> bool:
    return unit[:1].isalpha() and "$" not in unit
