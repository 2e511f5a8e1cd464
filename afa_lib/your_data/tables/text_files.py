"""From the bytes of a text file to its cells. Arrow splits the lines."""

import csv
import re
from itertools import zip_longest

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv as arrow_csv

from afa_lib.your_data.tables.bare_numbers import as_arrow, bytes_of
from afa_lib.your_data.tables.guess import dialect
from afa_lib.your_data.tables.limits import check_size

CONTROLS = re.compile(r"([\x00-\x08].{0,20}){5}", re.DOTALL)  # five control characters close together
MARKUP = re.compile(r'\s*(?:%PDF|\{\\rtf|<\?xml|<!doctype|<html|<table|\[?\s*\{\s*"[^"]*"\s*:)', re.I)
BINARY = "it is a binary file that cannot be read here. Save its table as CSV UTF-8."
UNCLOSED = "a quotation mark is never closed. Check the quotation marks."
BLOCK = 1 << 20  # the bytes that Arrow splits at a time, and so the longest row


def decode(raw: bytes, encoding: str | None) -> str:
    """The text, with one kind of line break. `encoding` is None if no alphabet fits the bytes."""
    try:
        text = raw.decode(encoding or "utf-8").lstrip("\ufeff").rstrip("\0")
    except LookupError:
        fault = f"it is not text in the encoding {encoding!r}, which is unknown. {dialect.RESAVE}"
        raise ValueError(fault) from None
    except UnicodeDecodeError as error:
        line = len(raw[: error.end].splitlines())
        fault = f"line {line} is not text in the encoding {encoding!r}. {dialect.RESAVE}"
        raise ValueError(fault if encoding else BINARY) from None
    if CONTROLS.search(text[:10_000]):
        raise ValueError(BINARY)
    if MARKUP.match(text):
        raise ValueError("it is a PDF, RTF, HTML, XML or JSON document. Save its table as CSV or .xlsx.")
    if "\r" in text:  # only for speed
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    return text.replace("\0", "")


def split(text: str, separator: str) -> tuple[pd.DataFrame, pd.Series]:
    """The cells, and how many of them each row has, by the line on which the row starts."""
    has_quotes = '"' in text
    if has_quotes:
        # Drop the spaces before an opening quote, which Arrow heeds only as the first letter of its cell.
        mark = re.escape(separator)
        text = re.sub(rf' (?<=[{mark}\n] ) *"(?!"[^{mark}\n])', '"', text)
    cells, uneven = _rows_of_width(text, separator, dialect.usual_width(text, separator))
    widths = pd.Series(cells.shape[1], cells.index)
    if uneven:
        widths = pd.concat([widths, pd.Series(uneven).map(len)]).sort_index()
        check_size(len(widths) * widths.max())
        others = pd.DataFrame(dict(enumerate(zip_longest(*uneven.values()))), list(uneven), dtype="str")
        cells = pd.concat([cells, others]).sort_index().fillna("")
    lines = _first_lines(cells, separator, widths) if has_quotes else cells.index
    return cells.set_axis(lines), widths.set_axis(lines)


def _rows_of_width(text: str, separator: str, width: int) -> tuple[pd.DataFrame, dict[int, list[str]]]:
    """The rows that have `width` cells, and the others, by their number from 1."""
    uneven = {}

    def set_aside(row: arrow_csv.InvalidRow) -> str:
        uneven[row.number] = next(csv.reader([row.text[: csv.field_size_limit()]], delimiter=separator))
        return "skip"

    names = list(map(str, range(width)))
    try:
        table = arrow_csv.read_csv(
            pa.BufferReader(text.encode() or b"\n"),
            arrow_csv.ReadOptions(use_threads=False, block_size=BLOCK, column_names=names),
            arrow_csv.ParseOptions(
                delimiter=separator,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=set_aside,
            ),
            arrow_csv.ConvertOptions(check_utf8=False, column_types=dict.fromkeys(names, pa.large_string())),
        )
    except pa.ArrowInvalid:
        raise ValueError("a row is over 1 MB long, or a quotation mark is never closed.") from None
    check_size(len(table) * width)
    numbers = pd.RangeIndex(1, len(table) + len(uneven) + 1).difference(uneven)
    return table.combine_chunks().to_pandas().set_axis(numbers).rename(columns=int), uneven


def _first_lines(cells: pd.DataFrame, separator: str, widths: pd.Series) -> pd.Index:
    """The line on which each row starts, since a quoted cell may span several.

    Raises a ValueError where a quote that is not closed has swallowed later rows.
    """
    broken = [column for _, column in cells.items() if b"\n" in bytes_of(as_arrow(column))]
    breaks = sum((column.str.count("\n") for column in broken), pd.Series(0, cells.index)).to_numpy()
    lines = cells.index + (breaks.cumsum() - breaks)
    rows = np.flatnonzero(breaks)
    for line, row, width in zip(lines[rows], cells.iloc[rows].to_numpy(), widths.iloc[rows], strict=True):
        if dialect.swallows_rows(row[:width], separator):
            raise ValueError(f"line {line}: {UNCLOSED}")
    return lines
