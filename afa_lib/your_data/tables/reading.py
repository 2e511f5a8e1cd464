"""`read_table`: a table as people save it, as a DataFrame that is ready to cluster.

`load` finds the table among a file's cells, `guess` makes a recipe for its columns, and `parse` follows that.
"""

import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd

from afa_lib.your_data.tables.cells import existing, read_cells
from afa_lib.your_data.tables.frames import read_frame
from afa_lib.your_data.tables.guess.extent import find_table
from afa_lib.your_data.tables.guess.no_answer import refuse_codes
from afa_lib.your_data.tables.guess.recipes import guess, guess_like
from afa_lib.your_data.tables.identifiers import BY_LINE
from afa_lib.your_data.tables.layout import TableLayout, from_frame
from afa_lib.your_data.tables.long_tables import pivot, without_row_means
from afa_lib.your_data.tables.matching import columns_called, find_column
from afa_lib.your_data.tables.options import ALL_COLUMNS, ReadOptions, several
from afa_lib.your_data.tables.parsing import ParsedTable, parse, with_dtype_of
from afa_lib.your_data.tables.spelling import listed

RESULTS = (["cluster", "confidence"], ["segment", "action"])  # as our files begin, after the identifier
OF_NEW_ROWS = (
    "This is the file of new rows: `new_sheet` chooses its sheet, and bad lines must be mended in it."
)


class TableNotice(UserWarning):
    """Something in a file was left out, or read in one of two possible ways.

    To silence these warnings:

    >>> with warnings.catch_warnings(action="ignore", category=TableNotice):
    ...     warnings.warn("Left out line 1, above the header.", TableNotice)
    """


def read_table(path: str | Path, *, center_rows: bool = False, **options: Any) -> pd.DataFrame:
    r"""Read a CSV, TSV, workbook, Stata, SPSS or Parquet file as a table to cluster.

    Numbers are floats, categories are text, scales are ordered categories, gaps are NaN, and the identifier
    is the index. Whatever is left out is named in a `TableNotice` warning. A cell that cannot be read, or
    could be read in two ways, raises a ValueError with its column and the option that settles it.

    Parameters
    ----------
    sheet : a workbook's sheet, by name or by number from 1.
    missing : further marks for a gap, such as 0; or {column: marks}.
    skip_lines : the numbers of lines to leave out, counted from 1 as in the error messages.
    header : the line of the column names, or several lines to join; 0 if there is none.
    identifier : the column that names the rows; False if none does.
    ignore, categorical, numeric : columns to leave out, or to read as that kind whatever they look like.
    order : a scale's words from one end to the other, for all columns that use them; or several such lists.
    decimal : "." or ",".
    encoding : of a text file, such as "cp1250".
    long : for a file with a line for each value, the columns that hold the row, the column and the value,
        such as ("user", "film", "rating"); False if a file only looks like that. With a fourth, a column of
        times, the latest of several values for a cell is kept.
    center_rows : subtract each row's mean from its numbers, to remove how generous each rater is.

    Examples
    --------
    >>> from tempfile import TemporaryDirectory
    >>> with TemporaryDirectory() as folder:
    ...     path = Path(folder, "customers.csv")
    ...     _ = path.write_text("id;income;plan\n007;52.000,50;gold\n012;n/a;basic\n020;880;gold\n")
    ...     read_table(path)
          income   plan
    id
    007  52000.5   gold
    012      NaN  basic
    020    880.0   gold
    """
    # In Python a string is one name or one mark, whatever commas it holds.
    for name in options.keys() & {"ignore", "categorical", "numeric"}:
        options[name] = several(options[name])
    if not isinstance(marks := options.get("missing", {}), Mapping):
        options["missing"] = {ALL_COLUMNS: marks}
    with naming(path):
        reading = _read(path, ReadOptions.parse(options))
        table = without_row_means(reading.table) if center_rows else reading.table
    for notice in reading.notices:
        warnings.warn(f"{Path(path).name}: {notice}", TableNotice, stacklevel=2)
    return table.reset_index(drop=True) if table.index.name == BY_LINE else table


def read_file(path: str | Path, options: ReadOptions, keep: Sequence[str] = ()) -> ParsedTable:
    """A notebook's table, with an account of how it was read. A file of earlier results is refused.

    The columns in `keep` are never left out: they are numbers if most of their cells are, or categories.
    """
    with naming(path):
        reading = _read(path, options, keep)
        first = list(reading.kinds)[1:3]
        named = [*options.ignore, *options.categorical, *options.numeric]
        if first in RESULTS and not columns_called(first[0], named):
            raise ValueError(
                f"it holds an earlier run's {listed('column', first)}, which would shape this one. Pass "
                f"your own table. If this is it, name {first[0]!r} in `categorical` or `ignore`."
            )
    return reading


def read_new(
    path: str | Path, first: ParsedTable, options: ReadOptions, sheet: str | None = None
) -> ParsedTable:
    """Further rows, by the first table's recipe. A column that they lack is empty, and has no kind."""
    try:
        with naming(path):
            file = load(path, ReadOptions(sheet=sheet, encoding=options.encoding))
            if options.long and all(columns_called(name, file.columns) for name in options.long[:3]):
                file = _widened(file, options.long, first.table.columns)
            new = parse(file, guess_like(file, options, first.recipe, first.table))
    except ValueError as error:
        raise ValueError(f"{error}\n{OF_NEW_ROWS}") from None
    new.table = new.table.reindex(columns=first.table.columns)
    for name in first.table.select_dtypes(exclude="number"):
        new.table[name] = with_dtype_of(first.table[name], new.table[name])
        if unseen := sorted(set(new.table[name].dropna()) - set(first.table[name])):
            new.notices.append(
                f"In {name!r}, the first table lacks the {listed('value', unseen)}: taken as gaps."
            )
    return new


def load(path: str | Path, options: ReadOptions) -> TableLayout:
    """The table's columns as they are written, without the titles, totals and notes around them."""
    if frame := read_frame(existing(path)):
        return from_frame(frame, options.skip_lines)
    cells = read_cells(path, options.sheet, options.encoding)
    return find_table(cells, options.header, options.skip_lines)


@contextmanager
def naming(path: str | Path) -> Iterator[None]:
    """Put the file's name before whatever is wrong with it."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{Path(path).name}: {error}") from None
    except MemoryError:
        raise ValueError(f"{Path(path).name}: it does not fit in memory. Take a sample.") from None


def _read(path: str | Path, options: ReadOptions, keep: Sequence[str] = ()) -> ParsedTable:
    file = load(path, options)
    if options.long:
        file = _widened(file, options.long, [*options.categorical, *options.numeric, *keep])
    recipe = guess(file, options, keep)
    reading = parse(file, recipe)
    refuse_codes(reading.table, [name for name, how in recipe.of_kind("number").items() if how.presumed])
    return reading


def _widened(file: TableLayout, keys: Sequence[str], further: Iterable[str]) -> TableLayout:
    """`pivot`, for columns as the user spells them."""
    found = [column for name in further for column in columns_called(name, file.columns)]
    return pivot(file, [find_column(name, file.columns) for name in keys], found)
