"""Payoffs from a log, in which each row got one action and showed one reward."""

import warnings
from collections.abc import Hashable, Iterable, Mapping
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.utils import check_random_state

from afa_lib.beyond.segments.experiments.outcomes import other_outcomes
from afa_lib.beyond.segments.experiments.propensities import (
    check_propensities,
    forest_settings,
    propensities,
    refuse_impossible_actions,
)
from afa_lib.beyond.segments.experiments.protocol import (
    FEW,
    as_times,
    block_of,
    capped,
    may_be_code,
    periods,
    unit_of_assignment,
)
from afa_lib.beyond.segments.folds import assign_folds, independent_groups, joined, numbered_owners
from afa_lib.beyond.segments.limits import checked_costs
from afa_lib.preprocessing import YES_AND_NO, Encoder, as_table, checked_columns, one_hot, standardise

N_FOLDS = 3


class LogNotice(UserWarning):
    """A column of a log was left out or is suspect, or its payoffs rest on an assumption."""


class Log:
    """An experiment, in which each row got one action and showed one reward.

    `UtilityClustering.fit` and `HeldOut` take it in the place of a payoff.

    Parameters
    ----------
    table : the rows. The columns that the parameters below name are never features. Nor are columns that
        look like further outcomes, which `notes` names.
    action : the action that each row got: a column's name, or one value per row.
    reward : what each row then earned, before the action's cost: a column's name, or one value per row.
        True and yes count 1. Up to nine huge rewards are capped, at three times the tenth largest.
    propensity : each row's chance of the action that it got: a column's name, one number per row or
        for all, or `{action: chance}`. Without it, the actions' shares are taken; if the actions turn out to
        depend on the features, a model estimates the chances, and `assumption` says what must then hold.
    costs : `{action: cost}`, in the unit of the reward. An action that is not named is free, and one that
        costs `inf` is not on offer.
    random_state : seeds the folds and the forests.
    groups : which rows belong together, as those of a customer do: a column's name, or one label per row.
        A column within whose values the action does not vary, such as the store, groups them unasked.
    time : when each row got its action, in dates or numbers: a column's name, or one value per row. By
        default, the columns of dates. Actions are compared within periods in which their shares held still.
    known_before : columns to keep as features, although they look like outcomes, dates or groups.
    blocks : further columns of codes for the same rows, such as the store, which are no features. If the
        actions' shares differ by one of them, or by `groups` or a feature that may be a code, actions are
        compared within its values.

    Attributes
    ----------
    features : the table without the columns in `not_features`.
    action, reward, propensity : a Series each.
    costs : of the actions on offer.
    groups, periods : a number per row each. Only whole groups are independent.
    unit : the column that was found to group the rows, or None.
    block : the column of codes within whose values the actions are compared, or None.
    times : the columns of time.
    outcomes : the columns that look like further outcomes, and were left out.
    capped_reward : the reward from which the payoffs are estimated.
    assumption : what must hold for the payoffs to be right, if the log itself cannot show it; else empty.

    Examples
    --------
    >>> table = pd.DataFrame({"age": range(40), "arm": ["mail", "none"] * 20, "sales": np.sin(range(40))})
    >>> Log(table, "arm", "sales", costs={"mail": 0.5}).not_features
    ['arm', 'sales']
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
        time: Any = None,
        known_before: Iterable[Hashable] = (),
        blocks: pd.DataFrame | None = None,
    ) -> None:
        self._labelled = isinstance(table, pd.DataFrame)
        table = as_table(table)
        self._seed = check_random_state(random_state).randint(2**31)
        known_before = checked_columns(known_before, table, "known_before")
        self.not_features: list[Hashable] = []
        self.action = _complete(self._column(table, action, "action"), "action")
        self.reward = _numbers(_yes_as_one(self._column(table, reward, "reward")), "reward")
        self.capped_reward = pd.Series(capped(self.reward.to_numpy()), table.index)
        self._taken, actions = pd.factorize(self.action.astype(object), sort=True)
        self._actions = pd.Index(actions.tolist())
        self.costs = _costs(costs, self.action, self._actions)
        propensity = self._given_propensity(table, propensity)
        owners = None if groups is None else self._column(table, groups, "groups")
        time = None if time is None else self._column(table, time, "time")

        results = np.column_stack([self._taken, self.reward])
        distinct = independent_groups(table, results, owners)
        doubtful = table.drop(columns=[*self.not_features, *known_before])
        self.outcomes = other_outcomes(doubtful, self._taken, self.reward.to_numpy(), distinct)
        self.not_features += self.outcomes
        self._find_times(doubtful.drop(columns=self.outcomes), time)
        candidates = pd.concat([table.drop(columns=self.not_features), blocks], axis=1).loc[table.index]
        by_owner = self._find_unit(candidates, distinct, owners, known_before)
        self.features = table.drop(columns=self.not_features, errors="ignore")
        if self.features.columns.empty:
            raise ValueError(f"No column is left for features: {self.not_features} record the experiment.")

        encoder = Encoder(self.features)
        codes = encoder.encode(self.features)
        self.groups = independent_groups(codes, results) if by_owner is None else by_owner
        if (n_groups := self.groups.max() + 1) < FEW:
            cause = "" if self.unit is None else f"The action is the same within each {self.unit!r}. "
            raise ValueError(f"{cause}The rows form only {n_groups} independent groups; a log takes {FEW}.")
        points, starts = one_hot(standardise(codes, encoder.categorical), encoder.categorical)
        columns = np.arange(codes.shape[1]).repeat(np.diff(starts))
        block = block_of(pd.concat([owners, candidates], axis=1), self._taken) if propensity is None else None
        self._find_propensities(points, self.features.columns[columns], propensity, block)

    @property
    def notes(self) -> list[str]:
        """What was found in the log and done about it, in sentences."""
        return self.findings(quote_rows=True)

    def findings(self, quote_rows: bool) -> list[str]:
        """The `notes`. Without `quote_rows` they give away nothing of a single row."""
        notes = [self.assumption] if self.assumption else []
        if self.periods.any():
            notes.append(
                f"The actions' shares changed over {_names(self.times.columns)}, so they are compared within "
                f"{self.periods.max() + 1} periods. If a date was recorded after the action, leave it out."
            )
        if self.block is not None:
            notes.append(
                f"The actions' shares differ by {self.block!r}, so they are compared within each of its "
                "values. The gain is right only if, within each, the actions were drawn at random."
            )
        if self.unit is not None:
            notes.append(
                f"Rows with the same {self.unit!r} got the same action, so the evidence is that of "
                f"{self.groups.max() + 1:,} groups, not of {len(self.groups):,} rows. The gain is right only "
                "if the groups' actions were drawn at random."
            )
        huge = self.reward[self.reward != self.capped_reward]
        if len(huge):
            rows = ", ".join(f"{value:,.6g} in row {row!r}" for row, value in huge.items())
            rows = rows if quote_rows else f"of {len(huge)} of the rows"
            notes.append(
                f"Capped, so that they cannot decide the result: the rewards {rows}. They are "
                f"{huge.abs().sum() / self.reward.abs().sum():.0%} of all reward, and count as "
                f"{self.capped_reward[huge.index].abs().sum() / self.capped_reward.abs().sum():.1%}. If the "
                "action brings such rewards about, this log is too small to show it."
            )
        if self.outcomes:
            notes.append(
                f"Left out of the features: {_names(self.outcomes)}. Each is tied to the reward "
                "without a single exception, as a further outcome would be. If you know one before you "
                "choose the action, name it in `known_before`, or the gain may be wrong."
            )
        return notes

    def payoff(self) -> pd.DataFrame:
        """Rows × actions: what every action would have earned on every row.

        These are doubly robust estimates. For a row with features x that got the action A, with the chance
        p, and showed the reward r,

            payoff(a) = m(x, a) + [a = A] (r − m(x, a)) / p − cost(a).

        The model m of the reward is a forest that was fitted to other rows (cross-fitting). One row's
        payoff is mostly noise, but a mean over rows is right if either p or m is.

        References
        ----------
        Sverdrup, Kanodia, Zhou, Athey and Wager, the package *policytree: Policy learning via doubly robust
        empirical welfare maximization over trees*, which learns trees from such scores.
        """
        return self._scores.reindex(columns=self.costs.index) - self.costs

    def positions_of(self, X: Any) -> np.ndarray:
        """Where the rows of `X` are in the log: by label for a data frame, which may be a part of it."""
        table = as_table(X)
        positions = self.features.index.get_indexer(table.index)
        if not isinstance(X, pd.DataFrame) or (positions < 0).any():
            positions = np.arange(len(self.features))
        if len(positions) != len(table):
            raise ValueError(f"The table's {len(table):,} rows are not among the log's {len(positions):,}.")
        shared = table.columns.intersection(self.features.columns) if isinstance(X, pd.DataFrame) else []
        differing = [name for name in shared if _differ(table[name], self.features[name].iloc[positions])]
        if differing and 2 * len(differing) >= len(shared):  # a column or two may just have been cleaned
            raise ValueError(
                f"The table's rows are not the log's rows of the same labels: they differ in "
                f"{differing[0]!r}. After filtering or sorting, keep the row labels (no reset_index), or "
                "make the Log anew."
            )
        return positions

    def payoff_range(self) -> np.ndarray:
        """The least and the most (rows) that each action on offer (columns) was seen to earn, after costs."""
        seen = self.reward.groupby(self._taken).agg(["min", "max"]).to_numpy().T
        return seen[:, self._actions.get_indexer(self.costs.index)] - self.costs.to_numpy()

    @cached_property
    def _scores(self) -> pd.DataFrame:
        reward = self.capped_reward.to_numpy()
        level = pd.Series(reward).groupby(self._strata).transform("mean").to_numpy()
        unit = np.abs(reward).max() or 1.0
        target = np.rint((reward - level) / unit * 2**24) / 2**24  # the same trees in any currency
        indicators = np.eye(len(self._actions))
        got = indicators[self._taken]
        with_action = np.hstack([self._points, got])
        folds = assign_folds(self.groups, N_FOLDS, np.random.default_rng(self._seed), self._taken)

        expected = np.empty(got.shape)
        for fold in range(N_FOLDS):
            held = folds == fold
            forest = ExtraTreesRegressor(**forest_settings((~held).sum(), self._seed))
            forest.fit(with_action[~held], target[~held])
            as_if = with_action[held]
            for action, indicator in enumerate(indicators):
                as_if[:, -len(indicators) :] = indicator
                expected[held, action] = level[held] + unit * forest.predict(as_if)
        errors = got * (reward[:, None] - expected)
        scores = expected + errors / self.propensity.to_numpy()[:, None]
        return pd.DataFrame(scores, self.features.index, self._actions)

    def _given_propensity(self, table: pd.DataFrame, propensity: Any) -> pd.Series | None:
        if propensity is None:
            return None
        if isinstance(propensity, Mapping):
            propensity = self.action.astype(object).map(propensity).to_numpy()
        elif isinstance(propensity, float):
            propensity = np.full(len(table), propensity)
        return _numbers(self._column(table, propensity, "propensity"), "propensity")

    def _find_times(self, doubtful: pd.DataFrame, given: pd.Series | None) -> None:
        times = {name: dates for name, column in doubtful.items() if (dates := as_times(column)) is not None}
        self.not_features += list(times)
        if given is not None:
            moments = given if pd.api.types.is_numeric_dtype(given) else as_times(given)
            if moments is None:
                raise ValueError(
                    f"time holds {given.iloc[0]!r}; give numbers, dates, or text such as 2025-11-18."
                )
            times = {given.name or "time": moments}
        self.times = pd.DataFrame(times, doubtful.index)

    def _find_unit(
        self,
        columns: pd.DataFrame,
        distinct: np.ndarray,
        owners: pd.Series | None,
        known_before: list[Hashable],
    ) -> np.ndarray | None:
        """A number per row for its owner and its unit of assignment; None if there are neither."""
        numbers = None if owners is None else numbered_owners(owners, len(columns))
        candidates = pd.concat([columns, self.times], axis=1)
        once = np.unique(distinct, return_index=True)[1]
        self.unit = unit_of_assignment(candidates.iloc[once], self._taken[once])
        if self.unit is None:
            return numbers
        units = candidates[self.unit]
        if self.unit not in [*self.times, *known_before] and may_be_code(units):
            self.not_features.append(self.unit)
        return numbered_owners(units, len(columns)) if numbers is None else joined(numbers, units)

    def _find_propensities(
        self, points: np.ndarray, columns: pd.Index, given: pd.Series | None, block: pd.Series | None
    ) -> None:
        """Also sets what the model of the reward goes by: the features, the times and the strata."""
        got = pd.DataFrame({name: self._taken == self._actions.get_loc(name) for name in self.costs.index})
        ranks = self.times.rank(pct=True).to_numpy(float)
        self._points = np.hstack([points, ranks])
        with_times = columns.append(self.times.columns)
        described = pd.concat([self.features, self.times], axis=1)
        refuse_impossible_actions(described, self._points, with_times, got, self.groups)

        self.periods = self._strata = np.zeros(len(points), int)
        self.assumption = ""
        self.block = None if block is None else block.name or "groups"
        if given is not None:
            check_propensities(self._points, with_times, self.action, got, given, self.groups)
            self.propensity = given
            return
        if ranks.size:
            self.periods = self._strata = periods(ranks, self._taken, self.groups)
        if block is not None:
            self._strata = pd.factorize(self.periods * len(points) + numbered_owners(block, len(points)))[0]
        self.propensity, self.assumption = propensities(
            points, columns, self.action, got, self._strata, self.groups, self._seed
        )

    def _column(self, table: pd.DataFrame, given: Any, role: str) -> pd.Series:
        """One value per row of the table. A column that holds these values stops being a feature."""
        if np.ndim(given) == 0:
            [given] = checked_columns(given, table, role)
            if given in self.not_features and role not in ("groups", "time"):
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


def payoff_from_log(*arguments: Any, **options: Any) -> pd.DataFrame:
    """`Log(table, action, reward, ...).payoff()`, with each of the log's notes as a `LogNotice`.

    These are bare numbers. To fit segments, pass the `Log` itself, which also knows its groups and its noise.

    >>> table = pd.DataFrame({"age": range(40), "arm": ["mail", "none"] * 20, "sales": np.sin(range(40))})
    >>> payoff_from_log(table, "arm", "sales").columns.tolist()
    ['mail', 'none']
    """
    log = Log(*arguments, **options)
    for note in log.notes:
        warnings.warn(note, LogNotice, stacklevel=2)
    return log.payoff()


def _names(columns: Iterable[Hashable]) -> str:
    return ", ".join(map(repr, columns))


def _yes_as_one(reward: pd.Series) -> pd.Series:
    if pd.api.types.is_numeric_dtype(reward):
        return reward
    return reward.astype(object).map(lambda value: YES_AND_NO.get(str(value).strip().casefold(), value))


def _same(column: pd.Series, values: pd.Series) -> bool:
    """Equal values, or the column itself with its values renamed."""
    if not np.array_equal(pd.factorize(column)[0], pd.factorize(values)[0]):
        return False
    return column.name == values.name or column.tolist() == values.tolist()


def _differ(column: pd.Series, other: pd.Series) -> bool:
    """Whether two columns differ, row by row, in a cell that both know."""
    known = column.notna().to_numpy() & other.notna().to_numpy()
    return column[known].tolist() != other[known].tolist()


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
    costs = checked_costs(costs, actions, "costs")
    offered = costs[costs < np.inf]
    if len(offered) < 2:
        raise ValueError(
            f"A choice needs two actions or more, and this log offers {offered.index.tolist()}. "
            "Add the rows that got another action, or none."
        )
    counts = action.astype(object).value_counts().to_dict()
    rare = [name for name in offered.index if counts[name] < FEW]
    if len(rare) > FEW:
        raise ValueError(
            f"The action has {len(actions):,} different values. If it is an amount, put it into a few bands, "
            "such as low, middle and high, and give each row's band as its action."
        )
    if rare:
        raise ValueError(
            f"Only {counts[rare[0]]} of the rows got the action {rare[0]!r}; learning its worth takes "
            f"{FEW}. Correct its spelling, or give it the cost inf to rule it out."
        )
    return offered
