"""The typing tool's model: the chance of each segment given some answers, and what a question would add.

A row's answers are a *point*, with one coordinate for a number and one for each category. The model is two
fits to the panel. A logistic *rule* gives each segment a score, s = Wx + b, from a complete point x. And
within each segment x is Gaussian, with one covariance for all. The scores are then Gaussian too, whichever
answers are known, so nothing has to be fitted again. The page's script repeats `Belief`.
"""

import warnings
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import log_softmax, softmax
from sklearn.covariance import ledoit_wolf
from sklearn.exceptions import ConvergenceWarning
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer
from sklearn.linear_model import LogisticRegression

LOGISTIC_NOISE = 8 / np.pi  # the variance of the Gaussian that stands in for the logistic distribution
FOLDS = 3
# The rule is penalised less along the segments' means, where most rules point, and those of k-means exactly.
# With 0 in place of 3, the development tables need 4% more questions; with 10, as many.
ALONG_MEANS = 3
# Segments are not quite Gaussian, so their means are drawn together, and the covariance takes up the rest.
# On the development tables, 1 makes the confidence 0.02 too high; 0 costs distinct classes up to 7 points.
SEPARATION = 0.95
# The model's own errors look like a change in the segments' shares: on most development tables, like one that
# adds less than this to each row's log likelihood. Acting on those made the confidence up to 0.07 too high.
LEAST_EVIDENCE = 0.05
# Shares that the answers cannot tell apart are drawn to be equal, as if by this part of the rows. Drawn to
# the panel's, reversed shares left the confidence 0.18 too high after one question; this way, 0.07.
PULL = 0.1
SHARE_PASSES = 60
RIDGE = 1e-3  # a question's categories sum to 1, which would leave the covariance singular
BLOCK = 2000  # rows that are handled at once, which bounds the memory


