"""What every clusterer here checks, before a fit and after it."""

import warnings
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_scalar


def check_counts(model: Any, n_rows: int) -> None:
    for name in ("n_clusters", "n_init", "max_iter"):
        check_scalar(getattr(model, name), name, Integral, min_val=1)
    if n_rows < model.n_clusters:
        raise ValueError(f"n_samples={n_rows} should be >= n_clusters={model.n_clusters}.")


def checked_start(start: ArrayLike, n_rows: int, n_clusters: int) -> np.ndarray:
    labels = np.asarray(start)
    if labels.shape != (n_rows,) or not np.isin(labels, range(-1, n_clusters)).all():
        raise ValueError(f"start needs a cluster from 0 to {n_clusters - 1} for each row, or -1 for none.")
    return labels.astype(int)


def warn_of_empty_clusters(labels: np.ndarray, n_clusters: int) -> None:
    if (found := np.count_nonzero(np.bincount(labels))) < n_clusters:
        message = f"The known cells tell only {found} distinct groups apart, not {n_clusters}."
        warnings.warn(message, ConvergenceWarning, stacklevel=3)
