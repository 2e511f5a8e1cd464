"""A mixture model for tables with gaps, numbers and categories, as a scikit-learn estimator."""

import warnings
from collections.abc import Sequence
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags, check_random_state, check_scalar
from sklearn.utils.validation import check_is_fitted, validate_data

from afa_lib.clustering.compiled import in_blocks
from afa_lib.clustering.mixture_fit import Search, renumbered
from afa_lib.clustering.mixture_kernels import Posterior, expect
from afa_lib.clustering.mixture_scale import fit_scale
from afa_lib.data.encoding import MAX_CATEGORIES, Encoder, as_table

SAMPLE_ROWS = 4096
SAMPLE_CELLS = 20  # per cluster, that the sample should hold of each column


class MaskedMixture(ClusterMixin, BaseEstimator):
    """Clusters with membership probabilities, fitted to known cells only. Units do not matter.

    Numbers are Gaussian, with one covariance for all clusters: diagonal plus low rank, or just "diagonal".
    Text, true/false and `category` columns are categorical, and so are those in `categorical`: a mask, a
    DataFrame's labels, or positions. In an array their cells are the codes 0, 1, ….

    A start ends after `max_iter` steps, or once a step changes a row's memberships by less than `tol` on
    average. The best of `n_init` starts is kept. With `warm_start`, a later `fit` begins at the last clusters
    and keeps their numbers. A large table is fitted on a sample of its rows.
    """

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        categorical: Sequence[Any] | np.ndarray | None = None,
        covariance: str = "low-rank",
        n_init: int = 8,
        max_iter: int = 30,
        tol: float = 3e-3,
        warm_start: bool = False,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.categorical = categorical
        self.covariance = covariance
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.warm_start = warm_start
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: Any = None, *, start: ArrayLike | None = None) -> Self:
        """Cluster the rows. `start` gives each row's last cluster, or −1: the fit begins there."""
        self._check_parameters()
        k = self.n_clusters
        codes, categorical, encoder = self._read(X)
        if len(codes) < k:
            raise ValueError(f"n_samples={len(codes)} should be >= n_clusters={k}.")
        seed = check_random_state(self.random_state).randint(2**31)
        n_known, column_counts = _count_known(codes)
        rows = _sample(codes, n_known, column_counts, k, np.random.default_rng(seed))
        sample = codes[rows]
        held = self._held(sample, rows, len(codes), encoder, start)
        scale = fit_scale(sample, _count_categories(codes, categorical))
        search = Search(
            scale.apply(sample), scale.starts, k, self.covariance == "low-rank", self.max_iter, self.tol
        )
        # New cells bring new starts, so that over the rounds many are tried.
        rng = np.random.default_rng([seed, column_counts.sum()])
        fit = search.fit(held, self.n_init if held is None else 1, rng)
        if held is not None:
            fit = renumbered(fit, np.where(held.any(axis=1), held.argmax(axis=1), -1))

        validate_data(self, X, skip_check_array=True)
        self._encoder, self._scale, self._search, self._fit, self._rows = encoder, scale, search, fit, rows
        self.parameters_, self.n_iter_, self.n_known_ = fit.model, fit.n_iter, column_counts
        self.labels_, self.doubt_ = np.empty(len(codes), dtype=np.int64), np.empty(len(codes))

        def assign(first: int, stop: int) -> None:
            memberships = self.posterior(codes[first:stop]).memberships
            self.labels_[first:stop] = memberships.argmax(axis=1)
            self.doubt_[first:stop] = 1 - np.einsum("ic,ic->i", memberships, memberships)

        in_blocks(assign, len(codes))
        if (found := np.count_nonzero(np.bincount(self.labels_))) < k:
            message = f"The known cells tell only {found} distinct groups apart, not {k}."
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        return self

    @property
    def confidence_(self) -> np.ndarray:
        """Per row, the chance that it keeps its cluster once every gap is filled and the model refitted."""
        return 1 - self.doubt_

    def predict(self, X: ArrayLike) -> np.ndarray:
        """The likeliest cluster of each row."""
        return self.predict_proba(X).argmax(axis=1)

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """Rows × clusters: the probabilities of membership, given the row's known cells."""
        return self._for_rows(X, "memberships")

    def score(self, X: ArrayLike, y: Any = None) -> float:
        """The mean log-likelihood of a row's known cells, on the model's unit-free scale."""
        return float(self._for_rows(X, "log_likelihood").mean())

    def posterior(self, codes: np.ndarray) -> Posterior:
        """Memberships and factors of rows that are encoded and checked already; for acquisition policies."""
        return expect(self._scale.apply(codes), self.parameters_)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _check_parameters(self) -> None:
        for name in ("n_clusters", "n_init", "max_iter"):
            check_scalar(getattr(self, name), name, Integral, min_val=1)
        check_scalar(self.tol, "tol", Real, min_val=0)
        if self.covariance not in ("low-rank", "diagonal"):
            raise ValueError(f"covariance is 'low-rank' or 'diagonal'; got {self.covariance!r}.")

    def _read(self, X: ArrayLike) -> tuple[np.ndarray, np.ndarray, Encoder | None]:
        """The table as numbers, which of its columns are categorical, and a DataFrame's encoder."""
        if not isinstance(X, pd.DataFrame):
            codes = _as_codes(X)
            return codes, _mask(self.categorical, range(codes.shape[1])), None
        table = as_table(X.reset_index(drop=True) if X.index.has_duplicates else X)
        encoder = Encoder(table, table.columns[_mask(self.categorical, table.columns)])
        return encoder.encode(table), encoder.categorical, encoder

    def _for_rows(self, X: ArrayLike, field: str) -> np.ndarray:
        check_is_fitted(self)
        if isinstance(X, pd.DataFrame) and self._encoder is not None:
            codes = self._encoder.encode(X)
        else:
            codes = self._known_codes(_as_codes(X))
            validate_data(self, X, reset=False, skip_check_array=True)
        parts = in_blocks(lambda first, stop: getattr(self.posterior(codes[first:stop]), field), len(codes))
        return np.concatenate(parts)

    def _known_codes(self, codes: np.ndarray) -> np.ndarray:
        """A category that the fit never saw becomes a gap."""
        if codes.shape[1] != self.n_features_in_:
            return codes
        categorical = (
            _mask(self.categorical, range(codes.shape[1]))
            if self._encoder is None
            else self._encoder.categorical
        )
        return (
            np.where(categorical & (codes >= self._scale.n_levels), np.nan, codes)
            if categorical.any()
            else codes
        )

    def _held(
        self,
        sample: np.ndarray,
        rows: np.ndarray,
        n_rows: int,
        encoder: Encoder | None,
        start: ArrayLike | None,
    ) -> np.ndarray | None:
        """The memberships of the sample that a fit should begin from, if any."""
        k = self.n_clusters
        if start is not None:
            labels = np.asarray(start)
            if labels.shape != (n_rows,) or not np.isin(labels, range(-1, k)).all():
                raise ValueError(f"start needs one cluster per row, from -1 to {k - 1}.")
            return (labels[rows, None] == np.arange(k)).astype(float) if labels.max() >= 0 else None
        if not (self.warm_start and hasattr(self, "labels_")):
            return None
        if self.parameters_.counts.shape != (sample.shape[1], k):
            return None
        if encoder is None or self._encoder is None:
            return self.posterior(self._known_codes(sample)).memberships
        table = encoder.decode(sample, pd.RangeIndex(len(sample))).reindex(columns=self._encoder.columns)
        # A column that was empty may since have turned out to hold text.
        table[self._encoder.columns[self.n_known_ == 0]] = np.nan
        return self.posterior(self._encoder.encode(table)).memberships


