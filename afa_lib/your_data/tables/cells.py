"""From a file of any format to a grid of tidy cells."""

import csv
import io
import math
import re
import unicodedata
from dataclasses import dataclass, field
from decimal import Decimal
from functools import cached_property
from itertools import islice
from pathlib import Path

import chardet
import numpy as np
import pandas as pd
from python_calamine import CellError

from afa_lib.companion.writing import unguard
from afa_lib.preprocessing import MAX_CELLS
from afa_lib.your_data.tables.formats import (
    FRAME_SIGNATURES,
    WORKBOOK_SIGNATURES,
    Merge,
    check_size,
    read_frame,
    read_sheet,
)

Cell = str | float  # a float is a stored fraction, which needs no parsing; "" is an empty cell

USUAL = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252", "cp1250", "cp1251", "cp1253", "cp1254"]
USUAL += ["cp1255", "cp1256", "cp1257", "koi8-r", "cp932", "cp949", "gb18030", "big5hkscs"]
CONTROLS = re.compile(r"([\x00-\x08].{0,20}){5}", re.DOTALL)
RESAVE = "Save it as CSV UTF-8 or .xlsx, or name its `encoding`."
BINARY = "it is a binary file, and no workbook, Stata, SPSS or Parquet file. Save its table as CSV UTF-8."
SEPARATORS = ",;\t|"
INVISIBLE = re.compile(r"\x1b\[[0-9;]*m|[\x00-\x08\x0e-\x1b\x7f\u200b\u200e\u200f\ufeff]")
BADLY_SPLIT = re.compile(r'[;\t|"]|,(?!\d|\s)|[^\d],\d')
MARKUP = re.compile(r'\s*(?:%PDF|\{\\rtf|<\?xml|<!doctype|<html|<table|\[?\s*\{\s*"[^"]*"\s*:)', re.I)


@dataclass
class Grid:
    """A file's cells. Lines count from 1, as an editor or a spreadsheet shows them."""

    cells: np.ndarray  # rows × columns, with short rows filled up by empty cells
    lines: np.ndarray  # the line that each row starts on
    widths: np.ndarray  # how many cells each row has in the file
    separator: str = ""  # empty unless the file is text
    notices: list[str] = field(default_factory=list)
    merges: list[Merge] = field(default_factory=list)
    value_labels: dict[str, dict[Cell, Cell]] | None = None  # {column: {label: code}}, if it held a frame
    rest: bytes = b""  # the lines of a long text file that have not been split yet, in UTF-8
    frame: pd.DataFrame | None = None  # the whole of a long frame, of which `cells` holds the first rows

    @cached_property
    def rows(self) -> dict[int, list[Cell]]:
        """The rows that hold anything, by line."""
        rows = zip(self.lines.tolist(), self.cells.tolist(), self.widths, strict=True)
        return {line: row[:width] for line, row, width in rows if any(row)}


def read_cells(
    path: str | Path, sheet: str | int | None = None, encoding: str | None = None, first_lines: int = 0
) -> Grid:
    """The file's content, not its extension, tells its format.

    With `first_lines`, a file that is much longer is made into cells only so far.
    """
    path = Path(path).expanduser()
    if not path.is_file():
        raise ValueError(f"there is no such file in the folder {path.absolute().parent}.")
    with path.open("rb") as file:
        start = file.read(100_000)
    if start.startswith(WORKBOOK_SIGNATURES):
        return _from_workbook(*read_sheet(path, sheet))
    for kind, signature in FRAME_SIGNATURES.items():
        if re.match(signature, start):
            return _from_frame(*read_frame(path, kind), first_lines)
    if path.stat().st_size > MAX_CELLS:
        _count_cells(path, _separator(start.decode("latin-1")))
    return _from_text(*_decode(path.read_bytes(), encoding), first_lines)


def tidy(text: str) -> str:
    """Text without padding or invisible characters, and with one spelling of each accent."""
    if not (text.isascii() and text.isprintable()):
        text = unicodedata.normalize("NFC", INVISIBLE.sub("", text))
    text = " ".join(text.split())
    return unguard(text) if "'" in text else text


def tidied(cells: np.ndarray) -> np.ndarray:
    """`tidy` for a whole column of text."""
    joined = f",{','.join(dict.fromkeys(cells.tolist()))},"
    if tidy(joined) == joined and ", " not in joined and " ," not in joined:
        return cells
    codes, distinct = pd.factorize(cells)
    return np.array([tidy(cell) for cell in distinct], object)[codes]


def _decode(raw: bytes, encoding: str | None) -> tuple[str, list[str]]:
    """The text, and a notice if its alphabet was a guess."""
    # Without max_bytes, UTF-8 whose first accent comes late would be taken for ASCII.
    chosen = encoding or chardet.detect(raw, include_encodings=USUAL, max_bytes=len(raw) + 1)["encoding"]
    try:
        text = raw.decode(chosen or "utf-8").lstrip("\ufeff").rstrip("\0")  # colour codes get no name
    except LookupError:
        raise ValueError(f"it is not text in the encoding {chosen!r}, which is unknown. {RESAVE}") from None
    except UnicodeDecodeError as error:
        line = len(raw[: error.end].splitlines())
        fault = f"line {line} is not text in the encoding {chosen!r}. {RESAVE}"
        raise ValueError(fault if chosen else BINARY) from None
    if CONTROLS.search(text[:10_000]):
        raise ValueError(BINARY)
    text = text.replace("\0", "")
    if encoding or not chosen or chosen.lower().startswith("utf") or text.isascii():
        return text, []
    cell = next(cell[0] for cell in re.finditer(r'[^,;|"\t\r\n]+', text) if not cell[0].isascii())[-40:]
    return text, [f"The file was read as {chosen}, in which a cell says {cell!r}. Misspelt? {RESAVE}"]


