"""One fit of the mixture to encoded rows, from their scale to the finished distribution."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from afa_lib.beyond.mixture.distribution import Distribution
from afa_lib.beyond.mixture.gaps import telling_gaps, with_gap_events
from afa_lib.beyond.mixture.idle_columns import shared_grouping
from afa_lib.beyond.mixture.scale import fit_scale
from afa_lib.beyond.mixture.search import Search, SearchSettings, likeliest, renumbered


class Sample(NamedTuple):
    """The rows on which starts compete: a small table whole, and a part of a large one."""

    codes: np.ndarray
    gaps: np.ndarray  # the original ones, with those that have been bought
    n_categories: np.ndarray  # per column; 0 for numbers


class Fitted(NamedTuple):
    distribution: Distribution
    rivals: list[tuple[float, Distribution]]  # each after its chance
    idle_columns: list[int]
    n_iter: int


def fit_mixture(
    sample: Sample, settings: SearchSettings, rng: np.random.RandomState, earlier: Sequence[np.ndarray] = ()
) -> Fitted:
    """Scale the columns, run EM from many starts, and finish the winner.

    `earlier` has the rows' memberships in the last clusters and in their rivals, which are starts too.
    """
    codes, gaps, n_categories = sample
    scale, priors = fit_scale(codes, n_categories, settings.constants)
    grouping = shared_grouping(Search(codes, scale, priors, settings, rng), earlier)
    fit = renumbered(grouping.fit, likeliest(earlier[0])) if earlier else grouping.fit

    # Telling gaps join only now. EM runs far longer here, or the next fit would drift on and move rows.
    telling = telling_gaps(gaps, fit.memberships)
    winner = Distribution(scale, *with_gap_events(fit.model, grouping.priors, len(telling)), telling)
    winner = winner.refined(codes, gaps, 4 * settings.max_iter, settings.tol / 10)
    rivals = [
        (chance, Distribution(scale, renumbered(rival, fit.labels).model, priors))
        for chance, rival in grouping.rivals
    ]
    return Fitted(winner, rivals, grouping.idle_columns, max(fit.n_iter, 1))
