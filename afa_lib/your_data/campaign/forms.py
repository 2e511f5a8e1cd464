"""The shopping list as a plain form: written as CSV or as a typed workbook, and read back."""

import math
import re
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path

import pandas as pd

from afa_lib.your_data.campaign.account import Account, Line
from afa_lib.your_data.tables.cells import Cell, read_cells
from afa_lib.your_data.tables.layout import first_faults
from afa_lib.your_data.tables.matching import label_key
from afa_lib.your_data.tables.reading import naming
from afa_lib.your_data.tables.spelling import as_number, folded, is_date
from afa_lib.your_data.tables.writing import as_workbook

NAMES = ["row", "column", "value", "cost", "fee_per_row"]
NEEDED = NAMES[:3]
UNSPLIT = (
    "your spreadsheet opened it as one column, so no answer stands under `value`. Split that column (Data, "
    "Text to Columns) and move the answers there. A table that is saved as a workbook gets its lists as "
    "workbooks, which open anywhere."
)

Record = dict[str, Cell]  # a line's cells, by the names above them


@dataclass
class Form:
    """A list that was passed back."""

    path: Path
    records: dict[int, Record]  # by line number
    separator: str
    number: int  # of its round, if its name tells; else 0
    saved: float  # in seconds since 1970

    @property
    def is_blank(self) -> bool:
        return not any(record["value"] for record in self.records.values())

    def share_listed_in(self, account: Account) -> float:
        """The share of its lines that the account has listed; infinite if that has booked this very file."""
        if any((line.source, line.saved) == (self.path.name, self.saved) for line in account.answers):
            return math.inf
        cells = {(label_key(line.row), label_key(line.column)) for line in account.listed}
        n_listed = 0
        for record in self.records.values():
            column = account.former_names.get(str(record["column"]), record["column"])
            n_listed += (label_key(record["row"]), label_key(column)) in cells
        return n_listed / max(len(self.records), 1)


def as_table(lines: list[Line]) -> pd.DataFrame:
    """The form's content. It holds no value and no cluster, so it can go to anyone."""
    table = pd.DataFrame(
        [(line.row, line.column, None, line.cost, line.fee) for line in lines], columns=NAMES
    )
    return table if table["fee_per_row"].any() else table.drop(columns="fee_per_row")


def as_typed_form(form: pd.DataFrame, table: pd.DataFrame) -> bytes:
    """A workbook in which labels and categories stay text, and prices stay numbers."""
    in_words = form.index[form["column"].isin(table.select_dtypes(exclude="number").columns)]
    return as_workbook(form, "shopping list", [(line, NAMES.index("value")) for line in in_words])


def is_fragile(label: str) -> bool:
    """Whether a spreadsheet that opens a CSV makes a date or a rounded number of this label."""
    return is_date(label) or bool(re.fullmatch(r"\d{12,}|\d\d?[-/]\d\d?|\d+[eE]\d+", label))


def read_form(path: Path) -> Form:
    """The list's lines, wherever sorting has left the header and whatever columns were added."""
    with naming(path):
        grid = read_cells(path)
        names = {n: [folded(cell) for cell in row] for n, row in grid.rows.items()}
        headers = [n for n in names if set(NEEDED) <= set(names[n])]
        if any(re.match("row[,;]column[,;]value[,;]", cell) for row in names.values() for cell in row):
            raise ValueError(UNSPLIT)
        if not headers:
            raise ValueError("it is not a shopping list: no line has the names row, column and value.")
        header = names[headers[0]]
        if repeated := [name for name in NAMES if header.count(name) > 1]:
            raise ValueError(f"line {headers[0]} has two columns called {repeated[0]!r}. Rename one.")
        records, faults, width = {}, {}, max(j for j, name in enumerate(header, 1) if name)
        for n, row in grid.rows.items():
            record: Record = dict.fromkeys(NAMES, "") | dict(zip(header, row, strict=False))
            if any(re.search(r"\d;", str(cell)) for cell in (record["cost"], record["fee_per_row"])):
                raise ValueError(UNSPLIT)
            is_sum = not record["column"] and folded(record["row"]).startswith(("total", "sum"))
            is_line = record["column"] or (record["row"] and record["value"] and n > headers[0])
            if n in headers or not is_line or is_sum or (n < headers[0] and not as_number(record["cost"])):
                continue
            records[n] = record
            unnamed = [cell for name, cell in zip_longest(header, row) if cell and not name]
            if unnamed and not record["value"]:
                faults[n] = (
                    f"{unnamed[0]!r} stands in a column without a name. If it is the answer, move it under "
                    "`value`; if it is a note, give its column a name"
                )
            elif record["value"] and (len(row) > len(header) or any(map(as_number, row[width:]))):
                faults[n] = (
                    f"it has a cell too many. Write a number without {grid.separator!r}, or put the value "
                    "in double quotes; if the last cell is a note, give its column a name"
                )
        refuse_lines(faults)
    number = re.search(r"(?:shopping_list|for_supplier)_(\d{1,4})", path.name)
    return Form(path, records, grid.separator, int(number[1]) if number else 0, path.stat().st_mtime)


def refuse_lines(faults: dict[int, str]) -> None:
    """One error for all bad lines, so that they can be mended in one go."""
    if faults:
        named = first_faults({n: f"line {n}: {fault}." for n, fault in faults.items()})
        raise ValueError(f"nothing was booked.\n{named}")
