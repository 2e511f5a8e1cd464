"""Columns that may record which action each row got, and so would show a gain that is not there."""

from collections.abc import Hashable

import numpy as np
import pandas as pd
from scipy import stats

from afa_lib.beyond.segments.experiments.propensities import unbalanced_columns
from afa_lib.beyond.segments.experiments.protocol import CHANCE, FEW
from afa_lib.beyond.segments.training import TrainingRows

LEANED_ON = 0.15  # the importance from which segments are said to lean on a column
MOST_ARMS = 5
FEWEST_PER_ARM = 500  # rows; among fewer, an even split is no surprise


def refuse_columns_of_actions(table: pd.DataFrame, payoff: pd.DataFrame) -> None:
    """Raise if a column's values are the payoff's own actions."""
    actions = {_spelt(action): place for place, action in enumerate(payoff.columns)}
    # Actions such as 0 and 1 are also the values of any flag, so the payoff must bear that column out.
    named = all(isinstance(action, str) and not action.isdigit() for action in payoff.columns)
    for name, column in table.items():
        codes, values = pd.factorize(column)
        if len(values) > len(actions) + FEW:
            continue
        places = np.array([actions.get(_spelt(value), -1) for value in values] + [-1])
        if len(set(places)) > 2 and (named or _noisy_where_taken(payoff.to_numpy(), places[codes])):
            raise ValueError(
                f"The column {name!r} holds the names of actions. If it says which one each row got, the "
                "table is the log of an experiment: name it as the `action`, with a `reward` (in Python, "
                "pass a `Log` in the payoff's place). If you know it before you decide, name it in "
                "`known_before`."
            )


def _spelt(value: object) -> str:
    text = str(value).strip().casefold().removesuffix(".0")
    return {"false": "0", "true": "1"}.get(text, text)


def _noisy_where_taken(payoff: np.ndarray, taken: np.ndarray) -> bool:
    """An estimate from a log scatters far more for the action that the row got than for the others."""
    for action in np.unique(taken[taken >= 0]):
        got = taken == action
        if got.sum() < FEW or payoff[got, action].var() <= 2 * payoff[~got, action].var():
            return False
    return True


def suspected_arms(training: TrainingRows, columns: pd.Index, importances: np.ndarray) -> list[Hashable]:
    """The columns that the segments lean on, and that look drawn by lot: even, and unrelated to others."""
    found = []
    for column in np.flatnonzero(importances >= LEANED_ON):
        arms = pd.factorize(training.codes[:, column], use_na_sentinel=False)[0]
        counts = np.bincount(arms)
        if not 1 < len(counts) <= MOST_ARMS or counts.min() < FEWEST_PER_ARM:
            continue
        if stats.chisquare(counts).pvalue < CHANCE:
            continue
        others = training.coordinates.columns != column
        names = columns[training.coordinates.columns[others]]
        weights = len(counts) * np.eye(len(counts))[arms]
        if not unbalanced_columns(training.with_gaps[:, others], names, weights, training.groups):
            found.append(columns[column])
    return found
