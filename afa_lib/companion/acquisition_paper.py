"""The experiment of Vu et al.: its data sets, the readings of what it leaves open, and paired runs."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from afa_lib.acquisition.policies import Policy, PolicyLike, as_policy, lowest_margin, n_required
from afa_lib.acquisition.prices import align_prices, amount
from afa_lib.acquisition.simulation import hide
from afa_lib.acquisition.state import uniform
from afa_lib.acquisition.values import N_BINS, equal_width_bins
from afa_lib.companion.datasets import at_hand, load
from afa_lib.companion.paired_run import Draw, Entrant, PairedRun
from afa_lib.companion.parallel import run_all
from afa_lib.companion.parameters import as_list
from afa_lib.preprocessing import Encoder, as_table, standardise

# Known cells per row at the start, cells per batch (about 1% of the gaps), rows drawn for each run.
SETUPS: dict[str, tuple[int, int, int | None]] = {
    "iris": (1, 5, None),
    "wine": (2, 20, None),
    "letters": (3, 30, 227),
    "protein": (3, 20, None),
}


@dataclass(frozen=True)
class Problem:
    """A complete table with its classes, and how much of it a run hides and buys.

    Parameters
    ----------
    name : what the results call it.
    X : a table without gaps. Text, true/false and `category` columns are categorical.
    classes : one for each row. They score the clusters, and their number is k; no policy sees them.
        Without classes, give `n_clusters`.
    known_per_row : how many random cells each row starts with; by default a fifth of them.
    batch_size : cells bought in a phase; by default a hundredth of the gaps.
    rows_per_run, columns_per_run : if given, each run draws at most so many rows, or columns, afresh.
    costs : the table's real prices, in any form that `race` takes. By default every cell costs 1.
    n_clusters : k, if it is not the number of classes.

    Examples
    --------
    >>> table = pd.DataFrame({"age": [31, 64, 29, 70], "TSH": [1.2, 9.5, 0.8, 11.0]})
    >>> patients = Problem("patients", table, costs={"age": 1, "TSH": 23}, n_clusters=2)
    >>> draw(patients, seed=0, run=0).start.shape
    (4, 2)
    """

    name: str
    X: Any
    classes: Any = None
    known_per_row: int | None = None
    batch_size: int | None = None
    rows_per_run: int | None = None
    columns_per_run: int | None = None
    costs: Any = None
    n_clusters: int | None = None


@dataclass(frozen=True)
class Reading:
    """One way to settle what the paper leaves open.

    Parameters
    ----------
    warm_start : each phase's k-means begins at the last centroids; otherwise at new random rows.
    batch_factor : multiplies each problem's batch size.
    alpha : candidates scored for each cell bought, the same for all policies; None scores every gap.
    own_units : leave the table as a user has it, in place of cutting its numbers into ten bins. A clusterer
        that does not scale columns then gets them standardised over their known cells.
    one_per_row : IBS offers one gap of each row with a low margin; otherwise all gaps of fewer rows.
    margin_power : IBS measures margins in Euclidean distances (1), or in their squares (2).
    eu_objective : the policy that runs under the name "eu-objective", such as "eu-objective-printed".

    Examples
    --------
    >>> fresh = Reading(warm_start=False, batch_factor=30)
    >>> runs = race(problems("iris"), ["ibs-eu"], 2, fresh, n_jobs=1)  # doctest: +ELLIPSIS
    Runs: ... done
    >>> runs.bought.unique().tolist()
    [0, 150, 300, 450]
    """

    warm_start: bool = True
    batch_factor: float = 1.0
    alpha: float | None = 10
    own_units: bool = False
    one_per_row: bool = False
    margin_power: int = 1
    eu_objective: str = "eu-objective"


class Contender(NamedTuple):
    """A policy with a clusterer of its own, in place of the race's.

    Examples
    --------
    >>> from sklearn.cluster import KMeans
    >>> entered = Contender("eu", KMeans(n_init=1))
    >>> runs = race(problems("iris"), [entered], 2, budget=5, n_jobs=1)  # doctest: +ELLIPSIS
    Runs: ... done
    >>> runs.policy[0]
    'eu, KMeans'
    """

    policy: PolicyLike
    clusterer: Any = None


def problems(names: str | Iterable[str] = tuple(SETUPS), say: Callable[[str], None] = print) -> list[Problem]:
    """The paper's data sets. One that cannot be had is named through `say` and left out.

    Examples
    --------
    >>> [(problem.name, problem.X.shape) for problem in problems("iris,wine")]
    [('iris', (150, 4)), ('wine', (178, 13))]
    """
    names = as_list(names)
    if unknown := set(names) - set(SETUPS):
        raise ValueError(f"The paper has no data set {min(unknown)!r}. Choose from {', '.join(SETUPS)}.")
    return [Problem(name, *found, *SETUPS[name]) for name, found in at_hand(names, load, say).items()]


def draw(
    problem: Problem, seed: int, run: int, reading: Reading = Reading(), gaps: str = "few known"
) -> Draw:
    """The rows in a random order, the starting cells and the seed of one run.

    Numbers become bin numbers, unless the reading keeps their `own_units`. Bins use the hidden values, which
    suits a simulation only.
    """
    rng = np.random.default_rng([seed, run])
    table = as_table(problem.X)
    n_rows, n_columns = table.shape
    # Many tables are sorted by class, so a row's position must say nothing.
    rows = rng.choice(n_rows, min(problem.rows_per_run or n_rows, n_rows), replace=False)
    columns = np.arange(n_columns)
    if problem.columns_per_run and problem.columns_per_run < n_columns:
        columns = rng.choice(n_columns, problem.columns_per_run, replace=False)
    table = table.iloc[rows, columns]
    classes = _drawn_classes(problem, rows)

    encoder = Encoder(table)
    complete = encoder.encode(table)
    categorical = encoder.categorical
    if np.isnan(complete).any():
        raise ValueError(f"{problem.name} needs a table without gaps. Leave out the rows that have one.")
    known_per_row = max(1, table.shape[1] // 5) if problem.known_per_row is None else problem.known_per_row
    if not 0 < known_per_row < table.shape[1]:
        raise ValueError(f"known_per_row of {problem.name} must be from 1 to {table.shape[1] - 1}.")
    if not reading.own_units:
        complete = _in_the_papers_units(complete, categorical)
    start = hide(complete, known_per_row, rng, gaps)
    n_clusters = problem.n_clusters or pd.Series(classes).nunique()
    run_seed = int(rng.integers(2**31))
    n_bins = None if reading.own_units or categorical.any() else N_BINS
    return Draw(table, complete, classes, start, n_clusters, run_seed, categorical, n_bins, rows, columns)


def race(
    problems: Iterable[Problem],
    policies: Iterable[PolicyLike | Contender] | Mapping[str, PolicyLike | Contender],
    n_runs: int,
    reading: Reading | Sequence[Reading] = Reading(),
    *,
    clusterer: Any = None,
    gaps: str = "few known",
    costs: Any = None,
    budget: float | str | None = None,
    batch_size: int | None = None,
    n_rounds: int | None = None,
    seed: int = 0,
    n_jobs: int = -1,
    scheduler: str = "",
    label: str = "Runs",
) -> pd.DataFrame:
    """Hide cells of each table, and let each policy buy them back. By default it is the paper's experiment.

    Runs are paired: within one, all policies start from the same cells and clusters, and score as many
    random candidates (`reading.alpha`). IBS and Cheapest-first are ways to choose them, and keep theirs.

    Parameters
    ----------
    problems : the tables; `problems()` gives the paper's.
    policies : names, functions, objects or `Contender`s, in a list or as {name: policy}.
        The paper's are "random", "cheapest-first", "eu", "ibs-eu", "ibs-random", "eu-objective",
        "eu-objective-printed" and "eu-objective-mean". The others are "information" (ours), "eddi-style",
        "whole-rows", "whole-columns", "telling-columns", and "oracle", which sees the hidden values.
        A function `gains(state, cells, rng)` returns a number for each candidate cell; the higher, the
        sooner it is bought. An object has such a method `gains`, and is copied afresh for each run.
        A function `worth(X, labels, centroids, i, j)` scores the one cell in row i and column j.
        A `Policy` object says for itself which candidates it gets.
    n_runs : runs for each table. A run depends only on `seed` and its number.
    reading : how to settle what the paper leaves open; or a list with a `Reading` for each run.
    clusterer : `MaskedMixture()` or any scikit-learn clusterer, in place of the paper's k-means. One that
        takes no gaps gets column means in them.
    gaps : "few known", "half at random", "panel" or "empty columns"; see `hide`.
    costs : one price; a list or a dict with one for each column; one for each cell; or a function that
        returns any of these, given the run's number, or its shuffled table and its number. They replace
        each problem's own.
    budget : the money to spend, or a share of the price of all gaps, such as "20%". By default, all of it.
    batch_size : cells bought in a phase, in place of each problem's own.
    n_rounds : spend the budget in so many equal parts, in place of batches of a fixed size.
    seed, n_jobs, scheduler, label : the seed; worker processes, or the address of a Dask scheduler; and
        the name on the progress line.

    Returns
    -------
    One line for each dataset, policy, run and phase: the cells `bought`, the total `spent` (which includes
    the starting cells), the rows that `moved` to another cluster, and the clusters' `F`, `ARI` and `NMI`
    against the classes. `complete ARI` is the ARI of the clusters found when every cell is known, and
    `agreement` the ARI against those clusters, which needs no classes.

    References
    ----------
    Vu, Bilenko, Melville and Saar-Tsechansky, "Intelligent Information Acquisition for Improved
    Clustering", section 3.

    Examples
    --------
    >>> def petals_first(state, cells, rng):
    ...     return cells.columns
    >>> runs = race(problems("iris"), ["random", petals_first], 2, budget=10, n_jobs=1)  # doctest: +ELLIPSIS
    Runs: ... done
    >>> runs.groupby("policy").bought.max().to_dict()
    {'petals_first': 10, 'random': 10}
    """
    if n_runs < 2:
        raise ValueError(f"n_runs must be 2 or more, to give an interval; got {n_runs}.")
    readings = [reading] * n_runs if isinstance(reading, Reading) else reading
    if len(readings) != n_runs:
        raise ValueError(f"reading needs one Reading, or one for each of the {n_runs} runs.")
    problems = list(problems)
    if len({problem.name for problem in problems}) < max(len(problems), 1):
        raise ValueError("A race needs at least one problem, and a different name for each.")
    named = list(policies.items() if isinstance(policies, Mapping) else ((_name(p), p) for p in policies))
    if len(dict(named)) < len(named):
        raise ValueError("Two policies have the same name. Pass them as {name: policy}.")
    entrants = {each: [_entrant(*entry, each, clusterer) for entry in named] for each in set(readings)}
    rules = _Rules(gaps, costs, budget, batch_size, n_rounds, seed)
    for problem in problems:  # so that a faulty last table does not end a long race
        rules.prepare(problem, 0, readings[0])
    jobs = [
        (rules, problem, run, each, entrants[each])
        for problem in problems
        for run, each in enumerate(readings)
    ]
    return pd.concat(run_all(_Rules.run, jobs, n_jobs, scheduler, label), ignore_index=True)


@dataclass(frozen=True)
class _Rules:
    """The arguments of `race` that hold for all of its runs."""

    gaps: str
    costs: Any
    budget: float | str | None
    batch_size: int | None
    n_rounds: int | None
    seed: int

    def run(self, problem: Problem, run: int, reading: Reading, entrants: list[Entrant]) -> pd.DataFrame:
        return self.prepare(problem, run, reading).results(entrants, run)

    def prepare(self, problem: Problem, run: int, reading: Reading) -> PairedRun:
        drawn = draw(problem, self.seed, run, reading, self.gaps)
        hidden = np.isnan(drawn.start)
        prices = self._prices(problem, drawn, run)
        for_sale = hidden & np.isfinite(prices)
        price_of_all = float(np.where(for_sale, prices, 0).sum())
        budget = self._budget(price_of_all)
        if self.n_rounds:
            budget = min(budget, price_of_all)
            size = for_sale.sum() * (budget / price_of_all if price_of_all else 1) / self.n_rounds
        else:
            size = (self.batch_size or problem.batch_size or hidden.sum() / 100) * reading.batch_factor
        batch_size = max(1, round(size))
        return PairedRun(
            problem.name,
            drawn,
            prices,
            budget,
            batch_size,
            self.n_rounds,
            reading.warm_start,
            reading.own_units,
        )

    def _prices(self, problem: Problem, drawn: Draw, run: int) -> np.ndarray:
        """The price of each cell of the run's table."""
        costs = problem.costs if self.costs is None else self.costs
        if costs is None:
            return np.ones(())
        hidden = np.isnan(drawn.start)
        if callable(costs) and n_required(costs) > 1:
            return align_prices(costs(drawn.table, run), drawn.table.index, drawn.table.columns, hidden)
        # Any other prices are those of the problem's table, and follow its rows and columns into the run.
        table = as_table(problem.X)
        drawn_cells = np.ix_(drawn.rows, drawn.columns)
        gaps = np.zeros(table.shape, dtype=bool)
        gaps[drawn_cells] = hidden
        prices = align_prices(costs(run) if callable(costs) else costs, table.index, table.columns, gaps)
        return np.broadcast_to(prices, table.shape)[drawn_cells]

    def _budget(self, price_of_all: float) -> float:
        if self.budget is None:
            return np.inf
        if isinstance(self.budget, str) and self.budget.endswith("%"):
            return price_of_all * amount(float(self.budget[:-1]), "budget") / 100
        return amount(self.budget, "budget", finite=False)


