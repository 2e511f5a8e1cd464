"""What each action pays on a complete row, as far as the row's segment tells. Gaps and buying rest on it."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from afa_lib.beyond.segments.advantages import advantages
from afa_lib.beyond.segments.evidence import standard_error
from afa_lib.beyond.segments.partition import Partition
from afa_lib.beyond.segments.training import TrainingRows

OPTIMISM = 0.5  # standard errors; about what being the best of a few candidates adds to an out-of-fold figure
SHARPNESSES = 2.0 ** np.arange(-1, 6)  # of the memberships: the spread of the scores that they follow


class SegmentRegression(NamedTuple):
    """The advantages as a linear function of how far a row belongs to each segment."""

    partition: Partition
    factor: float  # for the partition's terms; the larger, the sharper any memberships between 0 and 1
    table: np.ndarray  # segments × actions: the expected advantages

    def memberships(self, terms: np.ndarray) -> np.ndarray:
        return self.partition.memberships(self.factor * terms)

    def predict(self, terms: np.ndarray) -> np.ndarray:
        return self.memberships(terms) @ self.table

    def terms(self, points: np.ndarray) -> np.ndarray:
        """Rows × terms: the linear functions that decide a row's segment."""
        return points @ self.partition.slopes.T + self.partition.intercepts


def fit_segment_regression(
    fits: Sequence[Partition], training: TrainingRows
) -> tuple[SegmentRegression, np.ndarray]:
    """The regression on the last of the `fits`, and the rows' advantages as the folds' fits estimate them.

    `fits` has a partition for each fold, and then one that was fitted to all rows.

    Segments look purer on the rows that they were fitted to than they are. So the sharpness of the
    memberships is chosen out of fold, and the estimates are shrunk towards their mean.
    """
    points = training.points
    advantage = advantages(training.payoff)
    mean = advantage.mean(axis=0)
    # A row whose telling values were filled in says little about its segment.
    importance = fits[-1].weights()
    weights = (1 - np.isnan(training.with_gaps) @ importance / (importance.sum() or 1)) ** 4 + 1e-3

    def fitted_to(rows: Any, partition: Partition, sharpness: float) -> SegmentRegression:
        spread = advantages(partition.scores(points[rows])).std(axis=0).max()
        blank = SegmentRegression(partition, sharpness / (spread or 1), np.empty(0))
        shares = blank.memberships(blank.terms(points[rows]))
        weighted = shares.T * weights[rows]
        gram = weighted @ shares + 1e-3 * np.eye(len(weighted))
        return blank._replace(table=np.linalg.solve(gram, weighted @ (advantage[rows] - mean)))

    estimates = np.empty((len(SHARPNESSES), *advantage.shape))
    for fit, (fitted, held) in zip(fits, training.folds, strict=False):
        for estimate, sharpness in zip(estimates, SHARPNESSES, strict=True):
            regression = fitted_to(fitted, fit, sharpness)
            estimate[held] = regression.predict(regression.terms(points[held]))
    best = (((mean + estimates - advantage) ** 2).sum(axis=2) @ weights).argmin()

    slope = _cautious_slope(estimates[best], advantage - mean, weights, training.groups)
    regression = fitted_to(slice(None), fits[-1], SHARPNESSES[best])
    return regression._replace(table=mean + slope * regression.table), mean + slope * estimates[best]


def _cautious_slope(
    estimated: np.ndarray, true: np.ndarray, weights: np.ndarray, groups: np.ndarray
) -> float:
    """The slope of the true on the estimated values, less `OPTIMISM` standard errors, between 0 and 1."""
    squares = weights * (estimated**2).sum(axis=1)
    products = weights * (estimated * true).sum(axis=1)
    variance = squares.mean() or 1
    slope = products.mean() / variance
    error = standard_error(products - slope * squares, groups) / variance
    return np.clip(slope - OPTIMISM * error, 0, 1)
