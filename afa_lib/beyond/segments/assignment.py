"""Giving any row its segment, gaps and limits included."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from afa_lib.beyond.segments.coordinates import Coordinates
from afa_lib.beyond.segments.expected_payoffs import StackedRegression
from afa_lib.beyond.segments.imputation import Imputer
from afa_lib.beyond.segments.limits import rationed
from afa_lib.beyond.segments.partition import Partition
from afa_lib.preprocessing import one_hot


@dataclass(frozen=True)
class SearchedClusters:
    """The clusterer at which a search ended. With `levels`, it takes the values as they are, not scaled."""

    assign: Callable[[np.ndarray], np.ndarray]
    categorical: np.ndarray
    levels: np.ndarray | None

    def labels(self, codes: np.ndarray, points: np.ndarray) -> np.ndarray:
        if self.levels is None:
            return self.assign(points)
        return self.assign(one_hot(codes, self.categorical, self.levels)[0])


@dataclass(frozen=True)
class Assignment:
    """A fitted partition, with the models that gaps and limits need.

    Attributes
    ----------
    actions : per segment, a position among the actions. Under limits, segments may be added for the
        rows that they turn away.
    shadow_prices : what each action is charged for being scarce; infinite if no segment has it.
    imputer, regression : the expected payoffs; None if a function valued whole clusters.
    rules_decide_gaps : whether the rules alone decide. Otherwise a row with gaps gets the best expected
        payoff, and the spare places under a limit go to the next best rows.
    searched : after a search, its clusterer, which the partition only imitates.
    """

    coordinates: Coordinates
    partition: Partition
    actions: np.ndarray
    shadow_prices: np.ndarray
    imputer: Imputer | None = None
    regression: StackedRegression | None = None
    rules_decide_gaps: bool = False
    searched: SearchedClusters | None = None

    def labels(self, codes: np.ndarray, capacities: np.ndarray) -> np.ndarray:
        """Each row's segment. A row that gets another action than its segment's joins the nearest with it."""
        with_gaps = self.coordinates.points(codes)
        if self.searched:
            labels = self.searched.labels(codes, self.coordinates.fill(with_gaps))
        else:  # right wherever the gaps do not matter; the other rows follow below
            labels = self.partition.assign(codes, np.where(np.isnan(with_gaps), 0, with_gaps))
        if self.imputer is None:
            return labels

        actions = self.actions[labels]
        if not self.rules_decide_gaps:
            unsure = self.partition.needed_gaps(codes, with_gaps)
            chances, expected = self.imputer.chances_and_expected(with_gaps[unsure])
            actions[unsure] = (expected - self.shadow_prices).argmax(axis=1)
            if not self.searched:
                with_action = self.actions[: chances.shape[1]] == actions[unsure, None]
                labels[unsure] = np.where(with_action, chances.round(9), -1).argmax(axis=1)
        if np.isfinite(capacities).any():
            expected = self.expected(codes)
            if self.rules_decide_gaps:
                expected[~self._allowed_by_rules(actions, capacities)] = -np.inf
            actions = rationed(expected, actions, self.shadow_prices, capacities)

        moved = self.actions[labels] != actions
        nearness = np.full((moved.sum(), len(self.actions)), np.finfo(float).min)
        nearness[:, : len(self.partition.actions)] = self.partition.scores(
            self.coordinates.fill(with_gaps[moved])
        )
        labels[moved] = np.where(self.actions == actions[moved, None], nearness, -np.inf).argmax(axis=1)
        return labels

    def _allowed_by_rules(self, wanted: np.ndarray, capacities: np.ndarray) -> np.ndarray:
        """Rows × actions. A row leaves its rule's action only when a limit turns it away."""
        for_the_rest = np.isinf(capacities)
        for_the_rest[self.actions[len(self.partition.actions) :]] = True
        allowed = np.outer(np.isfinite(capacities[wanted]), for_the_rest)
        allowed[np.arange(len(wanted)), wanted] = True
        return allowed

    def keeping_chances(self, codes: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """The chance that each row would keep its segment's action if its gaps were filled in."""
        points, chances = self.coordinates.points(codes), np.ones(len(codes))
        unsure = np.flatnonzero(self.partition.needed_gaps(codes, points))
        if self.imputer and len(unsure):
            actions = self.actions[labels[unsure]]
            for rows, weights, terms in self.imputer.by_donor(points[unsure]):
                once_filled = self.actions[self.partition.memberships(terms[..., :-1]).argmax(axis=-1)]
                chances[unsure[rows]] = (weights * (once_filled == actions[rows, None])).sum(axis=1)
        return chances

    def expected(self, codes: np.ndarray) -> np.ndarray:
        """Rows × actions: the expected payoffs."""
        if self.imputer is None or self.regression is None:
            raise ValueError("The model was fitted to a function of a cluster. Fit it to a payoff per row.")
        with_gaps = self.coordinates.points(codes)
        return self.regression.predict(self.coordinates.fill(with_gaps), self.imputer.expected(with_gaps))
