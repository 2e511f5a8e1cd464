"""Opening a campaign: finding the account of a table, and booking the answers under a lock."""

import math
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import chain, count
from pathlib import Path
from typing import Any

import pandas as pd
from filelock import FileLock, Timeout

from afa_lib.your_data import format_1, forms, recovery
from afa_lib.your_data.account import FILE, Account
from afa_lib.your_data.booking import Booking
from afa_lib.your_data.campaign import Campaign, Tables
from afa_lib.your_data.fingerprints import spelt
from afa_lib.your_data.forms import Form
from afa_lib.your_data.tables.layout import listed
from afa_lib.your_data.tables.matching import Labels
from afa_lib.your_data.tables.price_lists import read_prices
from afa_lib.your_data.terms import RESET, changes, in_force, number, price_grid, stored_prices, supplied

MOST = 0.8  # of a list's lines: the rest may have been added by hand

Read = Callable[[dict[str, Any]], Tables]


@contextmanager
def open_campaign(
    home: Path,
    file: str,
    given: dict[str, Any],
    answers: list[Path],
    read: Read,
    *,
    defaults: dict[str, Any] | None,
) -> Iterator[Campaign]:
    """The campaign of a table, with `answers` booked. No other run can enter until the block ends.

    Parameters
    ----------
    home : the folder of the first table's campaign. Another table gets a folder beside it.
    file : the table's file name; empty for an example.
    given : the notebook's parameters. An empty one is taken from the account.
    answers : filled lists, old or new.
    read : reads the user's files under a set of terms.
    defaults : the terms of a new campaign. None if this run buys nothing, and only needs the folder.
    """
    given = {name: value for name, value in given.items() if value != ""}
    passed = [forms.read_form(path) for path in answers]
    with _locked(home):
        accounts = {path.parent: Account.load(path.parent) for path in _account_files(home, passed)}
        campaign = _find(home, file, accounts, given, passed, read, buying=defaults is not None)
        if defaults is None:
            if not campaign.account.rounds:
                campaign.save()
        else:
            _refuse_foreign(passed, campaign, accounts)
            _book(campaign, given, passed, defaults)
        yield campaign


@contextmanager
def _locked(home: Path) -> Iterator[None]:
    """The system releases this lock when its process ends, so a run that is killed leaves none."""
    home.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(home.with_name(f".{home.name}.lock"))
    try:
        held = lock.acquire(timeout=1)
    except Timeout:
        print("\rWaiting for another run in this output folder.")
        held = lock.acquire()
    with held:
        yield


def _account_files(home: Path, passed: list[Form]) -> list[Path]:
    """Those of this notebook, the latest first, and then any that lies beside a list."""
    ours = sorted(home.parent.glob(f"{home.name}*/{FILE}"), key=lambda path: -path.stat().st_mtime_ns)
    beside = [form.path.parent / FILE for form in passed]
    return ours + [path for path in beside if path.is_file() and not any(map(path.samefile, ours))]


