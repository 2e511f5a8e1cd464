from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from sklearn.cluster import DBSCAN, AgglomerativeClustering, KMeans
from sklearn.impute import SimpleImputer
from sklearn.metrics import adjusted_rand_score
from sklearn.mixture import GaussianMixture
from sklearn.pipeline import make_pipeline

from afa_lib import MaskedKMeans
from afa_lib.acquisition.policies import POLICIES, Policy, lowest_margin
from afa_lib.acquisition.simulation import refitting, simulate
from afa_lib.companion.acquisition_paper import Contender, Problem, Reading, draw, problems, race

[IRIS] = problems("iris")


def test_a_run_starts_as_the_paper_says():
    drawn = draw(IRIS, 0, 0)
    assert set(drawn.complete.ravel()) == set(range(10)) and drawn.n_clusters == 3
    assert (np.isfinite(drawn.start).sum(axis=1) == 1).all()


@pytest.mark.parametrize("reading", [Reading(), Reading(warm_start=False), Reading(own_units=True)])
def test_policies_are_paired_and_buy_everything(reading):
    runs = race([IRIS], ["random", "eu"], 2, reading, n_jobs=1)
    assert runs[runs.phase == 0].groupby("run").F.nunique().eq(1).all()
    assert runs.groupby(["policy", "run"])[["bought", "spent"]].last().eq([450, 600]).all().all()


def test_one_worker_or_two_give_the_same_numbers():
    one, two = (race([IRIS], ["random", "ibs-eu"], 3, n_jobs=n) for n in (1, 2))
    assert_frame_equal(one, two, check_exact=True)


