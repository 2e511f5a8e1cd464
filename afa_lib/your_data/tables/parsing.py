"""`parse`: from a file's cells to a table's values, by a recipe and without a guess."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from afa_lib.preprocessing import as_categories
from afa_lib.your_data.tables.columns import Column, LineFault, positions
from afa_lib.your_data.tables.formats import UNCALCULATED
from afa_lib.your_data.tables.identifiers import as_index
from afa_lib.your_data.tables.layout import TableLayout, first_faults
from afa_lib.your_data.tables.recipe import Recipe, marked
from afa_lib.your_data.tables.spelling import as_number, is_currency, listed

TWO_READINGS = (
    "is {:g} with a decimal point and {:g} with a decimal comma, and nothing in the file says which. "
    'Set `decimal` to "." or ","'
)
NOT_A_NUMBER = (
    "If a value marks a gap, add it to `missing`; if it was too low to measure, write <LOD in its place; "
    "if a column holds no numbers, name it in `categorical` or `ignore`."
)
READ_CODES = "To read the codes in place of their value labels, name the column in `numeric`."


@dataclass
class ParsedTable:
    """A table, and how its file was understood."""

    table: pd.DataFrame
    kinds: dict[str, str]  # of each of the file's columns: the recipe's kind, or a role such as outcome
    recipe: Recipe = field(default_factory=Recipe)
    lines: Sequence[int] = ()  # where each row stands in the file
    notices: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, table: pd.DataFrame) -> "ParsedTable":
        """A table that came from no file."""
        numeric = table.select_dtypes("number").columns
        identifier = table.index.name or "row"
        kinds = {name: "number" if name in numeric else "category" for name in table}
        table = table.astype({name: float if name in numeric else "str" for name in table})
        return cls(table.rename_axis(identifier), {identifier: "identifier"} | kinds)


def parse(file: TableLayout, recipe: Recipe) -> ParsedTable:
    """The table. One error names all the lines that do not follow the recipe."""
    values: dict[str, Any] = {}
    index, numbers, problems = None, {}, list(file.problems)
    for name, own in recipe.columns.items():
        column = marked(file, name, own.marks, own.by_code)
        if own.kind != "ignored":
            _refuse_uncalculated(column)
        if name in file.stored and own.kind == "identifier":
            index = pd.Index(file.stored[name], "str" if file.stored[name].dtype == "str" else int, name=name)
        elif name in file.stored and own.kind == "number":
            values[own.name] = _without_marks(file.stored[name].to_numpy(float, na_value=np.nan), column)
        elif name in file.stored and own.kind == "category":
            values[own.name] = as_categories(file.stored[name].astype("str")).array
        elif own.kind == "identifier":
            index = _to_index(column, problems)
        elif own.kind == "number":
            values[own.name], faults = to_numbers(column, own.decimal)
            numbers[own.name] = column
            problems += faults
        elif own.kind == "category":
            values[own.name] = column.as_categories(own.spellings)
            if own.order:
                values[own.name] = pd.Categorical(values[own.name], own.order, ordered=True)
        elif own.kind == "stray":
            text = "stands beyond the header's last name, so cells may have slipped"
            advice = f"If they have not, name {name!r} in `ignore` or `numeric`."
            problems += column.faults(dict.fromkeys(positions(column.filled), text), advice)
    _refuse(problems, file)
    notices = [*file.notices, *recipe.notices]
    if not values:
        raise ValueError(f"no column holds numbers or categories. {' '.join(notices)}")
    table = pd.DataFrame(values, index, copy=not file.stored)
    kinds = {own.name: own.kind for own in recipe.columns.values()}
    return ParsedTable(table, kinds, recipe, file.lines, [*notices, *_notes_on_cells(table, numbers, file)])


def as_words_of(column: pd.Series, words: pd.Series) -> pd.Series:
    """Words in the type of a column, which may be ordered, or hold codes that only look like numbers."""
    if not isinstance(column.dtype, pd.CategoricalDtype):
        return words.astype("str")
    further = sorted(set(words.dropna()) - set(column.cat.categories))
    return words.astype(object).astype(column.cat.add_categories(further).dtype)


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


def _to_index(column: Column, problems: list[LineFault]) -> pd.Index:
    name, (codes, labels) = column.name, column.labels
    advice = f"If {name!r} does not name the rows, set `identifier` to another column or to False."
    first = np.unique(codes, return_index=True)[1][-len(labels) :]
    for row in np.flatnonzero((codes < 0) | pd.Series(codes).duplicated()):
        at = codes[row]
        text = "is missing" if at < 0 else f"{labels[at]!r} is on line {column.lines[first[at]]} too"
        problems.append(LineFault(int(column.lines[row]), name, f"the identifier {text}", advice))
    return as_index(labels.tolist(), name)


def _without_marks(values: np.ndarray, column: Column) -> np.ndarray:
    marks = [number.with_point for mark in column.marks if (number := as_number(mark))]
    return np.where(np.isin(values, marks), np.nan, values) if marks else np.require(values, requirements="W")


def _marked_as_gaps(column: Column, values: np.ndarray, decimal: str | None) -> np.ndarray:
    """Which cells the user's marks stand for, by their value or their text."""
    own = [number for mark in column.marks if (number := as_number(mark))]
    gaps = np.isin(values, [n.value(m) for n in own for m in ".," if m == decimal or not n.ambiguous])
    gaps[list(column.bounds)] = False
    if column.marks and column.distinct.dtype == object:
        gaps |= [str(cell).casefold() in column.marks for cell in column.distinct.tolist()]
    return gaps


