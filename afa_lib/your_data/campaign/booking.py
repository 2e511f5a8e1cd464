"""The ledger's rule.

A line that says what the account holds, or has ever held, for its cell changes nothing. That goes for values
and prices alike, and only "again:" goes back. Any other line is booked, and reported if it corrects
something. Lines that are passed together and disagree stop the run.
"""

from collections.abc import Iterator

from afa_lib.your_data.campaign.account import Account, Line, as_text
from afa_lib.your_data.campaign.planning import Remark
from afa_lib.your_data.campaign.statements import Statement

# What a remark can be about. The report counts them; their texts quote values, and stay in the notebook.
CORRECTED = "values corrected"
REPRICED = "costs corrected"
OUTDATED = "outdated lines passed over"
ODD = "answers to look at"


def book(statements: list[Statement], account: Account) -> list[Remark]:
    """Enter the statements of one run. Each is held against the earlier ledger, so no order matters."""
    held = account.held
    _mark_what_is_new(statements, account)
    _refuse_disagreement(statements, held)
    answered = {statement.line.address for statement in statements if statement.line.value is not None}
    remarks: list[Remark] = []
    # A cell is bought on the earliest list that answers it. A price without a value can only follow that.
    for statement in sorted(
        statements, key=lambda statement: (statement.line.value is None, statement.line.round)
    ):
        line = statement.line
        before = after = held.get(line.address, statement.quote)
        if statement.is_new_value:  # a paid answer keeps its price and its round
            after = before._replace(value=line.value) if before.bought else line
        if statement.is_new_price:
            after = after._replace(cost=line.cost, fee=line.fee)
        if statement.is_new_value or statement.is_new_price:
            held[line.address] = after._replace(again=line.again)
            account.ledger.append(held[line.address])
        elif line.address not in answered and before.bought and before.round == line.round:
            text = f"{statement.source} is blank, but {as_text(before.value)} is booked for {line.place}."
            remarks.append(Remark(ODD, f"{text} To take that back, write cancel there."))
        remarks += _on_change(statement, before, after)
    return remarks


def _facts(line: Line) -> list[tuple]:
    """What a line says of its cell: a value, a price, and any "again:"."""
    return [
        (line.address, "value", as_text(line.value)),
        (line.address, line.price),
        (line.address, line.again),
    ]


def _mark_what_is_new(statements: list[Statement], account: Account) -> None:
    last_held = {fact: n for n, entry in enumerate(account.ledger) for fact in _facts(entry)}
    listed = {(line.address, line.price) for line in account.listed}
    for statement in statements:
        line = statement.line
        value, price, again = (last_held.get(fact, -1) < statement.since for fact in _facts(line))
        # Each "again:" works once, so that an old copy which has it undoes no later correction.
        goes_back = again and line.again != ""
        statement.is_new_value = line.value is not None and (value or goes_back)
        is_typed = line.price != statement.quote.price and (line.address, line.price) not in listed
        statement.is_new_price = (price and is_typed) or goes_back


def _refuse_disagreement(statements: list[Statement], held: dict) -> None:
    """An outdated value has no say, nor has a price that is not new."""
    first: dict = {}  # by cell and subject: what was said, and where
    for statement in statements:
        line = statement.line
        said = {}
        if statement.is_new_value or (line.answered and _same(line, held[line.address])):
            said["answers"] = as_text(line.value)
        if statement.is_new_price:
            said["costs"] = _money(line)
        for subject, text in said.items():
            other_text, other_source = first.setdefault((line.address, subject), (text, statement.source))
            if other_text != text:
                raise ValueError(
                    f"Nothing was booked: {line.place} has two {subject}, {other_text} ({other_source}) and "
                    f"{text} ({statement.source}). Correct one of them, or pass only the list that is right."
                )


def _on_change(statement: Statement, before: Line, after: Line) -> Iterator[Remark]:
    line = statement.line
    due = before if before.bought else statement.quote
    is_unchanged = before.answered and _same(before, after)
    if statement.oddity and not is_unchanged:
        yield Remark(ODD, f"{statement.source}: for {line.place}, {statement.oddity}.")
    if before.answered and not is_unchanged:
        yield Remark(CORRECTED, f"Corrected {line.place} from {_stated(before)} to {_stated(after)}.")
    elif after.bought and after.price != due.price:
        yield Remark(REPRICED, f"The cost of {line.place} is now {_money(after)}, in place of {_money(due)}.")
    if line.value is None and not after.bought and line.price != due.price:
        text = f"{statement.source} has no value, but the cost {_money(line)} in place of {_money(due)}."
        yield Remark(ODD, f"{text} If an answer has slipped there, move it under `value` and mend the cost.")
    if line.value is not None and _stated(line) != _stated(after):
        text = f"For {line.place}, {_stated(after)} stands, not {_stated(line)} from {statement.source}."
        yield Remark(OUTDATED, f"{text} To go back to that, write again: before it.")


def _stated(line: Line) -> str:
    return as_text(line.value) + (f" at {_money(line)}" if line.bought else "")


def _same(one: Line, other: Line) -> bool:
    return as_text(one.value) == as_text(other.value)


def _money(line: Line) -> str:
    return f"{line.cost:.12g}" + (f" (fee {line.fee:.12g})" if line.fee else "")
