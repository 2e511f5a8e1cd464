"""The one 95% interval, from resampling whole runs."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

N_RESAMPLES = 2000


class Estimate(NamedTuple):
    """A figure and its 95% interval. For a curve, each of the three is an array."""

    value: Any
    low: Any
    high: Any

    def __format__(self, spec: str) -> str:
        value, low, high = (format(number, spec or ".1f") for number in self)
        return f"{value} ({low} to {high})"


def interval(*runs: ArrayLike, statistic: Callable[..., Any] = lambda mean: mean) -> Estimate:
    """A statistic of means over runs, with its paired bootstrap interval.

    The percentile interval of n runs is too narrow when n is small. So its two arms are stretched by
    t(n − 1) / z · √(n / (n − 1)), which for a plain mean gives about Student's interval.

    Parameters
    ----------
    runs : arrays with one line for each independent run, or row. The same lines are drawn from all.
    statistic : takes each array's mean over its lines. It is also called with all resamples stacked along
        a new first axis, so it must index from the end, as in `curve[..., 1:].mean(axis=-1)`.
    """
    arrays = [np.asarray(array, dtype=float) for array in runs]
    n = len(arrays[0])
    value = np.asarray(statistic(*(array.mean(axis=0) for array in arrays)))
    if n < 2:
        return Estimate(value[()], value - np.inf, value + np.inf)
    draws = np.random.default_rng(0).integers(n, size=(N_RESAMPLES, n))
    places = draws + n * np.arange(N_RESAMPLES)[:, None]  # in the table of resamples × runs
    shares = np.bincount(places.ravel(), minlength=draws.size).reshape(draws.shape) / n
    resampled = statistic(*(np.tensordot(shares, array, 1) for array in arrays))
    ends = np.quantile(resampled, [0.025, 0.975], axis=0, method="inverted_cdf")
    stretch = stats.t.ppf(0.975, n - 1) / stats.norm.ppf(0.975) * np.sqrt(n / (n - 1))
    centre = np.where(np.isfinite(value), value, ends)  # a curve may never reach its target
    low, high = centre + stretch * np.subtract(ends, centre, out=np.zeros(ends.shape), where=ends != centre)
    return Estimate(value[()], low, high)


def worst_tenth(runs: ArrayLike) -> float:
    """The mean of the lowest tenth of the runs, rounded up to whole runs."""
    ordered = np.sort(np.asarray(runs, dtype=float))
    return float(ordered[: -(-len(ordered) // 10)].mean())
