"""Limits on how many rows an action may get."""

import math
from collections.abc import Hashable, Mapping
from numbers import Integral, Real
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.optimize import linprog


class Allocation(NamedTuple):
    actions: np.ndarray  # per row, a position among the actions
    shadow_prices: np.ndarray  # per action, what one more row of its limit would earn


def rationed(
    expected: np.ndarray, wanted: np.ndarray, shadow_prices: np.ndarray, capacities: np.ndarray
) -> np.ndarray:
    """Each row's action within the limits: the rows whose `expected` payoffs differ least give way.

    `wanted` was chosen at the `shadow_prices`. They are paid back here, so that spare capacity gets used.
    """
    unit = np.abs(expected).max() or 1.0
    values = (expected - shadow_prices) / unit
    values[np.arange(len(values)), wanted] = values.max(axis=1) + 1e-9
    return allocate(values + np.nan_to_num(shadow_prices / unit, posinf=0), capacities).actions


def capacities_of(limits: Mapping[Hashable, float] | None, actions: pd.Index, n_rows: int) -> np.ndarray:
    """The most rows that each action may get. A whole number counts rows; a float is a share of them."""
    if not isinstance(limits, Mapping | None):
        raise ValueError(f"limits is {limits!r}; write it as {{action: rows or share}}.")
    capacities = np.full(len(actions), np.inf)
    for action, limit in (limits or {}).items():
        if action not in actions:
            raise ValueError(f"limits names {action!r}, but the actions are {actions.tolist()}.")
        counted = isinstance(limit, Integral)
        if (
            isinstance(limit, bool)
            or not isinstance(limit, Real)
            or not (limit >= 0 and (counted or limit <= 1))
        ):
            raise ValueError(
                f"The limit on {action!r} is {limit!r}; give a whole number of rows, such as 200, "
                "or a share from 0.0 to 1.0."
            )
        capacities[actions.get_loc(action)] = limit if counted else math.floor(round(limit * n_rows, 9))
    if np.isfinite(capacities).all():
        raise ValueError("Every action has a limit. Leave one without, for the rows that remain.")
    return capacities


def allocate(values: np.ndarray, capacities: np.ndarray) -> Allocation:
    """The actions with the largest total of `values` (rows × actions) that keep to the capacities."""
    actions, prices = values.argmax(axis=1), np.zeros(len(capacities))
    if (np.bincount(actions, minlength=len(capacities)) <= capacities).all():
        return Allocation(actions, prices)
    limited = np.isfinite(capacities)
    actions = np.where(limited, -np.inf, values).argmax(axis=1)
    gains = np.where(limited, values - values[np.arange(len(values)), actions, None], 0)
    rows, wanted = np.nonzero(gains > 0)
    gain = gains[rows, wanted]
    if len(set(wanted)) == 1:
        order, room = np.argsort(-gain, kind="stable"), int(capacities[wanted[0]])
        taken = order[:room]
        prices[wanted[0]] = gain[order[room:]].max(initial=0)
    elif len(rows):
        # A transportation problem: its corners are whole numbers, and the simplex method returns a corner.
        uses = sparse.vstack([_indicators(rows, len(values)), _indicators(wanted, len(capacities))])
        bounds = np.concatenate([np.ones(len(values)), np.minimum(capacities, len(values) + 1)])
        solution = linprog(-gain / gain.max(), A_ub=uses, b_ub=bounds, method="highs-ds")
        taken = np.flatnonzero(solution.x > 0.5)
        prices = -solution.ineqlin.marginals[len(values) :] * gain.max()
    else:
        return Allocation(actions, prices)
    actions[rows[taken]] = wanted[taken]
    return Allocation(actions, prices)


def _indicators(positions: np.ndarray, size: int) -> sparse.csr_array:
    return sparse.eye_array(size, format="csr")[positions].T
