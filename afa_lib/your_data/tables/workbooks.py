"""The values of a workbook's sheet. Calamine reads them; what it loses is looked up in the sheet's XML."""

import io
import re
import zipfile
from collections.abc import Iterator
from itertools import product
from xml.etree import ElementTree

import numpy as np
from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum
from xlsxwriter.utility import xl_cell_to_rowcol

from afa_lib.your_data.tables.guess.dialect import sheet_with_table
from afa_lib.your_data.tables.limits import TableTooLarge, check_size

Place = tuple[int, int]  # a row and a column, from 0
Merge = tuple[Place, Place]  # its first and last cell

UNCALCULATED = "#UNCALCULATED"  # stands for a formula whose value the workbook does not hold
WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
ODS = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"


def read_sheet(raw: bytes, sheet: str | int | None) -> tuple[np.ndarray, list[Merge], list[str]]:
    """The values and merges of the sheet that holds the table, and a notice if there are others."""
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(raw))
        sheets = {
            name: book.get_sheet_by_name(name, load_merged_cells=False).to_python(False, preserve_errors=True)
            for name in _sheets_meant(book, sheet)
        }
        name, notices = sheet_with_table(sheets)
        parts = zipfile.Path(io.BytesIO(raw)) if raw.startswith(b"PK") else None
        if parts and (parts / "content.xml").exists():
            lost, merges = _lost_from_ods((parts / "content.xml").read_bytes(), name)
        else:
            lost = _lost_from_xlsx(parts, name) if parts and (parts / "xl/workbook.xml").exists() else {}
            merges = book.get_sheet_by_name(name, load_merged_cells=True).merged_cell_ranges
    except (CalamineError, zipfile.BadZipFile, ElementTree.ParseError) as error:
        if "limit exceeded" in str(error):
            raise TableTooLarge(f"{error}. Delete any cells far from the table, or take a sample.") from None
        raise ValueError(
            f"the workbook cannot be opened ({error}). Save it again as .xlsx, without a password. "
            "If it is a zip archive, unpack it."
        ) from None
    return _restored(np.array(sheets[name], object, ndmin=2), lost), merges, notices


def _sheets_meant(book: CalamineWorkbook, sheet: str | int | None) -> list[str]:
    """The sheet that the user names, or else all that are not hidden."""
    names = book.sheet_names
    if sheet is None:
        return [one.name for one in book.sheets_metadata if one.visible == SheetVisibleEnum.Visible] or names
    if str(sheet) in names:
        return [str(sheet)]
    if str(sheet).isdecimal() and 1 <= int(sheet) <= len(names):
        return [names[int(sheet) - 1]]
    raise ValueError(f"there is no sheet {sheet!r}. Give `sheet` one of {names}, or its number from 1.")


def _restored(stored: np.ndarray, lost: dict[Place, str]) -> np.ndarray:
    shape = np.max([stored.shape, *((row + 1, column + 1) for row, column in lost)], axis=0)
    check_size(shape.prod())
    values = np.full(shape, "", object)
    values[: len(stored), : stored.shape[1]] = stored
    for place, text in lost.items():
        values[place] = text
    return values


def _lost_from_ods(content: bytes, name: str) -> tuple[dict[Place, str], list[Merge]]:
    """What calamine loses of OpenDocument: formulas with an error or no value, and merges."""
    lost: dict[Place, str] = {}
    merges = []
    for cell, rows, columns in _ods_cells(content, name) if re.search(b"-spanned|formula", content) else ():
        down = int(cell.get(f"{ODS}number-rows-spanned", 1))
        across = int(cell.get(f"{ODS}number-columns-spanned", 1))
        if down * across > 1:
            merges.append(((rows[0], columns[0]), (rows[0] + down - 1, columns[0] + across - 1)))
        if cell.get(f"{ODS}formula") and not any(text for key, text in cell.items() if key.endswith("value")):
            shown = cell.find("{*}p")
            check_size(rows.stop * columns.stop)
            text = UNCALCULATED if shown is None else "".join(shown.itertext())
            lost |= dict.fromkeys(product(rows, columns), text)
    return lost, merges


def _ods_cells(content: bytes, name: str) -> Iterator[tuple[ElementTree.Element, range, range]]:
    """Each cell of a sheet, with the rows and columns over which it is repeated."""
    sheets = ElementTree.fromstring(content).iter(f"{ODS}table")
    sheet = next(sheet for sheet in sheets if sheet.get(f"{ODS}name") == name)
    rows = range(0)
    for row in sheet.iter(f"{ODS}table-row"):
        rows = range(rows.stop, rows.stop + int(row.get(f"{ODS}number-rows-repeated", 1)))
        columns = range(0)
        for cell in row:
            columns = range(columns.stop, columns.stop + int(cell.get(f"{ODS}number-columns-repeated", 1)))
            yield cell, rows, columns


def _lost_from_xlsx(parts: zipfile.Path, name: str) -> dict[Place, str]:
    """What calamine loses of .xlsx: formulas with no value, and the last digits of long whole numbers."""
    book = ElementTree.fromstring((parts / "xl/workbook.xml").read_bytes())
    sheet = next(sheet for sheet in book.iterfind(".//{*}sheet") if sheet.get("name") == name)
    link = next(value for key, value in sheet.items() if key.endswith("}id"))
    links = ElementTree.fromstring((parts / "xl/_rels/workbook.xml.rels").read_bytes())
    target = next(other.attrib["Target"] for other in links if other.get("Id") == link)
    xml = (parts / (target[1:] if target.startswith("/") else f"xl/{target}")).read_bytes()
    if not re.search(rb"[<:]f[ >]|v>\d{16,}<", xml):
        return {}
    lost = {}
    formulas = {}
    for cell in ElementTree.fromstring(xml).iterfind(".//{*}c[@r]"):
        value = cell.findtext("{*}v")
        if cell.find("{*}f") is not None:
            formulas[cell.attrib["r"]] = "text" if value is not None and cell.get("t") == "str" else value
        if cell.get("t", "n") == "n" and re.fullmatch(r"\d{16,}", value or ""):
            lost[cell.attrib["r"]] = str(value)
    # Some programs store 0 for every formula, and ask whoever opens the workbook to calculate it.
    all_zeros = book.find("{*}calcPr[@fullCalcOnLoad]") is not None and set(formulas.values()) == {"0"}
    lost |= {address: UNCALCULATED for address, value in formulas.items() if all_zeros or not value}
    return {xl_cell_to_rowcol(address): text for address, text in lost.items()}
