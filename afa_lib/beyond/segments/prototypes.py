"""Prototypes with an action each, and the gradient descent that moves them to where they pay.

The prototype nearest under Σ w (x − c)², given a head start h, is the one with the largest
Σ w c x − ½ Σ w c² + h. That is linear in x, so a prototype is kept as its slopes and its intercept.
The descent finds the nearest peak, so there are four fits, which differ in where they start.
"""

from collections.abc import Iterator
from functools import reduce
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax

from afa_lib.beyond.segments.advantages import segment_actions, useful_actions
from afa_lib.beyond.segments.relevance import relevance
from afa_lib.clustering.lloyd import Tiles, lloyd

SMOOTHING = 0.1  # a coordinate's slopes count as zero well below this size
FINE = 2.0**-20
COARSE = 2.0**-14
SPARE_PROTOTYPES = 3
START_ROWS = 400


class Prototypes(NamedTuple):
    """A `Partition` whose terms are the scores of the prototypes."""

    slopes: np.ndarray  # prototypes × coordinates
    intercepts: np.ndarray
    actions: np.ndarray  # per prototype, a position among the actions

    def scores(self, points: np.ndarray) -> np.ndarray:
        return points @ self.slopes.T + self.intercepts

    def nearest(self, points: np.ndarray) -> np.ndarray:
        return self.scores(points).argmax(axis=1)

    def soft_payoff(self, points: np.ndarray, payoff: np.ndarray, sharpness: float = 1.0) -> np.ndarray:
        """Each row's payoff if it picked its prototype at random, the nearer the likelier."""
        return (softmax(sharpness * self.scores(points), axis=1) * payoff[:, self.actions]).sum(axis=1)

    def keep(self, which: np.ndarray) -> "Prototypes":
        return Prototypes(self.slopes[which], self.intercepts[which], self.actions[which])

    def weights(self) -> np.ndarray:
        """How strongly each coordinate tells the prototypes apart."""
        return np.linalg.norm(self.slopes - self.slopes.mean(axis=0), axis=0)

    def assign(self, codes: np.ndarray, points: np.ndarray) -> np.ndarray:
        return self.nearest(points)

    def needed_gaps(self, codes: np.ndarray, with_gaps: np.ndarray) -> np.ndarray:
        return np.isnan(with_gaps[:, self.weights() > 0]).any(axis=1)

    def memberships(self, terms: np.ndarray) -> np.ndarray:
        return softmax(terms, axis=-1)

    def paired_memberships(
        self, first: np.ndarray, second: np.ndarray, weights: np.ndarray, values: np.ndarray
    ) -> np.ndarray:
        # exp(a + b) = exp(a) exp(b) turns the sum over all pairs into matrix products.
        first, second = _exponentials(first), _exponentials(second)
        pairs = weights / (first @ np.ascontiguousarray(second.mT))
        sums = pairs @ (second[..., None] * values[..., None, :]).reshape(*second.shape[:-1], -1)
        return first[..., None] * sums.reshape(*first.shape, -1)

    def deciding_slopes(self, slopes: np.ndarray, chances: np.ndarray) -> np.ndarray:
        return (slopes - slopes @ chances[..., None]) * np.sqrt(chances)[:, None]


def _exponentials(scores: np.ndarray) -> np.ndarray:
    """Up to a factor per row, and never so small that dividing by them overflows."""
    largest = reduce(np.maximum, np.moveaxis(scores, -1, 0))  # several times faster than max on a short axis
    return np.exp(np.maximum(scores - largest[..., None], -600))


class Stage(NamedTuple):
    """One round of descent."""

    penalty: float
    power: float  # 0 maximises the logarithm of the payoff, which is steady; 1 the payoff itself
    concave: bool  # whether the penalty spares large slopes, which allows sharp boundaries
    steps: int


ROUGH = Stage(penalty=1.0, power=0.0, concave=False, steps=20)
SMOOTH = Stage(penalty=0.7, power=0.5, concave=False, steps=30)
SHARP = Stage(penalty=0.4, power=1.0, concave=True, steps=35)


def descend(
    start: Prototypes, points: np.ndarray, payoff: np.ndarray, relevance: np.ndarray, stage: Stage
) -> Prototypes:
    """Raise the payoff under soft memberships, less a penalty on each coordinate used, by L-BFGS.

    With memberships p_ij = softmax_j(score_ij), and row i's payoffs scaled to m_ij between 0 and 1, the
    objective is Σ_i stake_i (Σ_j p_ij m_ij)^power / power, less a group-lasso penalty on the slopes.
    """
    offered = payoff[:, start.actions].T
    stakes = np.ptp(offered, axis=0)
    if not stakes.any():
        return start
    merit = np.ascontiguousarray((offered - offered.min(axis=0)) / np.where(stakes > 0, stakes, 1))
    # The rows' weights add up to their effective number, so the penalty means the same on any table.
    stakes = stakes / stakes.max()
    stakes *= stakes.sum() / (stakes @ stakes)
    design = np.vstack([points.T, np.ones(len(points))])
    charge = stage.penalty / np.sqrt(relevance + 0.1)
    step_size = np.append(np.sqrt(relevance + 0.05), 1)  # relevant coordinates move first

    def loss(flat: np.ndarray) -> tuple[float, np.ndarray]:
        terms = _snapped(flat).reshape(len(merit), -1) * step_size
        scores = terms @ design
        shares = np.exp(scores - scores.max(axis=0))
        shares /= shares.sum(axis=0)
        earned = (shares * merit).sum(axis=0)
        floored = earned + 1e-3
        raised = floored**stage.power
        value = stakes @ (raised / stage.power if stage.power else np.log(floored))
        gradient = (shares * (earned - merit) * (stakes * raised / floored)) @ design.T

        sizes = np.sqrt((terms[:, :-1] ** 2).sum(axis=0) + SMOOTHING**2)
        cost = 2 * np.log1p(sizes) if stage.concave else sizes
        rate = 2 / (1 + sizes) if stage.concave else 1.0
        gradient[:, :-1] += charge * rate / sizes * terms[:, :-1]
        return float(_snapped(charge @ cost - value)), _snapped(gradient * step_size, COARSE).ravel()

    first = _snapped(np.column_stack([start.slopes, start.intercepts]) / step_size).ravel()
    found = minimize(loss, first, jac=True, method="L-BFGS-B", options={"maxiter": stage.steps, "ftol": 1e-5})
    terms = _snapped(found.x).reshape(len(merit), -1) * step_size
    return Prototypes(terms[:, :-1], terms[:, -1], start.actions)


