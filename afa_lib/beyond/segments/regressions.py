"""General regressions of the payoffs on the coordinates, which know nothing of segments."""

from typing import Any

import numpy as np
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import ExtraTreesRegressor, HistGradientBoostingClassifier, RandomForestRegressor
from sklearn.linear_model import LogisticRegression, Ridge

from afa_lib.beyond.segments.advantages import advantages
from afa_lib.beyond.segments.experiments.propensities import ROWS_PER_TREE
from afa_lib.beyond.segments.single_effects import SingleEffects
from afa_lib.beyond.segments.target_encoding import target_encoded
from afa_lib.beyond.segments.training import TrainingRows

LEVEL_WEIGHT = 0.25  # of a row's mean payoff beside its advantages, so that trees split mainly for those
MOST_LEAVES = 500  # of a tree


class Regressions:
    """A few estimates of each payoff less its action's mean, which are fitted to some of the rows."""

    def __init__(self, training: TrainingRows, rows: np.ndarray, seed: int) -> None:
        centred = (training.payoff - training.payoff.mean(axis=0))[rows]
        self._unit = np.abs(centred).max() or 1.0
        target = np.round(_with_level(centred / self._unit, LEVEL_WEIGHT), 9)  # the same in any currency
        self._encoding, points = target_encoded(training.points[rows], target, training.coordinates.wide)
        self._models: StiffModels | TwoPartModels
        if training.from_log:
            self._models = StiffModels(points, target, seed)
        else:
            self._models = TwoPartModels(points, target, training.payoff[rows].argmax(axis=1), seed)

    def estimates(self, points: np.ndarray) -> np.ndarray:
        """Estimates × rows × actions."""
        estimates = np.array(self._models.estimates(self._encoding(points)))
        return self._unit * _with_level(estimates, 1 / LEVEL_WEIGHT)


class StiffModels:
    """For a log, whose payoffs are mostly noise: a few effects of single columns, and a shallow forest."""

    def __init__(self, points: np.ndarray, target: np.ndarray, seed: int) -> None:
        drawn = min(len(points), ROWS_PER_TREE)
        leaf = round(drawn**0.5)
        forest = RandomForestRegressor(
            20, max_depth=4, min_samples_leaf=leaf, max_samples=drawn, max_features=0.5, random_state=seed
        )
        self._models = [SingleEffects().fit(points, target), forest.fit(points, target)]

    def estimates(self, points: np.ndarray) -> list[np.ndarray]:
        return [model.predict(points) for model in self._models]


class TwoPartModels:
    """For known payoffs: a ridge regression, and two estimates in two parts.

    A payoff is often an event, such as leaving, times an amount, such as the customer's value. One regression
    of their product spends its effort on the few largest amounts. So a classifier gives the chance that a
    row's best action is not the commonest one, and a forest for each of the two cases gives the payoffs.
    The classifier is a logistic regression in one estimate, and boosting in the other.
    """

    def __init__(self, points: np.ndarray, target: np.ndarray, best_actions: np.ndarray, seed: int) -> None:
        unusual = best_actions != np.bincount(best_actions).argmax()
        self._ridge = Ridge(alpha=points.shape[1]).fit(points, target)
        classifiers = [
            LogisticRegression(C=0.3, max_iter=500),
            HistGradientBoostingClassifier(
                learning_rate=0.2,
                max_iter=30,
                max_depth=4,
                max_features=0.5,
                max_bins=63,
                early_stopping=False,
                random_state=seed,
            ),
        ]
        if not unusual.any():
            classifiers = [DummyClassifier()] * 2
        self._classifiers = [classifier.fit(points, unusual) for classifier in classifiers]
        cases = [unusual == case for case in np.unique(unusual)]
        self._forests = [_forest(points[rows], target[rows], seed) for rows in cases]

    def estimates(self, points: np.ndarray) -> list[np.ndarray]:
        shape = len(points), -1
        by_case = np.stack([forest.predict(points).reshape(shape) for forest in self._forests], axis=-1)
        in_two_parts = [
            (by_case * model.predict_proba(points)[:, None]).sum(axis=2) for model in self._classifiers
        ]
        return [self._ridge.predict(points).reshape(shape), *in_two_parts]


def _forest(points: np.ndarray, target: np.ndarray, seed: int) -> Any:
    leaf = max(3, len(points) // MOST_LEAVES)
    forest = ExtraTreesRegressor(6, min_samples_leaf=leaf, max_features=1.0, random_state=seed)
    return forest.fit(points, target if target.shape[1] > 1 else target[:, 0])


def _with_level(payoff: np.ndarray, weight: float) -> np.ndarray:
    """The same advantages, with each row's mean times `weight`."""
    return advantages(payoff) + weight * payoff.mean(axis=-1, keepdims=True)