def _in_another_unit(column: Column) -> np.ndarray:
    """One currency sign may be left off; 12 beside 12% could mean either."""
    wrong = column.lacks_unit & bool(column.unit and not is_currency(column.unit))
    units = set(column.units.values())
    if column.unit or len(units) > 1 or not all(map(is_currency, units)):
        wrong[[at for at, unit in column.units.items() if unit != column.unit]] = True
    return wrong


def _refuse_uncalculated(column: Column) -> None:
    if UNCALCULATED in column.words.values():
        lines = listed("line", column.lines[column.cells == UNCALCULATED].tolist())
        raise ValueError(
            f"the formulas of the column {column.name!r} have no stored value on {lines}. Open the workbook "
            "in a spreadsheet, recalculate (Ctrl+Shift+F9 in LibreOffice) and save it; or name the column "
            "in `ignore`."
        )


def _refuse(problems: list[LineFault], file: TableLayout) -> None:
    """Raise one error for all bad lines, so that they can be mended in one go."""
    faults = {fault.line: fault for fault in reversed(problems)}
    if not faults:
        return
    lines = {line: f"line {line}, column {fault.column!r}: {fault.text}." for line, fault in faults.items()}
    skip = f" ({', '.join(map(str, sorted({*lines, *file.skipped})))})" if len(lines) <= 20 else ""
    shown = [faults[line] for line in sorted(faults)[:5]]
    advice = [fault.advice for fault in shown if fault.advice]
    advice += [READ_CODES for fault in shown if fault.column in file.value_labels]
    general = f"Correct the file, or leave lines out with `skip_lines`{skip}."
    raise ValueError(f"{first_faults(lines)}\n{' '.join([general, *dict.fromkeys(advice)])}")


def _notes_on_cells(table: pd.DataFrame, numbers: dict[str, Column], file: TableLayout) -> Iterator[str]:
    if flagged := [name for name, column in numbers.items() if column.flags]:
        flags = sorted({flag for name in flagged for flag in numbers[name].flags.values()})
        yield f"Read the {listed('column', flagged)} without the {listed('flag', flags)}."
    bounded = {
        name: column.rows_with(list(column.bounds)) for name, column in numbers.items() if column.bounds
    }
    if censored := [name for name, rows in bounded.items() if table[name].iloc[rows].notna().any()]:
        yield (
            f"In the {listed('column', censored)}, values beyond a limit count as known: <2 as 1, "
            ">2 as 2, and <LOQ as half the least value of its column."
        )
    row_is_known, empty = np.zeros(len(table), bool), []
    for name, values in table.items():
        known = pd.notna(values.array)
        row_is_known |= known
        if not known.any():
            empty.append(name)
    if empty:
        yield f"Nothing is known in the {listed('column', empty)}."
    named = table.index.name is not None
    if rows := table.index[~row_is_known].tolist():
        which = listed("row", rows) if named else listed("line", [file.lines[row] for row in rows])
        yield f"Kept {which}, of which nothing is known."
    if file.empty_lines and not named:
        yield f"Left out {listed('line', file.empty_lines)}, of which nothing is known, not even a name."