def test_classes_reach_no_policy():
    shuffled = Problem("iris", IRIS.X, IRIS.classes.sample(frac=1, random_state=0), 1, 5)
    seen = []

    def spy(state, cells, rng):
        seen.append((np.isnan(state.X[cells]).all(), state.model.labels_.tobytes()))
        return state.model.labels_[cells.rows]

    for problem in IRIS, shuffled:
        race([problem], {"spy": Contender(spy, MaskedKMeans(n_init=1))}, 2, n_jobs=1)
    assert seen[: len(seen) // 2] == seen[len(seen) // 2 :] and all(hidden for hidden, _ in seen)


def test_a_function_and_a_pipeline_join_the_list_of_policies():
    def last_column(state, cells, rng):
        return cells.columns

    imputing = Contender("random", make_pipeline(SimpleImputer(), KMeans(n_init=1)))
    quick = Problem("iris", IRIS.X, IRIS.classes, known_per_row=1, batch_size=150)
    runs, again = (race([quick], [last_column, imputing], 2, n_jobs=1) for _ in range(2))
    assert runs.policy.unique().tolist() == ["last_column", "random, Pipeline"]
    assert_frame_equal(runs, again)
    with pytest.raises(ValueError, match="same name"):
        race([quick], [imputing, imputing], 2)


@pytest.mark.parametrize("n_numeric", [0, 2])
def test_a_table_with_categories_can_be_raced(n_numeric):
    rng = np.random.default_rng(0)
    classes = np.arange(90) % 3
    words = np.array(["plum", "apple", "quince"])
    table = pd.DataFrame({f"word {j}": words[(classes + j) % 3] for j in range(3)})
    table = table.assign(**{f"noise {j}": rng.normal(size=90) for j in range(n_numeric)})
    ward = Contender("random", make_pipeline(SimpleImputer(), AgglomerativeClustering()))
    policies = {"eu": "eu", "eddi-style": "eddi-style", "ibs-eu": "ibs-eu", "ward": ward}
    runs = race([Problem("fruit", table, classes, 1, 30)], policies, 2, n_jobs=1)
    ends = runs.groupby(["policy", "run"]).last()
    assert ends.bought.eq(table.size - 90).all() and ends.ARI.groupby("policy").max().eq(1).all()
    # Categories have no order, so the distances cannot depend on how their names sort.
    renamed = Problem("fruit", table.replace({"apple": "zucchini"}), classes, 1, 30)
    again = race([renamed], {"ward": ward}, 2, n_jobs=1)
    assert again.groupby("run").ARI.last().tolist() == ends.ARI["ward"].tolist()


def quick_race(policies, **rules):
    return race([IRIS], policies, 2, **{"n_jobs": 1, "batch_size": 50} | rules)


@pytest.mark.parametrize("clusterer", [KMeans(n_init=1), GaussianMixture(), AgglomerativeClustering()])
def test_a_clusterer_that_takes_no_gaps_gets_column_means(clusterer):
    runs = quick_race(["random", "eu"], clusterer=clusterer)
    assert runs[runs.phase == runs.phase.max() - 1].ARI.min() > 0.3


def test_its_first_phase_equals_scikit_learn_on_the_filled_table():
    drawn = draw(IRIS, 0, 0)
    labels = KMeans(3, random_state=drawn.seed).fit_predict(SimpleImputer().fit_transform(drawn.start))
    first = quick_race(["random"], clusterer=KMeans()).ARI[0]
    assert first == pytest.approx(adjusted_rand_score(drawn.classes, labels))


def test_noise_counts_as_a_cluster():
    assert quick_race(["random", "eddi-style"], clusterer=DBSCAN(eps=1.5)).ARI.max() > 0.3


def test_prices_mean_the_same_in_every_form():
    listed = [3, 1, 40, 7]
    by_name = dict(reversed(list(zip(IRIS.X.columns, listed, strict=True))))
    forms = (
        by_name,
        np.tile(listed, (150, 1)),
        lambda run: listed,
        lambda table, run: listed[: table.shape[1]],
    )
    expected = quick_race(["eu"], costs=listed)
    assert expected.spent.iloc[-1] == 150 * sum(listed)
    for costs in forms:
        assert_frame_equal(quick_race(["eu"], costs=costs), expected)
    assert quick_race(["eu"], costs=2.5).spent.iloc[-1] == 1500


@pytest.mark.parametrize(("budget", "cells"), [(100, 100), ("20%", 90), (0, 0)])
def test_a_budget_is_money_beyond_the_starting_cells(budget, cells):
    assert (
        quick_race(["random", "eu"], budget=budget).groupby(["policy", "run"]).bought.last().eq(cells).all()
    )


def test_rounds_share_the_money_equally_whatever_a_policy_buys():
    runs = quick_race(["random", "cheapest-first"], costs=[1, 2, 4, 8], budget=400, n_rounds=4)
    paid = runs.spent - runs.groupby(["policy", "run"]).spent.transform("first")
    assert (100 * runs.phase - paid).between(0, 7).all() and runs.phase.max() == 4


@pytest.mark.parametrize(
    ("gaps", "complete_rows", "empty_columns", "share"),
    [
        ("few known", 0, 0, 0.8),
        ("half at random", 0, 0, 0.5),
        ("panel", 60, 0, 0.35),
        ("empty columns", 0, 10, 0.5),
    ],
)
def test_the_kinds_of_gaps(gaps, complete_rows, empty_columns, share):
    problem = Problem("noise", np.random.default_rng(0).random((200, 20)), np.arange(200) % 2)
    hidden = np.isnan(draw(problem, 0, 0, gaps=gaps).start)
    assert ((~hidden).all(axis=1).sum(), hidden.all(axis=0).sum()) == (complete_rows, empty_columns)
    assert hidden.mean() == pytest.approx(share, abs=0.03)


@pytest.mark.parametrize(("alpha", "expected"), [(10, 50), (None, 450)])
def test_all_policies_get_the_same_candidates(alpha, expected, monkeypatch):
    seen = {}

    def spy(name):
        def gains(state, cells, rng):
            seen.setdefault(name, np.column_stack(cells))
            return np.ones(len(cells.rows))

        return gains

    monkeypatch.setitem(POLICIES, "eddi-style", replace(POLICIES["eddi-style"], gains=spy("eddi")))
    entered = {"eddi": "eddi-style", "mine": spy("mine"), "told": Policy(spy("told"), alpha=2)}
    quick_race(entered, reading=Reading(alpha=alpha), batch_size=5, budget=5)
    assert np.array_equal(seen["eddi"], seen["mine"]) and [len(seen["mine"]), len(seen["told"])] == [
        expected,
        10,
    ]


def test_a_plain_worth_function_is_entered_as_it_is():
    def worth(X, labels, centroids, i, j):
        return abs(centroids[labels[i], j] - np.nanmean(X[:, j]))

    def at_once(state, cells, rng):
        means = pd.DataFrame(state.X).groupby(state.labels).mean().fillna(pd.DataFrame(state.X).mean())
        return abs(means.to_numpy() - np.nanmean(state.X, axis=0))[state.labels[cells.rows], cells.columns]

    assert_frame_equal(quick_race({"mine": worth}), quick_race({"mine": at_once}))


@pytest.mark.parametrize(
    ("policy", "cause"),
    [
        (lambda state, cells, rng: state.model.nothing, "AttributeError.*nothing"),
        (lambda state, cells, rng: 1.0, r"ValueError: .*given 450, and returned an array of shape \(\)"),
        (lambda state, cells, rng: None, "ValueError: .*Is a `return` missing"),
        (lambda state, cells, rng: state.X[cells], r"ValueError: .*gave nan for row \d+, column \d"),
        (
            lambda X, labels, centroids, i, j: X[i],
            r"ValueError: .*given 1, and returned an array of shape \(4,\)",
        ),
        (lambda X, labels, centroids, i, j: None, "ValueError: .*Is a `return` missing"),
        (lambda X, labels, centroids, i, j: X[i, j], r"ValueError: .*gave nan for row \d+, column \d"),
        (lambda state: 1.0, "TypeError.*takes 1 positional"),
    ],
)
def test_a_faulty_policy_stops_the_race_by_name(policy, cause):
    with pytest.raises(ValueError, match=f"^The policy 'mine' failed on iris. {cause}"):
        quick_race({"random": "random", "mine": policy})


def test_in_own_units_no_hidden_value_reaches_a_policy():
    def first_sight(table):
        seen = []

        def spy(state, cells, rng):
            seen.append(np.concatenate([state.X.ravel(), state.distances.ravel()]))
            return np.ones(len(cells.rows))

        race([replace(IRIS, X=table)], [spy], 2, Reading(own_units=True), budget=5, n_jobs=1)
        return seen[0]

    drawn = draw(IRIS, 0, 0)
    other = drawn.table.mask(np.isnan(drawn.start), 1e6).sort_index()
    np.testing.assert_array_equal(first_sight(IRIS.X), first_sight(other))


def test_the_habits_buy_what_their_names_say_and_the_oracle_beats_random():
    drawn = draw(IRIS, 0, 0)

    def bought(name, budget):
        cluster = refitting(MaskedKMeans(3, random_state=0))
        return simulate(drawn.complete, drawn.start, POLICIES[name], cluster, 30, budget=budget).bought_in > 0

    assert set(bought("whole-rows", 60).sum(axis=1)) == {0, 3}
    assert np.count_nonzero(bought("whole-columns", 90).sum(axis=0)) == 1
    assert bought("telling-columns", 150).sum(axis=0).argmin() == 1  # sepal width says least
    ends = (
        race([IRIS], ["random", "oracle"], 10, budget="30%", n_jobs=1).groupby(["policy", "run"]).ARI.last()
    )
    assert ends["oracle"].mean() > ends["random"].mean() + 0.1


def test_each_run_can_have_a_reading_of_its_own():
    readings = [Reading(warm_start=False, batch_factor=2), Reading(one_per_row=True, margin_power=2)]
    mixed = quick_race(["ibs-eu"], reading=readings)
    for run, reading in enumerate(readings):
        alone = quick_race(["ibs-eu"], reading=reading)
        assert mixed[mixed.run == run].F.tolist() == alone[alone.run == run].F.tolist()
    with pytest.raises(ValueError, match="one for each of the 2 runs"):
        quick_race(["eu"], reading=readings[:1])


def test_a_reading_says_what_eu_objective_means():
    by_reading = quick_race(["eu-objective"], reading=Reading(eu_objective="eu-objective-printed"))
    assert_frame_equal(by_reading, quick_race({"eu-objective": "eu-objective-printed"}))


@pytest.mark.parametrize(("reading", "n_rows"), [(Reading(), 17), (Reading(one_per_row=True), 50)])
def test_ibs_offers_all_gaps_of_a_row_or_one(reading, n_rows):
    seen = []

    def spy(state, cells, rng):
        seen.append((state, cells))
        return np.ones(len(cells.rows))

    quick_race([Policy(spy, lowest_margin)], reading=reading, batch_size=5, budget=5)
    state, cells = seen[0]
    margins = np.diff(np.sort(state.distances)[:, :2]).ravel()
    assert len(set(zip(*cells, strict=True))) == 50 and len(set(cells.rows)) == n_rows
    assert margins[cells.rows].max() == pytest.approx(np.sort(margins)[n_rows - 1])
    assert len(set(cells.columns)) == 4


def test_no_row_of_iris_starts_between_equal_centroids():
    """Equal centroids once left whole columns of rows without a margin, and IBS bought for those first."""
    shares_tied = []

    def spy(state, cells, rng):
        shares_tied.append((np.diff(np.sort(state.distances)[:, :2]) < 1e-9).mean())
        return np.ones(len(cells.rows))

    race([IRIS], [spy], 20, budget=1, n_jobs=1)
    assert np.mean(shares_tied) < 0.02
