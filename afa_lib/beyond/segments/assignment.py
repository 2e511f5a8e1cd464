"""Giving any row its segment, gaps and limits included."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from afa_lib.beyond.segments.cross_validation import Candidate, select
from afa_lib.beyond.segments.expected_payoffs import SegmentRegression, StackedRegression
from afa_lib.beyond.segments.imputation import Imputer
from afa_lib.beyond.segments.limits import allocate, rationed
from afa_lib.beyond.segments.partition import Partition
from afa_lib.beyond.segments.prototypes import imitate
from afa_lib.beyond.segments.training import Training
from afa_lib.preprocessing import count_levels, one_hot
from afa_lib.utility.decisions import Rule
from afa_lib.utility.payoffs import earned
from afa_lib.utility.search import SearchResult


class Assignment:
    """A fitted partition, with the models that gaps and limits need.

    Attributes
    ----------
    actions : per segment, a position among the actions. Under limits, a last segment may be added for the
        rows that they turn away.
    prices : what each action is charged for being scarce.
    rules_decide_gaps : whether a row with gaps follows the rules, or gets the best expected payoff.
    """

    def __init__(self, training: Training, most: np.ndarray) -> None:
        self.coordinates, self.prices = training.coordinates, np.zeros(len(most))
        self.rules_decide_gaps = self.limit_binds = False
        self.imputer: Imputer | None = None
        self._searched: _Searched | None = None
        if training.payoff is not None:
            self._regression = StackedRegression(training)

    def learn(self, training: Training, most: np.ndarray, k: int, rule: Rule, method: str) -> Candidate:
        """Fit rules or prototypes. Returns the winner of the cross-validation."""
        rule(np.zeros((k, len(most))))  # refuses too few actions before any work
        prices = allocate(self._regression.predict(training.points), most).prices
        smoothed = self._regression.smoothed(training) if training.from_log and training.folds else []
        # Charging for a scarce action steers it to the rows that gain most. The charge is lowered if it
        # leaves them too little gain to learn from.
        for part in (1.0, 0.7, 0.35, 0.0):
            charged = [estimates - part * prices for estimates in smoothed]
            found = select(training, training.payoff - part * prices, k, rule, method, charged)
            partition = found.fit()
            if np.isin(np.flatnonzero((prices > 0) & (most > 0)), partition.actions).all():
                break
        self.prices, self.rules_decide_gaps = part * prices, method == "rules"
        self.limit_binds = bool(prices.any())
        self._adopt(partition, found.fold_fits, training, most, k)
        return found

    def search(
        self, training: Training, most: np.ndarray, run: Callable[[np.ndarray], SearchResult], scale: bool
    ) -> SearchResult:
        """Run a search, and describe its clusters by prototypes, which gaps and limits need."""
        categorical = self.coordinates.categorical
        view = partial(_view, scale, categorical, count_levels(training.codes, categorical))
        result = run(view(training.codes, training.points))
        self._searched = _Searched(view, result.clustering.assign)
        partition = imitate(training.points, result.clustering.labels, result.actions)
        self._adopt(partition, [], training, most, len(result.actions))
        return result

    def _adopt(
        self,
        partition: Partition,
        fold_fits: Sequence[Partition],
        training: Training,
        most: np.ndarray,
        k: int,
    ) -> None:
        self.partition, self.actions = partition, partition.actions
        if training.payoff is None:
            return
        regression = SegmentRegression(partition, fold_fits, training)
        self.imputer = Imputer(regression, training)
        self._regression.include(regression.out_of_fold, training.payoff)
        del regression.out_of_fold

        # Rows beyond a limit need a segment to go to: a new one, or else the one that loses least changes.
        free = np.flatnonzero(np.isinf(most))
        if not np.isin(self.actions, free).any():
            totals = (
                np.eye(len(self.actions))[partition.assign(training.codes, training.points)].T
                @ training.payoff
            )
            if len(self.actions) < k:
                self.actions = np.append(self.actions, free[totals.sum(axis=0)[free].argmax()])
            else:
                losses = earned(totals, self.actions)[:, None] - totals[:, free]
                segment, action = np.unravel_index(losses.argmin(), losses.shape)
                self.actions = np.where(np.arange(k) == segment, free[action], self.actions)

    def labels(self, codes: np.ndarray, most: np.ndarray) -> np.ndarray:
        """Each row's segment. A row that gets another action than its segment's joins the nearest with it."""
        with_gaps = self.coordinates.points(codes)
        points, partition, searched = self.coordinates.fill(with_gaps), self.partition, self._searched
        labels = (
            searched.assign(searched.view(codes, points)) if searched else partition.assign(codes, points)
        )
        if self.imputer is None:
            return labels
        actions = self.actions[labels]
        if not self.rules_decide_gaps:
            unsure = partition.needed_gaps(codes, with_gaps)
            actions[unsure] = (self.imputer.expected(with_gaps[unsure]) + self.handicaps()).argmax(axis=1)
        if np.isfinite(most).any():
            actions = rationed(self.expected(codes), actions, self.handicaps(), most)
        moved = self.actions[labels] != actions
        scores = np.full((moved.sum(), len(self.actions)), np.finfo(float).min)
        scores[:, : len(partition.actions)] = partition.scores(points[moved])
        labels[moved] = np.where(self.actions == actions[moved, None], scores, -np.inf).argmax(axis=1)
        return labels

    def expected(self, codes: np.ndarray) -> np.ndarray:
        """Rows × actions: the expected payoffs."""
        if self.imputer is None:
            raise ValueError("The model was fitted to a function of a cluster. Fit it to a payoff per row.")
        with_gaps = self.coordinates.points(codes)
        return self._regression.predict(self.coordinates.fill(with_gaps), self.imputer.expected(with_gaps))

    def handicaps(self) -> np.ndarray:
        """What to add to each action's payoff: less the price of its limit, or −∞ if no segment has it."""
        return np.where(np.isin(np.arange(len(self.prices)), self.actions), -self.prices, -np.inf)


class _Searched(NamedTuple):
    """A search's clusterer, and the coordinates that it works in."""

    view: Callable[[np.ndarray, np.ndarray], np.ndarray]  # of codes and points
    assign: Callable[[np.ndarray], np.ndarray]


def _view(
    scale: bool, categorical: np.ndarray, levels: np.ndarray, codes: np.ndarray, points: np.ndarray
) -> np.ndarray:
    return points if scale else one_hot(codes, categorical, levels)[0]
