"""A policy that reads the hidden values, so nobody can use it to buy."""

from copy import deepcopy

import numpy as np
from scipy.special import softmax

from afa_lib.acquisition.eddi import mutual_information
from afa_lib.acquisition.loop import Cluster
from afa_lib.acquisition.state import Cells, State
from afa_lib.clustering.metrics import agreement, noise_as_cluster


class Oracle:
    """Tries batches with their true values, and buys the one that ends nearest the complete table's clusters.

    It tries two: the cells whose values most raise a row's chance of its cluster in the complete table, and
    those of `eddi-style`, which help a clusterer out of a poor grouping. It sees no class and looks one batch
    ahead, so other policies can beat it.

    Parameters
    ----------
    values : the complete table.
    complete : the state after every cell has been bought, and the table clustered afresh.
    cluster : the loop's own. It is copied for each trial.
    until_spent : whether a batch ends with the money, and not with `batch_size` cells.
    """

    def __init__(self, values: np.ndarray, complete: State, cluster: Cluster, until_spent: bool) -> None:
        self.values = values
        self.labels = complete.labels
        self.cluster = cluster
        self.until_spent = until_spent
        points = complete.geometry.points
        centres = complete.geometry.centres
        within = np.mean((points - centres[self.labels]) ** 2, axis=0)
        within = np.maximum(within, 0.01 * points.var(axis=0)) + 1e-9  # a cluster may hold one value
        log_density = -((points[:, :, None] - centres.T) ** 2) / (2 * within[:, None])
        # Columns repeat each other. Untempered, most rows would seem settled, and nothing would rank them.
        tempering = 1 / np.sqrt(values.shape[1])
        self.evidence = tempering * np.add.reduceat(log_density, complete.geometry.starts[:-1], axis=1)
        self.log_prior = tempering * np.log(np.bincount(self.labels) + 1.0)

    def gains(self, state: State, cells: Cells, rng: np.random.Generator) -> np.ndarray:
        proposals = self._rise_in_chance(state, cells), mutual_information(state, cells, rng)
        return max(proposals, key=lambda gains: self._agreement_after(gains, state, cells))

    def _rise_in_chance(self, state: State, cells: Cells) -> np.ndarray:
        """By Gaussian naive Bayes, fitted to the complete table's clusters."""
        known = ~np.isnan(state.X)
        before = (self.log_prior + (self.evidence * known[:, :, None]).sum(axis=1))[cells.rows]
        rise = softmax(before + self.evidence[cells], axis=1) - softmax(before, axis=1)
        return np.round(rise[np.arange(len(rise)), self.labels[cells.rows]], 12)

    def _agreement_after(self, gains: np.ndarray, state: State, cells: Cells) -> float:
        prices = state.costs[cells]
        order = np.argsort(-gains / np.maximum(prices, 1e-12), kind="stable")
        batch = order[np.cumsum(prices[order]) <= state.budget_left]
        if not self.until_spent:
            batch = batch[: state.batch_size]
        known = ~np.isnan(state.X)
        known[cells.rows[batch], cells.columns[batch]] = True
        model = deepcopy(self.cluster)(np.where(known, self.values, np.nan))[1]
        return round(agreement(self.labels, noise_as_cluster(model.labels_)[None])["ARI"][0], 9)
