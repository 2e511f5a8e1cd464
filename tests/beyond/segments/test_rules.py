import pickle
import re
import sqlite3
from contextlib import closing

import duckdb
import numpy as np
import pandas as pd
import pytest

from afa_lib import Log
from afa_lib.beyond.segments.estimator import UtilityClustering

SHOPS = ["O'Neill", 'the "best"', "NULL", "back\\slash; --", "Иванов", "select"]
SCALE = ["never", "seldom", "often", "always"]


def call_if(yes, stake=1.0):
    return pd.DataFrame({"don't": 0.0, 'say "hi"': np.where(yes, stake, -1.0)})


def rules(X, payoff, k=5, **options):
    return UtilityClustering(k, method="rules", random_state=0, **options).fit(X, payoff)


def customers(n_rows, seed=0, gaps=0.0):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "order": rng.integers(18, 80, n_rows).astype(float),
            'my "spend"': rng.lognormal(3, 1, n_rows).round(1),
            "group by": rng.choice(SHOPS, n_rows),
            "it's": pd.array(rng.random(n_rows) < 0.5, "boolean"),
            "visits": pd.Categorical(rng.choice(SCALE, n_rows), SCALE, ordered=True),
            "code": rng.integers(1, 5, n_rows).astype(float),
        }
    )
    return table.mask(rng.random(table.shape) < gaps)


def in_sqlite(sql, name, table):
    with closing(sqlite3.connect(":memory:")) as database:
        table.to_sql(name, database, index=False)
        return pd.read_sql(sql, database)


def in_duckdb(sql, name, table):
    with duckdb.connect() as database:
        return database.register(name, table).sql(sql).df()


TRUTHS = {
    "numbers": lambda X: X.order.between(30, 50) | (X['my "spend"'] > 60.05),
    "categories": lambda X: X["group by"].isin(SHOPS[::2]) & X["it's"].fillna(False),
    "other categories": lambda X: X["group by"].isin(SHOPS[1::2]) | X.code.isin([1, 3]),
    "ordered": lambda X: (X.visits >= "often") & (X.order > 40),
    "gaps": lambda X: X.order.isna() | X["group by"].isna() | (X.visits == "never"),
}


@pytest.mark.parametrize("gaps", [0.0, 0.15])
@pytest.mark.parametrize("truth", TRUTHS.values(), ids=TRUTHS)
def test_the_rules_are_found_and_sql_gives_every_row_the_same_segment(truth, gaps):
    X, new = customers(900, gaps=gaps), customers(400, seed=1, gaps=gaps)
    model = rules(X, call_if(truth(X)), categorical=["code"])
    assert model.score(new, call_if(truth(new))) > 0.95
    new = customers(1500, seed=2, gaps=0.3)
    new.loc[:40, "group by"], new.loc[30:70, "code"] = "a new shop", 9
    for run in (in_sqlite, in_duckdb):
        found = run(model.to_sql('from "here"'), 'from "here"', new)
        assert found.columns.tolist() == ["segment", "action", *new.columns]
        assert found.segment.tolist() == model.predict(new).tolist()
        assert found.action.tolist() == model.decide(new).tolist()


def test_values_on_a_cut_fall_on_the_same_side_in_single_precision():
    X = pd.DataFrame({"x": np.tile([0.27, 0.33], 30) + np.arange(60) * 1e-5})
    model = rules(X, call_if(X.x > 0.3))
    assert model.rules_ == ["x <= 0.3 or missing", "x > 0.3"]
    for dtype in (np.float32, float):
        new = pd.DataFrame({"x": np.array([0.3, 0.29, 0.31], dtype)})
        for run in (in_sqlite, in_duckdb):
            assert run(model.to_sql("t"), "t", new).action.tolist() == model.decide(new).tolist()


def test_each_rule_in_words_picks_out_its_segment():
    X = customers(900, gaps=0.1).set_axis(["age", "spend", "shop", "member", "visits", "code"], axis=1)
    model = rules(X, call_if(X.age.between(30, 50) & X.shop.isin(SHOPS[:2]) | X.spend.isna()), k=6)
    assert len(model.rules_) > 3
    for segment, rule in enumerate(model.rules_):
        rule = rule.replace(" or unseen", "")
        query = re.sub(r"(\w+) is missing", r"\1.isna()", re.sub(r"(\w+) is known", r"\1.notna()", rule))
        query = re.sub(r"(age|spend|shop)((?:(?! and ).)*?) or missing", r"\1\2 or \1.isna()", query)
        assert X.eval(query.replace(" = ", " == "), engine="python").tolist() == list(
            model.labels_ == segment
        )


