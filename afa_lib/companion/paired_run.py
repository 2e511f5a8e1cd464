"""One run of a race: every policy buys from the same starting cells and the same first clusters."""

import traceback
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from afa_lib.acquisition.oracle import Oracle
from afa_lib.acquisition.policies import Policy
from afa_lib.acquisition.simulation import simulate
from afa_lib.acquisition.state import Cells, State
from afa_lib.clustering.adapters import configure, fitted, takes_gaps, takes_raw_columns
from afa_lib.clustering.kmeans import MaskedKMeans, column_means
from afa_lib.clustering.metrics import agreement
from afa_lib.preprocessing import count_levels, one_hot, standardise


class Draw(NamedTuple):
    """The table of one run."""

    table: pd.DataFrame  # the rows and columns drawn, as they were given
    complete: np.ndarray
    classes: np.ndarray | None
    start: np.ndarray
    n_clusters: int
    seed: int
    categorical: np.ndarray
    n_bins: int | None  # set if every cell is a bin number
    rows: np.ndarray  # their positions in the problem's table
    columns: np.ndarray


class Entrant(NamedTuple):
    name: str
    policy: Policy | None  # None for the oracle, which is made anew for each table
    clusterer: Any  # None for the paper's k-means
    alpha: float | None


@dataclass(frozen=True)
class PairedRun:
    dataset: str
    drawn: Draw
    prices: np.ndarray
    budget: float  # for purchases, beyond the price of the starting cells
    batch_size: int
    n_rounds: int | None
    warm_start: bool
    own_units: bool

    def results(self, entrants: list[Entrant], run: int) -> pd.DataFrame:
        """The lines of `race` for this run."""
        drawn = self.drawn
        market = self._market()
        lines = []
        fits = {}  # by clusterer: to the starting cells and to the complete table, each made only once
        for entrant in entrants:
            clusterer = entrant.clusterer
            with self._blaming(entrant):
                if id(clusterer) not in fits:
                    fits[id(clusterer)] = self._refitter(clusterer, drawn.start), self._complete(clusterer)
                first, complete = fits[id(clusterer)]
                cluster = deepcopy(first)
                policy = self._policy(entrant, cluster, complete)
                labels, bought, spent, _ = simulate(
                    drawn.complete, drawn.start, policy, cluster, self.batch_size, self.n_rounds, **market
                )
            moved = np.append(0, (labels[1:] != labels[:-1]).sum(axis=1))
            keys = {"dataset": self.dataset, "policy": entrant.name, "run": run}
            counts = {"phase": np.arange(len(labels)), "bought": bought, "spent": spent, "moved": moved}
            lines.append(pd.DataFrame(keys | counts | self._scores(labels, complete.labels)))
        return pd.concat(lines)

    def _scores(self, labels: np.ndarray, complete_labels: np.ndarray) -> dict[str, Any]:
        """Each phase's clusters against the classes, if any, and against the complete table's clusters."""
        scores: dict[str, Any] = {}
        if self.drawn.classes is not None:
            scores |= agreement(self.drawn.classes, labels)
            scores["complete ARI"] = agreement(self.drawn.classes, complete_labels[None])["ARI"][0]
        return scores | {"agreement": agreement(complete_labels, labels)["ARI"]}

    def _complete(self, clusterer: Any) -> State:
        """The state once every cell is known, and the table is clustered afresh."""
        drawn = self.drawn
        # The paper's k-means has a single start, which often ends far from the best clusters.
        fresh = self._refitter(MaskedKMeans() if clusterer is None else clusterer, drawn.complete)
        for_sale = np.zeros(drawn.complete.shape, dtype=bool)
        return State(fresh.X, fresh.model, drawn.categorical, for_sale, self.prices, n_bins=drawn.n_bins)

    def _market(self) -> dict[str, Any]:
        drawn = self.drawn
        initial = float(np.where(np.isfinite(drawn.start) & np.isfinite(self.prices), self.prices, 0).sum())
        money = {"costs": self.prices, "initial_cost": initial, "budget": initial + self.budget}
        return money | {"seed": drawn.seed, "n_bins": drawn.n_bins, "categorical": drawn.categorical}

    def _policy(self, entrant: Entrant, cluster: "_Refitter", complete: State) -> Policy:
        drawn = self.drawn
        policy = deepcopy(entrant.policy)  # what it remembers of one run must not reach the next
        if policy is None:
            oracle = Oracle(drawn.complete, complete, cluster, until_spent=bool(self.n_rounds))
            return Policy(oracle.gains, alpha=entrant.alpha)
        if policy.model_class is None or isinstance(entrant.clusterer, policy.model_class):
            return policy
        policy_model = self._model(policy.model_class())
        policy_gains = policy.gains

        def gains(state: State, cells: Cells, rng: np.random.Generator) -> np.ndarray:
            """The policy reads a model of its own, and the race's clusterer is judged."""
            known = np.where(np.isnan(state.X), np.nan, drawn.complete)  # in the units that stay the same
            return policy_gains(replace(state, X=known, model=fitted(policy_model, known)), cells, rng)

        return replace(policy, gains=gains)

    def _model(self, clusterer: Any) -> Any:
        drawn = self.drawn
        if clusterer is None:
            model = _TrustingKMeans(drawn.n_clusters, init="random", n_init=1, warm_start=self.warm_start)
            model.random_state = np.random.RandomState(drawn.seed)  # one stream, so that fresh starts differ
            return model
        # Filled gaps are many equal values, on which a warm Gaussian mixture collapses for good.
        warm = takes_raw_columns(clusterer) or (self.warm_start and takes_gaps(clusterer))
        settings: dict[str, Any] = {"warm_start": warm}
        if drawn.categorical.any():
            settings["categorical"] = drawn.categorical
        return configure(clone(clusterer), drawn.n_clusters, drawn.seed, random_state=drawn.seed, **settings)

    def _refitter(self, clusterer: Any, known: np.ndarray) -> "_Refitter":
        # Every category has its coordinate from the start, or a new one would end the warm start.
        n_levels = count_levels(self.drawn.complete, self.drawn.categorical)
        return _Refitter(self._model(clusterer), known, self.drawn.categorical, n_levels, self.own_units)

    @contextmanager
    def _blaming(self, entrant: Entrant) -> Iterator[None]:
        # An early phase that leaves a cluster empty is scored like any other, and needs no warning.
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            try:
                yield
            except Exception as error:
                cause = traceback.format_exception_only(error)[-1].splitlines()[0]
                raise ValueError(f"The policy {entrant.name!r} failed on {self.dataset}. {cause}") from error


