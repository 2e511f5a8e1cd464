"""Two estimates of what each action pays on a complete row: from its segment, and by general regression."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.optimize import nnls
from sklearn.ensemble import ExtraTreesRegressor, RandomForestRegressor
from sklearn.linear_model import Ridge, RidgeCV

from afa_lib.beyond.segments.partition import Partition
from afa_lib.beyond.segments.propensities import ROWS_PER_TREE
from afa_lib.beyond.segments.single_effects import SingleEffects
from afa_lib.beyond.segments.training import Training
from afa_lib.utility.payoffs import advantages

OPTIMISM = 0.5  # standard errors; about what being the best of a few candidates adds to an out-of-fold figure
TREES_PER_FOLD = 10
LEAST_WEIGHT = 0.01  # in a blend, so that a weak signal still puts the rows in an order
MOST_LEAVES = 500  # of a tree
LOG_TREES, LOG_DEPTH = 30, 4
LEVEL_WEIGHT = 0.25  # of a row's mean payoff beside its advantages, so that trees split mainly for those


class SegmentRegression:
    """The advantages as a linear function of a row's memberships m, and of m times the size of its stake.

    That size is a ridge regression's estimate, and is the last of a row's terms. Segments look purer on the
    rows that they were fitted to than they are. So the sharpness of the memberships is chosen out of fold,
    and the estimates are shrunk towards their mean by the slope of the true on the out-of-fold advantages.
    """

    def __init__(self, partition: Partition, fold_fits: Sequence[Partition], training: Training) -> None:
        self.partition, points, advantage = partition, training.points, advantages(training.payoff)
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
        folds = [(fit, ~held, held) for fit, held in zip(fold_fits, training.folds, strict=False)]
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
        error = np.linalg.norm(np.bincount(training.cases, products - slope * squares)) / (squares.sum() or 1)
        slope = np.clip(slope - OPTIMISM * error, 0, 1)
        self.out_of_fold = mean + slope * centred
        self.table = slope * solved(partition, sharpnesses[place], everything)[1][sized]
        self.table[: len(partition.actions)] += (1 - slope) * mean
        self.slopes = np.column_stack([sharpnesses[place] * partition.slopes.T, sized * size])
        self.intercepts = np.append(sharpnesses[place] * partition.intercepts, 0)

    def terms(self, points: np.ndarray) -> np.ndarray:
        return points @ self.slopes + self.intercepts

    def predict(self, terms: np.ndarray) -> np.ndarray:
        shares = self.partition.memberships(terms[..., :-1])
        return np.concatenate([shares, shares * terms[..., -1:]], axis=-1) @ self.table


class StackedRegression:
    """The payoffs as a blend of a ridge regression and a random forest, each the mean of its folds' fits.

    It orders the rows within a segment, which a call list and a limit need. The weights of the blend are
    fitted to out-of-fold estimates (stacking), for the rows' means and for the advantages apart.
    """

    def __init__(self, training: Training) -> None:
        self._mean = training.payoff.mean(axis=0)
        self._unit = np.abs(training.payoff - self._mean).max() or 1.0
        points, target = training.points, self._target(training)
        self._models, self._out_of_fold = [], np.zeros((2, *target.shape))
        for fold, held in enumerate(training.folds):
            self._models.append(models := _fitted(training, target, ~held, fold))
            self._out_of_fold[:, held] = self._estimates(models, points[held])
        self._level = _blend(self._out_of_fold.mean(axis=2), target.mean(axis=1)) / LEVEL_WEIGHT
        self._weights = np.append(_blend(advantages(self._out_of_fold), advantages(target)), 0)

    def smoothed(self, training: Training) -> list[np.ndarray]:
        """The two models' mean estimate, from the fit without each fold, and last from a fit to all rows."""
        fits = [*self._models, _fitted(training, self._target(training), slice(None), len(self._models))]
        return [self._mean + self._unit * self._estimates(fit, training.points).mean(axis=0) for fit in fits]

    def include(self, out_of_fold: np.ndarray, payoff: np.ndarray) -> None:
        """Add the segments' estimates of the advantages to the blend."""
        target, third = (advantages((table - self._mean) / self._unit) for table in (payoff, out_of_fold))
        self._weights = _blend(np.concatenate([advantages(self._out_of_fold), third[None]]), target)
        del self._out_of_fold

    def predict(self, points: np.ndarray, from_segments: np.ndarray | float = 0.0) -> np.ndarray:
        estimates = np.zeros((3, len(points), len(self._mean)))
        for models in self._models:
            estimates[:2] += self._estimates(models, points) / len(self._models)
        estimates[2] = (from_segments - self._mean) / self._unit
        level = self._level @ estimates[:2].mean(axis=2)
        return self._mean + self._unit * (
            level[:, None] + np.tensordot(self._weights, advantages(estimates), 1)
        )

    def _target(self, training: Training) -> np.ndarray:
        centred = (training.payoff - self._mean) / self._unit
        return np.round(advantages(centred) + LEVEL_WEIGHT * centred.mean(axis=1, keepdims=True), 9)

    @staticmethod
    def _estimates(models: list[Any], points: np.ndarray) -> np.ndarray:
        return np.array([model.predict(points).reshape(len(points), -1) for model in models])


def _fitted(training: Training, target: np.ndarray, rows: Any, number: int) -> list[Any]:
    """A smooth model and a forest. A log's payoffs are mostly noise, and need stiffer ones."""
    points, shared = training.points[rows], {"max_features": 0.5, "random_state": training.seed + number}
    if training.from_log:
        drawn = min(len(points), ROWS_PER_TREE)
        sizes = {"max_depth": LOG_DEPTH, "min_samples_leaf": round(drawn**0.5), "max_samples": drawn}
        smooth, forest = SingleEffects(), RandomForestRegressor(LOG_TREES, **sizes, **shared)
    else:
        smooth = RidgeCV(np.logspace(0, 5, 6)) if len(points) > 2 else Ridge()
        leaf = max(5, len(training.points) // MOST_LEAVES)
        forest = ExtraTreesRegressor(TREES_PER_FOLD, min_samples_leaf=leaf, **shared)
    flat = target[rows] if target.shape[1] > 1 else target[rows, 0]
    return [smooth.fit(points, target[rows]), forest.fit(points, flat)]


def _blend(estimates: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Non-negative least squares. Weights that add up to less than 1 shrink the blend towards the mean."""
    weights = nnls(estimates.reshape(len(estimates), -1).T, target.ravel())[0]
    weights = np.maximum(weights, LEAST_WEIGHT)
    return weights / max(weights.sum(), 1)
