"""A file's cells as its user wrote them, in all columns: also the names and numbers that no model reads."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from afa_lib.your_data.tables.identifiers import as_index
from afa_lib.your_data.tables.layout import TableLayout
from afa_lib.your_data.tables.options import ReadOptions
from afa_lib.your_data.tables.parsing import ParsedTable
from afa_lib.your_data.tables.reading import load


def cells_of(file: TableLayout) -> pd.DataFrame:
    columns = {name: column.cells for name, column in file.columns.items()}
    return pd.DataFrame(columns | {name: values.to_numpy() for name, values in file.stored.items()})


class OwnFile(NamedTuple):
    """A file as it was read, and its cells by the same rows, under the file's own column names."""

    path: Path | None  # None for the built-in example
    reading: ParsedTable
    cells: pd.DataFrame
    is_long: bool = False  # it has a line for each value


def own_file(path: Path | None, reading: ParsedTable, options: ReadOptions) -> OwnFile:
    """A long file's cells are its values, after the columns that are the same on all lines of a row."""
    table, names = reading.table, tuple(reading.recipe.columns)
    if not path:
        return OwnFile(path, reading, table.reset_index().set_axis(table.index))
    file = load(path, replace(options, categorical=names, long=None))
    if tuple(file.columns) == names:
        return OwnFile(path, reading, cells_of(file).set_axis(table.index))
    row_of_line, labels = file.columns[str(table.index.name)].labels
    lines = cells_of(file).replace("", None).groupby(row_of_line)
    beside = lines.first().loc[:, (lines.nunique() <= 1).all()]
    beside = beside.set_axis(as_index(labels.tolist(), "")).reindex(table.index)
    return OwnFile(path, reading, beside.drop(columns=table.columns, errors="ignore").join(table), True)
