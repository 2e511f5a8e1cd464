"""Payoffs from a log, in which each row got one action and showed one reward."""

import warnings
from collections.abc import Hashable, Iterable, Mapping
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.utils import check_random_state

from afa_lib.beyond.segments.folds import assign_folds, independent_groups
from afa_lib.beyond.segments.outcomes import DOUBT, other_outcomes
from afa_lib.beyond.segments.propensities import forest_settings, propensities, refuse_impossible_actions
from afa_lib.beyond.segments.stakes import LOG
from afa_lib.preprocessing import Encoder, as_table, one_hot, standardise

N_FOLDS = 3
FEWEST_PER_ACTION = 10  # rows


class LogNotice(UserWarning):
    """A column of a log was left out or is suspect, or its payoffs rest on an assumption."""


def payoff_from_log(
    table: Any,
    action: Any,
    reward: Any,
    propensity: Any = None,
    costs: Mapping[Hashable, float] | None = None,
    random_state: int | np.random.RandomState | None = 0,
    *,
    groups: Any = None,
    known_before: Iterable[Hashable] = (),
) -> pd.DataFrame:
    """Estimate what every action would have earned on every row, from the one action that each row got.

    These are doubly robust payoffs. For a row with features x that got the action A, with the chance p,
    and showed the reward r,

        payoff(a) = m(x, a) + [a = A] (r − m(x, a)) / p − cost(a).

    The model m of the reward is a forest that was fitted to other rows (cross-fitting). One row's payoff
    is mostly noise, but a mean over rows is right if either p or m is.

    Parameters
    ----------
    table : the rows. The columns that the parameters below name are never features, here or when
        `UtilityClustering` is fitted to this table and payoff. Nor are columns that look like further
        outcomes, which a `LogNotice` names.
    action : the action that each row got: a column's name, or one value per row.
    reward : what each row then earned, before the action's cost: a column's name, or one number per row.
    propensity : each row's chance of the action that it got: a column's name, one number per row or
        for all, or `{action: chance}`. Without it, the actions' shares are taken; if the actions turn out to
        depend on the features, a model estimates the chances, and a `LogNotice` says what must be assumed.
    costs : `{action: cost}`, in the unit of the reward. An action that is not named is free, and one that
        costs `inf` is not on offer and gets no column.
    random_state : seeds the folds and the forests.
    groups : who each row belongs to, if a customer has several: a column's name, or one label per row.
    known_before : columns that look like outcomes, but are known before the action is chosen.

    Returns
    -------
    A DataFrame with the table's rows and a column per action.

    References
    ----------
    Sverdrup, Kanodia, Zhou, Athey and Wager, the package *policytree: Policy learning via doubly robust
    empirical welfare maximization over trees*, which learns trees from such scores.
    """
    log = Log(
        table, action, reward, propensity, costs, random_state, groups=groups, known_before=known_before
    )
    for note in log.notes:
        warnings.warn(note, LogNotice, stacklevel=2)
    return log.payoff()


