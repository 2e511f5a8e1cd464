"""Prices as users give them: a number, "income=5,age=1", or a file."""

import math
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pandas as pd

from afa_lib.preprocessing import refuse_repeats
from afa_lib.your_data.tables.amounts import is_amount, read_amounts, with_amounts
from afa_lib.your_data.tables.cells import read_cells
from afa_lib.your_data.tables.guess.labelled import find_labels
from afa_lib.your_data.tables.identifiers import BY_LINE
from afa_lib.your_data.tables.matching import Labels, find_column
from afa_lib.your_data.tables.parsing import ParsedTable
from afa_lib.your_data.tables.reading import naming
from afa_lib.your_data.tables.spelling import listed

OTHERS = "*"  # stands for all columns that are not named

Costs = float | tuple[tuple[str, float], ...] | Path  # one price, a price by column, or a file
Prices = dict[str, Any]  # by column, or OTHERS: one price, or a dict with one for each row


def read_prices(costs: Costs, reading: ParsedTable) -> Prices:
    """The prices that `costs` gives the table that was read.

    A file holds a line for each column (name, price), or one line of prices under the column names, or a
    price for each cell, laid out like the table.
    """
    if isinstance(costs, Path):
        with naming(costs):
            return _from_file(costs, reading)
    with naming("`costs`"):
        return _by_column(costs, reading) if isinstance(costs, tuple) else {OTHERS: costs}


def _from_file(path: Path, reading: ParsedTable) -> Prices:
    grid = read_cells(path)
    table = reading.table
    labels, body, is_turned = find_labels(grid, Labels([*reading.kinds, OTHERS]))[-1]
    is_priced = _is_among(labels, [*table.columns, OTHERS])
    if not is_priced.any():
        raise ValueError(f"it names none of the table's {listed('column', table.columns)}.")
    body = body.loc[with_amounts(body.loc[:, is_priced])]
    identifiers = body.loc[:, _is_among(labels, [table.index.name])]
    if is_turned and len(body) != 1:
        raise ValueError(f"it has {len(body)} columns of numbers. Keep one, the prices, beside the names.")
    is_by_column = is_turned or (len(body) == 1 and identifiers.empty)
    if is_by_column:  # a price under an unknown name is a slip
        is_priced |= body.iloc[0].map(is_amount)
    prices = read_amounts(body.loc[:, is_priced].rename(columns=labels), grid.separator, are_prices=True)
    if is_by_column:
        return _by_column(prices.iloc[0].items(), reading)

    if identifiers.columns.empty:
        prices = _by_position(prices, table.index)
    else:
        prices = _by_label(prices, identifiers.iloc[:, 0], table.index)
    prices = prices.rename(columns=lambda name: find_column(name, [*table.columns, OTHERS]))
    refuse_repeats(prices.columns, "column")
    return prices.to_dict()


def _is_among(labels: pd.Series, names: list[str]) -> pd.Series:
    return labels.map(Labels(names).candidates).astype(bool)


def _by_position(prices: pd.DataFrame, index: pd.Index) -> pd.DataFrame:
    if index.name != BY_LINE:
        raise ValueError(f"prices for each cell need the column {index.name!r}, to find their rows.")
    if len(prices) != len(index):
        raise ValueError(
            f"it has {len(prices)} lines with a price and the table {len(index)} rows, and no identifier. "
            "Write inf on a line where nothing is for sale."
        )
    return prices.set_axis(index)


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


def _by_column(pairs: Iterable[tuple[str, float]], reading: ParsedTable) -> Prices:
    prices: Prices = {}
    for name, price in pairs:
        column = find_column(name, [*reading.kinds, OTHERS])
        if not math.isnan(price) and prices.setdefault(column, price) != price:
            raise ValueError(f"the column {column!r} has two prices, {prices[column]:g} and {price:g}.")
    return prices
