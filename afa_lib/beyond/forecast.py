"""Before any money is spent: whether there are clusters and how many, and what a list should bring."""

import warnings
from collections.abc import Iterable
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn.exceptions import ConvergenceWarning

from afa_lib.acquisition.prices import fits
from afa_lib.beyond.buying.cluster_buyer import Acquisition
from afa_lib.beyond.mixture.estimator import MaskedMixture
from afa_lib.clustering.compiled import thread_count
from afa_lib.clustering.metrics import misplaced

# A larger table is stood for by a sample, and the many trial fits make few starts: both for speed.
MOST_ROWS = 1000
REHEARSED_ROWS = 400
TRIAL_STARTS = 4
MOST_CLUSTERS = 8
ENOUGH = 0.8  # of the best fit's gain over a single cluster
N_SHUFFLES = 10
CLEARLY = 3  # standard deviations of ten copies, which noise passes once in a hundred, by Student's t
MUCH_OVERLAP = 0.15  # as of two equal groups that lie 2.5 standard deviations apart
N_DRAWS = 2  # of the answers, in each rehearsal
Z_90 = 1.645  # standard deviations on either side, which hold nine cases of ten
STEPS = np.array([0, 1 / 4, 1 / 2, 1])  # of the largest sum that is rehearsed
# The forecast's standard error, over the root of today's doubt. It is the least, in hundredths, at which the
# band held in nine of ten of 232 development campaigns. The rehearsals' own spread foretold the error no
# better. The notebook beyond/forecast_check measures the band with other values.
SPREAD = 0.15


@dataclass(frozen=True)
class Market:
    """A table with gaps, its clusters so far, and the prices."""

    table: pd.DataFrame
    n_clusters: int
    costs: pd.DataFrame
    row_fee: float = 0.0
    labels: pd.Series | None = None  # by row label, like the next
    bought: pd.DataFrame | None = None  # true for the cells that were gaps
    n_init: int = MaskedMixture().n_init

    @property
    def price_of_everything(self) -> float:
        for_sale = self.table.isna() & np.isfinite(self.costs)
        return float(self.costs[for_sale].sum().sum() + self.row_fee * for_sale.any(axis=1).sum())

    def buyer(self, seed: int, budget: float | None = None) -> Acquisition:
        return Acquisition(
            self.table,
            self.n_clusters,
            costs=self.costs,
            row_fee=self.row_fee,
            budget=budget,
            clusterer=MaskedMixture(self.n_clusters, n_init=self.n_init),
            start=self.labels,
            bought=self.bought,
            random_state=seed,
        )

    def for_rehearsal(self, seed: int) -> "Market":
        table = _sample(self.table, REHEARSED_ROWS, seed)
        return replace(self, table=table, costs=self.costs.loc[table.index], n_init=TRIAL_STARTS)


class Sign(NamedTuple):
    """What the known cells show of a given number of clusters."""

    finding: str  # "none", "overlapping" or "distinct"
    gain: float  # as in `compare_cluster_counts`; at or below 0, `bic` prefers a single cluster
    overlap: float  # `MaskedMixture.overlap_` with every gap drawn: about the share of rows between clusters


