"""`UtilityClustering`: segments with an action each, as a scikit-learn estimator."""

from collections.abc import Hashable, Iterable, Mapping
from contextlib import suppress
from functools import partial
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn import config_context
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted
from threadpoolctl import threadpool_limits

from afa_lib.beyond.new_rows import FittedRows
from afa_lib.beyond.profiles import Profiles, listed
from afa_lib.beyond.segments.evidence import EVIDENCE
from afa_lib.beyond.segments.experiments.arms import refuse_columns_of_actions, suspected_arms
from afa_lib.beyond.segments.experiments.logs import Log
from afa_lib.beyond.segments.inputs import aligned, features_and_groups, vetted_columns
from afa_lib.beyond.segments.learning import CrossValidation, learn
from afa_lib.beyond.segments.limits import Resources, checked_costs, resources_for
from afa_lib.beyond.segments.partition import Screened
from afa_lib.beyond.segments.prototypes import Prototypes
from afa_lib.beyond.segments.rule_sql import select, sql_tests
from afa_lib.beyond.segments.rule_words import in_words, under_limits
from afa_lib.beyond.segments.rules import Rules
from afa_lib.beyond.segments.scoring import attainable, gain_per_row, importances, nothing_attainable
from afa_lib.beyond.segments.searched import SearchedClusters
from afa_lib.beyond.segments.summary import status
from afa_lib.beyond.segments.training import TrainingRows
from afa_lib.preprocessing import Encoder, as_table, has_column_names
from afa_lib.utility.clusterers import AnyClusterer, WeightedKMeans
from afa_lib.utility.decisions import ClusterFunction, SummedPayoff, Valuation, best_action, one_to_one
from afa_lib.utility.knobs import Features, Knob, Weights
from afa_lib.utility.payoffs import NothingAttainable
from afa_lib.utility.search import SearchResult, best_with_momentum, first_improvement, search

