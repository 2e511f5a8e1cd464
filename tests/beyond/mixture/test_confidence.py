"""The confidence against what it forecasts: a fresh fit to the complete table."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_wine, make_blobs

from afa_lib import Acquisition, MaskedMixture
from afa_lib.clustering.metrics import misplaced


def hidden(X, share, seed=0):
    return np.where(np.random.default_rng(seed).random(X.shape) < share, np.nan, X)


def fitted(X, k=3, seed=0):
    return MaskedMixture(k, random_state=seed).fit(X)


def test_confidence_matches_the_share_that_stays():
    X = load_wine().data
    final = fitted(X, seed=99).labels_
    errors = []
    for seed in range(8):
        model = fitted(hidden(X, 0.65, seed))
        sure = model.confidence_ > 0.9
        assert misplaced(model.labels_[sure], final[sure]) < misplaced(model.labels_[~sure], final[~sure])
        errors.append(model.confidence_.mean() - (1 - misplaced(model.labels_, final)))
    assert abs(np.mean(errors)) < 0.05


def test_clusters_that_a_fresh_fit_would_redraw_are_not_called_sure():
    X = np.random.default_rng(0).normal(size=(300, 5))  # any split fits as well as any other
    model = fitted(hidden(X, 0.1))
    stays = np.mean([1 - misplaced(model.labels_, fitted(X, seed=seed).labels_) for seed in range(1, 6)])
    assert stays < 0.8
    assert model.confidence_.mean() == pytest.approx(stays, abs=0.15)


@pytest.mark.parametrize("block_agrees", [True, False])
def test_a_block_of_gaps_that_holds_another_grouping_lowers_the_confidence(block_agrees):
    rng, one = np.random.default_rng(0), np.arange(600) % 2
    in_block = one if block_agrees else np.arange(600) // 2 % 2
    lacking = (rng.random(600) > 0.3)[:, None] & (np.arange(7) >= 2)
    X = rng.normal(size=(600, 7)) + 4 * np.where(np.arange(7) < 2, one[:, None], in_block[:, None])
    model = fitted(np.where(lacking, np.nan, X), 2)
    stays = 1 - misplaced(model.labels_, fitted(X, 2).labels_)
    assert (stays > 0.9) == block_agrees == (model.panel_.agreement > 0.9)
    assert model.confidence_.mean() == pytest.approx(stays, abs=0.1)
    assert list(model.panel_.columns) == [2, 3, 4, 5, 6]
    assert len(model.panel_.rows) == (~lacking[:, 2]).sum()
    assert fitted(hidden(X, 0.3), 2).panel_ is None


def test_empty_columns_leave_doubt_and_constant_ones_none():
    X = load_wine().data
    assert fitted(np.where(np.arange(13) < 3, X, np.nan)).confidence_.mean() < 0.9
    assert (fitted(np.c_[X, np.where(np.arange(178) < 50, 1, np.nan)]).confidence_ == 1).all()


@pytest.mark.parametrize("share", [0, 0.3])
def test_new_rows_get_the_confidence_that_they_deserve(share):
    X, _ = make_blobs(700, centers=3 * np.eye(3, 6), random_state=0)
    model = fitted(hidden(X[:300], share))
    new = hidden(X[300:], 0.6)
    stays = np.mean(model.predict(new) == model.predict(X[300:]))
    assert stays < 0.85
    assert model.confidence(new).mean() == pytest.approx(stays, abs=0.05)
    assert (model.confidence(X[300:]) == 1).all() == (share == 0)


def test_the_confidences_of_all_clusters_add_up_to_one():
    table = pd.DataFrame(hidden(load_wine().data, 0.5)).rename(lambda row: f"row {row}")
    buyer = Acquisition(table, 3, random_state=0)
    by_cluster = [buyer.model_.confidence(table, (buyer.labels_[::-1] + shift) % 3) for shift in range(3)]
    assert np.allclose(by_cluster[0], buyer.confidence_)
    assert np.allclose(np.sum(by_cluster, axis=0), 1)


def test_a_value_that_one_row_has_is_seldom_drawn():
    X = np.c_[np.random.default_rng(0).normal(size=40), 1.0 * (np.arange(40) > 0)]
    X[20:, 1] = np.nan
    model = fitted(X, 2)
    assert min(model.sample_gaps(X, seed)[20:, 1].mean() for seed in range(30)) > 0.5
