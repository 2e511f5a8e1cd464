"""account.json, the stored form of an account. docs/use-your-own-files.md describes it."""

# ruff: noqa: SIM905 (a format's keys read best as one line)

import json
from dataclasses import fields
from operator import itemgetter
from pathlib import Path
from typing import Any

from afa_lib.companion.writing import write_atomically
from afa_lib.your_data.campaign.account import Account, Line, Round, ShoppingList
from afa_lib.your_data.campaign.fingerprints import Fingerprint
from afa_lib.your_data.campaign.old_formats import Stored, upgraded

FILE = "account.json"
COPY = ".account_copy.json"
FORMAT = 4
# The format's keys, in the order of each class's fields. So a field can be renamed, and the format stays.
# A Line is stored as an array: row, column, cost, fee, round, value, again.
KEYS = {
    Account: "campaign file table inputs settings files prices rounds lists ledger".split(),
    Fingerprint: "by_line rows columns".split(),
    Round: "number n_clusters labels confidence digest".split(),
    ShoppingList: "round lines n_entries renamed copies".split(),
}


def save_account(account: Account, folder: Path) -> None:
    content = json.dumps({"format": FORMAT} | _keyed(account), ensure_ascii=False, default=_keyed)
    for name in FILE, COPY:
        write_atomically(folder / name, f"{content}\n".encode())


def load_account(folder: Path) -> Account | None:
    """The folder's account, in whatever format. If it is lost, its copy stands in."""
    path = folder / FILE if (folder / FILE).is_file() else folder / COPY
    if not path.is_file():
        return None
    try:
        stored = json.loads(path.read_bytes())
        if stored["format"] <= FORMAT:
            return _account(upgraded(stored))
    except (ValueError, KeyError, TypeError, AttributeError):
        raise ValueError(
            f"{path} is damaged. Move it away and run again: it comes back from its copy, or from the lists."
        ) from None
    raise ValueError(f"{path} has format {stored['format']}, from a later release. Upgrade afa_lib.")


def _keyed(part: Any) -> Stored:
    values = [getattr(part, field.name) for field in fields(part)]
    return dict(zip(KEYS[type(part)], values, strict=True))


def _built(kind: type, stored: Stored) -> Any:
    return kind(*itemgetter(*KEYS[kind])(stored))


def _account(stored: Stored) -> Account:
    account = _built(Account, stored)
    account.table = _built(Fingerprint, account.table)
    account.rounds = [_built(Round, one) for one in account.rounds]
    account.lists = [_built(ShoppingList, one) for one in account.lists]
    for issued in account.lists:
        issued.lines = list(map(Line._make, issued.lines))
    account.ledger = list(map(Line._make, account.ledger))
    return account
