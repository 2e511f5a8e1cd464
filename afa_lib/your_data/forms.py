"""The shopping list as a plain form: written as CSV or as a typed workbook, and read back."""

import io
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import zip_longest
from pathlib import Path

import pandas as pd
from xlsxwriter.utility import xl_range_abs

from afa_lib.beyond.buyer import UNAVAILABLE
from afa_lib.your_data.account import Account, Address, Line
from afa_lib.your_data.tables.cells import Cell, read_cells
from afa_lib.your_data.tables.matching import Labels
from afa_lib.your_data.tables.reading import first_faults, naming
from afa_lib.your_data.tables.spelling import as_number, folded, is_date
from afa_lib.your_data.tables.writing import new_workbook, write_new, write_sheet

NEEDED = ["row", "column", "value"]
NAMES = [*NEEDED, "cost", "fee_per_row", "round", "memo"]  # the last two belong to format 1
BESIDE = "under no name"
UNSPLIT = (
    "your spreadsheet opened it as one column, so no answer stands under `value`. Split that column (Data, "
    "Text to Columns) and move the answers there. A table that is saved as a workbook gets its lists as "
    "workbooks, which open anywhere."
)

Record = dict[str, Cell]


@dataclass
class Form:
    """A list that was passed back."""

    path: Path
    records: dict[int, Record]  # by line number
    separator: str
    number: int  # of its round, if its name tells; else 0
    vouched: bool = False  # its new categories need no confirmation
    rounds: dict[int, int] = field(default_factory=dict)  # by line number, if it holds several rounds' lines

    def share_among(self, addresses: Iterable[Address], former_names: dict[str, str]) -> float:
        """The share of this form's lines that name one of these cells."""
        columns: dict[str, set[str]] = {}
        for row, column in addresses:
            columns.setdefault(row, set()).add(folded(column))
        rows = Labels(columns)
        found = [
            folded(former_names.get(str(record["column"]), record["column"]))
            in {name for row in rows.candidates(record["row"]) for name in columns[str(row)]}
            for record in self.records.values()
        ]
        return sum(found) / max(len(found), 1)

    def share_listed_in(self, account: Account) -> float:
        return self.share_among((line.address for line in account.listed), account.former_names)


def as_table(lines: list[Line]) -> pd.DataFrame:
    """The form's content. It holds no answer and no cluster, so it can go to anyone."""
    records = [(line.row, line.column, None, line.cost, line.fee) for line in lines]
    table = pd.DataFrame(records, columns=NAMES[:5])
    return table if table["fee_per_row"].any() else table.drop(columns="fee_per_row")


def is_fragile(label: str) -> bool:
    """Whether a spreadsheet that opens a CSV makes a date or a rounded number of this label."""
    return is_date(label) or bool(re.fullmatch(r"\d{12,}|\d\d?[-/]\d\d?|\d+[eE]\d+", label))


def write_typed_form(form: pd.DataFrame, table: pd.DataFrame, path: Path) -> Path:
    """A workbook in which labels stay text, prices stay numbers, and categories have a drop-down."""
    content, value = io.BytesIO(), NAMES.index("value")
    with new_workbook(content) as book:
        sheet, choices = write_sheet(book, form, "shopping list"), book.add_worksheet("choices")
        choices.hide()
        text = book.add_format({"num_format": "@"})
        asked = table[form["column"].unique()].select_dtypes(exclude="number")
        for n, name in enumerate(asked):
            levels = [*sorted(map(str, asked[name].dropna().unique())), UNAVAILABLE]
            for position, level in enumerate(levels):
                choices.write_string(position, n, level)
            book.define_name(f"choices_{n}", f"=choices!{xl_range_abs(0, n, len(levels) - 1, n)}")
            rule = {"validate": "list", "source": f"=choices_{n}", "error_type": "warning"}
            rule["error_message"] = "The table has no such category. For a new one, write new: and its name."
            for line in form.index[form["column"] == name] + 1:
                sheet.write_blank(line, value, None, text)
                sheet.data_validation(line, value, line, value, rule)
    return write_new(path, content.getvalue())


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
        records = {}
        for n, row in grid.rows.items():
            record: Record = dict.fromkeys(NAMES, "") | dict(zip(header, row, strict=False))
            if any(re.search(r"\d;", str(cell)) for cell in (record["cost"], record["fee_per_row"])):
                raise ValueError(UNSPLIT)
            record[BESIDE] = next((cell for name, cell in zip_longest(header, row) if cell and not name), "")
            is_sum = not record["column"] and folded(record["row"]).startswith(("total", "sum"))
            is_line = record["column"] or (record["row"] and record["value"] and n > headers[0])
            if n not in headers and is_line and not is_sum and (n > headers[0] or as_number(record["cost"])):
                records[n] = record
    number = re.search(r"(?:shopping_list|for_supplier)_(\d{1,4})", path.name)
    return Form(path, records, grid.separator, int(number[1]) if number else 0)


def refuse_lines(faults: dict[int, ValueError]) -> None:
    """One error for all bad lines, so that they can be mended in one go."""
    if faults:
        named = first_faults({n: f"line {n}: {error}." for n, error in faults.items()})
        raise ValueError(f"nothing was booked.\n{named}")
