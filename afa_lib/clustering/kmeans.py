"""k-means for tables with gaps, as a scikit-learn estimator."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted

from afa_lib.clustering.checks import check_counts, checked_start, numeric_rows, warn_of_empty_clusters
from afa_lib.clustering.lloyd import Tiles, cluster_means, lloyd, squared_distances

SEEDING_ROWS = 4096
SEEDINGS = 4
START_NOISE = 0.05  # standard deviations; it only has to break ties


class MaskedKMeans(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, BaseEstimator):
    """k-means that leaves missing cells out of every distance and every mean.

    It minimises Σᵢ Σⱼ wⱼ (xᵢⱼ − μⱼ(cᵢ))² over the known cells (i, j), where μ(cᵢ) is the centre of row i's
    cluster. Columns are not scaled.

    Parameters
    ----------
    n_clusters : the number of clusters.
    init : "k-means++", "random" (k rows, with values near the column means in their gaps) or an array of
        centres.
    n_init : the number of starts, of which the best is kept.
    max_iter : the most iterations of one start. It ends earlier when no row moves.
    feature_weights : the wⱼ, one for each column; all 1 by default.
    warm_start : whether a later `fit` begins at the last centres.
    random_state : fixes the starts.

    Attributes
    ----------
    labels_, cluster_centers_, inertia_ : each row's cluster, the centres, and the objective.

    References
    ----------
    Vu, Bilenko, Melville and Saar-Tsechansky, "Intelligent Information Acquisition for Improved Clustering".

    Examples
    --------
    >>> X = [[0, 1], [1, np.nan], [9, 8], [np.nan, 9]]
    >>> MaskedKMeans(2, init=[[0, 0], [9, 9]]).fit(X).cluster_centers_.tolist()
    [[0.5, 1.0], [9.0, 8.5]]
    """

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: str | ArrayLike = "k-means++",
        n_init: int = 10,
        max_iter: int = 300,
        feature_weights: ArrayLike | None = None,
        warm_start: bool = False,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.feature_weights = feature_weights
        self.warm_start = warm_start
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: Any = None, *, start: ArrayLike | None = None) -> Self:
        """Cluster the rows. `start` gives a cluster per row to begin from, with −1 for none."""
        cells = self._validate(X, reset=True)
        check_counts(self, len(cells))
        tiles = Tiles(cells)
        weights = self._weights()
        solutions = (lloyd(tiles, centres, weights, self.max_iter) for centres in self._starts(cells, start))
        best = min(solutions, key=lambda solution: solution.inertia)
        self.cluster_centers_, self.labels_, self.inertia_, self.n_iter_ = best
        self._n_features_out = self.n_clusters
        warn_of_empty_clusters(self.labels_, self.n_clusters)
        return self

    def predict(self, X: ArrayLike) -> np.ndarray:
        """The nearest centre of each row; the first one where several are as near."""
        return self._squared_distances(X).argmin(axis=1)

    def transform(self, X: ArrayLike) -> np.ndarray:
        """The distance from each row to each centre, over the row's known cells."""
        return np.sqrt(self._squared_distances(X))

    def score(self, X: ArrayLike, y: Any = None) -> float:
        """Minus the k-means objective of `X`."""
        return -float(self._squared_distances(X).min(axis=1).sum())

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _validate(self, X: ArrayLike, reset: bool) -> np.ndarray:
        return numeric_rows(self, X, reset)

    def _squared_distances(self, X: ArrayLike) -> np.ndarray:
        check_is_fitted(self)
        return squared_distances(self._validate(X, reset=False), self.cluster_centers_, self._weights())

    def _weights(self) -> np.ndarray | None:
        if self.feature_weights is None:
            return None
        weights = np.asarray(self.feature_weights, dtype=float)
        usable = np.isfinite(weights).all() and (weights >= 0).all() and weights.any()
        if weights.shape != (self.n_features_in_,) or not usable:
            raise ValueError(
                f"feature_weights needs {self.n_features_in_} finite numbers, none negative and not all "
                f"zero; got {self.feature_weights!r}."
            )
        return weights

    def _starts(self, X: np.ndarray, start: ArrayLike | None) -> list[np.ndarray]:
        shape = (self.n_clusters, X.shape[1])
        if start is not None:
            labels = checked_start(start, len(X), self.n_clusters)
            return [cluster_means(X, labels, self.n_clusters)[0]]
        if self.warm_start and np.shape(getattr(self, "cluster_centers_", ())) == shape:
            return [self.cluster_centers_]
        if not isinstance(self.init, str):
            centres = np.asarray(self.init, dtype=float)
            if centres.shape != shape or not np.isfinite(centres).all():
                raise ValueError(f"init needs finite centres of shape {shape}; got shape {centres.shape}.")
            return [centres]
        rng = check_random_state(self.random_state)
        if self.init == "random":
            return [random_centres(X, self.n_clusters, rng) for _ in range(self.n_init)]
        if self.init == "k-means++":
            return [spread_centres(X, self.n_clusters, rng, self._weights()) for _ in range(self.n_init)]
        raise ValueError(f"init is 'k-means++', 'random' or an array of centres; got {self.init!r}.")


