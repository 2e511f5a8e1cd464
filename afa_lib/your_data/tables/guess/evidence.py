"""What the heuristics look at: a sample of a column's cells, and a few counts over all of them."""

import re
from functools import cached_property
from itertools import compress

import numpy as np

from afa_lib.your_data.tables.columns import Column
from afa_lib.your_data.tables.spelling import GAP_MARKS

SAMPLE = 500  # filled cells are enough to judge a column by


class Evidence:
    """A column, with the user's `marks` for a gap. A long one is counted only if a heuristic asks."""

    def __init__(self, column: Column, marks: tuple[str, ...] = ()) -> None:
        self.column = column
        self.marks = marks
        self.n_rows = len(column.cells)

    @cached_property
    def sample(self) -> Column:
        """Cells from all over the column, without those that spell one of the marks."""
        sample = self.column
        step = np.count_nonzero(sample.filled) // SAMPLE | 1  # odd, since rows often come in pairs
        if step > 1:
            drawn = Column(sample.cells.iloc[::step])
            only_gaps = np.isnan(drawn.bare).all() and GAP_MARKS.issuperset(map(str.casefold, drawn.others))
            sample = sample if only_gaps else drawn
        marked = sample.rows_marked(self.marks)
        return Column(sample.cells[~marked]) if marked.any() else sample

    @cached_property
    def gaps(self) -> set[str]:
        """Among codes such as EU and US, NA is no gap: it may be North America or Namibia."""
        words = self.sample.others.keys() - {"NA"}
        are_codes = words and all(re.fullmatch("[A-Z]{2,5}", word) for word in words)
        return GAP_MARKS - {"na"} if are_codes and not words & {"YES", "TRUE"} else GAP_MARKS

    @cached_property
    def labels(self) -> dict[str, int]:
        """How often each label occurs in the sample, gaps aside."""
        counts = zip(self.sample.level_texts, self.sample.counts.tolist(), strict=True)
        return dict(compress(counts, self.sample.is_label(self.gaps).tolist()))

    @cached_property
    def _counts(self) -> np.ndarray:
        return self.column.counts[self.column.is_label(self.gaps)]

    @property
    def n_labels(self) -> int:
        """How many different labels the whole column has."""
        return len(self._counts)

    @property
    def n_known(self) -> int:
        return int(self._counts.sum())

    @property
    def variety(self) -> float:
        """1 if no label occurs twice."""
        return self.n_labels / max(self.n_known, 1)

    @property
    def coverage(self) -> float:
        """1 if each row has a label that no other has."""
        return self.n_labels / self.n_rows

    @property
    def is_sparse(self) -> bool:
        return 2 * self.n_known < self.n_rows
