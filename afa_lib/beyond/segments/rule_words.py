"""Rules as conditions in words."""

from collections import defaultdict
from collections.abc import Container, Hashable
from typing import Any

import numpy as np

from afa_lib.beyond.segments.rules import Condition, Rules
from afa_lib.preprocessing import Encoder

Branch = tuple[Condition, bool]  # a condition on a segment's path, and whether it must hold


def in_words(rules: Rules, encoder: Encoder, codes: np.ndarray, follow_rules: Container[int]) -> list[str]:
    """A condition for each segment, with one clause per column. It is true of any row, gaps included.

    Parameters
    ----------
    codes : the fitted rows, which show the columns that hold only 0 and 1.
    follow_rules : the columns whose gaps the rules place. The expected payoff places the others'.
    """
    flags = (np.isin(codes, (0, 1)) | np.isnan(codes)).all(axis=0)
    texts = []
    for path in rules.paths:
        by_column: dict[int, list[Branch]] = defaultdict(list)
        for place in np.flatnonzero(path):
            condition = rules.conditions[place]
            by_column[condition.column].append((condition, path[place] > 0))
        clauses = []
        for column, branches in by_column.items():
            name = encoder.columns[column]
            levels = encoder.levels.get(name)
            clause = (
                _between(name, branches, flags[column]) if levels is None else _among(name, levels, branches)
            )
            takes_gaps = not any(holds for _, holds in branches)
            if not clause:
                clause = f"{name} is {'missing' if takes_gaps else 'known'}"
            elif takes_gaps and column in follow_rules:
                clause += " or missing" if levels is None else " or missing or unseen"
                clause = f"({clause})" if len(by_column) > 1 else clause
            clauses.append(clause)
        estimated = (
            "" if all(column in follow_rules for column in by_column) else " (estimated where missing)"
        )
        texts.append((" and ".join(clauses) or "all rows") + estimated)
    return texts


def under_limits(conditions: list[str], actions: np.ndarray, scarce: np.ndarray) -> list[str]:
    """Who is in each segment, if some actions are `scarce`. Those beyond the `conditions` take the rest."""
    rationed = {action for action in actions[: len(conditions)] if scarce[action]}
    texts = []
    for segment, action in enumerate(actions):
        members = conditions[segment : segment + 1]
        if action in rationed:
            members = [f"{condition}, best first while there is room" for condition in members]
        if rationed - {action}:
            members.append("rows that a limit turns away")
        texts.append(", and ".join(members))
    return texts


def _among(name: Hashable, levels: list[Any], branches: list[Branch]) -> str:
    kept = np.all([condition.passes(levels) == holds for condition, holds in branches], axis=0)
    shown = [repr(level) for level, keep in zip(levels, kept, strict=True) if keep]
    if not shown or kept.all():
        return ""
    return f"{name} = {shown[0]}" if len(shown) == 1 else f"{name} in ({', '.join(shown)})"


def _between(name: Hashable, branches: list[Branch], flag: bool) -> str:
    low = -np.inf
    high = np.inf
    for (_, operator, cut), holds in branches:
        if operator == "known":
            high = high if holds else -np.inf
        elif (operator == ">") == holds:
            low = max(low, cut)
        else:
            high = min(high, cut)
    if low >= high or (low, high) == (-np.inf, np.inf):
        return ""
    if flag:
        return f"{name} = {int(high == np.inf)}"
    above, below = (repr(float(cut)).removesuffix(".0") for cut in (low, high))
    if high == np.inf:
        return f"{name} > {above}"
    return f"{name} <= {below}" if low == -np.inf else f"{above} < {name} <= {below}"
