"""The guarantees of ask and tell. Those that depend on the policy are checked for every one."""

import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal, assert_series_equal
from sklearn.cluster import KMeans
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score
from sklearn.mixture import GaussianMixture

from afa_lib import Acquisition, MaskedKMeans, MaskedMixture
from afa_lib.acquisition.policies import POLICIES, Policy
from afa_lib.clustering.hierarchical import MaskedWard

POINTS, CLASSES = make_blobs(60, 4, centers=3, cluster_std=2.5, random_state=3)
TRUTH = pd.DataFrame(POINTS, [f"r{i}" for i in range(60)][::-1], list("abcd"))
TRUTH["kind"] = np.array(["x", "y", "z"])[CLASSES]
GAPS = TRUTH.mask(np.random.default_rng(0).random(TRUTH.shape) < 0.5)
PRICES = {"a": 1, "b": 2.5, "c": 0.1, "d": 4, "kind": 3}

every_policy = pytest.mark.parametrize("policy", ["information", *POLICIES])
both_families = pytest.mark.parametrize("policy", ["information", "eu"])


def buyer_of(table=GAPS, policy="eu", n_clusters=3, **options):
    return Acquisition(table, n_clusters, policy=policy, random_state=0, **options)


def seller(row, column):
    return TRUTH.at[row, column]


def answered(wanted):
    return wanted.assign(value=list(map(seller, wanted.row, wanted.column)))


def answer(column, *values):
    rows = GAPS.index[GAPS[column].isna()][: len(values)]
    return pd.DataFrame({"row": rows, "column": column, "value": pd.Series(values, dtype=object)})


@every_policy
def test_contract(policy):
    table = GAPS.copy()
    buyer = buyer_of(table, policy, costs=PRICES, budget=40, initial_cost=5)
    wanted = buyer.ask(7)
    assert list(wanted.columns) == ["row", "column", "cost", "score"]
    assert len(wanted) == 7 and wanted.score.is_monotonic_decreasing and buyer.spent_ == 5
    assert all(pd.isna(GAPS.at[cell]) for cell in zip(wanted.row, wanted.column, strict=True))
    assert_frame_equal(buyer.ask(7), wanted)
    assert_frame_equal(pickle.loads(pickle.dumps(buyer)).ask(7), wanted)
    buyer.run(seller, 6)
    bought = buyer.table_.notna() & GAPS.isna()
    assert buyer.spent_ == pytest.approx(5 + (bought * pd.Series(PRICES)).sum().sum())
    assert 5 < buyer.spent_ <= 40 and buyer.ask(3).empty
    assert_frame_equal(buyer.table_, TRUTH.where(buyer.table_.notna()))
    assert_frame_equal(table, GAPS)
    assert buyer.confidence_.between(0, 1).all() and buyer.labels_.index.equals(GAPS.index)


@every_policy
def test_units_do_not_matter(policy):
    factors = {"a": 1e6, "b": 0.0037, "c": 2.54, "d": 1}
    plain = buyer_of(policy=policy)
    scaled = buyer_of(GAPS.assign(**{name: GAPS[name] * factor for name, factor in factors.items()}), policy)
    for _ in range(3):
        wanted = answered(plain.ask(8))
        assert_frame_equal(scaled.ask(8)[["row", "column"]], wanted[["row", "column"]])
        plain.tell(wanted)
        values = [v * factors.get(c, 1) for c, v in zip(wanted.column, wanted.value, strict=True)]
        assert_series_equal(scaled.tell(wanted.assign(value=values)).labels_, plain.labels_)


@settings(max_examples=20)
@given(st.integers(0, 999), st.floats(0, 30), st.sampled_from([0, 0.7, 5]))
def test_the_budget_holds_and_the_quoted_costs_are_charged(seed, budget, fee):
    costs = pd.DataFrame(
        np.random.default_rng(seed).choice([0, 0.1, 3, np.inf], GAPS.shape), GAPS.index, GAPS.columns
    )
    buyer = buyer_of(costs=costs.iloc[::-1, ::-1], row_fee=fee, budget=budget)
    while len(wanted := buyer.ask(25)):
        before = buyer.spent_
        prices = [costs.at[cell] for cell in zip(wanted.row, wanted.column, strict=True)]
        assert wanted.cost.sum() == pytest.approx(sum(prices) + fee * wanted.row.nunique())
        assert buyer.tell(answered(wanted)).spent_ == pytest.approx(before + wanted.cost.sum())
        assert buyer.spent_ <= budget


def test_three_tenths_fit_a_budget_of_three_tenths():
    assert buyer_of(costs=0.1, budget=0.3).run(seller).spent_ == 0.3


