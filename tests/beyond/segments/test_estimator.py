import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.cluster import AgglomerativeClustering, KMeans
from sklearn.datasets import load_wine
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from afa_lib import Log, UtilityClustering
from afa_lib.beyond.new_rows import NewRowsWarning
from afa_lib.utility.clusterers import WeightedKMeans
from afa_lib.utility.decisions import SummedPayoff
from afa_lib.utility.knobs import Choice, Features, Weights
from afa_lib.utility.payoffs import NothingAttainable, payoff_matrix
from afa_lib.utility.search import best_with_momentum, first_improvement, search


def yes_or_no(yes, stake=1.0):
    return pd.DataFrame({"skip": 0.0, "call": np.where(yes, stake, -1.0)})


def normal(n_rows, n_columns, seed=0):
    return pd.DataFrame(np.random.default_rng(seed).normal(size=(n_rows, n_columns))).add_prefix("x")


def fit(X, payoff, k=5, **options):
    return UtilityClustering(k, random_state=0, **options).fit(X, payoff)


def unseen_share(X, payoff, n_fitted=400, **options):
    return fit(X[:n_fitted], payoff[:n_fitted], **options).score(X[n_fitted:], payoff[n_fitted:])


@pytest.fixture(scope="module")
def wine():
    X, classes = load_wine(return_X_y=True, as_frame=True)
    return X, pd.get_dummies(classes, dtype=float).set_axis(["a", "b", "c"], axis=1)


@pytest.fixture(scope="module")
def wine_model(wine):
    return fit(*wine)


@pytest.mark.parametrize(
    ("rule", "stake", "least"),
    [
        (lambda X: X.x0 + X.x1 > 0.5, 1, 0.9),
        (lambda X: X.x0 * X.x1 > 0, 1, 0.85),
        (lambda X: X.x0**2 + X.x1**2 < 1.4, 1, 0.7),
        (lambda X: (X.x0 > 0) & (X.x1 < 0.5) | (X.x2 > 1.2), 1, 0.85),
        (lambda X: X.x0 + X.x1 > 2.6, 30, 0.8),
    ],
    ids=["oblique", "xor", "ring", "thresholds", "rare"],
)
def test_finds_a_rule_among_noise_columns(rule, stake, least):
    X = normal(2400, 25)
    assert unseen_share(X, yes_or_no(rule(X), stake)) > least


def test_payoffs_that_scale_with_a_skewed_column():
    X = normal(3000, 6)
    X["value"] = np.exp(1.5 * X.pop("x5"))
    chance = 1 / (1 + np.exp(1 - 2 * X.x0))
    leaves = np.random.default_rng(1).random(len(X)) < chance
    payoff = pd.DataFrame({"skip": 0.0, "call": X.value * leaves - 0.5})
    decided = fit(X[:1000], payoff[:1000]).decide(X[1000:]) == "call"
    expected_gain = (X.value * chance - 0.5)[1000:]
    assert expected_gain[decided].sum() > 0.96 * expected_gain.clip(lower=0).sum()


def test_a_hedge_that_is_best_for_no_single_row_gets_the_doubtful_rows():
    X = normal(2000, 5)
    ill = np.random.default_rng(1).random(len(X)) < 1 / (1 + np.exp(2 - 2 * X.x0))
    model = fit(X, pd.DataFrame({"wait": 1 - 2.0 * ill, "treat": 2.0 * ill - 1, "refer": 0.4}))
    assert model.decide(X[:3].mul(0).assign(x0=[-1, 1, 2.5])).tolist() == ["wait", "refer", "treat"]


