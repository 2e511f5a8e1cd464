import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.special import logsumexp, softmax
from scipy.stats import multivariate_t
from sklearn.cluster import KMeans
from sklearn.datasets import load_iris, load_wine, make_blobs
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.metrics import adjusted_rand_score as ari
from sklearn.mixture import GaussianMixture
from sklearn.utils.estimator_checks import parametrize_with_checks

from afa_lib import MaskedMixture
from afa_lib.beyond.labelled_tables import labelled_table
from afa_lib.beyond.mixture.em import Constants
from afa_lib.beyond.mixture.estimator import FINISH_ROWS
from afa_lib.beyond.new_rows import NewRowsWarning
from afa_lib.clustering.metrics import misplaced


def hidden(X, share, seed=0):
    return np.where(np.random.default_rng(seed).random(X.shape) < share, np.nan, X)


def fitted(X, k=3, **settings):
    return MaskedMixture(k, random_state=0, **settings).fit(X)


def changed(**constants):
    return type("Changed", (MaskedMixture,), {"constants": Constants(**constants)})


@pytest.fixture
def blobs():
    X, classes = make_blobs(300, 6, centers=3, cluster_std=1.5, random_state=1)
    return hidden(X, 0.2), classes


@pytest.fixture
def survey():
    rng = np.random.default_rng(0)
    classes = rng.integers(3, size=300)
    answers = np.where(rng.random((300, 6)) < 0.8, classes[:, None], rng.integers(3, size=(300, 6)))
    table = pd.DataFrame(np.array(["no", "maybe", "yes"])[answers], columns=list("abcdef"))
    return table.mask(rng.random(table.shape) < 0.2).assign(age=rng.normal(40, 9, 300)), classes


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@parametrize_with_checks([MaskedMixture(3, n_init=2), MaskedMixture(3, n_init=2, covariance="diagonal")])
def test_is_a_scikit_learn_estimator(estimator, check, monkeypatch):
    monkeypatch.setenv("SCIPY_ARRAY_API", "1")
    check(estimator)


@pytest.fixture
def mixed(survey):
    """Numbers, skewed numbers, a category, a flag and an amount that is mostly zero."""
    rng, (X, classes) = np.random.default_rng(0), load_wine(return_X_y=True)
    spend = np.exp(rng.normal(size=178)) * (rng.random(178) < 0.1 + 0.25 * classes)
    table = pd.DataFrame(hidden(np.c_[X[:, :5], np.exp(X[:, 6]), X[:, 7] > 0.3, spend], 0.3)).add_prefix("x")
    return table.assign(a=survey[0]["a"])


def test_memberships_and_score_equal_scipys_t_distribution(mixed):
    model = changed(tie_variance=0.0)(3, random_state=0).fit(mixed)
    p, cells = model.distribution_.parameters, model.distribution_.cells(model.sample_.codes)
    assert len(p.chances) == 2 + 3 and p.transforms.any()
    answers = mixed.a.map({"maybe": 2, "no": 3, "yes": 4})
    matrix, joint = np.diag(p.noise) + p.loadings @ p.loadings.T, np.zeros((178, 3))
    for i, c in np.ndindex(joint.shape):
        own = slice(*cells.bounds[i : i + 2])
        known, zero = cells.coordinates[own], mixed.x7[i] == 0
        t = multivariate_t(
            p.means[known, c], p.scales[c] * matrix[np.ix_(known, known)], df=Constants().freedom
        )
        joint[i, c] = np.log(p.shares[c]) + t.logpdf(cells.values[own, 0]) + cells.log_slopes[own].sum()
        if not np.isnan(mixed.x7[i]):
            joint[i, c] += np.log(p.chances[0 if zero else 1, c])
        if not np.isnan(answers[i]):
            joint[i, c] += Constants().category_weight * np.log(p.chances[int(answers[i]), c])
    assert np.allclose(model.predict_proba(mixed), softmax(joint, 1))
    assert model.score(mixed) == pytest.approx(logsumexp(joint, axis=1).mean())
    assert (model.predict(mixed) == model.labels_).all()


