"""Rounds of what_to_buy with their models: what stays as it was, and what does not."""

import json
import re

import numpy as np
import pandas as pd
import pytest

from afa_lib.your_data.buy.shopping import run_round
from afa_lib.your_data.campaign.results import THE_LIST


@pytest.fixture
def run(tmp_path, monkeypatch):
    def run(table="table.csv", **given):
        now = run_round(tmp_path / "out/your_data/what_to_buy", table=table, **given)
        now.list = now.campaign.publish()[THE_LIST]
        return now

    monkeypatch.chdir(tmp_path)
    return run


def survey(n=70, n_labelled=50):
    """The labelled people answered everything, and the others nothing but their name."""
    rng = np.random.default_rng(1000)
    kinds = rng.integers(3, size=n)
    answers = rng.normal(3 * np.eye(3, 4)[kinds]).round(2)
    table = pd.DataFrame(answers, columns=list("abcd")).assign(kind=np.array(["ash", "elm", "fir"])[kinds])
    table[n_labelled:] = np.nan
    return table.rename(index="P{:02d}".format).rename_axis("id")


def filled(path, name, values):
    pd.read_csv(path).assign(value=values).to_csv(name, index=False)
    return name


@pytest.mark.parametrize("change", ["insert", "sort"])
def test_blank_rows_without_an_identifier_are_known_by_their_names(run, change):
    table = survey().assign(name=[f"Person {n}" for n in range(70)])
    given = {"segments": "kind", "identifier": "none", "ignore": "name"}
    table.to_csv("table.csv", index=False)
    first = run(budget=30, **given)
    blank = table[50:][::-1] if change == "sort" else pd.concat([table[-1:].assign(name="Late"), table[50:]])
    pd.concat([table[:50], blank]).to_csv("table.csv", index=False)
    with pytest.raises(ValueError, match=r"row 52 had person 50 for 'name") as stop:
        run(answers=filled(first.list, "one.csv", 1.5))
    # A code that accepts this order of the names accepts no other.
    code = re.search('`accept_table` to "(.*?)"', str(stop.value))[1]
    pd.concat([table[:50], blank.sample(frac=1, random_state=0)]).to_csv("table.csv", index=False)
    with pytest.raises(ValueError, match="not as the campaign"):
        run(answers="one.csv", accept_table=code)


def test_with_segments_a_typo_keeps_the_round_and_the_list_and_a_given_segment_ends_its_lines(run):
    table = survey()
    table.to_csv("table.csv")
    first = run(segments="kind", budget=60)
    values = np.random.default_rng(0).normal(size=len(first.campaign.lines)).round(2)
    second = run(answers=filled(first.list, "one.csv", values))
    values[0] = 4
    mended = run(answers=filled(first.list, "one.csv", values))
    assert "Corrected" in mended.campaign.remarks[0].text
    assert (mended.campaign.round, mended.campaign.lines) == (2, second.campaign.lines)

    row = second.campaign.lines[0].row
    table.loc[row, "kind"] = "elm"
    table.iloc[0, 0] += 1
    table.to_csv("table.csv")
    now = run()
    assert now.campaign.lines == [line for line in second.campaign.lines if line.row != row]
    assert now.rows.loc[row, ["cluster", "confidence"]].tolist() == ["elm", 1]

    # Nor is a line carried into the next round for a row that has its segment by then.
    table.loc[now.campaign.lines[-1].row, "kind"] = "ash"
    table.to_csv("table.csv")
    third = run(answers=filled(now.list, "two.csv", [1] + [None] * (len(now.campaign.lines) - 1)))
    assert third.campaign.round == 3
    assert table["kind"][[line.row for line in third.campaign.lines]].isna().all()


@pytest.mark.parametrize("given", [{"segments": "kind"}, {"ignore": "kind", "n_clusters": 3}])
def test_labels_that_another_model_gave_stand_until_something_is_new(run, given):
    table = survey()
    table.iloc[50:, 0] = np.linspace(-1, 4, 20).round(2)
    table.to_csv("table.csv")
    first = run(budget=12, **given)
    path = first.campaign.folder / "account.json"
    stored = json.loads(path.read_text())
    labels = stored["rounds"][-1]["labels"]
    labels["P50"], labels["P69"] = labels["P69"], labels["P50"]
    assert labels["P50"] != labels["P69"]
    path.write_text(json.dumps(stored))

    table[::-1].to_csv("table.csv")
    for again in run(answers=first.list), run(budget=15):
        assert again.rows["cluster"].to_dict() == labels and again.rows.at["P69", "confidence"] < 0.5
    moved = run(answers=filled(first.list, "one.csv", 0.5))
    assert moved.rows.at["P69", "cluster"] == first.rows.at["P69", "cluster"]


def test_a_repeated_run_writes_the_same_files_and_new_rows_keep_their_described_columns(run):
    table = survey(n_labelled=70)
    table.iloc[::3, 1] = np.nan
    table[:55].to_csv("table.csv")
    table[55:].assign(a=table["a"] + 500).to_csv("next.csv")
    given = {"describe": "kind", "n_clusters": 3, "new": "next.csv", "budget": 5}
    first = run(**given)
    assert first.rows["confidence"].equals(first.buyer.confidence_.round(4))
    assert run(**given).campaign.results == first.campaign.results
    assert (
        pd.read_csv(first.list.with_name("new_clusters.csv"))["kind"].tolist() == table["kind"][55:].tolist()
    )
    assert sum("'a'" in notice for notice in first.campaign.notices) == 1
