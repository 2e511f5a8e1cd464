import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_blobs

from afa_lib import MaskedMixture
from afa_lib.beyond.forecast import Market, make_forecast, sign_of_clusters
from afa_lib.clustering.metrics import misplaced


def short_survey(rng):
    """Three real groups among 150 people, whose 24 answers each tell little."""
    leanings = 0.4 * rng.normal(size=(3, 24))[np.arange(150) % 3]
    return np.rint(leanings + rng.normal(size=leanings.shape)).clip(-2, 2)


TABLES = {
    "far groups": (lambda rng: rng.normal(size=(150, 3)) + 8 * np.eye(3)[np.arange(150) % 3], "distinct"),
    "groups in one column": (
        lambda rng: rng.normal(size=(150, 3)) + np.outer(np.arange(150) % 3, [12, 0, 0]),
        "distinct",
    ),
    "short survey": (short_survey, "overlapping"),
    "one correlated cloud": (
        lambda rng: rng.normal(size=(300, 6)) + rng.normal(size=(300, 1)),
        "overlapping",
    ),
    "noise": (lambda rng: rng.normal(size=(150, 6)), "none"),
    "random flags": (lambda rng: rng.random((150, 12)) < 0.3, "none"),
}


@pytest.mark.parametrize("name", TABLES)
def test_only_noise_shows_no_sign_of_clusters(name):
    make, finding = TABLES[name]
    rng = np.random.default_rng(0)
    table = pd.DataFrame(make(rng))
    sign = sign_of_clusters(table.mask(rng.random(table.shape) < 0.05), 3, seed=0)
    assert sign.finding == finding
    assert (sign.gain > 0) == (finding == "distinct")  # so `bic` alone would deny the survey its groups


def test_a_rehearsal_foresees_the_rows_that_a_list_puts_in_place():
    truth = pd.DataFrame(make_blobs(450, centers=3 * np.eye(3, 6), random_state=0)[0])
    table = truth.mask(np.random.default_rng(0).random(truth.shape) < 0.5)
    costs = pd.DataFrame(1.0, table.index, table.columns)
    buyer = Market(table, 3, costs).buyer(0, budget=250)
    market = Market(table, 3, costs, labels=buyer.labels_)
    expected, low, high = make_forecast(market, buyer.confidence_.mean(), 250, n_runs=2).at(250)
    final = MaskedMixture(3, random_state=1).fit(truth).labels_
    before = 1 - misplaced(buyer.labels_.to_numpy(), final)
    after = 1 - misplaced(buyer.run(lambda *cell: truth.at[cell], 250).labels_.to_numpy(), final)
    assert before < low < after < high
    assert expected == pytest.approx(after, abs=0.04)
