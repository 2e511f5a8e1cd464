"""Long tables, which have a line for each value: (customer, product, rating)."""

import re
from dataclasses import replace
from itertools import permutations

import numpy as np
import pandas as pd

from afa_lib.your_data.tables.columns import Column, LineFault
from afa_lib.your_data.tables.formats import check_size
from afa_lib.your_data.tables.identifiers import may_name_things
from afa_lib.your_data.tables.layout import TableLayout
from afa_lib.your_data.tables.spelling import GAP_MARKS, listed, whole

MOST_COLUMNS = 12  # the keys, the value, and a few that describe the keys
REPEATS = 0.05  # the share of pairs that may be given twice by mistake
# How many repeated pairs chance must lead one to expect for their absence to show a key. Two
# measurements that seldom coincide are common, so they must show it more clearly.
EXPECTED, EXPECTED_OF_NUMBERS = 3, 20
KEEP_LATEST = "To keep the latest value, add the column of times to `long`, as its fourth."
TIMESTAMP = re.compile(r"time ?stamp|unix|epoch|^ts$|^time$|_at$", re.I)
ITEM = re.compile(r"product|item|film|movie|book|song|article|question|variable|analyte|parameter", re.I)


def refuse_if_long(columns: dict[str, Column], kinds: dict[str, str]) -> None:
    """Two columns are the keys of a long table if each repeats, no pair does, and little else varies."""
    used = [column for name, column in columns.items() if kinds[name] not in ("ignored", "date", "text")]
    keys = [column for column in used if _could_be_key(column)] if len(used) <= MOST_COLUMNS else []
    # The key that names things, or else the one with more values, is taken for the rows.
    keys.sort(
        key=lambda key: (bool(ITEM.search(key.name)), not may_name_things(key.name), -len(key.distinct))
    )
    for row, item in permutations(keys, 2):
        named = may_name_things(row.name) and (may_name_things(item.name) or bool(ITEM.search(item.name)))
        expected = EXPECTED_OF_NUMBERS if kinds[row.name] == kinds[item.name] == "number" else EXPECTED
        if not _pairs_are_keys(row, item, 0 if named else expected):
            continue
        values = [
            column.name
            for column in used
            if kinds[column.name] in ("number", "category") and not _is_timestamp(column)
            if all(_distinct_pairs(key, column) > len(key.distinct) for key in (row, item))
        ]
        if 1 <= len(values) <= (3 if named else 1):
            value = min(values, key=lambda name: kinds[name] != "number")
            raise ValueError(
                f"it looks like a long table, with a line for each {row.name!r} and {item.name!r}. Set "
                f"`long` to {(row.name, item.name, value)}, which gives a row for each {row.name!r}; or to "
                "False (none in a notebook), if each line is a row to cluster."
            )


def pivot(layout: TableLayout, keys: list[str], further: list[str]) -> TableLayout:
    """The wide table's cells. Its rows and columns come in the order of their first lines.

    `keys` are the columns of the row, the item, the value and perhaps the time. Each `further` column, an
    outcome for instance, must have one value for each row, on any number of its lines.
    """
    row, item, value, *time = keys
    further = [name for name in layout.columns if name in further and name not in keys]
    lines, cells = np.array(layout.lines), layout.columns[value].cells
    wide = replace(layout, empty_lines=[], unnamed=[], pivoted={name: [] for name in layout.columns})
    if others := [name for name in layout.columns if name not in (*keys, *further)]:
        wide.notices.append(f"Left out the {listed('column', others)}: `categorical` or `numeric` keeps one.")
    rows, names = layout.columns[row].labels
    spellings = layout.columns[item].spellings(GAP_MARKS - {"na"}, wide.notices)  # Na is sodium
    items, headings = layout.columns[item].as_categories(spellings).factorize()
    check_size(len(names) * len(headings))
    if clashes := [name for name in (row, *further) if name in headings]:
        raise ValueError(f"{clashes[0]!r} is both a column and a value of {item!r}. Rename the column.")
    for name, codes in (row, rows), (item, items):
        wide.problems += [LineFault(line, name, "the name is missing") for line in lines[codes < 0].tolist()]

    # A line that repeats another, or has no value, adds nothing.
    given = pd.DataFrame({"row": rows, "item": items, "cell": layout.columns[value].codes})
    given = given[cells.astype(bool) & (rows >= 0) & (items >= 0)]
    if time:
        times = _times(layout.columns[time[0]])[given.index]
        given = given[times == times.groupby([given["row"], given["item"]]).transform("max")]
    given = given.drop_duplicates()
    for i in given.index[given.duplicated(["row", "item"])]:
        text = f"{names[rows[i]]!r} has another value for {headings[items[i]]!r} on an earlier line"
        wide.problems.append(LineFault(int(lines[i]), value, text, "" if time else KEEP_LATEST))
    sources = np.full((len(headings), len(names)), -1, "i4")  # the file's row behind each cell
    sources[given["item"], given["row"]] = given.index

    first_lines = lines[rows >= 0][np.unique(rows[rows >= 0], return_index=True)[1]]
    wide.lines, wide.columns = first_lines.tolist(), {row: Column(row, names, first_lines)}
    for heading, source in zip(headings, sources, strict=True):
        wide.columns[heading] = Column(heading, np.where(source < 0, "", cells[source]), lines[source])
    for name in further:
        wide.columns[name] = Column(name, _one_for_each_row(layout.columns[name], rows, names), first_lines)
    wide.pivoted |= {row: [row], value: list(headings)}
    return wide


