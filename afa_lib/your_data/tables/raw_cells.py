"""A file's cells as its user wrote them."""

from pathlib import Path
from typing import NamedTuple

import pandas as pd

from afa_lib.your_data.tables.options import ReadOptions
from afa_lib.your_data.tables.parsing import ParsedTable


class OwnFile(NamedTuple):
    path: Path | None  # None for the built-in example
    reading: ParsedTable
    cells: pd.DataFrame
    is_long: bool


def own_file(path: Path | None, reading: ParsedTable, options: ReadOptions) -> OwnFile:
    return OwnFile(path, reading, reading.cells, reading.is_long)
