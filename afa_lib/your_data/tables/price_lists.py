"""Prices as users give them: a number, "income=5,age=1", or a file."""

import math
from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from afa_lib.your_data.tables.cells import Cell, read_cells
from afa_lib.your_data.tables.identifiers import BY_LINE
from afa_lib.your_data.tables.layout import TableLayout, find_table
from afa_lib.your_data.tables.matching import Labels, find_column
from afa_lib.your_data.tables.options import INFINITE
from afa_lib.your_data.tables.parsing import ParsedTable
from afa_lib.your_data.tables.reading import naming
from afa_lib.your_data.tables.spelling import GAP_MARKS, TypedNumbers, as_number, folded, is_currency, listed

OTHERS = "*"
WORDS = {"free": 0.0} | dict.fromkeys(INFINITE, math.inf) | dict.fromkeys(map(folded, GAP_MARKS), math.nan)

Costs = float | tuple[tuple[str, float], ...] | Path  # one price, a price by column, or a file


def read_prices(costs: Costs, reading: ParsedTable) -> float | dict[str, float] | pd.DataFrame:
    """What `costs=` of a buyer takes, for the table that was read.

    A file holds a line for each column (name, price), or one line of prices under the column names, or a
    price for each cell, laid out like the table. The name * stands for all columns that are not named.
    """
    if isinstance(costs, Path):
        with naming(costs):
            return _from_file(costs, reading)
    with naming("`costs`"):
        return _by_column(costs, reading) if isinstance(costs, tuple) else costs


def read_amounts(cells: pd.DataFrame, separator: str, are_payoffs: bool = False) -> pd.DataFrame:
    """Sums of money in one currency. Prices go by line and may be words; payoffs may be percentages."""
    noun, words, no_units = ("action", {}, {"", "%"}) if are_payoffs else ("line", WORDS, {""})
    numbers, units = TypedNumbers(cells.to_numpy().ravel(), separator), set()

    def read(cell: Cell, row: object, name: object) -> float:
        if folded(cell) in words:
            return words[folded(cell)]
        try:
            if (number := as_number(cell)) is None:
                raise ValueError(f"{cell!r} is not a number. Write 0 where nothing is earned or paid")
            units.update({number.unit} - no_units)
            if len(units) > 1 or not all(map(is_currency, units)):
                raise ValueError(f"{cell!r} has a unit of its own. Write plain numbers, all in one currency")
            return numbers.read(cell)
        except ValueError as error:
            raise ValueError(f"{noun} {row!r}, {name!r}: {error}.") from None

    rows = zip(cells.index.tolist(), cells.to_numpy().tolist(), strict=True)
    amounts = [[read(cell, row, name) for name, cell in zip(cells, line, strict=True)] for row, line in rows]
    return pd.DataFrame(amounts, cells.index, cells.columns, dtype=float)


def _is_price(cell: Cell) -> bool:
    return as_number(cell) is not None or folded(cell) in {*INFINITE, "free"}


def _from_file(path: Path, reading: ParsedTable) -> dict[str, float] | pd.DataFrame:
    grid = read_cells(path)
    names = Labels([*reading.kinds, OTHERS])
    hits = {
        line: [cell for cell in row if cell and names.candidates(cell)] for line, row in grid.rows.items()
    }
    if not any(hits.values()):
        raise ValueError(f"it names none of the table's {listed('column', reading.table.columns)}.")
    first = next(line for line in hits if hits[line])
    header = max(hits, key=lambda line: len(hits[line]))
    # Names across a line are a header; names down a column each have their price beside them.
    lone_name = sum(map(bool, hits.values())) == 1 and not any(map(_is_price, grid.rows[first]))
    if len(hits[header]) > 1 or lone_name:
        layout = find_table(grid, header)
        layout.refuse_faults()
        return _under_names(layout, reading, grid.separator)

    titles = [line for line, row in grid.rows.items() if line < first and not any(map(_is_price, row))]
    layout = find_table(grid, header=0, skip_lines=titles)
    columns = [column.cells for column in layout.columns.values()]
    named = max(columns, key=lambda cells: sum(bool(names.candidates(cell)) for cell in cells if cell))
    priced = [cells for cells in columns if cells is not named and any(map(_is_price, cells))]
    if len(priced) != 1:
        raise ValueError(f"it has {len(priced)} columns of numbers. Keep one, the prices, beside the names.")
    prices = read_amounts(pd.DataFrame({"price": priced[0]}, layout.lines), grid.separator)
    return _by_column(zip(map(str, named), prices["price"], strict=True), reading)


def _under_names(
    layout: TableLayout, reading: ParsedTable, separator: str
) -> dict[str, float] | pd.DataFrame:
    table = reading.table
    features, identifier = Labels(table.columns), Labels([table.index.name])
    priced = {name: column.cells for name, column in layout.columns.items() if features.candidates(name)}
    frame = read_amounts(pd.DataFrame(priced, layout.lines), separator)
    frame.columns = pd.Index([find_column(name, table.columns) for name in priced])
    ids = next((column.cells for name, column in layout.columns.items() if identifier.candidates(name)), None)
    if ids is None and len(layout.lines) == 1:
        return frame.iloc[0].dropna().to_dict()
    if ids is None:
        if table.index.name != BY_LINE:
            raise ValueError(
                f"prices for each cell need the column {table.index.name!r}, to find their rows."
            )
        # Rows without identifiers go by position, and a line with no price at all is still a row.
        if len(frame) == len(table):
            return frame.set_axis(table.index).reindex_like(table)
        if not set(layout.lines) <= set(reading.lines):
            raise ValueError(f"it has {len(frame)} rows and the table {len(table)}, and no identifier.")
        return frame.reindex_like(table)

    rows, seen = Labels(table.index), dict[object, int]()
    texts = set(map(str, ids))
    for position, (line, cell) in enumerate(zip(layout.lines, ids, strict=True)):
        found = rows.candidates(cell)
        found = [row for row in found if str(row) == cell or str(row) not in texts]
        if len(found) > 1 or (found and found[0] in seen):
            raise ValueError(f"line {line}: the identifier {cell!r} is repeated, or fits several rows.")
        seen |= dict.fromkeys(found, position)
    if not seen:
        raise ValueError("it has no row whose identifier is in the table.")
    return frame.take(list(seen.values())).set_axis(list(seen)).reindex_like(table)


def _by_column(pairs: Iterable[tuple[str, float]], reading: ParsedTable) -> dict[str, float]:
    prices: dict[str, float] = {}
    for name, price in pairs:
        column = find_column(name, [*reading.kinds, OTHERS])
        if not math.isnan(price) and prices.setdefault(column, price) != price:
            raise ValueError(f"the column {column!r} has two prices, {prices[column]:g} and {price:g}.")
    named = {column: prices.get(column, prices.get(OTHERS)) for column in reading.table.columns}
    return {column: price for column, price in named.items() if price is not None}
