"""The one table of expected payoffs. Scores, rankings, limits, budgets and promises are all read off it."""

from collections.abc import Iterable, Sequence
from itertools import cycle
from typing import NamedTuple

import numpy as np
from scipy.optimize import nnls

from afa_lib.beyond.segments.advantages import advantages
from afa_lib.beyond.segments.coordinates import Coordinates
from afa_lib.beyond.segments.imputation import DonorImputer
from afa_lib.beyond.segments.partition import Partition
from afa_lib.beyond.segments.regressions import Regressions
from afa_lib.beyond.segments.segment_regression import fit_segment_regression
from afa_lib.beyond.segments.training import TrainingRows

LEAST_WEIGHT = 0.01  # in a blend, so that a weak signal still puts the rows in an order
N_DRAWS = 15  # of a row's gaps. It is a multiple of every usual number of folds


class Blend(NamedTuple):
    """The weights of several estimates (stacking), for the rows' means and for the advantages apart."""

    of_levels: np.ndarray
    of_advantages: np.ndarray

    @classmethod
    def fitted(cls, estimates: np.ndarray, payoff: np.ndarray) -> "Blend":
        of_levels = _weights(estimates.mean(axis=2), payoff.mean(axis=1))
        return cls(of_levels, _weights(advantages(estimates), advantages(payoff)))

    def __call__(self, estimates: np.ndarray) -> np.ndarray:
        """From estimates × rows × actions to rows × actions."""
        levels = self.of_levels @ estimates.mean(axis=2)
        return levels[:, None] + np.tensordot(self.of_advantages, advantages(estimates), 1)


class ExpectedPayoffs(NamedTuple):
    """A blend of general regressions and of the regression on the segments."""

    coordinates: Coordinates
    regressions: Sequence[Regressions]  # one for each fold
    imputer: DonorImputer  # holds the regression on the segments
    blend: Blend
    mean: np.ndarray  # of each action's payoff
    bounds: np.ndarray  # the least and the most that each action has earned
    donors: np.ndarray  # fitted rows, which lend their values to gaps

    def __call__(self, with_gaps: np.ndarray) -> np.ndarray:
        """Rows × actions, averaged over what the gaps may hold.

        Each draw of the gaps goes to one fold's regressions. So few draws are noisy. But the imputer knows
        the exact mean of the segments' part, and what the draws miss of that is added (a control variate).
        """
        draws: Iterable[np.ndarray] = [with_gaps] * len(self.regressions)
        if np.isnan(with_gaps).any():
            draws = (donor + self.coordinates.fill(with_gaps - donor) for donor in self.donors)
        estimates = np.mean(list(map(self._estimates, draws, cycle(self.regressions))), axis=0)
        missed = self.imputer.expected(with_gaps) - advantages(self.mean) - estimates[-1]
        return _within(self.mean + self.blend(estimates) + missed, *self.bounds)

    def roughly(self, points: np.ndarray) -> np.ndarray:
        """The same for complete rows, from one fold's regressions alone."""
        return self.mean + self.blend(self._estimates(points, self.regressions[0]))

    def _estimates(self, points: np.ndarray, regressions: Regressions) -> np.ndarray:
        by_segment = self.imputer.regression
        of_segments = by_segment.predict(by_segment.terms(points)) - advantages(self.mean)
        return np.array([*regressions.estimates(points), of_segments])


def fit_expected_payoffs(
    training: TrainingRows,
    regressions: Sequence[Regressions],
    fits: Sequence[Partition],
    bounds: np.ndarray,
    rng: np.random.Generator,
) -> tuple[ExpectedPayoffs, np.ndarray]:
    """The model, and the table for the fitted rows from regressions and blends that have not seen them."""
    mean = training.payoff.mean(axis=0)
    centred = training.payoff - mean
    by_segment, of_segments = fit_segment_regression(fits, training)
    pairs = zip(regressions, training.folds, strict=True)
    by_fold = np.hstack([models.estimates(training.points[held]) for models, (_, held) in pairs])
    rows = np.concatenate([np.flatnonzero(held) for _, held in training.folds])
    estimates = np.array([*by_fold[:, rows.argsort()], of_segments - advantages(mean)])

    held_out = np.empty(centred.shape)
    for fitted, held in training.folds:
        held_out[held] = mean + Blend.fitted(estimates[:, fitted], centred[fitted])(estimates[:, held])

    imputer = DonorImputer(by_segment, training, rng)
    donors = rng.choice(training.points, N_DRAWS)
    donors += training.points.mean(axis=0) - donors.mean(axis=0)
    blend = Blend.fitted(estimates, centred)
    model = ExpectedPayoffs(training.coordinates, regressions, imputer, blend, mean, bounds, donors)
    return model, _within(held_out, *bounds)


def _weights(estimates: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Non-negative least squares. Weights that add up to less than 1 shrink the blend towards the mean."""
    unit = np.abs(target).max() or 1
    weights = nnls(np.round(estimates.reshape(len(estimates), -1).T / unit, 9), target.ravel() / unit)[0]
    weights = np.maximum(weights, LEAST_WEIGHT)
    return weights / max(weights.sum(), 1)


def _within(expected: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """Expected payoffs that stay between each action's `low` and `high`.

    A row is first shifted as a whole, since its differences are what decides. The action with the narrowest
    range has the last word.
    """
    for action in np.argsort(low - high, kind="stable"):
        column = expected[:, [action]]
        expected = expected + (np.clip(column, low[action], high[action]) - column)
    return np.clip(expected, low, high)