def _snapped(numbers: np.ndarray, grid: float = FINE) -> np.ndarray:
    """Processors differ in the last bits of a matrix product, which L-BFGS would blow up to whole rows."""
    return np.rint(numbers / grid) * grid


def imitate(points: np.ndarray, labels: np.ndarray, actions: np.ndarray) -> Prototypes:
    """Prototypes whose cells come as near as they can to a given clustering."""
    count = len(actions)
    width = points.shape[1]
    blank = Prototypes(np.zeros((count, width)), np.zeros(count), np.arange(count))
    found = descend(blank, points, np.eye(count)[labels], np.ones(width), Stage(0.1, 0.0, False, 30))
    return found._replace(actions=actions)


def fit_prototypes(
    points: np.ndarray,
    payoff: np.ndarray,
    k: int,
    one_to_one: bool,
    least_rows: int,
    rng: np.random.Generator,
) -> Iterator[Prototypes]:
    """Simplest first: one prototype per action, then several; each with smooth, then sharp boundaries."""
    relevant = relevance(points, payoff)
    actions = useful_actions(payoff, k)
    counts = [len(actions)]
    if not one_to_one:  # or no action could have a second prototype
        counts.append(k + SPARE_PROTOTYPES)
    for count in counts:
        fit = _from_k_means(points, payoff, actions, count, relevant, rng)
        fit = descend(fit, points, payoff, relevant, ROUGH if count == len(actions) else SMOOTH)
        fit = _pruned(_settled(fit, points, payoff, one_to_one, least_rows), points, payoff, k)
        for stage in (SMOOTH, SHARP):
            fit = descend(fit, points, payoff, relevant, stage)
            yield _settled(fit, points, payoff, one_to_one, least_rows)


def _from_k_means(
    points: np.ndarray,
    payoff: np.ndarray,
    actions: np.ndarray,
    count: int,
    relevant: np.ndarray,
    rng: np.random.Generator,
) -> Prototypes:
    """Run k-means among the rows that each action suits best, drawn in proportion to their stakes."""
    weights = 4 * relevant**2 / (relevant**2).sum()
    best = payoff.max(axis=1, keepdims=True)
    suited = np.where(payoff[:, actions] == best, best, 0).T + 1e-12 * (best.max() or 1)
    centres = []
    counts = _apportion(np.sqrt(suited.sum(axis=1)), count)
    for stakes, n_centres in zip(suited, counts, strict=True):
        # A systematic sample keeps the mean of a small group, which independent draws would blur.
        marks = (np.arange(START_ROWS) + 0.5) / START_ROWS * stakes.sum()
        rows = points[np.searchsorted(stakes.cumsum(), marks)]
        tiles = Tiles(rows)
        runs = [lloyd(tiles, rng.choice(rows, n_centres), weights, 10) for _ in range(min(n_centres, 3))]
        centres.append(min(runs, key=lambda run: run.inertia).centres)
    stacked = np.vstack(centres)
    return Prototypes(stacked * weights, -0.5 * stacked**2 @ weights, np.repeat(actions, counts))


def _apportion(sizes: np.ndarray, total: int) -> np.ndarray:
    """One each, and the rest of `total` in proportion to `sizes`."""
    counts = np.ones(len(sizes), dtype=int)
    for _ in range(total - len(sizes)):
        counts[(sizes / counts).argmax()] += 1
    return counts


def _pruned(fit: Prototypes, points: np.ndarray, payoff: np.ndarray, k: int) -> Prototypes:
    """Drop the prototype that is missed least until `k` are left."""
    while len(fit.actions) > k:
        fewer = [fit.keep(others) for others in ~np.eye(len(fit.actions), dtype=bool)]
        fit = max(fewer, key=lambda option: option.soft_payoff(points, payoff).sum())
    return fit


def _settled(
    fit: Prototypes, points: np.ndarray, payoff: np.ndarray, one_to_one: bool, least_rows: int
) -> Prototypes:
    """Drop idle coordinates and prototypes with too few rows, and choose the actions anew."""
    fit = fit._replace(slopes=fit.slopes * (fit.weights() > SMOOTHING / 3))
    sizes = np.bincount(fit.nearest(points), minlength=len(fit.actions))
    fit = fit.keep(sizes >= min(least_rows, sizes.max()))
    return fit._replace(actions=segment_actions(fit.nearest(points), len(fit.actions), payoff, one_to_one))
