"""From a file to a grid of tidy cells."""

import math
import re
import unicodedata
from dataclasses import dataclass, field
from decimal import Decimal
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from python_calamine import CellError

from afa_lib.companion.writing import unguard
from afa_lib.your_data.tables.bare_numbers import as_arrow, bytes_of
from afa_lib.your_data.tables.guess import dialect
from afa_lib.your_data.tables.text_files import decode, split
from afa_lib.your_data.tables.workbooks import WORKBOOK_SIGNATURES, read_sheet

Cell = str | float  # a float is a stored fraction, which needs no parsing; "" is an empty cell

INVISIBLE = re.compile(r"\x1b\[[0-9;]*m|[\x00-\x08\x0e-\x1b\x7f\u200b\u200e\u200f\ufeff]")
ALWAYS_TIDY = bytes(range(ord(" "), ord("~") + 1)).replace(b"'", b"")
HEADER_ROWS = 100  # an accent in these says nothing of the rest
MAYBE_UNTIDY = r"[^ -&(-~]|^ | $|  "


@dataclass
class Grid:
    """A file's cells, by line. Lines count from 1, as an editor or a spreadsheet shows them."""

    cells: pd.DataFrame  # short rows are filled up with empty cells
    merged: pd.DataFrame  # the same, with a merged cell's value in each column that it spans
    widths: pd.Series  # how many cells each row has in the file
    separator: str = ""  # empty unless the file is text
    notices: list[str] = field(default_factory=list)
    guesses: list[str] = field(default_factory=list)  # notices for a report, which quote no cell

    @cached_property
    def rows(self) -> dict[int, list[Cell]]:
        """The rows that hold anything, by line."""
        rows = zip(self.cells.index, self.cells.to_numpy().tolist(), self.widths, strict=True)
        return {line: row[:width] for line, row, width in rows if any(row)}


def read_cells(path: str | Path, sheet: str | None = None, encoding: str | None = None) -> Grid:
    """A text file or a workbook. Its content, not its extension, tells which."""
    raw = existing(path).read_bytes()
    return _from_workbook(raw, sheet) if raw.startswith(WORKBOOK_SIGNATURES) else _from_text(raw, encoding)


def existing(path: str | Path) -> Path:
    path = Path(path).expanduser()
    if not path.is_file():
        raise ValueError(f"there is no such file in the folder {path.absolute().parent}.")
    return path


def tidy(text: str) -> str:
    """Text without padding or invisible characters, and with one spelling of each accent."""
    if not (text.isascii() and text.isprintable()):
        text = unicodedata.normalize("NFC", INVISIBLE.sub("", text))
    text = " ".join(text.split())
    return unguard(text) if "'" in text else text


def as_cell(value: object) -> Cell:
    """A value of any type as a cell. Whole numbers become text, since they may be codes."""
    if isinstance(value, bool | np.bool_):
        return str(value).lower()
    if isinstance(value, float | np.floating | Decimal) and math.isfinite(value):
        # Through its text, so that 1e23 gains no digits.
        return float(value) if value % 1 else str(int(Decimal(str(value))))
    return tidy(value.value if isinstance(value, CellError) else str(value))


def as_cells(values: pd.Series) -> pd.Series:
    """`as_cell` for a whole column, whose gaps become empty cells."""
    codes, distinct = pd.factorize(values)
    cells = pd.Series([*map(as_cell, distinct.values), ""])  # a gap has the code −1
    return cells.take(codes).set_axis(values.index)


def tidied(cells: pd.Series) -> pd.Series:
    """`tidy` for a whole column of text. Arrow picks the few cells that may need it."""
    text = as_arrow(cells)
    if _is_plain(text[HEADER_ROWS:]):
        text = text[:HEADER_ROWS]
    rows = np.flatnonzero(pc.match_substring_regex(text, MAYBE_UNTIDY))
    if len(rows):
        cells = cells.copy()
        cells.iloc[rows] = as_cells(cells.iloc[rows])
    return cells


def _is_plain(text: pa.Array) -> bool:
    """Whether the cells hold only letters that `tidy` leaves alone, and single spaces between them."""
    letters = bytes_of(text)
    if b" " in letters and (b"  " in letters or pc.ascii_trim_whitespace(text) != text):
        return False
    return not letters.translate(None, ALWAYS_TIDY)


def _from_text(raw: bytes, encoding: str | None) -> Grid:
    chosen = encoding or dialect.encoding_of(raw)
    text = decode(raw, chosen)
    separator, text = dialect.separator_of(text)
    cells, widths = split(text, separator)
    cells = pd.DataFrame({position: tidied(column) for position, column in cells.items()}, copy=False)
    grid = Grid(cells, cells, widths, separator)
    if chosen and not (encoding or chosen.lower().startswith("utf") or text.isascii()):
        grid.guesses.append(f"The file's alphabet was guessed to be {chosen}. Odd letters? {dialect.RESAVE}")
        grid.notices.append(dialect.show_encoding(text, chosen))
    return grid


def _from_workbook(raw: bytes, sheet: str | None) -> Grid:
    rows, merges, notices = read_sheet(raw, sheet)
    cells = np.frompyfunc(as_cell, 1, 1)(np.array(rows, object, ndmin=2))
    merged = cells.copy()
    for (top, left), (bottom, right) in merges:
        first = cells[top : top + 1, left : left + 1]
        merged[top : bottom + 1, left : right + 1] = first
        cells[top : bottom + 1, left : left + 1] = first  # filled across, a title would look like a header
    widths = pd.Series(cells.shape[1], range(1, len(cells) + 1))
    as_frame = partial(pd.DataFrame, index=widths.index, dtype=object)
    return Grid(as_frame(cells), as_frame(merged), widths, notices=notices)
