"""What kind of column it is: numbers, categories, or something that is left out."""

import re
from itertools import takewhile

import numpy as np
import pandas as pd

from afa_lib.preprocessing import MAX_CATEGORIES
from afa_lib.your_data.tables.guess import names
from afa_lib.your_data.tables.guess.evidence import Evidence
from afa_lib.your_data.tables.guess.names import is_called
from afa_lib.your_data.tables.guess.numbers import mostly_numbers
from afa_lib.your_data.tables.identifiers import ungrouped
from afa_lib.your_data.tables.layout import TableLayout
from afa_lib.your_data.tables.spelling import EUROSTAT_FLAG, is_date

NEARLY_ALL = 0.8  # of the rows have a value to themselves in a column that names them
VARIED = 0.5  # different labels for each known cell, more than categories have
ENOUGH_ROWS = 10  # for a different text in each to be no accident
MANY_LEVELS = 20  # categories, beyond which values that seldom repeat are names
PROSE = 4  # spaces in an average cell, more than the name of a category has
LONGEST_MEASURE = 15  # digits; a float holds no more
SHORTEST_RUN = 8  # fewer numbers may count up by chance
YEARS = range(1800, 2101)
FRACTION = re.compile(r"-?\d*[.,]\d*[1-9]\d*")
FLAG = re.compile(EUROSTAT_FLAG)
SERIAL_DATE = re.compile(r"[1-5]\d{4}([.,]\d+)?|(19|20)\d\d[01]\d[0-3]\d")


def kind_of(name: str, evidence: Evidence, file: TableLayout) -> str:
    """One of number, category, serial, label (a value for nearly every row), date, text and stray."""
    if file.pivoted:  # the names of films or products say nothing about their values
        return number_or_category(evidence)
    is_first = name == next(iter(file.columns))
    labels = evidence.labels
    if name in (*file.unnamed, *file.renamed) and not is_first and all(map(FLAG.fullmatch, labels)):
        return "text"  # as Eurostat puts them beside each column of numbers
    if name in takewhile(file.unnamed.__contains__, reversed(file.columns)):
        return "stray"  # to the right of every name
    if _holds_labels("" if is_first and name in file.unnamed else name, evidence):
        return "category" if evidence.n_labels <= MANY_LEVELS and evidence.variety < NEARLY_ALL else "label"
    if kind := _kind_by_name(name, evidence):
        return kind
    if mostly_numbers(evidence.sample):
        return "serial" if _is_serial(name, evidence, is_first) else "number"
    return _kind_of_words(evidence, is_first)


def number_or_category(evidence: Evidence) -> str:
    return "number" if mostly_numbers(evidence.sample) else "category"


def identifier_among(kinds: dict[str, str], columns: dict[str, Evidence]) -> str | None:
    """The column that names every row once; or an id that nearly does, whose other lines are faults."""
    candidates = [
        name
        for name, kind in kinds.items()
        if kind in ("label", "serial")
        if columns[name].coverage >= (NEARLY_ALL if is_called(name, names.IDENTIFIER) else 1)
    ]

    def rank(name: str) -> tuple[bool, ...]:
        return columns[name].coverage < 1, not is_called(name, names.IDENTIFIER), kinds[name] == "serial"

    return min(candidates, key=rank, default=None)


def _holds_labels(name: str, evidence: Evidence) -> bool:
    """Whether a column that may look like numbers holds labels. Being all different is never enough."""
    labels = list(evidence.labels)
    if is_called(name, names.IDENTIFIER, names.MAYBE_IDENTIFIER):
        labels = ungrouped(pd.Index(labels, dtype="str")).tolist()
    if not labels or any(map(FRACTION.fullmatch, labels)):
        return False
    if is_called(name, names.IDENTIFIER, names.CODE):
        return True
    is_likely = is_called(name, names.MAYBE_IDENTIFIER)
    widths = set(map(len, labels))
    if not all(map(str.isdecimal, labels)):
        return is_likely and min(widths) > 3 and evidence.variety == 1
    if max(widths) > 18 or min(widths) > LONGEST_MEASURE or _is_padded(name, labels, evidence):
        return True
    if not is_likely:
        return False
    numbers = evidence.column.numbers()
    numbers = numbers[~np.isnan(numbers)]
    are_long_codes = len(widths) == 1 and max(widths) > 3 and evidence.variety > 0.9
    are_row_numbers = evidence.variety == 1 and (not name or np.ptp(numbers) == len(numbers) - 1)
    return bool(are_long_codes or are_row_numbers or (np.diff(numbers) > 0).all())


def _is_padded(name: str, labels: list[str], evidence: Evidence) -> bool:
    """Whether zeros in front mark digits as codes. 01 to 12, again and again, are months."""
    padded = [label for label in labels if label.startswith("0") and len(label) > 1]
    if not padded or is_called(name, names.MEASURE):
        return False
    if len(set(map(len, labels))) == 1:
        return len(padded[0]) > 2 or evidence.variety == 1
    return sum(len(label) > 2 for label in padded) > 1 and evidence.variety == 1


def _kind_by_name(name: str, evidence: Evidence) -> str | None:
    """What a name gives away about a column that is too short, sparse or plain to tell by its values."""
    labels = evidence.labels
    if labels and is_called(name, names.DATED) and all(map(SERIAL_DATE.fullmatch, labels)):
        return "date"
    if not all(any(map(str.isalpha, label)) for label in labels):
        return None
    if is_called(name, names.REMARKS) and (evidence.variety > VARIED or evidence.is_sparse):
        return "text"
    return "label" if is_called(name, names.PERSONAL) and (evidence.variety > VARIED or not labels) else None


def _is_serial(name: str, evidence: Evidence, is_first: bool) -> bool:
    """Whether whole numbers count the rows, whatever the language of their name. Years and ages do not.

    The first column may have lost some numbers, or have been sorted by another.
    """
    if not all(label.isdecimal() and count == 1 for label, count in evidence.labels.items()):
        return False
    numbers = evidence.column.numbers()
    if len(numbers) < SHORTEST_RUN or np.isnan(numbers).any() or is_called(name, names.MEASURE):
        return False
    if int(numbers.min()) in YEARS and int(numbers.max()) in YEARS:
        return False
    steps = np.diff(numbers)
    if not is_first:
        return bool((steps == 1).all())
    is_thinned = len(numbers) >= 2 * SHORTEST_RUN and steps.min() > 0 and np.median(steps) == 1
    return bool(is_thinned or (np.ptp(numbers) == len(steps) and evidence.variety == 1))


def _kind_of_words(evidence: Evidence, is_first: bool) -> str:
    labels = evidence.labels
    if 2 * sum(map(is_date, labels)) > len(labels):
        return "date"
    is_varied = evidence.variety > VARIED
    if is_varied and "".join(labels).count(" ") > PROSE * len(labels):
        return "text"
    n_labels = evidence.n_labels
    are_names = evidence.variety == 1 and (n_labels >= ENOUGH_ROWS or (is_first and evidence.coverage == 1))
    if not are_names and n_labels <= (MANY_LEVELS if is_varied else MAX_CATEGORIES):
        return "category"
    return "label"
