"""The formats that are not text: workbooks, and the data frames of Stata, SPSS and Parquet."""

import io
import re
import zipfile
from itertools import product
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import pandas as pd
from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum
from xlsxwriter.utility import xl_cell_to_rowcol

from afa_lib.preprocessing import MAX_CELLS

Place = tuple[int, int]  # a row and a column, from 0
Merge = tuple[Place, Place]  # its first and last cell

UNCALCULATED = "#UNCALCULATED"  # stands for a formula whose value the workbook does not hold
FRAME_SIGNATURES = {
    "Stata": rb"<stata_dta>|[\x66-\x73][\x01\x02]\x01",
    "SPSS": rb"\$FL[23]",
    "Parquet": rb"PAR1\x15",
}
WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
ODS = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"


class TableTooLarge(ValueError):
    pass


def check_size(cells: int) -> None:
    if cells > MAX_CELLS:
        raise TableTooLarge(f"it has more than the limit of {MAX_CELLS:,} cells. Take a sample.")


def read_sheet(path: Path, sheet: str | int | None) -> tuple[np.ndarray, list[Merge], list[str]]:
    """The values and merges of the sheet that holds the table, and a notice if there are others."""
    raw = path.read_bytes()
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(raw))
        name, rows, notices = _choose_sheet(book, sheet)
        parts = zipfile.Path(zipfile.ZipFile(io.BytesIO(raw))) if raw.startswith(b"PK") else None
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
    stored = np.array(rows, object, ndmin=2)
    shape = np.max([stored.shape, *((row + 1, column + 1) for row, column in lost)], axis=0)
    check_size(shape.prod())
    values = np.full(shape, "", object)
    values[: len(stored), : stored.shape[1]] = stored
    for place, text in lost.items():
        values[place] = text
    return values, merges, notices


