"""The chance that a row keeps its cluster once every gap is filled and the model is fitted again.

A membership probability is not that chance. It takes the clusters themselves for certain, and stays below 1
for a complete row between two clusters, which has nothing left to learn.
"""

import numpy as np

from afa_lib.clustering.mixture_fit import WARM_LEAD, Search, renumbered
from afa_lib.clustering.mixture_kernels import RANK, Parameters, Posterior, expect

N_FUTURES = 48
SMALL_TABLE = 10_000  # cells; a larger one spreads its futures over fewer refits
N_RIVALS = 2
CATCHING_UP = 3.5  # standard errors that other clusters could make up, if every cell were still to come
TEMPER = 0.85  # real rows stray from their cluster more often than Gaussian ones


def keeping_chances(
    search: Search, model: Parameters, unseen: np.ndarray, share: float, rng: np.random.Generator
) -> np.ndarray:
    """Play the future many times: other clusters that the known cells allow, and other values in the gaps.

    The rows of `search` are a `share` of those behind `model`. A column that shows no spread is constant,
    unless it is still `unseen`; it is then imagined to be like one of the others.
    """
    cells = search.cells
    telling = ~np.isnan(cells).all(axis=0)
    gaps, imagined = np.isnan(cells) & (telling | unseen), np.flatnonzero(unseen & ~telling)
    if not gaps.any():
        return np.ones(len(cells))
    if not telling.any():
        return np.full(len(cells), 1 / search.n_clusters)
    held = expect(cells, model).memberships
    labels, kept = held.argmax(axis=1), np.zeros(len(cells))
    # The missing cells alone would move a mean by gaps.mean(); cells bought for being hard move it further.
    variance = 1.5 * gaps.mean() * share
    lead = WARM_LEAD - CATCHING_UP * gaps.mean()
    n_worlds = 16 if cells.size <= SMALL_TABLE else 6
    for _ in range(n_worlds):
        world = search._replace(weights=rng.gamma(1 / variance, variance, size=(len(cells), 1)))
        other = renumbered(world.refine(world.best(held, lead, N_RIVALS, rng)), cells, labels)
        columns = np.arange(cells.shape[1])
        columns[imagined] = rng.choice(np.flatnonzero(telling), len(imagined))
        other = _of_columns(other, columns)
        posterior = expect(cells, other)
        for _ in range(N_FUTURES // n_worlds):
            completed = np.where(gaps, _draw(other, posterior, rng), cells)
            kept += expect(completed, other).memberships.argmax(axis=1) == labels
    return kept / N_FUTURES


def extend(chances: np.ndarray, rows: np.ndarray, doubt: np.ndarray, known_share: np.ndarray) -> np.ndarray:
    """For every row 1 − doubt, corrected as for those sampled `rows` that are as doubtful and as complete."""
    completeness = np.ceil(4 * known_share).astype(int) + (known_share == 1)
    groups = 6 * (12 * np.sqrt(doubt)).astype(int) + completeness
    sizes = np.bincount(groups[rows], minlength=groups.max() + 1)
    corrections = np.bincount(groups[rows], chances - (1 - doubt[rows]), len(sizes)) / np.maximum(sizes, 1)
    return np.clip(1 - doubt + corrections[groups], 0, 1)


def _of_columns(model: Parameters, columns: np.ndarray) -> Parameters:
    lines = np.concatenate([np.arange(model.starts[j], model.starts[j + 1]) for j in columns])
    return model._replace(
        starts=np.concatenate([[0], np.cumsum(np.diff(model.starts)[columns])]),
        counts=model.counts[columns],
        means=model.means[lines],
        overall=model.overall[lines],
        noise=model.noise[columns],
        loadings=model.loadings[columns] if len(model.loadings) else model.loadings,
    )


def _draw(model: Parameters, posterior: Posterior, rng: np.random.Generator) -> np.ndarray:
    """A whole table drawn from the model, given each row's known cells."""
    n, d = len(posterior.memberships), len(model.noise)
    clusters = _choose(posterior.memberships**TEMPER, rng)
    drawn = model.means[model.starts[:-1]].T[clusters] + np.sqrt(model.noise) * rng.standard_normal((n, d))
    if len(model.loadings):
        shake = np.einsum("ipq,iq->ip", np.linalg.cholesky(posterior.spread), rng.standard_normal((n, RANK)))
        drawn += np.einsum("ip,jp->ij", posterior.factors[np.arange(n), clusters] + shake, model.loadings)
    for j in np.flatnonzero(np.diff(model.starts) > 1):
        drawn[:, j] = _choose(model.means[model.starts[j] : model.starts[j + 1]].T[clusters], rng)
    return drawn


def _choose(weights: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    passed = weights.cumsum(axis=1)
    return (passed < passed[:, -1:] * rng.random((len(weights), 1))).sum(axis=1)
