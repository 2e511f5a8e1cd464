"""A table's columns as the mixture's coordinates, which have no units, and its events.

A number x becomes the coordinate t = (x − anchor) / unit, and then t itself or asinh(strength · t), which is
nearly a logarithm. EM chooses among the strengths 0 (t itself), 1 and `log_strength`.

A category is an event with an outcome for each of its values. A column of amounts that are mostly zero has
both (a hurdle model): the event "zero or not", and a coordinate for the other values. Where most columns are
numbers, a flag is a coordinate, so that it can go with them within a cluster. A category cannot, so there it
counts for less.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from afa_lib.beyond.mixture.em import Constants, KnownCells, Priors
from afa_lib.clustering.compiled import kernel
from afa_lib.clustering.lloyd import read_only

TAIL = 20  # one value in so many, at either end, is left out of a column's centre and spread
COMMONEST = 10  # outcomes of an event that get an indicator, so that a hundred cost no more
LIMIT = 1e4  # on t, so that squares neither overflow nor swamp the other cells' digits
GRID = 2.0**26  # rounding to it wipes out the last bits, in which the same column in other units differs


class Scaling(NamedTuple):
    """Which columns have a coordinate or an event, and how they get it. A constant column has neither."""

    n_categories: np.ndarray  # per column; 0 for numbers
    columns: np.ndarray  # per coordinate
    hurdles: np.ndarray  # per coordinate: whether it leaves out the zeros
    discrete: np.ndarray  # per coordinate: whether t is 0 or 1
    limits: np.ndarray  # coordinates × 2: numbers beyond these are clipped
    anchors: np.ndarray  # per coordinate
    units: np.ndarray  # per coordinate
    strengths: np.ndarray  # per transform; 0 leaves t as it is
    centres: np.ndarray  # coordinates × transforms
    spreads: np.ndarray  # coordinates × transforms
    event_columns: np.ndarray  # per event
    starts: np.ndarray  # event e has the outcomes starts[e]:starts[e + 1]; a hurdle's first is "zero"

    @property
    def modelled(self) -> np.ndarray:
        """Per column, whether it has a coordinate or an event."""
        return np.bincount(np.append(self.columns, self.event_columns), minlength=len(self.n_categories)) > 0

    @property
    def is_hurdle(self) -> np.ndarray:
        """Per event, whether it is "zero or not"."""
        return np.isin(self.event_columns, self.columns)

    def cells(self, codes: np.ndarray, transforms: np.ndarray | None = None) -> KnownCells:
        """Encoded rows under each coordinate's given transform, or under all. Unseen categories are gaps."""
        if self.n_categories.any():
            codes = np.where((codes >= self.n_categories) & (self.n_categories > 0), np.nan, codes)
        every = np.tile(np.arange(len(self.strengths)), (len(self.units), 1))
        chosen = every if transforms is None else transforms[:, None].copy()
        entries = _coordinates(read_only(codes), self, chosen)
        return KnownCells._make([*entries, self.outcomes(codes)])

    def outcomes(self, codes: np.ndarray) -> np.ndarray:
        """Rows × events: the number of each outcome, or −1 for a gap."""
        values = codes.take(self.event_columns, axis=1)
        within_event = np.where(self.is_hurdle, values != 0, values)
        return np.where(np.isnan(values), -1, within_event + self.starts[:-1]).astype(np.int32)

    def events(self, chances: np.ndarray) -> Iterator[tuple[int, bool, np.ndarray]]:
        """For each event: its column, whether it is a hurdle, and its lines of `chances`."""
        return zip(self.event_columns, self.is_hurdle, np.split(chances, self.starts[1:]), strict=False)


