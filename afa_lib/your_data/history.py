"""From a user's files to features and payoffs."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import pandas as pd

from afa_lib.beyond.segments.experiments.logs import Log
from afa_lib.preprocessing import YES_AND_NO
from afa_lib.utility.payoffs import payoff_matrix
from afa_lib.your_data.decide import log_columns
from afa_lib.your_data.decide.settings import Amounts, HistorySettings
from afa_lib.your_data.tables.guess.names import IDENTIFIER, is_called
from afa_lib.your_data.tables.matching import Labels, columns_called, find_column
from afa_lib.your_data.tables.parsing import ParsedTable
from afa_lib.your_data.tables.payoff_tables import read_payoff_table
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
    payoff: pd.DataFrame  # rows × actions, after costs; `outcome` and `groups` have the same rows
    costs: pd.Series  # of each action; 0 unless they were given apart from what it earns
    terms: pd.DataFrame | None = None  # the payoff table, actions × outcomes, if there is one
    outcome: pd.Series | None = None  # or a log's reward, as in the file
    groups: pd.Series | None = None  # who each row belongs to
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
    action_costs : what the actions cost, as in "call=5,letter=0.8", in the second and the third way. It is
        subtracted from what they earn. In a log, the cost inf rules an action out.
    propensity : a log's column of each row's chance of the action that it got.
    time : a log's column of when each row got its action, in dates or numbers. By default, its columns of
        dates; "none" for no column.
    known_before : columns that look as if they recorded an action or an outcome, but are known beforehand.
    groups : the column that says who each row belongs to, if a customer has several rows. Without it, a
        column of repeated names or codes is taken.
    seed : of the estimates from a log.

    Examples
    --------
    >>> from tempfile import TemporaryDirectory
    >>> past = pd.DataFrame({"age": [30, 60] * 10, "call": [12, 2] * 10, "wait": 0})
    >>> with TemporaryDirectory() as folder:
    ...     past.to_csv(f"{folder}/past.csv", index=False)
    ...     history = read_history(f"{folder}/past.csv", payoff_columns="call,wait", action_costs="call=5")
    >>> history.payoff.mean().to_dict()
    {'call': 2.0, 'wait': 0.0}
    """
    given = {"outcome": outcome, "payoffs": payoffs, "scale_by": scale_by, "payoff_columns": payoff_columns}
    return history_from(file, HistorySettings.parse(given | more))


def history_from(file: str | Path, given: HistorySettings) -> History:
    """`read_history`, for settings that are parsed already."""
    _check_one_way(given)
    reading, settings = _read_with_roles(file, given)
    table = reading.table
    roles = {settings.outcome: "outcome", settings.groups: "group"}
    if columns_called(settings.scale_by, settings.ignore):
        roles[settings.scale_by] = "ignored"
    features = _without(reading, roles)
    scale = table.get(settings.scale_by, 1)
    groups = table[settings.groups] if settings.groups else _likely_groups(reading, settings.action)

    if settings.action:
        history = _from_log(features, settings, scale, groups)
    elif settings.payoffs:
        history = _from_payoff_table(features, settings, scale, table[settings.outcome].dropna())
    else:
        history = _from_columns(features, settings, scale)

    history.payoff = history.payoff.dropna().sort_index()  # so that sorting the file changes nothing
    rows = history.payoff.index
    if len(rows) < FEWEST_ROWS:
        raise ValueError(
            f"Only {len(rows)} rows have a known payoff for every action; testing segments takes "
            f"{FEWEST_ROWS}. {USE_THE_LOG}"
        )
    if lacking := len(table) - len(rows):
        history.notices.append(
            f"Rows whose payoff is not known: {lacking:,}. They get a segment, but are not learned from."
        )
    if outcome_column := settings.reward or settings.outcome:
        history.outcome = table[outcome_column][rows]
    if groups is not None:
        history.groups = groups[rows]
        history.notices.append(
            f"Rows with the same {groups.name!r} stay together in every test. `groups` names another column."
        )
    history.known_before = tuple(name for name in settings.known_before if name in history.reading.table)
    return history


def _check_one_way(given: HistorySettings) -> None:
    of_a_log = any([given.action, given.reward, given.propensity, given.time])
    if sum(map(bool, [given.payoffs, given.payoff_columns, of_a_log])) != 1:
        raise ValueError(
            "Say what each action earns, in one of three ways: `outcome` (a column) with `payoffs` (a file); "
            "`payoff_columns` (one column per action); or, for a log, `action` with `reward`."
        )
    if of_a_log and not (given.action and given.reward):
        raise ValueError(f"A log needs both `action` and `reward`. {USE_THE_LOG}")
    if given.payoffs and (given.action_costs or not given.outcome):
        raise ValueError(
            "`payoffs` needs the column `outcome`. It takes no `action_costs`: give the file a column cost."
        )


