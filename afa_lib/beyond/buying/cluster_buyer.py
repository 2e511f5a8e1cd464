"""Buying values to improve the clustering of a user's table."""

from collections.abc import Hashable, Iterable
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import default_rng
from sklearn.base import clone

from afa_lib.acquisition.policies import PolicyLike, as_policy
from afa_lib.beyond.buying.buyer import Buyer
from afa_lib.beyond.buying.stability import stability
from afa_lib.beyond.buying.table_clusterer import TableClusterer
from afa_lib.beyond.mixture.estimator import MaskedMixture
from afa_lib.beyond.mixture.search import SAME_GROUPING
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
        frame, encoder, chosen = as_table(table), Encoder(table, categorical), as_policy(policy)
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
        most = n_clusters if count_parameter(clusterer)[1] else len(frame)
        self._n_clusters, self._labels = n_clusters, _align_start(start, frame.index, most)
        self._bought = _align_bought(bought, frame)
        money = {"costs": costs, "row_fee": row_fee, "budget": budget, "initial_cost": initial_cost}
        super().__init__(table, encoder, chosen, random_state=random_state, **money)

    @property
    def labels_(self) -> Any:
        """Each row's cluster, or −1 for noise. Clusters keep their numbers from round to round."""
        return self._per_row(self.model_.labels_, "cluster")

    @property
    def confidence_(self) -> Any:
        """Each row's chance of staying in its cluster once every gap is filled."""
        confidence = getattr(self.model_, "confidence_", None)
        if confidence is None:
            X, model = self.model_.scaled(self._loop.known), self.model_.estimator
            confidence = stability(replace(self._loop.state(), X=X, model=model), default_rng(self._seed))
        return self._per_row(confidence, "confidence")

    @property
    def grouping_doubt_(self) -> float:
        """The chance that a grouping in `model_.rivals_` fits better; NaN unless the mixture clusters."""
        return getattr(self.model_, "grouping_doubt_", np.nan)

    def predict(self, new: Any) -> Any:
        """The cluster of each further row. The clusters are held still, and nothing is bought or learnt.

        `new` has the table's columns, in any order, with gaps and text as the table has them. An unseen
        category counts as a gap.
        """
        labels = self.model_.predict(new)
        return pd.Series(labels, as_table(new).index, name="cluster") if has_column_names(new) else labels

    def profile(self) -> pd.DataFrame:
        """Each cluster's size and typical values in the table's units, the most telling column first."""
        return self._profiles().typical()

    def plot(self) -> Any:
        """A matplotlib figure of the clusters: a map of the rows, and what sets each cluster apart."""
        return self._profiles().plot()

    def _repr_html_(self) -> str:
        gaps, sure = np.isnan(self._loop.known).sum(), np.mean(self.confidence_)
        summary = (
            f"{len(self._rows):,} rows with {gaps:,} gaps, after spending {self.spent_:,.10g}. "
            f"About {sure:.0%} of the rows should keep their cluster once every gap is filled."
        )
        if self.grouping_doubt_ > 0:
            summary += (
                f" Another grouping may fit better ({self.grouping_doubt_:.0%} likely): see model_.rivals_."
            )
        panel = getattr(self.model_, "panel_", None)
        if panel is not None and panel.agreement < SAME_GROUPING:
            summary += (
                f" The {len(panel.rows):,} fullest rows alone give another grouping, which agrees on "
                f"{panel.agreement:.0%} of the rows: see model_.panel_."
            )
        return self._profiles().html(summary)

    def _profiles(self) -> Profiles:
        table = self._encoder.decode(self._loop.known, self._rows)
        return Profiles(table, self.model_.labels_, categorical=self._encoder.categories)

    def _cluster(self, known: np.ndarray) -> tuple[np.ndarray, Any]:
        models, start = [], self._labels
        for estimator in self._estimators:
            configure(estimator, self._n_clusters, self._seed, warm_start=takes_raw_columns(estimator))
            own_start = start
            if start is not None and count_parameter(estimator)[1]:
                own_start = np.where(start < self._n_clusters, start, -1)
            first_fit = isinstance(estimator, MaskedMixture) and not hasattr(estimator, "labels_")
            told = {"bought": self._bought} if first_fit else {}
            models.append(TableClusterer(estimator, self._encoder, known, own_start, **told))
            start = models[0].labels_ if start is None else start
        self._estimators, self.model_ = [model.estimator for model in models], models[-1]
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


def _align_bought(bought: Any, table: pd.DataFrame) -> Any:
    if isinstance(bought, pd.DataFrame):
        return bought.reindex(index=table.index, columns=table.columns, fill_value=False).to_numpy()
    return bought


def _align_start(start: Any, rows: pd.Index, n_clusters: int) -> np.ndarray | None:
    if start is None:
        return None
    given = start.reindex(rows).fillna(-1) if isinstance(start, pd.Series) else start
    labels = checked_start(given, len(rows), n_clusters)
    return labels if (labels >= 0).any() else None