def test_score_is_the_literal_share_and_each_segment_has_its_best_action(wine, wine_model):
    X, payoff = wine
    noisy = payoff + np.random.default_rng(0).normal(size=payoff.shape)
    total = sum(noisy.at[row, action] for row, action in zip(X.index, wine_model.decide(X), strict=True))
    single = noisy.sum().max()
    assert wine_model.score(X, noisy) == pytest.approx((total - single) / (noisy.max(axis=1).sum() - single))
    assert wine_model.actions_.tolist() == payoff.groupby(wine_model.labels_).sum().idxmax(axis=1).tolist()
    assert wine_model.predict(X).tolist() == wine_model.labels_.tolist()
    assert len(wine_model.actions_) == 3  # further segments would earn no more


def test_works_as_a_scikit_learn_estimator(wine, wine_model):
    X, payoff = wine
    assert (pickle.loads(pickle.dumps(wine_model)).predict(X) == wine_model.labels_).all()
    assert (clone(wine_model).fit_predict(X, payoff) == wine_model.labels_).all()
    pipeline = make_pipeline(StandardScaler(), clone(wine_model))
    assert cross_val_score(pipeline, X, payoff, cv=KFold(3, shuffle=True, random_state=0)).mean() > 0.85
    with pytest.raises(NotFittedError):
        UtilityClustering().decide(X)


def test_units_and_labels_change_nothing(wine, wine_model):
    X, payoff = wine
    before = X.copy()
    shuffled = payoff.sample(frac=1, random_state=0)
    assert (fit(X * 2.0 ** np.arange(-6, 7), shuffled * 1024).labels_ == wine_model.labels_).all()
    assert (wine_model.predict(X.iloc[:, ::-1].assign(extra="x")) == wine_model.labels_).all()
    assert (wine_model.predict(X.to_numpy()) == wine_model.labels_).all()
    assert wine_model.score(X, shuffled.iloc[:, ::-1]) == wine_model.score(X, payoff.to_numpy())
    pd.testing.assert_frame_equal(X, before)


def test_an_unrelated_payoff_reports_about_no_gain():
    X = normal(400, 15)
    models = [fit(X, yes_or_no(np.random.default_rng(seed).random(400) < 0.5)) for seed in range(1, 9)]
    assert np.mean([model.gain_ for model in models]) < 0.03
    for model in sorted(models, key=lambda model: model.gain_)[:6]:
        assert "no segments earned clearly more" in model.status_
        assert len(set(model.actions_)) == 1
        assert not model.feature_importances_.any()


def test_the_reported_gain_is_close_to_that_on_new_rows():
    X = normal(5000, 20)
    payoff = yes_or_no(X.x0 + normal(5000, 1, seed=1).x0 > 0)
    model = fit(X[:1000], payoff[:1000])
    assert model.gain_ == pytest.approx(model.score(X[1000:], payoff[1000:]), abs=0.07)
    assert model.feature_importances_[0] > 0.8


@pytest.mark.parametrize("call", [0.0, 1.0])
def test_says_when_nothing_is_attainable(call):
    X, payoff = normal(50, 3), pd.DataFrame({"skip": 0.0, "call": [call] * 50})
    model = fit(X, payoff)
    assert model.status_.startswith("Nothing is attainable")
    assert set(model.decide(X)) == {"call" if call else "skip"}
    with pytest.raises(NothingAttainable):
        model.score(X, payoff)


def test_categories_with_gaps_and_unseen_values():
    X = normal(1200, 4)
    X["shop"] = np.random.default_rng(1).choice(list("abcdef"), len(X))
    payoff = yes_or_no(X.shop.isin(list("be")) ^ (X.x0 > 1))
    model = fit(X[:600].mask(np.random.default_rng(2).random((600, 5)) < 0.15), payoff[:600])
    assert model.score(X[600:], payoff[600:]) > 0.85
    assert (model.predict(X.assign(shop="new")) == model.predict(X.assign(shop=None))).all()


def test_a_gap_is_decided_by_expected_payoff_and_not_by_the_typical_value():
    X = normal(800, 3)
    model = fit(X, yes_or_no(X.x0 > 1, stake=20))
    assert set(model.decide(X.assign(x0=0.0))) == {"skip"}
    assert set(model.decide(X.assign(x0=np.nan))) == {"call"}


