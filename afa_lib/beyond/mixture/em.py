"""The mixture's objective and its two EM steps, over known cells only.

Given its cluster c, a row's coordinates follow Student's t around means[c], with the scale matrix
scales[c] · (diag(noise) + loadings · loadingsᵀ): factor analysis, with factors that all clusters share.
Its events, such as a category or whether an amount is zero, are independent. Each has a few outcomes, and
outcome l has the chance chances[l, c].
The notebook beyond/default_method derives both steps and writes them in plain NumPy.
"""

import math
from typing import NamedTuple

import numpy as np

from afa_lib.clustering.compiled import kernel


class Constants(NamedTuple):
    """The model's tuned numbers. The notebook beyond/default_method changes each in turn."""

    rank: int = 4  # factors, so that correlated columns do not count twice
    freedom: float = 12.0  # of Student's t, so that a wild cell cannot drag a mean
    log_strength: float = 8.0  # of the stronger of two transforms that a skewed column may take
    tie_variance: float = 1.5  # what tied values hide, so that a flag cannot take a cluster by itself
    prior_rows: float = 8.0  # imaginary rows behind each parameter, for columns with few cells
    share_rows: float = 1.0  # imaginary rows in a cluster, per cell of a row, or a few odd rows could take it
    long_row: float = 64.0  # cells beyond the mean row's, from which one row could pull a cluster to itself
    category_weight: float = 0.5  # in a table of mostly numbers, which a category may repeat
    ridge: float = 0.05  # on the loadings, per cell, or factors would take over what parts the clusters
    most_idle: int = 3  # lumpy columns that may be set aside, so that one alone cannot make the clusters
    lumpy: float = 0.05  # nats per cell that a lumpy column's own distribution gains from the clusters
    lone: float = 0.1  # of what it says of the clusters, the most that the others foresee if it stands alone
    clearly: float = 0.25  # the share by which support must be higher without it
    modest: float = 5.0  # the squared distance between two clusters that a sparse table may yet show
    lead: float = 2.0  # standard errors by which other clusters must fit better to replace the last ones
    bootstrap: float = 2.0  # the variance of rows' weights in `confidence_`, since a fit flatters itself
    tempering: float = 0.5  # of memberships in `confidence_`, since empty columns may redraw the clusters


class KnownCells(NamedTuple):
    """The known cells as a sparse matrix: row i owns the entries `bounds[i]:bounds[i + 1]`."""

    bounds: np.ndarray
    coordinates: np.ndarray  # per entry
    values: np.ndarray  # entries × transforms; a single column once the transforms are chosen
    log_slopes: np.ndarray  # the same for the log of the transform's derivative
    outcomes: np.ndarray  # rows × events: a line of `Parameters.chances`, or −1 for unknown


class Priors(NamedTuple):
    jitter: np.ndarray  # per coordinate: the variance that a recorded value hides
    mean_variances: np.ndarray  # per coordinate: the prior variance of a cluster's mean
    events: np.ndarray  # per outcome: its event
    pseudo_counts: np.ndarray  # per outcome: the imaginary rows that have it, in each cluster
    weights: np.ndarray  # per outcome: the power to which its chance is raised
    share_rows: float  # the imaginary rows in each cluster
    constants: Constants


class Parameters(NamedTuple):
    shares: np.ndarray  # per cluster
    scales: np.ndarray  # per cluster
    means: np.ndarray  # coordinates × clusters
    loadings: np.ndarray  # coordinates × factors; a diagonal model has no factors
    noise: np.ndarray  # per coordinate
    transforms: np.ndarray  # per coordinate: the number of its transform
    chances: np.ndarray  # outcomes × clusters

    def with_factors(self, count: int) -> "Parameters":
        """The model with only its strongest factors. The variance of the others joins the noise."""
        whitened = self.loadings / np.sqrt(self.noise)[:, None]
        strongest_first = np.linalg.eigh(whitened.T @ whitened).eigenvectors[:, ::-1]
        loadings = self.loadings @ strongest_first
        noise = self.noise + (loadings[:, count:] ** 2).sum(axis=1)
        loadings[:, count:] = 0  # and not cut off, since each rank is compiled anew
        return self._replace(loadings=loadings, noise=noise)


class Posterior(NamedTuple):
    """What each row's known cells say of it."""

    memberships: np.ndarray  # rows × clusters
    log_likelihood: np.ndarray  # per row
    factors: np.ndarray  # rows × clusters × factors: their mean, given the cluster
    covariance: np.ndarray  # rows × factors × factors: their covariance, at a scale of 1
    distances: np.ndarray  # rows × clusters: squared Mahalanobis distances
    n_known: np.ndarray  # per row: its known coordinates


