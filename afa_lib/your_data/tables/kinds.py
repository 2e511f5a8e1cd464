"""What each column is: the identifier, numbers, categories, or something to leave out."""

import re

import numpy as np

from afa_lib.preprocessing import MAX_CATEGORIES
from afa_lib.your_data.tables.columns import Column
from afa_lib.your_data.tables.identifiers import holds_labels, is_named_identifier, is_serial, kind_by_name
from afa_lib.your_data.tables.layout import TableLayout
from afa_lib.your_data.tables.spelling import is_date, split_marks, whole

LEFT_OUT = {
    "label": "its values name things and measure nothing (`{}` keeps it)",
    "text": "it holds free text or flags (`categorical` keeps it)",
    "date": "it holds dates or times (to use them, add a column of numbers, such as days since)",
}
SAMPLE = 1000  # distinct cells are enough to judge a column by
NEARLY_ALL = 0.8  # of the rows have a value of their own in a column that names them
ENOUGH_ROWS = 10  # for a different text in each to be no accident
MANY_LEVELS = 20  # categories, beyond which values that seldom repeat are names
PROSE = 4  # spaces in an average cell, more than the name of a category has
NEARLY_A_NUMBER = re.compile(r"(?:\D{1,4} |\W)?\d+(?:[.,]\d+| (?=\D{1,12}$))\D*(?:(?:±|\+/-).*)?")
CODE_LIST = re.compile(r"[1-9]\d?(?:[,;] ?[1-9]\d?)*")


def column_kinds(layout: TableLayout, given: dict[str, str], find_identifier: bool) -> dict[str, str]:
    """Every column's kind, where the user has not `given` it. What is left out goes into the notices."""
    columns = layout.columns
    if layout.pivoted:  # the names of films or products say nothing about their values
        return {n: given.get(n) or ("number" if c.mostly_numbers else "category") for n, c in columns.items()}
    given = {name: "number" for name in columns if columns[name].cells.dtype == float} | given
    kinds = {name: given.get(name) or kind_of(column, layout) for name, column in columns.items()}
    numbers = [column for name, column in columns.items() if kinds[name] == "number"]
    points = any(column.decimal_mark == "." for column in numbers)
    for name in [c.name for c in numbers if c.name not in given and lists_codes(c, points)]:
        kinds[name] = "category"
        layout.notices.append(f"Took {name!r} for lists of answer codes; `numeric` reads decimal commas.")
    if find_identifier and (chosen := _identifier(columns, kinds, len(layout.lines))):
        if kinds[chosen] == "serial":
            layout.notices.append(f"Took {chosen!r} for the identifier: it counts up. `numeric` keeps it.")
        kinds[chosen] = "identifier"
    kinds = {name: "label" if kind == "serial" else kind for name, kind in kinds.items()}
    for name in (name for name in kinds if kinds[name] in LEFT_OUT):
        reason = LEFT_OUT[kinds[name]].format("numeric" if columns[name].mostly_numbers else "categorical")
        layout.notices.append(f"Left out the column {name!r}: {reason}.")
    return kinds


def kind_of(column: Column, layout: TableLayout) -> str:
    """One of number, category, serial, label (a value for nearly every row), date, text and stray."""
    name, first, rows = column.name, column.name == next(iter(layout.columns)), len(column.codes)
    if (name in layout.unnamed or name in layout.renamed) and _holds_flags(column):
        return "text"
    if name in layout.beyond_header:
        return "stray"
    levels, known = int(column.known.sum()), int(column.counts[column.known].sum())
    variety = levels / max(known, 1)
    varied, sparse = 2 * levels > known, 2 * known < rows
    sample = list(map(whole, column.distinct[column.known][:SAMPLE]))
    counts = column.counts[column.known][:SAMPLE]
    numbers = column.values[column.codes][column.known[column.codes]]

    def most(holds: list[bool]) -> bool:
        return bool(2 * counts[holds].sum() > counts.sum())

    if holds_labels("" if first and name in layout.unnamed else name, sample, variety, numbers):
        return "category" if levels <= MANY_LEVELS and variety < NEARLY_ALL else "label"
    if kind := kind_by_name(name, sample, varied, sparse):
        return kind
    if column.mostly_numbers:
        whole_numbers = known == rows and all(map(str.isdecimal, sample))
        return "serial" if whole_numbers and is_serial(name, numbers, first) else "number"
    if most([is_date(cell) for cell in sample]):
        return "date"
    prose = np.dot(counts, [cell.count(" ") for cell in sample]) > PROSE * counts.sum()
    sentences = most([cell.count(" ") > 1 and cell[-1] in ".!?" for cell in sample])
    if (varied and prose) or (sparse and sentences and known < ENOUGH_ROWS * levels):
        return "text"
    one_each = levels == known and (levels >= ENOUGH_ROWS or (first and levels == rows))
    if not one_each and levels <= (MANY_LEVELS if varied else MAX_CATEGORIES):
        return "category"
    # Numbers in a form that cannot be read are refused, and not left out as names. Addresses vary more.
    forms = {re.sub(r"[\d.,]+", "", cell) for cell in sample}
    nearly = len(forms) < ENOUGH_ROWS and most([bool(NEARLY_A_NUMBER.fullmatch(cell)) for cell in sample])
    return "number" if nearly else "label"


def lists_codes(column: Column, beside_points: bool) -> bool:
    """Whether it holds the ticked answers to one question, such as 2 and 1,3.

    It takes a cell such as 1,2,3 to show that, or decimal points elsewhere in the file. 2,5 is a half.
    """
    doubt = (beside_points and column.decimal_mark == ",") or column.slips()
    if not doubt or not all(CODE_LIST.fullmatch(str(cell)) for cell in column.distinct[column.known]):
        return False
    lists = [[int(code) for code in re.findall(r"\d+", cell)] for cell in column.distinct[column.known]]
    return all(c == sorted(set(c)) for c in lists) and any(c[1:] not in ([], [5]) for c in lists)


def _holds_flags(column: Column) -> bool:
    """Whether it has nothing but a few flags, such as Eurostat puts beside each column of numbers."""
    return "" in column.words.values() and all(split_marks(f"0 {c}")[2] == c for c in column.distinct if c)


def _identifier(columns: dict[str, Column], kinds: dict[str, str], rows: int) -> str | None:
    distinct = {n: len(columns[n].labels[1]) for n in columns if kinds[n] in ("label", "serial")}
    complete = [name for name in distinct if distinct[name] == rows]
    complete.sort(key=lambda name: (not is_named_identifier(name), kinds[name] == "serial"))
    # A customer_id with a few repeats or gaps is still the identifier, and those lines are faults.
    flawed = [name for name in distinct if is_named_identifier(name) and distinct[name] >= NEARLY_ALL * rows]
    return next(iter(complete + flawed), None)
