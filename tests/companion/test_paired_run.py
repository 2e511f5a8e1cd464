import traceback
from dataclasses import replace

import numpy as np
import pytest
from pandas.testing import assert_frame_equal
from sklearn.cluster import AgglomerativeClustering
from sklearn.impute import SimpleImputer
from sklearn.metrics import adjusted_rand_score

from afa_lib.companion.acquisition_paper import Problem, draw, problems, race

IRIS, WINE = problems(["iris", "wine"])


def short_race(tables, policies, **rules):
    return race(tables, policies, 2, **{"n_jobs": 1, "budget": 90, "n_rounds": 3} | rules)


class Counting:
    """Buys another column each time that it is asked."""

    calls = 0

    def gains(self, state, cells, rng):
        self.calls += 1
        assert self.calls == state.round
        return cells.columns == self.calls

    __call__ = gains


@pytest.mark.parametrize("entered", [lambda it: it, lambda it: it.gains, lambda it: it.__call__])
def test_each_run_gets_a_fresh_copy_of_a_policy_with_state(entered):
    policy = Counting()
    alone = short_race([IRIS], {"mine": entered(policy)})
    second = short_race([WINE, IRIS], {"mine": entered(policy)}).query("dataset == 'iris'")
    assert_frame_equal(alone, second.reset_index(drop=True))
    assert policy.calls == 0


@pytest.mark.parametrize("rows_per_run", [None, 300])
def test_the_rows_of_a_small_table_are_shuffled_with_their_classes(rows_per_run):
    first, second = (draw(replace(IRIS, rows_per_run=rows_per_run), 0, run) for run in range(2))
    assert sorted(first.table.index) == list(range(150))
    assert first.table.index.tolist() != second.table.index.tolist()
    assert len(set(first.classes[:50])) == 3
    assert first.classes.tolist() == IRIS.classes[first.table.index].tolist()


@pytest.mark.parametrize(
    ("rules", "expected"),
    [
        ({}, {(1, 90, 30), (2, 90, 30), (3, 90, 30)}),
        ({"n_rounds": None, "batch_size": 50}, {(1, 90, 90), (2, 90, 40)}),
        ({"costs": 45}, {(2, 90, 60), (3, 90, 45)}),  # the first round can afford nothing
    ],
)
def test_a_policy_is_told_the_round_and_the_total_budget(rules, expected):
    seen = []

    def spy(state, cells, rng):
        seen.append((state.round, state.total_budget, state.budget_left))
        return np.ones(len(cells.rows))

    short_race([IRIS], [spy], **rules)
    assert set(seen[1:]) == expected  # the first call only tries the policy out


def test_a_failing_policy_keeps_its_traceback():
    def faulty(state, cells, rng):
        return state.no_such_thing

    with pytest.raises(ValueError, match="'faulty' failed on iris") as caught:
        short_race([IRIS], [faulty])
    assert "return state.no_such_thing" in "".join(traceback.format_exception(caught.value))


def test_a_problem_brings_its_prices_and_they_follow_their_cells():
    seen = []

    def spy(state, cells, rng):
        seen.append(state.costs)
        return np.ones(len(cells.rows))

    # Each cell costs its own value, which shows where its price went.
    priced = replace(WINE, costs=WINE.X.to_numpy(), rows_per_run=40, columns_per_run=5)
    short_race([priced], [spy])
    np.testing.assert_array_equal(seen[0], draw(priced, 0, 0).table)
    assert short_race([priced], ["random"], costs=2).bought.max() == 45


def test_the_complete_table_and_the_agreement_with_it_equal_scikit_learn():
    ward = AgglomerativeClustering(3)
    drawn = draw(IRIS, 0, 0)
    complete = ward.fit_predict(drawn.complete)
    first = ward.fit_predict(SimpleImputer().fit_transform(drawn.start))
    run = short_race([IRIS], ["random"], clusterer=ward, budget="100%").query("run == 0")
    assert run["complete ARI"].tolist() == pytest.approx([adjusted_rand_score(drawn.classes, complete)] * 4)
    assert run.agreement.iloc[[0, -1]].tolist() == pytest.approx([adjusted_rand_score(complete, first), 1])


def test_a_table_without_classes_gets_the_same_agreement():
    without = short_race([replace(IRIS, classes=None, n_clusters=3)], ["eu"])
    assert_frame_equal(without, short_race([IRIS], ["eu"]).drop(columns=["F", "ARI", "NMI", "complete ARI"]))
    with pytest.raises(ValueError, match="needs classes, or n_clusters"):
        short_race([Problem("bare", IRIS.X)], ["eu"])
