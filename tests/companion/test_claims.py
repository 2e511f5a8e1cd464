import numpy as np
import pytest
from scipy import stats

from afa_lib.companion.claims import (
    Estimate,
    bootstrap,
    bootstrap_curves,
    general_claim,
    order_claim,
    verdict,
)


@pytest.mark.parametrize(
    ("paper", "ours", "expected"),
    [
        (6.4, Estimate(5, 4, 6), "reproduced"),
        (6.5, Estimate(5, 4, 6), "partly"),
        (-0.8, Estimate(-9, -11, -7), "partly"),
        (9, Estimate(1, -1, 3), "not reproduced"),
        (0.1, Estimate(-0.1, -3, 3), "not reproduced"),
    ],
)
def test_the_rule_for_a_figure(paper, ours, expected):
    assert verdict(paper, ours) == expected


def test_the_rule_for_an_order():
    up, unclear, down = Estimate(2, 1, 3), Estimate(1, -1, 3), Estimate(-2, -3, -1)
    assert [order_claim("", e).verdict for e in (up, unclear)] == ["reproduced", "not reproduced"]
    cases = [(up, up), (up, unclear), (up, down), (unclear, unclear)]
    verdicts = [general_claim("", dict(zip("ab", case, strict=True))).verdict for case in cases]
    assert verdicts == ["reproduced", "partly", "not reproduced", "not reproduced"]


def test_intervals_are_paired_and_agree_with_the_t_interval():
    rng = np.random.default_rng(0)
    base = rng.normal(size=(200, 3)) * 50
    other = base + rng.normal(1, 1, size=(200, 1))
    slow = bootstrap(lambda a, b: (a - b).mean(), other, base)
    assert bootstrap_curves(lambda a, b: (a - b).mean(axis=-1), other, base) == pytest.approx(slow)
    assert slow[1:] == pytest.approx(stats.ttest_rel(other[:, 0], base[:, 0]).confidence_interval(), abs=0.02)
