"""`UtilityClustering`: segments with an action each, as a scikit-learn estimator."""

from collections.abc import Hashable, Iterable, Mapping
from functools import partial
from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted
from threadpoolctl import threadpool_limits

from afa_lib.beyond.profiles import Profiles
from afa_lib.beyond.segments.fitting import learn_segments, search_segments
from afa_lib.beyond.segments.limits import capacities_of
from afa_lib.beyond.segments.partition import Screened
from afa_lib.beyond.segments.prototypes import Prototypes
from afa_lib.beyond.segments.rule_text import in_sql, in_words
from afa_lib.beyond.segments.rules import Rules
from afa_lib.beyond.segments.scoring import (
    aligned,
    aligned_groups,
    baseline_and_room,
    importances,
    share,
    status,
)
from afa_lib.beyond.segments.stakes import LOG
from afa_lib.beyond.segments.summary import describable, descriptions, picture, summary_html
from afa_lib.beyond.segments.training import Training, prepare
from afa_lib.preprocessing import Encoder, as_table, has_column_names
from afa_lib.utility.clusterers import AnyClusterer, WeightedKMeans
from afa_lib.utility.decisions import ClusterFunction, SummedPayoff, Valuation, best_action, one_to_one
from afa_lib.utility.knobs import Features, Knob, Weights
from afa_lib.utility.payoffs import earned
from afa_lib.utility.search import SearchResult, best_with_momentum, first_improvement, search

LEARNT = ("auto", "prototypes", "rules")
METHODS = (*LEARNT, "weights", "features")
METHOD_NAMES = {Rules: "rules", Prototypes: "prototypes", Screened: "screened prototypes"}
MOST_DESCRIBED = 5000  # fitted rows that the model keeps for its summary and its picture


