"""The checks that keep an answer with its cell, and a cell from being paid for twice."""

from afa_lib.your_data.campaign.account import Account, Line, as_text
from afa_lib.your_data.campaign.booking import ODD
from afa_lib.your_data.campaign.fingerprints import N_EXAMPLES, digest, spelt
from afa_lib.your_data.campaign.forms import key_of
from afa_lib.your_data.campaign.planning import Campaign, Remark
from afa_lib.your_data.tables.matching import columns_called, find_column
from afa_lib.your_data.tables.spelling import listed


def follow_table(campaign: Campaign) -> None:
    """Bring the account up to the table's names and scales. Stop unless its rows are the remembered ones."""
    account = campaign.account
    if not account.table:
        return
    account.rename(
        _new_names(campaign, {*account.table.columns, *(entry.column for entry in account.ledger)})
    )
    # Answers such as "1 poor" were once booked as words, and their scale is now read as numbers.
    codes: dict = {how.name: how.codes for how in campaign.reading.recipe.columns.values()}
    account.ledger = [
        entry._replace(value=codes.get(entry.column, {}).get(entry.value, entry.value))
        for entry in account.ledger
    ]
    _refuse_unless_accepted(" ".join(account.table.differences(campaign.reading)), campaign)


def _new_names(campaign: Campaign, known: set[str]) -> dict[str, str]:
    """What `renamed` calls the `known` columns. A pair from an earlier run is passed over."""
    followed = {pair for issued in campaign.account.lists for pair in issued.renamed.items()}
    names = {}
    for old, new in campaign.settings.renamed:
        new = find_column(new, campaign.reading.kinds)
        if not columns_called(old, [former for former, present in followed if present == new]):
            names[find_column(old, sorted(known))] = new
    if merged := set(names.values()) & (known - set(names)):
        raise ValueError(f"`renamed`: the campaign has the {listed('column', sorted(merged))} already.")
    return names


def check_answers(entries: list[Line], campaign: Campaign) -> None:
    """Stop if a paid answer has just lost its row, or if the table contradicts one of the new `entries`."""
    account = campaign.account
    new = {entry.address for entry in entries}
    expected = {row for row, _ in new}.union(account.table.rows if account.table else ())
    # Such a cell would be bought again under another name.
    if lost := [line for line in account.bought if line.row in expected and line.row not in campaign.labels]:
        _refuse_unless_accepted(
            f"Paid answers no longer have their cell, such as {_examples(lost)}.", campaign
        )
    for line in filter(campaign.in_table, account.bought):
        known = campaign.table.at[campaign.cell_of(line)]
        if spelt(known) != spelt(line.value):
            text = f"For {line.place}, the list says {as_text(line.value)} but the table {as_text(known)}"
            if line.address in new:
                raise ValueError(f"{text}. Correct one of them. Nothing was booked.")
            campaign.remarks.append(Remark(ODD, f"{text}, and that counts."))


def refuse_paying_twice(campaign: Campaign, others: list[Account], identity_confirmed: bool) -> None:
    """Stop if the list has cells that another campaign has paid for.

    Next month's rows may have the same identifiers. So they pass if their values differ from the other
    campaign's, and the user has confirmed which campaign is meant, by a name or by an earlier round.
    """
    name = campaign.account.campaign
    for other in others:
        paid = {key_of(line.row, line.column) for line in other.bought}
        twice = [line for line in campaign.lines if key_of(line.row, line.column) in paid]
        if not twice or not other.table:
            continue
        text = (
            f"The campaign {name!r} would list {len(twice):,} cells that the campaign {other.campaign!r} has "
            f"paid for, such as {_examples(twice)}. If these are the same rows, set `campaign` to "
            f'"{other.campaign}".'
        )
        if not any(other.table.differences(campaign.reading)):
            raise ValueError(f"{text} To buy them again all the same, move that campaign's folder away.")
        if not identity_confirmed:
            raise ValueError(f'{text} If they are others, set it to "{name}".')


def _refuse_unless_accepted(differences: str, campaign: Campaign) -> None:
    if not differences:
        return
    # The code stands for one table's content, so left in a notebook it lets no later change pass.
    code = "t" + digest(campaign.reading.cells.rename(index=str))[:6]
    if campaign.settings.accept_table != code:
        raise ValueError(
            f"The table is not as the campaign {campaign.account.campaign!r} remembers it. {differences}\n"
            "If only letters differ, give the file's `encoding`. "
            'For a column with a new name, set `renamed` to "old=new". If these are other rows, give them a '
            "`campaign` name of their own. If they are the same rows, put their identifiers (or, if they "
            "have none, their lines) back as they were. If every identifier still means the same row and "
            f'the change is meant, set `accept_table` to "{code}". Nothing was booked.'
        )
    campaign.changed.add("table")


def _examples(lines: list[Line]) -> str:
    return "; ".join(line.place for line in lines[:N_EXAMPLES])
