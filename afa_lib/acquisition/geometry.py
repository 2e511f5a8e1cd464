"""A clustering as the paper's policies see it: points, centroids and the distances between them."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from afa_lib.clustering.adapters import takes_raw_columns
from afa_lib.clustering.lloyd import cluster_means, read_only, squared_distances
from afa_lib.preprocessing import CATEGORY_HEIGHT, one_hot, standardise

if TYPE_CHECKING:
    from afa_lib.acquisition.state import State


class Geometry(NamedTuple):
    X: np.ndarray  # rows × columns, in the units of the points
    points: np.ndarray  # rows × coordinates; a category takes a coordinate of its own
    starts: np.ndarray  # column j holds the coordinates starts[j]:starts[j + 1]
    weights: np.ndarray
    labels: np.ndarray
    centres: np.ndarray
    counts: np.ndarray  # known cells behind each coordinate of each centre
    distances: np.ndarray  # squared, rows × clusters

    def coordinates(self, values: np.ndarray, categorical: np.ndarray) -> np.ndarray:
        """Possible values (columns × outcomes) as coordinates × outcomes."""
        if not categorical.any():
            return np.ascontiguousarray(values)
        widths = np.diff(self.starts)
        spread = np.repeat(values, widths, axis=0)
        level = np.arange(len(spread)) - np.repeat(self.starts[:-1], widths)
        indicator = CATEGORY_HEIGHT * (spread == level[:, None])
        return np.where(np.repeat(categorical, widths)[:, None], indicator, spread)


def geometry(state: "State") -> Geometry:
    """Works from the labels alone, so it serves any clusterer."""
    raw = takes_raw_columns(state.model) and not state.n_bins
    X = standardise(state.X, state.categorical) if raw else state.X
    points, starts = one_hot(X, state.categorical)
    weights = getattr(state.model, "feature_weights", None)
    weights = np.ones(points.shape[1]) if weights is None else np.array(weights, dtype=float)
    labels = state.labels
    centres, counts = cluster_means(points, labels, labels.max() + 1)
    distances = squared_distances(points, centres, weights)
    return Geometry(read_only(X), read_only(points), starts, weights, labels, centres, counts, distances)
