"""What a fitted `UtilityClustering` found, and who is in each segment, in words and as a picture."""

from collections.abc import Hashable
from html import escape
from typing import Any

import numpy as np
import pandas as pd

from afa_lib.beyond.profiles import MOST_COLUMNS_SHOWN, Profiles, listed, rounded
from afa_lib.beyond.segments.fitting import EVIDENCE
from afa_lib.beyond.segments.problem import Problem
from afa_lib.beyond.segments.scoring import baseline_and_room, lead_of_best, nothing_attainable
from afa_lib.preprocessing import Encoder


def status(model: Any, problem: Problem) -> str:
    """A fit's result in a sentence or two. A doubt about a column comes first."""
    if model.suspected_arms_:
        return f"{arm_alarm(model.suspected_arms_)} {_finding(model, problem)}"
    return _finding(model, problem)


def arm_alarm(columns: list[Hashable]) -> str:
    return (
        f"Check {' and '.join(map(repr, columns))} first: the segments lean on it, and it splits the rows as "
        "the arms of an experiment do. If it says which action each row got, this result is wrong, and the "
        "table is a log. If you know it before you decide, name it in `known_before`."
    )


def _finding(model: Any, problem: Problem) -> str:
    payoff, actions, from_log = problem.payoff, model.all_actions_.tolist(), problem.training.from_log
    if payoff is not None and not from_log:
        single, room = baseline_and_room(payoff, model.capacities(len(payoff)))
        if room <= 0:
            return nothing_attainable(actions[single])
    if np.isnan(model.gain_):
        return "After a search or under a limit that binds, measure the gain with score on other rows."
    if len(model.actions_) == 1:
        action, lead = model.actions_.tolist()[0], lead_of_best(payoff, problem.training.groups)
        if lead.standard_errors > EVIDENCE and actions[lead.best] == action:
            return (
                f"Give every row {action!r}: it earns {rounded(lead.per_row, 3)} a row more than "
                f"{actions[lead.next_best]!r}. On held-out rows, no segments earned clearly more."
            )
        return f"No clear gain: on held-out rows, no segments earned clearly more than {action!r} for all."
    if from_log:
        direction = "more" if model.gain_ > 0 else "less"
        amount = f"{rounded(abs(model.gain_), 3)} a row {direction} than one action for all"
    else:
        amount = f"{model.gain_:.0%} of the attainable payoff"
    if model.evidence_ > EVIDENCE:
        return f"On held-out rows the segments earned {amount}."
    return (
        f"No clear gain: on held-out rows the segments earned {amount}, which may be chance. "
        "They are kept as a bet."
    )


def describable(table: pd.DataFrame) -> bool:
    try:
        Encoder(table).encode(table)
    except ValueError:
        return False
    return True


def descriptions(model: Any, table: pd.DataFrame, labels: np.ndarray) -> list[str]:
    """For each segment that has rows, its size and its `traits`."""
    sized = zip(np.unique(labels, return_counts=True)[1], traits(model, table, labels), strict=True)
    return [f"{size:,} {'row' if size == 1 else 'rows'}, {text}" for size, text in sized]


def traits(model: Any, table: pd.DataFrame, labels: np.ndarray) -> list[str]:
    """For each segment that has rows, how it differs from the rest, and from others with its action."""
    categorical, actions = model.encoder_.categories, model.assignment_.actions
    everyone = Profiles(table, labels, "segment", categorical)
    sentences = {segment: listed(everyone.differences(segment)) for segment in everyone.clusters}
    for action in np.unique(actions[everyone.clusters]):
        rows = actions[labels] == action
        siblings = np.unique(labels[rows])
        if len(siblings) == 1:
            continue
        among = Profiles(table[rows], labels[rows], "segment", categorical)
        for segment in siblings:
            others = " and ".join(str(other) for other in siblings if other != segment)
            others = f"segments {others}" if len(siblings) > 2 else f"segment {others}"
            differences = among.differences(segment)
            if not differences:
                sentences[segment] += f"; beside {others}, {_clearest_difference(among, segment)}"
            elif listed(differences) == listed(everyone.differences(segment)):
                sentences[segment] += f", which also sets it apart from {others}"
            else:
                sentences[segment] += f"; beside {others}, {listed(differences)}"
    return list(sentences.values())


def _clearest_difference(profiles: Profiles, segment: Any) -> str:
    """Too few rows for a test: give the typical value of the most telling column."""
    typical = profiles.typical()
    return f"typically {typical.iloc[1][f'segment {segment}']} in {typical.index[1]}"


def summary_html(model: Any, table: pd.DataFrame, labels: np.ndarray) -> str:
    """The status, a line per segment with its action, and the most telling columns."""
    present = np.unique(labels)
    texts = descriptions(model, table, labels)
    if model.method_ == "rules":
        texts = [f"{(labels == segment).sum():,} rows: {model.rules_[segment]}" for segment in present]
    items = "".join(
        f"<li>segment {segment}, action <b>{escape(str(model.actions_[segment]))}</b>: {escape(text)}.</li>"
        for segment, text in zip(present, texts, strict=True)
    )
    headline = model.status_
    if len(labels) < len(model.labels_):
        headline += f" The counts are of a random {len(labels):,} of the {len(model.labels_):,} fitted rows."
    typical = Profiles(table, labels, "segment", model.encoder_.categories).typical()[
        : MOST_COLUMNS_SHOWN + 1
    ]
    body = f"<p>{escape(headline)}</p><ul>{items}</ul>{typical.to_html(border=0)}"
    return f'<div class="tex2jax_ignore mathjax_ignore">{body}</div>'


def picture(model: Any, table: pd.DataFrame, labels: np.ndarray) -> Any:
    """The figure of `Profiles`, with each segment's action under its name."""
    from afa_lib.companion.drawing import plot_text, with_fonts

    figure = Profiles(table, labels, "segment", model.encoder_.categories).plot()
    names = [f"segment {segment}\n{plot_text(model.actions_[segment], 14)}" for segment in np.unique(labels)]
    figure.axes[1].set_xticks(range(len(names)), names, size=9)
    return with_fonts(figure)
