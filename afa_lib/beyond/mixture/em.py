"""The mixture's objective and its two EM steps, over known cells only.

Given its cluster c, a row's coordinates follow Student's t around means[c], with the scale matrix
scales[c] · (diag(noise) + loadings · loadingsᵀ): factor analysis, with factors that all clusters share.
Its events, such as a category or whether an amount is zero, are independent. Each has a few outcomes, and
outcome l has the chance chances[l, c].
The notebook beyond/default_method states the model, and tests/beyond/mixture has both steps in plain NumPy.
"""

import math
from typing import NamedTuple

import numpy as np

from afa_lib.clustering.compiled import kernel


class Constants(NamedTuple):
    """The model's tuned numbers. The notebook beyond/default_method switches them off one by one."""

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
    lone: float = 0.1  # the most of a column's evidence that the others may predict, if it is to stand alone
    modest: float = 5.0  # the squared distance between two clusters that a sparse table may yet show
    lead: float = 2.0  # standard errors by which other clusters must fit better to replace the last ones


class KnownCells(NamedTuple):
    """The known cells as a sparse matrix: row i owns the entries `bounds[i]:bounds[i + 1]`."""

    bounds: np.ndarray
    coordinates: np.ndarray  # per entry
    values: np.ndarray  # entries × transforms; a single column once the transforms are chosen
    log_slopes: np.ndarray  # the same for the log of the transform's derivative
    repeats: np.ndarray  # per row: whether it knows the same coordinates as the row before, which saves work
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


class Moments(NamedTuple):
    """Weighted sums for the M step, which regresses each coordinate on z: a row's cluster, and its factors.

    With k clusters and q factors, z has k indicators and then q factors.
    """

    gram: np.ndarray  # per coordinate: z · factorsᵀ, flat; the k indicators; the weight; the count of cells
    cross: np.ndarray  # coordinates × transforms: value · z; value²; the log slope
    rows: np.ndarray  # per cluster
    cells: np.ndarray  # per cluster
    squares: np.ndarray  # per cluster: its rows' squared distances, at a scale of 1
    outcomes: np.ndarray  # outcomes × clusters: the rows that have the outcome


class Fit(NamedTuple):
    model: Parameters
    memberships: np.ndarray
    log_likelihood: np.ndarray  # per row
    objective: float  # the log-likelihood plus the log of the prior, per row
    n_iter: int

    @property
    def labels(self) -> np.ndarray:
        return self.memberships.argmax(axis=1)


def em(
    cells: KnownCells,
    model: Parameters,
    priors: Priors,
    max_iter: int,
    tol: float = 0.0,
    held: np.ndarray | None = None,
) -> Fit:
    """Raise the objective from `model` by up to `max_iter` steps, with the memberships `held` if given."""
    model = Parameters(*(np.array(part, order="C") for part in model))  # a copy, for the M step to overwrite
    cells_per_coordinate = np.bincount(cells.coordinates, minlength=len(model.noise))
    objective = -np.inf
    for n_iter in range(max_iter + 1):
        posterior = e_step(cells, model, priors)
        if held is not None:
            posterior.memberships[:] = held
        previous = objective
        log_prior = _log_prior(model, priors, cells_per_coordinate)
        objective = (posterior.log_likelihood.sum() + log_prior) / len(cells.outcomes)
        if n_iter == max_iter or abs(objective - previous) < tol:
            break
        m_step(cells, model, priors, posterior)
    return Fit(model, posterior.memberships, posterior.log_likelihood, objective, n_iter)


def e_step(cells: KnownCells, model: Parameters, priors: Priors) -> Posterior:
    """Each row's factors and its distance from each cluster; from those, its memberships and likelihood."""
    factors, covariance, distances, log_volumes = _infer_factors(cells, model, priors, _rank(model))
    memberships, log_densities = _weigh_clusters(cells, model, priors, distances)
    return Posterior(memberships, log_densities - log_volumes, factors, covariance, distances)


def m_step(cells: KnownCells, model: Parameters, priors: Priors, posterior: Posterior) -> None:
    """Overwrite `model` with the parameters that fit best, given the rows' memberships and factors."""
    moments = _sum_moments(cells, model, priors, posterior, _rank(model))
    _regress_coordinates(model, priors, moments)
    _update_clusters(model, priors, moments)


