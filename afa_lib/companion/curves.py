"""Learning curves from the table that a race returns, and the figures that sum them up."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from afa_lib.companion.intervals import Estimate, interval
from afa_lib.companion.plots import band

BASELINE = "random"
MEASURE_NAMES = {"F": "Pairwise F", "ARI": "Adjusted Rand index", "NMI": "Normalised mutual information"}

Statistic = Callable[[np.ndarray, np.ndarray], np.ndarray]  # of a mean curve and Random's


def at_equal_cost(
    runs: pd.DataFrame, measure: str = "F", n_steps: int = 60
) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """For one data set: some sums of money, and each policy's measure after spending them, as runs × sums.

    Where every run spends alike, as at equal prices, the sums are those of the phases. Otherwise they are
    evenly spaced, and a run is read off at the last phase that it had paid for. The first sum is 0: the
    starting cells cost the same for all policies of a run, and are left out.

    Examples
    --------
    >>> runs = pd.DataFrame({"policy": "eu", "run": 0, "spent": [10, 15, 20], "F": [0.4, 0.6, 0.7]})
    >>> at_equal_cost(runs)
    (array([ 0,  5, 10]), {'eu': array([[0.4, 0.6, 0.7]])})
    """
    paid = {}  # for each policy and run, the money spent by the end of each phase
    scores = {}
    for policy, phases in runs.groupby("policy", sort=False):
        starts = np.flatnonzero(np.diff(phases.run)) + 1
        paid[policy] = [spent - spent[0] for spent in np.split(phases.spent.to_numpy(), starts)]
        scores[policy] = np.split(phases[measure].to_numpy(), starts)
    first, *others = (sums for each_run in paid.values() for sums in each_run)
    if all(np.array_equal(first, sums) for sums in others):
        return first, {str(policy): np.array(each_run) for policy, each_run in scores.items()}

    steps = np.linspace(0, max(sums[-1] for sums in [first, *others]), n_steps + 1)
    found = {}
    for policy in scores:
        # The starting point stays before any purchase, even if the first cells are free.
        last_paid = [np.append(0, np.searchsorted(sums, steps[1:] * (1 + 1e-9)) - 1) for sums in paid[policy]]
        read_off = [run[last] for run, last in zip(scores[policy], last_paid, strict=True)]
        found[str(policy)] = np.array(read_off)
    return steps, found


def curves(runs: pd.DataFrame, measure: str = "F") -> dict[str, np.ndarray]:
    """For one data set: each policy's values of a column `at_equal_cost`, as runs × sums."""
    return at_equal_cost(runs, measure)[1]


def percentages(ours: np.ndarray, baseline: np.ndarray) -> np.ndarray:
    """By how much one mean curve exceeds another after each purchase."""
    return 100 * (ours[..., 1:] / baseline[..., 1:] - 1)


def percentage_increase(ours: np.ndarray, baseline: np.ndarray) -> np.ndarray:
    """The paper's summary: the mean over phases of those percentages."""
    return percentages(ours, baseline).mean(axis=-1)


def points_gained(ours: np.ndarray, baseline: np.ndarray) -> np.ndarray:
    """The mean difference in hundredths. It suits ARI and NMI, whose baseline can be zero."""
    return 100 * (ours - baseline)[..., 1:].mean(axis=-1)


def gain(measure: str) -> Statistic:
    """How a measure's curve is compared with Random's: F as in the paper, the others in hundredths."""
    return percentage_increase if measure == "F" else points_gained


def fifth(which: str) -> Statistic:
    """The percentage increase in the "best", "first" or "last" fifth of the phases."""

    def statistic(ours: np.ndarray, baseline: np.ndarray) -> np.ndarray:
        each = percentages(ours, baseline)
        ordered = {"best": -np.sort(-each), "first": each, "last": each[..., ::-1]}[which]
        return ordered[..., : max(1, round(each.shape[-1] / 5))].mean(axis=-1)

    return statistic


def by_dataset(runs: pd.DataFrame, measure: str = "F") -> dict[str, dict[str, np.ndarray]]:
    """The `curves` of each data set of a race."""
    if BASELINE not in runs.policy.unique():
        raise ValueError(f"Gains are measured against {BASELINE!r}: add it to the policies.")
    return {str(name): curves(phases, measure) for name, phases in runs.groupby("dataset", sort=False)}


def lead(
    found: dict[str, np.ndarray], policy: str, *rivals: str, statistic: Statistic = percentage_increase
) -> Estimate:
    """How far a policy's gain over Random is above the best of its rivals', with the paired 95% interval.

    Parameters
    ----------
    found : the `curves` of one data set.
    policy, rivals : names in `found`. Against Random alone, the lead is the policy's gain.
    statistic : the gain of one mean curve over Random's.
    """

    def difference(baseline: np.ndarray, ours: np.ndarray, *others: np.ndarray) -> np.ndarray:
        return statistic(ours, baseline) - np.max([statistic(other, baseline) for other in others], axis=0)

    return interval(*(found[name] for name in (BASELINE, policy, *rivals)), statistic=difference)


