from collections import Counter

import numpy as np
import pytest

from afa_lib.companion import claims
from afa_lib.companion.claims import INCONCLUSIVE, NOT_REPRODUCED, OTHER_SIZE, REPRODUCED, Claim
from afa_lib.companion.intervals import Estimate, interval


def between(low, high):
    return Estimate((low + high) / 2, low, high)


def experiments(effect, spread, n_runs, repeats=60):
    """The intervals of many independent experiments on a method whose true effect is known."""
    runs = np.random.default_rng(0).normal(effect, spread, size=(n_runs, repeats))
    return [Estimate(*numbers) for numbers in zip(*interval(runs), strict=True)]


@pytest.mark.parametrize(("paper", "low", "high"), [(10, 5, 20), (3, 1, 6), (0.5, -1.5, 2.5), (-8, -16, -4)])
def test_the_band_is_half_to_twice_and_at_least_two_points(paper, low, high):
    assert claims.verdict(paper, between(low, high)) == REPRODUCED
    assert claims.verdict(paper, between(low - 0.01, high)) == INCONCLUSIVE
    assert claims.verdict(paper, between(low, high + 0.01)) == INCONCLUSIVE


@pytest.mark.parametrize(
    ("paper", "low", "high", "expected"),
    [
        (10, 5, 20, REPRODUCED),
        (10, 4.9, 12, INCONCLUSIVE),
        (10, 12, 20.1, INCONCLUSIVE),
        (10, -50, 50, INCONCLUSIVE),
        (10, np.nan, np.nan, INCONCLUSIVE),
        (29, 2, 4, OTHER_SIZE),
        (10, 21, 30, OTHER_SIZE),
        (-0.8, -11, -7, OTHER_SIZE),
        (10, -1, 3, NOT_REPRODUCED),
        (10, 0, 0, NOT_REPRODUCED),
        (0.5, -15, -11, NOT_REPRODUCED),
    ],
)
def test_the_rule_for_a_figure(paper, low, high, expected):
    assert claims.figure_claim("", paper, between(low, high)).verdict == expected


@pytest.mark.parametrize(
    ("paper", "low", "high", "expected"),
    [
        (0, 1, 3, REPRODUCED),
        (20, 1, 3, REPRODUCED),
        (0, -1, 3, INCONCLUSIVE),
        (6, -1, 3, INCONCLUSIVE),
        (6.1, -1, 3, NOT_REPRODUCED),
        (0, -3, -1, NOT_REPRODUCED),
        (0, 0, 0, NOT_REPRODUCED),
    ],
)
def test_the_rule_for_an_order(paper, low, high, expected):
    assert claims.order_verdict(between(low, high), paper) == expected


def test_a_claim_about_several_cases_holds_only_with_all_and_fails_with_any():
    up, unclear, down = between(1, 3), between(-1, 3), between(-3, -1)
    cases = [(up, up), (up, unclear), (up, down), (unclear, down)]
    found = [claims.general_claim("", dict(zip("ab", case, strict=True)), up) for case in cases]
    assert [claim.verdict for claim in found] == [REPRODUCED, INCONCLUSIVE, NOT_REPRODUCED, NOT_REPRODUCED]
    assert found[-1].ours.startswith("clearly so in 0 of 2, and the reverse in 1.")
    assert claims.general_claim("", {"a": up, "b": unclear}, up, {"a": 1, "b": 7}).verdict == NOT_REPRODUCED
    assert claims.general_claim("", {}, up).verdict == claims.NOT_RUN


@pytest.mark.parametrize(
    ("low", "high", "words"),
    [
        (1, 3, "yes, by 2.0 (1.0 to 3.0) points"),
        (-14, -6, "the reverse, by 10.0 (6.0 to 14.0) points"),
        (-3, 1, "no clear difference, -1.0 (-3.0 to +1.0) points"),
    ],
)
def test_a_difference_is_said_in_the_direction_in_which_it_goes(low, high, words):
    assert claims.order_claim("A trails B", between(low, high)).ours == words


@pytest.mark.parametrize("judge", [lambda ours: claims.verdict(10, ours), claims.order_verdict])
def test_fewer_runs_lead_to_inconclusive(judge):
    one, few, many = (Counter(map(judge, experiments(10, 15, n_runs))) for n_runs in (1, 4, 300))
    assert one == {INCONCLUSIVE: 60} and few[INCONCLUSIVE] >= 48 and many == {REPRODUCED: 60}


@pytest.mark.parametrize("n_runs", [3, 10, 30, 300])
def test_a_method_with_no_effect_is_not_reproduced(n_runs):
    found = experiments(0, 15, n_runs, repeats=400)
    figures = Counter(claims.verdict(10, ours) for ours in found)
    orders = Counter(claims.order_verdict(ours, paper=10) for ours in found)
    # By chance, one 95% interval in forty lies above zero.
    assert figures[REPRODUCED] <= 4 and orders[REPRODUCED] <= 20
    if n_runs == 300:
        assert min(figures[NOT_REPRODUCED], orders[NOT_REPRODUCED]) >= 380


def test_a_claim_is_shown_with_its_verdict_first_and_its_control_last():
    [claim] = claims.with_control([Claim("It pays", "5%", REPRODUCED)], "luck", [Claim("", "", OTHER_SIZE)])
    assert claims.as_table([claim]).to_numpy().tolist() == [
        ["✔ reproduced", "It pays", "5%. With luck in its place: other size"]
    ]
