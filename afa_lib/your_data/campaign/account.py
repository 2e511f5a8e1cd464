"""The account of a campaign: its settings, its lists, its ledger of answers and each round's clusters."""

import math
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from afa_lib.acquisition.prices import round_money
from afa_lib.beyond.buying.buyer import UNAVAILABLE
from afa_lib.your_data.campaign.fingerprints import Fingerprint, spelt

Address = tuple[str, str]  # a cell's row and column, both as text
Value = float | str | None  # an answer; None while its line is open
CANCELLED = "(cancelled)"  # the value of an answer that was taken back


class Line(NamedTuple):
    """One cell, on a list or in the ledger. The order of these fields is a stored format."""

    row: str
    column: str
    cost: float
    fee: float  # due once for a row in a round
    round: int
    value: Value = None
    again: str = ""  # what was typed to go back to an earlier value or cost, such as "again: 52"

    @property
    def address(self) -> Address:
        return self.row, self.column

    @property
    def price(self) -> tuple[float, float]:
        return self.cost, self.fee

    @property
    def answered(self) -> bool:
        return self.value not in (None, CANCELLED)

    @property
    def bought(self) -> bool:
        return self.answered and self.value != UNAVAILABLE

    @property
    def place(self) -> str:
        return f"row {self.row}, column {self.column!r}"


@dataclass
class ShoppingList:
    """A list that was issued. Someone may still hold a copy, even if its round has issued another since."""

    round: int
    lines: list[Line]
    n_entries: int = 0  # that the ledger had by then
    renamed: dict[str, str] = field(default_factory=dict)  # names on it, with their columns' present ones
    copies: list[str] = field(default_factory=list)  # the digests of its filled copies that were booked

    def present_name(self, column: object) -> str:
        return self.renamed.get(str(column), str(column))


@dataclass
class Round:
    """The clusters that a round's list went by."""

    number: int
    n_clusters: int = 0  # 0 if the labels are the user's segments, or actions
    labels: dict[str, Any] = field(default_factory=dict)  # by row
    confidence: float | None = None  # the rows' mean
    digest: str = ""  # of the table that was clustered; empty if an earlier release kept none


@dataclass
class Account:
    """All that a campaign must remember from one run to the next."""

    campaign: str  # its name
    file: str = ""  # the name of the file given as `table`
    table: Fingerprint | None = None  # of the rows that values are bought for
    inputs: list[str] = field(default_factory=list)  # digests of the table's gaps and of the other files
    settings: dict[str, Any] = field(default_factory=dict)  # as they were given
    files: dict[str, str] = field(default_factory=dict)  # the settings that name a file, with its path
    prices: dict[str, Any] = field(default_factory=dict)  # by column, or "*": a price, or one for each row
    rounds: list[Round] = field(default_factory=list)
    lists: list[ShoppingList] = field(default_factory=list)  # the latest comes last
    ledger: list[Line] = field(default_factory=list)  # only ever grows; a cell's last entry is what it holds

    @property
    def held(self) -> dict[Address, Line]:
        return {entry.address: entry for entry in self.ledger}

    @property
    def answers(self) -> list[Line]:
        return [entry for entry in self.held.values() if entry.answered]

    @property
    def bought(self) -> list[Line]:
        return [entry for entry in self.held.values() if entry.bought]

    @property
    def spent(self) -> float:
        return total(self.bought)

    @property
    def listed(self) -> list[Line]:
        return [line for issued in self.lists for line in issued.lines]

    def lines_of(self, number: int) -> list[Line]:
        """The list that this round issued last."""
        return next((issued.lines for issued in reversed(self.lists) if issued.round == number), [])

    def add_list(self, number: int, lines: list[Line]) -> dict[str, str]:
        """Enter a round's list, unless it stands already. Returns the names to write in place of columns'.

        A name that a renamed column has had gets the round behind it, so that no two lists look alike.
        """
        former = {old for issued in self.lists for old, new in issued.renamed.items() if old != new}
        written = {line.column: f"{line.column} (round {number})" for line in lines if line.column in former}
        renamed = {on_list: name for name, on_list in written.items()}
        if lines != self.lines_of(number) or (lines and self.lists[-1].renamed != renamed):
            self.lists.append(ShoppingList(number, lines, len(self.ledger), renamed))
        return written

    def rename(self, names: dict[str, str]) -> None:
        """Follow columns that were renamed in the table."""

        def renamed(lines: list[Line]) -> list[Line]:
            return [line._replace(column=names.get(line.column, line.column)) for line in lines]

        self.ledger = renamed(self.ledger)
        for issued in self.lists:
            issued.lines = renamed(issued.lines)
            issued.renamed = names | {old: names.get(name, name) for old, name in issued.renamed.items()}
        self.prices = {names.get(name, name): price for name, price in self.prices.items()}
        if self.table:
            self.table.columns = {names.get(name, name): cells for name, cells in self.table.columns.items()}


def total(lines: list[Line]) -> float:
    """What these lines cost together, with one fee for each row in each round: the highest."""
    fees = {(line.row, line.round): line.fee for line in sorted(lines, key=lambda line: line.fee)}
    return round_money(math.fsum([*(line.cost for line in lines), *fees.values()]))


def as_text(value: Value) -> str:
    """An answer as it is shown and compared. Words are in their column's spelling, so their case counts."""
    return value if isinstance(value, str) else spelt(value)
