"""A mixture model for tables with gaps, numbers and categories, as a scikit-learn estimator."""

from functools import cached_property
from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.utils import Tags, check_random_state, check_scalar
from sklearn.utils.validation import check_is_fitted, validate_data

from afa_lib.clustering.checks import check_counts, checked_start, warn_of_empty_clusters
from afa_lib.clustering.compiled import in_blocks
from afa_lib.clustering.mixture_confidence import extend, keeping_chances
from afa_lib.clustering.mixture_fit import LAST_STEP, START_LEAD, WARM_LEAD, Search, renumbered
from afa_lib.clustering.mixture_input import Categorical, Layout, count_known, read, sample_rows
from afa_lib.clustering.mixture_kernels import Posterior, expect
from afa_lib.clustering.mixture_scale import FEW_CELLS, fit_scale

SEARCH_ROWS = 4096  # starts compete on so many rows,
FINISH_ROWS = {"low-rank": 32768, "diagonal": 131072}  # and the winner is finished on so many
FINISH_STEPS = 3
FEWEST_CELLS = 20  # of each column, per cluster, in either sample
WARM_STARTS = 2


class MaskedMixture(ClusterMixin, BaseEstimator):
    """Clusters with membership probabilities, fitted to known cells only. Units do not matter.

    Numbers are Gaussian, with one covariance for all clusters: diagonal plus low rank, or just "diagonal".
    Text, true/false and `category` columns are categorical, and so are those in `categorical`: a mask, a
    DataFrame's labels, or positions. In an array their cells are the codes 0, 1, ….

    A start ends after `max_iter` steps, or once a step changes the log-likelihood per row by less than
    `tol`. The best of `n_init` starts is kept. With `warm_start`, a later `fit` begins at the last clusters
    and keeps their numbers. A large table is fitted on a sample of its rows.
    """

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        categorical: Categorical = None,
        covariance: str = "low-rank",
        n_init: int = 8,
        max_iter: int = 30,
        tol: float = 1e-4,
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
        k = self.n_clusters
        codes, layout = read(X, self.categorical)
        self._check_parameters(len(codes))
        seed = check_random_state(self.random_state).randint(2**31)
        per_row, per_column = count_known(codes)
        draws = np.random.default_rng(seed).random(len(codes)) + (per_row == 0)
        few, many = (
            sample_rows(codes, draws, max(size, 500 * k), np.minimum(per_column, FEWEST_CELLS * k))
            for size in (SEARCH_ROWS, FINISH_ROWS[self.covariance])
        )
        scale = fit_scale(codes[many], layout.n_categories)
        factored = self.covariance == "low-rank"
        search = Search(scale.apply(codes[few]), scale.starts, k, factored, self.max_iter, self.tol)
        held = self._warm(codes[few], layout) if start is None else self._given(start, len(codes), few)
        # New cells bring new starts, so that over the rounds many are tried.
        rng = np.random.default_rng([seed, per_column.sum()])
        lead = WARM_LEAD if start is None else START_LEAD
        found = search.best(held, lead, self.n_init if held is None else WARM_STARTS, rng)
        finish, fit = search, found
        if start is not None and held is not None:
            # Sparse cells fit many clusterings about equally well, and EM would wander among them.
            loyal = search._replace(anchors=held)
            if not search.leads(found, near := loyal.diagonal(held), START_LEAD):
                finish, fit = loyal, near
        if len(many) > len(few):
            caution = search.caution if factored else LAST_STEP  # no refining follows a diagonal fit
            finish = search._replace(cells=scale.apply(codes[many]), max_iter=FINISH_STEPS, caution=caution)
            fit = finish.diagonal(expect(finish.cells, fit.model).memberships)
        model = finish.refine(fit)
        if held is not None:
            model = renumbered(model, search.cells, np.where(held.any(axis=1), held.argmax(axis=1), -1))

        validate_data(self, X, skip_check_array=True)
        self.__dict__.pop("confidence_", None)
        self.parameters_, self.n_iter_, self.n_known_ = model, found.n_iter, per_column
        self.sample_, self._layout, self._scale = search.cells, layout, scale
        self._future = search, few, len(few) / len(many), per_row, seed
        self._assign(codes)
        self.overlap_ = float((self.doubt_ * per_row).sum() / max(per_row.sum(), 1))
        warn_of_empty_clusters(self.labels_, k)
        return self

    @cached_property
    def confidence_(self) -> np.ndarray:
        """Per row, the chance that it keeps its cluster once every gap is filled and all is refitted."""
        check_is_fitted(self)
        search, rows, share, per_row, seed = self._future
        unseen = self.n_known_ < min(FEW_CELLS, len(per_row))
        chances = keeping_chances(search, self.parameters_, unseen, share, np.random.default_rng(seed))
        if len(rows) == len(per_row):
            return chances
        if (per_row == self.n_features_in_).all():
            return np.ones(len(per_row))
        return extend(chances, rows, self.doubt_, per_row / self.n_features_in_)

    def predict(self, X: ArrayLike) -> np.ndarray:
        """The likeliest cluster of each row."""
        return self.predict_proba(X).argmax(axis=1)

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """Rows × clusters: the probabilities of membership, given the row's known cells."""
        check_is_fitted(self)
        codes = self._layout.codes(X)
        return np.concatenate(in_blocks(lambda a, b: self.posterior(codes[a:b]).memberships, len(codes)))

    def score(self, X: ArrayLike, y: Any = None) -> float:
        """The mean log-likelihood of a row's known cells, on the model's unit-free scale."""
        check_is_fitted(self)
        codes = self._layout.codes(X)

        def total(first: int, stop: int) -> float:
            cells = self._scale.apply(codes[first:stop])
            return float(
                expect(cells, self.parameters_, emphasis=np.ones(cells.shape[1])).log_likelihood.sum()
            )

        return sum(in_blocks(total, len(codes))) / len(codes)

    def posterior(self, codes: np.ndarray) -> Posterior:
        """Memberships and factors of rows that are encoded and checked already; for acquisition policies."""
        return expect(self._scale.apply(codes), self.parameters_)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _check_parameters(self, n_rows: int) -> None:
        check_counts(self, n_rows)
        check_scalar(self.tol, "tol", Real, min_val=0)
        if self.covariance not in FINISH_ROWS:
            raise ValueError(f"covariance is 'low-rank' or 'diagonal'; got {self.covariance!r}.")

    def _given(self, start: ArrayLike, n_rows: int, rows: np.ndarray) -> np.ndarray | None:
        labels = checked_start(start, n_rows, self.n_clusters)
        memberships = (labels[rows, None] == np.arange(self.n_clusters)).astype(float)
        return memberships if memberships.any() else None

    def _warm(self, codes: np.ndarray, layout: Layout) -> np.ndarray | None:
        """What the last fit makes of these rows, if it had the same columns and number of clusters."""
        shape = (codes.shape[1], self.n_clusters)
        if not (self.warm_start and hasattr(self, "labels_") and self.parameters_.counts.shape == shape):
            return None
        rows: Any = codes
        if layout.encoder is not None and (last := self._layout.encoder) is not None:
            rows = layout.encoder.decode(codes, pd.RangeIndex(len(codes))).reindex(columns=last.columns)
            # A column that was empty may since have turned out to hold text.
            rows[last.columns[self.n_known_ == 0]] = np.nan
        return self.posterior(self._layout.codes(rows)).memberships

    def _assign(self, codes: np.ndarray) -> None:
        self.labels_, self.doubt_ = np.empty(len(codes), dtype=np.int64), np.empty(len(codes))

        def assign(first: int, stop: int) -> None:
            memberships = self.posterior(codes[first:stop]).memberships
            self.labels_[first:stop] = memberships.argmax(axis=1)
            self.doubt_[first:stop] = np.maximum(1 - np.einsum("ic,ic->i", memberships, memberships), 0)

        in_blocks(assign, len(codes))