class Log:
    """A checked log. It takes the parameters of `payoff_from_log`.

    Attributes
    ----------
    features : the table without the columns in `not_features`.
    action, reward, propensity : a Series each.
    costs : of the actions on offer.
    groups : a number per row, shared by copies of a row and by the rows of a group.
    assumption : what must hold for the payoffs to be right, if the log itself cannot show it; else empty.
    notes : the same, and which columns were left out or may be outcomes.
    """

    def __init__(
        self,
        table: Any,
        action: Any,
        reward: Any,
        propensity: Any = None,
        costs: Mapping[Hashable, float] | None = None,
        random_state: int | np.random.RandomState | None = 0,
        *,
        groups: Any = None,
        known_before: Iterable[Hashable] = (),
    ) -> None:
        self._labelled, table = isinstance(table, pd.DataFrame), as_table(table)
        self.not_features: list[Hashable] = []
        self.action = _complete(self._column(table, action, "action"), "action")
        self.reward = _numbers(self._column(table, reward, "reward"), "reward")
        self._taken, self._actions = pd.factorize(self.action.astype(object), sort=True)
        self.costs = _costs(costs, self.action, self._actions)
        if isinstance(propensity, Mapping):
            propensity = self.action.astype(object).map(propensity).to_numpy()
        elif isinstance(propensity, float):
            propensity = np.full(len(table), propensity)
        if propensity is not None:
            propensity = _numbers(self._column(table, propensity, "propensity"), "propensity")
        if groups is not None:
            groups = self._column(table, groups, "groups")

        known_before = [known_before] if isinstance(known_before, str) else list(known_before)
        if absent := [name for name in known_before if name not in table.columns]:
            raise ValueError(f"known_before names {absent[0]!r}, which is not a column of the table.")
        results = np.column_stack([self._taken, self.reward])
        doubtful = table.drop(columns=[*self.not_features, *known_before])
        units = independent_groups(table, results, groups)
        suspects = other_outcomes(doubtful, self._taken, self.reward.to_numpy(), units, DOUBT)
        later = other_outcomes(doubtful, self._taken, self.reward.to_numpy(), units) if suspects else []
        self.not_features += later
        self.features = table.drop(columns=self.not_features)
        if self.features.columns.empty:
            raise ValueError(f"No column is left for features: {self.not_features} record the experiment.")

        encoder = Encoder(self.features)
        codes = encoder.encode(self.features)
        self._points, starts = one_hot(standardise(codes, encoder.categorical), encoder.categorical)
        columns = self.features.columns.repeat(np.diff(starts))
        self._seed = check_random_state(random_state).randint(2**31)
        self.groups = independent_groups(codes, results, groups)
        if (n_groups := self.groups.max() + 1) < FEWEST_PER_ACTION:
            raise ValueError(
                f"The rows are copies or groups of only {n_groups} cases; a log takes {FEWEST_PER_ACTION}."
            )
        got = pd.DataFrame({name: self._taken == self._actions.get_loc(name) for name in self.costs.index})
        refuse_impossible_actions(self.features, self._points, columns, got, self.groups)
        self.propensity, self.assumption = propensities(
            self._points, columns, self.action, got, propensity, self.groups, self._seed
        )
        self.notes = [self.assumption] if self.assumption else []
        if later:
            self.notes.append(
                f"Left out of the features: {', '.join(map(repr, later))}. Each is tied to the reward "
                "without a single exception, as a further outcome would be. If you know one before you "
                "choose the action, name it in `known_before`, or the gain may be wrong."
            )
        if kept := [name for name in suspects if name not in later]:
            self.notes.append(
                f"Kept as features, but check them: {', '.join(map(repr, kept))}. Each is tied to the reward "
                "without an exception, on too few rows to rule out chance. If one was recorded after the "
                "action, leave it out, or the gain is wrong. If not, name it in `known_before`."
            )

    def payoff(self, learn_from: np.ndarray | None = None) -> pd.DataFrame:
        """Rows × actions. Only the rows at the positions `learn_from`, by default all, shape the model m."""
        rows = np.arange(len(self.reward)) if learn_from is None else learn_from
        reward, identity = self.reward.to_numpy(), np.eye(len(self._actions))
        folds = np.full(len(reward), -1)
        rng = np.random.default_rng(self._seed)
        folds[rows] = assign_folds(self.groups[rows], N_FOLDS, rng, self._taken[rows])

        expected = np.zeros((len(reward), len(identity)))
        design = np.hstack([self._points, identity[self._taken]])
        unit = np.abs(reward[rows]).max() or 1.0
        target = np.rint(reward / unit * 2**24) / 2**24  # so that the trees are the same in any currency
        for fold in range(N_FOLDS):
            fitted = (folds >= 0) & (folds != fold)
            forest = ExtraTreesRegressor(**forest_settings(fitted.sum(), self._seed))
            forest.fit(design[fitted], target[fitted])
            unseen, weight = design[~fitted], np.where(folds[~fitted] < 0, 1 / N_FOLDS, 1)
            for position, indicator in enumerate(identity):
                unseen[:, -len(identity) :] = indicator
                expected[~fitted, position] += weight * unit * forest.predict(unseen)

        scores = (
            expected
            + identity[self._taken] * (reward[:, None] - expected) / self.propensity.to_numpy()[:, None]
        )
        offered = scores[:, self._actions.get_indexer(self.costs.index)]
        payoff = pd.DataFrame(offered - self.costs.to_numpy(), self.features.index, self.costs.index)
        payoff.attrs[LOG] = {"not features": list(self.not_features)}
        return payoff

    def _column(self, table: pd.DataFrame, given: Any, role: str) -> pd.Series:
        """One value per row of the table. A column that holds these values stops being a feature."""
        if np.ndim(given) == 0:
            if given not in table.columns:
                raise ValueError(
                    f"{role} is {given!r}, but the table's columns are {table.columns.tolist()}."
                )
            if given in self.not_features and role != "groups":
                raise ValueError(f"The column {given!r} cannot be the {role} as well; it has another role.")
            values = table[given]
        elif np.shape(given) != (len(table),):
            raise ValueError(
                f"{role} has shape {np.shape(given)}; give a column's name, or one value for each of the "
                f"{len(table):,} rows."
            )
        elif not (self._labelled and isinstance(given, pd.Series)):
            values = pd.Series(list(given), table.index, name=getattr(given, "name", None))
        elif given.index.equals(table.index):
            values = given
        else:
            if len(absent := table.index.difference(given.index)):
                raise ValueError(
                    f"{role} has no row {absent.tolist()[0]!r}. Give it the table's row labels, or pass "
                    f"{role}.to_numpy() to match rows by position."
                )
            values = given.loc[table.index]
        self.not_features += [
            name for name, column in table.items() if name not in self.not_features and _same(column, values)
        ]
        return values


