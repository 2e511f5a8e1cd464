"""The two ways to an `Assignment`: learning rules or prototypes, and the search of Raj and Ravindran."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from afa_lib.beyond.segments.assignment import Assignment, SearchedClusters
from afa_lib.beyond.segments.cross_validation import select
from afa_lib.beyond.segments.expected_payoffs import FoldRegressions, fit_segment_regression
from afa_lib.beyond.segments.imputation import Imputer
from afa_lib.beyond.segments.limits import allocate
from afa_lib.beyond.segments.partition import Partition
from afa_lib.beyond.segments.prototypes import imitate
from afa_lib.beyond.segments.stakes import segment_actions
from afa_lib.beyond.segments.training import Training
from afa_lib.preprocessing import count_levels, one_hot
from afa_lib.utility.payoffs import earned
from afa_lib.utility.search import SearchResult


class Learnt(NamedTuple):
    assignment: Assignment
    held_out_actions: np.ndarray  # each row's action under the fit that did not see it
    clear: bool  # whether those beat one action for all by more than chance
    limit_binds: bool


def learn_segments(
    training: Training,
    capacities: np.ndarray,
    k: int,
    method: str,
    one_to_one: bool,
    rng: np.random.Generator,
) -> Learnt:
    """At most `k` rules or prototypes, chosen by cross-validation."""
    segment_actions(np.zeros((k, len(capacities))), one_to_one)  # refuses too few actions before any work
    regressions = FoldRegressions(training)
    prices = allocate(regressions.stacked().predict(training.points), capacities).shadow_prices
    scarce = np.flatnonzero((prices > 0) & (capacities > 0))
    smoothed = regressions.smoothed() if training.from_log and training.folds else []
    # Charging for a scarce action steers it to the rows that gain most. The charge is lowered if it
    # leaves them too little gain to learn from.
    for part in (1.0, 0.7, 0.35, 0.0):
        charges = part * prices
        charged = [estimates - charges for estimates in smoothed]
        winner = select(training, training.payoff - charges, k, one_to_one, method, rng, charged)
        partition = winner.fit()
        if np.isin(scarce, partition.actions).all():
            break
    assignment = _assignment(partition, winner.fold_fits, regressions, capacities, charges, k, rng)
    assignment = replace(assignment, rules_decide_gaps=method == "rules")
    return Learnt(assignment, winner.chosen, winner.clear, bool(prices.any()))


def search_segments(
    training: Training,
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
    if training.payoff is None:
        assignment = Assignment(training.coordinates, partition, partition.actions, free)
    else:
        regressions = FoldRegressions(training)
        assignment = _assignment(partition, [], regressions, capacities, free, len(result.actions), rng)
    clusters = SearchedClusters(result.clustering.assign, categorical, levels)
    return replace(assignment, searched=clusters), result


def _assignment(
    partition: Partition,
    fold_fits: Sequence[Partition],
    regressions: FoldRegressions,
    capacities: np.ndarray,
    charges: np.ndarray,
    k: int,
    rng: np.random.Generator,
) -> Assignment:
    training = regressions.training
    by_segment, out_of_fold = fit_segment_regression(partition, fold_fits, training)
    actions = _with_an_unlimited_action(partition, training, capacities, k)
    shadow_prices = np.where(np.isin(np.arange(len(charges)), actions), charges, np.inf)
    imputer = Imputer(by_segment, training, rng)
    return Assignment(
        training.coordinates, partition, actions, shadow_prices, imputer, regressions.stacked(out_of_fold)
    )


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
