"""The account of a campaign: its settings, every line listed, every answer and each round's clusters.

`account.json` is a stored format, described in docs/use-your-own-files.md.
"""

import json
import math
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from afa_lib.acquisition.prices import align_prices, round_money
from afa_lib.beyond.buying.buyer import UNAVAILABLE
from afa_lib.companion.writing import write_atomically
from afa_lib.your_data.campaign.answers import CANCELLED
from afa_lib.your_data.campaign.fingerprints import Fingerprint, spelt
from afa_lib.your_data.tables.parsing import as_words_of
from afa_lib.your_data.tables.price_lists import OTHERS
from afa_lib.your_data.tables.spelling import listed

FILE = "account.json"
FORMAT = 3

Address = tuple[str, str]  # a cell's row and column, both as text


@dataclass(frozen=True)
class Line:
    """One cell of a list. `value` is None while it is open; `fee` is due once for a row in a round."""

    row: str
    column: str
    cost: float
    fee: float
    round: int
    value: float | str | None = None
    source: str = ""  # the name of the file that last changed it
    saved: float = 0.0  # when that file was saved, in seconds since 1970
    corrected: list[float | str] = field(default_factory=list)  # earlier values, which no old copy restores
    corrected_prices: list[list[float]] = field(default_factory=list)  # likewise, each a cost and a fee
    insisted: list[str] = field(default_factory=list)  # cells such as "again: 52", each of which works once

    @property
    def address(self) -> Address:
        return self.row, self.column

    @property
    def price(self) -> list[float]:
        return [self.cost, self.fee]

    @property
    def bought(self) -> bool:
        return self.value not in (None, UNAVAILABLE, CANCELLED)


@dataclass
class Round:
    """The list that a round wrote last, and the clusters that it went by."""

    number: int
    lines: list[Line] = field(default_factory=list)
    n_clusters: int = 0
    labels: dict[str, Any] = field(default_factory=dict)  # each row's cluster; with segments, its action
    confidence: float | None = None  # the rows' mean
    opened_by: list[str] = field(default_factory=list)  # the names of the lists that were passed for it
    digest: str = ""  # of the table that was clustered


