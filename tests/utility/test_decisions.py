from itertools import permutations, product

import numpy as np
import pandas as pd
import pytest

from afa_lib.utility.decisions import ClusterFunction, SummedPayoff, best_action, decide, one_to_one


@pytest.mark.parametrize("seed", range(20))
def test_both_rules_equal_brute_force(seed):
    rng = np.random.default_rng(seed)
    k = 1 + seed % 4
    n_actions = k + rng.integers(0, 2)
    payoff, labels = rng.integers(-5, 6, (15, n_actions)), rng.permutation(15) % k

    def total(plan):
        return sum(payoff[row, plan[cluster]] for row, cluster in enumerate(labels))

    plans = {best_action: product(range(n_actions), repeat=k), one_to_one: permutations(range(n_actions), k)}
    for rule, allowed in plans.items():
        allowed = list(allowed)
        actions, utility = decide(SummedPayoff(payoff)(labels), rule)
        assert tuple(actions) in allowed
        assert utility == total(actions) == max(map(total, allowed))


def test_one_to_one_needs_enough_actions():
    with pytest.raises(ValueError, match="3 clusters and 2 actions"):
        one_to_one(np.zeros((3, 2)))


def test_payoff_and_table_must_be_equally_long():
    with pytest.raises(ValueError, match="3 rows and the payoff 2"):
        SummedPayoff(np.ones((2, 2)))(np.array([0, 1, 0]))


def test_a_function_sees_its_clusters_rows_and_is_read_by_action_name():
    def function(members):
        answer = {"size": len(members), "top": members["x"].max()}
        return answer if len(members) > 1 else dict(reversed(answer.items()))

    valuation = ClusterFunction(function, pd.DataFrame({"x": [3, 9, 5]}, index=[2, 0, 1]))
    assert valuation.actions.tolist() == ["size", "top"]
    assert valuation(np.array([0, 1, 0])).tolist() == [[2, 5], [1, 9]]


def test_a_function_that_fails_on_small_clusters_is_named():
    valuation = ClusterFunction(lambda members: [members["x"].std(), 0], pd.DataFrame({"x": [3, 9, 5]}))
    with pytest.raises(ValueError, match="cluster of 1 row"):
        valuation(np.array([0, 1, 0]))
