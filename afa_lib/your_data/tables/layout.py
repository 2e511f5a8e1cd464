"""A file's table as it is written: its columns under their names, and the lines of its rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count

import numpy as np
import pandas as pd

from afa_lib.your_data.tables.cells import as_cells, tidied, tidy
from afa_lib.your_data.tables.columns import Column, LineFault
from afa_lib.your_data.tables.frames import Frame
from afa_lib.your_data.tables.spelling import listed

EXACT = 1e15  # a float holds every whole number below this


@dataclass
class TableLayout:
    """`cells` go by line and by the names of `columns`. For a long table, see `pivot`."""

    cells: pd.DataFrame
    columns: dict[str, Column] = field(default_factory=dict)
    separator: str = ""  # empty unless the file is text
    unnamed: list[str] = field(default_factory=list)  # columns with no header, called "column 3" and so on
    renamed: dict[str, str] = field(default_factory=dict)  # {"pH (2)": "pH"}, where a name is repeated
    pivoted: dict[str, list[str]] = field(default_factory=dict)  # what became of a long table's columns
    value_labels: dict[str, dict[str, float]] = field(default_factory=dict)  # {column: {label: code}}
    measures: Mapping[str, str] = field(default_factory=dict)  # as the file declares them, such as nominal
    notices: list[str] = field(default_factory=list)
    guesses: list[str] = field(default_factory=list)  # as in `Grid`
    faults: list[LineFault] = field(default_factory=list)

    @property
    def lines(self) -> pd.Index:
        return self.cells.index


def under_names(cells: pd.DataFrame, names: list[str], has_header: bool = True) -> TableLayout:
    """The layout of cells whose columns go by their position from 0. Each column gets a different name."""
    if cells.empty:
        raise ValueError("it has no rows under its header.")
    layout = TableLayout(cells)
    for name, (position, column) in zip(names, cells.items(), strict=True):
        if not name:
            if not any(column):
                continue
            name = f"column {position + 1}"
            layout.unnamed += [name] if has_header else []
        elif name in layout.columns:
            new = next(new for n in count(2) if (new := f"{name} ({n})") not in {*names, *layout.columns})
            layout.notices.append(f"Two columns are called {name!r}, so the later one became {new!r}.")
            layout.renamed[new] = name
            name = new
        layout.columns[name] = Column(column.rename(name))
    layout.cells = pd.DataFrame({name: column.cells for name, column in layout.columns.items()}, copy=False)
    return layout


def from_frame(frame: Frame, skip_lines: Sequence[int]) -> TableLayout:
    """A frame's rows count as the lines from 2 on, as if its names stood on line 1."""
    columns = dict(enumerate(_stored_or_cells(values) for _, values in frame.table.items()))
    cells = pd.DataFrame(columns, copy=False).set_axis(frame.table.index + 2)
    if skip_lines:
        cells = cells.drop(list(skip_lines), errors="ignore")
    layout = under_names(cells, [tidy(str(name)) for name in frame.table])
    layout.measures = frame.measures
    for name in frame.table.select_dtypes("category").columns.intersection(
        frame.codes.select_dtypes("number").columns
    ):
        codes = frame.codes[name].drop_duplicates()
        pairs = zip(frame.table[name][codes.index], codes, strict=True)
        layout.value_labels[name] = {
            tidy(label): float(code) for label, code in pairs if isinstance(label, str)
        }
    return layout


def first_faults(faults: dict[int, str]) -> str:
    """The faults of the first lines in full, and the numbers of the other lines."""
    lines = sorted(faults)
    more = [f"The same goes for {listed('line', lines[5:])}."] if lines[5:] else []
    return "\n".join([faults[line] for line in lines[:5]] + more)


def _stored_or_cells(values: pd.Series) -> pd.Series:
    """Numbers stay numbers, unless one is infinite or has more digits than a float holds."""
    if values.dtype.kind in "fiu":
        array = values.to_numpy(float)
        if np.fmin.reduce(array, initial=0) > -EXACT and np.fmax.reduce(array, initial=0) < EXACT:
            return pd.Series(array, copy=False)
    return tidied(values.fillna("")) if values.dtype == "str" else as_cells(values)