def test_the_score_is_a_density_whichever_transform_is_chosen():
    x = np.exp(np.random.default_rng(0).normal(size=(500, 1)))
    model = fitted(x, 2)
    assert model.distribution_.parameters.transforms[0] > 0
    grid = np.sinh(
        np.linspace(*np.arcsinh(model.distribution_.scale.limits[0]), 601)
    )  # values beyond these are clipped
    density = [np.exp(model.score([[value]])) / model.distribution_.scale.units[0] for value in grid]
    assert np.trapezoid(density, grid) == pytest.approx(1, abs=0.01)


def test_recovers_a_known_covariance_from_half_the_cells():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 2)) @ rng.normal(size=(2, 8)) + 0.8 * rng.normal(size=(3000, 8))
    p = changed(ridge=0.0)(1, random_state=0).fit(hidden(X, 0.5)).distribution_.parameters
    matrix = np.diag(p.noise) + p.loadings @ p.loadings.T
    assert np.abs(matrix / np.sqrt(np.outer(*[np.diag(matrix)] * 2)) - np.corrcoef(X.T)).max() < 0.1


@pytest.mark.parametrize(
    ("share", "distance", "shifted", "columns"),
    [
        (0.005, 35, 1, 5),
        (0.02, 35, 2, 5),
        (0.03, 35, 1, 3),
        (0.05, 20, 1, 5),
        (0.5, 10, 1, 10),
        (0.25, 8, 1, 30),
        (0.05, 2.5, 4, 8),
    ],
)
def test_finds_a_planted_group(share, distance, shifted, columns):
    X, planted = np.random.default_rng(0).normal(size=(800, columns)), np.arange(800) < 800 * share
    X[planted, :shifted] += distance
    assert ari(planted, fitted(X, 2).labels_) > 0.9


@pytest.mark.parametrize("seed", range(4))
def test_finds_groups_of_unequal_spread_as_a_gaussian_mixture_does(seed):
    rng = np.random.default_rng(seed)
    classes = rng.integers(3, size=600)
    centres, spreads = np.array([[0, 0], [4, 0], [2, 3.5]]), np.array([[0.4], [1], [2.5]])
    X = centres[classes] + spreads[classes] * rng.normal(size=(600, 2))
    peer = GaussianMixture(3, covariance_type="spherical", n_init=3, random_state=0).fit_predict(X)
    assert ari(classes, fitted(X).labels_) > ari(classes, peer) - 0.1


@pytest.mark.parametrize("seed", range(3))
def test_scattered_wild_cells_do_not_take_a_cluster(seed):
    rng, classes = np.random.default_rng(seed), np.arange(600) % 3
    X = 5 + rng.normal(size=(600, 9)) + 2 * (np.arange(9) % 3 == classes[:, None])
    assert ari(classes, fitted(X * np.where(rng.random(X.shape) < 0.01, 50, 1)).labels_) > 0.8


def test_no_transform_magnifies_the_step_from_none_to_one():
    rng = np.random.default_rng(0)
    X = np.c_[rng.negative_binomial(1, 0.25, 500), np.exp(2 * rng.normal(size=500))]
    scale = fitted(X, 2).distribution_.scale
    steps = np.diff(scale.cells(np.c_[np.arange(3.0), np.ones(3)]).values[::2], axis=0)
    assert (steps[0] < 2 * steps[1]).all()  # as under log(1 + x)
    assert scale.units[1] < 2  # an amount, which has no steps, still gets a logarithm


def test_finds_groups_in_a_table_far_wider_than_long():
    rng, classes = np.random.default_rng(0), np.arange(60) % 3
    X = rng.normal(size=(60, 800))
    X[:, :100] += 0.8 * rng.normal(size=(3, 100))[classes]
    model = fitted(hidden(X, 0.3), n_init=4)
    assert ari(classes, model.labels_) > 0.9 and model.distribution_.parameters.loadings.size == 0


