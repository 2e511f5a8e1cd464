"""From the file of an experiment to a held-out gain, and held-out tests of rows that are not independent."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from afa_lib import HeldOut, Log, UtilityClustering
from afa_lib.your_data.history import expected_gains, read_history, segment_earnings


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "payoffs.csv").write_text("action,1,0\ncall,1,-1\nwait,0,0\n")


def mailing(n=2000, seed=0, lift=0.4):
    """A mail makes the young likelier to buy. At 10 a sale and 2 a mail, mailing just them gains 1 a row."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"young": rng.integers(2, size=n), "income": rng.normal(50, 10, n).round(2)})
    table["arm"] = rng.choice(["Mail", "none"], n)
    table["bought"] = (rng.random(n) < 0.2 + lift * table["young"] * (table["arm"] == "Mail")).astype(int)
    return table


def read(table, **options):
    table.to_csv("past.csv", index=False)
    return read_history("past.csv", **options)


def read_log(table, **options):
    return read(
        table, **{"action": "arm", "reward": "bought", "reward_worth": 10, "action_costs": "mail=2"} | options
    )


def noise(n=100, seed=0):
    rng = np.random.default_rng(seed)
    return (
        pd.DataFrame(rng.normal(size=(n, 12)).round(3)).add_prefix("x").assign(left=rng.integers(2, size=n))
    )


def test_a_log_gives_the_true_gain_in_money_and_its_columns_are_no_features():
    table = mailing().assign(chance=0.5, spend=lambda table: table["bought"] * table["income"])
    history = read_log(table, propensity="Chance")
    assert history.features.columns.tolist() == ["young", "income"]
    roles = [history.reading.kinds[name] for name in ("arm", "bought", "chance", "spend")]
    assert roles == ["action", "reward", "propensity", "outcome"] and "'spend'" in history.notices[-1]
    test = HeldOut(history, 2)
    assert 0.5 < test.gain.low < 1 < test.gain.high < 1.5
    assert "The segments pay." in test.verdict() and "attainable" not in test.verdict()

    model = UtilityClustering(2, random_state=0).fit(history.features, history.payoff)
    shown = segment_earnings(model, history)["mean bought after Mail"]
    mailed = table[table["arm"] == "Mail"]
    assert shown.tolist() == [
        *mailed.groupby(model.labels_[mailed.index])["bought"].mean(),
        mailed["bought"].mean(),
    ]


def test_the_interval_allows_for_a_single_action_that_looks_best_by_luck():
    table = mailing(600, lift=0).assign(arm=np.arange(600) % 6)
    log = Log(table, "arm", "bought")
    one, two = HeldOut(log, 1), HeldOut(log, 2, method="rules")
    assert one.gain.low < one.gain.value == one.gain.high == 0
    assert two.gain.high > stats.ttest_1samp(two.gains(), 0).confidence_interval().high + 0.01


def test_a_log_without_effect_does_not_pay():
    assert "No clear gain" in HeldOut(read_log(mailing(600, lift=0), action_costs=""), 3).verdict()


def test_the_verdict_says_what_must_be_assumed():
    table = mailing(3000)
    biased = table[(table["arm"] == "none") | (table["income"] > 50) | (table.index % 3 == 0)]
    verdict = HeldOut(read_log(biased), 2).verdict()
    assert (
        "pay, if the assumption below holds" in verdict and "income" in verdict and "right only if" in verdict
    )


def test_rewards_in_words_scaled_rewards_and_sorted_files_give_the_same_payoffs():
    table = mailing(200).assign(id=[f"c{i:03d}" for i in range(200)])
    plain = read_log(table).payoff
    in_words = table.assign(bought=table["bought"].map({0: "no", 1: "yes"}))
    assert read_log(in_words, reward_worth="Yes=10").payoff.equals(plain)
    assert read_log(table.assign(worth=5), reward_worth=2, scale_by="worth", ignore="worth").payoff.equals(
        plain
    )
    assert read_log(table.sort_values("arm"), ignore="arm,bought").payoff.equals(plain)


def test_a_few_rows_without_a_reward_are_decided_but_not_learnt_from():
    history = read_log(mailing(200).assign(bought=lambda table: table["bought"][3:]))
    assert (len(history.reading.table), len(history.payoff), len(history.outcome)) == (200, 197, 197)


@pytest.mark.parametrize(
    ("changes", "options", "message"),
    [
        ({}, {"reward": ""}, "needs both `action` and `reward`"),
        ({}, {"outcome": "bought", "payoffs": "payoffs.csv"}, "one of three ways"),
        ({}, {"action_costs": "post=2"}, "`action_costs` has 'post'.*'Mail'"),
        ({}, {"action_costs": "mail"}, "`action_costs` is 'mail'.*name=value"),
        ({}, {"reward_worth": "ten"}, "`reward_worth` is 'ten'"),
        ({}, {"missing": "0"}, "payoffs of 0 in 'bought'"),
        ({"bought": lambda table: table["bought"].replace(0, np.nan)}, {}, "nothing was earned, write 0"),
        ({"arm": lambda table: table["arm"].replace("none", None)}, {}, "nothing was done, write none"),
    ],
)
def test_a_bad_log_names_its_cause(changes, options, message):
    with pytest.raises(ValueError, match=message):
        read_log(mailing(200).assign(**changes), **options)


