"""Rules as a SELECT. NULL and unseen categories fail every test, and so branch as they do in `Rules`."""

from collections.abc import Hashable, Mapping, Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np

from afa_lib.beyond.segments.rules import Condition, Rules
from afa_lib.preprocessing import Encoder


def sql_tests(
    rules: Rules, encoder: Encoder, held_as_text: Sequence[Hashable], cleaning: Mapping[Hashable, str]
) -> list[str]:
    """Each of the rules' conditions, on the table `t`."""
    if unknown := [name for name in cleaning if name not in encoder.columns]:
        raise ValueError(f"cleaning names {unknown[0]!r}, which is not a column of the fitted table.")
    tests = []
    for condition in rules.conditions:
        name = encoder.columns[condition.column]
        if name in cleaning:
            column = f"({cleaning[name]})"
        elif _in_any_case(encoder).count(str(name).casefold()) > 1:
            raise ValueError(
                f"SQL cannot tell the column {name!r} from one that differs in case. Rename one."
            )
        elif name in held_as_text:
            raise ValueError(
                f"The column {name!r} holds numbers as text, which SQL would compare letter by letter. "
                "Make it numeric, in the database and in the fitted table, or convert it in `cleaning`."
            )
        else:  # without the table's alias, SQLite would take the name of an absent column for a text
            column = f"t.{sql_name(name)}"
        tests.append(_test(condition, name, column, encoder.levels.get(name)))
    return tests


def select(
    paths: np.ndarray,
    tests: list[str],
    actions: Sequence[Any],
    encoder: Encoder,
    table: str | tuple[str, ...],
    segment: str,
    action: str,
) -> str:
    """A table's rows, behind two new columns with these names: the `segment`, and its `action`."""
    for name, parameter in (segment, "segment"), (action, "action"):
        if name.casefold() in _in_any_case(encoder) or segment.casefold() == action.casefold():
            raise ValueError(f'There would be two columns {name!r}. Name the new one: {parameter}="...".')
    if len({isinstance(one, str) for one in actions}) > 1:
        raise ValueError(f"One SQL column cannot hold both text and numbers, as the actions {actions} do.")
    numbers = np.arange(len(actions)).astype(str)
    literals = np.array([sql_value(one, "action") for one in actions])
    source = ".".join(map(sql_name, table if isinstance(table, tuple) else [table]))
    return (
        "SELECT  -- NULL, and a value that no test lists, take the ELSE\n"
        f"  {_case(paths, tests, numbers)} AS {sql_name(segment)},\n"
        f"  {_case(paths, tests, literals)} AS {sql_name(action)},\n"
        f"  t.*\nFROM {source} t"
    )


def _case(paths: np.ndarray, tests: list[str], results: np.ndarray, indent: str = "    ") -> str:
    """The expression that gives each of these segments its result."""
    if len(set(results)) == 1:
        return results[0]
    first = np.flatnonzero(np.ptp(paths, axis=0))[0]
    holds = paths[:, first] > 0
    yes, no = (_case(paths[side], tests, results[side], indent + "  ") for side in (holds, ~holds))
    return f"CASE WHEN {tests[first]}\n{indent}THEN {yes}\n{indent}ELSE {no} END"


def _in_any_case(encoder: Encoder) -> list[str]:
    return [str(name).casefold() for name in encoder.columns]


def _test(condition: Condition, name: Hashable, column: str, levels: list[Any] | None) -> str:
    if levels is not None:
        passing = [level for level, passes in zip(levels, condition.passes(levels), strict=True) if passes]
        listed = ", ".join(sql_value(level, f"category of {name!r}") for level in passing)
        return f"{column} IN ({listed})" if passing else "1 = 0"
    if condition.operator == "known":
        return f"{column} IS NOT NULL"
    return f"{column} {condition.operator} {sql_value(condition.operand, 'cut')}"


def sql_name(name: Hashable) -> str:
    if not isinstance(name, str | Integral) or not str(name) or "\0" in str(name):
        raise ValueError(f"SQL cannot express the name {name!r}. Use plain text.")
    return '"' + str(name).replace('"', '""') + '"'


def sql_value(value: Any, kind: str = "value") -> str:
    if isinstance(value, bool | np.bool_):
        return str(value).upper()
    if isinstance(value, str) and "\0" not in value:
        return "'" + value.replace("'", "''") + "'"
    if isinstance(value, Integral):
        return str(value)
    if isinstance(value, Real) and np.isfinite(float(value)):
        # An exponent makes it a double; as a decimal it could be rounded to a column's single precision.
        text = repr(float(value))
        return text if "e" in text else text.removesuffix(".0") if text.endswith(".0") else f"{text}e0"
    raise ValueError(f"SQL cannot express the {kind} {value!r}. Use text, numbers or true and false.")
