"""What releases stored in formats 2 and 3, converted to today's format."""

import re
from operator import itemgetter
from pathlib import Path
from typing import Any

Stored = dict[str, Any]  # the content of account.json, or of a part of it


def upgraded(stored: Stored) -> Stored:
    if stored["format"] == 2:
        stored = _from_format_2(stored)
    return _from_format_3(stored) if stored["format"] < 4 else stored


def _from_format_2(stored: Stored) -> Stored:
    """It had no name, so the campaign is called after the file with its gaps."""
    tables = stored["tables"]
    settings = stored["terms"]
    bought_for = tables.get("new", tables["table"])
    paths = [
        name for name in ("costs", "payoffs", "new") if re.match(r"/|\\\\|\w:\\", str(settings.get(name)))
    ]
    return stored | {
        "campaign": Path(bought_for["file"]).stem or "example",
        "file": tables["table"]["file"],
        "table": bought_for,
        "files": {name: settings.pop(name) for name in paths},
        "settings": settings,
        "cancelled": [],
    }


def _from_format_3(stored: Stored) -> Stored:
    """It kept one record for each answered cell, with that cell's earlier values and prices inside."""
    former_names = stored["former_names"]
    cancelled = [
        entry for record in sorted(stored["cancelled"], key=itemgetter("round")) for entry in _entries(record)
    ]
    lists = []
    for one in stored["rounds"]:
        withdrawn = [line for line in stored["withdrawn"] if line["round"] == one["number"]]
        n_entries = sum(entry[4] < one["number"] for entry in cancelled)
        for lines in filter(None, [withdrawn, one["lines"]]):
            # A list that has a column under a former name was issued after that name was used anew.
            reused = {line["column"]: line["column"] for line in lines if line["column"] in former_names}
            lists.append(
                {
                    "round": one["number"],
                    "lines": list(map(_cells, lines)),
                    "n_entries": n_entries,
                    "renamed": former_names | reused,
                    "copies": [],
                }
            )
    return stored | {
        "inputs": [],
        "lists": lists,
        "ledger": cancelled + [entry for record in stored["answers"] for entry in _entries(record)],
    }


def _entries(record: Stored) -> list[list[Any]]:
    """All that a cell has ever held, and last what it holds."""
    earlier = [{"value": value} for value in record["corrected"]]
    earlier += [{"cost": cost, "fee": fee} for cost, fee in record.get("corrected_prices", [])]
    earlier += [{"again": typed} for typed in record.get("insisted", [])]
    return [_cells(record | then) for then in [*earlier, {}]]


def _cells(line: Stored) -> list[Any]:
    return [line.get(key, "") for key in ("row", "column", "cost", "fee", "round", "value", "again")]