class Moments(NamedTuple):
    """Weighted sums for regressing each coordinate on z, a row's cluster indicators and factors."""

    gram: np.ndarray  # per coordinate: z · factorsᵀ, flat; the indicators; the weight; the count of cells
    cross: np.ndarray  # coordinates × transforms: value · z; value²; the log slope
    clusters: np.ndarray  # 3 × clusters: rows, cells and squared distances
    outcomes: np.ndarray  # outcomes × clusters: rows


class Fit(NamedTuple):
    model: Parameters
    memberships: np.ndarray
    log_likelihood: np.ndarray  # per row
    objective: float  # the log-likelihood plus the log of the prior, per row
    n_iter: int

    @property
    def labels(self) -> np.ndarray:
        return self.memberships.argmax(axis=1)


def expect(cells: KnownCells, model: Parameters, priors: Priors, factors: bool = False) -> Posterior:
    """Memberships and likelihoods, and with `factors` all that predicts a row's gaps."""
    posterior = _empty_posterior(cells, model, factors)
    _e_step(cells, model, priors, np.empty(0), False, posterior, (0,) * model.loadings.shape[1])
    return posterior


def em(
    cells: KnownCells,
    model: Parameters,
    priors: Priors,
    max_iter: int,
    tol: float = 0.0,
    held: np.ndarray | None = None,
    weights: np.ndarray | None = None,
) -> Fit:
    """Raise the objective from `model` by up to `max_iter` steps, with the memberships `held` if given."""
    model = Parameters(*(np.array(part, order="C") for part in model))
    posterior, rank = _empty_posterior(cells, model, False), (0,) * model.loadings.shape[1]
    weights = np.ones(len(cells.outcomes)) if weights is None else weights
    if held is not None:
        posterior.memberships[:] = held
    objective = -np.inf
    for n_iter in range(max_iter + 1):
        moments = _e_step(cells, model, priors, weights, held is not None, posterior, rank)
        total = (weights * posterior.log_likelihood).sum() + _log_prior(model, priors, moments)
        last, objective = objective, total / len(weights)
        if n_iter == max_iter or abs(objective - last) < tol:
            break
        _m_step(model, priors, moments)
    return Fit(model, posterior.memberships, posterior.log_likelihood, objective, n_iter)


def _empty_posterior(cells: KnownCells, model: Parameters, factors: bool) -> Posterior:
    n, k, q = len(cells.outcomes), len(model.shares), model.loadings.shape[1]
    m = n if factors else 0
    of_factors = np.empty((m, k, q)), np.empty((m, q, q)), np.empty((m, k))
    return Posterior(np.empty((n, k)), np.empty(n), *of_factors, np.diff(cells.bounds))


