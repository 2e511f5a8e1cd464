from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import linear_sum_assignment, linprog

from afa_lib.beyond.segments.allocation import prices_and_plans
from afa_lib.beyond.segments.limits import resources_for


def allocated(values, limits, budget=None, costs=0):
    actions = pd.RangeIndex(values.shape[1])
    resources = resources_for(len(values), actions, limits, budget, pd.Series(costs, actions))
    return resources.rationed(values.argmax(axis=1), values, actions.to_numpy())


@pytest.mark.parametrize("seed", range(40))
def test_limits_and_a_budget_equal_brute_force(seed):
    rng = np.random.default_rng(seed)
    values = rng.integers(5, size=(6, 4)) + seed % 2 * rng.random((6, 4))  # half are full of ties
    costs = np.array([seed % 3, 2, 3, 7.5])
    budget = [None, 6 * costs[0] + rng.integers(20)][seed % 4 > 0]
    limits = {action: int(rng.integers(4)) for action in (1, 2, 3) if rng.random() < 0.5}
    ways = np.array(list(product(range(4), repeat=6)))
    for action, most in limits.items():
        ways = ways[(ways == action).sum(axis=1) <= most]
    ways = ways[costs[ways].sum(axis=1) <= (np.inf if budget is None else budget)]
    actions = allocated(values, limits, budget, costs)
    assert actions.tolist() in ways.tolist()
    assert values[range(6), actions].sum() == pytest.approx(values[range(6), ways].sum(axis=1).max())


@pytest.mark.parametrize("seed", range(6))
def test_several_limits_equal_the_hungarian_method(seed):
    rng = np.random.default_rng(seed)
    values = (rng.normal(size=(150, 5)) + np.array([0, 0, 1, 2, 2])).round(seed % 3)
    most = np.array([150, *rng.integers(60, size=4)])
    actions = allocated(values, dict(enumerate(most[1:], 1)))
    places = values.repeat(most, axis=1)
    assert (np.bincount(actions, minlength=5) <= most).all()
    best = places[linear_sum_assignment(places, True)].sum()
    assert values[range(150), actions].sum() == pytest.approx(best)


@pytest.mark.parametrize("unit", [1e-9, 1, 1e9])
@pytest.mark.parametrize("kinds", [3, 400])
def test_a_budget_for_many_rows_earns_what_fractions_of_rows_could_less_one_row(kinds, unit):
    rng = np.random.default_rng(0)
    costs = np.array([0, 2, 15, 50])
    values = np.outer(rng.lognormal(5, 1, kinds), [0, 0.05, 0.2, 0.4])[np.arange(400) % kinds] - costs
    bound = linprog(
        -values.ravel(), [np.tile(costs, 400)], [1001], np.eye(400).repeat(4, axis=1), np.ones(400)
    )
    actions = allocated(unit * values, {}, unit * 1001, unit * costs)
    assert costs[actions].sum() <= 1001
    assert values[range(400), actions].sum() > -bound.fun - np.median(values[actions > 0].max(axis=1))


def test_the_price_of_a_limit_lies_between_the_last_row_in_and_the_first_left_out():
    values = np.array([[0, 0.5], [0, 0.3], [0, 0.2]])
    [price], _ = prices_and_plans(values, np.array([[0, 1.0]]), np.array([1.0]))
    assert 0.3 - 1e-9 <= price <= 0.5 + 1e-9


def test_rows_that_are_expected_to_lose_by_their_action_give_way_first_and_in_order():
    expected = np.array([[0, -3], [0, -1], [0, -2], [0, 1.0]])
    resources = resources_for(4, pd.RangeIndex(2), {1: 2}, None, pd.Series([0, 0]))
    assert resources.rationed(np.ones(4, int), expected, np.arange(2)).tolist() == [0, 1, 0, 1]


def test_an_int_counts_rows_and_a_float_is_a_share():
    resources = resources_for(100, pd.Index(list("abcd")), {"a": 1, "b": 1.0, "c": 0.29}, None, pd.Series())
    assert resources.available.tolist() == [1, 100, 29]
