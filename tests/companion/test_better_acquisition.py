import numpy as np
import pandas as pd
import pytest

from afa_lib.acquisition.simulation import hide, refitting, simulate
from afa_lib.clustering.kmeans import MaskedKMeans
from afa_lib.companion import better_acquisition as study
from afa_lib.companion.acquisition_rivals import habits


def test_share_needed_on_curves_worked_by_hand():
    random, ours = np.array([0.0, 0.2, 0.5, 0.8, 1.0]), np.array([0.3, 0.95, 0.8, 1.0, 1.0])
    assert study.share_needed(ours, random, np.arange(5) * 10) == 25


def test_leads_and_overclaims_on_tables_worked_by_hand():
    lines = [
        (
            table,
            "equal",
            policy,
            run,
            9.0 if step == 0 and policy == "eu" else lead * (policy == "information"),
        )
        for table, lead in [("a", 0.1), ("b", -0.3)]
        for policy in ("information", "eu")
        for run in range(2)
        for step in range(3)
    ]
    runs = pd.DataFrame(lines, columns=["table", "prices", "policy", "run", "ARI"])
    assert list(study.leads(runs).ours) == pytest.approx([0.1, -0.3, -0.1])
    rows = pd.DataFrame({"table": "a", "run": [0, 0, 1, 1], "confidence": 0.9, "kept": [1.0, 0, 1, 1]})
    assert study.overclaims(rows, ["table"]).ours[0] == pytest.approx(0.15)


def test_neither_side_of_a_duel_outspends_its_allowance():
    runs = study.duel(study.tables("iris"), 1, n_jobs=1)
    assert (runs.spent <= runs.allowed + 1e-9).all()
    rival = runs[runs.policy == "eu"]
    assert (rival.allowed - rival.spent).max() < 0.01


@pytest.mark.parametrize(("name", "axis"), [("whole rows, mixture", 1), ("whole columns, mixture", 0)])
def test_whole_rows_and_columns_are_finished_one_by_one(name, axis):
    X = np.random.default_rng(0).normal(size=(12, 12))
    unfinished = []

    def cluster(known):
        unfinished.append(np.isnan(known).sum(axis=axis))
        return refitting(MaskedKMeans(2, n_init=1, random_state=0))(known)

    simulate(X, hide(X, 2, np.random.default_rng(0)), habits()[name].policy, cluster, 5)
    assert all(((gaps > 0) & (gaps < unfinished[0])).sum() <= 1 for gaps in unfinished)
