import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import NotFittedError

from afa_lib import DecisionAcquisition
from afa_lib.beyond.buying import decision_policy
from afa_lib.beyond.buying.value_of_information import Valuer
from afa_lib.beyond.segments.estimator import UtilityClustering
from afa_lib.companion.datasets import load, thyroid_prices
from afa_lib.companion.utility_paper import thyroid_payoff
from afa_lib.utility.payoffs import attainable_share, earned


def normal(n_rows, seed):
    return pd.DataFrame(np.random.default_rng(seed).normal(size=(n_rows, 4)), columns=list("abcd"))


def guess(yes):
    """A right guess earns 1 and a wrong one −1."""
    return pd.DataFrame({"no": np.where(yes, -1.0, 1.0), "yes": np.where(yes, 1.0, -1.0)})


def model_of(rule, table=None, **options):
    X = normal(1000, seed=0) if table is None else table
    return UtilityClustering(5, random_state=0, **options).fit(X, guess(rule(X)))


def buy(model, truth, hidden, batch_size=1000, **options):
    new = truth.assign(**dict.fromkeys(hidden, np.nan))
    buyer = DecisionAcquisition(model, new, random_state=0, **options)
    return buyer.run(lambda row, column: truth.at[row, column], batch_size)


def accuracy(buyer, yes):
    return ((buyer.decisions_ == "yes") == yes).mean()


@pytest.fixture(scope="module")
def threshold():
    return model_of(lambda X: X.a > 0)


@pytest.fixture(scope="module")
def xor():
    return model_of(lambda X: X.a * X.b > 0)


NEW = normal(60, seed=1)
EMPTY = NEW * np.nan
every_method = pytest.mark.parametrize("method", ["scores", "prototypes", "rules"])


def test_asks_exactly_when_the_known_value_of_information_exceeds_the_price(threshold):
    # Guessing earns 0 and knowing `a` earns 1.
    wanted = DecisionAcquisition(threshold, EMPTY, costs=0.85).ask(500)
    assert wanted.column.tolist() == ["a"] * 60
    np.testing.assert_allclose(wanted.score * wanted.cost, 1, atol=0.1)
    for prices in ({"costs": 1.05}, {"costs": 0.85, "row_fee": 0.2}):
        buyer = DecisionAcquisition(threshold, EMPTY, **prices)
        assert buyer.ask(500).empty
        assert buyer.status_ == "No further value is expected to earn more than its price."


def test_useless_values_are_not_bought_however_cheap(threshold):
    buyer = buy(threshold, NEW, "abcd", costs={"a": np.inf, "b": 1e-4, "c": 1e-4, "d": 1e-4})
    assert buyer.spent_ == 0


def test_buys_only_for_rows_whose_decision_is_open():
    model = model_of(lambda X: 3 * X.a + X.b > 0)
    buyer = buy(model, NEW, "b", costs=0.1)
    bought = buyer.table_.b.notna()
    assert bought[NEW.a.abs() < 0.3].all()
    assert not bought[NEW.a.abs() > 0.9].any()
    assert accuracy(buyer, 3 * NEW.a + NEW.b > 0) > 0.93


@pytest.mark.parametrize("batch_size", [1, 7, 1000])
def test_values_worthless_alone_are_bought_together(xor, batch_size):
    buyer = buy(xor, NEW[:20], "abcd", batch_size, costs=0.3)
    bought = buyer.table_.notna().sum()
    assert min(bought.a, bought.b) >= 18  # a first value near zero settles nothing whatever the second
    assert bought.c == bought.d == 0
    assert accuracy(buyer, (NEW.a * NEW.b > 0)[:20]) >= 0.9


def test_half_of_such_a_pair_is_not_bought(xor):
    assert buy(xor, NEW, "abcd", costs=0.6).spent_ == 0
    assert buy(xor, NEW, "abcd", costs={"a": 0.2, "b": np.inf, "c": 0.2, "d": 0.2}).spent_ == 0
    known = buy(xor, NEW, "abcd", costs=0.3, budget=6.4).table_.notna()
    assert known.a.sum() == (known.a & known.b).sum() == known.b.sum() == 10


def test_a_pair_is_adjacent_in_the_list(xor):
    rows = DecisionAcquisition(xor, EMPTY, costs=0.3).ask(40).row.to_numpy()
    assert (rows[::2] == rows[1::2]).all()