def _find(
    home: Path,
    file: str,
    accounts: dict[Path, Account],
    given: dict[str, Any],
    passed: list[Form],
    read: Read,
    buying: bool,
) -> Campaign:
    """The campaign whose account fits the table, read with that account's terms; or a new one."""
    readings: dict[str, Tables] = {}

    def read_once(terms: dict[str, Any]) -> Tables:
        if repr(terms) not in readings:
            readings[repr(terms)] = read(terms)
        return readings[repr(terms)]

    def fits(account: Account, tables: Tables) -> bool:
        if tables.new and "new" in account.tables and account.rounds:  # its lists belong to those rows
            same = account.tables["new"].fits(tables.new)
            if not same or "new" in given:
                return same
        return account.tables["table"].fits(tables.table) and bool(account.tables["table"].file) == bool(file)

    fresh = in_force({}, given, under_way=False)
    by_claim = sorted(
        accounts, key=lambda f: -sum(form.share_listed_in(accounts[f]) > MOST for form in passed)
    )
    for folder in by_claim:
        account = accounts[folder]
        terms = in_force(account.terms, given, under_way=bool(passed or account.answers)) if buying else fresh
        try:
            tables = read_once(terms)
        except ValueError as error:
            same = account.tables["table"].file == file
            with suppress(ValueError):
                same = same or fits(account, read_once(fresh))
            if same and terms != fresh:
                hint = f'The account supplied {supplied(terms, given)}. Give a term anew, or as "{RESET}".'
                raise ValueError(f"{error}\n{hint}") from None
            continue
        if fits(account, tables):
            campaign = Campaign(folder, file, account, tables, terms)
            if folder.parent != home.parent:
                campaign.folder = _free_folder(home, file, tables)
                campaign.notices.append(
                    "The account was copied from beside the list. Go on with this copy only."
                )
            return campaign
    tables = read_once(fresh)
    campaign = Campaign(_free_folder(home, file, tables), file, Account(), tables, fresh)
    if file and campaign.folder != home:
        campaign.notices.append(
            f"The folder {home.name} belongs to another table, so this one has a campaign and a budget of "
            f"its own, in {campaign.folder.name}."
        )
    return campaign


def _free_folder(home: Path, file: str, tables: Tables) -> Path:
    """The first folder that holds no account, and no list of another table."""
    name = home.name + "-" + (re.sub(r"[^\w-]+", "_", Path(file).stem[:40]) or "example")
    names = chain([home.name] * bool(file), [name], (f"{name}-{n}" for n in count(2)))
    return next(
        folder
        for folder in map(home.with_name, names)
        if not (folder / FILE).exists()
        and all(_suits(form, tables.with_gaps.table) for form in recovery.lists_in(folder))
    )


def _suits(form: Form, table: pd.DataFrame) -> bool:
    """Whether a list without an account can be this table's: it asks for gaps, or agrees with the cells."""
    try:
        form = format_1.migrate(form, table)[0]
    except ValueError:
        return False
    rows, columns, n_suiting = Labels(table.index), Labels(table.columns), 0
    for record in form.records.values():
        cells = [
            table.at[row, name]
            for row in rows.candidates(record["row"])
            for name in columns.candidates(record["column"])
        ]
        n_suiting += any(pd.isna(cell) or Labels([cell]).candidates(record["value"]) for cell in cells)
    return n_suiting >= MOST * len(form.records)


def _refuse_foreign(passed: list[Form], campaign: Campaign, accounts: dict[Path, Account]) -> None:
    for form in passed:
        ours = form.share_listed_in(campaign.account)
        for folder, other in accounts.items():
            theirs, in_folder = form.share_listed_in(other), form.path.parent.samefile(folder)
            if (
                other is not campaign.account
                and theirs > MOST
                and (theirs > ours or (in_folder and theirs == ours))
            ):
                table = other.tables.get("new", other.tables["table"])
                hint = (
                    " That table has no identifier, so it must stay as it was, line for line." * table.by_line
                )
                raise ValueError(
                    f"{form.path.name} is another table's list: it was written for "
                    f"{table.file or 'the example'}, whose rows or values differ from these.{hint} Pass "
                    "that table, or leave `answers` empty."
                )
        if ours < 0.5 and not _suits(format_1.migrate(form, campaign.original)[0], campaign.original):
            raise ValueError(
                f"{form.path.name} does not ask for the gaps of this table. Is it another table's list, or "
                "has a spreadsheet altered the labels under `row`?"
            )


