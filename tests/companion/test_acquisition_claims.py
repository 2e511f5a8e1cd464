import numpy as np
import pandas as pd
import pytest

from afa_lib.companion import acquisition_claims as said
from afa_lib.companion.acquisition_claims import TABLE1
from afa_lib.companion.acquisition_paper import problems, race
from afa_lib.companion.curves import by_dataset, fifth, increases, lead, versus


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


def curves_of(runs):
    return {measure: by_dataset(runs, measure) for measure in ("F", "ARI")}


def verdicts(runs):
    curves = curves_of(runs)
    tests = said.eu_beats_random, said.eu_beats_eu_objective, said.ibs_eu_beats_eu
    cells = [claim for policy in said.NAMES for claim in said.table_cells(curves, policy)]
    return {test(curves).verdict for test in tests}, cells


def test_the_papers_own_gains_are_reproduced_and_noise_is_inconclusive():
    main, cells = verdicts(like_the_paper(50, noise=0.1))
    assert main == {"reproduced"} and [cell.verdict for cell in cells] == ["reproduced"] * 16
    main, cells = verdicts(like_the_paper(5, noise=15))
    of_cells = [cell.verdict for cell in cells]
    assert "reproduced" not in {*main, *of_cells} and of_cells.count("inconclusive") >= 14


def test_policies_without_effect_reproduce_no_gain():
    main, cells = verdicts(like_the_paper(50, noise=0.1, effect=0))
    assert main == {"not reproduced"}
    assert all(abs(cell.paper_value) < 2 for cell in cells if cell.verdict == "reproduced")


def test_leads_are_those_of_each_data_set_alone_and_their_mean():
    curves = curves_of(like_the_paper(20, noise=3))
    each, mean = said.leads(curves, TABLE1, "ibs-eu", "eu")
    for name, found in each.items():
        assert found == pytest.approx(lead(curves["F"][name], "ibs-eu", "eu"))
    assert mean.value == pytest.approx(np.mean([found.value for found in each.values()]))


@pytest.mark.parametrize(("ari", "expected"), [(0.3, "reproduced"), (0.1, "not reproduced")])
def test_a_gain_in_f_counts_only_if_ari_gains(ari, expected):
    curves = curves_of(made_up(TABLE1, random=([0.5, 0.5], 0.2), eu=([0.5, 0.55], ari)))
    assert said.eu_beats_random(curves).verdict == said.table_cells(curves, "eu")[1].verdict == expected


def test_missing_data_gives_no_verdict():
    curves = curves_of(made_up(random=([0.5, 0.5], 0.2), eu=([0.5, 0.55], 0.3)))
    assert said.eu_beats_random(curves).verdict == "not run"
    assert [cell.claim for cell in said.table_cells(curves, "eu")] == ["EU gains 6.19% on iris"]


def test_a_policy_is_ahead_of_eu_only_by_both_measures():
    rivals = {"better": ([0.5, 0.7], 0.4), "merger": ([0.5, 0.7], 0.1), "worse": ([0.5, 0.55], 0.25)}
    runs = made_up(random=([0.5, 0.5], 0.2), eu=([0.5, 0.6], 0.3), **rivals)
    assert versus(runs)["against eu"].tolist() == ["ahead", "inconclusive", "behind"]
    with pytest.raises(ValueError, match="did not take part"):
        versus(runs, "ibs-eu")


def test_three_real_runs_reproduce_no_cell():
    runs = race(problems("iris"), ["random", *TABLE1["iris"]], 3, seed=1000, n_jobs=1)
    assert "reproduced" not in [cell.verdict for cell in verdicts(runs)[1]]
