"""What the notebooks on Raj and Ravindran, "Utility Driven Clustering" (2011), have in common."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from afa_lib.companion import published
from afa_lib.companion.datasets import load
from afa_lib.utility.clusterers import Clustering
from afa_lib.utility.payoffs import payoff_matrix

UTILITIES = list(published.THYROID_UTILITIES)
TREATMENTS = list(published.THYROID_UTILITIES["U1"])
CLASSES = list(published.THYROID_BALANCED_SIZES)


def patients(file: str, mix: str, seed: int) -> tuple[pd.DataFrame, pd.Series]:
    """The patients' measurements and their classes.

    Parameters
    ----------
    file : "thyroid-train", which the paper uses, or "thyroid-test".
    mix : "skewed" for all rows, or "balanced" for the ill ones and a draw of normal ones in the paper's
        proportion.
    seed : chooses the normal patients of the balanced mix.
    """
    table, classes = load(file)
    if mix == "skewed":
        return table, classes
    sizes = published.THYROID_BALANCED_SIZES
    normal = classes == "normal"
    n_normal = round((~normal).sum() * sizes["normal"] / (sizes["hyper"] + sizes["hypo"]))
    kept = ~normal | classes.index.isin(classes[normal].sample(n_normal, random_state=seed).index)
    return table[kept], classes[kept]


def thyroid_payoff(classes: pd.Series, setting: str, utility: str) -> pd.DataFrame:
    """The payoff of each treatment (columns) for each patient, in one cell of the paper's Table 2.

    Parameters
    ----------
    classes : each patient's class.
    setting : such as "weighted, balanced" or "unweighted, skewed". In a weighted setting, the paper's
        weight for a patient's class multiplies all of that patient's payoffs.
    utility : "U1", "U2" or "U3", a part of the paper's Table 1.
    """
    weighting, mix = setting.split(", ")
    weights = published.THYROID_CLASS_WEIGHTS[mix] if weighting == "weighted" else None
    return payoff_matrix(classes, published.THYROID_UTILITIES[utility], weights)


def with_fresh_centres(cluster: Callable[..., Clustering]) -> Callable[..., Clustering]:
    """A `WeightedKMeans` that starts from other rows for each set of whole-number weights.

    The weights' digits choose the rows, so equal weights still give equal clusters, as a search requires.
    """
    return lambda feature_weights: cluster(feature_weights, restart=int("".join(map(str, feature_weights))))


def sum_of_squares(X: np.ndarray, labels: np.ndarray) -> float:
    """Σ ‖x − its cluster's mean‖², the objective of plain k-means: the lower, the more compact."""
    return float(sum(X[labels == c].var(axis=0).sum() * size for c, size in enumerate(np.bincount(labels))))