def _book(campaign: Campaign, given: dict[str, Any], passed: list[Form], defaults: dict[str, Any]) -> None:
    """Bring the account up to date with the table, the terms and the answers."""
    account, reading = campaign.account, campaign.tables.with_gaps
    campaign.notices += changes(account.terms, campaign.terms, given) + _follow_columns(
        account, campaign.tables
    )
    found = [] if account.rounds else recovery.lists_in(campaign.folder)
    if not passed and not any(f.number > 1 or any(r["value"] for r in f.records.values()) for f in found):
        found = []  # an untouched first list holds nothing to recover
    lost = not account.rounds and bool(passed or found)
    if not lost:
        unset = {name for name in defaults if given.get(name, "" if account.rounds else RESET) == RESET}
        given = given | {name: defaults[name] for name in unset}
        campaign.terms |= {name: defaults[name] for name in sorted(unset)}
    if "costs" in given:
        prices = (
            stored_prices(read_prices(campaign.terms["costs"], reading)) if "costs" in campaign.terms else {}
        )
        if account.prices and prices != account.prices and account.terms.get("costs") == given["costs"]:
            campaign.notices.append("The prices in `costs` have changed. What was bought keeps its price.")
        account.prices = prices

    before = {line.address: line.value for line in account.answers}
    turns: dict[str, int] = {}  # the round of each list that was passed
    memos = []
    for group in found, passed:  # apart, so that a copy may correct what lies in the folder
        booking = Booking(
            account, reading, price_grid(account.prices or {"*": None}, reading.table), campaign.row_fee
        )
        migrated = [format_1.migrate(form, reading.table) for form in group]
        for form, memo in sorted(migrated, key=lambda pair: (not pair[0].number, pair[0].number)):
            turn = booking.book(form)
            memos += [memo] if memo else []
            turns |= {form.path.name: turn} if group is passed else {}
        campaign.notices += [notice for notice in booking.notices if notice not in campaign.notices]
    for form in passed:
        if form.records and not any(record["value"] for record in form.records.values()):
            campaign.notices.append(f"{form.path.name} holds no answer. If you filled in a copy, pass that.")
    for memo in memos:
        format_1.enter(memo, account, reading.table)
    if lost:
        campaign.notices += recovery.complete(
            account, campaign.terms, campaign.folder, reading.table, bool(memos)
        )

    news = before != {line.address: line.value for line in account.answers}
    last = account.round(account.last_round) if account.rounds else None
    # The same command twice repeats its round; the last list, even an untouched one, opens the next.
    if (
        not last
        or news
        or any(turn == last.number and name not in last.opened_by for name, turn in turns.items())
    ):
        last = account.round(account.last_round + 1)
        last.opened_by = list(turns)
    campaign.round = last.number
    campaign.budget = number(campaign.terms, "budget", math.inf)
    account.terms = campaign.terms
    campaign.notices += _strays(campaign)


def _follow_columns(account: Account, tables: Tables) -> list[str]:
    known = account.tables.get("new" if tables.new else "table")
    if known is None or not account.rounds:
        return []
    names = known.renamed(tables.with_gaps)
    account.rename(names)
    notices = [
        f"The column {old!r} is now called {new!r}, and keeps its answers." for old, new in names.items()
    ]
    bought = {line.column for line in account.answers if line.bought}
    if changed := [name for name in known.changed(tables.with_gaps.table) if name in bought]:
        notices.append(
            f"The table's values have changed in the {listed('column', changed)}, but the answers have not. "
            "If the unit is another now, correct them in their lists, and pass those again."
        )
    return notices


def _strays(campaign: Campaign) -> list[str]:
    """Notices on answers that the table has no gap for."""
    gone, overruled = [], []
    for line in (line for line in campaign.account.answers if line.bought):
        if not campaign.in_table(line):
            gone.append(", ".join(line.address))
        elif spelt(campaign.table.at[campaign.labels[line.row], line.column]) != spelt(line.value):
            overruled.append(", ".join(line.address))
    return [
        f"The table {what} the {listed('cell', cells)}. What was paid still counts."
        for what, cells in [("no longer has", gone), ("now has another value than was bought for", overruled)]
        if cells
    ]
