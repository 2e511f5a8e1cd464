"""`parse`: from a file's cells to a table's values, by a recipe and without a guess."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from afa_lib.your_data.tables.columns import Column, LineFault
from afa_lib.your_data.tables.identifiers import BY_LINE, as_index
from afa_lib.your_data.tables.layout import TableLayout, first_faults
from afa_lib.your_data.tables.parsing_numbers import to_numbers
from afa_lib.your_data.tables.recipe import ColumnRecipe, Recipe
from afa_lib.your_data.tables.spelling import GAP_MARKS, as_number, listed

MOST_LINES_TO_SKIP = 20  # that an error spells out for `skip_lines`


@dataclass
class ParsedTable:
    """A table, and how its file was understood."""

    table: pd.DataFrame  # without an identifier, its rows go by their line
    kinds: dict[str, str]  # of each of the file's columns: the recipe's kind, or a role such as outcome
    cells: pd.DataFrame  # all of the file's columns as they are written, by the table's rows
    recipe: Recipe
    is_long: bool  # the file has a line for each value; `cells` then holds the values as read
    declined: pd.DataFrame  # where a mark such as "don't know" stood
    notices: list[str]  # all messages, the guesses among them; some quote cells
    guesses: list[str]  # those that a report should name; they quote no cell


def parse(file: TableLayout, recipe: Recipe) -> ParsedTable:
    """The table. One error names all the lines that do not follow the recipe."""
    table = _to_table(file, recipe)
    kinds = {how.name: how.kind for how in recipe.columns.values()}
    cells = file.cells.set_axis(table.index)
    if file.pivoted:
        cells = cells.drop(columns=table.columns, errors="ignore").join(table)
    declined = pd.DataFrame(_declined(file, recipe), table.index)
    notices = [*file.notices, *recipe.notices, *recipe.guesses, *_notices_about_values(table, file, recipe)]
    return ParsedTable(
        table, kinds, cells, recipe, bool(file.pivoted), declined, notices, file.guesses + recipe.guesses
    )


def with_dtype_of(column: pd.Series, words: pd.Series) -> pd.Series:
    """The `words` in the dtype of `column`. If that has categories, new words come after them."""
    if not isinstance(column.dtype, pd.CategoricalDtype):
        return words.astype("str")
    further = sorted(set(words.dropna()) - set(column.cat.categories))
    return words.astype(object).astype(column.cat.add_categories(further).dtype)


def _to_table(file: TableLayout, recipe: Recipe) -> pd.DataFrame:
    index = file.lines.rename(BY_LINE)
    values = {}
    faults = list(file.faults)
    for name, how in recipe.columns.items():
        column = file.columns[name]
        if how.kind == "identifier":
            index = as_index(pd.Index(column.levels.to_pandas(), name=name))
            faults += _faults_of_identifier(column, how)
        elif how.kind == "number":
            values[how.name] = to_numbers(column, how, faults)
        elif how.kind == "category":
            values[how.name] = column.as_categories({**how.spellings, "": how.unticked})
            if how.order:
                values[how.name] = pd.Categorical(values[how.name], how.order, ordered=True)
        elif how.kind == "stray":
            text = "stands beyond the header's last name, so cells may have slipped"
            advice = f"If they have not, name {name!r} in `ignore` or `numeric`."
            faults += column.faults(column.filled, text, advice)
    _refuse(faults)
    if not values:
        raise ValueError(f"no column holds numbers or categories. {' '.join(file.notices + recipe.notices)}")
    table = pd.DataFrame(values, index, copy=False)
    _clear_unasked_boxes(table, file, recipe)
    return table


def _clear_unasked_boxes(table: pd.DataFrame, file: TableLayout, recipe: Recipe) -> None:
    """A row with no tick, and with a gap in every other column that has any, has not been asked yet."""
    boxes = {name: how.name for name, how in recipe.columns.items() if how.unticked is not None}
    if not boxes:
        return
    has_tick = np.any([file.columns[name].filled for name in boxes], axis=0)
    gaps = table.drop(columns=boxes.values()).isna()
    gaps = gaps.loc[:, gaps.any()]
    if not gaps.empty:
        table.loc[gaps.all(axis=1) & ~has_tick, list(boxes.values())] = np.nan


def _faults_of_identifier(column: Column, how: ColumnRecipe) -> list[LineFault]:
    advice = f"If {how.name!r} does not name the rows, set `identifier` to another column or to False."
    is_missing = ~column.is_label(how.gaps)[column.codes]
    is_repeated = pd.Index(column.codes).duplicated()
    missing = column.faults(is_missing, "stands where the identifier is missing", advice)
    return missing + column.faults(is_repeated, "is the identifier of an earlier line too", advice)


def _refuse(faults: list[LineFault]) -> None:
    """Raise one error for all bad lines, so that they can be mended in one go."""
    by_line = {fault.line: fault for fault in reversed(faults)}
    if not by_line:
        return
    texts = {line: f"line {line}, column {fault.column!r}: {fault.text}." for line, fault in by_line.items()}
    to_skip = ", ".join(map(str, sorted(by_line)))
    example = f" ({to_skip})" if len(by_line) <= MOST_LINES_TO_SKIP else ""
    # Advice is given for the five lines that `first_faults` shows in full.
    advice = dict.fromkeys(by_line[line].advice for line in sorted(by_line)[:5])
    general = f"Correct the file, or add the lines to `skip_lines`{example}."
    raise ValueError(f"{first_faults(texts)}\n{' '.join([general, *filter(None, advice)])}")


def _declined(file: TableLayout, recipe: Recipe) -> dict[str, np.ndarray]:
    """The cells that hold one of the user's marks in words, for each column that has any."""
    declined = {}
    for name, how in recipe.of_kind("number", "category").items():
        words = [mark for mark in how.marks if not as_number(mark) and mark.casefold() not in GAP_MARKS]
        if (rows := file.columns[name].rows_marked(words)).any():
            declined[how.name] = rows
    return declined


def _notices_about_values(table: pd.DataFrame, file: TableLayout, recipe: Recipe) -> Iterator[str]:
    """Notices of flags that were dropped, of values beyond a limit, and of empty columns."""
    numbers = [
        (how, number)
        for name, how in recipe.of_kind("number").items()
        for number in file.columns[name].dressed.values()
    ]
    if flagged := dict.fromkeys(how.name for how, number in numbers if number.flag):
        yield f"Read the {listed('column', flagged)} without the flags behind their numbers, such as p or *."
    if bounded := dict.fromkeys(how.name for how, number in numbers if number.bound):
        yield (
            f"In the {listed('column', bounded)}, values beyond a limit count as known: <2 as 1, "
            ">2 as 2, and <LOQ as half the least value of its column."
        )
    if empty := [name for name, column in table.items() if pd.isna(column.array).all()]:
        yield f"Nothing is known in the {listed('column', empty)}."
