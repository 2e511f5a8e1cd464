"""Numbers such as 99 and −1, which are codes for "no answer" and stop the reading."""

import re
from collections import Counter
from collections.abc import Iterable

import numpy as np
import pandas as pd

from afa_lib.your_data.tables.spelling import listed

NO_ANSWER = re.compile(r"-\d|-?(?:9+[5-9]|77+|88+|9+\.9+)|[89]")
WIDEST_SCALE = 5  # answers from −1 to 1, or from −5 to 5, are a scale with two poles
MANY_VALUES = 8  # fewer, such as the prices 9, 29 and 99, have no range to speak of unless they count by one


def could_be_code(value: float) -> bool:
    return bool(NO_ANSWER.fullmatch(f"{value:.12g}"))


def refuse_codes(table: pd.DataFrame, columns: Iterable[str]) -> None:
    """Stop at a code that these columns hold more than once between them, and name each that holds it."""
    found = {name: _codes_among(table[name].to_numpy()) for name in columns}
    counts = sum(found.values(), Counter())
    codes = sorted(code for code in counts if counts[code] > 1)
    if not codes:
        return
    names = [name for name in found if found[name].keys() & codes]
    spelt = [f"{code:.12g}" for code in codes]
    raise ValueError(
        f"{sum(counts[code] for code in codes):,} cells in the {listed('column', names, len(names))} hold "
        f'{" or ".join(spelt)}, apart from the other values. If that means "no answer", add '
        f"{','.join(spelt)} to `missing`, for all columns or for these. If it is real, "
        "name the columns in `numeric`."
    )


def _codes_among(values: np.ndarray) -> Counter[float]:
    if not (could_be_code(np.fmin.reduce(values)) or could_be_code(np.fmax.reduce(values))):
        return Counter()
    distinct = np.sort(pd.unique(values[~np.isnan(values)]))
    if -distinct[0] == distinct[-1] <= WIDEST_SCALE:
        return Counter()
    negative = _negative_codes(distinct)
    codes = [*negative, *_far_codes(distinct[len(negative) :])]
    return Counter({code: np.count_nonzero(values == code) for code in codes})


def _negative_codes(distinct: np.ndarray) -> list[float]:
    """−1, −9, −99 and the like, in a column with no other negative value."""
    negative = distinct[distinct < 0].tolist()
    are_codes = all(value == -1 or (value <= -9 and could_be_code(value)) for value in negative)
    return negative if are_codes and len(distinct) > len(negative) + 1 else []


def _far_codes(distinct: np.ndarray) -> list[float]:
    """The codes at either end, if one lies at least the range of the other values away from them."""
    # A 9 that follows 7 and 8 is an answer like them, so values go by runs without a hole.
    runs = np.cumsum(np.diff(distinct, prepend=-np.inf) > 1)
    of_answers = runs[[not could_be_code(value) for value in distinct]]
    if len(of_answers) < 2:
        return []
    usual = distinct[(runs >= of_answers[0]) & (runs <= of_answers[-1])]
    if len(usual) < MANY_VALUES and not (np.diff(usual) == 1).all():
        return []
    ranges_away = np.maximum(usual[0] - distinct, distinct - usual[-1]) / np.ptp(usual)
    is_far = (ranges_away[distinct != 8] >= 1).any()  # 8 is a code only beside 9
    return distinct[ranges_away >= 0.5].tolist() if is_far else []
