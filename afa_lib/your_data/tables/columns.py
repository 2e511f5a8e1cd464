"""A column's cells, and all that they could mean: numbers under either decimal mark, or labels."""

from collections.abc import Collection, Mapping
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.api.extensions import ExtensionArray

from afa_lib.preprocessing import as_categories
from afa_lib.your_data.tables.bare_numbers import as_arrow, as_thousands, bare_numbers, bytes_of
from afa_lib.your_data.tables.spelling import (
    WHOLE_NUMBER,
    WrittenNumber,
    as_marked_number,
    as_number,
    folded,
)


class LineFault(NamedTuple):
    line: int
    column: str
    text: str
    advice: str = ""  # beyond correcting the line or leaving it out


class Column:
    """Cells by their lines. Each way of reading them is worked out when it is first asked for.

    The cells are text, or `Cell`s of a workbook. A column that its file stores as numbers has floats, with
    NaN for an empty cell. Arrays have an entry for each row, unless they are said to go by `levels`.
    """

    def __init__(self, cells: pd.Series) -> None:
        self.cells = cells
        self.is_stored = cells.dtype == float
        self.blank = np.nan if self.is_stored else ""

    @cached_property
    def text(self) -> pa.Array:
        return as_arrow(self.cells)

    @cached_property
    def filled(self) -> np.ndarray:
        return ~np.isnan(self.bare) if self.is_stored else np.asarray(pc.binary_length(self.text)) > 0

    @cached_property
    def punctuation(self) -> list[str]:
        """Which of the point and the comma occur in its text."""
        return [mark for mark in ".," if not self.is_stored and mark.encode() in bytes_of(self.text)]

    def with_codes(self, codes: Mapping[str, float]) -> "Column":
        """This column with numbers in place of their labels."""
        return Column(self.cells.astype(object).replace(codes)) if codes else self

    def faults(self, rows: np.ndarray, text: str, advice: str = "") -> list[LineFault]:
        cells = self.cells[rows].items() if rows.any() else ()
        return [LineFault(line, self.cells.name, f"{cell!r} {text}", advice) for line, cell in cells]

    # As numbers

    @cached_property
    def bare(self) -> np.ndarray:
        """The stored and the bare numbers. Whichever mark they have is taken for the decimal mark."""
        return self.cells.to_numpy() if self.is_stored else bare_numbers(self.text)

    @cached_property
    def others(self) -> dict[str, int]:
        """How often each text occurs that is not a bare number."""
        if self.is_stored:
            return {}
        texts, counts = pc.value_counts(self.text.filter(self.filled & np.isnan(self.bare))).flatten()
        return dict(zip(texts.to_pylist(), counts.to_pylist(), strict=True))

    @cached_property
    def dressed(self) -> dict[str, WrittenNumber]:
        """The `others` that are numbers all the same, such as $1,200, 12 kg and <0.5."""
        return {text: number for text in self.others if (number := as_marked_number(text) or as_number(text))}

    @cached_property
    def with_point(self) -> np.ndarray:
        return self._read(".", thousands=",")

    @cached_property
    def with_comma(self) -> np.ndarray:
        return self._read(",", thousands=".")

    def numbers(self, decimal: str | None = None) -> np.ndarray:
        """The values under a decimal mark; by default, under whichever makes sense of each cell."""
        if decimal is None and self.punctuation:
            return np.fmax(self.with_point, self.with_comma)
        return self.with_comma if decimal == "," else self.with_point

    @property
    def ambiguous(self) -> np.ndarray:
        """Which cells are a number under both marks, and not the same one, as 1.234 is."""
        return np.abs(self.with_point - self.with_comma) > 0 if self.punctuation else self.rows_with(())

    def rows_with(self, texts: Collection[str]) -> np.ndarray:
        if self.is_stored or not texts:
            return np.zeros(len(self.cells), bool)
        return np.asarray(pc.is_in(self.text, pa.array(list(texts), self.text.type)))

    def rows_marked(self, marks: Collection[str]) -> np.ndarray:
        """Which cells spell one of the user's marks for a gap."""
        keys = set(map(folded, marks))
        return self.rows_with(marks and [*marks, *(text for text in self.others if folded(text) in keys)])

    def _read(self, decimal: str, thousands: str) -> np.ndarray:
        if self.is_stored:
            return self.bare
        values = self.bare.copy()
        if thousands in self.punctuation:
            grouped = np.asarray(pc.match_substring(self.text, thousands))
            if self.cells.dtype == object:  # a stored fraction is never in doubt
                grouped = grouped & [isinstance(cell, str) for cell in self.cells]
            values[grouped] = as_thousands(self.text.filter(grouped), values[grouped])
        if self.dressed:
            places = pc.index_in(self.text, pa.array(list(self.dressed), self.text.type))
            worth = np.array([number.value(decimal) for number in self.dressed.values()])
            values[np.asarray(places.is_valid())] = worth[places.drop_null()]
        return values

    # As labels

    @cached_property
    def _encoded(self) -> pa.DictionaryArray:
        labels = pa.array(self.bare) if self.is_stored else self.text
        if self.punctuation:
            labels = pc.replace_substring_regex(labels, f"^{WHOLE_NUMBER.pattern}$", r"\1")
        return labels.dictionary_encode()

    @property
    def levels(self) -> pa.Array:
        """The distinct labels, in the order of their first rows. 12.0 is 12, as programs add the fraction."""
        return self._encoded.dictionary

    @property
    def codes(self) -> np.ndarray:
        """Each row's position among the levels."""
        return self._encoded.indices.to_numpy()

    @cached_property
    def counts(self) -> np.ndarray:
        """By level."""
        return np.bincount(self.codes)

    @cached_property
    def level_texts(self) -> list[str]:
        texts = np.asarray(self.levels).tolist()
        return [f"{level:.15g}".removesuffix("nan") for level in texts] if self.is_stored else texts

    def as_categories(self, spellings: Mapping[str, str | float | None]) -> ExtensionArray:
        """Each cell's category. A text that `spellings` lacks is a gap."""
        by_level = pd.Series(map(spellings.get, self.level_texts), dtype="str")
        return as_categories(by_level).array.take(self.codes)

    def is_label(self, gaps: Collection[str]) -> np.ndarray:
        """By level, which are none of the `gaps`, given in lower case. Nan is somebody's name."""
        if self.is_stored:
            return ~np.isnan(self.levels)
        is_gap = pc.is_in(pc.ascii_lower(self.levels), pa.array(list(gaps), self.text.type))
        return np.asarray(pc.or_(pc.invert(is_gap), pc.equal(self.levels, "Nan")))
