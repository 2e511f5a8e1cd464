"""The confidence of a clusterer that has none of its own."""

import numpy as np

from afa_lib.acquisition.state import State
from afa_lib.clustering.lloyd import Tiles, cluster_means, lloyd, squared_distances

N_COMPLETIONS = 20


def stability(state: State, rng: np.random.Generator) -> np.ndarray:
    """How often each row keeps its cluster when the gaps are filled at random and k-means goes on.

    Each cluster counts as a Gaussian.
    """
    shape = state.geometry
    gaps = np.isnan(shape.points)
    squares = np.nan_to_num((shape.points - shape.centres[shape.labels]) ** 2)
    within = squares.sum(axis=0) / np.maximum((~gaps).sum(axis=0), 1)
    # Clusters fitted to a few cells per row look tighter than they are: lean on the overall spread.
    between = (shape.counts * shape.centres**2).sum(axis=0) / np.maximum(shape.counts.sum(axis=0), 1)
    between -= cluster_means(shape.points, np.zeros(len(gaps)), 1)[0][0] ** 2
    variance = np.maximum(within + gaps.mean() * between, 1e-12)
    sizes = np.bincount(shape.labels) + 1e-9
    log_odds = np.log(sizes) - squared_distances(shape.points, shape.centres, 0.5 / variance)
    kept = np.zeros(len(gaps))
    for _ in range(N_COMPLETIONS):
        drawn = (log_odds + rng.gumbel(size=log_odds.shape)).argmax(axis=1)
        guesses = shape.centres[drawn] + np.sqrt(variance) * rng.standard_normal(gaps.shape)
        completed = Tiles(np.where(gaps, guesses, shape.points))
        kept += lloyd(completed, shape.centres, shape.weights).labels == shape.labels
    return kept / N_COMPLETIONS if gaps.any() else np.ones(len(gaps))
