"""What a questionnaire's file holds beside answers: scales, codes for "no answer", and skipped questions."""

import re
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from afa_lib.preprocessing import LONGEST_SCALE
from afa_lib.your_data.tables.spelling import folded, listed

_CODE = r"[-+]?\d{1,3}"
NUMBERED = re.compile(rf"[(\[]?({_CODE})(?:[)\].:=– -]+[^\W\d].*)?|\D+[(\[]({_CODE})[)\]]")
NO_ANSWER = re.compile(r"-\d|-?(?:9+[5-9]|77+|88+|9+\.9+)|[89]")
MANY_VALUES = 8  # fewer, such as the prices 9, 29 and 99, have no range to speak of unless they count by one
STRAY_ANSWERS = 0.02  # of those who should skip a question answer it all the same
BY_CHANCE = 1e-3  # that a table whose gaps fall at random shows any skipped question


class SkipRule(NamedTuple):
    """Those who gave this answer to a question were not asked the `skipped` ones."""

    question: str
    answer: Any
    skipped: list[str]


def given_scale(name: str, levels: Iterable[str], scales: Iterable[tuple[str, ...]]) -> tuple[str, ...]:
    """The one of the user's scales that a column's categories are on, as it spells them; or nothing."""
    spelt = {folded(level): level for level in levels}
    scale = max(scales, key=lambda words: len(spelt.keys() & map(folded, words)), default=())
    others = sorted(spelt[key] for key in spelt.keys() - map(folded, scale))
    if 2 * len(others) >= len(spelt):
        return ()
    if others:
        raise ValueError(
            f"the column {name!r} is on the scale in `order`, but for the {listed('value', others)}. Add "
            "such a value to `order`, or to `missing` if it is no answer; or give the column's own scale too."
        )
    return tuple(spelt.get(folded(word), word) for word in scale)


def codes_of(levels: set[str], value_labels: Mapping[Any, Any]) -> dict[str, float]:
    """Each category's number, from the lowest up, if all have one: as a value label, or as in "1 poor"."""
    if not value_labels and not any(re.search(r"[^\W\d]", level) for level in levels):
        return {}  # bare codes, such as those of stores
    labelled, codes = {str(label): code for label, code in value_labels.items()}, {}
    for level in levels:
        if labelled.get(level, "") != "":
            codes[level] = float(labelled[level])
        elif found := NUMBERED.fullmatch(level):
            codes[level] = float(found[1] or found[2])
        else:
            return {}
    return dict(sorted(codes.items(), key=lambda item: item[1]))


def refuse_far_codes(table: pd.DataFrame, columns: Iterable[str]) -> None:
    """Stop at a number such as 99 or −999 that stands far from the rest of its column more than once.

    Far is at least the range of the other values away from them; for −9, −99 and so on, it is enough to be
    the only negative value.
    """
    found: dict[float, dict[str, int]] = {}
    for name in columns:
        values = table[name].to_numpy()
        for code in _far_codes(values):
            found.setdefault(code, {})[name] = int((values == code).sum())
    found = {code: counts for code, counts in sorted(found.items()) if sum(counts.values()) > 1}
    if found:
        names = list(dict.fromkeys(name for counts in found.values() for name in counts))
        n_cells = sum(sum(counts.values()) for counts in found.values())
        codes = ",".join(f"{code:.12g}" for code in found)
        raise ValueError(
            f"{n_cells:,} cells in the {listed('column', names)} hold {codes.replace(',', ' or ')}, far from "
            f'the other values. If that means "no answer", add {codes} to `missing`, for all columns or for '
            "these. If it is real, name the columns in `numeric`."
        )


def _far_codes(values: np.ndarray) -> list[float]:
    ends = np.fmin.reduce(values), np.fmax.reduce(values)
    if not any(map(_could_be_code, ends)):
        return []
    distinct = np.unique(values[~np.isnan(values)])
    # Codes come in runs, such as 97, 98 and 99, so the answers end at the last value that is none.
    answers = [at for at in range(len(distinct)) if not _could_be_code(distinct[at])]
    if len(answers) < 2:
        return []
    first, last = answers[0], answers[-1]
    while first > 0 and distinct[first] - distinct[first - 1] <= 1:
        first -= 1
    while last + 1 < len(distinct) and distinct[last + 1] - distinct[last] <= 1:
        last += 1
    low, high = distinct[first], distinct[last]
    if last - first + 1 < MANY_VALUES and not (np.diff(distinct[first : last + 1]) == 1).all():
        return []
    if first == 1 and low >= 0 and distinct[0] <= -9:
        return [distinct[0], *_far_codes(distinct[1:])]
    ranges_away = np.maximum(low - distinct, distinct - high) / (high - low)
    if (ranges_away[distinct != 8] >= 1).any():  # 8 is a code only beside 9
        return distinct[ranges_away >= 0.5].tolist()
    return []


def _could_be_code(value: float) -> bool:
    return bool(NO_ANSWER.fullmatch(f"{value:.12g}"))


def skip_rules(table: pd.DataFrame) -> list[SkipRule]:
    """The answers after which a later column is all but empty, more clearly than chance allows."""
    known, questions = table.notna().to_numpy(), np.flatnonzero(table.nunique().between(2, LONGEST_SCALE))
    gappy = np.flatnonzero(~known.all(axis=0))
    n_tests = max(len(questions) * len(gappy), 1)
    rules = []
    for question in questions:
        later, (codes, answers) = gappy[gappy > question], pd.factorize(table.iloc[:, question], sort=True)
        cells = known[:, later]
        counts = np.array([cells[codes == code].sum(axis=0) for code in range(len(answers))])
        sizes = np.bincount(codes[codes >= 0])
        for answer, size, n_known in zip(answers, sizes, counts, strict=True):
            # Among the others, with one more gap, so that a few of them prove nothing.
            usual = (counts.sum(axis=0) - n_known) / (sizes.sum() - size + 1)
            chance = special.bdtr(n_known, size, usual)
            skipped = (n_known <= STRAY_ANSWERS * size * usual) & (chance < BY_CHANCE / n_tests)
            if skipped.any():
                rules.append(SkipRule(table.columns[question], answer, list(table.columns[later[skipped]])))
    return rules