def _read_with_roles(file: str | Path, given: HistorySettings) -> tuple[ParsedTable, HistorySettings]:
    """The table, and the settings with each column as the table spells it.

    A column with a role is read whatever the options say: ignoring it only keeps it from the features.
    """
    reward_in_words = given.reward if isinstance(given.reward_worth, tuple) else ""
    words = list(filter(None, [given.outcome, given.action, given.groups, reward_in_words]))
    numbers = list(filter(None, [*given.payoff_columns, given.scale_by, given.propensity]))

    def without_role(names: Iterable[str]) -> list[str]:
        return [name for name in names if not columns_called(name, [*words, *numbers, given.reward])]

    options = replace(
        given,
        ignore=tuple(without_role(given.ignore)),
        categorical=(*words, *without_role(given.categorical)),
        numeric=(*numbers, *without_role(given.numeric)),
        long=given.long or (),  # a log of customer, action and reward only looks long
    )
    reading = read_file(file, options, keep=[given.reward] if given.reward else [])
    spelt: dict[str, Any] = {}
    for role in "outcome", "scale_by", "action", "reward", "propensity", "groups":
        spelt[role] = getattr(given, role) and find_column(getattr(given, role), reading.table)
    for role in "payoff_columns", "known_before":
        spelt[role] = tuple(find_column(name, reading.table) for name in getattr(given, role))
    settings = replace(given, **spelt)

    for name in settings.reward, *settings.payoff_columns:
        if Labels(reading.recipe.of(name).marks).candidates("0"):
            raise ValueError(
                f"`missing` would make gaps of the payoffs of 0 in {name!r}. Name the columns in which "
                "0 is a gap, as in rating=0."
            )
    return reading, settings


def _from_payoff_table(
    reading: ParsedTable, settings: HistorySettings, scale: Any, outcome: pd.Series
) -> History:
    """A row's payoff is the table's entry for its outcome, times its `scale`, less the action's cost."""
    if outcome.empty:
        raise ValueError(f"The column {outcome.name!r} is empty, so there is no outcome to learn from.")
    terms, costs, notices = read_payoff_table(str(settings.payoffs), outcome.unique(), settings.encoding)
    payoff = payoff_matrix(outcome, terms).mul(scale, axis=0) - costs
    return History(reading, payoff, costs, terms, notices=list(notices))


def _from_columns(reading: ParsedTable, settings: HistorySettings, scale: Any) -> History:
    roles = dict.fromkeys(settings.payoff_columns, "payoff")
    if len(roles) < 2:
        raise ValueError("`payoff_columns` needs two actions or more. Add zeros for doing nothing.")
    costs = pd.Series(dict.fromkeys(roles, 0.0) | by_label(settings.action_costs, roles, "action_costs"))
    payoff = reading.table[list(roles)].mul(scale, axis=0) - costs
    return History(_without(reading, roles), payoff, costs)


def _from_log(
    reading: ParsedTable, settings: HistorySettings, scale: Any, groups: pd.Series | None
) -> History:
    action = reading.table[settings.action]
    money = _in_money(reading.table[settings.reward], settings.reward_worth) * scale
    rows = log_columns.logged_rows(action, money)
    times = log_columns.times_in(reading.cells.loc[rows], reading.kinds, settings.time)
    roles = {settings.action: "action", settings.reward: "reward", settings.propensity: "propensity"}
    roles |= dict.fromkeys(times, "time")
    log = Log(
        _without(reading, roles).table.loc[rows].join(times),
        action[rows],
        money[rows].rename(None),
        reading.table.loc[rows].get(settings.propensity),
        by_label(settings.action_costs, action.dropna().unique(), "action_costs"),
        settings.seed,
        groups=None if groups is None else groups[rows],
        time=next(iter(times), None) if settings.time else None,
        known_before=[name for name in settings.known_before if name not in roles],
        blocks=_repeated_labels(reading).loc[rows],
    )
    for name in log.not_features:
        roles.setdefault(str(name), "outcome" if name in log.outcomes else "group")
    return History(_without(reading, roles), log.payoff(), log.costs, log=log, notices=log.notes)


def _without(reading: ParsedTable, roles: dict[str, str]) -> ParsedTable:
    """The reading, less the columns that have a role. An empty name stands for a role without a column."""
    roles = {name: role for name, role in roles.items() if name}
    table = reading.table.drop(columns=list(roles), errors="ignore")
    if table.columns.empty:
        raise ValueError("No column is left to form segments from, besides the outcome and the payoffs.")
    return replace(reading, table=table, kinds=reading.kinds | roles)


def _left_out_cells(reading: ParsedTable) -> pd.DataFrame:
    """The columns of labels, and those that are ignored, in which rows share a value."""
    names = [name for name, kind in reading.kinds.items() if kind in ("label", "ignored")]
    cells = reading.cells[names].replace("", None)
    return cells.loc[:, cells.nunique() < cells.count()]


def _repeated_labels(reading: ParsedTable) -> pd.DataFrame:
    """Of those, the ones that hold labels. An ignored one may be an outcome, so its name must say so."""
    cells = _left_out_cells(reading)
    return cells[[name for name in cells if reading.kinds[name] == "label" or is_called(name, IDENTIFIER)]]


def _likely_groups(reading: ParsedTable, action: str) -> pd.Series | None:
    """The left-out column whose rows belong together, if there is one.

    That is one such as the store, if a log's action is the same within each. Or else it is the finest column
    of names or codes that repeat, as a customer's do.
    """
    left_out = _left_out_cells(reading)
    if action and (unit := log_columns.unit_among(left_out, reading.table[action])):
        return left_out[unit]
    n_labels = _repeated_labels(reading).nunique()
    return left_out[n_labels.idxmax()] if n_labels.max() >= FEWEST_ROWS else None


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
    values = sorted(values, key=str)
    by_value = {}
    for name, amount in amounts:
        if len(found := Labels(values).candidates(name)) != 1:
            raise ValueError(f"`{setting}` has {name!r}, which is none of the {listed('name', values)}.")
        by_value[found[0]] = amount
    return by_value
