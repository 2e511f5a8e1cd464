"""Lining a payoff up with a table: what segments can attain, and which columns earn it."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from afa_lib.utility.limits import allocate
from afa_lib.utility.payoffs import as_payoff, earned
from afa_lib.utility.prototypes import Prototypes
from afa_lib.utility.selection import tame


def aligned(payoff: Any, X: Any, table: pd.DataFrame, actions: pd.Index | None = None) -> pd.DataFrame:
    """The payoff in the order of the table's rows and of `actions`: by label where both have labels."""
    frame, labelled = as_payoff(payoff), isinstance(payoff, pd.DataFrame)
    if len(frame) != len(table):
        raise ValueError(f"The table has {len(table)} rows and the payoff {len(frame)}; they must match.")
    if labelled and X is table and not frame.index.equals(table.index):
        if len(absent := table.index.difference(frame.index, sort=False)):
            raise ValueError(
                f"The payoff has no row {absent.tolist()[0]!r}. Give it the table's row labels, "
                "or pass payoff.to_numpy() to match rows by position."
            )
        frame = frame.loc[table.index]
    if actions is None:
        return frame
    if frame.shape[1] != len(actions) or (labelled and set(frame.columns) != set(actions)):
        raise ValueError(f"The payoff has the actions {frame.columns.tolist()}, not {actions.tolist()}.")
    return frame[actions] if labelled else frame


def baseline_and_room(payoff: np.ndarray, most: np.ndarray) -> tuple[int, float]:
    """The best action that every row may get, and how much more the best choice for each row earns."""
    single = int(np.where(most >= len(payoff), payoff.sum(axis=0), -np.inf).argmax())
    return single, float((earned(payoff, allocate(payoff, most).actions) - payoff[:, single]).sum())


def nothing_attainable(action: Hashable) -> str:
    return f"Nothing is attainable: no row does better than with the action {action!r}."


def importances(
    prototypes: Prototypes,
    points: np.ndarray,
    payoff: np.ndarray | None,
    columns: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    """What shuffling each column costs, as a part of all such costs. Without a payoff, any change costs 1."""
    scores = prototypes.scores(points)
    actions = prototypes.actions[scores.argmax(axis=1)]
    payoff = np.eye(prototypes.actions.max() + 1)[actions] if payoff is None else tame(payoff)
    change = rng.permutation(points) - points
    losses = np.zeros(columns.max() + 1)
    for column in range(len(losses)):
        own = columns == column
        shuffled = prototypes.actions[(scores + change[:, own] @ prototypes.slopes[:, own].T).argmax(axis=1)]
        losses[column] = max((earned(payoff, actions) - earned(payoff, shuffled)).sum(), 0)
    return losses / (losses.sum() or 1)
