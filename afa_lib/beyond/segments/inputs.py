"""What a user passes to `fit` beside the table, checked and lined up with its rows."""

from collections.abc import Hashable, Iterable
from typing import Any

import pandas as pd

from afa_lib.beyond.segments.experiments.logs import Log
from afa_lib.beyond.segments.folds import joined, numbered_owners
from afa_lib.preprocessing import as_table, checked_columns, has_column_names
from afa_lib.utility.payoffs import UNLABELLED, as_payoff


def features_and_groups(X: Any, payoff: Any, groups: Any) -> tuple[Any, Any]:
    """`X` without the columns that record an experiment or name the groups, and each row's group."""
    table = as_table(X)
    left_out = []
    if groups is not None and pd.api.types.is_scalar(groups):
        left_out = checked_columns(groups, table, "groups")
        groups = table[groups]
    if isinstance(groups, pd.Series) and isinstance(X, pd.DataFrame) and X.index.isin(groups.index).all():
        groups = groups.loc[X.index]

    if isinstance(payoff, Log):
        if has_column_names(X) or table.shape[1] == payoff.features.shape[1] + len(payoff.not_features):
            left_out += [name for name in payoff.not_features if name in table.columns]
        logged = payoff.groups[payoff.positions_of(X)]
        if groups is None:
            groups = logged
        elif payoff.unit is not None:
            groups = joined(numbered_owners(logged, len(logged)), groups)
    return (table.drop(columns=left_out) if left_out else X), groups


def vetted_columns(X: Any, payoff: Any, known_before: Iterable[Hashable]) -> list[Hashable]:
    """The columns that are known to record no action: the user has said so, or a log has checked them."""
    logged = payoff.features.columns if isinstance(payoff, Log) else []
    return [*checked_columns(known_before, as_table(X), "known_before"), *logged]


def aligned(payoff: Any, X: Any, actions: pd.Index | None = None) -> pd.DataFrame:
    """The payoff in the order of the table's rows and of `actions`: by label where both have labels."""
    table = as_table(X)
    if isinstance(payoff, Log):
        payoff = payoff.payoff().iloc[payoff.positions_of(X)]
    frame = as_payoff(payoff)
    if len(frame) != len(table):
        raise ValueError(f"The table has {len(table)} rows and the payoff {len(frame)}; they must match.")
    both_labelled = isinstance(payoff, pd.DataFrame) and isinstance(X, pd.DataFrame)
    if both_labelled and not frame.index.equals(table.index):
        frame = _in_order_of(table.index, frame, payoff.attrs.get(UNLABELLED, 0))
    if actions is None:
        return frame
    if set(frame.columns) == set(actions) and has_column_names(payoff):
        return frame.reindex(columns=actions)
    by_position = isinstance(actions, pd.RangeIndex) or not has_column_names(payoff)
    if not by_position or frame.shape[1] != len(actions):
        raise ValueError(f"The payoff has the actions {frame.columns.tolist()}, not {actions.tolist()}.")
    return frame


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
