"""Where the table lies among a file's cells, between its titles, side tables, totals and notes."""

import re
from collections.abc import Container, Sequence
from itertools import groupby, takewhile

import numpy as np
import pandas as pd

from afa_lib.your_data.tables.cells import Cell, Grid
from afa_lib.your_data.tables.columns import LineFault
from afa_lib.your_data.tables.guess.headers import (
    Rows,
    find_header,
    holds_units,
    joined_names,
    likeness,
    names_nothing,
)
from afa_lib.your_data.tables.guess.totals import total_lines
from afa_lib.your_data.tables.layout import TableLayout, under_names
from afa_lib.your_data.tables.spelling import is_measurement, listed

FOOTNOTE = re.compile(
    r"(sources?|notes?|quelle)\s*:|(generated|exported) |[*©]|# |```|\(\d+ rows"
    r"|(l[eé]gende?|key|special values?|available flags)\s*(:|$)",
    re.I,
)
NEARBY = 200  # rows at either end that are searched for the header and for notes


def find_table(
    grid: Grid, header: Sequence[int] | None = None, skip_lines: Sequence[int] = ()
) -> TableLayout:
    """`header` has the lines of the column names, or 0 for none; by default they are looked for."""
    notices = list(grid.notices)
    kept = ~grid.cells.index.isin(skip_lines)
    filled = (grid.cells != "").to_numpy() & kept[:, None]
    if not filled.any():
        raise ValueError("it is empty.")
    inside = _outside_side_tables(filled, notices)
    cells = grid.cells.loc[:, inside]
    holds_anything = filled[:, inside].any(axis=1)
    blank = cells.index[kept & ~holds_anything]

    heads, body = _cut_at_header(cells, cells.index[holds_anything], header, notices)
    if notes := _note_lines(_rows(cells, body[-NEARBY:]), blank):
        notices.append(f"Left out {listed('line', notes)}, a note under the table.")
        body = body[: -len(notes)]

    merged = grid.merged.loc[:, inside]
    names = joined_names(list(_rows(merged, heads).values())) or [""] * merged.shape[1]
    layout = under_names(_on_lines(merged, body), names, bool(heads))
    if totals := total_lines(list(layout.columns.values())):
        notices.append(f"Left out {listed('line', totals)}, which sums up the rows above it.")
        body = body.drop(totals)
        layout = under_names(merged.loc[body], names, bool(heads))
    layout.notices[:0] = notices
    layout.separator = grid.separator
    layout.guesses = grid.guesses
    if named := {position: name for position, name in zip(merged, names, strict=True) if name}:
        layout.faults += _short_lines(grid.widths[body], named)
        layout.faults += _repeated_headers(merged, heads[0], body, named)
    return layout


def _rows(cells: pd.DataFrame, lines: Sequence[int]) -> Rows:
    positions = cells.index.searchsorted(lines)
    columns = [np.asarray(column.array[positions]) for _, column in cells.items()]
    return dict(zip(lines, np.column_stack(columns).tolist(), strict=True))


def _on_lines(cells: pd.DataFrame, lines: pd.Index) -> pd.DataFrame:
    """The same as `cells.loc[lines]`, without a copy if no line between them is missing."""
    span = cells.loc[lines.min() : lines.max()] if len(lines) else cells
    return span if len(span) == len(lines) else cells.loc[lines]


def _outside_side_tables(filled: np.ndarray, notices: list[str]) -> np.ndarray:
    """Which columns are in no side table: a much shorter block that an empty column parts from the rest."""
    heights = filled.sum(axis=0)
    outside = np.ones(len(heights), bool)
    for is_used, group in groupby(range(len(heights)), lambda column: heights[column] > 0):
        block = list(group)
        if is_used and 2 * heights[block].max() < heights.max():
            notices.append(
                f"Left out the cells beside the table, in columns {block[0] + 1} to {block[-1] + 1}."
            )
            outside[block] = False
    return outside


def _cut_at_header(
    cells: pd.DataFrame, lines: pd.Index, header: Sequence[int] | None, notices: list[str]
) -> tuple[list[int], pd.Index]:
    """Of the lines that hold anything, those with the names and those under them."""
    if header is None:
        header = find_header(_rows(cells, lines[:NEARBY]))
    heads = sorted(set(header) - {0})
    if not heads:
        return heads, lines
    if absent := [line for line in heads if line not in lines]:
        raise ValueError(f"`header` is {absent[0]}, but that line is empty or skipped.")
    if above := lines[lines <= heads[-1]].drop(heads).tolist():
        notices.append(f"Left out {listed('line', above)}, above the header.")
    body = lines[lines > heads[-1]]
    rows = _rows(cells, [*heads[1:], *body[:1]])
    asides = [line for line, row in rows.items() if (names_nothing if line in heads else holds_units)(row)]
    if asides:
        notices.append(f"Left out {listed('line', asides)}: units, limits or a rule under the header.")
        heads = [line for line in heads if line not in asides]
        body = body.difference(asides)
    if len(heads) > 1:
        notices.append(f"Joined {listed('line', heads)} into names; `header` chooses others.")
    return heads, body


def _note_lines(last_rows: Rows, blank: Container[int]) -> list[int]:
    """The last lines, from one that begins like a footnote or follows a blank line, if they are no rows.

    A line with a cell like those above it is a row, even if that is only its identifier.
    """
    lines = list(last_rows)
    used = [column for column in zip(*last_rows.values(), strict=True) if any(column)]
    rows = list(zip(*used, strict=True))
    n_short = len(list(takewhile(_could_be_note, reversed(rows[1:])))) if len(used) > 1 else 0
    for start in range(len(rows) - n_short, len(rows)):
        is_apart = lines[start] - 1 in blank or FOOTNOTE.match(str(next(filter(None, rows[start]))))
        if is_apart and not any(1 in likeness(row, rows[:start]) for row in rows[start:]):
            return lines[start:]
    return []


def _could_be_note(row: Sequence[Cell]) -> bool:
    return sum(map(bool, row)) < 3 and not any(map(is_measurement, row[1:]))


def _short_lines(widths: pd.Series, named: dict[int, str]) -> list[LineFault]:
    """Lines that end before the header does, so that their cells may have slipped."""
    width = max(named) + 1
    return [
        LineFault(line, named.get(n_cells, ""), f"the line ends after {n_cells} of {width} cells")
        for line, n_cells in widths[widths < width].items()
    ]


def _repeated_headers(
    cells: pd.DataFrame, head: int, body: pd.Index, named: dict[int, str]
) -> list[LineFault]:
    first = min(named)
    alike = cells.index[cells[first] == cells.loc[head, first]].intersection(body)
    return [
        LineFault(line, named[first], "the header is repeated here")
        for line in alike
        if cells.loc[line].equals(cells.loc[head])
    ]
