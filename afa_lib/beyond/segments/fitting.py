"""The two ways to an `Assignment`: learning rules or prototypes, and the search of Raj and Ravindran."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from afa_lib.beyond.segments.assignment import Assignment, SearchedClusters
from afa_lib.beyond.segments.cross_validation import MOST_SMOOTHED, one_action, select
from afa_lib.beyond.segments.expected_payoffs import FoldRegressions, fit_segment_regression
from afa_lib.beyond.segments.imputation import Imputer
from afa_lib.beyond.segments.limits import allocate
from afa_lib.beyond.segments.partition import Partition
from afa_lib.beyond.segments.prototypes import imitate
from afa_lib.beyond.segments.stakes import Shape, segment_actions
from afa_lib.beyond.segments.training import Training
from afa_lib.preprocessing import count_levels, one_hot
from afa_lib.utility.payoffs import earned
from afa_lib.utility.search import SearchResult

# Each row is judged by fits to the others, so on noise a held-out gain varies more than its standard error
# says. The notebook beyond/learning_from_experiments counts the logs without any effect that pass this.
EVIDENCE = 2.0
SPARE_ROWS = 1.25  # rules are drawn for so many times a limit, so that other rows can fill it too


class Learnt(NamedTuple):
    assignment: Assignment
    held_out_actions: np.ndarray  # each row's action under the fit that did not see it
    evidence: float  # the standard errors by which the best segments beat one action, kept or not
    limit_binds: bool


def learn_segments(
    regressions: FoldRegressions,
    capacities: np.ndarray,
    shape: Shape,
    method: str,
    evidence: float,
    rng: np.random.Generator,
) -> Learnt:
    """The rules or prototypes that cross-validate best, if they clear `evidence`; or else one action."""
    training = regressions.training
    segment_actions(
        np.zeros((shape.n_segments, len(capacities))), shape.one_to_one
    )  # refuses before any work
    smoothed = []
    if training.from_log and training.folds:
        smoothed = regressions.smoothed
        # A leaf of the smoothing forest has √n rows, so a segment of that size may be one leaf's luck.
        shape = shape._replace(least_rows=round(2 * min(len(training.codes), MOST_SMOOTHED) ** 0.5))

    prices = np.zeros(len(capacities))
    if np.isfinite(capacities).any():
        room = np.ceil(SPARE_ROWS * capacities) if method == "rules" else capacities
        prices = allocate(regressions.stacked().predict(training.points), room).shadow_prices
    scarce = np.flatnonzero((prices > 0) & (capacities > 0))

    # Charging for a scarce action steers it to the rows that gain most. If that leaves them too little gain
    # to learn from, only actions that nobody may get are charged, and rationing does the steering.
    for charges in prices, np.where(capacities > 0, 0, prices):
        payoff, charged = training.payoff - charges, [estimates - charges for estimates in smoothed]
        winner, found = select(training, payoff, shape, method, rng, charged)
        if found <= evidence:
            winner = one_action(training, payoff)
        partition = winner.fit()
        if len(set(partition.actions)) == 1:
            winner = one_action(training, payoff)
            partition = winner.fit()
        if np.isin(scarce, partition.actions).all():
            break
    actions = _with_room_for_the_rest(partition, training, capacities, scarce, shape.n_segments)
    assignment = _assignment(partition, winner.fold_fits, regressions, actions, charges, rng)
    assignment = replace(assignment, rules_decide_gaps=method == "rules")
    return Learnt(assignment, winner.chosen, found, bool(prices.any()))


def search_segments(
    training: Training,
    regressions: FoldRegressions | None,
    capacities: np.ndarray,
    search: Callable[[np.ndarray], SearchResult],
    scale: bool,
    rng: np.random.Generator,
) -> tuple[Assignment, SearchResult]:
    """Run a search, and describe its clusters by prototypes, which gaps and limits need."""
    categorical = training.coordinates.categorical
    if scale:
        levels = None
        result = search(training.points)
    else:
        levels = count_levels(training.codes, categorical)
        result = search(one_hot(training.codes, categorical, levels)[0])
    partition = imitate(training.points, result.clustering.labels, result.actions)
    free = np.zeros(len(capacities))
    if regressions is None:
        assignment = Assignment(training.coordinates, partition, partition.actions, free)
    else:
        actions = _with_room_for_the_rest(partition, training, capacities, [], len(result.actions))
        assignment = _assignment(partition, [], regressions, actions, free, rng)
    clusters = SearchedClusters(result.clustering.assign, categorical, levels)
    return replace(assignment, searched=clusters), result


def _assignment(
    partition: Partition,
    fold_fits: Sequence[Partition],
    regressions: FoldRegressions,
    actions: np.ndarray,
    charges: np.ndarray,
    rng: np.random.Generator,
) -> Assignment:
    training = regressions.training
    by_segment, out_of_fold = fit_segment_regression(partition, fold_fits, training)
    shadow_prices = np.where(np.isin(np.arange(len(charges)), actions), charges, np.inf)
    imputer = Imputer(by_segment, training, rng)
    return Assignment(
        training.coordinates, partition, actions, shadow_prices, imputer, regressions.stacked(out_of_fold)
    )


def _with_room_for_the_rest(
    partition: Partition, training: Training, capacities: np.ndarray, scarce: Iterable[int], k: int
) -> np.ndarray:
    """The segments' actions, and up to `k` in all for the rows that a limit turns away."""
    actions = _with_an_unlimited_action(partition, training, capacities, k)
    return np.array([*actions, *(action for action in scarce if action not in actions)][:k])


def _with_an_unlimited_action(
    partition: Partition, training: Training, capacities: np.ndarray, k: int
) -> np.ndarray:
    """The segments' actions, with one that the rows beyond a limit can get.

    If no segment has such an action, a new one does, or else the one that loses least by changing.
    """
    actions, unlimited = partition.actions, np.flatnonzero(np.isinf(capacities))
    if np.isin(actions, unlimited).any():
        return actions
    totals = np.eye(len(actions))[partition.assign(training.codes, training.points)].T @ training.payoff
    if len(actions) < k:
        return np.append(actions, unlimited[totals.sum(axis=0)[unlimited].argmax()])
    losses = earned(totals, actions)[:, None] - totals[:, unlimited]
    segment, action = np.unravel_index(losses.argmin(), losses.shape)
    return np.where(np.arange(k) == segment, unlimited[action], actions)
