"""The comparison of new rows with the rows that a model was fitted to.

A fit keeps a `FittedRows`, which holds shares and rounded quantiles, and nothing of any one row.
"""

import math
import warnings
from collections import Counter
from collections.abc import Container, Hashable, Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import bdtrc

from afa_lib.preprocessing import Encoder

MOST_ROWS = 5000  # a larger table is sampled, since so many rows fix a share to about 0.01
CHANCE = 1e-4  # of a false alarm from one test, so that a table of a hundred columns rarely has one
LEAST_SHIFT = 0.2  # of the rows; many rows prove smaller shifts too, and nobody would act on those
FEWEST_NUMBERS = 10  # that show a column's range
LEVELS = (0.01, 0.1, 0.25, 0.5, 0.75, 0.9, 0.99)
FAR = 2  # widths of the fitted range; so far beyond it, even one value is no chance
OTHER_UNIT = 5  # a factor between medians; the usual slips are by 7, 12, 60, 100 or 1,000
SENTENCES = {
    "absent": "is absent",
    "empty": "is empty, though {fitted:.0%} of the fitted rows had a value",
    "unknown": "has categories that the fitted rows lack, such as {value!r}, in {new:.0%} of its values",
    "range": "looks nothing like the fitted column: its median is {new:,.6g}, and was {fitted:,.6g}",
    "numbers": "has shifted: {new:.0%} of its values are {value:,.6g} or less, against {fitted:.0%} before",
    "share": "has shifted: {new:.0%} of its values are {value}, against {fitted:.0%} before",
}


class NewRowsWarning(UserWarning):
    """New rows differ from those that the model was fitted to.

    Examples
    --------
    >>> fitted = FittedRows.of(pd.DataFrame({"member": ["yes", "no"] * 50}))
    >>> with warnings.catch_warnings(action="error", category=NewRowsWarning):
    ...     fitted.warn(pd.DataFrame({"member": ["Y"]}))  # doctest: +ELLIPSIS
    Traceback (most recent call last):
    afa_lib.beyond.new_rows.NewRowsWarning: In the new rows, 'member' has categories that ...
    """


@dataclass(frozen=True)
class Change:
    """How one column of new rows differs from the fitted column.

    Attributes
    ----------
    kind : a key of `SENTENCES`, which also say what `fitted`, `new` and `value` are for each kind.
    recognised : True if the column has only shifted. False if a model cannot read it as the fitted one:
        it is absent, in other words, or in another unit or range.
    """

    column: Hashable
    kind: str
    recognised: bool
    fitted: float = 0.0
    new: float = 0.0
    value: Any = None

    def __str__(self) -> str:
        difference = SENTENCES[self.kind].format(fitted=self.fitted, new=self.new, value=self.value)
        return f"In the new rows, {self.column!r} {difference}."


@dataclass(frozen=True)
class FittedColumn:
    """What is kept of one column. Zero is the same in every unit, so it is counted apart."""

    name: Hashable
    categorical: bool
    n_known: int
    counts: dict[str, int]  # of each category, or of the zeros
    cuts: list[float]  # the rounded quantiles of the other numbers, at `LEVELS`
    shares_up_to: list[float]  # of those numbers, up to each cut

    @classmethod
    def of(cls, name: Hashable, column: pd.Series, categorical: bool) -> Self:
        counts, numbers = _counts_and_numbers(column, categorical)
        cuts = _rounded_quantiles(numbers) if len(numbers) >= FEWEST_NUMBERS else []
        n_known = counts.total() + len(numbers)
        return cls(name, categorical, n_known, dict(counts), cuts, _shares_up_to(cuts, numbers))

    def changes(self, column: pd.Series) -> Iterator[Change]:
        """How a new column's known values differ, the gravest difference first."""
        counts, numbers = _counts_and_numbers(column, self.categorical)
        n_known = counts.total() + len(numbers)
        if self.cuts and len(numbers):
            yield from self._changed_numbers(numbers)
        if self.n_known and n_known:
            yield from self._unknown_categories(counts)
            yield from self._changed_shares(counts, n_known)

    def _changed_numbers(self, numbers: np.ndarray) -> Iterator[Change]:
        low, *_, high = self.cuts
        beyond = np.maximum(low - numbers, numbers - high)
        shares = _shares_up_to(self.cuts, numbers)
        distances = np.abs(np.subtract(shares, self.shares_up_to))
        shifted = distances.max() > _margin(self.n_known - self.counts["0"], len(numbers))

        fitted_median = self.cuts[LEVELS.index(0.5)]
        median = float(np.median(numbers))
        rescaled = low > 0 and not 1 / OTHER_UNIT < median / fitted_median < OTHER_UNIT
        mostly_outside = np.mean(beyond > 0) > 0.5
        mostly_far = np.mean(beyond > FAR * (high - low)) > 0.5
        if mostly_far or (shifted and (rescaled or mostly_outside)):
            yield Change(self.name, "range", False, fitted_median, median)
        if shifted:
            cut = distances.argmax()
            yield Change(self.name, "numbers", True, self.shares_up_to[cut], shares[cut], self.cuts[cut])

    def _unknown_categories(self, counts: Counter[str]) -> Iterator[Change]:
        unknown = Counter({value: count for value, count in counts.items() if value not in self.counts})
        # Good and Turing: categories that were seen once tell how often an unseen one turns up.
        expected = list(self.counts.values()).count(1) / self.n_known
        if unknown and bdtrc(unknown.total() - 1, counts.total(), expected) < CHANCE:
            share = unknown.total() / counts.total()
            missed = sum(count for value, count in self.counts.items() if not counts[value]) / self.n_known
            # A category that is gone, though chance would have brought it, has been renamed.
            renamed = missed > share / 2 and (1 - missed) ** counts.total() < CHANCE
            [(commonest, _)] = unknown.most_common(1)
            yield Change(self.name, "unknown", share <= 0.5 and not renamed, expected, share, commonest)

    def _changed_shares(self, counts: Counter[str], n_known: int) -> Iterator[Change]:
        for value, count in self.counts.items():
            fitted = count / self.n_known
            new = counts[value] / n_known
            if abs(new - fitted) > _margin(self.n_known, n_known):
                yield Change(self.name, "share", True, fitted, new, value)