def test_a_category_that_goes_with_the_numbers_does_not_hide_the_clusters():
    table, species = labelled_table("penguins")
    assert ari(species, fitted(table).labels_) > 0.9


def test_mostly_zero_spending_is_clustered_as_well_as_by_k_means_on_logarithms():
    rng = np.random.default_rng(0)
    classes = np.arange(240) % 3
    buys = rng.random((240, 15)) < np.where(np.arange(15) % 3 == classes[:, None], 0.5, 0.03)
    X = buys * np.exp(3 + rng.normal(size=buys.shape))
    peer = KMeans(3, n_init=10, random_state=0).fit_predict(np.log1p(X))
    assert ari(classes, fitted(X).labels_) > max(ari(classes, peer) - 0.05, 0.7)


def in_words(groups, rng, n_items=8, n_levels=5):
    """Answers on a scale, as words whose order the table does not give."""
    leanings = 0.9 * rng.normal(size=(groups.max() + 1, n_items))[groups]
    levels = np.clip(np.rint(leanings + rng.normal(size=leanings.shape)) + 2, 0, n_levels - 1).astype(int)
    return pd.DataFrame(np.array(list("vwxyz"))[levels]).add_prefix("item ")


def test_on_words_it_is_the_latent_class_model():
    rng = np.random.default_rng(0)
    table = in_words(rng.integers(3, size=600), rng).assign(flag=rng.random(600) < 0.3)
    table = table.mask(rng.random(table.shape) < 0.2)
    model = fitted(table, tol=1e-9)
    memberships, dummies = (
        model.predict_proba(table),
        [pd.get_dummies(table[j]).to_numpy(float) for j in table],
    )
    log_joint = np.log(memberships.sum(axis=0) + table.notna().sum(axis=1).mean())
    for answers in dummies:
        overall = answers.sum(axis=0) + 1
        counts = answers.T @ memberships + (len(overall) * overall / overall.sum())[:, None]
        log_joint = log_joint + answers @ np.log(counts / counts.sum(axis=0))
    assert np.allclose(softmax(log_joint, axis=1), memberships, atol=1e-3)


@pytest.mark.parametrize("k", [1, 2, 3])
def test_bic_finds_the_planted_number_of_clusters_in_words(k):
    rng = np.random.default_rng(0)
    table = in_words(groups := np.arange(600) % k, rng, n_items=12)
    assert np.argmin([fitted(table, count, n_init=4).bic(table) for count in (1, 2, 3, 4)]) + 1 == k
    assert ari(groups, fitted(table, k).labels_) > 0.7


def test_bic_sees_no_clusters_in_correlated_noise():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 8)) + rng.normal(size=(400, 1))
    assert np.argmin([fitted(X, k, n_init=4).bic(X) for k in (1, 2, 3)]) == 0


@pytest.mark.parametrize("seed", range(6))
def test_bic_is_not_swayed_by_factors_that_fit_noise(seed):
    """On a wide, sparse table each factor is dear, and two fits seldom use equally many."""
    X = hidden(np.random.default_rng(seed).normal(size=(270, 40)), 0.4)
    one, two = (fitted(X, k, n_init=4).bic(X) for k in (1, 2))
    assert one < two and one == pytest.approx(fitted(X, 1, covariance="diagonal").bic(X), rel=0.005)


def test_a_category_adds_no_coordinate_however_many_values_it_has():
    rng, groups = np.random.default_rng(0), np.arange(900) % 3
    table = pd.DataFrame(rng.integers(40, size=(900, 6)) + 30 * groups[:, None]).astype("category")
    model = fitted(table)
    assert ari(groups, model.labels_) > 0.95 and model.distribution_.parameters.means.size == 0