@both_families
def test_free_cells_come_first_and_infinite_ones_never(policy):
    wanted = buyer_of(policy=policy, costs=PRICES | {"d": 0, "a": np.inf}).ask(500)
    n_free = GAPS.d.isna().sum()
    assert set(wanted.column[:n_free]) == {"d"} and "a" not in set(wanted.column)
    assert buyer_of(policy=policy, costs=PRICES | {"d": 0}).ask(1).column[0] == "d"


def test_a_row_fee_gathers_the_cells_of_few_rows():
    rows = [buyer_of(alpha=None, row_fee=fee).ask(20).row.nunique() for fee in (0, 50)]
    assert rows[1] < rows[0]


def test_cheapest_first_and_a_rule_of_ones_own():
    buyer = buyer_of(policy="cheapest-first", costs=PRICES)
    assert buyer.ask(999).cost.is_monotonic_increasing and "No further gap" in buyer.status_
    assert buyer.run(seller, 2, until=lambda b: b.spent_ > 0.5).spent_ == pytest.approx(0.6)


@pytest.mark.parametrize(
    ("costs", "message"),
    [
        (PRICES | {"b": -1}, "column 'b' is -1"),
        (PRICES | {"b": "dear"}, "column 'b' is dear"),
        ({"a": 1}, "no price for column"),
        (PRICES | {"e": 1}, "'e', which is not a column"),
        ([1, 2], "shape"),
        (pd.DataFrame(1, GAPS.index[:30], GAPS.columns), "in row 'r2"),
    ],
)
def test_bad_prices_are_refused_by_name(costs, message):
    with pytest.raises(ValueError, match=message):
        buyer_of(costs=costs)


def test_a_column_without_gaps_needs_no_price():
    assert set(buyer_of(TRUTH.assign(a=GAPS.a), costs={"a": 2}).ask(3).cost) == {2}


def test_blank_is_pending_and_unavailable_is_final_and_both_are_free():
    buyer, answers = buyer_of(row_fee=1), answer("a", None, " ", pd.NA, " Unavailable")
    offered = buyer.tell(answers).ask(999).query("column == 'a'").row
    assert buyer.spent_ == 0
    assert answers.row.isin(offered).tolist() == [True, True, True, False]
    assert buyer.tell(answers.assign(value=[None, None, None, 1.5])).spent_ == 2  # it turned up after all


def test_a_cell_is_never_charged_twice():
    buyer, once = buyer_of(), answer("a", "2.5")
    assert buyer.tell(pd.concat([once, once])).tell(once).spent_ == 1
    assert buyer.table_.at[once.row[0], "a"] == 2.5


@both_families
@pytest.mark.parametrize(
    ("bad", "message"),
    [
        (answer("a", "plenty"), "needs a finite number"),
        (answer("a", np.inf), "needs a finite number"),
        (answer("a", 1).assign(row="nobody"), "no row 'nobody'"),
        (answer("a", 1).assign(column="e"), "no column 'e'"),
        (answer("a", 1).assign(row=GAPS.a.first_valid_index()), "another value"),
        (pd.concat([answer("a", 1), answer("a", 2)]), "another value"),
        (answer("a", *range(9)), "budget"),
        (answer("d", 1), "not for sale"),
    ],
)
def test_a_rejected_tell_changes_nothing(policy, bad, message):
    buyer = buyer_of(policy=policy, budget=8, costs=PRICES | {"d": np.inf})
    before = pickle.dumps(buyer)
    with pytest.raises(ValueError, match=message):
        buyer.tell(pd.concat([answer("kind", "new", "unavailable"), bad]))
    untouched = pickle.loads(before)
    assert buyer.spent_ == 0
    assert_frame_equal(buyer.table_, GAPS)
    assert_frame_equal(buyer.ask(999), untouched.ask(999))


AWKWARD = {
    "empty row": lambda t: t.mask((t.index == "r5")[:, None] & np.ones(t.shape, bool)),
    "empty column": lambda t: t.assign(e=None),
    "constant column": lambda t: t.assign(e=7.0),
    "duplicate rows": lambda t: pd.concat([t, t.head(20).rename(lambda row: row + "'")]),
    "wild outlier": lambda t: t.assign(a=t.a.mask(t.index == "r5", 1e12)),
    "nullable types": lambda t: t.convert_dtypes(),
    "objects with None": lambda t: t.astype(object).where(t.notna(), None),
}


