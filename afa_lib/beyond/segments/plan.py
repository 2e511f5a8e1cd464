"""The list of whom to treat among the rows at hand, and the gain that it promises."""

from collections.abc import Hashable
from typing import NamedTuple

import numpy as np
import pandas as pd

from afa_lib.beyond.segments.evidence import standard_error, with_interval
from afa_lib.beyond.segments.training import TrainingRows
from afa_lib.companion.intervals import Estimate
from afa_lib.utility.payoffs import earned

N_POINTS = 20  # of a curve
MOST_BANDS = 10
LEAST_BAND = 50  # held-out rows; fewer seldom hold enough of a rare outcome for a mean and its interval


class Plan(NamedTuple):
    """What to do with some rows. Gains and costs are over giving all of them the `baseline`.

    Attributes
    ----------
    rows : each row's `segment`, `action`, `expected gain` after costs, and `cost`.
    expected : rows × actions, the expected payoffs from which all else is read.
    baseline : the usual action or, if not all rows may get that, the best one that they may.
    listed : the rows with another action, best first. Under a budget, that is by gain for the money.
    curve : by the number of rows treated from the top, the sums of `cost` and `expected gain`. `gain` is the
        latter after the held-out check, with the 95% interval from `low` to `high`.
    """

    rows: pd.DataFrame
    expected: pd.DataFrame
    baseline: Hashable
    listed: pd.DataFrame
    curve: pd.DataFrame

    @property
    def gain(self) -> Estimate:
        """What the whole list promises."""
        return Estimate(*self.curve[["gain", "low", "high"]].iloc[-1])

    @property
    def cost(self) -> float:
        return float(self.listed["cost"].sum())


def best_first(expected: np.ndarray, actions: np.ndarray, baseline: int, costs: np.ndarray) -> np.ndarray:
    """The rows whose action is not the `baseline`: those that cost nothing by gain, then by gain per cost."""
    rows = np.flatnonzero(actions != baseline)
    gains = (earned(expected, actions) - expected[:, baseline])[rows]
    extra = costs[actions[rows]] - costs[baseline]
    return rows[np.lexsort((-gains / np.where(extra > 0, extra, 1), extra > 0))]


def checked_curve(
    listed: pd.DataFrame, training: TrainingRows, table: np.ndarray, actions: np.ndarray, baseline: int
) -> pd.DataFrame:
    """The `curve` of a `Plan`. `table` and `actions` are the held-out rows', under the same decision.

    The treated held-out rows are put into bands by their expected gain. Each listed row is then corrected by
    its band's mean surprise, which is what those rows earned beyond the expected.
    """
    expected, surprises, groups = _treated(training, table, actions, baseline)
    n_bands = np.clip(len(expected) // LEAST_BAND, 1, MOST_BANDS)
    edges = np.quantile(expected, np.arange(1, n_bands) / n_bands, method="lower")
    edges = edges[edges < expected.max()]  # or a band would be empty
    bands = np.searchsorted(edges, expected)

    depths = np.unique(np.linspace(0, len(listed), N_POINTS + 1).round().astype(int))
    listed_bands = np.searchsorted(edges, listed["expected gain"])
    counts = np.array([np.bincount(listed_bands[:depth], minlength=n_bands) for depth in depths])
    stands_for = (counts[:, bands] / np.bincount(bands)[bands]).T  # held-out rows × depths
    corrections = stands_for * surprises[:, None]
    variance = (len(corrections) * standard_error(corrections, groups)) ** 2
    if not training.from_log:  # a log's surprises are mostly the noise of its own estimates
        variance += surprises**2 @ stands_for  # the listed rows' own luck

    index = pd.Index(depths, name="rows treated")
    curve = pd.DataFrame([listed[["cost", "expected gain"]].iloc[:depth].sum() for depth in depths], index)
    gain, low, high = with_interval(curve["expected gain"] + corrections.sum(axis=0), np.sqrt(variance))
    return curve.assign(gain=gain, low=low, high=high)


def _treated(
    training: TrainingRows, table: np.ndarray, actions: np.ndarray, baseline: int
) -> tuple[np.ndarray, ...]:
    """The treated held-out rows' expected gains, surprises and groups.

    If they are too few, every row stands in, under its best action other than the `baseline`.
    """
    expected = table - table[:, [baseline]]
    surprises = training.payoff - training.payoff[:, [baseline]] - expected
    if np.count_nonzero(actions != baseline) < LEAST_BAND:
        others = np.where(np.arange(expected.shape[1]) == baseline, -np.inf, expected)
        actions = np.where(actions == baseline, others.argmax(axis=1), actions)
    rows = actions != baseline
    return earned(expected, actions)[rows], earned(surprises, actions)[rows], training.groups[rows]