@dataclass
class Account:
    """All that a campaign must remember from one run to the next."""

    campaign: str  # its name
    file: str = ""  # the name of the file given as `table`
    table: Fingerprint | None = None  # of the rows that values are bought for
    settings: dict[str, Any] = field(default_factory=dict)  # as they were given
    files: dict[str, str] = field(default_factory=dict)  # the settings that name a file, with its path
    prices: dict[str, Any] = field(default_factory=dict)  # by column, or "*": a price, or one for each row
    former_names: dict[str, str] = field(default_factory=dict)  # of columns, with their present names
    rounds: list[Round] = field(default_factory=list)
    withdrawn: list[Line] = field(default_factory=list)  # of lists that a second run of their round replaced
    answers: list[Line] = field(default_factory=list)
    cancelled: list[Line] = field(default_factory=list)  # answers that were taken back
    departed: list[Line] = field(default_factory=list)  # answers whose cell the user has let leave the table

    @property
    def bought(self) -> list[Line]:
        return [line for line in self.answers if line.bought]

    @property
    def spent(self) -> float:
        return total(self.bought)

    @property
    def last_round(self) -> int:
        return self.rounds[-1].number if self.rounds else 0

    @property
    def listed(self) -> list[Line]:
        """Every line that anyone may hold a copy of; of a cell's lines, the latest comes last."""
        lines = [*self.withdrawn, *(line for turn in self.rounds for line in turn.lines)]
        return sorted(lines, key=lambda line: line.round)

    def round(self, number: int) -> Round:
        """That round, which is added if it is new."""
        if number not in [turn.number for turn in self.rounds]:
            self.rounds = sorted([*self.rounds, Round(number)], key=lambda turn: turn.number)
        return next(turn for turn in self.rounds if turn.number == number)

    def add_to_lists(self, lines: Iterable[Line]) -> None:
        """Enter the lines of a list that this account did not write."""
        known = {(line.address, line.round) for line in self.listed}
        for line in lines:
            if (line.address, line.round) not in known:
                known.add((line.address, line.round))
                self.round(line.round).lines.append(
                    Line(line.row, line.column, line.cost, line.fee, line.round)
                )

    def filled(self, original: pd.DataFrame, up_to_round: float = math.inf) -> pd.DataFrame:
        """The table with the answers in its gaps."""
        table, labels = original.copy(), {str(label): label for label in original.index}
        answers: dict[str, dict[Any, Any]] = {}
        for line in self.bought:
            if line.round <= up_to_round and line.row in labels and line.column in table:
                answers.setdefault(line.column, {})[labels[line.row]] = line.value
        for column, values in answers.items():
            given, known = pd.Series(values, dtype=object), table[column].dropna()
            numbers = pd.to_numeric(given, errors="coerce").astype(float)
            if not pd.api.types.is_numeric_dtype(known) or (known.empty and numbers.isna().any()):
                words = given.map(lambda value: value if isinstance(value, str) else spelt(value))
                table[column] = as_words_of(table[column], table[column].astype("str").fillna(words))
            elif numbers.isna().any():
                raise ValueError(
                    f"The column {column!r} now holds numbers, but {given[numbers.isna()].iloc[0]!r} was "
                    "bought for it. Name the column in `categorical`."
                )
            else:
                table[column] = table[column].fillna(numbers)
        return table

    def price_grid(self, table: pd.DataFrame) -> pd.DataFrame:
        """Each cell's price. Every gap must have one, unless nothing has."""

        def in_column(price: Any) -> Any:
            if isinstance(price, dict):
                return [in_column(price.get(str(row), math.nan)) for row in table.index]
            return math.inf if price is None else price

        prices = self.prices or {OTHERS: None}
        columns = {name: in_column(prices.get(name, prices.get(OTHERS, math.nan))) for name in table}
        grid, gaps = pd.DataFrame(columns, table.index, dtype=float), table.isna()
        if unpriced := list(table.columns[grid.isna().all() & gaps.any()]):
            raise ValueError(
                f"`costs` has no price for the gaps in the {listed('column', unpriced)}. Add *=1 to give all "
                "other columns the price 1, or *=inf if they are not for sale."
            )
        aligned = align_prices(grid, table.index, table.columns, gaps.to_numpy())
        return pd.DataFrame(np.broadcast_to(aligned, table.shape), table.index, table.columns)

    def rename(self, names: dict[str, str]) -> None:
        """Follow columns that were renamed in the table."""
        lists = [self.answers, self.withdrawn, self.cancelled, self.departed, *(t.lines for t in self.rounds)]
        for lines in lists:
            lines[:] = [replace(line, column=names.get(line.column, line.column)) for line in lines]
        self.prices = {names.get(name, name): price for name, price in self.prices.items()}
        self.former_names = {old: names.get(name, name) for old, name in self.former_names.items()} | names
        if self.table:
            self.table.columns = {names.get(name, name): cells for name, cells in self.table.columns.items()}

    def save(self, folder: Path) -> None:
        content = json.dumps({"format": FORMAT, **vars(self)}, ensure_ascii=False, default=vars)
        write_atomically(folder / FILE, f"{content}\n".encode())

    @classmethod
    def from_stored(cls, stored: dict[str, Any]) -> "Account":
        parts = {name: part for name, part in stored.items() if name != "format"}
        for name in "withdrawn", "answers", "cancelled", "departed":
            parts[name] = [Line(**line) for line in stored[name]]
        parts["rounds"] = [
            Round(**turn | {"lines": [Line(**line) for line in turn["lines"]]}) for turn in stored["rounds"]
        ]
        parts["table"] = Fingerprint(**stored["table"])
        return cls(**parts)


def total(lines: Iterable[Line]) -> float:
    """What these lines cost together, with one fee for each row in each round."""
    lines = list(lines)
    fees = {(line.row, line.round): line.fee for line in sorted(lines, key=lambda line: line.fee)}
    return round_money(math.fsum([*(line.cost for line in lines), *fees.values()]))


def stored_prices(prices: float | dict[str, float] | pd.DataFrame) -> dict[str, Any]:
    """What `read_prices` gave, as JSON can hold it. None is not for sale."""
    if isinstance(prices, pd.DataFrame):
        by_row = prices.set_axis(prices.index.astype(str))
        return {name: stored_prices(column.dropna().to_dict()) for name, column in by_row.items()}
    named = prices if isinstance(prices, dict) else {OTHERS: prices}
    return {name: float(price) if math.isfinite(price) else None for name, price in named.items()}
