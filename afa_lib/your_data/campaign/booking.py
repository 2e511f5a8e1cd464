"""Entering filled lists in the account, so that every answer is paid for once and any slip is mended."""

import math
import re
from collections import defaultdict
from dataclasses import replace
from typing import NamedTuple

import pandas as pd

from afa_lib.beyond.buying.buyer import UNAVAILABLE
from afa_lib.your_data.campaign.account import Account, Address, Line
from afa_lib.your_data.campaign.answers import CANCELLED, AnswerColumn, without_again
from afa_lib.your_data.campaign.fingerprints import spelt
from afa_lib.your_data.campaign.forms import Form, refuse_lines
from afa_lib.your_data.tables.cells import Cell
from afa_lib.your_data.tables.matching import Labels
from afa_lib.your_data.tables.parsing import ParsedTable
from afa_lib.your_data.tables.reading import naming
from afa_lib.your_data.tables.spelling import GAP_MARKS, TypedNumbers, as_number, is_date

# What a remark can be about. The report counts them; their texts quote values, and stay in the notebook.
CORRECTED, REPRICED, TAKEN_BACK = "values corrected", "costs corrected", "answers cancelled"
OUTDATED, LEFT_BLANK, ODD = "outdated lines passed over", "booked lines now blank", "answers to look at"


class Remark(NamedTuple):
    about: str
    text: str


