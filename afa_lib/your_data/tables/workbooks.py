"""The values of a workbook's sheet. Calamine reads them, and a look at the XML shows what it would miss."""

import io
import re
import zipfile
from typing import Any

from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from afa_lib.your_data.tables.guess.dialect import sheet_with_table

Merge = tuple[tuple[int, int], tuple[int, int]]  # the row and column of its first and last cell, from 0

WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
# A formula of .xlsx whose result is not text, and its stored value.
FORMULA = re.compile(rb'<(?<!t="str"><)(?:x:)?f\b(?:[^>]*/>|[^<]*</(?:x:)?f>)\s*(?:<(?:x:)?v>([^<]*))?')
ODS_WITHOUT_VALUE = re.compile(rb"-cell (?=[^>]*:formula=)(?![^>]*value=)")
ODS_MERGED = re.compile(rb'rows-spanned="(?!1")')
UNCALCULATED = (
    "its formulas have no stored value. Open the workbook in a spreadsheet, recalculate (Ctrl+Shift+F9 in "
    "LibreOffice) and save it."
)


def read_sheet(raw: bytes, sheet: str | None) -> tuple[list[list[Any]], list[Merge], list[str]]:
    """The rows and merges of the sheet that holds the table, and a notice if there are others."""
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(raw))
        sheets = {
            name: book.get_sheet_by_name(name, load_merged_cells=False).to_python(False, preserve_errors=True)
            for name in _sheets_meant(book, sheet)
        }
        name, notices = sheet_with_table(sheets)
        if content := _part(raw, "content.xml"):
            _check_opendocument(content)
            return sheets[name], [], notices
        _check_formulas(raw, book.sheet_names.index(name) + 1)
        return sheets[name], book.get_sheet_by_name(name, load_merged_cells=True).merged_cell_ranges, notices
    except (CalamineError, zipfile.BadZipFile) as error:
        raise ValueError(
            f"the workbook cannot be opened ({error}). Save it again as .xlsx, without a password or any "
            "cells far from the table. If it is a zip archive, unpack it."
        ) from None


def _sheets_meant(book: CalamineWorkbook, sheet: str | None) -> list[str]:
    """The sheet that the user names, or else all that are not hidden."""
    names = book.sheet_names
    if sheet is None:
        return [one.name for one in book.sheets_metadata if one.visible == SheetVisibleEnum.Visible] or names
    meanings = {str(number): name for number, name in enumerate(names, 1)} | {name: name for name in names}
    if sheet not in meanings:
        raise ValueError(f"there is no sheet {sheet!r}. Give `sheet` one of {names}, or its number from 1.")
    return [meanings[sheet]]


def _part(raw: bytes, name: str) -> bytes:
    """A file inside the workbook's zip archive; nothing if there is none."""
    part = zipfile.Path(io.BytesIO(raw), name) if raw.startswith(b"PK") else None
    return part.read_bytes() if part and part.exists() else b""


def _check_opendocument(content: bytes) -> None:
    if ODS_WITHOUT_VALUE.search(content):
        raise ValueError(UNCALCULATED)
    if ODS_MERGED.search(content):
        raise ValueError(
            "it has cells that are merged downwards, which .ods does not hand over. Save it as .xlsx."
        )


def _check_formulas(raw: bytes, sheet_number: int) -> None:
    """Some programs store nothing for a formula. Others store 0, and ask to be calculated when opened."""
    values = set(FORMULA.findall(_part(raw, f"xl/worksheets/sheet{sheet_number}.xml")))
    if b"" in values or (values == {b"0"} and b"fullCalcOnLoad" in _part(raw, "xl/workbook.xml")):
        raise ValueError(UNCALCULATED)
