"""Buying values to improve the clustering of a user's table."""

from collections.abc import Hashable, Iterable
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from afa_lib.acquisition.policies import PolicyLike, as_policy
from afa_lib.beyond.buying.buyer import Buyer
from afa_lib.beyond.buying.table_clusterer import TableClusterer
from afa_lib.beyond.mixture.confidence import N_FITS
from afa_lib.beyond.mixture.estimator import MaskedMixture
from afa_lib.beyond.mixture.input import by_label
from afa_lib.beyond.profiles import Profiles
from afa_lib.clustering.adapters import configure, count_parameter, takes_raw_columns
from afa_lib.clustering.checks import checked_start
from afa_lib.clustering.kmeans import MaskedKMeans
from afa_lib.preprocessing import Encoder, as_table, has_column_names


class Acquisition(Buyer):
    """Says which missing values to buy so that the clusters come out right.

    `ask` proposes cells, `tell` records their values and clusters again, and `run` does both in a loop.
    Cells are ranked by the policy's expected gain divided by their price.

    Parameters
    ----------
    table : a data frame or an array, with gaps. It is never changed.
    n_clusters : the number of clusters. A clusterer such as DBSCAN finds its own.
    costs : one price, one for each column or one for each cell. Infinity means not for sale.
    row_fee : paid once for each row that is answered in a round.
    budget : the limit on the total cost, which starts at `initial_cost`.
    policy : a name such as "eu", a `Policy`, or a function that gives each candidate cell a gain.
    alpha : the candidates that the paper's policies score for each cell of a batch, or None for all.
    clusterer : any scikit-learn clusterer. The default is `MaskedMixture` for the policy "information",
        and `MaskedKMeans` for the others.
    categorical : columns of numbers that stand for categories.
    start : an earlier round's cluster of each row, to go on from.
    bought : a mask like the table, of the cells that earlier rounds filled. The mixture learns from which
        cells were gaps at first, and must not mistake what was chosen for that.
    random_state : fixes the clusters and the ties.

    References
    ----------
    Vu, Bilenko, Melville and Saar-Tsechansky, "Intelligent Information Acquisition for Improved
    Clustering", Algorithm 1.

    Examples
    --------
    >>> table = pd.DataFrame({"age": [20, 22, 60, 63] * 10, "visits": [9, 8, 1, 2] * 10}, dtype=float)
    >>> table.loc[0] = np.nan
    >>> buyer = Acquisition(table, n_clusters=2, costs={"age": 1, "visits": 5}, random_state=0)
    >>> wanted = buyer.ask(1)
    >>> wanted[["row", "column", "cost"]].to_numpy().tolist()
    [[0, 'age', 1.0]]
    >>> buyer.tell(wanted.assign(value=21)).spent_
    1.0
    """

    def __init__(
        self,
        table: Any,
        n_clusters: int,
        *,
        costs: Any = 1.0,
        row_fee: float = 0.0,
        budget: float | None = None,
        initial_cost: float = 0.0,
        policy: PolicyLike = "information",
        alpha: float | None = 10,
        clusterer: Any = None,
        categorical: Iterable[Hashable] = (),
        start: Any = None,
        bought: Any = None,
        random_state: int | None = None,
    ) -> None:
        frame = as_table(table)
        encoder = Encoder(table, categorical)
        chosen = as_policy(policy)
        _check_n_clusters(frame, n_clusters)
        if alpha is not None and not alpha >= 1:
            raise ValueError(f"alpha is a number, 1 or more, or None for every cell; got {alpha!r}.")
        informed = chosen.model_class is MaskedMixture
        if isinstance(policy, str) and chosen.alpha is not None and not informed:
            chosen = replace(chosen, alpha=alpha)
        if clusterer is None:
            clusterer = MaskedMixture(n_clusters) if informed else MaskedKMeans(n_clusters)
        # The policy reads the first model, the labels come from the last; mostly they are one.
        self._estimators = [clone(clusterer)]
        if informed and not isinstance(clusterer, MaskedMixture):
            self._estimators.insert(0, MaskedMixture(n_clusters))
        self._n_clusters = n_clusters
        self._labels = None
        if start is not None:
            most = n_clusters if count_parameter(clusterer)[1] else len(frame)
            labels = checked_start(by_label(start, frame, "start", -1), len(frame), most)
            self._labels = labels if labels.max() >= 0 else None
        self._bought = by_label(bought, frame, "bought", False)
        super().__init__(
            table,
            encoder,
            chosen,
            costs=costs,
            row_fee=row_fee,
            budget=budget,
            initial_cost=initial_cost,
            random_state=random_state,
        )

    @property
    def labels_(self) -> Any:
        """Each row's cluster, or −1 for noise. Clusters keep their numbers from round to round."""
        return self._per_row(self.model_.labels_, "cluster")

    @property
    def confidence_(self) -> Any:
        """Each row's chance of staying in its cluster once every gap is filled."""
        confidence = getattr(self.model_, "confidence_", None)
        return self._per_row(self._share_kept() if confidence is None else confidence, "confidence")

    @property
    def grouping_doubt_(self) -> float:
        """The chance that a grouping in `model_.rivals_` fits better; NaN unless the mixture clusters."""
        return getattr(self.model_, "grouping_doubt_", np.nan)

    def predict(self, new: Any) -> Any:
        """The cluster of each further row. The clusters are held still, and nothing is bought or learnt.

        `new` has the table's columns, in any order, with gaps and text as the table has them. An unseen
        category counts as a gap. A `NewRowsWarning` names the columns in which the rows are unlike the table.
        """
        labels = self.model_.predict(new)
        return pd.Series(labels, as_table(new).index, name="cluster") if has_column_names(new) else labels

    def profile(self) -> pd.DataFrame:
        """Each cluster's size and typical values in the table's units, the most telling column first."""
        return self._profiles().typical()

    def plot(self) -> Any:
        """A matplotlib figure of what sets each cluster apart."""
        return self._profiles().plot()

    def _repr_html_(self) -> str:
        summary = (
            f"{len(self._rows):,} rows with {np.isnan(self._loop.known).sum():,} gaps, after spending "
            f"{self.spent_:,.10g}. About {self.confidence_.mean():.0%} of the rows should keep their cluster "
            "once every gap is filled."
        )
        if self.grouping_doubt_ > 0:
            summary += " Another grouping may fit better: see grouping_doubt_ and model_.rivals_."
        return self._profiles().html(summary)

    def _share_kept(self) -> np.ndarray:
        """The confidence of a clusterer that has none: a mixture draws the gaps, and it clusters again."""
        known = self._loop.known
        if not np.isnan(known).any():
            return np.ones(len(known))
        mixture = MaskedMixture(self._n_clusters, categorical=self._encoder.categorical, random_state=0)
        mixture.fit(known)
        refits = (
            TableClusterer(
                clone(self._estimators[-1]), self._encoder, mixture.sample_gaps(known, draw), self._labels
            )
            for draw in range(N_FITS)
        )
        return np.mean([refit.labels_ == self._labels for refit in refits], axis=0)

    def _profiles(self) -> Profiles:
        table = self._encoder.decode(self._loop.known, self._rows)
        return Profiles(table, self.model_.labels_, categorical=self._encoder.categories)

    def _cluster(self, known: np.ndarray) -> tuple[np.ndarray, Any]:
        models = []
        start = self._labels
        for estimator in self._estimators:
            configure(estimator, self._n_clusters, self._seed, warm_start=takes_raw_columns(estimator))
            models.append(TableClusterer(estimator, self._encoder, known, start, self._bought))
            start = models[0].labels_ if start is None else start
        self._estimators = [model.estimator for model in models]
        self.model_ = models[-1]
        self._labels = self.model_.labels_
        return models[0].scaled(known), models[0].estimator


def _check_n_clusters(table: pd.DataFrame, n_clusters: int) -> None:
    if not isinstance(n_clusters, Integral) or n_clusters < 1:
        raise ValueError(f"n_clusters must be a whole number, 1 or more; got {n_clusters!r}.")
    for rows in table.head(20 * n_clusters), table:  # the first rows nearly always settle it
        if (distinct := len(rows.dropna(how="all").drop_duplicates())) >= n_clusters:
            return
    raise ValueError(
        f"The table has {distinct} distinct row(s) with a known value, fewer than n_clusters={n_clusters}. "
        "Ask for fewer clusters, or fill in some cells first."
    )
