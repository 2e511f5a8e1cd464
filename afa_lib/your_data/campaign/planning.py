"""The second half of a run: plan the next list with the money that is left, and publish the results."""

import math
from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Any, Generic, NamedTuple, TypeVar

import pandas as pd

from afa_lib.acquisition.prices import fits, round_money
from afa_lib.beyond.buying.buyer import Buyer
from afa_lib.your_data.campaign import forms, prices, results
from afa_lib.your_data.campaign.account import Account, Address, Line, total
from afa_lib.your_data.campaign.answers import filled_with
from afa_lib.your_data.campaign.results import THE_LIST, Result
from afa_lib.your_data.campaign.stored import load_account
from afa_lib.your_data.settings import Settings
from afa_lib.your_data.tables.parsing import ParsedTable
from afa_lib.your_data.tables.spelling import listed
from afa_lib.your_data.tables.writing import as_csv, as_workbook

WORKBOOKS = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}

S = TypeVar("S", bound=Settings)


class Tables(NamedTuple):
    """The user's files, as read. Values are bought for `new` if it is here, and else for `table`."""

    table: ParsedTable
    new: ParsedTable | None = None
    history: Any = None  # whatever else the notebook made of them


class Remark(NamedTuple):
    about: str  # such as "values corrected"
    text: str


@dataclass
class ListPlan:
    """The open lines that stay on the list, and the prices and the money for further cells."""

    open: list[Line]
    costs: pd.DataFrame
    budget: float
    standing: list[Line] = field(default_factory=list)  # this round's list, if nothing calls for another


