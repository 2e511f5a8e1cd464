"""The experiment of Vu et al.: its data sets, the readings of what it leaves open, and paired runs."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import clone

from afa_lib.acquisition.dendrogram import expected_regrouping
from afa_lib.acquisition.expected_utility import (
    expected_mean_objective_fall,
    expected_moves,
    expected_objective_fall,
    expected_objective_rise,
)
from afa_lib.acquisition.loop import Cluster
from afa_lib.acquisition.policies import Policy, PolicyLike, as_policy
from afa_lib.acquisition.simulation import hide, refitting, simulate
from afa_lib.acquisition.values import N_BINS, equal_width_bins, monte_carlo
from afa_lib.clustering.adapters import configure, fitted, takes_raw_columns
from afa_lib.clustering.hierarchical import MaskedWard
from afa_lib.clustering.kmeans import MaskedKMeans
from afa_lib.clustering.metrics import agreement
from afa_lib.companion.datasets import MissingData, load
from afa_lib.companion.parallel import run_all
from afa_lib.preprocessing import Encoder, count_levels, one_hot, standardise

# Known cells per row at the start, cells per batch (about 1% of the gaps), rows drawn for each run.
SETUPS: dict[str, tuple[int, int, int | None]] = {
    "iris": (1, 5, None),
    "wine": (2, 20, None),
    "letters": (3, 30, 227),
    "protein": (3, 20, None),
}
UTILITIES = expected_moves, expected_objective_fall, expected_objective_rise, expected_mean_objective_fall


@dataclass(frozen=True)
class Problem:
    """A complete table with its classes, and how much of it a run hides and buys.

    Parameters
    ----------
    name : what the results call it.
    X : a table without gaps. Text, true/false and `category` columns are categorical.
    classes : one for each row. They score the clusters, and their number is k; no policy sees them.
    known_per_row : how many random cells each row starts with.
    batch_size : cells bought in a phase.
    rows_per_run : if given, each run draws so many rows afresh.
    """

    name: str
    X: Any
    classes: Any
    known_per_row: int
    batch_size: int
    rows_per_run: int | None = None


@dataclass(frozen=True)
class Reading:
    """Our answers to what the paper leaves open.

    Parameters
    ----------
    warm_start : each phase's k-means begins at the last centroids; otherwise at new random rows.
    batch_factor : multiplies each problem's batch size.
    alpha : candidates scored for each cell bought, by the policies given by name; None scores every gap.
    bins : cut numbers into ten bins; otherwise keep them, and estimate utilities by Monte Carlo.
    hierarchical : Ward's method in place of k-means.
    """

    warm_start: bool = True
    batch_factor: float = 1.0
    alpha: float | None = 10
    bins: bool = True
    hierarchical: bool = False


# The default changed in one respect at a time, with k-means as the clusterer.
READINGS = {
    "fresh start": Reading(warm_start=False),
    "half batches": Reading(batch_factor=0.5),
    "large batches": Reading(batch_factor=4),
    "α = 3": Reading(alpha=3),
    "every cell scored": Reading(alpha=None),
    "Monte Carlo": Reading(bins=False),
}


class Contender(NamedTuple):
    """A policy with a clusterer of its own, in place of the paper's k-means."""

    policy: PolicyLike
    clusterer: Any = None


class Draw(NamedTuple):
    """What all policies of one run share."""

    complete: np.ndarray
    classes: np.ndarray
    start: np.ndarray
    n_clusters: int
    seed: int
    categorical: np.ndarray


def problems(names: str = ",".join(SETUPS), say: Callable[[str], None] = print) -> list[Problem]:
    """The paper's data sets. One that cannot be had is named through `say` and left out."""
    found = []
    for name in (name.strip() for name in names.split(",")):
        if name not in SETUPS:
            raise ValueError(f"The paper has no data set {name!r}. Choose from {', '.join(SETUPS)}.")
        try:
            X, classes = load(name)
            found.append(Problem(name, X, classes, *SETUPS[name]))
        except MissingData as error:
            say(f"**{name} is left out.** {error}")
    if not found:
        raise MissingData(f"None of these data sets is at hand: {names}. Run `afa data` to see why.")
    return found


def draw(problem: Problem, seed: int, run: int, bins: bool = True) -> Draw:
    """The rows, the starting cells and the seed of one run.

    Numbers become bin numbers or, without `bins`, are scaled to the same range. Beside categories they
    are then standardised, so that a column of either kind weighs the same in a distance. All of this uses
    the hidden values, which suits a simulation only.
    """
    rng = np.random.default_rng([seed, run])
    encoder = Encoder(problem.X)
    complete, classes = encoder.encode(problem.X), np.asarray(problem.classes)
    if np.isnan(complete).any() or len(classes) != len(complete):
        raise ValueError(f"{problem.name} needs a table without gaps, and one class for each row.")
    if not 0 < problem.known_per_row < complete.shape[1]:
        raise ValueError(f"known_per_row of {problem.name} must be from 1 to {complete.shape[1] - 1}.")
    if problem.rows_per_run:
        rows = rng.choice(len(complete), problem.rows_per_run, replace=False)
        complete, classes = complete[rows], classes[rows]
    numbers = complete[:, ~encoder.categorical]
    low, span = numbers.min(axis=0), np.ptp(numbers, axis=0)
    scaled = equal_width_bins(numbers) if bins else (numbers - low) / np.where(span > 0, span, 1) * N_BINS
    complete[:, ~encoder.categorical] = scaled
    if encoder.categorical.any():
        complete = standardise(complete, encoder.categorical)
    start = hide(complete, problem.known_per_row, rng)
    n_clusters, run_seed = len(np.unique(classes)), int(rng.integers(2**31))
    return Draw(complete, classes, start, n_clusters, run_seed, encoder.categorical)


