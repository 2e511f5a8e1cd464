"""The chance that a row keeps its cluster once every gap is filled, by multiple imputation.

A membership probability is not that chance. It takes the model for certain, and stays below 1 for a complete
row between two clusters, which has nothing left to learn.
"""

from typing import NamedTuple

import numpy as np

from afa_lib.beyond.mixture.em import KnownCells, Parameters, Posterior, Priors, e_step, em
from afa_lib.beyond.mixture.scale import Scale

N_MODELS, N_DRAWS = 10, 3  # bootstrap fits, and completed tables for each
REFIT = 30, 1e-5  # the most EM steps of a refit, and the change per row that ends it


class Hypothesis(NamedTuple):
    """A grouping that may be the right one."""

    chance: float
    model: Parameters
    priors: Priors
    overturns: bool  # whether filling the gaps would put it in the model's place, if it is right


def keeping_chances(
    codes: np.ndarray,
    labels: np.ndarray,
    hypotheses: list[Hypothesis],
    cells: list[KnownCells],
    scale: Scale,
    n_unseen: int,
    rng: np.random.Generator,
) -> np.ndarray:
    """Draw the gaps from a bootstrap fit, refit the model to the completed table, and count who stays.

    The bootstrap fits begin at the `hypotheses`, by their chances: the model, which comes first, and its
    rivals. None knows the `n_unseen` columns without values. Each is imagined like one of the others, but
    need not part the rows at the same place, so the memberships are tempered by the share of columns seen.
    """
    kept, constants = np.zeros(len(codes)), hypotheses[0].priors.constants
    n_seen = scale.modelled.sum()
    power = (n_seen / (n_seen + n_unseen)) ** constants.tempering
    passed = np.cumsum([hypothesis.chance for hypothesis in hypotheses])
    for turn in np.searchsorted(passed, (np.arange(N_MODELS) + 0.5) / N_MODELS):
        _, source, source_priors, overturns = hypotheses[turn]
        _, model, priors, _ = hypotheses[turn if overturns else 0]
        rows = rng.integers(len(codes), size=len(codes) // 2 + 1)
        resampled = scale.cells(codes[rows], source.transforms)._replace(outcomes=cells[turn].outcomes[rows])
        source = em(resampled, source, source_priors, *REFIT).model
        posterior, refitted = e_step(cells[turn], source, priors), None
        for _ in range(N_DRAWS):
            clusters = choose(posterior.memberships**power, rng)
            drawn = draw(scale, source, priors, posterior, cells[turn], clusters, rng)
            completed = scale.cells(np.where(np.isnan(codes), drawn, codes), model.transforms)
            refitted = refitted or em(completed, model, priors, *REFIT).model
            odds = np.log(e_step(completed, refitted, priors).memberships)
            if n_unseen:
                odds += _imagined_odds(scale, source, priors, clusters, n_unseen, rng)
            kept += odds.argmax(axis=1) == labels
    return kept / (N_MODELS * N_DRAWS)


def draw(
    scale: Scale,
    model: Parameters,
    priors: Priors,
    posterior: Posterior,
    cells: KnownCells,
    clusters: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    """A whole table of codes, drawn given each row's cluster and known cells. Constant columns are NaN."""
    n, rows, nu = len(clusters), np.arange(len(clusters)), priors.constants.freedom
    widths = (nu + posterior.distances[rows, clusters]) / rng.chisquare(nu + np.diff(cells.bounds))
    widths = np.sqrt(model.scales[clusters] * widths)[:, None]
    roots, normal = (
        np.linalg.cholesky(posterior.covariance),
        rng.standard_normal((n, model.loadings.shape[1])),
    )
    factors = posterior.factors[rows, clusters] + widths * np.einsum("ipq,iq->ip", roots, normal)
    points = model.means.T[clusters] + np.einsum("ip,jp->ij", factors, model.loadings)
    # Jitter is part of the fitted noise, but not of a recorded value. A flag is drawn by its chance.
    noise = np.where(scale.discrete, 0, np.maximum(model.noise - priors.jitter, 0))
    points += widths * np.sqrt(noise) * rng.standard_normal(points.shape)

    own = np.arange(len(noise)), model.transforms
    t = scale.centres[own] + scale.spreads[own] * points
    strengths = scale.strengths[model.transforms]
    bent = np.flatnonzero((strengths > 0) & ~scale.discrete)
    t[:, bent] = np.sinh(np.clip(strengths[bent] * t[:, bent], -20, 20)) / strengths[bent]
    t[:, scale.discrete] = rng.random((n, scale.discrete.sum())) < t[:, scale.discrete]
    codes = np.full((n, scale.n_columns), np.nan)
    codes[:, scale.columns] = scale.anchors + scale.units * t
    for event, (column, is_hurdle) in enumerate(zip(scale.event_columns, scale.is_hurdle, strict=True)):
        outcomes = choose(model.chances[scale.starts[event] : scale.starts[event + 1]].T[clusters], rng)
        codes[:, column] = outcomes * codes[:, column] if is_hurdle else outcomes
    return codes


def extend(chances: np.ndarray, rows: np.ndarray, doubt: np.ndarray, known_share: np.ndarray) -> np.ndarray:
    """For every row 1 − doubt, corrected as for those sampled `rows` that are as doubtful and as complete."""
    completeness = np.ceil(4 * known_share).astype(int) + (known_share == 1)
    groups = 6 * (12 * np.sqrt(doubt)).astype(int) + completeness
    sizes = np.bincount(groups[rows], minlength=groups.max() + 1)
    corrections = np.bincount(groups[rows], chances - (1 - doubt[rows]), len(sizes)) / np.maximum(sizes, 1)
    return np.clip(1 - doubt + corrections[groups], 0, 1)


def _imagined_odds(
    scale: Scale,
    model: Parameters,
    priors: Priors,
    clusters: np.ndarray,
    count: int,
    rng: np.random.Generator,
) -> np.ndarray:
    """The log-odds that `count` further columns would add, if each were like a random one of the table's."""
    seen, odds = np.flatnonzero(scale.modelled), np.zeros((len(clusters), len(model.shares)))
    table = np.full((len(clusters), scale.n_columns), np.nan)
    cells = scale.cells(table, model.transforms)
    nothing = e_step(cells, model, priors)
    for left in range(count, 0, -len(seen)):
        shown = np.isin(np.arange(table.shape[1]), rng.permutation(seen)[:left])
        codes = np.where(shown, draw(scale, model, priors, nothing, cells, clusters, rng), np.nan)
        odds += np.log(e_step(scale.cells(codes, model.transforms), model, priors).memberships / model.shares)
    return odds


def choose(weights: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """One position for each row, drawn by its weights."""
    passed = weights.cumsum(axis=1)
    return (passed < passed[:, -1:] * rng.random((len(weights), 1))).sum(axis=1)
