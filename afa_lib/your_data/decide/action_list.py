"""The list of rows to treat, as files with the user's own cells."""

import re

import pandas as pd

from afa_lib.your_data.campaign.planning import Campaign
from afa_lib.your_data.campaign.results import Result
from afa_lib.your_data.tables.recipe import Recipe
from afa_lib.your_data.tables.spelling import LOST_IN_CSV, as_number
from afa_lib.your_data.tables.writing import SHEET_ROWS, as_csv, as_workbook

THE_ACTIONS = "the rows to treat, best first"
ALTERED = rf"0\d+|\+.*|{LOST_IN_CSV}"  # a spreadsheet also trims 0170 and +49, which a phone number needs
WHOLE = r"0|-?[1-9]\d{0,8}"  # unlike a code or a phone number
NUMBER_IN = {"number": r".+", "ignored": r"-?(0|[1-9]\d{0,8})([.,]\d+)*"}  # each kind of column


def as_files(rows: pd.DataFrame, campaign: Campaign) -> dict[str, Result]:
    """The list with the file's own cells, and with the values that were bought.

    A workbook comes beside the CSV file if the user's is one, or if a spreadsheet would alter a cell.
    """
    file = campaign.reading
    cells = file.cells.loc[rows.index]
    fragile = any(column.astype(str).str.fullmatch(ALTERED).any() for _, column in cells.items())
    cells = cells.apply(_with_numbers, recipe=file.recipe)
    in_file = {recipe.name: name for name, recipe in file.recipe.columns.items()}
    for name, values in campaign.table.loc[rows.index].items():
        bought = values[file.table[name].isna()].dropna()
        if len(bought):
            cells.loc[bought.index, in_file.get(name, name)] = bought.astype(object)

    found = rows.filter(["action", "expected gain", "cost", "confidence", "segment"])
    listed = found.join(cells.rename(columns={name: f"{name} (yours)" for name in found}))
    if "identifier" not in file.kinds.values():
        listed = listed.reset_index(allow_duplicates=True)
    files = {"action_list.csv": as_csv(listed, file.recipe.decimal)}
    if (fragile or campaign.in_workbook) and len(listed) < SHEET_ROWS:
        files["action_list.xlsx"] = as_workbook(listed)
    return {name: Result(THE_ACTIONS, content) for name, content in files.items()}


def _with_numbers(cells: pd.Series, recipe: Recipe) -> pd.Series:
    """Each number as its value, as it was read. Of labels, only the whole numbers, so that none changes."""
    column = recipe.columns[cells.name] if cells.name in recipe.columns else recipe.of(cells.name)
    form = NUMBER_IN.get(column.kind, WHOLE)
    values = {}
    for cell in cells.unique():
        if isinstance(cell, str) and re.fullmatch(form, cell) and (written := as_number(cell)):
            values[cell] = written.value(column.decimal or recipe.decimal)
    if column.kind != "number" and len(set(values.values())) < len(values):  # codes, such as 1.1 and 1.10
        values = {}
    return cells.astype(object).map(values).astype(object).fillna(cells)
