"""What the lines of a passed list claim: each a cell, a value of its column's type, and a price."""

import math
import re
from collections import defaultdict
from typing import NamedTuple

from afa_lib.your_data.campaign.account import Address, Line, ShoppingList
from afa_lib.your_data.campaign.answers import AnswerColumn, with_answers
from afa_lib.your_data.campaign.forms import Form, Record, refuse_lines
from afa_lib.your_data.campaign.planning import Campaign
from afa_lib.your_data.tables.cells import Cell
from afa_lib.your_data.tables.guess.typed_numbers import TypedNumbers
from afa_lib.your_data.tables.matching import Labels
from afa_lib.your_data.tables.spelling import GAP_MARKS, as_number, is_date


class Claim(NamedTuple):
    line: Line
    source: str  # its file and line number
    quote: Line  # the cell as it was listed
    since: int  # where its cell's history begins in the ledger: a list that asks again asks afresh
    oddity: str  # anything about the value that deserves a second look


def addresses_on(form: Form, issued: ShoppingList, campaign: Campaign) -> dict[int, Address]:
    """Each line's cell, under the column names of its list. It may have left the table since."""
    on_its_list = {line.address for line in issued.lines}
    rows = Labels({*campaign.labels, *(line.row for line in issued.lines)})
    columns = Labels({*campaign.original, *(line.column for line in issued.lines)})
    addresses = {}
    faults = {}
    for n, record in form.records.items():
        its_rows = rows.candidates(record["row"])
        its_columns = columns.candidates(issued.present_name(record["column"]))
        cells = {(str(row), str(column)) for row in its_rows for column in its_columns}
        cells = cells & on_its_list or cells
        if len(cells) == 1:
            addresses[n] = cells.pop()
        elif cells:
            meant = " or ".join(repr(", ".join(cell)) for cell in sorted(cells))
            faults[n] = f"it could mean the cell {meant}. Write its labels in full, as text"
        else:
            what = "column" if its_rows else "row"
            faults[n] = f"the table has no {what} {record[what]!r}. Write it as the table does"
    refuse_lines(faults)
    return addresses


def claims_on(form: Form, issued: ShoppingList, campaign: Campaign) -> list[Claim]:
    """The lines of a filled copy of `issued`. One error names all that cannot be read."""
    account = campaign.account
    addresses = addresses_on(form, issued, campaign)
    typed = defaultdict(list)
    for n, (_, column) in addresses.items():
        typed[column].append(form.records[n]["value"])
    table = with_answers(campaign.tables.with_gaps, account.bought)
    columns = {name: AnswerColumn(name, campaign.tables.with_gaps, table, typed[name]) for name in typed}
    amounts = [record[name] for record in form.records.values() for name in ("cost", "fee_per_row")]
    amounts += [cell for name in typed if columns[name].numeric for cell in typed[name]]
    numbers = TypedNumbers(amounts, form.separator)
    # A cell's line on this list, or else on the latest that has it, or else its entry.
    quotes = {line.address: line for line in [*account.bought, *account.listed, *issued.lines]}
    since = {line.address: issued.n_entries for line in issued.lines}

    claims = []
    faults = {}
    for n, address in addresses.items():
        record = form.records[n]
        quote = quotes.get(address) or campaign.quote(address, issued.round)
        try:
            value, oddity = columns[quote.column].read(record["value"], numbers)
            oddity = oddity and f"{record['value']!r} {oddity}"
            line = _priced(quote._replace(value=value), record, numbers)
            claims.append(Claim(line, f"{form.path.name}, line {n}", quote, since.get(address, 0), oddity))
        except ValueError as error:
            faults[n] = f"{quote.place}: {error}"
    refuse_lines(faults)
    return claims


def _priced(line: Line, record: Record, numbers: TypedNumbers) -> Line:
    cost = _amount(record["cost"], line.cost, numbers)
    if line.bought and cost == math.inf:
        raise ValueError("it has no price. Write what it cost under `cost`")
    fee = _amount(record["fee_per_row"], line.fee, numbers)
    return line._replace(cost=cost if cost < math.inf else 0.0, fee=fee, again=str(record["again"]))


def _amount(cell: Cell, listed_at: float, numbers: TypedNumbers) -> float:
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