class _TrustingKMeans(MaskedKMeans):
    """Skips scikit-learn's checks of the input, which cost more than a phase's clustering."""

    def _validate(self, X: Any, reset: bool) -> np.ndarray:
        self.n_features_in_ = X.shape[1]
        return X


def race(
    problems: Iterable[Problem],
    policies: Iterable[PolicyLike | Contender] | Mapping[str, PolicyLike | Contender],
    n_runs: int,
    reading: Reading = Reading(),
    *,
    costs: Callable[[int], Any] | None = None,
    seed: int = 0,
    n_jobs: int = -1,
    scheduler: str = "",
    label: str = "Runs",
) -> pd.DataFrame:
    """The paper's experiment: hide most of each table, and let each policy buy it back.

    Runs are paired: within one, all policies start from the same cells and centroids.

    Parameters
    ----------
    problems : the tables; `problems()` gives the paper's.
    policies : names, `Policy` objects, functions of gains or `Contender`s, in a list or as {name: policy}.
    n_runs : runs for each table. A run depends only on `seed` and its number.
    reading : our answers to what the paper leaves open.
    costs : from a run's number to its prices, one per column or per cell. By default each cell costs 1.
    seed, n_jobs, scheduler, label : the seed; worker processes, or the address of a Dask scheduler; and
        the name on the progress line.

    Returns
    -------
    One line for each dataset, policy, run and phase: the cells `bought`, the total `spent` (which includes
    the starting cells), and the clusters' `F`, `ARI` and `NMI` against the classes.

    References
    ----------
    Vu, Bilenko, Melville and Saar-Tsechansky, "Intelligent Information Acquisition for Improved
    Clustering", section 3.
    """
    if n_runs < 2:
        raise ValueError(f"n_runs must be 2 or more, to give an interval; got {n_runs}.")
    if not isinstance(policies, Mapping):
        entries = list(policies)
        policies = {_name(entry): entry for entry in entries}
        if len(policies) < len(entries):
            raise ValueError("Two policies have the same name. Pass them as {name: policy}.")
    contenders = {name: _contender(entry, reading) for name, entry in policies.items()}
    jobs = [
        (problem, contenders, reading, costs(run) if costs else 1.0, seed, run)
        for problem in problems
        for run in range(n_runs)
    ]
    return pd.concat(run_all(_run, jobs, n_jobs, scheduler, label), ignore_index=True)


def _name(entry: Any) -> str:
    if isinstance(entry, Contender):
        own = "" if entry.clusterer is None else f", {_name(entry.clusterer)}"
        return _name(entry.policy) + own
    named = getattr(entry, "gains", entry)
    return entry if isinstance(entry, str) else getattr(named, "__name__", type(named).__name__)


def _contender(entry: PolicyLike | Contender, reading: Reading) -> tuple[Policy, Any]:
    given, clusterer = entry if isinstance(entry, Contender) else (entry, None)
    policy = as_policy(given)
    if needed := policy.model_class:
        if clusterer is not None and not isinstance(clusterer, needed):
            raise ValueError(
                f"In a race, the {_name(given)} policy needs a {needed.__name__} as its clusterer."
            )
        return policy, clusterer or needed()
    if isinstance(given, str) and policy.alpha is not None:
        policy = replace(policy, alpha=reading.alpha)
    if reading.hierarchical and policy.gains is expected_moves:
        policy = replace(policy, gains=expected_regrouping)
    if not reading.bins and policy.gains in UTILITIES:
        policy = replace(policy, gains=partial(policy.gains, value_model=monte_carlo))
    return policy, MaskedWard() if reading.hierarchical and clusterer is None else clusterer


def _cluster(clusterer: Any, drawn: Draw, reading: Reading) -> Cluster:
    if clusterer is None:
        model = _TrustingKMeans(drawn.n_clusters, init="random", n_init=1, warm_start=reading.warm_start)
        model.random_state = np.random.RandomState(drawn.seed)  # one stream, so that fresh starts differ
    else:
        settings: dict[str, Any] = {"warm_start": reading.warm_start or takes_raw_columns(clusterer)}
        if drawn.categorical.any():
            settings["categorical"] = drawn.categorical
        model = configure(clone(clusterer), drawn.n_clusters, drawn.seed, random_state=drawn.seed, **settings)
    if takes_raw_columns(model) or not drawn.categorical.any():
        return refitting(model)
    # Every category has its coordinate from the start, or a new one would end the warm start.
    n_levels = count_levels(drawn.complete, drawn.categorical)
    return lambda known: (known, fitted(model, one_hot(known, drawn.categorical, n_levels)[0]))


def _run(
    problem: Problem,
    contenders: dict[str, tuple[Policy, Any]],
    reading: Reading,
    costs: Any,
    seed: int,
    run: int,
) -> pd.DataFrame:
    drawn = draw(problem, seed, run, reading.bins)
    batch_size = max(1, round(problem.batch_size * reading.batch_factor))
    n_bins = N_BINS if reading.bins and not drawn.categorical.any() else None
    market = {"costs": costs, "seed": drawn.seed, "n_bins": n_bins, "categorical": drawn.categorical}
    market["initial_cost"] = float((~np.isnan(drawn.start) * costs).sum())
    curves = []
    for name, (policy, clusterer) in contenders.items():
        cluster = _cluster(clusterer, drawn, reading)
        labels, bought, spent = simulate(drawn.complete, drawn.start, policy, cluster, batch_size, **market)
        keys = {"dataset": problem.name, "policy": name, "run": run, "phase": np.arange(len(labels))}
        curves.append(
            pd.DataFrame(keys | {"bought": bought, "spent": spent} | agreement(drawn.classes, labels))
        )
    return pd.concat(curves)
