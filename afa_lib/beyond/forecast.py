"""Buying without money: how many clusters to ask for, what a list should bring, and a test of that."""

import warnings
from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy import stats
from sklearn.exceptions import ConvergenceWarning

from afa_lib.acquisition.prices import fits
from afa_lib.beyond.buying.buyer import UNAVAILABLE
from afa_lib.beyond.buying.cluster_buyer import Acquisition
from afa_lib.beyond.mixture.estimator import MaskedMixture
from afa_lib.clustering.metrics import matching_numbers

# A larger table is stood for by a sample, and the many trial fits make few starts: both for speed.
MOST_ROWS, REHEARSED_ROWS, TRIAL_STARTS = 1000, 400, 4
MOST_CLUSTERS = 8
ENOUGH = 0.8  # of the best fit's gain over a single cluster
STEPS = np.array([0, 1 / 4, 1 / 2, 1])  # of the largest sum that is rehearsed
HIDDEN = 1 / 3  # of the known cells, in a back test
# The spread of the outcome that no rehearsal shows, as a share of today's doubt. The notebook
# beyond/forecast_check measures the band with it and without.
UNEXPLAINED = 0.2

Runs = dict[str, np.ndarray]  # each a line for each run, and a column for each step


@dataclass(frozen=True)
class Market:
    """A table with gaps, its clusters so far, and the prices."""

    table: pd.DataFrame
    n_clusters: int
    costs: pd.DataFrame
    row_fee: float = 0.0
    labels: pd.Series | None = None
    bought: pd.DataFrame | None = None  # true for the cells that were gaps
    n_init: int = MaskedMixture().n_init

    @property
    def price_of_everything(self) -> float:
        for_sale = self.table.isna() & np.isfinite(self.costs)
        return float(self.costs[for_sale].sum().sum() + self.row_fee * for_sale.any(axis=1).sum())

    def buyer(self, seed: int, budget: float | None = None, policy: str = "information") -> Acquisition:
        return Acquisition(
            self.table,
            self.n_clusters,
            costs=self.costs,
            row_fee=self.row_fee,
            budget=budget,
            policy=policy,
            clusterer=MaskedMixture(self.n_clusters, n_init=self.n_init),
            start=self.labels,
            bought=self.bought,
            random_state=seed,
        )

    def for_rehearsal(self, seed: int) -> "Market":
        rows = _sample(self.table, REHEARSED_ROWS, seed).index
        parts = {name: getattr(self, name) for name in ("table", "costs", "labels", "bought")}
        sampled = {name: part.loc[rows] for name, part in parts.items() if part is not None}
        return replace(self, n_init=TRIAL_STARTS, **sampled)


