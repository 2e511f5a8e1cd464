"""The list to work from; and that what is printed, written and exported is one decision."""

import csv
import html
import re
import sqlite3
from contextlib import closing
from pathlib import Path

import duckdb
import numpy as np
import openpyxl
import pandas as pd
import pytest

from afa_lib import UtilityClustering
from afa_lib.your_data.decide import decisions
from afa_lib.your_data.decide.wording import conclusion

FOLDER = Path("out/your_data/segments")
TERMS = {"outcome": "left", "payoffs": "payoffs.csv", "method": "rules", "n_clusters": 2}


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("payoffs.csv").write_text("action,1,0,cost\ncall,30,0,5\nleave alone,0,0,0\n")


def customers(n=200, seed=0):
    """Those under 40 leave. Calling everyone earns more than calling nobody."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"id": [f"{seed}{row:04d}" for row in range(n)], "age": rng.integers(18, 70, n)})
    return table.assign(bill=rng.normal(50, 9, n).round(1), left=(table["age"] < 40).astype(int))


def decide(past, new=None, separator=",", **options):
    past.to_csv("past.csv", index=False, sep=separator)
    if new is not None:
        new.to_csv("new.csv", index=False, sep=separator)
        options = {"new": "new.csv"} | options
    now = decisions.run_round(FOLDER.absolute(), table="past.csv", **TERMS | options)
    now.campaign.publish()
    return now


def written(name):
    return pd.read_csv(FOLDER / name, sep=None, engine="python", dtype=str, encoding="utf-8-sig")


def test_the_list_has_the_rows_to_call_best_first_with_the_users_own_cells():
    new = customers(60, seed=1).drop(columns="left").rename(columns={"age": "AGE"})
    new = new.assign(name=[f"=Ann {row}" for row in range(60)], phone=[f"0170{row:05d}" for row in range(60)])
    now = decide(customers(), new.assign(action="wrote"))
    listed, young = written("action_list.csv"), new[new["AGE"] < 40]
    assert listed.columns[5:].tolist() == [*new.columns, "action (yours)"]
    assert sorted(listed["phone"]) == young["phone"].tolist() and set(listed["action"]) == {"call"}
    assert listed["name"].str.startswith("'=Ann").all()
    assert listed["expected gain"].astype(float).is_monotonic_decreasing
    assert now.plan.cost == 5 * len(young) and now.plan.gain.low < 25 * len(young) < now.plan.gain.high
    assert now.plan.curve.index[[0, -1]].tolist() == [0, len(young)]
    sheet = list(openpyxl.load_workbook(FOLDER / "action_list.xlsx").active.values)
    assert sheet[1][6:10:3] == (int(listed["AGE"][0]), listed["phone"][0])
    text = conclusion(now)
    assert f"{len(young)} of the 60 rows" in text and "*leave alone* was taken" in text


def test_the_usual_action_can_be_named_and_an_edited_list_is_not_the_one_reported():
    decide(customers())
    (FOLDER / "action_list.csv").write_text("my notes")
    now = decide(customers(), usual_action="Call")
    old = (customers()["age"] >= 40).sum()
    assert set(now.plan.listed["action"]) == {"leave alone"} and now.plan.cost == -5 * old
    assert "`action_list (2).csv`" in conclusion(now) and len(written("action_list (2).csv")) == old
    with pytest.raises(ValueError, match="`usual_action` has 'visit'"):
        decide(customers(), usual_action="visit")


def test_labels_stay_as_they_are_written_and_numbers_as_they_were_read():
    new = pd.DataFrame({"id": ["1.1", "1.10"], "age": 20, "bill": "51,234", "flat": ["2.1", "2.10"]})
    decide(customers(), new.assign(rooms="3-4"), decimal=",", ignore="bill", identifier="id")
    header, *lines = openpyxl.load_workbook(FOLDER / "action_list.xlsx").active.values
    sheet = pd.DataFrame(lines, columns=header)
    assert sheet[["id", "flat", "rooms"]].values.tolist() == [["1.1", "2.1", "3-4"], ["1.10", "2.10", "3-4"]]
    decide(customers().round().astype({"bill": int}), new, decimal=",", identifier="id")
    assert written("action_list.csv")["bill"].str.replace(",", ".").astype(float).tolist() == [51.234] * 2


def test_a_long_file_keeps_the_names_beside_its_values():
    table = customers().assign(name=[f"Ann {row}" for row in range(200)])
    now = decide(table.melt(["id", "name", "left"]), long="id,variable,value")
    assert set(written("action_list.csv")["name"]) == set(table["name"][table["left"] == 1])
    assert "the file has one for each value" in now.campaign.notices[-1]


def test_a_bought_value_is_on_the_list():
    new = customers(20, seed=1).drop(columns="left").assign(age=np.nan)
    decide(customers(), new, costs="age=0.1,*=99", method="")
    written("shopping_list_1.csv").assign(value=21).to_csv("filled.csv", index=False)
    decide(customers(), new, answers="filled.csv", method="")
    assert written("action_list.csv")["age"].tolist() == ["21"] * 20


def test_the_gain_is_not_promised_for_rows_of_which_nothing_is_known():
    now = decide(customers(), customers(100, seed=1).assign(age=np.nan, bill=np.nan), method="")
    for_all = 100 * (30 * customers()["left"].mean() - 5)
    assert len(now.plan.listed) == 100 and now.plan.gain.value == pytest.approx(for_all, rel=0.15)
    assert now.plan.gain.low < for_all < now.plan.gain.high
    luck = 10 * 30 * customers()["left"].std()  # the standard deviation of what 100 such rows earn
    assert now.plan.gain.high - now.plan.gain.value > 1.9 * luck


@pytest.mark.parametrize("method", ["rules", "prototypes"])
def test_confidence_is_the_share_of_rows_that_keep_their_action(method):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(2000, 4)) + rng.normal(size=(2000, 1))).add_prefix("x")
    payoff = pd.DataFrame({"call": table["x0"] + table["x1"] - 0.5, "wait": 0.0})
    model = UtilityClustering(3, method=method, random_state=0).fit(table[:500], payoff[:500])
    with_gaps = table[500:].mask(rng.random((1500, 4)) < 0.5)
    claimed = pd.Series(model.confidence(with_gaps))
    kept = pd.Series(model.decide(with_gaps) == model.decide(table[500:]))
    bands = pd.cut(claimed, [-1, 0.7, 0.9, 2])
    assert claimed.groupby(bands).mean().tolist() == pytest.approx(
        kept.groupby(bands).mean().tolist(), abs=0.08
    )
    with pytest.raises(ValueError, match="no confidence"):
        model.set_params(limits={"call": 0.1}).fit(table[:100], payoff[:100]).confidence(with_gaps)


def test_printed_rules_select_the_written_segments():
    table = customers(400)
    table["left"] = ((table["age"] < 40) & (table["bill"] > 45) | (table["age"] > 62)).astype(int)
    now = decide(table, n_clusters=5)
    printed = re.findall(r"for (\d+) rows of segment (\d): (.*)\.", conclusion(now))
    segments = written("segments.csv").set_index("id")["segment"]
    assert len(printed) == 2
    for count, segment, rule in printed:
        meeting = table.query(html.unescape(rule).replace(" or missing", ""))["id"]
        assert meeting.tolist() == segments.index[segments == segment].tolist() and len(meeting) == int(count)


@pytest.mark.parametrize(("limit", "stated"), [("10%", "the best 10% of the rows"), ("20", "the best 20 of")])
def test_a_cap_is_stated_and_kept(limit, stated):
    now = decide(customers(), limits=f"call={limit}")
    assert (
        len(written("action_list.csv")) == 20 and (written("action_list.csv")["age"].astype(int) < 40).all()
    )
    assert stated in conclusion(now) and "while there is room" in conclusion(now)
    assert "No SQL was written: under `limits`" in now.campaign.notices[-1]


def selections(file, separator):
    """The query's actions, on a file loaded as text and with guessed types, in SQLite and in DuckDB."""
    query = f"SELECT action FROM ({(FOLDER / 'segments.sql').read_text('utf-8')})"
    with Path(file).open(encoding="utf-8", newline="") as lines:
        names, *rows = csv.reader(lines, delimiter=separator)
    for frame in pd.DataFrame(rows, columns=names), pd.read_csv(file, sep=separator):
        with closing(sqlite3.connect(":memory:")) as database:
            frame.to_sql(Path(file).stem, database)
            yield [action for (action,) in database.execute(query)]
    for as_text in True, False:
        with duckdb.connect() as database:
            source = f"read_csv('{file}', sep='{separator}', all_varchar={as_text})"
            database.execute(f"CREATE TABLE {Path(file).stem} AS SELECT * FROM {source}")
            yield [action for (action,) in database.execute(query).fetchall()]


