"""How a file of prices or payoffs is laid out. Its labels are known, and where they stand shows the rest."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from afa_lib.your_data.tables.cells import Grid
from afa_lib.your_data.tables.guess.totals import TOTAL_WORD
from afa_lib.your_data.tables.matching import Labels

FIRST_LINES = 200  # in which the labels are looked for


class Labelled(NamedTuple):
    """A file's cells without its totals, turned so that the labels stand on top."""

    labels: pd.Series  # the line or column that holds them, by the columns of `body`
    body: pd.DataFrame  # the lines under it, or the other columns
    is_turned: bool


def find_labels(grid: Grid, labels: Labels) -> list[Labelled]:
    """The line or column with most of the labels, and the earlier of two. Both, if they tie."""
    totals = [
        line
        for line, row in grid.rows.items()
        if TOTAL_WORD.fullmatch(str(row[0])) and not labels.candidates(row[0])
    ]
    by_line = grid.cells.drop(totals).rename_axis("line")
    by_column = by_line.rename(columns=lambda position: position + 1).rename_axis(columns="column")
    across, line = _score(by_line.head(FIRST_LINES), labels)
    down, column = _score(by_column.head(FIRST_LINES).T, labels)
    found = []
    if across >= down:
        found.append(Labelled(by_line.loc[line], by_line.loc[line + 1 :], is_turned=False))
    if down >= across:
        found.append(Labelled(by_column[column], by_column.drop(columns=column).T, is_turned=True))
    return found


def _score(cells: pd.DataFrame, labels: Labels) -> tuple[tuple[int, int], int]:
    """The score and number of the row with the most labels. A later row scores less; titles do not count."""
    rows = cells.to_numpy()
    if not rows.any():
        raise ValueError("it is empty.")
    counts = [len({label for cell in row if cell for label in labels.candidates(cell)}) for row in rows]
    best = int(np.argmax(counts))
    n_before = int(np.sum(np.count_nonzero(rows[: best + 1], axis=1) > 1))
    return (counts[best], -n_before), cells.index[best]
