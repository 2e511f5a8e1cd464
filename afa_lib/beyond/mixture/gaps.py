"""What the pattern of gaps shows: that being a gap goes with the clusters, or that gaps come in a block."""

import numpy as np
from scipy.special import xlogy

from afa_lib.beyond.mixture.em import Parameters, Priors

BLOCK_GAPS = 0.25  # a column with a greater share of gaps may be part of a block
ALL_OR_NONE = 0.9  # the share of rows that have nearly all of a block or nearly none, if it is one
SKIPPED_TOGETHER = 0.5  # the correlation from which two columns' gaps count as one piece of evidence


def telling_gaps(gaps: np.ndarray, memberships: np.ndarray) -> np.ndarray:
    """The columns whose share of gaps differs between the clusters by more than BIC allows for chance."""
    n, k = memberships.shape
    sizes = memberships.sum(axis=0) + 1e-9
    gaps = gaps.astype(float)
    rates = np.einsum("ij,ic->jc", gaps, memberships) / sizes

    def log_likelihood(rate: np.ndarray) -> np.ndarray:
        return xlogy(rate, rate) + xlogy(1 - rate, 1 - rate)

    evidence = 2 * ((sizes * log_likelihood(rates)).sum(axis=1) - n * log_likelihood(gaps.mean(axis=0)))
    found = np.flatnonzero(evidence > max(k - 1, 1) * np.log(n))
    residuals = gaps[:, found] - np.einsum("ic,jc->ij", memberships, rates[found])
    residuals /= np.sqrt((residuals**2).sum(axis=0) + 1e-9)
    kept: list[int] = []
    for j in np.argsort(-evidence[found], kind="stable"):
        if (np.abs(np.einsum("i,ij->j", residuals[:, j], residuals[:, kept])) < SKIPPED_TOGETHER).all():
            kept.append(j)
    return found[kept]


def panel_and_block(gaps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows (the panel) that have some columns (the block) which the other rows lack.

    The panel is empty where the gaps are scattered.
    """
    shares = gaps.mean(axis=0)
    block = (shares > BLOCK_GAPS) & (shares < 1)
    lacking = gaps[:, block].sum(axis=1) / max(block.sum(), 1)
    panel = lacking <= 1 / 4
    without = lacking >= 3 / 4
    is_block = block.any() & (np.mean(panel | without) >= ALL_OR_NONE)
    return np.flatnonzero(panel & is_block), np.flatnonzero(block)


def with_gap_events(model: Parameters, priors: Priors, count: int) -> tuple[Parameters, Priors]:
    """The model with `count` further events "known or a gap", which favour no cluster as yet."""
    events = np.repeat(np.arange(count), 2) + priors.events.max(initial=-1) + 1
    chances = np.vstack([model.chances, np.full((2 * count, len(model.shares)), 0.5)])
    return model._replace(chances=chances), priors._replace(
        events=np.append(priors.events, events),
        weights=np.append(priors.weights, np.ones(2 * count)),
        pseudo_counts=np.append(priors.pseudo_counts, np.ones(2 * count)),
    )
