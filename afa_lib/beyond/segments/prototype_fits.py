"""Four ways to fit prototypes. The descent finds the nearest peak, so they differ in where they start."""

from collections.abc import Iterator

import numpy as np

from afa_lib.beyond.segments.prototypes import SMOOTHING, Prototypes, Stage, descend
from afa_lib.beyond.segments.relevance import relevance
from afa_lib.clustering.lloyd import Tiles, cluster_means, lloyd
from afa_lib.utility.decisions import Rule, best_action

ROUGH = Stage(penalty=1.0, power=0.0, concave=False, steps=20)
SMOOTH = Stage(penalty=0.7, power=0.5, concave=False, steps=30)
SHARP = Stage(penalty=0.4, power=1.0, concave=True, steps=35)

SPARE_PROTOTYPES = 3
START_ROWS = 400


def fit_prototypes(
    points: np.ndarray, payoff: np.ndarray, k: int, rule: Rule, rng: np.random.Generator
) -> Iterator[Prototypes]:
    """Simplest first: one prototype per action, then several; each with smooth, then sharp boundaries."""
    relevant = relevance(points, payoff)
    actions = _useful_actions(payoff, k)
    # Under one-to-one matching no action can have a second prototype.
    for count in (len(actions), k + SPARE_PROTOTYPES) if rule is best_action else (len(actions),):
        fit = _from_k_means(points, payoff, actions, count, relevant, rng)
        fit = descend(fit, points, payoff, relevant, ROUGH if count == len(actions) else SMOOTH)
        fit = _pruned(_settled(fit, points, payoff, rule), points, payoff, k)
        for stage in (SMOOTH, SHARP):
            fit = descend(fit, points, payoff, relevant, stage)
            yield _settled(fit, points, payoff, rule)


def _useful_actions(payoff: np.ndarray, k: int) -> np.ndarray:
    """Up to `k` actions, each adding the most to what those before it can earn, and then the hedges."""
    ranked = np.argsort(-payoff.sum(axis=0), kind="stable")
    actions = [ranked[0]]
    while len(actions) < k:
        added = np.maximum(payoff - payoff[:, actions].max(axis=1, keepdims=True), 0).sum(axis=0)
        # A hedge is best for no row in hindsight, yet may be best for a segment of mixed rows.
        hedges = [action for action in ranked if (payoff[:, [action]] > payoff[:, actions]).any(axis=0).all()]
        if not hedges:
            break
        actions.append(added.argmax() if added.any() else hedges[0])
    return np.array(actions)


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


def _settled(fit: Prototypes, points: np.ndarray, payoff: np.ndarray, rule: Rule) -> Prototypes:
    """Drop idle coordinates and prototypes without rows, and choose the actions anew."""
    fit = fit._replace(slopes=fit.slopes * (fit.weights() > SMOOTHING / 3))
    used, labels = np.unique(fit.nearest(points), return_inverse=True)
    return fit.keep(used)._replace(actions=rule(_totals(payoff, labels)))


def _totals(payoff: np.ndarray, labels: np.ndarray) -> np.ndarray:
    means, counts = cluster_means(payoff, labels, labels.max() + 1)
    return means * counts
