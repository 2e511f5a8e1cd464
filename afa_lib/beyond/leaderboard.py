"""What the benchmark's results come to: each policy's score, with intervals that resample tables."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from afa_lib.beyond.benchmark import CURVES, KEYS, RULES_VERSION
from afa_lib.companion import plots
from afa_lib.companion.curves import BASELINE
from afa_lib.companion.drawing import plot_text
from afa_lib.companion.intervals import Estimate, interval, worst_tenth
from afa_lib.companion.report import Report

COMPLETE = "complete table"


def curve_scores(results: pd.DataFrame, score: str = "ARI") -> pd.DataFrame:
    """Runs × policies, under one clusterer: the mean score over the rounds, in hundredths."""
    if set(results.get("rules", [])) != {RULES_VERSION}:
        raise ValueError(
            f"Not all of these results follow version {RULES_VERSION} of the rules. Run them again."
        )
    if score not in CURVES:
        raise ValueError(f"score is 'ARI' or 'agreement'; got {score!r}.")
    lines = results.set_index(KEYS)[CURVES[score][1:]]
    if lines.isna().any(axis=None):
        raise ValueError("A table without classes has no ARI. Leave it out, or pass score='agreement'.")
    scores = 100 * lines.mean(axis=1).unstack("policy")
    if scores.isna().any(axis=None):
        raise ValueError(f"{scores.isna().any().idxmax()!r} lacks runs that other policies have.")
    return scores


def _by_case(runs: Any) -> Any:
    """What an interval resamples: the mean of each table or, if there is only one, its runs."""
    by_table = runs.groupby("table").mean()
    return by_table if len(by_table) > 1 else runs


def lead(scores: pd.DataFrame, policy: str, rival: str) -> Estimate:
    """How far a policy's `curve_scores` are above a rival's. Each table counts once."""
    return interval(_by_case(scores[policy] - scores[rival]))


def verdict(difference: Estimate) -> str:
    """A lead counts when its interval excludes zero."""
    if difference.low > 0:
        return "ahead"
    return "behind" if difference.high < 0 else "tie"


def budget_to_match(curve: np.ndarray, baseline: np.ndarray) -> np.ndarray:
    """The percentage of the budget at which a mean curve first reaches the end of the baseline's.

    A curve is a straight line between two rounds. One that never gets there needs infinity.
    """
    before = curve[..., :-1]
    after = curve[..., 1:]
    target = baseline[..., -1:]
    part = np.divide(target - before, after - before, out=np.zeros(after.shape), where=after > before)
    reached_at = np.arange(after.shape[-1]) + np.clip(part, 0, 1)
    rounds = np.where(np.maximum(before, after) >= target, reached_at, np.inf).min(axis=-1)
    return 100 * rounds / after.shape[-1]


def leaderboard(results: pd.DataFrame, score: str = "ARI") -> pd.DataFrame:
    """A line for each clusterer and policy, the best first, and one for the complete table.

    Parameters
    ----------
    results : what `benchmark` returned.
    score : "ARI", against the classes; or "agreement", the ARI against the complete table's clusters.

    Returns
    -------
    The mean score over the rounds, in hundredths. The `gain` over Random, between `low` and `high`.
    `worst tenth`: the mean gain in the tenth of the runs where it is least. `mean rank` over the tables,
    the oracle apart. `money`: the percentage of the budget that matches Random's final result, between
    `money low` and `money high`; infinite if the whole budget falls short. `rules`: the version of
    the benchmark's rules.

    Examples
    --------
    >>> from afa_lib.beyond.benchmark import benchmark
    >>> board = leaderboard(benchmark(tables="iris", clusterers="mixture"))
    >>> print(board.gain["mixture", "random"])
    0.0
    """
    boards = {name: _board(runs, score) for name, runs in results.groupby("clusterer", sort=False)}
    return pd.concat(boards, names=["clusterer", "policy"]).assign(rules=RULES_VERSION)


def _board(results: pd.DataFrame, score: str) -> pd.DataFrame:
    """The leaderboard of one clusterer."""
    scores = curve_scores(results, score)
    policies = scores.columns
    # The keys without the policy name a run.
    scores[COMPLETE] = 100 * results.groupby(KEYS[:-1])["complete ARI"].first() if score == "ARI" else 100
    by_table = scores.groupby("table").mean()

    gains = [lead(scores, name, BASELINE) for name in scores]
    board = pd.DataFrame(gains, scores.columns, ["gain", "low", "high"], dtype=float)
    board.insert(0, score, by_table.mean())
    board["worst tenth"] = scores[policies].sub(scores[BASELINE], axis=0).apply(worst_tenth)
    ranked = by_table[policies.difference(["oracle"])].round(9)  # so that the last bits break no tie
    board["mean rank"] = ranked.rank(axis=1, ascending=False).mean()

    curves = results.set_index(KEYS)[CURVES[score]].sort_index()
    for name in policies:
        pair = (_by_case(curves.xs(each, level="policy")) for each in (name, BASELINE))
        money = np.array(interval(*pair, statistic=budget_to_match))
        money = np.where(money > 100, np.inf, money.clip(0))  # an interval's arms can overshoot
        board.loc[name, ["money", "money low", "money high"]] = money
    return board.sort_values(score, ascending=False, kind="stable")


def against_rivals(results: pd.DataFrame, policy: str, score: str = "ARI") -> pd.DataFrame:
    """One policy's paired `lead` over each other one, under each clusterer, the strongest rival first."""
    if policy not in set(results.policy):
        raise ValueError(f"{policy!r} has no results. Choose from {', '.join(results.policy.unique())}.")
    lines = []
    for clusterer, runs in results.groupby("clusterer", sort=False):
        scores = curve_scores(runs, score)
        if policy not in scores:  # the mixture has fewer built-in policies
            continue
        for rival in scores.mean().drop(policy).sort_values(ascending=False, kind="stable").index:
            found = lead(scores, policy, rival)
            lines.append((clusterer, rival, *map(float, found), verdict(found), RULES_VERSION))
    columns = ["clusterer", "rival", "lead", "low", "high", "verdict", "rules"]
    return pd.DataFrame(lines, columns=columns).set_index(["clusterer", "rival"])


