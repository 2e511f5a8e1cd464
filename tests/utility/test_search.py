import pickle
from itertools import pairwise

import numpy as np
import pytest
from scipy.spatial.distance import pdist
from sklearn.cluster import DBSCAN, AgglomerativeClustering, KMeans
from sklearn.datasets import load_iris, load_wine
from sklearn.mixture import GaussianMixture
from sklearn.preprocessing import scale

from afa_lib.utility.clusterers import AnyClusterer, Clustering, WeightedKMeans
from afa_lib.utility.decisions import Infeasible, SummedPayoff, one_to_one
from afa_lib.utility.knobs import Choice, Features, Subset, Weights
from afa_lib.utility.search import best_of_restarts, best_with_momentum, first_improvement, search

IRIS, SPECIES = load_iris(return_X_y=True)
RIGHT_SPECIES = np.eye(3)[SPECIES]


def literal_utility(labels, payoff):
    return sum(payoff[labels == cluster].sum(axis=0).max() for cluster in set(labels))


def search_function(function, knobs, **options):
    """Search a landscape given as a formula: the clustering is a stand-in that carries its value."""
    return search(lambda **setting: Clustering(function(**setting), None), np.atleast_2d, knobs, **options)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(
    ("knob", "strategy", "largest"), [(Weights, best_with_momentum, np.inf), (Features, first_improvement, 1)]
)
def test_every_step_gains_and_the_end_is_a_local_optimum(seed, knob, strategy, largest):
    X = scale(load_wine().data)
    classes = np.digitize(X[:, 2] - X[:, 4], [-0.5, 0.5])  # unit weights are far from the best
    payoff = np.eye(3)[classes] * np.random.default_rng(seed).uniform(0.5, 2, (len(X), 1))
    cluster = WeightedKMeans(X, 4, seed)
    knobs = {"feature_weights": knob(13)}
    result = search(cluster, SummedPayoff(payoff), knobs, strategy=strategy, random_state=seed)

    path = np.array([setting["feature_weights"] for setting in result.path["setting"]])
    assert len(path) > 1 and (path[0] == 1).all()
    assert (np.abs(np.diff(path, axis=0)).sum(axis=1) == 1).all()
    utilities = [literal_utility(cluster(weights).labels, payoff) for weights in path]
    assert result.path["utility"].tolist() == pytest.approx(utilities)
    assert all(before < after for before, after in pairwise(utilities))
    assert payoff[np.arange(len(X)), result.actions[result.clustering.labels]].sum() == pytest.approx(
        result.utility
    )
    for weights in path[-1] + np.vstack([np.eye(13), -np.eye(13)]):
        if weights.min() >= 0 and 0 < weights.max() <= largest:
            assert literal_utility(cluster(weights).labels, payoff) <= result.utility + 1e-8


def test_momentum_keeps_its_direction_past_a_better_turn():
    def utility(w):
        return {1: 0, 2: 10, 3: 11, 4: 12}.get(w[0], -99) + {1: 0, 2: 5}.get(w[1], -99)

    path = search_function(utility, {"w": Weights(2)}).path["setting"]
    assert [setting["w"] for setting in path] == [(1, 1), (2, 1), (3, 1), (4, 1), (4, 2)]


def test_moves_that_differ_by_rounding_error_are_a_tie_for_the_seed_to_break():
    def cluster(w):
        return Clustering(np.array({(2, 1): 0.1 + 0.2, (1, 2): 0.3}.get(w, 0)), None)

    ends = {search(cluster, np.atleast_2d, {"w": Weights(2)}, random_state=s).setting["w"] for s in range(9)}
    assert ends == {(2, 1), (1, 2)}


def test_plain_restarts_keep_the_run_that_earns_most():
    cluster = WeightedKMeans(IRIS, 4, 0)
    earned = [literal_utility(cluster(restart=number).labels, RIGHT_SPECIES) for number in range(12)]
    best = best_of_restarts(cluster, SummedPayoff(RIGHT_SPECIES), 12)
    assert literal_utility(best.labels, RIGHT_SPECIES) == max(earned) > min(earned)


def test_first_improvement_stops_looking_and_never_drops_every_feature():
    result = search_function(
        lambda w: -sum(w), {"w": Features(6)}, strategy=first_improvement, random_state=0
    )
    assert result.path["evaluations"][1] == 2
    assert sum(result.setting["w"]) == 1


def test_each_setting_is_counted_once():
    asked = []
    result = search_function(lambda w: asked.append(w) or -abs(w[0] - 4), {"w": Weights(3)})
    assert result.n_evaluations == len(set(asked)) == len(asked) - 1  # the winner is clustered again


