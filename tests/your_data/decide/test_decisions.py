"""Segments for an analyst's files, and rounds of buying for their new rows."""

import sqlite3

import nbformat
import numpy as np
import pandas as pd
import pytest

from afa_lib.companion.runner import run_notebook
from afa_lib.your_data.campaign.account import total
from afa_lib.your_data.campaign.results import THE_LIST
from afa_lib.your_data.decide import decisions
from afa_lib.your_data.page import Page

NASTY = "=<b>$x^$</b>"
NAME = "your_data/segments_that_pay"
TERMS = {"outcome": "churn", "payoffs": "payoffs.csv", "scale_by": "value", "n_clusters": 2}


def customers(n=150, seed=0):
    rng = np.random.default_rng(seed)
    index = pd.Index([f"{i:04d}" for i in range(n)], name="customer")
    table = pd.DataFrame(rng.normal(size=(n, 3)).round(2), index, ["calls", "bill", "noise"])
    table["value"] = rng.integers(80, 120, n)
    table["plan"] = rng.choice(["gold", "grün"], n)
    return table.assign(churn=(table["calls"] + table["bill"] + rng.normal(0, 0.3, n) > 0.3).astype(int))


def run_round(page, table, answers="", **given):
    now = decisions.run_round(page.home, table=table, answers=answers, **given)
    now.files = now.campaign.publish()
    return now


def prospects(n=30, seed=2):
    return customers(n, seed).drop(columns="churn").assign(bill=np.nan, noise=np.nan)


@pytest.fixture(autouse=True)
def page(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "payoffs.csv").write_text(f"action,1,0,cost\n{NASTY},50%,0,20\nwait,0,0,0\n")
    customers().to_csv("past.csv")
    return Page(NAME, tmp_path / "out")


def test_new_rows_may_be_reordered_and_lack_what_the_segments_do_not_use(page):
    now, new = run_round(page, "past.csv", **TERMS), customers(20, seed=2).drop(columns="churn")
    unused = now.history.features.columns[now.model.feature_importances_ == 0].tolist()
    new.drop(columns=unused).iloc[:, ::-1].rename(columns=str.upper).to_csv("new.csv", sep=";")
    decided = run_round(page, "past.csv", new="new.csv", missing="churn=9", **TERMS)
    assert unused and (decided.rows["action"] == now.model.decide(new)).all()
    assert decided.campaign.folder == page.home and THE_LIST not in decided.files
    new.drop(columns="calls").to_csv("new.csv")
    with pytest.raises(ValueError, match="'calls' is absent"):
        run_round(page, "past.csv", new="new.csv", **TERMS)


def test_the_sql_of_rules_gives_the_actions_of_the_file(page):
    now = run_round(page, "past.csv", method="rules", **TERMS)
    assert len(now.model.rules_) == 2
    database = sqlite3.connect(":memory:")
    customers().to_sql("past", database)
    selected = pd.read_sql((page.home / "segments.sql").read_text("utf-8"), database)
    database.close()
    written = pd.read_csv(page.home / "segments.csv")
    assert selected["action"].tolist() == written["action"].str.lstrip("'").tolist()
    assert (written["expected gain"] > 0).any()


def test_each_file_of_new_rows_has_its_own_budget_which_a_later_round_keeps(page):
    lists = []
    for seed, budget in (2, 2), (3, 3):
        prospects(seed=seed).to_csv(f"new{seed}.csv")
        terms = TERMS | {"new": f"new{seed}.csv", "costs": "bill=0.5,*=15", "budget": budget}
        lists.append(run_round(page, "past.csv", **terms).files[THE_LIST])
    run_round(page, "past.csv", **TERMS)  # buys nothing, and must not disturb either account
    for path, budget in zip(lists, (2, 3), strict=True):
        pd.read_csv(path).assign(value=[0.1, 0.1, *[None] * (2 * budget - 2)]).to_csv(
            "filled.csv", index=False
        )
        with pytest.raises(ValueError, match=r"campaigns 'new2', 'new3'\. Say in `campaign`"):
            run_round(page, "past.csv", "filled.csv")
        campaign = run_round(page, "past.csv", "filled.csv", campaign=f"new{budget}").campaign
        assert (campaign.folder, campaign.account.spent + total(campaign.lines)) == (path.parent, budget)


