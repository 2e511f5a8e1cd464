"""What the report promises, for whom, under which cap; and what it says of new rows."""

import re
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

from afa_lib.your_data.decide import decisions
from afa_lib.your_data.decide.wording import conclusion

HOME = Path("out/your_data/segments")
TERMS = {"outcome": "status", "payoffs": "payoffs.csv", "scale_by": "value", "method": "rules"}
KEPT = {"call": 0.3, "letter": 0.1, "wait": 0.0}
COSTS = {"call": 12, "letter": 2, "wait": 0}


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("payoffs.csv").write_text("action,left,stayed,cost\ncall,30%,0,12\nwait,0,0,0\n")


def customers(n=400, seed=0):
    """Those who complained leave far more often."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"name": [f"Ann {seed} {row}" for row in range(n)]})
    table["complained"] = rng.choice(["yes", "no"], n, p=[0.4, 0.6])
    table["value"] = rng.lognormal(5, 0.6, n).round(2)
    table["region"] = rng.choice(["north", "south"], n)
    leaves = rng.random(n) < np.where(table["complained"] == "yes", 0.7, 0.03)
    return table.assign(status=np.where(leaves, "left", "stayed"))


def decide(past, new=None, **options):
    past.to_csv("past.csv", index=False)
    if new is not None:
        new.drop(columns="status").to_csv("new.csv", index=False)
        options["new"] = "new.csv"
    now = decisions.run_round(HOME.absolute(), table="past.csv", **TERMS | options)
    now.campaign.publish()
    return now


def action_list(now):
    return pd.read_csv(now.campaign.folder / "action_list.csv")


def truly_earned(listed, new):
    at_stake = new["value"].where(new["status"] == "left", 0).set_axis(new["name"])[listed["name"]]
    return (listed["action"].map(KEPT) * at_stake.to_numpy() - listed["action"].map(COSTS)).sum()


def test_the_promise_is_for_the_prospects_that_are_left_once_the_best_were_called():
    everyone = customers(600, seed=1)
    first = decide(customers(1000), everyone, method="")
    best_half = action_list(first)["name"][: len(first.plan.listed) // 2]
    rest = everyone[~everyone["name"].isin(best_half)]
    now = decide(customers(1000), rest, method="")
    listed = action_list(now)
    assert now.plan.gain.low < listed["expected gain"].sum() < now.plan.gain.high
    assert now.plan.gain.low < truly_earned(listed, rest) < now.plan.gain.high
    assert now.plan.gain.high < first.plan.gain.value / 2
    assert f"**Gain:** **{now.plan.gain:,.0f}**" in conclusion(now)


def test_cost_and_gain_come_first_and_the_payoffs_are_called_an_assumption():
    text = conclusion(decide(customers(), method="prototypes"))
    assert text.startswith("**The segments pay. Give *call* to")
    assert re.findall(r"^- \*\*([\w ]+):", text, re.M)[:5] == [
        *("Cost", "Gain", "It rests on", "Where to stop", "Whom")
    ]
    assert "not measured: above all, *call* earns 30% of *value* if *status* is *left*" in text
    assert "beside" not in text


def test_a_gain_that_may_be_chance_is_a_bet_with_a_control_group():
    rng = np.random.default_rng(0)
    past = pd.DataFrame({"young": np.arange(200) % 2, "wait": 0.0})
    noise = pd.Series(rng.normal(0, 4, 200))
    past["mail"] = np.where(past["young"], 0.6, -0.9) + noise - noise.groupby(past["young"]).transform("mean")
    now = decide(past, outcome="", payoffs="", scale_by="", payoff_columns="mail,wait", n_clusters=2)
    assert now.test.gain.low < 0 < now.test.gain.value and len(action_list(now)) == 100
    assert "the better bet" in conclusion(now) and "control group" in conclusion(now)
    assert "segments pay" not in conclusion(now)


def test_the_advice_is_to_stop_where_the_curve_peaks():
    now = decide(customers())
    now.plan.curve["gain"] = now.plan.curve.index
    assert "at the end of the list" in conclusion(now)
    now.plan.curve["gain"] = -abs(now.plan.curve.index - now.plan.curve.index[7])
    assert f"after the first {now.plan.curve.index[7]}," in conclusion(now)


@pytest.mark.parametrize("setting", ["budget", "row_fee", "batch_size"])
def test_a_setting_for_buying_is_refused_where_nothing_is_for_sale(setting):
    with pytest.raises(ValueError, match=rf"`{setting}`.* are for filling gaps.*`action_budget`"):
        decide(customers(), customers(50, seed=1), **{setting: 30})


def test_one_sum_is_shared_among_the_actions_beside_a_limit():
    Path("payoffs.csv").write_text("action,left,stayed,cost\ncall,30%,0,12\nletter,10%,0,2\nwait,0,0,0\n")
    now = decide(customers(), customers(200, seed=1), action_budget="300", limits="letter=30", method="")
    listed = action_list(now)
    assert listed["cost"].tolist() == listed["action"].map(COSTS).tolist()
    assert 288 < listed["cost"].sum() <= 300 and 0 < (listed["action"] == "letter").sum() <= 30
    assert (listed["expected gain"] / listed["cost"]).diff().max() < 0.01
    assert f"may cost 300 in all, and do cost {listed['cost'].sum():.0f}" in conclusion(now)


def test_payoff_columns_take_costs_and_so_a_budget():
    past = customers().assign(call=lambda t: 0.3 * t["value"] * (t["status"] == "left"), wait=0)
    columns = {"payoffs": "", "scale_by": "", "payoff_columns": "call,wait"}
    assert len(action_list(decide(past, action_costs="call=12", action_budget=120, **columns))) == 10
    with pytest.raises(ValueError, match="action_costs"):
        decide(past, action_budget=120, **columns)


def test_under_a_cap_on_the_usual_action_the_list_holds_those_who_get_it():
    now = decide(customers(), customers(100, seed=1), usual_action="call", limits="call=15")
    assert action_list(now)["action"].tolist() == ["call"] * 15
    assert "gains are counted from *wait*" in conclusion(now)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"complained": lambda t: t["complained"].str[0].str.upper()}, "'complained' has categories.*'N'"),
        ({"value": lambda t: t["value"] * 100}, "'value' looks nothing like"),
    ],
)
def test_a_column_that_the_decision_leans_on_and_cannot_recognise_stops_the_run(change, message):
    new = customers(300, seed=1).assign(**change)
    with pytest.raises(ValueError, match=f"(?s){message}.*`accept_columns`"):
        decide(customers(), new, method="scores")
    assert not (HOME / "action_list.csv").exists()
    accepted = decide(customers(), new, method="scores", accept_columns=next(iter(change)).upper())
    assert conclusion(accepted).startswith("**The new rows differ")


def test_other_changes_are_said_first_and_rows_like_the_past_ones_get_no_remark():
    new = customers(300, seed=1)
    assert conclusion(decide(customers(), new)).startswith("**The segments pay")
    changed = new[new["complained"] == "yes"].assign(region="N")
    first, headline, *_ = conclusion(decide(customers(), changed)).split("\n\n")
    assert "region" in first and "complained" in first and "Give *call* to" in headline


def test_blanks_and_unknown_categories_get_the_action_that_the_rule_states():
    rng = np.random.default_rng(0)
    past = customers().assign(channel=rng.choice(["Web", "Phone", "Shop"], 400), value=100)
    past = past.assign(status=np.where(past["channel"] == "Web", "left", "stayed"))
    new = past[:100].assign(channel=["Web", "Phone", "Shop", "App", None] * 20)
    now = decide(past, new, n_clusters=2)
    [rule] = re.findall(r"of segment \d: (.*)", conclusion(now))
    odd_ones = {"App", ""} if "missing" in rule and "unseen" in rule else set()
    assert set(action_list(now)["channel"].fillna("")) == {"Web"} | odd_ones
    with closing(sqlite3.connect(":memory:")) as database:
        new.to_sql("new", database)
        selected = pd.read_sql((HOME / "segments.sql").read_text("utf-8"), database)
    assert set(selected["name"][selected["action"] == "call"]) == set(action_list(now)["name"])


def test_each_month_keeps_its_results_under_its_name():
    months = {
        month: decide(customers(), customers(n, n), campaign=month)
        for month, n in [("May", 30), ("June", 60)]
    }
    for month, n_rows in ("May", 30), ("June", 60):
        assert len(pd.read_csv(months[month].campaign.folder / "new_segments.csv")) == n_rows
    assert not list(HOME.parent.glob("*/earlier"))


def test_two_prospects_may_share_a_name_and_the_workbooks_numbers_are_numbers():
    new = customers(40, seed=1).assign(name="Ann Smith", complained="yes", phone="0170123", debt=-12.5)
    now = decide(customers(), new.assign(value=[f"{value} EUR" for value in np.arange(40) + 150.25]))
    header, *lines = openpyxl.load_workbook(now.campaign.folder / "action_list.xlsx").active.values
    sheet = pd.DataFrame(lines, columns=header)
    assert sorted(sheet["value"]) == list(np.arange(40) + 150.25)
    assert sheet[["name", "phone", "debt"]].drop_duplicates().values.tolist() == [
        ["Ann Smith", "0170123", -12.5]
    ]


@pytest.mark.parametrize("ignore", ["", "store_id"])
def test_shares_that_differ_by_store_do_not_make_a_coupon_pay(ignore):
    rng = np.random.default_rng(0)
    store = rng.integers(30, size=2000)
    coupon = rng.random(2000) < np.where(store < 15, 0.85, 0.15)
    log = pd.DataFrame({"store_id": 100 + rng.permutation(30)[store], "age": rng.integers(18, 80, 2000)})
    log["arm"] = np.where(coupon, "coupon", "none")
    log["spend"] = (np.where(store < 15, 35, 25) - 2 * coupon + rng.normal(0, 4, 2000)).round(1)
    no_table = {"outcome": "", "payoffs": "", "scale_by": ""}
    now = decide(log, action="arm", reward="spend", action_costs="coupon=0.5", ignore=ignore, **no_table)
    assert conclusion(now).startswith("**Give all rows *none*")
    assert now.test.single_lead()[1].low < 2.5 < now.test.single_lead()[1].high
