import numpy as np
import pytest

from afa_lib.beyond.segments.target_encoding import target_encoded


def standardised_categories(rng, n_rows=1500, n_categories=30):
    category = rng.integers(n_categories, size=n_rows)
    members = np.eye(n_categories)[category]
    points = np.column_stack(
        [rng.normal(size=n_rows), (members - members.mean(axis=0)) / members.std(axis=0)]
    )
    return category, points, [1 + np.arange(n_categories)]


def test_the_encoding_is_the_categories_effect_and_stays_linear():
    rng = np.random.default_rng(0)
    category, points, wide = standardised_categories(rng)
    effect = rng.normal(size=30)[category]
    encoding, own = target_encoded(points, (5 * points[:, 0] + effect)[:, None], wide)
    assert np.corrcoef(own[:, 1], effect)[0, 1] > 0.99
    assert np.corrcoef(encoding(points)[:, 1], effect)[0, 1] > 0.99
    slopes = rng.normal(size=(3, 2))
    assert points @ encoding.on_all_coordinates(slopes).T == pytest.approx(
        encoding(points) @ slopes.T, abs=1e-6
    )


def test_a_fitted_row_is_encoded_without_its_own_target():
    rng = np.random.default_rng(0)
    _, points, wide = standardised_categories(rng, n_categories=100)
    noise = rng.normal(size=(1500, 1))
    encoding, own = target_encoded(points, noise, wide)
    assert np.corrcoef(encoding(points)[:, 1], noise[:, 0])[0, 1] > 0.2
    assert np.corrcoef(own[:, 1], noise[:, 0])[0, 1] < 0.06
