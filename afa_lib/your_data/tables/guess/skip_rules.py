"""The questions that a questionnaire skips after certain answers."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from afa_lib.preprocessing import LONGEST_SCALE

STRAY_ANSWERS = 0.02  # of those who should skip a question answer it all the same
BY_CHANCE = 1e-3  # that a table whose gaps fall at random shows any skipped question


class SkipRule(NamedTuple):
    """Those who gave this answer to a question were not asked the `skipped` ones."""

    question: str
    answer: Any
    skipped: list[str]


def skip_rules(table: pd.DataFrame) -> list[SkipRule]:
    """The answers after which a later column is all but empty, more clearly than chance allows."""
    known = table.notna().to_numpy()
    questions = np.flatnonzero(table.nunique().between(2, LONGEST_SCALE))
    gappy = np.flatnonzero(~known.all(axis=0))
    n_tests = max(len(questions) * len(gappy), 1)
    rules = []
    for question in questions:
        later = gappy[gappy > question]
        codes, answers = pd.factorize(table.iloc[:, question], sort=True)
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