def test_ordered_answers_are_clustered_about_as_well_as_by_k_means():
    leads = []
    for seed in range(6):
        rng, groups = np.random.default_rng(seed), np.arange(120) % 3
        ranks = np.rint(3 + 0.8 * rng.normal(size=(3, 8))[groups] + 1.1 * rng.normal(size=(120, 8))).clip(
            0, 6
        )
        scale = pd.CategoricalDtype(list("gfedcba"), ordered=True)
        table = pd.DataFrame(np.array(scale.categories)[ranks.astype(int)]).astype(scale)
        peer = KMeans(3, n_init=10, random_state=0).fit_predict(ranks)
        leads.append(ari(groups, fitted(table).labels_) - ari(groups, peer))
    assert np.mean(leads) > -0.04


@pytest.mark.parametrize(("k", "n_idle"), [(2, 1), (2, 2), (3, 1)])
def test_lumpy_columns_that_go_with_nothing_do_not_make_the_clusters(k, n_idle):
    rng, groups = np.random.default_rng(0), np.arange(300) % k
    measures = rng.normal(size=(300, 12)) + 0.5 * k * (np.arange(12) % k == groups[:, None])
    X = np.c_[measures, rng.normal(size=(300, n_idle)) + 7 * rng.integers(2, size=(300, n_idle))]
    model, peer = fitted(X, k), KMeans(k, n_init=10, random_state=0).fit_predict(measures)
    assert ari(groups, model.labels_) > ari(groups, peer) - 0.1
    assert sorted(model.idle_columns_) == list(range(12, 12 + n_idle))
    assert ari(groups, changed(most_idle=0)(k, random_state=0).fit(X).labels_) < 0.5


@pytest.mark.parametrize("share", [0.03, 0.4])
def test_a_split_in_one_column_does_not_give_way_to_slices_of_correlated_ones(share):
    rng, apart = np.random.default_rng(0), np.arange(600) < 600 * share
    X = rng.normal(size=(600, 8)) + rng.normal(size=(600, 1))
    X[:, 0] = rng.normal(size=600) + 20 * apart
    assert ari(apart, fitted(X, 2).labels_) == 1


def test_a_split_in_one_column_is_sure_only_once_the_other_columns_could_show_a_rival():
    rng, halves = np.random.default_rng(0), np.arange(300) % 2
    X = np.c_[rng.normal(size=(300, 11)), rng.normal(size=300) + 8 * halves]
    sparse = np.c_[hidden(X[:, :11], 0.8), X[:, 11]]
    early, late = fitted(sparse, 2), fitted(hidden(X, 0.02), 2)
    assert (
        ari(halves, early.labels_) > 0.95 and early.grouping_doubt_ >= 0.5 and early.confidence_.mean() < 0.85
    )
    assert ari(halves, late.labels_) > 0.9 and late.grouping_doubt_ == 0 and late.confidence_.mean() > 0.95


def test_a_few_odd_raters_get_no_cluster_and_ratings_without_groups_show_none():
    rng = np.random.default_rng(0)
    spreads, activity = np.exp(0.4 * rng.normal(size=(200, 1))), rng.beta(1, 4, size=(200, 1))
    spreads[:2], activity[:2] = 2.5, 0.9
    stars = np.rint(3.3 + 0.5 * rng.normal(size=(200, 1)) + spreads * rng.normal(size=(200, 100))).clip(1, 5)
    X = np.where(rng.random(stars.shape) < activity, stars, np.nan)
    model = fitted(X, 4, n_init=6)
    assert np.bincount(model.labels_).min() >= 10
    assert model.bic(X) > fitted(X, 1).bic(X)


def test_a_rater_of_nearly_everything_gets_no_cluster_to_herself():
    rng = np.random.default_rng(0)
    ratings = rng.normal(size=(400, 400)) * np.r_[1.5, 1.5, np.ones(398)][:, None]
    activity = np.r_[0.9, 0.9, np.full(398, 0.08)][:, None]
    X = np.where(rng.random(ratings.shape) < activity, ratings, np.nan)
    assert np.bincount(fitted(X, 4, n_init=4).labels_, minlength=4).min() >= 10


