"""The shopping list as a plain form: written as CSV or as a typed workbook, and read back."""

import math
import re
from dataclasses import dataclass
from functools import lru_cache
from itertools import zip_longest
from pathlib import Path

import pandas as pd

from afa_lib.your_data.campaign.account import Account, Address, Line, ShoppingList
from afa_lib.your_data.campaign.results import digest_of
from afa_lib.your_data.tables.cells import Cell, read_cells
from afa_lib.your_data.tables.layout import first_faults
from afa_lib.your_data.tables.matching import label_key
from afa_lib.your_data.tables.reading import naming
from afa_lib.your_data.tables.spelling import LOST_IN_CSV, as_number, folded, is_date
from afa_lib.your_data.tables.writing import as_workbook

NAMES = ["row", "column", "value", "cost", "fee_per_row"]
NEEDED = NAMES[:3]
PRICES = NAMES[3:]
AGAIN = re.compile(r"(?:again\s*:\s*)+", re.IGNORECASE)
UNSPLIT = (
    "your spreadsheet opened it as one column, so no answer stands under `value`. Split that column (Data, "
    "Text to Columns) and move the answers there. A table that is saved as a workbook gets its lists as "
    "workbooks, which open anywhere."
)

FormLine = dict[str, Cell]  # a line's cells, by the names above them; under "again", any that began with it


@dataclass
class Form:
    """A list that was passed back."""

    path: Path
    records: dict[int, FormLine]  # by line number
    separator: str
    digest: str  # the same under any name, and however the lines are sorted

    def keys(self, issued: ShoppingList) -> list[Address]:
        """Its lines' cells, if it is a copy of that list."""
        return [key_of(line["row"], issued.present_name(line["column"])) for line in self.records.values()]

    def share_on(self, issued: ShoppingList) -> float:
        """The share of its lines that are on a list; infinite if it was booked as a copy of that one."""
        if self.digest in issued.copies:
            return math.inf
        cells = keys_of(issued.lines)
        return sum(key in cells for key in self.keys(issued)) / max(len(self.records), 1)

    def share_in(self, account: Account) -> float:
        return max(map(self.share_on, account.lists), default=0)

    def matching_list(self, account: Account) -> ShoppingList:
        """The list that has most of its lines.

        Of several, one that has since had its columns renamed, then the shortest, and then the latest.
        """

        def likeness(issued: ShoppingList) -> tuple:
            share = self.share_on(issued)
            has_its_names = any(record["column"] in issued.renamed for record in self.records.values())
            return (share, has_its_names, -len(issued.lines)) if share else ()

        return max(reversed(account.lists), key=likeness)


@lru_cache(2**17)
def key_of(row: Cell, column: Cell) -> Address:
    """What is left of a cell's address whatever a spreadsheet does to it."""
    return label_key(row), label_key(column)


def keys_of(lines: list[Line]) -> set[Address]:
    return {key_of(line.row, line.column) for line in lines}


def as_table(lines: list[Line]) -> pd.DataFrame:
    """The form's content. It holds no value and no cluster, so it can go to anyone."""
    table = pd.DataFrame(
        [(line.row, line.column, None, line.cost, line.fee) for line in lines], columns=NAMES
    )
    return table if table["fee_per_row"].any() else table.drop(columns="fee_per_row")


def as_typed_form(form: pd.DataFrame, in_words: pd.Series) -> bytes:
    """A workbook in which labels, and the answers on the lines `in_words`, stay text."""
    return as_workbook(form, "shopping list", [(line, NAMES.index("value")) for line in form.index[in_words]])


def is_fragile(label: str) -> bool:
    """Whether a spreadsheet that opens a CSV makes a date or a rounded number of this label."""
    return is_date(label) or bool(re.fullmatch(LOST_IN_CSV, label))


def read_form(path: Path) -> Form:
    """The list's lines, wherever sorting has left the header and whatever columns were added."""
    with naming(path):
        grid = read_cells(path)
        header_line, header = _header(grid.rows)
        records = {}
        faults = {}
        for n, row in grid.rows.items():
            record: FormLine = dict.fromkeys(NAMES, "") | dict(zip(header, row, strict=False))
            if any(re.search(r"\d;", str(record[name])) for name in PRICES):
                raise ValueError(UNSPLIT)
            if _is_line(record, is_below_header=n > header_line):
                records[n] = _with_again_apart(record)
                if fault := _slip(row, header, record["value"]):
                    faults[n] = fault
        refuse_lines(faults)
    return Form(path, records, grid.separator, digest_of(str(sorted(map(str, records.values()))).encode()))


def _header(rows: dict[int, list[Cell]]) -> tuple[int, list[str]]:
    """The first line with the columns' names, and those."""
    for n, row in rows.items():
        names = [folded(cell) for cell in row]
        if any(re.match("row[,;]column[,;]value[,;]", name) for name in names):
            raise ValueError(UNSPLIT)
        if set(NEEDED) <= set(names):
            if repeated := [name for name in NAMES if names.count(name) > 1]:
                raise ValueError(f"line {n} has two columns called {repeated[0]!r}. Rename one.")
            return n, names
    raise ValueError("it is not a shopping list: no line has the names row, column and value.")


def _is_line(record: FormLine, is_below_header: bool) -> bool:
    """Whether it is about a cell, and no header, title or total."""
    if record["column"]:
        return [folded(record[name]) for name in NEEDED] != NEEDED and (
            is_below_header or bool(as_number(record["cost"]))
        )
    is_total = folded(record["row"]).startswith(("total", "sum"))
    return bool(record["row"] and record["value"]) and is_below_header and not is_total


def _slip(row: list[Cell], header: list[str], value: Cell) -> str | None:
    """What is wrong with a line whose cells have slipped."""
    width = max(j for j, name in enumerate(header, 1) if name)
    unnamed = [cell for name, cell in zip_longest(header, row) if cell and not name]
    if unnamed and not value:
        return (
            f"{unnamed[0]!r} stands in a column without a name. If it is the answer, move it under `value`; "
            "if it is a note, give its column a name"
        )
    if value and (len(row) > len(header) or any(map(as_number, row[width:]))):
        return (
            "it has a cell too many. Write a number without a thousands mark, and put a value with a comma "
            "or a semicolon in double quotes; if the last cell is a note, give its column a name"
        )
    return None


def _with_again_apart(record: FormLine) -> FormLine:
    typed = {name: str(record[name]) for name in ("value", *PRICES) if AGAIN.match(str(record[name]))}
    plain = {name: AGAIN.sub("", cell) for name, cell in typed.items()}
    return record | plain | {"again": " ".join(typed.values())}


def refuse_lines(faults: dict[int, str]) -> None:
    """One error for all bad lines, so that they can be mended in one go."""
    if faults:
        named = first_faults({n: f"line {n}: {fault}." for n, fault in faults.items()})
        raise ValueError(f"nothing was booked.\n{named}")
