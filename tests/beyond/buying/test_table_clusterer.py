import numpy as np
import pandas as pd
import pytest
from sklearn.cluster import DBSCAN, HDBSCAN, AffinityPropagation, AgglomerativeClustering, KMeans, MeanShift
from sklearn.datasets import make_blobs
from sklearn.decomposition import PCA
from sklearn.impute import SimpleImputer
from sklearn.metrics import adjusted_rand_score
from sklearn.mixture import GaussianMixture
from sklearn.pipeline import make_pipeline

from afa_lib import Acquisition
from afa_lib.beyond.new_rows import NewRowsWarning


@pytest.mark.parametrize("policy", ["eu", "information"])
@pytest.mark.parametrize("last", [KMeans(n_init=3), GaussianMixture(n_init=3), AgglomerativeClustering()])
def test_a_pipeline_with_an_imputer_clusters(policy, last):
    X, classes = make_blobs(90, centers=10 * np.eye(3, 5), random_state=0)
    table = np.where(np.random.default_rng(0).random(X.shape) < 0.1, np.nan, X)
    pipeline = make_pipeline(SimpleImputer(), PCA(4), last)
    buyer = Acquisition(table, 3, policy=policy, clusterer=pipeline, random_state=0)
    rows, columns = np.nonzero(np.isnan(table))
    assert np.isnan(table[tuple(buyer.ask(1).loc[0, ["row", "column"]].astype(int))])
    buyer.tell(pd.DataFrame({"row": rows, "column": columns, "value": X[rows, columns]}))
    assert adjusted_rand_score(classes, buyer.labels_) == 1
    assert buyer.model_.estimator[1].n_components == 4
    assert not hasattr(pipeline, "labels_")


FIND_THEIR_OWN_COUNT = [
    DBSCAN(eps=0.9),
    HDBSCAN(min_cluster_size=15, copy=True),
    MeanShift(bandwidth=1.5),
    AffinityPropagation(damping=0.9, preference=-50),
    AgglomerativeClustering(None, distance_threshold=8),
]


@pytest.mark.parametrize("policy", ["eu", "ibs-eu", "information"])
@pytest.mark.parametrize("behind_an_imputer", [False, True])
@pytest.mark.parametrize("clusterer", FIND_THEIR_OWN_COUNT, ids=lambda model: type(model).__name__)
def test_a_clusterer_may_find_noise_and_its_own_number_of_clusters(policy, behind_an_imputer, clusterer):
    X, classes = make_blobs(120, centers=12 * np.eye(4), random_state=0)
    table = np.where(np.random.default_rng(0).random(X.shape) < 0.1, np.nan, X)
    clusterer = make_pipeline(SimpleImputer(), clusterer) if behind_an_imputer else clusterer
    buyer = Acquisition(table, 2, policy=policy, clusterer=clusterer, random_state=0)
    assert len(buyer.ask(3)) == 3
    again = Acquisition(table, 2, policy=policy, clusterer=clusterer, start=buyer.labels_, random_state=0)
    np.testing.assert_array_equal(again.labels_, buyer.labels_)
    rows, columns = np.nonzero(np.isnan(table))
    buyer.tell(pd.DataFrame({"row": rows, "column": columns, "value": X[rows, columns]}))
    assert adjusted_rand_score(classes, buyer.labels_) > 0.95
    np.testing.assert_array_equal(buyer.predict(X), buyer.labels_)


def test_a_table_that_is_all_noise_can_still_be_bought():
    table = np.where(np.eye(30, 3), np.nan, np.random.default_rng(0).normal(size=(30, 3)))
    buyer = Acquisition(table, 2, policy="eu", clusterer=DBSCAN(eps=1e-3), random_state=0)
    assert set(buyer.labels_) == {-1} and len(buyer.ask(2)) == 2


@pytest.mark.parametrize("clusterer", [KMeans(n_init=3), DBSCAN(eps=0.9), AgglomerativeClustering()])
def test_any_clusterer_is_sure_of_rows_that_are_far_apart_and_not_of_empty_ones(clusterer):
    table, _ = make_blobs(120, centers=12 * np.eye(4), random_state=0)
    table[:5] = np.nan
    confidence = Acquisition(table, 4, policy="eu", clusterer=clusterer, random_state=0).confidence_
    assert confidence[:5].mean() < 0.5 and confidence[5:].mean() > 0.98


@pytest.mark.parametrize("clusterer", [None, KMeans(n_init=1), AgglomerativeClustering()])
def test_unlike_new_rows_get_one_warning_that_names_the_column(clusterer):
    table = pd.DataFrame(make_blobs(90, centers=10 * np.eye(3), random_state=0)[0] + 20, columns=list("abc"))
    buyer = Acquisition(table, 3, clusterer=clusterer, random_state=0)
    with pytest.warns(NewRowsWarning, match="'b' looks nothing like") as caught:
        buyer.predict(table.assign(b=100 * table.b))
    assert len(caught) == 1
