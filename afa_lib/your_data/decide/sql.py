"""Rules as a query on the user's own file, with the cleaning that reading the file took.

A database may hold a column as text, or as the numbers or truth values that it made of that text. So every
expression starts from the column as text. It is tried on the file's own cells before it is handed over.
"""

import sqlite3
import unicodedata
from collections.abc import Hashable
from contextlib import closing
from typing import Any

import numpy as np
import pandas as pd

from afa_lib.beyond.segments.estimator import UtilityClustering
from afa_lib.beyond.segments.experiments.logs import YES_AND_NO
from afa_lib.beyond.segments.rule_text import sql_name, sql_value
from afa_lib.your_data.tables.raw_cells import OwnFile
from afa_lib.your_data.tables.recipe import ColumnRecipe
from afa_lib.your_data.tables.spelling import as_number, folded

NO_BREAK_SPACE = "\u00a0"


def query(model: UtilityClustering, file: OwnFile) -> str:
    """SQL that gives the rows of a file their segments and actions. A ValueError says why none can."""
    if any(action in (model.limits or {}) for action in model.actions_):
        raise ValueError("under `limits`, a row's action depends on the other rows.")
    if file.is_long:
        raise ValueError("the rules need a line for each row, and the file has one for each value.")
    reading, cells = file.reading, file.cells
    taken = {str(name).casefold() for name in model.encoder_.columns}
    added = {name: f"decided {name}" if name in taken else name for name in ("segment", "action")}
    in_file = {own.name: name for name, own in reading.recipe.columns.items()}
    if in_file and not in_file.keys() >= set(model.rule_columns_):
        raise ValueError("the file lacks a column that the rules use.")
    cleaning: dict[Hashable, str] = {}
    for name in (name for name in model.rule_columns_ if name in in_file):
        levels = (model.encoder_.categories | model.encoder_.orders).get(name)
        written, values = cells[in_file[name]].astype(str), reading.table[name]
        cleaning[name] = _cleaned(in_file[name], written, values, reading.recipe.of(name), levels)
    return model.to_sql(file.path.stem if file.path else "wines", cleaning=cleaning, **added)


def _cleaned(
    name: str, written: pd.Series, values: pd.Series, recipe: ColumnRecipe, levels: list[Any] | None
) -> str:
    """An expression that turns a column's cells into its values."""
    meaning = dict(zip(written, values, strict=True))
    text = f"REPLACE(REPLACE(CAST(t.{sql_name(name)} AS VARCHAR), ' ', ''), '{NO_BREAK_SPACE}', '')"
    if levels is None:
        text = _as_digits(text, list(meaning), recipe)
        expression = _as_number(text, recipe)
    else:
        known = {str(level): level for level in levels} | dict(recipe.spellings) | meaning
        expression = _as_category(text, known, levels)

    with closing(sqlite3.connect(":memory:")) as database:
        database.execute(f"CREATE TABLE t ({sql_name(name)})")
        database.executemany("INSERT INTO t VALUES (?)", [(cell,) for cell in meaning])
        found = pd.read_sql(f"SELECT {expression} AS value, {text} AS text FROM t ORDER BY rowid", database)
    wanted = pd.Series(list(meaning.values()))
    if levels is None:
        # SQLite reads a number off the start of any text, where other databases stop with an error.
        strict = pd.to_numeric(found["text"], errors="coerce").where(found["value"].notna(), np.nan)
        right = np.isclose(strict.to_numpy(float), wanted.to_numpy(float), 1e-12, 0, equal_nan=True).all()
    else:
        right = found["value"].fillna("").tolist() == wanted.where(wanted.isin(levels)).fillna("").tolist()
    if not right:
        raise ValueError(
            f"a query cannot read the column {name!r} as it was read here. Write its cells in one plain "
            "form, without limits such as <5, flags or brackets."
        )
    return expression


def _as_digits(text: str, cells: list[str], recipe: ColumnRecipe) -> str:
    """A number's text without its unit and thousands marks, and with a decimal point."""
    units = sorted({number.unit for cell in cells if (number := as_number(cell))} - {""})
    changes = {unit: "e-2" if unit == "%" else "" for unit in units} | {"'": "", "−": "-"}
    changes |= {".": "", ",": "."} if recipe.decimal == "," else {",": ""}
    characters = "".join(cells)
    for old, new in changes.items():
        if old in characters:
            text = f"REPLACE({text}, {sql_value(old)}, {sql_value(new)})"
    return text


def _as_number(digits: str, recipe: ColumnRecipe) -> str:
    """Whatever does not begin as a number is a gap, and so is each of the user's marks."""
    is_number = f"SUBSTR(LTRIM({digits}, '+-.'), 1, 1) BETWEEN '0' AND '9'"
    number = f"CASE WHEN {is_number}\n      THEN CAST({digits} AS DOUBLE PRECISION) END"
    for mark in filter(None, map(as_number, recipe.marks)):
        if np.isfinite(value := mark.value(recipe.decimal or ".")):
            number = f"NULLIF({number}, {sql_value(value)})"
    return number


def _as_category(text: str, meaning: dict[str, Any], levels: list[Any]) -> str:
    """Each of the `levels`, from every spelling that it has. Case counts only where it tells two apart."""
    in_lower_case = {(cell.lower(), value if value in levels else None) for cell, value in meaning.items()}
    ignore_case = len(in_lower_case) == len(dict(in_lower_case))
    forms: dict[str, Any] = {}
    for spellings in _as_imported, _as_text:  # what the file says overrules what a database may make of it
        for cell, value in meaning.items():
            forms |= dict.fromkeys(spellings(cell, ignore_case), value)
    cases = []
    for level in levels:
        own = sorted(form for form in forms if forms[form] == level)
        cases += [f"WHEN {sql_value(form)} THEN {sql_value(level)}" for form in own]
    return f"CASE {f'LOWER({text})' if ignore_case else text}\n      {' '.join(cases)} END"


def _as_text(cell: str, ignore_case: bool) -> set[str]:
    forms = {unicodedata.normalize(form, cell.replace(" ", "")) for form in ("NFC", "NFD")}
    if not ignore_case:
        return forms
    # SQLite lowers only the letters A to Z.
    return {lowered for form in forms for lowered in (form.lower(), form.encode().lower().decode())}


def _as_imported(cell: str, ignore_case: bool) -> set[str]:
    """The text of the truth value or the number that a database may have made of a cell."""
    if (truth := YES_AND_NO.get(folded(cell))) is not None:
        return {str(truth), f"{truth}.0", str(bool(truth)).lower()}
    return {str(int(cell)), f"{int(cell)}.0"} if cell.isdecimal() else set()
