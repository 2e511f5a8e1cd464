from itertools import combinations, product

import numpy as np
import pytest
from sklearn.datasets import load_iris

from afa_lib.clustering.constrained import ConstrainedKMeans, UnsatisfiableConstraints
from afa_lib.clustering.kmeans import MaskedKMeans

IRIS = load_iris().data


def obeys(labels, must_link, cannot_link):
    return all(labels[a] == labels[b] for a, b in must_link) and all(
        labels[a] != labels[b] for a, b in cannot_link
    )


@pytest.mark.parametrize("seed", range(25))
def test_agrees_with_brute_force_on_what_is_possible_and_cheapest(seed):
    rng = np.random.default_rng(seed)
    X, k = rng.normal(size=(7, 2)) * 10.0 ** rng.integers(-5, 5), 2 + seed % 2
    pairs = rng.permutation(list(combinations(range(7), 2))).tolist()
    must_link, cannot_link = pairs[:2], pairs[2:7]
    allowed = [labels for labels in product(range(k), repeat=7) if obeys(labels, must_link, cannot_link)]
    model = ConstrainedKMeans(k, must_link=must_link, cannot_link=cannot_link, random_state=seed)
    if not allowed:
        with pytest.raises(UnsatisfiableConstraints):
            model.fit(X)
        return
    model.fit(X)
    assert obeys(model.labels_, must_link, cannot_link)
    cheapest = min(((X - model.cluster_centers_[list(labels)]) ** 2).sum() for labels in allowed)
    assert model.inertia_ == pytest.approx(cheapest, rel=1e-6, abs=0)


def test_solves_the_case_where_greedy_assignment_is_stuck():
    # Greedily, rows 0 and 1 take both clusters and leave none for row 2.
    X = np.array([[0.0], [10], [5], [0.1], [10.1]])
    labels = ConstrainedKMeans(2, cannot_link=[(0, 2), (1, 2)], random_state=0).fit_predict(X)
    assert labels[0] == labels[1] != labels[2]


def test_without_constraints_it_is_k_means():
    model = ConstrainedKMeans(3, random_state=1).fit(IRIS)
    assert (model.labels_ == MaskedKMeans(3, n_init=1, random_state=1).fit(IRIS).labels_).all()
    assert (model.predict(IRIS) == model.labels_).all()


def test_centres_are_the_means_of_known_cells():
    X = np.where(np.random.default_rng(0).random(IRIS.shape) < 0.1, np.nan, IRIS)
    model = ConstrainedKMeans(3, must_link=[(0, 149)], cannot_link=[(1, 2)], random_state=0).fit(X)
    assert obeys(model.labels_, [(0, 149)], [(1, 2)])
    means = [np.nanmean(X[model.labels_ == cluster], axis=0) for cluster in range(3)]
    assert model.cluster_centers_ == pytest.approx(np.array(means))


@pytest.mark.parametrize(
    ("constraints", "message"),
    [
        ({"must_link": [(0, 1), (1, 2)], "cannot_link": [(0, 2)]}, "Contradictory.*rows 0 and 2.*chain"),
        ({"cannot_link": [(4, 4)]}, "same row"),
        ({"cannot_link": [(0, 1), (1, 2), (0, 2)]}, "with 2 cluster"),
        ({"must_link": [(0, 150)]}, r"must_link holds \(0, 150\)"),
        ({"cannot_link": (0, 1)}, "cannot_link holds 0; give pairs"),
    ],
)
def test_impossible_constraints_name_their_cause(constraints, message):
    with pytest.raises(ValueError, match=message):
        ConstrainedKMeans(2, random_state=0, **constraints).fit(IRIS)
