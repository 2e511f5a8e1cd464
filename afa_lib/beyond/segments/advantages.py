"""What in a payoff bears on a decision."""

import numpy as np

from afa_lib.utility import decisions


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


def segment_actions(labels: np.ndarray, n_segments: int, payoff: np.ndarray, one_to_one: bool) -> np.ndarray:
    """The action that earns most in each segment."""
    totals = np.eye(n_segments)[labels].T @ payoff
    return decisions.one_to_one(totals) if one_to_one else decisions.best_action(totals)


def useful_actions(payoff: np.ndarray, most: int) -> np.ndarray:
    """Up to `most` actions, each adding the most to what those before it can earn, and then the hedges."""
    ranked = np.argsort(-payoff.sum(axis=0), kind="stable")
    actions = [ranked[0]]
    while len(actions) < most:
        added = np.maximum(payoff - payoff[:, actions].max(axis=1, keepdims=True), 0).sum(axis=0)
        # A hedge is best for no row in hindsight, yet may be best for a segment of mixed rows.
        hedges = [action for action in ranked if (payoff[:, [action]] > payoff[:, actions]).any(axis=0).all()]
        if not hedges:
            break
        actions.append(added.argmax() if added.any() else hedges[0])
    return np.array(actions)
