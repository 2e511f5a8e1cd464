"""From a user's files to features and payoffs."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import pandas as pd

from afa_lib.beyond.segments.experiments.logs import YES_AND_NO, Log
from afa_lib.utility.payoffs import payoff_matrix
from afa_lib.your_data.decide import experiments
from afa_lib.your_data.decide.settings import Amounts, HistorySettings
from afa_lib.your_data.tables.matching import Labels, columns_called, find_column
from afa_lib.your_data.tables.parsing import ParsedTable
from afa_lib.your_data.tables.payoff_tables import PayoffTable, read_payoff_table
from afa_lib.your_data.tables.reading import read_file
from afa_lib.your_data.tables.spelling import folded, listed

FEWEST_ROWS = 20
USE_THE_LOG = (
    "For the log of an experiment, name the column of actions in `action` and the column of results in "
    "`reward`, and leave `outcome`, `payoffs` and `payoff_columns` empty."
)


@dataclass
class History:
    """Past rows, and what each action would have earned on them."""

    reading: ParsedTable  # every row, with the feature columns only
    payoff: pd.DataFrame  # rows × actions, for the rows where it is known; the fields below have those rows
    terms: pd.DataFrame | None  # the payoff table, or a log's actions, as they were understood
    outcome: pd.Series | None = None  # or a log's reward, as in the file
    groups: pd.Series | None = None  # who each row belongs to
    costs: pd.Series | None = None  # of each action, if they were given apart from what it earns
    log: Log | None = None  # if the payoffs are estimates from one
    notices: list[str] = field(default_factory=list)  # on the payoffs; those on the file are in `reading`
    known_before: tuple[str, ...] = ()  # features that only look as if they recorded an action

    @property
    def features(self) -> pd.DataFrame:
        """The rows that have a payoff."""
        return self.reading.table.loc[self.payoff.index]


def read_history(
    file: str | Path,
    outcome: str = "",
    payoffs: str | Path = "",
    scale_by: str = "",
    payoff_columns: str = "",
    **more: Any,
) -> History:
    """Read a table of past rows, with one of three ways to say what each action earns.

    Parameters
    ----------
    file : a table, as for `read_table`, whose options it takes too.
    outcome, payoffs : the first way: a column, and a file with the payoff of each action under each outcome.
    payoff_columns : the second way: a column per action, as in "call,leave alone".
    action, reward : the third way, for a log: the columns of the action that each row got, and of its result.
    scale_by : a column that multiplies the payoffs, or the reward, but not the costs.
    reward_worth : what a reward of 1, yes or true is worth; or what each word is: "bought=40,asked=5".
    action_costs : what a log's actions cost, as in "call=5,letter=0.8". The cost inf rules an action out.
    propensity : a log's column of each row's chance of the action that it got.
    time : a log's column of when each row got its action, in dates or numbers. By default, its columns of
        dates; "none" for no column.
    known_before : columns that look as if they recorded an action or an outcome, but are known beforehand.
    groups : the column that says who each row belongs to, if a customer has several rows. Without it, a
        column of repeated names or codes is taken.
    seed : of the estimates from a log.
    """
    given = {"outcome": outcome, "payoffs": payoffs, "scale_by": scale_by, "payoff_columns": payoff_columns}
    return history_from(file, HistorySettings.parse(given | more))


def history_from(file: str | Path, settings: HistorySettings) -> History:
    """`read_history`, for settings that are parsed already."""
    of_a_log = any(
        [settings.action, settings.reward, settings.propensity, settings.action_costs, settings.time]
    )
    ways = [settings.payoffs, settings.payoff_columns, of_a_log]
    if sum(map(bool, ways)) != 1 or (settings.payoffs and not settings.outcome):
        raise ValueError(
            "Say what each action earns, in one of three ways: `outcome` (a column) with `payoffs` (a file); "
            "`payoff_columns` (one column per action); or, for a log, `action` with `reward`."
        )
    if of_a_log and not (settings.action and settings.reward):
        raise ValueError(f"A log needs both `action` and `reward`. {USE_THE_LOG}")
    reading, cells, named = _read_with_roles(file, settings)
    table, roles = reading.table, {named.outcome: "outcome", named.groups: "group"}
    if named.scale_by and columns_called(named.scale_by, settings.ignore):
        roles[named.scale_by] = "ignored"

    if of_a_log:
        history = _from_log(reading, cells, named, roles)
    elif named.payoffs:
        if table[named.outcome].isna().all():
            raise ValueError(f"The column {named.outcome!r} is empty, so there is no outcome to learn from.")
        terms = read_payoff_table(named.payoffs, table[named.outcome].dropna().unique(), named.encoding)
        history = with_payoff_table(reading, named.outcome, terms, named.scale_by)
        history.reading = _without(
            history.reading, {n: role for n, role in roles.items() if n != named.outcome}
        )
    else:
        columns = list(dict.fromkeys(named.payoff_columns))
        payoff = _from_columns(reading, columns).mul(table[named.scale_by] if named.scale_by else 1, axis=0)
        history = _history(reading, payoff, roles | dict.fromkeys(columns, "payoff"), None)
        history.outcome = table[named.outcome][history.payoff.index] if named.outcome else None
    if not of_a_log:
        _look_for_an_experiment(history, list(named.known_before))
    history.groups = table[named.groups][history.payoff.index] if named.groups else None
    history.known_before = tuple(name for name in named.known_before if name in history.reading.table)
    if named.groups and not settings.groups:
        history.notices.append(
            f"Rows with the same {named.groups!r} stay together in every test. `groups` names another column."
        )
    return history


def _read_with_roles(
    file: str | Path, settings: HistorySettings
) -> tuple[ParsedTable, pd.DataFrame, HistorySettings]:
    """The table, its cells as they are written, and the settings with each column as the table spells it.

    A column with a role is read whatever the options say: ignoring it only keeps it from the features.
    """
    words = list(filter(None, [settings.outcome, settings.action, settings.groups]))
    numbers = list(filter(None, [*settings.payoff_columns, settings.scale_by, settings.propensity]))

    def options() -> HistorySettings:
        def others(names: Iterable[str]) -> list[str]:
            return [name for name in names if not columns_called(name, [*words, *numbers])]

        return replace(
            settings,
            ignore=tuple(others(settings.ignore)),
            categorical=(*words, *others(settings.categorical)),
            numeric=(*numbers, *others(settings.numeric)),
            long=settings.long or (),  # a log of customer, action and reward only looks long
        )

    in_words = isinstance(settings.reward_worth, tuple)
    if settings.reward:
        (words if in_words else numbers).append(settings.reward)
    keep = [settings.reward] if settings.reward and not in_words else []
    reading = read_file(file, options(), keep)
    action = settings.action and find_column(settings.action, reading.table)
    if not settings.groups and (groups := _groups_among(reading, action)):
        settings = replace(settings, groups=groups)
        words.append(groups)
        reading = read_file(file, options(), keep)

    spelt: dict[str, Any] = {}
    for role in "outcome", "scale_by", "action", "reward", "propensity", "groups":
        spelt[role] = getattr(settings, role) and find_column(getattr(settings, role), reading.table)
    for role in "payoff_columns", "known_before":
        spelt[role] = tuple(find_column(name, reading.table) for name in getattr(settings, role))
    return reading, reading.cells, replace(settings, **spelt)


def _from_log(
    reading: ParsedTable, cells: pd.DataFrame, named: HistorySettings, roles: dict[str, str]
) -> History:
    table, action = reading.table, reading.table[named.action]
    roles = roles | {named.action: "action", named.reward: "reward", named.propensity: "propensity"}
    _refuse_zero_as_gap(reading, [named.reward])
    money = _in_money(table[named.reward], named.reward_worth)
    if named.scale_by:
        money = money * table[named.scale_by]
    rows = experiments.logged_rows(action, money)
    times = experiments.times_in(cells.loc[rows], reading.kinds, named.time)
    roles |= dict.fromkeys(times, "time")
    log = Log(
        _without(reading, roles).table.loc[rows].join(times),
        experiments.amounts_as_numbers(action[rows]),
        money[rows].rename(None),
        table[named.propensity][rows] if named.propensity else None,
        by_label(named.action_costs, action.dropna().unique(), "action_costs"),
        named.seed,
        groups=table[named.groups][rows] if named.groups else None,
        time=times.columns[0] if named.time and len(times.columns) else None,
        known_before=[name for name in named.known_before if name not in roles],
    )
    for name in log.not_features:
        roles.setdefault(str(name), "outcome" if name in log.outcomes else "group")
    roles |= dict.fromkeys(log.times, "time")
    history = _history(reading, log.payoff(), roles, experiments.actions_of(log))
    history.log, history.outcome, history.costs = log, table[named.reward][rows], log.costs
    history.notices += log.notes
    return history


def with_payoff_table(reading: ParsedTable, outcome: str, terms: PayoffTable, scale_by: str = "") -> History:
    """A row's payoff is the table's entry for its outcome, times its `scale_by`, less the action's cost."""
    payoff = payoff_matrix(reading.table[outcome].dropna(), terms.payoffs)
    if scale_by:
        payoff = payoff.mul(reading.table[scale_by].reindex(payoff.index), axis=0)
    shown = terms.payoffs.add_prefix("if ").assign(cost=terms.costs).rename_axis("action")
    history = _history(reading, payoff - terms.costs, {outcome: "outcome"}, shown)
    history.outcome = reading.table[outcome][history.payoff.index]
    history.costs = terms.costs
    history.notices += terms.notices
    return history


