"""Finding the objective's best optima: varied starts, split-and-merge moves, and the rivals that remain."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from afa_lib.beyond.mixture.em import Constants, Fit, KnownCells, Parameters, Priors, em
from afa_lib.beyond.mixture.scale import Scaling, dense, indicators
from afa_lib.clustering.compiled import kernel
from afa_lib.clustering.kmeans import column_means, spread_centres
from afa_lib.clustering.lloyd import Tiles, lloyd
from afa_lib.clustering.metrics import matching_numbers

SHORT_RUN = 5  # EM steps that a start gets before the starts are compared
FINALISTS = 4  # so many different groupings are then run to the end
UNTRANSFORMED_START = 4  # the first to repeat an earlier start's view of the table
FURTHER_STARTS = 4  # once a column is set aside
SPLITS = 3  # clusters that a move tries to halve
RIVALS = 2
SAME_GROUPING = 0.9  # the share of rows on which two fits must agree to count as one
RESAMPLES = 200
OUTLYING = 3.0  # standard deviations, to which starts clip the cells


class SearchSettings(NamedTuple):
    k: int  # clusters
    rank: int  # factors
    n_starts: int
    max_iter: int
    tol: float
    constants: Constants


class Search:
    """One table, and the settings for fitting it."""

    def __init__(
        self,
        codes: np.ndarray,
        scale: Scaling,
        priors: Priors,
        settings: SearchSettings,
        rng: np.random.RandomState,
    ) -> None:
        self.cells = cells = scale.cells(codes)
        self.known = ~np.isnan(codes)
        self.scale = scale
        self.priors = priors
        self.rng = rng
        self.k, rank, self.n_starts, self.max_iter, self.tol, _ = settings
        self.rank = rank if len(priors.jitter) else 0
        d = len(priors.jitter)
        self.blank = Parameters(
            shares=np.ones(1),
            scales=np.ones(1),
            means=np.zeros((d, 1)),
            loadings=np.zeros((d, 0)),
            noise=np.ones(d),
            transforms=np.zeros(d, dtype=np.int64),
            chances=np.ones((len(priors.events), 1)),
        )
        self.untransformed = dense(cells, self.blank.transforms)
        single = em(cells, self.blank, priors, 2).model
        numbers = np.clip(dense(cells, single.transforms), -OUTLYING, OUTLYING)
        flags = indicators(cells.outcomes, priors.events)[0]
        # Two outcomes then lie as far apart as the two values of a flag.
        self.points = np.hstack([numbers, np.sqrt(2) * (flags - column_means(flags))])

    def set_aside(self, column: int) -> None:
        """From now on, hold this column's mean alike in all clusters, and make few starts."""
        idle = self.scale.columns == column
        self.priors = self.priors._replace(mean_variances=np.where(idle, 1e-9, self.priors.mean_variances))
        self.points[:, np.flatnonzero(idle)] = self.untransformed[:, idle] = 0.0
        self.n_starts = min(self.n_starts, FURTHER_STARTS)

    def optima(self, earlier: Sequence[np.ndarray]) -> list[Fit]:
        """Fits that go on from the `earlier` memberships, in their order, and then the best new ones."""
        if not self.points.size:  # nothing tells two rows apart
            return [self.begin(np.full((len(self.points), self.k), 1 / self.k))]
        fits = [self.finish(self.begin(memberships, hold=True)) for memberships in earlier]
        fits += self._finalists(self._starts(), fits, FINALISTS)
        moved_from = fits[0]
        spares: list[int] = []
        for _ in range(self.n_starts // 3 if self.k > 1 else 0):
            if not spares or agreement(best_of(fits), moved_from.labels) < SAME_GROUPING:
                moved_from = best_of(fits)
                spares = self._blurred_first(moved_from)
            fits += self._finalists(self._moves(moved_from, spares.pop(0)), fits, 1)
        return fits

    def diagonal(self, memberships: np.ndarray, cells: KnownCells) -> Fit:
        """The model without factors that has these memberships."""
        blank = reordered(self.blank, np.zeros(memberships.shape[1], dtype=int))
        return em(cells, blank, self.priors, 2, held=memberships)

    def begin(
        self, memberships: np.ndarray, diagonal_steps: int = 0, transform: bool = True, hold: bool = False
    ) -> Fit:
        """A short run from these memberships, which it can `hold`.

        The first loadings are the principal components of what a diagonal model leaves unexplained. If that
        model may `transform` columns, it is apt to take clusters of unequal spread for one skewed cloud.
        """
        cells = self.cells
        if not transform:
            cells = cells._replace(
                values=cells.values[:, :1].copy(), log_slopes=cells.log_slopes[:, :1].copy()
            )
        fit = self.diagonal(memberships, cells)
        if diagonal_steps:
            fit = em(cells, fit.model, self.priors, diagonal_steps, self.tol)
        model = fit.model
        if self.rank:
            residuals = dense(cells, model.transforms) - np.einsum("ic,jc->ij", fit.memberships, model.means)
            residuals /= np.sqrt(model.noise)
            residuals = np.where(residuals == residuals, np.clip(residuals, -OUTLYING, OUTLYING), 0.0)
            axes = principal_components(residuals, self.rank, n_iter=2)[1]
            model = model._replace(loadings=np.sqrt(model.noise / 2)[:, None] * axes)
        steps = min(SHORT_RUN, self.max_iter)
        return em(self.cells, model, self.priors, steps, self.tol, memberships if hold else None)

    def finish(self, fit: Fit) -> Fit:
        return em(self.cells, fit.model, self.priors, self.max_iter, self.tol)

    def _finalists(self, fits: Iterable[Fit], finished: list[Fit], count: int) -> list[Fit]:
        chosen: list[Fit] = []
        for fit in best_first(fits):
            alike = [other for other in finished + chosen if agreement(fit, other.labels) > SAME_GROUPING]
            if all(fit.objective > other.objective for other in alike):
                chosen.append(self.finish(fit))
            if len(chosen) == count:
                break
        return chosen

    def _starts(self) -> Iterator[Fit]:
        """k-means on the coordinates, on their leading principal components, and on those whitened.

        One start begins without transforms.
        """
        count = max(self.k - 1, self.rank, 1)
        scores, axes = principal_components(np.nan_to_num(self.points), count, n_iter=40)
        leading = (scores * np.sqrt((axes**2).sum(axis=0)))[:, : max(self.k - 1, 1)]
        views = [(self.points, SHORT_RUN), (leading, SHORT_RUN), (self.points, 0), (scores, 0)]
        for start in range(self.n_starts):
            points, diagonal_steps = views[start % len(views)]
            memberships = np.eye(self.k)[self._kmeans(points, self.k)]
            yield self.begin(memberships, diagonal_steps, transform=start != UNTRANSFORMED_START)

    def _blurred_first(self, fit: Fit) -> list[int]:
        """The clusters in a random order, which favours those that overlap with others."""
        overlap = np.einsum("ic,ic->c", fit.memberships, 1 - fit.memberships) + 1
        wait = self.rng.exponential(size=self.k) * (fit.memberships.sum(axis=0) + 1) / overlap
        return list(np.argsort(wait))

    def _moves(self, fit: Fit, spare: int) -> Iterator[Fit]:
        """Dissolve cluster `spare`, and split another: at a threshold on one coordinate, or by 2-means."""
        k = self.k
        labels = np.where(np.arange(k) == spare, -1, fit.memberships).argmax(axis=1)
        clusters, sizes = np.unique(labels, return_counts=True)
        parts = []
        if self.untransformed.size:
            cuts = [self._best_cut(np.flatnonzero(labels == c)) for c in clusters]
            parts.append(max(cuts, key=lambda cut: cut[0])[1])
        for c in self.rng.choice(clusters, min(SPLITS, len(clusters)), replace=False, p=sizes / sizes.sum()):
            members = np.flatnonzero(labels == c)
            parts.append(members[self._kmeans(self.points[members], 2) == 1])
        for rows in parts:
            memberships = np.eye(k)[labels]
            memberships[rows] = np.arange(k) == spare
            yield self.begin(memberships)

    def _best_cut(self, rows: np.ndarray) -> tuple[float, np.ndarray]:
        """The cut of one coordinate that raises a Gaussian likelihood most: its gain and the rows above."""
        ordered = np.sort(self.untransformed[rows], axis=0)
        n = np.count_nonzero(ordered == ordered, axis=0)
        below = np.arange(1, len(rows) + 1)[:, None]
        with np.errstate(all="ignore"):
            centred = ordered - np.nansum(ordered, axis=0) / n
            share = below / n
            variance = np.nansum(centred**2, axis=0) / n + self.priors.jitter
            explained = np.cumsum(centred, axis=0) ** 2 / (below * (n - below)) / variance
            gains = n * (share * np.log(share) + (1 - share) * np.log(1 - share) - np.log(1 - explained) / 2)
        gains = np.where(np.isfinite(gains), gains, -np.inf)
        place, j = np.unravel_index(gains.argmax(), gains.shape)
        return gains[place, j], rows[self.untransformed[rows, j] > ordered[place, j]]

    def _kmeans(self, points: np.ndarray, k: int) -> np.ndarray:
        # Seeds come from rows without gaps, or their random filling would depend on the order of the columns.
        centres = spread_centres(np.nan_to_num(points), k, self.rng)
        return lloyd(Tiles(points), centres, max_iter=20).labels


def principal_components(points: np.ndarray, count: int, n_iter: int) -> tuple[np.ndarray, np.ndarray]:
    """Scores of variance 1 and their loadings, by subspace iteration. BLAS would vary by processor."""
    scores = np.random.default_rng(0).standard_normal((count, len(points)))
    for _ in range(n_iter):
        scores = np.einsum("pj,ij->pi", np.einsum("pi,ij->pj", scores, points), points) / len(points)
        _orthonormalise(scores)
    return scores.T, np.einsum("pi,ij->jp", scores, points) / len(points)


@kernel
def _orthonormalise(scores: np.ndarray) -> None:
    """Gram-Schmidt in place: a line loses what it shares with earlier ones, and gets a mean square of 1."""
    count, n = scores.shape
    for p in range(count):
        for r in range(p + 1):
            product = 0.0
            for i in range(n):
                product += scores[p, i] * scores[r, i]
            if r < p:
                for i in range(n):
                    scores[p, i] -= product / n * scores[r, i]
        factor = (product / n) ** -0.5 if product > 1e-18 * n else 0.0
        for i in range(n):
            scores[p, i] *= factor


def best_first(fits: Iterable[Fit]) -> list[Fit]:
    return sorted(fits, key=lambda fit: -fit.objective)


def best_of(fits: list[Fit]) -> Fit:
    return best_first(fits)[0]


def likeliest(memberships: np.ndarray) -> np.ndarray:
    """Each row's likeliest cluster, or −1 if it has none."""
    return np.where(memberships.any(axis=1), memberships.argmax(axis=1), -1)


def agreement(fit: Fit, labels: np.ndarray) -> float:
    """The share of rows that the fit leaves in their cluster of `labels`, under the best matching."""
    return float(np.mean(renumbered(fit, labels).labels == labels))


def steadiest(fits: list[Fit], memberships: np.ndarray, lead: float) -> Fit:
    """Of the fits within `lead` standard errors of the best, the one that keeps most rows in place."""
    best = best_of(fits)

    def close(fit: Fit) -> bool:
        error = np.std(best.log_likelihood - fit.log_likelihood) / np.sqrt(len(memberships))
        return best.objective - fit.objective <= lead * error

    return max(filter(close, fits), key=lambda fit: agreement(fit, likeliest(memberships)))


def rival_fits(fits: list[Fit], chosen: Fit) -> list[tuple[float, Fit]]:
    """Other groupings, each after the share of bootstrap samples of the rows in which it fits best.

    The rows' likelihoods are resampled and nothing is refitted. The likeliest rival comes first.
    """
    alike = [fit for fit in fits if agreement(fit, chosen.labels) > SAME_GROUPING]
    distinct = [best_of([chosen, *alike])]
    for fit in best_first(fits):
        if all(agreement(fit, other.labels) <= SAME_GROUPING for other in distinct):
            distinct.append(fit)
    if len(distinct) == 1:
        return []
    by_row = np.array([fit.log_likelihood - fit.log_likelihood.mean() + fit.objective for fit in distinct])
    weights = np.random.default_rng(0).exponential(size=(RESAMPLES, by_row.shape[1]))
    wins = np.bincount(np.einsum("bi,fi->bf", weights, by_row).argmax(axis=1), minlength=len(distinct))
    ranked = np.argsort(-wins[1:], kind="stable")[:RIVALS] + 1
    return [(wins[f] / RESAMPLES, distinct[f]) for f in ranked if wins[f] >= 0.05 * RESAMPLES]


def renumbered(fit: Fit, labels: np.ndarray) -> Fit:
    """The same fit, its clusters numbered so that most rows keep their number in `labels`."""
    order = np.argsort(matching_numbers(fit.labels, labels, len(fit.model.shares)))
    return fit._replace(model=reordered(fit.model, order), memberships=fit.memberships[:, order])


def reordered(model: Parameters, order: np.ndarray) -> Parameters:
    return model._replace(
        shares=model.shares[order] / model.shares[order].sum(),
        scales=model.scales[order],
        means=model.means.take(order, axis=1),
        chances=model.chances.take(order, axis=1),
    )
