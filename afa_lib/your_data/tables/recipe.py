"""`guess`: what each column is and how it is written. Every heuristic about a column's values is here."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from afa_lib.preprocessing import LONGEST_SCALE, MAX_CATEGORIES
from afa_lib.your_data.tables.columns import Column
from afa_lib.your_data.tables.identifiers import holds_labels, is_named_identifier, is_serial, kind_by_name
from afa_lib.your_data.tables.layout import TableLayout
from afa_lib.your_data.tables.long_tables import refuse_if_long
from afa_lib.your_data.tables.matching import Labels, columns_called, find_column
from afa_lib.your_data.tables.options import ALL_COLUMNS, ReadOptions
from afa_lib.your_data.tables.questionnaires import codes_of, given_scale
from afa_lib.your_data.tables.spelling import GAP_MARKS, folded, is_date, listed, split_marks, whole

LEFT_OUT = {
    "label": "its values name things and measure nothing (`{}` keeps it)",
    "text": "it holds free text or flags (`categorical` keeps it)",
    "date": "it holds dates or times (to use them, add a column of numbers, such as days since)",
}
SAMPLE = 1000  # distinct cells are enough to judge a column by
NEARLY_ALL = 0.8  # of the rows have a value of their own in a column that names them
ENOUGH_ROWS = 10  # for a different text in each to be no accident
MANY_LEVELS = 20  # categories, beyond which values that seldom repeat are names
PROSE = 4  # spaces in an average cell, more than the name of a category has
NEARLY_A_NUMBER = re.compile(r"(?:\D{1,4} |\W)?\d+(?:[.,]\d+| (?=\D{1,12}$))\D*(?:(?:±|\+/-).*)?")
CODE_LIST = re.compile(r"[1-9]\d?(?:[,;] ?[1-9]\d?)*")


@dataclass(frozen=True)
class ColumnRecipe:
    """How the cells of one column become values."""

    name: str  # in the table
    kind: str  # identifier, number or category; or, if it is left out: ignored, label, text, date or stray
    marks: tuple[str, ...] = ()  # the user's own marks for a gap
    decimal: str | None = None  # of numbers; None if nothing in the file tells
    unit: str = ""  # the sign or word that its numbers carry; with %, 12% is 0.12
    by_code: bool = False  # its value labels are read as their codes
    spellings: Mapping[str, str] = field(default_factory=dict)  # each text's category; any other is a gap
    order: tuple[str, ...] = ()  # of its categories, if they are a scale
    presumed: bool = False  # its kind was guessed, and not given


@dataclass(frozen=True)
class Recipe:
    """All that was guessed about a file's columns."""

    columns: dict[str, ColumnRecipe] = field(default_factory=dict)  # by their names in the file
    separator: str = ""
    decimal: str = "."  # the mark that this user's spreadsheet seems to use
    notices: tuple[str, ...] = ()

    def of(self, name: str) -> ColumnRecipe:
        """The recipe of the table's column of this name. For one that came from no file, a plain one."""
        found = (column for column in self.columns.values() if column.name == name)
        return next(found, ColumnRecipe(name, "number"))


def guess(file: TableLayout, options: ReadOptions) -> Recipe:
    """The recipe that the options give, with a guess for whatever they leave open."""
    given, marks, notices = _given_kinds(file, options), _marks(file, options), list[str]()
    by_code = [name for name in file.value_labels if given.get(name) == "number"]
    columns = {name: marked(file, name, marks[name], name in by_code) for name in file.columns}
    kinds = _kinds(replace(file, columns=columns), given, options.identifier is None, notices)
    if options.long is None and not options.identifier:
        refuse_if_long(file.first_rows or columns, kinds)
    recipes = {
        name: ColumnRecipe(name, kind, marks[name], by_code=name in by_code, presumed=name not in given)
        for name, kind in kinds.items()
    }
    recipe = _with_spelling(recipes, columns, file.separator, options.decimal, notices)
    return _with_scales(recipe, file, options.order)


