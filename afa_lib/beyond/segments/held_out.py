"""What a decision earned on rows that it was not fitted to, and what it promises for further rows."""

from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from afa_lib.beyond.segments.estimator import UtilityClustering
from afa_lib.beyond.segments.evidence import EVIDENCE, lead_of_best, mean_over_rows
from afa_lib.beyond.segments.experiments.logs import Log
from afa_lib.beyond.segments.experiments.protocol import FEW
from afa_lib.beyond.segments.limits import Resources
from afa_lib.beyond.segments.plan import Plan, best_first, checked_curve
from afa_lib.beyond.segments.scoring import attainable, best_single
from afa_lib.companion.intervals import Estimate
from afa_lib.utility.payoffs import earned

MORE_GAPS = 0.05  # of the rows


class HeldOut:
    """A `UtilityClustering`, with what its own cross-validation says in money.

    Each row is judged by fits that did not see it, and so is the choice among those fits. Copies of a row,
    and the rows of a group, share a fold and count once in the intervals, which are all of 95%.

    Parameters
    ----------
    history : past rows from `read_history`, or a `Log`.
    n_clusters, limits, method, evidence, known_before, action_budget : as for `UtilityClustering`.
    action_costs : by default, those of the history.
    seed : of the folds and the fits.

    Attributes
    ----------
    model : the decision, fitted to all rows.
    gain : what the segments earn per row over `single_action`, within the limits and the budget.
    segmented : whether the segments cleared `evidence`. If not, all rows are to get one action.
    proven : whether the decision tells rows apart, and the interval of its gain lies above zero.
    single_action : the best action that all rows may get. It is chosen with hindsight, which understates
        the gain.
    attainable : what the best action for each row would gain; NaN for a log, which cannot show that.
    payoff : rows × actions, on which the decisions are judged.
    actions : each row's held-out action under the segments, as a position, before any limit.
    folds : for each fold, masks of the fitted and the held-out rows.

    Examples
    --------
    >>> table = pd.DataFrame({"age": range(200), "arm": ["mail", "none"] * 100})
    >>> table["sales"] = 5 + np.sin(table.age) + 4 * (table.arm == "mail") * (table.age < 100)
    >>> HeldOut(Log(table, "arm", "sales", costs={"mail": 2}), n_clusters=2, method="rules").proven
    True
    """

    def __init__(
        self,
        history: Any,
        n_clusters: int = 5,
        seed: int = 0,
        limits: Mapping[Hashable, float] | None = None,
        method: str = "auto",
        evidence: float = EVIDENCE,
        known_before: Iterable[Hashable] = (),
        action_budget: float | None = None,
        action_costs: Mapping[Hashable, float] | pd.Series | None = None,
    ) -> None:
        self.features = history.features
        self.log = history if isinstance(history, Log) else history.log
        self.model = UtilityClustering(
            min(n_clusters, len(self.features)),
            method=method,
            limits=limits,
            action_budget=action_budget,
            action_costs=history.costs if action_costs is None else action_costs,
            evidence=evidence,
            known_before=() if self.log else known_before,
            random_state=seed,
        )
        if self.log:
            tested = self.model._fit(self.features, self.log, None)
        else:
            tested = self.model._fit(self.features, history.payoff, history.groups)
        if tested is None:
            raise ValueError("A search has no held-out test of its own. Use scikit-learn's cross_val_score.")
        self._tested = tested
        training = tested.training
        self.groups = training.groups
        self.folds = training.folds
        if (n_groups := self.groups.max() + 1) < FEW:
            raise ValueError(f"The rows form only {n_groups} independent groups; a test takes {FEW}.")
        self.payoff = pd.DataFrame(training.payoff, self.features.index, self.model.all_actions_)
        self._open_to_all = self.payoff.loc[:, tested.resources.open_to_all(len(self.payoff))]
        self.single_action = self._open_to_all.sum().idxmax()
        self.attainable = np.nan if self.log else attainable(training.payoff, tested.resources)
        self.actions = tested.actions
        self.gain = tested.gain(tested.actions)
        self.segmented = tested.segmented
        self.proven = tested.proven

    def plan(self, X: Any, usual_action: Hashable, fitted: bool = False) -> Plan:
        """Whom of these rows to treat otherwise than usual, in what order, at what cost and for what gain.

        With `fitted`, `X` holds the past rows, under their labels. Their expected payoffs then come from the
        fits that did not see them, since the model itself would flatter them.
        """
        model = self.model
        expected = model.expected_payoff(X)
        if fitted:
            expected.update(pd.DataFrame(self._tested.expected, self.payoff.index, self.payoff.columns))
        table = expected.to_numpy()
        resources = model.resources(len(table))
        baseline = self._position(usual_action)
        alike = resources.scaled(len(self.payoff) / len(table))
        if not resources.open_to_all(len(table))[baseline]:
            baseline = best_single(self._tested.training.payoff, alike)

        codes = model.encoder_.encode(X)
        labels = model.assignment_.labels(codes, resources, table)
        actions = model.assignment_.actions[labels]
        costs = model.action_costs_.to_numpy()
        columns = {
            "segment": labels,
            "action": model.actions_[labels],
            "expected gain": earned(table, actions) - table[:, baseline],
            "cost": costs[actions] - costs[baseline],
        }
        rows = pd.DataFrame(columns, expected.index)
        listed = rows.iloc[self._list(table, actions, baseline)]
        curve = checked_curve(listed, self._tested.training, *self._tested_like(codes, alike), baseline)
        return Plan(rows, expected, self.payoff.columns[baseline], listed, curve)

    def gain_over(self, usual_action: Hashable) -> Estimate:
        """What the decision earns per row over giving every row the `usual_action`."""
        return Estimate(*self.profit_curve(usual_action, 1).iloc[-1, 1:])

    def profit_curve(self, usual_action: Hashable, n_points: int = 20) -> pd.DataFrame:
        """What it earned to work down the list of past rows that the decision treats otherwise than usual.

        The rows further down keep the `usual_action`. The index is the share of the list that is worked.
        `share of rows` is that of all rows, and so is `gain per row`, whose last value is `gain_over`.
        """
        usual = self._position(usual_action)
        actions = self._tested.rationed(self._tested.decided)
        listed = self._list(self._tested.expected, actions, usual)
        places = np.full(len(actions), np.inf)
        places[listed] = (np.arange(len(listed)) + 0.5) / max(len(listed), 1)
        depths = pd.Index(np.arange(n_points + 1) / n_points, name="share of the list")
        worked = places[:, None] <= depths.to_numpy()
        gains = earned(self.payoff, actions) - self.payoff[usual_action].to_numpy()
        curve = worked.mean(axis=0), *mean_over_rows(worked * gains[:, None], self.groups)
        return pd.DataFrame(np.transpose(curve), depths, ["share of rows", "gain per row", "low", "high"])

    def single_lead(self) -> tuple[Hashable, Estimate]:
        """The next best action for all rows, and what `single_action` earns per row over it."""
        return lead_of_best(self._open_to_all, self.groups)[1:]

    def _tested_like(self, new: np.ndarray, resources: Resources) -> tuple[np.ndarray, np.ndarray]:
        """The held-out rows' expected payoffs and actions, if they know as little as the `new` rows do.

        In the columns in which those have clearly more gaps, each takes the gaps of a random new row.
        """
        tested = self._tested
        codes = tested.training.codes
        emptier = np.isnan(new).mean(axis=0) > np.isnan(codes).mean(axis=0) + MORE_GAPS
        if not emptier.any():
            return tested.expected, tested.rationed(tested.decided, resources)
        hidden = emptier & np.isnan(np.random.default_rng(0).choice(new, len(codes)))
        codes = np.where(hidden, np.nan, codes)
        assignment = self.model.assignment_
        table = assignment.checked_table()
        expected = np.empty(tested.expected.shape)
        for unaware, (_, held) in zip(table.regressions, tested.training.folds, strict=True):
            expected[held] = table._replace(regressions=[unaware])(table.coordinates.points(codes[held]))
        return expected, assignment.actions[assignment.labels(codes, resources, expected)]

    def _list(self, expected: np.ndarray, actions: np.ndarray, baseline: int) -> np.ndarray:
        costs = self.model.action_costs_.to_numpy() * (self.model.action_budget is not None)
        return best_first(expected, actions, baseline, costs)

    def _position(self, action: Hashable) -> int:
        if action not in self.payoff.columns:
            raise ValueError(
                f"The usual action is {action!r}, but the actions are {self.payoff.columns.tolist()}."
            )
        return self.payoff.columns.get_loc(action)