def test_a_related_winner_is_used_only_when_it_is_better():
    def utility(w):
        return {(1, 1): 1, (7, 0): 5}.get(w, 0)

    assert search_function(utility, {"w": Weights(2)}, starts=[{"w": [3, 3]}]).setting == {"w": (1, 1)}
    assert search_function(utility, {"w": Weights(2)}, starts=[{"w": [7, 0]}]).setting == {"w": (7, 0)}
    with pytest.raises(ValueError, match="'v', which is not searched"):
        search_function(utility, {"w": Weights(2)}, starts=[{"v": 1}])


def test_the_number_of_clusters_stops_at_the_number_of_actions_under_one_to_one():
    cluster, valuation = AnyClusterer(IRIS, KMeans(), 0), SummedPayoff(RIGHT_SPECIES)
    result = search(cluster, valuation, {"n_clusters": Choice(range(1, 9))}, rule=one_to_one)
    assert result.setting == {"n_clusters": 3} and sorted(result.actions) == [0, 1, 2]
    with pytest.raises(ValueError, match="5 clusters and 3 actions"):
        search(cluster, valuation, {"n_clusters": Choice(range(1, 9), start=5)}, rule=one_to_one)


def test_the_diameter_found_bounds_every_cluster():
    cluster = AnyClusterer(IRIS, AgglomerativeClustering(None, linkage="complete", distance_threshold=1))
    result = search(cluster, SummedPayoff(RIGHT_SPECIES), {"distance_threshold": Choice([8, 5, 3.5, 2])})
    labels, diameter = result.clustering.labels, result.setting["distance_threshold"]
    assert diameter < 8
    assert all(pdist(IRIS[labels == c]).max(initial=0) <= diameter for c in set(labels))


def test_a_setting_that_allows_no_clustering_is_passed_over():
    def cluster(must_link):
        if (0, 149) in must_link:
            raise Infeasible("contradictory")
        return Clustering(np.arange(150) // 50 if must_link else np.zeros(150, dtype=int), None)

    result = search(cluster, SummedPayoff(RIGHT_SPECIES), {"must_link": Subset([(0, 149), (52, 60)])})
    assert result.setting["must_link"] == ((52, 60),)


@pytest.mark.parametrize(
    ("clusterer", "knobs"),
    [
        (DBSCAN(), {"eps": Choice([2, 1, 0.5, 0.4])}),
        (GaussianMixture(3), {"covariance_type": Choice(["spherical", "full"])}),
        (AgglomerativeClustering(3), {"feature_weights": Weights(4)}),
    ],
)
def test_any_clusterer_can_be_searched_pickled_and_asked_about_rows(clusterer, knobs):
    result = search(AnyClusterer(IRIS, clusterer, 0), SummedPayoff(RIGHT_SPECIES), knobs, random_state=0)
    assert result.utility > result.path["utility"][0]
    restored = pickle.loads(pickle.dumps(result))
    assert (restored.clustering.assign(IRIS[::-1] + 1e-6) == result.clustering.labels[::-1]).all()


@pytest.mark.parametrize("seed", range(3))
def test_weighted_k_means_equals_scikit_learn_on_stretched_columns(seed):
    rng = np.random.default_rng(seed)
    X, new, weights = rng.normal(size=(300, 4)), rng.normal(size=(50, 4)), np.array([3, 0, 1, 2])
    cluster, stretch = WeightedKMeans(X, 5, seed), np.sqrt(weights)
    peer = KMeans(5, init=cluster.start(5) * stretch, n_init=1, tol=0).fit(X * stretch)
    ours = cluster(weights)
    assert (ours.labels == peer.labels_).all()
    assert (ours.assign(new) == peer.predict(new * stretch)).all()


def test_no_row_is_sent_to_a_cluster_without_members():
    X = np.column_stack([np.arange(20) % 2, np.arange(20.0)])
    clustering = WeightedKMeans(X, 5, 0)([1, 0])
    assert set(clustering.labels) == set(clustering.assign(np.array([[-9, 0], [0.4, 0], [9, 0]]))) == {0, 1}


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: Choice([]), "no values"),
        (lambda: Choice([1, 2], start=3), "cannot start at 3"),
        (lambda: WeightedKMeans(IRIS, 151)(), "n_clusters is 151"),
        (lambda: WeightedKMeans(IRIS, 3)([1, 1]), "give 4 numbers"),
    ],
)
def test_bad_settings_name_their_cause(attempt, message):
    with pytest.raises(ValueError, match=message):
        attempt()