def _history(
    reading: ParsedTable, payoff: pd.DataFrame, roles: dict[str, str], terms: pd.DataFrame | None
) -> History:
    payoff = payoff.dropna().sort_index()  # so that sorting the file changes nothing
    if len(payoff) < FEWEST_ROWS:
        raise ValueError(
            f"Only {len(payoff)} rows have a known payoff; testing segments takes {FEWEST_ROWS}."
        )
    history = History(_without(reading, roles), payoff, terms)
    if lacking := len(reading.table) - len(payoff):
        history.notices.append(
            f"Rows whose payoff is not known: {lacking:,}. They get a segment, but are not learned from."
        )
    return history


def _without(reading: ParsedTable, roles: dict[str, str]) -> ParsedTable:
    roles = {name: role for name, role in roles.items() if name}
    table = reading.table.drop(columns=list(roles), errors="ignore")
    if table.columns.empty:
        raise ValueError("No column is left to form segments from, besides the outcome and the payoffs.")
    return replace(reading, table=table, kinds=reading.kinds | roles)


def _groups_among(reading: ParsedTable, action: str) -> str:
    """The left-out column whose rows belong together, if there is one.

    That is one such as the store, if a log's action is the same within each. Or else it is the finest column
    of names or codes that repeat, as a customer's do.
    """
    kinds = reading.kinds
    left_out = [name for name, kind in kinds.items() if kind in ("label", "ignored")]
    codes = pd.DataFrame({name: reading.cells[name].replace("", None).factorize()[0] for name in left_out})
    distinct = codes.max() + 1
    repeated = codes.loc[:, (distinct >= FEWEST_ROWS) & (distinct < (codes >= 0).sum())]
    if action and (unit := experiments.unit_among(repeated, reading.table[action])):
        return unit
    return max((name for name in repeated if kinds[name] == "label"), key=distinct.get, default="")


