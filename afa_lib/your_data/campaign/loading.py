"""The first half of a run: load the campaign of a name, check that the table is its own, book the answers."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

import pandas as pd

from afa_lib.your_data.campaign import folders, old_formats
from afa_lib.your_data.campaign.account import Account, Line, stored_prices, total
from afa_lib.your_data.campaign.booking import ODD, Booking, Remark
from afa_lib.your_data.campaign.fingerprints import Fingerprint, digest, spelt
from afa_lib.your_data.campaign.forms import Form, read_form
from afa_lib.your_data.campaign.planning import Campaign, Tables
from afa_lib.your_data.campaign.results import Record, locked
from afa_lib.your_data.settings import RESET, Request, Settings, shown
from afa_lib.your_data.tables.cells import read_cells
from afa_lib.your_data.tables.matching import Labels, columns_called, find_column, label_key
from afa_lib.your_data.tables.options import is_empty
from afa_lib.your_data.tables.parsing import ParsedTable
from afa_lib.your_data.tables.price_lists import OTHERS, read_prices
from afa_lib.your_data.tables.spelling import listed

MOST = 0.8  # of a list's lines: the rest may have been added by hand
N_EXAMPLES = 3

S = TypeVar("S", bound=Settings)


@contextmanager
def open_campaign(
    home: Path,
    kind: type[S],
    given: dict[str, Any],
    read: Callable[[Path | None, S], Tables],
    default_name: Callable[[Request], str] = lambda request: Path(request.table).stem,
) -> Iterator[Campaign[S]]:
    """The campaign, with the answers booked. No other run can enter until the block ends and saves it.

    Parameters
    ----------
    home : the folder of the notebook's first campaign, two levels under the output folder.
    kind, given : the notebook's type of settings, and its parameters. The account supplies the empty ones.
    read : reads the file `table` (None for the example) and any other that the settings name.
    default_name : of the campaign, if `campaign` is empty.
    """
    given = {name: value for name, value in given.items() if not is_empty(value)}
    once = {name: given.pop(name) for name in kind.marked("once") if name in given}
    request = Request.parse({name: once.get(name) for name in Request.marked("once")})
    places = list(dict.fromkeys([Path.cwd(), home.parents[2], home.parents[1]]))
    path = folders.locate(request.table, "table", places) if request.table else None
    with locked(home):
        name = request.campaign or default_name(request) or folders.EXAMPLE
        folder = folders.folder_of(home, name)
        forms = [
            read_form(file) for file in folders.locate_all(request.answers, "answers", [*places, folder])
        ]
        account = folders.load_account(folder) or _account_beside(forms, name) or Account(name)
        account.campaign = name
        is_new, before = not account.rounds, _remembered(account, places)
        others = [a for a in folders.campaigns_beside(home) if not folders.is_same_name(a.campaign, name)]
        _refuse_foreign(forms, account, others)

        given |= {
            name: _with_file(name, given[name], places) for name in kind.marked("file") if name in given
        }
        chosen = {name: value for name, value in (before | given).items() if value != RESET}
        settings = kind.parse(chosen | once)
        try:
            tables = read(path, settings)
        except ValueError as error:
            if not (supplied := [f"`{name}` {shown(chosen[name])}" for name in chosen if name not in given]):
                raise
            hint = f"The campaign {name!r} remembers {'; '.join(supplied)}. Give a setting anew, or as"
            raise ValueError(f'{error}\n{hint} "{RESET}".') from None
        account.file = path.name if path else ""
        campaign = Campaign(home, folder, account, tables, settings, chosen)
        campaign.notices += [
            f"`{name}` is now {shown(chosen.get(name, 'empty'))}, in place of {shown(value)}."
            for name, value in before.items()
            if shown(chosen.get(name)) != shown(value)
        ]
        _rename_columns(campaign)
        _check_table(campaign)
        if "costs" in given or is_new:
            _set_prices(campaign, same_setting=given.get("costs") == before.get("costs"))
        _book(campaign, forms)
        _check_table(campaign)  # with the new answers
        _remark_on_strays(campaign)

        yield campaign

        if is_new and not request.campaign:
            _refuse_paying_twice(campaign, others)
        if campaign.exists:  # saved before any file, so that no list is ever unknown to its account
            _save(campaign)


def _save(campaign: Campaign) -> None:
    account, chosen = campaign.account, campaign.chosen
    account.files = {name: str(value) for name, value in chosen.items() if isinstance(value, Path)}
    account.settings = {
        name: shown(value) if value == math.inf else value
        for name, value in chosen.items()
        if name not in account.files
    }
    account.table = Fingerprint.of(
        campaign.original, (line.row for line in [*account.listed, *account.answers])
    )
    account.save(campaign.folder)


def _remembered(account: Account, places: list[Path]) -> dict[str, Any]:
    """The account's settings. A file that is no longer where it was is looked for by its name."""
    remembered = dict(account.settings)
    for name, file in account.files.items():
        found = folders.find(file, places) or folders.find(old_formats.file_name(file), places)
        remembered[name] = found[0] if len(found) == 1 else Path(file)
    return remembered


