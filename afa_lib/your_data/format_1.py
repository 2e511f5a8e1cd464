"""The migration of format 1, in which the shopping list was its own account.

Such a list holds the lines of all rounds, and on each a memo: afa1:round:answered:clusters:cost:fee:data.
`data` is URL-safe base64: the key of the line's row, the key of its column, and then some of the table's
rows, each as its key and one byte for its cluster.
"""

import base64
import hashlib
import json
import re
from dataclasses import replace
from typing import NamedTuple

import pandas as pd

from afa_lib.your_data.account import Account, Round
from afa_lib.your_data.booking import amount_on_form
from afa_lib.your_data.fingerprints import digest, spelt
from afa_lib.your_data.forms import Form, refuse_lines
from afa_lib.your_data.tables.cells import Cell, tidy
from afa_lib.your_data.tables.identifiers import BY_LINE
from afa_lib.your_data.tables.matching import Labels
from afa_lib.your_data.tables.reading import naming
from afa_lib.your_data.tables.spelling import TypedNumbers, is_date

KEY_BYTES = 5
MEMO = re.compile(r"afa1:(\d+):(\d+):(\d+):([\d.e+-]+):([\d.e+-]+):([\w-]{14}(?:[\w-]{8})*)")


class Memos(NamedTuple):
    """What the memos of one list say together."""

    round: Round
    n_earlier: int  # the answers that the list was written with


def migrate(form: Form, table: pd.DataFrame) -> tuple[Form, Memos | None]:
    """The list as a form of today, with what its memos knew. A form without memos is returned as it is."""
    if not any(str(record["memo"]).startswith("afa1:") for record in form.records.values()):
        return form, None
    row_of, rows = _rows_by_key(table), Labels(table.index.astype(str))
    column_of = {_key(name): name for name in table}
    numbers = TypedNumbers([record["cost"] for record in form.records.values()], form.separator)
    records, rounds, faults, found = {}, {}, {}, Memos(Round(0), 0)
    n_memos = n_recognised = 0
    for n, old in form.records.items():
        record, named = dict(old), rows.candidates(old["row"])
        if memo := MEMO.fullmatch(str(old["memo"])):
            data = base64.urlsafe_b64decode(memo[6] + "==")
            row_key, column_key, shares = (
                data[:KEY_BYTES],
                data[KEY_BYTES : 2 * KEY_BYTES],
                data[2 * KEY_BYTES :],
            )
            n_memos += 1
            n_recognised += row_key in row_of or row_key == _key(old["row"])
            if row_key in row_of and (row_of[row_key] in named or (not named and _garbled(old["row"]))):
                named = [row_of[row_key]]
            elif row_key == _key(old["row"]):  # the row has left the table
                named = [old["row"]]
            if column_key in column_of and old["column"] not in table and _garbled(old["column"]):
                record["column"] = column_of[column_key]
            for name, written in ("cost", memo[4]), ("fee_per_row", memo[5]):
                record[name] = amount_on_form(old[name], float(written), numbers) or "0"
            found = Memos(replace(found.round, number=int(memo[1]), n_clusters=int(memo[3])), int(memo[2]))
            for i in range(0, len(shares), KEY_BYTES + 1):
                if (row := row_of.get(shares[i : i + KEY_BYTES])) is not None:
                    found.round.labels[row] = shares[i + KEY_BYTES]
        elif old["memo"]:
            faults[n] = ValueError("its memo is not as it was written; the line's cells may have slipped")
        if len(named) != 1:
            faults[n] = ValueError(f"{old['row']!r} names no row of the table, or several")
        else:
            records[n] = record | {"row": str(named[0])}
        if str(old["round"]).isdecimal():
            rounds[n] = int(old["round"])
    with naming(form.path):
        if 2 * n_recognised < n_memos:
            raise ValueError(
                "it was written for another table's rows; or for this one without an identifier, before it "
                "changed. Pass the table as it was, with the same options. If a column of running numbers "
                "was a measurement then, name it in `numeric`."
            )
        refuse_lines(faults)
    return replace(form, records=records, number=found.round.number, vouched=True, rounds=rounds), found


def enter(memos: Memos, account: Account, table: pd.DataFrame) -> None:
    """Once the lists are booked: check that no paid line was deleted, and take over the clusters."""
    number = memos.round.number
    if (n_earlier := sum(line.round < number for line in account.answers)) < memos.n_earlier:
        raise ValueError(
            f"The list of round {number} was written with {memos.n_earlier} answers from earlier rounds and "
            f"now has {n_earlier}, so cells would be paid for twice. Put those lines back, or pass the "
            "previous list as well."
        )
    if memos.round.labels and not (turn := account.round(number)).labels:
        turn.n_clusters, turn.labels = memos.round.n_clusters, memos.round.labels
        turn.digest = digest(account.filled(table, up_to_round=number - 1))


def _key(label: object) -> bytes:
    return hashlib.sha256(tidy(str(label)).encode()).digest()[:KEY_BYTES]


def _rows_by_key(table: pd.DataFrame) -> dict[bytes, str]:
    """A row without an identifier was known by its line and a digest of the whole table."""
    if table.index.name != BY_LINE:
        return {_key(label): str(label) for label in table.index}
    rows = [[line, *sorted(spelt(c) for c in cells if pd.notna(c))] for line, *cells in table.itertuples()]
    whole = hashlib.sha256(json.dumps(rows).encode()).hexdigest()
    return {_key(f"{line} {whole}"): str(line) for line in table.index}


def _garbled(cell: Cell) -> bool:
    """Whether a spreadsheet made this of a label: a date, 1.23E+15, or question marks for letters."""
    return is_date(cell) or bool(re.search(r"\?|\dE\+\d|\d{16}", str(cell), re.IGNORECASE))
