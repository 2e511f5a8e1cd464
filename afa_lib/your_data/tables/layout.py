"""Finding the table among a file's cells: its header, and the titles, totals and notes around it."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import groupby, takewhile

import numpy as np
import pandas as pd

from afa_lib.your_data.tables.cells import Cell, Grid
from afa_lib.your_data.tables.columns import Column, LineFault
from afa_lib.your_data.tables.headers import find_header, holds_units, joined_names, likeness, names_nothing
from afa_lib.your_data.tables.spelling import GAP_MARKS_AMONG_NUMBERS, is_measurement, listed
from afa_lib.your_data.tables.totals import total_rows

FOOTNOTE = re.compile(
    r"(sources?|notes?|quelle)\s*:|(generated|exported) |[*©]|# |```|\(\d+ rows"
    r"|(l[eé]gende?|key|special values?|available flags)\s*(:|$)",
    re.I,
)
NEARBY = 200  # rows at either end that are searched for the header and for notes


@dataclass
class TableLayout:
    """The table's columns, and the line that each row stands on."""

    columns: dict[str, Column]
    lines: Sequence[int]
    header: list[int]
    notices: list[str] = field(default_factory=list)
    empty_lines: list[int] = field(default_factory=list)  # laid out like rows, but with nothing in them
    unnamed: list[str] = field(default_factory=list)  # columns with no header, called "column 3" and so on
    renamed: dict[str, str] = field(default_factory=dict)  # {"pH (2)": "pH"}, where a name is repeated
    problems: list[LineFault] = field(default_factory=list)
    pivoted: dict[str, list[str]] = field(default_factory=dict)  # what became of a long table's columns
    separator: str = ""  # empty unless the file is text
    skipped: Sequence[int] = ()
    value_labels: dict[str, dict[Cell, Cell]] = field(default_factory=dict)  # {column: {label: code}}
    # Of a long Stata, SPSS or Parquet file: whole columns that need no parsing, for which `columns` holds
    # only the first rows; and the first rows of all columns.
    stored: dict[str, pd.Series] = field(default_factory=dict)
    first_rows: dict[str, Column] = field(default_factory=dict)

    @property
    def beyond_header(self) -> list[str]:
        """The unnamed columns to the right of every named one."""
        return list(takewhile(self.unnamed.__contains__, reversed(self.columns)))

    def refuse_faults(self) -> None:
        """For a small table of prices or payoffs, in which nothing may be doubtful."""
        if repeated := list(self.renamed.values()):
            raise ValueError(f"two columns are called {repeated[0]!r}. Give each name once.")
        if self.problems:
            raise ValueError(f"line {self.problems[0].line}: {self.problems[0].text}.")


def find_table(
    grid: Grid, header: int | Iterable[int] | None = None, skip_lines: Iterable[int] = ()
) -> TableLayout:
    """`header` is the line or lines of the column names, 0 if there is none; by default it is looked for."""
    skipped = np.isin(grid.lines, list(skip_lines))
    cells, lines, notices = grid.cells.copy(), grid.lines, list(grid.notices)
    cells[skipped] = ""
    if not any(cells.flat):
        raise ValueError("it is empty.")
    if grid.value_labels is not None:  # a stored frame is a table and nothing else
        return _named(list(grid.cells[0]), cells[1:][~skipped[1:]], lines[1:][~skipped[1:]], [1])

    _clear_side_tables(cells, lines, notices)
    filled = np.count_nonzero(cells, axis=1) > 0
    heads, body = _cut_at_header(cells, lines, np.flatnonzero(filled), header, notices)
    blank = ~filled & ~skipped
    if notes := _count_notes(cells[body[-NEARBY:]], blank[body[-NEARBY:] - 1]):
        notices.append(f"Left out {listed('line', lines[body[-notes:]].tolist())}, a note under the table.")
        body = body[:-notes]
    for (top, left), (bottom, right) in grid.merges:
        cells[top : bottom + 1, left : right + 1] = cells[top : bottom + 1, left : left + 1]

    names = joined_names(cells[heads].tolist()) or [""] * cells.shape[1]
    layout = _named(names, cells[body], lines[body], lines[heads].tolist())
    if len(body) and (totals := total_rows(layout.columns.values(), notices)):
        body = np.delete(body, totals)
        layout = _named(names, cells[body], lines[body], layout.header)
    layout.notices[:0] = notices
    if len(body):
        inside = (lines > max(layout.header, default=0)) & (
            (lines < lines[body[-1]]) | ~filled[body[-1] + 1 :].any()
        )
        layout.empty_lines = lines[inside & blank & (grid.widths.clip(1) >= len(layout.columns))].tolist()
    _check_lines(layout, names, cells[heads[:1]], cells[body], grid.widths[body])
    return layout


def could_be_note(row: Sequence[Cell]) -> bool:
    return sum(map(bool, row)) < 3 and not any(map(is_measurement, row[1:]))