def compare_cluster_counts(table: pd.DataFrame, seed: int, only: int = 0) -> pd.Series:
    """For each number of clusters, or `only` one, how much better it fits than a single cluster does.

    The gain is the fall in the Bayesian information criterion, halved and per row: the log-likelihood
    that a row gains, less a charge for the further parameters.
    """
    rows = _sample(table.dropna(how="all"), MOST_ROWS, seed)
    most = min(MOST_CLUSTERS, len(rows.drop_duplicates()) // 5)
    if most < 2 and not only:
        raise ValueError(
            "The table has too few distinct rows to suggest a number of clusters. Give `n_clusters`."
        )
    counts = pd.Index(sorted({1, only}) if only else range(1, most + 1), name="clusters")
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        bic = [MaskedMixture(k, n_init=TRIAL_STARTS, random_state=seed).fit(rows).bic(rows) for k in counts]
    return pd.Series((bic[0] - np.array(bic)) / (2 * len(rows)), counts, name="gain per row")


def fewest_that_fit(gains: pd.Series) -> int:
    """The smallest number of clusters, from 2, that comes near the best fit."""
    gains = gains.loc[2:]
    return int((gains >= min(ENOUGH * gains.max(), gains.max())).idxmax())


def rehearse(market: Market, shares: np.ndarray, seed: int) -> np.ndarray:
    """Mean confidence after a list for each share of what all gaps cost, on answers from the model."""
    buyer, lists = _lists(market, shares, seed)
    return _confidence(_after(buyer, lists, buyer.model_.sample_gaps(market.table, seed)))


def back_test(market: Market, shares: np.ndarray, seed: int) -> Runs:
    """Hide some known cells, rehearse without them, and then buy them back at their column's usual price.

    The real gaps are not for sale here, since nobody knows what they hold. Beside the mean confidence,
    `rehearsed` and `reached`, it gives the share of rows that are in their cluster of today, after
    buying from the `list` and at `random`.
    """
    truth = market.table
    usual = market.costs.where(np.isfinite(market.costs)).median().fillna(np.inf)
    hidden = truth.notna() & np.isfinite(usual) & (np.random.default_rng(seed).random(truth.shape) < HIDDEN)
    costs = pd.DataFrame(np.where(hidden, usual, np.inf), truth.index, truth.columns)
    bought = None if market.bought is None else market.bought & ~hidden
    test = replace(market, table=truth.mask(hidden), costs=costs, labels=None, bought=bought)
    buyer, lists = _lists(test, shares, seed)
    drawn, real = buyer.model_.sample_gaps(test.table, seed), _after(buyer, lists, truth)
    at_random = _after(buyer, _lists(replace(test, labels=buyer.labels_), shares, seed, "random")[1], truth)

    def in_place(buyers: list[Acquisition]) -> np.ndarray:
        goal, found = np.asarray(market.labels), [after.labels_.to_numpy() for after in buyers]
        return np.array([np.mean(matching_numbers(f, goal, market.n_clusters)[f] == goal) for f in found])

    confidence = {"rehearsed": _confidence(_after(buyer, lists, drawn)), "reached": _confidence(real)}
    return confidence | {"list": in_place(real), "random": in_place(at_random)}


@dataclass
class Forecast:
    """What one more list should do to the mean confidence.

    Attributes
    ----------
    confidence : today's.
    shares, spends : the lists that were rehearsed, as shares of what all gaps cost, and in money.
    rehearsals : the mean confidence after each, a line for each run.
    tests : the back tests at the same shares; empty if the table has too few known cells for one.
    """

    confidence: float
    shares: np.ndarray
    spends: np.ndarray
    rehearsals: np.ndarray
    tests: Runs

    def curve(self, unexplained: float = UNEXPLAINED) -> pd.DataFrame:
        """By spend: the confidence as rehearsed, as corrected by the back test, and its 90% band.

        With r the share of the doubt that a rehearsal removes, and e a back test's real less rehearsed share,
        the forecast is mean(r) + mean(e), ± 1.645 √((var r + var e)(1 + 1/n) + unexplained²) over n runs.
        A positive e shrinks with the doubt that is left, so that no correction promises certainty.
        """
        removed = _doubt_removed(self.rehearsals)
        n_runs, errors = len(removed), np.zeros_like(removed)
        if self.tests:
            tested = _doubt_removed(self.tests["rehearsed"])
            errors = _doubt_removed(self.tests["reached"]) - tested
            room = np.minimum((1 - removed.mean(axis=0)) / np.maximum(1 - tested, 1e-9), 1)
            errors = np.where(errors > 0, errors * room, errors)
        expected = removed.mean(axis=0) + errors.mean(axis=0)
        variance = (removed.var(axis=0) + errors.var(axis=0)) * (1 + 1 / n_runs) + unexplained**2 * (
            self.shares > 0
        )
        half = stats.norm.ppf(0.95) * np.sqrt(variance)
        shares = {
            "rehearsed": removed.mean(axis=0),
            "expected": expected,
            "low": expected - half,
            "high": expected + half,
        }
        curve = pd.DataFrame(shares, pd.Index(self.spends, name="spend"))
        return (self.confidence + (1 - self.confidence) * curve).clip(0, 1)

    def at(self, spend: float, unexplained: float = UNEXPLAINED) -> pd.Series:
        return self.curve(unexplained).apply(lambda column: np.interp(spend, self.spends, column))


def foresee(
    market: Market,
    confidence: float,
    price: float,
    seed: int = 0,
    n_runs: int = 3,
    after_run: Callable[[], object] = lambda: None,
) -> Forecast:
    """Rehearse lists of up to twice the `price` of today's, and back-test each rehearsal."""
    everything = market.price_of_everything
    shares = STEPS * min(max(2 * price / everything, 1 / 16), 1)

    def run(seed: int) -> tuple[np.ndarray, Runs]:
        small = market.for_rehearsal(seed)
        testable = len(small.table.dropna(how="all").drop_duplicates()) >= 5 * market.n_clusters
        return rehearse(small, shares, seed), back_test(small, shares, seed) if testable else {}

    rehearsals, tests = [], []
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        threads = Parallel(-1, "threading", return_as="generator")  # the kernels release the interpreter
        for rehearsal, test in threads(delayed(run)(seed + n) for n in range(n_runs)):
            rehearsals.append(rehearsal)
            tests += [test] if test else []
            after_run()
    stacked = {name: np.array([test[name] for test in tests]) for name in (tests[0] if tests else ())}
    return Forecast(confidence, shares, shares * everything, np.array(rehearsals), stacked)


def _sample(table: pd.DataFrame, n_rows: int, seed: int) -> pd.DataFrame:
    return table.sample(n_rows, random_state=seed) if len(table) > n_rows else table


def _lists(
    market: Market, shares: np.ndarray, seed: int, policy: str = "information"
) -> tuple[Acquisition, list[pd.DataFrame]]:
    """A buyer, and for each share the head of its ranking that this money covers."""
    spends = shares * market.price_of_everything
    buyer = market.buyer(seed, spends[-1], policy)
    ranking = buyer.ask(market.table.size)
    return buyer, [ranking[fits(ranking["cost"].cumsum(), spend) & (spend > 0)] for spend in spends]


def _after(buyer: Acquisition, lists: list[pd.DataFrame], answers: pd.DataFrame) -> list[Acquisition]:
    """The buyer as it would stand after each list."""
    values, buyers = answers.to_numpy(dtype=object), []
    for wanted in lists:
        cells = answers.index.get_indexer(wanted["row"]), answers.columns.get_indexer(wanted["column"])
        filled = wanted.assign(value=values[cells]).fillna({"value": UNAVAILABLE})
        buyers.append(deepcopy(buyer).tell(filled) if len(filled) else buyer)
    return buyers


def _confidence(buyers: list[Acquisition]) -> np.ndarray:
    return np.array([buyer.confidence_.mean() for buyer in buyers])


def _doubt_removed(confidence: np.ndarray) -> np.ndarray:
    """Each step's rise as a share of the doubt at the start: this carries over from a sample to the table."""
    start = confidence[:, :1]
    return (confidence - start) / np.maximum(1 - start, 1e-9)
