"""Limits on how many rows an action may get."""

import math
from collections.abc import Hashable, Mapping
from heapq import heappop, heappush
from numbers import Integral, Real
from typing import NamedTuple

import numpy as np
import pandas as pd


class Allocation(NamedTuple):
    actions: np.ndarray  # per row, a position among the actions
    shadow_prices: np.ndarray  # per action, what one more row of its limit would earn


def rationed(
    expected: np.ndarray, wanted: np.ndarray, shadow_prices: np.ndarray, capacities: np.ndarray
) -> np.ndarray:
    """Each row's action within the limits: the rows whose `expected` payoffs differ least give way.

    `wanted` was chosen at the `shadow_prices`, so at those it counts as just the best, whatever is expected.
    They are then paid back, so that spare capacity gets used. An expected payoff of −∞ bars the action.
    """
    unit = np.abs(expected[np.isfinite(expected)]).max() or 1.0
    values, rows = (expected - shadow_prices) / unit, np.arange(len(expected))
    best = values.max(axis=1)
    values[rows, wanted] = best + 1e-6 * np.exp(values[rows, wanted] - best)  # keeps their order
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
    limited = np.flatnonzero(capacities < len(values))
    if len(limited) > 1:
        return _by_shortest_paths(values, capacities)
    scarce, rows = limited[0], np.flatnonzero(actions == limited[0])
    others = np.where(np.arange(len(capacities)) == scarce, -np.inf, values[rows])
    gains = values[rows, scarce] - others.max(axis=1)
    turned_away = np.argsort(-gains, kind="stable")[int(capacities[scarce]) :]
    actions[rows[turned_away]] = others[turned_away].argmax(axis=1)
    prices[scarce] = gains[turned_away[0]]
    return Allocation(actions, prices)


def _by_shortest_paths(values: np.ndarray, capacities: np.ndarray) -> Allocation:
    """A transportation problem, by successive shortest paths among the actions.

    Every row starts at its best action. While one has too many, the cheapest chain of moves that ends at an
    action with room is carried out, and the prices rise so that every row is still at its best.
    """
    start, everyone = values.argmax(axis=1), range(len(capacities))
    room = (capacities - np.bincount(start, minlength=len(capacities))).tolist()
    actions, prices = start.tolist(), [0.0] * len(capacities)
    # moves[a][b] is a heap of the rows at a, by what they lose at b. Of equal rows, the last gives way.
    moves = []
    for action in everyone:
        rows = np.flatnonzero(start == action)
        losses = values[rows, action] - values[rows].T
        moves.append([sorted(zip(loss.tolist(), (-rows).tolist(), strict=True)) for loss in losses])

    def cheapest(source: int, target: int) -> tuple[float, int]:
        heap = moves[source][target]
        while heap and actions[-heap[0][1]] != source:
            heappop(heap)
        return (heap[0][0] - prices[source] + prices[target], -heap[0][1]) if heap else (math.inf, 0)

    for overfull in everyone:
        while room[overfull] < 0:
            # Dijkstra's algorithm, until it reaches an action with room.
            ahead = dict.fromkeys(everyone, math.inf) | {overfull: 0.0}
            passed, came_by = {}, {}
            while room[nearest := min(ahead, key=ahead.__getitem__)] <= 0:
                passed[nearest] = ahead.pop(nearest)
                for target in ahead:
                    loss, row = cheapest(nearest, target)
                    if passed[nearest] + loss < ahead[target]:
                        ahead[target], came_by[target] = passed[nearest] + loss, row
            for action, distance in passed.items():
                prices[action] += ahead[nearest] - distance
            room[overfull] += 1
            room[nearest] -= 1
            while nearest != overfull:
                row = came_by[nearest]
                if capacities[nearest] < math.inf:
                    for heap, loss in zip(moves[nearest], values[row, nearest] - values[row], strict=True):
                        heappush(heap, (float(loss), -row))
                actions[row], nearest = nearest, actions[row]
    return Allocation(np.array(actions), np.maximum(prices, 0))