@kernel
def _e_step(
    cells: KnownCells,
    model: Parameters,
    priors: Priors,
    weights: np.ndarray,
    held: bool,
    posterior: Posterior,
    rank: tuple[int, ...],
) -> Moments:
    """Fill `posterior`, and sum the moments unless `weights` is empty.

    The rank comes as a tuple's length, which the compiler knows, so that it unrolls the loops over factors.
    Whatever depends only on which cells are known is reused while consecutive rows agree in that.
    """
    bounds, coordinates, values, log_slopes, outcomes = cells
    shares, scales, means, loadings, noise, transforms, chances = model
    memberships, log_likelihood, factors, covariances, distances, _ = posterior
    (d, k), q, nu = means.shape, len(rank), priors.constants.freedom
    w, n_transforms = k + q, values.shape[1]
    size = w * q + k + 2

    # With b = (means, loadings) of a coordinate: b / noise, and the terms that its being known adds.
    slopes, terms, chosen = np.empty((d, w)), np.empty((d, size)), np.empty(d, dtype=np.int64)
    for j in range(d):
        chosen[j] = min(transforms[j], n_transforms - 1)
        for a in range(w):
            slopes[j, a] = (means[j, a] if a < k else loadings[j, a - k]) / noise[j]
            for p in range(q):
                terms[j, a * q + p] = slopes[j, a] * loadings[j, p]
        for c in range(k):
            terms[j, w * q + c] = slopes[j, c] * means[j, c]
        terms[j, size - 2], terms[j, size - 1] = priors.jitter[j] / noise[j], math.log(noise[j])
    log_chances, log_shares, log_scales = np.empty((len(chances), k)), np.empty(k), np.empty(k)
    for c in range(k):
        log_shares[c], log_scales[c] = math.log(shares[c]), math.log(scales[c])
        for outcome in range(len(chances)):
            log_chances[outcome, c] = priors.weights[outcome] * math.log(chances[outcome, c])
    normalisers = np.empty(d + 1)
    for m in range(d + 1):
        normalisers[m] = math.lgamma((nu + m) / 2) - math.lgamma(nu / 2) - m / 2 * math.log(nu * math.pi)

    gram, cross = np.zeros((d, size)), np.zeros((d, n_transforms, w + 2))
    of_clusters, of_outcomes = np.zeros((3, k)), np.zeros((len(chances), k))
    known, pending, covariance = np.empty(size), np.zeros(size), np.empty((q, q))
    products, z, u, pull = np.empty(w), np.empty(w), np.empty((k, q)), np.empty(q)
    distance, odds = np.empty(k), np.empty(k)
    same, normaliser = False, 0.0
    for i in range(len(outcomes)):
        first, stop = bounds[i], bounds[i + 1]
        m = stop - first
        if not same:
            for s in range(size):
                known[s] = 0.0
            for entry in range(first, stop):
                j = coordinates[entry]
                for s in range(size):
                    known[s] += terms[j, s]
            for p in range(q):
                for r in range(q):
                    covariance[p, r] = known[(k + p) * q + r] + (p == r)
            normaliser = normalisers[m] - 0.5 * (known[size - 1] + math.log(_invert(covariance, rank)))

        for a in range(w):
            products[a] = 0.0
        square, log_slope = known[size - 2], 0.0
        for entry in range(first, stop):
            j = coordinates[entry]
            value = values[entry, chosen[j]]
            square += value * value / noise[j]
            log_slope += log_slopes[entry, chosen[j]]
            for a in range(w):
                products[a] += value * slopes[j, a]
        for c in range(k):  # Woodbury's identity
            left = square - 2 * products[c] + known[w * q + c]
            for p in range(q):
                pull[p] = products[k + p] - known[c * q + p]
            for p in range(q):
                factor = 0.0
                for r in range(q):
                    factor += covariance[p, r] * pull[r]
                u[c, p] = factor
                left -= factor * pull[p]
            distance[c] = max(left, 0.0) / scales[c]
        for c in range(k):
            odds[c] = log_shares[c] - 0.5 * (m * log_scales[c] + (nu + m) * math.log(1 + distance[c] / nu))
        for e in range(outcomes.shape[1]):
            if outcomes[i, e] >= 0:
                for c in range(k):
                    odds[c] += log_chances[outcomes[i, e], c]
        top, total = -np.inf, 0.0
        for c in range(k):
            top = max(top, odds[c])
        for c in range(k):
            odds[c] = math.exp(max(odds[c] - top, -100.0))  # subnormal numbers are slow
            total += odds[c]
        log_likelihood[i] = normaliser + log_slope + top + math.log(total)
        if not held:
            for c in range(k):
                memberships[i, c] = odds[c] / total
        if len(distances):
            for c in range(k):
                distances[i, c] = distance[c]
            for p in range(q):
                for c in range(k):
                    factors[i, c, p] = u[c, p]
                for r in range(q):
                    covariances[i, p, r] = covariance[p, r]

        same = i + 1 < len(outcomes) and bounds[i + 2] - stop == m
        place = 0
        while same and place < m:
            same, place = coordinates[first + place] == coordinates[stop + place], place + 1
        if len(weights) == 0:
            continue

        mass = weight = 0.0
        for p in range(q):
            z[k + p] = 0.0
        for c in range(k):
            part = weights[i] * memberships[i, c]
            z[c] = part * (nu + m) / ((nu + distance[c]) * scales[c])
            mass, weight = mass + part, weight + z[c]
            of_clusters[0, c] += part
            of_clusters[1, c] += part * m
            of_clusters[2, c] += z[c] * distance[c] * scales[c] ** 2
            pending[w * q + c] += z[c]
            for p in range(q):
                weighted = z[c] * u[c, p]
                z[k + p] += weighted
                pending[c * q + p] += weighted
                for r in range(q):
                    pending[(k + p) * q + r] += weighted * u[c, r]
        for p in range(q):
            for r in range(q):
                pending[(k + p) * q + r] += mass * covariance[p, r]
        pending[size - 2] += weight
        pending[size - 1] += mass
        for e in range(outcomes.shape[1]):
            if outcomes[i, e] >= 0:
                for c in range(k):
                    of_outcomes[outcomes[i, e], c] += weights[i] * memberships[i, c]
        for entry in range(first, stop):
            j = coordinates[entry]
            for t in range(n_transforms):
                value = values[entry, t]
                for a in range(w):
                    cross[j, t, a] += value * z[a]
                cross[j, t, w] += value * value * weight
                cross[j, t, w + 1] += mass * log_slopes[entry, t]
        if not same:
            for entry in range(first, stop):
                j = coordinates[entry]
                for s in range(size):
                    gram[j, s] += pending[s]
            for s in range(size):
                pending[s] = 0.0
    return Moments(gram, cross, of_clusters, of_outcomes)


