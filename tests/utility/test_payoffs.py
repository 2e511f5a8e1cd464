import numpy as np
import pandas as pd
import pytest

from afa_lib.utility.payoffs import (
    NothingAttainable,
    as_payoff,
    attainable_share,
    earned,
    payoff_matrix,
)

PAYOFFS = {"treat": {"ill": 10, "well": -4}, "wait": {"ill": -9, "well": 0}}


def test_each_row_gets_its_outcomes_payoffs_and_keeps_its_label():
    outcomes = pd.Series(["well", "ill", "well"], index=["c", "a", "b"])
    expected = pd.DataFrame({"treat": [-4.0, 10, -4], "wait": [0.0, -9, 0]}, index=outcomes.index)
    pd.testing.assert_frame_equal(payoff_matrix(outcomes, PAYOFFS), expected)
    pd.testing.assert_frame_equal(payoff_matrix(outcomes.astype("category"), PAYOFFS), expected)
    pd.testing.assert_frame_equal(payoff_matrix(outcomes, pd.DataFrame(PAYOFFS).T), expected)


def test_class_weights_multiply_whole_rows():
    payoff = payoff_matrix(["ill", "well"], PAYOFFS, class_weights={"ill": 2, "well": 0.5})
    assert payoff.to_numpy().tolist() == [[20, -18], [-2, 0]]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((["ill", "dead"], PAYOFFS), "action 'treat' lacks the outcome 'dead'"),
        ((np.array([1, 0]), {"call": {"1": 5, "0": 1}}), r"lacks the outcome 1; it has \['1', '0'\]"),
        ((["ill", None], PAYOFFS), "Row 1 has no outcome"),
        ((["ill"], {"treat": {"ill": "lots"}}), "gives 'lots' for the outcome 'ill'"),
        ((["ill"], {"treat": {"ill": None}}), "gives None for the outcome 'ill'"),
        ((["ill"], {"treat": 3}), "write it as"),
        ((["ill", "well"], PAYOFFS, {"ill": 1}), "class_weights lacks the outcome 'well'"),
        ((["ill"], PAYOFFS, {"ill": -1}), "cannot be negative"),
        (([["ill"], ["well"]], PAYOFFS), "one column"),
        ((["ill"], pd.DataFrame({"ill": [1, 2]}, index=["a", "a"])), "action label 'a' is repeated"),
    ],
)
def test_bad_payoff_tables_name_their_cause(arguments, message):
    with pytest.raises(ValueError, match=message):
        payoff_matrix(*arguments)


@pytest.mark.parametrize(
    ("payoff", "message"),
    [
        ([1, 2, 3], "a column per action"),
        (pd.DataFrame({"call": [1, np.nan]}, index=["x", "y"]), "action 'call' on row 'y' is 'nan'"),
        ([[1, np.inf]], "action 1 on row 0 is 'inf'"),
    ],
)
def test_bad_payoffs_name_their_cell(payoff, message):
    with pytest.raises(ValueError, match=message):
        as_payoff(payoff)


def test_share_runs_from_the_best_single_action_to_the_best_for_each_row():
    payoff = payoff_matrix(["ill", "ill", "well", "well"], PAYOFFS)

    def share(actions):
        return attainable_share(earned(payoff, actions).sum(), payoff)

    assert [share([0, 0, 0, 0]), share([0, 0, 0, 1]), share([0, 0, 1, 1])] == [0, 0.5, 1]
    assert share([1, 1, 1, 1]) == -30 / 8


def test_share_says_when_nothing_is_attainable():
    with pytest.raises(NothingAttainable, match="best for every row"):
        attainable_share(0.6, [[0.1, 0.1], [0.2, 0], [0.3, -1]])