def fit_scale(codes: np.ndarray, n_categories: np.ndarray, constants: Constants) -> tuple[Scaling, Priors]:
    """Learn the scale from known cells. `n_categories` is 0 for a numeric column."""
    amounts = np.where(codes == 0, np.nan, codes)
    mostly_zero = 2 * np.count_nonzero(codes == 0, axis=0) > np.count_nonzero(codes == codes, axis=0)
    hurdle = mostly_zero & (n_categories == 0) & (_count_distinct(np.sort(amounts, axis=0)) > 2)
    ordered = np.sort(np.where(hurdle, amounts, codes), axis=0)
    n_distinct = _count_distinct(ordered)
    mostly_numbers = 2 * np.count_nonzero(n_categories[n_distinct > 1]) < np.count_nonzero(n_distinct > 1)
    category = (n_distinct > 1) & (n_categories > (2 if mostly_numbers else 0))
    columns = np.flatnonzero((n_distinct > 1) & ~category)
    event_columns = np.flatnonzero(hurdle | category)
    n_outcomes = np.where(hurdle, 2, n_categories)[event_columns]
    strengths = np.array([0.0, 1.0, constants.log_strength] if constants.log_strength else [0.0])
    d = len(columns)
    scale = Scaling(
        n_categories=n_categories,
        columns=columns,
        hurdles=hurdle[columns],
        discrete=n_distinct[columns] == 2,
        limits=np.tile([-np.inf, np.inf], (d, 1)),
        anchors=np.zeros(d),
        units=np.ones(d),
        strengths=strengths,
        centres=np.zeros((d, len(strengths))),
        spreads=np.ones((d, len(strengths))),
        event_columns=event_columns,
        starts=np.append(0, np.cumsum(n_outcomes)),
    )
    ties, mean_variances = _measure_coordinates(scale, ordered, constants.log_strength)

    events = np.repeat(np.arange(len(n_outcomes)), n_outcomes)
    outcomes = scale.outcomes(codes)
    counts = np.bincount(outcomes[outcomes >= 0], minlength=len(events)) + 1.0
    weight = constants.category_weight if mostly_numbers else 1.0
    n_cells = np.count_nonzero(~np.isnan(codes) & scale.modelled, axis=1)
    cells_per_row = n_cells.mean()
    # A row with far more known cells than the others could win a cluster to itself. A narrower prior on the
    # clusters' means prevents that.
    narrowing = 1 / max(1.0, (n_cells.max() - cells_per_row) / constants.long_row)
    return scale, Priors(
        jitter=constants.tie_variance * ties,
        mean_variances=narrowing * mean_variances,
        events=events,
        pseudo_counts=n_outcomes[events] * counts / np.bincount(events, counts)[events],
        weights=np.where(scale.is_hurdle[events], 1.0, weight),
        share_rows=max(1.0, constants.share_rows * cells_per_row),
        constants=constants,
    )


def _measure_coordinates(
    scale: Scaling, ordered: np.ndarray, strength: float
) -> tuple[np.ndarray, np.ndarray]:
    """Fill in the scale from sorted columns. Return each coordinate's ties and its means' prior variance."""
    ties = np.full(len(scale.columns), 0.25)  # those of an even flag; a rare one gets no more weight
    mean_variances = np.ones(len(ties))
    for j, column in enumerate(scale.columns):
        values = ordered[~np.isnan(ordered[:, column]), column]
        if scale.discrete[j]:
            scale.anchors[j] = values[0]
            scale.units[j] = values[-1] - values[0]
            scale.centres[j] = np.mean(values > values[0])
            scale.spreads[j] = 0.5
        else:
            scale.limits[j] = _limits(values)
            values = np.clip(values, *scale.limits[j])
            scale.anchors[j], scale.units[j] = origin = _origin(values, strength)
            found = _describe(values, *origin, scale.strengths)
            scale.centres[j], scale.spreads[j], ties[j], mean_variances[j] = found
    return ties, mean_variances


def dense(cells: KnownCells, transforms: np.ndarray) -> np.ndarray:
    """Rows × coordinates under the given transforms, with NaN in the gaps."""
    points = np.full((len(cells.outcomes), len(transforms)), np.nan)
    rows = np.repeat(np.arange(len(points)), np.diff(cells.bounds))
    points[rows, cells.coordinates] = cells.values[np.arange(len(rows)), transforms[cells.coordinates]]
    return points