@dataclass
class Campaign(Generic[S]):
    """One run's view of a campaign, after its answers were booked."""

    home: Path  # the folder of its notebook's first campaign
    folder: Path
    account: Account
    tables: Tables
    settings: S
    chosen: dict[str, Any]  # the settings that the user has given, now or earlier, as they were written
    changed: set[str] = field(default_factory=set)  # the parameters that bring something new in this run
    notices: list[str] = field(default_factory=list)  # for the report: they quote no row's values
    remarks: list[Remark] = field(default_factory=list)  # on single answers
    results: dict[str, Result] = field(default_factory=dict)  # by file name, until they are published

    @property
    def has_started(self) -> bool:
        """Until something is listed there is no campaign, and nothing is remembered."""
        return bool(self.account.listed or self.account.ledger)

    @property
    def round(self) -> int:
        return self.account.rounds[-1].number if self.account.rounds else 0

    @property
    def lines(self) -> list[Line]:
        """This round's list."""
        return self.account.lines_of(self.round)

    @property
    def reading(self) -> ParsedTable:
        """The table that values are bought for, as it was read."""
        return self.tables.new or self.tables.table

    @property
    def original(self) -> pd.DataFrame:
        return self.reading.table

    @cached_property
    def table(self) -> pd.DataFrame:
        """The table with every answer in it. Not to be used before this run's are booked."""
        return self.with_answers()

    def with_answers(self) -> pd.DataFrame:
        answers: dict = defaultdict(dict)  # by column and by row
        for line in filter(self.in_table, self.account.bought):
            answers[line.column][self.labels[line.row]] = line.value
        table = self.original.copy()
        for name, values in answers.items():
            is_blank_box = table[name] == self.reading.recipe.of(name).unticked  # it yields to an answer
            column = table[name].mask(is_blank_box & table.index.isin(values))
            table[name] = filled_with(column, pd.Series(values))
        return table

    @cached_property
    def prices(self) -> pd.DataFrame:
        return prices.by_cell(self.account.prices, self.original)

    @cached_property
    def labels(self) -> dict[str, Any]:
        """Each row's label in the table, by its text."""
        return {str(label): label for label in self.original.index}

    @property
    def left(self) -> float:
        """Of the budget, after what was bought."""
        return _less(self.settings.budget, self.account.spent)

    def in_table(self, line: Line) -> bool:
        return line.row in self.labels and line.column in self.original

    def cell_of(self, line: Line) -> tuple:
        """A line's row and column in the table."""
        return self.labels[line.row], line.column

    def quote(self, cell: Address, in_round: int) -> Line:
        """A cell's line at today's price."""
        line = Line(*cell, math.inf, self.settings.row_fee, in_round)
        return line._replace(cost=float(self.prices.at[self.cell_of(line)])) if self.in_table(line) else line

    @cached_property
    def on_offer(self) -> pd.DataFrame:
        """Today's prices of the gaps that nobody has asked for in vain; infinite elsewhere."""
        offer = self.prices.where(self.table.isna(), math.inf)
        for line in filter(self.in_table, self.account.answers):
            offer.at[self.cell_of(line)] = math.inf
        declined = self.reading.declined
        if names := [name for name in declined if name in offer and not self.settings.prices_by_name(name)]:
            offer[names] = offer[names].mask(declined, math.inf)
            self.notices.append(
                f"In the {listed('column', names)}, cells with a word from `missing` have been asked "
                "already, so they are not for sale. To ask again, price a column by name in `costs`."
            )
        return offer

    def plan(self, off_sale: pd.DataFrame | None = None) -> ListPlan:
        """Set money aside for the last list's open lines, at today's prices: someone may be at work."""
        offer = self.on_offer if off_sale is None else self.on_offer.mask(off_sale, math.inf)
        plan = self._carry_over(self.round - 1, offer)
        if self.changed <= {"answers"}:  # within a round, these can only be corrections
            plan.standing = self._carry_over(self.round, offer).open
        return plan

    def _carry_over(self, from_round: int, offer: pd.DataFrame) -> ListPlan:
        """Those lines of a round that are still on offer, as far as the money goes."""
        plan = ListPlan([], offer.copy(), self.left)
        waiting = set()
        for line in filter(self.in_table, self.account.lines_of(from_round)):
            row, column = self.cell_of(line)
            due = offer.at[row, column] + (0 if row in waiting else self.settings.row_fee)
            if due < math.inf and fits(due, plan.budget):
                plan.budget = _less(plan.budget, due)
                plan.open.append(self.quote(line.address, self.round))
                waiting.add(row)
        plan.costs.loc[list(waiting)] = math.inf  # the awaited answer may make the row's other gaps needless
        return plan

    def buy_with(self, buyer: Buyer, plan: ListPlan) -> None:
        """Add what the buyer asks for to the open lines, and issue the list."""
        settings = self.settings
        account = self.account
        n_gaps = int(self.table.isna().sum().sum())
        room = max(settings.batch_size - len(plan.open), 0) if settings.batch_size else n_gaps
        wanted = buyer.ask(max(room, 1)).head(room)
        cheapest = plan.costs.min(axis=None) + settings.row_fee
        out_of_money = plan.budget - wanted["cost"].sum() < cheapest < math.inf
        if n_gaps and len(wanted) < room and not out_of_money:
            self.notices.append(buyer.status_)
        answered = {line.address for line in account.answers}
        unanswered = [line for line in account.lines_of(self.round - 1) if line.address not in answered]
        if unanswered:
            self.notices.append(
                f"Open lines carried over from the last list, at today's prices: {len(plan.open):,} of "
                f"{len(unanswered):,}. A line stays while it is for sale and within the budget."
            )
        if not fits(account.spent, settings.budget):
            self.notices.append(
                f"The answers cost {account.spent - settings.budget:,.2f} more than the budget."
            )
        self.issue(plan, wanted)

    def issue(self, plan: ListPlan, wanted: pd.DataFrame) -> None:
        """Enter this round's list in the account and among the results, by row and the best rows first."""
        cells = zip(wanted["row"].astype(str), wanted["column"], strict=True)
        lines = plan.standing or plan.open + [self.quote(cell, self.round) for cell in cells]
        order = {row: i for i, row in enumerate(dict.fromkeys(line.row for line in lines))}
        lines = sorted(lines, key=lambda line: order[line.row])
        form = forms.as_table(lines)
        in_words = form["column"].isin(self.table.select_dtypes(exclude="number").columns)
        written = self.account.add_list(self.round, lines)
        form["column"] = form["column"].replace(written)

        stem = f"shopping_list_{self.round}"
        is_fragile = any(map(forms.is_fragile, order))
        if not self.in_workbook:
            content = as_csv(form, self.reading.recipe.decimal)
            self.results[f"{stem}.csv"] = Result(THE_LIST, content, self.round)
            if is_fragile:
                self.notices.append(
                    "A spreadsheet would alter the rows' labels in a CSV, so fill in the workbook."
                )
        if self.in_workbook or is_fragile:
            self.results[f"{stem}.xlsx"] = Result(THE_LIST, forms.as_typed_form(form, in_words), self.round)

    def add_rows(
        self, what: str, name: str, found: pd.DataFrame, table: pd.DataFrame, of_round: int = 0
    ) -> None:
        """A result with what was `found` for each row, and then its values. A workbook gets a workbook."""
        yours = table.rename(columns={column: f"{column} (yours)" for column in found})
        rows = pd.concat([found, yours], axis=1).reset_index(allow_duplicates=True)
        self.results[f"{name}.csv"] = Result(what, as_csv(rows, self.tables.table.recipe.decimal), of_round)
        if self.in_workbook:
            self.results[f"{name}.xlsx"] = Result(what, as_workbook(rows), of_round)

    def publish(self) -> dict[str, Path]:
        """Write all results, and return where each went, by what it holds."""
        with results.locked(self.home):
            stored = load_account(self.folder)
            if stored and (stored.ledger, stored.lists) != (self.account.ledger, self.account.lists):
                raise ValueError(
                    "Another run has taken this campaign further, so these results are outdated and were not "
                    "written. This run's answers are booked. Run again for the present results."
                )
            # Results that nobody has named, of a table with no list, leave the folder free for the next try.
            is_named = self.has_started or self.settings.campaign or self.tables.new
            name = self.account.campaign if is_named else None
            return results.publish(self.folder, self.results, name, self.round)

    def summary(self) -> str:
        """The round, the money and the list, in Markdown."""
        account = self.account
        budget = self.settings.budget
        price = total(self.lines)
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
        for before, after in pairwise(self.account.rounds):
            answers = [line for line in self.account.answers if line.round == before.number]
            bought = [line for line in answers if line.bought]
            moved = sum(after.labels.get(row, label) != label for row, label in before.labels.items())
            comparable = before.labels and after.labels and before.n_clusters == after.n_clusters
            lines[before.number] = {
                "listed": len(self.account.lines_of(before.number)),
                "bought": len(bought),
                "unavailable": len(answers) - len(bought),
                "paid": total(bought),
                changed: f"{moved:,}" if comparable else "",
                "confidence before": before.confidence,
                "after": after.confidence,
            }
        return pd.DataFrame.from_dict(lines, "index").rename_axis("round").dropna(axis=1, how="all")

    @property
    def file(self) -> Path:
        """The file of the table that values are bought for."""
        return Path((self.settings.new if self.tables.new else None) or self.account.file)

    @property
    def in_workbook(self) -> bool:
        return self.file.suffix.lower() in WORKBOOKS


def _less(budget: float, price: float) -> float:
    """What is left of a budget."""
    return max(round_money(budget - price, budget), 0.0)
