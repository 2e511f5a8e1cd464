"""A mixture model for tables with gaps, numbers and categories, as a scikit-learn estimator."""

import warnings
from functools import cached_property
from numbers import Real
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClusterMixin, clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags, check_array, check_random_state, check_scalar
from sklearn.utils.validation import check_is_fitted, validate_data

from afa_lib.beyond.mixture.confidence import Hypothesis, choose, draw, extend, keeping_chances
from afa_lib.beyond.mixture.em import Constants, KnownCells, Parameters, Posterior, e_step, em
from afa_lib.beyond.mixture.gaps import panel_and_block, telling_gaps, with_gap_events, with_gap_outcomes
from afa_lib.beyond.mixture.idle_columns import shared_grouping
from afa_lib.beyond.mixture.input import Categorical, column_mask, count_categories, count_known, sample_rows
from afa_lib.beyond.mixture.scale import fit_scale
from afa_lib.beyond.mixture.search import Search, likeliest, renumbered
from afa_lib.clustering.checks import check_counts, checked_start, warn_of_empty_clusters
from afa_lib.clustering.compiled import in_blocks
from afa_lib.clustering.metrics import matching_numbers
from afa_lib.preprocessing import Encoder, as_table, checked_input, has_column_names

SEARCH_ROWS = 2048  # starts compete on so many rows,
FINISH_ROWS = {"low-rank": 32768, "diagonal": 131072}  # and the winner is finished on so many
FINISH_STEPS = 4
FEW_CELLS = 10  # fewer say nothing of a column
FEWEST_CHARGED = 20  # rows, in `bic`: 1.5 nats for a chance, of which a fit to noise gains about one
PANEL_ROWS = 4  # for each cluster; fewer cannot be clustered by themselves
MARGIN = 2  # a row leaves its `start` only for a cluster that is so many times as likely


class Rival(NamedTuple):
    """Another grouping that fits the known cells about as well."""

    labels: np.ndarray  # numbered to match the model's own
    chance: float  # the share of bootstrap samples of the rows in which it fits best
    agreement: float  # the share of rows that it puts in the same cluster


class Panel(NamedTuple):
    """The grouping of the rows that have a block of columns which the others lack, fitted to them alone."""

    rows: np.ndarray
    columns: np.ndarray  # the block's positions
    labels: np.ndarray  # of all rows, numbered to match the model's own
    agreement: float  # the share of rows that it puts in the same cluster
    keeping_chances: np.ndarray  # per row: the chance of its own cluster under this grouping


