"""The benchmark for buying values for clustering: its suite, its rules and its stored baselines."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from afa_lib.acquisition.policies import POLICIES, PolicyLike
from afa_lib.beyond.labelled_tables import SUITE, labelled_tables
from afa_lib.beyond.mixture.estimator import MaskedMixture
from afa_lib.clustering.kmeans import MaskedKMeans
from afa_lib.companion.acquisition_paper import Problem, Reading, race
from afa_lib.companion.parameters import as_list
from afa_lib.companion.published import PRICE_RANGE

# Stored results hold only under these rules. After a change to any of them, run `make baselines`.
BASELINES = Path(__file__).with_name("baselines.csv.gz")
MOST_ROWS, MOST_COLUMNS = 300, 30
BUDGET, N_ROUNDS, N_RUNS = "20%", 4, 2
READING = Reading(alpha=None, own_units=True)
CLUSTERERS = {"mixture": MaskedMixture(), "k-means": MaskedKMeans()}
KEYS = ["clusterer", "scenario", "table", "run", "policy"]
ROUNDS = [f"ARI {number}" for number in range(N_ROUNDS + 1)]  # at the start, and after each round


def unequal_prices(table: pd.DataFrame, run: int) -> np.ndarray:
    """A price for each column, drawn as in Figure 3 of Vu et al."""
    return np.random.default_rng([run, *table.shape]).uniform(*PRICE_RANGE, table.shape[1])


SCENARIOS: dict[str, dict[str, Any]] = {
    "few known": {"gaps": "few known"},
    "half at random": {"gaps": "half at random"},
    "panel": {"gaps": "panel"},
    "empty columns": {"gaps": "empty columns"},
    "unequal prices": {"gaps": "half at random", "costs": unequal_prices},
}
BUILT_IN: dict[str, PolicyLike] = {
    **{name: name for name in ("random", "information", "eddi-style", "eu", "eu-objective-printed")},
    **{name: name for name in ("eu-objective", "cheapest-first", "oracle")},
    **{name: name for name in ("whole-rows", "whole-columns", "telling-columns")},
    # IBS is a way to choose candidates. Given every cell it would be EU or Random, so it keeps the paper's α.
    **{name: POLICIES[name] for name in ("ibs-eu", "ibs-random")},
}


def benchmark(
    policies: Mapping[str, PolicyLike] | None = None,
    tables: str | Iterable[str | Problem] = "all",
    clusterers: str | Iterable[str] = ("mixture", "k-means"),
    *,
    say: Callable[[str], None] = print,
    **workers: Any,
) -> pd.DataFrame:
    """The results of your policies beside those of the built-in ones, on the same runs.

    Only what is new is run: your policies, and the built-in ones on your own tables.

    Parameters
    ----------
    policies : {name: policy}, in any form that `race` takes.
    tables : "all", or a list of names from `SUITE` and of your own `Problem`s.
    clusterers : "mixture", "k-means" or both.
    say : is told of each table that cannot be had, which is left out.
    **workers : `n_jobs` or `scheduler`, as for `race`.

    Returns
    -------
    One line for each clusterer, scenario, table, run and policy, with the adjusted Rand index against the
    classes at the start and after each round. `leaderboard` sums it up.
    """
    if policies is not None and not isinstance(policies, Mapping):
        raise ValueError('Give the policies with their names, as in {"my idea": function}.')
    if taken := set(policies or ()) & set(BUILT_IN):
        raise ValueError(f"{min(taken)!r} is the name of a built-in policy. Give yours another.")
    clusterers = _known_clusterers(clusterers)
    entries = (SUITE if tables == "all" else as_list(tables)) if isinstance(tables, str) else list(tables)
    own = [entry for entry in entries if isinstance(entry, Problem)]
    names = [entry for entry in entries if isinstance(entry, str)]
    if taken := {problem.name for problem in own} & set(SUITE):
        raise ValueError(f"{min(taken)!r} is the name of a table in the suite. Give yours another.")
    if unknown := set(names) - set(SUITE):
        raise ValueError(f"The suite has no table {min(unknown)!r}. Enter a table of your own as a Problem.")

    results = []
    if policies:
        ours = suite_problems(names, say) if names else []
        names = [problem.name for problem in ours]
        results.append(measure(policies, ours + own, clusterers, **workers))
    if own:
        results.append(measure(BUILT_IN, own, clusterers, **workers))
    if names:
        stored = pd.read_csv(BASELINES)
        results.append(stored[stored.table.isin(names) & stored.clusterer.isin(clusterers)])
    return pd.concat(results, ignore_index=True)


def suite_problems(names: Iterable[str], say: Callable[[str], None] = print) -> list[Problem]:
    """Those of these tables of the suite that are at hand."""
    return [Problem(name, *found) for name, found in labelled_tables(list(names), SUITE, say).items()]


def measure(
    policies: Mapping[str, PolicyLike],
    problems: Iterable[Problem],
    clusterers: Iterable[str] = ("mixture", "k-means"),
    scenarios: Iterable[str] = tuple(SCENARIOS),
    seed: int = 0,
    **workers: Any,
) -> pd.DataFrame:
    """Race these policies by the benchmark's rules, with no use of stored results. Those have the seed 0."""
    problems = [replace(each, rows_per_run=MOST_ROWS, columns_per_run=MOST_COLUMNS) for each in problems]
    results = []
    for clusterer, scenario in product(clusterers, scenarios):
        # Each scenario has its own seed, so that a table's runs all draw other rows.
        rules: dict[str, Any] = SCENARIOS[scenario] | {"seed": seed + list(SCENARIOS).index(scenario)}
        rules |= {"clusterer": CLUSTERERS[clusterer], "budget": BUDGET, "n_rounds": N_ROUNDS}
        runs = race(problems, policies, N_RUNS, READING, label=f"{clusterer}, {scenario}", **rules, **workers)
        rounds = runs.pivot_table("ARI", ["dataset", "run", "policy"], "phase", sort=False).round(3) + 0.0
        rounds = rounds.set_axis(ROUNDS, axis=1).rename_axis(KEYS[2:]).reset_index()
        results.append(rounds.assign(clusterer=clusterer, scenario=scenario)[KEYS + ROUNDS])
    return pd.concat(results, ignore_index=True)


def store_baselines(**workers: Any) -> None:
    """Run every built-in policy on the whole suite, and replace the stored results."""

    def refuse(why: str) -> None:
        raise ValueError(f"The baselines need every table. {why}")

    results = measure(BUILT_IN, suite_problems(SUITE, refuse), **workers)
    results.to_csv(BASELINES, index=False, lineterminator="\n", compression={"method": "gzip", "mtime": 0})


def _known_clusterers(clusterers: str | Iterable[str]) -> list[str]:
    names = as_list(clusterers)
    if not names or set(names) - set(CLUSTERERS):
        raise ValueError(f"clusterers is 'mixture', 'k-means' or both; got {clusterers!r}. `race` takes any.")
    return names
