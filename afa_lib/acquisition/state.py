"""All that a policy may see."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from afa_lib.acquisition.geometry import Geometry, geometry
from afa_lib.clustering.metrics import noise_as_cluster


class Cells(NamedTuple):
    """Positions in a table, as two arrays of equal length."""

    rows: np.ndarray
    columns: np.ndarray


@dataclass(frozen=True)
class State:
    """Known cells, prices and the current clustering. Hidden values and classes never get here.

    A policy that reads `labels`, `distances` and `separations`, and not `model`, runs under any clusterer.

    Examples
    --------
    >>> from afa_lib import MaskedKMeans
    >>> X = np.array([[0, 0], [1, 1], [4, np.nan], [9, np.nan], [8, 8], [9, 9]])
    >>> model = MaskedKMeans(2, init=X[[0, 5]]).fit(X)
    >>> state = State(X, model, np.zeros(2, bool), for_sale=np.isnan(X), costs=np.ones(X.shape))
    >>> state.labels.tolist(), state.distances.shape
    ([0, 0, 0, 1, 1, 1], (6, 2))
    """

    X: np.ndarray  # read-only; NaN in the gaps; categories as 0, 1, …
    model: Any  # the clusterer, fitted
    categorical: np.ndarray  # per column
    for_sale: np.ndarray  # per cell: missing, still on offer, and affordable
    costs: np.ndarray  # per cell
    row_fee: float = 0.0
    batch_size: int = 1
    budget_left: float = np.inf  # what this round may spend
    n_bins: int | None = None  # set when the cells are bin numbers already, as in the paper
    round: int = 1  # the number of this round of purchases, from 1
    total_budget: float = np.inf  # the money for all rounds together

    @property
    def labels(self) -> np.ndarray:
        """Each row's cluster, from 0. Noise counts as one more cluster."""
        return noise_as_cluster(self.model.labels_)

    @cached_property
    def geometry(self) -> Geometry:
        return geometry(self)

    @cached_property
    def distances(self) -> np.ndarray:
        """Rows × clusters: how far a row's known cells lie from each centroid, with the columns scaled."""
        return np.sqrt(self.geometry.distances)

    @cached_property
    def separations(self) -> np.ndarray:
        """Clusters × clusters × columns: how far two centroids lie apart in one column, on that scale."""
        centres = self.geometry.centres
        starts = self.geometry.starts
        squares = self.geometry.weights * (centres[:, None] - centres) ** 2
        return np.sqrt(np.add.reduceat(squares, starts[:-1], axis=2))


def uniform(state: State, size: int | None, rng: np.random.Generator) -> Cells:
    """`size` random cells of those for sale; all of them for None."""
    flat = np.flatnonzero(state.for_sale)
    if size is not None and size < len(flat):
        flat = rng.choice(flat, size, replace=False)
    return Cells(*np.divmod(flat, state.X.shape[1]))
