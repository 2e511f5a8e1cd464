"""From encoded columns to the coordinates in which segments are drawn. All is learnt from the fitted rows."""

from typing import Any, NamedTuple

import numpy as np
from scipy.stats import chi2
from sklearn.covariance import ledoit_wolf

from afa_lib.beyond.segments.advantages import advantages
from afa_lib.beyond.segments.target_encoding import wide_columns
from afa_lib.clustering.compiled import BLOCK_ROWS
from afa_lib.preprocessing import Scaler

SKEWED = 1.5
LEAST_SPREAD = 0.25  # of a yes/no coordinate, so that a rare yes does not become an outlier
LEAST_CATEGORY = 3  # rows
LEAST_VARIANCE = 0.01
TELLING = 1e-3  # p-value below which a column's gaps count as information
MOST_COORDINATES = 5000  # memory grows with their square
MOST_WORK = 2e11  # gaps² × coordinates, summed over the rows of one call: a minute or two


class NumberAxis(NamedTuple):
    """Clips outliers, and takes logarithms if there is a shift."""

    column: int
    low: float
    high: float
    shift: float | None = None

    def __call__(self, values: np.ndarray) -> np.ndarray:
        values = np.clip(values, self.low, self.high)
        return values if self.shift is None else np.log(values + self.shift)


class CategoryAxis(NamedTuple):
    column: int
    code: float

    def __call__(self, values: np.ndarray) -> np.ndarray:
        return np.where(np.isnan(values), np.nan, values == self.code)


class GapAxis(NamedTuple):
    column: int

    def __call__(self, values: np.ndarray) -> np.ndarray:
        return np.isnan(values).astype(float)


class Coordinates:
    """A standardised coordinate per number, per category, and per column whose gaps go with the payoff."""

    def __init__(
        self, codes: np.ndarray, categorical: np.ndarray, payoff: np.ndarray | None, rng: np.random.Generator
    ) -> None:
        self.categorical = categorical
        self._axes: list[NumberAxis | CategoryAxis | GapAxis] = []
        for column, values in enumerate(codes.T):
            known = values[~np.isnan(values)]
            self._axes += _categories(column, known) if categorical[column] else [_number(column, known)]
            if payoff is not None and _gaps_tell(np.isnan(values), payoff):
                self._axes.append(GapAxis(column))
        self.columns = np.array([coordinate.column for coordinate in self._axes])
        if len(self.columns) > MOST_COORDINATES:
            raise ValueError(
                f"The table has {len(self.columns):,} numbers and categories per row; the most is "
                f"{MOST_COORDINATES:,}. Leave columns out, or group their categories."
            )
        self.of_gaps = np.array([isinstance(coordinate, GapAxis) for coordinate in self._axes])

        raw = self._raw(codes)
        self._scaler = Scaler(raw, np.zeros(raw.shape[1], bool))
        low = np.fmin.reduce(raw)
        high = np.fmax.reduce(raw)
        two_valued = ((raw == low) | (raw == high) | np.isnan(raw)).all(axis=0)
        self._scaler.spread = np.fmax(self._scaler.spread, two_valued * LEAST_SPREAD * (high - low))
        self.no_gap = -(self._scaler.mean / self._scaler.spread)[self.of_gaps]

        self.wide = wide_columns(self.columns)

        points = self.points(codes)
        completed = np.nan_to_num(points)
        for _ in range(3 if np.isnan(points).any() else 0):  # stochastic EM
            self._precision = precision(completed)
            completed = self.fill(points, rng)
        self._precision = precision(completed)

    def points(self, codes: np.ndarray) -> np.ndarray:
        """Rows × coordinates, NaN where the column has a gap."""
        raw = self._raw(codes)
        n_gaps = np.isnan(raw).sum(axis=1, dtype=float)
        if n_gaps @ n_gaps * raw.shape[1] > MOST_WORK:
            raise ValueError(
                f"These {len(raw):,} rows lack on average {n_gaps.mean():,.0f} of {raw.shape[1]:,} numbers "
                "and categories, which would take too long. Group categories, leave out columns with many "
                "gaps, or use fewer rows."
            )
        return self._scaler.transform(raw)

    def fill(self, points: np.ndarray, rng: np.random.Generator | None = None) -> np.ndarray:
        """Replace each gap by its regression on the rest of the row; with `rng`, by a draw around that."""
        # A block stays in the processor's cache. Not `in_blocks`, whose threads would race for the draws.
        if len(points) > BLOCK_ROWS:
            blocks = np.split(points, range(BLOCK_ROWS, len(points), BLOCK_ROWS))
            return np.vstack([self.fill(block, rng) for block in blocks])
        gaps = np.isnan(points)
        filled = np.nan_to_num(np.ascontiguousarray(points))
        for coordinate in np.tile(np.flatnonzero(gaps.any(axis=0)), 6):  # Gauss–Seidel, or Gibbs, sweeps
            rows = np.flatnonzero(gaps[:, coordinate])
            links = self._precision[coordinate]
            filled[rows, coordinate] -= filled[rows] @ links / links[coordinate]
            if rng is not None and self._scaler.spread[coordinate] < np.inf:
                filled[rows, coordinate] += rng.normal(size=len(rows)) / np.sqrt(links[coordinate])
        return filled

    def linear_form(self, column: int, operator: str, operand: Any) -> tuple[np.ndarray, float]:
        """Slopes and an intercept that are positive where a `rules.Condition` holds."""
        scaler = self._scaler
        places = np.flatnonzero(self.columns == column)
        n_categories = np.count_nonzero(~self.of_gaps[places])
        slopes = np.zeros(len(self._axes))
        intercept = 0.5 if operator == "known" else -0.5
        for place in places:
            axis = self._axes[place]
            if isinstance(axis, GapAxis):
                slopes[place] = -100  # outweighs any value
            elif isinstance(axis, CategoryAxis) and n_categories == 1 and axis.code not in operand:
                slopes[place] = -1  # the other of two categories has no coordinate
                intercept = 0.5
            elif isinstance(axis, CategoryAxis):
                slopes[place] = axis.code in operand
            elif operator != "known" and np.isfinite(spread := scaler.spread[place]):
                # Whatever the rounding, a value on the cut falls below it, and a clipped outlier above.
                top = min(axis(np.array(np.inf)), scaler.high[place]) - 1e-7 * spread
                cut = min(max(axis(np.array(operand)), scaler.low[place]) + 1e-7 * spread, top)
                slopes[place] = (1 if operator == ">" else -1) / spread
                intercept = -slopes[place] * cut
        return slopes * np.nan_to_num(scaler.spread, posinf=0), float(intercept + slopes @ scaler.mean)

    def _raw(self, codes: np.ndarray) -> np.ndarray:
        by_column = np.ascontiguousarray(codes.T)  # several times faster, with hundreds of categories
        raw = np.empty((len(self._axes), len(codes)))
        for place, axis in enumerate(self._axes):
            raw[place] = axis(by_column[axis.column])
        return raw.T


