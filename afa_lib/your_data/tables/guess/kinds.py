"""What kind of column it is: numbers, categories, or something that is left out."""

import re
from collections.abc import Callable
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
from afa_lib.your_data.tables.spelling import is_date, split_marks

NEARLY_ALL = 0.8  # of the rows have a value to themselves in a column that names them
ENOUGH_ROWS = 10  # for a different text in each to be no accident
MANY_LEVELS = 20  # categories, beyond which values that seldom repeat are names
PROSE = 4  # spaces in an average cell, more than the name of a category has
LONGEST_MEASURE = 15  # digits; a float holds no more
SHORTEST_RUN = 8  # fewer numbers may count up by chance
YEARS = range(1800, 2101)
FRACTION = re.compile(r"-?\d*[.,]\d*[1-9]\d*")
SERIAL_DATE = re.compile(r"[1-5]\d{4}([.,]\d+)?|(19|20)\d\d[01]\d[0-3]\d")
NEARLY_A_NUMBER = re.compile(r"(?:\D{1,4} |\W)?\d+(?:[.,]\d+| (?=\D{1,12}$))\D*(?:(?:±|\+/-).*)?")


def kind_of(name: str, evidence: Evidence, file: TableLayout) -> str:
    """One of number, category, serial, label (a value for nearly every row), date, text and stray."""
    is_first = name == next(iter(file.columns))
    if (name in file.unnamed or name in file.renamed) and _holds_flags(evidence):
        return "text"
    if name in takewhile(file.unnamed.__contains__, reversed(file.columns)):
        return "stray"  # to the right of every name
    if _holds_labels("" if is_first and name in file.unnamed else name, evidence):
        return "category" if evidence.n_labels <= MANY_LEVELS and evidence.variety < NEARLY_ALL else "label"
    if kind := _kind_by_name(name, evidence):
        return kind
    if mostly_numbers(evidence.sample):
        return "serial" if _is_serial(name, evidence, is_first) else "number"
    return _kind_of_words(evidence, is_first)


def identifier_among(
    kinds: dict[str, str], columns: dict[str, Evidence], least: float = NEARLY_ALL
) -> str | None:
    """The column that names every row once; or a customer_id that names the share `least` of them.

    The other lines of such a column are faults.
    """
    candidates = [name for name, kind in kinds.items() if kind in ("label", "serial")]
    shares = {name: columns[name].n_labels / columns[name].n_rows for name in candidates}
    complete = [name for name in candidates if shares[name] == 1]
    complete.sort(key=lambda name: (not is_called(name, names.IDENTIFIER), kinds[name] == "serial"))
    flawed = [name for name in candidates if is_called(name, names.IDENTIFIER) and shares[name] >= least]
    return next(iter(complete + flawed), None)


def _holds_flags(evidence: Evidence) -> bool:
    """Whether it has nothing but a few flags, such as Eurostat puts beside each column of numbers."""
    texts = evidence.sample.level_texts
    return "" in texts and all(split_marks(f"0 {text}")[2] == text for text in texts if text)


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
    if is_called(name, names.REMARKS) and (evidence.is_varied or evidence.is_sparse):
        return "text"
    return "label" if is_called(name, names.PERSONAL) and (evidence.is_varied or not labels) else None


def _is_serial(name: str, evidence: Evidence, is_first: bool) -> bool:
    """Whether whole numbers count the rows, whatever the language of their name. Years and ages do not.

    The first column may have lost some numbers, or have been sorted by another.
    """
    if not all(label.isdecimal() and count == 1 for label, count in evidence.labels.items()):
        return False
    numbers = evidence.column.bare
    if len(numbers) < SHORTEST_RUN or np.isnan(numbers).any() or is_called(name, names.MEASURE):
        return False
    if int(numbers.min()) in YEARS and int(numbers.max()) in YEARS:
        return False
    steps = np.diff(numbers)
    if (steps == 1).all() or not is_first:
        return bool((steps == 1).all())
    is_thinned = len(numbers) >= 2 * SHORTEST_RUN and steps.min() > 0 and np.median(steps) == 1
    return bool(is_thinned or (np.ptp(numbers) == len(steps) and evidence.variety == 1))


def _kind_of_words(evidence: Evidence, is_first: bool) -> str:
    labels = evidence.labels

    def mean(measure: Callable[[str], float]) -> float:
        return sum(count * measure(label) for label, count in labels.items()) / max(sum(labels.values()), 1)

    if mean(is_date) > 0.5:
        return "date"
    is_prose = evidence.is_varied and mean(lambda label: label.count(" ")) > PROSE
    are_sentences = mean(lambda label: label.count(" ") > 1 and label[-1] in ".!?") > 0.5
    if is_prose or (are_sentences and evidence.is_sparse and evidence.variety > 1 / ENOUGH_ROWS):
        return "text"
    n_labels = evidence.n_labels
    are_names = evidence.variety == 1 and (
        n_labels >= ENOUGH_ROWS or (is_first and n_labels == evidence.n_rows)
    )
    if not are_names and n_labels <= (MANY_LEVELS if evidence.is_varied else MAX_CATEGORIES):
        return "category"
    # Numbers in a form that cannot be read are refused, and not left out as names. Addresses vary more.
    forms = {re.sub(r"[\d.,]+", "", label) for label in labels}
    are_numbers = (
        len(forms) < ENOUGH_ROWS and mean(lambda label: bool(NEARLY_A_NUMBER.fullmatch(label))) > 0.5
    )
    return "number" if are_numbers else "label"