def guess_like(file: TableLayout, options: ReadOptions, first: Recipe, table: pd.DataFrame) -> Recipe:
    """The recipe for further rows of `table`. They have their own identifier, and perhaps another locale."""
    recipes = {name: ColumnRecipe(name, "ignored") for name in file.columns}
    for name in table:
        found = columns_called(name, file.columns)
        if len(found) == 1 and columns_called(found[0], [*first.columns, *table])[:1] == [name]:
            kind = "number" if pd.api.types.is_numeric_dtype(table[name]) else "category"
            recipes[found[0]] = replace(first.of(name), kind=kind, order=())
    columns = {name: marked(file, name, own.marks, own.by_code) for name, own in recipes.items()}
    others = {name: columns[name] for name, own in recipes.items() if own.kind == "ignored"}
    named = [own.name for own in first.columns.values() if own.kind == "identifier"]
    same = [
        *file.pivoted.keys() & others.keys(),
        *(c for name in named for c in columns_called(name, others)),
    ]
    if (
        identifier := same[0]
        if same
        else _identifier(others, {n: kind_of(others[n], file) for n in others}, 1)
    ):
        recipes[identifier] = ColumnRecipe(identifier, "identifier")

    recipe = _with_spelling(recipes, columns, file.separator, options.decimal, [])
    for name, own in recipe.columns.items():
        before = first.of(own.name)
        if own.kind == "number" and not own.decimal and file.separator == first.separator:
            recipe.columns[name] = replace(own, decimal=before.decimal)
        elif own.kind == "category":
            levels, spellings = Labels(table[own.name].dropna().unique()), dict(own.spellings)
            for text in map(whole, columns[name].distinct):
                if text in before.spellings:
                    spellings[text] = before.spellings[text]
                elif text in spellings and len(known := levels.candidates(text)) == 1:
                    spellings[text] = str(known[0])
            recipe.columns[name] = replace(own, spellings=spellings)
    return recipe


def marked(file: TableLayout, name: str, marks: Iterable[str], by_code: bool) -> Column:
    """A column with the user's marks for a gap and, `by_code`, with codes in place of its value labels."""
    column = file.columns[name]
    if by_code and name in file.value_labels:
        gaps = {mark.casefold() for mark in marks}
        codes = {
            label: "" if str(label).casefold() in gaps else code
            for label, code in file.value_labels[name].items()
        }
        column = Column(name, np.array([codes[cell] for cell in column.cells], object), column.lines)
    return column.with_marks(marks)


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
    identifier = options.long[:1] if options.long else [options.identifier] if options.identifier else []
    chosen = {"ignored": options.ignore, "category": options.categorical, "number": options.numeric}
    given: dict[str, str] = {}
    for kind, names in [*chosen.items(), ("identifier", identifier)]:
        for column in (column for name in names for column in _called(name, file)):
            if given.setdefault(column, kind) != kind:
                raise ValueError(f"the options make the column {column!r} both {given[column]} and {kind}.")
    return given


def _kinds(
    file: TableLayout, given: dict[str, str], find_identifier: bool, notices: list[str]
) -> dict[str, str]:
    """Every column's kind, where the user has not `given` it."""
    columns = file.columns
    if file.pivoted:  # the names of films or products say nothing about their values
        return {n: given.get(n) or ("number" if c.mostly_numbers else "category") for n, c in columns.items()}
    floats = [name for name in columns if file.stored.get(name, columns[name].distinct).dtype == float]
    given = dict.fromkeys(floats, "number") | given
    kinds = {name: given.get(name) or kind_of(column, file) for name, column in columns.items()}
    numbers = [column for name, column in columns.items() if kinds[name] == "number"]
    points = any(column.decimal_mark == "." for column in numbers)
    for name in [c.name for c in numbers if c.name not in given and lists_codes(c, points)]:
        kinds[name] = "category"
        notices.append(f"Took {name!r} for lists of answer codes; `numeric` reads decimal commas.")
    if find_identifier and (chosen := _identifier(columns, kinds, NEARLY_ALL)):
        if kinds[chosen] == "serial":
            notices.append(f"Took {chosen!r} for the identifier: it counts up. `numeric` keeps it.")
        kinds[chosen] = "identifier"
    kinds = {name: "label" if kind == "serial" else kind for name, kind in kinds.items()}
    for name in (name for name in kinds if kinds[name] in LEFT_OUT):
        reason = LEFT_OUT[kinds[name]].format("numeric" if columns[name].mostly_numbers else "categorical")
        notices.append(f"Left out the column {name!r}: {reason}.")
    return kinds


