"""A ceiling for a race. It reads the hidden values, so nobody can use it to buy."""

import numpy as np
from scipy.special import softmax

from afa_lib.acquisition.state import Cells, State


class Oracle:
    """Buys the cells whose true values most raise a row's chance of its cluster in the complete table.

    The chances are those of Gaussian naive Bayes, fitted to the complete table's clusters. It sees no class
    and chooses greedily, so it shows what knowing the values is worth, and proves no bound. Where those
    clusters miss the classes, a policy can pass it.

    Parameters
    ----------
    complete : the state after every cell has been bought, and the table clustered afresh.
    """

    def __init__(self, complete: State) -> None:
        shape, self.labels = complete.geometry, complete.labels
        within = np.mean((shape.points - shape.centres[self.labels]) ** 2, axis=0)
        within = np.maximum(within, 0.01 * shape.points.var(axis=0)) + 1e-9  # a cluster may hold one value
        log_density = -((shape.points[:, :, None] - shape.centres.T) ** 2) / (2 * within[:, None])
        # Columns repeat each other. Untempered, most rows would seem settled, and nothing would rank them.
        tempering = 1 / np.sqrt(complete.X.shape[1])
        self.evidence = tempering * np.add.reduceat(log_density, shape.starts[:-1], axis=1)
        self.log_prior = tempering * np.log(np.bincount(self.labels) + 1.0)

    def gains(self, state: State, cells: Cells, rng: np.random.Generator) -> np.ndarray:
        known = ~np.isnan(state.X)
        before = (self.log_prior + (self.evidence * known[:, :, None]).sum(axis=1))[cells.rows]
        rise = softmax(before + self.evidence[cells], axis=1) - softmax(before, axis=1)
        return np.round(rise[np.arange(len(rise)), self.labels[cells.rows]], 12)
