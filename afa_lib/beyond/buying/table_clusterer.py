"""Lets any scikit-learn clusterer work on a user's table, alone or at the end of a `Pipeline`."""

import inspect
import warnings
from copy import copy, deepcopy
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import pairwise_distances_argmin
from sklearn.pipeline import Pipeline

from afa_lib.beyond.mixture.input import by_label
from afa_lib.beyond.new_rows import FittedRows, NewRowsWarning
from afa_lib.clustering.adapters import count_parameter, fitted, takes_gaps, takes_raw_columns
from afa_lib.clustering.kmeans import column_means
from afa_lib.clustering.metrics import matching_numbers
from afa_lib.preprocessing import Encoder, Scaler, as_table

TAKE_ROWS = (
    "predict_proba",
    "predict_log_proba",
    "transform",
    "score",
    "score_samples",
    "decision_function",
    "bic",
    "confidence",
)
CLUSTERS_ACROSS = ("predict_proba", "predict_log_proba", "transform")
CLUSTERS_DOWN = ("cluster_centers_", "means_", "weights_")


class TableClusterer:
    """A clusterer fitted to a table, with the encoding, scaling and numbering of clusters that it needs.

    It has the clusterer's attributes. `predict`, and the clusterer's other methods that read rows, take
    them as the table has them: columns by name, in the user's units, with text and gaps.

    Attributes
    ----------
    estimator : the clusterer itself, which knows only the prepared rows and its own numbers.
    labels_ : each row's cluster, numbered so that most rows keep their `start`; −1 for noise.
    """

    def __init__(
        self,
        estimator: Any,
        encoder: Encoder,
        codes: np.ndarray,
        start: np.ndarray | None,
        bought: Any = None,
    ) -> None:
        # Copies, so that a fit that fails leaves the last one as it was.
        self.estimator = model = deepcopy(estimator) if isinstance(estimator, Pipeline) else copy(estimator)
        self._encoder = deepcopy(encoder)
        self._codes = codes
        self._scaler: Any = None
        self._numbers = None
        if takes_raw_columns(model):
            model.set_params(categorical=encoder.categorical.copy())
            if hasattr(model, "labels_"):  # it goes on from its last fit, and remembers the gaps
                start = bought = None
        else:
            self._scaler = Scaler(codes, encoder.categorical)
            self._means = column_means(self._scaler.points(codes))

        last_step, name = count_parameter(model)
        count = getattr(last_step, name) if name else len(codes)
        if start is not None:
            start = np.where(start < count, start, -1)  # another clusterer may have found more clusters
        accepted = inspect.signature(model.fit).parameters
        if "start" in accepted:
            told = {"bought": bought} if "bought" in accepted else {}
            self.labels_ = model.fit(self._prepared(codes), start=start, **told).labels_
            return
        labels = np.maximum(fitted(model, self._prepared(codes)).labels_, -1)
        if start is not None:
            count = count if name else max(labels.max(), start.max(), 0) + 1
            self._numbers = np.append(matching_numbers(labels, start, count), -1)
        self.labels_ = self._renumbered_labels(labels)

    def scaled(self, codes: np.ndarray) -> np.ndarray:
        """Encoded rows in the clusterer's units, read-only."""
        scaled = codes.view() if self._scaler is None else self._scaler.transform(codes)
        scaled.flags.writeable = False
        return scaled

    def predict(self, X: Any) -> np.ndarray:
        """Each row's cluster. Under a clusterer that cannot predict, it is that of the nearest fitted row."""
        if hasattr(self.estimator, "predict"):
            return self._renumbered_labels(self._on_rows("predict", X))
        nearest = pairwise_distances_argmin(self._filled(self._checked(X)), self._filled(self._codes))
        return self.labels_[nearest]

    def sample_gaps(self, X: Any, random_state: Any = None) -> pd.DataFrame:
        """`X` with its gaps drawn from a `MaskedMixture`."""
        codes = self.estimator.sample_gaps(self._encoder.encode(X), random_state)
        return self._encoder.decode(codes, as_table(X).index)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name == "estimator":
            raise AttributeError(name)
        if name.startswith(("fit", "partial_fit")):
            raise AttributeError(
                f"This clusterer is held still, so it has no {name}. Fit a clone of its estimator."
            )
        found = getattr(self.estimator, name)
        if name in TAKE_ROWS:
            return partial(self._on_rows, name)
        return self._renumbered(found, axis=0) if name in CLUSTERS_DOWN else found

    def __repr__(self) -> str:
        return f"TableClusterer({self.estimator!r})"

    @cached_property
    def _fitted_rows(self) -> FittedRows:
        table = self._encoder.decode(self._codes, pd.RangeIndex(len(self._codes)))
        return FittedRows.of(table, self._encoder.levels)

    def _checked(self, X: Any) -> np.ndarray:
        """The rows' codes, after a warning of the columns in which they are unlike the fitted rows."""
        self._fitted_rows.warn(self._encoder.align(X))
        return self._encoder.encode(X)

    def _on_rows(self, method: str, X: Any, labels: Any = None) -> Any:
        rows = self._prepared(self._checked(X))
        further = [] if labels is None else [by_label(labels, X, "labels", -1)]
        with warnings.catch_warnings(action="ignore", category=NewRowsWarning):  # it knows no column's name
            result = getattr(self.estimator, method)(rows, *further)
        return self._renumbered(result, axis=1) if method in CLUSTERS_ACROSS else result

    def _renumbered_labels(self, labels: np.ndarray) -> np.ndarray:
        return labels if self._numbers is None else self._numbers[labels]

    def _renumbered(self, values: np.ndarray, axis: int) -> np.ndarray:
        if self._numbers is None or values.shape[axis] != len(self._numbers) - 1:
            return values
        return values.take(np.argsort(self._numbers[:-1]), axis)

    def _prepared(self, codes: np.ndarray) -> np.ndarray:
        if self._scaler is None:
            return codes
        return self._scaler.points(codes) if takes_gaps(self.estimator) else self._filled(codes)

    def _filled(self, codes: np.ndarray) -> np.ndarray:
        """Scaled rows, with column means in their gaps."""
        points = self._scaler.points(codes)
        return np.where(np.isnan(points), self._means, points)
