"""Entering a filled list in the account, so that every answer is paid for once."""

import math
import re
from dataclasses import replace

import pandas as pd

from afa_lib.your_data.account import Account, Address, Line
from afa_lib.your_data.answers import AnswerColumn
from afa_lib.your_data.fingerprints import spelt
from afa_lib.your_data.forms import BESIDE, Form, refuse_lines
from afa_lib.your_data.tables.cells import Cell
from afa_lib.your_data.tables.layout import listed
from afa_lib.your_data.tables.matching import Labels
from afa_lib.your_data.tables.reading import ParsedTable, naming
from afa_lib.your_data.tables.spelling import GAP_MARKS, TypedNumbers, as_number, is_date


class Booking:
    """Books the lists of one run. `prices` and `row_fee` are today's, for lines that no list has priced."""

    def __init__(self, account: Account, reading: ParsedTable, prices: pd.DataFrame, row_fee: float) -> None:
        self.account, self.reading, self.row_fee = account, reading, row_fee
        labels = reading.table.index.astype(str)
        self.table, self.prices = reading.table.set_axis(labels), prices.set_axis(labels)
        self.notices: list[str] = []
        self._in_this_run: dict[Address, float | str | None] = {}

    def book(self, form: Form) -> int:
        """Enter the form's answers, and return the round that it belongs to."""
        account = self.account
        with naming(form.path):
            addresses = self._addresses(form)
            turn = self._round_of(form, set(addresses.values()))
            lines = self._read(form, addresses, turn)
            known = {(line.address, line.round) for line in account.listed}
            unseen = turn not in {number for _, number in known} or form.share_listed_in(account) < 0.5
            if unseen or form.rounds:
                for line in lines.values():
                    if (line.address, line.round) not in known:
                        known.add((line.address, line.round))
                        account.round(line.round).lines.append(replace(line, value=None, source=""))
            answers, faults = {line.address: line for line in account.answers}, {}
            for n, line in lines.items():
                try:
                    if line.value is not None:
                        answers[line.address] = self._joined(answers.get(line.address), line)
                except ValueError as error:
                    faults[n] = ValueError(f"row {line.row}, column {line.column!r}: {error}")
            refuse_lines(faults)
        account.answers = list(answers.values())
        return turn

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
            if form.vouched:  # its memos have settled which row is meant, even one that has left the table
                found = {"row": [record["row"]], "column": found["column"] or [name]}
            cells = sorted((str(row), str(column)) for row in found["row"] for column in found["column"])
            cells = sorted(on_its_list.intersection(cells) or on_lists.intersection(cells) or cells)
            if len(cells) == 1:
                addresses[n] = cells[0]
            elif cells:
                meant = listed("cell", [", ".join(cell) for cell in cells])
                faults[n] = ValueError(f"it could mean any of the {meant}. Write its labels in full, as text")
            else:
                what = "column" if found["row"] else "row"
                faults[n] = ValueError(
                    f"the table has no {what} {record[what]!r}. Write it as the table does"
                )
        refuse_lines(faults)
        return addresses

    def _read(self, form: Form, addresses: dict[int, Address], turn: int) -> dict[int, Line]:
        records, table = form.records, self.account.filled(self.table)
        judges = {
            name: AnswerColumn(
                self.reading,
                table[name].dropna() if name in table else pd.Series(name=name, dtype=float),
                [records[n]["value"] for n in addresses if addresses[n][1] == name],
                form.vouched,
            )
            for name in {column for _, column in addresses.values()}
        }
        typed = [records[n]["value"] for n, (_, column) in addresses.items() if judges[column].numeric]
        money = [record[name] for record in records.values() for name in ("cost", "fee_per_row")]
        numbers = TypedNumbers(typed + money, form.separator)
        # A cell's price on this round's list, or else on the latest that has it.
        quotes = {line.address: line for line in sorted(self.account.listed, key=lambda q: q.round == turn)}
        booked = {line.address for line in self.account.answers}

        lines, faults = {}, {}
        for n, (row, column) in addresses.items():
            record, quote = records[n], quotes.get((row, column))
            try:
                value, remark = judges[column].read(record["value"], numbers)
                if record[BESIDE] and not record["value"]:
                    raise ValueError(
                        f"{record[BESIDE]!r} stands in a column without a name. If it is the answer, move it "
                        "under `value`; if it is a note, give its column a name"
                    )
                today = self.prices.at[row, column] if self._has(row, column) else math.inf
                cost = amount_on_form(record["cost"], quote.cost if quote else float(today), numbers)
                fee = amount_on_form(record["fee_per_row"], quote.fee if quote else self.row_fee, numbers)
                line = Line(row, column, cost, fee, form.rounds.get(n, turn), value, form.path.name)
                if line.bought and not math.isfinite(cost):
                    raise ValueError("it has no price. Write what it cost under `cost`")
                lines[n] = line if math.isfinite(cost) else replace(line, cost=0.0)
                if remark and line.address not in booked:
                    self.notices.append(
                        f"{form.path.name}, line {n}: {record['value']!r} for {column!r} {remark}."
                    )
            except ValueError as error:
                faults[n] = ValueError(f"row {row}, column {column!r}: {error}")
        refuse_lines(faults)
        return lines

    def _round_of(self, form: Form, addresses: set[Address]) -> int:
        """The round whose list is most like this one, for a file may be saved under any name."""
        lists: dict[int, set[Address]] = {}
        for line in self.account.listed:
            lists.setdefault(line.round, set()).add(line.address)
        if form.number and (form.number not in lists or lists[form.number] & addresses):
            return form.number
        likeness = {turn: len(cells & addresses) / len(cells | addresses) for turn, cells in lists.items()}
        return max(likeness, key=lambda turn: (likeness[turn], turn), default=1)

    def _joined(self, old: Line | None, new: Line) -> Line:
        """What the account holds for a cell after this answer."""
        place = f"row {new.row}, column {new.column!r}"
        if old and old.bought and not _same(old.value, new.value):
            outdated = not new.bought or any(_same(new.value, value) for value in old.corrected)
            if outdated and (new.source != old.source or new.address in self._in_this_run):
                self.notices.append(f"For {place}, {old.value} from {old.source} stands, not {new.value}.")
                return old
        if new.bought and not _same(other := self._in_this_run.setdefault(new.address, new.value), new.value):
            raise ValueError(f"it has two answers, {other} and {new.value}. Correct one of them")
        if old and _same(old.value, new.value):
            quoted = old.cost == new.cost or any(
                (line.address, line.cost) == (new.address, new.cost) for line in self.account.listed
            )
            if quoted or not new.bought:
                return old
            self.notices.append(f"The cost of {place} is now {new.cost:g}, in place of {old.cost:g}.")
            return replace(old, cost=new.cost)
        if old and old.bought:
            self.notices.append(f"Corrected {place} from {old.value} to {new.value}, at no further cost.")
            new = replace(
                old, value=new.value, source=new.source, corrected=[*old.corrected, old.value or 0.0]
            )
        known = self.table.at[new.row, new.column] if self._has(*new.address) else None
        if new.bought and pd.notna(known) and not _same(known, new.value):
            raise ValueError(f"the list says {new.value} but the table {known}. Correct one of them")
        return new

    def _has(self, row: str, column: str) -> bool:
        return row in self.table.index and column in self.table


def amount_on_form(cell: Cell, listed_at: float, numbers: TypedNumbers) -> float:
    """A price that was typed over counts. One that a spreadsheet made a date or a thousand of does not."""
    number = as_number(cell)
    whole, _, fraction = repr(listed_at).partition(".")
    lost_mark = len(fraction) > 2 and re.sub(r"\D", "", str(cell)).rstrip("0") == whole + fraction
    dated = is_date(cell) or re.fullmatch(r"\d\d?\. ?[^\W\d]+\.?", str(cell))
    if (
        str(cell).casefold() in GAP_MARKS
        or dated
        or lost_mark
        or (number and listed_at in (number.with_point, number.with_comma))
    ):
        return listed_at
    if not number or numbers.read(cell) < 0:
        raise ValueError(f"{cell!r} stands where a cost or a fee should be")
    return numbers.read(cell)


def _same(a: object, b: object) -> bool:
    return spelt(a) == spelt(b)