def test_a_correlated_column_stands_in_for_a_gap():
    X = normal(1500, 3)
    X["x1"] = X.x0 + 0.3 * X.x1
    payoff = yes_or_no(X.x0 > 0)
    assert fit(X[:500], payoff[:500]).score(X[500:].assign(x0=np.nan), payoff[500:]) > 0.75


def test_gaps_that_go_with_the_payoff_are_used():
    X = normal(800, 3)
    yes = np.random.default_rng(1).random(800) < 0.4
    assert unseen_share(X.assign(x0=X.x0.mask(yes)), yes_or_no(yes)) > 0.95


def test_wild_constant_and_empty_columns_do_no_harm():
    X = normal(1400, 4).assign(constant=7.1, empty=np.nan, nothing=None, word="same")
    payoff = yes_or_no(X.x0 > 0.3)
    X.loc[[3, 900], "x0"], X.loc[5, "x1"], payoff.loc[8, "call"] = 1e12, -1e200, -1e9
    assert unseen_share(X, payoff) > 0.9
    assert not fit(X[:400], payoff[:400]).feature_importances_[4:].any()


@pytest.mark.parametrize("n_rows", [1, 2, 3, 7])
@pytest.mark.parametrize("values", [np.arange(7.0), np.ones(7), np.full(7, np.nan)])
def test_tiny_and_featureless_tables(n_rows, values):
    X = values[:n_rows, None]
    model = fit(X, np.eye(2)[np.arange(n_rows) % 2], k=min(n_rows, 3))
    assert model.gain_ == 0
    assert model.decide(X).tolist() == [0] * n_rows
    assert sorted(set(model.labels_)) == list(range(len(model.actions_)))


@pytest.mark.parametrize("method", ["prototypes", "features"])
@pytest.mark.parametrize("limit", [0.1, 25, 0, 0.0])
def test_a_limit_holds_for_any_rows(method, limit):
    X = normal(900, 3)
    model = fit(X[:300], yes_or_no(X.x0[:300] > -0.5), method=method, limits={"call": limit})
    for rows in (X[:300], X[300:], X[X.x0 > 1], X.assign(x0=np.nan), X.iloc[[0]], X * 0 + 1):
        decided = model.decide(rows)
        assert (decided == "call").sum() <= (limit if isinstance(limit, int) else limit * len(rows))
        assert (decided == model.actions_[model.predict(rows)]).all()


def test_a_scarce_action_goes_to_those_who_gain_most():
    X = normal(2000, 5)
    payoff = pd.DataFrame({"none": 0.0, "silver": 1 + X.x1, "gold": 8 + X.x0})  # gold is best for all
    model = fit(X[:800], payoff[:800], limits={"gold": 0.2, "silver": 0.3})
    counts = pd.Series(model.decide(X[800:])).value_counts()
    assert (counts["gold"], counts["silver"]) == (240, 360)
    assert model.score(X[800:], payoff[800:]) > 0.95


def test_a_limit_that_does_not_bind_changes_nothing(wine, wine_model):
    assert (fit(*wine, limits={"a": 0.9}).decide(wine[0]) == wine_model.decide(wine[0])).all()


@pytest.mark.parametrize(
    ("method", "knob", "strategy"),
    [("weights", Weights, best_with_momentum), ("features", Features, first_improvement)],
)
def test_the_papers_searches_are_those_of_the_framework(method, knob, strategy):
    X = normal(200, 13)
    payoff = yes_or_no(X.x0 > 0)
    knobs = {"feature_weights": knob(13)}
    result = search(WeightedKMeans(X, 5, 0), SummedPayoff(payoff), knobs, strategy=strategy, random_state=0)
    model = fit(X, payoff, method=method, scale=False)
    assert model.setting_ == result.setting
    assert (model.labels_ == result.clustering.labels).all()
    assert model.path_.utility.iloc[-1] == result.utility > model.path_.utility.iloc[0]


