"""Whether a grouping is shared between columns, or made by one lumpy column alone.

The likelihood gains more from two humps in one column than from groups that many columns share. *Support*
leaves such gains out. With the columns independent within a cluster, it is the log-likelihood of the rows
less that of each column by itself: the total correlation that the clusters explain.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp, softmax

from afa_lib.beyond.mixture.em import Fit, Parameters, Priors, em
from afa_lib.beyond.mixture.scale import Scale, dense
from afa_lib.beyond.mixture.search import RIVALS, SAME_GROUPING, Search, agreement, reordered, rows_kept
from afa_lib.clustering.compiled import in_blocks

FURTHER_STARTS = 4  # once a column is set aside
BLOCK_CELLS = 1_000_000  # bounds the memory that a wide table takes
FARTHEST = 6.0  # standard deviations, beyond which a cell says no more against a cluster


class Support(NamedTuple):
    """What the known cells say for a grouping, in nats."""

    total: float
    by_chance: float  # about what clusters that are fitted to noise get: a nat for each free parameter
    lone_column: int | None  # the lumpiest column that no other goes with


class Grouping(NamedTuple):
    """The outcome of a search."""

    fit: Fit
    priors: Priors
    rivals: list[tuple[Fit, Priors, float]]  # each with its chance
    idle_columns: list[int]
    unsettled: bool = False  # whether more cells may yet show the first rival to be the shared grouping


def shared_grouping(search: Search, n_starts: int, earlier: list[np.ndarray]) -> Grouping:
    """The best fit, unless lone columns make it and a search without them finds clearly more support.

    Where the cells are too few to tell, that search's fit is a rival with an even chance. Buying then
    serves both, until the cells do tell.
    """
    constants = search.priors.constants
    fit, rivals, leader = search.best(n_starts, earlier)
    chosen = Grouping(fit, search.priors, [(rival, search.priors, chance) for rival, chance in rivals], [])
    if search.k == 1 or search.scale.modelled.sum() < 3 or not constants.most_idle:
        return chosen
    found = to_beat = support(leader, search)
    beaten, idle = leader, list[int]()
    while found.lone_column is not None and len(idle) < constants.most_idle:
        search, idle = search.without(found.lone_column), [*idle, found.lone_column]
        fit, rivals, leader = search.best(min(n_starts, FURTHER_STARTS), earlier)
        found = support(leader, search)
        margin = found.by_chance
        if earlier and rows_kept(leader, earlier[0]) > rows_kept(beaten, earlier[0]):
            margin /= 2  # or the clusters would swing to and fro while the evidence is near the margin
        if found.total > to_beat.total + margin and not _slices_one_cloud(leader, search, found.by_chance):
            chosen = Grouping(fit, search.priors, [(rival, search.priors, p) for rival, p in rivals], idle)
            beaten, to_beat = leader, found
    in_question = len(idle) > len(chosen.idle_columns) and agreement(leader, chosen.fit) < SAME_GROUPING
    in_play = np.delete(search.known, idle, axis=1)
    if in_question and _too_sparse_to_tell(in_play, found.by_chance, constants.modest):
        halved = [(rival, priors, chance / 2) for rival, priors, chance in chosen.rivals[: RIVALS - 1]]
        return chosen._replace(rivals=[(leader, search.priors, 0.5), *halved], unsettled=True)
    return chosen


def support(fit: Fit, search: Search) -> Support:
    """The support of a fit's memberships, and the lone column behind them if there is one."""
    cells, scale, k = search.cells, search.scale, search.k
    model = _diagonal(fit, search).model
    points = dense(cells, model.transforms)

    def sums(first: int, stop: int) -> tuple[float, np.ndarray]:
        rows = slice(first, stop)
        return _sums(points[rows], cells.outcomes[rows], fit.memberships[rows], model, scale)

    blocks = in_blocks(sums, len(points), max(BLOCK_CELLS // (k * scale.n_columns), 1))
    total = round(sum(total for total, _ in blocks), 6)
    in_mixture, says, foreseen = np.round(sum(by_coordinate for _, by_coordinate in blocks), 6)
    by_chance = (k - 1) * (len(scale.columns) + len(model.chances) - len(scale.event_columns))

    n_known, jitter = np.count_nonzero(~np.isnan(points), axis=0), search.priors.jitter
    variances = np.nanvar(points, axis=0) + jitter
    in_one_bell = -n_known / 2 * (np.log(variances / model.noise) + 1 - jitter / model.noise)
    lumps = in_mixture - in_one_bell
    lumpy = lumps > by_chance / 2
    lone = lumpy & (foreseen < by_chance + search.priors.constants.lone * says)
    return Support(total, by_chance, int(scale.columns[np.argmax(lone * lumps)]) if lone.any() else None)


def _sums(
    points: np.ndarray, outcomes: np.ndarray, memberships: np.ndarray, model: Parameters, scale: Scale
) -> tuple[float, np.ndarray]:
    """These rows' support, and three lines of sums for the coordinates.

    The lines hold a coordinate's log density, what it says of the clusters, and what the rows' other cells
    foresee of it through the clusters.
    """
    distances = np.minimum((points - model.means.T[:, None]) ** 2 / model.noise, FARTHEST**2)
    densities = np.ones((len(model.shares), len(points), scale.n_columns))  # clusters × rows × columns
    densities[:, :, scale.columns] = bells = np.exp(-np.nan_to_num(distances) / 2)
    densities[:, :, scale.event_columns] *= np.where(outcomes < 0, 1.0, model.chances.T[:, outcomes])
    ratios = densities / np.einsum("c,cij->ij", model.shares, densities)
    log_ratios = np.log(ratios)
    log_joint = np.log(model.shares)[:, None] + log_ratios.sum(axis=2)

    log_densities = np.log(np.einsum("c,cij->ij", model.shares, bells)).sum(axis=0)
    says = np.einsum("ic,cij->j", memberships, log_ratios)[scale.columns]
    given_the_others = 1 / np.einsum(
        "ci,cij->ij", softmax(log_joint, axis=0), 1 / ratios[:, :, scale.columns]
    )
    foreseen = 2 * np.log((1 + given_the_others) / 2).sum(axis=0)  # about Σ log, but no surprise can sink it
    return float(logsumexp(log_joint, axis=0).sum()), np.array([log_densities, says, foreseen])


def _slices_one_cloud(fit: Fit, search: Search, by_chance: float) -> bool:
    """Whether these clusters only cut through correlated columns, which gives them support too.

    One cluster with factors then fits clearly better than they do without, and about as well as with.
    """
    single = search.finish(search.begin(np.ones((len(fit.memberships), 1))))
    diagonal = search.finish(_diagonal(fit, search))
    one_cloud, without, with_factors = (each.log_likelihood.sum() for each in (single, diagonal, fit))
    return bool(without + 2 * by_chance < one_cloud and with_factors < one_cloud + 3 * by_chance)


def _diagonal(fit: Fit, search: Search) -> Fit:
    """The model without factors that has this fit's memberships."""
    blank = reordered(search.blank, np.zeros(search.k, dtype=int))
    return em(search.cells, blank, search.priors, 2, held=fit.memberships)


def _too_sparse_to_tell(known: np.ndarray, by_chance: float, modest: float) -> bool:
    """Whether a modest grouping could hide among these `known` cells, and show once most gaps are filled.

    It makes any two columns correlate by some r, and each pair of cells in a row adds r²/2 to its support.
    """
    (n, d), per_row = known.shape, known.sum(axis=1)
    correlation = modest / (modest + 4 * d)
    n_pairs, when_complete = (per_row * (per_row - 1)).sum() / 2, n * d * (d - 1) / 2
    return bool(n_pairs * correlation**2 / 2 < 4 * by_chance and n_pairs < when_complete / 2)
