"""Drawing a table's gaps at random, given its known cells."""

import math
from typing import NamedTuple, Self

import numpy as np

from afa_lib.beyond.mixture.distribution import Distribution
from afa_lib.beyond.mixture.fitting import Sample, fit_mixture
from afa_lib.beyond.mixture.scale import dense
from afa_lib.beyond.mixture.search import SearchSettings

# Of the rows. With all, more runs were too sure; with three quarters or a bootstrap, most were too doubtful.
SUBSAMPLE = 0.9
ROUGH_TOL = 1e-2  # draws need no polished fit


class Imputer(NamedTuple):
    """Draws gaps from a finer mixture, which is fitted to a random part of the rows.

    The model's own draws would only confirm its clusters. The further clusters keep what it overlooks, and
    the choice of rows lets imputers differ where the known cells leave room.
    """

    distribution: Distribution
    shown: np.ndarray  # the sample's codes, each column sorted
    sources: np.ndarray  # per column, the one whose draws it gets

    @classmethod
    def fit(cls, sample: Sample, settings: SearchSettings, rng: np.random.Generator) -> Self:
        codes, gaps, n_categories = sample
        n_rows, n_columns = codes.shape
        rows = np.sort(rng.permutation(n_rows)[: math.ceil(SUBSAMPLE * n_rows)])
        finer = settings._replace(k=min(2 * settings.k + 4, n_rows // 5 + 1), n_starts=1, tol=ROUGH_TOL)
        subsample = Sample(codes[rows], gaps[rows], n_categories)
        fitted = fit_mixture(subsample, finer, np.random.RandomState(rng.bit_generator))
        return cls(fitted.distribution, np.sort(codes, axis=0), np.arange(n_columns))

    def complete(self, codes: np.ndarray, gaps: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """The rows with their gaps drawn. Each gets a value that its column has shown."""
        scale, model, _, _ = self.distribution
        clusters, points = self._draw_coordinates(codes, gaps, rng)
        middles = np.count_nonzero(~np.isnan(self.shown), axis=0) // 2
        drawn = np.tile(self.shown[middles, np.arange(len(middles))], (len(codes), 1))  # for constant columns
        shown_points = dense(scale.cells(self.shown), model.transforms)
        for column, shown, wanted in zip(scale.columns, shown_points.T, points.T, strict=True):
            known = ~np.isnan(shown)
            midpoints = (shown[known][:-1] + shown[known][1:]) / 2
            drawn[:, column] = self.shown[known, column][np.searchsorted(midpoints, wanted)]
        for column, is_hurdle, chances in scale.events(model.chances):
            outcomes = _choose(chances.T[clusters], rng)
            drawn[:, column] = outcomes * drawn[:, column] if is_hurdle else outcomes
        imagined = self.sources != np.arange(len(self.sources))
        return np.where(np.isnan(codes) | imagined, drawn[:, self.sources], codes)

    def _draw_coordinates(
        self, codes: np.ndarray, gaps: np.ndarray, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each row's cluster, given its known cells; then its factors; and from those all its coordinates."""
        _, model, priors, _ = self.distribution
        posterior = self.distribution.posterior(codes, gaps)
        clusters = _choose(posterior.memberships, rng)
        widths = np.sqrt(model.scales[clusters, None])
        factors = posterior.factors[np.arange(len(codes)), clusters]
        roots = np.linalg.cholesky(posterior.covariance)
        factors += widths * np.einsum("ipq,iq->ip", roots, rng.standard_normal(factors.shape))
        points = model.means.T[clusters] + np.einsum("ip,jp->ij", factors, model.loadings)
        # Jitter is part of the fitted noise, but not of a recorded value.
        spreads = widths * np.sqrt(np.maximum(model.noise - priors.jitter, 0))
        return clusters, points + spreads * rng.standard_t(priors.constants.freedom, points.shape)


def _choose(weights: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """One position for each row, drawn by its weights."""
    passed = weights.cumsum(axis=1)
    return (passed < passed[:, -1:] * rng.random((len(weights), 1))).sum(axis=1)
