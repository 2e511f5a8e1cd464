"""What each action is expected to pay on a row with gaps, now and after some of them are filled.

This is multiple imputation from *donors*: about a hundred fitted rows, as many from each segment, which
count by its size. A donor fills a row's gaps with its own values, shifted by linear regression towards what
the row does show.
"""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from afa_lib.beyond.segments.segment_regression import SegmentRegression
from afa_lib.beyond.segments.training import TrainingRows

DONORS = 100
LEAST_DONORS = 8  # per segment
CHUNK_ROWS = 512  # completed at once, which bounds the memory


class Imputer:
    """Averages a `SegmentRegression` over what a row's gaps may hold.

    Attributes
    ----------
    donors, weights : donors × coordinates, and how much each counts.
    telling : a mask of the coordinates that bear on the segments, or go with those that do.
    """

    def __init__(
        self, regression: SegmentRegression, training: TrainingRows, rng: np.random.Generator
    ) -> None:
        self.regression = regression
        self.precision = training.coordinates.precision
        drawn = training.coordinates.fill(training.with_gaps, rng)
        terms = regression.terms(drawn)
        self.telling = (regression.partition.weights() > 0) | _correlated(drawn, terms)

        labels = regression.memberships(terms).argmax(axis=1)
        segments, sizes = np.unique(labels, return_counts=True)
        count = max(LEAST_DONORS, DONORS // len(segments))
        donors = []
        for segment in segments:
            members = np.flatnonzero(labels == segment)
            chosen = drawn[_stratified(terms, members, count)]
            donors.append(chosen - chosen.mean(axis=0) + drawn[members].mean(axis=0))
        self.donors = np.vstack(donors)
        self.weights = np.repeat(sizes / sizes.sum() / count, count)

    def expected(self, points: np.ndarray) -> np.ndarray:
        """Rows × actions: the expected advantages of rows that may have gaps."""
        expected = self.regression.predict(self.regression.terms(points))  # NaN until the donors supply it
        for rows, terms in self.by_donor(points):
            expected[rows] = self.weights @ self.regression.predict(terms)
        return expected

    def by_donor(self, points: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """The rows with gaps, some at a time: their positions, and their `terms` as each donor fills them."""
        gaps = np.isnan(points)
        incomplete = np.flatnonzero(gaps.any(axis=1))
        alike = defaultdict(list)
        for row in incomplete:
            alike[gaps[row].tobytes()].append(row)
        for rows in alike.values():
            for chunk in np.split(rows, range(CHUNK_ROWS, len(rows), CHUNK_ROWS)):
                yield chunk, self.terms(np.nan_to_num(points[chunk]), gaps[rows[0]])

    def terms(self, points: np.ndarray, gaps: np.ndarray) -> np.ndarray:
        """Rows × donors × terms, for rows that all lack these coordinates."""
        slopes = self.regression.partition.slopes.T
        links = self.precision[gaps]
        on_known = slopes - links.T @ np.linalg.solve(links[:, gaps], slopes[gaps])
        on_known[gaps] = 0
        residuals = self.regression.terms(self.donors) - self.donors @ on_known
        # NumPy is several times faster if the short axis of the terms is not the last in memory.
        return np.add((points @ on_known).T[:, :, None], residuals.T[:, None], order="C").transpose(1, 2, 0)

    def completions(self, point: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """One row as each donor would complete it, and the covariance of its missing coordinates."""
        gaps = np.isnan(point)
        links = self.precision[gaps]
        covariance = np.linalg.inv(links[:, gaps])
        completed = np.tile(point, (len(self.donors), 1))
        completed[:, gaps] = (self.donors - np.nan_to_num(point)) @ links.T @ covariance
        return completed, covariance


def _stratified(terms: np.ndarray, rows: np.ndarray, count: int) -> list[int]:
    """`count` of these rows, spread evenly: halve them along the term that varies most, again and again."""
    if terms.size:  # a single segment has none
        widest = terms[rows].var(axis=0).round(6).argmax()
        rows = rows[np.argsort(terms[rows, widest].round(6), kind="stable")]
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
