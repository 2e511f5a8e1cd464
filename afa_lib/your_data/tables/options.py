"""Typed settings, from the text of a notebook's parameters or from Python's values."""

import math
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, fields
from typing import Any, Self

from afa_lib.companion.parameters import as_list
from afa_lib.your_data.tables.spelling import as_number, folded, is_currency

ALL_COLUMNS = ""  # as a key of `missing`
INFINITE = {"inf", "infinity", "infinite", "∞", "not for sale", "unavailable"}


def setting(parse: Callable[[Any], Any], default: Any = "", **about: bool) -> Any:
    """A field of settings. `parse` gives its typed value, or raises a ValueError that says what it takes."""
    return field(default=default, metadata={"parse": parse, **about})


def text(value: Any) -> str:
    return str(value).strip()


def names(value: Any) -> tuple[str, ...]:
    return tuple(as_list(value))


def pairs(value: Any) -> tuple[tuple[str, str], ...]:
    """The two sides of each item of a dict, a list, or text such as income=1,500,age=2."""
    if isinstance(value, Mapping):
        return tuple((text(name), text(item)) for name, item in value.items())
    written = ",".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
    # A comma before a name parts two items; one between digits belongs to a number.
    pair = r'\s*("[^"]*"|[^,;]+?)\s*=\s*("[^"]*"|[^,;=]+(?:,\d[\d.% ]*(?=[,;]|$))*)\s*(?:[,;]|$)'
    if re.sub(pair, "", written).strip():
        raise ValueError("write name=value, with commas between several")
    return tuple((name.strip('" '), item.strip('" ')) for name, item in re.findall(pair, written))


def number(value: Any) -> float:
    """1,000 is a thousand and 2,5 two and a half. 1.000 is refused, since half the world means a thousand."""
    if isinstance(value, int | float) and not math.isnan(value):
        return float(value)
    if folded(value) in INFINITE:
        return math.inf
    found = as_number(text(value))
    if found is None or (found.unit not in ("", "%") and not is_currency(found.unit)):
        raise ValueError(f"{text(value)!r} is not a number, such as 1500 or 99.5")
    if found.ambiguous and re.search(r"\.\d\d0", text(value)):
        raise ValueError(f"write {found.with_comma:g} or {found.with_point:g}")
    return found.with_comma if math.isnan(found.with_point) else found.with_point


def amount(value: Any) -> float:
    """A sum of money, which may be infinite."""
    if (found := number(value)) < 0:
        raise ValueError("it cannot be negative")
    return found


def finite_amount(value: Any) -> float:
    if (found := amount(value)) == math.inf:
        raise ValueError("it cannot be infinite")
    return found


def whole_number(value: Any) -> int:
    if not (found := finite_amount(value)).is_integer():
        raise ValueError("give a whole number")
    return int(found)


def one_of(*choices: str) -> Callable[[Any], str]:
    def parse(value: Any) -> str:
        if text(value).lower() not in choices:
            raise ValueError("give " + " or ".join(f'"{choice}"' for choice in choices))
        return text(value).lower()

    return parse


def yes_or_no(value: Any) -> bool:
    return one_of("yes", "no")({"true": "yes", "false": "no"}.get(folded(value), value)) == "yes"


def _is_none(value: Any) -> bool:
    return folded(value) in ("none", "false")


def _identifier(value: Any) -> str:
    return "" if _is_none(value) else text(value)


def _long(value: Any) -> tuple[str, ...]:
    if _is_none(value):
        return ()
    if len(set(columns := names(value))) != len(columns) or len(columns) not in (3, 4):
        raise ValueError("it takes the columns of the row, the item and the value, such as user,film,rating")
    return columns


def _line_numbers(value: Any) -> tuple[int, ...]:
    lines: list[int] = []
    for item in names(value):
        if not (span := re.fullmatch(r"(\d{1,8})(?:-(\d{1,8}))?", item)):
            raise ValueError("it takes line numbers, such as 3 or 1-4,17")
        lines += range(int(span[1]), int(span[2] or span[1]) + 1)
    return tuple(lines)


def _marks(value: Any) -> tuple[tuple[str, str], ...]:
    if isinstance(value, Mapping):
        return tuple((str(column), mark) for column, marks in value.items() for mark in names(several(marks)))
    items = (item.rpartition("=") for item in names(value))
    return tuple((column.strip(), mark.strip()) for column, _, mark in items)


def _scales(value: Any) -> tuple[tuple[str, ...], ...]:
    """One scale or several: lists of words, or text such as "low,mid,high; never,often,always"."""
    if isinstance(value, str):
        value = [scale for scale in value.split(";") if scale.strip()]
    elif all(len(several(word)) == 1 for word in several(value)):
        value = [several(value)] if several(value) else []
    scales = tuple(map(names, value))
    if any(len(set(map(folded, scale))) < max(len(scale), 2) for scale in scales):
        raise ValueError("give a scale's words from one end to the other, each once, such as low,mid,high")
    return scales


def several(value: Any) -> list[Any]:
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """How to read a file; `read_table` describes each option. None leaves it to be guessed."""

    sheet: str | None = setting(text, None)
    missing: tuple[tuple[str, str], ...] = setting(_marks, ())  # each a column and a mark
    skip_lines: tuple[int, ...] = setting(_line_numbers, ())
    header: tuple[int, ...] | None = setting(_line_numbers, None)
    identifier: str | None = setting(_identifier, None)  # empty if the rows have none
    ignore: tuple[str, ...] = setting(names, ())
    categorical: tuple[str, ...] = setting(names, ())
    numeric: tuple[str, ...] = setting(names, ())
    order: tuple[tuple[str, ...], ...] = setting(_scales, ())
    decimal: str | None = setting(one_of(".", ","), None)
    encoding: str | None = setting(text, None)
    long: tuple[str, ...] | None = setting(_long, None)  # empty if the file only looks long

    @classmethod
    def parse(cls, given: Mapping[str, Any]) -> Self:
        """The settings that these values stand for. An empty value leaves the default."""
        parsers = {one.name: one.metadata["parse"] for one in fields(cls)}
        values = {}
        for name, value in given.items():
            if name not in parsers:
                raise TypeError(f"There is no setting {name!r}. Choose from {', '.join(parsers)}.")
            try:
                if not is_empty(value):
                    values[name] = parsers[name](value)
            except ValueError as error:
                raise ValueError(f"`{name}` is {value!r}: {error}.") from None
        return cls(**values)


def is_empty(value: Any) -> bool:
    return value is None or (isinstance(value, str) and not value.strip())
