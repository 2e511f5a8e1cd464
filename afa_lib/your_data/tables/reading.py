"""`read_table`: a table as people save it, as a DataFrame that is ready to cluster."""

import warnings
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from inspect import signature
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from afa_lib.your_data.tables.bulk import with_rest
from afa_lib.your_data.tables.cells import Cell, read_cells
from afa_lib.your_data.tables.columns import Column, LineFault
from afa_lib.your_data.tables.conversion import decimal_marks, to_index, to_values
from afa_lib.your_data.tables.formats import UNCALCULATED
from afa_lib.your_data.tables.identifiers import JOINT
from afa_lib.your_data.tables.kinds import column_kinds
from afa_lib.your_data.tables.layout import TableLayout, find_table, listed
from afa_lib.your_data.tables.long_tables import pivot, refuse_if_long, without_row_means
from afa_lib.your_data.tables.spelling import folded

FIRST_LINES = 1000  # of a text file, which show how to read the others
READ_CODES = "To read the codes in place of their value labels, name the column in `numeric`."


class TableNotice(UserWarning):
    """Something in a file was left out, or read in one of two possible ways."""


@dataclass
class ParsedTable:
    """A table, and how its file was understood."""

    table: pd.DataFrame
    kinds: dict[str, str]  # of each file column: identifier, number, category, ignored, label, text or date
    units: dict[str, str]  # the sign or word that a column's numbers carried
    marks: dict[str, list[str]]  # the user's own marks for a gap
    lines: list[int]  # where each row stands in the file
    decimal: str  # the mark that this user's spreadsheet seems to use
    notices: list[str]
    censored: dict[str, list[int]] = field(default_factory=dict)  # row positions of cells such as <0.5

    @property
    def empty_rows(self) -> pd.Index:
        return self.table.index[self.table.isna().all(axis=1)]

    @property
    def empty_columns(self) -> pd.Index:
        return self.table.columns[self.table.isna().all()]


def read_table(path: str | Path, **options: Any) -> pd.DataFrame:
    """Read a CSV, TSV, workbook, Stata, SPSS or Parquet file as a table to cluster.

    Numbers are floats, categories are text, gaps are NaN, and the identifier is the index. Whatever is left
    out is named in a `TableNotice` warning. A cell that cannot be read, or could be read in two ways, raises
    a ValueError with its line and column.

    Parameters
    ----------
    sheet : a workbook's sheet, by name or by number from 1.
    missing : further marks for a gap, such as 0; or {column: marks}.
    skip_lines : the numbers of lines to leave out, counted from 1 as in the error messages.
    header : the line of the column names, or several lines to join; 0 if there is none.
    identifier : the column that names the rows; False if none does.
    ignore, categorical, numeric : columns to leave out, or to read as that kind whatever they look like.
    decimal : "." or ",".
    encoding : of a text file, such as "cp1250".
    long : for a file with a line for each value, the columns that hold the row, the column and the value,
        such as ("user", "film", "rating"); False if a file only looks like that.
    center_rows : subtract each row's mean from its numbers, to remove how generous each rater is.
    """
    reading = understand(path, **options)
    for notice in reading.notices:
        warnings.warn(f"{Path(path).name}: {notice}", TableNotice, stacklevel=2)
    return reading.table


