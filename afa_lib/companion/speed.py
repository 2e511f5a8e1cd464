"""Races against other programs, on the same data and the same threads. The peers are imported on use."""

import time
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from sklearn.cluster import KMeans
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score

from afa_lib import Acquisition, MaskedKMeans, MaskedMixture
from afa_lib.acquisition.expected_utility import expected_moves
from afa_lib.acquisition.state import State, uniform
from afa_lib.acquisition.values import N_BINS
from afa_lib.clustering.lloyd import cluster_means, squared_distances
from afa_lib.companion import published
from afa_lib.companion.utility_paper import patients, thyroid_payoff
from afa_lib.utility.clusterers import WeightedKMeans
from afa_lib.utility.decisions import SummedPayoff, decide

K, COLUMNS, BATCH, ITERATIONS = 8, 20, 1000, 20


class Race(NamedTuple):
    """Seconds on both sides. `goal` is the speed-up to reach; below 1, we may be that much slower."""

    work: str
    peer: str
    ours: float
    theirs: float
    goal: float
    quality: str = ""
    as_good: bool = True


class Blobs(NamedTuple):
    complete: np.ndarray
    X: np.ndarray
    classes: np.ndarray


def blobs(n_rows: int, missing: float, seed: int, n_columns: int = COLUMNS) -> Blobs:
    complete, classes = make_blobs(n_rows, n_columns, centers=K, cluster_std=6, random_state=seed)
    gaps = np.random.default_rng(seed).random(complete.shape) < missing
    return Blobs(complete, np.where(gaps, np.nan, complete), classes)


def timed(function: Callable[..., Any], *arguments: Any) -> tuple[float, Any]:
    start = time.perf_counter()
    result = function(*arguments)
    return time.perf_counter() - start, result


def median_time(function: Callable[..., Any], *arguments: Any, repeats: int = 5) -> float:
    """After one call that is not counted, which loads the compiled code."""
    function(*arguments)
    return float(np.median([timed(function, *arguments)[0] for _ in range(repeats)]))


def iteration_time(model: Any, X: np.ndarray) -> float:
    """The mean of twenty Lloyd iterations: a fit of one iteration, subtracted, takes the set-up out."""
    short = median_time(model.set_params(max_iter=1).fit, X)
    long = median_time(model.set_params(max_iter=1 + ITERATIONS).fit, X)
    return max(long - short, 1e-9) / max(model.n_iter_ - 1, 1)


def _slow_start(data: Blobs) -> np.ndarray:
    """All centres in one blob, so that neither side converges while it is being timed."""
    return data.complete[data.classes == 0][:K]


def lloyd_seconds(data: Blobs) -> float:
    return iteration_time(KMeans(K, init=_slow_start(data), n_init=1, tol=0), data.complete)


def kmeans_iteration(n_rows: int, seed: int) -> list[Race]:
    data = blobs(n_rows, 0.5, seed)
    ours = iteration_time(MaskedKMeans(K, init=_slow_start(data)), data.X)
    return [Race("One k-means iteration", "scikit-learn, complete table", ours, lloyd_seconds(data), 1 / 1.5)]


def kmeans_fit(n_rows: int, seeds: range) -> list[Race]:
    from KmeansWithNulls import KmeansWithNulls
    from kPOD import k_pod

    fits: dict[str, Callable[[np.ndarray, int], Any]] = {
        "ours": lambda X, seed: MaskedKMeans(K, n_init=1, random_state=seed).fit(X).labels_,
        "kmeanswithnulls": lambda X, seed: KmeansWithNulls(K, random_state=seed).fit(X).labels_,
        "kPOD": lambda X, seed: k_pod(X, K)[0].astype(int),
    }
    X, found = blobs(n_rows, 0.5, seeds[0]).X, {}
    fits["ours"](X[:100], 0)
    for name, fit in fits.items():
        results = []
        for seed in seeds:
            np.random.seed(seed)  # noqa: NPY002 (kPOD draws from the global generator)
            seconds, labels = timed(fit, X, seed)
            distances = squared_distances(X, cluster_means(X, labels, K)[0])
            results.append((seconds, distances[np.arange(n_rows), labels].sum()))
        found[name] = np.median(results, axis=0)
    ours, objective = found.pop("ours")
    return [
        Race(
            "A k-means fit",
            name,
            ours,
            seconds,
            30,
            f"objective {objective / theirs - 1:+z.2%}",
            objective <= 1.001 * theirs,
        )
        for name, (seconds, theirs) in found.items()
    ]


def mixture_fit(n_rows: int, seeds: range, tol: float = 1e-5) -> list[Race]:
    from stepmix import StepMix

    data, results = blobs(n_rows, 0.5, seeds[0]), []
    MaskedMixture(K, covariance="diagonal").fit(data.X[:500])
    for seed in seeds:
        ours = MaskedMixture(K, covariance="diagonal", tol=tol, n_init=1, max_iter=1000, random_state=seed)
        peer = StepMix(K, measurement="gaussian_diag_nan", abs_tol=tol, random_state=seed, progress_bar=0)
        with warnings.catch_warnings(action="ignore"):
            seconds = [timed(model.fit, data.X)[0] for model in (ours, peer)]
            labels = ours.labels_, peer.predict(data.X)
        results.append([*seconds, *(adjusted_rand_score(data.classes, found) for found in labels)])
    own, theirs, own_ari, their_ari = np.median(results, axis=0)
    quality = f"ARI {own_ari:.4f} against {their_ari:.4f}"
    return [
        Race(
            "A diagonal mixture fit",
            "StepMix",
            own,
            theirs,
            50,
            quality,
            round(own_ari, 4) >= round(their_ari, 4),
        )
    ]


