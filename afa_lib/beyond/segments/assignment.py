"""Giving any row its segment, gaps and limits included."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from afa_lib.beyond.segments.coordinates import Coordinates
from afa_lib.beyond.segments.expected_payoffs import ExpectedPayoffs
from afa_lib.beyond.segments.limits import Resources
from afa_lib.beyond.segments.partition import Partition


class Assignment(NamedTuple):
    """A fitted decision.

    Attributes
    ----------
    partition : the drawn segments. None under scores, where a segment is the rows with one best action.
    actions : per segment, a position among the actions. Segments for the rows that a limit turns away
        follow those of the partition.
    table : gives the expected payoffs; None if a function valued whole clusters.
    rules_decide_gaps : whether the rules alone place a row with gaps. Otherwise its expected payoff does.
    clusterer : after a search, it places the rows, and the partition only imitates it.
    """

    coordinates: Coordinates
    partition: Partition | None
    actions: np.ndarray
    table: ExpectedPayoffs | None
    rules_decide_gaps: bool = False
    clusterer: Callable[[np.ndarray, np.ndarray], np.ndarray] | None = None

    def checked_table(self) -> ExpectedPayoffs:
        if self.table is None:
            raise ValueError("The model was fitted to a function of a cluster. Fit it to a payoff per row.")
        return self.table

    def expected(self, codes: np.ndarray) -> np.ndarray:
        """Rows × actions: the expected payoffs."""
        return self.checked_table()(self.coordinates.points(codes))

    def labels(
        self, codes: np.ndarray, resources: Resources, expected: np.ndarray | None = None
    ) -> np.ndarray:
        """Each row's segment. A row that gets another action than its segment's joins the nearest with it.

        `expected` is these rows' table, if it is at hand.
        """
        if self.partition is None:
            expected = self.expected(codes) if expected is None else expected
            actions = resources.rationed(self._best(expected), expected, self.actions)
            return (actions[:, None] == self.actions).argmax(axis=1)

        with_gaps = self.coordinates.points(codes)
        points = self.coordinates.fill(with_gaps)
        labels = (self.clusterer or self.partition.assign)(codes, points)
        actions = self.actions[labels]
        unsure = self.partition.needed_gaps(codes, with_gaps)
        if self.table and not self.rules_decide_gaps and unsure.any():
            actions[unsure] = self._best(self.table.imputer.expected(with_gaps[unsure]))
        if not resources.suffice_for(actions):
            expected = self.expected(codes) if expected is None else expected
            actions = resources.rationed(actions, expected, self.actions)

        moved = self.actions[labels] != actions
        nearness = np.full((moved.sum(), len(self.actions)), np.finfo(float).min)
        nearness[:, : len(self.partition.actions)] = self.partition.scores(points[moved])
        labels[moved] = np.where(self.actions == actions[moved, None], nearness, -np.inf).argmax(axis=1)
        return labels

    def keeping_chances(self, codes: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """The chance that each row would keep its segment's action if its gaps were filled in."""
        chances = np.ones(len(codes))
        points = self.coordinates.points(codes)
        unsure = np.arange(len(codes))
        if self.partition:
            unsure = unsure[self.partition.needed_gaps(codes, points)]
        if self.table is None or not len(unsure):
            return chances
        imputer = self.table.imputer
        points = points[unsure]
        if not self.partition:  # the gaps are taken to move the table as far as they move the segments' part
            others_part = self.table(points) - imputer.expected(points)
        for rows, weights, terms in imputer.by_donor(points):
            if self.partition:
                once_filled = self.actions[self.partition.memberships(terms).argmax(axis=-1)]
            else:
                once_filled = self._best(others_part[rows, None] + imputer.regression.predict(terms))
            kept = once_filled == self.actions[labels[unsure[rows]], None]
            chances[unsure[rows]] = (weights * kept).sum(axis=1)
        return chances

    def _best(self, expected: np.ndarray) -> np.ndarray:
        return self.actions[expected[..., self.actions].argmax(axis=-1)]
