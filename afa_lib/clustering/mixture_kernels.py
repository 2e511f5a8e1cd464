"""The two steps of EM, over known cells only.

Given its cluster c, a row's numbers are means[c] + loadings · u + noise, where u holds `RANK` standard normal
factors. Its categories are drawn independently, with the chances in means[c].
"""

from typing import NamedTuple

import numpy as np

from afa_lib.clustering.compiled import kernel

RANK = 4
# Priors, each counted in imaginary rows.
MEAN_PRIOR = 0.5
NOISE_PRIOR = 4.0
LOADING_PRIOR = 12.0
CATEGORY_PRIOR = 2.0
CATEGORY_BLUR = 0.05  # however many rows there are, no single category may decide the clusters,
EVEN_SHARES = 0.35  # nor may a cluster shrink to a handful of odd rows
# Correlated numbers repeat their evidence in a diagonal model, and would outvote the categories.
CATEGORY_WEIGHT = 1.15


class Parameters(NamedTuple):
    starts: np.ndarray  # column j owns the lines starts[j]:starts[j + 1] of `means`
    shares: np.ndarray  # per cluster
    counts: np.ndarray  # columns × clusters: the known cells behind each mean
    means: np.ndarray  # lines × clusters: a number's mean or a category's chance
    overall: np.ndarray  # per line: a category's chance in the whole table
    noise: np.ndarray  # per column: the variance that clusters and factors leave
    loadings: np.ndarray  # columns × RANK; no lines at all in a diagonal model


class Posterior(NamedTuple):
    memberships: np.ndarray  # rows × clusters
    factors: np.ndarray  # rows × clusters × RANK: the mean of u; no rows in a diagonal model
    spread: np.ndarray  # rows × RANK × RANK: the covariance of u
    log_likelihood: np.ndarray  # per row


def usual_emphasis(starts: np.ndarray) -> np.ndarray:
    return np.where(starts[1:] - starts[:-1] > 1, CATEGORY_WEIGHT, 1.0)


def expect(
    cells: np.ndarray,
    model: Parameters,
    own: np.ndarray | None = None,
    emphasis: np.ndarray | None = None,
) -> Posterior:
    """What each row's known cells say of its cluster and its factors.

    `own` holds the weights with which these rows went into `model`. Each is then judged by the means of the
    other rows, since a mean of few cells would otherwise hold on to whichever rows it began with.
    `emphasis` is the power to which each column's likelihood is raised.
    """
    n, k = len(cells), model.counts.shape[1]
    n_factored = n if len(model.loadings) else 0
    found = Posterior(
        np.empty((n, k)), np.empty((n_factored, k, RANK)), np.empty((n_factored, RANK, RANK)), np.empty(n)
    )
    if emphasis is None:
        emphasis = usual_emphasis(model.starts)
    _expect(cells, np.zeros((n, k)) if own is None else own, emphasis, *model, *found)
    return found


def maximise(
    cells: np.ndarray,
    starts: np.ndarray,
    weights: np.ndarray,
    given: Posterior | None,
    pooling: float,
    floor: float,
) -> Parameters:
    """The parameters for rows × clusters `weights`: with the factors of `given`, or diagonal for None.

    Each column's noise goes the share `pooling` of the way to the mean of all columns, and rises by `floor`.
    """
    d, k = cells.shape[1], weights.shape[1]
    factors, spread = (np.empty((0, k, RANK)), np.empty((0, RANK, RANK))) if given is None else given[1:3]
    loadings = np.zeros((d if len(factors) else 0, RANK))
    model = Parameters(
        starts,
        np.zeros(k),
        np.zeros((d, k)),
        np.zeros((starts[-1], k)),
        np.zeros(starts[-1]),
        np.ones(d),
        loadings,
    )
    _maximise(cells, weights, factors, spread, pooling, floor, *model)
    return model


