"""A table's columns as the mixture's coordinates, which have no units.

A number x becomes t = (x − anchor) / unit, and then t itself or asinh(strength · t), which is nearly a
logarithm; EM chooses. A column with three or more categories gets a 0/1 coordinate for each. A column of
amounts that are mostly zero is a hurdle model: the event "zero", and a coordinate for the other values.
"""

import math
from typing import NamedTuple

import numpy as np

from afa_lib.beyond.mixture.em import Constants, KnownCells, Priors
from afa_lib.clustering.compiled import kernel
from afa_lib.clustering.lloyd import read_only

TAIL = 20  # one value in so many, at either end, has no say in a column's centre and spread
LIMIT = 1e4  # on t, so that squares neither overflow nor swamp the other cells' digits
GRID = 2.0**26  # rounding to it wipes out the last bits, in which the same column in other units differs


class Scale(NamedTuple):
    starts: np.ndarray  # column j owns the coordinates starts[j]:starts[j + 1]; a constant one has none
    hurdles: np.ndarray  # per column: the number of its event "zero", or −1
    discrete: np.ndarray  # per coordinate: whether t is 0 or 1
    limits: np.ndarray  # columns × 2: numbers beyond these are clipped
    anchors: np.ndarray  # per coordinate
    units: np.ndarray  # per coordinate
    strengths: np.ndarray  # per transform; 0 leaves t as it is
    centres: np.ndarray  # coordinates × transforms
    spreads: np.ndarray  # coordinates × transforms

    @property
    def columns(self) -> np.ndarray:
        """The column of each coordinate."""
        return np.repeat(np.arange(len(self.hurdles)), np.diff(self.starts))

    def cells(self, codes: np.ndarray, transforms: np.ndarray | None = None) -> KnownCells:
        """Encoded rows under each coordinate's given transform, or under all."""
        every = np.tile(np.arange(len(self.strengths)), (len(self.units), 1))
        return _cells(read_only(codes), self, every if transforms is None else transforms[:, None].copy())


def fit_scale(codes: np.ndarray, n_categories: np.ndarray, constants: Constants) -> tuple[Scale, Priors]:
    """Learn the scale from known cells. `n_categories` is 0 for a numeric column."""
    amounts = np.where(codes == 0, np.nan, codes)
    mostly_zero = 2 * np.count_nonzero(codes == 0, axis=0) > np.count_nonzero(codes == codes, axis=0)
    hurdle = mostly_zero & (n_categories == 0) & (_count_distinct(np.sort(amounts, axis=0)) > 2)
    ordered = np.sort(np.where(hurdle, amounts, codes), axis=0)
    n_distinct = _count_distinct(ordered)
    widths = np.where(n_distinct < 2, 0, np.where(n_categories > 2, n_categories, 1))
    strengths = np.array([0, 1, constants.log_strength] if constants.log_strength else [0])
    d = widths.sum()
    scale = Scale(
        np.append(0, np.cumsum(widths)),
        np.where(hurdle, np.cumsum(hurdle) - 1, -1),
        np.repeat((n_distinct == 2) | (n_categories > 0), widths),
        np.tile([-np.inf, np.inf], (len(widths), 1)),
        np.zeros(d),
        np.ones(d),
        strengths.astype(float),
        np.zeros((d, len(strengths))),
        np.ones((d, len(strengths))),
    )
    ties, mean_variances = np.full(d, 0.25), np.ones(d)  # an even flag's ties; a rare one gets no more weight
    for j in np.flatnonzero(widths):
        values, own = ordered[~np.isnan(ordered[:, j]), j], slice(*scale.starts[j : j + 2])
        if widths[j] > 1:  # two categories then lie as far apart as the two values of a flag
            scale.centres[own] = np.bincount(values.astype(int), minlength=widths[j])[:, None] / len(values)
            scale.spreads[own] = math.sqrt(0.5)
        elif n_distinct[j] == 2:
            scale.anchors[own], scale.units[own] = values[0], values[-1] - values[0]
            scale.centres[own], scale.spreads[own] = np.mean(values > values[0]), 0.5
        else:
            scale.limits[j] = _limits(values)
            values = np.clip(values, *scale.limits[j])
            scale.anchors[own], scale.units[own] = origin = _origin(values, constants.log_strength)
            found = _describe(values, *origin, scale.strengths)
            scale.centres[own], scale.spreads[own], ties[own], mean_variances[own] = found
    return scale, Priors(constants.tie_variance * ties, mean_variances, constants)


