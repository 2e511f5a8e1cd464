"""The benchmark for buying values for clustering: its suite, its rules and its stored baselines."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

from afa_lib.acquisition.policies import POLICIES, PolicyLike
from afa_lib.beyond.labelled_tables import SUITE, labelled_tables
from afa_lib.beyond.mixture.estimator import MaskedMixture
from afa_lib.clustering.kmeans import MaskedKMeans
from afa_lib.companion.acquisition_paper import Contender, Problem, Reading, race
from afa_lib.companion.parameters import as_list
from afa_lib.companion.published import PRICE_RANGE

# Results can be compared only under the same rules. After a change to these, to the suite or to a
# clusterer, raise the version and run `make baselines`.
RULES_VERSION = 2
MOST_ROWS = 200
MOST_COLUMNS = 30
BUDGET = "20%"
N_ROUNDS = 4
N_RUNS = 4  # for each table and scenario
READING = Reading(alpha=None, own_units=True)  # every gap is a candidate, and numbers are not cut into bins
CLUSTERERS = {"mixture": MaskedMixture(), "k-means": MaskedKMeans()}
SCENARIOS = "few known", "half at random", "panel", "empty columns", "unequal prices"

# A mixture takes some twenty times as long as k-means. Its time goes to more runs of fewer policies:
# Random, the two leaders under version 1 of the rules, and the paper's method.
MAIN_POLICIES = "random", "information", "eddi-style", "eu"
OTHER_POLICIES = (
    "eu-objective-printed",
    "eu-objective",
    "cheapest-first",
    "oracle",
    "whole-rows",
    "whole-columns",
    "telling-columns",
)
# Instance-based sampling (IBS) chooses candidates. Given every cell it would be EU or Random, so it keeps the
# paper's α: the candidates that are scored for each cell bought.
IBS_POLICIES = {name: POLICIES[name] for name in ("ibs-eu", "ibs-random")}
# Each clusterer has a leaderboard, with these built-in policies on it.
BOARDS: dict[str, Mapping[str, PolicyLike]] = {
    "mixture": {name: name for name in MAIN_POLICIES},
    "k-means": {name: name for name in MAIN_POLICIES + OTHER_POLICIES} | IBS_POLICIES,
}

BASELINES = Path(__file__).with_name("baselines.csv.gz")
KEYS = ["rules", "seed", "clusterer", "scenario", "table", "run", "policy"]
# The columns of each score: at the start, and after each round.
CURVES = {score: [f"{score} {number}" for number in range(N_ROUNDS + 1)] for score in ("ARI", "agreement")}


def benchmark(
    policies: Mapping[str, PolicyLike] | None = None,
    tables: str | Iterable[str | Problem] = "all",
    clusterers: str | Iterable[str] = ("mixture", "k-means"),
    *,
    say: Callable[[str], None] = print,
    n_jobs: int = -1,
    scheduler: str = "",
) -> pd.DataFrame:
    """The results of your policies beside those of the built-in ones, on the same runs.

    Only what is new is run: your policies, and the built-in ones on your own tables.

    Parameters
    ----------
    policies : {name: policy}, in any form that `race` takes, but without a clusterer of their own.
    tables : "all", or a list of names from `SUITE` and of your own `Problem`s.
    clusterers : "mixture", "k-means" or both.
    say : is told of each table that cannot be had, which is left out. If none of the named ones can be
        had, that is an error.
    n_jobs, scheduler : as for `race`.

    Returns
    -------
    One line for each clusterer, scenario, table, run and policy, with the version of the `rules`. At the
    start and after each round it has the adjusted Rand index against the classes (`ARI 0` to `ARI 4`), and
    against the complete table's clusters (`agreement 0` to `agreement 4`). `complete ARI` scores those
    clusters against the classes. `leaderboard` sums it all up.

    Examples
    --------
    >>> results = benchmark(tables=["iris", "wine"], clusterers="mixture")
    >>> sorted(set(results.policy))
    ['eddi-style', 'eu', 'information', 'random']
    """
    clusterers = _known_clusterers(clusterers)
    if not isinstance(policies, Mapping | None):
        raise ValueError('Give the policies with their names, as in {"my idea": function}.')
    if taken := {name for board in clusterers for name in BOARDS[board] if name in (policies or ())}:
        raise ValueError(f"{min(taken)!r} is the name of a built-in policy. Give yours another.")
    names, new_tables = _names_and_problems(tables)

    measured = partial(measure, n_jobs=n_jobs, scheduler=scheduler)
    results = []
    if policies:
        at_hand = suite_problems(names, say) if names else []
        names = [problem.name for problem in at_hand]
        results.append(measured(policies, at_hand + new_tables, clusterers))
    if new_tables:
        results += [measured(BOARDS[board], new_tables, board) for board in clusterers]
    if names:
        stored = pd.read_csv(BASELINES)
        results.append(stored[stored.table.isin(names) & stored.clusterer.isin(clusterers)])
    return pd.concat(results, ignore_index=True)


def measure(
    policies: Mapping[str, PolicyLike],
    problems: Iterable[Problem],
    clusterers: str | Iterable[str] = ("mixture", "k-means"),
    scenarios: Iterable[str] = SCENARIOS,
    seed: int = 0,
    n_jobs: int = -1,
    scheduler: str = "",
) -> pd.DataFrame:
    """Race these policies by the benchmark's rules, with no use of stored results. Those have the seed 0."""
    for name, policy in policies.items():
        if isinstance(policy, Contender) and policy.clusterer is not None:
            raise ValueError(
                f"{name!r} brings a clusterer of its own, but the policies of a leaderboard share one. "
                "Use `race` to compare clusterers."
            )
    problems = list(problems)
    results = []
    for clusterer, scenario in product(_known_clusterers(clusterers), scenarios):
        runs = race(
            [_in_scenario(problem, scenario, seed) for problem in problems],
            policies,
            N_RUNS,
            READING,
            clusterer=CLUSTERERS[clusterer],
            gaps="half at random" if scenario == "unequal prices" else scenario,
            budget=BUDGET,
            n_rounds=N_ROUNDS,
            seed=seed + SCENARIOS.index(scenario),  # so that each scenario draws other rows
            label=f"{clusterer}, {scenario}",
            n_jobs=n_jobs,
            scheduler=scheduler,
        )
        lines = _line_per_run(runs)
        results.append(lines.assign(rules=RULES_VERSION, seed=seed, clusterer=clusterer, scenario=scenario))
    return pd.concat(results).set_index(KEYS).reset_index()


