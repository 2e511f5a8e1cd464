"""Judging claims over all readings of a paper, as a multiverse analysis does.

A *choice* is a point that the paper leaves open, an *option* is one way to settle it, and a *reading* takes
one option for every choice. Each run draws its own reading, so every option gets a large part of the runs.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from afa_lib.companion import plots
from afa_lib.companion.claims import (
    ALL_READINGS,
    DEPENDS,
    INCONCLUSIVE,
    MAIN,
    NOT_REPRODUCED,
    OTHER_SIZE,
    REPRODUCED,
    Claim,
)
from afa_lib.companion.report import Report

LOOKS: dict[str, dict[str, Any]] = {
    REPRODUCED: {"color": plots.BLUE, "marker": "o"},
    DEPENDS: {"color": plots.PURPLE, "marker": "D"},
    OTHER_SIZE: {"color": plots.ORANGE, "marker": "s"},
    INCONCLUSIVE: {"color": plots.GREY, "marker": "v"},
    NOT_REPRODUCED: {"color": plots.RED, "marker": "X"},
}


def draw_readings(choices: Mapping[str, Iterable[str]], n_runs: int, seed: int) -> pd.DataFrame:
    """Runs × choices: the option that each run takes. All are as likely, whatever the number of runs."""
    columns = {}
    for number, (choice, options) in enumerate(choices.items()):
        # The third number keeps these draws apart from those of the runs themselves.
        rng = np.random.default_rng([seed, number, 1])
        columns[choice] = pd.Categorical(rng.choice(list(options), n_runs), list(options))
    return pd.DataFrame(columns)


def over_readings(readings: pd.DataFrame, judge: Callable[[pd.Index], list[Claim]]) -> list[Claim]:
    """Each claim over all readings, followed by the same claim under each option.

    Parameters
    ----------
    readings : from `draw_readings`, with only those choices that can bear on the claims.
    judge : takes the numbers of some runs, and returns the claims as judged on those runs.
    """
    under_options = [
        claim._replace(choice=choice, reading=option)
        for choice in readings
        for option, runs in readings.groupby(choice, observed=True)
        for claim in judge(runs.index)
    ]
    claims = []
    for pooled in judge(readings.index):
        options = [claim for claim in under_options if claim.claim == pooled.claim]
        claims += [_over_all(pooled, options), *options]
    return claims


def overall(claims: Iterable[Claim], kind: str) -> list[Claim]:
    """The verdicts over all readings, on the claims of one kind."""
    return [claim for claim in claims if claim.reading == ALL_READINGS and claim.kind == kind]


def show_main_choices(report: Report, claims: Sequence[Claim]) -> None:
    """For each main claim, a table with each option of the choice that matters most."""
    for claim in overall(claims, MAIN):
        report.say(f"The paper says: {claim.claim}. The choice that matters most is **{claim.choice}**.")
        rows = [
            (option.marked, option.reading, option.finding)
            for option in claims
            if (option.claim, option.choice) == (claim.claim, claim.choice) and option.reading != ALL_READINGS
        ]
        report.show(pd.DataFrame(rows, columns=["verdict", "option", "we find"]))


def draw_multiverse(claims: Sequence[Claim], panels: Mapping[str, tuple[str, str]]) -> Figure:
    """A panel for each {subject: (title, label of the axis)}, with a line for each of its options."""
    shown = [claim for claim in claims if claim.subject in panels]
    lines = list(dict.fromkeys(map(_line_name, shown)))
    figure, axes = plots.panels(len(panels), height=1.3 + 0.22 * len(lines), sharey=True)
    for ax, (subject, (title, label)) in zip(axes, panels.items(), strict=True):
        pooled, *options = (claim for claim in shown if claim.subject == subject)
        ax.axvline(0, color=plots.GREY, linewidth=1)
        ax.axvline(pooled.paper_value, color=plots.BLACK, linestyle="--", linewidth=1, label="the paper")
        for claim in pooled, *options:
            place = lines.index(_line_name(claim))
            look: dict[str, Any] = LOOKS[claim.verdict]
            ax.hlines(place, claim.low, claim.high, color=look["color"])
            ax.plot(claim.value, place, linestyle="none", label=claim.verdict, **look)
        ax.set_yticks(range(len(lines)), lines)
        ax.set(title=title, xlabel=label, ylim=(len(lines) - 0.5, -0.5))
    plots.legend_below(figure, 3)
    return figure


def _line_name(claim: Claim) -> str:
    return "ALL READINGS" if claim.reading == ALL_READINGS else f"{claim.choice}: {claim.reading}"


def _over_all(pooled: Claim, options: list[Claim]) -> Claim:
    """Name the choice that matters most: one that overturns the verdict, else that moves the figure most."""
    by_choice = [
        [claim for claim in options if claim.choice == choice]
        for choice in dict.fromkeys(claim.choice for claim in options)
    ]
    main = max(by_choice, key=lambda group: (len(_opposed(group)), np.ptp([claim.value for claim in group])))
    pooled = pooled._replace(reading=ALL_READINGS, choice=main[0].choice)
    if opposed := _opposed(main):
        both = [f"With “{claim.reading}”, {claim.verdict}: {claim.ours}" for claim in opposed]
        return pooled._replace(verdict=DEPENDS, ours=". ".join([f"it turns on “{pooled.choice}”", *both]))
    return pooled


def _opposed(claims: list[Claim]) -> list[Claim]:
    """One that is reproduced and one that clearly is not, if there are both."""
    held = [claim for claim in claims if claim.verdict == REPRODUCED]
    failed = [claim for claim in claims if claim.verdict in (NOT_REPRODUCED, OTHER_SIZE)]
    return [held[0], failed[0]] if held and failed else []