def _in_the_papers_units(complete: np.ndarray, categorical: np.ndarray) -> np.ndarray:
    """Bin numbers. Beside categories they are standardised, so that either kind weighs the same."""
    binned = np.where(categorical, complete, equal_width_bins(complete))
    return standardise(binned, categorical) if categorical.any() else binned


def _drawn_classes(problem: Problem, rows: np.ndarray) -> np.ndarray | None:
    if problem.classes is None:
        if not problem.n_clusters:
            raise ValueError(f"{problem.name} needs classes, or n_clusters.")
        return None
    classes = np.asarray(problem.classes)
    if classes.shape != (len(problem.X),) or pd.isna(classes).any():
        raise ValueError(f"{problem.name} needs one class for each row.")
    return classes[rows]


def _entrant(name: str, entry: PolicyLike | Contender, reading: Reading, race_clusterer: Any) -> Entrant:
    given, clusterer = entry if isinstance(entry, Contender) else (entry, None)
    if clusterer is None:
        clusterer = race_clusterer
    if given == "oracle":
        return Entrant(name, None, clusterer, reading.alpha)
    policy = _under_reading(given, reading)
    if clusterer is None and policy.model_class:
        clusterer = policy.model_class()
    return Entrant(name, policy, clusterer, policy.alpha)


def _name(entry: Any) -> str:
    if isinstance(entry, Contender):
        return ", ".join(_name(part) for part in entry if part is not None)
    named = getattr(entry, "gains", entry)
    return entry if isinstance(entry, str) else getattr(named, "__name__", type(named).__name__)


def _under_reading(given: PolicyLike, reading: Reading) -> Policy:
    policy = as_policy(reading.eu_objective if given == "eu-objective" else given)
    if policy.sample is lowest_margin:
        sample = partial(lowest_margin, one_per_row=reading.one_per_row, power=reading.margin_power)
        policy = replace(policy, sample=sample)
    if not hasattr(given, "alpha") and given != "cheapest-first":
        policy = replace(policy, alpha=reading.alpha)
    if isinstance(given, str) and policy.model_class:
        policy = replace(policy, sample=uniform)  # its own draw of candidates only saves time
    return policy
