"""How time and memory grow with the table. Each measurement has a process of its own, for a true peak."""

import multiprocessing
import resource
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

from afa_lib import MaskedKMeans, MaskedMixture, UtilityClustering
from afa_lib.acquisition.expected_utility import expected_moves
from afa_lib.acquisition.state import State, uniform
from afa_lib.companion.speed import COLUMNS, K, blobs, buy, timed
from afa_lib.utility.clusterers import WeightedKMeans

MAXRSS_BYTES = 1 if sys.platform == "darwin" else 1024


def _kmeans(X: np.ndarray, seed: int) -> float:
    return timed(MaskedKMeans(K, n_init=1, random_state=seed).fit, X)[0]


def _mixture(X: np.ndarray, seed: int) -> float:
    return timed(MaskedMixture(K, random_state=seed).fit, X)[0]


def _default_policy(X: np.ndarray, seed: int) -> float:
    # Made-up answers, so that the complete table need not be in memory.
    return sum(buy(X, lambda rows, columns: np.random.default_rng(seed).normal(0, 8, len(rows)), 1))


def _eu(X: np.ndarray, seed: int) -> float:
    model, rng = MaskedKMeans(K, n_init=1, random_state=seed).fit(X), np.random.default_rng(seed)
    state = State(X, model, np.zeros(X.shape[1], bool), np.isnan(X), np.broadcast_to(1.0, X.shape))
    return timed(expected_moves, state, uniform(state, None, rng), rng)[0]


def _weight_search(X: np.ndarray, seed: int) -> float:
    return timed(WeightedKMeans(X, K, seed))[0]


def _segments(X: np.ndarray, seed: int) -> float:
    payoff = np.sign(np.nansum(X[:, :4] - np.nanmean(X[:, :4], axis=0), axis=1))[:, None] * [1, -1]
    return timed(UtilityClustering(random_state=seed).fit, X, payoff)[0]


# Name: (the work, whether to widen the table too, the share of the rows that it gets).
WORK: dict[str, tuple[Callable[[np.ndarray, int], float], bool, float]] = {
    "MaskedKMeans": (_kmeans, True, 1),
    "MaskedMixture": (_mixture, True, 1),
    "Default policy": (_default_policy, True, 1),
    "EU of every gap": (_eu, False, 0.1),
    "One step of the weight search": (_weight_search, False, 0.1),
    "UtilityClustering": (_segments, False, 0.1),
}


def growth(n_rows: int, seeds: range) -> pd.DataFrame:
    """Median seconds and peak bytes at a tenth of `n_rows`, and at ten times its rows or its columns."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([__name__])
    found: list[tuple[Any, ...]] = []
    with TemporaryDirectory() as folder:
        for name, (work, widen, share) in WORK.items():
            small = round(n_rows * share / 10)
            shapes = {
                "small": (small, COLUMNS),
                "rows": (10 * small, COLUMNS),
                "columns": (small, 10 * COLUMNS),
            }
            work(blobs(300, 0.7, 0).X, 0)  # compiles here, and not inside a measurement
            for size, (rows, columns) in list(shapes.items())[: 2 + widen]:
                if not (file := Path(folder, f"{rows}x{columns}.npy")).exists():
                    np.save(file, blobs(rows, 0.7, seeds[0], columns).X)
                with ProcessPoolExecutor(1, context) as fresh:
                    seconds, peak = fresh.submit(_measure, work, file, seeds).result()
                found.append((name, size, rows, columns, seconds, peak))
    return pd.DataFrame(found, columns=["work", "size", "rows", "columns", "seconds", "peak bytes"])


def _measure(work: Callable[[np.ndarray, int], float], file: Path, seeds: range) -> tuple[float, int]:
    work(blobs(300, 0.7, 0).X, 0)
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    X = np.load(file)
    seconds = [work(X, seeds[0])]
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before
    seconds += [work(X, seed) for seed in seeds[1:]]
    return float(np.median(seconds)), max(peak * MAXRSS_BYTES, X.nbytes)
