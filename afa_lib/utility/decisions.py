"""The decision stage: what each action is worth for each cluster, and which action each cluster gets.

A valuation turns labels 0..k−1 into a clusters × actions array. A rule picks one column per row of it.
The notebook utility/table1 builds both in plain NumPy, and asserts that they agree with these.

References
----------
Raj and Ravindran, "Utility Driven Clustering" (2011), the two evaluation settings of section Framework.
"""

import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.optimize import linear_sum_assignment

from afa_lib.utility.payoffs import as_payoff

Valuation = Callable[[np.ndarray], np.ndarray]
Rule = Callable[[np.ndarray], np.ndarray]


class Infeasible(ValueError):
    """A setting allows no clustering, or no decision. A search passes over such a setting."""


class Decision(NamedTuple):
    """An action for each cluster, and their total payoff."""

    actions: np.ndarray  # per cluster, a position among the actions
    utility: float


class SummedPayoff:
    """Values action a for cluster C by the sum of its rows' payoffs: V(C, a) = Σ_{i ∈ C} payoff[i, a].

    Parameters
    ----------
    payoff : rows × actions, in the order of the clustered rows. `payoff_matrix` builds one from classes.

    Examples
    --------
    >>> SummedPayoff([[5, 0], [1, 2], [0, 3]])(np.array([0, 0, 1])).tolist()
    [[6.0, 2.0], [0.0, 3.0]]
    """

    def __init__(self, payoff: ArrayLike) -> None:
        table = as_payoff(payoff)
        self.actions = table.columns
        self._by_action = np.ascontiguousarray(table.to_numpy().T)

    def __call__(self, labels: np.ndarray) -> np.ndarray:
        if len(labels) != self._by_action.shape[1]:
            raise ValueError(
                f"The table has {len(labels)} rows and the payoff {self._by_action.shape[1]}; "
                "give one row of payoffs per row."
            )
        return np.array([np.bincount(labels, payoffs) for payoffs in self._by_action]).T


class ClusterFunction:
    """Values a cluster by `function(members)`, for utilities that are not sums over rows.

    Parameters
    ----------
    function : takes a cluster's rows of `table`. It returns `{action: utility}`, or a sequence with one
        utility per action.
    table : an array or a frame, in the order of the clustered rows.

    Examples
    --------
    >>> value = ClusterFunction(lambda rows: {"large": len(rows), "tall": rows.max()}, np.array([3, 4, 9]))
    >>> value(np.array([0, 0, 1])).tolist()
    [[2.0, 4.0], [1.0, 9.0]]
    """

    def __init__(self, function: Callable[[Any], Any], table: np.ndarray | pd.DataFrame) -> None:
        self._function = function
        self._table = table
        self.actions = pd.Series(function(table)).index

    def __call__(self, labels: np.ndarray) -> np.ndarray:
        return np.array([self._value(labels == cluster) for cluster in range(labels.max() + 1)])

    def _value(self, members: np.ndarray) -> np.ndarray:
        answer = self._function(self._table[members])
        named = isinstance(answer, Mapping | pd.Series)
        values = np.array(
            [answer.get(action) for action in self.actions] if named else answer, float, ndmin=1
        )
        if values.shape != self.actions.shape or not np.isfinite(values).all():
            raise ValueError(
                f"The utility function returned {answer!r} for a cluster of {members.sum()} row(s); it must "
                f"return a finite number for each of the actions {self.actions.tolist()}, whatever the size."
            )
        return values


def best_action(values: np.ndarray) -> np.ndarray:
    """Give each cluster C the action argmax_a V(C, a). Several clusters may share one."""
    return values.argmax(axis=1)


def one_to_one(values: np.ndarray) -> np.ndarray:
    """Give each cluster an action of its own, with the largest total (the Hungarian assignment)."""
    n_clusters, n_actions = values.shape
    if n_actions < n_clusters:
        raise Infeasible(
            f"One-to-one matching needs an action per cluster, but there are {n_clusters} clusters and "
            f"{n_actions} actions. Ask for fewer clusters, or let clusters share an action."
        )
    return linear_sum_assignment(values, maximize=True)[1]


def decide(values: np.ndarray, rule: Rule = best_action) -> Decision:
    """Choose an action a_C for each cluster C, and total what they earn: U = Σ_C V(C, a_C).

    Parameters
    ----------
    values : the clusters × actions array V.
    rule : `best_action`, `one_to_one`, or any function from V to one column per row.
    """
    actions = np.asarray(rule(values))
    return Decision(actions, math.fsum(values[np.arange(len(values)), actions]))
