"""An analyst's files: through the helpers, and through the notebook from a folder of their own."""

import numpy as np
import pandas as pd
import pytest

from afa_lib import HeldOut, UtilityClustering
from afa_lib.your_data.history import read_history

NASTY = "=<b>$x^$</b>"


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "payoffs.csv").write_text(f"action,1,0,cost\n{NASTY},50%,0,20\nwait,0,0,0\n")


def customers(n=150, seed=0):
    rng = np.random.default_rng(seed)
    index = pd.Index([f"{i:04d}" for i in range(n)], name="customer")
    table = pd.DataFrame(rng.normal(size=(n, 3)).round(2), index, ["calls", "bill", "noise"])
    table["value"] = rng.integers(80, 120, n)
    table["plan"] = rng.choice(["gold", "grün"], n)
    return table.assign(churn=(table["calls"] + table["bill"] + rng.normal(0, 0.3, n) > 0.3).astype(int))


def history_of(table, **options):
    table.to_csv("past.csv")
    given = {"outcome": "churn", "payoffs": "payoffs.csv", "scale_by": "value"} | options
    return read_history("past.csv", **given)


def fitted(history, k=3):
    return UtilityClustering(k, random_state=0).fit(history.features, history.payoff)


def test_both_ways_to_give_payoffs_agree_with_the_formula_and_keep_them_from_the_features():
    table = customers()
    call = 0.5 * table["churn"] * table["value"] - 20
    by_table = history_of(table.sample(frac=1, random_state=0), outcome="CHURN", ignore="churn")
    by_columns = history_of(table.assign(a=call, b=0), payoffs="", scale_by="", payoff_columns="a,b")
    for history in by_table, by_columns:
        assert history.payoff.index.tolist() == table.index.tolist()
        assert history.payoff.to_numpy().tolist() == [[value, 0] for value in call]
        assert history.features.columns.tolist() == ["calls", "bill", "noise", "value", "plan"]


def test_an_ignored_scale_still_scales():
    ignored = history_of(customers(), ignore="Value")
    assert "value" not in ignored.features and ignored.payoff.equals(history_of(customers()).payoff)


def test_rows_without_a_payoff_are_decided_but_not_learned_from():
    table = customers().astype({"churn": float, "value": float})
    table.loc["0003", "churn"] = table.loc["0004", "value"] = np.nan
    history = history_of(table)
    assert set(table.index) - set(history.payoff.index) == {"0003", "0004"}
    assert len(fitted(history).decide(history.reading.table)) == len(table)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"payoffs": ""}, "one of three ways"),
        ({"payoff_columns": "calls,bill"}, "one of three ways"),
        ({"outcome": "left"}, "no column 'left'"),
        ({"scale_by": "plan"}, "column 'plan'.*not a number"),
        ({"missing": "0"}, "If `missing` made gaps"),
        ({"payoffs": "", "payoff_columns": "calls"}, "two actions"),
        ({"payoffs": "", "payoff_columns": "calls,bill", "missing": "0"}, "payoffs of 0 in 'calls'"),
        ({"skip_lines": "12-151"}, "Only 10 rows"),
        ({"ignore": "calls,bill,noise,value,plan"}, "No column is left"),
    ],
)
def test_bad_options_name_their_cause(options, message):
    with pytest.raises(ValueError, match=message):
        history_of(customers(), **options)


def test_an_unrelated_outcome_gains_nothing_and_a_dominant_action_is_named(reliance_on):
    history = history_of(customers().assign(churn=customers(seed=1)["churn"]), scale_by="")
    test = HeldOut(history, 3, 0)
    assert (test.attainable, test.single_action) == (0, "wait")
    history = history_of(customers().assign(churn=customers(seed=1)["churn"]), ignore="value")
    test = HeldOut(history, 3, 0)
    assert not test.segmented and reliance_on(history, 3).empty


@pytest.mark.parametrize("copies", [1, 2])
def test_a_leaking_column_is_named_even_beside_its_twin(copies, reliance_on):
    table = customers()
    leaks = {f"exit {n}": table["churn"].map({0: "open", 1: "closed"}) for n in range(copies)}
    history = history_of(table.assign(**leaks))
    assert reliance_on(history, 3)["alone"][list(leaks)].tolist() == pytest.approx([1] * copies, abs=0.01)


def test_a_column_is_named_from_half_of_the_gain_on_and_whatever_its_rank(reliance_on):
    rng = np.random.default_rng(0)
    churn = np.arange(400) % 2
    table = pd.DataFrame({"value": 80, "churn": churn, "empty": np.nan})
    for name, wrong in {"a": 0, "b": 0, "c": 0.18, "d": 0.35}.items():  # alone, each earns 1 - 2 × wrong
        table[name] = np.where(rng.permutation(400) < 400 * wrong, 1 - churn, churn)
    history = history_of(table.assign(refund=np.where(churn, rng.random(400), np.nan)))
    alone = reliance_on(history, 2).query("alone > 0.5")["alone"].to_dict()
    assert alone == pytest.approx({"a": 1, "b": 1, "refund": 1, "c": 0.64}, abs=0.005)


def test_columns_that_earn_only_together_are_named(reliance_on):
    table = customers(400)
    history = history_of(table.assign(churn=((table["calls"] > 0) ^ (table["bill"] > 0)).astype(int)))
    assert sorted(reliance_on(history, 4).query("without < 0.5").index) == ["bill", "calls"]


def test_an_empty_outcome_is_named():
    with pytest.raises(ValueError, match="'churn' is empty"):
        history_of(customers().assign(churn=None))


def test_no_column_is_named_where_many_share_the_gain(reliance_on):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(400, 10)).round(2)).add_prefix("x")
    history = history_of(table.assign(value=80, churn=(table.sum(axis=1) > 0).astype(int)))
    assert reliance_on(history, 2).query("alone > 0.5 or without < 0.5").empty
