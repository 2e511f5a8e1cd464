"""Long tables, which have a line for each value: (customer, product, rating)."""

from dataclasses import replace

import numpy as np
import pandas as pd

from afa_lib.your_data.tables.cells import as_cell
from afa_lib.your_data.tables.columns import Column, LineFault
from afa_lib.your_data.tables.guess.categories import merged_spellings
from afa_lib.your_data.tables.guess.evidence import Evidence
from afa_lib.your_data.tables.layout import TableLayout
from afa_lib.your_data.tables.limits import check_size
from afa_lib.your_data.tables.spelling import GAP_MARKS, listed

NO_ITEMS = GAP_MARKS - {"na"}  # Na is sodium
KEEP_LATEST = "To keep the latest value, add the column of times to `long`, as its fourth."


def pivot(file: TableLayout, keys: list[str], further: list[str]) -> TableLayout:
    """The wide table. Its rows and columns come in the order of their first lines.

    `keys` are the columns of the row, the item, the value and perhaps the time. Each `further` column, an
    outcome for instance, must have one value for each row, on any number of its lines. The result's `cells`
    are those of all columns that do.
    """
    row, item, value = keys[:3]
    further = [name for name in file.columns if name in further and name not in keys]
    wide = replace(file, unnamed=[])
    if others := [name for name in file.columns if name not in (*keys, *further)]:
        wide.notices.append(f"Left out the {listed('column', others)}: `categorical` or `numeric` keeps one.")

    rows = _labels(file.columns[row])
    spellings = merged_spellings(item, Evidence(file.columns[item]), NO_ITEMS, wide.notices)
    items = pd.Series(file.columns[item].as_categories(spellings), file.lines, dtype="str")
    for name, labels in (row, rows), (item, items):
        wide.faults += [LineFault(line, name, "the name is missing") for line in file.lines[labels.isna()]]
    if clashes := [name for name in (row, *further) if name in spellings.values()]:
        raise ValueError(f"{clashes[0]!r} is both a column and a value of {item!r}. Rename the column.")

    wide.cells = _one_for_each_row(file, rows, further)
    by_item = _by_item(file, rows, items, keys[2:])
    wide.columns = {row: Column(wide.cells[row])} | by_item
    wide.columns |= {name: Column(wide.cells[name]) for name in further}
    wide.pivoted = {name: [] for name in file.columns} | {row: [row], value: list(by_item)}
    return wide


def without_row_means(table: pd.DataFrame) -> pd.DataFrame:
    """The table with the mean of each row's known numbers subtracted from them. Categories stay."""
    numbers = table.select_dtypes("number")
    if numbers.shape[1] < 2:
        raise ValueError("`center_rows` needs two columns of numbers or more, all on one scale.")
    centred = numbers.sub(numbers.mean(axis=1), axis=0)
    return pd.concat([centred, table.drop(columns=numbers.columns)], axis=1)[table.columns]


def _labels(column: Column) -> pd.Series:
    """The cells as labels, by line, with NaN for a gap."""
    levels = column.levels.to_pandas().where(column.is_label(Evidence(column).gaps))
    return levels.take(column.codes).set_axis(column.cells.index)


def _by_item(file: TableLayout, rows: pd.Series, items: pd.Series, keys: list[str]) -> dict[str, Column]:
    """A column for each item. `keys` are the value and perhaps the time. A second value is a fault."""
    value, *time = keys
    column = file.columns[value]
    row_codes, row_labels = pd.factorize(rows)
    item_codes, item_labels = pd.factorize(items)
    check_size(len(row_labels) * len(item_labels))

    # A line that repeats another, or has no value, adds nothing.
    given = pd.DataFrame({"row": row_codes, "item": item_codes, "cell": column.codes})
    given = given[column.filled & (row_codes >= 0) & (item_codes >= 0)]
    if time:
        times = _times(file.columns[time[0]])[given.index]
        given = given[times == times.groupby([given["row"], given["item"]]).transform("max")]
    given = given.drop_duplicates()
    for line in file.lines[given.index[given.duplicated(["row", "item"])]]:
        text = f"{as_cell(rows[line])!r} has another value for {items[line]!r} on an earlier line"
        file.faults.append(LineFault(line, value, text, "" if time else KEEP_LATEST))

    sources = np.full((len(item_labels), len(row_labels)), -1, "i4")  # the file's row behind each cell
    sources[given["item"], given["row"]] = given.index
    cells = pd.concat([column.cells, pd.Series([column.blank], [0])])  # so that −1 finds an empty cell
    return {
        name: Column(cells.take(source).rename(name))
        for name, source in zip(item_labels, sources, strict=True)
    }


def _one_for_each_row(file: TableLayout, rows: pd.Series, needed: list[str]) -> pd.DataFrame:
    """The columns that have one value for each row, by the rows' first lines."""
    firsts = rows.dropna().drop_duplicates()
    found = {}
    for name, column in file.columns.items():
        pairs = pd.DataFrame({"row": rows, "label": _labels(column)}).dropna().drop_duplicates()
        several = pairs["row"][pairs["row"].duplicated()]
        if several.empty:
            cells = column.cells[pairs.index].set_axis(pairs["row"])
            found[name] = cells.reindex(firsts, fill_value=column.blank).set_axis(firsts.index)
        elif name in needed:
            raise ValueError(
                f"the column {name!r} has several values for {as_cell(several.iloc[0])!r}. With `long`, it "
                "needs one for each row. If each line is a row of its own, leave `long` empty."
            )
    return pd.DataFrame(found)


def _times(column: Column) -> pd.Series:
    """Numbers, or dates with the year first: no other order of day and month is sure."""
    times = pd.Series(column.numbers())
    if times.hasnans:
        times = pd.Series(pd.to_datetime(column.cells.array, errors="coerce", format="ISO8601", utc=True))
    for fault in column.faults(times.isna().to_numpy(), "is no time"):
        raise ValueError(
            f"line {fault.line}, column {fault.column!r}: {fault.text}. Write times as numbers, or like "
            "2024-01-31 18:30."
        )
    return times
