"""The default policy: buy the cells that remove the most doubt about cluster membership."""

import numpy as np

from afa_lib.acquisition.information_kernel import marginal_gains
from afa_lib.acquisition.state import Cells, Policy, State
from afa_lib.clustering.mixture import MaskedMixture
from afa_lib.clustering.mixture_kernels import RANK, Parameters

FEWEST_ROWS = 2048
LEARNING = 0.2


def doubtful_rows(state: State, size: int | None, rng: np.random.Generator) -> Cells:
    """Every cell for sale in the most doubtful rows."""
    rows = np.flatnonzero(state.for_sale.any(axis=1))
    wanted = len(rows) if size is None else max(size, FEWEST_ROWS)
    if wanted < len(rows):
        doubt = _mixture(state).doubt_[rows]
        rows = rows[np.argpartition(-doubt, wanted)[:wanted]]
    rows = rng.permutation(rows)
    places, columns = np.nonzero(state.for_sale[rows])
    return Cells(rows[places], columns)


def information_gains(state: State, cells: Cells, rng: np.random.Generator) -> np.ndarray:
    mixture = _mixture(state)
    model = mixture.parameters_
    rows, places = np.unique(cells.rows, return_inverse=True)
    order = np.argsort(places, kind="stable")
    places, columns = places[order], cells.columns[order]
    memberships, factors, spread, _ = mixture.posterior(state.X[rows])
    d, k = model.counts.shape
    loadings = model.loadings
    if not len(loadings):
        loadings, factors, spread = (
            np.zeros((d, RANK)),
            np.zeros((len(rows), k, RANK)),
            np.zeros((len(rows), RANK, RANK)),
        )
    constant = (model.counts.sum(axis=1) == 0) & (mixture.n_known_ >= 8)
    queue = rng.permutation(len(rows))
    offered = np.zeros((len(rows), d), dtype=bool)
    offered[places, columns] = True
    lessons = np.zeros((len(rows), d))
    doubt = (memberships * (1 - memberships)).sum(axis=0)
    for c in range(k):
        share = offered[queue] * memberships[queue, c, None]
        lessons[queue] += (
            LEARNING * doubt[c] * share / (model.counts[:, c] + share.cumsum(axis=0) - share + 1) ** 2
        )
    lessons[queue] += 0.01 * (mixture.n_known_ + offered[queue].cumsum(axis=0) <= 8)
    lessons[:, constant] = 0
    numeric = np.diff(model.starts) == 1
    gains = np.empty(len(order))
    gains[order] = marginal_gains(
        np.searchsorted(places, np.arange(len(rows) + 1)),
        columns,
        state.costs[rows[places], columns],
        lessons[places, columns],
        memberships,
        factors,
        spread,
        model.means[model.starts[:-1]] * numeric[:, None],
        model.noise,
        loadings,
        _separation(model) * ~constant[:, None, None],
    )
    return gains


def _separation(model: Parameters) -> np.ndarray:
    ignorance = 1 / (model.counts + 1)
    separation = ignorance[:, :, None] + ignorance[:, None, :]
    for j in np.flatnonzero(np.diff(model.starts) > 1):
        roots = np.sqrt(model.means[model.starts[j] : model.starts[j + 1]])
        separation[j] -= 8 * np.log(np.einsum("la,lb->ab", roots, roots))
    return separation


def _mixture(state: State) -> MaskedMixture:
    if not isinstance(state.model, MaskedMixture):
        raise ValueError(f"The policy 'information' needs a MaskedMixture, not {type(state.model).__name__}.")
    return state.model


INFORMATION = Policy(information_gains, sample=doubtful_rows, alpha=2, negligible=1e-3)
