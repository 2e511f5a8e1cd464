"""What the notebooks for a user's own file share: its options, an account of it, and its clusters."""

import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from afa_lib.beyond.profiles import rounded
from afa_lib.companion.writing import markdown_text
from afa_lib.your_data.account import as_words_of
from afa_lib.your_data.tables.cells import read_cells
from afa_lib.your_data.tables.identifiers import BY_LINE
from afa_lib.your_data.tables.layout import find_table, listed
from afa_lib.your_data.tables.matching import Labels
from afa_lib.your_data.tables.reading import ParsedTable, find_column, naming, understand
from afa_lib.your_data.tables.spelling import folded

OPTIONS = (
    *("identifier", "ignore", "categorical", "numeric", "missing"),
    *("sheet", "header", "skip_lines", "decimal", "encoding", "long"),
)
SPELLING = ("decimal", "encoding", "long")  # these apply to a file of new rows too
KINDS = {"categorical": "category", "numeric": "number"}
READ_AS = {
    "number": "number",
    "category": "category",
    "identifier": "identifier",
    "outcome": "outcome: not a feature",
    "payoff": "payoff: not a feature",
    **{kind: f"{kind}: not a feature" for kind in ("action", "reward", "propensity", "group")},
    "ignored": "left out, as asked",
    "label": "left out: names or codes",
    "text": "left out: free text",
    "date": "left out: dates",
}
RESULTS = (["cluster", "confidence"], ["segment", "action"])  # as our files begin, after the identifier


def names(text: Any) -> list[str]:
    """A list from a parameter such as "a,b". A name that holds a comma goes in double quotes."""
    if isinstance(text, list | tuple):
        return [str(item) for item in text]
    items = re.findall(r'\s*"([^"]*)"|([^,]+)', str(text))
    return [name for quoted, plain in items if (name := (quoted or plain).strip())]


def among(terms: dict[str, Any], wanted: Iterable[str]) -> dict[str, Any]:
    return {name: terms[name] for name in wanted if name in terms}


def read(file: str | Path, **options: Any) -> ParsedTable:
    """`read_table` with its options as a notebook gets them. Rows without an identifier go by their line."""
    given = {option: value for option, value in options.items() if value != ""}
    given |= {option: names(given.get(option, "")) for option in ("ignore", "categorical", "numeric")}
    given["skip_lines"] = _line_numbers(given.get("skip_lines", ""), "skip_lines")
    if "header" in given:
        given["header"] = _line_numbers(given["header"], "header")
    if str(given.get("identifier", "")).lower() in ("none", "false"):
        given["identifier"] = False
    if "long" in given:
        given["long"] = str(given["long"]).lower() not in ("none", "false") and names(given["long"])
    marks: dict[str | None, list[str]] = {}
    for item in names(given.pop("missing", "")):
        column, _, mark = item.rpartition("=")
        marks.setdefault(column.strip() or None, []).append(mark)
    reading = (_read_long if given.get("long") else understand)(file, missing=marks, **given)
    first = list(reading.kinds)[1:3]
    if first in RESULTS and first[0] not in map(
        folded, given["ignore"] + given["categorical"] + given["numeric"]
    ):
        raise ValueError(
            f"{Path(file).name} holds an earlier run's {listed('column', first)}, which would shape this "
            f"one. Pass your own table. If this is it, name {first[0]!r} in `categorical` or `ignore`."
        )
    if reading.table.index.name is None:
        reading.table.index = pd.Index(reading.lines, name=BY_LINE)
    return reading


def _read_long(file: str | Path, missing: dict[str | None, list[str]], **given: Any) -> ParsedTable:
    """A long table, with those of the file's further columns that are named as categorical or numeric.

    Such a column, an outcome for instance, must have one value for each row, on any number of its lines.
    """
    with naming(file):
        cells = read_cells(file, given.get("sheet"), given.get("encoding"))
        columns = find_table(cells, given.get("header"), given["skip_lines"]).columns
        keys = [find_column(name, columns) for name in given["long"]]
    further = {folded(name): name for name in columns if name not in keys}
    own: dict[str, Any] = {option: [n for n in given[option] if folded(n) not in further] for option in KINDS}
    marks = {name: values for name, values in missing.items() if folded(name or "") not in further}
    reading = understand(file, missing=marks, **given | own)
    named = {further[folded(n)]: option for option in KINDS for n in given[option] if folded(n) in further}
    for name, option in named.items():
        gaps = [
            m for key, values in missing.items() if not key or folded(key) == folded(name) for m in values
        ]
        alone: dict[str, Any] = {
            "long": [*keys[:2], name],
            "ignore": [],
            "categorical": [],
            "numeric": [],
            option: [name],
        }
        by_item = understand(file, missing=gaps, **given | alone)
        values = by_item.table.stack().dropna().groupby(level=0)
        if len(unclear := (counts := values.nunique()).index[counts > 1].tolist()):
            raise ValueError(
                f"The column {name!r} has several values for {unclear[0]!r}. With `long`, it needs one for "
                f"each {keys[0]!r}. If each line is a row of its own, leave `long` empty."
            )
        reading.table[name], reading.kinds[name], reading.marks[name] = values.first(), KINDS[option], gaps
    if named:
        reading.notices = [notice for notice in reading.notices if "`long` does not name" not in notice]
        if left := [name for name in further.values() if name not in named]:
            reading.notices.append(
                f"Left out the {listed('column', left)}. To use one, name it in `categorical` or `numeric`."
            )
    return reading


