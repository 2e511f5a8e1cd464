"""The clustering stage: objects that turn a setting of hyper-parameters into a clustering of fixed rows."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, clone
from sklearn.cluster import AgglomerativeClustering
from sklearn.metrics import pairwise_distances_argmin

from afa_lib.clustering.adapters import seeded
from afa_lib.clustering.hierarchical import refuse_quadratic
from afa_lib.clustering.kmeans import random_centres
from afa_lib.clustering.lloyd import Tiles, lloyd, squared_distances


class Clustering(NamedTuple):
    """The clusters of the fitted rows, and a way to place new ones."""

    labels: np.ndarray  # 0..k−1, each of them used
    assign: Callable[[np.ndarray], np.ndarray]  # the labels of new rows; it pickles


class WeightedKMeans:
    """k-means under the distance Σ w (x − c)², started from the same random rows for every setting.

    Call it with a setting of `feature_weights`, `n_clusters` and `restart`, which numbers other draws of
    starting rows. Each is optional, and each can be searched.

    Parameters
    ----------
    X : the rows to cluster, as numbers. Gaps (NaN) are left out of distances and means.
    n_clusters : used when a setting names none.
    random_state : draws the starting rows.

    References
    ----------
    Raj and Ravindran, "Utility Driven Clustering" (2011), section Experiments.

    Examples
    --------
    >>> cluster = WeightedKMeans([[0, 0], [1, 1], [9, 0], [8, 1]], 2, random_state=0)
    >>> cluster(feature_weights=[0, 1]).labels.tolist()
    [1, 0, 1, 0]
    """

    def __init__(
        self, X: ArrayLike, n_clusters: int, random_state: int | np.random.Generator | None = None
    ) -> None:
        self.X = np.asarray(X, dtype=float)
        self.n_clusters = n_clusters
        self._tiles = Tiles(self.X)
        self._seed = int(np.random.default_rng(random_state).integers(2**31))
        self._starts: dict[tuple[int, int], np.ndarray] = {}

    def start(self, n_clusters: int, restart: int = 0) -> np.ndarray:
        """Return the centres from which every run with this many clusters begins."""
        if not 1 <= n_clusters <= len(self.X):
            raise ValueError(f"n_clusters is {n_clusters}; choose from 1 to the {len(self.X)} rows.")
        if (n_clusters, restart) not in self._starts:
            rng = np.random.default_rng([self._seed, restart])
            self._starts[n_clusters, restart] = random_centres(self.X, n_clusters, rng)
        return self._starts[n_clusters, restart]

    def __call__(
        self, feature_weights: ArrayLike | None = None, n_clusters: int | None = None, restart: int = 0
    ) -> Clustering:
        weights = _weights(feature_weights, self.X)
        start = self.start(self.n_clusters if n_clusters is None else n_clusters, restart)
        centres, labels, _, _ = lloyd(self._tiles, start, weights)
        used = np.bincount(labels, minlength=len(centres)) > 0
        if not used.all():
            centres = centres[used]
            labels = (np.cumsum(used) - 1)[labels]
        return Clustering(labels, partial(_nearest_centre, centres, weights))


class AnyClusterer:
    """Refits a scikit-learn clusterer for each setting; any of its parameters can be searched.

    So can `feature_weights`: where the clusterer lacks them, columns are multiplied by √w. Noise (−1)
    counts as one more cluster. Where it cannot `predict`, a new row joins its nearest fitted row.

    Parameters
    ----------
    X : the rows to cluster, as numbers.
    clusterer : has `fit_predict`. It is cloned, never changed.
    random_state : seeds a clusterer that has no seed of its own.

    Examples
    --------
    >>> cluster = AnyClusterer([[0], [1], [5], [20]], AgglomerativeClustering())
    >>> cluster(n_clusters=3).labels.tolist()
    [0, 0, 2, 1]
    """

    def __init__(
        self, X: ArrayLike, clusterer: BaseEstimator, random_state: int | np.random.Generator | None = None
    ) -> None:
        self.X = np.asarray(X, dtype=float)
        if isinstance(clusterer, AgglomerativeClustering) and clusterer.connectivity is None:
            refuse_quadratic(len(self.X))
        # An unseeded clusterer would make the search chase noise.
        seed = int(np.random.default_rng(random_state).integers(2**31))
        self.clusterer = seeded(clone(clusterer), seed)

    def __call__(self, **setting: Any) -> Clustering:
        takes_weights = "feature_weights" in self.clusterer.get_params()
        stretch = np.sqrt(_weights(None if takes_weights else setting.pop("feature_weights", None), self.X))
        X = self.X * stretch
        model = clone(self.clusterer).set_params(**setting)
        names, labels = np.unique(model.fit_predict(X), return_inverse=True)
        return Clustering(labels, partial(_predict_or_join, model, names, stretch, X, labels))


def _weights(given: ArrayLike | None, X: np.ndarray) -> np.ndarray:
    weights = np.ones(X.shape[1]) if given is None else np.array(given, dtype=float)
    if weights.shape != X.shape[1:] or not weights.min() >= 0:
        raise ValueError(f"feature_weights is {given!r}; give {X.shape[1]} numbers, none of them negative.")
    return weights


def _nearest_centre(centres: np.ndarray, weights: np.ndarray, new: np.ndarray) -> np.ndarray:
    return squared_distances(np.asarray(new, dtype=float), centres, weights).argmin(axis=1)


def _predict_or_join(
    model: Any, names: np.ndarray, stretch: np.ndarray, X: np.ndarray, labels: np.ndarray, new: np.ndarray
) -> np.ndarray:
    new = np.asarray(new, dtype=float) * stretch
    assigned = np.full(len(new), -1)
    if hasattr(model, "predict"):
        predicted = model.predict(new)
        # A model may predict a cluster that got no fitted row, and so has no action.
        known = np.isin(predicted, names)
        assigned[known] = np.searchsorted(names, predicted[known])
    if (left := assigned < 0).any():
        metric = "nan_euclidean" if np.isnan(X).any() or np.isnan(new).any() else "euclidean"
        assigned[left] = labels[pairwise_distances_argmin(new[left], X, metric=metric)]
    return assigned
