"""A small payoff table as users write it: actions along one side, outcomes along the other."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from afa_lib.your_data.tables.cells import Cell, Grid, read_cells
from afa_lib.your_data.tables.guess.extent import find_table
from afa_lib.your_data.tables.layout import TableLayout
from afa_lib.your_data.tables.matching import Labels
from afa_lib.your_data.tables.price_lists import read_amounts
from afa_lib.your_data.tables.reading import naming
from afa_lib.your_data.tables.spelling import as_number, folded, listed

COST = {"cost", "costs"}


class PayoffTable(NamedTuple):
    payoffs: pd.DataFrame  # actions × outcomes
    costs: pd.Series  # per action, due whatever the outcome
    notices: Sequence[str] = ()


def read_payoff_table(path: str | Path, outcomes: Iterable[str], encoding: str | None = None) -> PayoffTable:
    """Read the payoffs for exactly these outcomes, whichever way round the table is laid out."""
    outcomes = sorted(outcomes)
    with naming(path):
        grid = read_cells(path, encoding=encoding)
        layout = _layout(grid, outcomes)
        numbers = read_amounts(_action_by_outcome(layout, outcomes), grid.separator, are_payoffs=True)
        known = Labels(outcomes)
        columns = {}
        for name in numbers:
            found = known.candidates(name) or (["cost"] if folded(name) in COST else [])
            if len(found) != 1:
                raise ValueError(
                    f"{name!r} is not one of the table's {listed('outcome', outcomes)}. Remove it, or call "
                    "it cost if it is what each action costs. A blank in the table is no outcome, so write "
                    "it out. If `missing` made gaps of it, use column=mark."
                )
            columns[name] = found[0]
        numbers = numbers.set_axis(list(columns.values()), axis=1)
        for kind, names in ("action", numbers.index), ("outcome", numbers.columns):
            if (twice := names[names.map(folded).duplicated()]).size:
                raise ValueError(f"the {kind} {twice[0]!r} appears twice. Give each {kind} once.")
        if len(numbers) < 2:
            raise ValueError("it needs two actions or more. Doing nothing can be one of them.")
        costs = numbers.drop(columns=outcomes).sum(axis=1)
        if costs.min() < 0:
            raise ValueError(
                f"the cost of {costs.idxmin()!r} is negative. Costs are subtracted: drop the sign."
            )
    return PayoffTable(numbers[outcomes], costs, layout.notices)


def _absent(outcomes: list[str], cells: Iterable[Cell]) -> list[str]:
    labels = Labels(outcomes)
    present = {label for cell in cells for label in labels.candidates(cell)}
    return [outcome for outcome in outcomes if outcome not in present]


def _layout(grid: Grid, outcomes: list[str]) -> TableLayout:
    try:
        lines = find_table(grid).header
    except ValueError:
        # Outcomes such as 0 and 1 make a header that looks like values.
        lines = [line for line, row in grid.rows.items() if len(_absent(outcomes, row)) < len(outcomes)][:1]
        if not lines:
            raise
    layout = find_table(grid, [min(lines, key=lambda line: len(_absent(outcomes, grid.rows[line])))])
    layout.refuse_faults()
    return layout


def _action_by_outcome(layout: TableLayout, outcomes: list[str]) -> pd.DataFrame:
    """The cells with a row per action. Columns of remarks are left out."""
    corner = _naming_column(layout, outcomes)
    side = layout.cells[corner]
    if not all(side):
        raise ValueError(f"line {side.eq('').idxmax()} has no name in the column {corner!r}.")
    cells = layout.cells.drop(columns=corner).set_axis(list(map(str, side)))
    lacking = _absent(outcomes, cells.columns), _absent(outcomes, cells.index)
    in_header, in_lines = (not absent for absent in lacking)
    if not in_header and not in_lines:
        fewer = min(lacking, key=len)
        raise ValueError(
            f"it lacks the {listed('outcome', fewer)}. Put every outcome in the header, "
            "and an action at the start of each line below."
        )
    if in_header and in_lines:
        if folded(corner) not in ("action", "outcome"):
            raise ValueError(
                "both sides name the outcomes. Write action or outcome in the top left cell, to say which "
                "of them the lines are."
            )
        in_lines = folded(corner) == "outcome"
    for name, column in list(cells.items()):
        if any(map(as_number, column)):
            if name in layout.unnamed:
                raise ValueError(f"{name} has numbers but no name. Name it, or check the line's separators.")
        elif not Labels([*outcomes, *COST]).candidates(name) and (in_header or _has_words(column)):
            layout.notices.append(f"Left out the payoff table's column {name!r}, which holds no numbers.")
            del cells[name]
    return cells.T if in_lines else cells


def _naming_column(layout: TableLayout, outcomes: list[str]) -> str:
    """The column that names the lines, which need not be the first."""
    columns = layout.cells
    of_numbers = Labels([*outcomes, *COST])
    others = [name for name in columns if not of_numbers.candidates(name)]
    if not others:
        raise ValueError("it has no column with the names of the actions.")
    headed = [name for name in others if folded(name) in ("action", "outcome")]
    with_outcomes = [name for name in others if not _absent(outcomes, columns[name])]
    return [*headed, *with_outcomes, *others][0]


def _has_words(column: Iterable[Cell]) -> bool:
    """Tells remarks from an action whose payoffs were left blank."""
    return any(character.isalpha() for cell in column for character in str(cell))
