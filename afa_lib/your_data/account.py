"""The account of a campaign: its terms, every line listed, every answer and each round's clusters.

`account.json` is a stored format, described in docs/use-your-own-files.md.
"""

import json
import math
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import pandas as pd

from afa_lib.acquisition.prices import round_money
from afa_lib.beyond.buyer import UNAVAILABLE
from afa_lib.companion.writing import write_atomically
from afa_lib.your_data.fingerprints import Fingerprint, spelt

FILE = "account.json"
FORMAT = 2  # format 1 kept the account inside the shopping list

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
    source: str = ""  # the name of the file that brought the value
    corrected: list[float | str] = field(default_factory=list)  # earlier values, which no old copy restores

    @property
    def address(self) -> Address:
        return self.row, self.column

    @property
    def bought(self) -> bool:
        return self.value is not None and self.value != UNAVAILABLE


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

    tables: dict[str, Fingerprint] = field(default_factory=dict)  # by parameter: table, and perhaps new
    terms: dict[str, Any] = field(default_factory=dict)  # the notebook's parameters, as they were given
    prices: dict[str, Any] = field(default_factory=dict)  # by column, or "*": a price, or one for each row
    former_names: dict[str, str] = field(default_factory=dict)  # of columns, with their present names
    rounds: list[Round] = field(default_factory=list)
    withdrawn: list[Line] = field(default_factory=list)  # of lists that a second run of their round replaced
    answers: list[Line] = field(default_factory=list)

    @property
    def spent(self) -> float:
        return total(line for line in self.answers if line.bought)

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

    def filled(self, original: pd.DataFrame, up_to_round: float = math.inf) -> pd.DataFrame:
        """The table with the answers in its gaps."""
        table, labels = original.copy(), {str(label): label for label in original.index}
        answers: dict[str, dict[Any, Any]] = {}
        for line in self.answers:
            if line.bought and line.round <= up_to_round and line.row in labels and line.column in table:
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

    def rename(self, names: dict[str, str]) -> None:
        """Follow columns that were renamed in the table."""

        def moved(lines: list[Line]) -> list[Line]:
            return [replace(line, column=names.get(line.column, line.column)) for line in lines]

        self.answers, self.withdrawn = moved(self.answers), moved(self.withdrawn)
        for turn in self.rounds:
            turn.lines = moved(turn.lines)
        self.prices = {names.get(name, name): price for name, price in self.prices.items()}
        self.former_names = {old: names.get(name, name) for old, name in self.former_names.items()} | names

    def save(self, folder: Path) -> None:
        content = json.dumps({"format": FORMAT, **asdict(self)}, ensure_ascii=False, allow_nan=False)
        write_atomically(folder / FILE, f"{content}\n".encode())

    @classmethod
    def load(cls, folder: Path) -> "Account":
        path = folder / FILE
        try:
            stored = json.loads(path.read_bytes())
            if (version := stored["format"]) == FORMAT:
                return cls(
                    {name: Fingerprint(**table) for name, table in stored["tables"].items()},
                    dict(stored["terms"]),
                    dict(stored["prices"]),
                    dict(stored["former_names"]),
                    [Round(**turn | {"lines": _lines(turn["lines"])}) for turn in stored["rounds"]],
                    _lines(stored["withdrawn"]),
                    _lines(stored["answers"]),
                )
        except (ValueError, KeyError, TypeError, AttributeError):
            raise ValueError(
                f"{path} is damaged. Put a backup in its place; or move it away and pass all filled lists "
                "as `answers`, which rebuilds it."
            ) from None
        raise ValueError(f"{path} has format {version}, from a later release. Upgrade afa_lib.")


def total(lines: Iterable[Line]) -> float:
    """What these lines cost together, with one fee for each row in each round."""
    lines = list(lines)
    fees = {(line.row, line.round): line.fee for line in sorted(lines, key=lambda line: line.fee)}
    return round_money(math.fsum([*(line.cost for line in lines), *fees.values()]))


def as_words_of(column: pd.Series, words: pd.Series) -> pd.Series:
    """Words in the type of a column, which may be ordered, or hold codes that only look like numbers."""
    if not isinstance(column.dtype, pd.CategoricalDtype):
        return words.astype("str")
    further = sorted(set(words.dropna()) - set(column.cat.categories))
    return words.astype(object).astype(column.cat.add_categories(further).dtype)


def _lines(stored: list[dict[str, Any]]) -> list[Line]:
    return [Line(**line) for line in stored]