def test_two_rounds_through_the_notebook(tmp_path, page):
    german, truth = {"sep": ";", "decimal": ","}, customers(30, seed=2)
    customers(80).to_csv("past.csv", **german)
    prospects().to_csv("new.csv", **german)

    def check_description(described):
        segments = pd.read_csv(page.home / "segments.csv", **german)["segment"].to_numpy()
        for label, members in customers(80).groupby(segments):
            column = described[f"segment {label}"]
            paid = (0.5 * members["value"] * members["churn"] - 20) * (column["action"] != "wait")
            assert int(column["number of rows"]) == len(members)
            assert float(column["payoff per row"]) == pytest.approx(paid.mean(), abs=0.006)
            assert column["churn is 1"] == f"{members['churn'].mean():.0%}"

    def run(turn, **given):
        if turn == 1:  # the second round runs all of the notebook
            run_round(page, "past.csv", **given)
        else:
            cells = nbformat.read(
                run_notebook(NAME, {"table": "past.csv"} | given, tmp_path / "out"), 4
            ).cells
            assert not [o for cell in cells for o in cell.get("outputs", []) if o.get("name") == "stderr"]
            report = (page.home / "report.html").read_text("utf-8")
            assert "<b>" not in report and report.index("Conclusion") < report.index("The segments<")
            assert report.index("As of ") < report.index("Whom:") and "<code>action_list.csv" in report
            check_description(pd.read_csv(tmp_path / "out/figures" / f"{NAME}_segments.csv", index_col=0))
            assert "<title>Segments that pay: new</title>" in report
            outputs = str([cell.get("outputs") for cell in cells])
            assert "The list is empty" in outputs and "fill in" not in outputs  # the budget is spent
            assert "k-means" not in report and "prototypes" not in report
        names = "segments", "new_segments", f"shopping_list_{turn}"
        return [
            pd.read_csv(page.home / f"{name}.csv", dtype={0: str}, index_col=0, **german) for name in names
        ]

    past, before, wanted = run(1, new="new.csv", costs="bill=0.5,*=15", budget="6", **TERMS)
    assert past.index.tolist() == customers(80).index.tolist()
    assert set(past["action"]) == {f"'{NASTY}", "wait"}
    assert set(wanted["column"]) == {"bill"} and 0 < wanted["cost"].sum() <= 6
    wanted.assign(value=truth.loc[wanted.index, "bill"]).to_csv("filled.csv", **german)

    _, after, second = run(2, answers="filled.csv")
    assert after.loc[wanted.index, "bill"].tolist() == truth.loc[wanted.index, "bill"].tolist()
    assert wanted["cost"].sum() + second["cost"].sum() <= 6
    right = [((rows["action"] != "wait") == truth["churn"]).sum() for rows in (before, after)]
    assert right[1] > right[0]


def test_next_months_rows_replace_the_last_ones_where_nothing_was_listed(page):
    for n in 20, 25:
        customers(n, seed=n).drop(columns="churn").to_csv("new.csv")
        run_round(page, "past.csv", new="new.csv", **TERMS)
        assert len(pd.read_csv(page.home / "new_segments.csv")) == n
    assert len(pd.read_csv(page.home / "earlier/1/new_segments.csv")) == 20


def test_without_buying_nothing_is_remembered_and_no_old_sql_stays(page):
    run_round(page, "past.csv", method="rules", **TERMS)
    now = run_round(page, "past.csv", **TERMS | {"n_clusters": ""})
    assert now.model.n_clusters == 5 and not (page.home / "account.json").exists()
    assert not (page.home / "segments.sql").exists() and (page.home / "earlier/1/segments.sql").exists()


def in_lines(table, beside=()):
    """A line for each known value, with the columns `beside` repeated on all of a customer's lines."""
    return table.reset_index().melt(["customer", *beside], var_name="item", value_name="amount").dropna()


@pytest.mark.parametrize("beside", [[], ["churn"], ["churn", "value", "plan"]])
def test_long_files_give_the_decisions_of_wide_ones(page, tmp_path, beside):
    new = customers(20, seed=2).drop(columns="churn")
    new.iloc[:5, 1] = 999
    new.to_csv("new.csv")
    terms = TERMS | {"new": "new.csv", "categorical": "plan", "method": "prototypes"}
    wide = run_round(Page(NAME, tmp_path / "wide"), "past.csv", missing="bill=999", **terms)
    in_lines(customers(), beside).to_csv("past.csv", index=False)
    in_lines(new, beside[1:]).to_csv("new.csv", index=False)
    long = run_round(page, "past.csv", missing="amount=999", long="customer,item,amount", **terms)
    pd.testing.assert_frame_equal(long.history.features, wide.history.features, check_like=True)
    pd.testing.assert_frame_equal(long.campaign.table, wide.campaign.table, check_like=True)
    assert long.history.payoff.equals(wide.history.payoff) and long.rows["action"].equals(wide.rows["action"])
    assert long.campaign.table["bill"].isna().sum() == 5 and not long.history.reading.notices


def test_a_long_file_needs_one_outcome_for_each_row_and_says_what_it_leaves_out(page):
    lines, terms = in_lines(customers(), ["churn", "plan"]), TERMS | {"long": "customer,item,amount"}
    lines.assign(churn=lines["churn"][:150]).to_csv("past.csv", index=False)  # on the first line only
    history = run_round(page, "past.csv", **terms).history
    assert len(history.payoff) == 150 and history.reading.notices[0].startswith("Left out the column 'plan':")
    lines.assign(churn=lines.index // 150).to_csv("past.csv", index=False)
    with pytest.raises(ValueError, match="'churn' has several values for '0000'"):
        run_round(page, "past.csv", **terms)
