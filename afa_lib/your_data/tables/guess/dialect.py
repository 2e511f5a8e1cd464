"""How a file is written: its alphabet, its separator, and the sheet that holds its table."""

import csv
import io
import re
import statistics
from collections.abc import Collection
from itertools import islice
from typing import Any

import chardet

# Baltic (cp1257) and traditional Chinese (big5hkscs) are left out: small Western files get taken for them.
ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252", "cp1250", "cp1251", "cp1253"]
ENCODINGS += ["cp1254", "cp1255", "cp1256", "koi8-r", "cp932", "cp949", "gb18030"]
RESAVE = "Save it as CSV UTF-8 or .xlsx, or name its `encoding`."
SEPARATORS = ",;\t|"
BADLY_SPLIT = re.compile(r'[;\t|"]|,(?!\d|\s)|[^\d],\d')
FIRST_ROWS = 100
MUCH_LARGER = 10  # times the cells of the first sheet's table, which is then only a cover or a summary


def encoding_of(raw: bytes) -> str | None:
    # Without max_bytes, UTF-8 whose first accent comes late would be taken for ASCII.
    return chardet.detect(raw, include_encodings=ENCODINGS, max_bytes=len(raw) + 1)["encoding"]


def show_encoding(text: str, encoding: str) -> str:
    """A notice with a cell from which the user can tell whether the alphabet is right."""
    cell = next(cell[0] for cell in re.finditer(r'[^,;|"\t\n]+', text) if not cell[0].isascii())
    return f"The file was read as {encoding}, in which a cell says {cell[-40:]!r}. Misspelt? {RESAVE}"


def separator_of(text: str) -> tuple[str, str]:
    """The separator, and the text without a line that declares it or marks that pad its lines."""
    if declared := re.match(r'"?sep=([\t -~])"?(?=\n)', text):
        separator = declared[1]
        text = text[declared.end() :]
    else:
        separator = max(SEPARATORS, key=lambda mark: _count_well_split(text, mark))
    # A spreadsheet that splits at the other mark pads every line with it.
    stray = ";" if separator == "," else ","
    if re.match(rf".*{stray}\n", text):
        text = re.sub(rf"{stray}+$", "", text, flags=re.MULTILINE)
    return separator, text


def usual_width(text: str, separator: str) -> int:
    """How many cells most rows have."""
    return statistics.mode([len(row) for row in _first_rows(text, separator) if row] or [1])


def swallows_rows(row: Collection[str], separator: str) -> bool:
    """Whether a cell of several lines is really the next rows: most of its further lines have their width."""
    enough = max(len(row) - 1, 1)
    tails = (re.findall("\n(.+)", cell) for cell in row)
    return any(2 * sum(line.count(separator) >= enough for line in tail) > len(tail) for tail in tails)


def sheet_with_table(sheets: dict[str, list[list[Any]]]) -> tuple[str, list[str]]:
    """The name of the one sheet that holds a table, and a notice if others hold anything."""
    filled = {name: [len(row) - row.count("") for row in rows] for name, rows in sheets.items()}
    sizes = {name: sum(counts) for name, counts in filled.items()}
    tables = [name for name, counts in filled.items() if sum(count > 1 for count in counts) > 1]
    name = max(tables or sheets, key=sizes.__getitem__)
    if tables and name != tables[0] and sizes[name] < MUCH_LARGER * sizes[tables[0]]:
        raise ValueError(f"the sheets {tables} each hold a table. Choose one with `sheet`.")
    others = [other for other in sheets if other != name and sizes[other]]
    notice = f"Read the sheet {name!r} and left out {others}; `sheet` chooses another."
    return name, [notice] if others else []


def _count_well_split(text: str, separator: str) -> int:
    """How many cells of the first rows a separator leaves free of the other marks."""
    rows = _first_rows(text, separator)
    return sum(not BADLY_SPLIT.search(cell) for row in rows if len(row) > 1 for cell in row)


def _first_rows(text: str, separator: str) -> list[list[str]]:
    rows = csv.reader(io.StringIO(text[:100_000]), delimiter=separator, skipinitialspace=True)
    return list(islice(rows, FIRST_ROWS))
