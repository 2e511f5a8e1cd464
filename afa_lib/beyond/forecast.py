"""Before any money is spent: whether there are clusters and how many, and what a list should bring."""

import warnings
from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn.exceptions import ConvergenceWarning

from afa_lib.acquisition.prices import fits
from afa_lib.beyond.buying.cluster_buyer import Acquisition
from afa_lib.beyond.mixture.estimator import MaskedMixture
from afa_lib.clustering.metrics import matching_numbers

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
    labels: pd.Series | None = None  # by row label, like the next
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
    misfits = pd.Series({k: _misfit(rows, k, seed) for k in range(1, most + 1)}, name="gain per row")
    return (misfits[1] - misfits).rename_axis("clusters")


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
    """The share of rows in their final cluster after a list for each share of what all gaps cost."""
    return _on_drawn_answers(*_lists(market, shares, seed), market.n_clusters, seed)


def back_test(market: Market, shares: np.ndarray, seed: int) -> Runs:
    """Hide some known cells, rehearse without them, and then buy them back at their column's usual price.

    The real gaps are not for sale here, since nobody knows what they hold. It gives the share of rows that
    are in their cluster of today: as `rehearsed`, and after buying from the `list` and at `random`.
    """
    truth = market.table
    usual = market.costs.where(np.isfinite(market.costs)).median().fillna(np.inf)
    hidden = truth.notna() & np.isfinite(usual) & (np.random.default_rng(seed).random(truth.shape) < HIDDEN)
    costs = pd.DataFrame(np.where(hidden, usual, np.inf), truth.index, truth.columns)
    bought = None if market.bought is None else market.bought.loc[truth.index] & ~hidden
    test = replace(market, table=truth.mask(hidden), costs=costs, labels=None, bought=bought)
    buyer, lists = _lists(test, shares, seed)
    _, at_random = _lists(replace(test, labels=buyer.labels_), shares, seed, "random")
    today = pd.Series(market.labels)[truth.index].to_numpy(int)
    return {
        "rehearsed": _on_drawn_answers(buyer, lists, market.n_clusters, seed, truth.isna()),
        "list": _in_place(buyer, lists, truth, today),
        "random": _in_place(buyer, at_random, truth, today),
    }


@dataclass
class Forecast:
    """What one more list should do to the mean confidence.

    Attributes
    ----------
    confidence : today's.
    shares, spends : the lists that were rehearsed, as shares of what all gaps cost, and in money.
    rehearsals : the share of rows in their final cluster after each, a line for each run.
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
        errors = np.zeros_like(removed)
        if self.tests:
            tested = _doubt_removed(self.tests["rehearsed"])
            errors = _doubt_removed(self.tests["list"]) - tested
            room = np.minimum((1 - removed.mean(axis=0)) / np.maximum(1 - tested, 1e-9), 1)
            errors = np.where(errors > 0, errors * room, errors)
        expected = removed.mean(axis=0) + errors.mean(axis=0)
        variance = (removed.var(axis=0) + errors.var(axis=0)) * (1 + 1 / len(removed))
        half = Z_90 * np.sqrt(variance + unexplained**2 * (self.shares > 0))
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

    rehearsals = []
    tests = []
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        threads = Parallel(-1, "threading", return_as="generator")  # the kernels release the interpreter
        for rehearsal, test in threads(delayed(run)(seed + n) for n in range(n_runs)):
            rehearsals.append(rehearsal)
            tests += [test] if test else []
            after_run()
    stacked = {name: np.stack(runs) for name, runs in pd.DataFrame(tests).items()}
    return Forecast(confidence, shares, shares * everything, np.array(rehearsals), stacked)


def _sample(table: pd.DataFrame, n_rows: int, seed: int) -> pd.DataFrame:
    return table.sample(n_rows, random_state=seed) if len(table) > n_rows else table


def _trial_fit(
    table: pd.DataFrame, n_clusters: int, seed: int, covariance: str = "low-rank"
) -> MaskedMixture:
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return MaskedMixture(n_clusters, covariance=covariance, n_init=TRIAL_STARTS, random_state=seed).fit(
            table
        )


def _misfit(table: pd.DataFrame, n_clusters: int, seed: int) -> float:
    """`bic`, in nats per row."""
    return _trial_fit(table, n_clusters, seed).bic(table) / (2 * len(table))


def _shuffled(column: pd.Series, rng: np.random.Generator) -> pd.Series:
    """The known values in a random order. The gaps stay where they are."""
    known = column.dropna()
    return known.set_axis(rng.permutation(known.index)).reindex(column.index)


def _lists(
    market: Market, shares: np.ndarray, seed: int, policy: str = "information"
) -> tuple[Acquisition, list[pd.DataFrame]]:
    """A buyer, and for each share the head of its ranking that this money covers."""
    spends = shares * market.price_of_everything
    buyer = market.buyer(seed, spends[-1], policy)
    ranking = buyer.ask(market.table.size)
    return buyer, [ranking[fits(ranking["cost"].cumsum(), spend) & (spend > 0)] for spend in spends]


def _on_drawn_answers(
    buyer: Acquisition, lists: list[pd.DataFrame], k: int, seed: int, stay_gaps: pd.DataFrame | None = None
) -> np.ndarray:
    """`_in_place` where the answers are drawn, and the final clusters are a fresh fit to all of them."""
    rng = np.random.default_rng(seed)
    in_place = []
    for _ in range(N_DRAWS):
        answers = buyer.model_.sample_gaps(buyer.table_, rng)
        if stay_gaps is not None:
            answers = answers.mask(stay_gaps)
        in_place.append(_in_place(buyer, lists, answers, _trial_fit(answers, k, seed).labels_))
    return np.mean(in_place, axis=0)


def _in_place(
    buyer: Acquisition, lists: list[pd.DataFrame], answers: pd.DataFrame, final: np.ndarray
) -> np.ndarray:
    """After each list, the share of rows that are in their `final` cluster."""
    values = answers.to_numpy(dtype=object)
    shares = []
    for wanted in lists:
        cells = answers.index.get_indexer(wanted["row"]), answers.columns.get_indexer(wanted["column"])
        labels = deepcopy(buyer).tell(wanted.assign(value=values[cells])).labels_.to_numpy()
        numbers = matching_numbers(labels, final, max(labels.max(), final.max()) + 1)
        shares.append(np.mean(numbers[labels] == final))
    return np.array(shares)


def _doubt_removed(in_place: np.ndarray) -> np.ndarray:
    """Each step's rise as a share of the doubt at the start: this carries over from a sample to the table."""
    start = in_place[:, :1]
    return (in_place - start) / max(1 - start.mean(), 1e-9)
