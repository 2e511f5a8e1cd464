"""Fitting the mixture to scaled cells: find the clusters with a diagonal model, then refine them with factors."""

from typing import NamedTuple

import numpy as np

from afa_lib.clustering.metrics import matching_numbers
from afa_lib.clustering.mixture_kernels import RANK, Parameters, Posterior, expect, maximise

SETTLING_STEPS = 3
REFINING_STEPS = 15
CLEAR_LEAD = 1.0  # in standard errors


class Fit(NamedTuple):
    model: Parameters
    posterior: Posterior  # each row judged without its own part in the means
    n_iter: int


class Search(NamedTuple):
    """One table and the settings for fitting it."""

    cells: np.ndarray
    starts: np.ndarray
    n_clusters: int
    factored: bool
    max_iter: int
    tol: float

    def fit(self, held: np.ndarray | None, n_fresh: int, rng: np.random.Generator) -> Fit:
        """The best of some fresh starts. Memberships `held` from before stay unless it is clearly better."""
        fresh = (self.diagonal(self.seeds(rng)) for _ in range(n_fresh))
        best = max(fresh, key=lambda fit: fit.posterior.log_likelihood.sum())
        if held is not None:
            kept = self.diagonal(held)
            lead = best.posterior.log_likelihood - kept.posterior.log_likelihood
            if lead.mean() <= CLEAR_LEAD * lead.std() / np.sqrt(len(lead)) + 1e-9:
                best = kept
        return self.refine(best) if self.factored else best

    def diagonal(self, memberships: np.ndarray) -> Fit:
        n_iter, change = 0, np.inf
        while n_iter < self.max_iter and change > self.tol:
            model = maximise(self.cells, self.starts, memberships, None)
            posterior = expect(self.cells, model, memberships)
            change = np.abs(posterior.memberships - memberships).sum() / len(memberships)
            memberships, n_iter = posterior.memberships, n_iter + 1
        return Fit(model, posterior, n_iter)

    def refine(self, fit: Fit) -> Fit:
        """A few steps only: left to run, the factors take over the direction that parts the clusters."""
        loadings = np.random.default_rng(0).normal(scale=0.2, size=(self.cells.shape[1], RANK))
        model, memberships = fit.model._replace(loadings=loadings), fit.posterior.memberships
        for step in range(REFINING_STEPS):
            posterior = expect(self.cells, model, memberships)
            if step >= SETTLING_STEPS:
                memberships = posterior.memberships
            model = maximise(self.cells, self.starts, memberships, posterior)
        return Fit(model, posterior, fit.n_iter)

    def seeds(self, rng: np.random.Generator) -> np.ndarray:
        """Memberships that give each cluster one row, drawn as in k-means++."""
        memberships = np.zeros((len(self.cells), self.n_clusters))
        rows = rng.choice(len(self.cells), self.n_clusters, replace=False)
        memberships[rows, range(self.n_clusters)] = 1
        return expect(self.cells, maximise(self.cells, self.starts, memberships, None)).memberships


def renumbered(fit: Fit, previous: np.ndarray) -> Fit:
    """The same fit, its clusters numbered so that most rows keep their `previous` number."""
    model, posterior = fit.model, fit.posterior
    order = np.argsort(
        matching_numbers(posterior.memberships.argmax(axis=1), previous, model.counts.shape[1])
    )
    return Fit(
        model._replace(counts=model.counts.take(order, 1), means=model.means.take(order, 1)),
        posterior._replace(
            memberships=posterior.memberships.take(order, 1), factors=posterior.factors.take(order, 1)
        ),
        fit.n_iter,
    )