class Belief(NamedTuple):
    """A mixture of Gaussians over a row's coordinates, followed by its scores.

    For a block of rows with the same gaps, `log_weights` and `means` have a first axis of rows.
    """

    log_weights: np.ndarray  # segments
    means: np.ndarray  # segments × (coordinates + scores)
    covariance: np.ndarray  # (coordinates + scores) × (coordinates + scores)
    credits: np.ndarray  # questions × coordinates: how far a coordinate counts for a question, or 0

    def given(self, point: np.ndarray) -> "Belief":
        """The belief about a point with gaps, or about a block of points with the same gaps."""
        known = np.flatnonzero(np.isfinite(np.atleast_2d(point)[0]))
        links = self.covariance[known]
        precision = np.linalg.inv(links[:, known])
        errors = point[..., None, known] - self.means[:, known]
        surprises = errors @ precision
        return self._replace(
            log_weights=self.log_weights - np.vecdot(surprises, errors) / 2,
            means=self.means + surprises @ links,
            covariance=self.covariance - links.T @ precision @ links,
        )

    def chances(self) -> np.ndarray:
        """Each segment's chance: the softmax of the scores, with each lead shrunk by its uncertainty."""
        n = self.credits.shape[1]
        leads = _leads(self.means[..., n:]) * np.sqrt(LOGISTIC_NOISE / _lead_variances(self.covariance, n))
        odds = 1 / np.exp(np.minimum(-leads, 100)).sum(axis=-1)
        weights = softmax(self.log_weights, axis=-1) / odds.sum(axis=-1)
        return (odds * weights[..., None]).sum(axis=-2)

    def chances_and_weights(self, points: np.ndarray) -> np.ndarray:
        """For points with any gaps, their chances and their weights in the mixture: 2 × rows × segments."""
        found = np.empty((2, len(points), len(self.means)))
        blocks = [list(map(bytes, np.isnan(points))), np.arange(len(points)) // BLOCK]
        for rows in pd.DataFrame(points).groupby(blocks).indices.values():
            belief = self.given(points[rows])
            found[:, rows] = belief.chances(), softmax(belief.log_weights, axis=1)
        return found

    def best_questions(self, prices: np.ndarray) -> Iterator[tuple[int, float]]:
        """Questions with their gains, each the best for its price if asked along with those before it.

        The *doubt* between two segments is the product of their chances. A question's gain is the doubt that
        it is expected to remove, which is about its rise in the chance of being right. Doubt falls in
        proportion to the standard deviation of one segment's lead over the other, whatever the answer is.
        """
        n = self.credits.shape[1]
        weights = softmax(self.log_weights)
        deviations = self.means - weights @ self.means
        covariance = self.covariance + deviations.T * weights @ deviations
        chances = self.chances()
        doubts = np.outer(chances, chances) / np.sqrt(_lead_variances(covariance, n))
        prices = prices + 1e-9  # so that free questions have an order too
        while True:
            variances = _lead_variances(covariance, n).ravel()
            links = _leads(covariance[:n, n:]).reshape(n, -1)
            explained = self.credits / (covariance.diagonal()[:n] + 1e-9) @ links**2
            falls = np.sqrt(variances) - np.sqrt(np.maximum(variances - explained, LOGISTIC_NOISE))
            gains = (falls @ doubts.ravel()).round(9)
            best = int((gains / prices).argmax())
            if gains[best] / prices[best] <= 0:
                return
            yield best, gains[best]
            prices[best] = np.inf
            for asked in np.flatnonzero(self.credits[best]):
                covariance -= np.outer(covariance[asked], covariance[asked] / covariance[asked, asked])


def fit(points: np.ndarray, segments: np.ndarray, credits: np.ndarray, strength: float) -> Belief:
    """The belief about a row with no answers, from the panel's full points and their segments' numbers."""
    means, slopes, intercepts = _means_and_rule(points, segments, strength)
    identity = np.eye(len(slopes))
    within = ledoit_wolf(points - means[segments])[0]
    # A small panel's means lie apart by chance too, by about as much as two more rows in each would undo.
    separation = min(SEPARATION, len(points) / (len(points) + 2 * len(means)))
    covariance = within + (1 - separation**2) * np.cov(means[segments].T) + RIDGE * identity
    with_scores = np.hstack([identity, slopes])
    means = separation * means @ with_scores
    means[:, len(slopes) :] += intercepts
    return Belief(np.log(np.bincount(segments)), means, with_scores.T @ covariance @ with_scores, credits)


def completed(points: np.ndarray) -> np.ndarray:
    """The panel's points, with each gap predicted from the row's other answers.

    Its segment is not used: the rule would find it again in the filled cells, and be far too sure.
    """
    imputer = IterativeImputer(max_iter=3, skip_complete=True, keep_empty_features=True)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return imputer.fit_transform(points)


def chances_under_their_shares(prior: Belief, points: np.ndarray) -> np.ndarray:
    """The rows' chances, under the segments' shares among them if those clearly differ from the panel's.

    The shares are estimated by EM, as in Saerens, Latinne and Decaestecker, "Adjusting the Outputs of a
    Classifier to New a Priori Probabilities".
    """
    chances, weights = prior.chances_and_weights(points)
    panel_shares = softmax(prior.log_weights)
    answered = weights[np.isfinite(points).any(axis=1)]
    ratios = np.ones(len(panel_shares))  # of each share to the panel's
    for _ in range(SHARE_PASSES):
        counts = ratios * (1 / (answered @ ratios) @ answered) + PULL * len(answered) / len(ratios) + 1
        ratios = counts / counts.sum() / panel_shares
    if np.log(answered @ ratios).sum() < LEAST_EVIDENCE * len(answered) + len(ratios):
        return chances
    return chances * ratios / (chances @ ratios)[:, None]


def held_out_loss(points: np.ndarray, segments: np.ndarray, strength: float) -> float:
    """The rule's log loss on rows that it was not fitted to. Every fit has each segment's first row."""
    places = pd.Series(segments).groupby(segments).cumcount().to_numpy()
    loss = 0.0
    for fold in range(FOLDS):
        held = (places % FOLDS == fold) & (places > 0)
        _, slopes, intercepts = _means_and_rule(points[~held], segments[~held], strength)
        loss -= log_softmax(points @ slopes + intercepts, axis=1)[held, segments[held]].sum()
    return loss


def _means_and_rule(points: np.ndarray, segments: np.ndarray, strength: float) -> tuple[np.ndarray, ...]:
    """The segments' means, and the slopes (coordinates × segments) and intercepts of their scores."""
    means = pd.DataFrame(points).groupby(segments).mean().to_numpy()
    terms = np.hstack([np.eye(points.shape[1]), ALONG_MEANS * means.T])
    rule = LogisticRegression(C=strength, solver="newton-cg").fit(points @ terms, segments)
    # For two segments scikit-learn has one score, the second's lead.
    sides = np.eye(len(means))[-len(rule.coef_) :]
    return means, terms @ rule.coef_.T @ sides, rule.intercept_ @ sides


def _leads(scores: np.ndarray) -> np.ndarray:
    """Each score less each other one, along the last axis."""
    return scores[..., None] - scores[..., None, :]


def _lead_variances(covariance: np.ndarray, n_coordinates: int) -> np.ndarray:
    """The variance of each score's lead over each other one, with the rule's own noise."""
    scores = covariance[n_coordinates:, n_coordinates:]
    half = scores.diagonal() - scores
    return half + half.T + LOGISTIC_NOISE
