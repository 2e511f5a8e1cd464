"""The rows to treat otherwise than usual, best first, with what that costs and is expected to gain."""

import re
from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from afa_lib.beyond.segments.held_out import HeldOut
from afa_lib.companion import plots
from afa_lib.companion.drawing import plot_text
from afa_lib.companion.intervals import Estimate
from afa_lib.your_data.campaign.planning import WORKBOOKS
from afa_lib.your_data.campaign.results import Result
from afa_lib.your_data.history import History, by_label
from afa_lib.your_data.tables.raw_cells import OwnFile
from afa_lib.your_data.tables.spelling import folded
from afa_lib.your_data.tables.writing import SHEET_ROWS, as_csv, as_workbook

THE_ACTIONS = "the rows to treat, best first"
DOING_NOTHING = re.compile(
    r"(no|none|nothing|do nothing|leave alone|control|hold.?out|old|usual|false|0)\b.*"
)
ALTERED_IN_CSV = r"0\d+|\+.*|\d{12,}"  # by a spreadsheet, as phone numbers are
PLAIN_INTEGER = r"0|-?[1-9]\d{0,8}"


@dataclass
class ActionList:
    """The rows whose action is not the usual one. Sums of money are for all of them, over that action."""

    rows: pd.DataFrame  # best first: segment, action, expected gain
    cost: float | None  # None if the payoffs do not tell costs from earnings
    curve: pd.DataFrame  # by the number of rows treated: the held-out gain after costs, low and high

    @property
    def gain(self) -> Estimate:
        return Estimate(*self.curve.iloc[-1])


def usual_action(named: str, history: History, test: HeldOut) -> tuple[Hashable, str]:
    """What is done today, and why it was taken for that: the first sign that fits just one action."""
    payoff = history.payoff
    if named:
        return next(iter(by_label(((named, 0.0),), payoff.columns, "usual_action"))), ""
    costs = history.costs if history.costs is not None else pd.Series(0.0, payoff.columns)
    free = [action for action in payoff if costs[action] == 0]
    signs = {
        "it neither costs nor earns anything": [action for action in payoff if not payoff[action].any()],
        "it alone costs nothing": free,
        "its name says so": [action for action in free if DOING_NOTHING.fullmatch(folded(action))],
    }
    for reason, actions in signs.items():
        if len(actions) == 1:
            return actions[0], reason
    return test.single_action, "it is the best one for all rows, and none stands for doing nothing"


def action_list(
    test: HeldOut, decided: pd.DataFrame, table: pd.DataFrame, usual: Hashable, costs: pd.Series | None
) -> ActionList:
    """The list for the rows of `table`, which were `decided` so.

    Its gain is measured on held-out past rows that have the table's gaps, and scaled to the list's length.
    """
    rows = decided[decided["action"] != usual].sort_values("expected gain", ascending=False, kind="stable")
    cost = None if costs is None else float((costs[rows["action"]] - costs[usual]).sum())
    curve = pd.DataFrame({"gain": [0.0], "low": 0.0, "high": 0.0})
    if len(rows):
        model, test = test.model, test.with_gaps_of(table)
        listed = max(int(np.sum(model.decide(test.features) != usual)), 1) / len(test.features)
        per_row = test.profit_curve(usual, min(len(rows), 20))
        curve = per_row[["gain per row", "low", "high"]].set_axis(curve.columns, axis=1) * len(rows) / listed
        curve.index = (per_row.index * len(rows)).round().astype(int)
    return ActionList(rows, cost, curve.rename_axis("rows treated"))


def draw_profit(curve: pd.DataFrame, usual: Hashable) -> Figure:
    figure, [ax] = plots.panels(width=4.6, height=2.9)
    colour = plots.style("ours")["color"]
    ax.plot(curve["gain"], color=colour)
    ax.fill_between(curve.index, curve["low"], curve["high"], color=colour, alpha=0.15, linewidth=0)
    ax.axhline(0, color=plots.BLACK, linewidth=0.8)
    ax.set(
        xlabel="rows treated, from the top of the list", ylabel=f"gain over {plot_text(usual, 20)} for all"
    )
    return figure


def as_files(rows: pd.DataFrame, file: OwnFile, table: pd.DataFrame) -> dict[str, Result]:
    """The list with the file's own cells, and with the values that were bought, which `table` holds.

    A workbook comes beside the CSV file if the user's is one, or if a spreadsheet would alter a cell.
    """
    cells, recipe = file.cells.loc[rows.index].astype(object), file.reading.recipe
    in_file = {own.name: name for name, own in recipe.columns.items()}
    bought = (table.notna() & file.reading.table.isna()).loc[rows.index]
    for name in bought.columns[bought.any()]:
        column = in_file.get(name, name)
        cells.loc[bought[name], column] = table[name].astype(object)

    fragile = False
    for name in cells:
        text = cells[name].astype(str)
        fragile |= bool(text.str.fullmatch(ALTERED_IN_CSV).any())
        if (integers := text.str.fullmatch(PLAIN_INTEGER)).any():
            cells.loc[integers, name] = text[integers].astype(int).astype(object)

    found = rows.filter(["action", "expected gain", "confidence", "segment"])
    listed = pd.concat([found, cells.rename(columns={name: f"{name} (yours)" for name in found})], axis=1)
    if "identifier" not in file.reading.kinds.values():
        listed = listed.reset_index(allow_duplicates=True)
    files = {"action_list.csv": as_csv(listed, recipe.decimal)}
    if file.path and (fragile or file.path.suffix.lower() in WORKBOOKS) and len(listed) < SHEET_ROWS:
        files["action_list.xlsx"] = as_workbook(listed)
    return {name: Result(THE_ACTIONS, content) for name, content in files.items()}