@both_families
@pytest.mark.parametrize("change", AWKWARD)
def test_awkward_tables_give_sound_clusters(policy, change):
    table = AWKWARD[change](TRUTH.mask(np.eye(5, dtype=bool)[np.arange(60) % 5]))  # no complete row
    buyer = buyer_of(table, policy)
    assert adjusted_rand_score(CLASSES, buyer.labels_[TRUTH.index]) > 0.8
    assert buyer.confidence_.between(0, 1).all()
    assert np.isfinite(buyer.ask(10_000).score).all()
    if change == "empty row":
        assert buyer.confidence_["r5"] < 0.65


@both_families
@pytest.mark.parametrize("values", [[1.5, 2, "3"], ["red", "blue", "red"]])
def test_an_empty_column_can_be_bought_and_takes_its_type_from_the_answers(policy, values):
    buyer = buyer_of(GAPS.assign(e=np.nan), policy)
    assert "e" in set(buyer.ask(999).column)
    buyer.tell(pd.DataFrame({"row": GAPS.index[:3], "column": "e", "value": values}))
    assert buyer.table_.e.head(3).tolist() in ([1.5, 2, 3], ["red", "blue", "red"])
    assert len(buyer.ask(2)) == 2


@both_families
def test_a_new_category_and_a_far_value_move_few_rows(policy):
    buyer = buyer_of(policy=policy).run(seller, 20, until=lambda b: b.spent_ >= 40)
    before, gaps = buyer.labels_, buyer.table_.isna()
    cells = {"row": [gaps.kind.idxmax(), gaps.a.idxmax()], "column": ["kind", "a"], "value": ["new", 1e9]}
    assert (buyer.tell(pd.DataFrame(cells)).labels_ == before).mean() > 0.85
    assert "new" in set(buyer.table_.kind)


@both_families
def test_a_complete_table_needs_nothing(policy):
    buyer = buyer_of(TRUTH, policy)
    assert buyer.ask(5).empty and buyer.confidence_.min() > 0.95


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (pd.concat([TRUTH.head(2)] * 5, ignore_index=True), "2 distinct row"),
        (pd.concat([GAPS, GAPS.head(1)]), "row label 'r59' is repeated"),
        (GAPS.rename(columns={"b": "a"}), "column label 'a' is repeated"),
        (GAPS.assign(a=np.inf), "column 'a' holds inf"),
        (GAPS.assign(a=["?", *range(59)]), "row 'r59' holds '\\?'"),
        (GAPS.assign(a=pd.Timestamp(0)), "dates"),
        (GAPS.head(0), "empty"),
        (np.zeros(5), "dimension"),
    ],
)
def test_bad_tables_are_refused_by_name(table, message):
    with pytest.raises(ValueError, match=message):
        buyer_of(table)


def test_arrays_go_by_position():
    cells = GAPS.iloc[:, :4].to_numpy().copy()
    buyer = buyer_of(cells, costs=[1, 2, 3, 4])
    cells[:] = 0  # the buyer has its own copy
    wanted = buyer.ask(4)
    assert (wanted.cost == wanted.column + 1).all()
    buyer.tell(wanted.assign(value=POINTS[wanted.row, wanted.column]))
    np.testing.assert_array_equal(buyer.table_[wanted.row, wanted.column], POINTS[wanted.row, wanted.column])


@pytest.mark.parametrize("clusterer", [MaskedKMeans(), MaskedMixture(), MaskedWard()])
@both_families
def test_any_clusterer_serves_any_policy(policy, clusterer):
    buyer = buyer_of(policy=policy, clusterer=clusterer, budget=120).run(seller, 30)
    assert type(buyer.model_.estimator) is type(clusterer) and not hasattr(clusterer, "labels_")
    assert adjusted_rand_score(CLASSES, buyer.labels_) > 0.6 and buyer.confidence_.between(0, 1).all()


@both_families
def test_start_keeps_the_numbers(policy):
    earlier = (buyer_of(policy=policy).labels_ + 1) % 3
    assert (buyer_of(policy=policy, start=earlier.iloc[::-1]).labels_ == earlier).mean() > 0.9


def test_a_policy_of_ones_own_sees_known_cells_only_and_cannot_change_them():
    def last_column(state, cells, rng):
        assert np.array_equal(np.isnan(state.X), GAPS.isna()) and not state.X.flags.writeable
        return cells.columns

    assert set(buyer_of(policy=Policy(last_column, alpha=None)).ask(5).column) == {"kind"}
    with pytest.raises(ValueError, match="one number for each cell"):
        buyer_of(policy=lambda state, cells, rng: [1.0]).ask(5)
    with pytest.raises(ValueError, match="no policy 'ue'"):
        buyer_of(policy="ue")


def test_ties_fall_to_the_seed_and_not_to_the_position():
    firsts = {Acquisition(GAPS, 3, policy="cheapest-first", random_state=s).ask(1).row[0] for s in range(8)}
    assert len(firsts) > 4


