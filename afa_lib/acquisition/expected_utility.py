"""The utilities of a purchase, each averaged over the values that the cell might hold.

These are the fast forms. The notebook acquisition/method has plain ones, and asserts that the two agree.
A utility here is not yet divided by the cell's price: the loop does that.

References
----------
Vu, Bilenko, Melville and Saar-Tsechansky, "Intelligent Information Acquisition for Improved Clustering",
section 2.1.
"""

import numpy as np

from afa_lib.acquisition.geometry import Geometry
from afa_lib.acquisition.state import Cells, State
from afa_lib.acquisition.values import ValueModel, naive_bayes
from afa_lib.clustering.compiled import kernel

TIE = 1e-9  # a row moves only to a centre that is closer by more than rounding can explain


def expected_moves(
    state: State, cells: Cells, rng: np.random.Generator, value_model: ValueModel = naive_bayes
) -> np.ndarray:
    """Expected Utility (EU): how many rows a purchase is expected to move to another cluster.

        EU(i, j) = Σᵥ P(xᵢⱼ = v) · #{rows whose cluster changes if xᵢⱼ = v}

    The centroid of row i's cluster takes the value in, and every row is assigned once more. Where that
    centroid goes depends only on the cluster, the column and the value. So the other rows' moves are
    counted once for each such triple, and scoring every gap takes time linear in the number of rows.

    Parameters
    ----------
    state : the known cells and their clustering.
    cells : the candidates.
    rng : passed to `value_model`.
    value_model : gives the values v and their chances: `naive_bayes` or `monte_carlo`.

    Returns
    -------
    One utility for each candidate.

    References
    ----------
    Vu et al., section 2.1, the perturbation-based utility.

    Examples
    --------
    >>> from afa_lib import MaskedKMeans
    >>> X = np.array([[0, 0], [1, 1], [4, np.nan], [9, np.nan], [8, 8], [9, 9]])
    >>> model = MaskedKMeans(2, init=X[[0, 5]]).fit(X)
    >>> state = State(X, model, np.zeros(2, bool), for_sale=np.isnan(X), costs=np.ones(X.shape))
    >>> gaps = Cells(*np.nonzero(state.for_sale))
    >>> expected_moves(state, gaps, np.random.default_rng(0)).round(2).tolist()  # only row 2 is in doubt
    [0.5, 0.0]
    """
    geometry = state.geometry
    values, chances = value_model(geometry.X, state, cells, rng)
    outcomes = geometry.coordinates(values, state.categorical)
    counts = geometry.counts[:, :, None]
    # Where each centre goes: clusters × coordinates × outcomes.
    moved = (geometry.centres[:, :, None] * counts + outcomes) / (counts + 1)
    nearest, slack = _nearest_and_slack(geometry.distances, geometry.labels)
    return _expected_moves(geometry, outcomes, chances, moved, nearest, slack, *map(np.array, cells))


def expected_objective_rise(
    state: State, cells: Cells, rng: np.random.Generator, value_model: ValueModel = naive_bayes
) -> np.ndarray:
    """EU-Objective as its formula is printed: the k-means objective J after the purchase, minus before.

    Adding v to a cluster's n known values of mean μ, and moving the mean, gives

        J after − J before = (v − μ)² · n / (n + 1).

    Parameters
    ----------
    state, cells, rng, value_model : as for `expected_moves`.

    References
    ----------
    Vu et al., section 2.1, the objective-based utility.
    """
    geometry = state.geometry
    values, chances = value_model(geometry.X, state, cells, rng)
    offsets = geometry.coordinates(values, state.categorical) - geometry.centres[:, :, None]
    rises = (geometry.weights * geometry.counts / (geometry.counts + 1))[:, :, None] * offsets**2
    return _expectation(rises, geometry, cells, chances)


def expected_objective_fall(
    state: State, cells: Cells, rng: np.random.Generator, value_model: ValueModel = naive_bayes
) -> np.ndarray:
    """EU-Objective as the paper's words have it: the reduction of J, so minus `expected_objective_rise`."""
    return -expected_objective_rise(state, cells, rng, value_model)


