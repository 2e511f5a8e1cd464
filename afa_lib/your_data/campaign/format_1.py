"""Lists of format 1, which were their own account.

Such a list holds the lines of all rounds, and on each a memo: afa1:round:answered:clusters:cost:fee:data.
`data` is URL-safe base64: the key of the line's row, the key of its column, and then some of the table's
rows, each as its key and one byte for its cluster.
"""

import base64
import hashlib
import json
import re
from collections import defaultdict

import pandas as pd

from afa_lib.your_data.campaign.account import Line, Round, ShoppingList
from afa_lib.your_data.campaign.answers import is_no_answer
from afa_lib.your_data.campaign.fingerprints import spelt
from afa_lib.your_data.campaign.forms import FormLine
from afa_lib.your_data.campaign.planning import Campaign
from afa_lib.your_data.tables.cells import tidy
from afa_lib.your_data.tables.identifiers import BY_LINE
from afa_lib.your_data.tables.matching import Labels

KEY_BYTES = 5
MEMO = re.compile(
    r"afa1:(?P<round>\d+):(?P<answered>\d+):(?P<clusters>\d+):(?P<cost>[\d.e+-]+):(?P<fee>[\d.e+-]+):"
    r"(?P<data>[\w-]{14}(?:[\w-]{8})*)"
)


def memo_of(record: FormLine) -> re.Match[str] | None:
    return MEMO.fullmatch(str(record.get("memo")))


def enter_format_1(records: list[FormLine], campaign: Campaign) -> None:
    """Give an empty account the lists and clusters that these lines' memos know, and mend the lines."""
    row_of = _rows_by_key(campaign.original)
    rows = Labels(campaign.labels)
    renamed = dict(campaign.settings.renamed)
    memos = [(memo, record) for record in records if (memo := memo_of(record))]
    memos.sort(key=lambda pair: int(pair[0]["round"]))
    latest = memos[-1][0]
    last = Round(int(latest["round"]), n_clusters=int(latest["clusters"]))
    lists: dict[int, dict] = defaultdict(dict)  # by round and by cell
    for memo, record in memos:
        data = base64.urlsafe_b64decode(memo["data"] + "==")
        key = data[:KEY_BYTES]
        if key in row_of:
            named = rows.candidates(record["row"])
            if not named or row_of[key] in named:  # a spreadsheet may have altered the label
                record["row"] = row_of[key]
        elif key != _key(record["row"]):  # else its row has only left the table
            raise ValueError(
                f"The list's row {record['row']} was written for another table; or for this one without an "
                "identifier, before it changed. Pass the table as it was, with the same options. If a column "
                "of running numbers was a measurement then, name it in `numeric`."
            )
        for start in range(2 * KEY_BYTES, len(data), KEY_BYTES + 1):
            if row := row_of.get(data[start : start + KEY_BYTES]):
                last.labels[row] = data[start + KEY_BYTES]
        column = str(record["column"])
        number = _round_of(record, last)
        line = Line(
            str(record["row"]), renamed.get(column, column), float(memo["cost"]), float(memo["fee"]), number
        )
        lists[number][line.address] = line

    answered = {(r["row"], r["column"]) for r in records if r["value"] and _round_of(r, last) < last.number}
    if len(answered) < int(latest["answered"]):
        raise ValueError(
            "The list lacks answers from earlier rounds, so cells would be paid for twice. Put those lines "
            "back, or pass the previous list as well."
        )
    campaign.account.rounds = [*map(Round, range(1, last.number)), last]
    campaign.account.lists = [
        ShoppingList(n, list(lists[n].values()), renamed=renamed) for n in sorted(lists)
    ]

    in_words = campaign.original.select_dtypes(exclude="number")
    for record in records:  # a new category needed no confirmation then
        if record["column"] in in_words and not is_no_answer(record["value"]):
            record["value"] = f"new: {record['value']}"


def _round_of(record: FormLine, last: Round) -> int:
    """The supplier's copy of a list had no such column, and only the last round's lines."""
    return int(record.get("round") or last.number)


def _key(label: object) -> bytes:
    return hashlib.sha256(tidy(str(label)).encode()).digest()[:KEY_BYTES]


def _rows_by_key(table: pd.DataFrame) -> dict[bytes, str]:
    """A row without an identifier was known by its line and a digest of the whole table."""
    if table.index.name != BY_LINE:
        return {_key(label): str(label) for label in table.index}
    rows = [[line, *sorted(spelt(c) for c in cells if pd.notna(c))] for line, *cells in table.itertuples()]
    whole = hashlib.sha256(json.dumps(rows).encode()).hexdigest()
    return {_key(f"{line} {whole}"): str(line) for line in table.index}