def understand(
    path: str | Path,
    *,
    sheet: str | int | None = None,
    missing: Any = (),
    skip_lines: int | Iterable[int] = (),
    header: int | Iterable[int] | None = None,
    identifier: str | bool | None = None,
    ignore: str | Iterable[str] = (),
    categorical: str | Iterable[str] = (),
    numeric: str | Iterable[str] = (),
    decimal: str | None = None,
    encoding: str | None = None,
    long: Sequence[str] | bool | None = None,
    center_rows: bool = False,
) -> ParsedTable:
    """`read_table`, with an account of what it did in place of warnings."""
    with naming(path):
        if decimal not in (None, ".", ","):
            raise ValueError(f'`decimal` must be "." or ",", not {decimal!r}.')
        skipped = [int(line) for line in _several(skip_lines)]
        header = None if header is None else [int(line) for line in _several(header)]
        chosen = {"ignored": _several(ignore), "category": _several(categorical), "number": _several(numeric)}
        chosen["identifier"] = [] if identifier is None or identifier is False else [str(identifier)]
        grid = read_cells(path, sheet, encoding, FIRST_LINES + max([0, *(header or ()), *skipped]))
        layout = find_table(grid, header, skipped)
        if grid.rest:
            as_text = layout.columns if long else _given_kinds(chosen | {"number": []}, layout)
            whole = with_rest(layout, grid, as_text, decimal)
            layout = whole or find_table(read_cells(path, sheet, encoding), header, skipped)
        if not layout.lines:
            raise ValueError("it has no rows under its header.")
        keys = _long_columns(long, layout) if long else []
        _refuse_uncalculated(layout, keys or layout.columns.keys() - _called(chosen["ignored"], layout))
        if keys:
            layout, chosen["identifier"] = pivot(layout, *keys), keys[:1]
        given, marks, labels = _given_kinds(chosen, layout), _marks(missing, layout), grid.value_labels or {}
        _apply_marks(layout, marks, {n: c for n, c in labels.items() if given.get(n) == "number"})
        kinds = column_kinds(layout, given, find_identifier=identifier is None)
        if long is None and not chosen["identifier"]:
            refuse_if_long(layout.columns, kinds)

        numbers = {name: column for name, column in layout.columns.items() if kinds[name] == "number"}
        decimals = decimal_marks(numbers, grid.separator, decimal)
        values, index = to_values(layout, kinds, decimals), to_index(layout, kinds)
        _refuse(layout.problems, skipped, labels)
        if not values:
            raise ValueError(f"no column holds numbers or categories. {' '.join(layout.notices)}")
        table = pd.DataFrame(values, index)
        table = without_row_means(table) if center_rows else table
    reading = ParsedTable(
        table,
        kinds,
        {name: column.unit for name, column in numbers.items() if column.unit},
        marks,
        layout.lines,
        _users_decimal(grid.separator, {*decimals.values()} or {decimal}),
        layout.notices,
        {name: rows for name, column in numbers.items() if (rows := _censored(column, values[name]))},
    )
    reading.notices += _notes_on_cells(reading, numbers, layout)
    return reading


# So that help and tab completion show the options.
read_table.__signature__ = signature(understand).replace(return_annotation=pd.DataFrame)  # type: ignore[attr-defined]


