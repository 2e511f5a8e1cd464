"""The chance that a row keeps its cluster once every gap is filled, measured by filling the gaps many times.

A membership probability is not that chance: it takes the model for certain. So each of several *fresh fits*
draws the gaps, clusters the completed table from new starts, and places the rows.
"""

from typing import NamedTuple

import numpy as np

from afa_lib.beyond.mixture.distribution import Distribution
from afa_lib.beyond.mixture.fitting import Sample, fit_mixture
from afa_lib.beyond.mixture.imputer import Imputer
from afa_lib.beyond.mixture.search import SearchSettings
from afa_lib.clustering.metrics import matching_numbers

# These bound the effort. The notebook beyond/default_method measures the confidence that results.
N_FITS = 10
N_DRAWS = 3  # of a row's gaps, for each fit to place
FRESH_STARTS = 6
FRESH_TOL = 1e-3
ALIKE = 20  # sampled rows stand for the rows like them, which averages out the noise of their draws


class FreshFit(NamedTuple):
    """One way in which the complete table and its clusters may turn out."""

    imputer: Imputer
    distribution: Distribution
    numbers: np.ndarray  # of its clusters, so that most rows keep theirs


def fit_afresh(
    sample: Sample, labels: np.ndarray, unseen: np.ndarray, settings: SearchSettings, rng: np.random.Generator
) -> FreshFit:
    """Draw the gaps and cluster the completed table. An `unseen` column is imagined to be like another."""
    imputer = Imputer.fit(sample, settings, rng)
    if len(seen := np.flatnonzero(imputer.distribution.scale.modelled)):
        imputer.sources[unseen] = rng.choice(seen, unseen.sum())
    codes = imputer.complete(sample.codes, sample.gaps, rng)
    completed = Sample(codes, np.isnan(codes), sample.n_categories[imputer.sources])
    quick = settings._replace(n_starts=FRESH_STARTS, tol=FRESH_TOL)
    distribution = fit_mixture(completed, quick, np.random.RandomState(rng.bit_generator)).distribution
    found = distribution.memberships(codes, completed.gaps).argmax(axis=1)
    return FreshFit(imputer, distribution, matching_numbers(found, labels, settings.k))


def share_kept(fits: list[FreshFit], codes: np.ndarray, gaps: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Per row, the share of draws of its gaps in which the fresh fits put it in its cluster of `labels`."""
    rng = np.random.default_rng(0)
    kept = np.zeros(len(codes))
    for imputer, distribution, numbers in fits * N_DRAWS:
        completed = imputer.complete(codes, gaps, rng)
        kept += numbers[distribution.memberships(completed, np.isnan(completed)).argmax(axis=1)] == labels
    return kept / (len(fits) * N_DRAWS)


def extend(measured: np.ndarray, rows: np.ndarray, doubt: np.ndarray, n_known: np.ndarray) -> np.ndarray:
    """For every row 1 − doubt, corrected as `measured` in sampled `rows` of like doubt and known cells."""
    from sklearn.tree import DecisionTreeRegressor  # a small table does without this import

    traits = np.column_stack([doubt, n_known])
    correction = DecisionTreeRegressor(min_samples_leaf=ALIKE, random_state=0)
    correction.fit(traits[rows], measured - (1 - doubt[rows]))
    return np.clip(1 - doubt + correction.predict(traits), 0, 1)
