"""The ledger's rule.

A line that says what the account holds, or has ever held, for its cell changes nothing. That goes for values
and prices alike, and only "again:" goes back. Any other line is booked, and reported if it corrects
something. Lines that are passed together and disagree stop the run.
"""

from collections.abc import Hashable, Iterator
from typing import NamedTuple

from afa_lib.your_data.campaign.account import CANCELLED, Account, Address, Line, as_text
from afa_lib.your_data.campaign.claims import Claim
from afa_lib.your_data.campaign.planning import Remark

# What a remark can be about. The report counts them; their texts quote values, and stay in the notebook.
CORRECTED = "values corrected"
REPRICED = "costs corrected"
TAKEN_BACK = "answers cancelled"
OUTDATED = "outdated lines passed over"
LEFT_BLANK = "booked lines now blank"
ODD = "answers to look at"


class News(NamedTuple):
    """Which parts of a claim are to be booked."""

    claim: Claim
    value: bool
    price: bool


def book(claims: list[Claim], account: Account) -> list[Remark]:
    """Enter the claims of one run. Each is held against the ledger as it was before, so no order matters."""
    # A cell is bought on the earliest list that answers it. A price without a value can only follow that.
    claims = sorted(claims, key=lambda claim: (claim.line.value is None, claim.line.round))
    news = list(_news(claims, account))
    held = account.held
    _refuse_disagreement(news, held)
    answered = {claim.line.address for claim in claims if claim.line.value is not None}
    remarks: list[Remark] = []
    for claim, is_new_value, is_new_price in news:
        line = claim.line
        before = after = held.get(line.address, claim.quote)
        if is_new_value:  # a paid answer keeps its price and its round
            after = before._replace(value=line.value) if before.bought else line
        if is_new_price:
            after = after._replace(cost=line.cost, fee=line.fee)
        if is_new_value or is_new_price:
            held[line.address] = after._replace(again=line.again)
            account.ledger.append(held[line.address])
        remarks += _on_change(claim, before, after)
        if line.address not in answered and after == before:
            remarks += _on_blank(claim, after)
    return remarks


def _facts(line: Line) -> list[Hashable]:
    """What a line says of its cell."""
    return [
        (line.address, "value", as_text(line.value)),
        (line.address, line.price),
        (line.address, line.again),
    ]


def _news(claims: list[Claim], account: Account) -> Iterator[News]:
    last_held = {fact: n for n, entry in enumerate(account.ledger) for fact in _facts(entry)}
    listed = {(line.address, line.price) for line in account.listed}
    for claim in claims:
        line = claim.line
        value, price, again = (last_held.get(fact, -1) < claim.since for fact in _facts(line))
        # Each "again:" works once, so that an old copy which has it undoes no later correction.
        goes_back = bool(line.again) and again
        is_typed = line.price != claim.quote.price and (line.address, line.price) not in listed
        yield News(claim, line.value is not None and (value or goes_back), (price and is_typed) or goes_back)


def _refuse_disagreement(news: list[News], held: dict[Address, Line]) -> None:
    """An outdated value has no say, nor has a price that is not new."""
    first: dict[tuple[Address, str], tuple[str, Claim]] = {}
    for claim, is_new_value, is_new_price in news:
        line = claim.line
        said = {}
        if is_new_value or (line.answered and _same(line, held[line.address])):
            said["answers"] = as_text(line.value)
        if is_new_price:
            said["costs"] = _money(line)
        for what, text in said.items():
            other_text, other = first.setdefault((line.address, what), (text, claim))
            if other_text != text:
                raise ValueError(
                    f"Nothing was booked: {line.place} has two {what}, {other_text} ({other.source}) and "
                    f"{text} ({claim.source}). Correct one of them, or pass only the list that is right."
                )


def _on_change(claim: Claim, before: Line, after: Line) -> Iterator[Remark]:
    line = claim.line
    if claim.oddity and not (before.answered and _same(before, after)):
        yield Remark(ODD, f"{claim.source}: for {line.place}, {claim.oddity}.")
    if before.answered and after.value == CANCELLED:
        yield Remark(TAKEN_BACK, f"Took back {as_text(before.value)} for {line.place}, with any cost.")
    elif before.answered and not _same(before, after):
        yield Remark(
            CORRECTED, f"Corrected {line.place} from {as_text(before.value)} to {as_text(after.value)}."
        )
    due = before if before.bought else claim.quote
    if after.bought and after.price != due.price:
        yield Remark(REPRICED, f"The cost of {line.place} is now {_money(after)}, in place of {_money(due)}.")
    elif not after.bought and line.value is None and line.price != due.price:
        text = f"{claim.source} has no value, but the cost {_money(line)} in place of {_money(due)}."
        yield Remark(ODD, f"{text} If an answer has slipped there, move it under `value` and mend the cost.")
    if line.value is not None and _stated(line) != _stated(after):
        text = f"For {line.place}, {_stated(after)} stands, not {_stated(line)} from {claim.source}."
        yield Remark(OUTDATED, f"{text} To go back to that, write again: before it.")


def _on_blank(claim: Claim, entry: Line) -> Iterator[Remark]:
    if entry.bought and entry.round == claim.line.round:
        text = f"{claim.source} is blank, but {as_text(entry.value)} is booked for {entry.place}."
        yield Remark(LEFT_BLANK, f"{text} To take that back, write cancel there.")


def _stated(line: Line) -> str:
    return as_text(line.value) + (f" at {_money(line)}" if line.bought else "")


def _same(one: Line, other: Line) -> bool:
    return as_text(one.value) == as_text(other.value)


def _money(line: Line) -> str:
    return f"{line.cost:.12g}" + (f" (fee {line.fee:.12g})" if line.fee else "")
