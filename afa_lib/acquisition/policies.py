"""What a policy is, and the policies by name."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import partial
from importlib.metadata import entry_points
from inspect import signature
from typing import Any

import numpy as np

from afa_lib.acquisition.eddi import mutual_information
from afa_lib.acquisition.expected_utility import (
    expected_mean_objective_fall,
    expected_moves,
    expected_objective_fall,
    expected_objective_rise,
)
from afa_lib.acquisition.habits import fullest_column, fullest_row, telling_for_doubtful
from afa_lib.acquisition.state import Cells, State, uniform
from afa_lib.clustering.lloyd import cluster_means


@dataclass(frozen=True)
class Policy:
    """A way to draw candidate cells, and the gain expected from buying each.

    Parameters
    ----------
    gains : a function (state, cells, rng) that returns one finite number for each candidate.
    sample : a function (state, size, rng) that returns `size` cells that are for sale, or all for None.
    alpha : candidates to draw for each cell of a batch, the paper's α. None draws every cell.
    per_price : rank candidates by gain per unit of price; otherwise by gain alone.
    negligible : a cell whose gain is at or below this is not worth any money, and is left unbought.
    model_class : the clusterer that `gains` expects as `state.model`; None if any will do.

    Examples
    --------
    >>> def earlier_columns(state, cells, rng):
    ...     return -cells.columns
    >>> Policy(earlier_columns, sample=lowest_margin, per_price=False).alpha
    10
    """

    gains: Callable[[State, Cells, np.random.Generator], np.ndarray]
    sample: Callable[[State, int | None, np.random.Generator], Cells] = uniform
    alpha: float | None = 10
    per_price: bool = True
    negligible: float = -np.inf
    model_class: type | None = None


def lowest_margin(
    state: State, size: int | None, rng: np.random.Generator, one_per_row: bool = False, power: int = 1
) -> Cells:
    """Instance-based sampling (IBS): the gaps of the rows that lie closest to a boundary between clusters.

        margin = distance to the second nearest centroid − distance to the nearest

    Parameters
    ----------
    state : the known cells and their clustering.
    size : how many cells to return, those of the lowest margins first; None for all.
    rng : breaks ties.
    one_per_row : take one random gap of each row, and a second only when the rows run out. Otherwise a row
        offers all its gaps before the next row offers any.
    power : 1 for Euclidean distances, 2 for their squares.

    References
    ----------
    Vu, Bilenko, Melville and Saar-Tsechansky, "Intelligent Information Acquisition for Improved
    Clustering", section 2.2.

    Examples
    --------
    >>> from afa_lib import MaskedKMeans
    >>> X = np.array([[0, 0], [1, 1], [4, np.nan], [9, np.nan], [8, 8], [9, 9]])
    >>> model = MaskedKMeans(2, init=X[[0, 5]]).fit(X)
    >>> state = State(X, model, np.zeros(2, bool), for_sale=np.isnan(X), costs=np.ones(X.shape))
    >>> lowest_margin(state, 1, np.random.default_rng(0)).rows.tolist()
    [2]
    """
    distances = np.sort(state.distances, axis=1)[:, :2] ** power
    margins = np.round(distances[:, -1] - distances[:, 0], 9)
    order = np.lexsort((rng.random(len(margins)), margins))
    # Shuffled columns, or the row that is cut short would always offer its first ones.
    shuffled = rng.permutation(state.X.shape[1])
    places, columns = np.nonzero(state.for_sale[order][:, shuffled])
    offered = np.arange(len(places))
    if one_per_row:
        shuffled_within_rows = np.argsort(places + rng.random(len(places)))
        rank_within_row = offered - np.searchsorted(places, places)
        offered = shuffled_within_rows[np.argsort(rank_within_row, kind="stable")]
    return Cells(order[places[offered[:size]]], shuffled[columns[offered[:size]]])


def equal_gains(state: State, cells: Cells, rng: np.random.Generator) -> np.ndarray:
    """No preference: the price decides or, where it is ignored, chance."""
    return np.ones(len(cells.rows))


POLICIES = {
    "eu": Policy(expected_moves, uniform),
    "ibs-eu": Policy(expected_moves, lowest_margin),
    "ibs-random": Policy(equal_gains, lowest_margin, per_price=False),
    "eu-objective": Policy(expected_objective_fall, uniform),
    "eu-objective-printed": Policy(expected_objective_rise, uniform),
    "eu-objective-mean": Policy(expected_mean_objective_fall, uniform),
    "eddi-style": Policy(mutual_information, uniform, alpha=None),
    "whole-rows": Policy(fullest_row, uniform, alpha=None, per_price=False),
    "whole-columns": Policy(fullest_column, uniform, alpha=None, per_price=False),
    "telling-columns": Policy(telling_for_doubtful, uniform, alpha=None),
    "cheapest-first": Policy(equal_gains, uniform, alpha=None),
    "random": Policy(equal_gains, uniform, per_price=False),
}

PolicyLike = str | Policy | Callable[..., Any]


def as_policy(policy: PolicyLike) -> Policy:
    """A name, a `Policy`, any object with a `gains` method, or a function of one of two forms.

    `gains(state, cells, rng)` scores all candidates at once. `worth(X, labels, centroids, i, j)` scores the
    one cell in row i and column j, as in the notebook acquisition/method.
    """
    if isinstance(policy, str):
        return POLICIES.get(policy) or _registered(policy)
    if hasattr(policy, "gains"):
        return Policy(**{f.name: getattr(policy, f.name) for f in fields(Policy) if hasattr(policy, f.name)})
    if callable(policy):
        return Policy(partial(_cell_by_cell, policy) if n_required(policy) == 5 else policy)
    raise ValueError(f"A policy is a name, a Policy or a function (state, cells, rng); got {policy!r}.")


def checked_gains(returned: Any, rows: Any, columns: Any) -> np.ndarray:
    """What a policy returned for one cell or for an array of cells, or an error that says what is wrong."""
    if returned is None:
        raise ValueError("A policy must return a number, but gave None. Is a `return` missing?")
    gains = np.asarray(returned, dtype=float)
    if gains.shape != rows.shape:
        raise ValueError(
            f"A policy must return one number for each cell. It was given {rows.size}, and returned an "
            f"array of shape {gains.shape}."
        )
    if (faulty := ~np.isfinite(gains)).any():
        raise ValueError(
            f"A policy must return finite numbers, but gave {gains[faulty][0]} for row {rows[faulty][0]}, "
            f"column {columns[faulty][0]}. Gaps are NaN: np.nanmean and np.nansum leave them out."
        )
    return gains


def n_required(function: Callable[..., Any]) -> int:
    """How many arguments must be passed to a function."""
    return sum(parameter.default is parameter.empty for parameter in signature(function).parameters.values())


def _cell_by_cell(
    worth: Callable[..., float], state: State, cells: Cells, rng: np.random.Generator
) -> np.ndarray:
    X = state.geometry.X
    labels = state.labels
    centroids = cluster_means(X, labels, labels.max() + 1)[0]
    return np.array(
        [checked_gains(worth(X, labels, centroids, *cell), *cell) for cell in zip(*cells, strict=True)]
    )


def _registered(name: str) -> Policy:
    """A policy from outside the papers, such as ours, which a package names among its entry points."""
    registered = entry_points(group="afa_lib.policies")
    if name not in registered.names:
        names = ", ".join([*sorted(registered.names), *POLICIES])
        raise ValueError(f"There is no policy {name!r}. Choose from {names}.")
    return as_policy(registered[name].load())
