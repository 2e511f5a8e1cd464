"""The second half of a run: plan the next list with the money that is left, and publish the results."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Any, Generic, NamedTuple, TypeVar

import pandas as pd

from afa_lib.acquisition.prices import fits, round_money
from afa_lib.beyond.buying.buyer import UNAVAILABLE, Buyer
from afa_lib.your_data.campaign import forms, results
from afa_lib.your_data.campaign.account import Account, Line, total
from afa_lib.your_data.campaign.booking import Remark
from afa_lib.your_data.campaign.folders import load_account
from afa_lib.your_data.campaign.results import THE_LIST, Record, Result
from afa_lib.your_data.settings import Settings
from afa_lib.your_data.tables.parsing import ParsedTable
from afa_lib.your_data.tables.writing import as_csv, as_workbook

WORKBOOKS = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}

S = TypeVar("S", bound=Settings)


class Tables(NamedTuple):
    """The user's files, as read. Values are bought for `new` if it is here, and else for `table`."""

    table: ParsedTable
    new: ParsedTable | None = None
    history: Any = None  # whatever else the notebook made of them

    @property
    def with_gaps(self) -> ParsedTable:
        return self.new or self.table


@dataclass
class Plan:
    """The open lines that stay on the list, and the prices and the money for further cells."""

    open: list[Line]
    dropped: list[Line]  # open, but no longer for sale or within the budget
    costs: pd.DataFrame
    budget: float


