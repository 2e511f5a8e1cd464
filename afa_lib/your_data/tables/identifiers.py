"""Telling columns that name rows, or things, from columns that measure them."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from afa_lib.your_data.tables.spelling import WHOLE_NUMBER, whole

BY_LINE = "line in file"  # the name of an index that stands in for an identifier

JOINT = " / "  # between the parts of a name that stands on several header lines
LONGEST_MEASURE = 15  # digits; a float holds no more
YEARS = range(1800, 2101)
SHORTEST_RUN = 8  # fewer numbers may count up by chance

_THING = (
    "customer|client|user|patient|subject|respondent|participant|person|account|member|case|record|order"
    "|employee|student|sample|obs|observation|kunde|cliente"
)
_CERTAIN = re.compile(rf"(.* )?(id|uuid|guid|identifier)|id .*|({_THING}|cust|row|product|store)id")
_CODE = re.compile(r"(?!.* of )(.* )?(code( number)?|zip|zipcode|postcode|plz|sku|isbn)")
_LIKELY = re.compile(
    rf"(.* )?(no|nr|num|number|key|ref|phone|telephone)|.*(nummer|nr|番号|编号|번호)|номер.*"
    rf"|(n[uú]m[eé]ro (d[eio] )?)?({_THING})|index|row|rownames|unnamed 0|"
)
_MEASURE = re.compile(
    r"\b(age|day|week|month|year|hour|minute|second|time|score|weight|height|amount|price|income|count)s?\b"
)
_NAMES = re.compile(r"(.* )?(name|surname|e ?mail|address)")
_REMARKS = re.compile(
    r"(.* )?(notes?|comments?|remarks?|description|please specify( text)?|bemerkung(en)?|kommentare?"
    r"|commentaires?|comentarios?|observaciones|uwagi|примечани[ея]|комментари[ий]|備考|备注)"
)
_DATED = re.compile(r"\b(date|datum|dob|joined|created|born)\b")
_SERIAL_DATE = re.compile(r"[1-5]\d{4}([.,]\d+)?|(19|20)\d\d[01]\d[0-3]\d")


def is_named_identifier(name: str) -> bool:
    return _is_called(name, _CERTAIN)


def may_name_things(name: str) -> bool:
    return _is_called(name, _CERTAIN, _LIKELY, _CODE)


def holds_labels(name: str, sample: Sequence[str], variety: float, numbers: np.ndarray) -> bool:
    """Whether a column that may look like numbers holds labels. Being all different is never enough.

    `sample` has some of its distinct values, `variety` is the share of distinct values among the known
    ones, and `numbers` has those as numbers, from the top.
    """
    likely, distinct = _is_called(name, _LIKELY), variety == 1
    if likely or is_named_identifier(name):
        sample = ungrouped(sample)
    if not sample or any(re.fullmatch(r"-?\d*[.,]\d*[1-9]\d*", value) for value in sample):
        return False
    if _is_called(name, _CERTAIN, _CODE):
        return True
    if not all(value.isdecimal() for value in sample):
        return distinct and likely and all(len(value) > 3 for value in sample)
    widths = {len(value) for value in sample}
    padded = [value for value in sample if value.startswith("0") and len(value) > 1]
    if padded and not _MEASURE.search(_words(name)):  # 01 to 12, again and again, are months
        if len(widths) == 1 and (distinct or max(widths) > 2):
            return True
        if distinct and sum(len(value) > 2 for value in padded) > 1:
            return True
    if max(widths) > 18 or min(widths) > LONGEST_MEASURE:
        return True
    consecutive = distinct and np.ptp(numbers) == len(numbers) - 1
    long_codes = len(widths) == 1 and max(widths) > 3 and variety > 0.9
    return likely and bool(consecutive or all(np.diff(numbers) > 0) or long_codes or (distinct and not name))


def is_serial(name: str, numbers: np.ndarray, first: bool) -> bool:
    """Whether whole numbers count the rows, whatever the language of their name. Years and ages do not.

    The first column may have lost some numbers, or have been sorted by another.
    """
    if len(numbers) < SHORTEST_RUN or _MEASURE.search(_words(name)):
        return False
    if numbers.min() < 0 or (int(numbers.min()) in YEARS and int(numbers.max()) in YEARS):
        return False
    steps = np.diff(numbers)
    thinned = len(numbers) >= 2 * SHORTEST_RUN and steps.min() > 0 and np.median(steps) == 1
    return bool((steps == 1).all() or (first and (thinned or (np.diff(np.sort(numbers)) == 1).all())))


def ungrouped(labels: Sequence[str]) -> Sequence[str]:
    """1,001 as 1001, where a spreadsheet has put thousands marks into every long label."""
    if all(re.fullmatch(r"[1-9]\d{0,2}([., ]\d{3})*", label) for label in labels):
        return [re.sub(r"\D", "", label) for label in labels]
    return labels


def kind_by_name(name: str, sample: Sequence[str], varied: bool, sparse: bool) -> str | None:
    """What a name gives away about a column that is too short, sparse or plain to tell by its values."""
    if sample and _DATED.search(_words(name)) and all(_SERIAL_DATE.fullmatch(value) for value in sample):
        return "date"
    if not all(any(map(str.isalpha, value)) for value in sample):
        return None
    if _is_called(name, _REMARKS) and (varied or sparse):
        return "text"
    return "label" if _is_called(name, _NAMES) and (varied or not sample) else None


def as_index(labels: Sequence[str], name: str) -> pd.Index:
    """Integers where that loses nothing; text otherwise, so that 007 stays 007."""
    labels = ungrouped(labels)
    if all(WHOLE_NUMBER.fullmatch(label) for label in labels):
        return pd.Index([int(whole(label)) for label in labels], name=name)
    return pd.Index(labels, name=name, dtype="str")


def _is_called(name: str, *patterns: re.Pattern[str]) -> bool:
    parts = {_words(name), _words(name.partition(JOINT)[0])}
    return any(pattern.fullmatch(part) for pattern in patterns for part in parts)


def _words(name: str) -> str:
    """CustomerID as 'customer id', and 顧客ID as '顧客 id'."""
    parted = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[^\x00-\u024f])(?=ID)|#", " ", name)
    return " ".join(re.findall(r"[^\W_]+", parted.lower()))