def _as_codes(X: ArrayLike) -> np.ndarray:
    from sklearn.utils import check_array

    return check_array(X, dtype=np.float64, ensure_all_finite="allow-nan")


def _mask(categorical: Sequence[Any] | np.ndarray | None, columns: Sequence[Any]) -> np.ndarray:
    named = (
        [] if categorical is None else [categorical] if isinstance(categorical, str) else list(categorical)
    )
    if named and all(isinstance(name, bool | np.bool_) for name in named):
        if len(named) != len(columns):
            raise ValueError(f"categorical is a mask of {len(named)}, but there are {len(columns)} columns.")
        return np.array(named)
    labels, mask = list(columns), np.zeros(len(columns), dtype=bool)
    for name in named:
        if name not in labels and name not in range(len(labels)):
            raise ValueError(f"categorical names {name!r}, which is not a column of the table.")
        mask[labels.index(name) if name in labels else name] = True
    return mask


def _count_categories(codes: np.ndarray, categorical: np.ndarray) -> np.ndarray:
    counts = np.zeros(codes.shape[1], dtype=np.int64)
    for column in np.flatnonzero(categorical):
        values = codes[:, column]
        if (
            bad := (values < 0) | (values > MAX_CATEGORIES) | (np.rint(values) != values) & (values == values)
        ).any():
            raise ValueError(
                f"Column {column} is categorical, so its cells are codes from 0 to {MAX_CATEGORIES}; "
                f"got {values[bad][0]:g}. Pass a DataFrame to have any values encoded."
            )
        counts[column] = np.fmax.reduce(values, initial=0) + 1
    return counts


def _count_known(codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Known cells per row and per column."""

    def count(first: int, stop: int) -> tuple[np.ndarray, np.ndarray]:
        known = (codes[first:stop] == codes[first:stop]).view(np.uint8)
        return known.sum(axis=1, dtype=np.int32), known.sum(axis=0, dtype=np.int32)

    by_row, by_column = zip(*in_blocks(count, len(codes)), strict=True)
    return np.concatenate(by_row), np.sum(by_column, axis=0)


def _sample(
    codes: np.ndarray, n_known: np.ndarray, column_counts: np.ndarray, k: int, rng: np.random.Generator
) -> np.ndarray:
    """The rows to fit on: all of a small table; of a large one a draw, topped up for nearly empty columns."""
    size = max(SAMPLE_ROWS, 500 * k)
    if len(codes) <= size:
        return np.arange(len(codes))
    rows = np.argpartition(rng.random(len(codes)) + (n_known == 0), size)[:size]
    short = np.count_nonzero(~np.isnan(codes[rows]), axis=0) < np.minimum(SAMPLE_CELLS * k, column_counts)
    extra = [
        rng.permutation(np.flatnonzero(~np.isnan(codes[:, j])))[: SAMPLE_CELLS * k]
        for j in np.flatnonzero(short)
    ]
    return np.unique(np.concatenate([rows, *extra]))
