from itertools import product

import numpy as np
import pandas as pd
import pytest

from afa_lib.beyond.benchmark import CURVES, KEYS, RULES_VERSION
from afa_lib.beyond.leaderboard import against_rivals, budget_to_match, leaderboard, show_leaderboard
from afa_lib.companion.report import Report


def made_up(curves, n_tables=10, n_runs=2):
    """Results from {policy: a function from the table's number to its five ARIs}. Agreement is twice that."""
    lines = []
    for table, run, (policy, curve) in product(range(n_tables), range(n_runs), curves.items()):
        ari = np.broadcast_to(curve(table), 5).astype(float)
        lines.append((RULES_VERSION, 0, "k-means", "panel", table, run, policy, *ari, *2 * ari, 0.4))
    return pd.DataFrame(lines, columns=[*KEYS, *CURVES["ARI"], *CURVES["agreement"], "complete ARI"])


@pytest.mark.parametrize(
    ("curve", "expected"),
    [([0, 2, 6, 6, 6], 37.5), ([0, 1, 2, 3, 4], 100), ([0, 1, 2, 3, 3], np.inf), ([5, 0, 0, 0, 0], 0)],
)
def test_the_money_to_match_random_by_hand(curve, expected):
    assert budget_to_match(np.array(curve, float), np.arange(5.0)) == expected


def test_the_whole_curve_counts_and_the_complete_table_is_the_reference():
    results = made_up({"random": lambda _: [0.1, 0.1, 0.1, 0.1, 0.3], "early": lambda _: [0.1] + [0.3] * 4})
    board = leaderboard(results).loc["k-means"]
    assert board.ARI.to_dict() == pytest.approx({"complete table": 40, "early": 30, "random": 15})
    assert board.gain.tolist() == pytest.approx([25, 15, 0]) and board.money["early"] == pytest.approx(25)
    assert leaderboard(results, "agreement").agreement.tolist() == pytest.approx([100, 60, 30])


def test_intervals_resample_tables_and_not_runs():
    """A gain that every run of one table shows, and no other table, is no lead."""
    gains = {"random": lambda _: 0, "lucky": lambda table: table == 0, "steady": lambda _: 0.02}
    board = leaderboard(made_up(gains | {"oracle": lambda _: 0.5}, n_runs=50)).loc["k-means"]
    assert board.gain[["oracle", "lucky", "steady"]].tolist() == pytest.approx([50, 10, 2])
    assert board.low["lucky"] <= 0 < board.low["steady"]
    assert board["worst tenth"][["lucky", "steady"]].tolist() == pytest.approx([0, 2])
    ranks = board["mean rank"].dropna().to_dict()
    assert ranks == pytest.approx({"lucky": 2.35, "steady": 1.1, "random": 2.55})


def test_a_policy_that_ran_under_one_clusterer_meets_its_rivals_there(tmp_path):
    results = made_up({"random": lambda _: 0.1, "best": lambda _: 0.3, "mine": lambda _: 0.2})
    results = pd.concat([results, results[results.policy != "mine"].assign(clusterer="mixture")])
    verdicts = list(against_rivals(results, "mine").verdict.items())
    assert verdicts == [(("k-means", "best"), "behind"), (("k-means", "random"), "ahead")]
    show_leaderboard(results, Report("mine", tmp_path), "mine")
    assert len(pd.read_csv(tmp_path / "figures/mine.csv")) == 7


@pytest.mark.parametrize("outdate", [lambda it: it.assign(rules=1), lambda it: it.drop(columns="rules")])
def test_results_under_other_rules_are_refused(outdate):
    results = made_up({"random": lambda _: 0})
    with pytest.raises(ValueError, match=f"version {RULES_VERSION} of the rules"):
        leaderboard(pd.concat([results, outdate(results.assign(policy="old"))]))


@pytest.mark.parametrize(
    ("name", "drawn", "in_latex"),
    [
        ("$5 cap, 10% of $50", r"\$5 cap, 10% of \$50", r"\$5 cap, 10\% of \$50"),
        ("ε-greedy", "ε-greedy", r"$\varepsilon$-greedy"),
    ],
)
def test_every_file_has_the_name_and_the_version_of_the_rules(name, drawn, in_latex, tmp_path):
    class Watched(Report):
        def picture(self, figure):
            super().picture(figure)
            assert drawn in [label.get_text() for label in figure.axes[0].get_yticklabels()]
            assert f"rules version {RULES_VERSION}" in figure.get_suptitle()

    show_leaderboard(made_up({"random": lambda _: 0, name: lambda _: 0.1}), Watched("mine", tmp_path), name)
    for file in "mine_leaderboard.tex", "mine_rivals.tex":
        latex = (tmp_path / "figures" / file).read_text(encoding="ascii")
        assert in_latex in latex and f"rules version {RULES_VERSION}" in latex
    for file in "mine.csv", "mine_leads.csv":
        assert set(pd.read_csv(tmp_path / "figures" / file).rules) == {RULES_VERSION}
