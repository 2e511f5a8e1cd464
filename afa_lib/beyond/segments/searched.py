"""Segments from a search of Raj and Ravindran, which leaves their boundaries to a clusterer."""

from collections.abc import Callable

import numpy as np

from afa_lib.beyond.segments.assignment import Assignment
from afa_lib.beyond.segments.expected_payoffs import fit_expected_payoffs
from afa_lib.beyond.segments.learning import fold_regressions
from afa_lib.beyond.segments.limits import Resources
from afa_lib.beyond.segments.prototypes import imitate
from afa_lib.beyond.segments.training import TrainingRows
from afa_lib.preprocessing import count_levels, one_hot
from afa_lib.utility.search import SearchResult


class SearchedClusters:
    """The clusterer at which a search ended. It takes the coordinates or, without `scale`, the values."""

    def __init__(
        self, training: TrainingRows, search: Callable[[np.ndarray], SearchResult], scale: bool
    ) -> None:
        self._scale = scale
        self._categorical = training.coordinates.categorical
        self._levels = count_levels(training.codes, self._categorical)
        self.result = search(self._input(training.codes, training.points))

    def assign(self, codes: np.ndarray, points: np.ndarray) -> np.ndarray:
        return self.result.clustering.assign(self._input(codes, points))

    def assignment(
        self, training: TrainingRows, bounds: np.ndarray, resources: Resources, rng: np.random.Generator
    ) -> Assignment:
        """Prototypes imitate the clusters, since gaps and limits need them."""
        actions = self.result.actions
        partition = imitate(training.points, self.result.clustering.labels, actions)
        table = None
        if training.payoff is not None:
            regressions = fold_regressions(training)
            table, _ = fit_expected_payoffs(
                training, regressions, [partition] * (len(regressions) + 1), bounds, rng
            )
            actions = resources.offered(actions, training.payoff, len(actions))
        return Assignment(training.coordinates, partition, actions, table, clusterer=self.assign)

    def _input(self, codes: np.ndarray, points: np.ndarray) -> np.ndarray:
        return points if self._scale else one_hot(codes, self._categorical, self._levels)[0]