def _with_spelling(
    recipes: dict[str, ColumnRecipe],
    columns: dict[str, Column],
    separator: str,
    decimal: str | None,
    notices: list[str],
) -> Recipe:
    """The recipe of columns whose kinds are settled: their decimal marks, units and spellings."""
    numbers = {name: columns[name] for name, own in recipes.items() if own.kind == "number"}
    decimals = decimal_marks(numbers, separator, decimal)
    na_marks_gaps = any("NA" in column.words.values() for column in numbers.values())
    for name, own in recipes.items():
        if own.kind == "number":
            recipes[name] = replace(own, decimal=decimals[name], unit=columns[name].unit)
        elif own.kind == "category":
            gaps = _gaps_among_words(columns[name], na_marks_gaps, notices)
            recipes[name] = replace(own, spellings=columns[name].spellings(gaps, notices))
    marks = {*decimals.values()} or {decimal}
    commas = (separator != "," and "," in marks) or (separator == ";" and "." not in marks)
    return Recipe(recipes, separator, "," if commas else ".", tuple(notices))


def _with_scales(recipe: Recipe, file: TableLayout, scales: tuple[tuple[str, ...], ...]) -> Recipe:
    """The recipe with an order for each column on one of the user's scales, or with evenly numbered words."""
    columns, numbered, uneven = dict(recipe.columns), [], []
    for name, own in recipe.columns.items():
        levels = set(own.spellings.values())
        order = given_scale(name, levels, scales)
        if not order and own.presumed and 2 < len(levels) <= LONGEST_SCALE:
            codes = codes_of(levels, file.value_labels.get(name, {}))
            steps = set(np.diff(list(codes.values())))
            if len(steps) == 1 and steps != {0}:
                order = tuple(codes)
                numbered.append(name)
            elif codes:  # such as 1 to 4, and 9 for "don't know"
                uneven.append(name)
        columns[name] = replace(own, order=order)
    in_use = {tuple(map(folded, own.order)) for own in columns.values()}
    if unused := [scale for scale in scales if tuple(map(folded, scale)) not in in_use]:
        raise ValueError(f"no column of words is on the scale {', '.join(unused[0])}. Check `order`.")
    notices = list(recipe.notices)
    if numbered:
        notices.append(
            f"Took the {listed('column', numbered)} for a scale, in the order of its numbers. If they are "
            "only codes, name the column in `categorical`."
        )
    if uneven:
        notices.append(
            f"The answers in the {listed('column', uneven)} are not evenly numbered, so they have no order. "
            "For a scale, name those that are no answer in `missing`, or give `order`."
        )
    return replace(recipe, columns=columns, notices=tuple(notices))


def _gaps_among_words(column: Column, na_marks_gaps: bool, notices: list[str]) -> set[str]:
    gaps, words = set(GAP_MARKS), set(column.words.values())
    if column.na_could_be_code and na_marks_gaps and "" not in words:
        notices.append(f"Took NA in the column {column.name!r} for a gap, as among this file's numbers.")
    elif column.na_could_be_code:
        notices.append(
            f"Took NA in the column {column.name!r} for a code like the others; `missing` makes it a gap."
        )
        gaps.remove("na")
    if {"+", "-"} <= words:
        gaps.remove("-")
    return gaps | column.marks


def decimal_marks(columns: dict[str, Column], separator: str, given: str | None) -> dict[str, str | None]:
    """Each column's decimal mark: from its own numbers, or else from the rest of the file."""
    if given:
        return dict.fromkeys(columns, given)
    own = {name: column.decimal_mark for name, column in columns.items()}
    marks = set(own.values()) - {None}
    if not marks:
        grouping = {_grouping_mark(column) for column in columns.values()} - {None}
        if not grouping and separator == ",":  # the plain CSV that programs write; a quoted 1,234 stays open
            return {n: None if "," in "".join(c.distinct[c.ambiguous]) else "." for n, c in columns.items()}
        if separator not in grouping and separator == ",":
            return own
        marks = {"," if mark == "." else "." for mark in grouping}
    shared = marks.pop() if len(marks) == 1 else None
    return {name: mark or shared for name, mark in own.items()}