def _same(column: pd.Series, values: pd.Series) -> bool:
    """Equal values, or the column itself with its values renamed."""
    if not np.array_equal(pd.factorize(column)[0], pd.factorize(values)[0]):
        return False
    return column.name == values.name or column.tolist() == values.tolist()


def _complete(values: pd.Series, role: str) -> pd.Series:
    if gaps := values.index[values.isna()].tolist():
        raise ValueError(
            f"Row {gaps[0]!r} has no {role} ({len(gaps):,} rows in all). Fill it in or, if it is not known, "
            "leave the row out."
        )
    return values


def _numbers(values: pd.Series, role: str) -> pd.Series:
    numbers = pd.to_numeric(_complete(values, role).astype(object), errors="coerce").astype(float)
    if len(bad := values[~np.isfinite(numbers)]):
        row, value = next(iter(bad.items()))
        raise ValueError(f"The {role} of row {row!r} is {value!r}; give a finite number.")
    return numbers


def _costs(costs: Any, action: pd.Series, actions: pd.Index) -> pd.Series:
    """The cost of each action that is on offer."""
    if not isinstance(costs, Mapping | pd.Series | None):
        raise ValueError(f"costs is {costs!r}; write it as {{action: cost}}.")
    costs = {} if costs is None else dict(costs.items())
    for name, cost in costs.items():
        if name not in actions:
            raise ValueError(f"costs names {name!r}, which no row got. The actions are {actions.tolist()}.")
        if not isinstance(cost, Real) or not float(cost) > -np.inf:
            raise ValueError(f"The cost of {name!r} is {cost!r}; give a number, or inf to rule it out.")
    offered = pd.Series(
        {name: costs.get(name, 0) for name in actions if costs.get(name) != np.inf}, dtype=float
    )
    if len(offered) < 2:
        raise ValueError(
            f"A choice needs two actions or more, and this log offers {offered.index.tolist()}. "
            "Add the rows that got another action, or none."
        )
    counts = action.value_counts()
    if rare := [name for name in offered.index if counts.loc[name] < FEWEST_PER_ACTION]:
        raise ValueError(
            f"Only {counts.loc[rare[0]]} of the rows got the action {rare[0]!r}; learning its worth takes "
            f"{FEWEST_PER_ACTION}. Correct its spelling, or give it the cost inf to rule it out."
        )
    return offered
