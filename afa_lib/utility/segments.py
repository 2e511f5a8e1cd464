"""The fitted segments: where their centres lie, which action each gets, and which rows may join it."""

from dataclasses import dataclass

import numpy as np

from afa_lib.clustering.lloyd import Tiles, cluster_means, lloyd, squared_distances
from afa_lib.utility.prototypes import Prototypes
from afa_lib.utility.selection import apportion


@dataclass
class Segments:
    """Each segment is a prototype's cell, or a compact part of one."""

    prototypes: Prototypes
    weights: np.ndarray  # of the distance to the centres
    centres: np.ndarray
    parents: np.ndarray  # per segment, its prototype
    actions: np.ndarray  # per segment, a position among the actions

    def assign(self, points: np.ndarray) -> np.ndarray:
        return self._nearest(points, self.prototypes.nearest(points)[:, None] == self.parents)

    def moved(self, points: np.ndarray, labels: np.ndarray, actions: np.ndarray) -> np.ndarray:
        """Send each row whose segment has another action than its own to the nearest that has the same."""
        return np.where(
            self.actions[labels] == actions, labels, self._nearest(points, actions[:, None] == self.actions)
        )

    def _nearest(self, points: np.ndarray, allowed: np.ndarray) -> np.ndarray:
        return np.where(allowed, squared_distances(points, self.centres, self.weights), np.inf).argmin(axis=1)


def split(prototypes: Prototypes, points: np.ndarray, k: int, rng: np.random.Generator) -> Segments:
    """Divide the larger cells by k-means until there are `k` segments. No decision changes by it."""
    weights, cells = _distance_weights(prototypes), prototypes.nearest(points)
    members = [points[cells == cell] for cell in range(len(prototypes.actions))]
    distinct = [rows[np.unique(rows * weights, axis=0, return_index=True)[1]] for rows in members]
    counts = apportion(np.bincount(cells), k, most=np.array([len(rows) for rows in distinct]))
    centres = []
    for rows, choices, count in zip(members, distinct, counts, strict=True):
        tiles = Tiles(rows)
        runs = [lloyd(tiles, rng.choice(choices, count, replace=False), weights) for _ in range(3)]
        centres.append(min(runs, key=lambda run: run.inertia).centres)
    parents = np.repeat(np.arange(len(counts)), counts)
    return Segments(prototypes, weights, np.vstack(centres), parents, prototypes.actions[parents])


def whole(prototypes: Prototypes, points: np.ndarray, labels: np.ndarray) -> Segments:
    """One segment per prototype, centred on the rows with its label."""
    count = len(prototypes.actions)
    centres = cluster_means(points, labels, count)[0]
    return Segments(prototypes, _distance_weights(prototypes), centres, np.arange(count), prototypes.actions)


def _distance_weights(prototypes: Prototypes) -> np.ndarray:
    """Coordinates that decide nothing keep a little weight, to split rows that the others cannot."""
    weights = prototypes.weights()
    return weights / (weights.max() or 1) + 1e-3
