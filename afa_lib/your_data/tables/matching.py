"""Finding a label again after a spreadsheet has had it: 007 comes back as 7, and Yes as yes."""

import math
import re
from collections import defaultdict
from collections.abc import Hashable, Iterable

from afa_lib.your_data.tables.cells import Cell, tidy
from afa_lib.your_data.tables.spelling import as_number, folded, listed

JOINT = " / "  # between the parts of a name that stands on several header lines


class Labels:
    """Row labels, column names or categories, to look cells up in."""

    def __init__(self, labels: Iterable[Hashable]) -> None:
        self._by_key: dict[str, list[Hashable]] = defaultdict(list)
        for label in labels:
            self._by_key[label_key(label)].append(label)

    def candidates(self, cell: Cell) -> list[Hashable]:
        """Every label that the cell may stand for. A spreadsheet drops zeros, but never adds them."""
        found = self._by_key.get(label_key(cell), [])
        same = [label for label in found if tidy(str(label)) == cell]
        return same if same and (str(cell).startswith("0") or not as_number(cell)) else found


def columns_called(name: object, names: Iterable[str]) -> list[str]:
    """The columns that a name may mean, whatever its case and spacing, or as one part of a joined name."""
    names = list(names)
    return (
        [n for n in names if n == name]
        or [n for n in names if _unspaced(n) == _unspaced(name)]
        or [n for n in names if folded(name) in map(folded, str(n).split(JOINT))]
    )


def find_column(name: object, names: Iterable[str]) -> str:
    """The one column that the user means."""
    names = list(names)
    if len(matches := columns_called(name, names)) != 1:
        raise ValueError(f"there is no column {name!r} among the {listed('column', names, 40)}.")
    return matches[0]


def _unspaced(name: object) -> str:
    return re.sub(r"[ _]", "", folded(name))


def label_key(label: object) -> str:
    """What is left of a label whatever a spreadsheet does to it."""
    text = folded(tidy(str(label)))
    if text.isdecimal():  # too long for a float, perhaps
        return text.lstrip("0") or "0"
    number = as_number(text)
    if number is None or number.unit:
        return text.replace("_", " ")
    readings = [value for value in number[:2] if isinstance(value, float) and math.isfinite(value)]
    return repr(max(readings, key=abs)).removesuffix(".0")