def suite_problems(names: Iterable[str], say: Callable[[str], None] = print) -> list[Problem]:
    """Those of these tables of the suite that are at hand."""
    return [Problem(name, *found) for name, found in labelled_tables(list(names), SUITE, say).items()]


def _in_scenario(problem: Problem, scenario: str, seed: int) -> Problem:
    """A table with real prices keeps them in every scenario."""
    if scenario == "unequal prices" and problem.costs is None:
        problem = replace(problem, costs=partial(_random_prices, seed))
    return replace(problem, rows_per_run=MOST_ROWS, columns_per_run=MOST_COLUMNS)


def _random_prices(seed: int, table: pd.DataFrame, run: int) -> np.ndarray:
    """A price for each column, drawn as in Figure 3 of Vu et al."""
    return np.random.default_rng([seed, run, *table.shape]).uniform(*PRICE_RANGE, table.shape[1])


def _line_per_run(runs: pd.DataFrame) -> pd.DataFrame:
    """The scores of a race, with the rounds side by side. A table without classes has NaN for its ARI."""
    per_run = ["table", "run", "policy", "complete ARI"]
    scores = runs.rename(columns={"dataset": "table"}).reindex(columns=[*per_run, "phase", *CURVES])
    lines = scores.round(3).pivot(index=per_run, columns="phase")
    lines.columns = [f"{score} {number}" for score, number in lines]
    return lines.reset_index()


def _names_and_problems(tables: str | Iterable[str | Problem]) -> tuple[list[str], list[Problem]]:
    """The names of the suite's tables among `tables`, and the user's own."""
    entries = (SUITE if tables == "all" else as_list(tables)) if isinstance(tables, str) else list(tables)
    problems = [entry for entry in entries if isinstance(entry, Problem)]
    names = [str(entry) for entry in entries if not isinstance(entry, Problem)]
    if taken := {problem.name for problem in problems} & set(SUITE):
        raise ValueError(f"{min(taken)!r} is the name of a table in the suite. Give yours another.")
    if unknown := set(names) - set(SUITE):
        raise ValueError(f"The suite has no table {min(unknown)!r}. Enter a table of your own as a Problem.")
    return names, problems


def _known_clusterers(clusterers: str | Iterable[str]) -> list[str]:
    names = as_list(clusterers)
    if not names or set(names) - set(CLUSTERERS):
        raise ValueError(f"clusterers is 'mixture', 'k-means' or both; got {clusterers!r}. `race` takes any.")
    return names