LEARNT = ("auto", "prototypes", "rules", "scores")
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
        in any direction. Under "scores", a segment is the rows whose best expected payoff comes from the
        same action. "auto" lets cross-validation choose among these, and prototypes behind one screening
        rule; it is "weights" where the payoff or another parameter needs a search. "weights" and "features"
        are the two searches of Raj and Ravindran; `{parameter: knob}` searches any parameters, and `{}` none.
    clusterer : a scikit-learn clusterer for a search to tune, in place of k-means.
    one_to_one : whether each segment must get an action of its own.
    starts : settings that a search may begin from.
    scale : False gives a search the values as they are, as in the paper.
    categorical : columns of numbers that stand for categories.
    limits : `{action: most}`, the rows (an int) or the share of rows (a float) that one call may give it.
    action_budget : the most money that one call's actions may cost.
    action_costs : `{action: cost}`, for the budget; by default a `Log`'s. The payoff must be net of them.
    evidence : the standard errors by which segments must beat one action for all, on held-out rows, to be
        kept. 0 keeps any that did better at all, and −∞ keeps them untested.
    known_before : columns that look as if they recorded an action, but that are known before it is chosen.
    random_state : seeds the folds and the starts.

    Attributes
    ----------
    labels_, actions_ : the segment of each fitted row, and the action of each segment.
    method_ : what was fitted: "rules", "prototypes", "screened prototypes", "scores" or "search".
    rules_, rule_columns_ : each segment's condition in words, and their columns, if `method_` is "rules".
    gain_ : the cross-validated `score`; NaN after a search.
    evidence_ : the standard errors by which the best segments beat one action, kept or not.
    suspected_arms_ : columns that the segments lean on, and that look like the arms of an experiment.
    status_ : all that in a sentence, which also says when nothing was gained or attainable.
    feature_importances_ : each column's part in the expected payoff that is lost when columns are shuffled.
    fitted_rows_ : what new rows are compared with. A difference in a column that matters gives a warning.
    setting_, path_ : where a search ended, and its steps.

    References
    ----------
    Raj and Ravindran, "Utility Driven Clustering" (2011), for the objective and the searches.

    Examples
    --------
    >>> table = pd.DataFrame({"age": range(20, 80)})
    >>> payoff = pd.DataFrame({"call": table.age - 49.5, "wait": 0})
    >>> model = UtilityClustering(2, method="rules", random_state=0).fit(table, payoff)
    >>> model.decide(pd.DataFrame({"age": [30, 70]})).tolist()
    ['wait', 'call']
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
        action_budget: float | None = None,
        action_costs: Mapping[Hashable, float] | pd.Series | None = None,
        evidence: float = EVIDENCE,
        known_before: Iterable[Hashable] = (),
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
        self.action_budget = action_budget
        self.action_costs = action_costs
        self.evidence = evidence
        self.known_before = known_before
        self.random_state = random_state

    def fit(self, X: Any, payoff: Any, groups: Any = None) -> Self:
        """Form the segments and choose their actions.

        Parameters
        ----------
        X : the table. With a log, the columns that record the experiment are left out.
        payoff : rows × actions; a `Log`; or a function from a cluster's rows to `{action: utility}`.
        groups : who each row belongs to, if a customer has several: one label per row, or the name of a
            column, which is then no feature. A group's rows, like copies of a row, share a fold. A log
            brings its own groups.
        """
        self._fit(X, payoff, groups)
        return self

    def _fit(self, X: Any, payoff: Any, groups: Any) -> CrossValidation | None:
        """The fit's cross-validation is returned for `HeldOut`. The model does not keep it."""
        for name in [name for name in dir(self) if name.endswith("_") and not name.startswith("_")]:
            delattr(self, name)  # so that a failed fit leaves no half of an earlier one
        method = self._checked_method(len(as_table(X)), callable(payoff))
        vetted = vetted_columns(X, payoff, self.known_before)
        features, groups = features_and_groups(X, payoff, groups)
        self.encoder_ = Encoder(features, self.categorical)
        self.n_features_in_ = len(self.encoder_.columns)
        features = as_table(features)
        codes = self.encoder_.encode(features)
        valuation, values, bounds = _valued(X, features.drop(columns=vetted, errors="ignore"), payoff)
        self.all_actions_ = valuation.actions
        from_log = isinstance(payoff, Log)
        costs = payoff.costs if from_log and self.action_costs is None else self.action_costs
        self.action_costs_ = checked_costs(costs, self.all_actions_, "action_costs")
        usage, available = self._resources(len(codes))
        # A budget is meant for the rows of a later call, and need not cover the fitted ones.
        resources = Resources(usage, available.clip(0))

        rng = np.random.default_rng(check_random_state(self.random_state).randint(2**31))
        # On tables this small, threads only wait for each other. The hundreds of small trees are all ours.
        with threadpool_limits(1), config_context(skip_parameter_validation=True):
            training = TrainingRows(codes, self.encoder_.categorical, values, groups, from_log, rng)
            tested = None
            if method in LEARNT:
                tested = self._learn(training, bounds, resources, rng)
            else:
                self._search(training, valuation, bounds, resources, rng)
            self.actions_ = self.all_actions_.to_numpy()[self.assignment_.actions]
            self.rationed_ = bool(resources.scarce[self.assignment_.actions].any())
            self.feature_importances_ = importances(self.assignment_, self.rationed_, training, rng)

        arms = suspected_arms(training, self.encoder_.columns, self.feature_importances_)
        self.suspected_arms_ = [name for name in arms if name not in vetted]
        self.status_ = status(self, training, resources, bool(tested and tested.proven))
        if isinstance(self.assignment_.partition, Rules):
            self._write_rules(self.assignment_.partition, features, codes, resources)
        self.fitted_rows_ = FittedRows.of(features, self.encoder_.levels)
        self.sample_ = rng.permutation(len(codes))[:MOST_DESCRIBED]
        self.sample_codes_ = codes[self.sample_]
        return tested

    def _learn(
        self, training: TrainingRows, bounds: np.ndarray, resources: Resources, rng: np.random.Generator
    ) -> CrossValidation:
        if self.one_to_one and self.n_clusters > len(self.all_actions_):
            raise ValueError(
                f"one_to_one needs an action per cluster, but there are {self.n_clusters} clusters and "
                f"{len(self.all_actions_)} actions."
            )
        options = str(self.method), self.n_clusters, self.one_to_one, self.evidence
        self.assignment_, tested = learn(training, bounds, resources, *options, rng)
        self.method_ = METHOD_NAMES.get(type(self.assignment_.partition), "scores")
        self.evidence_ = tested.evidence
        self.gain_ = 0.0
        if len(self.assignment_.actions) > 1:
            actions = tested.rationed(tested.decided)
            with suppress(NothingAttainable):
                self.gain_ = self._score(training.payoff, actions, resources, training.from_log)
        self.labels_ = self.assignment_.labels(training.codes, resources)
        return tested

    def _search(
        self,
        training: TrainingRows,
        valuation: Valuation,
        bounds: np.ndarray,
        resources: Resources,
        rng: np.random.Generator,
    ) -> None:
        with config_context(skip_parameter_validation=False):  # the clusterer is the user's
            clusters = SearchedClusters(training, partial(self._climb, valuation), self.scale)
        self.assignment_ = clusters.assignment(training, bounds, resources, rng)
        self.method_ = "search"
        self.gain_ = self.evidence_ = np.nan
        self.setting_ = clusters.result.setting
        self.path_ = clusters.result.path
        self.labels_ = clusters.result.clustering.labels  # only these obey the clusterer's constraints
        if resources.scarce.any():
            self.labels_ = self.assignment_.labels(training.codes, resources)

    def _write_rules(
        self, rules: Rules, features: pd.DataFrame, codes: np.ndarray, resources: Resources
    ) -> None:
        encoder = self.encoder_
        coordinates = self.assignment_.coordinates
        follow_rules = range(len(encoder.columns))
        if not self.assignment_.rules_decide_gaps:  # then only the gaps that go with the payoff do
            follow_rules = coordinates.columns[coordinates.of_gaps]
        conditions = in_words(rules, encoder, codes, follow_rules)
        self.rules_ = under_limits(conditions, self.assignment_.actions, resources.scarce)
        self.rule_columns_ = encoder.columns[sorted({test.column for test in rules.conditions})].tolist()
        numbers = [name for name in self.rule_columns_ if name not in encoder.levels]
        self._held_as_text = [
            name for name in numbers if pd.api.types.infer_dtype(features[name]) in ("string", "mixed")
        ]

    def predict(self, X: Any) -> np.ndarray:
        """Each row's segment."""
        codes = self._codes(X)
        return self.assignment_.labels(codes, self.resources(len(codes)))

    def fit_predict(self, X: Any, payoff: Any, groups: Any = None) -> np.ndarray:
        return self.fit(X, payoff, groups).labels_

    def decide(self, X: Any) -> np.ndarray:
        """Each row's action, which is always that of its segment."""
        labels = self.predict(X)
        return self.actions_[labels]

    def confidence(self, X: Any) -> np.ndarray:
        """The chance that each row would keep its action if its gaps were filled in; 1 if none matters."""
        labels = self.predict(X)
        if self.rationed_:
            raise ValueError(
                "Under `limits` or `action_budget` a row's action depends on the other rows, so it has no "
                "confidence."
            )
        return self.assignment_.keeping_chances(self.encoder_.encode(X), labels)

    def expected_payoff(self, X: Any) -> pd.DataFrame:
        """Rows × actions: what each action is expected to earn on each row, whatever the limits.

        The estimate blends the row's segment with general regressions, with weights fitted out of fold, and
        is averaged over what the gaps may hold. It varies within a segment, so the difference of two columns
        ranks a call list. It stays between the least and the most that the action earned on the fitted rows.
        """
        codes = self._codes(X)
        return pd.DataFrame(self.assignment_.expected(codes), as_table(X).index, self.all_actions_)

    def score(self, X: Any, payoff: Any) -> float:
        """The share of the attainable payoff: 0 is the best single action, 1 the best action for each row.

        Under limits or a budget, 0 is the best action that all rows may get, and 1 the best choice that
        keeps to them. A `Log` is too noisy to say what is attainable, so there the score is the gain per row
        over the best single action, in the unit of the reward.
        """
        labels = self.predict(X)
        if callable(payoff):
            raise ValueError("A share of the attainable payoff needs a payoff per row, not a function.")
        values = aligned(payoff, X, self.all_actions_).to_numpy()
        actions = self.assignment_.actions[labels]
        return self._score(values, actions, self.resources(len(values)), isinstance(payoff, Log))

    def _score(self, payoff: np.ndarray, actions: np.ndarray, resources: Resources, from_log: bool) -> float:
        gain = gain_per_row(payoff, actions, resources)
        if from_log:
            return gain
        if (room := attainable(payoff, resources)) <= 0:
            raise NothingAttainable(nothing_attainable(self.all_actions_, payoff, resources))
        return gain / room

    def to_sql(
        self,
        table: str | tuple[str, ...],
        *,
        segment: str = "segment",
        action: str = "action",
        cleaning: Mapping[Hashable, str] | None = None,
    ) -> str:
        """A SELECT of a database table's rows, with each row's segment and action in front.

        They equal `predict` and `decide` on every row, with NULL as the gap. It needs `method="rules"`.

        Parameters
        ----------
        table : the table's name, or `(schema, name)`. Its columns are named as the fitted ones were.
        segment, action : the names of the two new columns. They come first, so that a query on the result
            finds them, and not a column of the table that has the same name.
        cleaning : `{column: SQL expression}`, for columns that the database holds in another form than the
            fitted table. The expression calls the table `t`, as in `NULLIF(t."age", 999)`, and goes into
            the query as it is.
        """
        check_is_fitted(self, "labels_")
        rules = self.assignment_.partition
        if not isinstance(rules, Rules):
            raise ValueError(f'SQL cannot express segments from {self.method_}. Fit with method="rules".')
        if self.rationed_:
            raise ValueError(
                "SQL cannot express limits or a budget, under which a row's action depends on the other "
                "rows. Fit without them, or rank the rows by expected_payoff."
            )
        if rules.conditions and not self.assignment_.rules_decide_gaps:
            raise ValueError(
                'SQL cannot express how method="auto" decides a row with gaps. Fit with method="rules", '
                "which finds the same rules and lets them decide such rows too."
            )
        tests = sql_tests(rules, self.encoder_, self._held_as_text, cleaning or {})
        return select(rules.paths, tests, self.actions_.tolist(), self.encoder_, table, segment, action)

    def profile(self, X: Any) -> pd.DataFrame:
        """Who of these rows is in each segment: its action, a description, and its typical values.

        The most telling column comes first. Columns that the model does not use are shown too, so an
        outcome in `X` gives its rate.
        """
        profiles = self._profiles(X)
        typical = profiles.typical()
        head = {"action": self.actions_[profiles.clusters].astype(str), "description": profiles.sentences()}
        if self.method_ == "rules":
            head["rule"] = np.array(self.rules_)[profiles.clusters]
        lines = pd.DataFrame([[*line, ""] for line in head.values()], list(head), typical.columns)
        return pd.concat([lines, typical])

    def describe(self, X: Any = None) -> pd.Series:
        """For each segment that has rows of `X`, or fitted rows: its rule, or else what sets it apart."""
        return self._descriptions(self._profiles(X))

    def plot(self, X: Any = None) -> Any:
        """A matplotlib figure of the segments' typical values, among `X` or else the fitted rows."""
        return self._profiles(X).plot(dict(enumerate(self.actions_)))

    def _html_repr(self) -> str:
        """What a notebook shows. scikit-learn calls it."""
        if not hasattr(self, "labels_"):
            return super()._html_repr()
        profiles = self._profiles(None)
        headline = self.status_
        if len(self.labels_) > MOST_DESCRIBED:
            headline += f" The counts are of a random {MOST_DESCRIBED:,} of the {len(self.labels_):,} rows."
        descriptions = self._descriptions(profiles)
        texts = [f"{self.actions_[segment]} for {text}" for segment, text in descriptions.items()]
        return profiles.html(headline, texts)

    def _descriptions(self, profiles: Profiles) -> pd.Series:
        if self.method_ == "rules" and (self.method == "rules" or not self.rationed_):
            return pd.Series(self.rules_)[profiles.clusters]
        return pd.Series(profiles.differences).map(listed)

    def _profiles(self, X: Any) -> Profiles:
        """Of the fitted rows; or of `X`, with those of its further columns that are no names or dates."""
        check_is_fitted(self, "labels_")
        if X is None:
            table = self.encoder_.decode(self.sample_codes_, pd.Index(self.sample_))
            return Profiles(table, self.labels_[self.sample_], "segment", self.encoder_.categories)
        table = self.encoder_.align(X)
        if self.matches_by_label(X):
            further = as_table(X).drop(columns=table.columns)
            table = table.join(further[[name for name in further if _describable(further[[name]])]])
        return Profiles(table, self.predict(X), "segment", self.encoder_.categories)

    def resources(self, n_rows: int) -> Resources:
        """The places and the money that one call with so many rows has to share."""
        resources = self._resources(n_rows)
        if (resources.available < 0).any():
            raise ValueError(
                f"action_budget is {self.action_budget:g}, which does not cover even the cheapest action "
                f"without a limit for these {n_rows:,} rows."
            )
        return resources

    def _resources(self, n_rows: int) -> Resources:
        return resources_for(n_rows, self.all_actions_, self.limits, self.action_budget, self.action_costs_)

    def matches_by_label(self, X: Any) -> bool:
        """Columns go by name if both `X` and the fitted table have names, or else by position."""
        return self.encoder_.has_names and has_column_names(X)

    def _codes(self, X: Any) -> np.ndarray:
        """New rows, encoded, with a warning if they are unlike the fitted ones in a column that matters."""
        check_is_fitted(self, "labels_")
        codes = self.encoder_.encode(X)
        self.fitted_rows_.warn(self.encoder_.align(X), self.encoder_.columns[self.feature_importances_ > 0])
        return codes

    def _checked_method(self, n_rows: int, by_function: bool) -> str | Mapping[str, Knob]:
        if not isinstance(self.n_clusters, Integral) or not 1 <= self.n_clusters <= n_rows:
            raise ValueError(f"n_clusters is {self.n_clusters!r}; give a whole number from 1 to {n_rows}.")
        if not isinstance(self.method, Mapping) and self.method not in METHODS:
            raise ValueError(
                f"method is {self.method!r}; choose from {METHODS}, or give {{parameter: knob}}."
            )
        if not isinstance(self.evidence, Real) or np.isnan(float(self.evidence)):
            raise ValueError(f"evidence is {self.evidence!r}; give a number of standard errors, such as 1.")
        if by_function and (self.limits or self.action_budget is not None):
            raise ValueError(
                "limits and budgets need a payoff per row, not a function, to tell who gives way."
            )
        for_searches = {
            "A function of a cluster": by_function,
            "clusterer": self.clusterer is not None,
            "starts": bool(self.starts),
            "scale=False": not self.scale,
        }
        for option, given in for_searches.items():
            if given and self.method == "auto":
                return "weights"
            if given and self.method in LEARNT:
                raise ValueError(f'{option} needs a search: set method to "weights", "features" or knobs.')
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


def _valued(X: Any, unvetted: pd.DataFrame, payoff: Any) -> tuple[SummedPayoff | ClusterFunction, Any, Any]:
    """What values a cluster; the payoff per row; and the least and the most that each action has earned."""
    if callable(payoff):
        table = as_table(X)
        return ClusterFunction(payoff, table if has_column_names(X) else table.to_numpy()), None, None
    frame = aligned(payoff, X)
    refuse_columns_of_actions(unvetted, frame)
    bounds = payoff.payoff_range() if isinstance(payoff, Log) else np.array([frame.min(), frame.max()])
    return SummedPayoff(frame), frame.to_numpy(), bounds


def _describable(table: pd.DataFrame) -> bool:
    try:
        Encoder(table).encode(table)
    except ValueError:
        return False
    return True
