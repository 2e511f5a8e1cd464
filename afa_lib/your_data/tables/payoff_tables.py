"""A small payoff table as users write it: actions along one side, outcomes along the other."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from afa_lib.your_data.tables.amounts import read_amounts, with_amounts
from afa_lib.your_data.tables.cells import read_cells
from afa_lib.your_data.tables.guess.labelled import Labelled, find_labels
from afa_lib.your_data.tables.matching import Labels
from afa_lib.your_data.tables.reading import naming
from afa_lib.your_data.tables.spelling import as_number, folded, listed

COST = ("cost", "costs")
CORNERS = ("action", "outcome")  # what may head the column that names the lines


class PayoffTable(NamedTuple):
    payoffs: pd.DataFrame  # actions × outcomes
    costs: pd.Series  # per action, due whatever the outcome
    notices: Sequence[str] = ()


def read_payoff_table(path: str | Path, outcomes: Iterable[str], encoding: str | None = None) -> PayoffTable:
    """Read the payoffs for exactly these outcomes, whichever way round the table is laid out."""
    outcomes = sorted(outcomes)
    with naming(path):
        grid = read_cells(path, encoding=encoding)
        cells = _by_action(_settled(find_labels(grid, Labels(outcomes))), outcomes)
        numbers = read_amounts(cells.loc[with_amounts(cells)], grid.separator, are_prices=False)
        for kind, names in ("action", numbers.index), ("outcome", numbers.columns):
            for name in names[names.map(folded).duplicated()]:
                raise ValueError(f"the {kind} {name!r} appears twice. Give each {kind} once.")
        if len(numbers) < 2:
            raise ValueError("it needs two actions or more. Doing nothing can be one of them.")
        costs = numbers.drop(columns=outcomes).sum(axis=1)
        if costs.min() < 0:
            raise ValueError(
                f"the cost of {costs.idxmin()!r} is negative. Costs are subtracted: drop the sign."
            )
    remarks = cells.index.difference([*numbers.index, ""])
    notices = [f"Left out {name!r} of the payoff table: it has no numbers." for name in remarks]
    return PayoffTable(numbers[outcomes], costs, notices)


def _settled(layouts: list[Labelled]) -> Labelled:
    """If both sides name the outcomes, the top left cell says what the lines are."""
    if len(layouts) == 1:
        return layouts[0]
    for corner, layout in zip(CORNERS, layouts, strict=True):
        if corner in map(folded, layouts[0].labels):
            return layout
    raise ValueError(
        "one side of it must name the outcomes. If both do, write action or outcome in the top left cell, to "
        "say which of them the lines are."
    )


def _by_action(layout: Labelled, outcomes: list[str]) -> pd.DataFrame:
    """The cells with a row for each action, and a column for each outcome and for the cost."""
    known = Labels([*outcomes, *COST])
    columns = {
        place: found[0] for place, label in layout.labels.items() if (found := known.candidates(label))
    }
    if absent := [outcome for outcome in outcomes if outcome not in columns.values()]:
        raise ValueError(
            f"it lacks the {listed('outcome', absent)}. Put every outcome in the header, "
            "and an action at the start of each line below."
        )
    others = layout.body.drop(columns=columns).loc[with_amounts(layout.body[list(columns)])]
    with_names = [place for place in others if all(others[place])]
    if not with_names:
        raise ValueError("each action needs a name.")
    actions = min(with_names, key=lambda place: folded(layout.labels[place]) not in CORNERS)
    for place in others.drop(columns=actions):
        if any(map(as_number, others[place])):
            raise ValueError(
                f"{layout.labels[place]!r} is not one of the table's {listed('outcome', outcomes)}. Remove "
                "it, or call it cost if it is what each action costs. A blank in the table is no outcome, so "
                "write it out. If `missing` made gaps of it, use column=mark."
            )
    cells = layout.body[list(columns)].rename(columns=columns)
    return cells.set_axis(layout.body[actions].astype(str).rename("action"))
