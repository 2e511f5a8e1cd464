from itertools import product

import numpy as np
import pandas as pd
import pytest

from afa_lib.beyond.segments.limits import allocate, capacities_of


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


def test_an_int_counts_rows_and_a_float_is_a_share():
    most = capacities_of({"a": 1, "b": 1.0, "c": 0.29}, pd.Index(list("abcd")), 100)
    assert most.tolist() == [1, 100, 29, np.inf]
