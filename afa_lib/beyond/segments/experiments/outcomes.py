"""Columns of a log that were recorded with the reward, and so are not known when an action is chosen."""

from collections.abc import Hashable

import numpy as np
import pandas as pd
from scipy import stats

CHANCE = 1e-3  # of naming any column of a table that is unrelated to the reward
USUAL = 0.25  # the least share of the rows at which a value can stand for "nothing happened"


def other_outcomes(
    table: pd.DataFrame, taken: np.ndarray, reward: np.ndarray, groups: np.ndarray
) -> list[Hashable]:
    """The columns that are tied to the reward without exception, as the steps of a sale are to each other.

    Nobody spends without a visit, whereas little that is known beforehand predicts people without fail.
    `taken` is each row's action, as a number, and rows with the same number in `groups` count once.
    """
    chance = CHANCE / max(1, table.shape[1])
    _, once = np.unique(groups, return_index=True)
    responded = _unusual(reward)
    orders = stats.rankdata(reward), stats.rankdata(-reward)
    # If only one action ever gets a response, a column may rule responses out by being a good feature.
    # It is then an outcome only if the actions differ in it too. A few responses share an action by luck.
    by_luck = np.isin(taken, taken[responded]).mean() ** responded.sum() > CHANCE
    under_several = by_luck or len(np.unique(taken[responded])) > 1

    def is_outcome(column: pd.Series) -> bool:
        if pd.api.types.is_numeric_dtype(column) and np.ptp(reward) > 0:
            ranks = column.rank().to_numpy(float, na_value=np.nan)
            if any(np.array_equal(ranks, order) for order in orders):
                return True
        happened = _unusual(column)
        combinations = 2 * happened + responded
        counts = np.bincount(combinations[once], minlength=4).reshape(2, 2)
        if len(np.unique(combinations)) == 4 or stats.fisher_exact(counts).pvalue > chance:
            return False
        return under_several or stats.chi2_contingency(pd.crosstab(taken, happened)).pvalue < chance

    return [name for name, column in table.items() if is_outcome(column)]


def _unusual(values: pd.Series | np.ndarray) -> np.ndarray:
    """Which rows differ from the commonest value, which may be a gap; all of them if no value is common."""
    codes = pd.factorize(values, use_na_sentinel=False)[0]
    counts = np.bincount(codes)
    return (codes != counts.argmax()) | (counts.max() < USUAL * len(codes))
