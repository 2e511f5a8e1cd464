"""Experiments as they are really run, and what `fit` makes of their logs."""

import numpy as np
import pandas as pd
import pytest

from afa_lib import HeldOut, Log, UtilityClustering, payoff_from_log, payoff_matrix


def mailing(n=1500, seed=0, lift=4.0, chance=0.5):
    """A mail adds `lift` to the sales of the young."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"age": rng.integers(18, 80, n), "score": rng.normal(size=n).round(3)})
    table["arm"] = np.where(rng.random(n) < chance, "mail", "none")
    return table.assign(sales=rng.normal(20, 4, n) + lift * (table.arm == "mail") * (table.age < 45))


def fit(X, payoff, k=3, **options):
    return UtilityClustering(k, **{"method": "rules", "random_state": 0} | options).fit(X, payoff)


def effect(log):
    return (log.payoff()["mail"] - log.payoff()["none"]).mean()


def test_a_log_is_fitted_without_its_own_columns_and_a_part_of_it_is_found_by_label():
    table = mailing()
    log = Log(table, "arm", "sales", costs={"mail": 1.5})
    model = fit(table, log)
    assert model.encoder_.columns.tolist() == ["age", "score"]
    assert (model.decide(table) == np.where(table.age < 45, "mail", "none")).mean() > 0.95
    assert fit(table[:1000], log).score(table[1000:], log) == pytest.approx(0.85, abs=0.4)


def test_the_same_numbers_get_one_score_wherever_they_come_from():
    table = mailing(400)
    model = fit(table, Log(table, "arm", "sales"))
    payoff = payoff_from_log(table, "arm", "sales")
    assert type(payoff) is pd.DataFrame and not payoff.attrs
    assert model.score(table, payoff) == model.score(table, payoff.to_numpy())


def test_a_filtered_table_gets_its_own_rewards_or_is_refused():
    table = mailing()
    log = Log(table, "arm", "sales", costs={"mail": 1.5})
    younger = table[table.age < 70]
    model = fit(younger.assign(score=younger.score.mask(younger.score > 1)), log)
    assert (model.decide(table) == np.where(table.age < 45, "mail", "none")).mean() > 0.95
    for renumbered in younger.reset_index(drop=True), table.sort_values("age", ignore_index=True):
        with pytest.raises(ValueError, match=r"differ in 'age'.*reset_index"):
            fit(renumbered, log)
        with pytest.raises(ValueError, match="differ in 'age'"):
            model.score(renumbered, log)
    with pytest.raises(ValueError, match="not among the log's 1,500"):
        fit(younger[["age", "score"]].to_numpy(), log)


@pytest.mark.parametrize("role", ["feature", "groups", "blocks"])
def test_actions_are_compared_within_stores_whose_shares_differ(role):
    rng = np.random.default_rng(0)
    store = rng.integers(30, size=1500)
    chance = rng.uniform(0.1, 0.9, 30)[store]
    table = mailing(1500, 1, lift=0, chance=chance).assign(store=100 + store)
    table["sales"] += 25 * chance - 2 * (table.arm == "mail")
    assert table.groupby("arm").sales.mean().idxmax() == "mail"
    log = {
        "feature": lambda: Log(table, "arm", "sales"),
        "groups": lambda: Log(table, "arm", "sales", groups="store"),
        "blocks": lambda: Log(
            table.drop(columns="store"), "arm", "sales", blocks=table[["store"]].astype(str)
        ),
    }[role]()
    assert effect(log) == pytest.approx(-2, abs=0.6)
    assert log.block == "store" and "differ by 'store'" in log.notes[0]
    assert set(fit(log.features, log).decide(table)) == {"none"}


def test_stores_with_equal_shares_are_no_blocks():
    assert Log(mailing().assign(store=np.arange(1500) % 30), "arm", "sales").notes == []


@pytest.mark.parametrize("arms", [("mail", "none"), (1, 0), (True, False)])
def test_a_bare_payoff_beside_a_column_of_its_actions_is_refused_by_name(arms, tmp_path):
    table = mailing(400, lift=0)
    table["arm"] = table.arm.map(dict(zip(["mail", "none"], arms, strict=True)))
    payoff = payoff_from_log(table, "arm", "sales")
    payoff.to_csv(tmp_path / "payoff.csv", index=False)
    for bare in payoff, pd.read_csv(tmp_path / "payoff.csv"):
        with pytest.raises(ValueError, match=r"'arm' holds the names of actions.*`Log`.*known_before"):
            fit(table, bare)
    assert "arm" in fit(table, bare, known_before=["arm"]).encoder_.columns


def test_a_column_of_actions_that_the_log_never_saw_is_refused_too():
    table = mailing(400)
    with pytest.raises(ValueError, match="'arm' holds"):
        fit(table, Log(table[["age", "score"]], table.arm, table.sales))


def test_a_flag_is_not_taken_for_the_actions_0_and_1():
    rng = np.random.default_rng(0)
    flag = rng.integers(2, size=400)
    outcome = rng.random(400) < 0.02 + 0.5 * flag
    assert fit(pd.DataFrame({"flag": flag}), np.eye(2)[outcome.astype(int)] * [1, 3]).gain_ > 0.3


def test_the_alarm_sounds_only_where_the_segments_lean_on_an_even_column():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"gender": rng.choice(["f", "m"], 1200), "tenure": rng.normal(size=1200)})
    payoffs = {"call": {True: 20, False: -10}, "leave": {True: 0, False: 0}}
    assert fit(table, payoff_matrix(table.tenure > 0.5, payoffs)).suspected_arms_ == []

    by_gender = payoff_matrix(rng.random(1200) < np.where(table.gender == "f", 0.7, 0.1), payoffs)
    model = fit(table, by_gender)
    assert model.suspected_arms_ == ["gender"] and model.status_.startswith("Check 'gender' first")
    assert fit(table, by_gender, known_before="gender").suspected_arms_ == []
    not_by_lot = table.assign(height=table.tenure + (table.gender == "m"))
    assert fit(not_by_lot, by_gender).suspected_arms_ == []


def test_a_mail_that_costs_and_does_nothing_goes_to_nobody_in_any_form():
    for seed in range(4):
        table = mailing(800, seed, lift=0)
        model = fit(table, Log(table, "arm", "sales", costs={"mail": 1}))
        assert set(model.decide(table)) == {"none"} and model.rules_ == ["all rows"]
        assert "'mail'" not in model.to_sql("t")
    assert model.status_.startswith("Give every row 'none': it earns")


def test_segments_are_kept_exactly_if_they_clear_the_evidence():
    table = mailing(600, lift=2)
    log = Log(table, "arm", "sales", costs={"mail": 0.9})
    bet = fit(table, log, evidence=-np.inf)
    assert len(set(bet.actions_)) == 2
    assert fit(table, log, evidence=bet.evidence_ - 0.01).rules_ == bet.rules_
    assert fit(table, log, evidence=bet.evidence_ + 0.01).rules_ == ["all rows"]
    with pytest.raises(ValueError, match="evidence is 'much'"):
        fit(table, log, evidence="much")


@pytest.mark.parametrize("method", ["rules", "prototypes"])
def test_a_noisy_log_gets_no_tiny_segment(method):
    for seed in range(3):
        table = mailing(900, seed, lift=1)
        model = fit(
            table, Log(table, "arm", "sales", costs={"mail": 0.4}), 8, method=method, evidence=-np.inf
        )
        assert np.bincount(model.labels_).min() >= 60


@pytest.mark.parametrize("form", ["dates", "text", "weeks"])
def test_a_split_that_changed_over_time_picks_the_right_winner(form):
    day = np.arange(2000) // 50
    table = mailing(2000, lift=0, chance=np.where(day < 20, 0.1, 0.5))
    table["sales"] += 20 * (day >= 20) - 3 * (table.arm == "mail")
    assert effect(Log(table, "arm", "sales")) > 3
    dates = pd.Timestamp("2025-01-01") + pd.to_timedelta(day, "D")
    table["when"] = {"dates": dates, "text": dates.strftime("%Y-%m-%d"), "weeks": day // 5}[form]
    log = Log(table, "arm", "sales", time="when" if form == "weeks" else None)
    assert effect(log) == pytest.approx(-3, abs=0.6)
    assert log.features.columns.tolist() == ["age", "score"] and not log.assumption
    assert "shares changed over 'when'" in log.notes[0]
    with pytest.raises(ValueError, match="propensities"):
        Log(table, "arm", "sales", 0.5, time="when")


def test_a_steady_split_has_one_period_and_days_before_the_launch_are_refused():
    dates = pd.date_range("2025-01-01", periods=30).repeat(50)
    assert Log(mailing().assign(date=dates), "arm", "sales").notes == []
    launched = mailing(chance=0.5 * (dates >= "2025-01-11")).assign(date=dates)
    with pytest.raises(ValueError, match=r"'date' from 2025-01-01 to 2025-01-10 got the action 'mail'"):
        Log(launched, "arm", "sales")


def by_store(n_stores, seed=0):
    rng = np.random.default_rng(seed)
    table, store = mailing(1500, seed, lift=0), rng.integers(n_stores, size=1500)
    table["store"] = rng.choice(90_000, n_stores, replace=False)[store]
    table["arm"] = rng.permutation(np.resize(["mail", "none"], n_stores))[store]
    return table.assign(sales=table.sales + rng.normal(0, 5, n_stores)[store])


def test_stores_that_got_their_action_as_a_whole_are_the_groups():
    table = by_store(40)
    table.loc[0, "arm"] = {"mail": "none", "none": "mail"}[table.arm[0]]  # one row was logged wrongly
    log = Log(table, "arm", "sales")
    assert log.unit == "store" and "store" not in log.features and "40 groups" in log.notes[0]
    assert log.groups.tolist() == pd.factorize(table.store)[0].tolist()
    assert fit(table, log).rules_ == ["all rows"]
    lead = HeldOut(log, 1).single_lead()[1]
    assert lead.low < 0 and lead.high - lead.low > 5  # by rows, it would be about 1.3 wide
    with pytest.raises(ValueError, match=r"same within each 'store'.* only 8"):
        Log(by_store(8), "arm", "sales")


def test_days_that_got_their_action_as_a_whole_are_the_groups():
    table = by_store(40)
    table["date"] = pd.Timestamp("2025-01-01") + pd.to_timedelta(table.pop("store").rank(method="dense"), "D")
    assert Log(table, "arm", "sales").groups.max() == 39


def test_a_rule_that_handed_out_the_actions_is_not_taken_for_groups():
    table = mailing()
    with pytest.raises(ValueError, match=r"None of the .* rows with 'age' from"):
        Log(table.assign(arm=np.where(table.age < 45, "mail", "none")), "arm", "sales")


def test_three_huge_rewards_decide_nothing_and_are_named():
    table = mailing(3000)
    huge = table.index[(table.arm == "mail") & (table.age > 60)][:3]
    table.loc[huge, "sales"] = 5000
    log = Log(table, "arm", "sales", costs={"mail": 1.5})
    assert (fit(table, log).decide(table) == np.where(table.age < 45, "mail", "none")).mean() > 0.95
    assert f"5,000 in row {huge[0]}" in log.notes[0]
    assert f"{15_000 / table.sales.sum():.0%} of all reward" in log.notes[0]


def test_rare_large_rewards_that_are_a_kind_of_row_stay_whole():
    table = mailing(3000)
    table.loc[table.index[table.arm == "mail"][:15], "sales"] = 5000
    assert Log(table, "arm", "sales").capped_reward.equals(table.sales.rename(None))


def test_true_and_yes_count_one():
    table = mailing(200)
    back = table.pop("sales") > 20
    plain = Log(table, "arm", back.astype(int)).payoff()
    for spelt in back, back.map({True: "Yes", False: "no "}), back.astype(str).astype("category"):
        assert Log(table, "arm", spelt).payoff().equals(plain)


def test_an_amount_is_refused_and_its_bands_are_taken():
    table = mailing(600).drop(columns="arm").assign(discount=np.random.default_rng(1).uniform(0, 30, 600))
    for amounts in table.discount.round(1), table.discount.round(1).astype(str):
        with pytest.raises(ValueError, match=r"is an amount.*a few bands"):
            Log(table.assign(discount=amounts), "discount", "sales")
    banded = table.assign(discount=pd.cut(table.discount, [0, 10, 20, 30]))
    log = Log(banded, "discount", "sales")
    assert log.payoff().shape == (600, 3) and fit(banded, log).actions_[0] in banded.discount.tolist()


def test_expected_payoffs_stay_within_what_an_action_was_seen_to_earn():
    table = mailing()
    table["sales"] = (table.arm == "mail") * (table.sales > 23) * 10.0
    expected = fit(table, Log(table, "arm", "sales", costs={"mail": 2})).expected_payoff(table)
    assert (expected["none"] == 0).all() and expected["mail"].between(-2, 8).all()
    assert expected["mail"][table.age < 45].mean() > expected["mail"][table.age >= 45].mean() + 2
