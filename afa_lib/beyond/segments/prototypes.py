"""Prototypes with an action each, and the gradient descent that moves them to where they pay.

The prototype nearest under Σ w (x − c)², given a head start h, is the one with the largest
Σ w c x − ½ Σ w c² + h. That is linear in x, so a prototype is kept as its slopes and its intercept.
The descent finds the nearest peak, so it is run from more than one start.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax

from afa_lib.beyond.segments.advantages import segment_actions, useful_actions

SMOOTHING = 0.1  # a coordinate's slopes count as zero well below this size
FINE = 2.0**-20
COARSE = 2.0**-14


class Prototypes(NamedTuple):
    """A `Partition` whose terms are the scores of the prototypes."""

    slopes: np.ndarray  # prototypes × coordinates
    intercepts: np.ndarray
    actions: np.ndarray  # per prototype, a position among the actions

    def scores(self, points: np.ndarray) -> np.ndarray:
        return points @ self.slopes.T + self.intercepts

    def weights(self) -> np.ndarray:
        """How strongly each coordinate tells the prototypes apart."""
        return np.linalg.norm(self.slopes - self.slopes.mean(axis=0), axis=0)

    def assign(self, codes: np.ndarray, points: np.ndarray) -> np.ndarray:
        return self.scores(points).argmax(axis=1)

    def needed_gaps(self, codes: np.ndarray, with_gaps: np.ndarray) -> np.ndarray:
        return np.isnan(with_gaps[:, self.weights() > 0]).any(axis=1)

    def memberships(self, terms: np.ndarray) -> np.ndarray:
        return softmax(terms, axis=-1)

    def deciding_slopes(self, slopes: np.ndarray, chances: np.ndarray) -> np.ndarray:
        return (slopes - slopes @ chances[:, None]) * np.sqrt(chances)


class Stage(NamedTuple):
    """One round of descent."""

    penalty: float
    power: float  # 0 maximises the logarithm of the payoff, which is steady; 1 the payoff itself
    concave: bool  # whether the penalty spares large slopes, which allows sharp boundaries
    steps: int


ROUGH = Stage(penalty=1.5, power=0.0, concave=False, steps=20)
SMOOTH = Stage(penalty=1.0, power=0.5, concave=False, steps=30)
SHARP = Stage(penalty=0.6, power=1.0, concave=True, steps=35)


def descend(start: Prototypes, points: np.ndarray, payoff: np.ndarray, stage: Stage) -> Prototypes:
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

    def loss(flat: np.ndarray) -> tuple[float, np.ndarray]:
        terms = _snapped(flat).reshape(len(merit), -1)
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
        gradient[:, :-1] += stage.penalty * rate / sizes * terms[:, :-1]
        return float(_snapped(stage.penalty * cost.sum() - value)), _snapped(gradient, COARSE).ravel()

    first = _snapped(np.column_stack([start.slopes, start.intercepts])).ravel()
    found = minimize(loss, first, jac=True, method="L-BFGS-B", options={"maxiter": stage.steps, "ftol": 1e-5})
    terms = _snapped(found.x).reshape(len(merit), -1)
    return Prototypes(terms[:, :-1], terms[:, -1], start.actions)


def _snapped(numbers: np.ndarray, grid: float = FINE) -> np.ndarray:
    """Processors differ in the last bits of a matrix product, which L-BFGS would blow up to whole rows."""
    return np.rint(numbers / grid) * grid


def imitate(points: np.ndarray, labels: np.ndarray, actions: np.ndarray) -> Prototypes:
    """Prototypes whose cells come as near as they can to a given clustering."""
    members = np.eye(len(actions))[labels]
    return descend(_blank(np.arange(len(actions)), points), points, members, ROUGH)._replace(actions=actions)


def fit_prototypes(
    points: np.ndarray, payoff: np.ndarray, leaves: Prototypes, k: int, one_to_one: bool, least_rows: int
) -> Iterator[Prototypes]:
    """Simplest first: one prototype per action, then one for each of a tree's `leaves`.

    The latter can give an action several separate regions. Each has smooth, then sharp boundaries.
    """
    per_action = descend(_blank(useful_actions(payoff, k), points), points, payoff, ROUGH)
    for fit in per_action, leaves:
        for stage in SMOOTH, SHARP:
            fit = descend(fit, points, payoff, stage)
            yield _settled(fit, points, payoff, one_to_one, least_rows)


def _blank(actions: np.ndarray, points: np.ndarray) -> Prototypes:
    return Prototypes(np.zeros((len(actions), points.shape[1])), np.zeros(len(actions)), actions)


def _settled(
    fit: Prototypes, points: np.ndarray, payoff: np.ndarray, one_to_one: bool, least_rows: int
) -> Prototypes:
    """Drop idle coordinates and prototypes with too few rows, and choose the actions anew."""
    fit = fit._replace(slopes=fit.slopes * (fit.weights() > SMOOTHING / 3))
    scores = fit.scores(points)
    sizes = np.bincount(scores.argmax(axis=1), minlength=len(fit.actions))
    kept = sizes >= min(least_rows, sizes.max())
    actions = segment_actions(scores[:, kept].argmax(axis=1), kept.sum(), payoff, one_to_one)
    return Prototypes(fit.slopes[kept], fit.intercepts[kept], actions)
