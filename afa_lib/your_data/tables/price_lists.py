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


class _Prices(TypedNumbers):
    def __init__(self, cells: Iterable[Cell], separator: str) -> None:
        super().__init__(cells, separator)
        self.units: set[str] = set()

    def read(self, cell: Cell, where: str = "") -> float:
        if folded(cell) in INFINITE:
            return math.inf
        if folded(cell) == "free":
            return 0.0
        if str(cell).casefold() in GAP_MARKS:
            return math.nan
        try:
            price = super().read(cell)
        except ValueError as error:
            raise ValueError(f"{where}: {error}.") from None
        if (number := as_number(cell)) and number.unit:
            self.units.add(number.unit)
            if len(self.units) > 1 or not (is_currency(number.unit) or number.unit.isalpha()):
                raise ValueError(f"{where}: {cell!r} is not in the currency of the other prices.")
        if price < 0:
            raise ValueError(f"{where}: the price {cell!r} is negative.")
        return price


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
    prices = _Prices(priced[0], grid.separator)
    lines = zip(layout.lines, named, priced[0], strict=True)
    return _by_column([(str(name), prices.read(cell, f"line {n}")) for n, name, cell in lines], reading)


def _under_names(
    layout: TableLayout, reading: ParsedTable, separator: str
) -> dict[str, float] | pd.DataFrame:
    table = reading.table
    features, identifier = Labels(table.columns), Labels([table.index.name])
    priced = {name: column.cells for name, column in layout.columns.items() if features.candidates(name)}
    prices = _Prices([cell for cells in priced.values() for cell in cells], separator)
    frame = pd.DataFrame(
        {
            find_column(name, table.columns): [
                prices.read(cell, f"line {line}, column {name!r}")
                for line, cell in zip(layout.lines, cells, strict=True)
            ]
            for name, cells in priced.items()
        }
    )
    ids = next((column.cells for name, column in layout.columns.items() if identifier.candidates(name)), None)
    if ids is None and len(layout.lines) == 1:
        return frame.iloc[0].dropna().to_dict()
    if ids is None:
        if table.index.name != BY_LINE:
            raise ValueError(
                f"prices for each cell need the column {table.index.name!r}, to find their rows."
            )
        # Rows without identifiers go by position, and a line with no price at all is still a row.
        same_lines = set(layout.lines) <= set(reading.lines)
        if len(frame) != len(table) and not same_lines:
            raise ValueError(f"it has {len(frame)} rows and the table {len(table)}, and no identifier.")
        return frame.set_axis(table.index if len(frame) == len(table) else layout.lines).reindex_like(table)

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
