"""What segments can attain, and which columns earn it."""

import numpy as np
import pandas as pd

from afa_lib.beyond.segments.assignment import Assignment
from afa_lib.beyond.segments.limits import Resources
from afa_lib.beyond.segments.training import TrainingRows
from afa_lib.utility.payoffs import earned

N_SHUFFLED = 2000  # rows; a smaller table is repeated


def best_single(payoff: np.ndarray, resources: Resources) -> int:
    """The best action that every row may get."""
    return int(np.where(resources.open_to_all(len(payoff)), payoff.sum(axis=0), -np.inf).argmax())


def gain_per_row(payoff: np.ndarray, actions: np.ndarray, resources: Resources) -> float:
    """What these actions earn over the `best_single`."""
    return float((earned(payoff, actions) - payoff[:, best_single(payoff, resources)]).mean())


def attainable(payoff: np.ndarray, resources: Resources) -> float:
    """The `gain_per_row` of the best choice in hindsight."""
    best = resources.rationed(payoff.argmax(axis=1), payoff, np.arange(payoff.shape[1]))
    return gain_per_row(payoff, best, resources)


def nothing_attainable(actions: pd.Index, payoff: np.ndarray, resources: Resources) -> str:
    action = actions.tolist()[best_single(payoff, resources)]
    return f"Nothing is attainable: no row does better than with the action {action!r}."


def importances(
    assignment: Assignment, rationed: bool, training: TrainingRows, rng: np.random.Generator
) -> np.ndarray:
    """What shuffling each column costs in expected payoff, as a part of all such costs."""
    rows = np.resize(rng.permutation(len(training.codes)), N_SHUFFLED)
    codes = training.codes[rows]
    points = training.points[rows]
    partition = None if rationed else assignment.partition

    def labels_of(codes: np.ndarray, points: np.ndarray) -> np.ndarray:
        if partition:
            return partition.assign(codes, points)
        expected = assignment.checked_table().roughly(points)[:, assignment.actions]
        if rationed:  # the rows compete, so what counts is a row's gain beyond the others'
            expected -= expected.mean(axis=0)
        return expected.argmax(axis=1)

    actions = assignment.actions[labels_of(codes, points)]
    if assignment.table:
        payoff = assignment.table.roughly(points)
        payoff -= payoff.mean(axis=0)  # a shuffle changes each action's share only by chance
    else:
        payoff = np.eye(assignment.actions.max() + 1)[actions]  # any change of action costs 1

    columns = training.coordinates.columns
    losses = np.zeros(codes.shape[1])
    for column in np.unique(columns[partition.weights() > 0] if partition else columns):
        shuffled_rows = rng.permutation(N_SHUFFLED)
        labels = labels_of(
            np.where(np.arange(len(losses)) == column, codes[shuffled_rows], codes),
            np.where(columns == column, points[shuffled_rows], points),
        )
        losses[column] = max((earned(payoff, actions) - earned(payoff, assignment.actions[labels])).sum(), 0)
    return losses / (losses.sum() or 1)