def _with_file(name: str, value: Any, places: list[Path]) -> Any:
    """The path of the file that a setting names. `costs` may be prices instead."""
    like_prices = "=" in str(value) or not Path(str(value)).suffix[1:].isalpha()
    if value == RESET or (name == "costs" and like_prices and not folders.find(str(value), places)):
        return value
    return folders.locate(value, name, places)


def _account_beside(forms: list[Form], name: str) -> Account | None:
    """A copy of this campaign's account from another output folder, if a list lies there."""
    accounts = filter(None, (folders.load_account(form.path.parent) for form in forms))
    return next((account for account in accounts if folders.is_same_name(account.campaign, name)), None)


def _refuse_foreign(forms: list[Form], account: Account, others: list[Account]) -> None:
    for form in forms:
        ours, beside = form.share_listed_in(account), folders.load_account(form.path.parent)
        owners = [other for other in others if form.share_listed_in(other) > max(MOST, ours)]
        if beside and not folders.is_same_name(beside.campaign, account.campaign):
            owners += [beside] if form.share_listed_in(beside) > MOST else []
        if owners:
            raise ValueError(
                f"{form.path.name} is a list of the campaign {owners[0].campaign!r}, and this one is called "
                f"{account.campaign!r}. If the table holds that campaign's rows, set `campaign` to "
                f'"{owners[0].campaign}". If it holds others, leave `answers` empty.'
            )


def _refuse_paying_twice(campaign: Campaign, others: list[Account]) -> None:
    for other in others:
        paid = {(label_key(line.row), label_key(line.column)) for line in other.bought}
        if twice := [x for x in campaign.lines if (label_key(x.row), label_key(x.column)) in paid]:
            name = campaign.account.campaign
            raise ValueError(
                f"The new campaign {name!r} would list {len(twice):,} cells that the campaign "
                f"{other.campaign!r} has paid for, such as {_examples(twice)}. If these are the same rows, "
                f'set `campaign` to "{other.campaign}". If they are others, set it to "{name}".'
            )


def _rename_columns(campaign: Campaign) -> None:
    """An account that is yet to be rebuilt knows no column, and needs the old names for its lists."""
    account, names = campaign.account, {}
    known = {*(account.table.columns if account.table else ()), *(line.column for line in account.answers)}
    for old, new in campaign.settings.renamed:
        new = find_column(new, campaign.tables.with_gaps.kinds)
        if not columns_called(old, [name for name, now in account.former_names.items() if now == new]):
            names[find_column(old, sorted(known)) if known else old] = new
    if merged := set(names.values()) & (known - set(names)):
        raise ValueError(f"`renamed`: the campaign has the {listed('column', sorted(merged))} already.")
    account.rename(names)
    campaign.notices += [f"The column {old!r} is now called {new!r}." for old, new in names.items()]


def _check_table(campaign: Campaign) -> None:
    """Stop unless the rows and columns are those that the campaign knows, or the user accepts the change.

    A paid answer that has lost its cell would be bought again under another name.
    """
    account, reading = campaign.account, campaign.tables.with_gaps
    differences = list(_differences(account.table, reading)) if account.table else []
    gone = [x for x in account.bought if x.row not in campaign.labels or x.column not in reading.kinds]
    accepted = {line.address for line in account.departed}
    if lost := [line for line in gone if line.address not in accepted]:
        differences.append(
            f"{len(lost):,} paid answers no longer have their cell, such as {_examples(lost)}."
        )
    account.departed = gone
    if not differences:
        return
    # The code stands for one table's content, so left in a notebook it lets no later change pass.
    code = "t" + digest(reading.table.rename(index=str))[:6]
    if campaign.settings.accept_table != code:
        raise ValueError(
            f"The table is not as the campaign {account.campaign!r} remembers it. {' '.join(differences)}\n"
            'For a column with a new name, set `renamed` to "old=new". If these are other rows, give them a '
            "`campaign` name of their own. If they are the same rows, put their identifiers (or, if they "
            "have none, their lines) back as they were. If every identifier still means the same row and "
            f'the change is meant, set `accept_table` to "{code}". Nothing was booked.'
        )


def _differences(remembered: Fingerprint, reading: ParsedTable) -> Iterator[str]:
    present = {*reading.kinds, *reading.table}
    if absent := [name for name in remembered.columns if name not in present]:
        yield f"It lacks the {listed('column', absent)}."
    if not remembered.shares_rows_with(reading.table):
        then, now = remembered.rows[:N_EXAMPLES], reading.table.index[:N_EXAMPLES].astype(str)
        yield f"It began with {listed('row', then)}, and now with {listed('row', now)}."
    else:
        by_row = {change.row: change for change in remembered.disagreements(reading)}
        for row, column, was, cell in list(by_row.values())[:N_EXAMPLES]:
            yield f"Its row {row} had {was} for {column!r}, and now has {cell or 'a gap'}."