@kernel
def _expect(
    cells: np.ndarray,
    own: np.ndarray,
    emphasis: np.ndarray,
    starts: np.ndarray,
    shares: np.ndarray,
    counts: np.ndarray,
    means: np.ndarray,
    overall: np.ndarray,
    noise: np.ndarray,
    loadings: np.ndarray,
    memberships: np.ndarray,
    factors: np.ndarray,
    spread: np.ndarray,
    log_likelihood: np.ndarray,
) -> None:
    d, k = counts.shape
    factored = len(loadings) > 0
    log_noise, precision, leverage = np.empty(d), np.empty(d), np.empty((d, k))
    for j in range(d):
        log_noise[j], precision[j] = emphasis[j] * np.log(2 * np.pi * noise[j]), emphasis[j] / noise[j]
        for c in range(k):
            leverage[j, c] = 1 / (counts[j, c] + MEAN_PRIOR)
    known = np.empty(d + 1, dtype=np.int64)
    misfit, chance, pull, inverse = np.empty(k), np.empty(k), np.empty((k, RANK)), np.empty((RANK, RANK))
    for i in range(len(cells)):
        n_known = 0
        for j in range(d):  # no branch on NaN: the processor could not predict it
            known[n_known] = j
            n_known += cells[i, j] == cells[i, j]
        for c in range(k):
            misfit[c] = 0.0
            for p in range(RANK):
                pull[c, p] = 0.0
        for p in range(RANK):
            for q in range(RANK):
                inverse[p, q] = p == q
        log_volume = 0.0
        for place in range(n_known):
            j = known[place]
            value, line = cells[i, j], starts[j]
            if starts[j + 1] - line > 1:
                line += int(value)
                for c in range(k):
                    prior = CATEGORY_PRIOR + CATEGORY_BLUR * counts[j, c]
                    seen = max(means[line, c] * (counts[j, c] + prior) - own[i, c], prior * overall[line])
                    misfit[c] -= 2 * emphasis[j] * np.log(seen / (counts[j, c] + prior - own[i, c]))
                continue
            log_volume += log_noise[j]
            for c in range(k):
                error = (value - means[line, c]) / (1 - own[i, c] * leverage[j, c])
                weighted = error * precision[j]
                misfit[c] += error * weighted
                if factored:
                    for p in range(RANK):
                        pull[c, p] += weighted * loadings[j, p]
            if factored:
                for p in range(RANK):
                    weighted = loadings[j, p] * precision[j]
                    for q in range(RANK):
                        inverse[p, q] += weighted * loadings[j, q]
        if factored:  # Woodbury's identity
            log_volume += np.log(_invert(inverse))
            for p in range(RANK):
                for q in range(RANK):
                    spread[i, p, q] = inverse[p, q]
            for c in range(k):
                for p in range(RANK):
                    factor = 0.0
                    for q in range(RANK):
                        factor += inverse[p, q] * pull[c, q]
                    factors[i, c, p] = factor
                    misfit[c] -= factor * pull[c, p]
        least, total = np.inf, 0.0
        for c in range(k):
            least = min(least, misfit[c])
        for c in range(k):
            chance[c] = shares[c] * np.exp(max(0.5 * (least - misfit[c]), -100.0))  # subnormals are slow
            total += chance[c]
        for c in range(k):
            memberships[i, c] = chance[c] / total
        log_likelihood[i] = np.log(total) - 0.5 * (least + log_volume)


