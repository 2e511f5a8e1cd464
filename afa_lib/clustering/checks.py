"""What every clusterer here checks, before a fit and after it."""

import warnings
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_scalar
from sklearn.utils.validation import validate_data

from afa_lib.preprocessing import Encoder, checked_input, without_text


def numeric_rows(model: Any, X: Any, reset: bool) -> np.ndarray:
    """The input of a clusterer that takes numbers only. With `reset`, it learns the columns."""
    table = without_text(checked_input(X))
    if reset:
        model.encoder_ = None
    if isinstance(table, pd.DataFrame):
        if table.index.has_duplicates:  # a clusterer goes by position
            table = table.reset_index(drop=True)
        if reset:
            model.encoder_ = _encoder_of_numbers(table, type(model).__name__)
        if model.encoder_ is not None:
            table = pd.DataFrame(model.encoder_.encode(table), columns=model.encoder_.columns, copy=False)
    return validate_data(model, table, reset=reset, dtype=np.float64, ensure_all_finite="allow-nan")


def _encoder_of_numbers(table: pd.DataFrame, clusterer: str) -> Encoder:
    encoder = Encoder(table, flags_as_numbers=True)
    if encoder.categories:
        raise ValueError(
            f"Column {next(iter(encoder.categories))!r} holds categories, and {clusterer} takes numbers "
            "only. Use MaskedMixture, or pass this clusterer to Acquisition."
        )
    return encoder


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
