"""EU for hierarchical clustering. The paper leaves it to an unavailable reference, so the design is ours.

Building the whole tree again for each value of each candidate is out of reach. We freeze the tree's lower
part into 3k branches, take the candidate's row out of its branch, and redo only the merges above.
"""

import numpy as np

from afa_lib.acquisition.state import Cells, State
from afa_lib.acquisition.values import naive_bayes
from afa_lib.clustering.compiled import kernel
from afa_lib.clustering.lloyd import cluster_means

BRANCHES_PER_CLUSTER = 3


def expected_regrouping(state: State, cells: Cells, rng: np.random.Generator) -> np.ndarray:
    """EU for Ward's method: how many rows a purchase is expected to move to another cluster.

    The top merges are redone with the gap at its column's mean, and with each possible value. A row has
    moved if it lies outside the largest part that its cluster shares with a cluster of the other result.

    Parameters
    ----------
    state : numeric columns only; `state.model` is a fitted `MaskedWard`.
    cells : the candidates.
    rng : passed to `naive_bayes`, which gives the values and their chances.

    References
    ----------
    Vu, Bilenko, Melville and Saar-Tsechansky, "Intelligent Information Acquisition for Improved
    Clustering", section 1, which points to a working paper for this case.

    Examples
    --------
    >>> from afa_lib.clustering.hierarchical import MaskedWard
    >>> X = np.array([[0, 0], [1, 1], [4, np.nan], [9, np.nan], [8, 8], [9, 9]])
    >>> model = MaskedWard(2).fit(X)
    >>> state = State(X, model, np.zeros(2, bool), for_sale=np.isnan(X), costs=np.ones(X.shape))
    >>> gaps = Cells(*np.nonzero(state.for_sale))
    >>> expected_regrouping(state, gaps, np.random.default_rng(0)).round(2).tolist()
    [0.5, 0.4]
    """
    if state.categorical.any():
        raise ValueError("EU with hierarchical clustering takes numeric columns only.")
    model = state.model
    branches = model.cut(min(BRANCHES_PER_CLUSTER * model.n_clusters, len(state.X)))
    means, counts = cluster_means(model.points_, branches, branches.max() + 1)
    values, chances = naive_bayes(state.X, state, cells, rng)
    sizes = counts[:, 0].copy()
    moves = _regroupings(
        model.points_, branches, means, sizes, model.n_clusters, values, *map(np.array, cells)
    )
    return (moves * chances).sum(axis=1)


@kernel
def _regroupings(
    points: np.ndarray,
    branches: np.ndarray,
    means: np.ndarray,
    branch_sizes: np.ndarray,
    n_clusters: int,
    values: np.ndarray,
    rows: np.ndarray,
    columns: np.ndarray,
) -> np.ndarray:
    last = len(means)  # the candidate's row is a group of its own, after the branches
    changed = np.empty((len(rows), values.shape[1]))
    centres = np.empty((last + 1, points.shape[1]))
    sizes = np.ones(last + 1)
    costs = np.empty((last + 1, last + 1))
    for cell in range(len(rows)):
        row = rows[cell]
        branch = branches[rows[cell]]
        centres[:last] = means
        sizes[:last] = branch_sizes
        centres[last] = points[row]
        sizes[branch] -= 1
        centres[branch] += (means[branch] - points[row]) / max(sizes[branch], 1.0)
        for group in range(last + 1):
            _ward_costs(centres, sizes, group, costs)
        before = _merge(costs.copy(), sizes.copy(), n_clusters)
        for value in range(values.shape[1]):
            centres[last, columns[cell]] = values[columns[cell], value]
            _ward_costs(centres, sizes, last, costs)
            after = _merge(costs.copy(), sizes.copy(), n_clusters)
            changed[cell, value] = _rows_regrouped(before, after, sizes)
    return changed


@kernel
def _ward_costs(centres: np.ndarray, sizes: np.ndarray, group: int, costs: np.ndarray) -> None:
    """Ward's cost of merging `group` with each earlier one: the rise in the sum of squares."""
    for other in range(group):
        squared = 0.0
        for column in range(centres.shape[1]):
            squared += (centres[group, column] - centres[other, column]) ** 2
        together = sizes[group] * sizes[other] / (sizes[group] + sizes[other])
        costs[group, other] = costs[other, group] = together * squared


@kernel
def _merge(costs: np.ndarray, sizes: np.ndarray, n_clusters: int) -> np.ndarray:
    """Merge the cheapest pair until `n_clusters` remain, with Lance and Williams' update of the costs."""
    owner = np.arange(len(sizes))
    for _ in range(np.count_nonzero(sizes) - n_clusters):
        least = np.inf
        a = 0
        b = 0
        for i in range(len(sizes)):
            for j in range(i if sizes[i] else 0):
                if sizes[j] and costs[i, j] < least:
                    least = costs[i, j]
                    a = j
                    b = i
        for c in range(len(sizes)):
            if sizes[c] and c != a and c != b:
                joined = (sizes[a] + sizes[c]) * costs[a, c] + (sizes[b] + sizes[c]) * costs[b, c]
                costs[a, c] = costs[c, a] = (joined - sizes[c] * least) / (sizes[a] + sizes[b] + sizes[c])
            if owner[c] == b:
                owner[c] = a
        sizes[a] = sizes[a] + sizes[b]
        sizes[b] = 0.0
    return owner


@kernel
def _rows_regrouped(before: np.ndarray, after: np.ndarray, sizes: np.ndarray) -> float:
    """Rows outside the largest shared part of their cluster, seen from whichever side has more of them."""
    shared_before = np.zeros(len(sizes))
    shared_after = np.zeros(len(sizes))
    for i in range(len(sizes)):
        shared = 0.0
        for j in range(len(sizes)):
            shared += sizes[j] if before[j] == before[i] and after[j] == after[i] else 0.0
        shared_before[before[i]] = max(shared_before[before[i]], shared)
        shared_after[after[i]] = max(shared_after[after[i]], shared)
    return sizes.sum() - min(shared_before.sum(), shared_after.sum())
