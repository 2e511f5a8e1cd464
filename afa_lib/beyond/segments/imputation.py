"""What each action is expected to pay on a row with gaps, now and after some of them are filled.

This is multiple imputation from *donors*: about a hundred fitted rows, some from each segment. A donor
fills a row's gaps with its own values, shifted by linear regression towards what the row does show. It counts
by how likely the row is to be in the donor's segment, under normal distributions with one shared covariance.

Segments may be real groups, or just slices of one cloud of rows; taking slices for groups makes a row far
from the centre look certain. So if one normal distribution makes the fitted rows likelier than one for each
segment, all segments share its mean.
"""

from collections.abc import Iterator

import numpy as np
from scipy.special import logsumexp, softmax

from afa_lib.beyond.segments.coordinates import precision
from afa_lib.beyond.segments.expected_payoffs import SegmentRegression
from afa_lib.beyond.segments.training import Training
from afa_lib.clustering.lloyd import cluster_means

DONORS = 100
LEAST_DONORS = 8  # per segment
CHUNK_ROWS = 24
CHUNK_CELLS = 5_000_000  # rows × gaps × coordinates held at once


class Imputer:
    """Averages a `SegmentRegression` over what a row's gaps may hold."""

    def __init__(self, regression: SegmentRegression, training: Training, rng: np.random.Generator) -> None:
        self.regression, partition = regression, regression.partition
        drawn = training.coordinates.fill(training.with_gaps, rng)
        terms = regression.terms(drawn)[:, :-1]
        labels = np.unique(partition.memberships(terms).argmax(axis=1), return_inverse=True)[1]
        self.telling = (partition.weights() > 0) | _correlated(drawn, terms)
        sizes = np.bincount(labels)
        self.log_sizes = np.log(sizes)
        each = max(LEAST_DONORS, DONORS // len(sizes))
        self.donors = np.vstack([self._donors(drawn[labels == label], each) for label in range(len(sizes))])
        self.donor_segments = np.repeat(np.arange(len(sizes)), each)

        groups = _normal_mixture(drawn, labels, cluster_means(drawn, labels, len(sizes))[0])
        cloud = _normal_mixture(drawn, labels, np.tile(drawn.mean(axis=0), (len(sizes), 1)))
        self.separate = bool(groups[0] > cloud[0])
        _, self.means, self.precision = groups if self.separate else cloud

    def _donors(self, members: np.ndarray, count: int) -> np.ndarray:
        chosen = members[_stratified(members @ self.regression.slopes, np.arange(len(members)), count)]
        return chosen - chosen.mean(axis=0) + members.mean(axis=0)

    def expected(self, points: np.ndarray) -> np.ndarray:
        """Rows × actions: the expected advantages of rows that may have gaps."""
        expected = self.regression.predict(self.regression.terms(np.nan_to_num(points)))
        for rows, completions in self.completions(points):
            expected[rows] = np.einsum("rd,rda->ra", completions.weights, completions.payoffs)
        return expected

    def completions(self, points: np.ndarray) -> Iterator[tuple[np.ndarray, "Completions"]]:
        """The rows with gaps, a few at a time, each lot with its completions."""
        n_gaps = np.isnan(points).sum(axis=1)
        rows = np.argsort(n_gaps, kind="stable")[(n_gaps == 0).sum() :]
        size = np.clip(CHUNK_CELLS // (n_gaps.max(initial=1) * points.shape[1]), 1, CHUNK_ROWS)
        for first in range(0, len(rows), size):
            chunk = rows[first : first + size]
            yield chunk, Completions(self, points[chunk])


class Completions:
    """Some rows, completed by each donor. Axes: r row, d donor, s segment, g gap, t term, a action."""

    def __init__(self, imputer: Imputer, points: np.ndarray) -> None:
        self.imputer, regression = imputer, imputer.regression
        gaps, known = np.isnan(points), np.nan_to_num(points)
        # Each row's missing coordinates, padded to one length; `real` marks those that are no padding.
        self.coordinates = np.argsort(~gaps, axis=1, kind="stable")[:, : gaps.sum(axis=1).max()]
        self.real = np.take_along_axis(gaps, self.coordinates, axis=1)
        links = imputer.precision[self.coordinates]
        among_gaps = np.take_along_axis(links, self.coordinates[:, None, :], axis=2)
        self.covariance = _inverse_within(among_gaps, self.real)
        self.slopes = regression.slopes[self.coordinates]

        # Turns a full row into what its known coordinates leave unexplained of its missing ones.
        unexplained = (self.covariance @ links).mT
        self.residuals, self.centres = imputer.donors @ unexplained, imputer.means @ unexplained
        own = known[:, None, :] @ unexplained
        pulls = imputer.means @ imputer.precision
        apart = own - self.centres
        self.log_chances = known @ pulls.T - 0.5 * (pulls * imputer.means).sum(axis=1) + imputer.log_sizes
        self.log_chances += 0.5 * ((apart @ among_gaps) * apart).sum(axis=2)

        self.weights = softmax(self.log_chances[:, imputer.donor_segments], axis=1)
        self.terms = regression.terms(known)[:, None] + (self.residuals - own) @ self.slopes
        self.payoffs = regression.predict(self.terms)

    def promise(self) -> tuple[np.ndarray, np.ndarray]:
        """Rows × gaps, twice: the variance of the terms that a gap would reveal, and that it causes."""
        chances, partition = softmax(self.log_chances, axis=1)[:, :, None], self.imputer.regression.partition
        apart = self.centres - (chances * self.centres).sum(axis=1, keepdims=True)
        covariance = self.covariance + (chances * apart).mT @ apart
        variances = np.diagonal(covariance, axis1=1, axis2=2)
        memberships = np.einsum("rd,rds->rs", self.weights, partition.memberships(self.terms[..., :-1]))
        slopes = partition.deciding_slopes(self.slopes[:, :, :-1], memberships)
        revealed = ((covariance @ slopes) ** 2).sum(axis=2) / np.where(self.real, variances, np.inf)
        return revealed * self.imputer.telling[self.coordinates], (slopes**2).sum(axis=2) * variances

    def after(self, rows: np.ndarray, revealed: np.ndarray) -> np.ndarray:
        """Rows × donors × actions: the payoffs expected if the `revealed` gaps held the donor's values."""
        inverse = _inverse_within(self.covariance[rows], revealed)
        residuals, centres, regression = self.residuals[rows], self.centres[rows], self.imputer.regression
        pulls = centres @ inverse
        log_chances = (
            residuals @ pulls.mT + (self.log_chances[rows] - 0.5 * (pulls * centres).sum(axis=2))[:, None]
        )
        each = len(self.imputer.donors) // centres.shape[1]
        weights = np.repeat(softmax(log_chances, axis=2) / each, each, axis=2)

        # Terms are a part that the revealed values fix, plus an open part, which a second donor supplies.
        fixed = residuals @ (inverse @ self.covariance[rows] @ self.slopes[rows])
        still_open = self.terms[rows] - fixed
        one_and_size = np.stack([np.ones(fixed.shape[:2]), still_open[..., -1]], axis=2)
        sums = regression.partition.paired_memberships(
            fixed[..., :-1], still_open[..., :-1], weights, one_and_size
        )
        shares = sums[..., 0]
        return np.concatenate([shares, shares * fixed[..., -1:] + sums[..., 1]], axis=2) @ regression.table


def _normal_mixture(
    points: np.ndarray, labels: np.ndarray, means: np.ndarray
) -> tuple[float, np.ndarray, np.ndarray]:
    """The log-likelihood of normal distributions with these means, the means, and a shared precision."""
    inverse = precision(points - means[labels])
    pulls = means @ inverse
    by_segment = points @ pulls.T - 0.5 * (pulls * means).sum(axis=1) + np.log(np.bincount(labels))
    shared = np.linalg.slogdet(inverse)[1] - ((points @ inverse) * points).sum(axis=1)
    return float((logsumexp(by_segment, axis=1) + 0.5 * shared).mean()), means, inverse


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


def _inverse_within(matrices: np.ndarray, inside: np.ndarray) -> np.ndarray:
    """Invert each matrix's block of the `inside` rows and columns, and leave zeros around it."""
    block = inside[:, :, None] & inside[:, None, :]
    return np.linalg.inv(np.where(block, matrices, np.eye(inside.shape[1]))) * block