def dense(cells: KnownCells, transforms: np.ndarray) -> np.ndarray:
    """Rows × coordinates under the given transforms, with NaN in the gaps."""
    points = np.full((len(cells.events), len(transforms)), np.nan)
    rows = np.repeat(np.arange(len(points)), np.diff(cells.bounds))
    points[rows, cells.coordinates] = cells.values[np.arange(len(rows)), transforms[cells.coordinates]]
    return points


def _count_distinct(ordered: np.ndarray) -> np.ndarray:
    return np.count_nonzero(ordered[1:] > ordered[:-1], axis=0) + ~np.isnan(ordered[0])


def _limits(values: np.ndarray) -> tuple[float, float]:
    """Where sorted values are clipped: one width of their bulk beyond the outermost crowd at either end.

    A crowd is a run of values that spans no more than the bulk, and has three more than lie beyond it. Far
    values in a crowd may be a cluster. Scattered ones are wild cells, which must not become one.
    """
    spared = max(len(values) // TAIL, min(2, len(values) // 8))
    width, beyond = values[-1 - spared] - values[spared], np.arange(spared + 1)
    if width == 0:
        return -np.inf, np.inf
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
    low, high = values[len(values) // TAIL], values[-1 - len(values) // TAIL]
    return (low, high) if low < high else (values[0], values[-1])


@kernel
def _describe(
    values: np.ndarray, anchor: float, unit: float, strengths: np.ndarray
) -> tuple[np.ndarray, np.ndarray, float, float]:
    """Of sorted values: each transform's winsorised mean and deviation, the ties, and the means' variance.

    Ties are Σ (r³ − r) / (n³ − n) over runs of r equal values: what they hide of the ranks' variance. The
    prior of a cluster's mean is wide enough for the farthest value to be an ordinary maximum of n.
    """
    (low, high), n = _bulk(values), len(values)
    centres, spreads = np.zeros(len(strengths)), np.zeros(len(strengths))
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
    least, most = _unitless(values[0], anchor, unit), _unitless(values[-1], anchor, unit)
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
def _cells(codes: np.ndarray, scale: Scale, transforms: np.ndarray) -> KnownCells:
    starts, hurdles, discrete, limits, anchors, units, strengths, centres, spreads = scale
    (n, d), size = codes.shape, 0
    for i in range(n):
        for j in range(d):
            size += (codes[i, j] == codes[i, j]) * (starts[j + 1] - starts[j])
    bounds, coordinates = np.zeros(n + 1, dtype=np.int64), np.empty(size, dtype=np.uint32)
    values, log_slopes = np.empty((size, transforms.shape[1])), np.zeros((size, transforms.shape[1]))
    events, known = np.full((n, hurdles.max() + 1), -1, dtype=np.int8), np.empty(d + 1, dtype=np.int64)
    log_spreads, entry = np.log(spreads), 0
    for i in range(n):
        n_known = 0
        for j in range(d):  # no branch on NaN: the processor could not predict it
            known[n_known] = j
            n_known += codes[i, j] == codes[i, j]
        for place in range(n_known):
            j = known[place]
            if hurdles[j] >= 0:
                events[i, hurdles[j]] = codes[i, j] == 0
                if codes[i, j] == 0:
                    continue
            for a in range(starts[j], starts[j + 1]):
                t = _unitless(min(max(codes[i, j], limits[j, 0]), limits[j, 1]), anchors[a], units[a])
                if starts[j + 1] - starts[j] > 1:
                    t = 1.0 * (codes[i, j] == a - starts[j])
                for slot in range(transforms.shape[1]):
                    g = transforms[a, slot]
                    strength = 0.0 if discrete[a] else strengths[g]
                    values[entry, slot] = (_bend(t, strength) - centres[a, g]) / spreads[a, g]
                    log_slopes[entry, slot] = -log_spreads[a, g]
                    if strength:
                        log_slopes[entry, slot] -= 0.5 * math.log(1 + (strength * t) ** 2)
                coordinates[entry] = a
                entry += 1
        bounds[i + 1] = entry
    return KnownCells(bounds, coordinates[:entry], values[:entry], log_slopes[:entry], events)
