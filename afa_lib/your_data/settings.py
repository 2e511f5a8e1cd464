"""The parameters of the two notebooks, typed and checked once.

A new parameter is a field here and a line in its notebook's first cell. A campaign then remembers it, and the
report lists it.
"""

# ruff: noqa: RUF009 (`setting` makes a field, and no shared default)

import math
from collections.abc import Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from afa_lib.your_data.tables import options
from afa_lib.your_data.tables.matching import columns_called
from afa_lib.your_data.tables.options import ReadOptions, setting
from afa_lib.your_data.tables.price_lists import Costs

RESET = "reset"  # as a parameter's value: forget what the campaign has for it


def is_by_name(value: Any) -> bool:
    return isinstance(value, Mapping | list | tuple) or "=" in str(value)


def _costs(value: Any) -> Costs:
    if isinstance(value, Path):
        return value
    if not is_by_name(value):
        return options.amount(value)
    return tuple((name, options.amount(price)) for name, price in options.pairs(value))


def _files(value: Any) -> tuple[str, ...]:
    return options.names(value) if isinstance(value, list | tuple) else (options.text(value),)


@dataclass(frozen=True, kw_only=True)
class Settings(ReadOptions):
    """What both notebooks take. A campaign remembers all but those for `this_run_only`."""

    table: str = setting(options.text, this_run_only=True)
    campaign: str = setting(options.text, this_run_only=True)
    answers: tuple[str, ...] = setting(_files, (), this_run_only=True)
    renamed: tuple[tuple[str, str], ...] = setting(options.pairs, (), this_run_only=True)
    accept_table: str = setting(options.text, this_run_only=True)
    n_clusters: int = setting(options.whole_number, 0)
    budget: float = setting(options.amount, math.inf)
    costs: Costs | None = setting(_costs, None, file=True)
    row_fee: float = setting(options.finite_amount, 0.0)
    batch_size: int = setting(options.whole_number, 0)
    new: Path | None = setting(Path, None, file=True)
    new_sheet: str | None = setting(options.text, None)
    seed: int = setting(options.whole_number, 0)

    @classmethod
    def chosen_in(cls, notebook: Mapping[str, Any]) -> dict[str, Any]:
        """The values that a notebook's variables give these settings."""
        return {one.name: notebook[one.name] for one in fields(cls)}

    @classmethod
    def marked(cls, mark: str) -> list[str]:
        """The names of the settings that are for `this_run_only`, or that may name a `file`."""
        return [one.name for one in fields(cls) if one.metadata.get(mark)]

    def prices_by_name(self, column: str) -> bool:
        """Whether `costs` names the column, or is a file. That puts on sale the gaps that are held back."""
        if isinstance(self.costs, tuple):
            return bool(columns_called(column, dict(self.costs)))
        return isinstance(self.costs, Path)


@dataclass(frozen=True, kw_only=True)
class ClusterSettings(Settings):
    """Those of what_to_buy."""

    budget: float = setting(options.amount, 100.0)
    costs: Costs | None = setting(_costs, 1.0, file=True)
    describe: tuple[str, ...] = setting(options.names, ())
    segments: str = setting(options.text)
    real_segments: tuple[str, ...] = setting(options.names, ())
    rounds: int = setting(options.whole_number, 3)
    center_rows: bool = setting(options.yes_or_no, False)
    n_runs: int = setting(options.whole_number, 3, this_run_only=True)


def shown(value: Any) -> str:
    """A value as it was given. A file goes by its name: the rest of its path is of no use to a reader."""
    if isinstance(value, Path):
        return value.name
    if isinstance(value, list | tuple):
        return ",".join(map(str, value))
    return f"{value:.12g}" if isinstance(value, float) else str(value)
