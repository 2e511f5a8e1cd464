from dataclasses import replace
from functools import partial
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_wine, make_blobs
from sklearn.metrics import adjusted_rand_score as ari

from afa_lib import Acquisition, MaskedKMeans, MaskedMixture
from afa_lib.acquisition.policies import POLICIES
from afa_lib.acquisition.simulation import hide, refitting, simulate
from afa_lib.acquisition.state import Cells, State, uniform
from afa_lib.beyond import information
from afa_lib.beyond.information import doubtful_rows, information_gains


def state_of(X, k=3, costs=1.0, **settings):
    model = MaskedMixture(k, random_state=0, **settings).fit(X)
    return State(X, model, np.zeros(X.shape[1], bool), np.isnan(X), np.broadcast_to(costs, X.shape))


def two_groups(gaps, n=400):
    """Columns whose two groups lie `gaps` standard deviations apart. The first ten rows are empty."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, len(gaps))) + np.arange(n)[:, None] % 2 * np.array(gaps)
    X[:10] = np.nan
    return pd.DataFrame(X, columns=list("abcdefgh")[: len(gaps)])


def wanted_by_row(table, n=10_000, **settings):
    return Acquisition(table, 2, random_state=0, **settings).ask(n).groupby("row")["column"].agg(list)


def test_gains_equal_the_formula_with_full_covariance_matrices():
    rng = np.random.default_rng(0)
    state = state_of(hide(load_wine().data[:, :6], 2, rng))
    cells = uniform(state, None, rng)
    gains, expected = information_gains(state, cells, rng, exploration=0), np.zeros(state.X.shape)

    def bound(p, chances, known, added):
        """Further cells lower each term by what they add to the two clusters' squared distance."""
        matrix, total = np.diag(p.noise) + p.loadings @ p.loadings.T, 0
        for a, b in combinations(range(3), 2):
            step = p.means[:, a] - p.means[:, b]
            before, after = (
                step[s] @ np.linalg.solve(matrix[np.ix_(s, s)], step[s]) for s in (known, known + added)
            )
            total += np.sqrt(chances[a] * chances[b]) * np.exp(
                (before - after) / (4 * p.scales[[a, b]].sum())
            )
        return total

    for chance, distribution in state.model.hypotheses_:
        p, posterior = distribution.parameters, distribution.posterior(state.X, np.isnan(state.X))
        for row in range(0, 178, 5):
            left = partial(
                bound, p, posterior.memberships[row], list(np.flatnonzero(~np.isnan(state.X[row])))
            )
            order = sorted(np.flatnonzero(np.isnan(state.X[row])), key=lambda j: left([j]))
            expected[row, order] -= chance * np.diff([left(order[:step]) for step in range(5)])
    checked = cells.rows % 5 == 0
    assert np.allclose(gains[checked], expected[cells][checked]) and (gains[checked] > 0.01).sum() > 30


def test_the_telling_column_comes_first_unless_it_is_dear():
    table = two_groups([0, 4, 2, 2])
    greedy = {"policy": partial(information_gains, exploration=0), "clusterer": MaskedMixture()}
    assert {cells[0] for cells in wanted_by_row(table, **greedy)} == {"b"}
    assert {
        cells[0] for cells in wanted_by_row(table, costs={"a": 1, "b": 50, "c": 1, "d": 9}, **greedy)
    } == {"c"}


def test_one_large_round_takes_several_cells_of_a_row():
    assert wanted_by_row(two_groups([1.5] * 6)).map(len).min() >= 4


@pytest.mark.parametrize("kind", ["copy", "other units", "nearly", "categories"])
def test_a_batch_never_holds_both_of_two_copies(kind):
    table = two_groups([1.5] * 6)
    if kind == "categories":
        table = table.apply(lambda column: pd.qcut(column, 4, labels=list("pqrs")))
        copies = table.apply(lambda column: column.cat.rename_categories(list("zwyx")))
    else:
        blur = 0.02 * np.random.default_rng(1).normal(size=table.shape)
        copies = {"copy": table, "other units": 32 - 1.8 * table, "nearly": table + blur}[kind]
    both = table.join(copies.rename(columns=str.upper))
    both.loc[10:40, "a"] = np.nan  # its copy is known
    wanted = wanted_by_row(both)
    assert list(wanted.index) == list(range(10))
    assert all(2 <= len(cells) == len({cell.lower() for cell in cells}) for cells in wanted)


