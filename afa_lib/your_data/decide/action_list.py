"""The list of rows to treat, as files with the user's own cells."""

import math
import re
from pathlib import Path

import pandas as pd

from afa_lib.your_data.campaign.planning import WORKBOOKS, Campaign
from afa_lib.your_data.campaign.results import Result
from afa_lib.your_data.tables.spelling import as_number
from afa_lib.your_data.tables.writing import SHEET_ROWS, as_csv, as_workbook

THE_ACTIONS = "the rows to treat, best first"
ALTERED_IN_CSV = r"0\d+|\+.*|\d{12,}"  # by a spreadsheet, as phone numbers are
CODE = re.compile(r"^(0\d|[+('])|\d{12}|\d \d|[a-zA-Z]")  # what marks a code or a phone number


def as_files(rows: pd.DataFrame, campaign: Campaign, file_name: Path) -> dict[str, Result]:
    """The list with the file's own cells, and with the values that were bought.

    A workbook comes beside the CSV file if the user's is one, or if a spreadsheet would alter a cell.
    """
    file = campaign.tables.with_gaps
    cells = file.cells.loc[rows.index]
    fragile = any(column.astype(str).str.fullmatch(ALTERED_IN_CSV).any() for _, column in cells.items())
    cells = cells.map(_as_value, decimal=file.recipe.decimal).astype(object)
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
    if (fragile or file_name.suffix.lower() in WORKBOOKS) and len(listed) < SHEET_ROWS:
        files["action_list.xlsx"] = as_workbook(listed)
    return {name: Result(THE_ACTIONS, content) for name, content in files.items()}


def _as_value(cell: object, decimal: str) -> object:
    """A number, such as 1,200.50, $90 or 12%, as its value. Any other cell stays as it is."""
    if isinstance(cell, str) and not CODE.search(cell) and (number := as_number(cell)):
        return cell if math.isnan(number.value(decimal)) else number.value(decimal)
    return cell