@dataclass(frozen=True)
class FittedRows:
    """What a fit keeps of its table, to compare new rows with. `dataclasses.asdict` makes it fit for JSON.

    Examples
    --------
    >>> fitted = FittedRows.of(pd.DataFrame({"member": ["yes", "no"] * 50}))
    >>> [change] = fitted.compare(pd.DataFrame({"member": ["Y", "N"]}))
    >>> change.column, change.kind, change.recognised
    ('member', 'unknown', False)
    """

    n_rows: int
    columns: list[FittedColumn]

    @classmethod
    def of(cls, table: pd.DataFrame, categorical: Container[Hashable] | None = None) -> Self:
        """`categorical` names all columns of categories, ordered ones too; by default, as `Encoder` does."""
        table = _sampled(table)
        if categorical is None:
            categorical = Encoder(table).levels
        columns = [FittedColumn.of(name, column, name in categorical) for name, column in table.items()]
        return cls(len(table), columns)

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> Self:
        return cls(stored["n_rows"], [FittedColumn(**column) for column in stored["columns"]])

    def compare(self, new: pd.DataFrame) -> list[Change]:
        """The gravest change of each column that has one. Those that are not recognised come first."""
        new = _sampled(new)
        known = new.notna().mean()
        # Rows that are mostly gaps are expected to lack any one column too.
        typical_known = known.median()
        changes = []
        for fitted in self.columns:
            fitted_known = fitted.n_known / self.n_rows
            if fitted.name not in new:
                changes.append(Change(fitted.name, "absent", False))
            elif known[fitted.name]:
                changes += list(fitted.changes(new[fitted.name]))[:1]
            elif fitted_known * typical_known > _margin(self.n_rows, len(new)):
                changes.append(Change(fitted.name, "empty", True, fitted_known))
        return sorted(changes, key=lambda change: change.recognised)

    def warn(self, new: pd.DataFrame, columns: Container[Hashable] | None = None) -> None:
        """One `NewRowsWarning` on all changes, or on those of some `columns`, for the caller's caller."""
        changes = [change for change in self.compare(new) if columns is None or change.column in columns]
        if changes:
            warnings.warn(" ".join(map(str, changes)), NewRowsWarning, stacklevel=3)


def _sampled(table: pd.DataFrame) -> pd.DataFrame:
    if len(table) <= MOST_ROWS:
        return table
    return table.iloc[np.random.default_rng(0).choice(len(table), MOST_ROWS, replace=False)]


def _counts_and_numbers(column: pd.Series, categorical: bool) -> tuple[Counter[str], np.ndarray]:
    """How often each category occurs; or how often zero does, and the other numbers."""
    if not categorical:
        numbers = pd.to_numeric(column, errors="coerce").to_numpy(float, na_value=np.nan)
        return Counter({"0": int(np.sum(numbers == 0))}), numbers[np.isfinite(numbers) & (numbers != 0)]
    counts: Counter[str] = Counter()
    for value, count in Counter(column.dropna().tolist()).items():
        text = str(value).removesuffix(".0")  # a spreadsheet hands back 2 as "2" or 2.0, and True as 1
        counts[{"True": "1", "False": "0"}.get(text, text)] += count
    return counts, np.empty(0)


def _rounded_quantiles(numbers: np.ndarray) -> list[float]:
    """Rounded, so that none is a row's value: to two digits, or further where the range is narrow."""
    quantiles = np.quantile(numbers, LEVELS).tolist()
    width = quantiles[-1] - quantiles[0]
    if not width:
        return quantiles
    return [round(q, 1 - math.floor(math.log10(min(abs(q) or width, width)))) for q in quantiles]


def _shares_up_to(cuts: list[float], numbers: np.ndarray) -> list[float]:
    return (np.searchsorted(np.sort(numbers), cuts, side="right") / len(numbers)).tolist()


def _margin(n_fitted: int, n_new: int) -> float:
    """By how much two samples' shares must differ. Smirnov's bound keeps chance from that."""
    return max(LEAST_SHIFT, math.sqrt(math.log(2 / CHANCE) / 2 * (1 / n_fitted + 1 / n_new)))
