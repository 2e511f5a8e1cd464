"""The stored formats of earlier releases, each with one converter to today's account.

In format 1 the shopping list was its own account. It holds the lines of all rounds, and on each a memo:
afa1:round:answered:clusters:cost:fee:data. `data` is URL-safe base64: the key of the line's row, the key of
its column, and then some of the table's rows, each as its key and one byte for its cluster.

Format 2 is an account.json without a name, since its table was known by its values.
"""

import base64
import hashlib
import json
import re
from dataclasses import replace
from pathlib import Path, PureWindowsPath
from typing import Any

import pandas as pd

from afa_lib.your_data.campaign.account import Account, Line
from afa_lib.your_data.campaign.answers import AnswerColumn, is_no_answer
from afa_lib.your_data.campaign.fingerprints import spelt
from afa_lib.your_data.campaign.forms import Form, Record, refuse_lines
from afa_lib.your_data.tables.cells import Cell, tidy
from afa_lib.your_data.tables.identifiers import BY_LINE
from afa_lib.your_data.tables.matching import Labels
from afa_lib.your_data.tables.parsing import ParsedTable
from afa_lib.your_data.tables.reading import naming
from afa_lib.your_data.tables.spelling import is_date

KEY_BYTES = 5
MEMO = re.compile(r"afa1:(\d+):(\d+):(\d+):([\d.e+-]+):([\d.e+-]+):([\w-]{14}(?:[\w-]{8})*)")


def file_name(path: str) -> str:
    """The last part of a path, whichever system wrote it."""
    return PureWindowsPath(path).name


def from_format_2(stored: dict[str, Any]) -> dict[str, Any]:
    """The content of account.json as format 3 has it. The campaign is named after the file with its gaps."""
    tables, settings = stored["tables"], dict(stored["terms"])
    bought_for = tables.get("new", tables["table"])
    paths = [
        name for name in ("costs", "payoffs", "new") if re.match(r"/|\\\\|\w:\\", str(settings.get(name)))
    ]
    return {
        "campaign": Path(bought_for["file"]).stem or "example",
        "file": tables["table"]["file"],
        "table": {name: bought_for[name] for name in ("by_line", "rows", "columns")},
        "files": {name: settings.pop(name) for name in paths},
        "settings": settings,
        **{name: stored[name] for name in ("prices", "former_names", "rounds", "withdrawn", "answers")},
        "cancelled": [],
        "departed": [],
    }


def receipts_of_format_2(folder: Path) -> tuple[dict[str, int], list[str]]:
    """The round of each file that was written, and their digests. Each had a hidden receipt of its own."""
    receipts = {path.name[1:].removesuffix(".sha256"): path for path in folder.glob(".*.sha256")}
    rounds = {name: re.match(r"(?:shopping_list|clusters)_(\d+)", name) for name in receipts}
    digests = [path.read_text() for path in receipts.values()]
    return {name: int(found[1]) if found else 0 for name, found in rounds.items()}, digests


def from_format_1(forms: list[Form], account: Account, reading: ParsedTable) -> list[Form]:
    """Enter what the memos know in the account, and return today's forms: one for each round of a list."""
    converted, n_earlier = [], {}
    for form in forms:
        memos = {n: MEMO.fullmatch(str(record.get("memo"))) for n, record in form.records.items()}
        if memo := next(filter(None, memos.values()), None):
            with naming(form.path):
                converted += _by_round(form, memos, int(memo[1]), account, reading)
            n_earlier[int(memo[1])] = int(memo[2])
        else:
            converted.append(form)
    for number, n_then in n_earlier.items():
        earlier = [record for form in converted if form.number < number for record in form.records.values()]
        answered = {(record["row"], record["column"]) for record in earlier if record["value"]}
        answered |= {line.address for line in [*account.answers, *account.cancelled] if line.round < number}
        if len(answered) < n_then:
            raise ValueError(
                f"The list of round {number} was written with {n_then} answers from earlier rounds and now "
                f"has {len(answered)}, so cells would be paid for twice. Put those lines back, or pass the "
                "previous list as well."
            )
    return converted


def _by_round(
    form: Form, memos: dict[int, re.Match[str] | None], last: int, account: Account, reading: ParsedTable
) -> list[Form]:
    table = reading.table
    row_of, rows = _rows_by_key(table), Labels(table.index.astype(str))
    column_of = {_key(name): name for name in table}
    rounds: dict[int, dict[int, Record]] = {last: {}}
    lines, labels, faults, n_clusters, n_recognised = [], {}, {}, 0, 0
    for n, old in form.records.items():
        record, named = dict(old), rows.candidates(old["row"])
        turn = int(old["round"]) if str(old.get("round")).isdecimal() else last
        if memo := memos[n]:
            data = base64.urlsafe_b64decode(memo[6] + "==")
            row_key, column_key = data[:KEY_BYTES], data[KEY_BYTES : 2 * KEY_BYTES]
            n_recognised += row_key in row_of or row_key == _key(old["row"])
            if row_key in row_of and (row_of[row_key] in named or (not named and _garbled(old["row"]))):
                named = [row_of[row_key]]
            elif row_key == _key(old["row"]):  # the row has left the table
                named = [old["row"]]
            if column_key in column_of and old["column"] not in table and _garbled(old["column"]):
                record["column"] = column_of[column_key]
            n_clusters = int(memo[3])
            for i in range(2 * KEY_BYTES, len(data), KEY_BYTES + 1):
                if (row := row_of.get(data[i : i + KEY_BYTES])) is not None:
                    labels[row] = data[i + KEY_BYTES]
        elif old["memo"]:
            faults[n] = "its memo is not as it was written; the line's cells may have slipped"
        if len(named) != 1:
            faults[n] = f"{old['row']!r} names no row of the table, or several"
            continue
        rounds.setdefault(turn, {})[n] = record | {"row": str(named[0])}
        if memo:
            lines.append(Line(str(named[0]), str(record["column"]), float(memo[4]), float(memo[5]), turn))
    if 2 * n_recognised < sum(map(bool, memos.values())):
        raise ValueError(
            "it was written for another table's rows; or for this one without an identifier, before it "
            "changed. Pass the table as it was, with the same options. If a column of running numbers was a "
            "measurement then, name it in `numeric`."
        )
    refuse_lines(faults)
    account.add_to_lists(lines)
    if labels and not account.round(last).labels:
        account.round(last).n_clusters, account.round(last).labels = n_clusters, labels
    _confirm_categories([record for records in rounds.values() for record in records.values()], reading)
    return [replace(form, records=records, number=turn) for turn, records in sorted(rounds.items())]


def _confirm_categories(records: list[Record], reading: ParsedTable) -> None:
    """Format 1 took a new category without new: before it."""
    for name in {str(record["column"]) for record in records}:
        answered = [r for r in records if r["column"] == name and not is_no_answer(r["value"])]
        column = AnswerColumn(name, reading, reading.table, [record["value"] for record in answered])
        for record in answered:
            if not column.numeric and not column.lookup.candidates(record["value"]):
                record["value"] = f"new: {record['value']}"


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
