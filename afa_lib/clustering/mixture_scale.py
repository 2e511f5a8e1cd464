"""The scale on which the mixture sees a table: no units, no wild values, less skew."""

from typing import NamedTuple

import numpy as np

from afa_lib.clustering.compiled import kernel

N_KNOTS = 17
# A column goes up to halfway to its ranks, as its skewness rises from BALANCED to SKEWED.
RANK_WEIGHT, BALANCED, SKEWED = 0.5, 0.6, 1.4
FEW_CELLS = 8  # fewer cannot show that a column is constant, or has just two values
GRID = 2.0**26  # rounding to it wipes out the last bits, in which the same column in other units differs


class Scale(NamedTuple):
    """A rising, piecewise linear map for each column."""

    knots: np.ndarray  # columns × knots; NaN where the column is constant or empty
    heights: np.ndarray
    n_levels: np.ndarray  # 1 for numbers; categories and two-valued columns have more

    @property
    def starts(self) -> np.ndarray:
        """Column j owns the lines `starts[j]:starts[j + 1]` of the model's means."""
        return np.concatenate([[0], np.cumsum(self.n_levels)])

    def apply(self, codes: np.ndarray) -> np.ndarray:
        """A new array, in which constant columns are gaps: they tell no rows apart."""
        cells = np.array(codes, dtype=float, order="C")
        _apply(cells, self.knots, self.heights, self.n_levels)
        return cells


def fit_scale(codes: np.ndarray, n_categories: np.ndarray) -> Scale:
    """Learn the maps from known cells. `n_categories` is 0 for a numeric column."""
    ordered = np.ascontiguousarray(np.sort(codes.T, axis=1))
    knots, heights = np.full((2, len(ordered), N_KNOTS), np.nan)
    n_levels = np.maximum(n_categories, 1)
    _fit(ordered, np.count_nonzero(ordered == ordered, axis=1), n_levels, knots, heights)
    return Scale(knots, heights, n_levels)


@kernel
def _fit(
    ordered: np.ndarray, n_known: np.ndarray, n_levels: np.ndarray, knots: np.ndarray, heights: np.ndarray
) -> None:
    ranks = np.empty(N_KNOTS)
    for j in range(len(ordered)):
        values, n = ordered[j, : n_known[j]], n_known[j]
        if n == 0 or values[0] == values[-1]:
            continue
        n_distinct = 1
        for i in range(1, n):
            n_distinct += values[i] != values[i - 1]
        if n_levels[j] > 1 or (n_distinct == 2 and n >= FEW_CELLS):
            top = n_levels[j] - 1.0 if n_levels[j] > 1 else 1.0
            knots[j, 0], heights[j, 0] = (0.0 if n_levels[j] > 1 else values[0]), 0.0
            for t in range(1, N_KNOTS):
                knots[j, t], heights[j, t] = (top if n_levels[j] > 1 else values[-1]), top
            n_levels[j] = top + 1
            continue
        # A wild value is pulled in to twice the width of the column's bulk beyond it.
        low, high = values[(n + 8) // 16], values[n - 1 - (n + 8) // 16]
        reach = 2 * (high - low) if high > low else np.inf
        for t in range(N_KNOTS):
            value = values[int(t * (n - 1) / (N_KNOTS - 1) + 0.5)]
            ranks[t] = 0
            for i in range(n):
                ranks[t] += (values[i] < value) + 0.5 * (values[i] == value)
            knots[j, t] = min(max(value, low - reach), high + reach)
        for t in range(N_KNOTS):
            heights[j, t] = (knots[j, t] - knots[j, 0]) / (knots[j, -1] - knots[j, 0])
        _standardise(values, knots[j], heights[j])
        _standardise(values, knots[j], ranks)
        skew = abs(_moments(values, knots[j], heights[j])[2])
        weight = RANK_WEIGHT * min(max((skew - BALANCED) / (SKEWED - BALANCED), 0.0), 1.0)
        for t in range(N_KNOTS):
            heights[j, t] += weight * (ranks[t] - heights[j, t])
        _standardise(values, knots[j], heights[j])


@kernel
def _standardise(values: np.ndarray, knots: np.ndarray, heights: np.ndarray) -> None:
    mean, variance, _ = _moments(values, knots, heights)
    for t in range(N_KNOTS):
        heights[t] = (heights[t] - mean) / np.sqrt(variance)


@kernel
def _moments(values: np.ndarray, knots: np.ndarray, heights: np.ndarray) -> tuple[float, float, float]:
    """The mean, variance and mean cube of sorted values after the map."""
    mean = square = cube = 0.0
    t = 1
    for value in values:
        while t < N_KNOTS - 1 and knots[t] < value:
            t += 1
        mapped = _between(value, knots[t - 1], knots[t], heights[t - 1], heights[t])
        mean += mapped / len(values)
        square += mapped * mapped / len(values)
        cube += mapped * mapped * mapped / len(values)
    return mean, square - mean * mean, cube


@kernel
def _between(value: float, left: float, right: float, low: float, high: float) -> float:
    if value >= right:
        return high
    return low + (high - low) * (value - left) / (right - left) if value > left else low


@kernel
def _apply(cells: np.ndarray, knots: np.ndarray, heights: np.ndarray, n_levels: np.ndarray) -> None:
    known = np.empty(cells.shape[1] + 1, dtype=np.int64)
    for i in range(len(cells)):
        n_known = 0
        for j in range(cells.shape[1]):
            known[n_known] = j
            n_known += cells[i, j] == cells[i, j]
        for place in range(n_known):
            j = known[place]
            value, t = cells[i, j], 1
            for inner in range(1, N_KNOTS - 1):
                t += knots[j, inner] < value
            mapped = _between(value, knots[j, t - 1], knots[j, t], heights[j, t - 1], heights[j, t])
            cells[i, j] = np.rint(mapped) if n_levels[j] > 1 else np.rint(mapped * GRID) / GRID
