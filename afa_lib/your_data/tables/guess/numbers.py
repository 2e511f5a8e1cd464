"""Whether a column holds numbers, and how they are written: their unit and their decimal mark."""

import re
from collections import Counter

import numpy as np

from afa_lib.your_data.tables.columns import Column
from afa_lib.your_data.tables.guess.evidence import Evidence
from afa_lib.your_data.tables.spelling import GAP_MARKS, is_currency, is_gap_among_numbers

CODE_LIST = re.compile(r"[1-9]\d?(, ?[1-9]\d?)*")


def mostly_numbers(column: Column) -> bool:
    """Whether the words in it are slips. A column with nothing in it counts as numbers.

    Cells with a bound or a star count for neither side: <18, >50K and 3* may be classes.
    """
    unit = unit_of(column)
    counts = Counter(column.bare[~np.isnan(column.bare)].tolist())
    slips = Counter[str]()
    for text, count in column.others.items():
        number = column.dressed.get(text)
        if is_gap_among_numbers(text):
            continue
        if not number or (_is_word(number.unit) and number.unit != unit):  # as "2 high" beside "1 low"
            slips[text] = count
        elif not number.bound and "*" not in number.flag:
            counts[text] = count
    if not counts:  # it may be empty, or all below one limit
        texts = [text for text in column.others if text.casefold() not in GAP_MARKS]
        bounds = [number.bound for number in column.dressed.values()]
        return len(texts) == len(bounds) and bounds in ([], ["<"])
    if _is_word(unit):
        return counts.total() >= 4 * slips.total() and len(counts) > 1
    return counts.total() >= slips.total() or len(counts) > max(len(slips), 2)


def unit_of(column: Column) -> str:
    """The sign or word that most of the numbers carry. A currency sign may be on only a few."""
    units: Counter[str] = Counter()
    for text, number in column.dressed.items():
        if number.unit or not number.bound:
            units[number.unit] += column.others[text]
    n_without = units.pop("", 0)
    for unit, count in units.most_common(1):
        if is_currency(unit) or count >= n_without + np.count_nonzero(np.abs(column.bare) > 0):
            return unit
    return ""


def lists_codes(evidence: Evidence, decimal: str | None) -> bool:
    """Whether it holds the answers ticked to one question: 1,2,3, or 1,3 in a file with decimal points."""
    proof = r",(?!5$)" if decimal == "." else r",.*,"  # 2,5 is more likely a half
    labels = evidence.labels if "," in evidence.sample.punctuation else ()
    return all(map(CODE_LIST.fullmatch, labels)) and any(re.search(proof, label) for label in labels)


def decimal_mark(columns: list[Evidence], separator: str) -> str | None:
    """The mark that more of a file's numbers need, or None if nothing tells."""
    samples = [evidence.sample for evidence in columns]
    wholes = [evidence.column for evidence in columns]
    if lead := sum(map(_lead_of_point, samples)) or sum(map(_lead_of_point, wholes)):
        return "." if lead > 0 else ","
    grouping = set(map(_grouping_mark, samples)) - {None}
    if grouping == {","}:
        return "."
    if separator != ",":
        return "," if grouping == {"."} else None
    # The plain CSV that programs write. A quoted 1,234 stays open, and so does 1.200 beside 850.
    return None if grouping or any("," in column.punctuation for column in wholes) else "."


def _lead_of_point(column: Column) -> int:
    """How many more cells are numbers with a decimal point than with a decimal comma."""
    return np.isnan(column.with_comma).sum() - np.isnan(column.with_point).sum() if column.punctuation else 0


def _grouping_mark(column: Column) -> str | None:
    """The mark in 1,200 beside 850. As decimals, the one would be 1,2 or the other 850,000."""
    if not column.ambiguous.any():
        return None
    unmarked = column.cells[(column.with_point == column.with_comma) & (column.with_point != 0)]
    if not any(isinstance(cell, str) for cell in unmarked):
        return None
    digits = (re.sub(r"[^\d.,]", "", cell).rstrip(".") for cell in column.cells[column.ambiguous])
    return next((text[-4] for text in digits if text.endswith("0")), None)


def _is_word(unit: str) -> bool:
    return unit[:1].isalpha() and "$" not in unit
