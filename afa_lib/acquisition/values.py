"""What a missing cell might hold: a few values per column, and each candidate's chance of each."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from afa_lib.acquisition.state import Cells, State
from afa_lib.clustering.compiled import kernel

N_BINS = 10
N_DRAWS = 20


class Outcomes(NamedTuple):
    values: np.ndarray  # columns × outcomes
    chances: np.ndarray  # candidates × outcomes


ValueModel = Callable[[np.ndarray, State, Cells, np.random.Generator], Outcomes]


def naive_bayes(X: np.ndarray, state: State, cells: Cells, rng: np.random.Generator) -> Outcomes:
    """P(bin | the row's known bins), with Laplace smoothing and counts from known cells only."""
    if state.n_bins:
        bins = np.where(np.isnan(X), -1, X).astype(np.int64)
        values = np.tile(np.arange(float(state.n_bins)), (X.shape[1], 1))
        n_levels = np.full(X.shape[1], state.n_bins)
    else:
        bins, values, n_levels = _discretise(X, state.categorical)
    return Outcomes(values, _posterior(bins, n_levels, values.shape[1], *map(np.array, cells)))


def monte_carlo(X: np.ndarray, state: State, cells: Cells, rng: np.random.Generator) -> Outcomes:
    """No bins: draw known values of the column, and weigh them by the row's other cells.

    The weights are naive Bayes for numbers, each other cell being normal around a line in the drawn value.
    """
    known = ~np.isnan(X)
    counts = np.maximum(known.sum(axis=0), 1)
    filled = np.where(known, X, 0.0)
    # Sorting puts the gaps last. One draw from each slice of the sorted values lowers the noise.
    places = (np.arange(N_DRAWS)[:, None] + rng.random((N_DRAWS, len(counts)))) / N_DRAWS * counts
    values = np.nan_to_num(np.take_along_axis(np.sort(X, axis=0), places.astype(int), axis=0))
    mean = filled.sum(axis=0) / counts
    deviations = np.where(known & ~state.categorical, filled - mean, 0.0)
    spread = np.maximum(np.sqrt((deviations**2).sum(axis=0) / counts), 1e-12)
    z = deviations / spread
    squares = np.einsum("ij,il->jl", z**2, known) + 2  # shrinks a correlation seen in few rows
    correlation = np.einsum("ij,il->jl", z, z) / np.sqrt(squares * squares.T)
    slope = (correlation / (1 - correlation**2))[cells.columns]
    pull = (slope * z[cells.rows]).sum(axis=1, keepdims=True)
    precision = (slope * correlation[cells.columns] * known[cells.rows]).sum(axis=1, keepdims=True)
    drawn = np.where(state.categorical, 0, (values - mean) / spread).T[cells.columns]
    log_weights = pull * drawn - precision * drawn**2 / 2
    weights = np.exp(log_weights - log_weights.max(axis=1, keepdims=True))
    return Outcomes(values.T, weights / weights.sum(axis=1, keepdims=True))


def _discretise(X: np.ndarray, categorical: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Equal-width bins over the known cells. An occupied bin stands for the mean of its values."""
    bins = np.full(X.shape, -1)
    means = []
    for column, cells in enumerate(X.T):
        known = ~np.isnan(cells)
        values = cells[known]
        if len(values) == 0:
            means.append(np.zeros(1))
            continue
        edges = np.linspace(values.min(), values.max(), N_BINS + 1)[1:-1]
        numbers = values.astype(int) if categorical[column] else np.digitize(values + 1e-7, edges)
        sizes = np.bincount(numbers)
        bins[known, column] = (np.cumsum(sizes > 0) - 1)[numbers]
        means.append(np.bincount(numbers, values)[sizes > 0] / sizes[sizes > 0])
    n_levels = np.array([len(column) for column in means])
    return bins, np.array([np.resize(column, n_levels.max()) for column in means]), n_levels


@kernel
def _posterior(
    bins: np.ndarray, n_levels: np.ndarray, width: int, rows: np.ndarray, columns: np.ndarray
) -> np.ndarray:
    n_columns = bins.shape[1]
    chances = np.zeros((len(rows), width))
    prior, paired = np.empty(width), np.empty((n_columns, width))
    joint = np.empty((n_columns, width, width))  # other column, its bin, the target's bin
    for target in range(n_columns):
        wanted = np.flatnonzero(columns == target)
        if len(wanted) == 0:
            continue
        prior[:], joint[:] = 1.0, 1.0
        for other in range(n_columns):
            paired[other] = n_levels[other]
        for row in range(len(bins)):
            value = bins[row, target]
            if value >= 0:
                prior[value] += 1
                for other in range(n_columns):
                    if bins[row, other] >= 0:
                        joint[other, bins[row, other], value] += 1
                        paired[other, value] += 1
        prior[n_levels[target] :] = 0.0
        for cell in wanted:
            for value in range(width):
                chances[cell, value] = prior[value]
            seen = 0
            for other in range(n_columns):
                found = bins[rows[cell], other]
                if found >= 0:
                    for value in range(width):
                        chances[cell, value] *= joint[other, found, value] / paired[other, value]
                    seen += 1
                    if seen % 32 == 0:  # long products would underflow
                        _normalise(chances[cell])
            _normalise(chances[cell])
    return chances


@kernel
def _normalise(weights: np.ndarray) -> None:
    total = weights.sum()
    for position in range(len(weights)):
        weights[position] /= total