def binned_state(n_rows: int, seed: int) -> State:
    X = blobs(n_rows, 0.7, seed).X
    low, high = np.nanmin(X, axis=0), np.nanmax(X, axis=0)
    X = np.minimum((X - low) / (high - low) * N_BINS // 1, N_BINS - 1)
    model = MaskedKMeans(K, n_init=1, random_state=seed).fit(X)
    return State(X, model, np.zeros(COLUMNS, bool), np.isnan(X), np.ones(X.shape), n_bins=N_BINS)


def literal_eu(state: State, row: int, column: int) -> float:
    """The paper's definition as it reads, in NumPy."""
    X, labels = state.X, state.model.labels_
    chances, moves = np.zeros(N_BINS), np.zeros(N_BINS)
    known = ~np.isnan(X[row])
    for value in range(N_BINS):
        alike = X[X[:, column] == value][:, known]
        likelihoods = ((alike == X[row, known]).sum(axis=0) + 1) / ((~np.isnan(alike)).sum(axis=0) + N_BINS)
        chances[value] = (len(alike) + 1) * likelihoods.prod()
        after, centres = X.copy(), state.model.cluster_centers_.copy()
        after[row, column] = value
        centres[labels[row], column] = np.nanmean(after[labels == labels[row], column])
        moves[value] = (np.nansum((after[:, None] - centres) ** 2, axis=2).argmin(axis=1) != labels).sum()
    return float(chances @ moves / chances.sum())


def exact_eu(n_rows: int, seed: int, n_sampled: int = 20) -> list[Race]:
    state, rng = binned_state(n_rows, seed), np.random.default_rng(seed)
    cells = uniform(state, None, rng)
    ours, sample = median_time(expected_moves, state, cells, rng), rng.choice(len(cells.rows), n_sampled)
    seconds, literal = timed(lambda: [literal_eu(state, cells.rows[i], cells.columns[i]) for i in sample])
    error = np.abs(expected_moves(state, cells, rng)[sample] - literal).max()
    theirs = seconds / n_sampled * len(cells.rows)
    return [
        Race(
            "EU of every gap",
            "the definition in NumPy",
            ours,
            theirs,
            20_000,
            f"differs by {error:.0e}",
            error < 1e-9,
        )
    ]


def buy(X: np.ndarray, answer: Callable[[Any, Any], Any], n_rounds: int = 3) -> tuple[float, float]:
    """Seconds for the default policy's start, and the median of its later rounds."""
    start = time.perf_counter()
    buyer = Acquisition(X, K, random_state=0)
    wanted = buyer.ask(BATCH)
    first, later = time.perf_counter() - start, []
    for _ in range(n_rounds):
        start = time.perf_counter()
        wanted = buyer.tell(wanted.assign(value=answer(wanted["row"], wanted["column"]))).ask(BATCH)
        later.append(time.perf_counter() - start)
    return first, float(np.median(later))


def default_policy(n_rows: int, seed: int) -> list[Race]:
    data = blobs(n_rows, 0.7, seed)
    buy(data.X[:500], lambda rows, columns: data.complete[rows, columns], 1)
    first, later = buy(data.X, lambda rows, columns: data.complete[rows, columns])
    peer, theirs = "100 scikit-learn iterations", 100 * lloyd_seconds(data)
    return [
        Race("Default policy: start and first ask", peer, first, theirs, 1 / 5),
        Race("Default policy: a later tell and ask", peer, later, theirs, 1),
    ]


def weight_search(seeds: range) -> list[Race]:
    """One evaluation is k-means under the weights, then the decisions and their utility."""
    races, k = [], published.THYROID_CLUSTERS
    for mix, name, goal in ("balanced", "balanced", 5), ("skewed", "full", 2):
        results = []
        for seed in seeds:
            table, classes = patients("thyroid-train", mix, seed)
            X, weights = table.to_numpy(), np.random.default_rng(seed).integers(1, 4, table.shape[1])
            cluster = WeightedKMeans(X, k, seed)
            value = SummedPayoff(thyroid_payoff(classes, f"weighted, {mix}", "U1"))
            peer = KMeans(k, init=cluster.start(k) * np.sqrt(weights), n_init=1, tol=0)
            sides = partial(_evaluate, cluster, value, weights), partial(peer.fit, X * np.sqrt(weights))
            # In turns, since a machine's speed drifts by more than such short calls differ.
            turns = [[median_time(side, repeats=20) for side in sides] for _ in range(15)]
            results.append(np.median(turns, axis=0))
        ours, theirs = np.mean(results, axis=0)
        races.append(
            Race(f"One step of the weight search, {name} thyroid", "scikit-learn", ours, theirs, goal)
        )
    return races


def _evaluate(cluster: WeightedKMeans, value: SummedPayoff, weights: np.ndarray) -> None:
    decide(value(cluster(feature_weights=weights).labels))
