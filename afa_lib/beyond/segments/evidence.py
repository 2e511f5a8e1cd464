"""The one standard error of this folder, and the one test of whether a decision beats a single action."""

from collections.abc import Hashable
from functools import partial

import numpy as np
import pandas as pd
from scipy.special import ndtri, stdtrit

from afa_lib.companion.intervals import Estimate
from afa_lib.utility.payoffs import earned

# The standard errors of gain at which segments are the better bet. One action for all is a bet too: the
# notebook beyond/learning_from_experiments measures what each setting earns.
EVIDENCE = 1.0
PROVEN = ndtri(0.975)  # standard errors, at which the 95% interval excludes zero


def standard_error(values: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Of the mean over the rows (the first axis), if only whole groups are independent.

    With few groups it is itself unsure, so it is widened until `PROVEN` of them give Student's interval.
    """
    n_groups = np.maximum(np.count_nonzero(np.bincount(groups)), 2)
    totals = np.apply_along_axis(partial(np.bincount, groups), 0, values - values.mean(axis=0))
    variance = (totals**2).sum(axis=0) * n_groups / (n_groups - 1)
    return np.sqrt(variance) / len(values) * stdtrit(n_groups - 1, 0.975) / PROVEN


def with_interval(value: np.ndarray, error: np.ndarray) -> Estimate:
    return Estimate(value, value - PROVEN * error, value + PROVEN * error)


def mean_over_rows(values: np.ndarray, groups: np.ndarray) -> Estimate:
    return with_interval(values.mean(axis=0), standard_error(values, groups))


def gain_over_best(singles: np.ndarray, paid: np.ndarray, groups: np.ndarray) -> Estimate:
    """What the rows were `paid`, less what the best of some single actions (rows × actions) pays them.

    That action may only look best by luck. So the lower end is the lowest against any action, and the upper
    end is also taken against the mean of those that may be the best, which has had no such luck.
    """
    best = singles.sum(axis=0).argmax()
    may_be_best = mean_over_rows(singles - singles[:, [best]], groups).high >= 0
    over_each = mean_over_rows(paid[:, None] - singles, groups)
    over_their_mean = mean_over_rows(paid - singles[:, may_be_best].mean(axis=1), groups)
    return Estimate(
        over_each.value[best], over_each.low.min(), max(over_each.high[best], over_their_mean.high)
    )


def lead_of_best(singles: pd.DataFrame, groups: np.ndarray) -> tuple[Hashable, Hashable, Estimate]:
    """The best and the next best single action, and what the one earns per row over the other."""
    best, next_best = singles.sum().nlargest(2).index[[0, -1]]
    return best, next_best, mean_over_rows((singles[best] - singles[next_best]).to_numpy(), groups)


def evidence_of(actions: np.ndarray, payoff: np.ndarray, groups: np.ndarray) -> float:
    """The standard errors by which these actions, one for each row, beat the best action for all rows."""
    gain, low, _ = gain_over_best(payoff, earned(payoff, actions), groups)
    return float(PROVEN * gain / max(gain - low, 1e-9 * abs(gain))) if gain else 0.0
