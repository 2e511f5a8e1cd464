"""The rules of admission to the suite. They look at no policy, and at none of our own clusterers."""

import numpy as np
import pandas as pd
import pytest
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score
from sklearn.mixture import GaussianMixture
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

from afa_lib.beyond.labelled_tables import NAMED, R_TABLES, SHAPED_THE_DESIGN, SUITE, labelled_table

MOST_ROWS = 1000
LEAST_ARI = 0.1


def admission(name):
    if name in R_TABLES.index[R_TABLES.duplicated(["package", "item"])]:
        return "duplicate"
    table, classes = labelled_table(name)
    rows = np.random.default_rng(0).permutation(len(table))[:MOST_ROWS]
    table = table.iloc[rows]
    classes = pd.factorize(classes.iloc[rows])[0]
    k = classes.max() + 1

    points = pd.get_dummies(table, dtype=float).astype(float)
    numbers = table.select_dtypes("number")
    if not numbers.empty:
        points[numbers.columns] = StandardScaler().fit_transform(numbers.to_numpy())
    points = points.to_numpy()

    cuts = DecisionTreeClassifier(max_leaf_nodes=k)
    if any(cuts.fit(column, classes).score(column, classes) == 1 for column in points.T[:, :, None]):
        return "one column"
    clusterers = [
        KMeans(k, n_init=10, random_state=0),
        GaussianMixture(k, covariance_type="diag", n_init=3, random_state=0),
    ]
    found = (adjusted_rand_score(classes, clusterer.fit_predict(points)) for clusterer in clusterers)
    return "admitted" if any(ari >= LEAST_ARI for ari in found) else "no clusters"


@pytest.mark.parametrize("name", dict.fromkeys([*NAMED, *R_TABLES.index]))
def test_a_table_is_in_the_suite_if_the_rules_admit_it(name):
    verdict = admission(name)
    assert verdict == R_TABLES.admission.get(name, verdict)
    assert (name in SUITE) == (verdict == "admitted")
    assert (name in NAMED) == (verdict in ("admitted", "no clusters"))


def test_fifteen_tables_of_the_suite_are_held_out_and_the_known_faults_are_gone():
    assert len(set(SUITE) - set(SHAPED_THE_DESIGN)) >= 15
    assert not {"workers", "medicaid"} & set(NAMED)
