"""Finding a label again after a spreadsheet has had it: 007 comes back as 7, and Yes as yes."""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterable

from afa_lib.your_data.tables.cells import Cell, tidy
from afa_lib.your_data.tables.spelling import as_number, folded


class Labels:
    """Row labels, column names or categories, to look cells up in."""

    def __init__(self, labels: Iterable[Hashable]) -> None:
        self._by_key: dict[str, list[Hashable]] = defaultdict(list)
        for label in labels:
            self._by_key[_key(label)].append(label)

    def candidates(self, cell: Cell) -> list[Hashable]:
        """Every label that the cell may stand for. A spreadsheet drops zeros, but never adds them."""
        found = self._by_key.get(_key(cell), [])
        same = [label for label in found if tidy(str(label)) == cell]
        return same if same and (str(cell).startswith("0") or not as_number(cell)) else found


def _key(label: object) -> str:
    text = folded(tidy(str(label)))
    if text.isdecimal():  # too long for a float, perhaps
        return text.lstrip("0") or "0"
    number = as_number(text)
    if number is None or number.unit:
        return text.replace("_", " ")
    readings = [value for value in number[:2] if isinstance(value, float) and math.isfinite(value)]
    return repr(max(readings, key=abs)).removesuffix(".0")
