"""Rules written out: as conditions for people, and as SQL."""

from collections import defaultdict
from collections.abc import Container, Hashable, Mapping, Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np

from afa_lib.beyond.segments.rules import Condition, Rules
from afa_lib.preprocessing import Encoder

Step = tuple[Condition, bool]  # a condition on a segment's path, and whether it must hold


def in_words(rules: Rules, encoder: Encoder, codes: np.ndarray, follow_rules: Container[int]) -> list[str]:
    """A condition for each segment, with one clause per column. It is true of any row, gaps included.

    Parameters
    ----------
    codes : the fitted rows, which show the columns that hold only 0 and 1.
    follow_rules : the columns whose gaps the rules place. The expected payoff places the others'.
    """
    flags = (np.isin(codes, (0, 1)) | np.isnan(codes)).all(axis=0)
    texts = []
    for path in rules.paths:
        by_column: dict[int, list[Step]] = defaultdict(list)
        for place in np.flatnonzero(path):
            condition = rules.conditions[place]
            by_column[condition.column].append((condition, path[place] > 0))
        clauses = []
        for column, steps in by_column.items():
            name = encoder.columns[column]
            levels = _levels(encoder, column)
            clause = _between(name, steps, flags[column]) if levels is None else _among(name, levels, steps)
            takes_gaps = not any(holds for _, holds in steps)
            if not clause:
                clause = f"{name} is {'missing' if takes_gaps else 'known'}"
            elif takes_gaps and column in follow_rules:
                clause += " or missing" if levels is None else " or missing or unseen"
                clause = f"({clause})" if len(by_column) > 1 else clause
            clauses.append(clause)
        estimated = (
            "" if all(column in follow_rules for column in by_column) else " (estimated where missing)"
        )
        texts.append((" and ".join(clauses) or "all rows") + estimated)
    return texts


def under_limits(conditions: list[str], scarce: np.ndarray) -> list[str]:
    """Who is in each segment, if some have a `scarce` action. Those beyond the `conditions` take the rest."""
    texts = []
    for segment, is_scarce in enumerate(scarce):
        members = conditions[segment : segment + 1]
        if is_scarce:
            members = [f"{condition}, best first while there is room" for condition in members]
        if np.delete(scarce[: len(conditions)], [segment] * len(members)).any():
            members.append("rows that a limit turns away")
        texts.append(", and ".join(members))
    return texts


def _levels(encoder: Encoder, column: int) -> list[Any] | None:
    name = encoder.columns[column]
    return encoder.categories.get(name, encoder.orders.get(name))


def _passing(condition: Condition, levels: list[Any]) -> np.ndarray:
    return condition._replace(column=0).holds(np.arange(len(levels), dtype=float)[:, None])


def _among(name: Hashable, levels: list[Any], steps: list[Step]) -> str:
    kept = np.all([_passing(condition, levels) == holds for condition, holds in steps], axis=0)
    shown = [repr(level) for level, keep in zip(levels, kept, strict=True) if keep]
    if not shown or kept.all():
        return ""
    return f"{name} = {shown[0]}" if len(shown) == 1 else f"{name} in ({', '.join(shown)})"


def _between(name: Hashable, steps: list[Step], flag: bool) -> str:
    low = -np.inf
    high = np.inf
    for (_, operator, cut), holds in steps:
        if operator == "known":
            high = high if holds else -np.inf
        elif (operator == ">") == holds:
            low = max(low, cut)
        else:
            high = min(high, cut)
    if low >= high or (low, high) == (-np.inf, np.inf):
        return ""
    if flag:
        return f"{name} = {int(high == np.inf)}"
    above, below = (repr(float(cut)).removesuffix(".0") for cut in (low, high))
    if high == np.inf:
        return f"{name} > {above}"
    return f"{name} <= {below}" if low == -np.inf else f"{above} < {name} <= {below}"


def in_sql(
    rules: Rules,
    encoder: Encoder,
    actions: Sequence[Any],
    table: str | tuple[str, ...],
    added: tuple[str, str],
    held_as_text: Sequence[Hashable],
    cleaning: Mapping[Hashable, str],
) -> str:
    """A SELECT of a table's rows with two columns `added`: the segment, and its one of the `actions`.

    NULL and unseen categories fail every test, and so take the same branches as they do in `Rules`.
    """
    names = [str(name).casefold() for name in encoder.columns]
    for name, parameter in zip(added, ("segment", "action"), strict=True):
        if name.casefold() in names or added[0].casefold() == added[1].casefold():
            raise ValueError(f'There would be two columns {name!r}. Name the new one: {parameter}="...".')
    if unknown := [name for name in cleaning if name not in encoder.columns]:
        raise ValueError(f"cleaning names {unknown[0]!r}, which is not a column of the fitted table.")
    tests = []
    for condition in rules.conditions:
        name = encoder.columns[condition.column]
        levels = _levels(encoder, condition.column)
        if name in cleaning:
            tests.append(_test(condition, name, f"({cleaning[name]})", levels))
            continue
        if names.count(str(name).casefold()) > 1:
            raise ValueError(
                f"SQL cannot tell the column {name!r} from one that differs in case. Rename one."
            )
        if name in held_as_text:
            raise ValueError(
                f"The column {name!r} holds numbers as text, which SQL would compare letter by letter. "
                "Make it numeric, in the database and in the fitted table, or convert it in `cleaning`."
            )
        # Without the table's alias, SQLite would take the name of an absent column for a text.
        tests.append(_test(condition, name, f"t.{sql_name(name)}", levels))

    def case(results: list[str], segments: np.ndarray, indent: str = "  ") -> str:
        if len({results[segment] for segment in segments}) == 1:
            return results[segments[0]]
        place = np.flatnonzero(np.ptp(rules.paths[segments], axis=0))[0]
        yes, no = (
            case(results, segments[rules.paths[segments, place] == need], indent + "  ") for need in (1, -1)
        )
        return f"CASE WHEN {tests[place]}\n{indent}  THEN {yes}\n{indent}  ELSE {no} END"

    if len({isinstance(action, str) for action in actions}) > 1:
        raise ValueError(f"One SQL column cannot hold both text and numbers, as the actions {actions} do.")
    segments = np.arange(len(actions))
    columns = [
        case(list(map(str, segments)), segments),
        case([sql_value(a, "action") for a in actions], segments),
    ]
    lines = [f"  {column} AS {sql_name(name)}" for column, name in zip(columns, added, strict=True)]
    source = ".".join(map(sql_name, table if isinstance(table, tuple) else [table]))
    return (
        "SELECT  -- NULL, and a value that no test lists, take the ELSE\n"
        + ",\n".join(lines)
        + f",\n  t.*\nFROM {source} t"
    )


def _test(condition: Condition, name: Hashable, column: str, levels: list[Any] | None) -> str:
    if levels is not None:
        passing = [level for level, passes in zip(levels, _passing(condition, levels), strict=True) if passes]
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
