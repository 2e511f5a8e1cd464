"""The distribution of a missing value: a few outcomes per column, and each candidate's chance of each."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from afa_lib.acquisition.state import Cells, State
from afa_lib.clustering.compiled import kernel

N_BINS = 10
N_DRAWS = 20
ON_EDGE = 1e-6  # of a bin's width: more than rounding can take from a value that lies on an edge


class Outcomes(NamedTuple):
    """What the candidate cells might hold."""

    values: np.ndarray  # columns × outcomes
    chances: np.ndarray  # candidates × outcomes; each line sums to 1


class Levels(NamedTuple):
    """A table in which each column takes only a few values, its levels."""

    codes: np.ndarray  # rows × columns: each cell's level, or −1 in a gap
    values: np.ndarray  # columns × levels: the value that a level stands for
    counts: np.ndarray  # how many levels each column has; the rest of its line of `values` is padding


ValueModel = Callable[[np.ndarray, State, Cells, np.random.Generator], Outcomes]


def equal_width_bins(X: np.ndarray) -> np.ndarray:
    """Replace each cell by its bin, 0 to 9, of ten that divide its column's range equally.

    A value on an edge goes to the upper bin, in whatever units it comes. Gaps stay gaps.
    """
    low = np.fmin.reduce(X, axis=0)
    span = np.fmax.reduce(X, axis=0) - low
    return np.minimum(np.floor((X - low) / np.where(span > 0, span, 1) * N_BINS + ON_EDGE), N_BINS - 1)


def discretise(X: np.ndarray, state: State) -> Levels:
    """A column's levels are its categories, or the occupied bins of its known cells, each at its mean."""
    if state.n_bins:
        values = np.arange(float(state.n_bins))[None].repeat(X.shape[1], axis=0)
        return Levels(np.fmax(X, -1).astype(np.int64), values, np.full(X.shape[1], state.n_bins))
    bins = np.where(state.categorical, X, equal_width_bins(X))
    codes = np.full(X.shape, -1)
    means = []
    for column, known in enumerate(~np.isnan(X.T)):
        numbers = bins[known, column].astype(int)
        sizes = np.bincount(numbers)
        codes[known, column] = (np.cumsum(sizes > 0) - 1)[numbers]
        sums = np.bincount(numbers, X[known, column])
        means.append(sums[sizes > 0] / sizes[sizes > 0] if known.any() else np.zeros(1))
    counts = np.array([len(column) for column in means])
    return Levels(codes, np.array([np.resize(column, counts.max()) for column in means]), counts)


def naive_bayes(X: np.ndarray, state: State, cells: Cells, rng: np.random.Generator) -> Outcomes:
    """The paper's model of a missing value: naive Bayes on the row's known cells, after `discretise`.

        P(xᵢⱼ = v | row i) ∝ P(xⱼ = v) · Π P(xₗ = xᵢₗ | xⱼ = v),  over the known cells l of row i.

    Each factor is counted from known cells only, with one added to every count (Laplace smoothing).

    Parameters
    ----------
    X : the known cells, in the units in which the outcomes are wanted.
    state : says which columns are categorical, and whether the cells are bin numbers already.
    cells : the candidates.
    rng : unused; every value model takes it.

    References
    ----------
    Vu, Bilenko, Melville and Saar-Tsechansky, "Intelligent Information Acquisition for Improved
    Clustering", section 2.

    Examples
    --------
    >>> from afa_lib import MaskedKMeans
    >>> X = np.array([[0, 0], [1, 1], [4, np.nan], [9, np.nan], [8, 8], [9, 9]])
    >>> model = MaskedKMeans(2, init=X[[0, 5]]).fit(X)
    >>> state = State(X, model, np.zeros(2, bool), for_sale=np.isnan(X), costs=np.ones(X.shape))
    >>> gaps = Cells(*np.nonzero(state.for_sale))
    >>> values, chances = naive_bayes(X, state, gaps, np.random.default_rng(0))
    >>> values[1, chances[1].argmax()].item()  # the likeliest value for row 3, which resembles row 5
    9.0
    """
    codes, values, n_levels = discretise(X, state)
    return Outcomes(values, _posterior(codes, n_levels, values.shape[1], *map(np.array, cells)))


def monte_carlo(X: np.ndarray, state: State, cells: Cells, rng: np.random.Generator) -> Outcomes:
    """A model without bins: importance sampling from the column's known values.

    Twenty values are drawn, one from each twentieth of their order, and all candidates of a column share
    them. A candidate weighs them by Gaussian naive Bayes. In standard units, with rₗ the correlation of
    column l with the candidate's column,

        weight(v) ∝ Π exp(−(xᵢₗ − rₗ v)² / (2 (1 − rₗ²))),  over the known numbers l of row i.

    Parameters
    ----------
    X, state, cells : as for `naive_bayes`.
    rng : draws the values.

    References
    ----------
    Vu et al., section 2, name Monte Carlo estimation and give no details, so this design is ours.

    Examples
    --------
    >>> from afa_lib import MaskedKMeans
    >>> X = np.array([[0, 0], [1, 1], [4, np.nan], [9, np.nan], [8, 8], [9, 9]])
    >>> model = MaskedKMeans(2, init=X[[0, 5]]).fit(X)
    >>> state = State(X, model, np.zeros(2, bool), for_sale=np.isnan(X), costs=np.ones(X.shape))
    >>> gaps = Cells(*np.nonzero(state.for_sale))
    >>> values, chances = monte_carlo(X, state, gaps, np.random.default_rng(0))
    >>> (chances @ values[1]).round().tolist()  # the expected value of each gap
    [3.0, 8.0]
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


@kernel
def _posterior(
    bins: np.ndarray, n_levels: np.ndarray, width: int, rows: np.ndarray, columns: np.ndarray
) -> np.ndarray:
    n_columns = bins.shape[1]
    chances = np.zeros((len(rows), width))
    prior = np.empty(width)
    paired = np.empty((n_columns, width))
    joint = np.empty((n_columns, width, width))  # other column, its bin, the target's bin
    for target in range(n_columns):
        wanted = np.flatnonzero(columns == target)
        if len(wanted) == 0:
            continue
        prior[:] = 1.0
        joint[:] = 1.0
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