class Booking:
    """Books the lists of one run. `row_fee` is today's, for lines that no list has priced."""

    def __init__(self, account: Account, reading: ParsedTable, row_fee: float) -> None:
        self.account, self.reading, self.row_fee = account, reading, row_fee
        labels = reading.table.index.astype(str)
        self.table = reading.table.set_axis(labels)
        self.prices = account.price_grid(reading.table).set_axis(labels)
        self.remarks: list[Remark] = []
        self._stated: dict[Address, float | str | None] = {}  # by the lists of this run

    def book(self, forms: list[Form]) -> dict[str, int]:
        """Enter the forms' answers, and return the round that each belongs to, by its file's name."""
        rounds = {}
        blank: dict[tuple[Address, int], tuple[Form, int]] = {}  # by cell and round, with the line's number
        for form in sorted(forms, key=lambda form: (not form.number, form.number)):
            with naming(form.path):
                addresses = self._addresses(form)
                rounds[form.path.name] = turn = self._round_of(form, set(addresses.values()))
                lines = self._read(form, addresses, turn)
                if turn not in {line.round for line in self.account.listed}:
                    self.account.add_to_lists(lines.values())
                self._enter(lines)
            blank |= {(line.address, turn): (form, n) for n, line in lines.items() if line.value is None}
        for answer in self.account.bought:
            if (answer.address, answer.round) in blank and answer.address not in self._stated:
                form, n = blank[answer.address, answer.round]
                text = f"line {n} is blank, but {answer.value} is booked for {_place(answer)}"
                self._remark(LEFT_BLANK, f"{form.path.name}, {text}. To take that back, write cancel there.")
        return rounds

    def _addresses(self, form: Form) -> dict[int, Address]:
        """Each line's cell, by what the line says. It may have left the table since it was listed."""
        on_lists = {line.address for line in [*self.account.listed, *self.account.answers]}
        on_its_list = {line.address for line in self.account.listed if line.round == form.number}
        rows = Labels({*self.table.index, *(row for row, _ in on_lists)})
        columns = Labels({*self.table.columns, *(column for _, column in on_lists)})
        addresses, faults = {}, {}
        for n, record in form.records.items():
            name = record["column"]
            name = name if name in self.table else self.account.former_names.get(str(name), name)
            found = {"row": rows.candidates(record["row"]), "column": columns.candidates(name)}
            cells = sorted((str(row), str(column)) for row in found["row"] for column in found["column"])
            cells = sorted(on_its_list.intersection(cells) or on_lists.intersection(cells) or cells)
            if len(cells) == 1:
                addresses[n] = cells[0]
            elif cells:
                meant = " or ".join(repr(", ".join(cell)) for cell in cells)
                faults[n] = f"it could mean the cell {meant}. Write its labels in full, as text"
            else:
                what = "column" if found["row"] else "row"
                faults[n] = f"the table has no {what} {record[what]!r}. Write it as the table does"
        refuse_lines(faults)
        return addresses

    def _round_of(self, form: Form, addresses: set[Address]) -> int:
        """The round whose list is most like this one, for a file may be saved under any name."""
        lists = defaultdict(set)
        for line in self.account.listed:
            lists[line.round].add(line.address)
        if form.number and (form.number not in lists or lists[form.number] & addresses):
            return form.number
        likeness = {turn: len(cells & addresses) / len(cells | addresses) for turn, cells in lists.items()}
        return max(likeness, key=lambda turn: (likeness[turn], turn), default=1)

    def _read(self, form: Form, addresses: dict[int, Address], turn: int) -> dict[int, Line]:
        """The form's lines as they stand, each with a value of its column's type and a price."""
        records, table = form.records, self.account.filled(self.table)
        cells, by_column = {n: without_again(records[n]["value"]) for n in addresses}, defaultdict(list)
        for n, (_, column) in addresses.items():
            by_column[column].append(cells[n])
        judges = {name: AnswerColumn(name, self.reading, table, given) for name, given in by_column.items()}
        typed = [cell for name, given in by_column.items() if judges[name].numeric for cell in given]
        money = [record[name] for record in records.values() for name in ("cost", "fee_per_row")]
        numbers = TypedNumbers(typed + money, form.separator)
        booked = {line.address: line for line in self.account.answers}
        # A cell's price on this round's list, or else on the latest that has it.
        quotes = booked | {q.address: q for q in sorted(self.account.listed, key=lambda q: q.round == turn)}

        lines, faults = {}, {}
        for n, (row, column) in addresses.items():
            record, quote, answer = records[n], quotes.get((row, column)), booked.get((row, column))
            try:
                value, oddity = judges[column].read(cells[n], numbers)
                today = self.prices.at[row, column] if self._has(row, column) else math.inf
                cost = amount_on_form(record["cost"], quote.cost if quote else float(today), numbers)
                fee = amount_on_form(record["fee_per_row"], quote.fee if quote else self.row_fee, numbers)
                if answer and answer.bought and (answer.round != turn or not record["cost"]):
                    cost, fee = answer.price  # only the list that it was bought from can correct its price
                insisted = [str(record["value"])] if cells[n] != record["value"] else []
                line = Line(
                    row, column, cost, fee, turn, value, form.path.name, form.saved, insisted=insisted
                )
                if line.bought and not math.isfinite(cost):
                    raise ValueError("it has no price. Write what it cost under `cost`")
                lines[n] = line if math.isfinite(cost) else replace(line, cost=0.0)
                if oddity and not answer:
                    self._remark(ODD, f"{form.path.name}, line {n}: {cells[n]!r} for {column!r} {oddity}.")
            except ValueError as error:
                faults[n] = f"row {row}, column {column!r}: {error}"
        refuse_lines(faults)
        return lines

    def _enter(self, lines: dict[int, Line]) -> None:
        account, faults = self.account, {}
        entries = {line.address: line for line in [*account.cancelled, *account.answers]}
        quoted = {(line.address, *line.price) for line in account.listed}
        quotes = {line.address: line for line in account.listed}
        stated = {n: line for n, line in lines.items() if line.value is not None}
        current = {n: line for n, line in stated.items() if not self._is_outdated(line, entries)}
        # When the lists were saved that had an answer which this one lacks.
        fuller = {
            entries[x.address].saved for x in lines.values() if x.value is None and x.address in entries
        }
        for n, line in current.items():
            old, as_listed = entries.get(line.address), (line.address, *line.price) in quoted
            try:
                self._check(line, old)
            except ValueError as error:
                faults[n] = f"{_place(line)}: {error}"
            entry = self._with_value(old, line) if old else line
            if old and old.bought and line.bought and line.price != old.price:
                # The listed price stands on every older copy too, so only a newer list brings it back.
                is_newer = line.saved >= old.saved and old.saved not in fuller and current == stated
                counts = is_newer if as_listed else line.price not in old.corrected_prices
                entry = self._with_price(entry, line, counts or _insists(line, old))
            elif line.bought and not (old and old.bought) and line.address in quotes and not as_listed:
                self._remark_on_price(quotes[line.address], line)
            entries[line.address] = entry
        refuse_lines(faults)
        account.answers = [line for line in entries.values() if line.value != CANCELLED]
        account.cancelled = [line for line in entries.values() if line.value == CANCELLED]

    def _is_outdated(self, line: Line, entries: dict[Address, Line]) -> bool:
        """Whether the line says what was corrected since, as an older copy of its list does."""
        old = entries.get(line.address)
        if not old or _insists(line, old) or _same(line.value, old.value):
            return False
        if old.value == CANCELLED and line.round > old.round:  # it was asked for anew
            return False
        if line.value != UNAVAILABLE and not any(_same(line.value, value) for value in old.corrected):
            return False
        text = f"For {_place(line)}, {old.value} from {old.source} stands, not {line.value}."
        self._remark(OUTDATED, f"{text} To go back to that, write again: before it.")
        return True

    def _check(self, line: Line, old: Line | None) -> None:
        if not line.bought:
            return
        other = self._stated.setdefault(line.address, line.value)
        if not _same(other, line.value):
            raise ValueError(f"it has two answers, {other} and {line.value}. Correct one of them")
        is_news = not (old and _same(old.value, line.value))
        known = self.table.at[line.row, line.column] if is_news and self._has(*line.address) else None
        if pd.notna(known) and spelt(known) != spelt(line.value):
            raise ValueError(f"the list says {line.value} but the table {known}. Correct one of them")

    def _with_value(self, old: Line, line: Line) -> Line:
        """The entry after the line's value. A paid one keeps its price and its round."""
        insisted = list(dict.fromkeys([*old.insisted, *line.insisted]))
        if _same(old.value, line.value):
            return replace(old, insisted=insisted)
        if line.value == CANCELLED:
            refund = f"its cost of {old.cost:g}" if old.bought else "no cost"
            self._remark(TAKEN_BACK, f"Took back {old.value} for {_place(old)}, with {refund}.")
        elif old.bought:
            self._remark(CORRECTED, f"Corrected {_place(old)} from {old.value} to {line.value}.")
        if old.bought:
            line = replace(old, value=line.value, source=line.source, saved=line.saved)
        if line.value == CANCELLED:  # only a list that is written from now on asks for it anew
            line = replace(line, round=self.account.last_round)
        return replace(line, corrected=[*old.corrected, old.value], insisted=insisted)  # type: ignore[list-item]

    def _with_price(self, entry: Line, line: Line, counts: bool) -> Line:
        """The entry after a line with another price, which `counts` or is outdated."""
        if not counts:
            text = f"For {_place(line)}, the cost {entry.cost:g} stands, not {line.cost:g}."
            self._remark(OUTDATED, f"{text} To go back to that, write again: before the value.")
            return entry
        self._remark_on_price(entry, line)
        prices = [*entry.corrected_prices, entry.price]
        return replace(entry, cost=line.cost, fee=line.fee, saved=line.saved, corrected_prices=prices)

    def _remark_on_price(self, old: Line, line: Line) -> None:
        text = f"The cost of {_place(line)} is now {line.cost:g}, in place of {old.cost:g}"
        self._remark(REPRICED, text + (f", and the fee {line.fee:g}." if line.fee != old.fee else "."))

    def _remark(self, about: str, text: str) -> None:
        self.remarks.append(Remark(about, text))

    def _has(self, row: str, column: str) -> bool:
        return row in self.table.index and column in self.table


