"""The checks that keep an answer with its cell, and a cell from being paid for twice."""

from collections.abc import Hashable, Iterator

from afa_lib.your_data.campaign.account import Account, Line, as_text
from afa_lib.your_data.campaign.booking import ODD
from afa_lib.your_data.campaign.fingerprints import digest, spelt
from afa_lib.your_data.campaign.forms import key_of
from afa_lib.your_data.campaign.planning import Campaign, Remark
from afa_lib.your_data.tables.matching import columns_called, find_column
from afa_lib.your_data.tables.spelling import listed

N_EXAMPLES = 3


def follow_renamed_columns(campaign: Campaign) -> None:
    """A pair that is left in `renamed` from an earlier run is not applied again."""
    account = campaign.account
    if not account.table:
        return
    known = {*account.table.columns, *(entry.column for entry in account.ledger)}
    done = {pair for issued in account.lists for pair in issued.renamed.items()}
    names = {}
    for old, new in campaign.settings.renamed:
        new = find_column(new, campaign.tables.with_gaps.kinds)
        if not columns_called(old, [former for former, present in done if present == new]):
            names[find_column(old, sorted(known))] = new
    if merged := set(names.values()) & (known - set(names)):
        raise ValueError(f"`renamed`: the campaign has the {listed('column', sorted(merged))} already.")
    account.rename(names)
    campaign.notices += [f"The column {old!r} is now called {new!r}." for old, new in names.items()]


def follow_recoded_scales(campaign: Campaign) -> None:
    """Answers such as "1 poor" were once booked as words, and their scale is now read as numbers."""
    columns = campaign.tables.with_gaps.recipe.columns.values()
    codes: dict[Hashable, float] = {
        (how.name, word): code for how in columns for word, code in how.codes.items()
    }
    campaign.account.ledger = [
        entry._replace(value=codes.get((entry.column, entry.value), entry.value))
        for entry in campaign.account.ledger
    ]


def check_table(campaign: Campaign) -> None:
    """Stop unless the rows and columns are those that the campaign remembers."""
    if remembered := campaign.account.table:
        rows = set(remembered.rows)
        paid = [
            line for line in campaign.account.bought if line.row in rows and line.column in remembered.columns
        ]
        differences = remembered.differences(campaign.tables.with_gaps)
        _refuse_unless_accepted([*differences, *_on_lost_cells(paid, campaign)], campaign)


def check_answers(entries: list[Line], campaign: Campaign) -> None:
    """Stop if the table has no gap for one of this run's answers. Of earlier ones, say so."""
    paid = campaign.account.bought
    new = {entry.address for entry in entries}
    _refuse_unless_accepted([*_on_lost_cells([x for x in paid if x.address in new], campaign)], campaign)
    if gone := _without_cell(paid, campaign):
        campaign.notices.append(f"Answers whose cell has left the table: {len(gone):,}. They stay paid for.")
    for line in filter(campaign.in_table, paid):
        known = campaign.table.at[campaign.labels[line.row], line.column]
        if spelt(known) != spelt(line.value):
            text = f"For {line.place}, the list says {as_text(line.value)} but the table {as_text(known)}"
            if line.address in new:
                raise ValueError(f"{text}. Correct one of them. Nothing was booked.")
            campaign.remarks.append(Remark(ODD, f"{text}, and that counts."))


def refuse_paying_twice(campaign: Campaign, others: list[Account], is_settled: bool) -> None:
    """Stop if the list has cells that another campaign has paid for.

    Next month's rows may have the same identifiers. So they pass if their values differ from the other
    campaign's, once the user has `is_settled` that by a name or an earlier round.
    """
    for other in others:
        paid = {key_of(line.row, line.column) for line in other.bought}
        twice = [line for line in campaign.lines if key_of(line.row, line.column) in paid]
        if not twice or not other.table:
            continue
        name = campaign.account.campaign
        text = (
            f"The campaign {name!r} would list {len(twice):,} cells that the campaign {other.campaign!r} has "
            f"paid for, such as {_examples(twice)}. If these are the same rows, set `campaign` to "
            f'"{other.campaign}".'
        )
        if not any(other.table.differences(campaign.tables.with_gaps)):
            raise ValueError(f"{text} To buy them again all the same, move that campaign's folder away.")
        if not is_settled:
            raise ValueError(f'{text} If they are others, set it to "{name}".')


def _without_cell(lines: list[Line], campaign: Campaign) -> list[Line]:
    """A column that is only left out is still there."""
    columns = campaign.tables.with_gaps.kinds
    return [line for line in lines if line.row not in campaign.labels or line.column not in columns]


def _on_lost_cells(paid: list[Line], campaign: Campaign) -> Iterator[str]:
    """A paid answer that has lost its cell would be bought again under another name."""
    if lost := _without_cell(paid, campaign):
        yield f"{len(lost):,} paid answers no longer have their cell, such as {_examples(lost)}."


def _refuse_unless_accepted(differences: list[str], campaign: Campaign) -> None:
    if not differences:
        return
    # The code stands for one table's content, so left in a notebook it lets no later change pass.
    code = "t" + digest(campaign.tables.with_gaps.cells.rename(index=str))[:6]
    if campaign.settings.accept_table != code:
        raise ValueError(
            f"The table is not as the campaign {campaign.account.campaign!r} remembers it. "
            f"{' '.join(differences)}\n"
            "If only letters differ, give the file's `encoding`. "
            'For a column with a new name, set `renamed` to "old=new". If these are other rows, give them a '
            "`campaign` name of their own. If they are the same rows, put their identifiers (or, if they "
            "have none, their lines) back as they were. If every identifier still means the same row and "
            f'the change is meant, set `accept_table` to "{code}". Nothing was booked.'
        )
    campaign.changed.add("table")


def _examples(lines: list[Line]) -> str:
    return "; ".join(line.place for line in lines[:N_EXAMPLES])
