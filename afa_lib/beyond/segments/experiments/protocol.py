"""How an experiment was run, as far as its log shows: when, in what units, and with what outlying rewards."""

from collections.abc import Hashable
from operator import itemgetter

import numpy as np
import pandas as pd
from pandas.api import types
from scipy import stats
from sklearn.tree import DecisionTreeClassifier

CHANCE = 1e-3  # of finding structure in a log whose rows were randomised one by one, in each test
FEW = 10  # rows or groups; nothing is learnt from fewer
MISLOGGED = 0.05  # of the changes of action that chance would give within a unit, and it is still a unit
HUGE = 3  # times the tenth largest reward; normal rewards never get there, and log-normal ones seldom


def as_times(column: pd.Series) -> pd.Series | None:
    """A column of dates, or of text such as 2025-11-18, as dates. None for any other column."""
    if types.is_datetime64_any_dtype(column):
        return column
    known = column.dropna()
    if types.is_numeric_dtype(column) or known.empty:
        return None
    if not known.drop_duplicates().astype(str).str.match(r"\d{4}-\d\d-\d\d($|[ T]\d)").all():
        return None
    return pd.to_datetime(column.astype(str), format="ISO8601", utc=True, errors="coerce")


def periods(times: np.ndarray, taken: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """A number per row for its stretch of time, within which the actions' shares did not change.

    A tree cuts `times` (rows × columns) wherever a likelihood-ratio test finds a change. A group counts once.
    """
    n_groups = groups.max() + 1
    needed = stats.chi2.isf(CHANCE / (10 * times.shape[1]), taken.max())  # the best of many cuts is tested
    tree = DecisionTreeClassifier(
        criterion="entropy",
        min_weight_fraction_leaf=min(FEW / n_groups, 0.5),
        min_impurity_decrease=needed / (2 * np.log(2) * n_groups),
        random_state=0,
    )
    tree.fit(times, taken, sample_weight=1 / np.bincount(groups)[groups])
    return pd.factorize(tree.apply(times))[0]


def unit_of_assignment(table: pd.DataFrame, taken: np.ndarray) -> Hashable | None:
    """The column, such as the store, whose rows got their action together; None if there is none.

    Of several, it is the coarsest that may be a code. The rows must hold no copies of each other.
    """
    shares = np.bincount(taken) / len(taken)
    differ = float(1 - shares @ shares)  # the chance that two rows got different actions
    found = []
    for place, (_, column) in enumerate(table.items()):
        known = column.notna().to_numpy()
        actions = pd.Series(taken[known]).groupby(column.to_numpy()[known], sort=False)
        steps = actions.diff().dropna()
        by_chance = differ * len(steps)
        if by_chance < 2 * FEW or (steps != 0).sum() > MISLOGGED * by_chance:
            continue
        if actions.ngroups <= len(shares):
            continue  # it records the action
        if types.is_numeric_dtype(column) and _in_bands(actions.first().sort_index(), differ):
            continue  # a rule such as "mail those over 40" is no experiment
        found.append((not may_be_code(column), actions.ngroups, place))
    return table.columns[min(found)[-1]] if found else None


def block_of(table: pd.DataFrame, taken: np.ndarray) -> pd.Series | None:
    """The column of codes, such as the store, by which the actions' shares differ most clearly, if any does.

    Its values must be many, or a model would do, and large and mixed enough to compare actions within.
    """
    found = []
    for _, column in table.items():
        if not (may_be_code(column) and FEW < column.nunique() <= len(column) / FEW):
            continue
        counts = pd.crosstab(column.to_numpy(), taken).to_numpy()
        test = stats.chi2_contingency(counts)
        if counts[counts.all(axis=1)].sum() > len(column) / 2 and test.pvalue < CHANCE / table.shape[1]:
            found.append((test.statistic / test.dof, column))
    return max(found, key=itemgetter(0))[1] if found else None


def may_be_code(column: pd.Series) -> bool:
    return not types.is_float_dtype(column) or bool((column.dropna() % 1 == 0).all())


def _in_bands(actions: pd.Series, differ: float) -> bool:
    """Whether neighbouring values share their action far more than a draw would make them."""
    changes = (actions.diff().dropna() != 0).sum()
    return changes < actions.nunique() or stats.binom.cdf(changes, len(actions) - 1, differ) < CHANCE


def capped(reward: np.ndarray) -> np.ndarray:
    """The rewards, none further from their median than three times the tenth furthest.

    So at most nine rows change. Ten large rewards or more are a kind of row, whose worth can be estimated.
    """
    median = np.median(reward)
    distances = np.abs(reward - median)
    if np.count_nonzero(distances) < FEW:
        return reward
    reach = HUGE * np.sort(distances)[-FEW]
    return np.clip(reward, median - reach, median + reach)