@pytest.mark.parametrize("method", ["prototypes", "weights"])
def test_one_to_one_uses_each_action_once(wine, method):
    assert sorted(fit(*wine, k=3, method=method, one_to_one=True).actions_) == ["a", "b", "c"]


def test_other_hyper_parameters_are_searched(wine):
    X, payoff = wine
    assert fit(X, payoff, method={"n_clusters": Choice([1, 2, 3])}).setting_ == {"n_clusters": 3}
    tree = AgglomerativeClustering(None, linkage="complete", distance_threshold=1)
    model = fit(X, payoff, clusterer=tree, method={"distance_threshold": Choice([11, 9, 7])})
    assert model.setting_["distance_threshold"] < 11
    assert pickle.loads(pickle.dumps(model)).score(X, payoff) > 0.6


def test_constraints_hold_in_the_labels(wine):
    class Linked(KMeans):
        def fit(self, X, y=None, sample_weight=None):
            super().fit(X)
            self.labels_[[177, 100]] = self.labels_[[0, 1]]
            return self

    labels = fit(*wine, clusterer=Linked(3), method={"n_init": Choice([1, 2])}).labels_
    assert (labels[0], labels[1]) == (labels[177], labels[100])


def test_a_function_of_a_cluster_sees_the_users_rows(wine):
    def utility(members):
        return {"strong": members.alcohol.mean() - 13, "pale": 5 - members.color_intensity.mean()}

    X = wine[0]
    model = fit(X, utility, k=2, method="weights", one_to_one=True)
    total = sum(utility(X[model.labels_ == segment])[action] for segment, action in enumerate(model.actions_))
    assert total == pytest.approx(model.path_.utility.iloc[-1])
    assert set(model.decide(X)) == {"strong", "pale"}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"k": 0}, "n_clusters is 0"),
        ({"k": 500}, "from 1 to 178"),
        ({"method": "best"}, "method is 'best'"),
        ({"scale": False, "method": "prototypes"}, "needs a search"),
        ({"one_to_one": True}, "5 clusters and 3 actions"),
        ({"limits": {"z": 3}}, "names 'z'"),
        ({"limits": {"a": 1.5}}, "limit on 'a' is 1.5"),
        ({"limits": {"a": 1, "b": 1, "c": 1}}, "Every action has a limit"),
        ({"categorical": ["colour"]}, "'colour'"),
    ],
)
def test_bad_options_are_named(wine, options, message):
    with pytest.raises(ValueError, match=message):
        fit(*wine, **options)


def test_tables_that_do_not_match_are_refused(wine, wine_model):
    X, payoff = wine
    with pytest.raises(ValueError, match="178 rows and the payoff 100"):
        fit(X, payoff[:100])
    with pytest.raises(ValueError, match="no row 0"):
        fit(X, payoff.set_axis(payoff.index + 1))
    with pytest.raises(ValueError, match="lacks the column 'ash'"):
        wine_model.decide(X.drop(columns="ash"))
    with pytest.raises(ValueError, match="12 columns"):
        wine_model.decide(X.to_numpy()[:, 1:])
    with pytest.raises(ValueError, match="has the actions"):
        wine_model.score(X, payoff.rename(columns={"a": "z"}))


def test_a_refused_fit_leaves_no_half_fitted_model(wine):
    X, payoff = wine
    model = fit(X, payoff, method={})
    with pytest.raises(ValueError, match="actions"):
        model.set_params(one_to_one=True).fit(X.iloc[:, :3], payoff)
    with pytest.raises(NotFittedError):
        model.predict(X)