@contextmanager
def naming(path: str | Path) -> Iterator[None]:
    """Put the file's name before whatever is wrong with it."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{Path(path).name}: {error}") from None
    except MemoryError:
        raise ValueError(f"{Path(path).name}: it does not fit in memory. Take a sample.") from None


def find_column(name: object, names: Iterable[str]) -> str:
    """The column that the user means, whatever the case and spacing, or by one part of a joined name."""
    names = list(names)
    matches = (
        [n for n in names if n == name]
        or [n for n in names if folded(n) == folded(name)]
        or [n for n in names if folded(n).replace("_", " ") == folded(name).replace("_", " ")]
        or [n for n in names if folded(name) in map(folded, str(n).split(JOINT))]
    )
    if len(matches) != 1:
        raise ValueError(f"there is no column {name!r} among the {listed('column', names, 40)}.")
    return matches[0]


def _refuse(problems: list[LineFault], skipped: list[int], labelled: Container[str]) -> None:
    """Raise one error for all bad lines, so that they can be mended in one go."""
    faults = {fault.line: fault for fault in reversed(problems)}
    if not faults:
        return
    lines = {line: f"line {line}, column {fault.column!r}: {fault.text}." for line, fault in faults.items()}
    skip = f" ({', '.join(map(str, sorted({*lines, *skipped})))})" if len(lines) <= 20 else ""
    shown = [faults[line] for line in sorted(faults)[:5]]
    advice = [fault.advice for fault in shown if fault.advice]
    advice += [READ_CODES for fault in shown if fault.column in labelled]
    general = f"Correct the file, or leave lines out with `skip_lines`{skip}."
    raise ValueError(f"{first_faults(lines)}\n{' '.join([general, *dict.fromkeys(advice)])}")


def first_faults(faults: dict[int, str]) -> str:
    """The faults of the first lines in full, and the numbers of the other lines."""
    lines = sorted(faults)
    more = [f"The same goes for {listed('line', lines[5:])}."] if lines[5:] else []
    return "\n".join([faults[line] for line in lines[:5]] + more)


def _several(value: Any) -> list[Any]:
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]


def _called(wanted: Iterable[object], layout: TableLayout) -> list[str]:
    """The columns that an option names. The value column of a long table stands for all that it fills."""
    meanings = layout.pivoted | {name: [name] for name in layout.columns}
    return [column for name in wanted for column in meanings[find_column(name, meanings)]]


def _marks(missing: Any, layout: TableLayout) -> dict[str, list[str]]:
    marks: dict[str, list[str]] = {name: [] for name in layout.columns}
    for name, values in (missing if isinstance(missing, Mapping) else {None: missing}).items():
        for column in marks if name is None else _called([name], layout):
            marks[column] += [str(value).strip() for value in _several(values)]
    return marks


def _given_kinds(chosen: dict[str, Any], layout: TableLayout) -> dict[str, str]:
    given: dict[str, str] = {}
    for kind, names in chosen.items():
        for name in _called(names, layout):
            if given.setdefault(name, kind) != kind:
                raise ValueError(f"the options make the column {name!r} both {given[name]} and {kind}.")
    return given


def _long_columns(long: Any, layout: TableLayout) -> list[str]:
    names = [find_column(name, layout.columns) for name in _several(long) if long is not True]
    if len(names) != 3 or len(set(names)) != 3:
        raise ValueError('`long` takes the row, column and value, as in ("user", "film", "rating").')
    return names


def _refuse_uncalculated(layout: TableLayout, names: Container[str]) -> None:
    for name, column in layout.columns.items():
        if name in names and UNCALCULATED in column.words.values():
            lines = listed("line", column.lines[column.cells == UNCALCULATED].tolist())
            raise ValueError(
                f"the formulas of the column {name!r} have no stored value on {lines}. Open the workbook "
                "in a spreadsheet, recalculate (Ctrl+Shift+F9 in LibreOffice) and save it; or name the "
                "column in `ignore`."
            )


def _apply_marks(
    layout: TableLayout, marks: dict[str, list[str]], coded: dict[str, dict[Cell, Cell]]
) -> None:
    """Give each column its marks for a gap. In the `coded` columns, other value labels become their codes."""
    for name, column in layout.columns.items():
        gaps = {mark.casefold() for mark in marks[name]}
        if name in coded:
            codes = {
                label: "" if str(label).casefold() in gaps else code for label, code in coded[name].items()
            }
            column = Column(name, np.array([codes[cell] for cell in column.cells], object), column.lines)
        column.marks, layout.columns[name] = gaps, column


def _users_decimal(separator: str, marks: set[str | None]) -> str:
    return "," if (separator != "," and "," in marks) or (separator == ";" and "." not in marks) else "."


def _censored(column: Column, values: np.ndarray) -> list[int]:
    return [row for row in column.rows_with(list(column.bounds)) if not np.isnan(values[row])]


def _notes_on_cells(reading: ParsedTable, numbers: dict[str, Column], layout: TableLayout) -> Iterator[str]:
    if flagged := [name for name, column in numbers.items() if column.flags]:
        flags = sorted({flag for name in flagged for flag in numbers[name].flags.values()})
        yield f"Read the {listed('column', flagged)} without the {listed('flag', flags)}."
    if reading.censored:
        yield (
            f"In the {listed('column', reading.censored)}, values beyond a limit count as known: <2 as 1, "
            ">2 as 2, and <LOQ as half the least value of its column."
        )
    if len(columns := reading.empty_columns):
        yield f"Nothing is known in the {listed('column', columns)}."
    named = reading.table.index.name is not None
    if rows := reading.empty_rows.tolist():
        which = listed("row", rows) if named else listed("line", [reading.lines[row] for row in rows])
        yield f"Kept {which}, of which nothing is known."
    if layout.empty_lines and not named:
        yield f"Left out {listed('line', layout.empty_lines)}, of which nothing is known, not even a name."
