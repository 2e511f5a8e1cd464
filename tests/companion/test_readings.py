import numpy as np
import pytest

from afa_lib.companion import claims
from afa_lib.companion.intervals import interval
from afa_lib.companion.readings import draw_multiverse, draw_readings, over_readings, overall

CHOICES = {"Sign": ["words", "formula"], "Size": ["small", "middle", "large"]}
DRAWN = draw_readings(CHOICES, 300, seed=0)
IS_FORMULA = (DRAWN.Sign == "formula").to_numpy()
IS_LARGE = (DRAWN.Size == "large").to_numpy()


def study(true_leads, paper=None, seed=0):
    """The claims of a study in which each run measures its true lead with noise."""
    leads = true_leads + np.random.default_rng(seed).normal(0, 3, len(DRAWN))

    def judge(chosen):
        found = interval(leads[chosen])
        if paper:
            return [claims.figure_claim("A gains", paper, found, subject="a")]
        return [claims.order_claim("A beats B", found, subject="a")]

    return over_readings(DRAWN, judge)


def test_options_are_drawn_evenly_and_independently():
    counts = draw_readings(CHOICES, 6000, seed=0).value_counts()
    assert len(counts) == 6 and counts.between(900, 1100).all()


def test_a_runs_reading_depends_only_on_its_number_and_the_seed():
    assert draw_readings(CHOICES, 7, seed=0).equals(DRAWN.head(7))
    assert not draw_readings(CHOICES, 300, seed=1).equals(DRAWN)


def test_a_choice_that_overturns_the_verdict_is_named_before_one_that_moves_the_figure_more():
    leads = np.where(IS_FORMULA, -4, 24) + 33 * (IS_LARGE - 1 / 3)
    [claim] = overall(study(leads), claims.TEXT)
    assert (claim.verdict, claim.choice) == (claims.DEPENDS, "Sign")
    assert "“words”, reproduced" in claim.ours and "“formula”, not reproduced" in claim.ours


def test_a_claim_that_holds_under_every_option_names_the_choice_that_moves_it_most():
    pooled, *options = study(5 + 2 * IS_FORMULA + 10 * IS_LARGE)
    assert (pooled.verdict, pooled.choice) == (claims.REPRODUCED, "Size")
    assert [option.reading for option in options] == ["words", "formula", "small", "middle", "large"]
    assert options[-1].value == pytest.approx(16, abs=1)


def test_a_figure_of_another_size_under_one_option_depends_on_the_reading():
    assert study(np.where(IS_FORMULA, 30, 10), paper=10)[0].verdict == claims.DEPENDS


@pytest.mark.parametrize("lead", [0, 0.4])
def test_noise_alone_does_not_make_a_claim_depend_on_the_reading(lead):
    assert claims.DEPENDS not in [study(lead, seed=seed)[0].verdict for seed in range(10)]


def test_the_picture_has_a_line_for_all_readings_and_for_each_option():
    [ax] = draw_multiverse(study(5), {"a": ("Does A beat B?", "Lead")}).axes
    assert [label.get_text() for label in ax.get_yticklabels()][:2] == ["ALL READINGS", "Sign: words"]
    assert len(ax.collections) == 6
