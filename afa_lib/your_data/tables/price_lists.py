"""Prices as users give them: a number, "income=5,age=1", or a file."""

import math
from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from afa_lib.your_data.tables.cells import Cell, read_cells
from afa_lib.your_data.tables.guess.extent import find_table
from afa_lib.your_data.tables.identifiers import BY_LINE
from afa_lib.your_data.tables.layout import TableLayout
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
    noun = "action" if are_payoffs else "line"
    no_units = {"", "%"} if are_payoffs else {""}
    numbers = TypedNumbers(cells.to_numpy().ravel(), separator)
    units = set()

    def read(cell: Cell, row: object, name: object) -> float:
        if not are_payoffs and folded(cell) in WORDS:
            return WORDS[folded(cell)]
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
        return _under_names(find_table(grid, [header]), reading)

    titles = [line for line, row in grid.rows.items() if line < first and not any(map(_is_price, row))]
    layout = find_table(grid, header=(), skip_lines=titles)
    columns = [column.cells for column in layout.columns.values()]
    named = max(columns, key=lambda cells: sum(bool(names.candidates(cell)) for cell in cells if cell))
    priced = [cells for cells in columns if cells is not named and any(map(_is_price, cells))]
    if len(priced) != 1:
        raise ValueError(f"it has {len(priced)} columns of numbers. Keep one, the prices, beside the names.")
    prices = read_amounts(priced[0].to_frame("price"), grid.separator)
    return _by_column(zip(map(str, named), prices["price"], strict=True), reading)


def _under_names(layout: TableLayout, reading: ParsedTable) -> dict[str, float] | pd.DataFrame:
    """One line of prices under the column names, or a line for each row."""
    layout.refuse_faults()
    table = reading.table
    names = [*table.columns, OTHERS]
    known = Labels(names)
    priced = {name: find_column(name, names) for name in layout.columns if known.candidates(name)}
    prices = read_amounts(layout.cells[list(priced)], layout.separator).rename(columns=priced)
    identifier = next(filter(Labels([table.index.name]).candidates, layout.columns), None)
    if identifier:
        prices = _by_label(prices, layout.cells[identifier], table.index)
    elif len(prices) == 1:
        return _by_column(prices.iloc[0].items(), reading)
    elif table.index.name != BY_LINE:
        raise ValueError(f"prices for each cell need the column {table.index.name!r}, to find their rows.")
    elif len(prices) == len(table):
        prices.index = table.index
    elif not prices.index.isin(table.index).all():  # by line, since one with no price at all is still a row
        raise ValueError(f"it has {len(prices)} rows and the table {len(table)}, and no identifier.")
    columns = {name: prices.get(name, prices.get(OTHERS, math.nan)) for name in table}
    return pd.DataFrame(columns, table.index)


def _by_label(prices: pd.DataFrame, identifiers: pd.Series, index: pd.Index) -> pd.DataFrame:
    """The lines of prices whose identifier is in the table, under the table's labels."""
    rows = Labels(index)
    spelt_exactly = set(map(str, identifiers))
    lines: dict[object, int] = {}
    for line, cell in identifiers.items():
        found = [row for row in rows.candidates(cell) if str(row) == cell or str(row) not in spelt_exactly]
        if len(found) > 1 or (found and found[0] in lines):
            raise ValueError(f"line {line}: the identifier {cell!r} is repeated, or fits several rows.")
        lines |= dict.fromkeys(found, line)
    if not lines:
        raise ValueError("it has no row whose identifier is in the table.")
    return prices.loc[list(lines.values())].set_axis(list(lines))


def _by_column(pairs: Iterable[tuple[str, float]], reading: ParsedTable) -> dict[str, float]:
    prices: dict[str, float] = {}
    for name, price in pairs:
        column = find_column(name, [*reading.kinds, OTHERS])
        if not math.isnan(price) and prices.setdefault(column, price) != price:
            raise ValueError(f"the column {column!r} has two prices, {prices[column]:g} and {price:g}.")
    named = {column: prices.get(column, prices.get(OTHERS)) for column in reading.table.columns}
    return {column: price for column, price in named.items() if price is not None}
