"""From a user's files to features and payoffs, and from fitted segments back to files."""

import math
import re
from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd
from scipy import stats

from afa_lib.beyond.segments.estimator import UtilityClustering
from afa_lib.beyond.segments.held_out import decimals, single_action
from afa_lib.beyond.segments.logs import Log
from afa_lib.utility.payoffs import earned, payoff_matrix
from afa_lib.your_data import inputs
from afa_lib.your_data.tables.layout import listed
from afa_lib.your_data.tables.matching import Labels
from afa_lib.your_data.tables.payoff_tables import PayoffTable, read_payoff_table
from afa_lib.your_data.tables.reading import ParsedTable, find_column
from afa_lib.your_data.tables.spelling import folded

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

    @property
    def features(self) -> pd.DataFrame:
        """The rows that have a payoff."""
        return self.reading.table.loc[self.payoff.index]


def read_history(
    file: str,
    outcome: str = "",
    payoffs: str = "",
    scale_by: str = "",
    payoff_columns: str = "",
    *,
    action: str = "",
    reward: str = "",
    reward_worth: float | str = 1.0,
    action_costs: str = "",
    propensity: str = "",
    known_before: str = "",
    groups: str = "",
    seed: int = 0,
    **options: Any,
) -> History:
    """Read a table of past rows, with one of three ways to say what each action earns.

    Parameters
    ----------
    file : a table, as for `read_table`, which also takes the further `options`.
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
    if not file:
        raise ValueError("Give your file as `table`, or clear the other file and column parameters.")
    columns, of_a_log = inputs.names(payoff_columns), any([action, reward, propensity, action_costs])
    if bool(payoffs) + bool(columns) + of_a_log != 1 or (payoffs and not outcome):
        raise ValueError(
            "Say what each action earns, in one of three ways: `outcome` (a column) with `payoffs` (a file); "
            "`payoff_columns` (one column per action); or, for a log, `action` with `reward`."
        )
    if of_a_log and not (action and reward):
        raise ValueError(f"A log needs both `action` and `reward`. {USE_THE_LOG}")
    in_words = "=" in str(reward_worth)
    categorical = [outcome, action, groups, reward if in_words else ""]
    numeric = [*columns, scale_by, propensity, "" if in_words else reward]
    reading = _read_with(file, categorical, numeric, options)
    if not groups and (labels := [name for name, kind in reading.kinds.items() if kind == "label"]):
        groups = _repeated_names(_read_with(file, [*categorical, *labels], numeric, options).table[labels])
        if groups:
            reading = _read_with(file, [*categorical, groups], numeric, options)
            reading.notices.append(
                f"Rows with the same {groups!r} stay together in every test. `groups` names another column."
            )
    outcome, scale_by, action, reward, propensity, groups = (
        str(name) and find_column(str(name), reading.table)
        for name in (outcome, scale_by, action, reward, propensity, groups)
    )
    known = [find_column(name, reading.table) for name in inputs.names(known_before)]
    table, roles = reading.table, {outcome: "outcome", groups: "group"}
    if scale_by and folded(scale_by) in map(folded, inputs.names(options.get("ignore", ""))):
        roles[scale_by] = "ignored"

    if of_a_log:
        roles |= {action: "action", reward: "reward", propensity: "propensity"}
        _refuse_zero_as_gap(reading, [reward])
        money = _in_money(table[reward], reward_worth) * (table[scale_by] if scale_by else 1)
        rows = _logged_rows(table[action], money)
        costs = _numbers_by_label(action_costs, table[action], "action_costs")
        log = Log(
            _without(reading, roles).table.loc[rows],
            table[action][rows],
            money[rows].rename(None),
            table[propensity][rows] if propensity else None,
            costs,
            seed,
            groups=table[groups][rows] if groups else None,
            known_before=[name for name in known if name not in roles],
        )
        reading = replace(reading, notices=[*reading.notices, *log.notes])
        roles |= {str(name): "outcome" for name in log.not_features}
        history = _history(reading, log.payoff(), roles, _actions_of(log))
        history.log, history.outcome = log, table[reward][rows]
    elif payoffs:
        if table[outcome].isna().all():
            raise ValueError(f"The column {outcome!r} is empty, so there is no outcome to learn from.")
        terms = read_payoff_table(payoffs, table[outcome].dropna().unique(), options.get("encoding") or None)
        history = with_payoff_table(reading, outcome, terms, scale_by)
        history.reading = _without(history.reading, {name: roles[name] for name in roles if name != outcome})
    else:
        columns = list(dict.fromkeys(find_column(name, table) for name in columns))
        payoff = _from_columns(reading, columns).mul(table[scale_by] if scale_by else 1, axis=0)
        history = _history(reading, payoff, roles | dict.fromkeys(columns, "payoff"), None)
        history.outcome = table[outcome][history.payoff.index] if outcome else None
    if not of_a_log:
        _look_for_an_experiment(history, known)
    history.groups = table[groups][history.payoff.index] if groups else None
    return history


def with_payoff_table(reading: ParsedTable, outcome: str, terms: PayoffTable, scale_by: str = "") -> History:
    """A row's payoff is the table's entry for its outcome, times its `scale_by`, less the action's cost."""
    payoff = payoff_matrix(reading.table[outcome].dropna(), terms.payoffs)
    if scale_by:
        payoff = payoff.mul(reading.table[scale_by].reindex(payoff.index), axis=0)
    shown = terms.payoffs.add_prefix("if ").assign(cost=terms.costs).rename_axis("action")
    reading = replace(reading, notices=[*reading.notices, *terms.notices])
    history = _history(reading, payoff - terms.costs, {outcome: "outcome"}, shown)
    return replace(history, outcome=reading.table[outcome][history.payoff.index])