def test_rules_are_short_and_in_the_users_units():
    X = customers(900).assign(flag=np.arange(900) % 2)
    model = rules(X, call_if((X.order > 40) & (X.flag == 1)))
    assert len(model.rules_) == 3
    assert set(model.rules_[model.actions_.tolist().index('say "hi"')].split(" and ")) == {
        "(order > 40 or missing)",
        "(flag = 1 or missing)",
    }
    assert pickle.loads(pickle.dumps(model)).to_sql("t") == model.to_sql("t")


def test_a_cut_lies_where_the_best_action_changes_and_not_where_payoffs_differ_most():
    X = pd.DataFrame({"x": np.arange(1000.0)})
    assert rules(X, pd.DataFrame({"skip": 0.0, "call": X.x - 899.5})).rules_ == [
        "x <= 899 or missing",
        "x > 899",
    ]


@pytest.mark.parametrize(("stake", "action"), [(20, 'say "hi"'), (1, "don't")])
def test_a_gap_never_seen_takes_the_branch_that_pays_better(stake, action):
    X = customers(600)
    assert set(rules(X, call_if(X.order > 65, stake)).decide(X.assign(order=np.nan))) == {action}


def test_auto_chooses_rules_for_thresholds_and_prototypes_for_a_slant():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(1500, 6)), columns=list("abcdef"))
    model = UtilityClustering(random_state=0).fit(X, boxed := call_if((X.a > 0) & (X.b > 0) | (X.c > 1)))
    assert model.method_ == "rules" and (model.labels_ == rules(X, boxed).labels_).all()
    assert all(rule.endswith(" (estimated where missing)") for rule in model.rules_)
    with pytest.raises(ValueError, match='how method="auto" decides a row with gaps'):
        model.to_sql("t")
    model.fit(X, call_if(X.a + X.b + X.c > 0))
    assert "prototypes" in model.method_ and not hasattr(model, "rules_")
    with pytest.raises(ValueError, match=r"cannot express segments from .*prototypes"):
        model.to_sql("t")


def test_noise_gets_one_rule_for_all():
    X = customers(300)
    model = rules(X, call_if(np.random.default_rng(5).random(300) < 0.4))
    assert model.rules_ == ["all rows"]
    assert set(in_sqlite(model.to_sql("t"), "t", X).action) == {"don't"}


def test_what_sql_cannot_express_is_refused_by_name():
    X = customers(300)
    payoff = call_if(X.order > 40)
    days = pd.Categorical(pd.to_datetime(np.where(X.order > 40, "2020-01-01", "2021-01-01")))
    refused = {
        "cannot express limits": rules(X, payoff, limits={'say "hi"': 0.1}),
        "two columns 'action'": rules(X.rename(columns={"code": "Action"}), payoff),
        "differs in case": rules(X.rename(columns={"code": "ORDER"}), payoff),
        "'order' holds numbers as text": rules(X.astype({"order": str}), payoff),
        "category of 'order' Timestamp": rules(X.assign(order=days), payoff),
        "both text and numbers": rules(X, payoff.set_axis([0, "call"], axis=1)),
    }
    for message, model in refused.items():
        with pytest.raises(ValueError, match=message):
            model.to_sql("t")
    sql = refused["two columns 'action'"].to_sql(("main", "t"), action="offer")
    assert in_sqlite(sql, "t", X).columns[1] == "offer"
    with pytest.raises(pd.errors.DatabaseError, match="no such column"):
        in_sqlite(sql, "t", X.drop(columns="order"))


def test_under_a_limit_those_who_meet_the_rule_and_gain_most_get_the_action():
    X = customers(1500)
    payoff = pd.DataFrame({"skip": 0.0, "call": X.order - 10})
    model = rules(X, payoff, limits={"call": 0.2})
    assert (model.decide(X) == "call").sum() == 300
    assert model.score(X, payoff) > 0.99
    assert model.rules_ == ["all rows, best first while there is room", "rows that a limit turns away"]


def test_rows_that_a_limit_turns_away_are_not_said_to_join_a_segment_with_the_same_action():
    X = pd.DataFrame({"age": np.arange(600) % 60})
    payoff = pd.DataFrame({"skip": 0.0, "call": np.where(X.age.between(20, 39), -5, 5)})
    model = rules(X, payoff, k=3, limits={"call": 0.2})
    takes_others = ["turns away" in rule for rule in model.rules_]
    assert len(takes_others) == 3 and takes_others == list(model.actions_ == "skip")