def test_the_order_of_the_columns_does_not_matter(mixed):
    assert np.allclose(fitted(mixed).doubt_, fitted(mixed.iloc[:, ::-1]).doubt_)


def test_two_equal_groupings_are_reported_as_rivals(blobs):
    X = np.random.default_rng(0).normal(size=(400, 4))
    one, other = np.arange(400) % 2, np.arange(400) // 200
    model = fitted(hidden(X + 6 * np.c_[one, one, other, other], 0.05), 2)
    found = np.array([model.labels_, model.rivals_[0].labels])
    assert all(max(ari(truth, labels) for labels in found) > 0.9 for truth in (one, other))
    assert model.grouping_doubt_ > 0.1
    assert fitted(blobs[0]).grouping_doubt_ == 0


def test_gaps_that_go_with_the_clusters_are_used_but_not_those_left_by_choice():
    rng, classes = np.random.default_rng(0), np.arange(600) % 2
    X = rng.normal(size=(600, 4)) + 1.8 * classes[:, None]
    withheld = (X > 2) & (rng.random(X.shape) < 0.8)
    model = fitted(np.where(withheld, np.nan, X), 2, warm_start=True)
    assert len(model.telling_gaps_) == 4 and ari(classes, model.labels_) > 0.75
    stays = 1 - misplaced(model.labels_, fitted(X, 2).labels_)
    assert model.confidence_.mean() == pytest.approx(stays, abs=0.08)

    sparse = hidden(X, 0.4)
    chosen = np.where(classes[:, None] == 0, X, sparse)
    assert len(fitted(chosen, 2).telling_gaps_) == 4
    warm = fitted(sparse, 2, warm_start=True).fit(chosen)
    assert len(warm.telling_gaps_) == 0
    assert len(MaskedMixture(2).fit(chosen, bought=np.isnan(sparse) > np.isnan(chosen)).telling_gaps_) == 0
    with pytest.raises(ValueError, match="bought needs"):
        MaskedMixture(2).fit(chosen, bought=[True])


def test_a_block_of_questions_skipped_together_counts_once():
    rng, classes = np.random.default_rng(0), np.arange(900) % 2
    X = rng.normal(size=(900, 12))
    X[:, :2] += 2.5 * classes[:, None]
    X[rng.random(900) < 0.3 + 0.3 * classes, 2:] = np.nan
    model = fitted(X, 2)
    assert len(model.telling_gaps_) == 1 and ari(classes, model.labels_) > 0.8


def test_drawn_gaps_follow_their_rows(mixed):
    X = load_wine().data
    sparse = hidden(X, 0.3)
    drawn, gaps = fitted(sparse).sample_gaps(sparse, 0), np.isnan(sparse[:, 6])
    assert (drawn == X)[~np.isnan(sparse)].all()
    assert np.corrcoef(drawn[gaps, 6], X[gaps, 6])[0, 1] > 0.5
    table = fitted(mixed).sample_gaps(mixed, 0)
    assert all(table[name].isin(mixed[name].dropna()).all() for name in mixed)
    assert (table.x7[mixed.x7.isna()] == 0).mean() == pytest.approx((mixed.x7.dropna() == 0).mean(), abs=0.15)


@pytest.mark.parametrize("share", [0, 0.3, 0.6])
def test_a_start_on_unchanged_cells_moves_nobody(share):
    for X in load_wine().data, load_iris().data:
        labels = fitted(X := hidden(X, share)).labels_
        assert (MaskedMixture(3, random_state=1).fit(X, start=labels).labels_ == labels).all()


def test_agrees_with_scikit_learn_on_a_complete_table():
    X = load_iris().data
    model = fitted(X)
    assert (
        ari(
            model.labels_, GaussianMixture(3, covariance_type="tied", n_init=5, random_state=0).fit_predict(X)
        )
        > 0.8
    )
    assert (model.confidence_ == 1).all()