def _remark_on_strays(campaign: Campaign) -> None:
    """Name the answers that the table has no gap for."""
    account = campaign.account
    if gone := account.departed:
        campaign.notices.append(f"Answers whose cell has left the table: {len(gone):,}. They stay paid for.")
    for line in filter(campaign.in_table, account.bought):
        known = campaign.original.at[campaign.labels[line.row], line.column]
        if pd.notna(known) and spelt(known) != spelt(line.value):
            text = f"The table has {known} for {_examples([line])}, and that counts; {line.value} was bought."
            campaign.remarks.append(Remark(ODD, text))


def _examples(lines: list[Line]) -> str:
    return "; ".join(f"row {line.row}, column {line.column!r}" for line in lines[:N_EXAMPLES])


def _set_prices(campaign: Campaign, same_setting: bool) -> None:
    account, costs = campaign.account, campaign.settings.costs
    prices = {} if costs is None else stored_prices(read_prices(costs, campaign.tables.with_gaps))
    if account.prices and prices != account.prices and same_setting:
        campaign.notices.append("The prices in `costs` have changed. What was bought keeps its price.")
    account.prices = prices


def _book(campaign: Campaign, passed: list[Form]) -> None:
    """Enter the answers, and settle which round this run is."""
    account, reading, folder = campaign.account, campaign.tables.with_gaps, campaign.folder
    is_lost, found = not account.rounds, []
    if is_lost and Record.of(folder).campaign is not None:
        paths = sorted(folder.glob("shopping_list_*"))
        found = [read_form(path) for path in paths if path.suffix in (".csv", ".xlsx")]
    before = {line.address: line.value for line in account.answers}
    blank = [form.path.name for form in passed if form.records and form.is_blank]
    campaign.notices += [f"{name} holds no answer. If you filled in a copy, pass that." for name in blank]
    for forms in found, passed:  # apart, so that a copy may correct what lies in the folder
        booking = Booking(account, reading, campaign.settings.row_fee)
        rounds = booking.book(old_formats.from_format_1(forms, account, reading))
        campaign.remarks += booking.remarks
    if is_lost and account.rounds:
        _complete_rebuilt(campaign)

    # The same command twice repeats its round; the last list, even an untouched one, opens the next.
    has_news = before != {line.address: line.value for line in account.answers}
    last_lists = {name for name, number in rounds.items() if number == account.last_round}
    if not account.rounds or has_news or last_lists - set(account.rounds[-1].opened_by):
        account.round(account.last_round + 1).opened_by = list(rounds)


def _complete_rebuilt(campaign: Campaign) -> None:
    """Add clusters and settings to an account of lists alone, so that nothing more is bought unasked."""
    account, chosen, table = campaign.account, campaign.chosen, campaign.original
    last = account.rounds[-1]
    campaign.notices.append(
        f"There was no account, so one was made from the lists: {len(account.bought):,} answers, for "
        f"{account.spent:,.2f}."
    )
    if not last.labels:
        with suppress(ValueError, IndexError):  # without them, the clusters are found afresh
            _, *lines = read_cells(campaign.folder / f"clusters_{last.number}.csv").rows.values()
            rows = Labels(table.index)
            last.labels = {str(row): int(line[1]) for line in lines for row in rows.candidates(line[0])[:1]}
            last.n_clusters = max(last.labels.values()) + 1
    if last.labels:
        last.digest = digest(account.filled(table, up_to_round=last.number - 1))

    answered = {line.address for line in account.answers}
    accounted = answered | {line.address for line in last.lines}
    on_lists = {turn.number: {line.address for line in turn.lines} for turn in account.rounds}
    if doubtful := [n for n in range(1, last.number) if n not in on_lists or on_lists[n] - accounted]:
        campaign.notices.append(
            f"Answers seem to be missing for {listed('round', doubtful)}. Pass those filled lists as "
            "`answers` before you buy more, or cells may be paid for twice."
        )
    assumed: dict[str, Any] = {}
    if "row_fee" not in chosen and last.lines and last.lines[0].fee:
        assumed["row_fee"] = last.lines[0].fee
    if "budget" not in chosen:
        still_open = [line for line in last.lines if line.address not in answered]
        assumed["budget"] = account.spent + total(still_open)
        campaign.notices.append(
            "`budget` was not given, so nothing is added to the open lines until you give it."
        )
    if "costs" not in chosen:
        account.prices = {OTHERS: None} | {line.column: line.cost for line in account.listed}
        campaign.notices.append(
            "`costs` was not given: a column has its price on the lists, and any other is not for sale. "
            "Give the options for reading the table again, if you had any."
        )
    campaign.chosen, campaign.settings = chosen | assumed, replace(campaign.settings, **assumed)
