"""Comparing one clustering with another."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import linear_sum_assignment
from scipy.special import xlogy
from sklearn.metrics import pair_confusion_matrix


def pairwise_f1(classes: ArrayLike, labels: ArrayLike) -> float:
    """The pairwise F-measure, 2 P R / (P + R); 1 when neither side puts any two rows together.

    The precision P is the share of the pairs in one cluster that also share a class. The recall R is the
    share of the pairs in one class that also share a cluster.

    Parameters
    ----------
    classes, labels : each row's true class, and its cluster.

    References
    ----------
    Vu, Bilenko, Melville and Saar-Tsechansky, "Intelligent Information Acquisition for Improved Clustering".

    Examples
    --------
    >>> pairwise_f1(["a", "a", "b", "b"], [0, 0, 0, 1])
    0.4
    """
    (_, only_clustered), (only_classed, both) = pair_confusion_matrix(classes, labels)
    together = 2 * both + only_clustered + only_classed
    return float(2 * both / together) if together else 1.0


def agreement(classes: ArrayLike, labelings: np.ndarray) -> dict[str, np.ndarray]:
    """Pairwise F, ARI and NMI of many labelings (one per line) at once.

    scikit-learn's functions take a millisecond each, longer than the phase that they would score.
    """
    codes = np.unique(np.asarray(classes), return_inverse=True)[1]
    n_lines, n_rows = labelings.shape
    shape = (n_lines, int(labelings.max()) + 1, codes.max() + 1)
    flat = np.ravel_multi_index((np.arange(n_lines)[:, None], labelings, codes), shape)
    joint = np.bincount(flat.ravel(), minlength=int(np.prod(shape))).reshape(shape)
    counts = joint.reshape(n_lines, -1), joint.sum(axis=2), joint.sum(axis=1)
    both, clustered, classed = ((count * (count - 1.0)).sum(axis=1) for count in counts)
    together, of_clusters, of_classes = (-xlogy(c / n_rows, c / n_rows).sum(axis=1) for c in counts)
    chance = clustered * classed / (n_rows * (n_rows - 1))

    def ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
        return np.divide(top, bottom, out=np.ones(n_lines), where=bottom != 0)

    return {
        "F": ratio(2 * both, clustered + classed),
        "ARI": ratio(both - chance, (clustered + classed) / 2 - chance),
        "NMI": ratio(2 * (of_clusters + of_classes - together), of_clusters + of_classes),
    }


def matching_numbers(labels: np.ndarray, previous: np.ndarray, n_clusters: int) -> np.ndarray:
    """New numbers for the clusters, `numbers[labels]`, that keep most rows at their `previous` one."""
    known = (previous >= 0) & (labels >= 0)
    pairs = labels[known] * n_clusters + previous[known]
    overlap = np.bincount(pairs, minlength=n_clusters**2).reshape(n_clusters, n_clusters)
    return linear_sum_assignment(overlap, maximize=True)[1]


def misplaced(labels: np.ndarray, reference: np.ndarray) -> float:
    """The share of rows outside their `reference` cluster, under the best matching of the clusters."""
    numbers = matching_numbers(labels, reference, max(labels.max(), reference.max()) + 1)
    return float(np.mean(numbers[labels] != reference))


def noise_as_cluster(labels: ArrayLike) -> np.ndarray:
    """A copy in which the rows that a clusterer calls noise, −1, form one more cluster."""
    numbers = np.array(labels, dtype=np.int64)
    numbers[numbers < 0] = max(numbers.max() + 1, 0)
    return numbers