def test_the_default_leaves_useless_cells_unbought_and_says_so():
    buyer = Acquisition(GAPS.assign(e=GAPS.a * 0), 3, budget=1000, random_state=0)
    buyer.run(lambda row, column: 0 if column == "e" else seller(row, column), 10)
    assert buyer.spent_ < GAPS.isna().sum().sum() and "negligible" in buyer.status_
    assert buyer.table_.e.isna().equals(GAPS.a.isna())


def test_answers_may_take_a_column_past_the_limit_on_categories():
    table = pd.DataFrame({"size": np.arange(150.0), "town": [f"town {i}" for i in range(150)]})
    buyer = Acquisition(table.assign(town=table.town[:90]), 2, random_state=0)
    buyer.tell(pd.DataFrame({"row": range(90, 150), "column": "town", "value": table.town[90:].tolist()}))
    assert buyer.table_.town.tolist() == table.town.tolist()


def test_run_keeps_the_answers_that_it_fetched_before_a_failure():
    fetched = []

    def fails_on_the_fifth(row, column):
        if len(fetched) == 4:
            raise TimeoutError("the supplier is down")
        fetched.append((row, column))
        return seller(row, column)

    buyer = buyer_of()
    with pytest.raises(TimeoutError):
        buyer.run(fails_on_the_fifth, 10)
    assert buyer.spent_ == 4 and all(buyer.table_.at[cell] == seller(*cell) for cell in fetched)


def test_run_keeps_the_good_answers_beside_a_refused_one():
    buyer = buyer_of(row_fee=2)
    wanted = buyer.ask(12)
    bad = tuple(wanted.query("column != 'kind'").iloc[1, :2])
    with pytest.raises(ValueError, match=r"needs a finite number.*11 good answer"):
        buyer.run(lambda *cell: "plenty" if cell == bad else seller(*cell), 12)
    bought = buyer.table_.notna() & GAPS.isna()
    assert bought.sum().sum() == 11 and buyer.spent_ == 11 + 2 * bought.any(axis=1).sum()


def test_run_asks_once_for_a_cell_that_comes_back_blank_and_leaves_it_pending():
    calls = []

    def knows_nothing_of_a(row, column):
        calls.append((row, column))
        return None if column == "a" else seller(row, column)

    buyer = buyer_of().run(knows_nothing_of_a, 3)
    assert len(calls) == len(set(calls)) == GAPS.isna().sum().sum()
    assert "pending" in buyer.status_ and len(buyer.ask(999)) == GAPS.a.isna().sum()


def test_run_stops_at_a_given_sum_and_can_go_on():
    buyer = buyer_of(costs=2 / 3)
    assert [buyer.run(seller, 4, up_to=total).spent_ for total in (2, 1, 20)] == [2, 2, 20]


@pytest.mark.filterwarnings("ignore::afa_lib.beyond.new_rows.NewRowsWarning")
@pytest.mark.parametrize(
    "clusterer", [None, MaskedKMeans(), MaskedWard(), KMeans(n_init=1), GaussianMixture()]
)
@both_families
def test_predict_holds_the_clusters_still_and_reads_rows_as_the_table_has_them(policy, clusterer):
    units = {"a": 1000, "b": 0.01}
    table = GAPS.assign(**{name: GAPS[name] * factor for name, factor in units.items()})
    buyer = buyer_of(table, policy, clusterer=clusterer, start=(CLASSES + 1) % 3)
    labels, shuffled = buyer.labels_, table.iloc[::-1, ::-1].assign(extra=1)
    predicted = buyer.predict(shuffled)[::-1]
    if isinstance(
        buyer.model_.estimator, MaskedMixture
    ):  # a row keeps its start unless another is twice as likely
        chances = buyer.model_.predict_proba(table)
        assert (predicted == chances.argmax(axis=1)).all()
        assert (labels == (chances * (1 + np.eye(3)[(CLASSES + 1) % 3])).argmax(axis=1)).all()
    else:
        assert (predicted == labels).mean() > 0.95
    assert_series_equal(buyer.predict(table[7:9]), buyer.predict(table)[7:9])
    np.testing.assert_array_equal(buyer.model_.predict(shuffled), buyer.predict(shuffled))
    if hasattr(buyer.model_, "predict_proba"):
        np.testing.assert_array_equal(buyer.model_.predict_proba(table).argmax(axis=1), buyer.predict(table))
    assert_series_equal(buyer.predict(table.assign(kind="new")), buyer.predict(table.assign(kind=None)))
    assert_series_equal(buyer.labels_, labels)
    with pytest.raises(ValueError, match="lacks the column 'a'"):
        buyer.predict(table.drop(columns="a"))