def _one_for_each_row(column: Column, rows: np.ndarray, names: np.ndarray) -> np.ndarray:
    cells = pd.Series(column.cells, rows)[column.known[column.codes] & (rows >= 0)]
    counts = cells.map(whole).groupby(level=0).nunique()
    if counts.max() > 1:
        raise ValueError(
            f"the column {column.name!r} has several values for {names[counts.idxmax()]!r}. With `long`, it "
            "needs one for each row. If each line is a row of its own, leave `long` empty."
        )
    return cells[~cells.index.duplicated()].reindex(range(len(names)), fill_value="").to_numpy(object)


def _times(column: Column) -> pd.Series:
    """Numbers, or dates with the year first: no other order of day and month is sure."""
    times = pd.Series(column.values)
    if not column.is_number.all():
        times = pd.Series(pd.to_datetime(column.distinct, errors="coerce", format="ISO8601", utc=True))
    if faults := column.faults(dict.fromkeys(times.index[times.isna()], "is no time")):
        raise ValueError(
            f"line {faults[0].line}, column {column.name!r}: {faults[0].text}. Write times as numbers, or "
            "like 2024-01-31 18:30."
        )
    return times.take(column.codes).reset_index(drop=True)


def without_row_means(table: pd.DataFrame) -> pd.DataFrame:
    """The table with the mean of each row's known numbers subtracted from them. Categories stay."""
    numbers = table.select_dtypes("number")
    if numbers.shape[1] < 2:
        raise ValueError("`center_rows` needs two columns of numbers or more, all on one scale.")
    centred = numbers.sub(numbers.mean(axis=1), axis=0)
    return pd.concat([centred, table.drop(columns=numbers.columns)], axis=1)[table.columns]


def _could_be_key(column: Column) -> bool:
    if not 1 < len(column.distinct) <= 0.9 * len(column.codes) or not column.known.all():
        return False
    return not (np.fmin(*column.readings.values()) % 1 > 0).any()


def _pairs_are_keys(row: Column, item: Column, expected: int) -> bool:
    """Whether their pairs hardly repeat, though by chance `expected` or more would."""
    n = len(row.codes)
    by_chance = (row.counts @ (row.counts - 1)) / 2 * (item.counts @ (item.counts - 1)) / (n * (n - 1))
    if (
        len(row.distinct) < 3
        or len(row.distinct) * len(item.distinct) < (1 - REPEATS) * n
        or by_chance < expected
    ):
        return False
    return n - _distinct_pairs(row, item) <= REPEATS * (min(n, by_chance) if expected else n)


def _distinct_pairs(a: Column, b: Column) -> int:
    return len(pd.unique(a.codes * len(b.distinct) + b.codes))


def _is_timestamp(column: Column) -> bool:
    """By its name, or as seconds since 1970."""
    seconds = column.readings["."]
    return bool(TIMESTAMP.search(column.name) or ((seconds > 6e8) & (seconds < 3e9)).all())