def compare_cluster_counts(table: pd.DataFrame, seed: int) -> pd.Series:
    """For each number of clusters, how much better it fits than a single cluster does.

    The gain is the fall in the Bayesian information criterion, halved and per row: the log-likelihood
    that a row gains, less a charge for the further parameters.

    Examples
    --------
    >>> from sklearn.datasets import make_blobs
    >>> table = pd.DataFrame(make_blobs(60, centers=10 * np.eye(3), random_state=0)[0])
    >>> fewest_that_fit(compare_cluster_counts(table, seed=0))
    3
    """
    rows = _sample(table.dropna(how="all"), MOST_ROWS, seed)
    most = min(MOST_CLUSTERS, len(rows.drop_duplicates()) // 5)
    if most < 2:
        raise ValueError(
            "The table has too few distinct rows to suggest a number of clusters. Give `n_clusters`."
        )
    counts = pd.RangeIndex(1, most + 1, name="clusters")
    misfits = pd.Series(_on_threads(delayed(_misfit)(rows, k, seed) for k in counts), counts)
    return (misfits[1] - misfits).rename("gain per row")


def fewest_that_fit(gains: pd.Series) -> int:
    """The smallest number of clusters, from 2, that brings most of the best gain.

    Real groups are never quite the model's, so `bic` alone goes on adding clusters that gain little.
    """
    gains = gains.loc[2:]
    return int((gains >= min(ENOUGH * gains.max(), gains.max())).idxmax())


def sign_of_clusters(table: pd.DataFrame, n_clusters: int, seed: int) -> Sign:
    """Whether there is anything to find.

    Groups are distinct if `bic` prefers them to one cluster and few rows lie between them. But `bic` rejects
    many a real grouping. So the finding is "none" only if the table also fits not clearly better
    than copies in which each column is shuffled. Those fits have two clusters and no factors: any grouping
    shows in its strongest split, and further parameters would only add noise.
    """
    rows = _sample(table.dropna(how="all"), MOST_ROWS, seed)
    model = _trial_fit(rows, n_clusters, seed)
    gain = _misfit(rows, 1, seed) - model.bic(rows) / (2 * len(rows))
    overlap = _trial_fit(model.sample_gaps(rows, seed), n_clusters, seed).overlap_
    if gain > 0 and overlap <= MUCH_OVERLAP:
        return Sign("distinct", gain, overlap)
    rng = np.random.default_rng(seed)
    copies = [rows.apply(_shuffled, rng=rng) for _ in range(N_SHUFFLES)]
    as_it_is, *shuffled = (_trial_fit(one, 2, seed, "diagonal").score(one) for one in [rows, *copies])
    better = as_it_is > np.mean(shuffled) + CLEARLY * np.std(shuffled, ddof=1)
    return Sign("overlapping" if better else "none", gain, overlap)


def rehearse(market: Market, shares: np.ndarray, seed: int) -> np.ndarray:
    """The share of rows in their final cluster after a list for each share of what all gaps cost.

    The answers are drawn at random, and the final clusters are a fresh fit to all of them.
    """
    spends = shares * market.price_of_everything
    buyer = market.buyer(seed, spends[-1])
    ranking = buyer.ask(market.table.size)
    lists = [ranking[fits(ranking["cost"].cumsum(), spend) & (spend > 0)] for spend in spends]

    rng = np.random.default_rng(seed)
    wrong = []
    for _ in range(N_DRAWS):
        answers = buyer.model_.sample_gaps(market.table, rng)
        final = _trial_fit(answers, market.n_clusters, seed).labels_
        wrong.append([misplaced(_clusters_after(buyer, wanted, answers), final) for wanted in lists])
    return 1 - np.mean(wrong, axis=0)


@dataclass
class Forecast:
    """What one more list should do to the mean confidence."""

    confidence: float  # today's
    spends: np.ndarray  # the prices of the lists that were rehearsed, from 0
    rehearsals: np.ndarray  # runs × lists: the share of rows in their final cluster

    def curve(self) -> pd.DataFrame:
        """By spend: the `expected` confidence, and its 90% band from `low` to `high`.

        What carries over from a sample to the table is the share of the doubt that a list removes.
        """
        rehearsed = self.rehearsals.mean(axis=0)
        share_removed = (rehearsed - rehearsed[0]) / max(1 - rehearsed[0], 1e-9)
        doubt = 1 - self.confidence
        expected = self.confidence + doubt * share_removed
        reach = Z_90 * SPREAD * np.sqrt(doubt) * (self.spends > 0)
        curve = {"expected": expected, "low": expected - reach, "high": expected + reach}
        return pd.DataFrame(curve, pd.Index(self.spends, name="spend")).clip(0, 1)

    def at(self, spend: float) -> pd.Series:
        return self.curve().apply(lambda column: np.interp(spend, self.spends, column))


def make_forecast(
    market: Market, confidence: float, price: float, seed: int = 0, n_runs: int = 3
) -> Forecast:
    """Rehearse lists of up to twice the `price` of today's, each run on a sample of the rows."""
    everything = market.price_of_everything
    shares = STEPS * np.clip(2 * price / everything, 1 / 16, 1)
    runs = [delayed(rehearse)(market.for_rehearsal(run), shares, run) for run in range(seed, seed + n_runs)]
    return Forecast(confidence, shares * everything, np.array(_on_threads(runs)))


def _on_threads(calls: Iterable[Any]) -> list[Any]:
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return Parallel(thread_count(), "threading")(calls)  # the kernels release the interpreter


def _sample(table: pd.DataFrame, n_rows: int, seed: int) -> pd.DataFrame:
    return table.sample(n_rows, random_state=seed) if len(table) > n_rows else table


def _trial_fit(
    table: pd.DataFrame, n_clusters: int, seed: int, covariance: str = "low-rank"
) -> MaskedMixture:
    model = MaskedMixture(n_clusters, covariance=covariance, n_init=TRIAL_STARTS, random_state=seed)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return model.fit(table)


def _misfit(table: pd.DataFrame, n_clusters: int, seed: int) -> float:
    """`bic`, in nats per row."""
    return _trial_fit(table, n_clusters, seed).bic(table) / (2 * len(table))


def _shuffled(column: pd.Series, rng: np.random.Generator) -> pd.Series:
    """The known values in a random order. The gaps stay where they are."""
    known = column.dropna()
    return known.set_axis(rng.permutation(known.index)).reindex(column.index)


def _clusters_after(buyer: Acquisition, wanted: pd.DataFrame, answers: pd.DataFrame) -> np.ndarray:
    """The rows' clusters once a list is filled in from `answers`. The buyer stays as it is."""
    cells = answers.index.get_indexer(wanted["row"]), answers.columns.get_indexer(wanted["column"])
    filled_in = wanted.assign(value=answers.to_numpy(dtype=object)[cells])
    return deepcopy(buyer).tell(filled_in).model_.labels_
