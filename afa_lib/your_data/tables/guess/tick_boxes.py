"""Tick boxes: columns in which a survey platform writes one word for a tick, and nothing otherwise."""

from itertools import groupby

from afa_lib.your_data.tables.guess.evidence import Evidence
from afa_lib.your_data.tables.spelling import as_number, folded

TICKS = {"x", "✓", "✔", "checked", "selected", "ticked"}
NO_TICKS = {"no", "false"}
FEWEST_TICKS = 10  # in neighbouring columns, for their one value each to be no accident of a sparse table


def tick_boxes(columns: dict[str, Evidence]) -> list[str]:
    """The columns that hold only one value and blanks, if that value is a tick.

    It is one if it is a mark such as x, if it repeats the column's name, or if a neighbour is like it.
    """
    ticks = {name: _only_value(evidence) for name, evidence in columns.items()}
    boxes = []
    for has_one_value, group in groupby(columns, lambda name: bool(ticks[name])):
        run = list(group) if has_one_value else []
        is_question = len(run) > 1 and sum(columns[name].n_known for name in run) >= FEWEST_TICKS
        if is_question or any(_is_tick(ticks[name], name) for name in run):
            boxes += run
    return [name for name in boxes if not columns[name].column.filled.all()]


def _only_value(evidence: Evidence) -> str:
    """The one value of a column, in folded form, if it could be a tick. Of numbers, only 1 can."""
    if len(evidence.labels) != 1 or evidence.n_labels != 1:
        return ""
    (label,) = evidence.labels
    could_be_tick = label == "1" or not (as_number(label) or folded(label) in NO_TICKS)
    return folded(label) if could_be_tick else ""


def _is_tick(value: str, name: str) -> bool:
    return value in TICKS or (len(value) > 2 and value in folded(name))
