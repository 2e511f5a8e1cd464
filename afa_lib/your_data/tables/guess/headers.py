"""Finding the lines that name a table's columns, and joining them into names."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from itertools import compress, dropwhile

import numpy as np

from afa_lib.your_data.tables.cells import Cell
from afa_lib.your_data.tables.matching import JOINT
from afa_lib.your_data.tables.spelling import (
    GAP_MARKS_AMONG_NUMBERS,
    as_number,
    folded,
    is_date,
    is_measurement,
)

Rows = dict[int, list[Cell]]  # by line, all of one length

MOST_LINES = 6  # of a header
JUDGED_ROWS = 100  # enough to tell names from values
JUDGED_COLUMNS = 40
SETTLED = 10  # cells for each category seen once: by Good and Turing, a new one then has a chance of 1 in 10
NUMBER = "9"
NINES = str.maketrans("012345678", "999999999")
YEAR = re.compile(r"(18|19|20|21)\d\d")
WORDED = re.compile(r"[\d.,]+ ?[^\W\d_]+")
UNIT_LINE = re.compile(r"units?|einheit(en)?|unité|unidad|method|methode")
UNIT = re.compile(r"[-=]*|[%$€£]|[(\[].{1,15}[)\]]")
# Header lines that name nothing: a laboratory's limits, and Eurostat's heading for the first column.
EXTRA_LINE = re.compile(
    r"l?lo[dq]|mdl|(detection|reporting|quantification) limit|limit of \w+|\w+ \((labels|codes)\)"
)
PLACEHOLDER = re.compile(r"(open-ended )?response|\{.*\}|[-=]+", re.I)  # as survey platforms write them


def find_header(top: Rows) -> list[int]:
    """The lines of the column names, among a file's first rows."""
    return _with_lines_above(_with_lines_below(_first_line(top), top), top)


def holds_units(row: Sequence[Cell]) -> bool:
    """Whether a line has only units in brackets, or a rule."""
    return all(UNIT.fullmatch(str(cell)) and not as_number(cell) for cell in row)


def names_nothing(row: Sequence[Cell]) -> bool:
    return holds_units(row) or bool(EXTRA_LINE.fullmatch(folded(row[0])))


def joined_names(lines: Sequence[Sequence[Cell]]) -> list[str]:
    """Each column's name. A heading reaches to the right over the blanks that have a name beneath them."""
    names = []
    headings: list[str] = []
    for cells in zip(*lines, strict=True):
        filled = [level for level, cell in enumerate(cells) if cell]
        parts = [*headings[: filled[0]], *map(str, cells[filled[0] : filled[-1] + 1])] if filled else []
        headings = parts[:-1]
        telling = [part for part in parts if part and not PLACEHOLDER.fullmatch(part)] or parts[-1:]
        distinct = {folded(part).replace(" ", ""): part for part in reversed(telling)}
        names.append(JOINT.join(part for part in dict.fromkeys(telling) if part in distinct.values()))
    return names


def likeness(row: Sequence[Cell], others: Sequence[Sequence[Cell]]) -> list[int]:
    """For a row's first cells, 1 if the other rows have such a cell in its column, -1 if it stands out, or 0.

    Cells are alike if they differ only in their digits. A cell stands out among numbers, and among
    categories so settled that a new one is unlikely.
    """
    scores = []
    for position, cell in enumerate(row[:JUDGED_COLUMNS]):
        cells = [cell, *(other[position] for other in others[:JUDGED_ROWS])]
        form, *below = (_form(str(one).translate(NINES)) for one in cells)
        forms = Counter(filter(None, below))
        total = forms.total()
        if form in forms:  # a tick box repeats its own name, which tells nothing
            scores.append(int(len(forms) > 1 or NUMBER in form))
        else:
            settled = total >= SETTLED * max(1, list(forms.values()).count(1))
            scores.append(-int(bool(form) and (settled or 2 * forms[NUMBER] > total)))
    return scores


@lru_cache(10_000)
def _form(text: str) -> str:
    """What is left of a cell whose digits are all 9: nothing of a gap, and one 9 of a number."""
    if text.casefold() in GAP_MARKS_AMONG_NUMBERS:
        return ""
    return NUMBER if is_measurement(text) else re.sub(r"\d+", NUMBER, text.casefold())


