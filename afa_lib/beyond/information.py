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
from afa_lib.beyond.mixture.distribution import Distribution
from afa_lib.beyond.mixture.em import Parameters, Posterior
from afa_lib.beyond.mixture.estimator import FEW_CELLS, MaskedMixture
from afa_lib.beyond.mixture.scale import dense, indicators
from afa_lib.beyond.mixture.search import OUTLYING
from afa_lib.clustering.compiled import kernel

EXPLORATION = 0.1  # the share of the money that may go to barely known columns, whatever the model expects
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
    state: State, cells: Cells, rng: np.random.Generator, exploration: float = EXPLORATION
) -> np.ndarray:
    """The fall of the bound that each cell should bring, averaged over the clustering and its rivals.

    A row's later cells are valued given its earlier ones. The cells chosen for `exploration` get the gain
    that puts them in their place in the ranking.
    """
    mixture = _mixture(state)
    rows, places = np.unique(cells.rows, return_inverse=True)
    codes = state.X[rows]
    prices = np.full(codes.shape, np.inf)
    prices[places, cells.columns] = state.costs[cells.rows, cells.columns]
    _withdraw_copies(prices, codes, mixture)
    gains = np.zeros(prices.shape)
    for chance, distribution in mixture.hypotheses_:
        gains += chance * _falls(prices, distribution, distribution.posterior(codes, mixture.gaps_[rows]))
    if exploration:
        # A row's fee is shared by its cells.
        fees = state.row_fee / np.maximum(np.isfinite(prices).sum(axis=1, keepdims=True), 1)
        _explore(gains, prices + fees, mixture, exploration, rng)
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
    """Pairs of columns that correlate almost fully. Of two categories, each common value must do so."""
    scale, _, priors, _ = mixture.distribution_
    cells = scale.cells(mixture.sample_.codes)
    numbers = dense(cells, np.zeros(len(scale.units), dtype=int))
    numbers[:, ~scale.discrete] = np.clip(numbers[:, ~scale.discrete], -OUTLYING, OUTLYING)
    flags, events = indicators(cells.outcomes, priors.events[: scale.starts[-1]])
    columns = np.append(scale.columns, scale.event_columns[events])
    sizes = np.bincount(columns)
    enough = mixture.n_known_[columns] > FEW_CELLS
    points = np.hstack([numbers, flags])[:, enough]
    columns = columns[enough]
    correlations = pd.DataFrame(points).corr(min_periods=FEW_CELLS + 1).to_numpy()
    close = np.argwhere((np.abs(correlations) > COPY) & (columns[:, None] < columns))
    pairs = np.array([pair for pair in close if not _rests_on_one_row(points[:, pair])], dtype=int)
    found, matches = np.unique(columns[pairs.reshape(-1, 2)], axis=0, return_counts=True)
    return [(a, b) for (a, b), n in zip(found, matches, strict=True) if n >= max(sizes[[a, b]])]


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
    rng: np.random.Generator,
) -> None:
    """Spread the trial cells of barely known columns through the ranking, for `share` of its cost.

    A model takes such a column for useless only because it has seen little of it. Once no other cell is
    worth buying, the rest of the trial is. A trial ends at `TRIAL` cells for each cluster, or half the rows.
    """
    offered = np.isfinite(prices)
    order = rng.permutation(len(prices))  # the same for all columns, so that their values meet in a row
    counts = np.empty(prices.shape)
    counts[order] = mixture.n_known_ + np.cumsum(offered[order], axis=0)
    enough = min(TRIAL * mixture.n_clusters, len(mixture.labels_) / 2)
    cells = np.flatnonzero(offered & (prices > 0) & (counts <= enough))
    # A mean's variance of 1/n falls by 1/n² with the next cell.
    cells = cells[np.lexsort((rng.random(len(cells)), counts.flat[cells] ** 2 * prices.flat[cells]))]
    price = prices.flat[cells]

    worthwhile = (gains > NEGLIGIBLE) & (prices > 0)
    rates = gains[worthwhile] / prices[worthwhile]
    ranking = np.argsort(-rates)
    place = np.searchsorted(np.cumsum(prices[worthwhile][ranking]), np.cumsum(price) * (1 - share) / share)
    placed = np.append(rates[ranking], 0)[place] * price
    least = NEGLIGIBLE * (1 + 0.01 / counts.flat[cells])
    gains.flat[cells] = np.maximum.reduce([gains.flat[cells], placed, least])


