"""Fitting the mixture to scaled cells: a diagonal model finds the clusters, and factors refine them."""

from functools import cache
from typing import NamedTuple

import numpy as np

from afa_lib.clustering.compiled import kernel
from afa_lib.clustering.metrics import matching_numbers
from afa_lib.clustering.mixture_kernels import RANK, Parameters, expect, maximise, usual_emphasis

SETTLING_STEPS = 6  # the factors first learn the spread within the clusters as they are
REFINING_STEPS = 15
# By how many standard errors other clusters must fit better to replace the last ones.
# Clusters given as `start` have been seen, and perhaps acted on, so they give way less readily.
WARM_LEAD, START_LEAD = 0.25, 2.5
LOYALTY = 0.4  # the part of a row that stays with its anchor
# Pooling and floor of the noise. Without them, EM locks on to any column with a few distinct values.
# The more the clusters may still move, the more of both it takes.
SEARCHING, REFINING, LAST_STEP = (0.45, 0.05), (0.05, 0.02), (0.0, 0.01)


class Fit(NamedTuple):
    """Memberships and likelihoods judge each row without its own part in the means."""

    model: Parameters
    memberships: np.ndarray
    log_likelihood: np.ndarray
    n_iter: int


class Search(NamedTuple):
    """One table and the settings for fitting it."""

    cells: np.ndarray
    starts: np.ndarray
    n_clusters: int
    factored: bool
    max_iter: int
    tol: float
    weights: np.ndarray | None = None  # rows × 1
    anchors: np.ndarray | None = None  # rows × clusters: memberships to stay near; a line of zeros for none
    caution: tuple[float, float] = SEARCHING

    def best(self, held: np.ndarray | None, lead: float, n_starts: int, rng: np.random.Generator) -> Fit:
        """The best diagonal fit. Memberships `held` from before yield only to a `lead` in standard errors."""
        kept = None if held is None else self.diagonal(held)
        best = kept
        for attempt in range(n_starts):
            if best is not None and attempt % 2 and self.n_clusters > 2:
                fit = self.diagonal(self._relocated(best.memberships, rng))
            else:
                fit = self.diagonal(self._seeded(self.cells, self.n_clusters, rng))
            if best is None or self.leads(fit, best, lead if best is kept else 0):
                best = fit
        assert best is not None
        return best

    def diagonal(self, memberships: np.ndarray) -> Fit:
        emphasis = self._emphasis()
        n_iter, last, score = 0, -np.inf, 0.0
        while n_iter < self.max_iter and (n_iter < 2 or abs(score - last) > self.tol):
            own = self._own(memberships)
            model = maximise(self.cells, self.starts, own, None, *self.caution)
            posterior = expect(self.cells, model, own, emphasis)
            last, score = score, self._weighted(posterior.log_likelihood[:, None]).sum() / len(own)
            memberships, n_iter = posterior.memberships, n_iter + 1
        return Fit(model, memberships, posterior.log_likelihood, n_iter)

    def refine(self, fit: Fit) -> Parameters:
        """A few steps only: left to run, the factors take over the direction that parts the clusters."""
        own = self._own(fit.memberships)
        if not self.factored or (np.diff(self.starts) > 1).all():
            return maximise(self.cells, self.starts, own, None, *LAST_STEP)
        model = fit.model._replace(loadings=_first_loadings(self.cells.shape[1]))
        for step in range(REFINING_STEPS):
            posterior = expect(self.cells, model, own)
            if step >= SETTLING_STEPS:
                own = self._own(posterior.memberships)
            model = maximise(self.cells, self.starts, own, posterior, *REFINING)
        return model

    def _emphasis(self) -> np.ndarray:
        """The fullest column counts for no more than the next fullest, within limits.

        A policy may buy all of one column, which would then outvote every other grouping for good.
        """
        counts = np.count_nonzero(self.cells == self.cells, axis=0) + 1
        return usual_emphasis(self.starts) * np.clip(np.sort(counts)[-2:][0] / counts, 0.25, 1)

    def _own(self, memberships: np.ndarray) -> np.ndarray:
        """The weight with which each row goes into each cluster."""
        if self.anchors is not None:
            pull = self.anchors - memberships * self.anchors.sum(axis=1, keepdims=True)
            memberships = memberships + LOYALTY * pull
        return self._weighted(memberships)

    def _weighted(self, per_row: np.ndarray) -> np.ndarray:
        return per_row if self.weights is None else per_row * self.weights

    def leads(self, fit: Fit, other: Fit, margin: float) -> bool:
        """Whether `fit` is likelier than `other` by `margin` standard errors."""
        lead = self._weighted((fit.log_likelihood - other.log_likelihood)[:, None])
        return bool(lead.mean() > margin * lead.std() / np.sqrt(len(lead)) + 1e-9)

    def _seeded(self, cells: np.ndarray, k: int, rng: np.random.Generator) -> np.ndarray:
        """Memberships around k rows that lie apart, drawn as in k-means++."""
        tries = rng.random((k, 2 + int(np.log(k))))
        distances = _seed_distances(cells, self.starts, tries)
        closeness = np.exp(np.maximum(0.5 * (distances.min(axis=1, keepdims=True) - distances), -100))
        return closeness / closeness.sum(axis=1, keepdims=True)

    def _relocated(self, memberships: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Dissolve a small or blurred cluster and split a large one, which EM alone never does."""
        spare = np.argmin((memberships**2).sum(axis=0) * rng.exponential(size=self.n_clusters) ** 0.5)
        moved = memberships.copy()
        moved[:, spare] = 0
        moved /= moved.sum(axis=1, keepdims=True)
        large = np.argmax(moved.sum(axis=0) * rng.exponential(size=self.n_clusters) ** 0.5)
        members = np.flatnonzero(moved[:, large] >= 0.5 * moved[:, large].max())
        halves = self._seeded(self.cells[members], 2, rng)
        moved[members[:, None], [spare, large]] = moved[members, large, None] * halves
        return moved


def renumbered(model: Parameters, cells: np.ndarray, previous: np.ndarray) -> Parameters:
    """The same model, its clusters numbered so that most rows keep their `previous` number."""
    labels = expect(cells, model).memberships.argmax(axis=1)
    order = np.argsort(matching_numbers(labels, previous, len(model.shares)))
    return model._replace(
        shares=model.shares[order], counts=model.counts.take(order, 1), means=model.means.take(order, 1)
    )


@cache
def _first_loadings(n_columns: int) -> np.ndarray:
    """Always the same, so that the same clusters are always refined in the same way."""
    return np.random.default_rng(0).normal(scale=0.2, size=(n_columns, RANK))


@kernel
def _seed_distances(cells: np.ndarray, starts: np.ndarray, tries: np.ndarray) -> np.ndarray:
    """Squared distances to one seed per line of `tries`: the best of the rows that those numbers draw."""
    n, d = cells.shape
    distances, least, tried = np.empty((n, len(tries))), np.ones(n), np.empty(n)
    for c in range(len(tries)):
        total, lowest = 0.0, np.inf
        for i in range(n):
            total += least[i]
        for draw in tries[c]:
            seed, passed = 0, least[0]
            while seed < n - 1 and passed < draw * total:
                seed += 1
                passed += least[seed]
            left = 0.0
            for i in range(n):
                tried[i] = 0.0
                for j in range(d):
                    value, centre = cells[i, j], cells[seed, j]
                    if starts[j + 1] - starts[j] > 1:
                        square = 2.0 * (value != centre) if centre == centre else 1.0
                    else:
                        square = (value - centre) ** 2 if centre == centre else value * value + 0.5
                    tried[i] += square if value == value else 0.0
                left += min(tried[i], least[i])
            if left < lowest:
                lowest = left
                for i in range(n):
                    distances[i, c] = tried[i]
            if c == 0:
                break
        for i in range(n):
            least[i] = min(least[i], distances[i, c]) if c else distances[i, c]
    return distances
