"""From a user's files to features and payoffs, and from fitted segments back to files."""

import math
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import pandas as pd

from afa_lib.beyond.segments.estimator import UtilityClustering
from afa_lib.beyond.segments.held_out import decimals, single_action
from afa_lib.beyond.segments.logs import Log
from afa_lib.utility.payoffs import earned, payoff_matrix
from afa_lib.your_data.segment_settings import Amounts, HistorySettings
from afa_lib.your_data.tables.matching import Labels, columns_called, find_column
from afa_lib.your_data.tables.parsing import ParsedTable
from afa_lib.your_data.tables.payoff_tables import PayoffTable, read_payoff_table
from afa_lib.your_data.tables.reading import load, naming, read_own
from afa_lib.your_data.tables.spelling import listed

FEWEST_ROWS = 20
STRAY_GAPS = 0.05  # of a log's rows; more gaps than this probably mean something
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
    reward_worth : what a reward of 1 is worth; or, for a column of words, what each is: "bought=40,asked=5".
    action_costs : what a log's actions cost, as in "call=5,letter=0.8". The cost inf rules an action out.
    propensity : a log's column of each row's chance of the action that it got.
    known_before : columns that look as if they recorded an action or an outcome, but are known beforehand.
    groups : the column that says who each row belongs to, if a customer has several rows. Without it, a
        column of repeated names or codes is taken.
    seed : of the estimates from a log.
    """
    given = {"outcome": outcome, "payoffs": payoffs, "scale_by": scale_by, "payoff_columns": payoff_columns}
    return history_from(file, HistorySettings.parse(given | more))


def history_from(file: str | Path, settings: HistorySettings) -> History:
    """`read_history`, for settings that are parsed already."""
    of_a_log = any([settings.action, settings.reward, settings.propensity, settings.action_costs])
    ways = [settings.payoffs, settings.payoff_columns, of_a_log]
    if sum(map(bool, ways)) != 1 or (settings.payoffs and not settings.outcome):
        raise ValueError(
            "Say what each action earns, in one of three ways: `outcome` (a column) with `payoffs` (a file); "
            "`payoff_columns` (one column per action); or, for a log, `action` with `reward`."
        )
    if of_a_log and not (settings.action and settings.reward):
        raise ValueError(f"A log needs both `action` and `reward`. {USE_THE_LOG}")
    reading, named = _read_with_roles(file, settings)
    table, roles = reading.table, {named.outcome: "outcome", named.groups: "group"}
    if named.scale_by and columns_called(named.scale_by, settings.ignore):
        roles[named.scale_by] = "ignored"

    if of_a_log:
        history = _from_log(reading, named, roles)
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


def _read_with_roles(file: str | Path, settings: HistorySettings) -> tuple[ParsedTable, HistorySettings]:
    """The table, and the settings with each column as the table spells it.

    A column with a role is read whatever the options say: ignoring it only keeps it from the features.
    """
    in_words = isinstance(settings.reward_worth, tuple)
    words = [settings.outcome, settings.action, settings.groups, settings.reward if in_words else ""]
    numbers = [
        *settings.payoff_columns,
        settings.scale_by,
        settings.propensity,
        "" if in_words else settings.reward,
    ]
    words, numbers = list(filter(None, words)), list(filter(None, numbers))

    def others(names: Iterable[str]) -> list[str]:
        return [name for name in names if not columns_called(name, [*words, *numbers])]

    options = replace(
        settings,
        ignore=tuple(others(settings.ignore)),
        categorical=(*words, *others(settings.categorical)),
        numeric=(*numbers, *others(settings.numeric)),
        long=settings.long
        or (),  # a log of customer, action and reward looks long, but its lines are the rows
    )
    with naming(file):
        cells = load(file, options)
    reading = read_own(file, options, cells)
    labels = {n: cells.columns[n].labels[0] for n, kind in reading.kinds.items() if kind == "label"}
    if not settings.groups and (groups := _repeated_names(labels)):
        settings = replace(settings, groups=groups)
        reading = read_own(file, replace(options, categorical=(*options.categorical, groups)), cells)

    spelt: dict[str, Any] = {}
    for role in "outcome", "scale_by", "action", "reward", "propensity", "groups":
        spelt[role] = getattr(settings, role) and find_column(getattr(settings, role), reading.table)
    for role in "payoff_columns", "known_before":
        spelt[role] = tuple(find_column(name, reading.table) for name in getattr(settings, role))
    return reading, replace(settings, **spelt)


def _from_log(reading: ParsedTable, named: HistorySettings, roles: dict[str, str]) -> History:
    table, action = reading.table, reading.table[named.action]
    roles = roles | {named.action: "action", named.reward: "reward", named.propensity: "propensity"}
    _refuse_zero_as_gap(reading, [named.reward])
    money = _in_money(table[named.reward], named.reward_worth) * (
        table[named.scale_by] if named.scale_by else 1
    )
    rows = _logged_rows(action, money)
    log = Log(
        _without(reading, roles).table.loc[rows],
        action[rows],
        money[rows].rename(None),
        table[named.propensity][rows] if named.propensity else None,
        _by_label(named.action_costs, action.dropna().unique(), "action_costs"),
        named.seed,
        groups=table[named.groups][rows] if named.groups else None,
        known_before=[name for name in named.known_before if name not in roles],
    )
    roles |= {str(name): "outcome" for name in log.not_features}
    history = _history(reading, log.payoff(), roles, _actions_of(log))
    history.log, history.outcome = log, table[named.reward][rows]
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
    history.notices += terms.notices
    return history


def shares_of(limits: Amounts, history: History, new: ParsedTable | None = None) -> dict[Hashable, float]:
    """Limits as shares. A whole number is a count of the new rows, or else of the table's."""
    n_rows = len((new or history.reading).table)
    by_action = _by_label(limits, history.payoff.columns, "limits")
    return {
        action: min(most / n_rows if isinstance(most, int) else most, 1.0)
        for action, most in by_action.items()
    }