def _rank(model: Parameters) -> tuple[int, ...]:
    """The number of factors as a tuple's length. The compiler knows that, and unrolls the loops over them."""
    return (0,) * model.loadings.shape[1]


@kernel
def _coordinate_terms(model: Parameters, priors: Priors) -> tuple[np.ndarray, np.ndarray]:
    """Per coordinate, with b = (means, loadings): b / noise, and the terms that it adds where it is known.

    The terms are b · loadingsᵀ / noise, flat; means² / noise; jitter / noise; and log noise.
    """
    _, _, means, loadings, noise, _, _ = model
    d, k = means.shape
    q = loadings.shape[1]
    width = k + q
    slopes = np.empty((d, width))
    terms = np.empty((d, width * q + k + 2))
    for j in range(d):
        for a in range(width):
            slopes[j, a] = (means[j, a] if a < k else loadings[j, a - k]) / noise[j]
            for p in range(q):
                terms[j, a * q + p] = slopes[j, a] * loadings[j, p]
        for c in range(k):
            terms[j, width * q + c] = slopes[j, c] * means[j, c]
        terms[j, -2] = priors.jitter[j] / noise[j]
        terms[j, -1] = math.log(noise[j])
    return slopes, terms


@kernel
def _infer_factors(
    cells: KnownCells, model: Parameters, priors: Priors, rank: tuple[int, ...]
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """`Posterior`'s factors, covariance and distances, and each row's log of √det Σ over its Jacobian.

    Woodbury's identity spares the inverse of Σ, so a row's cost grows in step with its known cells.
    """
    bounds, coordinates, values, log_slopes, repeats, _ = cells
    _, scales, _, _, noise, transforms, _ = model
    n = len(repeats)
    k = len(scales)
    q = len(rank)
    width = k + q
    slopes, terms = _coordinate_terms(model, priors)
    factors = np.empty((n, k, q))
    covariances = np.empty((n, q, q))
    distances = np.empty((n, k))
    log_volumes = np.empty(n)
    known = np.empty(terms.shape[1])  # the terms, summed over a row's known coordinates
    products = np.empty(width)  # the slopes times the values, summed likewise
    covariance = np.empty((q, q))
    log_determinant = 0.0
    for i in range(n):
        entries = range(bounds[i], bounds[i + 1])
        if not repeats[i]:
            known.fill(0.0)
            for entry in entries:
                j = coordinates[entry]
                for s in range(len(known)):
                    known[s] += terms[j, s]
            for p in range(q):
                for r in range(q):
                    covariance[p, r] = known[(k + p) * q + r] + (p == r)
            log_determinant = known[-1] + math.log(_invert(covariance, rank))
        for p in range(q):
            for r in range(q):
                covariances[i, p, r] = covariance[p, r]

        products.fill(0.0)
        square = known[-2]
        log_volume = log_determinant / 2
        for entry in entries:
            j = coordinates[entry]
            transform = min(transforms[j], values.shape[1] - 1)
            value = values[entry, transform]
            square += value * value / noise[j]
            log_volume -= log_slopes[entry, transform]
            for a in range(width):
                products[a] += value * slopes[j, a]
        log_volumes[i] = log_volume

        for c in range(k):
            unexplained = square - 2 * products[c] + known[width * q + c]
            for p in range(q):
                factor = 0.0
                for r in range(q):
                    factor += covariance[p, r] * (products[k + r] - known[c * q + r])
                factors[i, c, p] = factor
                unexplained -= factor * (products[k + p] - known[c * q + p])
            distances[i, c] = max(unexplained, 0.0) / scales[c]
    return factors, covariances, distances, log_volumes


@kernel
def _weigh_clusters(
    cells: KnownCells, model: Parameters, priors: Priors, distances: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's memberships, and the log of Σ share · Student's t · the chances of its outcomes."""
    bounds, _, _, _, _, outcomes = cells
    n, k = distances.shape
    nu = priors.constants.freedom
    log_shares = np.log(model.shares)
    log_scales = np.log(model.scales)
    log_chances = np.log(model.chances)
    normalisers = np.empty(len(model.noise) + 1)  # of Student's t, by the number of known coordinates
    for m in range(len(normalisers)):
        normalisers[m] = math.lgamma((nu + m) / 2) - math.lgamma(nu / 2) - m / 2 * math.log(nu * math.pi)

    memberships = np.empty((n, k))
    log_densities = np.empty(n)
    odds = np.empty(k)
    for i in range(n):
        m = bounds[i + 1] - bounds[i]
        for c in range(k):
            odds[c] = log_shares[c] - (m * log_scales[c] + (nu + m) * math.log(1 + distances[i, c] / nu)) / 2
        for event in range(outcomes.shape[1]):
            outcome = outcomes[i, event]
            if outcome >= 0:
                for c in range(k):
                    odds[c] += priors.weights[outcome] * log_chances[outcome, c]
        top = -np.inf
        for c in range(k):
            top = max(top, odds[c])
        total = 0.0
        for c in range(k):
            odds[c] = math.exp(max(odds[c] - top, -100.0))  # subnormal numbers are slow
            total += odds[c]
        for c in range(k):
            memberships[i, c] = odds[c] / total
        log_densities[i] = normalisers[m] + top + math.log(total)
    return memberships, log_densities


@kernel
def _sum_moments(
    cells: KnownCells, model: Parameters, priors: Priors, posterior: Posterior, rank: tuple[int, ...]
) -> Moments:
    """Student's t gives a row less weight in a cluster, the farther it lies from it."""
    bounds, coordinates, values, log_slopes, repeats, outcomes = cells
    memberships, _, factors, covariances, distances = posterior
    scales = model.scales
    d, k = model.means.shape
    q = len(rank)
    width = k + q
    nu = priors.constants.freedom
    pending = np.zeros(width * q + k + 2)  # for `gram`, from a run of rows that know the same coordinates
    gram = np.zeros((d, len(pending)))
    cross = np.zeros((d, values.shape[1], width + 2))
    n_rows = np.zeros(k)
    n_cells = np.zeros(k)
    squares = np.zeros(k)
    n_outcomes = np.zeros(model.chances.shape)
    z = np.empty(width)  # times the row's weight
    for i in range(len(repeats)):
        entries = range(bounds[i], bounds[i + 1])
        m = len(entries)
        mass = weight = 0.0
        z.fill(0.0)
        for c in range(k):
            z[c] = memberships[i, c] * (nu + m) / ((nu + distances[i, c]) * scales[c])
            mass += memberships[i, c]
            weight += z[c]
            n_rows[c] += memberships[i, c]
            n_cells[c] += memberships[i, c] * m
            squares[c] += z[c] * distances[i, c] * scales[c] ** 2
            pending[width * q + c] += z[c]
            for p in range(q):
                weighted = z[c] * factors[i, c, p]
                z[k + p] += weighted
                pending[c * q + p] += weighted
                for r in range(q):
                    pending[(k + p) * q + r] += weighted * factors[i, c, r]
        for p in range(q):
            for r in range(q):
                pending[(k + p) * q + r] += mass * covariances[i, p, r]
        pending[-2] += weight
        pending[-1] += mass

        for event in range(outcomes.shape[1]):
            if outcomes[i, event] >= 0:
                for c in range(k):
                    n_outcomes[outcomes[i, event], c] += memberships[i, c]
        for entry in entries:
            j = coordinates[entry]
            for t in range(values.shape[1]):
                value = values[entry, t]
                for a in range(width):
                    cross[j, t, a] += value * z[a]
                cross[j, t, width] += value * value * weight
                cross[j, t, width + 1] += mass * log_slopes[entry, t]
        if i + 1 == len(repeats) or not repeats[i + 1]:
            for entry in entries:
                j = coordinates[entry]
                for s in range(len(pending)):
                    gram[j, s] += pending[s]
            pending.fill(0.0)
    return Moments(gram, cross, n_rows, n_cells, squares, n_outcomes)


@kernel
def _regress_coordinates(model: Parameters, priors: Priors, moments: Moments) -> None:
    """Each coordinate's means, loadings and noise: a ridge regression, under the transform that fits best."""
    _, _, means, loadings, noise, transforms, _ = model
    gram, cross, _, _, _, _ = moments
    d, k = means.shape
    q = loadings.shape[1]
    width = k + q
    prior_rows = priors.constants.prior_rows
    system = np.empty((width, width))
    coefficients = np.empty(width)
    for j in range(d):
        n_cells = gram[j, -1]
        shrinkage = noise[j] / priors.mean_variances[j]
        system.fill(0.0)
        for a in range(width):
            for p in range(q):
                system[a, k + p] = system[k + p, a] = gram[j, a * q + p]
        for c in range(k):
            system[c, c] = gram[j, width * q + c] + shrinkage
        for a in range(k, width):
            system[a, a] += prior_rows + priors.constants.ridge * n_cells
        _invert(system, coefficients)

        best = -np.inf
        for t in range(cross.shape[1]):
            residual = cross[j, t, width]
            mean_squares = 0.0
            for a in range(width):
                coefficient = 0.0
                for b in range(width):
                    coefficient += system[a, b] * cross[j, t, b]
                coefficients[a] = coefficient
                residual -= coefficient * cross[j, t, a]
                mean_squares += (a < k) * coefficient**2
            residual = max(residual - shrinkage * mean_squares, 0.0) + priors.jitter[j] * gram[j, -2]
            variance = (residual + prior_rows / 2) / (n_cells + prior_rows)
            penalty = mean_squares / priors.mean_variances[j] + (t > 0) * prior_rows
            gain = cross[j, t, width + 1] - ((n_cells + prior_rows) * math.log(variance) + penalty) / 2
            if gain > best + 1e-7:
                best = gain
                noise[j] = variance
                if cross.shape[1] > 1:
                    transforms[j] = t
                for c in range(k):
                    means[j, c] = coefficients[c]
                for p in range(q):
                    loadings[j, p] = coefficients[k + p]


@kernel
def _update_clusters(model: Parameters, priors: Priors, moments: Moments) -> None:
    """Each cluster's share, scale and chances of the outcomes: averages of real and imaginary rows."""
    shares, scales, _, _, _, _, chances = model
    prior_rows = priors.constants.prior_rows
    n_rows = 0.0
    for count in moments.rows:  # `sum` would take numba seconds to compile
        n_rows += count + priors.share_rows
    for c in range(len(shares)):
        shares[c] = (moments.rows[c] + priors.share_rows) / n_rows
        scales[c] = (moments.squares[c] + prior_rows) / (moments.cells[c] + prior_rows)
        totals = np.zeros(len(chances))
        for outcome in range(len(chances)):
            chances[outcome, c] = moments.outcomes[outcome, c] + priors.pseudo_counts[outcome]
            totals[priors.events[outcome]] += chances[outcome, c]
        for outcome in range(len(chances)):
            chances[outcome, c] /= totals[priors.events[outcome]]


@kernel
def _log_prior(model: Parameters, priors: Priors, cells_per_coordinate: np.ndarray) -> float:
    shares, scales, means, loadings, noise, transforms, chances = model
    prior_rows = priors.constants.prior_rows
    total = 0.0
    for j in range(len(noise)):
        total -= (transforms[j] > 0) * prior_rows / 2
        squares = prior_rows / 2
        for p in range(loadings.shape[1]):
            squares += (prior_rows + priors.constants.ridge * cells_per_coordinate[j]) * loadings[j, p] ** 2
        total -= (squares / noise[j] + prior_rows * math.log(noise[j])) / 2
        for c in range(len(shares)):
            total -= means[j, c] ** 2 / priors.mean_variances[j] / 2
    for c in range(len(shares)):
        total += priors.share_rows * math.log(shares[c])
        total -= prior_rows * (math.log(scales[c]) + 1 / scales[c] - 1) / 2
        for outcome in range(len(chances)):
            total += priors.weights[outcome] * priors.pseudo_counts[outcome] * math.log(chances[outcome, c])
    return total


@kernel
def _invert(matrix: np.ndarray, lines: tuple[int, ...] | np.ndarray) -> float:
    """Invert a positive definite matrix with `len(lines)` lines in place; return its former determinant.

    LAPACK takes longer to call than this takes to run.
    """
    q = len(lines)
    determinant = 1.0
    for p in range(q):
        determinant *= matrix[p, p]
        scale = 1 / matrix[p, p]
        matrix[p, p] = 1.0
        for r in range(q):
            matrix[p, r] *= scale
        for other in range(q):
            if other != p:
                multiple = matrix[other, p]
                matrix[other, p] = 0.0
                for r in range(q):
                    matrix[other, r] -= multiple * matrix[p, r]
    return determinant
