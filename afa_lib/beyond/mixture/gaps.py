"""What being a gap says of a row's cluster: a pattern-mixture model, where the table shows it."""

import numpy as np
from scipy.special import xlogy

from afa_lib.beyond.mixture.em import KnownCells, Parameters

SKIPPED_TOGETHER = 0.5  # the correlation from which two columns' gaps count as one piece of evidence


def telling_gaps(gaps: np.ndarray, memberships: np.ndarray) -> np.ndarray:
    """The columns whose share of gaps differs between the clusters by more than BIC allows for chance."""
    (n, k), sizes = memberships.shape, memberships.sum(axis=0) + 1e-9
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


def with_events(cells: KnownCells, events: np.ndarray) -> KnownCells:
    return cells._replace(events=np.ascontiguousarray(np.hstack([cells.events, events]), dtype=np.int8))


def with_even_chances(model: Parameters, n_events: int) -> Parameters:
    return model._replace(chances=np.vstack([model.chances, np.full((n_events, len(model.shares)), 0.5)]))
