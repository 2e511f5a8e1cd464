import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris

from afa_lib.companion import florist, published
from afa_lib.companion import utility_paper as thyroid
from afa_lib.companion.claims import NOT_REPRODUCED, REPRODUCED
from afa_lib.utility.clusterers import Clustering, WeightedKMeans
from afa_lib.utility.knobs import Features
from afa_lib.utility.search import first_improvement, search


@pytest.fixture(scope="module")
def runs():
    return thyroid.run_table2(1000)


def test_the_balanced_set_has_the_papers_sizes_and_changes_with_the_seed():
    (first, classes), (second, _) = (thyroid.patients("thyroid-train", "balanced", seed) for seed in (0, 1))
    assert classes.value_counts().to_dict() == published.THYROID_BALANCED_SIZES
    assert not first.index.equals(second.index)


def test_the_baseline_equals_a_literal_computation(runs):
    table, classes = thyroid.patients("thyroid-train", "balanced", 1000)
    test, test_classes = thyroid.patients("thyroid-test", "balanced", 1000)
    labels, assign = WeightedKMeans(table, 5, 1000)()
    points, weight = published.THYROID_UTILITIES["U2"], published.THYROID_CLASS_WEIGHTS["balanced"]

    def worth(action, rows):
        return sum(weight[name] * points[action][name] for name in rows)

    plan = [max(points, key=lambda action: worth(action, classes[labels == c])) for c in range(5)]
    earned = sum(worth(plan[c], [name]) for c, name in zip(assign(test), test_classes, strict=True))
    single, best = max(worth(action, test_classes) for action in points), 10 * test_classes.map(weight).sum()
    row = runs.query("setting == 'weighted, balanced' and utility == 'U2' and method == 'k-means'").iloc[0]
    assert row["test share"] == pytest.approx((earned - single) / (best - single))
    given_b = np.mean([plan[c] == "Treatment B" for c in labels[classes == "hyper"]])
    assert row["confusion"][0, 1] == pytest.approx(given_b)


def test_searches_and_restarts_share_their_baseline_and_never_fall_below_it(runs):
    improvement = runs.pivot(index=thyroid.CELL, columns="method", values="improvement")
    assert len(improvement) == 24 and (improvement["k-means"] == 0).all()
    assert (improvement >= 0).all(axis=None) and (improvement[["search", "restarts"]] > 0).any().all()


def test_a_reading_that_changes_nothing_repeats_experiment_2_and_the_others_do_not(runs):
    others = thyroid.run_readings(1000, {"same": thyroid.Reading(), **thyroid.READINGS}, "balanced")
    shares = others.pivot(index=thyroid.CELL, columns="reading", values="share")
    default = runs[runs["method"] == "search"].set_index(thyroid.CELL)["share"]
    assert shares["same"].tolist() == default[shares.index].tolist()
    assert not shares.T.duplicated().any()


def test_dropping_on_ties_crosses_a_plateau_where_first_improvement_stops():
    def only_the_last_alone_pays(feature_weights):
        return Clustering(2 * (feature_weights == (0, 0, 1)) + feature_weights[2], None)

    arguments = only_the_last_alone_pays, np.atleast_2d, {"feature_weights": Features(3)}
    assert search(*arguments, strategy=first_improvement).utility == 1
    assert search(*arguments, strategy=thyroid.dropping_on_ties).utility == 3


def test_the_papers_own_figures_would_be_reproduced_and_their_reverse_would_not():
    told = np.array([[0.1, 0.8, 0.1], [0.1, 0.8, 0.1], [0.1, 0.1, 0.8]])
    rows = [
        (setting, experiment, utility, seed, figure + noise, told)
        for (setting, experiment), figures in published.UTILITY_TABLE2.items()
        for utility, figure in figures.items()
        for seed, noise in enumerate([-1, 0, 1])
    ]
    runs = pd.DataFrame(rows, columns=[*thyroid.CELL, "seed", "improvement", "confusion"])
    assert [claim.verdict for claim in thyroid.table2_claims(runs)] == [REPRODUCED] * 20
    reverse = runs.assign(experiment=3 - runs["experiment"], confusion=[np.eye(3)] * len(runs))
    assert [claim.verdict for claim in thyroid.table2_claims(reverse)[-2:]] == [NOT_REPRODUCED] * 2


def test_an_unknown_reading_is_named():
    with pytest.raises(ValueError, match="no reading 'backwards'"):
        thyroid.readings_named("columns standardised, backwards")


def test_a_bouquet_is_worth_what_the_formula_says():
    flowers = np.array([[1.0, 10], [3, 14]])  # standard deviations 1 and 2
    assert florist.bouquet_utility(flowers) == pytest.approx([0.2 - 10 - 6, 0.4 - 5 - 10, 0.6 - 11 - 8])


def test_the_florists_features_count_from_one():
    seen = []
    florist.run_florist(0, [(4, 3)], lambda flowers: seen.append(flowers) or [0, 0])
    assert (seen[0] == load_iris().data[:, [3, 2]]).all()


def test_the_florists_claims_follow_the_figures():
    runs = pd.DataFrame({(4, 3): [9, 10, 11], (2, 4): [20, 21, 22], (1, 2): [15, 16, 17]})
    assert [claim.verdict for claim in florist.florist_claims(runs)] == [REPRODUCED] * 4
    assert [claim.verdict for claim in florist.florist_claims(40 - runs)[2:]] == [NOT_REPRODUCED] * 2
