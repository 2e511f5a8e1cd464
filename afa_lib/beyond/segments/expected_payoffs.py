"""Two estimates of what each action pays on a complete row: from its segment, and by general regression."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import nnls
from sklearn.ensemble import ExtraTreesRegressor, RandomForestRegressor
from sklearn.linear_model import Ridge, RidgeCV

from afa_lib.beyond.segments.experiments.propensities import ROWS_PER_TREE
from afa_lib.beyond.segments.partition import Partition
from afa_lib.beyond.segments.single_effects import SingleEffects
from afa_lib.beyond.segments.stakes import advantages
from afa_lib.beyond.segments.target_encoding import target_encoded
from afa_lib.beyond.segments.training import Training

OPTIMISM = 0.5  # standard errors; about what being the best of a few candidates adds to an out-of-fold figure
TREES_PER_FOLD = 10
LEAST_WEIGHT = 0.01  # in a blend, so that a weak signal still puts the rows in an order
MOST_LEAVES = 500  # of a tree
LOG_TREES, LOG_DEPTH = 30, 4
LEVEL_WEIGHT = 0.25  # of a row's mean payoff beside its advantages, so that trees split mainly for those


class SegmentRegression(NamedTuple):
    """The advantages as a linear function of a row's memberships m, and of m times the size of its stake.

    That size is a ridge regression's estimate, and is the last of a row's terms.
    """

    partition: Partition
    slopes: np.ndarray  # coordinates × terms
    intercepts: np.ndarray
    table: np.ndarray  # the coefficients of m, then of m times the size; a column per action

    def terms(self, points: np.ndarray) -> np.ndarray:
        return points @ self.slopes + self.intercepts

    def predict(self, terms: np.ndarray) -> np.ndarray:
        shares = self.partition.memberships(terms[..., :-1])
        return np.concatenate([shares, shares * terms[..., -1:]], axis=-1) @ self.table


def fit_segment_regression(
    partition: Partition, fold_fits: Sequence[Partition], training: Training
) -> tuple[SegmentRegression, np.ndarray]:
    """The regression, and its out-of-fold estimates of the fitted rows' advantages.

    Segments look purer on the rows that they were fitted to than they are. So the sharpness of the
    memberships is chosen out of fold, and the estimates are shrunk towards their mean by the slope of the
    true on the out-of-fold advantages.
    """
    points, advantage = training.points, advantages(training.payoff)
    weights = partition.weights()
    trust = (1 - training.gaps @ weights / (weights.sum() or 1)) ** 4 + 1e-3
    stakes = np.ptp(advantage, axis=1)
    size = Ridge(alpha=points.shape[1]).fit(points, stakes / (stakes.mean() or 1), trust).coef_
    sizes, everything = points @ size, slice(None)

    def solved(fit: Partition, sharpness: float, rows: Any) -> tuple[np.ndarray, list[np.ndarray]]:
        """The design of all rows, and its coefficients on `rows`, without and with the stake's size."""
        shares = fit.memberships(sharpness * (points @ fit.slopes.T + fit.intercepts))
        design = np.hstack([shares, shares * sizes[:, None]])
        weighted, count = design[rows].T * trust[rows], shares.shape[1]
        gram, sums = weighted @ design[rows], weighted @ advantage[rows]
        gram += np.diag(np.repeat([1e-3, 0.1], count))
        plain = np.linalg.solve(gram[:count, :count], sums[:count])
        return design, [np.vstack([plain, 0 * plain]), np.linalg.solve(gram, sums)]

    sharpnesses = partition.sharpnesses(points)
    estimates = np.empty((len(sharpnesses), 2, *advantage.shape))
    folds: list[tuple[Partition, Any, Any]] = [
        (fit, ~held, held) for fit, held in zip(fold_fits, training.folds, strict=False)
    ]
    for fit, rows, held in folds or [(partition, everything, everything)]:
        for place, sharpness in enumerate(np.resize(fit.sharpnesses(points), len(sharpnesses))):
            design, tables = solved(fit, sharpness, rows)
            estimates[place][:, held] = [design[held] @ table for table in tables]
    # The stake's size has to earn its place by explaining a fiftieth of what is left.
    errors = ((estimates - advantage) ** 2).sum(axis=3) @ trust * [1, 1.02]
    place, sized = np.unravel_index(errors.argmin(), errors.shape)

    mean = trust @ advantage / trust.sum()
    centred = estimates[place, sized] - mean
    squares, products = (
        trust * (centred**2).sum(axis=1),
        trust * (centred * (advantage - mean)).sum(axis=1),
    )
    slope = products.sum() / (squares.sum() or 1)
    error = np.linalg.norm(np.bincount(training.groups, products - slope * squares)) / (squares.sum() or 1)
    slope = np.clip(slope - OPTIMISM * error, 0, 1)
    out_of_fold = mean + slope * centred
    table = slope * solved(partition, sharpnesses[place], everything)[1][sized]
    table[: len(partition.actions)] += (1 - slope) * mean
    slopes = np.column_stack([sharpnesses[place] * partition.slopes.T, sized * size])
    intercepts = np.append(sharpnesses[place] * partition.intercepts, 0)
    return SegmentRegression(partition, slopes, intercepts, table), out_of_fold


