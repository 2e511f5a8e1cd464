from itertools import product

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_blobs

from afa_lib.beyond import benchmark as rules
from afa_lib.beyond.benchmark import BUILT_IN, KEYS, ROUNDS, SCENARIOS, benchmark, measure, suite_problems
from afa_lib.beyond.labelled_tables import SUITE
from afa_lib.beyond.leaderboard import CEILING, against_rivals, budget_to_match, leaderboard
from afa_lib.companion.acquisition_paper import Problem

SAMPLE = zip(["iris", "wine", "penguins", "possums", "students"], SCENARIOS, strict=True)


def tie_breaker(state, cells, rng):
    first, second = np.argsort(state.distances[cells.rows], axis=1)[:, :2].T
    return state.separations[first, second, cells.columns]


def test_the_baselines_hold_every_run_of_every_table_once():
    stored = benchmark()
    assert set(stored.table) == set(SUITE) and not stored.duplicated(KEYS).any()
    assert len(stored) == 2 * len(SCENARIOS) * len(SUITE) * rules.N_RUNS * len(BUILT_IN)


@pytest.mark.parametrize(("table", "scenario"), list(SAMPLE))
def test_the_baselines_are_what_the_code_gives_today(table, scenario):
    fresh = measure(BUILT_IN, suite_problems([table]), scenarios=[scenario], n_jobs=1).set_index(KEYS)
    stored = benchmark(tables=[table]).set_index(KEYS).loc[fresh.index]
    pd.testing.assert_frame_equal(fresh, stored, obj="The baselines are stale: run `make baselines`. They")


def test_a_new_policy_is_paired_with_stored_runs_and_no_other_is_run(monkeypatch):
    raced = []
    monkeypatch.setattr(rules, "race", lambda *a, race=rules.race, **k: raced.extend(a[1]) or race(*a, **k))
    results = benchmark({"mine": tie_breaker, "eu again": "eu"}, ["iris"], n_jobs=1)
    assert set(raced) == {"mine", "eu again"}
    assert results.groupby(KEYS[:-1])[ROUNDS[0]].nunique().eq(1).all()
    same = against_rivals(results, "eu again").xs("eu", level="rival")
    assert same.index.tolist() == ["mixture", "k-means"] and (same[["lead", "low", "high"]] == 0).all(
        axis=None
    )


def test_a_new_table_gets_the_built_in_policies(monkeypatch):
    monkeypatch.setattr(rules, "BUILT_IN", {"random": "random", "eu": "eu"})
    blobs = Problem("blobs", *make_blobs(60, 4, random_state=0))
    board = leaderboard(benchmark({"mine": tie_breaker}, [blobs], "k-means", n_jobs=1)).loc["k-means"]
    assert set(board.index) == {"random", "eu", "mine"} and board.ARI.min() > 50


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([{"eu": tie_breaker}], "built-in policy"),
        ([tie_breaker], "with their names"),
        ([None, ["irs"]], "no table 'irs'"),
        ([None, [Problem("iris", None, None)]], "table in the suite"),
        ([None, "iris", "ward"], "'mixture', 'k-means' or both"),
    ],
)
def test_mistakes_are_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        benchmark(*arguments)


@pytest.mark.parametrize(
    ("curve", "expected"),
    [([0, 2, 6, 6, 6], 37.5), ([0, 1, 2, 3, 4], 100), ([0, 1, 2, 3, 3], np.inf), ([5, 0, 0, 0, 0], 0)],
)
def test_the_money_to_match_random_by_hand(curve, expected):
    assert budget_to_match(np.array(curve, float), np.arange(5.0)) == expected


def test_intervals_resample_tables_and_not_runs():
    """A gain that every run of one table shows, and no other table, is no lead."""
    gains = {"random": lambda table: 0, "lucky": lambda table: table == 0, "steady": lambda table: 0.02}
    gains[CEILING] = lambda table: 0.5
    lines = [
        ("k-means", "panel", table, run, policy, 0, 0, 0, 0, gain(table))
        for table, run, (policy, gain) in product(range(10), range(50), gains.items())
    ]
    results = pd.DataFrame(lines, columns=KEYS + ROUNDS).astype(dict.fromkeys(ROUNDS, float))
    board = leaderboard(results).loc["k-means"]
    assert board.gain.to_dict() == pytest.approx({CEILING: 50, "lucky": 10, "steady": 2, "random": 0})
    assert board.low["lucky"] <= 0 < board.low["steady"]
    assert board["worst tenth"][["lucky", "steady"]].tolist() == pytest.approx([0, 2])
    assert board["mean rank"].dropna().to_dict() == pytest.approx(
        {"lucky": 2.35, "steady": 1.1, "random": 2.55}
    )