def test_the_cheaper_of_two_copies_is_bought():
    table = two_groups([3, 1]).assign(c=lambda frame: frame.a)
    assert all(
        "c" in cells and "a" not in cells for cells in wanted_by_row(table, costs={"a": 3, "b": 1, "c": 2})
    )


def test_columns_that_agree_in_a_few_rows_are_not_taken_for_copies():
    table = two_groups([2, 2]).assign(c=lambda frame: frame.a.where(frame.index < 15))
    assert information._copies(MaskedMixture(2).fit(table)) == []
    rare = two_groups([2, 2]).assign(c=lambda frame: frame.index == 20, d=lambda frame: frame.c)
    assert information._copies(MaskedMixture(2).fit(rare)) == []


@pytest.mark.parametrize("order", ["wxyz", "zyxw"])
def test_empty_columns_are_sampled_alike_and_then_the_evidence_is_followed(order):
    complete = two_groups([1.5, 1.5, 0, 0, 3, 0], n=1010)[10:].set_axis(list("abwxyz"), axis=1)
    buyer = Acquisition(complete[["a", "b"]].assign(**dict.fromkeys(order, np.nan)), 2, random_state=0)
    wanted = buyer.ask(500)
    assert wanted["column"].value_counts().to_dict() == dict.fromkeys(order, 40)
    buyer.tell(
        wanted.assign(value=[complete.at[cell] for cell in zip(wanted.row, wanted.column, strict=True)])
    )
    assert (buyer.ask(300)["column"] == "y").mean() > 0.85


def test_empty_columns_get_their_trial_where_only_rows_cost_money():
    table = two_groups([8, 8])[10:].assign(x=np.nan, y=np.nan)
    wanted = Acquisition(table, 2, costs=0, row_fee=1, random_state=0).ask(500)
    assert wanted["column"].value_counts().to_dict() == {"x": 40, "y": 40} and wanted["cost"].sum() == 40


def test_a_category_gains_by_the_overlap_of_its_chances():
    table = two_groups([2, 2, 1]).apply(lambda column: pd.qcut(column, 4, labels=False)).to_numpy()
    state, rng = state_of(table, 2, categorical=[0, 1, 2]), np.random.default_rng(0)
    p, first_row = state.model.distribution_.parameters, Cells(np.zeros(3, int), np.arange(3))
    overlaps = np.sqrt(p.chances.prod(axis=1)).reshape(3, 4).sum(axis=1)
    gains = information_gains(state, first_row, rng, exploration=0)
    assert not state.model.rivals_ and gains.argmax() == overlaps.argmin()
    assert gains.sum() == pytest.approx(np.sqrt(p.shares.prod()) * (1 - overlaps.prod()))


def test_buying_from_two_cells_a_row_does_not_confirm_a_lumpy_column():
    rng, groups = np.random.default_rng(0), np.arange(300) % 2
    X = rng.normal(size=(300, 12)) + np.c_[np.outer(groups, [0.9] * 11), 6 * rng.integers(2, size=300)]
    buyer = Acquisition(hide(X, 2, rng), 2, random_state=0).run(lambda *cell: X[cell], 300)
    assert (
        ari(groups, buyer.labels_) > ari(groups, MaskedKMeans(2, random_state=0).fit(X[:, :11]).labels_) - 0.1
    )


def test_empty_columns_take_a_small_share_of_a_batch():
    table = two_groups([2, 2, 2], n=90)
    table = table.mask(np.random.default_rng(0).random(table.shape) < 0.3).assign(
        x=np.nan, y=np.nan, z=np.nan
    )
    assert 1 <= Acquisition(table, 2, random_state=0).ask(20)["column"].isin(list("xyz")).sum() <= 3


