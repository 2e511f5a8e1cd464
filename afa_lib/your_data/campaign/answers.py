"""Reading what people type into a list: each answer as the type of its column."""

import re

import pandas as pd

from afa_lib.beyond.buying.buyer import UNAVAILABLE, is_pending
from afa_lib.your_data.campaign.account import CANCELLED, Value, as_text
from afa_lib.your_data.tables.cells import Cell
from afa_lib.your_data.tables.guess.typed_numbers import TypedNumbers
from afa_lib.your_data.tables.matching import Labels
from afa_lib.your_data.tables.parsing import ParsedTable, with_dtype_of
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
CANCEL = {"cancel", "cancel answer"}  # the second is for a column that has the category cancel
NEW = re.compile(r"^new\s*:\s*(?=.)", re.IGNORECASE)

ValueAndRemark = tuple[Value, str]  # a value, and anything about it that deserves a second look


def filled_with(column: pd.Series, answers: pd.Series) -> pd.Series:
    """The column with the answers in its gaps. If it is empty, it takes their type."""
    numbers = pd.to_numeric(answers, errors="coerce").astype(float)
    words = answers[numbers.isna()]
    if not pd.api.types.is_numeric_dtype(column) or (column.isna().all() and len(words)):
        return with_dtype_of(column, column.astype("str").fillna(answers.map(as_text)))
    if len(words):
        raise ValueError(
            f"The column {column.name!r} now holds numbers, but {words.iloc[0]!r} was bought for it. Name "
            "the column in `categorical`."
        )
    return column.fillna(numbers)


def is_no_answer(cell: Cell) -> bool:
    return is_pending(cell) or folded(cell) in GAP_MARKS_AMONG_NUMBERS | CANCEL | NEVER


class AnswerColumn:
    """One column of the user's table, as the judge of what is `typed` for it.

    `filled` is the table with the answers so far. A word that the column lacks must be confirmed, as in
    "new: gold", unless the user's table has no value to go by.
    """

    def __init__(self, name: str, reading: ParsedTable, filled: pd.DataFrame, typed: list[Cell]) -> None:
        known = filled.get(name, pd.Series(dtype=float)).dropna()
        self.recipe = reading.recipe.of(name)
        self.takes_any_word = name not in reading.table or reading.table[name].isna().all()
        self.is_numeric = pd.api.types.is_numeric_dtype(known)
        if self.is_numeric and known.empty:  # only the answers can tell what an empty column holds
            given = [cell for cell in typed if not is_no_answer(cell)]
            self.is_numeric = 2 * sum(as_number(cell) is not None for cell in given) >= len(given)
        if self.is_numeric:
            self.words = list(self.recipe.codes)  # the labels of a scale, such as "5 great"
            self.low = float(known.min())
            self.high = float(known.max())
        else:
            self.words = list(dict.fromkeys([*self.recipe.order, *known.unique()]))
        self.spellings = Labels(self.words)

    def read(self, cell: Cell, numbers: TypedNumbers) -> ValueAndRemark:
        """The value is None if there is none yet."""
        if not cell or folded(cell) == UNAVAILABLE:
            return UNAVAILABLE if cell else None, ""
        word = NEW.sub("", str(cell))
        may_be_new = word != str(cell) or self.takes_any_word
        if known := self._known_word(word, may_be_new):
            return self.recipe.codes.get(known, known), ""
        if folded(cell) in CANCEL:
            return CANCELLED, ""
        is_gap = is_pending(cell) or (self.is_numeric and is_gap_among_numbers(word))
        is_marked = Labels(self.recipe.marks).candidates(cell)
        if is_gap or (is_marked and as_number(cell)):
            return None, "is no answer, so the line is still open; write unavailable to close it"
        if is_marked or folded(cell) in NEVER:  # such as "don't know": the question has been asked
            return UNAVAILABLE, "was taken for unavailable: it is free, and is not asked for again"
        return self._number(cell, numbers) if self.is_numeric else self._new_word(word, may_be_new)

    def _known_word(self, word: str, may_be_new: bool) -> str | None:
        """In the column's spelling. A short code may be new by its case alone, as aa is beside AA."""
        if word in self.words:
            return word
        if may_be_new and is_short_code(word) and word.isalpha():
            return None
        found = self.spellings.candidates(word)
        if len(found) > 1:
            raise ValueError(f"{word!r} could be any of the categories {found}")
        return str(found[0]) if found else None

    def _new_word(self, word: str, may_be_new: bool) -> ValueAndRemark:
        if is_date(word):
            raise ValueError(f"the spreadsheet made the date {word!r} of it. Format the cell as text")
        values = listed("value", self.words)
        if self.recipe.order:
            raise ValueError(
                f"{word!r} is not on its column's scale, which has the {values}. If it belongs there, give "
                "the whole scale as `order`; if the value cannot be had, write unavailable"
            )
        if not may_be_new:
            raise ValueError(
                f"{word!r} is none of its column's {values}. If it is a new category, write 'new: {word}'; "
                "if the value cannot be had, write unavailable"
            )
        self.words.append(word)
        self.spellings = Labels(self.words)
        return word, "is a new category"

    def _number(self, cell: Cell, numbers: TypedNumbers) -> tuple[float, str]:
        """Limits count as in a table: <2 as 1, >2 as 2, and <LOQ as half the column's least value."""
        if BELOW_LIMIT.fullmatch(str(cell)) and self.low > 0:
            return self.low / 2, "was taken for half of its column's least value"
        bound, text, _ = split_marks(str(cell))
        if bound:
            value = self._number(text, numbers)[0] / (2 if bound == "<" else 1)
            return value, f"was taken for {value:g}"
        value = numbers.read(cell)
        unit = number.unit if (number := as_number(cell)) else ""
        expected = self.recipe.unit
        is_harmless = not expected and (is_currency(unit) or (unit == "%" and not self.high > 1))
        if unit not in ("", expected) and not is_harmless:
            raise ValueError(f"{cell!r} is not in its column's unit ({expected or 'none'})")
        if expected == "%" and not unit and abs(value) > max(1, 2 * self.high):
            raise ValueError(f"its column holds percentages, so write {cell}% if that is meant")
        reach = 3 * (self.high - self.low)
        is_far = reach > 0 and not self.low - reach <= value <= self.high + reach
        return value, f"is far outside its column's range, {self.low:g} to {self.high:g}" if is_far else ""