def read_like(
    file: str | Path, first: ParsedTable, sheet: Any = "", encoding: str = "", long: Any = "", **spelling: Any
) -> ParsedTable:
    """A second file whose columns and gaps are read as the first file's were. It may lack some columns."""
    with naming(file):
        present = list(find_table(read_cells(file, sheet or None, encoding or None)).columns)
    if long and set(map(folded, names(long))) <= set(map(folded, present)):
        further = [name for name in present if folded(name) not in map(folded, names(long))]
        present = list(read(file, sheet=sheet, encoding=encoding, long=long).kinds)
        present += [name for name in further if folded(name) in map(folded, first.table)]
    else:
        long = "none"
    kinds = {"category": "categorical", "number": "numeric", "identifier": "identifier"}
    option_for = {folded(name): kinds.get(kind) for name, kind in first.kinds.items()}
    chosen: dict[str, Any] = {"categorical": [], "numeric": [], "identifier": [], "ignore": []}
    for name in present:
        chosen[option_for.get(folded(name)) or "ignore"].append(name)
    chosen["identifier"] = next(iter(chosen["identifier"]), "none") if long == "none" else ""
    marks = {folded(name): values for name, values in first.marks.items()}
    chosen["missing"] = [f"{name}={mark}" for name in present for mark in marks.get(folded(name), [])]
    second = read(file, sheet=sheet, encoding=encoding, long=long, **spelling, **chosen)
    table = second.table.rename(columns=lambda name: find_column(name, first.table.columns))
    for name in table.select_dtypes(exclude="number"):  # spelt as in the first file
        levels = Labels(first.table[name].dropna().unique())
        found = {level: levels.candidates(level) for level in table[name].dropna().unique()}
        spelt = {level: same[0] for level, same in found.items() if len(same) == 1}
        table[name] = table[name].astype("str").replace(spelt)
    return replace(second, table=table)


def read_new(file: str | Path, first: ParsedTable, **options: Any) -> ParsedTable:
    """New rows, with all the first table's columns. One that the file lacks is empty, and has no kind."""
    features = first.table.columns
    try:
        new = read_like(file, first, **options)
    except ValueError as error:
        note = (
            "This is the file of new rows: `new_sheet` chooses its sheet, and bad lines must be mended in it."
        )
        raise ValueError(f"{error}\n{note}") from None
    table, notices = new.table.reindex(columns=features), list(new.notices)
    for name in first.table.select_dtypes(exclude="number"):
        table[name] = as_words_of(first.table[name], table[name])
        if unseen := sorted(set(table[name].dropna()) - set(first.table[name])):
            notices.append(
                f"In {name!r}, the first table lacks the {listed('value', unseen)}: taken as gaps."
            )
    kinds = new.kinds | {name: first.kinds[name] for name in new.table}
    return replace(new, table=table, kinds=kinds, notices=notices)


def beside(results: pd.DataFrame, table: pd.DataFrame) -> pd.DataFrame:
    """Each row's results, and then its values."""
    return pd.concat([results, table.rename(columns={name: f"{name} (yours)" for name in results})], axis=1)


def example(table: pd.DataFrame) -> ParsedTable:
    """A table that came from no file."""
    numeric = table.select_dtypes("number").columns
    kinds = {table.index.name or "row": "identifier"}
    kinds |= {name: "number" if name in numeric else "category" for name in table}
    table = table.astype({name: float if name in numeric else "str" for name in table})
    return ParsedTable(table.rename_axis(next(iter(kinds))), kinds, {}, {}, [], ".", [])


def size_of(reading: ParsedTable) -> str:
    """The rows, columns and gaps, in Markdown."""
    table = reading.table
    gaps = int(table.isna().sum().sum())
    known_by = (
        "their line in the file" if table.index.name == BY_LINE else f"*{markdown_text(table.index.name)}*"
    )
    return (
        f"**{len(table):,} rows**, known by {known_by}, and **{table.shape[1]:,} columns** to work with. "
        f"Gaps: {gaps:,} of {table.size:,} cells ({gaps / table.size:.0%})."
    )


def columns_of(reading: ParsedTable) -> pd.DataFrame:
    """How the file was understood, column by column."""
    table, units = reading.table, reading.units
    lines = [
        (
            name,
            READ_AS.get(kind, kind),
            *(_summary(table[name], units.get(name, "")) if name in table else ("", "")),
        )
        for name, kind in reading.kinds.items()
    ]
    return pd.DataFrame(lines, columns=["column", "read as", "gaps", "known values"])


def _line_numbers(text: Any, option: str) -> list[int]:
    spans = [re.fullmatch(r"(\d{1,8})(?:-(\d{1,8}))?", item) for item in names(text)]
    if not all(spans):
        raise ValueError(f"`{option}` takes line numbers, such as 3 or 1-4,17; got {text!r}.")
    return [n for span in spans if span for n in range(int(span[1]), int(span[2] or span[1]) + 1)]


def _summary(column: pd.Series, unit: str) -> tuple[str, str]:
    known = column.dropna()
    gaps = f"{len(column) - len(known):,}"
    if known.empty:
        return gaps, "none"
    if pd.api.types.is_numeric_dtype(known):
        unit = {"": "", "%": " (1 is 100%)"}.get(unit, f" {unit}")
        return gaps, f"{rounded(known.min())} to {rounded(known.max())}{unit}"
    levels = [str(level)[:30] for level in known.value_counts().index]
    return gaps, ", ".join(levels[:4]) + (f" and {len(levels) - 4} more" if levels[4:] else "")