def read_limits(text: str, history: History, new: ParsedTable | None = None) -> dict[Hashable, float]:
    """Text such as call=200,visit=5% as shares. A count is one of the new rows, or else of the table's."""
    limits, n_rows = {}, len((new or history.reading).table)
    for item in inputs.names(text):
        action, _, most = item.rpartition("=")
        number = re.fullmatch(r"(\d+)|(\d+(?:\.\d+)?) ?%", most.strip())
        found = Labels(history.payoff.columns).candidates(action.strip())
        if not number or len(found) != 1:
            raise ValueError(
                f"`limits` has {item!r}. Write action=200 for rows or action=10% for a share, with one of "
                f"the {listed('action', history.payoff.columns)}."
            )
        limits[found[0]] = min(int(number[1]) / n_rows if number[1] else float(number[2]) / 100, 1.0)
    return limits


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
    if lacking := len(reading.table) - len(payoff):
        notice = f"Rows whose payoff is not known: {lacking:,}. They get a segment, but are not learned from."
        reading = replace(reading, notices=[*reading.notices, notice])
    return History(_without(reading, roles), payoff, terms)


def _without(reading: ParsedTable, roles: dict[str, str]) -> ParsedTable:
    roles = {name: role for name, role in roles.items() if name}
    table = reading.table.drop(columns=list(roles))
    if table.columns.empty:
        raise ValueError("No column is left to form segments from, besides the outcome and the payoffs.")
    return replace(reading, table=table, kinds=reading.kinds | roles)


def _read_with(file: str, categorical: list[str], numeric: list[str], options: dict[str, Any]) -> ParsedTable:
    """These columns are needed whatever the options say; ignoring one only keeps it from the features."""
    needed = {
        option: [str(name) for name in names if name != ""]
        for option, names in {"ignore": [], "categorical": categorical, "numeric": numeric}.items()
    }
    taken = {folded(name) for names in needed.values() for name in names}
    for option, names in needed.items():
        names += [name for name in inputs.names(options.get(option, "")) if folded(name) not in taken]
    # A log of customer, action and reward looks like a table in long form, but its lines are the rows.
    return inputs.read(file, **options | needed | {"long": options.get("long") or False})


def _repeated_names(labels: pd.DataFrame) -> str:
    """Of columns of names or codes, the finest in which they repeat, as a customer's do; if there is one."""
    distinct = labels.nunique()
    repeated = distinct[(distinct >= FEWEST_ROWS) & (distinct < labels.count())]
    return repeated.idxmax() if len(repeated) else ""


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
    if zeroed := [name for name in columns if Labels(reading.marks[name]).candidates("0")]:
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
        if 1 < len(counts) <= 5 and counts.min() >= 500 and stats.chisquare(counts).pvalue > 0.001:
            history.reading.notices.append(
                f"The column {name!r} splits the rows as evenly as the arms of an experiment do. If it says "
                f"which action each row got, this report is wrong. {USE_THE_LOG}"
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


def _in_money(reward: pd.Series, worth: float | str) -> pd.Series:
    if "=" in str(worth):
        worths = _numbers_by_label(str(worth), reward, "reward_worth")
        return reward.astype(object).map(lambda word: worths.get(word, 0.0), na_action="ignore").astype(float)
    try:
        return reward * float(worth)
    except ValueError:
        raise ValueError(f"`reward_worth` is {worth!r}; give a plain number, such as 5 or 0.3.") from None


def _numbers_by_label(text: str, column: pd.Series, option: str) -> dict[Hashable, float]:
    """Text such as call=5,letter=0.8, whose labels are values of the column."""
    numbers, values = {}, sorted(column.dropna().unique())
    for item in inputs.names(text):
        label, _, number = item.rpartition("=")
        found, amount = (
            Labels(values).candidates(label.strip()),
            pd.to_numeric(number.strip(), errors="coerce"),
        )
        if len(found) != 1 or math.isnan(amount):
            raise ValueError(
                f"`{option}` has {item!r}. Write name=2.5 with a decimal point, and commas between several; "
                f"the column {column.name!r} has the {listed('value', values)}."
            )
        numbers[found[0]] = float(amount)
    return numbers


def _actions_of(log: Log) -> pd.DataFrame:
    rows = pd.DataFrame({"reward": log.reward, "propensity": log.propensity}).groupby(log.action)
    means = rows.mean().add_prefix("mean ")
    return (
        pd.concat([rows.size().rename("rows"), means], axis=1)
        .assign(cost=log.costs)
        .fillna(math.inf)
        .rename_axis("action")
    )