def _falls(prices: np.ndarray, distribution: Distribution, posterior: Posterior) -> np.ndarray:
    """Each offered cell's gain under one grouping.

    For each pair of clusters, a column's overlap is `of_events` + `of_amounts` · the overlap of its
    coordinate. The first sums √(chance in a · chance in b) over the outcomes that have no amount.
    """
    scale, model, _, _ = distribution
    n_rows, n_columns = prices.shape
    k = len(model.shares)
    of_events = np.zeros((n_columns, k, k))
    of_amounts = np.ones(of_events.shape)
    for column, is_hurdle, roots in scale.events(np.sqrt(model.chances)):
        overlaps = np.einsum("la,lb->lab", roots, roots)
        of_events[column], of_amounts[column] = overlaps if is_hurdle else (overlaps.sum(axis=0), 0.0)
    coordinates = np.full(n_columns, -1)
    coordinates[scale.columns] = np.arange(len(scale.columns))
    by_column = coordinates, of_events, of_amounts
    as_they_come = np.tile(np.arange(n_columns), (n_rows, 1))
    alone = _falls_in_order(as_they_come, prices, *by_column, model, posterior, False)
    best_first = np.argsort(-alone / (prices + 1e-300), axis=1, kind="stable")
    return _falls_in_order(best_first, prices, *by_column, model, posterior, True)


@kernel
def _falls_in_order(
    order: np.ndarray,
    prices: np.ndarray,
    coordinates: np.ndarray,  # per column, or −1
    of_events: np.ndarray,  # columns × clusters × clusters, like the next
    of_amounts: np.ndarray,
    model: Parameters,
    posterior: Posterior,
    one_by_one: bool,
) -> np.ndarray:
    """How far each offered cell lowers its row's bound: alone, or `one_by_one` in its row's `order`.

    A row's factors are then conditioned on each cell. Only differences between clusters count, so any value
    of the cell will do.
    """
    _, scales, means, loadings, noise, _, _ = model
    memberships = posterior.memberships
    _, k, q = posterior.factors.shape
    falls = np.zeros(prices.shape)
    bound = np.empty((k, k))
    predicted = np.zeros(k)
    link = np.empty(q)  # the covariance of the cell with the factors
    for i in range(len(prices)):
        factors = posterior.factors[i].copy()
        covariance = posterior.covariance[i].copy()
        for a in range(k):
            for b in range(a):
                bound[a, b] = math.sqrt(memberships[i, a] * memberships[i, b])
        for column in order[i]:
            if prices[i, column] == np.inf:
                continue
            j = coordinates[column]
            variance = np.inf
            if j >= 0:
                variance = noise[j]
                for p in range(q):
                    link[p] = 0.0
                    for r in range(q):
                        link[p] += covariance[p, r] * loadings[j, r]
                    variance += link[p] * loadings[j, p]
                for a in range(k):
                    predicted[a] = means[j, a]
                    for p in range(q):
                        predicted[a] += loadings[j, p] * factors[a, p]
            for a in range(k):
                for b in range(a):
                    exponent = (predicted[a] - predicted[b]) ** 2 / (4 * variance * (scales[a] + scales[b]))
                    overlap = of_events[column, a, b]
                    overlap += of_amounts[column, a, b] * math.exp(-exponent)
                    falls[i, column] += bound[a, b] * max(1 - overlap, 0.0)
                    if one_by_one:
                        bound[a, b] *= overlap
            if one_by_one and j >= 0:
                for p in range(q):
                    for a in range(k):
                        factors[a, p] -= link[p] * predicted[a] / variance
                    for r in range(q):
                        covariance[p, r] -= link[p] * link[r] / variance
    return falls


def _mixture(state: State) -> MaskedMixture:
    if not isinstance(state.model, MaskedMixture):
        raise ValueError(f"The policy 'information' needs a MaskedMixture, not {type(state.model).__name__}.")
    return state.model
