import pickle
from copy import deepcopy

import numpy as np
import pandas as pd
import pytest
from scipy.special import logsumexp, softmax
from scipy.stats import multivariate_normal
from sklearn.datasets import load_iris, load_wine, make_blobs
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.metrics import adjusted_rand_score as ari
from sklearn.mixture import GaussianMixture
from sklearn.utils.estimator_checks import parametrize_with_checks

from afa_lib import MaskedMixture
from afa_lib.clustering import mixture_kernels as kernels
from afa_lib.clustering.mixture import FINISH_ROWS


def hidden(X, share, seed=0):
    return np.where(np.random.default_rng(seed).random(X.shape) < share, np.nan, X)


def fitted(X, k=3, **settings):
    return MaskedMixture(k, random_state=0, **settings).fit(X)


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


def test_memberships_and_score_equal_the_literal_formula(survey):
    wine = pd.DataFrame(hidden(load_wine().data, 0.4)).add_prefix("x").assign(a=survey[0]["a"])
    model = fitted(wine)
    p, cells = model.parameters_, model.sample_
    covariance = np.diag(p.noise[:13]) + p.loadings[:13] @ p.loadings[:13].T
    numbers, categories = np.zeros((2, len(cells), 3))
    for i, row in enumerate(cells):
        known = np.flatnonzero(~np.isnan(row[:13]))
        for c in range(3):
            numbers[i, c] = multivariate_normal(p.means[known, c], covariance[np.ix_(known, known)]).logpdf(
                row[known]
            )
        if not np.isnan(row[13]):
            categories[i] = np.log(p.means[13 + int(row[13])])
    numbers += np.log(p.shares)
    assert np.allclose(model.predict_proba(wine), softmax(numbers + kernels.CATEGORY_WEIGHT * categories, 1))
    assert model.score(wine) == pytest.approx(logsumexp(numbers + categories, axis=1).mean())
    assert (model.predict(wine) == model.labels_).all()


def test_a_row_judged_without_itself_equals_a_fit_without_it():
    rng = np.random.default_rng(0)
    cells = hidden(np.c_[rng.normal(size=(12, 3)), rng.integers(3, size=12)], 0.2)
    cells[0, 3] = np.nan
    starts, weights = np.array([0, 1, 2, 3, 6]), rng.dirichlet([1, 1], 12)
    model = kernels.maximise(cells, starts, weights, None, 0.0, 0.0)
    without = model._replace(means=kernels.maximise(cells[1:], starts, weights[1:], None, 0.0, 0.0).means)
    found = kernels.expect(cells, model, weights).memberships[0]
    assert np.allclose(found, kernels.expect(cells[:1], without).memberships[0])


def test_recovers_a_known_covariance_from_half_the_cells(monkeypatch):
    monkeypatch.setattr("afa_lib.clustering.mixture_fit.REFINING_STEPS", 200)
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 2)) @ rng.normal(size=(2, 8)) + 0.8 * rng.normal(size=(3000, 8))
    p = fitted(hidden(X, 0.5), 1).parameters_
    assert np.abs(np.diag(p.noise) + p.loadings @ p.loadings.T - np.corrcoef(X.T)).max() < 0.1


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
    assert (
        model.predict_proba(table.assign(a="never").iloc[:, ::-1])
        == model.predict_proba(table.assign(a=None))
    ).all()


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


def test_confidence_matches_the_share_that_stays():
    X, errors = load_wine().data, []
    for seed in range(8):
        model = fitted(hidden(X, 0.65, seed), warm_start=True)
        kept = deepcopy(model).fit(X).labels_ == model.labels_
        sure = model.confidence_ > 0.9
        assert kept[sure].mean() > kept[~sure].mean()
        errors.append(model.confidence_.mean() - kept.mean())
    assert abs(np.mean(errors)) < 0.05


def test_rival_clusterings_cost_little_confidence_when_few_cells_are_missing():
    errors = []
    for seed in range(8):
        X = np.random.default_rng(seed).normal(size=(300, 5))  # any split fits as well as any other
        model = fitted(hidden(X, 0.02, seed + 100), warm_start=True)
        errors.append(model.confidence_.mean() - np.mean(deepcopy(model).fit(X).labels_ == model.labels_))
    assert abs(np.mean(errors)) < 0.05


def test_empty_columns_leave_doubt_and_constant_ones_none():
    X = load_wine().data
    assert fitted(np.where(np.arange(13) < 3, X, np.nan)).confidence_.mean() < 0.9
    assert (fitted(np.c_[X, np.where(np.arange(178) < 50, 1, np.nan)]).confidence_ == 1).all()


def test_the_held_out_score_prefers_the_true_number_of_clusters(survey):
    table, _ = survey
    scores = [fitted(table[:200], k).score(table[200:]) for k in (1, 2, 3)]
    assert scores == sorted(scores)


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
    assert models[0].parameters_.counts[4].sum() == pytest.approx(29)
    confidence = pickle.loads(pickle.dumps(models[0])).confidence_
    assert confidence[0] < 0.5
    assert confidence[1:].mean() > 0.99