@pytest.mark.parametrize(
    ("leavers", "stayers", "options"),
    [
        (["Gold", "gold", " GOLD", "Grün", "GRÜN"], ["Basic", "basic  plus", "n/a", ""], {}),
        (["61", "75", "90"], ["5", "20", "999", "999", "NA", ""], {"missing": "999"}),
        (["5", "20", "-3"], ["61", "75", "", "?"], {}),
        (["12%", "30 %", "100%"], ["2%", "9.5%", "0", ""], {}),
        (["$1,200.50", "$2,000"], ["$90", "800.10"], {}),
        (["1.200,50", "2,75"], ["2,25", "0,5", "-"], {"separator": ";"}),
        (["True"], ["False", ""], {}),
        (["yes", "Yes"], ["no"], {}),
        (["AA", "Aa"], ["aa"], {}),
        (["07", "3"], ["12", "5", ""], {"categorical": "x"}),
        (["high", "Medium"], ["low", "LOW", ""], {"order": "low,medium,high"}),
    ],
)
def test_the_sql_gives_the_written_actions_on_the_raw_file(leavers, stayers, options):
    table = customers(120)[["id", "left"]].assign(action="logged")
    cells = np.where(table["left"], np.resize(leavers, 120), np.resize(stayers, 120))
    decide(table.assign(x=cells), ignore="action", **options)
    actions = written("segments.csv")["action"].tolist()
    assert actions == table["left"].map({1: "call", 0: "leave alone"}).tolist()
    assert list(selections("past.csv", options.get("separator", ","))) == [actions] * 4


def test_the_sql_is_for_the_new_file_as_that_is_spelt():
    past = customers().assign(plan=lambda table: np.where(table["left"], "Gold", "Basic")).drop(columns="age")
    decide(past, pd.DataFrame({"PLAN": ["gold", "BASIC", "tin", "Gold"], "bill": 50}))
    actions = written("new_segments.csv")["action"].tolist()
    assert actions[:2] == ["call", "leave alone"] and list(selections("new.csv", ",")) == [actions] * 4


@pytest.mark.parametrize("cell", ["<5", "12*", "(3)"])
def test_a_column_that_sql_would_misread_is_refused_by_name(cell):
    now = decide(customers().assign(age=lambda table: table["age"].astype(str).replace("18", cell)))
    assert "cannot read the column 'age'" in now.campaign.notices[-1]
    assert not (FOLDER / "segments.sql").exists()
