"""The regression that smooths a log's payoffs."""

import numpy as np
import pytest
from scipy.stats import multivariate_normal

from afa_lib.beyond.segments import single_effects
from afa_lib.beyond.segments.single_effects import SIZES, SingleEffects


def test_one_effect_is_the_posterior_mean_as_written(monkeypatch):
    monkeypatch.setattr(single_effects, "N_EFFECTS", 1)
    rng = np.random.default_rng(0)
    flags = rng.integers(2, size=(40, 3)).astype(float)  # a flag's step and its slope are one shape
    target = flags[:, 0] + rng.normal(size=40)
    centred, weights, means = target - target.mean(), [], []
    for flag in (flags - flags.mean(axis=0)).T:
        for size in SIZES:
            signal = size * np.outer(flag, flag) / (flag @ flag)
            weights.append(multivariate_normal(cov=target.var() * (signal + np.eye(40))).pdf(centred))
            means.append(signal @ np.linalg.solve(signal + np.eye(40), centred))
    found = SingleEffects().fit(flags, target[:, None]).predict(flags)[:, 0]
    assert found == pytest.approx(target.mean() + np.average(means, axis=0, weights=weights))


def test_a_step_and_a_slope_are_found_among_many_idle_columns():
    rng = np.random.default_rng(0)
    points = rng.normal(size=(4000, 50))
    truth = np.column_stack([np.sign(points[:, 0]), points[:, 1]])
    model = SingleEffects().fit(points[:2000], (truth + rng.normal(0, 3, truth.shape))[:2000])
    assert ((model.predict(points[2000:]) - truth[2000:]) ** 2).mean() < 0.15


def test_constant_columns_and_a_constant_target_give_the_mean():
    ramp = np.arange(20.0)[:, None]
    assert SingleEffects().fit(0 * ramp, ramp).predict(ramp) == pytest.approx(9.5)
    assert SingleEffects().fit(ramp, 0 * ramp + 2).predict(ramp) == pytest.approx(2)
