"""The paper's two utilities of a purchase, each averaged over the values that the cell might hold."""

import numpy as np

from afa_lib.acquisition.geometry import geometry
from afa_lib.acquisition.state import Cells, State
from afa_lib.acquisition.values import ValueModel, naive_bayes
from afa_lib.clustering.compiled import kernel

TIE = 1e-9  # a row moves only to a centre that is closer by more than rounding can explain


def expected_moves(
    state: State, cells: Cells, rng: np.random.Generator, value_model: ValueModel = naive_bayes
) -> np.ndarray:
    """EU: how many rows change cluster when the buyer's centroid is re-estimated and all are assigned once.

    Where the centroid goes depends only on the cluster, the column and the value. So the other rows'
    moves are counted once for each such triple, and the work is linear in the number of rows.
    """
    shape = geometry(state)
    values, chances = value_model(shape.X, state, cells, rng)
    outcomes = shape.coordinates(values, state.categorical)
    return _expected_moves(*shape[1:], outcomes, chances, *map(np.array, cells))


def expected_objective_rise(
    state: State, cells: Cells, rng: np.random.Generator, value_model: ValueModel = naive_bayes
) -> np.ndarray:
    """EU-Objective as printed: the k-means objective after the purchase, minus before.

    Adding x to n values of mean μ, and moving the mean, raises their sum of squares by (x − μ)² n / (n + 1).
    """
    shape = geometry(state)
    values, chances = value_model(shape.X, state, cells, rng)
    offsets = shape.coordinates(values, state.categorical) - shape.centres[:, :, None]
    rises = (shape.weights * shape.counts / (shape.counts + 1))[:, :, None] * offsets**2
    per_column = np.add.reduceat(rises, shape.starts[:-1], axis=1)
    return (per_column[shape.labels[cells.rows], cells.columns] * chances).sum(axis=1)


def expected_objective_fall(
    state: State, cells: Cells, rng: np.random.Generator, value_model: ValueModel = naive_bayes
) -> np.ndarray:
    """EU-Objective as the text has it: the reduction of the objective."""
    return -expected_objective_rise(state, cells, rng, value_model)


@kernel
def _expected_moves(
    points: np.ndarray,
    starts: np.ndarray,
    weights: np.ndarray,
    labels: np.ndarray,
    centres: np.ndarray,
    counts: np.ndarray,
    distances: np.ndarray,
    outcomes: np.ndarray,
    chances: np.ndarray,
    rows: np.ndarray,
    columns: np.ndarray,
) -> np.ndarray:
    n_clusters, width = len(centres), outcomes.shape[1]
    home, slack = _homes(distances, labels)
    moved = np.empty((n_clusters, len(outcomes), width))
    for cluster in range(n_clusters):
        for axis in range(len(outcomes)):
            centre, count = centres[cluster, axis], counts[cluster, axis]
            for value in range(width):
                moved[cluster, axis, value] = (centre * count + outcomes[axis, value]) / (count + 1)

    others = np.full((n_clusters, len(starts) - 1, width), -1.0)
    reach = np.empty(n_clusters)
    expected = np.zeros(len(rows))
    for cell in range(len(rows)):
        row, column = rows[cell], columns[cell]
        own, first, last = labels[row], starts[column], starts[column + 1]
        if others[own, column, 0] < 0:
            _count_movers(points, weights, centres, moved, home, slack, own, first, last, others[own, column])
        for value in range(width):
            least = np.inf
            for cluster in range(n_clusters):
                reach[cluster] = distances[row, cluster]
                for axis in range(first, last):
                    centre = moved[own, axis, value] if cluster == own else centres[cluster, axis]
                    reach[cluster] += weights[axis] * (outcomes[axis, value] - centre) ** 2
                least = min(least, reach[cluster])
            leaves = least < reach[home[row]] - TIE
            expected[cell] += chances[cell, value] * (others[own, column, value] + leaves)
    return expected


@kernel
def _homes(distances: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's nearest centre, and how far each centre may recede (its own) or approach (another)."""
    home, slack = labels.copy(), np.empty(distances.shape)
    for row in range(len(labels)):
        nearest = distances[row].argmin()
        if distances[row, nearest] < distances[row, home[row]] - TIE:  # never so after k-means
            home[row] = nearest
        runner_up = np.inf
        for cluster in range(distances.shape[1]):
            slack[row, cluster] = distances[row, cluster] - distances[row, home[row]]
            if cluster != home[row]:
                runner_up = min(runner_up, slack[row, cluster])
        slack[row, home[row]] = runner_up
    return home, slack


@kernel
def _count_movers(
    points: np.ndarray,
    weights: np.ndarray,
    centres: np.ndarray,
    moved: np.ndarray,
    home: np.ndarray,
    slack: np.ndarray,
    cluster: int,
    first: int,
    last: int,
    movers: np.ndarray,
) -> None:
    """For each value: the rows that leave or join `cluster` when its centre moves in one column."""
    change = np.zeros(len(movers))
    movers[:] = 0.0
    for row in range(len(points)):
        if np.isnan(points[row, first]):
            continue
        for axis in range(first, last):
            x, weight = points[row, axis], weights[axis]
            before = (x - centres[cluster, axis]) ** 2
            for value in range(len(movers)):
                change[value] += weight * ((x - moved[cluster, axis, value]) ** 2 - before)
        sign, limit = 1.0 if home[row] == cluster else -1.0, slack[row, cluster] + TIE
        for value in range(len(movers)):
            movers[value] += 1.0 if sign * change[value] > limit else 0.0
            change[value] = 0.0
