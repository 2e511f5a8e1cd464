"""Rebuilding a lost account from the lists and the files of clusters."""

import math
from contextlib import suppress
from pathlib import Path
from typing import Any

import pandas as pd

from afa_lib.your_data.account import Account, total
from afa_lib.your_data.fingerprints import digest
from afa_lib.your_data.forms import Form, read_form
from afa_lib.your_data.tables.cells import read_cells
from afa_lib.your_data.tables.layout import listed
from afa_lib.your_data.tables.matching import Labels
from afa_lib.your_data.terms import OTHERS


def lists_in(folder: Path) -> list[Form]:
    return [
        read_form(path) for path in sorted(folder.glob("shopping_list_*")) if path.suffix in (".csv", ".xlsx")
    ]


def complete(
    account: Account, terms: dict[str, Any], folder: Path, table: pd.DataFrame, migrated: bool
) -> list[str]:
    """Add the clusters and the terms to an account that holds only the lists, and say what is uncertain.

    A term that is not given is taken so that nothing is bought that the lists do not vouch for.
    """
    n_bought, last = sum(line.bought for line in account.answers), account.round(max(account.last_round, 1))
    opening = (
        "The list has format 1, so an account was made"
        if migrated
        else "The account was not found, so it was rebuilt"
    )
    notices = [f"{opening} from the lists: {n_bought:,} answers, for {account.spent:,.2f}."]
    if not last.labels:
        with suppress(ValueError, IndexError):  # without them, the clusters are found afresh
            last.labels = _clusters_in(folder / f"clusters_{last.number}.csv", table)
            last.n_clusters = max(last.labels.values()) + 1
            last.digest = digest(account.filled(table, up_to_round=last.number - 1))

    accounted = {line.address for line in [*account.answers, *last.lines]}
    on_lists = {turn.number: {line.address for line in turn.lines} for turn in account.rounds}
    doubtful = [n for n in range(1, last.number) if n not in on_lists or on_lists[n] - accounted]
    if doubtful and not migrated:
        notices.append(
            f"Answers seem to be missing for {listed('round', doubtful)}. Pass those filled lists as "
            "`answers` before you buy more, or cells may be paid for twice."
        )
    if "row_fee" not in terms and last.lines and last.lines[0].fee:
        terms["row_fee"] = last.lines[0].fee
    if "costs" not in terms:
        account.prices = {OTHERS: None} | {line.column: line.cost for line in account.listed}
        notices.append(
            "`costs` was not given: a column has its price on the lists, and any other is not for sale. The "
            "options for reading the table are not on the lists either, so give them again if you had any."
        )
    if "budget" not in terms:
        answered = {line.address for line in account.answers}
        waiting = total(line for line in last.lines if line.address not in answered)
        terms["budget"] = math.fsum([account.spent, waiting])
        notices.append("`budget` was not given, so nothing is added to the open lines until you give it.")
    return notices


def _clusters_in(path: Path, table: pd.DataFrame) -> dict[str, int]:
    _, *lines = read_cells(path).rows.values()
    rows = Labels(table.index)
    return {str(found[0]): int(line[1]) for line in lines if len(found := rows.candidates(line[0])) == 1}
