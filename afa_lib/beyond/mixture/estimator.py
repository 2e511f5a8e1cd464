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

from afa_lib.beyond.mixture.confidence import N_FITS, FreshFit, extend, fit_afresh, share_kept
from afa_lib.beyond.mixture.distribution import Distribution
from afa_lib.beyond.mixture.em import Constants
from afa_lib.beyond.mixture.fitting import Sample, fit_mixture
from afa_lib.beyond.mixture.gaps import panel_and_block
from afa_lib.beyond.mixture.imputer import Imputer
from afa_lib.beyond.mixture.input import (
    Categorical,
    by_label,
    checked_codes,
    column_mask,
    count_known,
    sample_rows,
)
from afa_lib.beyond.mixture.search import SearchSettings
from afa_lib.beyond.new_rows import FittedRows
from afa_lib.clustering.checks import check_counts, checked_start, warn_of_empty_clusters
from afa_lib.clustering.compiled import in_blocks
from afa_lib.clustering.metrics import matching_numbers
from afa_lib.preprocessing import (
    Encoder,
    as_table,
    checked_input,
    count_levels,
    has_column_names,
    without_text,
)

SEARCH_ROWS = 2048  # starts compete on so many rows,
FINISH_ROWS = {"low-rank": 32768, "diagonal": 131072}  # and the winner is finished on so many
FINISH_STEPS = 4
FEW_CELLS = 10  # fewer show nothing of a column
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
    confidence_ : per row, the chance that it keeps its cluster once every gap is filled.
    doubt_ : per row, one minus the sum of its squared membership probabilities.
    overlap_ : the mean doubt, with each row weighted by its known cells.
    rivals_ : other groupings that fit about as well, each a `Rival`, the likeliest first.
    grouping_doubt_ : the sum of their chances, which is the doubt about the clustering as a whole.
    idle_columns_ : the positions of columns that were set aside, since each split the rows by itself while
        no other column agreed.
    panel_ : a `Panel` where some rows have a block of columns that the others lack, and otherwise None.
    telling_gaps_ : the positions of the columns in which some clusters have more gaps than others.
    distribution_ : the fitted scale and parameters.
    hypotheses_, sample_, gaps_, n_known_ : for policies. The chance and distribution of the clusters and of
        each rival; the rows that the search saw; the original gaps; and each column's count of known cells.

    References
    ----------
    The notebook beyond/default_method states the model, and measures what each constant is worth.

    Examples
    --------
    >>> table = pd.DataFrame({"age": [20, 22, 60, 63] * 10, "plan": ["free", None, "paid", "paid"] * 10})
    >>> model = MaskedMixture(2, random_state=0).fit(table)
    >>> np.bincount(model.labels_).tolist()
    [20, 20]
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
        start : each row's last cluster, or −1; a Series goes by label. The clusters give way only to others
            that fit clearly better, and a row moves only to a cluster that is twice as likely.
        bought : a mask of the cells that were gaps and have been filled by choice; a DataFrame goes by label.
            Only the original gaps can be telling. A warm start remembers them by itself.
        """
        X = checked_input(X)
        encoder, codes, n_categories = self._read(X)
        self._check_parameters(len(codes))
        if start is not None:
            start = checked_start(by_label(start, X, "start", -1), len(codes), self.n_clusters)
        gaps = self._original_gaps(codes, by_label(bought, X, "bought", False))
        per_row, per_column = count_known(codes)
        seed = check_random_state(self.random_state).randint(2**31)

        few, many = self._sampled_rows(codes, per_row, per_column, seed)
        sample = Sample(codes[few], gaps[few] & (per_column < len(codes)), n_categories)
        earlier = self._warm(sample.codes, encoder) if start is None else self._given(start[few])
        settings = self._settings_for(per_row, warm=bool(earlier) and start is None)
        # New cells bring new starts, so that over the rounds many are tried.
        rng = np.random.RandomState([seed, per_column.sum()])
        distribution, rivals, idle_columns, self.n_iter_ = fit_mixture(sample, settings, rng, earlier)
        if len(many) > len(few):
            distribution = distribution.refined(codes[many], gaps[many], FINISH_STEPS)

        validate_data(self, X, skip_check_array=True)
        for computed_when_read in "confidence_", "panel_", "_fresh_fits":
            self.__dict__.pop(computed_when_read, None)
        self._encoder = encoder
        self._settings = settings
        self._seed = seed
        self._sampled = few
        self._known_per_row = per_row
        self.sample_ = sample
        self.gaps_ = gaps
        self.n_known_ = per_column
        self.idle_columns_ = np.array(idle_columns, dtype=int)
        self._assign(codes, distribution, start)
        self._keep_rivals(codes, rivals)
        self._keep_panel(codes)
        warn_of_empty_clusters(self.labels_, self.n_clusters)
        return self

    def predict(self, X: ArrayLike) -> np.ndarray:
        """The likeliest cluster of each row."""
        return self.predict_proba(X).argmax(axis=1)

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """Rows × clusters: the probabilities of membership, given the row's known cells and its gaps.

        A `NewRowsWarning` names the columns in which these rows are unlike the fitted ones.
        """
        codes = self._codes(X)
        by_name = self._encoder is not None and has_column_names(X)
        fitted = self._decoded(self.sample_.codes)
        categorical = {*fitted.columns[self.sample_.n_categories > 0], *fitted.select_dtypes("category")}
        FittedRows.of(fitted, categorical).warn(as_table(X) if by_name else self._decoded(codes))
        return self.distribution_.memberships(codes, np.isnan(codes))

    def confidence(self, X: ArrayLike, labels: ArrayLike | None = None) -> np.ndarray:
        """`confidence_` for any rows, in the clusters from `predict` or in those of `labels`."""
        codes = self._codes(X)
        labels = self.predict(X) if labels is None else np.asarray(by_label(labels, X, "labels", -1))
        return share_kept(self._fresh_fits, codes, np.isnan(codes), labels)

    def score(self, X: ArrayLike, y: Any = None) -> float:
        """The mean log-likelihood of a row's known cells, in units that were learnt from the fitted rows."""
        codes = self._codes(X)
        return self.distribution_.log_likelihood(codes) / len(codes)

    def bic(self, X: ArrayLike) -> float:
        """The Bayesian information criterion: −2 log-likelihood + parameters · log rows.

        It is the lowest among the model's first 0, 1, 2, … factors. So clusters that make a factor needless
        get the credit, and a factor that fits only noise is charged to nobody.
        An outcome's chance rests on the rows that have this outcome, so it is charged the log of those.
        """
        codes = self._codes(X)
        scale, model, priors, _ = self.distribution_
        d, k = model.means.shape
        per_parameter = np.log(len(codes))
        n_means = k * d - (k - 1) * len(self.idle_columns_)
        n_shares_and_scales = (k - 1) * (2 if d else 1)
        n_outcomes = np.diff(scale.starts)
        rows_per_outcome = np.maximum(self.n_known_[scale.event_columns] / n_outcomes, FEWEST_CHARGED)
        for_chances = k * ((n_outcomes - 1) * np.log(rows_per_outcome)).sum()
        misfit = min(
            d * count * per_parameter
            - 2 * Distribution(scale, model.with_factors(count), priors).log_likelihood(codes)
            for count in range(model.loadings.shape[1] + 1)
        )
        return float(misfit + (n_means + n_shares_and_scales + d) * per_parameter + for_chances)

    def sample_gaps(self, X: ArrayLike, random_state: int | np.random.Generator | None = None) -> Any:
        """`X` with each gap drawn at random, as `confidence_` draws it: a value that its column has shown.

        A column without any value stays empty. A data frame comes back as a pandas DataFrame.
        """
        codes = self._codes(X)
        rng = np.random.default_rng(random_state)
        completed = Imputer.fit(self.sample_, self._settings, rng).complete(codes, np.isnan(codes), rng)
        return completed if self._encoder is None else self._encoder.decode(completed, as_table(X).index)

    @cached_property
    def confidence_(self) -> np.ndarray:
        """Per row, the chance that it keeps its cluster once every gap is filled."""
        check_is_fitted(self)
        if self._is_complete:
            return np.ones(len(self.labels_))
        if not self.distribution_.scale.modelled.any():
            return np.full(len(self.labels_), 1 / self.n_clusters)
        codes, gaps, _ = self.sample_
        measured = share_kept(self._fresh_fits, codes, gaps, self.labels_[self._sampled])
        if len(measured) == len(self.labels_):
            return measured
        return extend(measured, self._sampled, self.doubt_, self._known_per_row)

    @cached_property
    def panel_(self) -> Panel | None:
        """Where some rows have a block of columns that the others lack, the grouping of those rows alone."""
        check_is_fitted(self)
        if self._panel is None:
            return None
        codes, rows, columns = self._panel
        alone = clone(self).set_params(categorical=self.sample_.n_categories > 0, random_state=self._seed)
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            found = alone.fit(codes[rows]).distribution_.posterior(codes).memberships.argmax(axis=1)
        labels = matching_numbers(found, self.labels_, self.n_clusters)[found]
        return Panel(rows, columns, labels, float(np.mean(labels == self.labels_)))

    @cached_property
    def _fresh_fits(self) -> list[FreshFit]:
        def fresh_fit(number: int, _: int) -> FreshFit:
            rng = np.random.default_rng([self._seed, number])
            if self._is_complete:  # the clusters are final, and only further rows' gaps are open
                imputer = Imputer.fit(self.sample_, self._settings, rng)
                return FreshFit(imputer, self.distribution_, np.arange(self.n_clusters))
            return fit_afresh(self.sample_, self.labels_[self._sampled], self._unseen, self._settings, rng)

        return in_blocks(fresh_fit, N_FITS, 1)

    @property
    def _unseen(self) -> np.ndarray:
        """Per column, whether it has too few cells to be either modelled or taken for constant."""
        return ~self.distribution_.scale.modelled & (self.n_known_ < min(FEW_CELLS, len(self.labels_)))

    @property
    def _is_complete(self) -> bool:
        may_matter = self.distribution_.scale.modelled | self._unseen
        return bool((self.n_known_[may_matter] == len(self.labels_)).all())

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
        encoder = None
        if isinstance(X, pd.DataFrame):
            encoder = Encoder(X, X.columns[column_mask(self.categorical, X.columns)])
            categorical = encoder.categorical
            codes = encoder.encode(X)
        else:
            codes = check_array(without_text(X), dtype=np.float64, ensure_all_finite="allow-nan")
            categorical = column_mask(self.categorical, range(codes.shape[1]))
        return encoder, checked_codes(codes, categorical), categorical * count_levels(codes, categorical)

    def _codes(self, X: Any) -> np.ndarray:
        """Further rows with the fitted columns."""
        check_is_fitted(self)
        if self._encoder is not None and has_column_names(X):
            return self._encoder.encode(X)
        codes = check_array(without_text(checked_input(X)), dtype=np.float64, ensure_all_finite="allow-nan")
        if codes.shape[1] != self.n_features_in_:
            raise ValueError(
                f"X has {codes.shape[1]} features, but MaskedMixture is expecting "
                f"{self.n_features_in_} features as input."
            )
        return checked_codes(codes, self.sample_.n_categories > 0)

    def _decoded(self, codes: np.ndarray) -> pd.DataFrame:
        table = pd.DataFrame(codes)
        return table if self._encoder is None else self._encoder.decode(codes, table.index)

    def _original_gaps(self, codes: np.ndarray, bought: ArrayLike | None) -> np.ndarray:
        gaps = np.isnan(codes)
        if bought is not None:
            if (mask := np.asarray(bought)).shape != gaps.shape or mask.dtype != bool:
                raise ValueError(f"bought needs true or false for each of the {gaps.shape} cells.")
            return gaps | mask
        filled_in = self.warm_start and np.shape(getattr(self, "gaps_", ())) == gaps.shape
        return self.gaps_ if filled_in and not (gaps > self.gaps_).any() else gaps

    def _sampled_rows(
        self, codes: np.ndarray, per_row: np.ndarray, per_column: np.ndarray, seed: int
    ) -> list[np.ndarray]:
        """The rows on which the starts compete, and those that finish the winner. Empty rows come last."""
        draws = np.random.default_rng(seed).random(len(codes)) + (per_row == 0)
        fewest_cells = np.minimum(per_column, 2 * FEW_CELLS * self.n_clusters)
        sizes = SEARCH_ROWS, FINISH_ROWS[self.covariance]
        return [sample_rows(codes, draws, max(size, 250 * self.n_clusters), fewest_cells) for size in sizes]

    def _settings_for(self, per_row: np.ndarray, warm: bool) -> SearchSettings:
        # Factors that are learnt from far fewer rows than a row has cells take over what parts the clusters.
        factored = self.covariance == "low-rank" and per_row.mean() <= self.constants.rank * len(per_row)
        rank = self.constants.rank if factored else 0
        n_starts = self.n_init // 3 if warm else self.n_init
        return SearchSettings(self.n_clusters, rank, n_starts, self.max_iter, self.tol, self.constants)

    def _given(self, labels: np.ndarray) -> list[np.ndarray]:
        return [(labels[:, None] == np.arange(self.n_clusters)).astype(float)] if labels.max() >= 0 else []

    def _warm(self, codes: np.ndarray, encoder: Encoder | None) -> list[np.ndarray]:
        """What the last fit and its rivals make of these rows, if it had as many columns and clusters."""
        if not (self.warm_start and hasattr(self, "labels_")):
            return []
        if (self.n_features_in_, self._settings.k) != (codes.shape[1], self.n_clusters):
            return []
        rows: Any = codes
        if encoder is not None and (last := self._encoder) is not None:
            rows = encoder.decode(codes, pd.RangeIndex(len(codes))).reindex(columns=last.columns)
            # A column that was empty may since have turned out to hold text.
            rows[last.columns[self.n_known_ == 0]] = np.nan
        codes = self._codes(rows)
        return [distribution.posterior(codes).memberships for _, distribution in self.hypotheses_]

    def _assign(self, codes: np.ndarray, distribution: Distribution, start: np.ndarray | None) -> None:
        self.distribution_ = distribution
        self.telling_gaps_ = distribution.telling_gaps
        chances = distribution.memberships(codes, self.gaps_)
        self.doubt_ = np.maximum(1 - np.einsum("ic,ic->i", chances, chances), 0)
        self.overlap_ = float(np.average(self.doubt_, weights=self._known_per_row + 1e-12))
        if start is not None:
            chances[start[:, None] == np.arange(self.n_clusters)] *= MARGIN
        self.labels_ = chances.argmax(axis=1)

    def _keep_rivals(self, codes: np.ndarray, rivals: list[tuple[float, Distribution]]) -> None:
        self.grouping_doubt_ = float(sum(chance for chance, _ in rivals))
        self.hypotheses_ = [(1 - self.grouping_doubt_, self.distribution_), *rivals]
        self.rivals_ = []
        for chance, rival in rivals:
            labels = rival.memberships(codes, self.gaps_).argmax(axis=1)
            self.rivals_.append(Rival(labels, float(chance), float(np.mean(labels == self.labels_))))

    def _keep_panel(self, codes: np.ndarray) -> None:
        rows, columns = panel_and_block(self.gaps_ & self.distribution_.scale.modelled)
        self._panel = (codes.copy(), rows, columns) if len(rows) >= PANEL_ROWS * self.n_clusters else None