def first_faults(faults: dict[int, str]) -> str:
    """The faults of the first lines in full, and the numbers of the other lines."""
    lines = sorted(faults)
    more = [f"The same goes for {listed('line', lines[5:])}."] if lines[5:] else []
    return "\n".join([faults[line] for line in lines[:5]] + more)


def _cut_at_header(
    cells: np.ndarray,
    lines: np.ndarray,
    rows: np.ndarray,
    header: int | Iterable[int] | None,
    notices: list[str],
) -> tuple[np.ndarray, np.ndarray]:
    """Of the rows that hold anything, those with the names and those under them."""
    if header is None:
        header = find_header({int(lines[i]): cells[i].tolist() for i in rows[:NEARBY]})
    header = sorted(set(header if isinstance(header, Iterable) else [header]) - {0})
    if absent := np.setdiff1d(header, lines[rows]).tolist():
        raise ValueError(f"`header` is {absent[0]}, but that line is empty or skipped.")
    heads, body = rows[np.isin(lines[rows], header)], rows[lines[rows] > max(header, default=0)]
    if above := lines[np.setdiff1d(rows, [*heads, *body])].tolist():
        notices.append(f"Left out {listed('line', above)}, above the header.")
    asides = [i for i in heads[1:] if names_nothing(cells[i])]
    asides += [i for i in body[:1] if header and holds_units(cells[i])]
    if asides:
        notices.append(
            f"Left out {listed('line', lines[asides].tolist())}: units, limits or a rule under the header."
        )
        heads, body = np.setdiff1d(heads, asides), np.setdiff1d(body, asides)
    if len(heads) > 1:
        notices.append(f"Joined {listed('line', lines[heads].tolist())} into names; `header` chooses others.")
    return heads, body


def _named(names: list[str], cells: np.ndarray, lines: np.ndarray, header: list[int]) -> TableLayout:
    """The cells as columns, each under a name of its own."""
    layout = TableLayout({}, lines.tolist(), header)
    taken = set(names)
    for position, (name, column) in enumerate(zip(names, cells.T, strict=True), 1):
        if not name:
            if not any(column):
                continue
            name = f"column {position}"
            layout.unnamed += [name] if header else []
        elif name in layout.columns:
            if (column == layout.columns[name].cells).all() and any(column):
                layout.notices.append(f"Left out a second copy of the column {name!r}.")
                continue
            new = next(new for n in range(2, len(names) + 2) if (new := f"{name} ({n})") not in taken)
            layout.notices.append(f"Two columns are called {name!r}, so the later one became {new!r}.")
            layout.renamed[new], name = name, new
            taken.add(new)
        layout.columns[name] = Column(name, column, lines)
    return layout


def _clear_side_tables(cells: np.ndarray, lines: np.ndarray, notices: list[str]) -> None:
    """Blank out each much shorter block that an empty column parts from the table."""
    filled = cells.astype(bool)
    heights = filled.sum(axis=0)
    for used, group in groupby(range(len(heights)), lambda j: heights[j] > 0):
        if used and 2 * heights[block := list(group)].max() < heights.max():
            first, last = lines[filled[:, block].any(axis=1)][[0, -1]]
            notices.append(
                f"Left out the cells beside the table, in columns {block[0] + 1} to {block[-1] + 1} "
                f"of lines {first} to {last}."
            )
            cells[:, block] = ""


def _count_notes(cells: np.ndarray, follows_blank: np.ndarray) -> int:
    """How many of these last rows are remarks or a legend. A lone identifier is a row of gaps, and stays."""
    rows = cells[:, cells.astype(bool).any(axis=0)].tolist()
    short = len(list(takewhile(could_be_note, reversed(rows[1:]))))
    for i in range(len(rows) - short, len(rows)) if rows and rows[0][1:] else ():
        text = str(next(filter(None, rows[i])))
        if not (follows_blank[i] or FOOTNOTE.match(text)):
            continue
        scores = [likeness(row, rows[:i]) for row in rows[i : i + 10]]
        legend = any(
            row[0] and str(row[0]).casefold() in GAP_MARKS_AMONG_NUMBERS and any(row[1:]) for row in rows[i:]
        )
        remark = not any(rows[i][1:]) and (text.count(" ") > 1 or min(map(min, scores)) < 0)
        if (FOOTNOTE.match(text) or legend or remark) and not any(1 in score[1:] for score in scores):
            return len(rows) - i
    return 0


def _check_lines(
    layout: TableLayout, names: list[str], head: np.ndarray, cells: np.ndarray, widths: np.ndarray
) -> None:
    """Note second headers, and short lines, whose cells may have slipped."""
    lines, named = np.array(layout.lines, int), np.flatnonzero(names)
    if not len(named):
        return
    width = named[-1] + 1
    short = widths < width
    for line, n in zip(lines[short].tolist(), widths[short], strict=True):
        layout.problems.append(LineFault(line, names[n], f"the line ends after {n} of {width} cells"))
    for line in lines[(cells == head).all(axis=1)].tolist():
        layout.problems.append(LineFault(line, names[named[0]], "the header is repeated here"))
