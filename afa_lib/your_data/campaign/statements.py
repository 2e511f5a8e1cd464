"""What the lines of a passed list state: each a cell, a value of its column's type, and a price."""

import math
import re
from collections import defaultdict
from dataclasses import dataclass
from itertools import product

from afa_lib.your_data.campaign.account import Address, Line, ShoppingList
from afa_lib.your_data.campaign.answers import NEW, AnswerColumn
from afa_lib.your_data.campaign.forms import PRICES, Form, FormLine, refuse_lines
from afa_lib.your_data.campaign.planning import Campaign
from afa_lib.your_data.tables.cells import Cell
from afa_lib.your_data.tables.guess.typed_numbers import TypedNumbers
from afa_lib.your_data.tables.matching import Labels
from afa_lib.your_data.tables.spelling import GAP_MARKS, as_number, is_date, listed


@dataclass
class Statement:
    """One line of a passed list, as it was read."""

    line: Line
    source: str  # its file and line number
    quote: Line  # the cell as it was listed
    since: int  # where its cell's history begins in the ledger: a list that asks again asks afresh
    oddity: str  # anything about the value that deserves a second look
    is_new_value: bool = False  # by the ledger's rule
    is_new_price: bool = False


def addresses_on(form: Form, issued: ShoppingList, campaign: Campaign) -> dict[int, Address]:
    """Each line's cell, under the column names of its list. It may have left the table since."""
    on_its_list = {line.address for line in issued.lines}
    rows = Labels({*campaign.labels, *(row for row, _ in on_its_list)})
    columns = Labels({*campaign.original, *(column for _, column in on_its_list)})
    addresses = {}
    faults = {}
    for n, record in form.records.items():
        its_rows = rows.candidates(record["row"])
        its_columns = columns.candidates(issued.present_name(record["column"]))
        cells: set = set(product(its_rows, its_columns))
        cells = cells & on_its_list or cells
        if len(cells) == 1:
            addresses[n] = cells.pop()
        elif cells:
            faults[n] = (
                f"it could mean the {listed('cell', sorted(cells))}. Write its labels in full, as text"
            )
        else:
            what = "column" if its_rows else "row"
            faults[n] = f"the table has no {what} {record[what]!r}. Write it as the table does"
    refuse_lines(faults)
    return addresses


def statements_on(form: Form, issued: ShoppingList, campaign: Campaign) -> list[Statement]:
    """The lines of a filled copy of `issued`. One error names all that cannot be read."""
    account = campaign.account
    addresses = addresses_on(form, issued, campaign)
    typed = defaultdict(list)
    for n, (_, column) in addresses.items():
        typed[column].append(form.records[n]["value"])
    table = campaign.with_answers()
    columns = {name: AnswerColumn(name, campaign.reading, table, typed[name]) for name in typed}
    amounts = [record[name] for record in form.records.values() for name in PRICES]
    amounts += [cell for name in typed if columns[name].is_numeric for cell in typed[name]]
    numbers = TypedNumbers(amounts, form.separator)
    # A cell's line on this list, or else on the latest that has it, or else its entry.
    quotes = {line.address: line for line in [*account.bought, *account.listed, *issued.lines]}
    since = {line.address: issued.n_entries for line in issued.lines}

    statements = []
    faults = {}
    # A word with "new:" comes first, so that it confirms the same word on any other line.
    for n, record in sorted(form.records.items(), key=lambda item: not NEW.match(str(item[1]["value"]))):
        quote = quotes.get(addresses[n]) or campaign.quote(addresses[n], issued.round)
        try:
            value, oddity = columns[quote.column].read(record["value"], numbers)
            line = _priced(quote._replace(value=value), record, numbers)
            source = f"{form.path.name}, line {n}"
            oddity = oddity and f"{record['value']!r} {oddity}"
            statements.append(Statement(line, source, quote, since.get(line.address, 0), oddity))
        except ValueError as error:
            faults[n] = f"{quote.place}: {error}"
    refuse_lines(faults)
    return statements


def _priced(line: Line, record: FormLine, numbers: TypedNumbers) -> Line:
    cost = _amount(record["cost"], line.cost, numbers)
    if line.bought and cost == math.inf:
        raise ValueError("it has no price. Write what it cost under `cost`")
    fee = _amount(record["fee_per_row"], line.fee, numbers)
    return line._replace(cost=cost if cost < math.inf else 0.0, fee=fee, again=str(record["again"]))


def _amount(cell: Cell, listed_at: float, numbers: TypedNumbers) -> float:
    """A typed price counts. The listed one stands, even if a spreadsheet has garbled it."""
    text = str(cell)
    whole, _, fraction = repr(listed_at).partition(".")
    if is_date(text) or re.fullmatch(r"\d\d?\. ?[^\W\d]+\.?", text):  # 12. Mrz for 12.3
        if fraction != "0" and {whole, fraction} & set(re.findall(r"[1-9]\d*", text)):
            return listed_at
        raise ValueError(f"the spreadsheet made the date {text!r} of a cost. Format the cell as a number")
    number = as_number(cell)
    is_unchanged = number and listed_at in (number.with_point, number.with_comma)
    digits = re.sub(r"\D(?=\d{3})", "", text).rstrip("0")
    has_lost_its_mark = len(fraction) > 2 and digits == whole + fraction  # 1125 for 1.125
    if is_unchanged or has_lost_its_mark or text.casefold() in GAP_MARKS:
        return listed_at
    if not number or numbers.read(cell) < 0:
        raise ValueError(f"{cell!r} stands where a cost or a fee should be")
    return numbers.read(cell)
