import numpy as np
import pandas as pd
import pytest

from afa_lib.beyond.segments.estimator import UtilityClustering
from afa_lib.beyond.segments.folds import assign_folds, independent_groups


def guess(yes):
    return np.column_stack([np.zeros(len(yes)), np.where(yes, 1.0, -1.0)])


def gain(X, yes, groups=None):
    """0 unless the gain is proven."""
    return UtilityClustering(5, evidence=2, random_state=0).fit(X, guess(yes), groups).gain_


def test_copies_and_groups_share_a_fold_and_strata_are_spread():
    rng = np.random.default_rng(0)
    X, rare = rng.normal(size=(90, 3)), np.arange(90) >= 84
    X[1], X[:2, 0] = X[0], np.nan
    groups = [None, "a", "a", *[None] * 87]
    cases = independent_groups(X, rare, groups)
    assert cases.tolist() == [0, 0, 0, *range(1, 88)]
    folds = assign_folds(cases, 3, rng, strata=rare)
    assert len(set(folds[:3])) == 1
    assert np.bincount(folds).tolist() == [30] * 3
    assert np.bincount(folds[rare]).tolist() == [2] * 3


@pytest.mark.parametrize("times", [2, 10])
@pytest.mark.parametrize("coarse", [False, True])
def test_copies_of_noise_show_no_gain(times, coarse):
    gains = []
    for seed in range(5):
        rng = np.random.default_rng(seed)
        X = pd.DataFrame(rng.choice(list("abc"), (100, 3)) if coarse else rng.normal(size=(100, 10)))
        rows = rng.permutation(np.repeat(np.arange(100), times))
        gains.append(gain(X.iloc[rows].reset_index(drop=True), (rng.random(100) < 0.5)[rows]))
    assert gains.count(0) >= 4


@pytest.mark.parametrize("flipped", [0.0, 0.2])
@pytest.mark.parametrize("n_shops", [2, 6, 30])
def test_people_who_look_alike_are_still_learnt_from(n_shops, flipped):
    rng = np.random.default_rng(0)
    shop = np.arange(900) % n_shops
    X = pd.DataFrame({"shop": [f"s{number}" for number in shop], "region": np.where(shop < 3, "n", "s")})
    model = UtilityClustering(5, random_state=0).fit(X, guess((shop % 2 == 0) ^ (rng.random(900) < flipped)))
    assert (model.decide(X) == (shop % 2 == 0)).all()
    assert model.gain_ == pytest.approx(1 - 2 * flipped, abs=0.25)


def test_groups_keep_a_customers_visits_together():
    rng = np.random.default_rng(0)
    customer = np.repeat(np.arange(60), 8)
    X = rng.normal(size=(60, 10))[customer] + 0.01 * rng.normal(size=(480, 10))
    yes = (rng.random(60) < 0.5)[customer]
    assert gain(X, yes) > 0.5
    assert gain(X, yes, customer) == 0
    with pytest.raises(ValueError, match="one label for each of 480 rows"):
        gain(X, yes, customer[:9])
