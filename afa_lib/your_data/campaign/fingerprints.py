"""What an account remembers of its table. These values never choose a campaign: they only stop a run."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import pandas as pd

from afa_lib.your_data.tables.identifiers import BY_LINE
from afa_lib.your_data.tables.parsing import ParsedTable
from afa_lib.your_data.tables.spelling import folded

N_ROWS = 200
CORRECTED = 0.05  # of the remembered rows may each have had one cell corrected


class Change(NamedTuple):
    row: str
    column: str
    then: str
    now: str | None


@dataclass
class Fingerprint:
    """Every row that was ever listed and a sample of the others, as text. A gap is None."""

    by_line: bool  # the rows have no identifier
    rows: list[str]
    columns: dict[str, list[str | None]]

    @classmethod
    def of(cls, table: pd.DataFrame, listed: Iterable[str]) -> "Fingerprint":
        labels = table.index.astype(str).tolist()
        kept = {*labels[:: -(-len(table) // N_ROWS)], *listed}
        rows = [label for label in labels if label in kept]
        return cls(table.index.name == BY_LINE, rows, _cells(table, rows))

    def disagreements(self, reading: ParsedTable) -> list[Change]:
        """The remembered cells that hold something else now; none if they are only a few corrections.

        A corrected row differs in one cell and agrees in another. Without an identifier no row may differ,
        since one that has slipped would get another's answers; nor may any if a row is gone.
        """
        table = reading.table
        present, now = pd.Index(self.rows).isin(table.index.astype(str)), _cells(table, self.rows)
        changes, agreeing = [], set()
        for name in (name for name in self.columns if name in now):
            marks = {folded(mark) for mark in reading.recipe.of(name).marks}
            for row, there, then, cell in zip(self.rows, present, self.columns[name], now[name], strict=True):
                if there and then is not None and then == cell:
                    agreeing.add(row)
                elif there and then is not None and then not in marks:
                    changes.append(Change(row, name, then, cell))
        rows = {change.row for change in changes}
        few = len(changes) == len(rows) <= max(CORRECTED * present.sum(), 1) and rows <= agreeing
        return [] if few and present.all() and not self.by_line else changes

    def shares_rows_with(self, table: pd.DataFrame) -> bool:
        """Whether the table has any of these rows, known in the same way."""
        return self.by_line == (table.index.name == BY_LINE) and table.index.astype(str).isin(self.rows).any()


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
