"""Agglomerative clustering for tables with gaps."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.cluster.hierarchy import fcluster, ward
from sklearn.base import BaseEstimator, ClusterMixin

from afa_lib.clustering.checks import numeric_rows
from afa_lib.clustering.kmeans import column_means

MAX_ROWS = 10_000


def refuse_quadratic(n_rows: int) -> None:
    if n_rows > MAX_ROWS:
        raise ValueError(
            f"Hierarchical clustering compares every pair of rows, so it takes at most {MAX_ROWS:,}; "
            f"this table has {n_rows:,}. Take a sample, or use MaskedKMeans."
        )


class MaskedWard(ClusterMixin, BaseEstimator):
    """Ward's method, cut at `n_clusters`. A gap counts as its column's mean.

    Gaps cannot be left out here: two rows that share no known column would merge first, at no cost.
    Each merge joins the two groups A and B with the least |A| |B| / (|A| + |B|) · ‖mean(A) − mean(B)‖².

    Parameters
    ----------
    n_clusters : the number of groups at which merging stops.

    Examples
    --------
    >>> MaskedWard(2).fit([[0, 1], [1, np.nan], [9, 8], [8, 9]]).labels_.tolist()
    [1, 1, 0, 0]
    """

    def __init__(self, n_clusters: int = 2) -> None:
        self.n_clusters = n_clusters

    def fit(self, X: ArrayLike, y: Any = None) -> Self:
        cells = numeric_rows(self, X, reset=True)
        if len(cells) < 2:
            raise ValueError("Hierarchical clustering needs at least 2 rows; got 1 sample.")
        refuse_quadratic(len(cells))
        self.points_ = np.where(np.isnan(cells), column_means(cells), cells)
        self.linkage_ = ward(self.points_)
        self.labels_ = self.cut(self.n_clusters)
        return self

    def cut(self, n_groups: int) -> np.ndarray:
        """The labels after all merges but the last `n_groups` − 1."""
        # Heights tie on binned data; the order of the merges does not.
        by_order = self.linkage_.copy()
        by_order[:, 2] = np.arange(len(by_order))
        return fcluster(by_order, len(by_order) - n_groups, "distance").astype(np.int64) - 1