def indicators(outcomes: np.ndarray, events: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A 0/1 column for each event's commonest outcomes, with NaN in the gaps, and the event of each column.

    `events` has the event of each outcome.
    """
    counts = np.bincount(outcomes[outcomes >= 0], minlength=len(events))
    order = np.lexsort((-counts, events))
    rank = np.arange(len(events)) - np.searchsorted(events, events)
    shown = order[(rank < COMMONEST) & (counts[order] > 0)]
    of_event = outcomes[:, events[shown]]
    return np.where(of_event < 0, np.nan, of_event == shown), events[shown]


def _count_distinct(ordered: np.ndarray) -> np.ndarray:
    return np.count_nonzero(ordered[1:] > ordered[:-1], axis=0) + ~np.isnan(ordered[0])


def _limits(values: np.ndarray) -> tuple[float, float]:
    """Where sorted values are clipped: one width of their bulk beyond the outermost crowd at either end.

    A crowd is a run of values that spans no more than the bulk, and has three more than lie beyond it. Far
    values in a crowd may be a cluster. Scattered ones are wild cells, which must not become one.
    """
    n_in_tail = max(len(values) // TAIL, min(2, len(values) // 8))
    width = values[-1 - n_in_tail] - values[n_in_tail]
    beyond = np.arange(n_in_tail + 1)
    if width == 0:
        return -np.inf, np.inf
    # The value with b values beyond it starts a crowd if the value b + 2 places further in is that near.
    low, high = (
        inward[np.argmax(np.abs(inward[2 * beyond + 2] - inward[beyond]) <= width)]
        for inward in (values, values[::-1])
    )
    return low - width, high + width


def _origin(values: np.ndarray, strength: float) -> tuple[float, float]:
    """The anchor, at the end of the sorted values where they crowd, and their median distance from it.

    No transform may magnify the first step from the anchor, or a count would split into "none" and "some".
    """
    low, high = _bulk(values)
    anchor = low if np.mean((np.clip(values, low, high) - low) / (high - low)) < 0.5 + 1e-9 else high
    away = np.sort(np.abs(values[values != anchor] - anchor))
    return anchor, max(away[(len(away) - 1) // 2], strength * away[0])


@kernel
def _bulk(values: np.ndarray) -> tuple[float, float]:
    """The range of sorted values without their tails; the whole range, if that would leave one value."""
    low = values[len(values) // TAIL]
    high = values[-1 - len(values) // TAIL]
    return (low, high) if low < high else (values[0], values[-1])


@kernel
def _describe(
    values: np.ndarray, anchor: float, unit: float, strengths: np.ndarray
) -> tuple[np.ndarray, np.ndarray, float, float]:
    """Of sorted values: each transform's winsorised mean and deviation, the ties, and the means' variance.

    Ties are Σ (r³ − r) / (n³ − n) over runs of r equal values: what they hide of the ranks' variance. The
    prior of a cluster's mean is wide enough for the farthest value to be an ordinary maximum of n.
    """
    low, high = _bulk(values)
    n = len(values)
    centres = np.zeros(len(strengths))
    spreads = np.zeros(len(strengths))
    for t in range(len(strengths)):
        for value in values:
            bent = _bend(_unitless(min(max(value, low), high), anchor, unit), strengths[t])
            centres[t] += bent / n
            spreads[t] += bent * bent / n
        spreads[t] = math.sqrt(spreads[t] - centres[t] ** 2)
    ties = run = 0.0
    for i in range(n):
        run = run + 1 if i and values[i] == values[i - 1] else 0.0
        ties += 3 * run * (run + 1) / (float(n) ** 3 - n)
    least = _unitless(values[0], anchor, unit)
    most = _unitless(values[-1], anchor, unit)
    farthest = max(abs(least - centres[0]), abs(most - centres[0])) / spreads[0]
    return centres, spreads, ties, max(1.0, farthest**2 / (2 * math.log(n)))


@kernel
def _unitless(value: float, anchor: float, unit: float) -> float:
    return np.rint(min(max((value - anchor) / unit, -LIMIT), LIMIT) * GRID) / GRID


@kernel
def _bend(t: float, strength: float) -> float:
    """asinh(strength · t) / strength, or its limit t."""
    if strength == 0:
        return t
    return math.copysign(math.log(abs(strength * t) + math.sqrt(1 + (strength * t) ** 2)), t) / strength


@kernel
def _coordinates(
    codes: np.ndarray, scale: Scaling, transforms: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """All parts of `KnownCells` but the outcomes."""
    _, columns, hurdles, discrete, limits, anchors, units, strengths, centres, spreads, _, _ = scale
    n = len(codes)
    d = len(columns)
    bounds = np.zeros(n + 1, dtype=np.int64)
    coordinates = np.empty(n * d, dtype=np.uint32)  # memory that stays unused is never claimed
    values = np.empty((n * d, transforms.shape[1]))
    log_slopes = np.empty(values.shape)
    repeats = np.empty(n, dtype=np.bool_)  # whether a row knows the same coordinates as the one before
    entry = last_length = 0
    log_spreads = np.log(spreads)
    for i in range(n):
        same = i > 0
        for j in range(d):
            value = codes[i, columns[j]]
            if math.isnan(value) or (hurdles[j] and value == 0):
                continue
            t = _unitless(min(max(value, limits[j, 0]), limits[j, 1]), anchors[j], units[j])
            for slot in range(transforms.shape[1]):
                g = transforms[j, slot]
                strength = 0.0 if discrete[j] else strengths[g]
                values[entry, slot] = (_bend(t, strength) - centres[j, g]) / spreads[j, g]
                log_slopes[entry, slot] = -log_spreads[j, g]
                if strength:
                    log_slopes[entry, slot] -= 0.5 * math.log(1 + (strength * t) ** 2)
            coordinates[entry] = j
            same &= coordinates[entry - last_length] == j
            entry += 1
        bounds[i + 1] = entry
        repeats[i] = same and entry - bounds[i] == last_length
        last_length = entry - bounds[i]
    return bounds, coordinates[:entry], values[:entry], log_slopes[:entry], repeats
