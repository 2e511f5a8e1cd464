import numpy as np
import pytest
from sklearn.cluster import AgglomerativeClustering
from sklearn.metrics import adjusted_rand_score

from afa_lib.clustering.hierarchical import MAX_ROWS, MaskedWard


def test_complete_data_agrees_with_scikit_learn():
    X = np.random.default_rng(0).normal(size=(60, 3))
    assert adjusted_rand_score(MaskedWard(4).fit(X).labels_, AgglomerativeClustering(4).fit(X).labels_) == 1


def test_tied_heights_still_give_the_clusters_asked_for():
    assert len(set(MaskedWard(3).fit(np.eye(6)).labels_)) == 3


def test_a_large_table_is_refused():
    with pytest.raises(ValueError, match="at most 10,000"):
        MaskedWard().fit(np.zeros((MAX_ROWS + 1, 2)))