class _Refitter:
    """The `cluster` of a `Loop`, for any clusterer. Its first call returns the fit to `known`."""

    def __init__(
        self, model: Any, known: np.ndarray, categorical: np.ndarray, n_levels: np.ndarray, scale: bool
    ) -> None:
        self.model = model
        self.categorical = categorical
        self.n_levels = n_levels
        self.scale = scale
        self.takes_gaps = takes_gaps(model)
        self.is_first_call = True
        self._fit(known)

    def __call__(self, known: np.ndarray) -> tuple[np.ndarray, Any]:
        if self.is_first_call:
            self.is_first_call = False
        else:
            self._fit(known)
        self.X.flags.writeable = False
        return self.X, self.model

    def _fit(self, known: np.ndarray) -> None:
        if takes_raw_columns(self.model):
            self.X = points = known
        else:
            self.X = standardise(known, self.categorical) if self.scale else known
            points = one_hot(self.X, self.categorical, self.n_levels)[0]
            if not self.takes_gaps:
                points = np.where(np.isnan(points), column_means(points), points)
        fitted(self.model, points)


class _TrustingKMeans(MaskedKMeans):
    """Skips scikit-learn's checks of the input, which cost more than a phase's clustering."""

    def _validate(self, X: Any, reset: bool) -> np.ndarray:
        self.n_features_in_ = X.shape[1]
        return X
