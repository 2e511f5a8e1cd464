"""Reading what people type into a list: each answer as the type of its own column."""

import math
import re
from collections import defaultdict
from collections.abc import Hashable
from difflib import SequenceMatcher

import pandas as pd

from afa_lib.beyond.buying.buyer import UNAVAILABLE, is_pending
from afa_lib.your_data.campaign.account import CANCELLED, Line, as_text
from afa_lib.your_data.tables.cells import Cell
from afa_lib.your_data.tables.guess.typed_numbers import TypedNumbers
from afa_lib.your_data.tables.matching import Labels
from afa_lib.your_data.tables.parsing import ParsedTable, as_words_of
from afa_lib.your_data.tables.spelling import (
    BELOW_LIMIT,
    GAP_MARKS_AMONG_NUMBERS,
    as_number,
    folded,
    is_currency,
    is_date,
    is_gap_among_numbers,
    is_short_code,
    listed,
    split_marks,
)

# What people write when there is no answer. This only spares them a refusal: no unknown word is paid for.
NEVER = {UNAVAILABLE, "refused", "declined", "no answer", "no response", "unreachable"}
CANCEL = ("cancel", "cancel answer")  # the second is for a column that has the category cancel
NEW = re.compile(r"new\s*:\s*(.+)", re.IGNORECASE)


def with_answers(reading: ParsedTable, bought: list[Line]) -> pd.DataFrame:
    """The table with the answers in its gaps."""
    table = reading.table.copy()
    labels = {str(label): label for label in table.index}
    answers: dict[str, dict[Hashable, object]] = defaultdict(dict)
    for line in bought:
        if line.row in labels and line.column in table:
            answers[line.column][labels[line.row]] = line.value
    for name, values in answers.items():
        column = table[name]
        stated = column.mask(column == reading.recipe.of(name).unticked)  # a blank box yields to an answer
        table[name] = _filled(stated, pd.Series(values, dtype=object)).fillna(
            column[stated.isna()].dropna().to_dict()
        )
    return table


def _filled(column: pd.Series, answers: pd.Series) -> pd.Series:
    """An empty column takes the type of its answers."""
    numbers = pd.to_numeric(answers, errors="coerce").astype(float)
    words = answers[numbers.isna()]
    if not pd.api.types.is_numeric_dtype(column) or (column.isna().all() and len(words)):
        return as_words_of(column, column.astype("str").fillna(answers.map(as_text)))
    if len(words):
        raise ValueError(
            f"The column {column.name!r} now holds numbers, but {words.iloc[0]!r} was bought for it. Name "
            "the column in `categorical`."
        )
    return column.fillna(numbers)


def is_no_answer(cell: Cell) -> bool:
    return is_pending(cell) or folded(cell) in {*GAP_MARKS_AMONG_NUMBERS, *CANCEL} or _is_never(cell)


