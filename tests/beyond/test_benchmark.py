from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.cluster import KMeans
from sklearn.datasets import make_blobs

from afa_lib.beyond import benchmark as rules
from afa_lib.beyond.benchmark import BOARDS, KEYS, SCENARIOS, SUITE, benchmark, measure, suite_problems
from afa_lib.beyond.leaderboard import against_rivals, leaderboard
from afa_lib.companion.acquisition_paper import Contender, Problem

SAMPLE = list(zip(["iris", "wine", "penguins", "pulses", "students"], SCENARIOS, strict=True))
BLOBS = Problem("blobs", *make_blobs(60, 4, random_state=0))


def tie_breaker(state, cells, rng):
    first, second = state.distances[cells.rows].argsort(axis=1)[:, :2].T
    return state.separations[first, second, cells.columns]


@pytest.fixture
def few_rivals(monkeypatch):
    monkeypatch.setitem(BOARDS, "k-means", {"random": "random", "eu": "eu"})


def test_the_baselines_hold_every_run_of_every_table_once():
    stored = benchmark()
    assert set(stored.table) == set(SUITE) and not stored.duplicated(KEYS).any()
    assert len(stored) == len(SCENARIOS) * len(SUITE) * rules.N_RUNS * sum(map(len, BOARDS.values()))
    assert stored.notna().all(axis=None) and set(stored.rules) == {rules.RULES_VERSION}


@pytest.mark.parametrize("clusterer", BOARDS)
@pytest.mark.parametrize(("table", "scenario"), SAMPLE)
def test_the_baselines_are_what_the_code_gives_today(table, scenario, clusterer):
    fresh = measure(BOARDS[clusterer], suite_problems([table]), clusterer, [scenario], n_jobs=1).set_index(
        KEYS
    )
    stored = benchmark(tables=[table]).set_index(KEYS).loc[fresh.index]
    pd.testing.assert_frame_equal(fresh, stored, obj="The baselines are stale: run `make baselines`. They")


def test_a_new_policy_is_paired_with_stored_runs_and_no_other_is_run(monkeypatch):
    raced = []
    monkeypatch.setattr(rules, "race", lambda *a, race=rules.race, **k: raced.extend(a[1]) or race(*a, **k))
    results = benchmark({"mine": tie_breaker, "a copy": "eddi-style"}, ["iris"], "k-means", n_jobs=1)
    assert set(raced) == {"mine", "a copy"}
    assert results.groupby(KEYS[:-1])["ARI 0"].nunique().eq(1).all()
    same = against_rivals(results, "a copy").loc["k-means", "eddi-style"]
    assert same[["lead", "low", "high"]].tolist() == [0, 0, 0]


def test_a_policy_with_state_scores_the_same_whatever_else_is_on_the_list():
    class Restless:
        calls = 0

        def gains(self, state, cells, rng):
            self.calls += 1
            return (cells.columns + self.calls) % 3

    alone, both = (
        benchmark({"mine": Restless()}, tables, "k-means", n_jobs=1).set_index(KEYS)
        for tables in (["iris"], ["wine", "iris"])
    )
    pd.testing.assert_frame_equal(alone, both.loc[alone.index])


def test_a_new_table_gets_the_built_in_policies(few_rivals):
    board = leaderboard(benchmark({"mine": tie_breaker}, [BLOBS], "k-means", n_jobs=1)).loc["k-means"]
    assert set(board.index) == {"random", "eu", "mine", "complete table"} and board.ARI.min() > 50


def test_a_table_without_classes_is_scored_by_agreement(few_rivals):
    results = benchmark(None, [replace(BLOBS, classes=None, n_clusters=3)], "k-means", n_jobs=1)
    assert leaderboard(results, "agreement").agreement.between(50, 100).all()
    with pytest.raises(ValueError, match=r"without classes has no ARI.*agreement"):
        leaderboard(results)


def test_real_prices_hold_in_every_scenario():
    seen = set()

    def spy(state, cells, rng):
        seen.add(tuple(state.costs[0]))
        return cells.columns

    measure({"spy": spy}, [replace(BLOBS, costs=[1, 2, 3, 4])], "k-means", n_jobs=1)
    assert seen == {(1, 2, 3, 4)}


@pytest.mark.parametrize("other_rule", [{"seed": 1000}, {"budget": "50%"}, {"scenarios": ["panel"]}])
def test_other_rules_are_refused(other_rule):
    with pytest.raises(TypeError, match=min(other_rule)):
        benchmark({"a copy": "eddi-style"}, "iris", **other_rule)


def test_other_seeds_cannot_be_paired_with_the_stored_runs_by_hand_either():
    other = measure({"a copy": "eddi-style"}, suite_problems(["iris"]), "k-means", seed=1000, n_jobs=1)
    with pytest.raises(ValueError, match="lacks runs"):
        leaderboard(pd.concat([other, benchmark(tables="iris", clusterers="k-means")]))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([{"mine": Contender("random", KMeans())}, "iris", "k-means"], "clusterer of its own.*`race`"),
        ([{"eu": tie_breaker}], "built-in policy"),
        ([tie_breaker], "with their names"),
        ([None, ["irs"]], "no table 'irs'"),
        ([None, ["iris", np.eye(2)]], "your own as a Problem"),
        ([None, [Problem("iris", None, None)]], "table in the suite"),
        ([None, "iris", "ward"], "'mixture', 'k-means' or both"),
    ],
)
def test_mistakes_are_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        benchmark(*arguments)
