"""What each action is expected to pay on a row with gaps, now and after some of them are filled.

This is multiple imputation from *donors*: about a hundred fitted rows, as many from each segment. A donor
fills a row's gaps with its own values, shifted by linear regression towards what the row does show. It counts
by how likely the row is to be in the donor's segment, under normal distributions with one shared covariance.

Segments may be real groups, or just slices of one cloud of rows; taking slices for groups makes a row far
from the centre look certain. So if one normal distribution makes the fitted rows likelier than one for each
segment, all segments share its mean.
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp, softmax

from afa_lib.beyond.segments.coordinates import precision
from afa_lib.beyond.segments.segment_regression import SegmentRegression
from afa_lib.beyond.segments.training import TrainingRows

DONORS = 100
LEAST_DONORS = 8  # per segment
CHUNK_ROWS = 512  # completed at once, which bounds the memory


class Completions(NamedTuple):
    """What one row may turn out to be."""

    gaps: np.ndarray  # a mask of its missing coordinates
    points: np.ndarray  # donors × coordinates
    weights: np.ndarray  # per donor
    covariance: np.ndarray  # of the missing coordinates


class DonorImputer:
    """Averages a `SegmentRegression` over what a row's gaps may hold.

    Attributes
    ----------
    donors : donors × coordinates.
    means, precision : of the segments' normal distributions.
    telling : a mask of the coordinates that bear on the segments, or go with those that do.
    """

    def __init__(
        self, regression: SegmentRegression, training: TrainingRows, rng: np.random.Generator
    ) -> None:
        self.regression = regression
        drawn = training.coordinates.fill(training.with_gaps, rng)
        terms = regression.terms(drawn)
        self.telling = (regression.partition.weights() > 0) | _correlated(drawn, terms)

        labels = np.unique(regression.memberships(terms).argmax(axis=1), return_inverse=True)[1]
        self.log_sizes = np.log(np.bincount(labels))
        self.donors_per_segment = max(LEAST_DONORS, DONORS // len(self.log_sizes))
        members = [np.flatnonzero(labels == label) for label in range(len(self.log_sizes))]
        means = np.array([drawn[rows].mean(axis=0) for rows in members])
        chosen = np.array([drawn[_evenly_spread(rows, terms, self.donors_per_segment)] for rows in members])
        self.donors = np.concatenate(chosen - chosen.mean(axis=1, keepdims=True) + means[:, None])

        groups = _normal_mixture(drawn, labels, means)
        cloud = _normal_mixture(drawn, labels, np.tile(drawn.mean(axis=0), (len(means), 1)))
        _, self.means, self.precision = groups if groups[0] > cloud[0] else cloud
        self._slopes = np.hstack([regression.partition.slopes.T, self.precision @ self.means.T])

    def expected(self, points: np.ndarray) -> np.ndarray:
        """Rows × actions: the expected advantages of rows that may have gaps."""
        expected = self.regression.predict(self.regression.terms(points))  # NaN until the donors supply it
        for rows, weights, terms in self.by_donor(points):
            expected[rows] = (weights[:, None] @ self.regression.predict(terms))[:, 0]
        return expected

    def by_donor(self, points: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """The rows with gaps, some at a time: their positions, and what `filled` gives for them."""
        gaps = np.isnan(points)
        alike = defaultdict(list)
        for row in np.flatnonzero(gaps.any(axis=1)):
            alike[gaps[row].tobytes()].append(row)
        for rows in alike.values():
            for chunk in np.split(rows, range(CHUNK_ROWS, len(rows), CHUNK_ROWS)):
                yield chunk, *self.filled(np.nan_to_num(points[chunk]), gaps[rows[0]])

    def filled(self, points: np.ndarray, gaps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For rows that all lack these coordinates: each donor's weight, and rows × donors × terms."""
        links = self.precision[gaps]
        on_known = self._slopes - links.T @ np.linalg.solve(links[:, gaps], self._slopes[gaps])
        on_known[gaps] = 0
        of_terms, of_segments = np.split(on_known, [-len(self.means)], axis=1)
        scores = points @ of_segments + self.log_sizes - 0.5 * (self.means.T * of_segments).sum(axis=0)
        weights = np.repeat(
            softmax(scores, axis=1) / self.donors_per_segment, self.donors_per_segment, axis=1
        )
        residuals = self.regression.terms(self.donors) - self.donors @ of_terms
        # NumPy is several times faster if the short axis of the terms is not the last in memory.
        terms = np.add((points @ of_terms).T[:, :, None], residuals.T[:, None], order="C")
        return weights, terms.transpose(1, 2, 0)

    def completions(self, point: np.ndarray) -> Completions:
        """One row, as each donor would complete it."""
        gaps = np.isnan(point)
        known = np.nan_to_num(point)
        links = self.precision[gaps]
        within_segment = np.linalg.inv(links[:, gaps])
        shift = links.T @ within_segment
        points = np.tile(known, (len(self.donors), 1))
        points[:, gaps] = (self.donors - known) @ shift

        [weights], _ = self.filled(known[None], gaps)
        chances = self.donors_per_segment * weights[:: self.donors_per_segment]
        centres = (self.means - chances @ self.means) @ shift
        return Completions(gaps, points, weights, within_segment + (centres.T * chances) @ centres)


def _normal_mixture(
    points: np.ndarray, labels: np.ndarray, means: np.ndarray
) -> tuple[float, np.ndarray, np.ndarray]:
    """The log-likelihood of normal distributions with these means, the means, and a shared precision."""
    inverse = precision(points - means[labels])
    slopes = means @ inverse
    scores = points @ slopes.T - 0.5 * (slopes * means).sum(axis=1) + np.log(np.bincount(labels))
    shared = np.linalg.slogdet(inverse)[1] - ((points @ inverse) * points).sum(axis=1)
    return float((logsumexp(scores, axis=1) + 0.5 * shared).mean()), means, inverse


def _evenly_spread(rows: np.ndarray, terms: np.ndarray, count: int) -> np.ndarray:
    """`count` of these rows, at even steps along the term that varies most among them."""
    if terms.size:  # a single segment has none
        widest = terms[rows].var(axis=0).round(6).argmax()
        rows = rows[np.argsort(terms[rows, widest].round(6), kind="stable")]
    return rows[((np.arange(count) + 0.5) / count * len(rows)).astype(int)]


def _correlated(points: np.ndarray, terms: np.ndarray) -> np.ndarray:
    """The coordinates that go with some term by more than four standard errors."""
    products = (points - points.mean(axis=0)).T @ (terms - terms.mean(axis=0))
    chance = np.outer(points.std(axis=0), terms.std(axis=0)) * np.sqrt(len(points))
    return (np.abs(products) > 4 * chance + 1e-9).any(axis=1)