@every_method
def test_a_second_value_is_bought_only_where_the_first_leaves_it_open(method):
    model = model_of(lambda X: (X.a > 0) & (X.b > -0.7), method=method)
    table = buy(model, NEW, "abcd", costs=0.1).table_
    assert table.a.notna().all()
    assert table.b[NEW.a > 0.2].notna().all()
    assert table.b[NEW.a < -0.2].isna().all()


def test_a_cheap_stand_in_is_preferred_and_a_known_one_saves_the_purchase():
    def with_twin(X):
        return X.assign(b=X.a + 0.1 * X.b)

    model, new = model_of(lambda X: X.a > 0, with_twin(normal(1000, seed=0))), with_twin(NEW)
    buyer = buy(model, new, "ab", costs={"a": 0.7, "b": 0.05})
    assert buyer.table_.b.notna().all()
    assert buyer.table_.a.notna().mean() < 0.15
    assert accuracy(buyer, new.a > 0) > 0.9


def test_a_model_fitted_on_gaps_and_categories():
    def with_shop(X):
        return X.assign(a=np.select([X.a < -0.6, X.a < 0, X.a < 0.6], list("pqr"), "s"))

    def rule(X):
        return X.a.isin(["p", "r"]) ^ (X.b > 0)

    history, new = with_shop(normal(1500, seed=0)), with_shop(NEW)
    gappy = history.mask(np.random.default_rng(0).random(history.shape) < 0.2)
    model = UtilityClustering(5, random_state=0).fit(gappy, guess(rule(history)))
    buyer = buy(model, new, "abcd", costs=0.2)
    assert accuracy(buyer, rule(new)) > 0.9
    assert buyer.spent_ == pytest.approx(0.4 * 60, abs=0.3)
    assert (buyer.decisions_ == model.decide(buyer.table_)).all()

    # A category that the model never saw is kept, is not for sale, and decides nothing.
    buyer = DecisionAcquisition(model, new.assign(a=["z", None] * 30), costs=0.2)
    wanted = buyer.ask(100)
    assert set(wanted.row) <= set(range(1, 60, 2))
    buyer.tell(wanted.assign(value="y"))
    assert set(buyer.table_.a.dropna()) == {"y", "z"}
    assert (buyer.decisions_ == model.decide(new.assign(a=None))).all()
    assert buyer.ask(100).empty


def test_the_guarantees_of_ask_and_tell(threshold):
    new = EMPTY.set_axis([f"r{place}" for place in range(60)]).iloc[:, ::-1]
    buyer = DecisionAcquisition(threshold, new, costs=0.2, row_fee=0.1, budget=1.0, random_state=0)
    wanted = buyer.ask(10)
    pd.testing.assert_frame_equal(wanted, buyer.ask(10))
    assert (wanted.cost.tolist(), buyer.spent_) == (pytest.approx([0.3] * 3), 0)
    with pytest.raises(ValueError, match="finite number"):
        buyer.tell(wanted.assign(value=[1.0, 2.0, "high"]))
    assert buyer.table_.isna().all(axis=None)
    answers = wanted.assign(value=[-2.0, None, "unavailable"])
    buyer = pickle.loads(pickle.dumps(buyer.tell(answers).tell(answers)))
    assert buyer.spent_ == pytest.approx(0.3)
    assert buyer.decisions_[wanted.row[0]] == "no"
    assert not set(buyer.ask(10).row) & {wanted.row[0], wanted.row[2]}
    assert new.isna().all(axis=None)


def test_free_values_come_first(threshold):
    wanted = DecisionAcquisition(threshold, EMPTY[:3], costs={"a": 0.5, "b": 0, "c": 1, "d": 1}).ask(3)
    assert wanted.column.tolist() == ["b"] * 3


def test_arrays_go_by_position_and_a_complete_table_needs_nothing(threshold):
    assert set(DecisionAcquisition(threshold, EMPTY.to_numpy(), costs=0.5).ask(9).column) == {0}
    buyer = DecisionAcquisition(threshold, NEW)
    assert buyer.ask(5).empty
    assert (buyer.labels_ == threshold.predict(NEW)).all()


def test_limits_hold_in_the_decisions():
    buyer = buy(model_of(lambda X: X.a > 0, limits={"yes": 0.1}), NEW, "abcd", costs=0.02)
    chosen = buyer.decisions_ == "yes"
    assert chosen.sum() == 6
    assert (NEW.a[chosen] > 0).all()


def test_a_model_from_the_papers_search_can_buy_too():
    buyer = buy(model_of(lambda X: X.a > 0, method="features"), NEW, "abcd", costs=0.3)
    assert accuracy(buyer, NEW.a > 0) > 0.8


