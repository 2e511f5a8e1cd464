"""What each action pays on a complete row, as far as the row's segment tells. Gaps and buying rest on it."""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
from sklearn.linear_model import Ridge

from afa_lib.beyond.segments.advantages import advantages
from afa_lib.beyond.segments.evidence import standard_error
from afa_lib.beyond.segments.partition import Partition
from afa_lib.beyond.segments.training import TrainingRows

OPTIMISM = 0.5  # standard errors; about what being the best of a few candidates adds to an out-of-fold figure
SHARPNESSES = 2.0 ** np.arange(-1, 6)  # of the memberships: the spread of the scores that they follow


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

    def design(self, terms: np.ndarray) -> np.ndarray:
        shares = self.partition.memberships(terms[..., :-1])
        return np.concatenate([shares, shares * terms[..., -1:]], axis=-1)

    def predict(self, terms: np.ndarray) -> np.ndarray:
        return self.design(terms) @ self.table


def fit_segment_regression(
    partition: Partition, fold_fits: Sequence[Partition], training: TrainingRows
) -> tuple[SegmentRegression, np.ndarray]:
    """The regression, and its out-of-fold estimates of the fitted rows' advantages.

    Segments look purer on the rows that they were fitted to than they are. So the sharpness of the
    memberships is chosen out of fold, and the estimates are shrunk towards their mean.
    """
    points = training.points
    advantage = advantages(training.payoff)
    weights = training.known_share(partition.weights()) ** 4 + 1e-3
    stakes = np.ptp(advantage, axis=1)
    size = Ridge(alpha=points.shape[1]).fit(points, stakes / (stakes.mean() or 1), weights).coef_

    options = list(product(SHARPNESSES, (0 * size, size)))
    estimates = np.empty((len(options), *advantage.shape))
    for fit, (fitted, held) in zip(fold_fits, training.folds, strict=True):
        for estimate, option in zip(estimates, options, strict=True):
            regression = _fitted(fit, *option, points[fitted], advantage[fitted], weights[fitted])
            estimate[held] = regression.predict(regression.terms(points[held]))
    errors = ((estimates - advantage) ** 2).sum(axis=2) @ weights
    errors[1::2] *= 1.02  # the stake's size has to earn its place by explaining a fiftieth of what is left
    best = errors.argmin()

    mean = np.average(advantage, axis=0, weights=weights)
    centred = estimates[best] - mean
    slope = _cautious_slope(centred, advantage - mean, weights, training.groups)
    regression = _fitted(partition, *options[best], points, advantage, weights)
    table = slope * regression.table
    table[: len(partition.actions)] += (1 - slope) * mean
    return regression._replace(table=table), mean + slope * centred


def _fitted(
    partition: Partition,
    sharpness: float,
    size: np.ndarray,
    points: np.ndarray,
    advantage: np.ndarray,
    weights: np.ndarray,
) -> SegmentRegression:
    """By weighted least squares, with a slight ridge. `size` holds the slopes of the stake's size."""
    factor = sharpness / (advantages(partition.scores(points)).std(axis=0).max() or 1)
    slopes = np.column_stack([factor * partition.slopes.T, size])
    blank = SegmentRegression(partition, slopes, np.append(factor * partition.intercepts, 0), np.empty(0))
    design = blank.design(blank.terms(points))
    weighted = design.T * weights
    ridge = np.diag(np.repeat([1e-3, 0.1], len(partition.actions)))
    return blank._replace(table=np.linalg.solve(weighted @ design + ridge, weighted @ advantage))


def _cautious_slope(
    estimated: np.ndarray, true: np.ndarray, weights: np.ndarray, groups: np.ndarray
) -> float:
    """The slope of the true on the estimated values, less `OPTIMISM`, between 0 and 1."""
    squares = weights * (estimated**2).sum(axis=1)
    products = weights * (estimated * true).sum(axis=1)
    variance = squares.mean() or 1
    slope = products.mean() / variance
    error = standard_error(products - slope * squares, groups) / variance
    return np.clip(slope - OPTIMISM * error, 0, 1)
