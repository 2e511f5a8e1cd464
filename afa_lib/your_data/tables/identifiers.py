"""The labels of a table's rows."""

import pandas as pd

from afa_lib.your_data.tables.spelling import WHOLE_NUMBER

BY_LINE = "line in file"  # the name of an index that stands in for an identifier
GROUPED = r"[1-9]\d{0,2}([., ]\d{3})*"


def ungrouped(labels: pd.Index) -> pd.Index:
    """1,001 as 1001, where a spreadsheet has put thousands marks into every long label."""
    return labels.str.replace(r"\D", "", regex=True) if labels.str.fullmatch(GROUPED).all() else labels


def as_index(labels: pd.Index) -> pd.Index:
    """Integers where that loses nothing; text otherwise, so that 007 stays 007."""
    if labels.dtype == float:
        return labels.astype(int if (labels == labels.round()).all() else "str")
    labels = ungrouped(labels)
    return labels.astype(int) if labels.str.fullmatch(WHOLE_NUMBER.pattern).all() else labels
