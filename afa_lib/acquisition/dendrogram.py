"""EU for hierarchical clustering. The paper leaves it to an unavailable reference, so the design is ours.

Building the whole tree again for each value of each candidate is out of reach. We freeze the tree's lower
part into 3k branches, take the candidate's row out of its branch, and redo only the merges above.
"""

import numpy as np

from afa_lib.acquisition.state import Cells, State
from afa_lib.acquisition.values import naive_bayes
from afa_lib.clustering.compiled import in_blocks
from afa_lib.clustering.hierarchical import MaskedWard
from afa_lib.clustering.lloyd import cluster_means

BRANCHES_PER_CLUSTER = 3
AT_ONCE = 256  # candidates, which bounds the memory
EMPTY = 1e-9  # the size of a branch that has lost its only row: it merges first, and moves nothing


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
    >>> X = np.array([[0, 0], [1, 1], [4, np.nan], [9, np.nan], [8, 8], [9, 9]])
    >>> model = MaskedWard(2).fit(X)
    >>> state = State(X, model, np.zeros(2, bool), for_sale=np.isnan(X), costs=np.ones(X.shape))
    >>> gaps = Cells(*np.nonzero(state.for_sale))
    >>> expected_regrouping(state, gaps, np.random.default_rng(0)).round(2).tolist()
    [0.5, 0.4]
    """
    if state.categorical.any():
        raise ValueError("EU with hierarchical clustering takes numeric columns only.")
    values, chances = naive_bayes(state.X, state, cells, rng)

    def moves(start: int, stop: int) -> np.ndarray:
        return _moves(state.model, cells.rows[start:stop], cells.columns[start:stop], values)

    return (np.hstack(in_blocks(moves, len(chances), AT_ONCE)) * chances.T).sum(axis=0)


def _moves(model: MaskedWard, rows: np.ndarray, columns: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Values × candidates: the rows that change cluster. A candidate's row is a group after the branches."""
    branches = model.cut(min(BRANCHES_PER_CLUSTER * model.n_clusters, len(model.points_)))
    means, counts = cluster_means(model.points_, branches, branches.max() + 1)
    points = model.points_[rows, None]
    is_home = np.eye(len(means))[branches[rows]]
    sizes = np.maximum(counts[:, 0] - is_home, EMPTY)
    centres = means + (is_home / sizes.clip(1))[..., None] * (means - points)
    centres = np.hstack([centres, points])
    sizes = np.column_stack([sizes, np.ones(len(rows))])

    before = _merged(centres, sizes, model.n_clusters)
    moves = []
    for value in values[columns].T:
        centres[np.arange(len(rows)), -1, columns] = value
        after = _merged(centres, sizes, model.n_clusters)
        shared = np.einsum("cg,cga,cgb->cab", sizes, before, after)
        stay = np.minimum(shared.max(axis=1).sum(axis=1), shared.max(axis=2).sum(axis=1))
        moves.append(len(branches) - stay)
    return np.round(moves)


def _merged(centres: np.ndarray, sizes: np.ndarray, n_clusters: int) -> np.ndarray:
    """Ward's method for each candidate's groups at once. True at candidate, group and the group's cluster.

    The cheapest pair is merged again and again, with Lance and Williams' update of the costs.
    """
    n_candidates, n_groups = sizes.shape
    each = np.arange(n_candidates)
    groups = np.arange(n_groups)
    sizes = sizes.copy()
    squares = ((centres[:, None] - centres[:, :, None]) ** 2).sum(axis=3)
    costs = squares / (1 / sizes[:, None] + 1 / sizes[:, :, None])
    costs[:, groups, groups] = np.inf
    members = np.tile(np.eye(n_groups), (n_candidates, 1, 1))
    for _ in range(n_groups - n_clusters):
        a, b = np.divmod(costs.reshape(n_candidates, -1).argmin(axis=1), n_groups)
        with_a = sizes + sizes[each, a, None]
        with_b = sizes + sizes[each, b, None]
        joined = with_a * costs[each, a] + with_b * costs[each, b] - sizes * costs[each, a, b, None]
        costs[each, a] = costs[each, :, a] = joined / (with_a + with_b - sizes)
        costs[each, b] = costs[each, :, b] = np.inf
        sizes[each, a] += sizes[each, b]
        members[each, :, a] += members[each, :, b]
        members[each, :, b] = 0
    return members
