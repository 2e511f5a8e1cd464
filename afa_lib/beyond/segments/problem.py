"""What a user passes to `fit`, checked, lined up and encoded. Fits of several methods can share it."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import check_random_state
from threadpoolctl import threadpool_limits

from afa_lib.beyond.segments.expected_payoffs import FoldRegressions
from afa_lib.beyond.segments.experiments.arms import refuse_columns_of_actions
from afa_lib.beyond.segments.experiments.logs import Log, checked_columns, log_of
from afa_lib.beyond.segments.folds import joined, numbered_owners
from afa_lib.beyond.segments.training import Training, prepare
from afa_lib.preprocessing import Encoder, as_table, has_column_names
from afa_lib.utility.decisions import ClusterFunction, SummedPayoff
from afa_lib.utility.payoffs import UNLABELLED, as_payoff


@dataclass(frozen=True)
class Problem:
    """Rows to divide, and what each action earns on them."""

    features: pd.DataFrame
    encoder: Encoder
    valuation: SummedPayoff | ClusterFunction
    payoff: Any  # rows × actions; None where a function values whole clusters
    payoff_range: Any  # the least and the most that each action can earn
    vetted: list[Hashable]  # the features that are known to record no action
    training: Training
    rng: np.random.Generator  # each fit draws from a copy

    @cached_property
    def regressions(self) -> FoldRegressions:
        return FoldRegressions(self.training)


def pose(
    X: Any,
    payoff: Any,
    groups: Any = None,
    categorical: Iterable[Hashable] = (),
    known_before: Iterable[Hashable] = (),
    random_state: int | np.random.RandomState | None = None,
) -> Problem:
    """The parameters are those of `UtilityClustering` and of its `fit`."""
    table, log = as_table(X), log_of(payoff)
    vetted = checked_columns(known_before, table, "known_before")
    left_out = []
    if log:
        vetted += log.features.columns.tolist()
        if has_column_names(X) or table.shape[1] == log.features.shape[1] + len(log.not_features):
            left_out = [name for name in log.not_features if name in table.columns]
    if groups is not None and pd.api.types.is_scalar(groups):
        if not has_column_names(X) or groups not in table.columns:
            raise ValueError(f"groups names {groups!r}, which is not a column of the table.")
        left_out.append(groups)
        groups = table[groups]
    if isinstance(groups, pd.Series) and isinstance(X, pd.DataFrame) and X.index.isin(groups.index).all():
        groups = groups.loc[X.index]
    features = table.drop(columns=left_out)
    encoder = Encoder(features if left_out else X, categorical)
    codes = encoder.encode(features)

    valuation: SummedPayoff | ClusterFunction
    if callable(payoff):
        valuation = ClusterFunction(payoff, table if has_column_names(X) else table.to_numpy())
        values = payoff_range = None
    else:
        frame = aligned(payoff, X)
        refuse_columns_of_actions(features.drop(columns=vetted, errors="ignore"), frame)
        valuation, values = SummedPayoff(frame), frame.to_numpy()
        if isinstance(payoff, Log):
            payoff_range = payoff.payoff_range()
        else:
            payoff_range = np.array([values.min(axis=0), values.max(axis=0)])
        if log and frame.index.isin(log.features.index).all():
            own = log.groups[log.features.index.get_indexer(frame.index)]
            if groups is None:
                groups = own
            elif log.unit is not None:
                groups = joined(numbered_owners(own, len(own)), groups)

    rng = np.random.default_rng(check_random_state(random_state).randint(2**31))
    with threadpool_limits(1, "blas"):
        training = prepare(codes, encoder.categorical, values, groups, rng, from_log=bool(log))
    return Problem(features, encoder, valuation, values, payoff_range, vetted, training, rng)


def aligned(payoff: Any, X: Any, actions: pd.Index | None = None) -> pd.DataFrame:
    """The payoff in the order of the table's rows and of `actions`: by label where both have labels."""
    table = as_table(X)
    if isinstance(payoff, Log):
        payoff = payoff.payoff()
        if isinstance(X, pd.DataFrame) and table.index.isin(payoff.index).all():
            payoff = payoff.loc[table.index]  # the table may be a part of the log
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