def show_leaderboard(results: pd.DataFrame, report: Report, policy: str, score: str = "ARI") -> None:
    """Show and save the leaderboard as a picture and as tables, with `policy` against each rival.

    Parameters
    ----------
    results, score : as for `leaderboard`.
    report : names the files, and their folder.
    policy : the name of the policy to compare with each of the others.

    Examples
    --------
    >>> from tempfile import TemporaryDirectory
    >>> from afa_lib.beyond.benchmark import benchmark
    >>> results = benchmark(tables="iris", clusterers="mixture")
    >>> with TemporaryDirectory() as folder:
    ...     show_leaderboard(results, Report("mine", folder), "eu")  # doctest: +ELLIPSIS
    Figure ...mine...
    """
    board = leaderboard(results, score)
    rivals = against_rivals(results, policy, score)
    rules = f"rules version {RULES_VERSION}"
    figure = _picture(board, policy, score)
    figure.suptitle(
        f"Means over the rounds and tables (n = {results.table.nunique()}), 95% intervals; {rules}"
    )
    report.picture(figure)
    report.save(board)
    report.save(rivals, "leads")

    shown = board[[score, "worst tenth", "mean rank"]].rename_axis(["clusterer", f"policy ({rules})"])
    shown.insert(1, "gain over Random", _in_brackets(board[["gain", "low", "high"]], "z.1f"))
    money = _in_brackets(board[["money", "money low", "money high"]].dropna(), ".0f")
    shown["% of the budget to match Random"] = money.replace(r"inf( \(inf to inf\))?", "over 100", regex=True)
    report.table(shown, "leaderboard", digits=1)

    shown = rivals[["verdict"]].rename_axis(["clusterer", f"rival ({rules})"])
    shown.insert(0, f"lead of {policy}", _in_brackets(rivals[["lead", "low", "high"]], "z.1f"))
    report.table(shown, "rivals")


def _picture(board: pd.DataFrame, policy: str, score: str) -> Figure:
    boards = board.groupby("clusterer", sort=False)
    figure, axes = plots.panels(len(boards), height=1.2 + 0.24 * boards.size().max(), sharex=True)
    for ax, (clusterer, lines) in zip(axes, boards, strict=True):
        names = lines.index.get_level_values("policy")
        plots.intervals(ax, lines, [plot_text(name, otherwise=ascii(name)) for name in names], value="gain")
        if policy in names:
            ax.get_yticklabels()[names.get_loc(policy)].set_fontweight("bold")
        ax.axvline(0, color=plots.GREY, linewidth=1)
        ax.set_title(f"{clusterer}: Random scores {lines[score][clusterer, BASELINE]:.1f}")
        ax.set_xlabel(f"{score} above Random's (hundredths)")
    return figure


def _in_brackets(estimates: pd.DataFrame, spec: str) -> pd.Series:
    return estimates.apply(lambda line: format(Estimate(*line), spec), axis=1)
