"""What an account remembers of its table. These values never choose a campaign: they only stop a run."""

import hashlib
import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import pandas as pd

from afa_lib.your_data.tables.identifiers import BY_LINE
from afa_lib.your_data.tables.parsing import ParsedTable
from afa_lib.your_data.tables.spelling import folded, listed

N_ROWS = 200
N_EXAMPLES = 3
CORRECTED = 0.05  # of the remembered rows may each have had one cell corrected
AS_WRITTEN = " (left out)"  # after the name of a column that no model reads


@dataclass
class Fingerprint:
    """Every row that was ever listed, and a sample of the others."""

    by_line: bool  # the rows have no identifier
    rows: list[str]
    columns: dict[str, list[str | None]]  # those rows' cells as text; a gap is None

    @classmethod
    def of(cls, reading: ParsedTable, listed_rows: set[str]) -> "Fingerprint":
        labels = reading.table.index.astype(str)
        step = math.ceil(len(labels) / N_ROWS)
        rows = [label for n, label in enumerate(labels) if n % step == 0 or label in listed_rows]
        return cls(reading.table.index.name == BY_LINE, rows, _cells(reading, rows))

    def differences(self, reading: ParsedTable) -> Iterator[str]:
        """Sentences on how a table departs from this one; none if only a few cells were corrected.

        A corrected row differs in one cell and agrees in another. Without an identifier no row may differ,
        since one that has slipped would get another's answers; nor may any if a row is gone.
        """
        if absent := [name for name in self.columns if name.removesuffix(AS_WRITTEN) not in reading.kinds]:
            yield f"It lacks the {listed('column', absent)}."
        present = set(reading.table.index.astype(str)) & set(self.rows)
        if self.by_line != (reading.table.index.name == BY_LINE) or not present:
            yield f"Its rows were known by other labels, as in {listed('row', self.rows, N_EXAMPLES)}."
            return
        changes = defaultdict(list)
        agreeing = set()
        for name, cells in _cells(reading, self.rows).items():
            recipe = reading.recipe.of(name)
            # A word may have been declared a gap since, or be read as its number on a scale.
            read_as: dict = dict.fromkeys(map(folded, recipe.marks))
            read_as |= {folded(word): spelt(code) for word, code in recipe.codes.items()}
            for row, was, now in zip(self.rows, self.columns.get(name, ()), cells, strict=False):
                if row in present and was and (was := read_as.get(folded(was), folded(was))):
                    if was == now:
                        agreeing.add(row)
                    else:
                        changes[row].append(
                            f"Its row {row} had {was} for {name!r}, and now has {now or 'a gap'}."
                        )
        are_corrections = all(len(changes[row]) == 1 and row in agreeing for row in changes)
        are_few = len(changes) <= max(CORRECTED * len(self.rows), 1)
        if self.by_line or len(present) < len(self.rows) or not (are_corrections and are_few):
            yield from [texts[0] for texts in changes.values()][:N_EXAMPLES]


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


def _cells(reading: ParsedTable, rows: list[str]) -> dict[str, list[str | None]]:
    table = reading.table
    if table.index.name == BY_LINE:  # a blank row may be known by nothing but a name that is left out
        table = table.join(reading.cells.drop(columns=table.columns, errors="ignore").add_suffix(AS_WRITTEN))
    sample = table.set_axis(table.index.astype(str)).reindex(rows)
    return {name: [None if pd.isna(cell) else spelt(cell) for cell in sample[name]] for name in sample}