def test_what_needs_a_search_gets_one_by_default(wine):
    def utility(members):
        return {"strong": members.alcohol.mean() - 13, "pale": 5 - members.color_intensity.mean()}

    X, payoff = wine
    assert fit(X, utility).setting_ == fit(X, utility, method="weights").setting_
    assert fit(X, payoff, scale=False).setting_ == fit(X, payoff, scale=False, method="weights").setting_
    assert len(fit(X.iloc[:, :3], payoff, clusterer=AgglomerativeClustering(3)).actions_) == 3


def test_outcomes_without_labels_are_never_matched_to_the_wrong_rows():
    X, payoffs = normal(300, 3).sample(frac=1, random_state=0), {"skip": {0: 0, 1: 0}, "call": {0: -1, 1: 1}}
    payoff = payoff_matrix((X.x0 > 0).to_numpy(int), payoffs)
    assert fit(X.rename(index=str), payoff).gain_ > 0.9
    assert cross_val_score(UtilityClustering(2, random_state=0), X, payoff, cv=2).min() > 0.9
    with pytest.raises(ValueError, match="either order may be meant"):
        fit(X, payoff)
    assert fit(X, payoff.set_axis(X.index)).gain_ > 0.9


def test_actions_fitted_by_position_are_scored_by_position(wine, wine_model):
    X, payoff = wine
    assert fit(X, payoff.to_numpy()).score(X, payoff) == wine_model.score(X, payoff)


def test_a_table_that_would_take_too_long_is_refused():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.integers(0, 90, (1500, 12))).mask(rng.random((1500, 12)) < 0.5).astype("category")
    with pytest.raises(ValueError, match="would take too long"):
        fit(X, rng.random((1500, 2)))
    with pytest.raises(ValueError, match="5,001 numbers and categories"):
        fit(np.zeros((5, 5001)), np.eye(5))


@pytest.mark.parametrize("method", ["scores", "rules", "features"])
def test_expected_payoffs_are_in_money_and_rank_the_rows_within_a_segment(method):
    X = normal(3000, 4).rename(index=str)
    truth = pd.DataFrame({"skip": 50 + 5 * X.x2, "call": 51 + 5 * X.x2 + 2 * X.x0 + X.x1})
    model = fit(X[:1000], (truth + np.random.default_rng(1).normal(size=truth.shape))[:1000], method=method)
    expected, truth = model.expected_payoff(X[1000:]), truth[1000:]
    assert (expected - truth).abs().mean().max() < 0.4
    called = model.decide(X[1000:]) == "call"
    assert (expected.call - expected.skip)[called].corr((truth.call - truth.skip)[called]) > 0.95
    assert (model.expected_payoff(X[1000:] * np.nan) - [50, 51]).abs().max(axis=None) < 0.5


def test_the_default_sharpens_a_threshold_in_front_of_a_slant():
    X = normal(6000, 6)
    payoff = yes_or_no((X.x0 > 0) & (X.x1 + X.x2 + X.x3 > -1))
    model = fit(X[:1000], payoff[:1000])
    assert model.score(X[1000:], payoff[1000:]) > unseen_share(X, payoff, 1000, method="prototypes")


def test_a_logs_own_columns_are_no_features_and_its_gain_is_in_money():
    rng, table = np.random.default_rng(1), normal(3000, 3)
    table["arm"] = rng.choice(["none", "mail"], len(table))
    table["spend"] = (table.arm == "mail") * 10 * np.sign(table.x0) + rng.normal(0, 10, len(table))
    payoff = Log(table, "arm", "spend")
    model = fit(table, payoff)
    assert model.encoder_.columns.tolist() == ["x0", "x1", "x2"]
    assert model.gain_ == pytest.approx(5, abs=1)
    assert model.score(table[["x0", "x1", "x2"]], payoff) == pytest.approx(5, abs=1)
    assert "a row more than one action" in model.status_ and "%" not in model.status_
    with pytest.raises(ValueError, match="payoff_from_log"):
        fit(table[["x0"]], table.pivot(columns="arm", values="spend"))