def _from_columns(reading: ParsedTable, columns: list[str]) -> pd.DataFrame:
    if len(columns) < 2:
        raise ValueError("`payoff_columns` needs two actions or more. Add zeros for doing nothing.")
    _refuse_zero_as_gap(reading, columns)
    payoff = reading.table[columns]
    filled = payoff.notna().sum(axis=1)
    if (filled == 1).sum() > (filled > 1).sum():
        raise ValueError(
            "Most rows have a payoff for one action only, as if each had got that one. `payoff_columns` "
            f"needs what every action would have earned on a row. {USE_THE_LOG}"
        )
    return payoff


def _refuse_zero_as_gap(reading: ParsedTable, columns: list[str]) -> None:
    if zeroed := [name for name in columns if Labels(reading.recipe.of(name).marks).candidates("0")]:
        raise ValueError(
            f"`missing` would make gaps of the payoffs of 0 in {zeroed[0]!r}. Name the columns in which "
            "0 is a gap, as in rating=0."
        )


def _look_for_an_experiment(history: History, known: list[str]) -> None:
    """If the rows got different actions, an outcome does not say what another would have earned."""
    actions = Labels(history.payoff.columns)
    for name, column in (
        history.features.drop(columns=known, errors="ignore").select_dtypes(exclude="number").items()
    ):
        counts = column.value_counts()
        if sum(bool(actions.candidates(value)) for value in counts.index) > 1:
            raise ValueError(
                f"The column {name!r} holds the names of actions. If it says which one each row got, the "
                f"outcome depends on it, and payoffs that ignore this would mislead. {USE_THE_LOG} If it "
                "says something else that you know before you decide, name it in `known_before`."
            )


def _in_money(reward: pd.Series, worth: float | Amounts) -> pd.Series:
    if pd.api.types.is_numeric_dtype(reward):
        return reward * worth
    words = reward.dropna().unique()
    if isinstance(worth, tuple):
        worths = by_label(worth, words, "reward_worth")
    elif all(folded(word) in YES_AND_NO for word in words):
        worths = {word: worth * YES_AND_NO[folded(word)] for word in words}
    else:
        raise ValueError(
            f"The reward {reward.name!r} holds the {listed('word', sorted(words))}. Say in `reward_worth` "
            'what each is worth, as in "bought=40,asked=5". A word that you leave out counts 0.'
        )
    return reward.astype(object).map(lambda word: worths.get(word, 0.0), na_action="ignore").astype(float)


def by_label(amounts: Amounts, values: Iterable[Hashable], setting: str) -> dict[Hashable, float]:
    """A setting's amounts, by the values that their names stand for."""
    values, by_value = sorted(values, key=str), {}
    for name, amount in amounts:
        if len(found := Labels(values).candidates(name)) != 1:
            raise ValueError(f"`{setting}` has {name!r}, which is none of the {listed('name', values)}.")
        by_value[found[0]] = amount
    return by_value