def _is_value(cell: Cell) -> bool:
    return is_date(cell) or (is_measurement(cell) and not YEAR.fullmatch(str(cell)))


def _with_lines_below(first: int, top: Rows) -> list[int]:
    """The deepest header in which each line continues the one above it."""
    below = [line for line in top if line > first]
    for depth in range(min(MOST_LINES, len(below)) - 1, 0, -1):
        header = [first, *below[:depth]]
        rows = [top[line] for line in below[depth:]]
        if all(_continues_header(top[line], rows) for line in header[1:]):
            return header
    return [first]


def _with_lines_above(header: list[int], top: Rows) -> list[int]:
    """A line higher up belongs to the header if the names are incomplete or repeated without it."""
    used = [any(column) for column in zip(*(top[line] for line in top if line >= header[0]), strict=True)]

    def count_names(lines: list[int]) -> int:
        return len(set(compress(joined_names([top[line] for line in lines]), used)) - {""})

    choices = [header]
    while (above := top.get(header[0] - 1)) and any(above[used.index(True) + 1 :]):
        if any(map(_is_value, above)):
            break
        header = [header[0] - 1, *header]
        choices.append(header)
    return max(choices, key=count_names)


def _continues_header(row: list[Cell], rows: list[list[Cell]]) -> bool:
    """Whether no cell is like the rows below, and at least two different ones stand out from them."""
    if names_nothing(row):
        return True
    are_names = [_is_name_over_numbers(cell, [below[j] for below in rows]) for j, cell in enumerate(row)]
    if any(_is_value(cell) for cell, is_name in zip(row, are_names, strict=True) if not is_name):
        return False
    scores = [
        -1 if is_name else score for score, is_name in zip(likeness(row, rows), are_names, strict=False)
    ]
    odd = {cell for cell, score in zip(row, scores, strict=False) if score < 0}
    start = next(j for j, cell in enumerate(rows[0]) if cell)
    is_unnamed = UNIT_LINE.fullmatch(folded(row[start])) or (not row[start] and all(r[start] for r in rows))
    return max(scores) < 1 and len(odd) + bool(is_unnamed) > 1


def _is_name_over_numbers(cell: Cell, below: list[Cell]) -> bool:
    """2019 is a name above numbers that are no years, and "18 plus" above numbers without a word."""
    return any(
        form.fullmatch(str(cell)) and not any(form.fullmatch(str(other)) for other in below)
        for form in (YEAR, WORDED)
    )


def _first_line(top: Rows) -> int:
    """The first line that is nearly as full as any; a header's first cell is often empty."""
    start = min(next(j for j, cell in enumerate(row) if cell) for row in top.values())
    filled = {line: len(row) - row.count("") for line, row in top.items()}
    widest = max(filled.values())
    line = next(n for n, row in top.items() if 3 * (filled[n] + (not row[start])) > 2 * widest)
    for above in (line - 1, line - 2) if any(map(_is_value, top[line])) else ():
        if 2 * filled.get(above, 0) > widest and not any(map(_is_value, top[above])):
            return above  # a header that lacks some names
    if not _holds_names(top[line], [row for n, row in top.items() if n > line and row != top[line]]):
        raise ValueError(
            f"line {line} holds values where the column names should be. Set `header` to the line "
            "of the names, or to 0 if there is none."
        )
    return line


def _holds_names(row: list[Cell], below: list[list[Cell]]) -> bool:
    """Names are unlike the cells below them, unless they are years or a series such as 1, 2, 3."""
    numbers = [number.with_point for cell in row if (number := as_number(cell)) and not number.unit]
    steps = set(np.diff(numbers))
    if len(numbers) > 2 and len(steps) == 1 and 0 not in steps:
        return True
    rows = list(dropwhile(lambda row: not any(map(is_measurement, row)), below)) or below
    n_alike = likeness(["" if YEAR.fullmatch(str(cell)) else cell for cell in row], rows).count(1)
    n_cells = min(len(row) - row.count(""), JUDGED_COLUMNS)
    if n_values := sum(map(_is_value, row)):  # a few may be names, if no word is like those below too
        return 2 * n_alike < n_cells and n_alike <= n_values
    return 2 * n_alike <= n_cells
