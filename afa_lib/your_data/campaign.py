"""A campaign in its folder: its table with the answers, the money that is left, and the next list."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from afa_lib.acquisition.prices import fits, round_money
from afa_lib.beyond.buyer import UNAVAILABLE, Buyer
from afa_lib.your_data import forms
from afa_lib.your_data.account import Account, Line, total
from afa_lib.your_data.fingerprints import Fingerprint
from afa_lib.your_data.tables.layout import listed
from afa_lib.your_data.tables.reading import ParsedTable
from afa_lib.your_data.tables.writing import write_csv, write_workbook
from afa_lib.your_data.terms import number, price_grid

LIST = "the shopping list"
WORKBOOKS = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}


class Tables(NamedTuple):
    """The user's files, as read. Values are bought for `new` if there is one, and else for `table`."""

    table: ParsedTable
    new: ParsedTable | None = None
    history: Any = None  # whatever else the notebook made of them

    @property
    def with_gaps(self) -> ParsedTable:
        return self.new or self.table


@dataclass
class Plan:
    """The open lines that stay on the list, and the terms for a buyer of further cells."""

    open: list[Line]
    dropped: list[Line]  # open, but no longer for sale or within the budget
    costs: pd.DataFrame
    budget: float


@dataclass
class Campaign:
    """One run's view of a campaign, after its answers were booked."""

    folder: Path
    file: str  # the name of the user's table
    account: Account
    tables: Tables
    terms: dict[str, Any]
    budget: float = math.inf
    round: int = 0  # 0 if this run buys nothing
    notices: list[str] = field(default_factory=list)
    written: dict[str, Path] = field(default_factory=dict)  # by what each file holds

    @property
    def original(self) -> pd.DataFrame:
        return self.tables.with_gaps.table

    @cached_property
    def table(self) -> pd.DataFrame:
        """The table with every answer in it."""
        return self.account.filled(self.original)

    @cached_property
    def prices(self) -> pd.DataFrame:
        return price_grid(self.account.prices or {"*": None}, self.original)

    @property
    def row_fee(self) -> float:
        return number(self.terms, "row_fee", 0.0)

    @property
    def seed(self) -> int:
        return number(self.terms, "seed", 0, whole=True)

    @property
    def left(self) -> float:
        """Of the budget, after what was bought."""
        return max(round_money(self.budget - self.account.spent, self.budget), 0.0)

    @property
    def lines(self) -> list[Line]:
        """This round's list."""
        return self.account.round(self.round).lines if self.round else []

    @cached_property
    def labels(self) -> dict[str, Any]:
        """Each row's label in the table, by its text."""
        return {str(label): label for label in self.original.index}

    def on_offer(self) -> pd.DataFrame:
        """Today's prices, with the cells that proved unavailable no longer for sale."""
        prices = self.prices.copy()
        for line in filter(self.in_table, self.account.answers):
            if line.value == UNAVAILABLE:
                prices.at[self.labels[line.row], line.column] = math.inf
        return prices

    def plan(self) -> Plan:
        """Set money aside for the last list's open lines, at today's prices: someone may be at work."""
        plan, waiting = Plan([], [], self.on_offer(), self.left), set()
        answered = {line.address for line in self.account.answers}
        earlier = [turn for turn in self.account.rounds if turn.number < self.round]
        for line in filter(self.in_table, earlier[-1].lines if earlier else []):
            row = self.labels[line.row]
            if line.address not in answered and pd.isna(self.original.at[row, line.column]):
                price = float(self.prices.at[row, line.column])
                due = price + self.row_fee * (row not in waiting)
                if math.isfinite(due) and fits(due, plan.budget):
                    plan.budget = max(round_money(plan.budget - due, plan.budget), 0.0)
                    plan.open.append(replace(line, cost=price, fee=self.row_fee, round=self.round))
                    waiting.add(row)
                else:
                    plan.dropped.append(line)
        plan.costs.loc[list(waiting)] = math.inf  # the awaited answer may make the row's other gaps needless
        return plan

    def issue(self, plan: Plan, wanted: pd.DataFrame) -> None:
        """Enter this round's list in the account and write it: grouped by row, the best rows first."""
        lines = plan.open + [
            Line(str(row), column, float(self.prices.at[row, column]), self.row_fee, self.round)
            for row, column in zip(wanted["row"], wanted["column"], strict=True)
        ]
        order = {row: i for i, row in enumerate(dict.fromkeys(line.row for line in lines))}
        turn, quoted = self.account.round(self.round), {(line.address, line.cost) for line in lines}
        self.account.withdrawn += [line for line in turn.lines if (line.address, line.cost) not in quoted]
        turn.lines = sorted(lines, key=lambda line: order[line.row])
        self.save()  # first, so that no list ever exists that the account does not know
        form, path = forms.as_table(turn.lines), self.folder / f"shopping_list_{self.round}"
        if not self._in_workbook:
            self.written[LIST] = write_csv(
                form, path.with_suffix(".csv"), decimal=self.tables.with_gaps.decimal
            )
            if fragile := next(filter(forms.is_fragile, order), None):
                self.notices.append(
                    f"A spreadsheet would alter the label {fragile} in a CSV, so fill in the workbook."
                )
        if self._in_workbook or fragile:
            self.written[LIST] = forms.write_typed_form(form, self.table, path.with_suffix(".xlsx"))
        if self.written[LIST].stem != path.stem:
            self.notices.append(
                f"{path.stem} has been changed since it was written, so it was left alone. If you have "
                "filled it in, pass it as `answers` and do not use the new list."
            )

    def buy_with(self, buyer: Buyer, plan: Plan) -> None:
        """Add what the buyer asks for to the open lines, and issue the list."""
        batch_size, gaps = number(self.terms, "batch_size", 0, whole=True), self.table.isna()
        room = batch_size - len(plan.open) if batch_size else max(int(gaps.sum().sum()), 1)
        wanted = buyer.ask(max(room, 1)).head(max(room, 0))
        cheapest = plan.costs[gaps].min().min() + self.row_fee
        if (
            gaps.any(axis=None)
            and len(wanted) < room
            and not plan.budget - wanted["cost"].sum() < cheapest < math.inf
        ):
            self.notices.append(buyer.status_)
        if plan.open:
            self.notices.append(
                f"Open lines carried over from the last list, at today's prices: {len(plan.open):,}."
            )
        if plan.dropped:
            cells = listed("cell", [", ".join(line.address) for line in plan.dropped])
            self.notices.append(
                f"Taken off the list, as no longer for sale or within the budget: the {cells}."
            )
        if not fits(spent := self.account.spent, self.budget):
            self.notices.append(f"The answers cost {spent - self.budget:,.2f} more than the budget.")
        self.issue(plan, wanted)

    def summary(self) -> str:
        """The round, the money and the list, in Markdown."""
        n_bought, price = sum(line.bought for line in self.account.answers), total(self.lines)
        budget = f" of a budget of {self.budget:,.2f}" if self.budget < math.inf else ""
        rest = f", which would leave {max(self.left - price, 0):,.2f}" if budget else ""
        asked = f"**{len(self.lines):,} values** in {len({line.row for line in self.lines}):,} rows"
        return (
            f"This is round {self.round}. Values bought so far: {n_bought:,}, for "
            f"**{self.account.spent:,.2f}**{budget}. "
            + (
                f"The list asks for {asked}, for **{price:,.2f}**{rest}."
                if self.lines
                else "The list is empty."
            )
        )

    def past_rounds(self, changed: str) -> pd.DataFrame:
        """What each earlier list cost, and under `changed` how many rows had another label after it."""
        lines = {}
        for turn, after in pairwise(self.account.rounds):
            answers = [line for line in self.account.answers if line.round == turn.number]
            bought = [line for line in answers if line.bought]
            moved = sum(after.labels.get(row, label) != label for row, label in turn.labels.items())
            comparable = turn.labels and after.labels and turn.n_clusters == after.n_clusters
            counts = {
                "listed": len(turn.lines),
                "bought": len(bought),
                "unavailable": len(answers) - len(bought),
            }
            lines[turn.number] = counts | {"paid": total(bought), changed: f"{moved:,}" if comparable else ""}
            lines[turn.number] |= {"confidence before": turn.confidence, "after": after.confidence}
        return pd.DataFrame.from_dict(lines, "index").rename_axis("round").dropna(axis=1, how="all")

    def write(self, what: str, table: pd.DataFrame, name: str) -> None:
        """Write a result for the user, with its index; for a workbook's user, as a workbook too."""
        table, path = table.reset_index(allow_duplicates=True), self.folder / f"{name}.csv"
        self.written[what] = write_csv(table, path, decimal=self.tables.table.decimal)
        if self._in_workbook:
            self.written[what] = write_workbook(table, path.with_suffix(".xlsx"))

    def save(self) -> None:
        on_lists = [line.row for line in [*self.account.listed, *self.account.answers]]
        self.account.tables["table"] = Fingerprint.of(self.tables.table.table, self.file, on_lists)
        if self.tables.new:
            self.account.tables["new"] = Fingerprint.of(
                self.original, Path(self.terms.get("new", "")).name, on_lists
            )
        self.account.save(self.folder)

    @property
    def _in_workbook(self) -> bool:
        return Path(self.terms.get("new") or self.file).suffix.lower() in WORKBOOKS

    def in_table(self, line: Line) -> bool:
        return line.row in self.labels and line.column in self.original
