import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.cluster import KMeans
from sklearn.datasets import make_blobs
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score
from sklearn.utils.estimator_checks import parametrize_with_checks

from afa_lib import MaskedKMeans


def blobs(n=300, d=5, missing=0.0, seed=0, spread=3.0):
    X, y = make_blobs(n, d, centers=4, cluster_std=spread, random_state=seed)
    return np.where(np.random.default_rng(seed).random(X.shape) < missing, np.nan, X), y


@parametrize_with_checks([MaskedKMeans(n_init=2)])
def test_scikit_learn_contract(estimator, check, monkeypatch):
    monkeypatch.setenv("SCIPY_ARRAY_API", "1")
    check(estimator)


@pytest.mark.parametrize("n", [50, 129, 9000])
def test_complete_data_agrees_with_scikit_learn_from_the_same_start(n):
    X, _ = blobs(n, spread=6)
    ours, theirs = MaskedKMeans(4, init=X[:4]).fit(X), KMeans(4, init=X[:4], tol=0).fit(X)
    np.testing.assert_array_equal(ours.labels_, theirs.labels_)
    np.testing.assert_allclose(ours.cluster_centers_, theirs.cluster_centers_)
    np.testing.assert_allclose(ours.transform(X), theirs.transform(X))
    assert ours.inertia_ == pytest.approx(theirs.inertia_)


@settings(max_examples=25)
@given(st.integers(0, 10_000), st.integers(1, 9))
def test_the_result_is_a_fixed_point_of_the_definition(seed, d):
    X, _ = blobs(150, d, 0.4, seed)
    weights = np.random.default_rng(seed).integers(0, 3, d) + (np.arange(d) == 0)
    model = MaskedKMeans(3, n_init=1, feature_weights=weights, random_state=seed).fit(X)
    distances = np.nansum(weights * (X[:, None] - model.cluster_centers_) ** 2, axis=2)
    np.testing.assert_array_equal(model.labels_, distances.argmin(axis=1))
    assert model.inertia_ == pytest.approx(distances.min(axis=1).sum())
    for cluster in range(3):
        means = np.ma.masked_invalid(X[model.labels_ == cluster]).mean(axis=0)
        assert np.ma.allclose(model.cluster_centers_[cluster], means)


def test_threads_change_no_bit_and_the_input_is_untouched(monkeypatch):
    X, _ = blobs(40_000, missing=0.5)
    before, results = X.copy(), []
    for threads in "1", "3":
        monkeypatch.setenv("OMP_NUM_THREADS", threads)
        model = MaskedKMeans(4, n_init=1, random_state=0).fit(X)
        results.append((model.cluster_centers_.tobytes(), model.labels_.tobytes(), model.inertia_))
    assert results[0] == results[1]
    np.testing.assert_array_equal(X, before)


def test_row_order_does_not_matter_from_a_given_start():
    X, _ = blobs(missing=0.3)
    start, order = blobs()[0][:4], np.random.default_rng(0).permutation(len(X))
    labels = MaskedKMeans(4, init=start).fit(X).labels_
    np.testing.assert_array_equal(MaskedKMeans(4, init=start).fit(X[order]).labels_, labels[order])


def test_an_empty_cluster_is_repaired():
    X, y = blobs(spread=0.5, missing=0.2)
    start = np.vstack([[np.nanmean(X[y == c], axis=0) for c in range(3)], np.full(5, 1e6)])
    assert adjusted_rand_score(y, MaskedKMeans(4, init=start).fit(X).labels_) > 0.95


def test_restarts_keep_the_best():
    X, _ = blobs(missing=0.5)
    shared = np.random.RandomState(3)
    singles = [MaskedKMeans(7, n_init=1, random_state=shared).fit(X).inertia_ for _ in range(6)]
    assert MaskedKMeans(7, n_init=6, random_state=3).fit(X).inertia_ == min(singles) < max(singles)


def test_warm_start_and_start_labels_keep_the_numbering():
    X, _ = blobs(missing=0.1)  # an empty row would go to whichever cluster is first
    model = MaskedKMeans(4, warm_start=True, random_state=0).fit(X)
    labels = model.labels_
    np.testing.assert_array_equal(model.set_params(random_state=5).fit(X).labels_, labels)
    assert model.n_iter_ == 1
    np.testing.assert_array_equal(MaskedKMeans(4).fit(X, start=3 - labels).labels_, 3 - labels)


def test_too_few_distinct_rows_are_reported():
    with pytest.warns(ConvergenceWarning, match="only 2 distinct"):
        MaskedKMeans(3, random_state=0).fit(np.repeat([[0.0], [1.0]], 5, axis=0))


@pytest.mark.parametrize(
    "bad",
    [{"feature_weights": [1, -1, 1, 1, 1]}, {"feature_weights": [1]}, {"init": "kmeans"}, {"n_init": 0}],
)
def test_a_bad_setting_is_named(bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        MaskedKMeans(2, **bad).fit(blobs()[0])


@pytest.mark.parametrize("init", ["k-means++", "random"])
def test_every_column_is_used_when_each_row_knows_only_one(init):
    X = np.where(
        np.eye(6, dtype=bool)[np.arange(120) % 6], np.random.default_rng(0).normal(size=(120, 6)), np.nan
    )
    for seed in range(20):
        centres = MaskedKMeans(3, init=init, n_init=1, random_state=seed).fit(X).cluster_centers_
        assert np.diff(np.sort(centres, axis=0), axis=0).min() > 0.3
