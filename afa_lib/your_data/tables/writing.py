"""Tables as the bytes of a CSV file or a workbook, in which users' text stays text."""

import csv
import io
import re
from collections.abc import Iterable
from datetime import datetime
from numbers import Real

import numpy as np
import pandas as pd
import xlsxwriter

from afa_lib.companion.writing import guard

SHEET_ROWS = 1_048_576
SHEET_COLUMNS = 16_384


def as_csv(table: pd.DataFrame, decimal: str = ".") -> bytes:
    """The columns (not the index) for a spreadsheet. With a decimal comma, semicolons separate the cells."""
    text = io.StringIO()
    writer = csv.writer(text, delimiter=";" if decimal == "," else ",")
    writer.writerow(guard(str(name)) for name in table.columns)
    writer.writerows(zip(*(_as_texts(column, decimal) for _, column in table.items()), strict=True))
    return text.getvalue().encode("utf-8-sig")  # without the mark, Excel garbles accents


def as_workbook(
    table: pd.DataFrame, name: str = "table", text_cells: Iterable[tuple[int, int]] = ()
) -> bytes:
    """As `as_csv`, but with typed cells, which mean the same in every country.

    Numbers are numbers; all else is text, and stays text if edited. So do the empty `text_cells`, which are
    given by their positions in the table.
    """
    if len(table) >= SHEET_ROWS or table.shape[1] > SHEET_COLUMNS:
        raise ValueError(
            f"A workbook cannot hold {len(table):,} rows of {table.shape[1]:,} columns under a header. Save "
            "your table as CSV, and the results are written as CSV too."
        )
    content = io.BytesIO()
    with xlsxwriter.Workbook(content, {"in_memory": True}) as book:
        book.set_properties({"created": datetime(2000, 1, 1)})  # so that its bytes depend on its cells alone
        sheet = book.add_worksheet(name)
        text = book.add_format({"num_format": "@"})
        for j, (title, column) in enumerate(table.items()):
            sheet.write_string(0, j, str(title), book.add_format({"bold": True, "num_format": "@"}))
            for i, value in enumerate(column, 1):
                if pd.isna(value):
                    continue
                if isinstance(value, Real) and abs(float(value)) < 1e15:  # a spreadsheet keeps 15 digits
                    sheet.write_number(i, j, value)
                else:
                    sheet.write_string(i, j, str(value), text)
            width = max(len(str(cell)) for cell in [title, *column[:200]])
            sheet.set_column(j, j, min(max(width, 12) + 2, 50))
        for i, j in text_cells:
            sheet.write_blank(i + 1, j, None, text)
        sheet.freeze_panes(1, 0)
    return content.getvalue()


def _as_texts(column: pd.Series, decimal: str) -> list[str]:
    """Each distinct value is written once. A gap has the code −1, and so gets the last text."""
    codes, distinct = pd.factorize(column)
    return np.array([*(_written(value, decimal) for value in distinct.tolist()), ""], object)[codes].tolist()


def _written(value: object, decimal: str) -> str:
    if not isinstance(value, float | np.floating):
        return guard(str(value))
    number = repr(float(value)).removesuffix(".0")
    if re.fullmatch(r"-?[1-9]\d{0,2}\.\d{3}", number):
        number += "0"  # 1.234 could be read as a thousand and more; 1.2340 cannot
    return number.replace(".", decimal)
