"""Rules as a query on the user's own file, with the cleaning that reading the file took.

A database may hold a column as text, or as the numbers or truth values that it made of that text. So every
expression starts from the column as text, without its spaces.
"""

import unicodedata
from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from afa_lib.beyond.segments.estimator import UtilityClustering
from afa_lib.beyond.segments.rule_sql import sql_name, sql_value
from afa_lib.preprocessing import YES_AND_NO
from afa_lib.your_data.tables.parsing import ParsedTable
from afa_lib.your_data.tables.recipe import ColumnRecipe
from afa_lib.your_data.tables.spelling import as_number, folded

NO_BREAK_SPACE = "\u00a0"


def query(model: UtilityClustering, file: ParsedTable, table_name: str) -> str:
    """SQL that gives the rows of a file their segments and actions. A ValueError says why none can."""
    if model.rationed_:
        raise ValueError("under `limits` or `action_budget`, a row's action depends on the other rows.")
    if file.is_long:
        raise ValueError("the rules need a line for each row, and the file has one for each value.")
    names_in_file = {recipe.name: name for name, recipe in file.recipe.columns.items()}
    cleaning: dict[Hashable, str] = {}
    for name in model.rule_columns_:
        if name not in file.kinds:
            raise ValueError(f"the file lacks the column {name!r}, which the rules use.")
        in_file = names_in_file.get(name, name)
        text = f"REPLACE(REPLACE(CAST(t.{sql_name(in_file)} AS VARCHAR), ' ', ''), '{NO_BREAK_SPACE}', '')"
        cells = file.cells[in_file].astype(str).str.replace(" ", "")
        meanings = dict(zip(cells, file.table[name], strict=True))
        recipe = file.recipe.of(name)
        if levels := model.encoder_.levels.get(name):
            cleaning[name] = _as_category(text, meanings | {str(x).replace(" ", ""): x for x in levels})
        else:
            cleaning[name] = _as_number(text, meanings, recipe)
        if recipe.unticked is not None:
            cleaning[name] = f"COALESCE({cleaning[name]}, {sql_value(recipe.unticked)})"
    taken = set(map(folded, file.table))
    added = {name: f"decided {name}" for name in ("segment", "action") if name in taken}
    return model.to_sql(table_name, cleaning=cleaning, **added)


def _as_number(text: str, meanings: dict[str, float], recipe: ColumnRecipe) -> str:
    """Units and thousands marks go. A user's mark is a gap, and so is what does not begin as a number.

    Each step is also taken on the file's own cells, which must come out as they were read.
    """
    cells = pd.Series(list(meanings))
    units = sorted({number.unit for number in map(as_number, cells) if number and number.unit})
    replacements = {unit: "e-2" if unit == "%" else "" for unit in units} | {"'": "", "−": "-"}
    replacements |= {".": "", ",": "."} if recipe.decimal == "," else {",": ""}
    for old, new in replacements.items():
        if old in "".join(cells):
            text = f"REPLACE({text}, {sql_value(old)}, {sql_value(new)})"
            cells = cells.str.replace(old, new)

    is_number = f"SUBSTR(LTRIM({text}, '+-.'), 1, 1) BETWEEN '0' AND '9'"
    expression = f"CASE WHEN {is_number}\n      THEN CAST({text} AS DOUBLE PRECISION) END"
    numbers = pd.to_numeric(cells.replace("", recipe.unticked), errors="coerce")
    for mark in filter(None, map(as_number, recipe.marks)):
        if np.isfinite(gap := mark.value(recipe.decimal or ".")):
            expression = f"NULLIF({expression}, {sql_value(gap)})"
            numbers = numbers.mask(numbers == gap)

    if not np.allclose(numbers, list(meanings.values()), rtol=1e-12, atol=0, equal_nan=True):
        raise ValueError(
            f"a query cannot read the column {recipe.name!r} as it was read here. Write its cells in one "
            "plain form, without limits such as <5, flags or brackets."
        )
    return expression


def _as_category(text: str, meanings: dict[str, Any]) -> str:
    """Each category, from every spelling that it has. Case counts only where it tells two apart."""
    in_lower_case = {(cell.lower(), str(value)) for cell, value in meanings.items()}
    lower = "LOWER" if len(in_lower_case) == len(dict(in_lower_case)) else ""
    spellings = {form: value for cell, value in meanings.items() for form in _other_forms(cell)} | meanings
    cases = [
        f"WHEN {lower}({sql_value(cell)}) THEN {sql_value(value)}"
        for cell, value in spellings.items()
        if pd.notna(value)
    ]
    return f"CASE {lower}({text})\n      {' '.join(cases)} END"


def _other_forms(cell: str) -> list[str]:
    """What a database may hold for a cell: a truth value, a number, or accents apart from their letters."""
    if (truth := YES_AND_NO.get(folded(cell))) is not None:
        return [str(truth), f"{truth}.0", str(bool(truth)).lower()]
    if cell.isdecimal():
        return [str(int(cell)), f"{int(cell)}.0"]
    return [unicodedata.normalize("NFD", cell)]
