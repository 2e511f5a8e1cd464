"""How people choose what to buy without a method. A policy has to beat these to be worth its trouble."""

import numpy as np

from afa_lib.acquisition.state import Cells, State


def fullest_row(state: State, cells: Cells, rng: np.random.Generator) -> np.ndarray:
    """Complete one row after another, the nearest to complete first."""
    n_known = (~np.isnan(state.X)).sum(axis=1)
    return (n_known + rng.random(len(n_known)))[cells.rows]


def fullest_column(state: State, cells: Cells, rng: np.random.Generator) -> np.ndarray:
    """Complete one column after another, the nearest to complete first."""
    n_known = (~np.isnan(state.X)).sum(axis=0)
    return (n_known + rng.random(len(n_known)))[cells.columns]


def telling_for_doubtful(state: State, cells: Cells, rng: np.random.Generator) -> np.ndarray:
    """Buy the columns in which the clusters differ most, for the rows that lie between two clusters.

    The gain is a row's doubt (its distance to the nearest centroid, over that to the second) times the
    column's mean separation between the centroids.
    """
    nearest = np.sort(state.distances, axis=1)[:, :2]
    doubt = np.divide(nearest[:, 0], nearest[:, -1], out=np.ones(len(nearest)), where=nearest[:, -1] > 0)
    return doubt[cells.rows] * state.separations.mean(axis=(0, 1))[cells.columns]
