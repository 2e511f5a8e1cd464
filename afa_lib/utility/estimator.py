"""`UtilityClustering`: segments with an action each, as a scikit-learn estimator."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted
from threadpoolctl import threadpool_limits

from afa_lib.data.encoding import Encoder, as_table, count_levels, one_hot
from afa_lib.utility import decisions
from afa_lib.utility.clusterers import AnyClusterer, WeightedKMeans
from afa_lib.utility.forecast import Forecast
from afa_lib.utility.knobs import Features, Knob, Weights
from afa_lib.utility.limits import Rationing, capacities
from afa_lib.utility.payoffs import NothingAttainable, earned
from afa_lib.utility.preparation import Preparation
from afa_lib.utility.prototypes import imitate
from afa_lib.utility.scoring import aligned, baseline_and_room, importances, nothing_attainable
from afa_lib.utility.search import best_with_momentum, first_improvement, search
from afa_lib.utility.segments import split, whole
from afa_lib.utility.selection import select, tame

METHODS = ("prototypes", "weights", "features")


class UtilityClustering(BaseEstimator):
    """Segments drawn so that giving each of them one action earns the most.

    Parameters
    ----------
    n_clusters : the most segments to form.
    method : "prototypes" learns the boundaries from the payoff. "weights" and "features" are the two
        searches of Raj and Ravindran; `{parameter: knob}` searches any parameters, and `{}` none.
    clusterer : a scikit-learn clusterer for a search to tune, in place of k-means.
    one_to_one : whether each segment must get an action of its own.
    starts : settings that a search may begin from.
    scale : False gives a search the values as they are, as in the paper.
    categorical : columns of numbers that stand for categories.
    limits : `{action: most}`, the rows (an int) or the share of rows (a float) that one call may give it.

    Attributes
    ----------
    labels_, actions_ : the segment of each fitted row, and the action of each segment.
    gain_ : the cross-validated share of the attainable payoff; NaN after a search or a binding limit.
    status_ : the same in a sentence, which also says when nothing was gained or attainable.
    feature_importances_ : each column's part in the payoff that is lost when columns are shuffled.
    setting_, path_ : where a search ended, and its steps.
    """

    def __init__(
        self,
        n_clusters: int = 5,
        *,
        method: str | Mapping[str, Knob] = "prototypes",
        clusterer: BaseEstimator | None = None,
        one_to_one: bool = False,
        starts: Iterable[Mapping[str, Any]] = (),
        scale: bool = True,
        categorical: Iterable[Hashable] = (),
        limits: Mapping[Hashable, float] | None = None,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.method = method
        self.clusterer = clusterer
        self.one_to_one = one_to_one
        self.starts = starts
        self.scale = scale
        self.categorical = categorical
        self.limits = limits
        self.random_state = random_state

    def fit(self, X: Any, payoff: Any) -> Self:
        """`payoff` is rows × actions or, for a search, a function from a cluster's rows to their payoffs."""
        for name in ("labels_", "setting_", "path_"):  # so that a failed fit leaves no half of an earlier one
            self.__dict__.pop(name, None)
        table = as_table(X)
        self._check_options(len(table), callable(payoff))
        rng = np.random.default_rng(check_random_state(self.random_state).randint(2**31))
        encoder = Encoder(table, self.categorical)
        codes = encoder.encode(table)
        if callable(payoff):
            values = None
            valuation: Any = decisions.ClusterFunction(payoff, X if X is table else np.asarray(X))
        else:
            payoff = aligned(payoff, X, table)
            values, valuation = payoff.to_numpy(), decisions.SummedPayoff(payoff)
        most = capacities(self.limits, valuation.actions, len(table))

        self.encoder_, self.all_actions_, self.n_features_in_ = encoder, valuation.actions, table.shape[1]
        self._labelled, self._levels = X is table, count_levels(codes, encoder.categorical)
        self.preparation_ = Preparation(codes, encoder.categorical, values, rng)
        with_gaps = self.preparation_.points(codes)
        points, gaps = self.preparation_.fill(with_gaps), np.isnan(with_gaps)
        self.limit_prices_, self._assign = np.zeros(len(most)), None
        self._rationing = None
        if self.limits and values is not None:
            self._rationing = Rationing(points, tame(values), most)
        with threadpool_limits(1, "blas"):  # on matrices this small, threads only wait for each other
            if self.method == "prototypes" and values is not None:
                self._fit_prototypes(points, gaps, values, most, rng)
                found = None
            else:
                found = self._fit_search(codes, points, valuation)

        self.forecast_ = None
        if values is not None:
            self._keep_an_unlimited_action(points, values, most)
            drawn = self.preparation_.fill(with_gaps, rng)
            labels = self.segments_.assign(drawn)
            self.forecast_ = Forecast(self.segments_.prototypes, points, gaps, tame(values), drawn, labels)
        self.feature_importances_ = importances(
            self.segments_.prototypes, points, values, self.preparation_.columns, rng
        )
        self.actions_ = self.all_actions_.to_numpy()[self.segments_.actions]
        # A search's own labels are kept, since only they obey its constraints.
        self.labels_ = self.segments_of(codes) if found is None or self.limits else found
        self.status_ = self._status(values, most)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Each row's segment."""
        table = self.own_columns(X)
        return self.segments_of(self.encoder_.encode(table))

    def fit_predict(self, X: Any, payoff: Any) -> np.ndarray:
        return self.fit(X, payoff).labels_

    def decide(self, X: Any) -> np.ndarray:
        """Each row's action, which is always that of its segment."""
        labels = self.predict(X)
        return self.actions_[labels]

    def score(self, X: Any, payoff: Any) -> float:
        """The share of the attainable payoff: 0 is the best single action, 1 the best action for each row.

        Under limits, 0 is the best action that has none, and 1 the best choice that keeps to them.
        """
        labels = self.predict(X)
        if callable(payoff):
            raise ValueError("A share of the attainable payoff needs a payoff per row, not a function.")
        values = aligned(payoff, X, as_table(X), self.all_actions_).to_numpy()
        most = capacities(self.limits, self.all_actions_, len(values))
        single, attainable = baseline_and_room(values, most)
        if attainable <= 0:
            raise NothingAttainable(nothing_attainable(self.all_actions_.tolist()[single]))
        return float((earned(values, self.segments_.actions[labels]) - values[:, single]).sum() / attainable)

    def matches_by_label(self, X: Any) -> bool:
        """Columns go by label if both `X` and the fitted table have labels, or else by position."""
        return self._labelled and isinstance(X, pd.DataFrame)

    def own_columns(self, X: Any) -> pd.DataFrame:
        """`X` with the fitted table's columns."""
        check_is_fitted(self, "labels_")
        table, columns = as_table(X), self.encoder_.columns
        if self.matches_by_label(X):
            if absent := [name for name in columns if name not in table.columns]:
                raise ValueError(f"The table lacks the column {absent[0]!r}.")
            return table[columns]
        if table.shape[1] != len(columns):
            raise ValueError(f"X has {table.shape[1]} columns; the fitted table had {len(columns)}.")
        return table.set_axis(columns, axis=1)

    def segments_of(self, codes: np.ndarray) -> np.ndarray:
        """`predict` for encoded rows."""
        with_gaps = self.preparation_.points(codes)
        points, segments = self.preparation_.fill(with_gaps), self.segments_
        labels = self._assign(self._searched(codes, points)) if self._assign else segments.assign(points)
        if self.forecast_ is None:
            return labels
        actions = segments.actions[labels]
        unsure = np.isnan(with_gaps[:, segments.prototypes.weights() > 0]).any(axis=1)
        actions[unsure] = (self.forecast_.expected(with_gaps[unsure]) + self.handicaps()).argmax(axis=1)
        if self._rationing:
            most = capacities(self.limits, self.all_actions_, len(codes))
            actions = self._rationing.enforce(points, actions, self.handicaps(), most)
        return segments.moved(points, labels, actions)

    def handicaps(self) -> np.ndarray:
        """What to add to each action's payoff: less the price of its limit, or −∞ if no segment has it."""
        offered = np.isin(np.arange(len(self.all_actions_)), self.segments_.actions)
        return np.where(offered, -self.limit_prices_, -np.inf)

    def _check_options(self, n_rows: int, by_function: bool) -> None:
        if not isinstance(self.n_clusters, Integral) or not 1 <= self.n_clusters <= n_rows:
            raise ValueError(f"n_clusters is {self.n_clusters!r}; give a whole number from 1 to {n_rows}.")
        if not isinstance(self.method, Mapping) and self.method not in METHODS:
            raise ValueError(
                f"method is {self.method!r}; choose from {METHODS}, or give {{parameter: knob}}."
            )
        for_searches = {
            "A function of a cluster": by_function,
            "clusterer": self.clusterer is not None,
            "starts": bool(self.starts),
            "scale=False": not self.scale,
        }
        for option, given in for_searches.items():
            if given and self.method == "prototypes":
                raise ValueError(f'{option} needs a search: set method to "weights", "features" or knobs.')
        if by_function and self.limits:
            raise ValueError("limits need a payoff per row, not a function, to tell which rows give way.")

    def _rule(self) -> Callable[[np.ndarray], np.ndarray]:
        return decisions.one_to_one if self.one_to_one else decisions.best_action

    def _fit_prototypes(
        self,
        points: np.ndarray,
        gaps: np.ndarray,
        payoff: np.ndarray,
        most: np.ndarray,
        rng: np.random.Generator,
    ) -> None:
        self._rule()(np.zeros((self.n_clusters, len(most))))  # refuses too few actions before any work
        prices = self._rationing.prices if self._rationing else np.zeros(len(most))
        # Charging for a scarce action steers it to the rows that gain most. The charge is lowered if it
        # leaves them too little gain to learn from.
        for part in (1.0, 0.7, 0.35, 0.0):
            self.limit_prices_ = part * prices
            found = select(points, gaps, payoff - self.limit_prices_, self.n_clusters, self._rule(), rng)
            if np.isin(np.flatnonzero((prices > 0) & (most > 0)), found.prototypes.actions).all():
                break
        self.gain_ = np.nan if found.gain and prices.any() else found.gain  # it was measured without limits
        self.segments_ = split(found.prototypes, points, 1 if self.one_to_one else self.n_clusters, rng)

    def _fit_search(
        self, codes: np.ndarray, points: np.ndarray, valuation: decisions.Valuation
    ) -> np.ndarray:
        searched = self._searched(codes, points)
        seed = self.random_state
        if isinstance(seed, np.random.RandomState):
            seed = seed.randint(2**31)
        if isinstance(self.method, Mapping):
            knobs = self.method
        else:
            knobs = {
                "feature_weights": (Weights if self.method == "weights" else Features)(searched.shape[1])
            }
        result = search(
            WeightedKMeans(searched, self.n_clusters, seed)
            if self.clusterer is None
            else AnyClusterer(searched, self.clusterer, seed),
            valuation,
            knobs,
            rule=self._rule(),
            strategy=first_improvement if self.method == "features" else best_with_momentum,
            starts=self.starts,
            random_state=seed,
        )
        labels, self._assign = result.clustering
        self.setting_, self.path_, self.gain_ = result.setting, result.path, np.nan
        self.segments_ = whole(imitate(points, labels, result.actions), points, labels)
        return labels

    def _searched(self, codes: np.ndarray, points: np.ndarray) -> np.ndarray:
        return points if self.scale else one_hot(codes, self.encoder_.categorical, self._levels)[0]

    def _keep_an_unlimited_action(self, points: np.ndarray, payoff: np.ndarray, most: np.ndarray) -> None:
        """Rows beyond a limit need a segment to go to. If there is none, the one that loses least changes."""
        segments, free = self.segments_, np.flatnonzero(np.isinf(most))
        if not np.isin(segments.actions, free).any():
            totals = np.eye(len(segments.actions))[segments.assign(points)].T @ payoff
            losses = earned(totals, segments.actions)[:, None] - totals[:, free]
            segment, action = np.unravel_index(losses.argmin(), losses.shape)
            segments.actions = np.where(np.arange(len(totals)) == segment, free[action], segments.actions)

    def _status(self, payoff: np.ndarray | None, most: np.ndarray) -> str:
        if payoff is not None:
            single, attainable = baseline_and_room(payoff, most)
            if attainable <= 0:
                return nothing_attainable(self.all_actions_.tolist()[single])
        if np.isnan(self.gain_):
            return "After a search or under a limit that binds, measure the gain with score on other rows."
        if self.gain_ == 0:
            return "No gain: on held-out rows, no segments earned clearly more than one action for all."
        return f"On held-out rows the segments earned {self.gain_:.0%} of the attainable payoff."

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.categorical = tags.target_tags.required = True
        return tags
