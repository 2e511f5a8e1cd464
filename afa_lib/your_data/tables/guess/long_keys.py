"""Telling a long table, which has a line for each value, by its two key columns."""

from itertools import combinations

import pandas as pd

from afa_lib.your_data.tables.columns import Column
from afa_lib.your_data.tables.guess import names
from afa_lib.your_data.tables.guess.evidence import Evidence
from afa_lib.your_data.tables.guess.kinds import FRACTION
from afa_lib.your_data.tables.guess.names import is_called
from afa_lib.your_data.tables.recipe import Recipe

MOST_COLUMNS = 12  # the keys, the value, and a few that describe the keys
MOST_VALUES = 3  # beside keys that are named as such; beside others, one
NAMES_OF_KEYS = (names.IDENTIFIER, names.MAYBE_IDENTIFIER, names.CODE)
REPEATS = 0.05  # the share of pairs that may be given twice by mistake
# How many repeated pairs chance must lead one to expect for their absence to show a key. Two
# measurements that seldom coincide are common, so they must show it more clearly.
EXPECTED = 3
EXPECTED_OF_NUMBERS = 20


def refuse_if_long(recipe: Recipe, columns: dict[str, Evidence]) -> None:
    """Two columns are the keys of a long table if each repeats, their pairs hardly do, and a third varies."""
    used = recipe.of_kind("label", "category", "number")
    keys = [name for name in used if len(used) <= MOST_COLUMNS and _could_be_key(columns[name])]
    keys.sort(key=lambda name: (is_called(name, names.ITEM), -columns[name].n_labels))
    for row, item in combinations(keys, 2):
        pair = columns[row].column, columns[item].column
        expected = EXPECTED_OF_NUMBERS if used[row].kind == used[item].kind == "number" else EXPECTED
        are_named = is_called(row, *NAMES_OF_KEYS) and is_called(item, *NAMES_OF_KEYS, names.ITEM)
        if not _are_keys(*pair, 0 if are_named else expected):
            continue
        values = [
            name
            for name in recipe.of_kind("category", "number")
            if not is_called(name, names.TIMESTAMP)
            if all(_count_pairs(key, columns[name].column) > len(key.levels) for key in pair)
        ]
        if 1 <= len(values) <= (MOST_VALUES if are_named else 1):
            raise ValueError(
                f"it looks like a long table, with a line for each {row!r} and {item!r}. Set `long` to "
                f"{(row, item, values[0])}, which gives a row for each {row!r}; or to False (none in a "
                "notebook), if each line is a row to cluster."
            )


def _could_be_key(evidence: Evidence) -> bool:
    if any(map(FRACTION.fullmatch, evidence.labels)):
        return False
    return evidence.n_known == evidence.n_rows and evidence.n_labels > 1 and evidence.variety <= 0.9


def _are_keys(row: Column, item: Column, expected: int) -> bool:
    """Whether their pairs hardly repeat, though by chance `expected` or more would."""
    n_lines = len(row.cells)
    by_chance = (
        row.counts @ (row.counts - 1) / n_lines * (item.counts @ (item.counts - 1)) / (2 * n_lines - 2)
    )
    has_room = len(row.levels) * len(item.levels) >= (1 - REPEATS) * n_lines
    if len(row.levels) < 3 or by_chance < expected or not has_room:
        return False
    return n_lines - _count_pairs(row, item) <= REPEATS * (min(n_lines, by_chance) if expected else n_lines)


def _count_pairs(first: Column, second: Column) -> int:
    """How many different pairs of labels the lines have."""
    return len(pd.unique(first.codes.astype(int) * len(second.levels) + second.codes))
