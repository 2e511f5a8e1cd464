"""`guess`: the recipe that the user's options give, with a guess for whatever they leave open."""

from collections.abc import Iterable
from dataclasses import replace

import pandas as pd

from afa_lib.your_data.tables.guess import names
from afa_lib.your_data.tables.guess.categories import spellings_of
from afa_lib.your_data.tables.guess.evidence import Evidence
from afa_lib.your_data.tables.guess.kinds import identifier_among, kind_of
from afa_lib.your_data.tables.guess.long_keys import refuse_if_long
from afa_lib.your_data.tables.guess.numbers import (
    below_limit,
    decimal_marks,
    lists_codes,
    mostly_numbers,
    needed_mark,
    unit_of,
)
from afa_lib.your_data.tables.guess.scales import add_scales, labels_among_numbers
from afa_lib.your_data.tables.guess.tick_boxes import tick_boxes
from afa_lib.your_data.tables.layout import TableLayout
from afa_lib.your_data.tables.matching import Labels, columns_called, find_column
from afa_lib.your_data.tables.options import ALL_COLUMNS, ReadOptions
from afa_lib.your_data.tables.recipe import ColumnRecipe, Recipe
from afa_lib.your_data.tables.spelling import listed

LEFT_OUT = {
    "label": "its values name things and measure nothing (`{}` keeps it)",
    "text": "it holds free text or flags (`categorical` keeps it)",
    "date": "it holds dates or times (to use them, add a column of numbers, such as days since)",
}
UNTICKED = {"number": 0.0, "category": "no"}

Columns = dict[str, Evidence]


def guess(file: TableLayout, options: ReadOptions, keep: Iterable[str] = ()) -> Recipe:
    """The columns in `keep` are numbers or categories, whatever else they look like."""
    recipe = Recipe(separator=file.separator)
    marks = _marks(file, options)
    columns = {name: Evidence(column, marks[name]) for name, column in file.columns.items()}
    given = _given_kinds(file, options)
    given |= {name: _number_or_category(columns[name]) for kept in keep for name in _called(kept, file)}

    codes = _codes(file, columns, given, recipe.guesses)
    kinds = _kinds(file, columns, dict.fromkeys(codes, "number") | given, recipe.notices)
    if options.identifier is None and not file.pivoted:
        _choose_identifier(kinds, columns, recipe.notices)
    _note_left_out(kinds, columns, recipe.notices)
    if options.long is None and not options.identifier:
        refuse_if_long(columns, kinds)

    for name, kind in kinds.items():
        recipe.columns[name] = ColumnRecipe(
            name, kind, marks[name], name not in given, codes=codes.get(name, {})
        )
    _add_spellings(recipe, columns, options.decimal)
    add_scales(recipe, file, options.order)
    if not file.pivoted:
        _add_tick_boxes(recipe, columns)
    return recipe


def guess_like(file: TableLayout, options: ReadOptions, first: Recipe, table: pd.DataFrame) -> Recipe:
    """The recipe for further rows of `table`. They may have another identifier and another decimal mark."""
    recipe = Recipe({name: ColumnRecipe(name, "ignored") for name in file.columns}, file.separator)
    for name in table:
        found = columns_called(name, file.columns)
        if len(found) == 1 and columns_called(found[0], [*first.columns, *table])[:1] == [name]:
            kind = "number" if pd.api.types.is_numeric_dtype(table[name]) else "category"
            recipe.columns[found[0]] = replace(first.of(name), kind=kind, order=())
    columns = {name: Evidence(file.columns[name], column.marks) for name, column in recipe.columns.items()}
    others = {name: columns[name] for name, column in recipe.columns.items() if column.kind == "ignored"}
    if identifier := _identifier_like(first, file, others):
        recipe.columns[identifier] = ColumnRecipe(identifier, "identifier")

    _add_spellings(recipe, columns, options.decimal)
    for name, column in recipe.columns.items():
        before = first.of(column.name)
        if column.unit and before.unit and column.unit != before.unit:
            raise ValueError(
                f"the column {name!r} is in {column.unit}, and the first table's in {before.unit}."
            )
        if column.kind == "number" and not column.decimal and file.separator == first.separator:
            recipe.columns[name] = replace(column, decimal=before.decimal)
        elif column.kind == "category":
            spellings = _as_known(column, Labels(table[column.name].dropna().unique()))
            recipe.columns[name] = replace(column, spellings=spellings | dict(before.spellings))
    return recipe


def _called(name: str, file: TableLayout) -> list[str]:
    """The columns that an option names. The value column of a long table stands for all that it fills."""
    meanings = file.pivoted | {column: [column] for column in file.columns}
    return meanings[find_column(name, meanings)]


def _marks(file: TableLayout, options: ReadOptions) -> dict[str, tuple[str, ...]]:
    marks: dict[str, tuple[str, ...]] = dict.fromkeys(file.columns, ())
    for name, mark in options.missing:
        for column in marks if name == ALL_COLUMNS else _called(name, file):
            marks[column] += (mark,)
    return marks


def _given_kinds(file: TableLayout, options: ReadOptions) -> dict[str, str]:
    chosen = {
        "ignored": options.ignore,
        "category": options.categorical,
        "number": options.numeric,
        "identifier": options.long[:1] if options.long else filter(None, [options.identifier]),
    }
    given: dict[str, str] = {}
    for kind, named in chosen.items():
        for column in (column for name in named for column in _called(name, file)):
            if given.setdefault(column, kind) != kind:
                raise ValueError(f"the options make the column {column!r} both {given[column]} and {kind}.")
    return given