@pytest.mark.parametrize("covariance", ["low-rank", "diagonal"])
def test_finds_many_blobs(covariance):
    X, classes = make_blobs(1500, 10, centers=15, random_state=0)
    assert ari(classes, fitted(hidden(X, 0.3), 15, covariance=covariance).labels_) > 0.97


def test_text_and_codes_give_the_same_clusters(survey):
    table, classes = survey
    codes = table.replace({"maybe": "0", "no": "1", "yes": "2"}).to_numpy(dtype=float)
    labels = fitted(table).labels_
    assert ari(classes, labels) > 0.85
    for categorical in range(6), [True] * 6 + [False]:
        assert (fitted(codes, categorical=categorical).labels_ == labels).all()


def test_an_unseen_category_is_a_gap_and_columns_go_by_label(survey):
    table, _ = survey
    model = fitted(table)
    with pytest.warns(NewRowsWarning, match="'a' has categories that the fitted rows lack"):
        unseen = model.predict_proba(table.assign(a="never").iloc[:, ::-1])
    with pytest.warns(NewRowsWarning, match="'a' is empty"):
        assert (unseen == model.predict_proba(table.assign(a=None))).all()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("as_frame", [True, False])
def test_new_rows_in_another_unit_are_named_and_like_ones_are_not(as_frame):
    table = load_wine(as_frame=True).data.sample(frac=1, random_state=0)
    as_given = pd.DataFrame if as_frame else np.asarray
    model = fitted(as_given(table[:120]))
    model.predict(as_given(table[120:]))
    with pytest.warns(NewRowsWarning, match=f"{'proline' if as_frame else 12}'? looks nothing like"):
        model.predict(as_given(table[120:].assign(proline=table.proline / 1000)))


def test_the_order_of_the_rows_does_not_change_a_prediction_after_buying():
    rng, classes = np.random.default_rng(0), np.arange(300) % 2
    X = rng.normal(size=(300, 4)) + 1.5 * classes[:, None]
    withheld = (X > 1.5) & (rng.random(X.shape) < 0.8)
    bought = withheld & (rng.random(X.shape) < 0.5)
    table = np.where(withheld & ~bought, np.nan, X)
    model = MaskedMixture(2, random_state=0).fit(table, bought=bought)
    assert len(model.telling_gaps_) > 0
    assert (model.predict_proba(table) == model.predict_proba(table[::-1])[::-1]).all()


def test_start_and_bought_go_by_label(survey):
    table = survey[0].rename(lambda row: f"row {row}")
    start = pd.Series((fitted(table).labels_ + 1) % 3, table.index)
    bought = table.notna() & (np.random.default_rng(0).random(table.shape) < 0.2)
    model = MaskedMixture(3, random_state=0).fit(table, start=start[:5:-1], bought=bought.iloc[::-1, ::-1])
    assert (model.labels_ == start).all()
    assert (model.gaps_ == (table.isna() | bought)).all(axis=None)
    with pytest.raises(ValueError, match="start has none of the table's row labels"):
        model.fit(table, start=start.reset_index(drop=True))


def test_units_do_not_matter_and_the_input_is_untouched():
    X = hidden(load_wine().data, 0.5)
    before = X.copy()
    one, other = fitted(X), fitted(X * np.logspace(-30, 30, 13))
    assert (one.labels_ == other.labels_).all()
    assert np.allclose(one.confidence_, other.confidence_)
    assert np.array_equal(X, before, equal_nan=True)


def test_empty_constant_and_wild_cells_leave_the_clusters_alone(blobs):
    X, classes = blobs
    X[0], X[1, 0], X[2] = np.nan, 1e300, -1e9
    model = fitted(np.c_[X, np.full(300, np.nan), np.full(300, 7.0)])
    assert ari(classes[3:], model.labels_[3:]) > 0.97
    assert model.confidence_[0] < 0.5
    assert model.confidence_[3:].mean() > 0.97


