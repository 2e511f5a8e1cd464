"""The fitted rows, in the forms that the steps of a fit need."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from afa_lib.beyond.segments.coordinates import Coordinates
from afa_lib.beyond.segments.folds import assign_folds, independent_groups, numbered_owners
from afa_lib.beyond.segments.stakes import winsorised

FEW_GROUPS = 300  # below this, five folds in place of three, so that each fit sees more of them


@dataclass(frozen=True)
class Training:
    """Encoded rows and their payoff. No step of a fit changes them."""

    codes: np.ndarray
    coordinates: Coordinates
    with_gaps: np.ndarray  # the rows' coordinates, with NaN in the gaps
    points: np.ndarray  # the same, with the gaps filled by regression
    payoff: Any  # rows × actions, winsorised; None where a function values whole clusters
    from_log: bool  # whether the payoff was estimated from a log, and so is mostly noise
    groups: np.ndarray  # a number per row, which rows that are not independent share
    folds: list[np.ndarray]  # a mask of the held-out rows for each fold; none if there is only one group
    seed: int  # of the trees and forests

    @property
    def gaps(self) -> np.ndarray:
        return np.isnan(self.with_gaps)


def prepare(
    codes: np.ndarray,
    categorical: np.ndarray,
    payoff: np.ndarray | None,
    groups: Any,
    rng: np.random.Generator,
    from_log: bool = False,
) -> Training:
    """Learn the rows' coordinates, and deal the rows into folds."""
    seed = int(rng.integers(2**30))
    if from_log and groups is not None:
        groups = numbered_owners(groups, len(codes))  # the log has looked for copies
    else:
        groups = independent_groups(codes, payoff, groups)
    best_actions = None
    if payoff is not None:
        best_actions, payoff = payoff.argmax(axis=1), winsorised(payoff)

    coordinates = Coordinates(codes, categorical, payoff, rng)
    with_gaps = coordinates.points(codes)
    points = coordinates.fill(with_gaps)

    fold_of_row = assign_folds(groups, 5 if groups.max() + 1 < FEW_GROUPS else 3, rng, best_actions)
    folds = []
    if fold_of_row.any():
        folds = [fold_of_row == fold for fold in range(fold_of_row.max() + 1)]
    return Training(codes, coordinates, with_gaps, points, payoff, from_log, groups, folds, seed)
