"""Bare numbers, such as 12, -0.5 and 3,25, which Arrow reads for a whole column at once.

`spelling.as_number` reads every other form, one cell at a time.
"""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

BARE = r"^-?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"
BEFORE_NUMBERS = pa.scalar("-.", pa.large_string())  # in the order of text
AFTER_NUMBERS = pa.scalar(":", pa.large_string())
THOUSANDS = r"^-?[1-9]\d{0,2}[.,]\d{3}$"


def as_arrow(cells: pd.Series) -> pa.Array:
    """The cells as one array of text."""
    text = pa.array(cells.array if isinstance(cells.dtype, pd.StringDtype) else cells.astype("str").array)
    return text.combine_chunks() if isinstance(text, pa.ChunkedArray) else text


def bytes_of(text: pa.Array) -> bytes:
    """All cells end to end. Searching these is far quicker than searching each cell."""
    _, offsets, letters = text.buffers()
    start, end = np.frombuffer(offsets, np.int64)[[text.offset, text.offset + len(text)]]
    return letters[start:end].to_pybytes() if end > start else b""


def bare_numbers(text: pa.Array) -> np.ndarray:
    """Each cell's value if its point or comma is a decimal mark; NaN for a cell that is no bare number."""
    if b"," in bytes_of(text):
        text = pc.replace_substring(text, ",", ".")
    # Gaps and words sort outside this range, so the slow pattern is seldom needed.
    is_bare = pc.and_(pc.greater(text, BEFORE_NUMBERS), pc.less(text, AFTER_NUMBERS))
    try:
        numbers = text.filter(is_bare).cast(pa.float64())
    except pa.ArrowInvalid:
        is_bare = pc.match_substring_regex(text, BARE)
        numbers = text.filter(is_bare).cast(pa.float64())
    values = np.full(len(text), np.nan)
    values[np.asarray(is_bare)] = numbers
    values[np.isinf(values)] = np.nan
    return values


def as_thousands(text: pa.Array, values: np.ndarray) -> np.ndarray:
    """What bare numbers are worth if their mark parts thousands, as in 12,345; NaN where it cannot."""
    return np.where(pc.match_substring_regex(text, THOUSANDS), np.round(1000 * values), np.nan)