def precision(centred: np.ndarray) -> np.ndarray:
    """The inverse of a shrunken covariance, which exists however few the rows."""
    covariance = ledoit_wolf(centred, assume_centered=True)[0] if len(centred) > 1 else 0.0
    return np.linalg.inv(covariance + LEAST_VARIANCE * np.eye(centred.shape[1]))


def _number(column: int, known: np.ndarray) -> NumberAxis:
    if len(known) == 0:
        return NumberAxis(column, 0.0, 0.0)
    bottom = np.quantile(known, 0.01, method="higher")
    top = np.quantile(known, 0.99, method="lower")
    reach = (top - bottom) / 4 if top > bottom else np.inf
    low = max(known.min(), bottom - reach)
    high = min(known.max(), top + reach)
    values = np.clip(known, low, high) - min(low, 0)
    centred = (values - values.mean()) / ((high - low) or 1)
    if np.mean(centred**3) <= SKEWED * centred.std() ** 3 or low == high:
        return NumberAxis(column, low, high)
    return NumberAxis(column, low, high, 0.1 * float(np.median(values[values > 0])) - min(low, 0))


def _categories(column: int, known: np.ndarray) -> list[CategoryAxis]:
    codes, counts = np.unique(known, return_counts=True)
    kept = codes[:1] if len(codes) == 2 else codes[counts >= min(LEAST_CATEGORY, counts.max(initial=0))]
    return [CategoryAxis(column, code) for code in kept] or [CategoryAxis(column, 0.0)]


def _gaps_tell(gaps: np.ndarray, payoff: np.ndarray) -> bool:
    """A score test: does some action do better, against the others, on the rows with a gap?"""
    if min(gaps.sum(), (~gaps).sum()) < 5:
        return False
    advantage = advantages(payoff)
    products = (advantage - advantage.mean(axis=0)) * (gaps - gaps.mean())[:, None]
    noise = (products**2).sum(axis=0)
    return bool((products.sum(axis=0) ** 2 > chi2.isf(TELLING / payoff.shape[1], 1) * noise).any())