@dataclass
class Campaign(Generic[S]):
    """One run's view of a campaign, after its answers were booked."""

    home: Path  # the folder of its notebook's first campaign
    folder: Path
    account: Account
    tables: Tables
    settings: S
    chosen: dict[str, Any]  # the settings that the user has given, now or earlier, as they were written
    notices: list[str] = field(default_factory=list)  # for the report: they quote no row's values
    remarks: list[Remark] = field(default_factory=list)  # on single answers
    results: dict[str, Result] = field(default_factory=dict)  # by file name, until they are published

    @property
    def exists(self) -> bool:
        """Until something is listed there is no campaign, and nothing is remembered."""
        return bool(self.account.listed or self.account.answers)

    @property
    def round(self) -> int:
        return self.account.last_round

    @property
    def lines(self) -> list[Line]:
        """This round's list."""
        return self.account.rounds[-1].lines

    @property
    def original(self) -> pd.DataFrame:
        return self.tables.with_gaps.table

    @cached_property
    def table(self) -> pd.DataFrame:
        """The table with every answer in it."""
        return self.account.filled(self.original)

    @cached_property
    def prices(self) -> pd.DataFrame:
        return self.account.price_grid(self.original)

    @cached_property
    def labels(self) -> dict[str, Any]:
        """Each row's label in the table, by its text."""
        return {str(label): label for label in self.original.index}

    @property
    def left(self) -> float:
        """Of the budget, after what was bought."""
        return max(round_money(self.settings.budget - self.account.spent, self.settings.budget), 0.0)

    def in_table(self, line: Line) -> bool:
        return line.row in self.labels and line.column in self.original

    def on_offer(self) -> pd.DataFrame:
        """Today's prices, with the cells that proved unavailable no longer for sale."""
        prices = self.prices.copy()
        for line in filter(self.in_table, self.account.answers):
            if line.value == UNAVAILABLE:
                prices.at[self.labels[line.row], line.column] = math.inf
        return prices

    def plan(self) -> Plan:
        """Set money aside for the last list's open lines, at today's prices: someone may be at work."""
        plan, waiting, fee = Plan([], [], self.on_offer(), self.left), set(), self.settings.row_fee
        answered, earlier = {line.address for line in self.account.answers}, self.account.rounds[:-1]
        for line in filter(self.in_table, earlier[-1].lines if earlier else []):
            row = self.labels[line.row]
            if line.address not in answered and pd.isna(self.original.at[row, line.column]):
                price = float(self.prices.at[row, line.column])
                due = price if row in waiting else price + fee
                if math.isfinite(due) and fits(due, plan.budget):
                    plan.budget = max(round_money(plan.budget - due, plan.budget), 0.0)
                    plan.open.append(replace(line, cost=price, fee=fee, round=self.round))
                    waiting.add(row)
                else:
                    plan.dropped.append(line)
        plan.costs.loc[list(waiting)] = math.inf  # the awaited answer may make the row's other gaps needless
        return plan

    def buy_with(self, buyer: Buyer, plan: Plan) -> None:
        """Add what the buyer asks for to the open lines, and issue the list."""
        batch_size, budget, gaps = self.settings.batch_size, self.settings.budget, self.table.isna()
        room = batch_size - len(plan.open) if batch_size else max(int(gaps.sum().sum()), 1)
        wanted = buyer.ask(max(room, 1)).head(max(room, 0))
        cheapest = plan.costs[gaps].min().min() + self.settings.row_fee
        out_of_money = plan.budget - wanted["cost"].sum() < cheapest < math.inf
        if gaps.any(axis=None) and len(wanted) < room and not out_of_money:
            self.notices.append(buyer.status_)
        if plan.open:
            self.notices.append(
                f"Open lines carried over from the last list, at today's prices: {len(plan.open):,}."
            )
        if plan.dropped:
            self.notices.append(
                "Open lines taken off the list, as no longer for sale or within the budget: "
                f"{len(plan.dropped):,}."
            )
        if not fits(spent := self.account.spent, budget):
            self.notices.append(f"The answers cost {spent - budget:,.2f} more than the budget.")
        self.issue(plan, wanted)

    def issue(self, plan: Plan, wanted: pd.DataFrame) -> None:
        """Enter this round's list in the account and among the results, by row and the best rows first."""
        lines = plan.open + [
            Line(str(row), column, float(self.prices.at[row, column]), self.settings.row_fee, self.round)
            for row, column in zip(wanted["row"], wanted["column"], strict=True)
        ]
        order = {row: i for i, row in enumerate(dict.fromkeys(line.row for line in lines))}
        turn, quoted = self.account.rounds[-1], {(line.address, line.cost) for line in lines}
        self.account.withdrawn += [line for line in turn.lines if (line.address, line.cost) not in quoted]
        turn.lines = sorted(lines, key=lambda line: order[line.row])

        form, stem, files = forms.as_table(turn.lines), f"shopping_list_{self.round}", {}
        fragile = any(map(forms.is_fragile, order))
        if not self._in_workbook:
            files[f"{stem}.csv"] = as_csv(form, self.tables.with_gaps.recipe.decimal)
            if fragile:
                self.notices.append(
                    "A spreadsheet would alter the rows' labels in a CSV, so fill in the workbook."
                )
        if self._in_workbook or fragile:
            files[f"{stem}.xlsx"] = forms.as_typed_form(form, self.table)
        self.results |= {name: Result(THE_LIST, content, self.round) for name, content in files.items()}
        if any(Record.of(self.folder).name_for(self.folder, name) != name for name in files):
            self.notices.append(
                f"{stem} has been changed since it was written, so it was left alone. If you have filled it "
                "in, pass it as `answers` and do not use the new list."
            )

    def add_rows(self, what: str, name: str, found: pd.DataFrame, table: pd.DataFrame, turn: int = 0) -> None:
        """A result with what was `found` for each row, and then its values. A workbook gets a workbook."""
        yours = table.rename(columns={column: f"{column} (yours)" for column in found})
        rows = pd.concat([found, yours], axis=1).reset_index(allow_duplicates=True)
        workbook = as_workbook(rows) if self._in_workbook else None
        self.results[f"{name}.csv"] = Result(what, as_csv(rows, self.tables.table.recipe.decimal), turn)
        if workbook:
            self.results[f"{name}.xlsx"] = Result(what, workbook, turn)

    def publish(self) -> dict[str, Path]:
        """Write all results, and return where each went, by what it holds."""
        with results.locked(self.home):
            stored = load_account(self.folder)
            if stored and stored.rounds != self.account.rounds:
                raise ValueError(
                    "Another run has taken this campaign further, so these results are outdated and were not "
                    "written. This run's answers are booked. Run again for the present results."
                )
            # Results that nobody has named, of a table with no list, leave the folder free for the next try.
            is_named = self.exists or self.settings.campaign or self.tables.new
            name = self.account.campaign if is_named else None
            return results.publish(self.folder, self.results, name, self.round)

    def summary(self) -> str:
        """The round, the money and the list, in Markdown."""
        account, budget, price = self.account, self.settings.budget, total(self.lines)
        of_budget = f" of a budget of {budget:,.2f}" if budget < math.inf else ""
        rest = f", which would leave {max(self.left - price, 0):,.2f}" if of_budget else ""
        asked = f"**{len(self.lines):,} values** in {len({line.row for line in self.lines}):,} rows"
        on_list = (
            f"The list asks for {asked}, for **{price:,.2f}**{rest}." if self.lines else "The list is empty."
        )
        return (
            f"This is round {self.round}. Values bought so far: {len(account.bought):,}, for "
            f"**{account.spent:,.2f}**{of_budget}. {on_list}"
        )

    def past_rounds(self, changed: str) -> pd.DataFrame:
        """What each earlier list cost, and under `changed` how many rows had another label after it."""
        lines = {}
        for turn, after in pairwise(self.account.rounds):
            answers = [line for line in self.account.answers if line.round == turn.number]
            bought = [line for line in answers if line.bought]
            moved = sum(after.labels.get(row, label) != label for row, label in turn.labels.items())
            comparable = turn.labels and after.labels and turn.n_clusters == after.n_clusters
            lines[turn.number] = {
                "listed": len(turn.lines),
                "bought": len(bought),
                "unavailable": len(answers) - len(bought),
                "paid": total(bought),
                changed: f"{moved:,}" if comparable else "",
                "confidence before": turn.confidence,
                "after": after.confidence,
            }
        return pd.DataFrame.from_dict(lines, "index").rename_axis("round").dropna(axis=1, how="all")

    @property
    def _in_workbook(self) -> bool:
        file = self.settings.new if self.tables.new else None
        return Path(file or self.account.file).suffix.lower() in WORKBOOKS
