"""The compiled loops of the information policy."""

import numpy as np

from afa_lib.clustering.compiled import kernel
from afa_lib.clustering.mixture_kernels import RANK

SHARPNESS = 0.25
PATIENCE = 0.6  # a row's next cell may prove needless once the ones before it are known
GREEDY_STEPS = 4  # after these a row's order stays fixed, which keeps the work linear in the columns
SETTLED = 1e-7
TWINS = 0.05  # a column is another's twin when that one leaves less than this share of it unexplained


@kernel
def marginal_gains(
    bounds: np.ndarray,
    columns: np.ndarray,
    prices: np.ndarray,
    lessons: np.ndarray,
    novelty: np.ndarray,
    twins: np.ndarray,
    memberships: np.ndarray,
    factors: np.ndarray,
    spread: np.ndarray,
    centres: np.ndarray,
    noise: np.ndarray,
    loadings: np.ndarray,
    separation: np.ndarray,
) -> np.ndarray:
    """Each candidate's gain, given the cells of its row that rank before it.

    Row i owns the candidates `bounds[i]:bounds[i + 1]`. `novelty`, `factors` and `spread` are overwritten.
    """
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
        ceiling = np.inf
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
                        left[pair] = doubt[pair] * np.exp(-SHARPNESS * distance * novelty[cell])
                        gain += doubt[pair] - left[pair]
                    gains[cell] = gain * novelty[cell] * PATIENCE ** min(step, 2)
                if best < 0 or gains[cell] * prices[best] > gains[best] * prices[cell] * (1 + 1e-9):
                    best = cell
            waiting[best] = False
            if prices[best] > 0:  # so that a ranking by gain per price keeps this order
                gains[best] = min(gains[best], ceiling * prices[best])
                ceiling = 0.999 * gains[best] / prices[best]
            for cell in range(bounds[i], bounds[i + 1]):
                if twins[j, columns[cell]] < novelty[cell]:
                    novelty[cell] = twins[j, columns[cell]]
                    gains[cell] *= novelty[cell] if waiting[cell] else 1.0
            for pair in range(n_pairs):
                doubt[pair] = left[pair]
            # Condition the factors on the cell. Only differences between clusters count: any value will do.
            for p in range(RANK):
                for c in range(k):
                    factors[i, c, p] -= link[p] * predicted[c] / variance
                for q in range(RANK):
                    spread[i, p, q] -= link[p] * link[q] / variance
    return gains


@kernel
def column_lessons(
    places: np.ndarray,
    columns: np.ndarray,
    memberships: np.ndarray,
    counts: np.ndarray,
    doubt: np.ndarray,
    balance: float,
    usual_share: float,
    sizes: np.ndarray,
) -> np.ndarray:
    """What each cell in turn does for all rows, once those before it are counted. `counts` is overwritten.

    It sharpens a mean, whose variance of 1/n falls by about 1/n², and it lessens a cluster's neglect of
    the column: how far its known share lags behind the usual one.
    """
    gains = np.zeros(len(columns))
    for cell in range(len(columns)):
        for c in range(len(doubt)):
            membership, count = memberships[places[cell], c], counts[columns[cell], c]
            neglect = max(usual_share - count / sizes[c], 0.0)
            gains[cell] += membership * (doubt[c] / (count + 1) ** 2 + balance * neglect**2)
            counts[columns[cell], c] += membership
    return gains


@kernel
def twin_novelty(by_column: np.ndarray, n_levels: np.ndarray) -> np.ndarray:
    """Entry (a, b) is 1 unless column b is nearly a copy of column a, and falls to 0 for a sure copy.

    A few factors cannot hold every pair of copies, and they hold no categories at all.
    """
    d, n = by_column.shape
    novelty, rows = np.ones((d, d)), np.empty(n + 1, dtype=np.int64)
    for a in range(d):
        n_rows = 0
        for i in range(n):
            rows[n_rows] = i
            n_rows += by_column[a, i] == by_column[a, i]
        for b in range(d):
            if min(n_levels[a], n_levels[b]) > 2 and a != b:
                novelty[a, b] = _new_in_categories(by_column[a], by_column[b], n_levels[a], n_levels[b])
            elif max(n_levels[a], n_levels[b]) <= 2 and a < b:
                novelty[a, b] = novelty[b, a] = _new_in_numbers(by_column[a], by_column[b], rows[:n_rows])
    return novelty


@kernel
def _new_in_numbers(a: np.ndarray, b: np.ndarray, rows: np.ndarray) -> float:
    n, unexplained = 0, 1.0
    mean_a = mean_b = aa = ab = bb = 0.0
    for i in rows:
        if b[i] == b[i]:
            n += 1
            step_a, step_b = a[i] - mean_a, b[i] - mean_b
            mean_a, mean_b = mean_a + step_a / n, mean_b + step_b / n
            aa, bb = aa + step_a * (a[i] - mean_a), bb + step_b * (b[i] - mean_b)
            ab += step_a * (b[i] - mean_b)
            unexplained = 1 - ab * ab / (aa * bb) if aa * bb > 0 else 1.0
            if n >= 16 and 0.5 < unexplained < 1:
                break
    return _novelty(unexplained, n - 2)


@kernel
def _new_in_categories(a: np.ndarray, b: np.ndarray, n_a: int, n_b: int) -> float:
    """Among pairs of rows that agree in `a`, how many differ in `b`, against all pairs."""
    both, of_a, of_b = np.zeros((n_a, n_b)), np.zeros(n_a), np.zeros(n_b)
    n = repeats = agree_both = agree_a = agree_b = 0.0
    for i in range(len(a)):
        if a[i] == a[i] and b[i] == b[i]:
            x, y = int(a[i]), int(b[i])
            agree_both, agree_a, agree_b = agree_both + both[x, y], agree_a + of_a[x], agree_b + of_b[y]
            n, repeats = n + 1, repeats + (of_a[x] > 0)
            both[x, y], of_a[x], of_b[y] = both[x, y] + 1, of_a[x] + 1, of_b[y] + 1
    if repeats == 0 or agree_b == n * (n - 1) / 2:
        return 1.0
    return _novelty((1 - agree_both / agree_a) / (1 - agree_b / (n * (n - 1) / 2)), int(repeats))


@kernel
def _novelty(unexplained: float, n_witnesses: int) -> float:
    """A few rows can agree by chance."""
    return min(max(unexplained, 0.0) / TWINS + 0.7 ** max(n_witnesses - 2, 0), 1.0)