def test_a_log_in_disguise_is_pointed_to_the_right_parameters(tmp_path):
    table = mailing(1200)
    wide = table.join(table.pivot(columns="arm", values="bought")).drop(columns=["arm", "bought"])
    with pytest.raises(ValueError, match=r"one action only.*`action`.*`reward`"):
        read(wide, payoff_columns="mail,none")
    assumed = {"outcome": "bought", "payoffs": "payoffs.csv"}
    history = read(table, **assumed)
    model = UtilityClustering(method="rules", random_state=0).fit(history.features, history.payoff)
    assert "arm" in model.suspected_arms_
    (tmp_path / "payoffs.csv").write_text("action,1,0\nmail,8,-2\nnone,0,0\n")
    with pytest.raises(ValueError, match=r"'arm' holds the names of actions.*`action`.*`reward`"):
        read(table, **assumed)
    assert "arm" in read(table, known_before="arm", **assumed).features


@pytest.mark.parametrize("seed", range(3))
def test_copies_of_noise_do_not_pay(seed):
    history = read(pd.concat([noise(seed=seed)] * 2), outcome="left", payoffs="payoffs.csv")
    test = HeldOut(history, 5)
    assert "No clear gain" in test.verdict()
    for fitted, held in test.folds:
        assert not set(fitted % 100) & set(held % 100)


def test_a_customers_rows_stay_together_and_the_column_is_no_feature():
    rows = pd.concat([noise(40).reset_index(names="customer")] * 8, ignore_index=True)
    rows["x0"] = np.random.default_rng(0).normal(size=320).round(3)
    given = {"outcome": "left", "payoffs": "payoffs.csv"}
    assert "The segments pay" in HeldOut(read(rows, ignore="customer", **given), 5).verdict()
    history = read(rows, groups="Customer", **given)
    assert "customer" not in history.features and "No clear gain" in HeldOut(history, 5).verdict()
    with pytest.raises(ValueError, match="only 4 independent groups"):
        HeldOut(read(rows.assign(customer=rows["customer"] % 4), groups="customer", **given), 5)


def test_repeated_customer_codes_are_taken_for_groups_unasked():
    rows = pd.concat([noise(200).assign(customer_id=[f"C{i:04d}" for i in range(200)])] * 4)
    history = read(rows.assign(x0=np.arange(800) % 7), outcome="left", payoffs="payoffs.csv")
    assert history.groups.tolist() == rows["customer_id"].tolist() and "customer_id" not in history.features
    assert any("stay together" in notice for notice in history.notices)


def test_copies_do_not_narrow_the_interval_which_is_about_students():
    table = noise(200).assign(left=lambda table: (table["x0"] > 0.5).astype(int))
    test = HeldOut(read(pd.concat([table] * 4), outcome="left", payoffs="payoffs.csv"), 2)
    student = stats.ttest_1samp(test.gains()[:200], 0).confidence_interval()
    assert test.gain[1:] == pytest.approx(student, abs=0.01)


def test_a_column_that_others_can_replace_is_not_said_to_carry_the_gain():
    table = noise(300).assign(left=lambda table: (table["x0"] > 0).astype(int))
    warnings = []
    for twin in table["x1"], table["x0"] + 0.02 * table["x1"]:
        history = read(table.assign(x1=twin), outcome="left", payoffs="payoffs.csv")
        model = UtilityClustering(2, random_state=0).fit(history.features, history.payoff)
        warnings.append(HeldOut(history, 2).leak_warning(model))
    assert "Most of the gain is lost without" in warnings[0] and "can do without" not in warnings[0]
    assert "can do without" in warnings[1] and "most of the gain" not in warnings[1].lower()


def test_rules_stand_beside_prototypes_and_lose_on_a_slanted_boundary():
    table = noise(400).assign(left=lambda table: (table.iloc[:, :4].sum(axis=1) > 0).astype(int))
    history = read(table, outcome="left", payoffs="payoffs.csv")
    test = HeldOut(history, 3, method="rules")
    shown = test.by_method()
    assert "Rules earn less than prototypes" in test.rules_verdict()
    assert shown.loc["rules"].tolist()[1:] == pytest.approx(test.gain)
    assert shown.at["call for everyone", "payoff per row"] == pytest.approx(2 * table["left"].mean() - 1)
    called = test.given("call", "prototypes")
    assert shown.at["prototypes", "payoff per row"] == pytest.approx(
        (called * (2 * table["left"] - 1)).mean()
    )


def test_expected_gains_are_near_the_true_ones():
    history = read_log(mailing(4000), action_costs="mail=3")
    model = UtilityClustering(2, random_state=0).fit(history.features, history.payoff)
    expected = expected_gains(model, history.features, history).groupby(history.features["young"]).mean()
    assert expected["expected gain"].tolist() == pytest.approx([0, 1], abs=0.4)
    assert expected["lead over next best"].tolist() == pytest.approx([3, 1], abs=0.4)
    assert expected["expected payoff of Mail"].tolist() == pytest.approx([-1, 3], abs=0.4)


def test_the_logs_own_table_can_be_fitted_and_new_rows_need_none_of_its_columns():
    table = mailing()
    model = UtilityClustering(2, random_state=0).fit(
        table, Log(table, "arm", "bought", costs={"Mail": 0.2}).payoff()
    )
    assert model.decide(pd.DataFrame({"young": [0, 1], "income": 50})).tolist() == ["none", "Mail"]
    assert "attainable" not in model.status_