def amount_on_form(cell: Cell, listed_at: float, numbers: TypedNumbers) -> float:
    """A price that was typed over counts. One that a spreadsheet made a date or a thousand of does not."""
    number = as_number(cell)
    whole, _, fraction = repr(listed_at).partition(".")
    lost_mark = len(fraction) > 2 and re.sub(r"\D(?=\d{3})", "", str(cell)).rstrip("0") == whole + fraction
    dated = is_date(cell) or re.fullmatch(r"\d\d?\. ?[^\W\d]+\.?", str(cell))
    unchanged = number and listed_at in (number.with_point, number.with_comma)
    if unchanged or dated or lost_mark or str(cell).casefold() in GAP_MARKS:
        return listed_at
    if not number or numbers.read(cell) < 0:
        raise ValueError(f"{cell!r} stands where a cost or a fee should be")
    return numbers.read(cell)


def _insists(line: Line, old: Line) -> bool:
    """Each "again:" works once, so that an old copy which has it undoes no later correction."""
    return any(cell not in old.insisted for cell in line.insisted)


def _place(line: Line) -> str:
    return f"row {line.row}, column {line.column!r}"


def _same(a: object, b: object) -> bool:
    """Words are in their column's spelling by now, so their case counts."""
    return a == b if isinstance(a, str) and isinstance(b, str) else spelt(a) == spelt(b)
