import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from sklearn.cluster import KMeans
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline

from afa_lib import MaskedKMeans
from afa_lib.companion.acquisition_claims import Judge, target_claims
from afa_lib.companion.acquisition_paper import Contender, Problem, Reading, draw, problems, race
from afa_lib.companion.curves import at_equal_cost, fifth, increases, values_needed

[IRIS] = problems("iris")


def test_a_run_starts_as_the_paper_says():
    drawn = draw(IRIS, 0, 0)
    assert set(drawn.complete.ravel()) == set(range(10)) and drawn.n_clusters == 3
    assert (np.isfinite(drawn.start).sum(axis=1) == 1).all()


@pytest.mark.parametrize(
    "reading", [Reading(), Reading(warm_start=False), Reading(bins=False), Reading(hierarchical=True)]
)
def test_policies_are_paired_and_buy_everything(reading):
    runs = race([IRIS], ["random", "eu"], 2, reading, n_jobs=1)
    assert runs[runs.phase == 0].groupby("run").F.nunique().eq(1).all()
    assert runs.groupby(["policy", "run"])[["bought", "spent"]].last().eq([450, 600]).all().all()


def test_one_worker_or_two_give_the_same_numbers():
    one, two = (race([IRIS], ["random", "ibs-eu"], 3, n_jobs=n) for n in (1, 2))
    assert_frame_equal(one, two, check_exact=True)


def test_classes_reach_no_policy():
    shuffled = Problem("iris", IRIS.X, IRIS.classes.sample(frac=1, random_state=0), 1, 5)
    seen = []

    def spy(state, cells, rng):
        seen.append((np.isnan(state.X[cells]).all(), state.model.labels_.tobytes()))
        return state.model.labels_[cells.rows]

    for problem in IRIS, shuffled:
        race([problem], {"spy": Contender(spy, MaskedKMeans(n_init=1))}, 2, n_jobs=1)
    assert seen[: len(seen) // 2] == seen[len(seen) // 2 :] and all(hidden for hidden, _ in seen)


def made_up(**scores):
    """Two equal runs of each policy, from its (F, ARI) curves."""
    return pd.concat(
        pd.DataFrame(
            {"dataset": "iris", "policy": policy, "run": run, "phase": range(len(f)), "F": f, "ARI": ari}
        ).assign(bought=lambda t: 100 * t.phase, spent=lambda t, policy=policy: 10 + t.phase * len(policy))
        for policy, (f, ari) in scores.items()
        for run in range(2)
    ).reset_index(drop=True)


def test_summaries_by_hand():
    runs = made_up(random=([0.5, 0.5, 0.4], 0.2), eu=([0.5, 0.6, 0.6], 0.3))
    assert increases(runs).ours[0] == pytest.approx((20 + 50) / 2)
    assert [increases(runs, statistic=fifth(w)).ours[0] for w in ("best", "first")] == pytest.approx([50, 20])
    assert values_needed(np.array([[0.1, 0.8], [0.1, 0.7]]), np.array([0, 5]), 0.8).tolist() == [5, np.inf]
    level = at_equal_cost(runs, 3).query("run == 0")  # at costs 10, 16 and 22
    assert level.F.tolist() == [0.5, 0.5, 0.4, 0.5, 0.6, 0.6]


def test_a_gain_in_f_counts_only_if_ari_gains_and_missing_data_gives_no_verdict():
    for ari, expected in (0.3, "partly"), (0.1, "not reproduced"):
        claims = Judge(made_up(random=([0.5, 0.5], 0.2), eu=([0.5, 0.6], ari))).table_cells()
        assert [claim.verdict for claim in claims] == [expected, "not run", "not run", "not run"]


def test_the_claims_about_reaching_a_target():
    met = made_up(random=([0, 0, 0, 0, 0.8], 0), eu=([0, 0, 0.8, 0.8, 0.8], 0))
    never = made_up(random=([0.5] * 5, 0), eu=([0.6] * 5, 0))
    assert [claim.verdict for claim in target_claims(met)] == ["reproduced"] * 2
    assert [claim.verdict for claim in target_claims(met, already_known=150)] == ["not reproduced", "partly"]
    assert [claim.verdict for claim in target_claims(never)] == ["not reproduced"] * 2


def test_a_function_and_a_pipeline_join_the_list_of_policies():
    def last_column(state, cells, rng):
        return cells.columns

    imputing = Contender("random", make_pipeline(SimpleImputer(), KMeans(n_init=1)))
    quick = Problem("iris", IRIS.X, IRIS.classes, known_per_row=1, batch_size=150)
    runs, again = (race([quick], [last_column, imputing], 2, n_jobs=1) for _ in range(2))
    assert runs.policy.unique().tolist() == ["last_column", "random, Pipeline"]
    assert_frame_equal(runs, again)
    with pytest.raises(ValueError, match="same name"):
        race([quick], [imputing, imputing], 2)
