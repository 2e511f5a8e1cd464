"""Whether a grouping is shared between columns, or made by one lumpy column alone.

The likelihood gains more from two humps in one column than from groups that many columns share. *Support*
leaves such gains out. With the columns independent within a cluster, it is the log-likelihood of the rows
less that of each column by itself: the total correlation that the clusters explain.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp, softmax

from afa_lib.beyond.mixture.em import Fit, Parameters, Priors
from afa_lib.beyond.mixture.scale import Scaling, dense
from afa_lib.beyond.mixture.search import (
    RIVALS,
    SAME_GROUPING,
    Search,
    agreement,
    best_of,
    likeliest,
    rival_fits,
    steadiest,
)
from afa_lib.clustering.compiled import in_blocks

BLOCK_CELLS = 1_000_000  # bounds the memory that a wide table takes
FARTHEST = 6.0  # standard deviations, beyond which a cell counts no more against a cluster


class Support(NamedTuple):
    """The evidence of the known cells for a grouping, in nats."""

    total: float
    by_chance: float  # about what clusters that are fitted to noise get: a nat for each free parameter
    lone_column: int | None  # the lumpiest column that no other goes with


class Grouping(NamedTuple):
    """The outcome of a search."""

    fit: Fit  # the best one, or one that is about as good and moves fewer rows
    best: Fit
    priors: Priors
    rivals: list[tuple[float, Fit]]  # each after its chance
    idle_columns: list[int]


def shared_grouping(search: Search, earlier: Sequence[np.ndarray]) -> Grouping:
    """The best fit, unless lone columns make it and a search without them finds clearly more support.

    Where the cells are too few to tell, that search's fit is a rival with an even chance. Buying then
    serves both, until the cells do tell.
    """
    constants = search.priors.constants
    chosen = latest = _searched(search, earlier, [])
    if search.k == 1 or search.scale.modelled.sum() < 3:
        return chosen
    found = to_beat = support(chosen.best, search)
    while found.lone_column is not None and len(latest.idle_columns) < constants.most_idle:
        search.set_aside(found.lone_column)
        latest = _searched(search, earlier, [*latest.idle_columns, found.lone_column])
        found = support(latest.best, search)
        margin = found.by_chance
        if earlier and agreement(latest.best, last := likeliest(earlier[0])) > agreement(chosen.best, last):
            margin /= 2  # or the clusters would swing to and fro while the evidence is near the margin
        better = found.total > to_beat.total + margin
        if better and not _slices_one_cloud(latest.best, search, found.by_chance):
            chosen = latest
            to_beat = found

    in_question = latest is not chosen and agreement(latest.best, chosen.fit.labels) < SAME_GROUPING
    in_play = np.delete(search.known, latest.idle_columns, axis=1)
    if in_question and _too_sparse_to_tell(in_play, found.by_chance, constants.modest):
        halved = [(chance / 2, rival) for chance, rival in chosen.rivals[: RIVALS - 1]]
        return chosen._replace(rivals=[(0.5, latest.best), *halved])
    return chosen


def _searched(search: Search, earlier: Sequence[np.ndarray], idle_columns: list[int]) -> Grouping:
    fits = search.optima(earlier)
    fit = steadiest(fits, earlier[0], search.priors.constants.lead) if earlier else best_of(fits)
    return Grouping(fit, best_of(fits), search.priors, rival_fits(fits, fit), idle_columns)


def support(fit: Fit, search: Search) -> Support:
    """The support of a fit's memberships, and the lone column behind them if there is one."""
    scale = search.scale
    model = search.diagonal(fit.memberships, search.cells).model
    points = dense(search.cells, model.transforms)

    def sums(first: int, stop: int) -> tuple[float, np.ndarray]:
        rows = slice(first, stop)
        return _sums(points[rows], search.cells.outcomes[rows], fit.memberships[rows], model, scale)

    blocks = in_blocks(sums, len(points), max(BLOCK_CELLS // (search.k * len(scale.n_categories)), 1))
    total = round(sum(total for total, _ in blocks), 6)
    in_mixture, evidence, predicted = np.round(sum(by_coordinate for _, by_coordinate in blocks), 6)
    by_chance = (search.k - 1) * (len(scale.columns) + len(model.chances) - len(scale.event_columns))

    n_known = np.count_nonzero(~np.isnan(points), axis=0)
    jitter = search.priors.jitter
    variances = np.nanvar(points, axis=0) + jitter
    in_one_bell = -n_known / 2 * (np.log(variances / model.noise) + 1 - jitter / model.noise)
    lumps = in_mixture - in_one_bell
    lone = (lumps > by_chance / 2) & (predicted < by_chance + search.priors.constants.lone * evidence)
    return Support(total, by_chance, int(scale.columns[np.argmax(lone * lumps)]) if lone.any() else None)


def _sums(
    points: np.ndarray, outcomes: np.ndarray, memberships: np.ndarray, model: Parameters, scale: Scaling
) -> tuple[float, np.ndarray]:
    """These rows' support, and three lines of sums for the coordinates.

    The lines hold a coordinate's log density, its evidence for the rows' clusters, and how well the rows'
    other cells predict it through the clusters. Densities are clusters × rows × columns.
    """
    distances = np.minimum((points - model.means.T[:, None]) ** 2 / model.noise, FARTHEST**2)
    densities = np.ones((len(model.shares), len(points), len(scale.n_categories)))
    densities[:, :, scale.columns] = bells = np.exp(-np.nan_to_num(distances) / 2)
    densities[:, :, scale.event_columns] *= np.where(outcomes < 0, 1.0, model.chances.T[:, outcomes])
    ratios = densities / np.einsum("c,cij->ij", model.shares, densities)
    log_ratios = np.log(ratios)
    log_joint = np.log(model.shares)[:, None] + log_ratios.sum(axis=2)

    log_densities = np.log(np.einsum("c,cij->ij", model.shares, bells)).sum(axis=0)
    evidence = np.einsum("ic,cij->j", memberships, log_ratios)[scale.columns]
    given_others = 1 / np.einsum("ci,cij->ij", softmax(log_joint, axis=0), 1 / ratios[:, :, scale.columns])
    predicted = 2 * np.log((1 + given_others) / 2).sum(axis=0)  # about Σ log, but no surprise can sink it
    return float(logsumexp(log_joint, axis=0).sum()), np.array([log_densities, evidence, predicted])


def _slices_one_cloud(fit: Fit, search: Search, by_chance: float) -> bool:
    """Whether these clusters only cut through correlated columns, which gives them support too.

    One cluster with factors then fits clearly better than they do without, and about as well as with.
    """
    one_cloud = search.finish(search.begin(np.ones((len(fit.memberships), 1)))).log_likelihood.sum()
    without = search.finish(search.diagonal(fit.memberships, search.cells)).log_likelihood.sum()
    return bool(without + 2 * by_chance < one_cloud and fit.log_likelihood.sum() < one_cloud + 3 * by_chance)


def _too_sparse_to_tell(known: np.ndarray, by_chance: float, modest: float) -> bool:
    """Whether a modest grouping could hide among these `known` cells, and show once most gaps are filled.

    It makes any two columns correlate by some r, and each pair of cells in a row adds r²/2 to its support.
    """
    n, d = known.shape
    per_row = known.sum(axis=1)
    correlation = modest / (modest + 4 * d)
    n_pairs = (per_row * (per_row - 1)).sum() / 2
    when_complete = n * d * (d - 1) / 2
    return bool(n_pairs * correlation**2 / 2 < 4 * by_chance and n_pairs < when_complete / 2)