@pytest.mark.parametrize("limit", [0.1, 90, 0.45])
def test_the_printed_rules_under_a_limit_are_true_of_the_segments(limit):
    X = customers(1200).set_axis(["age", "spend", "shop", "member", "visits", "code"], axis=1)
    gain = np.where(X.age <= 39, 4 + 0.2 * X.code, -2)
    model = rules(X, pd.DataFrame({"none": 0.0, "coupon": gain}), k=2, limits={"coupon": limit})
    scarce = model.actions_.tolist().index("coupon")
    condition = model.rules_[scarce].removesuffix(", best first while there is room")
    assert model.rules_[1 - scarce].endswith(", and rows that a limit turns away")
    for rows in X, X[X.age > 35]:
        meets = rows.eval(condition.removesuffix(" or missing"), engine="python").to_numpy()
        given = model.predict(rows) == scarce
        assert not given[~meets].any()
        assert given.sum() == min(meets.sum(), limit if limit > 1 else int(limit * len(rows)))
        lead = model.expected_payoff(rows)["coupon"].to_numpy()
        assert lead[given].min() >= lead[meets & ~given].max(initial=-np.inf) - 1e-6


def test_rows_turned_away_from_one_scarce_action_get_the_next():
    X = customers(600)
    model = rules(
        X, pd.DataFrame({"none": 0.0, "silver": 1.0, "gold": 2.0}, X.index), limits={"gold": 60, "silver": 90}
    )
    assert pd.Series(model.decide(X)).value_counts().to_dict() == {"none": 450, "silver": 90, "gold": 60}


@pytest.mark.parametrize("stake", [0.5, 20])
def test_a_rule_says_whether_it_takes_blanks_and_unseen_categories(stake):
    X = pd.DataFrame({"channel": ["Web", "Phone", "Store"] * 100, "idle": np.arange(300)})
    model = rules(X, call_if(X.channel == "Web", stake))
    new = pd.DataFrame({"channel": ["Web", None, "App"], "idle": 100})
    web, blank, unseen = (model.rules_[segment] for segment in model.predict(new))
    assert web == ("channel = 'Web' or missing or unseen" if stake > 1 else "channel = 'Web'")
    assert blank == unseen and blank.endswith("or missing or unseen")
    assert in_sqlite(model.to_sql("t"), "t", new).segment.tolist() == model.predict(new).tolist()


@pytest.mark.parametrize("run", [in_sqlite, in_duckdb])
def test_sql_cleans_the_raw_columns_as_it_is_told(run):
    rng = np.random.default_rng(0)
    raw = pd.DataFrame(
        {
            "tier": rng.choice(["Gold", "gold ", "Basic", "basic"], 1200),
            "age": rng.choice([20, 30, 50, 60, 999], 1200),
            "rate": [f"{number}%" for number in rng.integers(30, size=1200)],
            "member": rng.choice(["True", "False"], 1200),
        }
    )
    X = raw.assign(
        tier=raw.tier.str.strip().str.lower(),
        age=raw.age.replace(999, np.nan),
        rate=raw.rate.str.rstrip("%").astype(float) / 100,
        member=raw.member == "True",
    )
    model = rules(X, call_if((X.tier == "gold") & (X.age > 40) | (X.rate > 0.12) & X.member), k=8)
    cleaning = {
        "tier": 'LOWER(TRIM(t."tier"))',
        "age": 'NULLIF(t."age", 999)',
        "rate": """CAST(REPLACE(t."rate", '%', '') AS DOUBLE) / 100""",
        "member": """t."member" = 'True'""",
    }
    assert model.rule_columns_ == list(cleaning)
    assert run(model.to_sql("raw", cleaning=cleaning), "raw", raw).action.tolist() == model.decide(X).tolist()
    with pytest.raises(ValueError, match="cleaning names 'Age'"):
        model.to_sql("raw", cleaning={"Age": "1"})


@pytest.mark.parametrize("run", [in_sqlite, in_duckdb])
def test_select_action_gives_the_decided_action_and_not_the_logged_one(run):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.normal(size=600), "action": rng.choice(["mail", "none"], 600)})
    table["sales"] = (table.action == "mail") * np.sign(table.x) + rng.normal(0, 0.5, 600)
    model = rules(table, Log(table, "action", "sales"))
    found = run(f"SELECT action FROM ({model.to_sql('past')}) decided", "past", table)
    assert found.action.tolist() == model.decide(table).tolist() != table.action.tolist()
