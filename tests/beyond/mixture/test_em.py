"""The compiled EM against the model's formulas in plain NumPy, with full covariance matrices."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import gammaln, logsumexp, softmax
from sklearn.datasets import load_wine

from afa_lib import MaskedMixture
from afa_lib.beyond.mixture.em import em


class PlainEM:
    """`values` and `log_slopes` are rows × coordinates × transforms, with NaN in the gaps."""

    def __init__(self, cells, priors):
        n_rows = len(cells.outcomes)
        shape = n_rows, len(priors.jitter), cells.values.shape[1]
        places = np.repeat(np.arange(n_rows), np.diff(cells.bounds)), cells.coordinates
        self.values = np.full(shape, np.nan)
        self.values[places] = cells.values
        self.log_slopes = np.full(shape, np.nan)
        self.log_slopes[places] = cells.log_slopes
        self.known = ~np.isnan(self.values[:, :, 0])
        self.has_outcome = (cells.outcomes[:, :, None] == np.arange(len(priors.events))).any(axis=1)
        self.priors = priors
        self.nu = priors.constants.freedom
        self.prior_rows = priors.constants.prior_rows
        self.ridges = self.prior_rows + priors.constants.ridge * self.known.sum(axis=0)

    def row(self, i, model):
        """Under each cluster: the row's log density, its squared distance, and its factors' two moments."""
        nu, o = self.nu, np.flatnonzero(self.known[i])
        m, loadings = len(o), model.loadings[o]
        sigma = np.diag(model.noise[o]) + loadings @ loadings.T
        errors = self.values[i, o, model.transforms[o]][:, None] - model.means[o]
        solved = np.linalg.solve(sigma, errors)
        delta = ((errors * solved).sum(axis=0) + (self.priors.jitter / model.noise)[o].sum()) / model.scales
        volume = np.linalg.slogdet(sigma)[1] + m * np.log(nu * np.pi * model.scales)
        density = gammaln((nu + m) / 2) - gammaln(nu / 2) - (nu + m) / 2 * np.log1p(delta / nu) - volume / 2
        of_events = (self.priors.weights * self.has_outcome[i]) @ np.log(model.chances)
        jacobian = self.log_slopes[i, o, model.transforms[o]].sum()
        covariance = np.eye(loadings.shape[1]) - loadings.T @ np.linalg.solve(sigma, loadings)
        return np.log(model.shares) + density + of_events + jacobian, delta, solved.T @ loadings, covariance

    def e_step(self, model):
        return map(np.array, zip(*(self.row(i, model) for i in range(len(self.known))), strict=True))

    def log_prior(self, model):
        rows, priors = self.prior_rows, self.priors
        noise = rows / 2 / model.noise + rows * np.log(model.noise)  # as if so many rows had a variance of ½
        loadings = self.ridges * (model.loadings**2).sum(axis=1) / model.noise
        means = (model.means**2).sum(axis=1) / priors.mean_variances
        transforms = rows * (model.transforms > 0)  # a transform must be worth this much
        scales = rows * (np.log(model.scales) + 1 / model.scales - 1)  # toward 1
        counts = priors.share_rows * np.log(model.shares).sum()
        counts += (priors.weights * priors.pseudo_counts) @ np.log(model.chances).sum(axis=1)
        return counts - (noise + loadings + means + transforms).sum() / 2 - scales.sum() / 2

    def objective(self, model):
        log_densities, *_ = self.e_step(model)
        return (logsumexp(log_densities, axis=1).sum() + self.log_prior(model)) / len(self.known)

    def regression(self, j, transform, model, z, weights, covariances):
        """Of coordinate j on z: how well it fits, its transform, its means and loadings, and its noise."""
        k, q = len(model.shares), model.loadings.shape[1]
        rows, prior_variance = self.known[:, j], self.priors.mean_variances[j]
        y, w = self.values[rows, j, transform], weights[rows]
        gram = np.einsum("ic,ica,icb->ab", w, z[rows], z[rows])
        gram[k:, k:] += covariances[rows].sum(axis=0) + self.ridges[j] * np.eye(q)
        cross = np.einsum("ic,i,ica->a", w, y, z[rows])
        b = np.linalg.solve(gram + np.diag([model.noise[j] / prior_variance] * k + [0] * q), cross)
        squares = w.sum(axis=1) @ (y**2 + self.priors.jitter[j]) - 2 * b @ cross + b @ gram @ b
        size = rows.sum() + self.prior_rows
        noise = (squares + self.prior_rows / 2) / size
        misfit = size * np.log(noise) + b[:k] @ b[:k] / prior_variance + self.prior_rows * (transform > 0)
        return self.log_slopes[rows, j, transform].sum() - misfit / 2, transform, b, noise

    def step(self, model):
        k, priors = len(model.shares), self.priors
        log_densities, delta, factors, covariances = self.e_step(model)
        p = softmax(log_densities, axis=1)
        m = self.known.sum(axis=1, keepdims=True)
        weights = p * (self.nu + m) / (self.nu + delta) / model.scales
        z = np.concatenate([np.broadcast_to(np.eye(k), (len(p), k, k)), factors], axis=2)
        _, n_coordinates, n_transforms = self.values.shape
        best = [
            max(self.regression(j, t, model, z, weights, covariances) for t in range(n_transforms))
            for j in range(n_coordinates)
        ]
        _, transforms, b, noise = map(np.array, zip(*best, strict=True))
        counts = self.has_outcome.T @ p + priors.pseudo_counts[:, None]
        squares = (weights * delta).sum(axis=0) * model.scales**2
        return model._replace(
            shares=(p.sum(axis=0) + priors.share_rows) / (len(p) + k * priors.share_rows),
            scales=(squares + self.prior_rows) / ((p * m).sum(axis=0) + self.prior_rows),
            means=b[:, :k],
            loadings=b[:, k:],
            noise=noise,
            transforms=transforms,
            chances=counts / ((priors.events[:, None] == priors.events) @ counts),
        )


@pytest.mark.parametrize("gaps", [0.1, 0.4])  # with few, runs of rows know the same columns
def test_each_step_raises_the_objective_and_the_kernels_take_the_same_steps(gaps):
    rng = np.random.default_rng(0)
    wine, cultivar = load_wine(return_X_y=True, as_frame=True)
    table = wine.iloc[:, :5].assign(
        skewed=np.exp(wine.flavanoids),
        shade=pd.qcut(wine.hue, 3, labels=False).map({0: "dark", 1: "middling", 2: "light"}),
        orders=np.exp(rng.normal(size=len(wine))) * (rng.random(len(wine)) < 0.1 + 0.25 * cultivar),
    )
    table = table.mask(rng.random(table.shape) < gaps)
    young = MaskedMixture(3, n_init=1, max_iter=1, random_state=0)
    young.fit(table, bought=np.ones(table.shape, dtype=bool))  # so that no gap is an event
    scale, model, priors, _ = young.distribution_
    cells = scale.cells(young.sample_.codes)
    plain = PlainEM(cells, priors)

    path = [model._replace(transforms=0 * model.transforms)]
    for _ in range(6):
        path.append(plain.step(path[-1]))
    climb = [plain.objective(model) for model in path]
    compiled = em(cells, path[0], priors, 6)
    assert (np.diff(climb) > 0).all() and path[-1].transforms.any()
    assert compiled.objective == pytest.approx(climb[-1])
    assert all(np.allclose(fast, slow) for fast, slow in zip(compiled.model, path[-1], strict=True))
