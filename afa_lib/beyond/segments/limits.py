"""Limits on how many rows an action may get, and on the money that all actions may cost."""

import math
from collections.abc import Hashable, Mapping
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from afa_lib.acquisition.prices import amount
from afa_lib.beyond.segments.allocation import allocate

LIFT = 1e-4  # of the largest payoff: too little to weigh against real gains, enough for the solver to see
SLACK = 1e-9  # of the dearest action, so that rounding does not put a sum above a budget that it equals


class Resources(NamedTuple):
    """What the rows of one call have to share: the places under each limit, and the money of a budget."""

    usage: np.ndarray  # resources × actions: what one row takes. Some action takes nothing
    available: np.ndarray  # of each resource

    @property
    def scarce(self) -> np.ndarray:
        """A mask of the actions that take some resource."""
        return self.usage.sum(axis=0) > 0

    def open_to_all(self, n_rows: int) -> np.ndarray:
        """A mask of the actions that so many rows could all get."""
        return (n_rows * self.usage.T <= self.available).all(axis=1)

    def scaled(self, factor: float) -> "Resources":
        """As much per row, for `factor` times as many rows."""
        return Resources(self.usage, factor * self.available)

    def suffice_for(self, actions: Any) -> bool:
        return bool((self.usage[:, actions].sum(axis=1) <= self.available).all())

    def offered(self, actions: np.ndarray, payoff: np.ndarray, most: int) -> np.ndarray:
        """The segments' `actions`, followed by others for the rows that are turned away.

        One of them all is not scarce. The rest are added while fewer than `most` actions are in use.
        """
        if not self.scarce[actions].any():
            return actions
        ranked = np.argsort(-payoff.sum(axis=0), kind="stable")
        if self.scarce[actions].all():
            actions = np.append(actions, ranked[~self.scarce[ranked]][0])
        others = ranked[~np.isin(ranked, actions)]
        return np.append(actions, others[: max(most - len(set(actions)), 0)])

    def rationed(self, wanted: np.ndarray, expected: np.ndarray, offered: np.ndarray) -> np.ndarray:
        """Each row's action. Where the `wanted` ones take too much, the rows that lose least give way.

        A wanted action that is not the row's best in `expected` counts as just better than the best. So the
        row is among the first to give way, but keeps its action while there is room.
        """
        if self.suffice_for(wanted):
            return wanted
        offered = np.union1d(offered, wanted)
        rows = self.scarce[wanted]
        values = expected[rows][:, offered]
        values = values - values.max(axis=1, keepdims=True)
        values /= np.abs(values).max() or 1
        values += (offered == wanted[rows, None]) * (values < 0) * (LIFT * np.exp(values) - values)
        actions = wanted.copy()
        actions[rows] = offered[allocate(values, self.usage[:, offered], self.available)]
        return actions


def resources_for(
    n_rows: int, actions: pd.Index, limits: Any, budget: float | None, costs: pd.Series
) -> Resources:
    """The `limits` and the `budget` of one call with so many rows.

    Every row costs at least as much as the cheapest action without a limit. Only the rest of the budget is
    shared out, and is negative if even that action is too dear.
    """
    if not isinstance(limits, Mapping | None):
        raise ValueError(f"limits is {limits!r}; write it as {{action: rows or share}}.")
    limits = limits or {}
    available: list[float] = [_places(action, limit, actions, n_rows) for action, limit in limits.items()]
    usage = np.eye(len(actions))[[actions.get_loc(action) for action in limits]]
    unlimited = ~usage.any(axis=0)
    if not unlimited.any():
        raise ValueError("Every action has a limit. Leave one without, for the rows that remain.")
    if budget is not None:
        if not 0 < costs.abs().max() < np.inf:
            raise ValueError(
                "action_budget needs action_costs, as {action: finite cost}, or a Log with costs."
            )
        cheapest = costs[unlimited].min()
        extra = np.maximum(costs - cheapest, 0)
        unit = extra.max() or 1  # the solver's tolerances suit numbers of about size 1
        usage = np.vstack([usage, extra / unit])
        available.append((amount(budget, "action_budget") - n_rows * cheapest) / unit + SLACK)
    return Resources(usage, np.array(available))


def checked_costs(costs: Any, actions: pd.Index, option: str) -> pd.Series:
    """The cost of each action, from `{action: cost}`. One that is not named is free."""
    if not isinstance(costs, Mapping | pd.Series | None):
        raise ValueError(f"{option} is {costs!r}; write it as {{action: cost}}.")
    costs = {} if costs is None else dict(costs.items())
    for name, cost in costs.items():
        if name not in actions:
            raise ValueError(f"{option} names {name!r}, but the actions are {actions.tolist()}.")
        if not isinstance(cost, Real) or not float(cost) > -np.inf:
            raise ValueError(f"The cost of {name!r} is {cost!r}; give a number.")
    return pd.Series([costs.get(name, 0) for name in actions], actions, float)


def _places(action: Hashable, limit: Any, actions: pd.Index, n_rows: int) -> int:
    """A whole number counts rows, and a float is a share of them."""
    if action not in actions:
        raise ValueError(f"limits names {action!r}, but the actions are {actions.tolist()}.")
    if isinstance(limit, Integral) and not isinstance(limit, bool) and int(limit) >= 0:
        return int(limit)
    if isinstance(limit, float | np.floating) and 0 <= limit <= 1:
        return math.floor(round(float(limit) * n_rows, 9))
    raise ValueError(
        f"The limit on {action!r} is {limit!r}; give a whole number of rows, such as 200, "
        "or a share from 0.0 to 1.0."
    )
