"""The decimal mark of numbers that people type into a list, or into a file of prices or payoffs."""

import math
from collections.abc import Iterable

from afa_lib.your_data.tables.cells import Cell
from afa_lib.your_data.tables.spelling import as_number


class TypedNumbers:
    """Numbers in a file that several hands and programs have written, so that decimal marks may be mixed."""

    def __init__(self, cells: Iterable[Cell], separator: str) -> None:
        numbers = [number for cell in cells if (number := as_number(cell))]
        self.needed = {"." for n in numbers if math.isnan(n.with_comma)}
        self.needed |= {"," for n in numbers if math.isnan(n.with_point)}
        self.usual = {",": {"."}, ";": {","}}.get(separator, set())

    def read(self, cell: Cell) -> float:
        number = as_number(cell)
        if number is None:
            raise ValueError(f"{cell!r} is not a number")
        if not number.ambiguous:
            return number.with_comma if math.isnan(number.with_point) else number.with_point
        # The separator alone may vouch for a decimal mark, but not for a thousands mark.
        marks = self.needed | {mark for mark in self.usual if self.needed or mark in str(cell)}
        if len(marks) == 1:
            return number.value(marks.pop())
        small, large = sorted((number.with_point, number.with_comma), key=abs)
        raise ValueError(f"{cell!r} could be {large:g} or {small:g}. Write {large:g} or {small:.4f}")