def expected_mean_objective_fall(
    state: State, cells: Cells, rng: np.random.Generator, value_model: ValueModel = naive_bayes
) -> np.ndarray:
    """EU-Objective for an objective that does not grow with each known cell: the expected reduction of

        J = Σᵢ (row i's squared distance to its centroid) / (the number of row i's known cells).

    Dividing the whole of J by the number of known cells would rank cells as `expected_objective_fall` does.

    Parameters
    ----------
    state, cells, rng, value_model : as for `expected_moves`.
    """
    geometry = state.geometry
    values, chances = value_model(geometry.X, state, cells, rng)
    offsets = geometry.coordinates(values, state.categorical) - geometry.centres[:, :, None]
    shifts = offsets / (geometry.counts[:, :, None] + 1)  # of the centroid: clusters × coordinates × outcomes
    n_known = (~np.isnan(geometry.X)).sum(axis=1)
    shares = 1 / np.maximum(n_known, 1)
    residuals = shares[:, None] * (geometry.points - geometry.centres[geometry.labels])
    gaps = np.isnan(residuals)
    members = [geometry.labels == cluster for cluster in range(len(geometry.centres))]
    pull = np.array([np.nansum(residuals[rows], axis=0) for rows in members])
    mass = np.array([(shares[rows, None] * ~gaps[rows]).sum(axis=0) for rows in members])

    weights = geometry.weights[:, None]
    others_rise = weights * (shifts * (mass[:, :, None] * shifts - 2 * pull[:, :, None]))
    distance = geometry.distances[cells.rows, geometry.labels[cells.rows]]
    added = _expectation(weights * (offsets - shifts) ** 2, geometry, cells, chances)
    row_after = (distance + added) / (n_known[cells.rows] + 1)
    return distance * shares[cells.rows] - row_after - _expectation(others_rise, geometry, cells, chances)


def _expectation(terms: np.ndarray, geometry: Geometry, cells: Cells, chances: np.ndarray) -> np.ndarray:
    """Of clusters × coordinates × outcomes, each candidate's terms, averaged over its outcomes."""
    per_column = np.add.reduceat(terms, geometry.starts[:-1], axis=1)
    return (per_column[geometry.labels[cells.rows], cells.columns] * chances).sum(axis=1)


def _nearest_and_slack(distances: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's nearest centre, and how far each centre may recede (that one) or approach (another)."""
    rows = np.arange(len(labels))
    best = distances.argmin(axis=1)
    nearest = np.where(distances[rows, best] < distances[rows, labels] - TIE, best, labels)
    slack = distances - distances[rows, nearest, None]
    slack[rows, nearest] = np.inf
    slack[rows, nearest] = slack.min(axis=1)
    return nearest, slack


@kernel
def _expected_moves(
    geometry: Geometry,
    outcomes: np.ndarray,
    chances: np.ndarray,
    moved: np.ndarray,
    nearest: np.ndarray,
    slack: np.ndarray,
    rows: np.ndarray,
    columns: np.ndarray,
) -> np.ndarray:
    """For each candidate and outcome: the other rows' moves, looked up, and whether its own row moves."""
    _, points, starts, weights, labels, centres, _, distances = geometry
    n_clusters, _, width = moved.shape
    others = np.full((n_clusters, len(starts) - 1, width), -1.0)
    after = np.empty(n_clusters)
    expected = np.zeros(len(rows))
    for cell in range(len(rows)):
        row = rows[cell]
        column = columns[cell]
        home = labels[row]
        first = starts[column]
        last = starts[column + 1]
        if others[home, column, 0] < 0:
            _count_movers(
                points, weights, centres, moved, nearest, slack, home, first, last, others[home, column]
            )
        for value in range(width):
            least = np.inf
            for cluster in range(n_clusters):
                after[cluster] = distances[row, cluster]
                for axis in range(first, last):
                    centre = moved[home, axis, value] if cluster == home else centres[cluster, axis]
                    after[cluster] += weights[axis] * (outcomes[axis, value] - centre) ** 2
                least = min(least, after[cluster])
            leaves = least < after[nearest[row]] - TIE
            expected[cell] += chances[cell, value] * (others[home, column, value] + leaves)
    return expected


@kernel
def _count_movers(
    points: np.ndarray,
    weights: np.ndarray,
    centres: np.ndarray,
    moved: np.ndarray,
    nearest: np.ndarray,
    slack: np.ndarray,
    cluster: int,
    first: int,
    last: int,
    movers: np.ndarray,
) -> None:
    """For each value: the rows that leave or join `cluster` when its centre moves in one column."""
    change = np.zeros(len(movers))
    movers[:] = 0.0
    farthest = np.zeros(last - first)
    for axis in range(first, last):
        for value in range(len(movers)):
            shift = abs(moved[cluster, axis, value] - centres[cluster, axis])
            farthest[axis - first] = max(farthest[axis - first], shift)
    for row in range(len(points)):
        # A shift s changes a squared offset d² by at most s (2d + s), which is too little to move most rows.
        most = 0.0
        for axis in range(first, last):
            shift = farthest[axis - first]
            most += weights[axis] * shift * (2 * abs(points[row, axis] - centres[cluster, axis]) + shift)
        if not most >= slack[row, cluster]:  # also true of a gap, whose bound is NaN
            continue
        for axis in range(first, last):
            x = points[row, axis]
            weight = weights[axis]
            before = (x - centres[cluster, axis]) ** 2
            for value in range(len(movers)):
                change[value] += weight * ((x - moved[cluster, axis, value]) ** 2 - before)
        sign = 1.0 if nearest[row] == cluster else -1.0
        limit = slack[row, cluster] + TIE
        for value in range(len(movers)):
            movers[value] += 1.0 if sign * change[value] > limit else 0.0
            change[value] = 0.0
