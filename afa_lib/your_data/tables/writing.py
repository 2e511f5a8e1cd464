"""Writing tables and users' text so that text stays text and nobody's work is overwritten."""

import csv
import hashlib
import io
import re
from datetime import datetime
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xlsxwriter

from afa_lib.companion.writing import guard, write_atomically


def write_csv(table: pd.DataFrame, path: str | Path, *, decimal: str = ".") -> Path:
    """Write the columns (not the index) for a spreadsheet, and return where they went.

    A file that someone has changed, or that came from elsewhere, is never replaced: the table then
    goes to "name (2).csv", and so on. With a decimal comma, semicolons separate the cells.
    """
    text = io.StringIO()
    writer = csv.writer(text, delimiter=";" if decimal == "," else ",")
    writer.writerow(guard(str(name)) for name in table.columns)
    writer.writerows([_written(v, decimal) for v in row] for row in table.itertuples(index=False, name=None))
    return write_new(
        Path(path), text.getvalue().encode("utf-8-sig")
    )  # without the mark, Excel garbles accents


def write_workbook(table: pd.DataFrame, path: str | Path) -> Path:
    """As `write_csv`, but with typed cells, which mean the same in every country."""
    content = io.BytesIO()
    with new_workbook(content) as book:
        write_sheet(book, table, "table")
    return write_new(Path(path), content.getvalue())


def new_workbook(content: io.BytesIO) -> Any:
    """An XlsxWriter workbook whose bytes depend on its cells alone."""
    book = xlsxwriter.Workbook(content, {"in_memory": True})
    book.set_properties({"created": datetime(2000, 1, 1)})
    return book


def write_sheet(book: Any, table: pd.DataFrame, name: str) -> Any:
    """Add the table's columns as a sheet. Numbers are numbers; all else is text, and stays text if edited."""
    sheet, text = book.add_worksheet(name), book.add_format({"num_format": "@"})
    for j, (title, column) in enumerate(table.items()):
        sheet.write_string(0, j, str(title), book.add_format({"bold": True, "num_format": "@"}))
        for i, value in enumerate(column, 1):
            if pd.isna(value):
                continue
            if isinstance(value, Real) and abs(float(value)) < 1e15:  # a spreadsheet keeps 15 digits
                sheet.write_number(i, j, value)
            else:
                sheet.write_string(i, j, str(value), text)
        sheet.set_column(j, j, min(max(len(str(cell)) for cell in [title, *column[:200], " " * 12]) + 2, 50))
    sheet.freeze_panes(1, 0)
    return sheet


def write_new(path: Path, content: bytes) -> Path:
    """Write to `path` if that is free or still holds what was last written; else to "name (2)", and so on."""
    for n in range(1, 1000):
        name = path.with_stem(f"{path.stem} ({n})") if n > 1 else path
        receipt = name.with_name(f".{name.name}.sha256")
        ours = {_digest(content), receipt.read_bytes() if receipt.exists() else b""}
        if not name.exists() or (name.is_file() and _digest(name.read_bytes()) in ours):
            try:
                write_atomically(name, content)
            except PermissionError:
                if name.exists():  # on Windows, while a spreadsheet has the file open
                    continue
                raise
            write_atomically(receipt, _digest(content))
            return name
    raise FileExistsError(f"There is no free name for {path}. Choose another folder.")


def _digest(content: bytes) -> bytes:
    return hashlib.sha256(content).hexdigest().encode()


def _written(value: object, decimal: str) -> str:
    if pd.isna(value):
        return ""
    if not isinstance(value, float | np.floating):
        return guard(str(value))
    number = repr(float(value)).removesuffix(".0")
    if re.fullmatch(r"-?[1-9]\d{0,2}\.\d{3}", number):
        number += "0"  # 1.234 could be read as a thousand and more; 1.2340 cannot
    return number.replace(".", decimal)
