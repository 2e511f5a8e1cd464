"""Recognising a table by its values, though it was sorted, renamed, extended or partly corrected."""

import hashlib
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

import pandas as pd

from afa_lib.your_data.tables.identifiers import BY_LINE
from afa_lib.your_data.tables.reading import ParsedTable
from afa_lib.your_data.tables.spelling import folded

N_ROWS = 200
NEARLY_ALL = 0.9  # of a column's known cells: leaves room for a few corrections


@dataclass
class Fingerprint:
    """A sample of a table's rows, as text. A gap is None."""

    file: str
    by_line: bool  # the rows have no identifier
    rows: list[str]
    columns: dict[str, list[str | None]]

    @classmethod
    def of(cls, table: pd.DataFrame, file: str, listed: Iterable[str] = ()) -> "Fingerprint":
        """Without an identifier, only its values vouch for a row, so every `listed` row is kept."""
        by_line, labels = table.index.name == BY_LINE, table.index.astype(str)
        kept = {*labels[:: -(-len(table) // N_ROWS)], *(listed if by_line else ())}
        rows = [label for label in labels if label in kept]
        return cls(file, by_line, rows, _cells(table, rows))

    def fits(self, reading: ParsedTable) -> bool:
        """Whether the cells known then and now agree with a Cohen's kappa above a half."""
        table = reading.table
        if self.by_line != (table.index.name == BY_LINE) or not table.index.astype(str).isin(self.rows).any():
            return False
        now, renamed = _cells(table, self.rows), self.renamed(reading)
        columns = [(then, now.get(renamed.get(name, name))) for name, then in self.columns.items()]
        shared = [_known_in_both(then, cells) for then, cells in columns if cells]
        compared = sum(map(len, shared))
        agreeing = sum(a == b for pairs in shared for a, b in pairs)
        if self.by_line:  # one row that has slipped would get another's answers
            return bool(shared) and agreeing == compared
        by_chance = sum(map(_agreeing_by_chance, shared))
        return bool(shared) and (agreeing - by_chance + 1) / (compared - by_chance + 1) > 0.5

    def renamed(self, reading: ParsedTable) -> dict[str, str]:
        """Each column that has left the file, with the one new column that has its spelling or its values."""
        added = [name for name in reading.table if name not in self.columns]
        now, names = _cells(reading.table[added], self.rows), {}
        present = pd.Index(self.rows).isin(reading.table.index.astype(str))
        for old in (name for name in self.columns if name not in reading.kinds):
            then = [cell if there else None for cell, there in zip(self.columns[old], present, strict=True)]
            found = [name for name in now if folded(name) == folded(old)]
            found = found or [name for name in now if _holds(now[name], then)]
            if len(found) == 1:
                names[old] = found[0]
                del now[found[0]]
        return names

    def changed(self, table: pd.DataFrame) -> list[str]:
        """The columns whose values are no longer those that they were, as after a change of unit."""
        now = _cells(table, self.rows)
        pairs = {name: _known_in_both(then, now[name]) for name, then in self.columns.items() if name in now}
        return [name for name, both in pairs.items() if sum(a == b for a, b in both) < NEARLY_ALL * len(both)]


def digest(table: pd.DataFrame) -> str:
    """The same for equal tables, however they are sorted and whatever their columns are called."""
    table = table.sort_index()
    columns = sorted(
        hashlib.sha256(table[name].to_csv(header=False, lineterminator="\n").encode()).digest()
        for name in table
    )
    return hashlib.sha256(b"".join(columns)).hexdigest()[:16]


def spelt(cell: object) -> str:
    """A value in a form that is the same after a spreadsheet has saved it again."""
    return f"{cell:.9g}" if isinstance(cell, float) else folded(cell)


def _cells(table: pd.DataFrame, rows: list[str]) -> dict[str, list[str | None]]:
    sample = table.set_axis(table.index.astype(str)).reindex(rows)
    return {name: [None if pd.isna(cell) else spelt(cell) for cell in sample[name]] for name in sample}


def _known_in_both(then: list[str | None], now: list[str | None]) -> list[tuple[str, str]]:
    return [(a, b) for a, b in zip(then, now, strict=True) if a is not None and b is not None]


def _holds(now: list[str | None], then: list[str | None]) -> bool:
    n_known = len(then) - then.count(None)
    return n_known > 0 and sum(a == b for a, b in _known_in_both(then, now)) >= NEARLY_ALL * n_known


def _agreeing_by_chance(pairs: list[tuple[str, str]]) -> float:
    counts = Counter(b for _, b in pairs)
    return sum(counts[a] for a, _ in pairs) / max(len(pairs), 1)
