"""The frame of a run: load a campaign, read its table, book the answers, and afterwards save the account."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path, PureWindowsPath
from typing import Any

from afa_lib.your_data.campaign import folders, passed_lists, table_checks
from afa_lib.your_data.campaign.account import Account
from afa_lib.your_data.campaign.fingerprints import Fingerprint, digest
from afa_lib.your_data.campaign.forms import Form, read_form
from afa_lib.your_data.campaign.planning import Campaign, S, Tables
from afa_lib.your_data.campaign.prices import as_stored
from afa_lib.your_data.campaign.results import digest_of, locked
from afa_lib.your_data.campaign.stored import FILE, load_account, save_account
from afa_lib.your_data.settings import RESET, Settings, shown
from afa_lib.your_data.tables.options import is_empty
from afa_lib.your_data.tables.price_lists import read_prices
from afa_lib.your_data.tables.spelling import listed

Given = dict[str, Any]  # parameters, as they were written


@contextmanager
def open_campaign(
    home: Path,
    kind: type[S],
    given: Given,
    read: Callable[[Path, S], Tables],
    default_name: str = "",
) -> Iterator[Campaign[S]]:
    """The campaign, with the answers booked. No other run can enter until the block ends and saves it.

    Parameters
    ----------
    home : the folder of the notebook's first campaign, two levels under the output folder.
    kind, given : the notebook's type of settings, and its parameters. The account supplies the empty ones.
    read : reads the file `table` and any other that the settings name.
    default_name : of the campaign, if `campaign` is empty; or else it is that of the file `table`.
    """
    given = {name: value for name, value in given.items() if not is_empty(value)}
    this_run_only = {name: given.pop(name, None) for name in kind.marked("this_run_only")}
    request = kind.parse(this_run_only)
    out = home.parents[1]
    places = list(dict.fromkeys([Path.cwd(), out.parent, out]))  # where files are looked for
    if not request.table:
        raise ValueError("Give your file as `table`, or clear the other file and column parameters.")
    path = folders.locate(request.table, "table", places)
    given |= {name: _with_file(name, given[name], places) for name in kind.marked("file") if name in given}
    with locked(home):
        accounts = folders.campaigns_beside(home)
        name = request.campaign or _name_for(request, accounts, default_name or path.stem)
        others = [other for other in accounts if not folders.is_same_name(other.campaign, name)]
        folder = folders.folder_of(home, name)
        places.append(folder)
        forms = list(map(read_form, folders.locate_all(request.answers, places)))
        account = _account_for(name, folder, forms, others)
        account.file = path.name

        remembered = _remembered(account, places)
        chosen = {key: value for key, value in (remembered | given).items() if value != RESET}
        settings = kind.parse(chosen | this_run_only)
        with _naming_remembered({key: chosen[key] for key in chosen if key not in given}, places):
            campaign = Campaign(home, folder, account, read(path, settings), settings, chosen)
        identity_confirmed = campaign.has_started or bool(request.campaign)

        _update_account(campaign, remembered, given)
        table_checks.check_answers(passed_lists.book_lists(forms, campaign), campaign)
        campaign.notices += passed_lists.forgotten_lists(places, account, others)

        yield campaign

        table_checks.refuse_paying_twice(campaign, others, identity_confirmed)
        _save(campaign)


def _update_account(campaign: Campaign, remembered: Given, given: Given) -> None:
    """Bring the account up to this run's table, settings and prices."""
    if campaign.has_started and not (campaign.folder / FILE).is_file():
        campaign.notices.append("account.json was missing, and has come back from a copy.")
    table_checks.follow_table(campaign)
    _take_settings(campaign, remembered if campaign.has_started else campaign.chosen)
    _take_inputs(campaign)
    if "costs" in campaign.changed.union(given) or not campaign.has_started:
        costs = campaign.settings.costs
        campaign.account.prices = {} if costs is None else as_stored(read_prices(costs, campaign.reading))


def _save(campaign: Campaign) -> None:
    """The account is saved before any file, so that no list is ever unknown to it."""
    account = campaign.account
    if campaign.has_started:
        listed_rows = {line.row for line in account.listed + account.ledger}
        account.table = Fingerprint.of(campaign.reading, listed_rows)
        save_account(account, campaign.folder)


