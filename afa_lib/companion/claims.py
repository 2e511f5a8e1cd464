"""Intervals, and the rule that turns a measurement into a verdict on a paper's claim."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

N_RESAMPLES = 2000
REPRODUCED, PARTLY, NOT_REPRODUCED = "reproduced", "partly", "not reproduced"


class Estimate(NamedTuple):
    """A figure and its 95% interval."""

    value: float
    low: float
    high: float

    def __format__(self, spec: str) -> str:
        value, low, high = (format(number, spec or ".1f") for number in self)
        return f"{value} ({low} to {high})"


class Claim(NamedTuple):
    """A line of the scorecard. The same `claim` under another `reading` can flag it as fragile."""

    claim: str
    paper: str
    ours: str
    verdict: str
    reading: str = ""


def bootstrap(statistic: Callable[..., float], *runs: ArrayLike) -> Estimate:
    """Resample whole runs (the first axis), the same ones from every array, so that pairs stay pairs."""
    arrays = [np.asarray(array) for array in runs]
    draws = np.random.default_rng(0).integers(len(arrays[0]), size=(N_RESAMPLES, len(arrays[0])))
    resampled = [statistic(*(array[draw] for array in arrays)) for draw in draws]
    low, high = np.quantile(resampled, [0.025, 0.975], method="inverted_cdf")
    return Estimate(float(statistic(*arrays)), float(low), float(high))


def verdict(paper: float, ours: Estimate) -> str:
    """Reproduced: same sign, and the paper's figure is in our interval widened by √2, as it is noisy too.

    Partly: same sign, and our interval excludes zero.
    """
    if np.sign(paper) != np.sign(ours.value):
        return NOT_REPRODUCED
    low, high = (ours.value + np.sqrt(2) * (end - ours.value) for end in (ours.low, ours.high))
    if low <= paper <= high:
        return REPRODUCED
    return PARTLY if ours.low > 0 or ours.high < 0 else NOT_REPRODUCED


def figure_claim(text: str, paper: float, ours: Estimate, reading: str = "", spec: str = ".1f") -> Claim:
    return Claim(text, f"{paper:g}", format(ours, spec), verdict(paper, ours), reading)


def order_claim(text: str, difference: Estimate, reading: str = "", spec: str = ".1f") -> Claim:
    """A claim that one thing is above another holds when the paired difference's interval is above zero."""
    holds = REPRODUCED if difference.low > 0 else NOT_REPRODUCED
    return Claim(text, "above 0", format(difference, spec), holds, reading)