class StackedRegression(NamedTuple):
    """The payoffs as a blend of a smooth model, a forest and the segments.

    It orders the rows within a segment, which a call list and a limit need. The weights of the blend are
    fitted to out-of-fold estimates (stacking), for the rows' means and for the advantages apart.
    """

    models: list[list[Any]]  # for each fold, the encoding, the smooth model and the forest
    mean: np.ndarray  # the models estimate (payoff − mean) / unit
    unit: float
    level_weights: np.ndarray
    advantage_weights: np.ndarray

    def predict(self, points: np.ndarray, from_segments: np.ndarray | float = 0.0) -> np.ndarray:
        estimates = np.zeros((3, len(points), len(self.mean)))
        for models in self.models:
            estimates[:2] += _estimates(models, points) / len(self.models)
        estimates[2] = (from_segments - self.mean) / self.unit
        level = self.level_weights @ estimates[:2].mean(axis=2)
        advantage = np.tensordot(self.advantage_weights, advantages(estimates), 1)
        return self.mean + self.unit * (level[:, None] + advantage)


class FoldRegressions:
    """A smooth model and a forest of the payoffs for each fold, fitted to the rows outside it."""

    def __init__(self, training: Training) -> None:
        self.training, self.mean = training, training.payoff.mean(axis=0)
        self.unit = np.abs(training.payoff - self.mean).max() or 1.0
        centred = (training.payoff - self.mean) / self.unit
        self.target = np.round(advantages(centred) + LEVEL_WEIGHT * centred.mean(axis=1, keepdims=True), 9)
        self.models = [_fitted(training, self.target, ~held, n) for n, held in enumerate(training.folds)]
        self.out_of_fold = np.zeros((2, *self.target.shape))
        for models, held in zip(self.models, training.folds, strict=True):
            self.out_of_fold[:, held] = _estimates(models, training.points[held])

    @cached_property
    def smoothed(self) -> list[np.ndarray]:
        """The two models' mean estimate, from the fit without each fold, and last from a fit to all rows."""
        fits = [*self.models, _fitted(self.training, self.target, slice(None), len(self.models))]
        return [self.mean + self.unit * _estimates(fit, self.training.points).mean(axis=0) for fit in fits]

    def stacked(self, from_segments: np.ndarray | None = None) -> StackedRegression:
        """The best blend of the two models, and of the segments' out-of-fold advantages if given."""
        level_weights = _blend(self.out_of_fold.mean(axis=2), self.target.mean(axis=1)) / LEVEL_WEIGHT
        if from_segments is None:
            weights = np.append(_blend(advantages(self.out_of_fold), advantages(self.target)), 0)
        else:
            estimates = np.stack([*self.out_of_fold, (from_segments - self.mean) / self.unit])
            weights = _blend(advantages(estimates), advantages(self.target))
        return StackedRegression(self.models, self.mean, self.unit, level_weights, weights)


def within(expected: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """Expected payoffs that stay between each action's `low` and `high`.

    A row is first shifted as a whole, since its differences are what decides. The action with the narrowest
    range has the last word.
    """
    for action in np.argsort(low - high, kind="stable"):
        own = expected[:, [action]]
        expected = expected + (np.clip(own, low[action], high[action]) - own)
    return np.clip(expected, low, high)


def _estimates(models: list[Any], points: np.ndarray) -> np.ndarray:
    encoding, smooth, forest = models
    points = encoding(points)
    return np.array([model.predict(points).reshape(len(points), -1) for model in (smooth, forest)])


def _fitted(training: Training, target: np.ndarray, rows: Any, number: int) -> list[Any]:
    """An encoding, a smooth model and a forest. A log's payoffs are mostly noise, and need stiffer ones."""
    encoding, points = target_encoded(training.points[rows], target[rows], training.coordinates.wide)
    shared = {"max_features": 0.5, "random_state": training.seed + number}
    if training.from_log:
        drawn = min(len(points), ROWS_PER_TREE)
        sizes = {"max_depth": LOG_DEPTH, "min_samples_leaf": round(drawn**0.5), "max_samples": drawn}
        smooth, forest = SingleEffects(), RandomForestRegressor(LOG_TREES, **sizes, **shared)
    else:
        smooth = RidgeCV(np.logspace(0, 5, 6)) if len(points) > 2 else Ridge()
        leaf = max(5, len(training.points) // MOST_LEAVES)
        forest = ExtraTreesRegressor(TREES_PER_FOLD, min_samples_leaf=leaf, **shared)
    flat = target[rows] if target.shape[1] > 1 else target[rows, 0]
    return [encoding, smooth.fit(points, target[rows]), forest.fit(points, flat)]


def _blend(estimates: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Non-negative least squares. Weights that add up to less than 1 shrink the blend towards the mean."""
    weights = nnls(estimates.reshape(len(estimates), -1).T, target.ravel())[0]
    weights = np.maximum(weights, LEAST_WEIGHT)
    return weights / max(weights.sum(), 1)