def _count_cells(path: Path, separator: str) -> None:
    """Refuse a text file with too many cells before it is in memory."""
    count = 0
    with path.open("rb") as file:
        while block := file.read(1 << 22):
            count += block.count(separator.encode()) + block.count(b"\n")
            check_size(count)


def _from_text(text: str, notices: list[str], first_lines: int) -> Grid:
    if MARKUP.match(text):
        raise ValueError("it is a PDF, RTF, HTML, XML or JSON document. Save its table as CSV or .xlsx.")
    if declared := re.match(r'"?sep=(.)"?(?=[\r\n])', text):
        text = text[declared.end() :]
    separator = declared[1] if declared else _separator(text)
    # A spreadsheet that splits at the other mark pads every line with it.
    stray = ";" if separator == "," else ","
    if re.match(rf"[^\r\n]*{stray}[\r\n]", text):
        text = re.sub(rf"{stray}+(?=[\r\n]|\Z)", "", text)

    rest = b""
    start = re.match(rf"(?:.*+\n){{{first_lines}}}(?=(?:.*+\n){{{first_lines}}})", text)
    if start and start[0] and start[0].count('"') % 2 == 0 and "\r" not in start[0].replace("\r\n", ""):
        text, rest = start[0], text[start.end() :].rstrip("\r\n").encode() + b"\n"

    reader = csv.reader(io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True)
    cells: list[str] = []
    widths, lines = [], [1]
    try:
        for row in reader:
            if reader.line_num > lines[-1] and _swallows_rows(row, separator):
                raise csv.Error("a quotation mark is never closed")
            cells += row
            widths.append(len(row))
            lines.append(reader.line_num + 1)
    except csv.Error as error:
        raise ValueError(f"line {lines[-1]}: {error}. Check the quotation marks on that line.") from None

    width = max(widths, default=0)
    check_size(len(widths) * width)
    grid = Grid(np.full((len(widths), width), "", object), np.array(lines[:-1]), np.array(widths), separator)
    grid.cells[np.arange(width) < grid.widths[:, None]] = np.fromiter(cells, object, len(cells))
    grid.notices, grid.rest = notices, rest
    for column in grid.cells.T:
        column[:] = tidied(column)
    return grid


def _separator(text: str) -> str:
    """The mark that leaves most cells of the first lines free of the other marks."""

    def well_split(separator: str) -> int:
        lines = io.StringIO(text[:100_000], newline=None)
        rows = islice(csv.reader(lines, delimiter=separator, skipinitialspace=True), 200)
        return sum(not BADLY_SPLIT.search(cell) for row in rows if len(row) > 1 for cell in row)

    return max(SEPARATORS, key=well_split)


def _swallows_rows(row: list[str], separator: str) -> bool:
    """Whether a cell of several lines is really the next rows of the table."""
    tails = (cell.rstrip("\n").split("\n")[1:] for cell in row)
    enough = max(len(row) - 1, 1)
    return any(tail and all(line.count(separator) >= enough for line in tail[:2]) for tail in tails)


def _from_workbook(values: np.ndarray, merges: list[Merge], notices: list[str]) -> Grid:
    cells = np.frompyfunc(_cell, 1, 1)(values)
    # Only downwards: filled across, a title would look like a header.
    for (top, left), (bottom, _) in merges:
        cells[top : bottom + 1, left : left + 1] = cells[top : top + 1, left : left + 1]
    return Grid(cells, *_numbered(cells), notices=notices, merges=merges)


def _from_frame(frame: pd.DataFrame, coded: pd.DataFrame, first_lines: int) -> Grid:
    is_long = 0 < 2 * first_lines < len(frame)
    top = frame.head(first_lines) if is_long else frame
    cells = np.full((len(top) + 1, frame.shape[1]), "", object)
    cells[0] = [tidy(str(name)) for name in frame]
    for column, (_, values) in zip(cells[1:].T, top.items(), strict=True):
        column[:] = as_cells(values)
    value_labels = {
        tidy(name): dict(zip(as_cells(frame[name]), as_cells(coded[name]), strict=True))
        for name in frame.select_dtypes("category").columns.intersection(coded.columns)
    }
    return Grid(cells, *_numbered(cells), value_labels=value_labels, frame=frame if is_long else None)


def _numbered(cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return np.arange(len(cells)) + 1, np.full(len(cells), cells.shape[1])


def as_cells(values: pd.Series) -> np.ndarray:
    codes, distinct = pd.factorize(values)
    return np.array([*map(_cell, distinct.values), ""], object)[codes]


def _cell(value: object) -> Cell:
    if isinstance(value, float) and math.isfinite(value) and not value.is_integer():
        return float(value)
    if isinstance(value, bool | np.bool_):
        return str(value).lower()
    if isinstance(value, float | np.floating | Decimal) and math.isfinite(value):
        # Through its text, so that a 32-bit 1.1 stays 1.1 and 1e23 gains no digits.
        return float(str(value)) if value % 1 else str(int(Decimal(str(value))))
    return tidy(value.value if isinstance(value, CellError) else str(value))
