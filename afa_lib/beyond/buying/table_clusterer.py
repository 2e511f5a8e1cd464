"""Lets any scikit-learn clusterer work on a user's table, alone or at the end of a `Pipeline`."""

import inspect
from copy import copy, deepcopy
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import pairwise_distances_argmin
from sklearn.pipeline import Pipeline

from afa_lib.clustering.adapters import count_parameter, fitted, takes_raw_columns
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
        self, estimator: Any, encoder: Encoder, codes: np.ndarray, start: np.ndarray | None, **fit: Any
    ) -> None:
        # Copies, so that a fit that fails leaves the last one as it was.
        self.estimator = model = deepcopy(estimator) if isinstance(estimator, Pipeline) else copy(estimator)
        self._encoder, self._scaler = deepcopy(encoder), None
        if takes_raw_columns(model):
            model.set_params(categorical=encoder.categorical.copy())
            start = None if hasattr(model, "labels_") else start  # it goes on from its own last fit
        else:
            self._scaler = Scaler(codes, encoder.categorical)
            self._points = self._scaler.points(codes)
            self._means = column_means(self._points)
        self._numbers = None
        if "start" in inspect.signature(model.fit).parameters:
            self.labels_ = model.fit(self._prepared(codes), start=start, **fit).labels_
            return
        self.labels_ = labels = np.maximum(fitted(model, self._prepared(codes)).labels_, -1)
        if start is not None:
            last, name = count_parameter(model)
            count = max(labels.max() + 1, start.max() + 1, getattr(last, name) if name else 1)
            self._numbers = np.append(matching_numbers(labels, start, count), -1)
            self.labels_ = self._numbers[labels]

    def scaled(self, codes: np.ndarray) -> np.ndarray:
        """Encoded rows in the clusterer's units, read-only."""
        scaled = codes.view() if self._scaler is None else self._scaler.transform(codes)
        scaled.flags.writeable = False
        return scaled

    def predict(self, X: Any) -> np.ndarray:
        """Each row's cluster. Under a clusterer that cannot predict, it is that of the nearest fitted row."""
        codes = self._encoder.encode(X)
        if self._scaler is not None and not hasattr(self.estimator, "predict"):
            new, old = self._filled(self._scaler.points(codes)), self._filled(self._points)
            return self.labels_[pairwise_distances_argmin(new, old)]
        labels = self.estimator.predict(self._prepared(codes))
        return labels if self._numbers is None else self._numbers[labels]

    def sample_gaps(self, X: Any, random_state: Any = None) -> pd.DataFrame:
        """`X` with its gaps drawn from a `MaskedMixture`."""
        codes = self.estimator.sample_gaps(self._encoder.encode(X), random_state)
        return self._encoder.decode(codes, as_table(X).index)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name == "estimator":
            raise AttributeError(name)
        if name.startswith(("fit", "partial_fit")):
            raise AttributeError(f"This clusterer is held still, so it has no {name}. Fit a clone of it.")
        found = getattr(self.estimator, name)
        if name in TAKE_ROWS:
            return partial(self._on_rows, name)
        return self._renumbered(found, axis=0) if name in CLUSTERS_DOWN else found

    def __getitem__(self, step: Any) -> Any:
        return self.estimator[step]

    def __sklearn_clone__(self) -> Any:
        return self.estimator.__sklearn_clone__()

    def __repr__(self) -> str:
        return f"TableClusterer({self.estimator!r})"

    def _on_rows(self, method: str, X: Any) -> Any:
        result = getattr(self.estimator, method)(self._prepared(self._encoder.encode(X)))
        return self._renumbered(result, axis=1) if method in CLUSTERS_ACROSS else result

    def _renumbered(self, values: np.ndarray, axis: int) -> np.ndarray:
        if self._numbers is None or values.shape[axis] != len(self._numbers) - 1:
            return values
        return values.take(np.argsort(self._numbers[:-1]), axis)

    def _prepared(self, codes: np.ndarray) -> np.ndarray:
        if self._scaler is None:
            return codes
        points, model = self._scaler.points(codes), self.estimator
        # None of scikit-learn's own clusterers models gaps. A pipeline may begin with an imputer.
        first = model[0] if isinstance(model, Pipeline) else model
        bare = type(first).__module__.startswith(("sklearn.cluster", "sklearn.mixture"))
        return self._filled(points) if bare else points

    def _filled(self, points: np.ndarray) -> np.ndarray:
        return np.where(np.isnan(points), self._means, points)
