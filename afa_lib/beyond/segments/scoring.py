"""Lining a payoff up with a table: what segments can attain, and which columns earn it."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd
from sklearn.dummy import DummyRegressor
from sklearn.inspection import permutation_importance

from afa_lib.beyond.profiles import rounded
from afa_lib.beyond.segments.limits import allocate
from afa_lib.beyond.segments.partition import Partition
from afa_lib.beyond.segments.training import Training
from afa_lib.preprocessing import has_column_names
from afa_lib.utility.payoffs import UNLABELLED, NothingAttainable, as_payoff, earned

ENOUGH_SHUFFLED, MOST_SHUFFLED = 2000, 20_000  # rows; a small table is shuffled several times


def aligned(payoff: Any, X: Any, table: pd.DataFrame, actions: pd.Index | None = None) -> pd.DataFrame:
    """The payoff in the order of the table's rows and of `actions`: by label where both have labels."""
    frame, labelled = as_payoff(payoff), has_column_names(payoff)
    if len(frame) != len(table):
        raise ValueError(f"The table has {len(table)} rows and the payoff {len(frame)}; they must match.")
    if (
        isinstance(payoff, pd.DataFrame)
        and isinstance(X, pd.DataFrame)
        and not frame.index.equals(table.index)
    ):
        frame = _in_order_of(table.index, frame, payoff.attrs.get(UNLABELLED, 0))
    if actions is None:
        return frame
    labelled &= not isinstance(actions, pd.RangeIndex) or set(frame.columns) == set(actions)
    if frame.shape[1] != len(actions) or (labelled and set(frame.columns) != set(actions)):
        raise ValueError(f"The payoff has the actions {frame.columns.tolist()}, not {actions.tolist()}.")
    return frame[actions] if labelled else frame


def aligned_groups(groups: Any, X: Any) -> Any:
    """A label per row: `groups` itself, in the order of the table's rows if both have row labels."""
    if isinstance(groups, pd.Series) and isinstance(X, pd.DataFrame) and X.index.isin(groups.index).all():
        return groups.loc[X.index]
    return groups


def _in_order_of(rows: pd.Index, payoff: pd.DataFrame, n_unlabelled: int) -> pd.DataFrame:
    """Match rows by label, unless the payoff's labels merely number a list of outcomes."""
    absent = rows.difference(payoff.index, sort=False)
    numbered = payoff.index.isin(range(n_unlabelled)).all()
    if numbered and len(absent):
        return payoff
    if numbered and payoff.index.is_monotonic_increasing:
        raise ValueError(
            "The outcomes had no row labels and the table's rows are shuffled, so either order may be meant. "
            "Give payoff_matrix a Series with row labels, or pass payoff.set_axis(table.index)."
        )
    if len(absent):
        raise ValueError(
            f"The payoff has no row {absent.tolist()[0]!r}. Give it the table's row labels, "
            "or pass payoff.set_axis(table.index) to match rows by position."
        )
    return payoff.loc[rows]


def baseline_and_room(payoff: np.ndarray, capacities: np.ndarray) -> tuple[int, float]:
    """The best action that every row may get, and how much more the best choice for each row earns."""
    single = int(np.where(capacities >= len(payoff), payoff.sum(axis=0), -np.inf).argmax())
    return single, float((earned(payoff, allocate(payoff, capacities).actions) - payoff[:, single]).sum())


def share(payoff: np.ndarray, chosen: np.ndarray, capacities: np.ndarray, actions: pd.Index) -> float:
    """Place what the `chosen` actions earn between the baseline (0) and all the room above it (1)."""
    single, room = baseline_and_room(payoff, capacities)
    if room <= 0:
        raise NothingAttainable(_nothing_attainable(actions.tolist()[single]))
    return float((earned(payoff, chosen) - payoff[:, single]).sum() / room)


def status(
    gain: float,
    payoff: np.ndarray | None,
    capacities: np.ndarray,
    actions: pd.Index,
    in_money: bool,
    clear: bool,
) -> str:
    """A cross-validated gain as a sentence."""
    if payoff is not None:
        single, room = baseline_and_room(payoff, capacities)
        if room <= 0:
            return _nothing_attainable(actions.tolist()[single])
    if np.isnan(gain):
        return "After a search or under a limit that binds, measure the gain with score on other rows."
    if gain == 0:
        return "No gain: on held-out rows, no segments earned clearly more than one action for all."
    amount = f"{rounded(abs(gain), 3)} a row {'more' if gain > 0 else 'less'} than one action for all"
    amount = amount if in_money else f"{gain:.0%} of the attainable payoff"
    if clear:
        return f"On held-out rows the segments earned {amount}."
    return (
        f"No clear gain: on held-out rows the segments earned {amount}, which may be chance. "
        "They are kept as the better bet."
    )


def _nothing_attainable(action: Hashable) -> str:
    return f"Nothing is attainable: no row does better than with the action {action!r}."


def importances(partition: Partition, training: Training, rng: np.random.Generator) -> np.ndarray:
    """What shuffling each column costs, as a part of all such costs. Without a payoff, any change costs 1."""
    rows = rng.permutation(len(training.codes))[:MOST_SHUFFLED]
    codes, points, columns = training.codes[rows], training.points[rows], training.coordinates.columns
    if training.payoff is None:
        payoff = np.eye(partition.actions.max() + 1)[partition.actions[partition.assign(codes, points)]]
    else:
        payoff = training.payoff[rows]
    used = np.unique(columns[partition.weights() > 0])

    # What is shuffled is the row that lends each cell, so that all coordinates of a category move together.
    def total_payoff(_: Any, lenders: np.ndarray, payoff: np.ndarray) -> float:
        mixed_codes, mixed_points = codes.copy(), points.copy()
        for place in np.flatnonzero((lenders != np.arange(len(rows))[:, None]).any(axis=0)):
            lender, own = lenders[:, place], columns == used[place]
            mixed_codes[:, used[place]] = codes[lender, used[place]]
            mixed_points[:, own] = points[:, own][lender]
        return earned(payoff, partition.actions[partition.assign(mixed_codes, mixed_points)]).sum()

    losses = np.zeros(codes.shape[1])
    if len(used):
        lenders = np.tile(np.arange(len(rows))[:, None], len(used))
        repeats = int(np.clip(ENOUGH_SHUFFLED // len(rows), 1, 5))
        found = permutation_importance(
            DummyRegressor(),
            lenders,
            payoff,
            scoring=total_payoff,
            n_repeats=repeats,
            random_state=training.seed,
        )
        losses[used] = np.maximum(found.importances_mean, 0)
    return losses / (losses.sum() or 1)