class MaskedMixture(ClusterMixin, BaseEstimator):
    """Clusters with membership probabilities, fitted to known cells only. Units do not matter.

    It is a mixture of Student's t distributions with factors that all clusters share. EM maximises

        Σᵢ log Σ_c π_c · t(yᵢ | μ_c, s_c (Ψ + W Wᵀ)) · P(eventsᵢ | c) + log Jacobian + log prior,

    where yᵢ holds row i's known cells, each number as it is or on a log-like scale. Events are
    categories, zeros in a mostly-zero column, and gaps where they go with the clusters.
    A large table is fitted on a sample of its rows.

    Parameters
    ----------
    n_clusters : the number of clusters.
    categorical : further categorical columns, as a mask, labels or positions. Text, true/false and
        unordered `category` columns always are. In an array their cells are the codes 0, 1, ….
    covariance : "low-rank", or "diagonal" for no factors. A very wide table gets none either.
    n_init : the number of starts, or a third of it when warm. A split-and-merge move follows for every three.
    max_iter, tol : EM ends after so many steps, or once a step changes the objective per row by less.
    warm_start : a later `fit` goes on from the last clusters and their rivals, and keeps their numbers.
    random_state : fixes the starts.

    Attributes
    ----------
    labels_ : each row's cluster.
    doubt_ : per row, one minus the sum of its squared membership probabilities.
    overlap_ : the mean doubt, with each row weighted by its known cells.
    rivals_ : other groupings that fit about as well, each a `Rival`, the likeliest first.
    grouping_doubt_ : the sum of their chances, which is the doubt about the clustering as a whole.
    idle_columns_ : the positions of lumpy columns that were set aside, since each made clusters alone.
    panel_ : a `Panel` where some rows have a block of columns that the others lack, and otherwise None.
    telling_gaps_ : the positions of the columns in which being a gap says something of the cluster.

    References
    ----------
    The notebook beyond/default_method derives the model, and measures what each constant is worth.
    """

    constants = Constants()

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        categorical: Categorical = None,
        covariance: str = "low-rank",
        n_init: int = 12,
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

    def fit(
        self, X: ArrayLike, y: Any = None, *, start: ArrayLike | None = None, bought: ArrayLike | None = None
    ) -> Self:
        """Cluster the rows.

        Parameters
        ----------
        start : each row's last cluster, or −1. The clusters give way only to others that fit clearly better,
            and a row moves only to a cluster that is twice as likely.
        bought : a mask of the cells that were gaps and have been filled by choice. Only the original gaps can
            say something of a row. A warm start remembers them by itself.
        """
        k, X = self.n_clusters, checked_input(X)
        encoder, codes, n_categories = self._read(X)
        self._check_parameters(len(codes))
        start = None if start is None else checked_start(start, len(codes), k)
        gaps = self._original_gaps(codes, bought)
        seed = check_random_state(self.random_state).randint(2**31)
        per_row, per_column = count_known(codes)
        draws = np.random.default_rng(seed).random(len(codes)) + (per_row == 0)
        few, many = (
            sample_rows(codes, draws, max(size, 250 * k), np.minimum(per_column, 2 * FEW_CELLS * k))
            for size in (SEARCH_ROWS, FINISH_ROWS[self.covariance])
        )
        sample = codes[few]
        scale, priors = fit_scale(sample, n_categories, self.constants)

        earlier = self._warm(sample, encoder) if start is None else self._given(start[few])
        # Factors that are learnt from far fewer rows than a row has cells take over what parts the clusters.
        factored = self.covariance == "low-rank" and per_row.mean() <= self.constants.rank * len(codes)
        rank = self.constants.rank if factored else 0
        # New cells bring new starts, so that over the rounds many are tried.
        rng = np.random.RandomState([seed, per_column.sum()])
        search = Search(sample, scale, priors, k, rank, self.max_iter, self.tol, rng)
        n_starts = self.n_init // 3 if earlier and start is None else self.n_init
        grouping = shared_grouping(search, n_starts, earlier)
        fit = renumbered(grouping.fit, likeliest(earlier[0])) if earlier else grouping.fit

        validate_data(self, X, skip_check_array=True)
        for cached in "confidence_", "panel_":
            self.__dict__.pop(cached, None)
        self._encoder, self._n_categories = encoder, n_categories
        self.scale_, self._gaps = scale, gaps
        panel, block = panel_and_block(gaps & scale.modelled)
        self._panel = (codes.copy(), panel, block) if panel.sum() >= PANEL_ROWS * k else None
        self.idle_columns_ = np.array(grouping.idle_columns, dtype=int)
        self.telling_gaps_ = telling_gaps(gaps[few] & (per_column < len(codes)), fit.memberships)
        model, self.priors_ = with_gap_events(fit.model, grouping.priors, len(self.telling_gaps_))
        self.parameters_, self.n_iter_ = self._finished(model, codes, few, many), max(fit.n_iter, 1)
        self.n_known_, self.sample_ = per_column, SearchRows(few, sample, per_row, seed)
        self.labels_, self.doubt_ = self._assign(codes, self.parameters_, start)
        self.overlap_ = float((self.doubt_ * per_row).sum() / max(per_row.sum(), 1))
        self.grouping_doubt_ = float(sum(chance for _, _, chance in grouping.rivals))
        self._models = [Hypothesis(1 - self.grouping_doubt_, self.parameters_, self.priors_, False)]
        self.rivals_ = []
        for place, (other, own_priors, chance) in enumerate(grouping.rivals):
            model = renumbered(other, fit.labels).model
            self._models.append(Hypothesis(chance, model, own_priors, grouping.unsettled and place == 0))
            labels = self._assign(codes, model)[0]
            self.rivals_.append(Rival(labels, float(chance), float(np.mean(labels == self.labels_))))
        warn_of_empty_clusters(self.labels_, k)
        return self

    @cached_property
    def confidence_(self) -> np.ndarray:
        """Per row, the chance that it keeps its cluster once every gap is filled."""
        check_is_fitted(self)
        chances = self._keeping_chances()
        if self.panel_ is None:
            return chances
        # The model is led by the columns that all rows have, and the complete table will not be.
        known = self.n_known_[self.panel_.columns].mean() / len(chances)
        return chances - (1 - known**2) * np.maximum(chances - self.panel_.keeping_chances, 0)

    @cached_property
    def panel_(self) -> Panel | None:
        """Where some rows have a block of columns that the others lack, the grouping of those rows alone."""
        check_is_fitted(self)
        if self._panel is None:
            return None
        (codes, panel, block), k = self._panel, self.n_clusters
        model = clone(self).set_params(categorical=self._n_categories > 0, random_state=self.sample_.seed)
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            chances = model.fit(codes[panel]).predict_proba(codes)
        chances = chances[:, np.argsort(matching_numbers(chances.argmax(axis=1), self.labels_, k))]
        labels = chances.argmax(axis=1)
        kept = np.where(panel, labels == self.labels_, chances[np.arange(len(codes)), self.labels_])
        return Panel(
            np.flatnonzero(panel), np.flatnonzero(block), labels, float(np.mean(labels == self.labels_)), kept
        )

    def _keeping_chances(self) -> np.ndarray:
        rows, codes, per_row, seed = self.sample_
        modelled = self.scale_.modelled
        unseen = ~modelled & (self.n_known_ < min(FEW_CELLS, len(per_row)))
        if not unseen.any() and (self.n_known_[modelled] == len(per_row)).all():
            return np.ones(len(per_row))
        if not modelled.any():
            return np.full(len(per_row), 1 / self.n_clusters)
        cells = [self._cells(codes, hypothesis.model, self._gaps[rows]) for hypothesis in self._models]
        labels, rng = self.labels_[rows], np.random.default_rng(seed)
        chances = keeping_chances(codes, labels, self._models, cells, self.scale_, unseen.sum(), rng)
        if len(rows) == len(per_row):
            return chances
        return extend(chances, rows, self.doubt_, per_row / self.n_features_in_)

    def predict(self, X: ArrayLike) -> np.ndarray:
        """The likeliest cluster of each row."""
        return self.predict_proba(X).argmax(axis=1)

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """Rows × clusters: the probabilities of membership, given the row's known cells and its gaps."""
        check_is_fitted(self)
        codes = self._codes(X)
        gaps = self._gaps if self._is_fitted_table(codes) else np.isnan(codes)
        blocks = in_blocks(lambda a, b: self._posterior(codes[a:b], self.parameters_, gaps[a:b]), len(codes))
        return np.concatenate([block.memberships for block in blocks])

    def score(self, X: ArrayLike, y: Any = None) -> float:
        """The mean log-likelihood of a row's known cells, in units that were learnt from the fitted rows."""
        check_is_fitted(self)
        codes = self._codes(X)
        return self._log_likelihood(codes, self.parameters_) / len(codes)

    def bic(self, X: ArrayLike) -> float:
        """The Bayesian information criterion: −2 log-likelihood + parameters · log rows.

        It is the lowest among the model's first 0, 1, 2, … factors. So clusters that make a factor needless
        get the credit, and a factor that fits only noise is charged to nobody.
        An outcome's chance rests on the rows that have this outcome, so it is charged the log of those.
        """
        check_is_fitted(self)
        codes, model, scale = self._codes(X), self.parameters_, self.scale_
        k, d, per_parameter = self.n_clusters, len(scale.columns), np.log(len(codes))
        n_means = k * d - (k - 1) * len(self.idle_columns_)
        n_shares_and_scales = (k - 1) * (2 if d else 1)
        n_parameters = n_means + n_shares_and_scales + d
        n_outcomes = np.diff(scale.starts)
        rows_per_outcome = np.maximum(self.n_known_[scale.event_columns] / n_outcomes, FEWEST_CHARGED)
        for_chances = k * ((n_outcomes - 1) * np.log(rows_per_outcome)).sum()
        misfit = min(
            -2 * self._log_likelihood(codes, model.with_factors(count)) + d * count * per_parameter
            for count in range(model.loadings.shape[1] + 1)
        )
        return float(misfit + n_parameters * per_parameter + for_chances)

    def sample_gaps(self, X: ArrayLike, random_state: int | np.random.Generator | None = None) -> Any:
        """`X` with each gap drawn from the model, and rounded to the nearest value that its column has shown.

        A column without any value stays empty. A data frame comes back as a pandas DataFrame.
        """
        check_is_fitted(self)
        codes, rng, model = self._codes(X), np.random.default_rng(random_state), self.parameters_
        gaps = self._gaps if self._is_fitted_table(codes) else np.isnan(codes)
        posterior = self._posterior(codes, model, gaps)
        clusters = choose(posterior.memberships, rng)
        drawn = draw(
            self.scale_, model, self.priors_, posterior, self._cells(codes, model, gaps), clusters, rng
        )
        for j, column in enumerate(self.sample_.codes.T):
            if len(shown := np.unique(column[~np.isnan(column)])):
                drawn[:, j] = shown[np.searchsorted(shown[:-1] / 2 + shown[1:] / 2, drawn[:, j])]
        completed, encoder = np.where(np.isnan(codes), drawn, codes), self._encoder
        return completed if encoder is None else encoder.decode(completed, as_table(X).index)

    def hypotheses(self, codes: np.ndarray, rows: np.ndarray) -> list[tuple[float, Parameters, Posterior]]:
        """For policies: the chance, parameters and posterior of the clusters and of each rival.

        `codes` are the `rows` of the fitted table.
        """
        gaps = self._gaps[rows]
        return [(h.chance, h.model, self._posterior(codes, h.model, gaps)) for h in self._models]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _check_parameters(self, n_rows: int) -> None:
        check_counts(self, n_rows)
        check_scalar(self.tol, "tol", Real, min_val=0)
        if self.covariance not in FINISH_ROWS:
            raise ValueError(f"covariance is 'low-rank' or 'diagonal'; got {self.covariance!r}.")

    def _read(self, X: Any) -> tuple[Encoder | None, np.ndarray, np.ndarray]:
        """A table to fit: its encoder unless it is an array, its codes, and each column's categories."""
        if isinstance(X, pd.DataFrame):
            encoder = Encoder(X, X.columns[column_mask(self.categorical, X.columns)])
            codes = encoder.encode(X)
            return encoder, codes, count_categories(codes, encoder.categorical)
        codes = check_array(X, dtype=np.float64, ensure_all_finite="allow-nan")
        return None, codes, count_categories(codes, column_mask(self.categorical, range(codes.shape[1])))

    def _codes(self, X: Any) -> np.ndarray:
        """Further rows with the fitted columns. A category that the fit never saw becomes a gap."""
        if self._encoder is not None and has_column_names(X):
            return self._encoder.encode(X)
        codes = check_array(checked_input(X), dtype=np.float64, ensure_all_finite="allow-nan")
        if codes.shape[1] != self.n_features_in_:
            raise ValueError(
                f"X has {codes.shape[1]} features, but MaskedMixture is expecting "
                f"{self.n_features_in_} features as input."
            )
        categorical = self._n_categories > 0
        if (count_categories(codes, categorical) > self._n_categories).any():
            return np.where(categorical & (codes >= self._n_categories), np.nan, codes)
        return codes

    def _original_gaps(self, codes: np.ndarray, bought: ArrayLike | None) -> np.ndarray:
        gaps = np.isnan(codes)
        if bought is not None:
            if (mask := np.asarray(bought)).shape != gaps.shape or mask.dtype != bool:
                raise ValueError(f"bought needs true or false for each of the {gaps.shape} cells.")
            return gaps | mask
        filled_in = self.warm_start and np.shape(getattr(self, "_gaps", ())) == gaps.shape
        return self._gaps if filled_in and not (gaps > self._gaps).any() else gaps

    def _is_fitted_table(self, codes: np.ndarray) -> bool:
        """Its bought cells then still count as gaps, so that `predict` agrees with `labels_`."""
        rows, sample = self.sample_[:2]
        return len(codes) == len(self._gaps) and np.array_equal(codes[rows], sample, equal_nan=True)

    def _given(self, labels: np.ndarray) -> list[np.ndarray]:
        return [(labels[:, None] == np.arange(self.n_clusters)).astype(float)] if labels.max() >= 0 else []

    def _warm(self, codes: np.ndarray, encoder: Encoder | None) -> list[np.ndarray]:
        """What the last fit and its rivals make of these rows, if it had as many columns and clusters."""
        if not (self.warm_start and hasattr(self, "labels_")):
            return []
        if (self.n_features_in_, len(self.parameters_.shares)) != (codes.shape[1], self.n_clusters):
            return []
        rows: Any = codes
        if encoder is not None and (last := self._encoder) is not None:
            rows = encoder.decode(codes, pd.RangeIndex(len(codes))).reindex(columns=last.columns)
            # A column that was empty may since have turned out to hold text.
            rows[last.columns[self.n_known_ == 0]] = np.nan
        codes = self._codes(rows)
        return [self._posterior(codes, hypothesis.model).memberships for hypothesis in self._models]

    def _finished(
        self, model: Parameters, codes: np.ndarray, few: np.ndarray, many: np.ndarray
    ) -> Parameters:
        """EM goes on with the telling gaps, which are left out of the search, and then on more rows.

        It runs far longer than in the search, or the next fit would drift on and move rows for nothing.
        """
        cells = self._cells(codes[few], model, self._gaps[few])
        model = em(cells, model, self.priors_, 4 * self.max_iter, self.tol / 10).model
        if len(many) > len(few):
            cells = self._cells(codes[many], model, self._gaps[many])
            model = em(cells, model, self.priors_, FINISH_STEPS).model
        return model

    def _cells(self, codes: np.ndarray, model: Parameters, gaps: np.ndarray | None) -> KnownCells:
        cells = self.scale_.cells(codes, model.transforms)
        if gaps is None or len(model.chances) == self.scale_.starts[-1]:
            return cells
        return with_gap_outcomes(cells, gaps[:, self.telling_gaps_], self.scale_.starts[-1])

    def _posterior(self, codes: np.ndarray, model: Parameters, gaps: np.ndarray | None = None) -> Posterior:
        return e_step(self._cells(codes, model, gaps), model, self.priors_)

    def _log_likelihood(self, codes: np.ndarray, model: Parameters) -> float:
        blocks = in_blocks(lambda a, b: self._posterior(codes[a:b], model), len(codes))
        return float(sum(block.log_likelihood.sum() for block in blocks))

    def _assign(
        self, codes: np.ndarray, model: Parameters, start: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        labels, doubt = np.empty(len(codes), dtype=np.int64), np.empty(len(codes))

        def assign(first: int, stop: int) -> None:
            chances = self._posterior(codes[first:stop], model, self._gaps[first:stop]).memberships
            doubt[first:stop] = np.maximum(1 - np.einsum("ic,ic->i", chances, chances), 0)
            if start is not None:
                chances *= np.where(start[first:stop, None] == np.arange(self.n_clusters), MARGIN, 1)
            labels[first:stop] = chances.argmax(axis=1)

        in_blocks(assign, len(codes))
        return labels, doubt


class SearchRows(NamedTuple):
    """The rows on which the starts competed, for `confidence_` and for policies."""

    rows: np.ndarray
    codes: np.ndarray
    known_per_row: np.ndarray  # of all rows
    seed: int
