"""The fitted rows, in the forms that the steps of a fit need."""

from typing import Any

import numpy as np

from afa_lib.beyond.segments.advantages import winsorised
from afa_lib.beyond.segments.coordinates import Coordinates
from afa_lib.beyond.segments.folds import assign_folds, independent_groups, numbered_owners

# Below so many groups, five folds take the place of three, so that each fit sees more of them.
FEW_GROUPS = 300
FEW_LOGGED_GROUPS = 10_000


class TrainingRows:
    """Encoded rows with their payoff, dealt into folds. No step of a fit changes them.

    Attributes
    ----------
    codes : rows × columns, from an `Encoder`.
    with_gaps, points : rows × coordinates, with NaN in the gaps, and with the gaps filled by regression.
    payoff : rows × actions, winsorised; None where a function values whole clusters.
    from_log : whether the payoff was estimated from a log, and so is mostly noise.
    groups : a number per row, which rows that are not independent share.
    folds : for each fold, masks of the fitted and the held-out rows. A lone group is both.
    seed : of the trees and forests.
    """

    def __init__(
        self,
        codes: np.ndarray,
        categorical: np.ndarray,
        payoff: Any,
        groups: Any,
        from_log: bool,
        rng: np.random.Generator,
    ) -> None:
        self.codes = codes
        self.from_log = from_log
        self.seed = int(rng.integers(2**30))
        if from_log:  # the log has looked for copies
            self.groups = numbered_owners(groups, len(codes))
        else:
            self.groups = independent_groups(codes, payoff, groups)
        self.payoff: Any = None if payoff is None else winsorised(payoff)

        self.coordinates = Coordinates(codes, categorical, self.payoff, rng)
        self.with_gaps = self.coordinates.points(codes)
        self.points = self.coordinates.fill(self.with_gaps)

        n_folds = 5 if self.groups.max() < (FEW_LOGGED_GROUPS if from_log else FEW_GROUPS) else 3
        best_actions = None if payoff is None else payoff.argmax(axis=1)
        fold_of_row = assign_folds(self.groups, n_folds, rng, best_actions)
        held_out = [fold_of_row == fold for fold in np.unique(fold_of_row)]
        self.folds = [(held if held.all() else ~held, held) for held in held_out]