def test_unsuitable_models_are_refused():
    with pytest.raises(NotFittedError):
        DecisionAcquisition(UtilityClustering(), EMPTY)
    by_function = UtilityClustering(2, method={}).fit(NEW, lambda members: {"keep": len(members)})
    with pytest.raises(ValueError, match="payoff per row"):
        DecisionAcquisition(by_function, EMPTY)


@every_method
def test_one_large_batch_leaves_money_for_second_values(method):
    model = model_of(lambda X: (X.a > 0) & (X.b > -0.7), method=method)
    table = buy(model, NEW, "abcd", costs=0.05, budget=2).table_
    assert table.count().sum() >= 38
    assert table.b[table.a > 0.2].notna().all()


def test_a_pair_is_not_cut_by_the_end_of_a_batch(xor):
    wanted = DecisionAcquisition(xor, EMPTY, costs=0.3).ask(5)
    assert wanted.row.value_counts().tolist() == [2, 2]


def test_a_pair_that_takes_two_rounds_must_earn_two_fees(xor):
    prices = {"costs": 0.1, "row_fee": 0.5}  # knowing both earns 1
    assert buy(xor, NEW[:5], "abcd", batch_size=2, **prices).spent_ == pytest.approx(5 * 0.7)
    buyer = buy(xor, NEW[:5], "abcd", batch_size=1, **prices)
    assert buyer.spent_ == 0
    assert "A larger batch" in buyer.status_


def test_nothing_is_paid_for_a_row_that_a_free_value_may_settle():
    model = model_of(lambda X: X.a + X.b > 0)
    buyer = DecisionAcquisition(model, NEW.assign(a=np.nan, b=[np.nan, 0.0] * 30), costs={"a": 0.05, "b": 0})
    wanted = buyer.ask(100)
    assert wanted.cost.tolist() == [0] * 30 + [0.05] * 30
    assert wanted.row.is_unique


def test_nothing_is_bought_for_an_action_that_nobody_may_get():
    model = model_of(lambda X: X.a > 0, limits={"yes": 0.1})
    assert buy(model, NEW[:9], "abcd", costs=0.001).spent_ == 0


@pytest.mark.parametrize("costs", [[9, 9, 9, 9, 0.5], {"note": 1, "a": 0.5, "b": 9, "c": 9, "d": 9}])
def test_prices_follow_the_columns_of_the_new_table(threshold, costs):
    new = EMPTY.assign(note=np.nan).iloc[:, ::-1]
    wanted = DecisionAcquisition(threshold, new, costs=costs).ask(3)
    assert (wanted.column.tolist(), wanted.cost.tolist()) == (["a"] * 3, [0.5] * 3)


@pytest.mark.parametrize("unit", [1e-12, 1e-6, 1e9])
def test_the_unit_of_money_changes_nothing(unit):
    X = normal(300, seed=0)
    model = UtilityClustering(2, random_state=0).fit(X, unit * guess(X.a > 0))
    buyer = buy(model, NEW, "abcd", 3, costs=unit / 7, budget=1.05 * unit)
    assert buyer.table_.count().tolist() == [7, 0, 0, 0]
    assert buyer.spent_ / unit == pytest.approx(1, rel=1e-5)


@every_method
def test_each_row_buys_the_value_that_matters_for_its_kind(method):
    def with_kind(X):
        return X.assign(d=np.where(X.d > 0, "p", "q"))

    def rule(X):
        return X.a.where(X.d == "p", X.b) > 0

    model, new = model_of(rule, with_kind(normal(1000, seed=0)), method=method), with_kind(NEW)
    buyer = buy(model, new, "abc", costs=0.2)
    bought = buyer.table_[list("abc")].notna()
    assert (bought.a == (new.d == "p")).all() and (bought.b == (new.d == "q")).all() and not bought.c.any()
    assert accuracy(buyer, rule(new)) > 0.95
    assert (buyer.decisions_ == model.decide(buyer.table_)).all()


def test_rules_that_decide_gaps_themselves_buy_no_stand_in():
    X = normal(1000, seed=0)
    model = model_of(lambda X: X.a > 0, X.assign(b=X.a + 0.3 * X.b), method="rules")
    assert set(
        DecisionAcquisition(model, EMPTY, costs={"a": 0.7, "b": 0.01, "c": 1, "d": 1}).ask(99).column
    ) == {"a"}


