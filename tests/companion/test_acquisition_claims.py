import numpy as np
import pandas as pd
import pytest

from afa_lib.companion import acquisition_claims as said
from afa_lib.companion.acquisition_claims import TABLE1, Evidence, claims_of
from afa_lib.companion.acquisition_paper import problems, race
from afa_lib.companion.curves import fifth, increases, values_needed, versus


def made_up(datasets=("iris",), **scores):
    """Two equal runs of each policy, from its (F, ARI) curves. NMI is a copy of ARI."""
    return pd.concat(
        pd.DataFrame(
            {"dataset": name, "policy": policy.replace("_", "-"), "run": run, "phase": range(len(f))}
        ).assign(F=f, ARI=ari, NMI=ari, bought=lambda t: 100 * t.phase, spent=lambda t: 100 * t.phase)
        for name in datasets
        for policy, (f, ari) in scores.items()
        for run in range(2)
    ).reset_index(drop=True)


def like_the_paper(n_runs, noise, effect=1):
    """A race whose true gains are `effect` times those of Table 1."""
    rng, lines = np.random.default_rng(0), []
    for name, row in TABLE1.items():
        for policy, gain in {"random": 0, **row}.items():
            f = 0.5 * (1 + (effect * gain + rng.normal(0, noise, n_runs).repeat(2)) / 100)
            keys = {"run": np.arange(n_runs).repeat(2), "phase": [0, 1] * n_runs, "bought": [0, 5] * n_runs}
            lines.append(
                pd.DataFrame(keys).assign(
                    dataset=name, policy=policy, F=f, ARI=f, NMI=f, spent=keys["bought"]
                )
            )
    return pd.concat(lines, ignore_index=True)


def test_summaries_by_hand():
    runs = made_up(random=([0.5, 0.5, 0.4], 0.2), eu=([0.5, 0.6, 0.6], 0.3))
    assert increases(runs).ours[0] == pytest.approx((20 + 50) / 2)
    assert [increases(runs, statistic=fifth(w)).ours[0] for w in ("best", "first")] == pytest.approx([50, 20])
    assert values_needed(np.array([[0.1, 0.8], [0.1, 0.7]]), np.array([0, 5]), 0.8).tolist() == [5, np.inf]


def verdicts(runs):
    evidence = Evidence(runs)
    claims = [*(test(evidence) for test in said.ORDERS), said.measures_agree(runs)]
    return {claim.verdict for claim in claims}, [claim.verdict for claim in said.table_cells(evidence)]


def test_the_papers_own_gains_are_reproduced_and_noise_is_inconclusive():
    assert verdicts(like_the_paper(50, noise=0.1)) == ({"reproduced"}, ["reproduced"] * 16)
    text, cells = verdicts(like_the_paper(5, noise=15))
    assert "reproduced" not in {*text, *cells} and cells.count("inconclusive") >= 14


def test_policies_without_effect_reproduce_no_gain():
    evidence = Evidence(like_the_paper(50, noise=0.1, effect=0))
    assert {test(evidence).verdict for test in (*said.ORDERS, said.best_fifth)} <= {
        "not reproduced",
        "other size",
    }
    assert all(abs(float(c.paper)) < 2 for c in said.table_cells(evidence) if c.verdict == "reproduced")


@pytest.mark.parametrize(
    ("ibs_eu", "expected"), [(0.54, "not reproduced"), (0.56, "reproduced"), (0.65, "not reproduced")]
)
def test_ibs_eu_must_add_something_and_not_much(ibs_eu, expected):
    runs = made_up(TABLE1, random=([0.5, 0.5], 0.2), eu=([0.5, 0.55], 0.3), ibs_eu=([0.5, ibs_eu], 0.3))
    assert said.ibs_eu_adds_a_little(Evidence(runs)).verdict == expected


@pytest.mark.parametrize(("ari", "expected"), [(0.3, "reproduced"), (0.1, "not reproduced")])
def test_a_gain_in_f_counts_only_if_ari_gains(ari, expected):
    evidence = Evidence(made_up(TABLE1, random=([0.5, 0.5], 0.2), eu=([0.5, 0.55], ari)))
    assert said.eu_beats_random(evidence).verdict == said.table_cells(evidence)[1].verdict == expected


def test_measures_that_disagree_fail():
    scores = {"random": 0.5, "eu_objective": 0.5, "eu": 0.55, "ibs_random": 0.52, "ibs_eu": 0.56}
    runs = made_up(
        TABLE1, **{name: ([0.5, f], 0.51 if name == "ibs_eu" else f) for name, f in scores.items()}
    )
    assert said.measures_agree(runs).verdict == "not reproduced"


def test_missing_data_gives_no_verdict():
    runs = made_up(random=([0.5, 0.5], 0.2), eu=([0.5, 0.55], 0.3))
    assert said.eu_beats_random(Evidence(runs)).verdict == "not run"
    assert all("iris" in claim.claim for claim in claims_of(runs)) and len(claims_of(runs)) == 3


def test_the_claims_about_reaching_a_target():
    def judged(random, eu, already_known=0):
        evidence = Evidence(made_up(random=(random, 0), eu=(eu, 0)))
        return [claim.verdict for claim in said.values_for_target(evidence, already_known)]

    slow, fast = [0, 0, 0, 0, 0.8], [0, 0, 0.8, 0.8, 0.8]
    assert judged(slow, fast) == ["reproduced"] * 2
    assert judged(slow, fast, already_known=250) == ["not reproduced", "other size"]
    assert judged([0.5] * 5, [0.6] * 5) == ["not reproduced"] * 2
    assert judged([0.5] * 5, fast) == ["reproduced", "other size"]


def test_a_policy_is_ahead_of_eu_only_by_both_measures():
    rivals = {"better": ([0.5, 0.7], 0.4), "merger": ([0.5, 0.7], 0.1), "worse": ([0.5, 0.55], 0.25)}
    runs = made_up(random=([0.5, 0.5], 0.2), eu=([0.5, 0.6], 0.3), **rivals)
    assert versus(runs)["against eu"].tolist() == ["ahead", "inconclusive", "behind"]
    with pytest.raises(ValueError, match="did not take part"):
        versus(runs, "ibs-eu")


def test_three_real_runs_reproduce_no_cell():
    runs = race(problems("iris"), ["random", *TABLE1["iris"]], 3, seed=1000, n_jobs=1)
    assert "reproduced" not in [claim.verdict for claim in said.table_cells(Evidence(runs))]