def _number_or_category(evidence: Evidence) -> str:
    return "number" if mostly_numbers(evidence.sample) else "category"


def _codes(
    file: TableLayout, columns: Columns, given: dict[str, str], guesses: list[str]
) -> dict[str, dict[str, float]]:
    """For each column of numbers that has labels, the number behind each label."""
    codes = {}
    for name, evidence in columns.items():
        if given.get(name) == "number":
            codes[name] = file.value_labels.get(name) or labels_among_numbers(name, evidence, file)
        elif name not in given and (found := labels_among_numbers(name, evidence, file)):
            codes[name] = found
    if presumed := [name for name in codes if name not in given]:
        guesses.append(
            f"Read the {listed('column', presumed)} as numbers, of which some have a label. If a label "
            'means "no answer", add it to `missing`.'
        )
    return codes


def _kinds(file: TableLayout, columns: Columns, given: dict[str, str], notices: list[str]) -> dict[str, str]:
    """Every column's kind, where it is not `given`."""
    if file.pivoted:  # the names of films or products say nothing about their values
        return {name: given.get(name) or _number_or_category(evidence) for name, evidence in columns.items()}
    kinds = {name: given.get(name) or kind_of(name, evidence, file) for name, evidence in columns.items()}
    numbers = [name for name in columns if kinds[name] == "number"]
    beside_points = any(needed_mark(columns[name]) == "." for name in numbers)
    for name in numbers:
        if name not in given and lists_codes(columns[name], beside_points):
            kinds[name] = "category"
            notices.append(f"Took {name!r} for lists of answer codes; `numeric` reads decimal commas.")
    return kinds


def _choose_identifier(kinds: dict[str, str], columns: Columns, notices: list[str]) -> None:
    if chosen := identifier_among(kinds, columns):
        if kinds[chosen] == "serial":
            notices.append(f"Took {chosen!r} for the identifier: it counts up. `numeric` keeps it.")
        kinds[chosen] = "identifier"


def _note_left_out(kinds: dict[str, str], columns: Columns, notices: list[str]) -> None:
    """Serial numbers that are not the identifier are labels like any others."""
    for name in kinds:
        if kinds[name] == "serial":
            kinds[name] = "label"
        if kinds[name] in LEFT_OUT:
            option = "numeric" if mostly_numbers(columns[name].sample) else "categorical"
            notices.append(f"Left out the column {name!r}: {LEFT_OUT[kinds[name]].format(option)}.")


def _add_spellings(recipe: Recipe, columns: Columns, decimal: str | None) -> None:
    """Settle how each column is written, once its kind is known. `decimal` is the user's mark, if any."""
    numbers = {
        name: Evidence(columns[name].column.with_codes(column.codes)) if column.codes else columns[name]
        for name, column in recipe.columns.items()
        if column.kind == "number"
    }
    decimals = dict.fromkeys(numbers, decimal) if decimal else decimal_marks(numbers, recipe.separator)
    na_marks_gaps = any("NA" in evidence.column.others for evidence in numbers.values())
    for name, column in recipe.columns.items():
        if column.kind == "number":
            cells = numbers[name].column
            column = replace(
                column, decimal=decimals[name], unit=unit_of(cells), below_limit=below_limit(cells)
            )
        elif column.kind == "category":
            column = replace(
                column, spellings=spellings_of(name, columns[name], na_marks_gaps, recipe.notices)
            )
        elif column.kind == "identifier":
            column = replace(column, gaps=columns[name].gaps)
        recipe.columns[name] = column
    marks = {*decimals.values()} or {decimal}
    if (recipe.separator != "," and "," in marks) or (recipe.separator == ";" and "." not in marks):
        recipe.decimal = ","


def _add_tick_boxes(recipe: Recipe, columns: Columns) -> None:
    boxes = [
        name
        for name in tick_boxes(columns)
        if recipe.columns[name].presumed and recipe.columns[name].kind in UNTICKED
    ]
    for name in boxes:
        recipe.columns[name] = replace(recipe.columns[name], unticked=UNTICKED[recipe.columns[name].kind])
    if boxes:
        recipe.guesses.append(
            f'Took the {listed("column", boxes)} for tick boxes, in which a blank means "no". If a blank is '
            "a gap, name the column in `categorical` or `numeric`."
        )


def _identifier_like(first: Recipe, file: TableLayout, others: Columns) -> str | None:
    """The identifier of new rows. Names may repeat there; an id, or what the user chose, may not."""
    for column in first.columns.values():
        found = columns_called(column.name, others) if column.kind == "identifier" else []
        for name in [*file.pivoted.keys() & others, *found]:
            is_complete = others[name].n_labels == others[name].n_rows
            if is_complete or not column.presumed or names.is_called(name, names.IDENTIFIER):
                return name
    return identifier_among({name: kind_of(name, others[name], file) for name in others}, others, least=1)


def _as_known(column: ColumnRecipe, known: Labels) -> dict[str, str]:
    """The spellings of new rows, with a known category wherever a text can only be that one."""
    spellings = dict(column.spellings)
    for text in spellings:
        if len(found := known.candidates(text)) == 1:
            spellings[text] = str(found[0])
    return spellings
