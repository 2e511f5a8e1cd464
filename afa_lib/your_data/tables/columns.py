"""A column's cells, sorted into numbers and words."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from copy import copy
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from pandas.api.extensions import ExtensionArray

from afa_lib.preprocessing import as_categories
from afa_lib.your_data.tables.spelling import (
    GAP_MARKS,
    GAP_MARKS_AMONG_NUMBERS,
    UNDER_LIMIT,
    WrittenNumber,
    as_marked_number,
    as_number,
    listed,
    plain_numbers,
    split_marks,
    usual_spellings,
    whole,
)

NO_NUMBER = re.compile(r"[A-Za-z][^ $]{4,}$")  # a quick way past identifiers


class LineFault(NamedTuple):
    line: int
    column: str
    text: str
    advice: str = ""  # beyond correcting the line or leaving it out


class Column:
    """A column's cells, and what each distinct one says. All but `cells`, `lines` and `codes` go by those.

    If the cells are floats already, `start` is the top of the column as text, to show how they were written.
    """

    def __init__(
        self, name: str, cells: np.ndarray, lines: np.ndarray, start: "Column | None" = None
    ) -> None:
        self.name, self.cells, self.lines = name, cells, lines
        self.marks: set[str] = set()  # the user's own marks for a gap, in lower case
        self.codes, self.distinct = pd.factorize(cells, use_na_sentinel=start is None)
        self.counts = np.bincount(self.codes)

        self.readings = plain_numbers(self.distinct)  # the values under each decimal mark
        gap = "NA" if start and "NA" in start.words.values() else ""
        places = positions(~self.is_number)
        others = (
            dict.fromkeys(places, gap) if start else dict(zip(places, self.distinct[places], strict=True))
        )
        numbers = _numbers_among(others, beside_plain=len(others) < len(self.distinct))
        for at, number in numbers.items():
            self.readings["."][at], self.readings[","][at] = number.with_point, number.with_comma
        self.units = {at: number.unit for at, number in numbers.items() if number.unit}
        self.bounds = {at: number.bound for at, number in numbers.items() if number.bound}
        self.flags = {at: number.flag for at, number in numbers.items() if number.flag}
        self.words: dict[int, str] = {at: cell for at, cell in others.items() if at not in numbers}
        self.words |= {at: ":" for at, word in self.words.items() if word[:1] == ":" and split_marks(word)[2]}

        # The mark that more of the numbers need, or None if they do not tell.
        votes = np.isnan(self.readings[","]).sum() - np.isnan(self.readings["."]).sum()
        self.decimal_mark: str | None = start.decimal_mark if start else {1: ".", -1: ","}.get(np.sign(votes))

    def with_marks(self, marks: Iterable[str]) -> "Column":
        """This column, with the user's own marks for a gap."""
        if not marks:
            return self
        marked = copy(self)
        marked.marks = {mark.casefold() for mark in marks}
        for cached in "known", "labels":
            vars(marked).pop(cached, None)
        return marked

    def repeated(self, positions: np.ndarray, lines: np.ndarray) -> "Column":
        """The column whose rows hold these of this one's cells, without sorting them again."""
        column = copy(self)
        column.codes, column.lines = self.codes[positions], lines
        column.counts = np.bincount(column.codes, minlength=len(self.distinct))
        del column.cells
        return column

    @cached_property
    def cells(self) -> np.ndarray:
        return self.distinct[self.codes]

    @property
    def values(self) -> np.ndarray:
        """The values under whichever decimal mark makes sense of each."""
        return np.fmax(*self.readings.values())

    @property
    def is_number(self) -> np.ndarray:
        return ~np.isnan(self.values)

    @property
    def ambiguous(self) -> np.ndarray:
        return np.abs(self.readings["."] - self.readings[","]) > 0

    @property
    def filled(self) -> np.ndarray:
        return self.distinct != "" if self.distinct.dtype == object else self.is_number

    @property
    def lacks_unit(self) -> np.ndarray:
        """Which are numbers with no unit. A zero or a limit needs none."""
        lacks = np.abs(self.values) > 0
        lacks[[*self.units, *self.bounds]] = False
        return lacks

    @cached_property
    def unit(self) -> str:
        """The sign or word that most of the numbers carry."""
        units = Counter({"": self.counts[self.lacks_unit].sum() if self.units else 0})
        for at, unit in self.units.items():
            units[unit] += self.counts[at]
        return max(reversed(units), key=units.__getitem__)

    @property
    def mostly_numbers(self) -> bool:
        """Whether words in it are slips. A column with nothing in it counts as numbers."""
        good = self.is_number
        good[[at for at, unit in self.units.items() if _is_word(unit) and unit != self.unit]] = False
        slips = self.slips(GAP_MARKS_AMONG_NUMBERS if good.any() or self.bounds else GAP_MARKS)
        if slips:  # <18, 18-25, 26 and >26 are categories
            good[list(self.bounds)] = False
        good_cells = self.counts[good].sum()
        bad_cells = self.counts[self.is_number & ~good].sum() + self.counts[slips].sum()
        if _is_word(self.unit):  # so are "1 low" and "2 high"
            return bool(good_cells >= 4 * bad_cells and good.sum() > 1)
        return bool(good_cells >= bad_cells or good.sum() > max(len(slips), 2))

    @property
    def na_could_be_code(self) -> bool:
        """Whether NA stands among codes such as EU and US, as North America and Namibia do."""
        if "NA" not in self.words.values() or "na" in self.marks:
            return False
        others = set(self.words.values()) - {"", "NA"}
        codes = bool(others) and all(re.fullmatch("[A-Z]{2,5}", word) for word in others)
        return codes and not {"YES", "TRUE"} & others

    @cached_property
    def known(self) -> np.ndarray:
        """Which are no gaps. The user's marks do not apply: a customer may be number 0."""
        gaps = GAP_MARKS - {"na"} if self.na_could_be_code else GAP_MARKS
        known = np.ones(len(self.distinct), bool)
        known[[at for at, word in self.words.items() if word.lower() in gaps and word != "Nan"]] = False
        return known

    @cached_property
    def labels(self) -> tuple[np.ndarray, np.ndarray]:
        """The cells as names of things: each row's position among the names (-1 for a gap), and the names."""
        names = np.array(list(map(whole, self.distinct.tolist())), object)
        codes, names = pd.factorize(np.where(self.known, names, np.array(None)))
        return codes[self.codes], names

    def spellings(self, gaps: set[str], notices: list[str]) -> dict[str, str]:
        """The category that each text stands for, unless it is one of the `gaps`."""
        counts: Counter[str] = Counter()
        for text, count in zip(map(whole, self.distinct), self.counts, strict=True):
            if text.casefold() not in gaps:
                counts[text] += count
        usual = usual_spellings(counts)
        if merged := [
            text for text, to in usual.items() if to != text and (to != text.lower() or to in counts)
        ]:
            notices.append(f"In the column {self.name!r}, merged the {listed('spelling', merged)}.")
        return usual

    def as_categories(self, spellings: Mapping[str, str]) -> ExtensionArray:
        texts = pd.Series([spellings.get(whole(cell)) for cell in self.distinct], dtype="str")
        return as_categories(texts).array.take(self.codes)

    def slips(self, gap_marks: set[str] = GAP_MARKS_AMONG_NUMBERS) -> list[int]:
        """The words that are no gaps."""
        gaps = gap_marks | self.marks
        return [at for at, word in self.words.items() if word.casefold() not in gaps]

    def rows_with(self, distinct: list[int]) -> list[int]:
        return positions(np.isin(self.codes, distinct))

    def faults(self, texts: dict[int, str], advice: str = "") -> list[LineFault]:
        """A fault for each row that holds one of these cells."""
        return [
            LineFault(int(self.lines[i]), self.name, f"{self.cells[i]!r} {texts[self.codes[i]]}", advice)
            for i in self.rows_with(list(texts))
        ]


def positions(chosen: np.ndarray) -> list[int]:
    return np.flatnonzero(chosen).tolist()


def _numbers_among(cells: dict[int, str], beside_plain: bool) -> dict[int, WrittenNumber]:
    """The cells such as 12 kg; and <0.5 and 3670 p, if the column shows that they are not like >50K or 3*."""
    cells = {at: cell for at, cell in cells.items() if not NO_NUMBER.match(cell)}
    numbers = {at: number for at, cell in cells.items() if (number := as_number(cell))}
    marked = {at: number for at, cell in cells.items() if (number := as_marked_number(cell))}
    has_limit = any(number.bound == "<" for number in marked.values())
    if has_limit:  # elsewhere, n.d. is "no data"
        marked |= {at: UNDER_LIMIT for at, cell in cells.items() if cell.lower() in ("nd", "n.d.")}
    # Eurostat may flag a whole year as provisional or estimated.
    stand_alone = (has_limit and len(marked) == 1) or any(n.flag in ("p", "e") for n in marked.values())
    return numbers | marked if beside_plain or numbers.keys() - marked.keys() or stand_alone else numbers


def _is_word(unit: str) -> bool:
    return unit[:1].isalpha() and "$" not in unit
