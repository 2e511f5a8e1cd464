"""Tick boxes: columns in which a survey platform writes one word for a tick, and nothing otherwise."""

from itertools import groupby

from afa_lib.your_data.tables.guess.evidence import Evidence
from afa_lib.your_data.tables.recipe import Recipe
from afa_lib.your_data.tables.spelling import as_number, folded, listed

TICKS = {"x", "✓", "✔", "checked", "selected", "ticked"}
NO_TICKS = {"no", "false"}
FEWEST_TICKS = 10  # in neighbouring columns, for their one value each to be no accident of a sparse table
UNTICKED: dict[str, str | float] = {"number": 0.0, "category": "no"}


def add_tick_boxes(recipe: Recipe, columns: dict[str, Evidence]) -> None:
    """Columns of one value and blanks are tick boxes if several stand together, or if the value is a tick."""
    values = {
        name: _only_value(columns[name]) for name, how in recipe.of_kind(*UNTICKED).items() if how.presumed
    }
    boxes = []
    for has_one_value, group in groupby(columns, lambda name: bool(values.get(name))):
        run = list(group) if has_one_value else []
        is_question = len(run) > 1 and sum(columns[name].n_known for name in run) >= FEWEST_TICKS
        if is_question or any(_is_tick(values[name], name) for name in run):
            boxes += [name for name in run if not columns[name].column.filled.all()]
    for name in boxes:
        recipe.columns[name].unticked = UNTICKED[recipe.columns[name].kind]
    if boxes:
        recipe.guesses.append(
            f'Took the {listed("column", boxes)} for tick boxes, in which a blank means "no". If a blank is '
            "a gap, name the column in `categorical` or `numeric`."
        )


def _only_value(evidence: Evidence) -> str:
    """The one value of a column, in folded form, if it could be a tick. Of numbers, only 1 can."""
    value = folded(next(iter(evidence.labels), ""))
    if any(folded(label) != value for label in evidence.labels) or evidence.n_labels > len(evidence.labels):
        return ""
    return value if value == "1" or not (as_number(value) or value in NO_TICKS) else ""


def _is_tick(value: str, name: str) -> bool:
    """It is a mark such as x, or repeats its column's name."""
    return value in TICKS or (len(value) > 2 and value in folded(name))