def _grouping_mark(column: Column) -> str | None:
    """The mark in 1,200 beside 850. As decimals, the one would be 1,2 or the other 850,000."""
    unmarked = (column.readings["."] == column.readings[","]) & (column.readings["."] != 0)
    if not column.ambiguous.any() or not any(isinstance(cell, str) for cell in column.distinct[unmarked]):
        return None
    digits = (re.sub(r"[^\d.,]", "", cell).rstrip(".") for cell in column.distinct[column.ambiguous])
    return next((text[-4] for text in digits if text.endswith("0")), None)


def kind_of(column: Column, layout: TableLayout) -> str:
    """One of number, category, serial, label (a value for nearly every row), date, text and stray."""
    name, first, rows = column.name, column.name == next(iter(layout.columns)), len(column.codes)
    if (name in layout.unnamed or name in layout.renamed) and _holds_flags(column):
        return "text"
    if name in layout.beyond_header:
        return "stray"
    levels, known = int(column.known.sum()), int(column.counts[column.known].sum())
    variety = levels / max(known, 1)
    varied, sparse = 2 * levels > known, 2 * known < rows
    sample = list(map(whole, column.distinct[column.known][:SAMPLE]))
    counts = column.counts[column.known][:SAMPLE]
    numbers = column.values[column.codes][column.known[column.codes]]

    def most(holds: list[bool]) -> bool:
        return bool(2 * counts[holds].sum() > counts.sum())

    if holds_labels("" if first and name in layout.unnamed else name, sample, variety, numbers):
        return "category" if levels <= MANY_LEVELS and variety < NEARLY_ALL else "label"
    if kind := kind_by_name(name, sample, varied, sparse):
        return kind
    if column.mostly_numbers:
        whole_numbers = known == rows and all(map(str.isdecimal, sample))
        return "serial" if whole_numbers and is_serial(name, numbers, first) else "number"
    if most([is_date(cell) for cell in sample]):
        return "date"
    prose = np.dot(counts, [cell.count(" ") for cell in sample]) > PROSE * counts.sum()
    sentences = most([cell.count(" ") > 1 and cell[-1] in ".!?" for cell in sample])
    if (varied and prose) or (sparse and sentences and known < ENOUGH_ROWS * levels):
        return "text"
    one_each = levels == known and (levels >= ENOUGH_ROWS or (first and levels == rows))
    if not one_each and levels <= (MANY_LEVELS if varied else MAX_CATEGORIES):
        return "category"
    # Numbers in a form that cannot be read are refused, and not left out as names. Addresses vary more.
    forms = {re.sub(r"[\d.,]+", "", cell) for cell in sample}
    nearly = len(forms) < ENOUGH_ROWS and most([bool(NEARLY_A_NUMBER.fullmatch(cell)) for cell in sample])
    return "number" if nearly else "label"


def lists_codes(column: Column, beside_points: bool) -> bool:
    """Whether it holds the ticked answers to one question, such as 2 and 1,3.

    It takes a cell such as 1,2,3 to show that, or decimal points elsewhere in the file. 2,5 is a half.
    """
    doubt = (beside_points and column.decimal_mark == ",") or column.slips()
    if not doubt or not all(CODE_LIST.fullmatch(str(cell)) for cell in column.distinct[column.known]):
        return False
    lists = [[int(code) for code in re.findall(r"\d+", cell)] for cell in column.distinct[column.known]]
    return all(c == sorted(set(c)) for c in lists) and any(c[1:] not in ([], [5]) for c in lists)


def _holds_flags(column: Column) -> bool:
    """Whether it has nothing but a few flags, such as Eurostat puts beside each column of numbers."""
    return "" in column.words.values() and all(split_marks(f"0 {c}")[2] == c for c in column.distinct if c)


def _identifier(columns: dict[str, Column], kinds: dict[str, str], least_share: float) -> str | None:
    """A customer_id that names `least_share` of the rows is the identifier; its other lines are faults."""
    share = {
        n: len(c.labels[1]) / len(c.codes) for n, c in columns.items() if kinds[n] in ("label", "serial")
    }
    complete = [name for name in share if share[name] == 1]
    complete.sort(key=lambda name: (not is_named_identifier(name), kinds[name] == "serial"))
    flawed = [name for name in share if is_named_identifier(name) and share[name] >= least_share]
    return next(iter(complete + flawed), None)
