"""A quick look at which coordinates bear on the choice of action, alone or in pairs."""

import numpy as np

from afa_lib.beyond.segments.advantages import advantages

BINS = 8
MAX_PAIRED = 300  # coordinates; pairs take memory in their square


def relevance(points: np.ndarray, payoff: np.ndarray) -> np.ndarray:
    """Per coordinate, the variance of the actions' advantages that it explains beyond chance; at most 1."""
    advantage = advantages(payoff)
    advantage -= advantage.mean(axis=0)
    explained = np.maximum(_alone(points, advantage), 0)
    paired = np.argsort(-explained, kind="stable")[:MAX_PAIRED]
    explained[paired] = np.maximum(explained[paired], in_pairs(points[:, paired], advantage))
    return explained / explained.max() if explained.any() else np.ones(len(explained))


def quantile_edges(points: np.ndarray) -> np.ndarray:
    return np.quantile(points, np.arange(1, BINS) / BINS, axis=0)


def binned(points: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """Each value's bin. Counting from both sides gives a much repeated value a bin of its own."""
    return np.asarray(sum((points > edge).astype(np.int8) + (points >= edge) for edge in edges))


def _alone(points: np.ndarray, advantage: np.ndarray) -> np.ndarray:
    """The sum of squares between quantile bins, less one and a half times what chance gives."""
    squares = (advantage**2).sum(axis=1)
    explained = np.empty(points.shape[1])
    for coordinate, bins in enumerate(binned(points, quantile_edges(points)).T):
        counts = np.maximum(np.bincount(bins), 1)
        between = sum(np.bincount(bins, action) ** 2 for action in advantage.T)
        explained[coordinate] = ((between - 1.5 * np.bincount(bins, squares)) / counts).sum()
    return explained


def in_pairs(points: np.ndarray, advantage: np.ndarray) -> np.ndarray:
    """What a coordinate's products with the others explain of what straight lines leave over."""
    n_rows, width = points.shape
    ridge = points.T @ points + 0.1 * n_rows * np.eye(width)
    left = advantage - points @ np.linalg.solve(ridge, points.T @ advantage)
    clipped = np.clip(points, -2, 2)
    squares = clipped**2
    signal = sum(((clipped.T * action) @ clipped) ** 2 for action in left.T)
    # The best of width² pairs reaches about 4 ln(width) times its variance by luck.
    luck = (4 * np.log(width + 1) + 2) * (squares.T * (left**2).sum(axis=1)) @ squares
    explained = np.maximum(signal - luck, 0) / (squares.T @ squares + 1e-9)
    np.fill_diagonal(explained, 0)
    return explained.sum(axis=1)
