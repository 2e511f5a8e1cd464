"""Learning curves from the table that a race returns, and the figures that sum them up."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from afa_lib.companion.claims import Estimate, bootstrap_curves
from afa_lib.companion.plots import band

BASELINE = "random"
MEASURE_NAMES = {"F": "Pairwise F", "ARI": "Adjusted Rand index", "NMI": "Normalised mutual information"}


def curves(runs: pd.DataFrame, measure: str = "F") -> dict[str, np.ndarray]:
    """For one data set: each policy's values of a column, as runs × phases. Phase 0 is the start."""
    return {
        str(policy): phases[measure].to_numpy().reshape(phases.run.nunique(), -1)
        for policy, phases in runs.groupby("policy", sort=False)
    }


def percentages(ours: np.ndarray, baseline: np.ndarray) -> np.ndarray:
    """By how much one mean curve exceeds another after each purchase."""
    return 100 * (ours[..., 1:] / baseline[..., 1:] - 1)


def percentage_increase(ours: np.ndarray, baseline: np.ndarray) -> np.ndarray:
    """The paper's summary: the mean over phases of those percentages."""
    return percentages(ours, baseline).mean(axis=-1)


def points_gained(ours: np.ndarray, baseline: np.ndarray) -> np.ndarray:
    """The mean difference in hundredths. It suits ARI and NMI, whose baseline can be zero."""
    return 100 * (ours - baseline)[..., 1:].mean(axis=-1)


def gain(measure: str) -> Callable[[np.ndarray, np.ndarray], np.ndarray]:
    return percentage_increase if measure == "F" else points_gained


def fifth(which: str) -> Callable[[np.ndarray, np.ndarray], np.ndarray]:
    """The percentage increase in the "best", "first" or "last" fifth of the phases."""

    def statistic(ours: np.ndarray, baseline: np.ndarray) -> np.ndarray:
        each = percentages(ours, baseline)
        ordered = {"best": -np.sort(-each), "first": each, "last": each[..., ::-1]}[which]
        return ordered[..., : max(1, round(each.shape[-1] / 5))].mean(axis=-1)

    return statistic


def values_needed(curve: np.ndarray, bought: np.ndarray, target: float) -> np.ndarray:
    """The values bought when a mean curve first reaches `target`; infinite if it never does."""
    return np.where(curve >= target, bought, np.inf).min(axis=-1)


def increases(
    runs: pd.DataFrame, measure: str = "F", statistic: Callable[..., np.ndarray] | None = None
) -> pd.DataFrame:
    """Every policy's gain over Random on every data set, with its paired 95% interval."""
    rows = []
    for dataset, phases in runs.groupby("dataset", sort=False):
        found = curves(phases, measure)
        if BASELINE not in found:
            raise ValueError(f"Gains are measured against {BASELINE!r}: add it to the policies.")
        for policy in (policy for policy in found if policy != BASELINE):
            estimate = bootstrap_curves(statistic or gain(measure), found[policy], found[BASELINE])
            rows.append((dataset, policy, *estimate))
    return pd.DataFrame(rows, columns=["dataset", "policy", "ours", "low", "high"])


def as_grid(table: pd.DataFrame, rows: str | list[str] = "dataset", columns: str = "policy") -> pd.DataFrame:
    """Estimates as text, "value (low to high)", laid out like the paper's table."""
    text = [f"{Estimate(*line):z.1f}" for line in table[["ours", "low", "high"]].to_numpy()]
    return table.assign(text=text).pivot_table("text", rows, columns, "first", sort=False)


def draw_curves(ax: Axes, runs: pd.DataFrame, policies: Sequence[str], measure: str = "F") -> pd.DataFrame:
    """Mean curves of one data set with 95% bands, against the number of values bought."""
    found, bought = curves(runs, measure), curves(runs, "bought")
    numbers = [band(ax, bought[policy][0], found[policy], policy) for policy in policies]
    ax.set(xlabel="Values bought (cells)", ylabel=MEASURE_NAMES[measure])
    return pd.concat(numbers, ignore_index=True).rename(columns={"x": "bought"}).assign(measure=measure)


def at_equal_cost(runs: pd.DataFrame, n_points: int = 60) -> pd.DataFrame:
    """Runs under one price list, read off at the same total costs: the last phase that each had paid for."""
    grid = np.linspace(runs.spent[runs.phase == 0].max(), runs.spent.max(), n_points).round(6)
    steps = []
    for _, phases in runs.groupby(["policy", "run"], sort=False):
        reached = np.searchsorted(phases.spent, grid + 1e-5) - 1
        steps.append(phases.iloc[reached].assign(spent=grid, phase=range(n_points)))
    return pd.concat(steps, ignore_index=True)