def test_it_buys_for_a_rival_grouping_too():
    one, other = np.arange(600) % 2, np.arange(600) // 300
    X = np.random.default_rng(0).normal(size=(600, 4)) + 5 * np.c_[one, one, other, other]
    X = hide(X, 2, np.random.default_rng(1))
    buyer = Acquisition(np.r_[X, X[:, ::-1]], 2, random_state=0)
    assert buyer.grouping_doubt_ > 0.2 and "Another grouping" in buyer._repr_html_()
    assert 0.25 < (buyer.ask(400)["column"] < 2).mean() < 0.75


def test_cells_of_earlier_rounds_are_not_taken_for_a_pattern_of_gaps():
    complete = two_groups([3, 3, 3])[10:]
    gaps = complete.notna() & (np.random.default_rng(0).random(complete.shape) < 0.4)
    bought = gaps & (complete.index.to_numpy()[:, None] % 2 == 0)
    table = complete.mask(gaps & ~bought)
    assert len(Acquisition(table, 2).model_.telling_gaps_) == 3
    assert (
        len(Acquisition(table, 2, bought=bought.iloc[::-1, ::-1], random_state=0).model_.telling_gaps_) == 0
    )


def test_sure_rows_and_constant_columns_are_left_but_an_empty_column_is_bought():
    table = two_groups([12, 12, 12]).assign(constant=5.0, empty=np.nan)
    table.loc[10:100, ["a", "constant"]] = np.nan
    wanted = Acquisition(table, 2, random_state=0).ask(10_000)
    assert "constant" not in set(wanted["column"])
    assert set(wanted[wanted["row"] >= 10]["column"]) == {"empty"}
    assert 4 <= (wanted["column"] == "empty").sum() < 100


def test_it_stops_only_when_the_clusters_are_settled():
    X, _ = load_wine(return_X_y=True)
    buyer = Acquisition(hide(X, 1, np.random.default_rng(0)), 3, random_state=0)
    buyer.run(lambda row, column: X[row, column], batch_size=100)
    assert buyer.spent_ < 0.75 * X.size
    assert ari(buyer.labels_, MaskedMixture(3, random_state=0).fit(X).labels_) > 0.9


def test_it_beats_random_cells_under_the_same_mixture():
    X, classes = load_wine(return_X_y=True)
    start, scores = hide(X, 2, np.random.default_rng(0)), []
    for policy in information.INFORMATION, POLICIES["random"]:
        cluster = refitting(MaskedMixture(3, warm_start=True, random_state=0))
        scores.append(ari(classes, simulate(X, start, policy, cluster, 50, budget=300).labels[-1]))
    assert scores[0] > scores[1] + 0.1


@pytest.mark.parametrize("covariance", ["low-rank", "diagonal"])
def test_a_large_table_is_scored_on_its_doubtful_rows(monkeypatch, covariance):
    monkeypatch.setattr(information, "SCORED_CELLS", 400)
    rng = np.random.default_rng(0)
    X = hide(make_blobs(3000, 4, centers=3, cluster_std=2, random_state=0)[0], 2, rng)
    state = state_of(X, covariance=covariance)
    cells = doubtful_rows(state, 30, rng)
    assert len(set(cells.rows)) == 100
    every = information_gains(state, uniform(state, None, rng), rng)
    assert information_gains(state, cells, rng).mean() > 1.5 * every.mean()
    dear = np.where(np.arange(3000) < 1500, 100.0, 1.0)[:, None] * np.ones(4)
    assert (doubtful_rows(replace(state, costs=dear), 30, rng).rows >= 1500).mean() > 0.9


def test_another_clusterer_is_refused_by_name():
    state, rng = state_of(two_groups([3, 3]).to_numpy(), 2), np.random.default_rng(0)
    with pytest.raises(ValueError, match="not MaskedKMeans"):
        information_gains(replace(state, model=MaskedKMeans()), uniform(state, None, rng), rng)