def test_buying_earns_about_what_it_promised_where_the_segments_overfit():
    promised = gained = 0
    for seed in range(8):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(400, 12))
        payoff = guess(X[:, :4].sum(axis=1) + 1.5 * rng.normal(size=400) > 0).to_numpy()
        model = UtilityClustering(5, random_state=0).fit(X[:120], payoff[:120])
        buyer = DecisionAcquisition(model, np.full((280, 12), np.nan), costs=0.03, random_state=0)
        gained -= earned(payoff[120:], buyer.decisions_).sum()
        while len(wanted := buyer.ask(10_000)):
            promised += wanted.score @ wanted.cost
            buyer.tell(wanted.assign(value=X[120 + wanted.row, wanted.column]))
        gained += earned(payoff[120:], buyer.decisions_).sum()
    assert gained == pytest.approx(promised, rel=0.25)


def test_thyroid_patients_get_nearly_the_best_treatment_for_little_more_than_one_test():
    (history, past), (new, classes) = load("thyroid-train"), load("thyroid-test")
    past_payoff, payoff = (thyroid_payoff(c, "weighted, skewed", "U1").to_numpy() for c in (past, classes))
    model = UtilityClustering(5, random_state=0).fit(history.drop(columns="FTI"), past_payoff)
    assert model.method_ == "screened prototypes"
    prices = thyroid_prices().alone[["TSH", "T3", "TT4", "T4U"]]
    buyer = buy(model, new, prices.index, new.size, costs=prices / 1000)
    assert 1000 * buyer.spent_ / len(new) <= 26
    assert attainable_share(earned(payoff, buyer.decisions_).sum(), payoff) >= 0.98


def test_prices_in_money_ask_for_the_same_as_prices_in_payoff(xor):
    in_payoff = DecisionAcquisition(xor, EMPTY, costs=0.25, budget=5, random_state=0).ask(99)
    in_money = DecisionAcquisition(xor, EMPTY, costs=10, budget=200, worth=40, random_state=0).ask(99)
    pd.testing.assert_frame_equal(in_money.assign(cost=in_money.cost / 40), in_payoff)


def test_a_last_round_asks_at_once_for_what_would_have_followed():
    model = model_of(lambda X: (X.a > 0) & (X.b > -0.7))
    buyer = buy(model, NEW, "abcd", costs=0.05, rounds=1)
    assert buyer.table_.count().tolist() == [60, 60, 0, 0]
    assert buyer.status_ == "All the rounds are used."


def test_answers_that_bring_nothing_new_use_no_round(threshold):
    buyer = DecisionAcquisition(threshold, EMPTY, costs=0.1, rounds=2)
    answers = buyer.ask(100).assign(value=1.0)
    buyer.tell(answers.assign(value=None)).tell(answers).tell(answers)
    assert len(answers) == len(buyer.ask(100)) == 30


@pytest.mark.parametrize("options", [{"rounds": 0}, {"rounds": 1.5}, {"worth": -1}, {"worth": np.inf}])
def test_impossible_rounds_and_worths_are_refused(threshold, options):
    with pytest.raises(ValueError, match=f"{next(iter(options))} must be"):
        DecisionAcquisition(threshold, EMPTY, **options)


def test_a_small_batch_values_only_a_shortlist_and_is_nearly_as_good(monkeypatch):
    model = model_of(lambda X: 2 * X.a + X.b + X.c > 0)
    new = normal(2500, seed=1).mask(np.random.default_rng(0).random((2500, 4)) < 0.3)
    valued, offers = [], Valuer.offers
    monkeypatch.setattr(Valuer, "offers", lambda *arguments: valued.append(1) or offers(*arguments))
    short = DecisionAcquisition(model, new, costs=0.02, random_state=0).ask(20)
    n_shortlisted = len(valued)
    monkeypatch.setattr(decision_policy, "LEAST_SHORTLIST", len(new))
    full = DecisionAcquisition(model, new, costs=0.02, random_state=0).ask(20)
    assert 2 * n_shortlisted < len(valued) - n_shortlisted
    assert short.score.sum() >= 0.97 * full.score.sum()


def test_a_value_that_shows_the_group_saves_buying_what_the_group_implies():
    """The middle of three groups along `a` is the high one in `b`, which no straight line can say."""
    X = normal(1060, seed=0)
    group = np.arange(len(X)) % 3
    X = X.assign(a=X.a + 8 * group, b=X.b + 8 * (group == 1))
    model = UtilityClustering(3, random_state=0).fit(X[:1000], np.eye(3)[group[:1000]])
    buyer = buy(model, X[1000:], "b", costs=0.02)
    assert buyer.table_.b.count() <= 3
    assert (buyer.decisions_ == group[1000:]).all()
