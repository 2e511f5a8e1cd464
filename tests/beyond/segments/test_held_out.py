import numpy as np
import pandas as pd
import pytest
from afa_lib.beyond.segments.cross_validation import standard_errors
from scipy import stats

from afa_lib import HeldOut, Log
from afa_lib.beyond.segments import expected_payoffs, held_out
from afa_lib.beyond.segments.experiments import logs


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
    assert test.single_lead() == ("none", test.gain_over("none"))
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


def test_no_row_is_judged_by_a_model_that_saw_its_reward(monkeypatch):
    def watched(features, payoff, *others):
        fitted.append(payoff)
        return pose(features, payoff, *others)

    pose, fitted = held_out.pose, []
    monkeypatch.setattr(held_out, "pose", watched)
    monkeypatch.setattr(logs, "independent_groups", lambda features, *_: np.arange(len(features)))
    log = mailing(300, 10, 4)
    first, reward = HeldOut(log, 2, method="rules"), log.reward.copy()
    held = first.folds[0][1]
    reward[held] += 1
    second = HeldOut(Log(log.features, log.action, reward, costs={"mail": 4}), 2, method="rules")
    first.actions(), second.actions()
    assert fitted[0].equals(fitted[5]) and not fitted[1].equals(fitted[6])
    assert (
        (first.payoff != second.payoff).to_numpy()[held] == pd.get_dummies(log.action).to_numpy()[held]
    ).all()


def test_the_methods_of_one_test_share_the_smoothing(monkeypatch):
    fits, fitted = [], expected_payoffs._fitted
    monkeypatch.setattr(expected_payoffs, "_fitted", lambda *given: fits.append(1) or fitted(*given))
    test = HeldOut(mailing(400, 10, 4), 2, method="rules")
    test.actions()
    once = len(fits)
    test.by_method()
    assert len(fits) == once > 0


def test_standard_errors_are_students_test_on_the_groups():
    gains = np.random.default_rng(0).normal(0.5, 1, 12)
    score = stats.norm.isf(stats.ttest_1samp(gains, 0, alternative="greater").pvalue)
    assert standard_errors(gains, np.arange(12)) == pytest.approx(score)
    assert standard_errors(gains.repeat(5), np.arange(12).repeat(5)) == pytest.approx(score)