@kernel
def _maximise(
    cells: np.ndarray,
    weights: np.ndarray,
    factors: np.ndarray,
    spread: np.ndarray,
    pooling: float,
    floor: float,
    starts: np.ndarray,
    shares: np.ndarray,
    counts: np.ndarray,
    means: np.ndarray,
    overall: np.ndarray,
    noise: np.ndarray,
    loadings: np.ndarray,
) -> None:
    """Each column is a ridge regression of its known cells on the rows' clusters and factors."""
    d, k = counts.shape
    factored = len(loadings) > 0
    # Lines 0 to k − 1 of `moments` sum weight · u by cluster; the others sum u u'.
    size = (k + RANK) * RANK
    flat, of_row = np.zeros((d, size)), np.zeros(size)
    squares, with_value, mean_factor = np.zeros(d), np.zeros((d, RANK)), np.zeros(RANK)
    known, total = np.empty(d + 1, dtype=np.int64), 0.0
    for i in range(len(cells)):
        n_known, weight = 0, 0.0
        for j in range(d):
            known[n_known] = j
            n_known += cells[i, j] == cells[i, j]
        for c in range(k):
            weight += weights[i, c]
            shares[c] += weights[i, c]
        total += weight
        if factored:
            for p in range(RANK):
                mean_factor[p] = 0.0
                for q in range(RANK):
                    of_row[(k + p) * RANK + q] = weight * spread[i, p, q]
            for c in range(k):
                for p in range(RANK):
                    part = weights[i, c] * factors[i, c, p]
                    of_row[c * RANK + p] = part
                    mean_factor[p] += part
                    for q in range(RANK):
                        of_row[(k + p) * RANK + q] += part * factors[i, c, q]
        for place in range(n_known):
            j = known[place]
            value, line = cells[i, j], starts[j]
            if starts[j + 1] - line > 1:
                value, line = 1.0, line + int(value)
            for c in range(k):
                counts[j, c] += weights[i, c]
                means[line, c] += weights[i, c] * value
            squares[j] += weight * value * value
            if factored:
                for p in range(size):
                    flat[j, p] += of_row[p]
                for p in range(RANK):
                    with_value[j, p] += value * mean_factor[p]

    for c in range(k):
        shares[c] = (1 - EVEN_SHARES) * (shares[c] + 1) / (total + k) + EVEN_SHARES / k
    moments = flat.reshape((d, k + RANK, RANK))
    system, target, slope = np.empty((RANK, RANK)), np.empty(RANK), np.zeros(RANK)
    pooled = n_pooled = 0.0
    for j in range(d):
        line, n_levels, n_cells = starts[j], starts[j + 1] - starts[j], 0.0
        for c in range(k):
            n_cells += counts[j, c]
        if n_levels > 1:
            for level in range(line, line + n_levels):
                overall[level] = 1 / n_levels / (n_cells + 1)
                for c in range(k):
                    overall[level] += means[level, c] / (n_cells + 1)
                for c in range(k):
                    prior = CATEGORY_PRIOR + CATEGORY_BLUR * counts[j, c]
                    means[level, c] = (means[level, c] + prior * overall[level]) / (counts[j, c] + prior)
            continue
        if n_cells == 0:
            continue
        residual = squares[j]
        if factored:
            for p in range(RANK):
                target[p] = with_value[j, p]
                for q in range(RANK):
                    system[p, q] = moments[j, k + p, q] + LOADING_PRIOR * (p == q)
                for c in range(k):
                    part = moments[j, c, p] / (counts[j, c] + MEAN_PRIOR)
                    target[p] -= part * means[line, c]
                    for q in range(RANK):
                        system[p, q] -= part * moments[j, c, q]
            _invert(system)
            for p in range(RANK):
                slope[p] = 0.0
                for q in range(RANK):
                    slope[p] += system[p, q] * target[q]
                loadings[j, p] = slope[p]
            for p in range(RANK):
                residual -= 2 * slope[p] * with_value[j, p]
                for q in range(RANK):
                    residual += slope[p] * slope[q] * moments[j, k + p, q]
        freedom = n_cells
        for c in range(k):
            left = means[line, c]
            for p in range(RANK):
                left -= slope[p] * moments[j, c, p]
            means[line, c] = left / (counts[j, c] + MEAN_PRIOR)
            residual += means[line, c] * (means[line, c] * counts[j, c] - 2 * left)
            freedom -= counts[j, c] / (counts[j, c] + MEAN_PRIOR)
        noise[j] = (max(residual, 0.0) + 0.5 * NOISE_PRIOR) / (max(freedom, 0.0) + NOISE_PRIOR)
        pooled, n_pooled = pooled + noise[j], n_pooled + 1
    for j in range(d):
        if starts[j + 1] - starts[j] == 1 and squares[j] > 0:
            noise[j] += pooling * (pooled / n_pooled - noise[j]) + floor


@kernel
def _invert(matrix: np.ndarray) -> float:
    """Invert a positive definite RANK × RANK matrix in place and return its former determinant.

    LAPACK takes longer to call than this takes to run.
    """
    determinant = 1.0
    for p in range(RANK):
        determinant *= matrix[p, p]
        scale, matrix[p, p] = 1 / matrix[p, p], 1.0
        for q in range(RANK):
            matrix[p, q] *= scale
        for other in range(RANK):
            if other != p:
                multiple, matrix[other, p] = matrix[other, p], 0.0
                for q in range(RANK):
                    matrix[other, q] -= multiple * matrix[p, q]
    return determinant
