"""k-means with must-link and cannot-link constraints between rows."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.optimize import Bounds, LinearConstraint, milp
from scipy.sparse.csgraph import connected_components
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.utils.validation import check_is_fitted

from afa_lib.clustering.checks import numeric_rows
from afa_lib.clustering.kmeans import MaskedKMeans
from afa_lib.clustering.lloyd import cluster_means, squared_distances
from afa_lib.utility.decisions import Infeasible

Pairs = Sequence[tuple[int, int]]


class UnsatisfiableConstraints(Infeasible):
    """No clustering obeys all the constraints."""


class ConstrainedKMeans(ClusterMixin, BaseEstimator):
    """k-means in which some pairs of rows must share a cluster and others must not.

    The greedy assignment of Wagstaff et al. can reach a dead end although a solution exists; here each
    assignment step is solved exactly. `predict` gives new rows the nearest centre.

    Parameters
    ----------
    n_clusters : the number of clusters.
    must_link, cannot_link : pairs of row positions that must, or must not, share a cluster.
    random_state : fixes the start.

    References
    ----------
    Wagstaff et al., "Constrained K-means Clustering with Background Knowledge".
    """

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        must_link: Pairs = (),
        cannot_link: Pairs = (),
        random_state: int | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.must_link = must_link
        self.cannot_link = cannot_link
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: None = None) -> Self:
        rows = numeric_rows(self, X, reset=True)
        group, apart = _linked_groups(self.must_link, self.cannot_link, len(rows))
        free = MaskedKMeans(self.n_clusters, n_init=1, random_state=self.random_state)
        centres, self.inertia_ = free.fit(rows).cluster_centers_, np.inf
        while True:
            distances = squared_distances(rows, centres)
            cost = np.column_stack([np.bincount(group, column) for column in distances.T])
            labels = _cheapest_assignment(cost, apart)[group]
            inertia = distances[np.arange(len(rows)), labels].sum()
            if not inertia < self.inertia_:
                return self
            self.labels_, self.cluster_centers_, self.inertia_ = labels, centres, float(inertia)
            means, counts = cluster_means(rows, labels, self.n_clusters)
            centres = np.where(counts > 0, means, centres)

    def predict(self, X: ArrayLike) -> np.ndarray:
        check_is_fitted(self)
        rows = numeric_rows(self, X, reset=False)
        return squared_distances(rows, self.cluster_centers_).argmin(axis=1)


def _as_pairs(pairs: Pairs, name: str, n_rows: int) -> np.ndarray:
    for pair in pairs:
        if np.shape(pair) != (2,) or not all(
            isinstance(i, int | np.integer) and 0 <= i < n_rows for i in pair
        ):
            raise ValueError(f"{name} holds {pair!r}; give pairs of row positions from 0 to {n_rows - 1}.")
    return np.array(pairs, dtype=int).reshape(-1, 2)


def _linked_groups(must_link: Pairs, cannot_link: Pairs, n_rows: int) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's group of must-linked rows, and the pairs of groups that must stay apart."""
    together, apart = _as_pairs(must_link, "must_link", n_rows), _as_pairs(cannot_link, "cannot_link", n_rows)
    links = sparse.coo_array((np.ones(len(together)), tuple(together.T)), shape=(n_rows, n_rows))
    group = connected_components(links, directed=False)[1]
    for first, second in apart:
        if group[first] == group[second]:
            cause = (
                "they are the same row" if first == second else "must_link joins them, directly or in a chain"
            )
            raise UnsatisfiableConstraints(
                f"Contradictory constraints: cannot_link separates rows {first} and {second}, but {cause}. "
                "Drop a constraint."
            )
    return group, group[apart]


def _cheapest_assignment(cost: np.ndarray, apart: np.ndarray) -> np.ndarray:
    """Give each group (a row of `cost`) a cluster, at the least total that keeps the pairs `apart`."""
    labels = cost.argmin(axis=1)
    if (labels[apart[:, 0]] != labels[apart[:, 1]]).all():
        return labels

    # An integer programme with a 0/1 variable per constrained group and cluster.
    groups, ends = np.unique(apart.ravel(), return_inverse=True)
    n_clusters = cost.shape[1]
    pairs = sparse.coo_array((np.ones(len(ends)), (np.arange(len(ends)) // 2, ends)))
    one_cluster = LinearConstraint(sparse.kron(sparse.eye_array(len(groups)), np.ones((1, n_clusters))), 1, 1)
    not_shared = LinearConstraint(sparse.kron(pairs, sparse.eye_array(n_clusters)), 0, 1)
    extra = cost[groups] - cost[groups].min(axis=1, keepdims=True)
    solved = milp(
        extra.ravel() / (extra.max() or 1),  # the solver's tolerances are absolute
        integrality=1,
        bounds=Bounds(0, 1),
        constraints=[one_cluster, not_shared],
        options={"mip_rel_gap": 0},
    )
    if not solved.success:
        raise UnsatisfiableConstraints(
            f"The cannot_link pairs cannot all be kept apart with {n_clusters} cluster(s). "
            "Raise n_clusters or drop a constraint."
        )
    labels[groups] = solved.x.reshape(-1, n_clusters).argmax(axis=1)
    return labels