class AnswerColumn:
    """One column of the user's table, as the judge of the `answers` given for it.

    `filled` is the table with the answers so far. A word that its column lacks must be confirmed, as in
    "new: gold", unless the user's own table has no value to go by.
    """

    def __init__(self, name: str, reading: ParsedTable, filled: pd.DataFrame, answers: list[Cell]) -> None:
        known = filled[name].dropna() if name in filled else pd.Series(dtype=float)
        recipe = reading.recipe.of(name)
        self.unit = recipe.unit
        self.marks = Labels(recipe.marks)
        self.codes = {folded(word): code for word, code in recipe.codes.items()}
        self.any_word = name not in reading.table or reading.table[name].isna().all()
        self.numeric = pd.api.types.is_numeric_dtype(known)
        if self.numeric and known.empty:  # only the answers can tell what an empty column holds
            given = [cell for cell in answers if not is_no_answer(cell)]
            self.numeric = 2 * sum(as_number(cell) is not None for cell in given) >= len(given)
        self.scale = recipe.order
        self.levels = [] if self.numeric else list(dict.fromkeys([*self.scale, *known.unique()]))
        self.confirmed = Labels(new[1] for cell in answers if (new := NEW.fullmatch(str(cell))))
        self.lookup = Labels(self.levels)
        self.low = float(known.min()) if self.numeric else math.nan
        self.high = float(known.max()) if self.numeric else math.nan

    def read(self, cell: Cell, numbers: TypedNumbers) -> tuple[float | str | None, str]:
        """The value (None if there is none yet) and anything about it that deserves a second look."""
        if not cell or folded(cell) == UNAVAILABLE:
            return UNAVAILABLE if cell else None, ""
        if cell in self.levels or folded(cell) in self.codes:
            return self.codes.get(folded(cell), cell), ""
        if folded(cell) in CANCEL and not self.lookup.candidates(cell):
            return CANCELLED, ""
        if not self.numeric and (new := NEW.fullmatch(str(cell))):
            return self._category(new[1], confirmed=True)
        if not self.lookup.candidates(cell) and not self.confirmed.candidates(cell):
            is_gap = is_pending(cell) or (self.numeric and is_gap_among_numbers(str(cell)))
            is_marked = bool(self.marks.candidates(cell))
            if is_gap or (is_marked and as_number(cell)):
                return None, f"is no answer, so the line is still open; write {UNAVAILABLE} to close it"
            if is_marked or _is_never(cell):  # such as "don't know": the question has been asked
                return UNAVAILABLE, f"was taken for {UNAVAILABLE}: it is free, and is not asked for again"
        return self._number(cell, numbers) if self.numeric else self._category(cell)

    def _number(self, cell: Cell, numbers: TypedNumbers) -> tuple[float, str]:
        if BELOW_LIMIT.fullmatch(str(cell)) and self.low > 0:
            return self.low / 2, f"was taken for {self.low / 2:g}, half of its column's least value"
        bound, text, _ = split_marks(str(cell))
        if bound and as_number(text):  # as in the table: half of a detection limit, or an upper limit itself
            value = self._number(text, numbers)[0] / (2 if bound == "<" else 1)
            return value, f"was taken for {value:g}"
        value = numbers.read(cell)
        unit = number.unit if (number := as_number(cell)) else ""
        if unit and unit != self.unit:
            harmless = is_currency(unit) or (unit == "%" and not self.high > 1)
            if self.unit or not harmless:
                raise ValueError(f"{cell!r} is not in its column's unit ({self.unit or 'none'})")
        if self.unit == "%" and not unit and abs(value) > max(1, 2 * self.high):
            raise ValueError(f"its column holds percentages, so write {cell}% if that is meant")
        reach = 3 * (self.high - self.low)
        far = reach > 0 and not self.low - reach <= value <= self.high + reach
        return value, f"is far outside its column's range, {self.low:g} to {self.high:g}" if far else ""

    def _category(self, cell: Cell, confirmed: bool = False) -> tuple[str, str]:
        found = self.lookup.candidates(cell)
        if is_short_code(cell) and str(cell).isalpha() and (confirmed or self.any_word):
            found = [level for level in found if level == cell]
        if len(found) > 1:
            raise ValueError(f"{cell!r} could be any of the categories {found}")
        if found:
            return str(found[0]), ""
        if is_date(cell):
            raise ValueError(f"the spreadsheet made the date {cell!r} of it. Format the cell as text")
        if self.scale:
            raise ValueError(
                f"{cell!r} is not on its column's scale, {', '.join(self.scale)}. If it belongs there, give "
                f"the whole scale as `order`; if the value cannot be had, write {UNAVAILABLE}"
            )
        if not self.any_word and not self.confirmed.candidates(cell):
            raise ValueError(
                f"{cell!r} is none of its column's {listed('value', self.levels)}. If it is a new category, "
                f"write 'new: {cell}'; if the value cannot be had, write {UNAVAILABLE}"
            )
        self.levels.append(str(cell))
        self.lookup = Labels(self.levels)
        return str(cell), "is a new category"


def _is_never(cell: Cell) -> bool:
    word = folded(cell)
    misspelt = word.startswith("un") and SequenceMatcher(None, word, UNAVAILABLE).ratio() > 0.85
    return word in NEVER or misspelt
