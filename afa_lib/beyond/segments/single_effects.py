"""A regression for very noisy targets: a sum of a few effects, each of one coordinate."""

from typing import Self

import numpy as np
from scipy import sparse
from scipy.special import softmax

BINS = 8
N_EFFECTS = 10
N_SWEEPS = 4
SIZES = 4.0 ** np.arange(5)  # an effect's possible variances, in squared standard errors
N_BINS = 2 * BINS - 1


class SingleEffects:
    """Each effect is a step or a slope in one coordinate, and nobody knows which.

    So it is the mean of all those shapes, each fitted to what the other effects leave, shrunk, and weighted
    by its posterior probability. One strong effect then stands out, while many weak ones blur into something
    like a ridge regression. This is the "sum of single effects" of Wang, Sarkar, Carbonetto and Stephens.
    """

    def fit(self, points: np.ndarray, target: np.ndarray) -> Self:
        self._edges = np.quantile(points, np.arange(1, BINS) / BINS, axis=0)
        self._mean = target.mean(axis=0)
        bins = self._bins(points)
        left = target - self._mean
        shapes, prior = _shapes(bins, points)
        noise = left.std() or 1.0
        n_outputs = target.shape[1]
        kept = (SIZES / (1 + SIZES))[:, None, None]
        effects = np.zeros((N_EFFECTS, points.shape[1], N_BINS, n_outputs))
        for effect in [*effects] * N_SWEEPS:
            effect[:] = 0
            sums = bins.T @ (left - bins @ effects.sum(axis=0).reshape(-1, n_outputs))
            fitted = shapes @ sums.reshape(effect.shape)
            evidence = kept * ((fitted / noise) ** 2).sum(axis=2) + n_outputs * np.log(1 - kept)
            weights = (softmax(prior + evidence / 2) * kept).sum(axis=0)
            effect[:] = shapes.mT @ (weights[..., None] * fitted)
        self._table = effects.sum(axis=0).reshape(-1, n_outputs)
        return self

    def predict(self, points: np.ndarray) -> np.ndarray:
        return self._mean + self._bins(points) @ self._table

    def _bins(self, points: np.ndarray) -> sparse.csr_array:
        """Rows × the bins of all coordinates."""
        n_rows, width = points.shape
        # Counting from both sides gives a much repeated value a bin of its own.
        binned = sum((points > edge).astype(np.int8) + (points >= edge) for edge in self._edges)
        places = (binned + N_BINS * np.arange(width)).ravel()
        starts = width * np.arange(n_rows + 1)
        return sparse.csr_array((np.ones(len(places)), places, starts), (n_rows, width * N_BINS))


def _shapes(bins: sparse.csr_array, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Coordinates × shapes × bins, with sum 0 and norm 1 over the rows, and each shape's log prior.

    A coordinate's slope is as likely as all its steps together.
    """
    counts = bins.sum(axis=0).reshape(-1, 1, N_BINS)
    slopes = np.bincount(bins.indices, points.ravel(), counts.size).reshape(counts.shape) / counts.clip(1)
    steps = np.broadcast_to(np.tri(N_BINS), (len(counts), N_BINS, N_BINS))
    shapes = np.concatenate([slopes, steps], axis=1)
    shapes -= (counts * shapes).sum(axis=2, keepdims=True) / len(points)
    norms = np.sqrt((counts * shapes**2).sum(axis=2))
    cuts = (counts[:, 0] > 0) & (norms[:, 1:] > 0)
    chances = np.column_stack([cuts.any(axis=1), cuts / cuts.sum(axis=1, keepdims=True).clip(1)])
    return shapes / np.where(chances, norms, np.inf)[..., None], np.log(chances.clip(1e-300))
