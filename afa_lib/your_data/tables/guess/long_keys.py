"""Telling a long table, which has a line for each value, by its two key columns."""

import re
from itertools import permutations

import numpy as np
import pandas as pd

from afa_lib.your_data.tables.columns import Column
from afa_lib.your_data.tables.guess import names
from afa_lib.your_data.tables.guess.evidence import Evidence
from afa_lib.your_data.tables.guess.kinds import FRACTION

MOST_COLUMNS = 12  # the keys, the value, and a few that describe the keys
MOST_LINES = 100_000  # that are looked at
REPEATS = 0.05  # the share of pairs that may be given twice by mistake
# How many repeated pairs chance must lead one to expect for their absence to show a key. Two
# measurements that seldom coincide are common, so they must show it more clearly.
EXPECTED = 3
EXPECTED_OF_NUMBERS = 20
TIMESTAMP = re.compile(r"time ?stamp|unix|epoch|^ts$|^time$|_at$", re.I)
ITEM = re.compile(r"product|item|film|movie|book|song|article|question|variable|analyte|parameter", re.I)


def refuse_if_long(evidence: dict[str, Evidence], kinds: dict[str, str]) -> None:
    """Two columns are the keys of a long table if each repeats, no pair does, and little else varies."""
    used = [name for name in evidence if kinds[name] not in ("ignored", "date", "text")]
    if len(used) > MOST_COLUMNS:
        return
    columns = {name: Column(evidence[name].column.cells.head(MOST_LINES)) for name in used}
    keys = [name for name in used if _could_be_key(columns[name], evidence[name])]
    # The key that names things, or else the one with more values, is taken for the rows.
    keys.sort(key=lambda name: (bool(ITEM.search(name)), not _names_things(name), -len(columns[name].levels)))
    for row, item in permutations(keys, 2):
        are_named = _names_things(row) and (_names_things(item) or ITEM.search(item))
        expected = EXPECTED_OF_NUMBERS if kinds[row] == kinds[item] == "number" else EXPECTED
        if not _pairs_are_keys(columns[row], columns[item], 0 if are_named else expected):
            continue
        values = [
            name
            for name, column in columns.items()
            if kinds[name] in ("number", "category") and not _is_timestamp(name, column)
            if all(_count_pairs(columns[key], column) > len(columns[key].levels) for key in (row, item))
        ]
        if 1 <= len(values) <= (3 if are_named else 1):
            value = min(values, key=lambda name: kinds[name] != "number")
            raise ValueError(
                f"it looks like a long table, with a line for each {row!r} and {item!r}. Set `long` to "
                f"{(row, item, value)}, which gives a row for each {row!r}; or to False (none in a "
                "notebook), if each line is a row to cluster."
            )


def _names_things(name: str) -> bool:
    return names.is_called(name, names.IDENTIFIER, names.MAYBE_IDENTIFIER, names.CODE)


def _could_be_key(column: Column, evidence: Evidence) -> bool:
    if any(map(FRACTION.fullmatch, evidence.labels)):
        return False
    return 1 < len(column.levels) <= 0.9 * len(column.cells) and column.is_label(evidence.gaps).all()


def _pairs_are_keys(row: Column, item: Column, expected: int) -> bool:
    """Whether their pairs hardly repeat, though by chance `expected` or more would."""
    n_lines = len(row.cells)
    by_chance = _count_ties(row) * _count_ties(item) / (n_lines * (n_lines - 1) / 2)
    has_room = len(row.levels) * len(item.levels) >= (1 - REPEATS) * n_lines
    if len(row.levels) < 3 or not has_room or by_chance < expected:
        return False
    return n_lines - _count_pairs(row, item) <= REPEATS * (min(n_lines, by_chance) if expected else n_lines)


def _count_ties(column: Column) -> float:
    """How many pairs of lines have the same label."""
    return column.counts @ (column.counts - 1) / 2


def _count_pairs(first: Column, second: Column) -> int:
    """How many different pairs of labels the lines have."""
    return len(pd.unique(first.codes * len(second.levels) + second.codes))


def _is_timestamp(name: str, column: Column) -> bool:
    """By its name, or as seconds since 1970."""
    return bool(TIMESTAMP.search(name) or np.all((column.bare > 6e8) & (column.bare < 3e9)))
