"""From encoded columns to the coordinates in which segments are drawn. All is learnt from the fitted rows."""

from typing import NamedTuple

import numpy as np
from scipy.stats import chi2
from sklearn.covariance import ledoit_wolf

from afa_lib.clustering.compiled import BLOCK_ROWS

SKEWED = 1.5
LEAST_SPREAD = 0.25  # of a yes/no coordinate, so that a rare yes does not become a wild outlier
LEAST_CATEGORY = 3  # rows
LEAST_VARIANCE = 0.01
TELLING = 1e-3  # p-value below which a column's gaps count as information
MOST_COORDINATES = 5000  # memory grows with their square
MOST_WORK = 2e11  # gaps² × coordinates, summed over the rows of one call: a minute or two


class Number(NamedTuple):
    """Pulls in wild values, and takes logarithms if there is a shift."""

    column: int
    low: float
    high: float
    shift: float | None = None

    def __call__(self, values: np.ndarray) -> np.ndarray:
        values = np.clip(values, self.low, self.high)
        return values if self.shift is None else np.log(values + self.shift)


class Category(NamedTuple):
    column: int
    code: float

    def __call__(self, values: np.ndarray) -> np.ndarray:
        return np.where(np.isnan(values), np.nan, values == self.code)


class Gap(NamedTuple):
    column: int

    def __call__(self, values: np.ndarray) -> np.ndarray:
        return np.isnan(values).astype(float)


class Preparation:
    """A standardised coordinate per number, per category, and per column whose gaps go with the payoff."""

    def __init__(
        self, codes: np.ndarray, categorical: np.ndarray, payoff: np.ndarray | None, rng: np.random.Generator
    ) -> None:
        self.coordinates: list[Number | Category | Gap] = []
        for column, values in enumerate(codes.T):
            known = values[~np.isnan(values)]
            self.coordinates += (
                _categories(column, known) if categorical[column] else [_number(column, known)]
            )
            if payoff is not None and _gaps_tell(np.isnan(values), payoff):
                self.coordinates.append(Gap(column))
        self.columns = np.array([coordinate.column for coordinate in self.coordinates])
        if len(self.columns) > MOST_COORDINATES:
            raise ValueError(
                f"The table has {len(self.columns):,} numbers and categories per row; the most is "
                f"{MOST_COORDINATES:,}. Leave columns out, or group their categories."
            )
        self.of_gaps = np.array([isinstance(coordinate, Gap) for coordinate in self.coordinates])

        raw = np.ma.masked_invalid(self._raw(codes))
        self._mean, spread = raw.mean(axis=0).filled(0), raw.std(axis=0).filled(0)
        span = raw.ptp(axis=0).filled(0)
        two_valued = ((raw == raw.min(axis=0)) | (raw == raw.max(axis=0))).filled(True).all(axis=0)
        spread = np.where(two_valued, np.maximum(spread, LEAST_SPREAD * span), spread)
        self._spread = np.where(span > 0, spread, np.inf)
        self.no_gap = -(self._mean / self._spread)[self.of_gaps]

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
        # Rounding wipes out the last bits, in which the same column in other units differs.
        return np.round((raw - self._mean) / self._spread, 8)

    def fill(self, points: np.ndarray, rng: np.random.Generator | None = None) -> np.ndarray:
        """Replace each gap by its regression on the rest of the row; with `rng`, by a draw around that."""
        # A block stays in the processor's cache. Not `in_blocks`, whose threads would race for the draws.
        if len(points) > BLOCK_ROWS:
            blocks = np.split(points, range(BLOCK_ROWS, len(points), BLOCK_ROWS))
            return np.vstack([self.fill(block, rng) for block in blocks])
        gaps, filled = np.isnan(points), np.nan_to_num(points)
        for coordinate in np.tile(np.flatnonzero(gaps.any(axis=0)), 6):  # Gauss–Seidel, or Gibbs, sweeps
            rows, links = np.flatnonzero(gaps[:, coordinate]), self._precision[coordinate]
            filled[rows, coordinate] -= filled[rows] @ links / links[coordinate]
            if rng is not None and self._spread[coordinate] < np.inf:
                filled[rows, coordinate] += rng.normal(size=len(rows)) / np.sqrt(links[coordinate])
        return filled

    def _raw(self, codes: np.ndarray) -> np.ndarray:
        return np.column_stack([coordinate(codes[:, coordinate.column]) for coordinate in self.coordinates])


def precision(centred: np.ndarray) -> np.ndarray:
    """The inverse of a shrunken covariance, which exists however few the rows."""
    covariance = ledoit_wolf(centred, assume_centered=True)[0] if len(centred) > 1 else 0.0
    return np.linalg.inv(covariance + LEAST_VARIANCE * np.eye(centred.shape[1]))


def _number(column: int, known: np.ndarray) -> Number:
    if len(known) == 0:
        return Number(column, 0.0, 0.0)
    low, high = known.min(), known.max()
    bottom, top = np.quantile(known, 0.01, method="higher"), np.quantile(known, 0.99, method="lower")
    if top > bottom:
        low, high = max(low, bottom - (top - bottom) / 4), min(high, top + (top - bottom) / 4)
    values = np.clip(known, low, high) - min(low, 0)
    centred = (values - values.mean()) / ((high - low) or 1)
    if np.mean(centred**3) <= SKEWED * centred.std() ** 3 or low == high:
        return Number(column, low, high)
    return Number(column, low, high, 0.1 * float(np.median(values[values > 0])) - min(low, 0))


def _categories(column: int, known: np.ndarray) -> list[Category]:
    codes, counts = np.unique(known, return_counts=True)
    kept = codes[:1] if len(codes) == 2 else codes[counts >= min(LEAST_CATEGORY, counts.max(initial=0))]
    return [Category(column, code) for code in kept] or [Category(column, 0.0)]


def _gaps_tell(gaps: np.ndarray, payoff: np.ndarray) -> bool:
    """A score test: does some action do better, against the others, on the rows with a gap?"""
    if min(gaps.sum(), (~gaps).sum()) < 5:
        return False
    advantage = payoff - payoff.mean(axis=1, keepdims=True)
    products = (advantage - advantage.mean(axis=0)) * (gaps - gaps.mean())[:, None]
    noise = (products**2).sum(axis=0)
    return bool((products.sum(axis=0) ** 2 > chi2.isf(TELLING / payoff.shape[1], 1) * noise).any())