def _name_for(request: Settings, accounts: list[Account], default: str) -> str:
    """Answers are for the campaign that this table has, whatever that is called."""
    if not request.answers or any(folders.is_same_name(default, account.campaign) for account in accounts):
        return default
    ours = [account.campaign for account in accounts if account.file == Path(request.table).name]
    if len(ours) > 1:
        raise ValueError(
            f"The table has the {listed('campaign', ours)}. Say in `campaign` which is answered."
        )
    return ours[0] if ours else default


def _account_for(name: str, folder: Path, forms: list[Form], others: list[Account]) -> Account:
    """The folder's account, or else its copy beside a list from another output folder, or else a new one."""
    copies = filter(None, (load_account(form.path.parent) for form in forms))
    beside = (copy for copy in copies if folders.is_same_name(copy.campaign, name))
    account = load_account(folder) or next(beside, Account(name))
    account.campaign = name
    if not account.rounds and not forms and any(passed_lists.lists_in(folder)):
        raise ValueError(
            f"{folder} holds lists, but no account. Pass all filled lists as `answers`, the oldest first, "
            "and give the parameters again. Or, to start afresh, move that folder away."
        )
    for form in forms:
        if owner := passed_lists.other_owner(form, account, others):
            raise ValueError(
                f"{form.path.name} is a list of the campaign {owner!r}, and this one is called {name!r}. If "
                f'the table holds that campaign\'s rows, set `campaign` to "{owner}". If it holds others, '
                "leave `answers` empty."
            )
    return account


def _with_file(name: str, value: Any, places: list[Path]) -> Any:
    """The path of the file that a setting names. `costs` may be prices instead."""
    like_prices = "=" in str(value) or not Path(str(value)).suffix[1:].isalpha()
    if value == RESET or (name == "costs" and like_prices and not folders.find(str(value), places)):
        return value
    return folders.locate(value, name, places)


def _remembered(account: Account, places: list[Path]) -> Given:
    """The account's settings. A file that has moved is looked for by its name, whichever system wrote it."""
    remembered = dict(account.settings)
    for name, file in account.files.items():
        found = folders.find(file, places) or folders.find(PureWindowsPath(file).name, places)
        remembered[name] = found[0] if len(found) == 1 else Path(file)
    return remembered


@contextmanager
def _naming_remembered(remembered: Given, places: list[Path]) -> Iterator[None]:
    """A run may fail by a setting that nothing in view shows, or by a remembered file that is gone."""
    try:
        for name, value in remembered.items():
            if isinstance(value, Path) and name != "costs":  # the account holds the prices themselves
                folders.locate(value, name, places)  # or fail
        yield
    except ValueError as error:
        if not remembered:
            raise
        settings = "; ".join(f"`{name}` {shown(value)}" for name, value in remembered.items())
        raise ValueError(
            f'{error}\nThe campaign remembers {settings}. Give a setting anew, or as "reset".'
        ) from None


def _take_settings(campaign: Campaign, before: Given) -> None:
    """Remember the settings in force, and say which have changed."""
    account = campaign.account
    chosen = campaign.chosen
    for name in before | chosen:
        was = shown(before.get(name, "empty"))
        now = shown(chosen.get(name, "empty"))
        if was != now:
            campaign.changed.add(name)
            campaign.notices.append(f"`{name}` is now {now}, in place of {was}.")
    account.files = {name: str(value) for name, value in chosen.items() if isinstance(value, Path)}
    account.settings = {
        name: "inf" if value == math.inf else value  # JSON has no infinity
        for name, value in chosen.items()
        if name not in account.files
    }


def _take_inputs(campaign: Campaign) -> None:
    """Note whether the table has other rows, columns or gaps, or a further file other content."""
    account = campaign.account
    table = campaign.tables.table.table
    gaps = table.count(axis=1).to_frame().assign(width=table.shape[1])
    digests = {
        name: digest_of(file.read_bytes())
        for name, file in campaign.chosen.items()
        if name in account.files and file.is_file()
    }
    digests["table"] = digest(gaps)
    if account.inputs:  # earlier formats kept none
        campaign.changed.update(name for name in digests if digests[name] not in account.inputs)
    account.inputs = sorted(digests.values())
