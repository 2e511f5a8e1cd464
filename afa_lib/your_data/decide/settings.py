"""The parameters of segments_that_pay and of `read_history`."""

# ruff: noqa: RUF009 (`setting` makes a field, and no shared default)

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from afa_lib.beyond.segments.evidence import EVIDENCE
from afa_lib.your_data.settings import Settings, is_by_name
from afa_lib.your_data.tables import options
from afa_lib.your_data.tables.options import ReadOptions, setting

Amounts = tuple[tuple[str, float], ...]  # each a name and a sum


def _amounts(value: Any) -> Amounts:
    return tuple((name, options.number(amount)) for name, amount in options.pairs(value))


def _worth(value: Any) -> float | Amounts:
    return _amounts(value) if is_by_name(value) else options.number(value)


def _limits(value: Any) -> tuple[tuple[str, float | int], ...]:
    """A share is a float, and a count of rows an int."""
    return tuple(
        (name, options.finite_amount(most) if most.endswith("%") else options.whole_number(most))
        for name, most in options.pairs(value)
    )


@dataclass(frozen=True, kw_only=True)
class HistorySettings(ReadOptions):
    """Those of `read_history`, which describes them."""

    outcome: str = setting(options.text)
    payoffs: Path | None = setting(Path, None, file=True)
    scale_by: str = setting(options.text)
    payoff_columns: tuple[str, ...] = setting(options.names, ())
    action: str = setting(options.text)
    reward: str = setting(options.text)
    reward_worth: float | Amounts = setting(_worth, 1.0)
    action_costs: Amounts = setting(_amounts, ())
    propensity: str = setting(options.text)
    time: str = setting(options.text)
    known_before: tuple[str, ...] = setting(options.names, ())
    groups: str = setting(options.text)
    seed: int = setting(options.whole_number, 0)


@dataclass(frozen=True, kw_only=True)
class SegmentSettings(Settings, HistorySettings):
    """Those of segments_that_pay."""

    n_clusters: int = setting(options.whole_number, 5)
    method: str = setting(options.one_of("rules", "prototypes", "scores", "auto"), "auto")
    limits: tuple[tuple[str, float | int], ...] = setting(_limits, ())
    action_budget: float | None = setting(options.finite_amount, None)
    evidence: float = setting(options.amount, EVIDENCE)
    usual_action: str = setting(options.text)
    accept_columns: tuple[str, ...] = setting(options.names, ())
