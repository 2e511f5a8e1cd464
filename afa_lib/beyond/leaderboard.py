"""What the benchmark's results come to: each policy's score, with intervals that resample tables."""

import numpy as np
import pandas as pd

from afa_lib.beyond.benchmark import CURVES, KEYS
from afa_lib.companion import plots
from afa_lib.companion.curves import BASELINE
from afa_lib.companion.intervals import Estimate, interval, worst_tenth
from afa_lib.companion.report import Report

CEILING = "oracle"
ROUNDS = CURVES["ARI"]


def final_scores(results: pd.DataFrame) -> pd.DataFrame:
    """Runs × policies: the adjusted Rand index (ARI) once the budget is spent, in hundredths."""
    scores = 100 * results.pivot(index=KEYS[:-1], columns="policy", values=ROUNDS[-1])
    if scores.isna().any(axis=None):
        raise ValueError(f"{scores.isna().any().idxmax()!r} lacks runs that other policies have.")
    return scores


def lead(scores: pd.DataFrame, policy: str, rival: str) -> Estimate:
    """How far a policy's `final_scores` are above a rival's. Each table counts once.

    The interval resamples tables. A single table has only its runs to resample.
    """
    differences = scores[policy] - scores[rival]
    by_table = differences.groupby("table").mean()
    return interval(by_table if len(by_table) > 1 else differences)


def verdict(difference: Estimate) -> str:
    """A lead counts when its interval excludes zero."""
    if difference.low > 0:
        return "ahead"
    return "behind" if difference.high < 0 else "tie"


def budget_to_match(own: np.ndarray, baseline: np.ndarray) -> np.ndarray:
    """The percentage of the budget at which a mean curve first reaches the end of the baseline's.

    A curve is a straight line between two rounds. One that never gets there needs infinity.
    """
    before, after, target = own[..., :-1], own[..., 1:], baseline[..., -1:]
    part = np.divide(target - before, after - before, out=np.zeros(after.shape), where=after > before)
    reached_at = np.arange(after.shape[-1]) + np.clip(part, 0, 1)
    rounds = np.where(np.maximum(before, after) >= target, reached_at, np.inf).min(axis=-1)
    return 100 * rounds / after.shape[-1]


def leaderboard(results: pd.DataFrame) -> pd.DataFrame:
    """A line for each clusterer and policy, the best first. Scores are ARI in hundredths.

    Parameters
    ----------
    results : what `benchmark` returned.

    Returns
    -------
    `ARI` once the budget is spent. The `gain` over Random, between `low` and `high`. `worst tenth`: the mean
    gain in the tenth of the runs where it is least. `mean rank` over the tables, the ceiling apart. `money`:
    the percentage of the budget that matches Random's final result, between `money low` and `money high`.
    """
    lines = {}
    for clusterer, own in results.groupby("clusterer", sort=False):
        scores = final_scores(own)
        by_table = scores.groupby("table").mean()
        ranks = by_table.drop(columns=CEILING, errors="ignore").round(9).rank(axis=1, ascending=False).mean()
        cases = ["policy", "table"] if len(by_table) > 1 else ["policy", "scenario", "run"]
        curves = own.groupby(cases)[ROUNDS].mean()
        for policy in by_table.mean().sort_values(ascending=False, kind="stable").index:
            worst = worst_tenth((scores[policy] - scores[BASELINE]).dropna())
            money = np.array(interval(curves.loc[policy], curves.loc[BASELINE], statistic=budget_to_match))
            money = np.where(money > 100, np.inf, money.clip(0))  # an interval's arms can overshoot
            gain = lead(scores, policy, BASELINE)
            lines[clusterer, policy] = by_table[policy].mean(), *gain, worst, ranks.get(policy), *money
    columns = ["ARI", "gain", "low", "high", "worst tenth", "mean rank", "money", "money low", "money high"]
    index = pd.MultiIndex.from_tuples(lines, names=["clusterer", "policy"])
    return pd.DataFrame(list(lines.values()), index, columns).astype(float)


def against_rivals(results: pd.DataFrame, policy: str) -> pd.DataFrame:
    """One policy's paired `lead` over each other one, under each clusterer, the strongest rival first."""
    if policy not in set(results.policy):
        raise ValueError(f"{policy!r} has no results. Choose from {', '.join(results.policy.unique())}.")
    lines = []
    for clusterer, own in results.groupby("clusterer", sort=False):
        scores = final_scores(own)
        leads = {rival: lead(scores, policy, rival) for rival in scores.columns.drop(policy)}
        for rival in sorted(leads, key=lambda rival: leads[rival].value):
            lines.append((clusterer, rival, *map(float, leads[rival]), verdict(leads[rival])))
    columns = ["clusterer", "rival", "lead", "low", "high", "verdict"]
    return pd.DataFrame(lines, columns=columns).set_index(["clusterer", "rival"])


def show_leaderboard(results: pd.DataFrame, report: Report, policy: str) -> None:
    """Show and save the leaderboard as a picture and as tables, with `policy` against each rival."""
    board, rivals = leaderboard(results), against_rivals(results, policy)
    clusterers = board.index.unique("clusterer")
    height = 1.2 + 0.24 * results.policy.nunique()
    figure, axes = plots.panels(len(clusterers), height=height, sharex=True)
    for ax, clusterer in zip(axes, clusterers, strict=True):
        own = board.loc[clusterer]
        plots.intervals(ax, own, list(own.index), value="gain")
        ax.get_yticklabels()[own.index.get_loc(policy)].set_fontweight("bold")
        ax.axvline(0, color=plots.GREY, linewidth=1)
        title = f"{clusterer}: Random reaches {own.ARI[BASELINE]:.1f}"
        ax.set(title=title, xlabel="ARI above Random's (hundredths)")
    figure.suptitle(f"Means over the tables (n = {results.table.nunique()}), with 95% intervals")
    report.picture(figure)
    report.save(board)

    shown = board[["ARI", "worst tenth", "mean rank"]].copy()
    shown.insert(1, "gain over Random", _in_brackets(board[["gain", "low", "high"]], "z.1f"))
    money = _in_brackets(board[["money", "money low", "money high"]], ".0f")
    shown["% of the budget to match Random"] = [
        text.replace(" (inf to inf)", "").replace("inf", "over 100") for text in money
    ]
    report.table(shown, "leaderboard", digits=1)
    leads = {f"lead of {policy}": _in_brackets(rivals[["lead", "low", "high"]], "z.1f")}
    report.table(rivals.assign(**leads)[[*leads, "verdict"]], "rivals")
    report.save(rivals, "leads")


def _in_brackets(estimates: pd.DataFrame, spec: str) -> list[str]:
    return [format(Estimate(*line), spec) for line in estimates.to_numpy()]
