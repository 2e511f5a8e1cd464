"""The fitted rows, in the forms that the steps of a fit need."""

from typing import Any

import numpy as np

from afa_lib.beyond.segments.coordinates import Coordinates
from afa_lib.beyond.segments.folds import assign_folds, independent_cases
from afa_lib.utility.payoffs import winsorised

FEW_CASES = 300  # below this, five folds in place of three, so that each fit sees more of them


class Training:
    """Encoded rows and their payoff, which is None where a function values whole clusters.

    Attributes
    ----------
    with_gaps, points : the rows' coordinates, with NaN in the gaps and with the gaps filled by regression.
    payoff : the payoff, winsorised.
    from_log : whether it was estimated from a log, and so is mostly noise.
    cases : a number per row, which copies and the rows of a group share.
    folds : a mask of the held-out rows for each fold; none if there is only one case.
    """

    def __init__(
        self,
        codes: np.ndarray,
        categorical: np.ndarray,
        payoff: np.ndarray | None,
        groups: Any,
        rng: np.random.Generator,
        from_log: bool = False,
    ) -> None:
        self.codes, self.rng, self.seed = codes, rng, int(rng.integers(2**30))
        self.from_log = from_log
        self.payoff: Any = None if payoff is None else winsorised(payoff)
        self.coordinates = Coordinates(codes, categorical, self.payoff, rng)
        self.with_gaps = self.coordinates.points(codes)
        self.points, self.gaps = self.coordinates.fill(self.with_gaps), np.isnan(self.with_gaps)
        self.cases = independent_cases(codes, payoff, groups)
        strata = None if payoff is None else payoff.argmax(axis=1)
        folds = assign_folds(self.cases, 5 if self.cases.max() + 1 < FEW_CASES else 3, rng, strata)
        self.folds = [folds == fold for fold in range(folds.max() + 1) if folds.any()]
