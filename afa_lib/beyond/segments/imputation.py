"""What each action is expected to pay on a row with gaps, now and after some of them are filled.

This is multiple imputation from *donors*: about a hundred fitted rows, some from each segment. A donor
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
from afa_lib.clustering.lloyd import cluster_means

DONORS = 100
LEAST_DONORS = 8  # per segment
CHUNK_ROWS = 512  # completed at once, which bounds the memory


class Conditional(NamedTuple):
    """The regression of a row's terms, and of its discriminant scores, on the coordinates that are known."""

    term_slopes: np.ndarray  # coordinates × terms; zero for a gap
    residuals: np.ndarray  # donors × terms: what those slopes leave of each donor's terms
    score_slopes: np.ndarray  # coordinates × segments
    score_intercepts: np.ndarray

    def scores(self, points: np.ndarray) -> np.ndarray:
        """Rows × segments: the logarithm of each segment's chance, up to a constant."""
        return points @ self.score_slopes + self.score_intercepts


class Imputer:
    """Averages a `SegmentRegression` over what a row's gaps may hold."""

    def __init__(
        self, regression: SegmentRegression, training: TrainingRows, rng: np.random.Generator
    ) -> None:
        self.regression = regression
        partition = regression.partition
        drawn = training.coordinates.fill(training.with_gaps, rng)
        terms = regression.terms(drawn)[:, :-1]
        labels = np.unique(partition.memberships(terms).argmax(axis=1), return_inverse=True)[1]
        self.telling = (partition.weights() > 0) | _correlated(drawn, terms)
        sizes = np.bincount(labels)
        self.log_sizes = np.log(sizes)
        self.donors_per_segment = max(LEAST_DONORS, DONORS // len(sizes))
        self.donors = np.vstack([self._donors(drawn[labels == label]) for label in range(len(sizes))])

        groups = _normal_mixture(drawn, labels, cluster_means(drawn, labels, len(sizes))[0])
        cloud = _normal_mixture(drawn, labels, np.tile(drawn.mean(axis=0), (len(sizes), 1)))
        _, self.means, self.precision = groups if groups[0] > cloud[0] else cloud
        self._slopes = np.hstack([regression.slopes, self.precision @ self.means.T])
        self._donor_terms = regression.terms(self.donors)

    def _donors(self, members: np.ndarray) -> np.ndarray:
        terms = members @ self.regression.slopes
        chosen = members[_stratified(terms, np.arange(len(members)), self.donors_per_segment)]
        return chosen - chosen.mean(axis=0) + members.mean(axis=0)

    def expected(self, points: np.ndarray) -> np.ndarray:
        """Rows × actions: the expected advantages of rows that may have gaps."""
        expected = self.regression.predict(self.regression.terms(points))  # NaN until the donors supply it
        for rows, weights, terms in self.by_donor(points):
            expected[rows] = (weights[:, None] @ self.regression.design(terms))[:, 0] @ self.regression.table
        return expected

    def by_donor(self, points: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """The rows with gaps, some at a time: their positions, each donor's weight, and its terms."""
        gaps = np.isnan(points)
        patterns = [pattern.tobytes() for pattern in np.packbits(gaps, axis=1)]
        in_order = sorted(np.flatnonzero(gaps.any(axis=1)).tolist(), key=patterns.__getitem__)
        for first in range(0, len(in_order), CHUNK_ROWS):
            rows = np.array(in_order[first : first + CHUNK_ROWS])
            known = points[rows]
            known[gaps[rows]] = 0
            alike = defaultdict(list)
            for place, row in enumerate(rows):
                alike[patterns[row]].append(place)

            scores = np.empty((len(rows), len(self.means)))
            terms = np.empty((len(rows), *self._donor_terms.shape))
            for places in alike.values():
                conditional = self.conditional(gaps[rows[places[0]]])
                scores[places] = conditional.scores(known[places])
                terms[places] = (known[places] @ conditional.term_slopes)[:, None] + conditional.residuals
            yield rows, self.weights(scores), terms

    def expected_with(self, points: np.ndarray, gaps: np.ndarray) -> np.ndarray:
        """What `expected` gives for complete rows with these `gaps` made in them, but faster."""
        conditional = self.conditional(gaps)
        fitted, residuals = points @ conditional.term_slopes, conditional.residuals
        weights = self.weights(conditional.scores(points))
        # The payoff is linear in the memberships, and in those times the stake, which is the last term.
        factors = np.column_stack([np.ones(len(residuals)), residuals[:, -1]])
        sums = self.regression.partition.paired_memberships(
            fitted[:, :-1], residuals[:, :-1], weights, factors
        )
        memberships = sums[..., 0]
        times_stake = memberships * fitted[:, -1:] + sums[..., 1]
        return np.hstack([memberships, times_stake]) @ self.regression.table

    def conditional(self, gaps: np.ndarray) -> Conditional:
        """The regression for rows that lack these coordinates."""
        links = self.precision[gaps]
        slopes = self._slopes - links.T @ np.linalg.solve(links[:, gaps], self._slopes[gaps])
        slopes[gaps] = 0
        n_terms = self._donor_terms.shape[1]
        term_slopes, score_slopes = slopes[:, :n_terms], slopes[:, n_terms:]
        intercepts = self.log_sizes - 0.5 * (self.means.T * score_slopes).sum(axis=0)
        return Conditional(
            term_slopes, self._donor_terms - self.donors @ term_slopes, score_slopes, intercepts
        )

    def weights(self, scores: np.ndarray) -> np.ndarray:
        """Each donor's weight. Those of a segment share its chance."""
        return np.repeat(softmax(scores, axis=-1) / self.donors_per_segment, self.donors_per_segment, axis=-1)

    def completions(self, point: np.ndarray) -> "Completions":
        """One row, as each donor would complete it."""
        gaps, known = np.isnan(point), np.nan_to_num(point)
        links = self.precision[gaps]
        within_segment = np.linalg.inv(links[:, gaps])
        shift = links.T @ within_segment

        points = np.tile(known, (len(self.donors), 1))
        points[:, gaps] = (self.donors - known) @ shift
        scores = self.conditional(gaps).scores(known)
        chances, centres = softmax(scores), self.means @ shift
        centres -= chances @ centres
        between_segments = (centres.T * chances) @ centres
        return Completions(gaps, points, self.weights(scores), within_segment + between_segments)


class Completions(NamedTuple):
    """What one row may turn out to be."""

    gaps: np.ndarray  # a mask of its missing coordinates
    points: np.ndarray  # donors × coordinates
    weights: np.ndarray  # per donor
    covariance: np.ndarray  # of the missing coordinates


def _normal_mixture(
    points: np.ndarray, labels: np.ndarray, means: np.ndarray
) -> tuple[float, np.ndarray, np.ndarray]:
    """The log-likelihood of normal distributions with these means, the means, and a shared precision."""
    inverse = precision(points - means[labels])
    slopes = means @ inverse
    scores = points @ slopes.T - 0.5 * (slopes * means).sum(axis=1) + np.log(np.bincount(labels))
    shared = np.linalg.slogdet(inverse)[1] - ((points @ inverse) * points).sum(axis=1)
    return float((logsumexp(scores, axis=1) + 0.5 * shared).mean()), means, inverse


def _stratified(terms: np.ndarray, rows: np.ndarray, count: int) -> list[int]:
    """`count` of these rows, spread evenly: halve them along the term that varies most, again and again."""
    rows = rows[np.argsort(terms[rows, terms[rows].var(axis=0).round(6).argmax()].round(6), kind="stable")]
    if count == 1 or len(rows) <= count:
        return rows[((np.arange(count) + 0.5) / count * len(rows)).astype(int)].tolist()
    half = count // 2
    cut = round(len(rows) * half / count)
    return _stratified(terms, rows[:cut], half) + _stratified(terms, rows[cut:], count - half)


def _correlated(points: np.ndarray, terms: np.ndarray) -> np.ndarray:
    """The coordinates that go with some term by more than four standard errors."""
    products = (points - points.mean(axis=0)).T @ (terms - terms.mean(axis=0))
    chance = np.outer(points.std(axis=0), terms.std(axis=0)) * np.sqrt(len(points))
    return (np.abs(products) > 4 * chance + 1e-9).any(axis=1)