def read_frame(path: Path, kind: str) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The frame with value labels in place of their codes, and the frame with the codes."""
    try:
        return {"Stata": _stata, "SPSS": _spss, "Parquet": _parquet}[kind](path)
    except ImportError as error:
        remedy = f"pip install {error.name}"
        raise ValueError(f"it is a {kind} file, which needs a further package: {remedy}") from None
    except (TableTooLarge, MemoryError):
        raise
    except Exception as error:  # each reader has errors of its own
        raise ValueError(f"the {kind} file cannot be read ({error}). Save it as CSV UTF-8.") from None


def _stata(path: Path) -> tuple[pd.DataFrame, pd.DataFrame]:
    with pd.read_stata(path, iterator=True) as file:
        check_size(len(file.variable_labels()) * getattr(file, "_nobs", 0))  # no public name gives the rows
    return pd.read_stata(path), pd.read_stata(path, convert_categoricals=False)


def _spss(path: Path) -> tuple[pd.DataFrame, pd.DataFrame]:
    import pyreadstat

    _, about = pyreadstat.read_sav(str(path), metadataonly=True)
    check_size((about.number_rows or 0) * len(about.column_names))
    return pd.read_spss(path), pd.read_spss(path, convert_categoricals=False)


def _parquet(path: Path) -> tuple[pd.DataFrame, pd.DataFrame]:
    import pyarrow
    from pyarrow import parquet

    about = parquet.read_metadata(path)
    check_size(about.num_rows * about.num_columns)
    nested = [field.name for field in about.schema.to_arrow_schema() if pyarrow.types.is_nested(field.type)]
    exact = {pyarrow.int64(): pd.Int64Dtype(), pyarrow.uint64(): pd.UInt64Dtype()}  # even beside a gap
    frame = parquet.read_table(path).to_pandas(types_mapper=exact.get, split_blocks=True)
    for name in frame.select_dtypes(np.float32):
        frame[name] = pd.Series(_widened(frame[name].to_numpy()), frame.index, copy=False)
    for name in nested:
        frame[name] = frame[name].map(str, na_action="ignore")
    numbered = frame.index.names == [None] and frame.index.dtype.kind in "iu"
    scales = {
        name: values.cat.codes.to_numpy()
        for name, values in frame.select_dtypes("category").items()
        if values.cat.ordered and values.cat.categories.dtype == "str"
    }
    return frame.reset_index(drop=numbered), pd.DataFrame(scales)


def _widened(short: np.ndarray) -> np.ndarray:
    """32-bit floats as 64-bit ones, rounded to 6 or 7 digits where that loses nothing: 1.1 stays 1.1."""
    upper_ends = 2.0 ** (np.arange(256) - 126)  # of the numbers with each value of the exponent's 8 bits
    powers = 10.0 ** np.maximum(6 - np.floor(np.log10(upper_ends)), 0)
    scale = powers.take((short.view(np.uint32) >> 23).astype(np.uint8))
    rounded = np.rint(short * scale) / scale
    return np.where(rounded.astype(np.float32) == short, rounded, short)


def _choose_sheet(book: CalamineWorkbook, sheet: str | int | None) -> tuple[str, list[list[Any]], list[str]]:
    names = book.sheet_names
    if sheet is None:
        names = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible] or names
    elif str(sheet) in names:
        names = [str(sheet)]
    elif str(sheet).isdecimal() and 1 <= int(sheet) <= len(names):
        names = [names[int(sheet) - 1]]
    else:
        raise ValueError(f"there is no sheet {sheet!r}. Give `sheet` one of {names}, or its number from 1.")
    sheets = {
        name: book.get_sheet_by_name(name, load_merged_cells=False).to_python(False, preserve_errors=True)
        for name in names
    }
    filled = {name: np.array([len(row) - row.count("") for row in sheets[name]]) for name in names}
    tables = [name for name in names if (filled[name] > 1).sum() > 1]
    name = max(tables or names, key=lambda name: filled[name].sum())
    if tables and name != tables[0] and filled[name].sum() < 10 * filled[tables[0]].sum():
        raise ValueError(f"the sheets {tables} each hold a table. Choose one with `sheet`.")
    others = [other for other in names if other != name and filled[other].any()]
    notice = f"Read the sheet {name!r} and left out {others}; `sheet` chooses another."
    return name, sheets[name], [notice] if others else []


def _lost_from_ods(content: bytes, name: str) -> tuple[dict[Place, str], list[Merge]]:
    """What calamine loses of OpenDocument: formulas with an error or no value, and merges."""
    lost: dict[Place, str] = {}
    merges, top = [], 0
    tables = (
        ElementTree.fromstring(content).iter(f"{ODS}table") if re.search(b"-spanned|formula", content) else ()
    )
    for row in (row for t in tables if t.get(f"{ODS}name") == name for row in t.iter(f"{ODS}table-row")):
        left, height = 0, int(row.get(f"{ODS}number-rows-repeated", 1))
        for cell in row:
            width = int(cell.get(f"{ODS}number-columns-repeated", 1))
            down, across = (int(cell.get(f"{ODS}number-{way}-spanned", 1)) for way in ("rows", "columns"))
            if down * across > 1:
                merges.append(((top, left), (top + down - 1, left + across - 1)))
            if cell.get(f"{ODS}formula") and not any(
                cell.get(key) for key in cell.attrib if key.endswith("value")
            ):
                shown = cell.find("{*}p")
                text = UNCALCULATED if shown is None else "".join(shown.itertext())
                check_size((top + height) * (left + width))
                lost |= dict.fromkeys(product(range(top, top + height), range(left, left + width)), text)
            left += width
        top += height
    return lost, merges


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
    exact, formulas = {}, {}
    for cell in ElementTree.fromstring(xml).iterfind(".//{*}c[@r]"):
        value = cell.findtext("{*}v")
        if cell.find("{*}f") is not None:
            formulas[cell.attrib["r"]] = "text" if value is not None and cell.get("t") == "str" else value
        if cell.get("t", "n") == "n" and re.fullmatch(r"\d{16,}", value or ""):
            exact[cell.attrib["r"]] = str(value)
    # Some programs store 0 for every formula, and ask whoever opens the workbook to calculate it.
    zeros = book.find("{*}calcPr[@fullCalcOnLoad]") is not None and set(formulas.values()) == {"0"}
    exact |= {address: UNCALCULATED for address, value in formulas.items() if zeros or not value}
    return {xl_cell_to_rowcol(address): text for address, text in exact.items()}
