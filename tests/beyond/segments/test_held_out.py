from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from afa_lib import HeldOut, Log, UtilityClustering
from afa_lib.beyond.segments.evidence import mean_over_rows


def mailing(n, lift, cost, seed=0):
    """A mail adds `lift` times x to the sales, and x is uniform from 0 to 1."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {"x": rng.random(n), "idle": rng.normal(size=n), "arm": rng.choice(["mail", "none"], n)}
    )
    table["sales"] = rng.normal(20, 2, n) + lift * table.x * (table.arm == "mail")
    return Log(table, "arm", "sales", costs={"mail": cost})


@pytest.fixture(scope="module")
def paying():
    return HeldOut(mailing(2000, 10, 4), 2, method="rules")


def test_the_gain_over_a_usual_action_is_near_the_true_one(paying):
    assert paying.segmented and paying.single_action == "mail" and len(paying.model.rules_) == 2
    for usual, truth in ("none", 1.8), ("mail", 0.8):
        gain = paying.gain_over(usual)
        assert gain.low < truth < gain.high < gain.low + 0.6
    with pytest.raises(ValueError, match="usual action is 'post'"):
        paying.gain_over("post")


def test_the_profit_curve_follows_the_true_one_and_ends_at_the_gain(paying):
    curve = paying.profit_curve("none", 4)
    worked = curve["share of rows"].to_numpy()
    assert worked == pytest.approx(np.linspace(0, 0.6, 5), abs=0.05)
    assert curve["gain per row"].to_numpy() == pytest.approx(6 * worked - 5 * worked**2, abs=0.2)
    assert curve.iloc[-1, 1:].tolist() == pytest.approx(paying.gain_over("none"))


def test_one_action_that_clearly_wins_is_the_decision_and_the_headline():
    test = HeldOut(mailing(800, 1, -1), 3, method="rules")
    assert not test.segmented and test.model.rules_ == ["all rows"] and test.model.actions_ == ["mail"]
    assert test.gain_over("mail") == (0, 0, 0)
    assert test.single_lead() == ("none", pytest.approx(test.gain_over("none")))
    assert test.gain_over("none").low < 1.5 < test.gain_over("none").high
    assert test.profit_curve("none")["share of rows"].iloc[-1] == 1


def test_the_model_follows_the_tests_own_verdict():
    log = mailing(800, 10, 4)
    assert HeldOut(log, 2, method="rules", evidence=50).model.rules_ == ["all rows"]


@pytest.mark.parametrize(("cost", "share"), [(-3, 0.1), (0.3, 0.0)])
def test_a_scarce_action_that_helps_all_alike_is_given_only_if_it_pays(cost, share):
    test = HeldOut(mailing(800, 0, cost), 2, limits={"mail": 0.1}, method="rules")
    assert (test.model.decide(test.features) == "mail").mean() == share
    assert test.model.rule_columns_ == []


@pytest.mark.parametrize("seed", range(4))
def test_the_estimator_and_the_report_share_one_test(seed):
    log = mailing(400, 2 + seed / 2, 1 + seed / 4, seed)
    test = HeldOut(log, 2, seed, method="rules")
    model = UtilityClustering(2, method="rules", random_state=seed).fit(log.features, log)
    assert test.segmented == (model.evidence_ > 1) == (len(model.actions_) > 1)
    assert test.proven == (test.gain.low > 0) == (model.evidence_ > 1.96)
    assert ("better bet" in model.status_) == (test.segmented and not test.proven)
    assert model.gain_ == pytest.approx(test.gain.value * test.segmented)


def test_intervals_are_students_on_the_groups():
    gains = np.random.default_rng(0).normal(0.5, 1, 12)
    students = gains.mean(), *stats.ttest_1samp(gains, 0).confidence_interval()
    assert mean_over_rows(gains, np.arange(12)) == pytest.approx(students)
    assert mean_over_rows(gains.repeat(5), np.arange(12).repeat(5)) == pytest.approx(students)


COSTS = pd.Series({"none": 0, "mail": 2, "call": 15})


def customers(n_rows, seed):
    """A history in which a mail and a call keep a share of a leaver's value, with the true payoffs."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"risk": rng.normal(size=n_rows), "idle": rng.normal(size=n_rows)})
    table["value"] = rng.lognormal(5.5, 0.6, n_rows)
    chance = 1 / (1 + np.exp(1.5 - 2 * table.risk))
    payoff, truth = (
        pd.DataFrame(np.outer(table.value * leaves, [0, 0.05, 0.3]), columns=COSTS.index) - COSTS
        for leaves in (rng.random(n_rows) < chance, chance)
    )
    return SimpleNamespace(features=table, payoff=payoff, groups=None, log=None, costs=COSTS, truth=truth)


def true_gain(plan, rows):
    return sum(rows.truth.at[row, action] for row, action in plan.listed.action.items())


@pytest.fixture(scope="module")
def retention():
    return HeldOut(customers(2000, 0))


@pytest.mark.filterwarnings("ignore::afa_lib.beyond.new_rows.NewRowsWarning")
@pytest.mark.parametrize("kind", ["like the past", "less those already called", "with gaps"])
def test_the_promise_is_about_the_rows_at_hand(retention, kind):
    new = customers(1500, 1)
    rows = {
        "like the past": new.features,
        "less those already called": new.features[retention.model.expected_payoff(new.features).call < 10],
        "with gaps": new.features.assign(risk=new.features.risk[::3]),
    }[kind]
    plan = retention.plan(rows, "none")
    assert plan.gain.low < true_gain(plan, new) < plan.gain.high
    assert plan.gain.high - plan.gain.low < 0.5 * true_gain(retention.plan(new.features, "none"), new)
    assert plan.curve["expected gain"].iloc[-1] == pytest.approx(plan.listed["expected gain"].sum())
    assert (plan.rows.action == retention.model.decide(rows)).all()
    assert plan.listed["expected gain"].is_monotonic_decreasing


def test_the_past_rows_are_promised_what_they_earned_when_held_out(retention):
    plan = retention.plan(retention.features[::-1], "none", fitted=True)
    assert plan.gain.value == pytest.approx(2000 * retention.gain_over("none").value, rel=0.03)


def test_under_a_budget_the_list_and_its_curve_go_by_gain_for_the_money():
    new = customers(500, 1)
    plan = HeldOut(customers(1500, 0), action_budget=600).plan(new.features, "none")
    assert 590 < plan.cost == plan.curve.cost.iloc[-1] <= 600
    assert set(plan.listed.action) == {"mail", "call"}
    assert (plan.listed["expected gain"] / plan.listed.cost).is_monotonic_decreasing
    assert plan.gain.low < true_gain(plan, new) < plan.gain.high


def test_a_usual_action_under_a_cap_lists_those_who_get_it():
    log = mailing(800, 10, 4)
    plan = HeldOut(log, 2, limits={"mail": 30}, method="rules").plan(log.features[:300], "mail")
    assert plan.baseline == "none" and plan.listed.action.tolist() == ["mail"] * 30
    assert log.features.x[plan.listed.index].mean() > 0.8


def test_an_empty_list_promises_nothing():
    log = mailing(400, 0, 5)
    plan = HeldOut(log, 2, method="rules").plan(log.features, "none")
    assert plan.listed.empty and plan.gain == (0, 0, 0) and plan.cost == 0