def segment_earnings(model: UtilityClustering, history: History) -> pd.DataFrame:
    """What each segment's action earns per fitted row and, last, what all rows do.

    A log adds the mean reward that it shows under each action, in the unit of the file.
    """
    payoff, labels = history.payoff, model.labels_
    paid = earned(payoff, payoff.columns.get_indexer(model.actions_[labels]))
    single, _ = single_action(payoff, model.limits)
    rows = pd.DataFrame({"payoff per row": paid, "over one action for all": paid - payoff[single]})
    if history.log and history.outcome is not None:
        shown = history.outcome if pd.api.types.is_numeric_dtype(history.outcome) else history.log.reward
        for action in payoff:
            rows[f"mean {shown.name or 'reward'} after {action}"] = shown.where(history.log.action == action)
    return pd.concat([rows.groupby(labels).mean(), rows.mean().to_frame("all rows").T])


def expected_gains(model: UtilityClustering, table: pd.DataFrame, history: History) -> pd.DataFrame:
    """What each row's action is expected to gain over one action for all, and over the row's next best.

    Only the second ranks the rows that get that one action. Each action's expected payoff follows.
    """
    expected = model.expected_payoff(table)
    single, _ = single_action(history.payoff, model.limits)
    chosen = expected.columns.to_numpy() == model.decide(table)[:, None]
    own, next_best = expected.where(chosen).max(axis=1), expected.mask(chosen).max(axis=1)
    gains = pd.DataFrame({"expected gain": own - expected[single], "lead over next best": own - next_best})
    columns = [gains, expected.add_prefix("expected payoff of ")]
    return pd.concat(columns, axis=1).round(decimals(history.payoff) + 1)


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
    table = reading.table.drop(columns=list(roles))
    if table.columns.empty:
        raise ValueError("No column is left to form segments from, besides the outcome and the payoffs.")
    return replace(reading, table=table, kinds=reading.kinds | roles)


def _repeated_names(labels: dict[str, Any]) -> str:
    """Of columns of names or codes, the finest in which they repeat, as a customer's do; if there is one.

    Each column is given as the rows' positions among its names, with -1 for a gap.
    """
    distinct = {name: codes.max() + 1 for name, codes in labels.items()}
    repeated = [name for name, n in distinct.items() if FEWEST_ROWS <= n < (labels[name] >= 0).sum()]
    return max(repeated, key=distinct.__getitem__, default="")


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


def _logged_rows(action: pd.Series, reward: pd.Series) -> pd.Index:
    """The rows with both an action and a reward, sorted so that sorting the file changes nothing."""
    lacking = {
        "a reward but no action. If a gap means that nothing was done, write none": action.isna(),
        "an action but no reward. If a gap means that nothing was earned, write 0": reward.isna(),
    }
    logged = action.notna() | reward.notna()
    for fault, gaps in lacking.items():
        # Leaving out the rows that earned nothing would make every action look alike.
        if (count := (gaps & logged).sum()) > STRAY_GAPS * logged.sum():
            raise ValueError(
                f"{count:,} rows have {fault} in it. If the value is not known, remove those rows."
            )
    return action.index[action.notna() & reward.notna()].sort_values()


def _in_money(reward: pd.Series, worth: float | Amounts) -> pd.Series:
    if not isinstance(worth, tuple):
        return reward * worth
    worths = _by_label(worth, reward.dropna().unique(), "reward_worth")
    return reward.astype(object).map(lambda word: worths.get(word, 0.0), na_action="ignore").astype(float)


def _by_label(amounts: Amounts, values: Iterable[Hashable], setting: str) -> dict[Hashable, float]:
    """A setting's amounts, by the values that their names stand for."""
    values, by_value = sorted(values, key=str), {}
    for name, amount in amounts:
        if len(found := Labels(values).candidates(name)) != 1:
            raise ValueError(f"`{setting}` has {name!r}, which is none of the {listed('name', values)}.")
        by_value[found[0]] = amount
    return by_value


def _actions_of(log: Log) -> pd.DataFrame:
    rows = pd.DataFrame({"reward": log.reward, "propensity": log.propensity}).groupby(log.action)
    means = rows.mean().add_prefix("mean ")
    return (
        pd.concat([rows.size().rename("rows"), means], axis=1)
        .assign(cost=log.costs)
        .fillna(math.inf)
        .rename_axis("action")
    )
