"""A rival from outside the two papers: buy the cell that says most about its row's cluster."""

import numpy as np
from scipy.special import entr, softmax

from afa_lib.acquisition.state import Cells, State
from afa_lib.acquisition.values import N_BINS, Levels, discretise


def mutual_information(state: State, cells: Cells, rng: np.random.Generator) -> np.ndarray:
    """Information gain in the manner of EDDI, with the row's cluster z as the target, in nats.

        I(z; xᵢⱼ | row i) = H(xᵢⱼ | row i) − Σ P(z | row i) · H(xⱼ | z)

    H is entropy, and "row i" its known cells. EDDI takes these distributions from a variational
    autoencoder. Here they come from `level_chances`, with the columns independent within a cluster.
    Only the labels are read from the model, so any clusterer will do.

    Parameters
    ----------
    state : the known cells and their clustering.
    cells : the candidates.
    rng : unused.

    References
    ----------
    Ma, Tschiatschek, Palla, Hernández-Lobato, Nowozin and Zhang, "EDDI: Efficient Dynamic Discovery of
    High-Value Information with Partial VAE".
    """
    levels = discretise(state.X, state)
    labels = state.labels
    chances = level_chances(levels, labels, state.categorical)
    evidence = np.tile(np.log(np.bincount(labels) + 1.0), (len(labels), 1))
    for column, codes in enumerate(levels.codes.T):
        evidence[codes >= 0] += np.log(chances[column, codes[codes >= 0]])
    posterior = softmax(evidence, axis=1)
    within = entr(chances).sum(axis=1)  # H(xⱼ | z), as columns × clusters
    gains = np.empty(len(cells.rows))
    for column in np.unique(cells.columns):
        wanted = cells.columns == column
        clusters = posterior[cells.rows[wanted]]
        predicted = np.einsum("ck,vk->cv", clusters, chances[column])
        gains[wanted] = entr(predicted).sum(axis=1) - (clusters * within[column]).sum(axis=1)
    return np.round(gains, 12)  # a cell that says nothing gets zero, not the rounding of a difference


def level_chances(levels: Levels, labels: np.ndarray, categorical: np.ndarray) -> np.ndarray:
    """P(level | cluster), as columns × levels × clusters.

    A category has its frequency in the cluster. A number is normal around the cluster's mean, with the
    column's pooled variance plus that of rounding to a bin. One further cell, spread evenly over the
    levels, keeps every chance above zero.
    """
    rows, columns = np.nonzero(levels.codes >= 0)
    shape = *levels.values.shape, labels.max() + 1
    seen = np.ravel_multi_index((columns, levels.codes[rows, columns], labels[rows]), shape)
    counts = np.bincount(seen, minlength=np.prod(shape)).reshape(shape)
    sizes = counts.sum(axis=1, keepdims=True)
    values = levels.values[:, :, None]
    exists = (np.arange(shape[1]) < levels.counts[:, None])[:, :, None]

    squares = (values - (counts * values).sum(axis=1, keepdims=True) / np.maximum(sizes, 1)) ** 2
    pooled = (counts * squares).sum(axis=(1, 2)) / np.maximum(sizes.sum(axis=(1, 2)), 1)
    variance = pooled + (np.ptp(levels.values, axis=1) / N_BINS) ** 2 / 12
    exponents = -squares / np.where(variance > 0, 2 * variance, 1)[:, None, None]
    normal = sizes * softmax(np.where(exists, exponents, -np.inf), axis=1)

    fitted = np.where(categorical[:, None, None], counts, normal)
    return (fitted + exists / levels.counts[:, None, None]) / (sizes + 1)
