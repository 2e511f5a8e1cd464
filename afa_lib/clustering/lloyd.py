"""The one k-means kernel: Lloyd's algorithm, with gaps left out of distances and means."""

from typing import NamedTuple

import numpy as np

from afa_lib.clustering.compiled import BLOCK_ROWS, in_blocks, kernel

TILE_ROWS = 128


class Solution(NamedTuple):
    centres: np.ndarray
    labels: np.ndarray
    inertia: float
    n_iter: int


class Tiles:
    """A table cut into column-major tiles, so that one instruction handles several rows."""

    def __init__(self, X: np.ndarray) -> None:
        X = np.asarray(X, dtype=float)
        self.n_rows, self.n_columns = X.shape
        self.cells = np.empty((-(-self.n_rows // TILE_ROWS), self.n_columns, TILE_ROWS))
        in_blocks(lambda start, stop: _cut(read_only(X[start:stop]), self.cells, start), self.n_rows)


def read_only(X: np.ndarray) -> np.ndarray:
    """One array type for the kernels, so that each is compiled once."""
    view = np.ascontiguousarray(X, dtype=float).view()
    view.flags.writeable = False
    return view


def lloyd(
    tiles: Tiles, centres: np.ndarray, weights: np.ndarray | None = None, max_iter: int = 300
) -> Solution:
    """Iterate from `centres` until no row moves. Every label is its row's nearest returned centre."""
    centres = np.array(centres, dtype=float, order="C")
    weights = np.ones(tiles.n_columns) if weights is None else np.array(weights, dtype=float)
    labels = np.full(tiles.n_rows, -1)
    distances = np.empty(tiles.n_rows)
    # For each block and cluster: sums, counts of known cells, and in the last column the number of rows.
    totals = np.zeros((-(-tiles.n_rows // BLOCK_ROWS), len(centres), 2 * tiles.n_columns + 1))

    def assign(start: int, stop: int) -> int:
        block = totals[start // BLOCK_ROWS]
        return _assign(tiles.cells, start, stop, centres, weights, labels, distances, block)

    n_iter = 0
    if len(totals) == 1:  # nothing to share between threads, and returning to Python would cost a fifth
        n_iter = _iterate(tiles.cells, centres, weights, labels, distances, totals, max_iter)
    else:
        while sum(in_blocks(assign, tiles.n_rows)) and n_iter < max_iter:
            _move_centres(tiles.cells, centres, labels, distances, totals)
            n_iter += 1
    return Solution(centres, labels, float(distances.sum()), n_iter)


def squared_distances(X: np.ndarray, centres: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    """Σ w (x − c)² over each row's known cells, as rows × centres."""
    centres = np.array(centres, dtype=float, order="C")
    weights = np.ones(centres.shape[1]) if weights is None else np.array(weights, dtype=float)
    result = np.empty((len(X), len(centres)))
    in_blocks(
        lambda start, stop: _distances(read_only(X[start:stop]), centres, weights, result[start:stop]), len(X)
    )
    return result


def cluster_means(X: np.ndarray, labels: np.ndarray, n_clusters: int) -> tuple[np.ndarray, np.ndarray]:
    """Each cluster's means and counts of known cells. Rows labelled −1 are left out."""
    return _cluster_means(read_only(X), np.array(labels, dtype=np.int64), n_clusters)


@kernel
def _cut(rows: np.ndarray, cells: np.ndarray, start: int) -> None:
    for first in range(0, len(rows), TILE_ROWS):
        tile = cells[(start + first) // TILE_ROWS]
        for row in range(TILE_ROWS):
            for column in range(rows.shape[1]):
                tile[column, row] = rows[first + row, column] if first + row < len(rows) else np.nan


@kernel
def _tile_distances(tile: np.ndarray, centre: np.ndarray, weights: np.ndarray, out: np.ndarray) -> None:
    for row in range(TILE_ROWS):
        out[row] = 0.0
    for column in range(len(centre)):
        coordinate = centre[column]
        weight = weights[column]
        if weight == 1:  # the usual case, a multiplication cheaper
            for row in range(TILE_ROWS):
                term = (tile[column, row] - coordinate) ** 2
                out[row] += term if term > 0 else 0.0  # drops NaN without a branch
        elif weight > 0:
            for row in range(TILE_ROWS):
                term = weight * (tile[column, row] - coordinate) ** 2
                out[row] += term if term > 0 else 0.0


@kernel
def _distances(rows: np.ndarray, centres: np.ndarray, weights: np.ndarray, result: np.ndarray) -> None:
    cells = np.empty((1, rows.shape[1], TILE_ROWS))
    distance = np.empty(TILE_ROWS)
    for first in range(0, len(rows), TILE_ROWS):
        _cut(rows[first : first + TILE_ROWS], cells, np.int64(0))
        for cluster in range(len(centres)):
            _tile_distances(cells[0], centres[cluster], weights, distance)
            for row in range(min(TILE_ROWS, len(rows) - first)):
                result[first + row, cluster] = distance[row]


@kernel
def _relabel(tile: np.ndarray, row: int, old: int, new: int, totals: np.ndarray) -> None:
    n_columns = len(tile)
    for cluster, sign in ((old, -1.0), (new, 1.0)):
        if cluster >= 0:
            for column in range(n_columns):
                value = tile[column, row]
                totals[cluster, column] += sign * value if value == value else 0.0
                totals[cluster, n_columns + column] += sign if value == value else 0.0
            totals[cluster, -1] += sign


@kernel
def _assign(
    cells: np.ndarray,
    start: int,
    stop: int,
    centres: np.ndarray,
    weights: np.ndarray,
    labels: np.ndarray,
    distances: np.ndarray,
    totals: np.ndarray,
) -> int:
    """Send a block's rows to their nearest centres; only the rows that move touch the totals."""
    distance = np.empty(TILE_ROWS)
    least = np.empty(TILE_ROWS)
    nearest = np.empty(TILE_ROWS, dtype=np.int64)
    moved = 0
    for first in range(start, stop, TILE_ROWS):
        tile = cells[first // TILE_ROWS]
        for row in range(TILE_ROWS):
            least[row] = np.inf
            nearest[row] = 0
        for cluster in range(len(centres)):
            _tile_distances(tile, centres[cluster], weights, distance)
            for row in range(TILE_ROWS):
                new = distance[row]
                old = least[row]
                label = nearest[row]
                # Clusters come in rising order; an if would compile to slow masked stores.
                nearest[row] = max(label, cluster * (new < old))
                least[row] = min(new, old)
        size = min(TILE_ROWS, stop - first)
        tile_labels = labels[first : first + size]
        tile_distances = distances[first : first + size]
        for row in range(size):
            tile_distances[row] = least[row]
        for row in range(size):
            if nearest[row] != tile_labels[row]:
                _relabel(tile, row, tile_labels[row], nearest[row], totals)
                tile_labels[row] = nearest[row]
                moved += 1
    return moved


@kernel
def _means(totals: np.ndarray, centres: np.ndarray) -> None:
    """Where a cluster knows nothing of a column, it takes the column's mean."""
    n_columns = centres.shape[1]
    for column in range(n_columns):
        total = n_known = 0.0
        for cluster in range(len(centres)):
            total = total + totals[cluster, column]
            n_known = n_known + totals[cluster, n_columns + column]
        overall = total / max(n_known, 1.0)
        for cluster in range(len(centres)):
            count = totals[cluster, n_columns + column]
            centres[cluster, column] = totals[cluster, column] / count if count else overall


@kernel
def _over_blocks(totals: np.ndarray) -> np.ndarray:
    """`totals.sum(axis=0)`, which would take numba seconds to compile."""
    sums = np.zeros(totals.shape[1:])
    for block in range(len(totals)):
        for cluster in range(len(sums)):
            for place in range(totals.shape[2]):
                sums[cluster, place] += totals[block, cluster, place]
    return sums


@kernel
def _move_centres(
    cells: np.ndarray, centres: np.ndarray, labels: np.ndarray, distances: np.ndarray, totals: np.ndarray
) -> None:
    """Give each empty cluster the worst-placed row that another can spare, then take the means."""
    sums = _over_blocks(totals)
    for cluster in range(len(centres)):
        if sums[cluster, -1] == 0:
            worst = -1
            farthest = 0.0
            for row in range(len(labels)):
                if distances[row] > farthest and sums[labels[row], -1] > 1:
                    worst = row
                    farthest = distances[row]
            if worst >= 0:
                tile = cells[worst // TILE_ROWS]
                block = totals[worst // BLOCK_ROWS]
                _relabel(tile, worst % TILE_ROWS, labels[worst], cluster, block)
                labels[worst] = cluster
                sums = _over_blocks(totals)
    _means(sums, centres)


@kernel
def _iterate(
    cells: np.ndarray,
    centres: np.ndarray,
    weights: np.ndarray,
    labels: np.ndarray,
    distances: np.ndarray,
    totals: np.ndarray,
    max_iter: int,
) -> int:
    n_iter = 0
    everything = (cells, np.int64(0), len(labels))
    while _assign(*everything, centres, weights, labels, distances, totals[0]) and n_iter < max_iter:
        _move_centres(cells, centres, labels, distances, totals)
        n_iter += 1
    return n_iter


@kernel
def _cluster_means(X: np.ndarray, labels: np.ndarray, n_clusters: int) -> tuple[np.ndarray, np.ndarray]:
    n_columns = X.shape[1]
    totals = np.zeros((n_clusters, 2 * n_columns + 1))
    for row in range(len(X)):
        _relabel(X.T, row, np.int64(-1), labels[row], totals)
    centres = np.empty((n_clusters, n_columns))
    _means(totals, centres)
    return centres, totals[:, n_columns:-1].copy()
