"""The rest of a long file, whose numbers pandas reads far faster than they can be read cell by cell."""

import io
from collections.abc import Container
from dataclasses import replace

import numpy as np
import pandas as pd

from afa_lib.your_data.tables.cells import Grid, as_cells, tidied
from afa_lib.your_data.tables.columns import Column
from afa_lib.your_data.tables.identifiers import JOINT
from afa_lib.your_data.tables.layout import TableLayout, could_be_note
from afa_lib.your_data.tables.parsing import to_numbers
from afa_lib.your_data.tables.recipe import decimal_marks, kind_of, lists_codes
from afa_lib.your_data.tables.totals import total_rows


def with_rest(
    top: TableLayout, grid: Grid, as_text: Container[str], decimal: str | None
) -> TableLayout | None:
    """The layout of the first lines extended to the whole file; None unless every further line is a row."""
    width, widths = grid.cells.shape[1], grid.widths[np.isin(grid.lines, top.lines)]
    if list(top.lines[-1:]) != [grid.lines[-1]] or len(top.columns) != width or widths.min() != width:
        return None
    plain, mark = _plain_columns(top, grid, as_text, decimal)
    try:
        rest = pd.read_csv(
            io.BytesIO(grid.rest),
            sep=grid.separator,
            names=list(top.columns),
            dtype={name: float if name in plain else object for name in top.columns},
            decimal=mark,
            na_values={name: ["", *top.columns[name].words.values()] for name in plain},
            keep_default_na=False,
            skipinitialspace=True,
        )
    except ValueError:
        return None
    # pandas fills up a short line without a word, so the separators and the lines are counted.
    texts = rest.select_dtypes(object).to_numpy().ravel().tolist() if b'"' in grid.rest else []
    separators = len(rest) * (width - 1) + "".join(texts).count(grid.separator)
    if grid.rest.count(grid.separator.encode()) != separators or grid.rest.count(b"\n") != len(rest):
        return None

    lines = np.append(top.lines, top.lines[-1] + 1 + np.arange(len(rest)))
    columns = {
        name: Column(name, np.append(to_numbers(start, mark)[0], rest[name]), lines, start)
        if name in plain
        else Column(name, np.append(start.cells, tidied(rest[name].to_numpy())), lines)
        for name, start in top.columns.items()
    }
    return replace(top, columns=columns, lines=lines.tolist()) if _only_rows(columns) else None


def with_rest_of_frame(
    top: TableLayout, grid: Grid, as_text: Container[str], decimal: str | None
) -> TableLayout | None:
    """The layout of a frame's first rows extended to all; None if rows or columns were left out of them."""
    frame = grid.frame
    if frame is None or (len(top.lines), len(top.columns)) != (len(grid.lines) - 1, frame.shape[1]):
        return None
    lines = np.arange(len(frame)) + 2
    whole = replace(top, columns=dict(top.columns), lines=range(2, len(frame) + 2), first_rows=top.columns)
    whole.stored = {}
    for (name, start), (_, values) in zip(top.columns.items(), frame.items(), strict=True):
        kind = kind_of(start, top)
        exact = values.dtype == float or values.dtype.kind in "iu"
        are_numbers = exact and kind == "number" and name not in as_text and not np.isinf(values).any()
        if are_numbers or (kind in ("label", "serial") and _names_every_row(values, start)):
            whole.stored[name] = values
        else:
            positions, distinct = pd.factorize(values, use_na_sentinel=False)
            once_each = Column(name, as_cells(pd.Series(distinct)), lines[: len(distinct)])
            whole.columns[name] = once_each.repeated(positions, lines)
    return whole


def _names_every_row(values: pd.Series, start: Column) -> bool:
    """Whether a column can be an index as it is: whole numbers, or tidy text that spells no number."""
    is_text = values.dtype == "str" and not start.is_number.any()
    if values.hasnans or not (is_text or values.dtype.kind in "iu"):
        return False
    if is_text:
        return bool(values.str.fullmatch(r"[!-&(-~]+(?: [!-&(-~]+)*").all()) and len(values.unique()) == len(
            values
        )
    return pd.Index(values.to_numpy()).is_unique


def _only_rows(columns: dict[str, Column]) -> bool:
    """Whether no line may be a total or a note, is empty, repeats the header or has an infinite number."""
    doubts: list[str] = []
    total_rows(columns.values(), doubts)
    return not (
        doubts
        or could_be_note([c.cells[-1] if c.filled[c.codes[-1]] else "" for c in columns.values()])
        or not np.any([column.filled[column.codes] for column in columns.values()], axis=0).all()
        or any(name.partition(JOINT)[0] in column.words.values() for name, column in columns.items())
        or any(np.isinf(column.values).any() for column in columns.values())
    )


def _plain_columns(
    top: TableLayout, grid: Grid, as_text: Container[str], decimal: str | None
) -> tuple[set[str], str]:
    """The columns that begin with bare numbers and gaps, and their decimal mark."""
    numbers = {n: c for n, c in top.columns.items() if n not in as_text and kind_of(c, top) == "number"}
    marks = decimal_marks(numbers, grid.separator, decimal)
    mark = "," if "," in marks.values() and grid.separator != "," else "."
    return {
        name
        for name, column in numbers.items()
        if marks[name] == mark or not (marks[name] or column.ambiguous.any() or b"." in grid.rest)
        if not (column.units or column.bounds or column.flags or lists_codes(column, beside_points=True))
        if not to_numbers(column, mark)[1]
    }, mark
