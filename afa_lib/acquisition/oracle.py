"""A ceiling for a race. It reads the hidden values, so nobody can use it to buy."""

import numpy as np
from scipy.special import softmax

from afa_lib.acquisition.state import Cells, State
from afa_lib.acquisition.values import discretise


class Oracle:
    """Buys the cells whose true values most raise a row's chance of its cluster in the complete table.

    The chances are those of naive Bayes on the complete table's bins. It sees no class. It chooses greedily,
    so it shows what knowing the values is worth, and is no proof that nothing can do better.

    Parameters
    ----------
    complete : the state after every cell has been bought, and the table clustered afresh.
    """

    def __init__(self, complete: State) -> None:
        levels, self.labels = discretise(complete.X, complete), complete.labels
        sizes = np.bincount(self.labels) + 1.0
        self.log_prior = np.log(sizes)
        self.evidence = np.empty((*complete.X.shape, len(sizes)))  # log P(a cell's value | cluster)
        for column, codes in enumerate(levels.codes.T):
            counts = np.full((levels.counts[column], len(sizes)), 1 / levels.counts[column])
            np.add.at(counts, (codes, self.labels), 1)
            self.evidence[:, column] = np.log(counts / sizes)[codes]

    def gains(self, state: State, cells: Cells, rng: np.random.Generator) -> np.ndarray:
        known = ~np.isnan(state.X)
        before = (self.log_prior + (self.evidence * known[:, :, None]).sum(axis=1))[cells.rows]
        rise = softmax(before + self.evidence[cells], axis=1) - softmax(before, axis=1)
        return np.round(rise[np.arange(len(rise)), self.labels[cells.rows]], 12)
