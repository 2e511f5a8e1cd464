"""Columns that repeat each other, such as a height in two units. A few factors cannot hold them all."""

import numpy as np

from afa_lib.beyond.mixture.estimator import FEW_CELLS, MaskedMixture
from afa_lib.beyond.mixture.scale import dense
from afa_lib.beyond.mixture.search import OUTLYING
from afa_lib.clustering.compiled import kernel

COPY = 0.99  # the correlation from which one column repeats another


def withdraw_copies(prices: np.ndarray, codes: np.ndarray, mixture: MaskedMixture) -> None:
    """A row needs only the cheapest of such columns, or none if it has one: the others' prices become inf."""
    for a, b in _copies(mixture):
        prices[~np.isnan(codes[:, b]) | (prices[:, b] < prices[:, a]), a] = np.inf
        prices[np.isfinite(prices[:, a]) | ~np.isnan(codes[:, a]), b] = np.inf


def _copies(mixture: MaskedMixture) -> list[tuple[int, int]]:
    """Pairs of columns in which each coordinate goes with one of the other's, over enough shared rows."""
    scale, cells = mixture.scale_, mixture.scale_.cells(mixture.sample_.codes)
    points = dense(cells, np.zeros(len(scale.units), dtype=int))
    points[:, ~scale.discrete] = np.clip(points[:, ~scale.discrete], -OUTLYING, OUTLYING)
    pairs = np.array(_correlated(np.ascontiguousarray(points.T)), dtype=int).reshape(-1, 2)
    found, matches = np.unique(scale.columns[pairs], axis=0, return_counts=True)
    sizes = np.diff(scale.starts)
    return [(a, b) for (a, b), n in zip(found, matches, strict=True) if a != b and n >= max(sizes[[a, b]])]


@kernel
def _correlated(by_coordinate: np.ndarray) -> list[tuple[int, int]]:
    pairs = []
    for a in range(len(by_coordinate)):
        rows = np.flatnonzero(by_coordinate[a] == by_coordinate[a])
        for b in range(a):
            n, mean_x, mean_y, xx, xy, yy, largest = 0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0
            for i in rows:
                x, y = by_coordinate[a, i], by_coordinate[b, i]
                if y == y:
                    n, step_x, step_y = n + 1, x - mean_x, y - mean_y
                    mean_x, mean_y = mean_x + step_x / n, mean_y + step_y / n
                    xx, yy = xx + step_x * (x - mean_x), yy + step_y * (y - mean_y)
                    xy, largest = xy + step_x * (y - mean_y), max(largest, step_x * (x - mean_x))
                    if n > FEW_CELLS and xy * xy < 0.5 * xx * yy:
                        break
            # A few rows, or the one row in which two rare flags are set, can agree by chance.
            if n > FEW_CELLS and 3 * largest < xx and xy * xy > COPY**2 * xx * yy:
                pairs.append((b, a))
    return pairs
