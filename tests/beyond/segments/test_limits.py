from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import linear_sum_assignment

from afa_lib.beyond.segments.limits import allocate, capacities_of, rationed


@pytest.mark.parametrize("seed", range(40))
def test_allocation_equals_brute_force(seed):
    rng = np.random.default_rng(seed)
    values = rng.integers(5, size=(6, 3)).astype(float)  # full of ties
    most = rng.permutation([np.inf, rng.integers(4), rng.choice([1, 2, np.inf])])
    allowed = [way for way in product(range(3), repeat=6) if (np.bincount(way, minlength=3) <= most).all()]
    actions = allocate(values, most).actions
    assert tuple(actions) in allowed
    assert values[range(6), actions].sum() == max(values[range(6), way].sum() for way in allowed)


def test_the_price_of_a_limit_is_the_gain_of_the_first_row_left_out():
    values = np.array([[0, 5, 0], [0, 3, 0], [0, 2, 0.0]])
    assert allocate(values, np.array([np.inf, 1, np.inf])).shadow_prices.tolist() == [0, 3, 0]


@pytest.mark.parametrize("seed", range(10))
def test_several_limits_equal_the_hungarian_method_and_their_prices_support_the_choice(seed):
    rng = np.random.default_rng(seed)
    values = (rng.normal(size=(150, 5)) + np.array([0, 0, 1, 2, 2])).round(seed % 3)
    capacities = np.array([np.inf, *rng.integers(60, size=4)])
    actions, prices = allocate(values, capacities)
    places = values.repeat(np.minimum(capacities, 150).astype(int), axis=1)
    assert (np.bincount(actions, minlength=5) <= capacities).all()
    assert values[range(150), actions].sum() == pytest.approx(
        places[linear_sum_assignment(places, True)].sum()
    )
    assert (values - prices)[range(150), actions] == pytest.approx((values - prices).max(axis=1))


def test_rows_that_gain_less_than_the_shadow_price_still_give_way_in_order():
    expected = np.array([[0, 1], [0, 3], [0, 2.0]])
    actions = rationed(expected, np.ones(3, int), np.array([0, 5.0]), np.array([np.inf, 1]))
    assert actions.tolist() == [0, 1, 0]


def test_an_int_counts_rows_and_a_float_is_a_share():
    most = capacities_of({"a": 1, "b": 1.0, "c": 0.29}, pd.Index(list("abcd")), 100)
    assert most.tolist() == [1, 100, 29, np.inf]
