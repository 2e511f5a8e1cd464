"""What each action is expected to pay on a row with gaps, now and after some of them are filled.

A complete row's payoffs follow from its soft memberships. For gaps, a few fitted rows of each segment
lend their values, shifted by regression towards what the row does show. Each segment's lenders count by how
likely the row is to belong there, under normal distributions with one shared covariance.
"""

from collections.abc import Iterator
from functools import reduce

import numpy as np
from scipy.special import softmax
from sklearn.linear_model import Ridge

from afa_lib.clustering.lloyd import cluster_means
from afa_lib.utility.preparation import precision
from afa_lib.utility.prototypes import Prototypes

LENDERS = 100
LEAST_LENDERS = 8  # per segment
CHUNK_ROWS = 24
CHUNK_CELLS = 5_000_000  # rows × gaps × coordinates held at once
SHARPNESS = 2.0 ** np.arange(-1, 6)  # standard deviations of the scores to try


class Forecast:
    """`points` have their gaps filled by regression, `drawn` by random draws; `labels` belong to `drawn`."""

    def __init__(
        self,
        prototypes: Prototypes,
        points: np.ndarray,
        gaps: np.ndarray,
        payoff: np.ndarray,
        drawn: np.ndarray,
        labels: np.ndarray,
    ) -> None:
        weights = prototypes.weights()
        completeness = 1 - gaps @ weights / (weights.sum() or 1)
        self._fit_payoffs(prototypes, points, payoff, completeness**4 + 1e-3)
        self.telling = _telling(prototypes, drawn)

        labels = np.unique(labels, return_inverse=True)[1]
        sizes = np.bincount(labels)
        self.means = cluster_means(drawn, labels, len(sizes))[0]
        self.precision = precision(drawn - self.means[labels])
        self.log_sizes = np.log(sizes)
        each = max(LEAST_LENDERS, LENDERS // len(sizes))
        lenders = [self._lenders(drawn[labels == segment], each) for segment in range(len(sizes))]
        self.lenders = np.vstack(lenders)
        self.lender_segments = np.repeat(np.arange(len(sizes)), each)

    def _fit_payoffs(
        self, prototypes: Prototypes, points: np.ndarray, payoff: np.ndarray, trust: np.ndarray
    ) -> None:
        """Regress payoffs on soft memberships, and on their products with the size of the row's stake."""
        stakes = np.ptp(payoff, axis=1)
        size = Ridge(alpha=points.shape[1]).fit(points, stakes / (stakes.mean() or 1), trust)
        scores = prototypes.scores(points)
        scale = (scores - scores.mean(axis=1, keepdims=True)).std(axis=0).max() or 1.0
        advantage = payoff - payoff.mean(axis=1, keepdims=True)

        fits = []
        for sharpness in SHARPNESS / scale:
            shares = softmax(sharpness * scores, axis=1)
            # The stake's size has to earn its place by explaining a fiftieth of what is left.
            for sized, handicap in ((0.0, 1.0), (1.0, 1.02)):
                design = np.hstack([shares, shares * (sized * points @ size.coef_)[:, None]])
                ridge = np.diag(np.repeat([1e-3, 0.1], len(prototypes.actions)))
                table = np.linalg.solve((design.T * trust) @ design + ridge, (design.T * trust) @ advantage)
                error = trust @ ((design @ table - advantage) ** 2).sum(axis=1)
                fits.append((error * handicap, sharpness, sized, table))
        _, sharpness, sized, self.table = min(fits, key=lambda fit: fit[0])
        # A row's terms are its scores, and last how far its stake lies above the usual.
        self.slopes = np.column_stack([sharpness * prototypes.slopes.T, sized * size.coef_])
        self.intercepts = np.append(sharpness * prototypes.intercepts, 0)

    def _lenders(self, members: np.ndarray, count: int) -> np.ndarray:
        """Rows at even steps along the direction in which the segment's terms vary most."""
        terms = (members - members.mean(axis=0)) @ self.slopes
        order = np.argsort(terms @ np.linalg.eigh(terms.T @ terms)[1][:, -1], kind="stable")
        chosen = members[order[((np.arange(count) + 0.5) / count * len(members)).astype(int)]]
        return chosen - chosen.mean(axis=0) + members.mean(axis=0)

    def payoffs(self, terms: np.ndarray) -> np.ndarray:
        """Expected payoffs of complete rows, relative to their mean over the actions."""
        shares = softmax(terms[..., :-1], axis=-1)
        return np.concatenate([shares, shares * terms[..., -1:]], axis=-1) @ self.table

    def expected(self, points: np.ndarray) -> np.ndarray:
        """Rows × actions: the expected payoffs of rows that may have gaps."""
        expected = self.payoffs(np.nan_to_num(points) @ self.slopes + self.intercepts)
        for rows, belief in self.beliefs(points):
            expected[rows] = np.einsum("rl,rla->ra", belief.weights, belief.payoffs)
        return expected

    def beliefs(self, points: np.ndarray) -> Iterator[tuple[np.ndarray, "Belief"]]:
        """The rows with gaps, a few at a time, each lot with what may be believed about it."""
        n_gaps = np.isnan(points).sum(axis=1)
        rows = np.argsort(n_gaps, kind="stable")[(n_gaps == 0).sum() :]
        size = np.clip(CHUNK_CELLS // (n_gaps.max(initial=1) * points.shape[1]), 1, CHUNK_ROWS)
        for first in range(0, len(rows), size):
            chunk = rows[first : first + size]
            yield chunk, Belief(self, points[chunk])


class Belief:
    """Weighted completions of some rows. Axes: r row, l lender, s segment, g gap, t term, a action."""

    def __init__(self, forecast: Forecast, points: np.ndarray) -> None:
        self.forecast = forecast
        gaps, known = np.isnan(points), np.nan_to_num(points)
        # Each row's missing coordinates, padded to one length; `real` marks those that are no padding.
        self.coordinates = np.argsort(~gaps, axis=1, kind="stable")[:, : gaps.sum(axis=1).max()]
        self.real = np.take_along_axis(gaps, self.coordinates, axis=1)
        links = forecast.precision[self.coordinates]
        among_gaps = np.take_along_axis(links, self.coordinates[:, None, :], axis=2)
        self.covariance = _inverse_within(among_gaps, self.real)
        self.slopes = forecast.slopes[self.coordinates]

        # Turns a full row into what its known coordinates leave unexplained of its missing ones.
        unexplained = (self.covariance @ links).mT
        self.lent, self.centres = forecast.lenders @ unexplained, forecast.means @ unexplained
        own = known[:, None, :] @ unexplained
        pulls = forecast.means @ forecast.precision
        apart = own - self.centres
        log_chances = known @ pulls.T - 0.5 * (pulls * forecast.means).sum(axis=1) + forecast.log_sizes
        log_chances += 0.5 * ((apart @ among_gaps) * apart).sum(axis=2)

        self.log_chances = log_chances
        self.weights = softmax(log_chances[:, forecast.lender_segments], axis=1)
        self.terms = (known @ forecast.slopes + forecast.intercepts)[:, None] + (
            self.lent - own
        ) @ self.slopes
        self.payoffs = forecast.payoffs(self.terms)

    def promise(self) -> tuple[np.ndarray, np.ndarray]:
        """Rows × gaps, twice: the variance of the scores that a gap would reveal, and that it causes."""
        chances = softmax(self.log_chances, axis=1)[:, :, None]
        apart = self.centres - (chances * self.centres).sum(axis=1, keepdims=True)
        covariance = self.covariance + (chances * apart).mT @ apart
        variances = np.diagonal(covariance, axis1=1, axis2=2)
        slopes = self.slopes[:, :, :-1] - self.slopes[:, :, :-1].mean(axis=2, keepdims=True)
        revealed = ((covariance @ slopes) ** 2).sum(axis=2) / np.where(self.real, variances, np.inf)
        return revealed * self.forecast.telling[self.coordinates], (slopes**2).sum(axis=2) * variances

    def after(self, rows: np.ndarray, revealed: np.ndarray) -> np.ndarray:
        """Rows × lenders × actions: the payoffs expected if the `revealed` gaps held the lender's values."""
        inverse = _inverse_within(self.covariance[rows], revealed)
        lent, centres = self.lent[rows], self.centres[rows]
        pulls = centres @ inverse
        log_chances = (
            lent @ pulls.mT + (self.log_chances[rows] - 0.5 * (pulls * centres).sum(axis=2))[:, None]
        )
        chances = _exponentials(log_chances)
        chances /= chances @ np.bincount(self.forecast.lender_segments)[:, None]  # per lender

        # Terms are a part that the revealed values fix plus a part still open, which a second lender
        # supplies. exp(a + b) = exp(a) exp(b) turns the sum over all pairs of lenders into matrix products.
        fixed = lent @ (inverse @ self.covariance[rows] @ self.slopes[rows])
        still_open = self.terms[rows] - fixed
        first, second = _exponentials(fixed[..., :-1]), _exponentials(still_open[..., :-1])
        pairs = first @ np.ascontiguousarray(second.mT)
        by_segment = pairs.reshape(*chances.shape, -1)
        np.divide(chances[..., None], by_segment, out=by_segment)
        shares = first * (pairs @ second)
        sized = shares * fixed[..., -1:] + first * (pairs @ (second * still_open[..., -1:]))
        return np.concatenate([shares, sized], axis=2) @ self.forecast.table


def _telling(prototypes: Prototypes, points: np.ndarray) -> np.ndarray:
    """The coordinates that enter the scores, or go with them by more than chance."""
    scores = prototypes.scores(points)
    scores -= scores.mean(axis=1, keepdims=True)
    products = (points - points.mean(axis=0)).T @ (scores - scores.mean(axis=0))
    chance = np.outer(points.std(axis=0), scores.std(axis=0)) * np.sqrt(len(points))
    return (prototypes.weights() > 0) | (np.abs(products) > 4 * chance).any(axis=1)


def _inverse_within(matrices: np.ndarray, inside: np.ndarray) -> np.ndarray:
    """Invert each matrix's block of the `inside` rows and columns, and leave zeros around it."""
    block = inside[:, :, None] & inside[:, None, :]
    return np.linalg.inv(np.where(block, matrices, np.eye(inside.shape[1]))) * block


def _exponentials(scores: np.ndarray) -> np.ndarray:
    """Up to a factor per row, and never so small that dividing by them overflows."""
    largest = reduce(np.maximum, np.moveaxis(scores, -1, 0))  # several times faster than max on a short axis
    return np.exp(np.maximum(scores - largest[..., None], -600))