class UtilityClustering(BaseEstimator):
    """Segments drawn so that giving each of them one action earns the most.

    With u[i, a] the payoff of action a on row i, the segments C are to maximise Σ_C max_a Σ_{i ∈ C} u[i, a].

    Parameters
    ----------
    n_clusters : the most segments to form. There are fewer where more would earn no more.
    method : "rules" gives segments that are short conditions, and "prototypes" segments with flat boundaries
        in any direction. "auto" lets cross-validation choose rules, prototypes, or prototypes behind one
        screening rule; it is "weights" where the payoff or another parameter needs a search. "weights" and
        "features" are the two searches of Raj and Ravindran; `{parameter: knob}` searches any parameters,
        and `{}` none.
    clusterer : a scikit-learn clusterer for a search to tune, in place of k-means.
    one_to_one : whether each segment must get an action of its own.
    starts : settings that a search may begin from.
    scale : False gives a search the values as they are, as in the paper.
    categorical : columns of numbers that stand for categories.
    limits : `{action: most}`, the rows (an int) or the share of rows (a float) that one call may give it.
    random_state : seeds the folds and the starts.

    Attributes
    ----------
    labels_, actions_ : the segment of each fitted row, and the action of each segment.
    method_ : what was fitted: "rules", "prototypes", "screened prototypes" or "search".
    rules_ : each segment's condition in words, if `method_` is "rules".
    gain_ : the cross-validated `score`; NaN after a search or under a limit that binds.
    status_ : the same in a sentence, which also says when nothing was gained or attainable.
    feature_importances_ : each column's part in the payoff that is lost when columns are shuffled.
    setting_, path_ : where a search ended, and its steps.

    References
    ----------
    Raj and Ravindran, "Utility Driven Clustering" (2011), for the objective and the searches.
    """

    def __init__(
        self,
        n_clusters: int = 5,
        *,
        method: str | Mapping[str, Knob] = "auto",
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

    def fit(self, X: Any, payoff: Any, groups: Any = None) -> Self:
        """Form the segments and choose their actions.

        Parameters
        ----------
        X : the table. With a payoff from `payoff_from_log`, the columns that record the log are left out.
        payoff : rows × actions, or a function from a cluster's rows to `{action: utility}`.
        groups : who each row belongs to, if a customer has several: one label per row, or the name of a
            column, which is then no feature. A group's rows, like copies of a row, share a fold.
        """
        for name in [name for name in vars(self) if name.endswith("_")]:
            delattr(self, name)  # so that a failed fit leaves no half of an earlier one
        table, log = as_table(X), getattr(payoff, "attrs", {}).get(LOG)
        method = self._checked_method(len(table), callable(payoff))
        features, groups = _features_and_groups(X, groups, log["not features"] if log else [])
        self.encoder_ = Encoder(features, self.categorical)
        codes = self.encoder_.encode(features)
        self.n_features_in_ = codes.shape[1]

        if callable(payoff):
            values = None
            valuation: Any = ClusterFunction(payoff, table if has_column_names(X) else table.to_numpy())
        else:
            payoff = aligned(payoff, X, table)
            values, valuation = payoff.to_numpy(), SummedPayoff(payoff)
        self.all_actions_ = valuation.actions
        capacities = self.capacities(len(table))

        rng = np.random.default_rng(check_random_state(self.random_state).randint(2**31))
        with threadpool_limits(1, "blas"):  # on matrices this small, threads only wait for each other
            training = prepare(codes, self.encoder_.categorical, values, groups, rng, from_log=bool(log))
            if method in LEARNT:
                labels = self._learn(training, values, capacities, rng)
            else:
                labels = self._search(training, valuation, capacities, rng)
            self.feature_importances_ = importances(self.assignment_.partition, training, rng)

        self.actions_ = self.all_actions_.to_numpy()[self.assignment_.actions]
        self.status_ = status(self.gain_, values, capacities, self.all_actions_, bool(log), self._clear)
        if isinstance(self.assignment_.partition, Rules):
            self._write_rules(self.assignment_.partition, codes, table)
        self._sample = rng.permutation(len(codes))[:MOST_DESCRIBED]
        self._sample_codes, self.labels_ = codes[self._sample], labels
        return self

    def _learn(
        self, training: Training, payoff: Any, capacities: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        learnt = learn_segments(training, capacities, self.n_clusters, str(self.method), self.one_to_one, rng)
        self.assignment_, self._clear = learnt.assignment, learnt.clear
        partition = learnt.assignment.partition
        self.method_ = METHOD_NAMES[type(partition)]
        if len(set(partition.actions)) == 1:
            self.gain_ = 0.0
        elif learnt.limit_binds:
            self.gain_ = np.nan  # the folds know no limits
        else:
            unlimited = np.full(len(capacities), np.inf)
            self.gain_ = self._gain(payoff, learnt.held_out_actions, unlimited, training.from_log)
        return self.assignment_.labels(training.codes, capacities)

    def _search(
        self, training: Training, valuation: Valuation, capacities: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        climb = partial(self._climb, valuation)
        self.assignment_, found = search_segments(training, capacities, climb, self.scale, rng)
        self.method_, self.gain_, self._clear = "search", np.nan, False
        self.setting_, self.path_ = found.setting, found.path
        if self.limits:
            return self.assignment_.labels(training.codes, capacities)
        return found.clustering.labels  # only these obey the clusterer's constraints

    def _write_rules(self, rules: Rules, codes: np.ndarray, table: pd.DataFrame) -> None:
        encoder, fitted = self.encoder_, self.assignment_
        with_gaps = np.isnan(codes).any(axis=0)
        if not fitted.rules_decide_gaps:  # then only the gaps that go with the payoff follow the rules
            with_gaps = np.isin(range(len(with_gaps)), fitted.coordinates.columns[fitted.coordinates.of_gaps])
        self.rules_ = in_words(rules, encoder, codes, with_gaps)
        self.rules_ += ["turned away by a limit"] * (len(self.actions_) - len(self.rules_))
        numbers = [name for name in encoder.columns if name not in encoder.categories | encoder.orders]
        self._held_as_text = [n for n in numbers if pd.api.types.infer_dtype(table[n]) in ("string", "mixed")]

    def predict(self, X: Any) -> np.ndarray:
        """Each row's segment."""
        codes = self._codes(X)
        return self.assignment_.labels(codes, self.capacities(len(codes)))

    def fit_predict(self, X: Any, payoff: Any, groups: Any = None) -> np.ndarray:
        return self.fit(X, payoff, groups).labels_

    def decide(self, X: Any) -> np.ndarray:
        """Each row's action, which is always that of its segment."""
        labels = self.predict(X)
        return self.actions_[labels]

    def expected_payoff(self, X: Any) -> pd.DataFrame:
        """Rows × actions: what each action is expected to earn on each row, whatever the limits.

        The estimate blends the row's segment, a ridge regression and a random forest, with weights fitted
        out of fold. It varies within a segment, so the difference of two columns ranks a call list.
        """
        codes = self._codes(X)
        return pd.DataFrame(self.assignment_.expected(codes), as_table(X).index, self.all_actions_)

    def score(self, X: Any, payoff: Any) -> float:
        """The share of the attainable payoff: 0 is the best single action, 1 the best action for each row.

        Under limits, 0 is the best action that has none, and 1 the best choice that keeps to them. A payoff
        from a log is too noisy to say what is attainable, so there the score is the gain per row over the
        best single action, in the payoff's unit.
        """
        labels = self.predict(X)
        if callable(payoff):
            raise ValueError("A share of the attainable payoff needs a payoff per row, not a function.")
        values = aligned(payoff, X, as_table(X), self.all_actions_).to_numpy()
        in_money = LOG in getattr(payoff, "attrs", {})
        return self._gain(values, self.assignment_.actions[labels], self.capacities(len(values)), in_money)

    def _gain(self, payoff: np.ndarray, chosen: np.ndarray, capacities: np.ndarray, in_money: bool) -> float:
        if not in_money:
            return share(payoff, chosen, capacities, self.all_actions_)
        return float((earned(payoff, chosen) - payoff[:, baseline_and_room(payoff, capacities)[0]]).mean())

    def to_sql(
        self, table: str | tuple[str, ...], *, segment: str = "segment", action: str = "action"
    ) -> str:
        """A SELECT of a database table's rows, with each row's segment and action added.

        They equal `predict` and `decide` on every row, with NULL as the gap. It needs `method="rules"`.

        Parameters
        ----------
        table : the table's name, or `(schema, name)`. Its columns are named as the fitted ones were.
        segment, action : the names of the two new columns.
        """
        check_is_fitted(self, "labels_")
        rules = self.assignment_.partition
        if not isinstance(rules, Rules):
            raise ValueError(f'SQL cannot express segments from {self.method_}. Fit with method="rules".')
        if self.limits:
            raise ValueError(
                "SQL cannot express limits, under which a row's action depends on the other rows. Fit "
                "without limits, or rank the rows by expected_payoff."
            )
        if rules.conditions and not self.assignment_.rules_decide_gaps:
            raise ValueError(
                'SQL cannot express how method="auto" decides a row with gaps. Fit with method="rules", '
                "which finds the same rules and lets them decide such rows too."
            )
        return in_sql(
            rules, self.encoder_, self.actions_.tolist(), table, (segment, action), self._held_as_text
        )

    def profile(self, X: Any) -> pd.DataFrame:
        """Who of these rows is in each segment: its action, a description, and its typical values.

        The most telling column comes first. Columns that the model does not use are shown too, so an
        outcome in `X` gives its rate. Segments that share an action are told apart in their descriptions.
        """
        labels, table = self.predict(X), self._with_further_columns(X)
        typical = Profiles(table, labels, "segment", self.encoder_.categories).typical()
        present = np.unique(labels)
        head = {
            "action": self.actions_[present].astype(str),
            "description": descriptions(self, table, labels),
        }
        if self.method_ == "rules":
            head["rule"] = np.array(self.rules_)[present]
        lines = pd.DataFrame([[*line, ""] for line in head.values()], list(head), typical.columns)
        return pd.concat([lines, typical])

    def plot(self, X: Any = None) -> Any:
        """A matplotlib figure of the segments of `X`, or of the fitted rows: a map, and typical values."""
        table, labels = self._described() if X is None else (self._with_further_columns(X), self.predict(X))
        return picture(self, table, labels)

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        if not hasattr(self, "labels_"):
            return super()._repr_mimebundle_(**options)
        return {"text/plain": repr(self), "text/html": self._repr_html_()}

    def _repr_html_(self) -> str:
        return summary_html(self, *self._described()) if hasattr(self, "labels_") else self._repr_html_inner()

    def _described(self) -> tuple[pd.DataFrame, np.ndarray]:
        check_is_fitted(self, "labels_")
        return self.encoder_.decode(self._sample_codes, pd.Index(self._sample)), self.labels_[self._sample]

    def _with_further_columns(self, X: Any) -> pd.DataFrame:
        """The model's columns, and those others of `X` that can be described: no names, and no dates."""
        table, own = as_table(X), self.encoder_.align(X)
        further = table.columns.difference(own.columns, sort=False) if self.matches_by_label(X) else []
        return (
            table[[*own.columns, *(n for n in further if describable(table[[n]]))]] if len(further) else own
        )

    def capacities(self, n_rows: int) -> np.ndarray:
        """How many of `n_rows` rows each action may get."""
        return capacities_of(self.limits, self.all_actions_, n_rows)

    def matches_by_label(self, X: Any) -> bool:
        """Columns go by name if both `X` and the fitted table have names, or else by position."""
        return self.encoder_.has_names and has_column_names(X)

    def _codes(self, X: Any) -> np.ndarray:
        check_is_fitted(self, "labels_")
        return self.encoder_.encode(X)

    def _checked_method(self, n_rows: int, by_function: bool) -> str | Mapping[str, Knob]:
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
            if given and self.method in ("prototypes", "rules"):
                raise ValueError(f'{option} needs a search: set method to "weights", "features" or knobs.')
        if by_function and self.limits:
            raise ValueError("limits need a payoff per row, not a function, to tell which rows give way.")
        if self.method == "auto":
            return "weights" if any(for_searches.values()) else "auto"
        return self.method

    def _climb(self, valuation: Valuation, X: np.ndarray) -> SearchResult:
        seed = self.random_state
        if isinstance(seed, np.random.RandomState):
            seed = seed.randint(2**31)
        weights = (Features if self.method == "features" else Weights)(X.shape[1])
        return search(
            WeightedKMeans(X, self.n_clusters, seed)
            if self.clusterer is None
            else AnyClusterer(X, self.clusterer, seed),
            valuation,
            self.method if isinstance(self.method, Mapping) else {"feature_weights": weights},
            rule=one_to_one if self.one_to_one else best_action,
            strategy=first_improvement if self.method == "features" else best_with_momentum,
            starts=self.starts,
            random_state=seed,
        )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.categorical = tags.target_tags.required = True
        return tags


def _features_and_groups(X: Any, groups: Any, not_features: Iterable[Hashable]) -> tuple[Any, Any]:
    """The table without the columns that have another role, and a label per row if there are groups."""
    table = as_table(X)
    left_out = list(not_features) if has_column_names(X) else []
    if groups is not None and pd.api.types.is_scalar(groups):
        if not has_column_names(X) or groups not in table.columns:
            raise ValueError(f"groups names {groups!r}, which is not a column of the table.")
        left_out.append(groups)
        groups = table[groups]
    features = table.drop(columns=left_out, errors="ignore") if left_out else X
    return features, aligned_groups(groups, X)
