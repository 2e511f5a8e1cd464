"""`guess`: the recipe that the user's options give, with a guess for whatever they leave open."""

from collections.abc import Iterable
from dataclasses import replace

import pandas as pd

from afa_lib.your_data.tables.guess.categories import gaps_among_words, merged_spellings
from afa_lib.your_data.tables.guess.evidence import Evidence
from afa_lib.your_data.tables.guess.kinds import identifier_among, kind_of, number_or_category
from afa_lib.your_data.tables.guess.long_keys import refuse_if_long
from afa_lib.your_data.tables.guess.names import IDENTIFIER, is_called
from afa_lib.your_data.tables.guess.numbers import (
    decimal_mark,
    lists_codes,
    mostly_numbers,
    unit_of,
)
from afa_lib.your_data.tables.guess.scales import add_codes, add_scales
from afa_lib.your_data.tables.guess.tick_boxes import add_tick_boxes
from afa_lib.your_data.tables.layout import TableLayout
from afa_lib.your_data.tables.matching import Labels, columns_called, find_column
from afa_lib.your_data.tables.options import ALL_COLUMNS, ReadOptions
from afa_lib.your_data.tables.recipe import ColumnRecipe, Recipe

LEFT_OUT = {
    "label": "its values name things and measure nothing (`{}` keeps it)",
    "text": "it holds free text or flags (`categorical` keeps it)",
    "date": "it holds dates or times (to use them, add a column of numbers, such as days since)",
}

Columns = dict[str, Evidence]


def guess(file: TableLayout, options: ReadOptions, keep: Iterable[str] = ()) -> Recipe:
    """The columns in `keep` are numbers or categories, whatever else they look like."""
    columns = {name: Evidence(column) for name, column in file.columns.items()}
    for name, mark in options.missing:
        for column in columns if name == ALL_COLUMNS else _called([name], file):
            columns[column].marks += (mark,)
    given = _given_kinds(file, options)
    given |= {name: number_or_category(columns[name]) for name in _called(keep, file)}

    recipe = Recipe(separator=file.separator)
    for name, evidence in columns.items():
        kind = given.get(name) or kind_of(name, evidence, file)
        recipe.columns[name] = ColumnRecipe(name, kind, evidence.marks, presumed=name not in given)
    add_codes(recipe, columns, file)
    if options.identifier is None:
        _choose_identifier(recipe, columns)
    _note_left_out(recipe, columns)
    if options.long is None and not options.identifier:
        refuse_if_long(recipe, columns)
    _add_spellings(recipe, columns, options.decimal)
    add_scales(recipe, file, options.order)
    if not file.pivoted:
        add_tick_boxes(recipe, columns)
    return recipe


def guess_like(file: TableLayout, options: ReadOptions, first: Recipe, table: pd.DataFrame) -> Recipe:
    """The recipe for further rows of `table`. They may have another identifier and another decimal mark."""
    recipe = Recipe({name: ColumnRecipe(name, "ignored") for name in file.columns}, file.separator)
    for name in table:
        found = columns_called(name, file.columns)
        if len(found) == 1 and columns_called(found[0], [*first.columns, *table])[:1] == [name]:
            kind = "number" if pd.api.types.is_numeric_dtype(table[name]) else "category"
            recipe.columns[found[0]] = replace(first.of(name), kind=kind, order=())
    columns = {name: Evidence(file.columns[name], how.marks) for name, how in recipe.columns.items()}
    if identifier := _identifier_like(
        first, file, {name: columns[name] for name in recipe.of_kind("ignored")}
    ):
        recipe.columns[identifier].kind = "identifier"

    _add_spellings(recipe, columns, options.decimal)
    for name, how in recipe.of_kind("number").items():
        before = first.of(how.name)
        if how.unit and before.unit and how.unit != before.unit:
            raise ValueError(f"the column {name!r} is in {how.unit}, and the first table's in {before.unit}.")
        if file.separator == first.separator:
            how.decimal = how.decimal or before.decimal
    for how in recipe.of_kind("category").values():
        known = Labels(table[how.name].dropna().unique())
        how.spellings |= {
            text: str(same[0]) for text in how.spellings if len(same := known.candidates(text)) == 1
        }
        how.spellings |= first.of(how.name).spellings
    return recipe


def _called(names: Iterable[str], file: TableLayout) -> list[str]:
    """The columns that an option names. The value column of a long table stands for all that it fills."""
    meanings = file.pivoted | {column: [column] for column in file.columns}
    return [column for name in names for column in meanings[find_column(name, meanings)]]


def _given_kinds(file: TableLayout, options: ReadOptions) -> dict[str, str]:
    chosen = {
        "ignored": options.ignore,
        "category": options.categorical,
        "number": options.numeric,
        "identifier": options.long[:1] if options.long else filter(None, [options.identifier]),
    }
    given: dict[str, str] = {}
    for kind, named in chosen.items():
        for column in _called(named, file):
            if given.setdefault(column, kind) != kind:
                raise ValueError(f"the options make the column {column!r} both {given[column]} and {kind}.")
    return given


def _choose_identifier(recipe: Recipe, columns: Columns) -> None:
    if chosen := identifier_among({name: how.kind for name, how in recipe.columns.items()}, columns):
        if recipe.columns[chosen].kind == "serial":
            recipe.notices.append(f"Took {chosen!r} for the identifier: it counts up. `numeric` keeps it.")
        recipe.columns[chosen].kind = "identifier"


def _note_left_out(recipe: Recipe, columns: Columns) -> None:
    for how in recipe.of_kind("serial").values():  # those that are not the identifier
        how.kind = "label"
    for name, how in recipe.of_kind(*LEFT_OUT).items():
        option = "numeric" if mostly_numbers(columns[name].sample) else "categorical"
        recipe.notices.append(f"Left out the column {name!r}: {LEFT_OUT[how.kind].format(option)}.")


def _add_spellings(recipe: Recipe, columns: Columns, decimal: str | None) -> None:
    """Settle how each column is written, once its kind is known. `decimal` is the user's mark, if any."""
    numbers = [columns[name] for name in recipe.of_kind("number")]
    decimal = decimal or decimal_mark(numbers, recipe.separator)
    if recipe.separator != "," and (decimal == "," or (recipe.separator == ";" and not decimal)):
        recipe.decimal = ","
    na_marks_gaps = any("NA" in evidence.column.others for evidence in numbers)
    for name, how in recipe.columns.items():
        evidence = columns[name]
        if how.kind == "number" and how.presumed and lists_codes(evidence, decimal):
            how.kind = "category"
            recipe.notices.append(f"Took {name!r} for lists of answer codes, such as 1,3.")
        if how.kind == "number":
            how.decimal = decimal
            how.unit = "" if how.codes else unit_of(evidence.column)
        elif how.kind == "category":
            gaps = gaps_among_words(name, evidence, na_marks_gaps, recipe.notices)
            how.spellings = merged_spellings(name, evidence, gaps, recipe.notices)
        elif how.kind == "identifier":
            how.gaps = evidence.gaps


def _identifier_like(first: Recipe, file: TableLayout, others: Columns) -> str | None:
    """The identifier of new rows. Names may repeat there; an id, or what the user chose, may not."""
    for how in first.of_kind("identifier").values():
        for name in columns_called(how.name, others):
            if others[name].coverage == 1 or not how.presumed or is_called(name, IDENTIFIER):
                return name
    complete = {name: kind_of(name, others[name], file) for name in others if others[name].coverage == 1}
    return identifier_among(complete, others)
