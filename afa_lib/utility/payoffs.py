"""What each action earns on each row, and what a set of decisions earned."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from afa_lib.preprocessing import checked_input, refuse_repeats

# In a payoff's attrs: how many outcomes came without row labels, so that it is matched by position.
UNLABELLED = "unlabelled rows"


class NothingAttainable(ValueError):
    """One action is best for every row, so no segmentation can earn more than that action does."""


def payoff_matrix(
    outcomes: ArrayLike,
    payoffs: Mapping[Any, Mapping[Any, float]] | pd.DataFrame,
    class_weights: Mapping[Any, float] | None = None,
) -> pd.DataFrame:
    """The payoff of every action (columns) on every row: u[i, a] = weight[y_i] · payoffs[a][y_i].

    Parameters
    ----------
    outcomes : each row's outcome y, such as its class.
    payoffs : `{action: {outcome: payoff}}`, or a frame with a row per action and a column per outcome.
    class_weights : `{outcome: weight}`, which multiplies all payoffs of the rows with that outcome.

    References
    ----------
    Raj and Ravindran, "Utility Driven Clustering" (2011), Table 1.

    Examples
    --------
    >>> payoff_matrix(["ill", "well"], {"treat": {"ill": 10, "well": -4}, "wait": {"ill": -9, "well": 0}})
       treat  wait
    0   10.0  -9.0
    1   -4.0   0.0
    """
    outcomes = checked_input(outcomes)
    if np.ndim(outcomes) != 1:
        raise ValueError(f"outcomes has shape {np.shape(outcomes)}; give one column, an outcome per row.")
    seen = pd.Series(outcomes)
    if seen.isna().any():
        raise ValueError(f"Row {seen.index[seen.isna()].tolist()[0]!r} has no outcome; leave such rows out.")
    if isinstance(payoffs, pd.DataFrame):
        refuse_repeats(payoffs.index, "action")
        refuse_repeats(payoffs.columns, "outcome")
        payoffs = payoffs.to_dict("index")

    codes, levels = pd.factorize(seen)
    table = pd.DataFrame(
        {
            action: _per_outcome(by_outcome, levels.tolist(), f"The payoff table of action {action!r}")
            for action, by_outcome in payoffs.items()
        },
        index=range(len(levels)),
    )
    if class_weights is not None:
        weights = _per_outcome(class_weights, levels.tolist(), "class_weights")
        if (weights < 0).any():
            raise ValueError(f"class_weights holds {weights.min():g}; a weight cannot be negative.")
        table = table.mul(weights, axis=0)
    payoff = as_payoff(table.iloc[codes].set_axis(seen.index))
    if not isinstance(outcomes, pd.Series):
        payoff.attrs[UNLABELLED] = len(payoff)
    return payoff


def as_payoff(payoff: ArrayLike) -> pd.DataFrame:
    """Return a rows × actions table as a frame of finite numbers, or say what is wrong with it."""
    payoff = checked_input(payoff)
    if np.ndim(payoff) != 2 or 0 in np.shape(payoff):
        raise ValueError(
            f"The payoff has shape {np.shape(payoff)}; it needs a row per row of the table and a column "
            "per action. payoff_matrix(outcomes, payoffs) builds one."
        )
    given = pd.DataFrame(payoff)
    refuse_repeats(given.columns, "action")
    numbers = given.apply(pd.to_numeric, errors="coerce").astype(float)
    rows, actions = np.nonzero(~np.isfinite(numbers.to_numpy()))
    if numbers.shape[1] > 1 and (given.notna().sum(axis=1) == 1).mean() > 0.5:
        raise ValueError(
            "Most rows have a payoff for one action only, as in the log of an experiment. "
            "Give Log(table, action, reward) in the payoff's place; payoff_from_log estimates the others."
        )
    if len(rows):
        row = rows[0]
        action = actions[0]
        raise ValueError(
            f"The payoff of action {given.columns.tolist()[action]!r} on row {given.index.tolist()[row]!r} "
            f"is '{given.iat[row, action]}'; every payoff must be a finite number."
        )
    return numbers


def earned(payoff: ArrayLike, actions: ArrayLike) -> np.ndarray:
    """Return each row's payoff under its action, which is a position among the payoff's columns."""
    values = np.asarray(payoff, dtype=float)
    return values[np.arange(len(values)), np.asarray(actions)]


def attainable_share(total: float, payoff: ArrayLike) -> float:
    """Place a total payoff between the best single action for all rows (0) and the best for each (1)."""
    values = np.asarray(payoff, dtype=float)
    single = values[:, values.sum(axis=0).argmax()]
    attainable = (values.max(axis=1) - single).sum()
    if attainable <= 0:
        raise NothingAttainable(
            "One action is best for every row, so there is nothing for segments to attain. "
            "Take that action, or check the payoffs."
        )
    return float((total - single.sum()) / attainable)


def _per_outcome(numbers: Mapping[Any, float], outcomes: list[Any], name: str) -> np.ndarray:
    if not isinstance(numbers, Mapping | pd.Series):
        raise ValueError(f"{name} is {numbers!r}; write it as {{outcome: number}}.")
    known = dict(numbers.items())
    for outcome in outcomes:
        if outcome not in known:
            raise ValueError(f"{name} lacks the outcome {outcome!r}; it has {list(known)}. Add that outcome.")
        if not np.isfinite(pd.to_numeric(known[outcome], errors="coerce")):
            raise ValueError(f"{name} gives {known[outcome]!r} for the outcome {outcome!r}; give a number.")
    return np.array([known[outcome] for outcome in outcomes], dtype=float)
