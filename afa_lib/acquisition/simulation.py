"""Simulated acquisition: hide cells of a complete table, and let a policy buy them back."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from sklearn import config_context

from afa_lib.acquisition.loop import Batch, Cluster, Loop
from afa_lib.acquisition.policies import Policy
from afa_lib.clustering.adapters import fitted
from afa_lib.clustering.metrics import noise_as_cluster

GAPS = "few known", "half at random", "panel", "empty columns"
PANEL = 0.3  # of the rows


class Trace(NamedTuple):
    """One line per phase, that is, per batch bought; the first line is the start, before any purchase."""

    labels: np.ndarray  # phases × rows
    bought: np.ndarray  # cells bought so far
    spent: np.ndarray  # total cost so far
    bought_in: np.ndarray  # rows × columns: the phase in which a cell was bought, or 0


def hide(
    complete: np.ndarray, known_per_row: int, rng: np.random.Generator, gaps: str = "few known"
) -> np.ndarray:
    """A copy with gaps, of one of four kinds.

    "few known" keeps `known_per_row` random cells of each row. "half at random" hides each cell with a
    chance of a half. "empty columns" hides a random half of the columns, and "panel" does so except in
    30% of the rows, which stay complete.

    Examples
    --------
    >>> np.isfinite(hide(np.ones((3, 4)), 1, np.random.default_rng(0))).sum(axis=1).tolist()
    [1, 1, 1]
    """
    n_rows, n_columns = complete.shape
    if gaps == "few known":
        ranks = rng.permuted(np.broadcast_to(np.arange(n_columns), complete.shape), axis=1)
        hidden = ranks >= known_per_row
    elif gaps == "half at random":
        hidden = rng.random(complete.shape) < 0.5
    elif gaps == "empty columns":
        hidden = rng.permutation(n_columns) < n_columns // 2
    elif gaps == "panel":
        outside = rng.permutation(n_rows) >= PANEL * n_rows
        hidden = np.outer(outside, rng.permutation(n_columns) < n_columns // 2)
    else:
        raise ValueError(f"gaps is one of {', '.join(map(repr, GAPS))}; got {gaps!r}.")
    return np.where(hidden, np.nan, complete)


def refitting(model: Any) -> Cluster:
    """Cluster by fitting the same estimator again; with `warm_start` it goes on from the last phase."""
    return lambda known: (known, fitted(model, known))


def simulate(
    complete: np.ndarray,
    start: np.ndarray,
    policy: Policy,
    cluster: Cluster,
    batch_size: int,
    n_rounds: int | None = None,
    **market: Any,
) -> Trace:
    """Run Algorithm 1 of Vu et al. until no cell is missing or affordable.

    Only this function holds `complete`: the loop gets a value when it has paid for it.

    Parameters
    ----------
    complete : the table without gaps.
    start : the same table, with NaN in the cells that are to be bought.
    policy : chooses the cells. Its `negligible` is ignored, so that every policy buys to the end.
    cluster : a function from the known cells to (the table as the policy sees it, the fitted model),
        such as `refitting(model)`.
    batch_size : cells bought in a phase.
    n_rounds : if given, the budget is spent in so many equal parts, and `batch_size` only sets the
        number of candidates.
    **market : further arguments of `Loop`, such as `costs`, `budget` and `seed`.

    Examples
    --------
    >>> from afa_lib import MaskedKMeans
    >>> from afa_lib.acquisition.policies import POLICIES
    >>> complete = np.random.default_rng(0).normal(size=(20, 3))
    >>> start = hide(complete, 1, np.random.default_rng(0))
    >>> cluster = refitting(MaskedKMeans(2, random_state=0))
    >>> simulate(complete, start, POLICIES["eu"], cluster, batch_size=15).bought.tolist()
    [0, 15, 30, 40]
    """
    with config_context(assume_finite=True):
        loop = Loop(start.copy(), replace(policy, negligible=-np.inf), cluster, **market)
        phases = [(noise_as_cluster(loop.model.labels_), 0, loop.spent)]
        bought_in = np.zeros(start.shape, int)
        for batch in _rounds(loop, batch_size, n_rounds) if n_rounds else _batches(loop, batch_size):
            if len(batch.rows):
                loop.tell(batch.rows, batch.columns, complete[batch.rows, batch.columns])
            bought_in[batch.rows, batch.columns] = len(phases)
            phases.append((noise_as_cluster(loop.model.labels_), loop.n_bought, loop.spent))
    labels, bought, spent = map(np.array, zip(*phases, strict=True))
    return Trace(labels, bought, spent, bought_in)


def _batches(loop: Loop, size: int) -> Iterator[Batch]:
    while len((batch := loop.ask(size)).rows):
        yield batch


def _rounds(loop: Loop, size: int, n_rounds: int) -> Iterator[Batch]:
    totals = np.linspace(loop.spent, loop.budget, n_rounds + 1)[1:]
    for number, total in enumerate(totals, start=1):
        loop.round = number  # a round that could afford nothing counts too
        with loop.limited_to(total):
            batch = loop.ask(size, until_spent=True)
        yield batch