@kernel
def _m_step(model: Parameters, priors: Priors, moments: Moments) -> None:
    """Overwrite `model`. Each coordinate is a ridge regression, under whichever transform fits it best."""
    shares, scales, means, loadings, noise, transforms, chances = model
    gram, cross, of_clusters, of_outcomes = moments
    (d, k), q, rows = means.shape, loadings.shape[1], priors.constants.prior_rows
    w = k + q
    system, target, slope, mean, size = np.empty((q, q)), np.empty(q), np.empty(q), np.empty(k), np.empty(k)
    for j in range(d):
        n_cells, last_noise, best = gram[j, -1], noise[j], -np.inf
        for c in range(k):
            size[c] = gram[j, w * q + c] + last_noise / priors.mean_variances[j]
        for p in range(q):  # the means are eliminated, which leaves a system for the loadings
            for r in range(q):
                system[p, r] = gram[j, (k + p) * q + r] + (p == r) * (rows + priors.constants.ridge * n_cells)
                for c in range(k):
                    system[p, r] -= gram[j, c * q + p] * gram[j, c * q + r] / size[c]
        _invert(system, target)
        for t in range(cross.shape[1]):
            for p in range(q):
                target[p] = cross[j, t, k + p]
                for c in range(k):
                    target[p] -= gram[j, c * q + p] * cross[j, t, c] / size[c]
            residual, penalty = cross[j, t, w], 0.0
            for p in range(q):
                slope[p] = 0.0
                for r in range(q):
                    slope[p] += system[p, r] * target[r]
                residual -= slope[p] * cross[j, t, k + p]
            for c in range(k):
                mean[c] = cross[j, t, c] / size[c]
                for p in range(q):
                    mean[c] -= gram[j, c * q + p] * slope[p] / size[c]
                residual -= mean[c] * cross[j, t, c]
                penalty += mean[c] ** 2 / priors.mean_variances[j]
            residual = max(residual - last_noise * penalty, 0.0) + priors.jitter[j] * gram[j, -2]
            variance = (residual + rows / 2) / (n_cells + rows)
            gain = cross[j, t, w + 1] - 0.5 * ((n_cells + rows) * math.log(variance) + penalty)
            gain -= (t > 0) * rows / 2
            if gain > best + 1e-7:
                best, noise[j] = gain, variance
                transforms[j] = t if cross.shape[1] > 1 else transforms[j]
                for c in range(k):
                    means[j, c] = mean[c]
                for p in range(q):
                    loadings[j, p] = slope[p]
    n_rows = 0.0
    for c in range(k):  # `sum` would take numba seconds to compile
        n_rows += of_clusters[0, c]
    for c in range(k):
        shares[c] = (of_clusters[0, c] + priors.share_rows) / (n_rows + k * priors.share_rows)
        scales[c] = (of_clusters[2, c] + rows) / (of_clusters[1, c] + rows)
        totals = np.zeros(len(chances))
        for outcome in range(len(chances)):
            chances[outcome, c] = of_outcomes[outcome, c] + priors.pseudo_counts[outcome]
            totals[priors.events[outcome]] += chances[outcome, c]
        for outcome in range(len(chances)):
            chances[outcome, c] /= totals[priors.events[outcome]]


@kernel
def _log_prior(model: Parameters, priors: Priors, moments: Moments) -> float:
    shares, scales, means, loadings, noise, transforms, chances = model
    k, rows, total = len(shares), priors.constants.prior_rows, 0.0
    for j in range(len(noise)):
        total -= (transforms[j] > 0) * rows / 2
        squares = rows / 2
        for p in range(loadings.shape[1]):
            squares += (rows + priors.constants.ridge * moments.gram[j, -1]) * loadings[j, p] ** 2
        total -= 0.5 * (squares / noise[j] + rows * math.log(noise[j]))
        for c in range(k):
            total -= 0.5 * means[j, c] ** 2 / priors.mean_variances[j]
    for c in range(k):
        total += priors.share_rows * math.log(shares[c]) - 0.5 * rows * (
            math.log(scales[c]) + 1 / scales[c] - 1
        )
        for outcome in range(len(chances)):
            total += priors.weights[outcome] * priors.pseudo_counts[outcome] * math.log(chances[outcome, c])
    return total


@kernel
def _invert(matrix: np.ndarray, lines: tuple[int, ...] | np.ndarray) -> float:
    """Invert a positive definite matrix with `len(lines)` lines in place; return its former determinant.

    LAPACK takes longer to call than this takes to run.
    """
    determinant, q = 1.0, len(lines)
    for p in range(q):
        determinant *= matrix[p, p]
        scale, matrix[p, p] = 1 / matrix[p, p], 1.0
        for r in range(q):
            matrix[p, r] *= scale
        for other in range(q):
            if other != p:
                multiple, matrix[other, p] = matrix[other, p], 0.0
                for r in range(q):
                    matrix[other, r] -= multiple * matrix[p, r]
    return determinant
