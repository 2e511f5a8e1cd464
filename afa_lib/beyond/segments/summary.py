"""What a fitted `UtilityClustering` found, in words."""

from collections.abc import Hashable
from typing import Any

import pandas as pd

from afa_lib.beyond.segments.evidence import lead_of_best
from afa_lib.beyond.segments.limits import Resources
from afa_lib.beyond.segments.scoring import attainable, nothing_attainable
from afa_lib.beyond.segments.training import TrainingRows
from afa_lib.beyond.traits import rounded


def status(model: Any, training: TrainingRows, resources: Resources, proven: bool) -> str:
    """A fit's result in a sentence or two. A doubt about a column comes first."""
    finding = _finding(model, training, resources, proven)
    return f"{arm_alarm(model.suspected_arms_)} {finding}" if model.suspected_arms_ else finding


def arm_alarm(columns: list[Hashable]) -> str:
    return (
        f"Check {' and '.join(map(repr, columns))} first: the segments lean on it, and it splits the rows as "
        "the arms of an experiment do. If it says which action each row got, this result is wrong, and the "
        "table is a log. If you know it before you decide, name it in `known_before`."
    )


def _finding(model: Any, training: TrainingRows, resources: Resources, proven: bool) -> str:
    payoff = training.payoff
    if payoff is not None and not training.from_log and attainable(payoff, resources) <= 0:
        return nothing_attainable(model.all_actions_, payoff, resources)
    if model.method_ == "search":
        return "After a search, measure the gain with score on other rows."
    if len(model.actions_) == 1:
        return _on_one_action(training, model.all_actions_.tolist())

    amount = f"{model.gain_:.0%} of the attainable payoff"
    if training.from_log:
        direction = "more" if model.gain_ > 0 else "less"
        amount = f"{rounded(abs(model.gain_), 3)} a row {direction} than one action for all"
    if proven:
        return f"On held-out rows the segments earned {amount}."
    bet = "the better bet" if model.gain_ > 0 else "kept as a bet"
    return (
        f"No clear gain: on held-out rows the segments earned {amount}, which may be chance. They are {bet}; "
        "leave a random control group untreated, to find out."
    )


def _on_one_action(training: TrainingRows, actions: list[Hashable]) -> str:
    best, next_best, lead = lead_of_best(pd.DataFrame(training.payoff, columns=actions), training.groups)
    if lead.low > 0:
        return (
            f"Give every row {best!r}: it earns {rounded(lead.value, 3)} a row more than "
            f"{next_best!r}. On held-out rows, no segments earned clearly more."
        )
    return f"No clear gain: on held-out rows, no segments earned clearly more than {best!r} for all."
