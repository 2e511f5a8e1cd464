"""What in a payoff bears on a decision, and what is asked of the segments."""

from typing import NamedTuple

import numpy as np

from afa_lib.utility import decisions


class Shape(NamedTuple):
    """What is asked of the segments, besides their payoff."""

    n_segments: int  # at most
    one_to_one: bool
    least_rows: int = 1  # of a segment


def advantages(payoff: np.ndarray) -> np.ndarray:
    """Each payoff less its row's mean. Only these differences bear on a decision."""
    return payoff - payoff.mean(axis=-1, keepdims=True)


def winsorised(payoff: np.ndarray) -> np.ndarray:
    """The payoff with up to four outlying rows scaled down, to ten times the fifth largest stake.

    A row's stake is the difference between its best and its worst payoff.
    """
    stakes = np.ptp(payoff, axis=1, keepdims=True)
    if not stakes.any():
        return payoff
    cap = 10 * np.sort(stakes[stakes > 0])[-5:][0]
    return payoff * (cap / np.maximum(stakes, cap))


def segment_actions(totals: np.ndarray, one_to_one: bool) -> np.ndarray:
    """The action of each segment, from the segments × actions table of total payoffs."""
    if one_to_one:
        return decisions.one_to_one(totals)
    return decisions.best_action(totals)