def test_a_log_in_which_only_a_middle_band_responds_is_learnt():
    rng, table = np.random.default_rng(0), normal(6000, 10)
    lift, mailed = np.where(table.x0.abs() < 0.67, 1, -1), rng.integers(2, size=6000)
    reward = mailed * lift + rng.normal(0, 2, 6000)
    model = fit(table[:1500], Log(table[:1500], mailed[:1500], reward[:1500]))
    assert (model.decide(table[1500:]) * lift[1500:]).mean() > 0.4  # of 0.5


def test_a_bet_that_lost_on_held_out_rows_of_a_log_says_so():
    rng, table = np.random.default_rng(0), normal(600, 3)
    logs = [Log(table, rng.integers(2, size=600), rng.normal(size=600)) for _ in range(4)]
    model = min((fit(table, log, method="rules", evidence=-np.inf) for log in logs), key=lambda m: m.gain_)
    assert model.gain_ < 0
    assert model.status_.startswith("No clear gain") and "a row less than one action" in model.status_


def test_an_action_that_always_pays_nothing_is_expected_to():
    X = normal(1000, 3)
    call = np.exp(2 * X.x1) * (X.x0 > 0) - 1
    expected = fit(X, pd.DataFrame({"skip": 0.0, "call": call})).expected_payoff(X)
    assert (expected.skip == 0).all() and expected.call.min() >= -1
    assert expected.call.corr(call) > 0.5


def test_columns_of_many_categories_are_learnt_from_and_show_no_gain_where_there_is_none():
    rng, X = np.random.default_rng(0), normal(4000, 2)
    shop = rng.integers(80, size=4000)
    X["shop"], X["idle"] = pd.Categorical(shop), pd.Categorical(rng.integers(80, size=4000))
    payoff = pd.DataFrame({"skip": 0.0, "call": X.x0 + rng.normal(size=80)[shop]})
    assert unseen_share(X, payoff, 2000, method="prototypes") > 0.98
    assert fit(X[:1000], yes_or_no(rng.random(1000) < 0.5), method="prototypes").gain_ == 0


