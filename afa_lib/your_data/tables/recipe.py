"""A recipe says how each column of a file becomes values. `guess` writes it, and `parse` follows it."""

from collections.abc import Collection
from dataclasses import dataclass, field


@dataclass
class ColumnRecipe:
    """How the cells of one column become values."""

    name: str  # in the table
    kind: str  # identifier, number or category; or, if it is left out: ignored, label, text, date or stray
    marks: tuple[str, ...] = ()  # the user's marks for a gap
    presumed: bool = False  # its kind was guessed, and not given
    unticked: str | float | None = None  # what a blank stands for, if the column is a tick box

    # Of numbers
    decimal: str | None = None  # None if nothing in the file tells
    unit: str = ""  # the sign or word that they carry; with %, 12% is 0.12
    codes: dict[str, float] = field(default_factory=dict)  # the number behind each label

    # Of categories
    spellings: dict[str, str] = field(default_factory=dict)  # each text's category; any other is a gap
    order: tuple[str, ...] = ()  # if they are a scale

    # Of the identifier
    gaps: Collection[str] = ()  # the texts that name no row, in lower case


@dataclass
class Recipe:
    """All that was given or guessed about a file's columns."""

    columns: dict[str, ColumnRecipe] = field(default_factory=dict)  # by their names in the file
    separator: str = ""
    decimal: str = "."  # the mark that this user's spreadsheet seems to use
    notices: list[str] = field(default_factory=list)  # which may quote cells
    guesses: list[str] = field(default_factory=list)  # further notices, which quote none

    def of(self, name: str) -> ColumnRecipe:
        """The recipe of the table's column of this name. For one that the file lacks, a plain one."""
        found = (column for column in self.columns.values() if column.name == name)
        return next(found, ColumnRecipe(name, "number"))

    def of_kind(self, *kinds: str) -> dict[str, ColumnRecipe]:
        """The columns of these kinds."""
        return {name: column for name, column in self.columns.items() if column.kind in kinds}
