"""The default policy: buy the cells that most lower a bound on the number of rows in a wrong cluster.

Row i is in a wrong cluster with a chance of at most Σ_{a<b} √(p_ia · p_ib), Bhattacharyya's bound. A cell
multiplies the expected term of clusters a and b by the overlap ∫ √(f_a · f_b) of what they predict for it:
exp(−δ²/8) for Gaussians that lie δ standard deviations apart. See the notebook beyond/default_method.
"""

import math

import numpy as np
import pandas as pd

from afa_lib.acquisition.policies import Policy
from afa_lib.acquisition.state import Cells, State
from afa_lib.beyond.mixture.em import Parameters, Posterior
from afa_lib.beyond.mixture.estimator import FEW_CELLS, MaskedMixture
from afa_lib.beyond.mixture.scale import Scale, dense
from afa_lib.beyond.mixture.search import OUTLYING
from afa_lib.clustering.compiled import kernel

EXPLORATION = 0.1  # the share of the money that may go to barely known columns, whatever the model says
TRIAL = 20  # cells for each cluster, which show what a column is worth
NEGLIGIBLE = 0.005  # a gain that is not worth any money
COPY = 0.99  # the correlation from which one column repeats another
SCORED_CELLS = 200_000  # a table up to this size is scored whole


def doubtful_rows(state: State, size: int | None, rng: np.random.Generator) -> Cells:
    """Every cell for sale in at least `size` rows, drawn with a preference for doubtful, cheap ones."""
    rows = np.flatnonzero(state.for_sale.any(axis=1))
    wanted = len(rows) if size is None else max(size, SCORED_CELLS // state.X.shape[1])
    if wanted < len(rows):
        # A draw and not the top: rows that stay in doubt whatever is bought must not crowd out the others.
        wait = rng.exponential(size=len(rows)) / (_mixture(state).doubt_[rows] ** 2 + 1e-12)
        if state.costs.strides[0]:
            wait *= (state.costs.min(axis=1, where=state.for_sale, initial=np.inf)[rows] + state.row_fee) ** 2
        rows = np.sort(rows[np.argpartition(wait, wanted)[:wanted]])
    places, columns = np.nonzero(state.for_sale[rows])
    return Cells(rows[places], columns)


def information_gains(
    state: State, cells: Cells, rng: np.random.Generator, exploration: float = EXPLORATION, trial: int = TRIAL
) -> np.ndarray:
    """The fall of the bound that each cell should bring, averaged over the clustering and its rivals.

    A row's later cells are valued given its earlier ones. The cells chosen for `exploration` get the gain
    that puts them in their place in the ranking.
    """
    mixture = _mixture(state)
    rows, places = np.unique(cells.rows, return_inverse=True)
    codes, prices = state.X[rows], np.full((len(rows), state.X.shape[1]), np.inf)
    prices[places, cells.columns] = state.costs[cells.rows, cells.columns]
    _withdraw_copies(prices, codes, mixture)
    gains = np.zeros(prices.shape)
    for chance, model, posterior in mixture.hypotheses(codes, rows):
        gains += chance * _falls(prices, mixture.scale_, model, posterior)
    if exploration:
        _explore(gains, prices, mixture, exploration, trial, rng)
    return gains[places, cells.columns]


INFORMATION = Policy(
    information_gains, doubtful_rows, alpha=3, negligible=NEGLIGIBLE, model_class=MaskedMixture
)


def _withdraw_copies(prices: np.ndarray, codes: np.ndarray, mixture: MaskedMixture) -> None:
    """Of columns that repeat each other, a row needs only the cheapest, or none if it has one.

    The others' prices become infinite. A few factors could not hold every such pair.
    """
    for a, b in _copies(mixture):
        prices[~np.isnan(codes[:, b]) | (prices[:, b] < prices[:, a]), a] = np.inf
        prices[np.isfinite(prices[:, a]) | ~np.isnan(codes[:, a]), b] = np.inf


def _copies(mixture: MaskedMixture) -> list[tuple[int, int]]:
    """Pairs of columns in which each coordinate goes with one of the other's, over enough shared rows."""
    scale, cells = mixture.scale_, mixture.scale_.cells(mixture.sample_.codes)
    points = dense(cells, np.zeros(len(scale.units), dtype=int))
    points[:, ~scale.discrete] = np.clip(points[:, ~scale.discrete], -OUTLYING, OUTLYING)
    correlations = pd.DataFrame(points).corr(min_periods=FEW_CELLS + 1).to_numpy()
    close = np.argwhere(np.triu(np.abs(correlations) > COPY, 1))
    pairs = np.array([pair for pair in close if not _rests_on_one_row(points[:, pair])], dtype=int)
    found, matches = np.unique(scale.columns[pairs.reshape(-1, 2)], axis=0, return_counts=True)
    sizes = np.diff(scale.starts)
    return [(a, b) for (a, b), n in zip(found, matches, strict=True) if a != b and n >= max(sizes[[a, b]])]


def _rests_on_one_row(pair: np.ndarray) -> bool:
    """Two rare flags that are set in the same row agree by chance."""
    shared = pair[~np.isnan(pair).any(axis=1), 0]
    squares = (shared - shared.mean()) ** 2
    return 3 * squares.max() >= squares.sum()


def _explore(
    gains: np.ndarray,
    prices: np.ndarray,
    mixture: MaskedMixture,
    share: float,
    trial: int,
    rng: np.random.Generator,
) -> None:
    """Spread the trial cells of barely known columns through the ranking, for `share` of its cost.

    A model takes such a column for useless only because it has seen little of it. Once no other cell is
    worth buying, the rest of the trial is. A trial ends at `trial` cells for each cluster, or half the rows.
    """
    offered = np.isfinite(prices)
    order = rng.permutation(len(prices))  # the same for all columns, so that their values meet in a row
    counts = np.empty(prices.shape)
    counts[order] = mixture.n_known_ + np.cumsum(offered[order], axis=0)
    enough = min(trial * mixture.n_clusters, len(mixture.labels_) / 2)
    rows, columns = np.nonzero(offered & (prices > 0) & (counts <= enough))
    count, price = counts[rows, columns], prices[rows, columns]
    # A mean's variance of 1/n falls by 1/n² with the next cell.
    queue = np.lexsort((rng.random(len(rows)), count**2 * price))
    rows, columns, count, price = rows[queue], columns[queue], count[queue], price[queue]

    worthwhile = (gains > NEGLIGIBLE) & (prices > 0)
    rates = gains[worthwhile] / prices[worthwhile]
    ranking = np.argsort(-rates)
    place = np.searchsorted(np.cumsum(prices[worthwhile][ranking]), np.cumsum(price) * (1 - share) / share)
    placed = np.append(rates[ranking], 0)[place] * price
    least = NEGLIGIBLE * (1 + 0.01 / count)
    gains[rows, columns] = np.maximum.reduce([gains[rows, columns], placed, least])


@kernel
def _falls(prices: np.ndarray, scale: Scale, model: Parameters, posterior: Posterior) -> np.ndarray:
    """Each offered cell's gain. A row's cells are taken in the order of what each brings alone, per price."""
    (n, d), k, q = prices.shape, len(model.shares), model.loadings.shape[1]
    memberships, all_factors, covariances = posterior.memberships, posterior.factors, posterior.covariance
    gains, rates = np.zeros((n, d)), np.empty(d)
    bound, factors, covariance = np.empty((k, k)), np.empty((k, q)), np.empty((q, q))
    scratch = np.empty(k), np.empty(q), np.empty((k, k))
    for i in range(n):
        for j in range(d):
            rates[j] = -1.0
            if prices[i, j] < np.inf:
                _reset(i, memberships, all_factors, covariances, bound, factors, covariance)
                alone = _observe(j, scale, model, bound, factors, covariance, scratch)
                rates[j] = alone / (prices[i, j] + 1e-300)
        _reset(i, memberships, all_factors, covariances, bound, factors, covariance)
        for j in np.argsort(-rates, kind="mergesort"):
            if rates[j] >= 0:
                gains[i, j] = _observe(j, scale, model, bound, factors, covariance, scratch)
    return gains


@kernel
def _reset(
    i: int,
    memberships: np.ndarray,
    all_factors: np.ndarray,
    covariances: np.ndarray,
    bound: np.ndarray,
    factors: np.ndarray,
    covariance: np.ndarray,
) -> None:
    """Row i before any purchase."""
    for a in range(len(bound)):
        for b in range(a):
            bound[a, b] = math.sqrt(memberships[i, a] * memberships[i, b])
    for p in range(len(covariance)):
        for a in range(len(bound)):
            factors[a, p] = all_factors[i, a, p]
        for r in range(len(covariance)):
            covariance[p, r] = covariances[i, p, r]


@kernel
def _observe(
    column: int,
    scale: Scale,
    model: Parameters,
    bound: np.ndarray,
    factors: np.ndarray,
    covariance: np.ndarray,
    scratch: tuple[np.ndarray, np.ndarray, np.ndarray],
) -> float:
    """Lower a row's `bound` as a cell of this column would, and return by how much.

    The row's factors are conditioned on the cell. Only differences between clusters count: any value will do.
    """
    (k, q), (predicted, link, exponents) = factors.shape, scratch
    scales, loadings = model.scales, model.loadings
    exponents[:] = 0.0
    for j in range(scale.starts[column], scale.starts[column + 1]):
        variance = model.noise[j]
        for p in range(q):
            link[p] = 0.0
            for r in range(q):
                link[p] += covariance[p, r] * loadings[j, r]
            variance += link[p] * loadings[j, p]
        for a in range(k):
            predicted[a] = model.means[j, a]
            for p in range(q):
                predicted[a] += loadings[j, p] * factors[a, p]
            for p in range(q):
                factors[a, p] -= link[p] * predicted[a] / variance
            for b in range(a):
                exponents[a, b] += (predicted[a] - predicted[b]) ** 2 / (
                    4 * variance * (scales[a] + scales[b])
                )
        for p in range(q):
            for r in range(q):
                covariance[p, r] -= link[p] * link[r] / variance
    fall, event = 0.0, scale.hurdles[column]
    for a in range(k):
        for b in range(a):
            overlap = math.exp(-exponents[a, b])
            if event >= 0:
                zero_a, zero_b = model.chances[event, a], model.chances[event, b]
                overlap = math.sqrt(zero_a * zero_b) + math.sqrt((1 - zero_a) * (1 - zero_b)) * overlap
            fall += bound[a, b] * max(1 - overlap, 0.0)
            bound[a, b] *= overlap
    return fall


def _mixture(state: State) -> MaskedMixture:
    if not isinstance(state.model, MaskedMixture):
        raise ValueError(f"The policy 'information' needs a MaskedMixture, not {type(state.model).__name__}.")
    return state.model