def test_groups_may_name_a_column_which_is_then_no_feature(wine):
    X, payoff = wine
    model = UtilityClustering(random_state=0).fit(X.assign(who=np.arange(178) // 2), payoff, groups="who")
    same = UtilityClustering(random_state=0).fit(X, payoff, groups=pd.Series(np.arange(178) // 2)[::-1])
    assert (model.n_features_in_, model.gain_) == (13, same.gain_)


def test_the_profile_tells_segments_with_one_action_apart():
    X = normal(900, 3).rename(columns={"x2": "<b>"})
    yes = X.x0.abs() > 1
    model = fit(X, yes_or_no(yes), method="prototypes")
    profile = model.profile(X.assign(bought=yes, name=X.index.astype(str) + "x"))
    assert profile.loc["number of rows"].tolist() == [*map(str, np.bincount(model.labels_)), "900"]
    assert "name" not in profile.index
    called = profile.loc[:, profile.loc["action"] == "call"]
    assert called.loc["bought"].str.match(r"(9\d|100)% yes").tolist() == [True] * 2
    descriptions = called.loc["description"]
    assert sorted(descriptions.str.extract(r"(\w+ in x0)")[0]) == ["high in x0", "low in x0"]
    assert not descriptions.str.contains("segment").any()
    page = model._repr_mimebundle_()["text/html"]
    assert "&lt;b&gt;" in page and "attainable payoff" in page
    assert [label.get_text().split()[-1] for label in model.plot().axes[0].get_xticklabels()] == [
        *model.actions_
    ]
    assert "UtilityClustering" in UtilityClustering()._repr_mimebundle_()["text/html"]


def leavers(n_rows, seed=0):
    """Four actions, which keep a share of a leaver's own value. Also their true expected payoffs."""
    rng = np.random.default_rng(seed)
    X = normal(n_rows, 3, seed + 1).assign(value=rng.lognormal(5.5, 0.8, n_rows))
    chance = 1 / (1 + np.exp(1.5 - 2 * X.x0))
    kept = pd.Series({"none": 0, "mail": 0.05, "call": 0.2, "visit": 0.4})
    payoff, truth = (
        pd.DataFrame(np.outer(X.value * leaves, kept), columns=kept.index) - pd.Series(COSTS)
        for leaves in (rng.random(n_rows) < chance, chance)
    )
    return X, payoff, truth


COSTS = {"none": 0, "mail": 2, "call": 15, "visit": 50}


@pytest.fixture(scope="module")
def by_scores():
    return fit(*leavers(1200)[:2], method="scores")


def test_scores_give_each_row_its_best_expected_payoff_and_nearly_the_true_best(by_scores):
    new, _, truth = leavers(2000, seed=5)
    assert by_scores.method_ == "scores" and sorted(by_scores.actions_) == sorted(COSTS)
    assert by_scores.score(new, truth) > 0.93
    gappy = new[:200].mask(np.random.default_rng(0).random((200, 4)) < 0.3)
    assert (by_scores.decide(gappy) == by_scores.expected_payoff(gappy).idxmax(axis=1)).all()
    assert (pickle.loads(pickle.dumps(by_scores)).decide(gappy[:7]) == by_scores.decide(gappy)[:7]).all()
    assert len(fit(*leavers(300)[:2], k=2, method="scores").actions_) == 2


def test_scores_have_profiles_importances_and_a_confidence(by_scores):
    new = leavers(500, seed=5)[0]
    profile = by_scores.profile(new)
    assert "high in x0" in profile.loc["description", profile.loc["action"] == "visit"].item()
    assert by_scores.feature_importances_[[0, 3]].sum() > 0.9
    assert (by_scores.confidence(new) == 1).all()
    assert by_scores.confidence(new.assign(x0=np.nan)).mean() < 0.6
    assert by_scores.confidence(new.assign(x1=np.nan)).mean() > 0.85
    with pytest.raises(ValueError, match="cannot express segments from scores"):
        by_scores.to_sql("t")


@pytest.mark.parametrize("method", ["auto", "rules"])
def test_a_budget_is_shared_among_actions_beside_a_limit(method):
    options = {"action_budget": 2000, "action_costs": COSTS, "limits": {"mail": 50}}
    model = fit(*leavers(1000)[:2], k=4, method=method, **options)
    new, _, truth = leavers(1000, seed=5)
    decided = pd.Series(model.decide(new))
    assert 1950 < decided.map(COSTS).sum() <= 2000 and (decided == "mail").sum() <= 50
    assert set(model.actions_) == set(COSTS) and model.score(new, truth) > 0.9


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"action_budget": 5}, "action_budget needs action_costs"),
        ({"action_budget": -1, "action_costs": {"a": 1}}, "action_budget must be a number"),
        ({"action_budget": 5, "action_costs": {"z": 1}}, "action_costs names 'z'"),
        ({"action_budget": 5, "action_costs": {"a": 1, "b": 1, "c": 2}}, "cheapest action .* these 178 rows"),
    ],
)
def test_a_budget_that_cannot_be_kept_is_refused(wine, options, message):
    with pytest.raises(ValueError, match=message):
        fit(*wine, k=1, **options).decide(wine[0])


@pytest.mark.filterwarnings("error::afa_lib.beyond.new_rows.NewRowsWarning")
def test_new_rows_in_other_words_get_a_warning_if_the_column_matters():
    X = normal(300, 1).assign(member=["yes", "no"] * 150)
    model = fit(X, yes_or_no(X.member == "yes"), method="rules")
    model.decide(X.assign(x0=1000 + X.x0))
    with pytest.warns(NewRowsWarning, match="'member' has categories that the fitted rows lack"):
        model.decide(X.assign(member=X.member.str.title()))
