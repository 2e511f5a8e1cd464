"""What segments can attain, and which columns earn it."""

from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.dummy import DummyRegressor
from sklearn.inspection import permutation_importance

from afa_lib.beyond.segments.cross_validation import standard_errors
from afa_lib.beyond.segments.limits import allocate
from afa_lib.beyond.segments.partition import Partition
from afa_lib.beyond.segments.training import Training
from afa_lib.utility.payoffs import NothingAttainable, earned

ENOUGH_SHUFFLED, MOST_SHUFFLED = 2000, 20_000  # rows; a small table is shuffled several times


def best_single(payoff: np.ndarray, capacities: np.ndarray) -> int:
    """The best action that every row may get."""
    return int(np.where(capacities >= len(payoff), payoff.sum(axis=0), -np.inf).argmax())


def baseline_and_room(payoff: np.ndarray, capacities: np.ndarray) -> tuple[int, float]:
    """That action, and how much more the best choice for each row earns."""
    single = best_single(payoff, capacities)
    return single, float((earned(payoff, allocate(payoff, capacities).actions) - payoff[:, single]).sum())


def nothing_attainable(action: Hashable) -> str:
    return f"Nothing is attainable: no row does better than with the action {action!r}."


def share(payoff: np.ndarray, chosen: np.ndarray, capacities: np.ndarray, actions: pd.Index) -> float:
    """Place what the `chosen` actions earn between the baseline (0) and all the room above it (1)."""
    single, room = baseline_and_room(payoff, capacities)
    if room <= 0:
        raise NothingAttainable(nothing_attainable(actions.tolist()[single]))
    return float((earned(payoff, chosen) - payoff[:, single]).sum() / room)


class Lead(NamedTuple):
    """What the best action for all rows earns over the next best."""

    best: int
    next_best: int
    per_row: float
    standard_errors: float


def lead_of_best(payoff: np.ndarray, groups: np.ndarray) -> Lead:
    order = np.argsort(-payoff.sum(axis=0), kind="stable")
    best, next_best = int(order[0]), int(order[:2][-1])
    gains = payoff[:, best] - payoff[:, next_best]
    return Lead(best, next_best, float(gains.mean()), standard_errors(gains, groups))


def importances(partition: Partition, training: Training, rng: np.random.Generator) -> np.ndarray:
    """What shuffling each column costs, as a part of all such costs. Without a payoff, any change costs 1."""
    rows = rng.permutation(len(training.codes))[:MOST_SHUFFLED]
    codes, points, columns = training.codes[rows], training.points[rows], training.coordinates.columns
    if training.payoff is None:
        payoff = np.eye(partition.actions.max() + 1)[partition.actions[partition.assign(codes, points)]]
    else:
        payoff = training.payoff[rows]
    used = np.unique(columns[partition.weights() > 0])

    # What is shuffled is the row that lends each cell, so that all coordinates of a category move together.
    def total_payoff(_: Any, lenders: np.ndarray, payoff: np.ndarray) -> float:
        mixed_codes, mixed_points = codes.copy(), points.copy()
        for place in np.flatnonzero((lenders != np.arange(len(rows))[:, None]).any(axis=0)):
            lender, own = lenders[:, place], columns == used[place]
            mixed_codes[:, used[place]] = codes[lender, used[place]]
            mixed_points[:, own] = points[:, own][lender]
        return earned(payoff, partition.actions[partition.assign(mixed_codes, mixed_points)]).sum()

    losses = np.zeros(codes.shape[1])
    if len(used):
        lenders = np.tile(np.arange(len(rows))[:, None], len(used))
        repeats = int(np.clip(ENOUGH_SHUFFLED // len(rows), 1, 5))
        found = permutation_importance(
            DummyRegressor(),
            lenders,
            payoff,
            scoring=total_payoff,
            n_repeats=repeats,
            random_state=training.seed,
        )
        losses[used] = np.maximum(found.importances_mean, 0)
    return losses / (losses.sum() or 1)
