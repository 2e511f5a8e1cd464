"""The lists that are passed as `answers`: whose they are, booking them, and whether they end the round."""

import math
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from afa_lib.your_data.campaign.account import Account, Line, Round, ShoppingList
from afa_lib.your_data.campaign.answers import is_no_answer
from afa_lib.your_data.campaign.booking import book
from afa_lib.your_data.campaign.folders import is_same_name
from afa_lib.your_data.campaign.format_1 import enter_format_1, memo_of
from afa_lib.your_data.campaign.forms import Form, keys_of, read_form
from afa_lib.your_data.campaign.planning import Campaign
from afa_lib.your_data.campaign.statements import addresses_on, statements_on
from afa_lib.your_data.campaign.stored import load_account
from afa_lib.your_data.tables.reading import naming

MOST = 0.8  # of a list's lines: the rest may have been added by hand


def other_owner(form: Form, account: Account, others: list[Account]) -> str | None:
    """Another campaign that issued this list: one whose folder it lies in, or that it fits better."""
    beside = load_account(form.path.parent)
    if beside and not is_same_name(beside.campaign, account.campaign) and form.share_in(beside) > MOST:
        return beside.campaign
    to_beat = max(MOST, form.share_in(account))
    return next((other.campaign for other in others if form.share_in(other) > to_beat), None)


def book_lists(forms: list[Form], campaign: Campaign) -> list[Line]:
    """Book the forms, and return the new entries. A round ends by a new answer, and never by a correction."""
    account = campaign.account
    is_rebuilt = not account.rounds
    if is_rebuilt and forms:
        _enter_lists(forms, campaign)
    statements = []
    for form in forms:
        issued = form.matching_list(account)
        with naming(form.path):
            statements += statements_on(form, issued, campaign)
        if not any(record["value"] for record in form.records.values()):
            campaign.notices.append(f"{form.path.name} holds no answer. If you filled in a copy, pass that.")
        elif form.digest not in issued.copies:
            issued.copies.append(form.digest)

    before = account.held
    n_entries = len(account.ledger)
    campaign.remarks += book(statements, account)
    entries = account.ledger[n_entries:]
    # The last list of a rebuilt account was written with the answers to the earlier ones.
    news = [entry for entry in entries if not is_rebuilt or entry.round == campaign.round]
    if news:
        campaign.changed.add("answers")
    if not account.rounds or any(_is_new_answer(entry, before.get(entry.address)) for entry in news):
        account.rounds.append(Round(campaign.round + 1))
    return entries


def _is_new_answer(entry: Line, before: Line | None) -> bool:
    """A cell's first answer is new, and so is a value in place of "unavailable". A correction is not."""
    if before and before.answered:
        return entry.bought and not before.bought
    return entry.answered


def _enter_lists(forms: list[Form], campaign: Campaign) -> None:
    """Without an account, each form is the list of a round, in the order in which they were passed."""
    account = campaign.account
    if not {"budget", "costs"} & set(campaign.chosen):
        raise ValueError(
            f"The campaign {account.campaign!r} has no account, and a list holds no parameters. To make the "
            "account from the lists, give `budget`, `costs` and your other parameters again."
        )
    campaign.notices.append(
        "There was no account, so one was made from the lists. Check the sum that was spent. If a filled "
        "list is missing, pass it before you buy more."
    )
    if old := [form for form in forms if any(map(memo_of, form.records.values()))]:
        enter_format_1([record for form in old for record in form.records.values()], campaign)
    for form in (form for form in forms if form not in old):
        issued = ShoppingList(campaign.round + 1, [], renamed=dict(campaign.settings.renamed))
        with naming(form.path):
            cells = dict.fromkeys(addresses_on(form, issued, campaign).values())
        quotes = [campaign.quote(cell, issued.round) for cell in cells]
        issued.lines = [quote for quote in quotes if quote.cost < math.inf]
        account.lists.append(issued)
        account.rounds.append(Round(issued.round))


def lists_in(folder: Path) -> Iterator[Form]:
    """The files there that are called and look like a list, and have lines."""
    for path in sorted(folder.glob("shopping_list*")):
        with suppress(ValueError, OSError):
            if (form := read_form(path)).records:
                yield form


def forgotten_lists(folders: list[Path], account: Account, others: list[Account]) -> Iterator[str]:
    """A notice for each list that lies there with answers that were never passed."""
    booked = keys_of([entry for entry in account.ledger if entry.value is not None])
    for form in (form for folder in folders for form in lists_in(folder)):
        if form.share_in(account) > MOST and not other_owner(form, account, others):
            cells = zip(form.keys(form.matching_list(account)), form.records.values(), strict=True)
            if any(key not in booked and not is_no_answer(record["value"]) for key, record in cells):
                yield (
                    f"{form.path.name}, in the folder {form.path.parent.name}, holds answers that are not "
                    "booked. Pass it as `answers` before you send out another list."
                )
