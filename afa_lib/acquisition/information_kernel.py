"""The gain of each candidate cell, given the cells of its row that rank before it."""

import numpy as np

from afa_lib.clustering.compiled import kernel
from afa_lib.clustering.mixture_kernels import RANK

SHARPNESS = 0.25
PATIENCE = 0.7  # a row's next cell may prove needless once the one before it is known
GREEDY_STEPS = 4  # after these a row's order stays fixed, which keeps the work linear in the columns
SETTLED = 1e-7


@kernel
def marginal_gains(
    bounds: np.ndarray,
    columns: np.ndarray,
    prices: np.ndarray,
    lessons: np.ndarray,
    memberships: np.ndarray,
    factors: np.ndarray,
    spread: np.ndarray,
    centres: np.ndarray,
    noise: np.ndarray,
    loadings: np.ndarray,
    separation: np.ndarray,
) -> np.ndarray:
    """Row i owns the candidates `bounds[i]:bounds[i + 1]`. `factors` and `spread` are overwritten."""
    k = memberships.shape[1]
    gains, waiting = np.zeros(len(columns)), np.ones(len(columns), dtype=np.bool_)
    pairs, doubt, left = np.empty((k * k, 2), dtype=np.int64), np.empty(k * k), np.empty(k * k)
    predicted, link = np.empty(k), np.empty(RANK)
    for i in range(len(memberships)):
        n_pairs = 0
        for a in range(k):
            for b in range(a):
                pairs[n_pairs, 0], pairs[n_pairs, 1] = a, b
                doubt[n_pairs] = 2 * memberships[i, a] * memberships[i, b]
                n_pairs += doubt[n_pairs] > SETTLED
        ceiling, discount = np.inf, 1.0
        for step in range(bounds[i + 1] - bounds[i]):
            best = -1
            # The last turn of this loop goes over the best cell again, and takes it.
            for turn in range(bounds[i], bounds[i + 1] + 1):
                taken = turn == bounds[i + 1]
                cell = best if taken else turn
                if not waiting[cell]:
                    continue
                if taken or step < GREEDY_STEPS:
                    j = columns[cell]
                    variance = noise[j]
                    for p in range(RANK):
                        link[p] = 0.0
                        for q in range(RANK):
                            link[p] += spread[i, p, q] * loadings[j, q]
                        variance += link[p] * loadings[j, p]
                    for c in range(k):
                        predicted[c] = centres[j, c]
                        for p in range(RANK):
                            predicted[c] += loadings[j, p] * factors[i, c, p]
                    gain = lessons[cell]
                    for pair in range(n_pairs):
                        a, b = pairs[pair, 0], pairs[pair, 1]
                        distance = (predicted[a] - predicted[b]) ** 2 / variance + separation[j, a, b]
                        left[pair] = doubt[pair] * np.exp(-SHARPNESS * distance)
                        gain += doubt[pair] - left[pair]
                    gains[cell] = discount * gain
                if best < 0 or gains[cell] * prices[best] > gains[best] * prices[cell] * (1 + 1e-9):
                    best = cell
            waiting[best] = False
            if prices[best] > 0:  # so that a ranking by gain per price keeps this order
                gains[best] = min(gains[best], ceiling * prices[best])
                ceiling = 0.999 * gains[best] / prices[best]
            discount *= PATIENCE
            for pair in range(n_pairs):
                doubt[pair] = left[pair]
            # Condition the factors on the cell. Only differences between clusters count, so any value will do.
            for p in range(RANK):
                for c in range(k):
                    factors[i, c, p] -= link[p] * predicted[c] / variance
                for q in range(RANK):
                    spread[i, p, q] -= link[p] * link[q] / variance
    return gains
