"""From the file of an experiment to a held-out gain, and held-out tests of rows that are not independent."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from afa_lib import HeldOut, Log, UtilityClustering
from afa_lib.utility.payoffs import earned
from afa_lib.your_data.decide import decisions
from afa_lib.your_data.decide.wording import conclusion
from afa_lib.your_data.history import read_history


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


def decide(table, **options):
    """As the notebook does."""
    table.to_csv("past.csv", index=False)
    given = {"action": "arm", "reward": "bought", "n_clusters": 2, "method": "rules"} | options
    return decisions.run_round(Path("out/your_data/segments").absolute(), table="past.csv", **given)


def gains(test):
    """What each held-out row earned over the best single action."""
    return earned(test.payoff, test.actions) - test.payoff[test.single_action]


def noise(n=100, seed=0):
    rng = np.random.default_rng(seed)
    return (
        pd.DataFrame(rng.normal(size=(n, 12)).round(3)).add_prefix("x").assign(left=rng.integers(2, size=n))
    )


def test_a_log_gives_the_true_gain_in_money_and_its_columns_are_no_features():
    table = mailing().assign(chance=0.5, spend=lambda table: table["bought"] * table["income"])
    now = decide(table, reward_worth=10, action_costs="mail=2", propensity="Chance")
    history, test = now.history, now.test
    assert history.features.columns.tolist() == ["young", "income"]
    roles = [history.reading.kinds[name] for name in ("arm", "bought", "chance", "spend")]
    assert roles == ["action", "reward", "propensity", "outcome"] and "'spend'" in history.notices[-1]
    assert 0.5 < test.gain.low < 1 < test.gain.high < 1.5
    assert conclusion(now).startswith(
        f"**The segments pay. Give *Mail* to {table['young'].sum():,} of the 2,000"
    )


def test_the_interval_allows_for_a_single_action_that_looks_best_by_luck():
    table = mailing(600, lift=0).assign(arm=np.arange(600) % 6)
    log = Log(table, "arm", "bought")
    one, two = HeldOut(log, 1), HeldOut(log, 2, method="rules")
    assert one.gain.low < one.gain.value == 0
    assert two.gain.high > stats.ttest_1samp(gains(two), 0).confidence_interval().high + 0.01


def test_a_log_without_effect_does_not_pay():
    assert "No segments earned" in conclusion(decide(mailing(600, lift=0), n_clusters=3, method=""))


def test_the_verdict_says_what_must_be_assumed():
    table = mailing(3000)
    biased = table[(table["arm"] == "none") | (table["income"] > 50) | (table.index % 3 == 0)]
    now = decide(biased, reward_worth=10, action_costs="mail=2")
    verdict = " ".join([conclusion(now), *now.history.log.findings(quote_rows=False)])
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


def test_a_filtered_log_keeps_each_rows_reward_and_renumbered_rows_are_refused():
    table = mailing(300).assign(id=[f"c{i:03d}" for i in range(300)])
    history = read_log(table[table["income"] < 55].sample(frac=1, random_state=0))
    assert history.log.reward.tolist() == (10 * table["bought"][table["income"] < 55]).tolist()
    history = read_log(mailing(300))
    with pytest.raises(ValueError, match="reset_index"):
        UtilityClustering(2).fit(history.features[2:][::-1].set_axis(history.features.index[2:]), history.log)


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
    with pytest.raises(ValueError, match=r"for every action.*`action`.*`reward`"):
        read(wide, payoff_columns="mail,none")
    assumed = {"outcome": "bought", "payoffs": "payoffs.csv"}
    now = decide(table, action="", reward="", n_clusters=5, **assumed)
    assert "arm" in now.model.suspected_arms_ and conclusion(now).startswith("**Do not act on this yet.**")
    (tmp_path / "payoffs.csv").write_text("action,1,0\nmail,8,-2\nnone,0,0\n")
    with pytest.raises(ValueError, match=r"'arm' holds the names of actions.*`action`.*`reward`"):
        decide(table, action="", reward="", **assumed)
    assert "arm" in read(table, known_before="arm", **assumed).features


@pytest.mark.parametrize("seed", range(3))
def test_copies_of_noise_do_not_pay(seed):
    history = read(pd.concat([noise(seed=seed)] * 2), outcome="left", payoffs="payoffs.csv")
    test = HeldOut(history, 5)
    assert not test.proven
    assert (test.groups[:100] == test.groups[100:]).all()


def test_a_customers_rows_stay_together_and_the_column_is_no_feature():
    rows = pd.concat([noise(40).reset_index(names="customer")] * 8, ignore_index=True)
    rows["x0"] = np.random.default_rng(0).normal(size=320).round(3)
    given = {"outcome": "left", "payoffs": "payoffs.csv"}
    assert HeldOut(read(rows, ignore="customer", **given), 5).gain.low > 0
    history = read(rows, groups="Customer", **given)
    assert "customer" not in history.features and not HeldOut(history, 5).segmented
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
    student = stats.ttest_1samp(gains(test)[:200], 0).confidence_interval()
    assert test.gain[1:] == pytest.approx(student, abs=0.01)


def test_a_column_that_others_can_replace_is_not_said_to_carry_the_gain(reliance_on):
    table = noise(300).assign(left=lambda table: (table["x0"] > 0).astype(int))
    remaining = []
    for twin in table["x1"], table["x0"] + 0.02 * table["x1"]:
        history = read(table.assign(x1=twin), outcome="left", payoffs="payoffs.csv")
        remaining.append(reliance_on(history, 2)["without"].min())
    assert remaining[0] < 0.5 < remaining[1]


def test_rules_lose_to_prototypes_on_a_slanted_boundary():
    table = noise(400).assign(left=lambda table: (table.iloc[:, :4].sum(axis=1) > 0).astype(int))
    history = read(table, outcome="left", payoffs="payoffs.csv")
    rules, prototypes = (HeldOut(history, 3, method=method) for method in ("rules", "prototypes"))
    assert stats.ttest_rel(gains(rules), gains(prototypes)).confidence_interval().high < 0
    for_a_call = 2 * table["left"] - 1
    earned_per_row = ((prototypes.actions == 0) * for_a_call).mean()
    assert prototypes.gain.value == pytest.approx(earned_per_row - max(for_a_call.mean(), 0))


def test_expected_gains_are_near_the_true_ones():
    now = decide(mailing(4000), reward_worth=10, action_costs="mail=3")
    expected = now.rows.drop(columns="action").groupby(now.history.features["young"]).mean()
    assert expected["expected gain"].tolist() == pytest.approx([0, 1], abs=0.4)
    assert expected["expected payoff of Mail"].tolist() == pytest.approx([-1, 3], abs=0.4)


def test_the_logs_own_table_can_be_fitted_and_new_rows_need_none_of_its_columns():
    table = mailing()
    model = UtilityClustering(2, random_state=0).fit(table, Log(table, "arm", "bought", costs={"Mail": 0.2}))
    assert model.decide(pd.DataFrame({"young": [0, 1], "income": 50})).tolist() == ["none", "Mail"]
    assert "attainable" not in model.status_


def ramp_up(n=1500):
    """The new page loses 3. Its share rose from a tenth to nine tenths on the day that spending doubled."""
    rng = np.random.default_rng(0)
    day = rng.integers(60, size=n)
    new = rng.random(n) < np.where(day < 30, 0.1, 0.9)
    spend = np.where(day < 30, 20, 40) - 3 * new + rng.normal(0, 3, n)
    table = pd.DataFrame({"age": rng.integers(18, 80, n), "arm": np.where(new, "new", "old")})
    return table.assign(bought=spend.round(2)), pd.Timestamp("2025-10-20") + pd.to_timedelta(day, "D")


@pytest.mark.parametrize(
    ("form", "time"), [("%Y-%m-%d", ""), ("%d.%m.%Y", ""), ("%m/%d/%y 09:30", ""), ("%j", "When")]
)
def test_a_split_that_changed_over_time_names_the_true_winner(form, time):
    table, dates = ramp_up()
    now = decide(table.assign(when=dates.strftime(form)), time=time, n_clusters=1)
    assert conclusion(now).startswith("**Give all rows *old*.** It earns")
    assert now.test.single_lead()[1].low < 3 < now.test.single_lead()[1].high
    assert now.history.features.columns.tolist() == ["age"] and now.history.log.periods.max() == 1


def test_a_date_that_only_some_rows_have_is_no_time_and_none_turns_dates_off():
    table, dates = ramp_up(300)
    given = {"action": "arm", "reward": "bought"}
    assert read(table.assign(paid=dates.where(table["bought"] > 30)), **given).log.times.empty
    assert read(table.assign(when=dates), time="none", **given).log.times.empty
    assert read(table.assign(when=dates.where(table.index > 2)), **given).log.periods.max() == 1
    with pytest.raises(ValueError, match=r"'when' should say when.*'soon'"):
        read(table.assign(when="soon"), time="when", **given)


@pytest.mark.parametrize(("name", "ignore"), [("store", ""), ("store_id", ""), ("store", "store")])
def test_an_experiment_by_store_has_the_evidence_of_its_stores(name, ignore):
    rng = np.random.default_rng(0)
    store, codes = np.repeat(np.arange(40), 15), rng.choice(90_000, 40, replace=False) + 10_000
    table = pd.DataFrame({name: codes[store], "age": rng.integers(18, 80, 600)})
    table["customer_id"] = [f"c{row // 3}" for row in range(600)]
    table["arm"] = rng.choice(["new", "old"], 40)[store]
    table["bought"] = (rng.normal(40, 8, 40)[store] + rng.normal(size=600)).round(2)
    history = read(table, action="arm", reward="bought", ignore=ignore or "customer_id")
    assert history.log.groups.max() + 1 == 40 and history.features.columns.tolist() == ["age"]


def test_huge_rewards_decide_nothing_and_the_report_gives_their_weight_but_not_their_rows():
    table = mailing(1000).astype({"bought": float})
    table.loc[table.index[(table["arm"] == "Mail") & (table["young"] == 0)][:3], "bought"] = 987.0
    now = decide(table, reward_worth=10, action_costs="mail=2")
    assert (now.rows["action"] == "Mail").tolist() == (table["young"] == 1).tolist()
    notes = " ".join(now.history.log.findings(quote_rows=False))
    assert f"{3 * 987 / table['bought'].sum():.0%} of all reward" in notes and "9,870" not in notes


@pytest.mark.parametrize("words", [("no", "Yes"), (False, True), ("FALSCH", "WAHR")])
def test_yes_and_true_count_one(words):
    table = mailing(200)
    in_words = table.assign(bought=table["bought"].map(dict(enumerate(words))))
    assert read_log(in_words).payoff.equals(read_log(table).payoff)


def test_other_words_need_a_worth():
    with pytest.raises(ValueError, match=r"'asked', 'left'. Say in `reward_worth`"):
        read_log(mailing(200).assign(bought=["asked", "left"] * 100))


@pytest.mark.parametrize("form", ["{:.1f}", "{:.1f}%", "${:.2f}"])
def test_an_amount_as_the_action_is_refused_as_such(form):
    amounts = np.random.default_rng(0).uniform(0, 30, 200)
    with pytest.raises(ValueError, match=r"is an amount.*bands"):
        read_log(mailing(200).assign(arm=list(map(form.format, amounts))), action_costs="")


def test_without_evidence_no_file_holds_segments_unless_the_bet_is_taken():
    table = mailing(800, lift=0.25)
    terms = {"reward_worth": 10, "action_costs": "mail=1.2"}
    careful, betting = decide(table, evidence=20, **terms), decide(table, evidence=0, **terms)
    assert (
        careful.rows["action"].nunique() == 1
        and b"CASE" not in careful.campaign.results["segments.sql"].content
    )
    assert (
        betting.rows["action"].nunique() == 2 and b"CASE" in betting.campaign.results["segments.sql"].content
    )