def test_duplicate_rows_share_a_cluster_and_too_few_distinct_ones_are_named():
    X = np.repeat([[0.0, 1, 5], [4, 2, 0]], 20, axis=0)
    assert ari(fitted(X, 2).labels_, X[:, 0]) == 1
    with pytest.warns(ConvergenceWarning, match="only 2 distinct groups"):
        fitted(X, 4)
    with pytest.warns(ConvergenceWarning, match="only 1 distinct groups"):
        assert fitted(np.full((9, 2), np.nan)).confidence_.max() < 0.5


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"covariance": "full"}, "'full'"),
        ({"categorical": [9]}, "names 9"),
        ({"categorical": [True]}, "mask of 1"),
        ({"categorical": [0]}, "Column 0 is categorical"),
        ({"n_init": 0}, "n_init"),
    ],
)
def test_bad_settings_are_named(blobs, settings, message):
    with pytest.raises(ValueError, match=message):
        fitted(blobs[0], **settings)


def test_a_bad_start_and_an_unfitted_model_are_refused(blobs):
    with pytest.raises(ValueError, match="from 0 to 2"):
        MaskedMixture(3).fit(blobs[0], start=np.full(300, 3))
    with pytest.raises(NotFittedError):
        MaskedMixture().confidence_  # noqa: B018


@pytest.mark.parametrize("seed", range(3))
def test_a_start_keeps_numbers_and_rows(seed):
    X = load_wine().data
    sparse = hidden(X, 0.8, seed)
    start = (fitted(sparse).labels_ + 1) % 3
    sparse[:10, 0] = X[:10, 0]
    assert (MaskedMixture(3, random_state=seed).fit(sparse, start=start).labels_ == start).mean() > 0.85


def test_a_wrong_or_partial_start_gives_way_to_clear_evidence(blobs):
    X, classes = blobs
    for start in np.arange(300) % 3, np.zeros(300), np.where(np.arange(300) < 9, classes, -1):
        assert ari(classes, (labels := MaskedMixture(3, random_state=0).fit(X, start=start).labels_)) > 0.97
    assert (labels == classes).mean() > 0.97


def test_a_warm_fit_keeps_its_numbers_through_new_columns_categories_and_values(survey):
    table, _ = survey
    model = fitted(table.assign(f=np.nan), warm_start=True)
    before, confidence = model.labels_, model.confidence_
    table.loc[0, "a"], table.loc[1, "age"] = "absent", 1e6
    for seed in range(4):
        assert (model.set_params(random_state=seed).fit(table).labels_ == before).mean() > 0.9
    assert (model.confidence_ != confidence).any()


def test_the_held_out_score_prefers_the_true_number_of_clusters(survey):
    table, _ = survey
    scores = [fitted(table[:200], k).score(table[200:]) for k in (1, 2, 3)]
    assert scores == sorted(scores)
    assert np.argmin([fitted(table, k).bic(table) for k in (1, 2, 3, 4, 5)]) == 2


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_a_large_table_is_the_same_on_any_threads_and_keeps_its_rare_cells(monkeypatch):
    X, classes = make_blobs(2 * FINISH_ROWS["low-rank"], 5, centers=3, random_state=1)
    X[0], X[30:, 4] = np.nan, np.nan
    models = []
    for threads in "1", "3":
        monkeypatch.setenv("OMP_NUM_THREADS", threads)
        models.append(fitted(X, n_init=2))
    assert (models[0].doubt_ == models[1].doubt_).all()
    assert ari(classes, models[0].labels_) > 0.99
    assert np.isfinite(models[0].sample_.codes[:, 4]).sum() == 29
    confidence = pickle.loads(pickle.dumps(models[0])).confidence_
    assert confidence[0] < 0.5
    assert confidence[1:].mean() > 0.99