def increases(runs: pd.DataFrame, measure: str = "F", statistic: Statistic | None = None) -> pd.DataFrame:
    """Every policy's gain over Random on every data set, at equal cost, with its paired 95% interval.

    Examples
    --------
    A policy that reaches an F of 0.6 where Random reaches 0.5 gains 20%.

    >>> runs = pd.DataFrame({"policy": ["random", "random", "eu", "eu"], "F": [0.4, 0.5, 0.4, 0.6]})
    >>> runs = runs.assign(dataset="iris", run=0, spent=[0, 5, 0, 5])
    >>> increases(runs).ours.round().tolist()
    [20.0]
    """
    rows = [
        (dataset, policy, *interval(curve, found[BASELINE], statistic=statistic or gain(measure)))
        for dataset, found in by_dataset(runs, measure).items()
        for policy, curve in found.items()
        if policy != BASELINE
    ]
    return pd.DataFrame(rows, columns=["dataset", "policy", "ours", "low", "high"])


def versus(runs: pd.DataFrame, rival: str = "eu") -> pd.DataFrame:
    """A verdict on every other policy of a race against `rival`, on each data set.

    A policy is "ahead" if its paired 95% intervals are above zero by both F and ARI, and "behind" if both
    are below. One measure is not enough, because F also rises when clusters merge.

    Parameters
    ----------
    runs : what `race` returned. Random and `rival` must have taken part.
    rival : the name of the policy to beat.

    Examples
    --------
    >>> ends = {"random": 0.5, "eu": 0.6, "mine": 0.7}
    >>> lines = [(name, run, paid, paid * ends[name]) for name in ends for run in (0, 1) for paid in (0, 1)]
    >>> runs = pd.DataFrame(lines, columns=["policy", "run", "spent", "F"]).eval("ARI = F")
    >>> versus(runs.assign(dataset="iris"), "eu")["against eu"].tolist()
    ['ahead']
    """
    if rival not in runs.policy.unique():
        raise ValueError(f"{rival!r} did not take part in this race: add it to the policies.")
    ari_curves = by_dataset(runs, "ARI")
    rows = []
    for dataset, found in by_dataset(runs, "F").items():
        for policy in (name for name in found if name not in (BASELINE, rival)):
            f = lead(found, policy, rival)
            ari = lead(ari_curves[dataset], policy, rival, statistic=points_gained)
            verdict = "inconclusive"
            if min(f.low, ari.low) > 0:
                verdict = "ahead"
            elif max(f.high, ari.high) < 0:
                verdict = "behind"
            rows.append((dataset, policy, verdict, f"{f:z.1f}", f"{ari:z.1f}"))
    columns = ["dataset", "policy", f"against {rival}", "lead in F (points)", "lead in ARI (hundredths)"]
    return pd.DataFrame(rows, columns=columns)


def as_grid(table: pd.DataFrame, rows: str | list[str] = "dataset", columns: str = "policy") -> pd.DataFrame:
    """Estimates as text, "value (low to high)", laid out like the paper's table."""
    text = [f"{Estimate(*line):z.1f}" for line in table[["ours", "low", "high"]].to_numpy()]
    return table.assign(text=text).pivot_table("text", rows, columns, "first", sort=False)


def draw_curves(ax: Axes, runs: pd.DataFrame, policies: Sequence[str], measure: str = "F") -> pd.DataFrame:
    """Mean curves of one data set with 95% bands, against the money spent; at a price of 1, the values.

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> runs = pd.DataFrame({"run": [0, 0, 1, 1], "bought": [0, 5, 0, 5], "F": [0.25, 0.5, 0.25, 1.0]})
    >>> runs = runs.assign(policy="eu", spent=runs.bought)
    >>> draw_curves(Figure().subplots(), runs, ["eu"])["mean"].tolist()
    [0.25, 0.75]
    """
    sums, found = at_equal_cost(runs, measure)
    numbers = [band(ax, sums, found[policy], policy) for policy in policies]
    if np.array_equal(sums, runs.bought.iloc[: len(sums)]):
        name = "bought"
        ax.set_xlabel("Values bought (cells)")
        numbers = [table.astype({"x": int}) for table in numbers]
    else:
        name = "cost"
        ax.set_xlabel("Spent on purchases (units of price)")
    ax.set_ylabel(MEASURE_NAMES[measure])
    return pd.concat(numbers, ignore_index=True).rename(columns={"x": name}).assign(measure=measure)