def column_means(X: np.ndarray) -> np.ndarray:
    """Means of the known cells; zero for an empty column."""
    return cluster_means(X, np.zeros(len(X)), 1)[0][0]


def random_centres(
    X: np.ndarray, n_clusters: int, rng: np.random.RandomState | np.random.Generator
) -> np.ndarray:
    """k random rows, with their gaps filled."""
    return _with_gaps_filled(X[rng.choice(len(X), n_clusters, replace=False)], X, rng)


def _with_gaps_filled(
    rows: np.ndarray, X: np.ndarray, rng: np.random.RandomState | np.random.Generator
) -> np.ndarray:
    """`rows`, with a value near the column's mean in `X` in each gap.

    With the mean itself, centres would be equal in a column. Rows that know only that column would all go to
    the first of them, and the centres could stay equal for good.
    """
    means = column_means(X)
    spreads = np.sqrt(column_means((X - means) ** 2))
    noise = START_NOISE * spreads * rng.uniform(-1, 1, rows.shape)
    return np.where(np.isnan(rows), means + noise, rows)


def spread_centres(
    X: np.ndarray, n_clusters: int, rng: np.random.RandomState, weights: np.ndarray | None = None
) -> np.ndarray:
    """k-means++. On a large table it is tried a few times on a sample, and the best is refined there.

    A poor start costs a large table hundreds of iterations, and the sample next to nothing.
    """
    size = max(SEEDING_ROWS, 50 * n_clusters)
    if len(X) <= size:
        return _plus_plus(X, n_clusters, rng, weights)
    sample = X[rng.randint(len(X), size=size)]
    tiles = Tiles(sample)
    tried = (lloyd(tiles, _plus_plus(sample, n_clusters, rng, weights), weights, 20) for _ in range(SEEDINGS))
    return min(tried, key=lambda solution: solution.inertia).centres


def _plus_plus(
    X: np.ndarray, n_clusters: int, rng: np.random.RandomState, weights: np.ndarray | None
) -> np.ndarray:
    """Draw a few rows by squared distance, and keep the one that lowers the objective most."""
    filled = _with_gaps_filled(X, X, rng)
    centres = filled[[rng.randint(len(X))]]
    least = squared_distances(X, centres, weights)
    while len(centres) < n_clusters:
        chances = least[:, 0] / least.sum() if least.any() else None
        tried = filled[rng.choice(len(X), 2 + int(np.log(n_clusters)), p=chances)]
        after = np.minimum(least, squared_distances(X, tried, weights))
        best = after.sum(axis=0).argmin()
        centres = np.vstack([centres, tried[best]])
        least = after[:, [best]]
    return centres
