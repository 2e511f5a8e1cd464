"""`UtilityClustering`: segments with an action each, as a scikit-learn estimator."""

from collections.abc import Hashable, Iterable, Mapping
from copy import deepcopy
from functools import partial
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn import config_context
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted
from threadpoolctl import threadpool_limits

from afa_lib.beyond.profiles import Profiles
from afa_lib.beyond.segments.expected_payoffs import within
from afa_lib.beyond.segments.experiments.arms import suspected_arms
from afa_lib.beyond.segments.experiments.logs import log_of
from afa_lib.beyond.segments.fitting import EVIDENCE, learn_segments, search_segments
from afa_lib.beyond.segments.limits import capacities_of
from afa_lib.beyond.segments.partition import Screened
from afa_lib.beyond.segments.problem import Problem, aligned, pose
from afa_lib.beyond.segments.prototypes import Prototypes
from afa_lib.beyond.segments.rule_text import in_sql, in_words, under_limits
from afa_lib.beyond.segments.rules import Rules
from afa_lib.beyond.segments.scoring import best_single, importances, share
from afa_lib.beyond.segments.stakes import Shape
from afa_lib.beyond.segments.summary import describable, descriptions, picture, status, summary_html
from afa_lib.preprocessing import as_table, has_column_names
from afa_lib.utility.clusterers import AnyClusterer, WeightedKMeans
from afa_lib.utility.decisions import Valuation, best_action, one_to_one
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
    evidence : the standard errors by which rules or prototypes must beat one action for all, on held-out
        rows, to be kept. 0 keeps any that did better at all, and −∞ keeps them untested.
    known_before : columns that look as if they recorded an action, but that are known before it is chosen.
    random_state : seeds the folds and the starts.

    Attributes
    ----------
    labels_, actions_ : the segment of each fitted row, and the action of each segment.
    method_ : what was fitted: "rules", "prototypes", "screened prototypes" or "search".
    rules_, rule_columns_ : each segment's condition in words, and their columns, if `method_` is "rules".
    gain_ : the cross-validated `score`; NaN after a search or under a limit that binds.
    evidence_ : the standard errors by which the best segments beat one action, kept or not.
    suspected_arms_ : columns that the segments lean on, and that look like the arms of an experiment.
    status_ : all that in a sentence, which also says when nothing was gained or attainable.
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
        self._forget()
        self._checked_method(len(as_table(X)), callable(payoff))
        return self.solve(pose(X, payoff, groups, self.categorical, self.known_before, self.random_state))

    def solve(self, problem: Problem) -> Self:
        """The part of `fit` that depends on the method. Models that solve one problem share the rest."""
        self._forget()
        training, rng = problem.training, deepcopy(problem.rng)
        method = self._checked_method(len(training.codes), problem.payoff is None)
        self.encoder_, self.n_features_in_ = problem.encoder, training.codes.shape[1]
        self.all_actions_, self._payoff_range = problem.valuation.actions, problem.payoff_range
        capacities = self.capacities(len(training.codes))

        with threadpool_limits(1, "blas"):  # on matrices this small, threads only wait for each other
            if method in LEARNT:
                labels = self._learn(problem, capacities, rng)
            else:
                labels = self._search(problem, capacities, rng)
            self.feature_importances_ = importances(self.assignment_.partition, training, rng)

        self.actions_ = self.all_actions_.to_numpy()[self.assignment_.actions]
        arms = suspected_arms(training, self.encoder_.columns, self.feature_importances_)
        self.suspected_arms_ = [name for name in arms if name not in problem.vetted]
        self.status_ = status(self, problem)
        if isinstance(self.assignment_.partition, Rules):
            self._write_rules(self.assignment_.partition, problem)
        self._sample = rng.permutation(len(labels))[:MOST_DESCRIBED]
        self._sample_codes, self.labels_ = training.codes[self._sample], labels
        return self

    def _forget(self) -> None:
        """So that a failed fit leaves no half of an earlier one."""
        for name in [name for name in vars(self) if name.endswith("_")]:
            delattr(self, name)

    def _learn(self, problem: Problem, capacities: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        shape = Shape(self.n_clusters, self.one_to_one)
        with config_context(skip_parameter_validation=True):  # of hundreds of small trees, all our own
            learnt = learn_segments(
                problem.regressions, capacities, shape, str(self.method), self.evidence, rng
            )
        self.assignment_, self.evidence_ = learnt.assignment, learnt.evidence
        self.method_ = METHOD_NAMES[type(learnt.assignment.partition)]
        if len(learnt.assignment.actions) == 1:
            self.gain_ = 0.0
        elif learnt.limit_binds or len(learnt.assignment.partition.actions) == 1:
            self.gain_ = np.nan  # the folds know no limits
        else:
            unlimited, in_money = np.full(len(capacities), np.inf), problem.training.from_log
            self.gain_ = self._gain(problem.payoff, learnt.held_out_actions, unlimited, in_money)
        return self.assignment_.labels(problem.training.codes, capacities)

    def _search(self, problem: Problem, capacities: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        training, climb = problem.training, partial(self._climb, problem.valuation)
        regressions = None if problem.payoff is None else problem.regressions
        self.assignment_, found = search_segments(training, regressions, capacities, climb, self.scale, rng)
        self.method_, self.gain_, self.evidence_ = "search", np.nan, np.nan
        self.setting_, self.path_ = found.setting, found.path
        if self.limits:
            return self.assignment_.labels(training.codes, capacities)
        return found.clustering.labels  # only these obey the clusterer's constraints

    def _write_rules(self, rules: Rules, problem: Problem) -> None:
        encoder, fitted, codes = self.encoder_, self.assignment_, problem.training.codes
        with_gaps = follow_rules = np.isnan(codes).any(axis=0)
        if not fitted.rules_decide_gaps:  # then only the gaps that go with the payoff follow the rules
            telling = fitted.coordinates.columns[fitted.coordinates.of_gaps]
            follow_rules = np.isin(range(len(with_gaps)), telling)
        self.rules_ = in_words(rules, encoder, codes, follow_rules, with_gaps & ~follow_rules)
        if self.limits:
            self.rules_ = under_limits(self.rules_, self.actions_, self.limits, fitted.rules_decide_gaps)
        self.rule_columns_ = encoder.columns[sorted({test.column for test in rules.conditions})].tolist()
        numbers = [name for name in self.rule_columns_ if name not in encoder.categories | encoder.orders]
        kinds = {name: pd.api.types.infer_dtype(problem.features[name]) for name in numbers}
        self._held_as_text = [name for name in numbers if kinds[name] in ("string", "mixed")]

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

    def confidence(self, X: Any) -> np.ndarray:
        """The chance that each row would keep its action if its gaps were filled in; 1 if none matters."""
        if self.limits:
            raise ValueError(
                "Under `limits` a row's action depends on the other rows, so it has no confidence."
            )
        codes = self._codes(X)
        labels = self.assignment_.labels(codes, self.capacities(len(codes)))
        return self.assignment_.keeping_chances(codes, labels)

    def expected_payoff(self, X: Any) -> pd.DataFrame:
        """Rows × actions: what each action is expected to earn on each row, whatever the limits.

        The estimate blends the row's segment, a ridge regression and a random forest, with weights fitted
        out of fold. It varies within a segment, so the difference of two columns ranks a call list. It
        stays between the least and the most that the action earned on the fitted rows.
        """
        codes = self._codes(X)
        expected = within(self.assignment_.expected(codes), *self._payoff_range)
        return pd.DataFrame(expected, as_table(X).index, self.all_actions_)

    def score(self, X: Any, payoff: Any) -> float:
        """The share of the attainable payoff: 0 is the best single action, 1 the best action for each row.

        Under limits, 0 is the best action that has none, and 1 the best choice that keeps to them. A payoff
        from a log is too noisy to say what is attainable, so there the score is the gain per row over the
        best single action, in the payoff's unit.
        """
        labels = self.predict(X)
        if callable(payoff):
            raise ValueError("A share of the attainable payoff needs a payoff per row, not a function.")
        values = aligned(payoff, X, self.all_actions_).to_numpy()
        in_money = log_of(payoff) is not None
        return self._gain(values, self.assignment_.actions[labels], self.capacities(len(values)), in_money)

    def _gain(self, payoff: np.ndarray, chosen: np.ndarray, capacities: np.ndarray, in_money: bool) -> float:
        if not in_money:
            return share(payoff, chosen, capacities, self.all_actions_)
        return float((earned(payoff, chosen) - payoff[:, best_single(payoff, capacities)]).mean())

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
        if any(action in (self.limits or {}) for action in self.actions_):
            raise ValueError(
                "SQL cannot express limits, under which a row's action depends on the other rows. Fit "
                "without limits, or rank the rows by expected_payoff."
            )
        if rules.conditions and not self.assignment_.rules_decide_gaps:
            raise ValueError(
                'SQL cannot express how method="auto" decides a row with gaps. Fit with method="rules", '
                "which finds the same rules and lets them decide such rows too."
            )
        actions, added = self.actions_.tolist(), (segment, action)
        return in_sql(rules, self.encoder_, actions, table, added, self._held_as_text, cleaning or {})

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
        if not isinstance(self.evidence, Real) or np.isnan(float(self.evidence)):
            raise ValueError(f"evidence is {self.evidence!r}; give a number of standard errors, such as 2.")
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
