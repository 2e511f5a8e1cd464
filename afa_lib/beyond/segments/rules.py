"""Segments as the leaves of a small tree, whose tests are in the user's own units."""

from typing import Any, NamedTuple

import numpy as np

from afa_lib.beyond.segments.coordinates import Coordinates


class Condition(NamedTuple):
    """A test of one column. A gap always fails it, as NULL does in SQL."""

    column: int
    operator: str  # "<=", ">", "in" or "known"
    operand: Any = ()  # a number, or codes of categories

    def holds(self, codes: np.ndarray) -> np.ndarray:
        values = codes[:, self.column]
        if self.operator == "in":
            return np.isin(values, self.operand)
        if self.operator == "known":
            return ~np.isnan(values)
        return values <= self.operand if self.operator == "<=" else values > self.operand


class Rules:
    """A `Partition` that is a tree. It has a term for each condition, which is positive where that holds.

    The conditions are listed from the root down. Row s of `paths` says what segment s needs of each of them:
    1 that it holds, −1 that it fails, and 0 nothing.
    """

    def __init__(
        self, conditions: list[Condition], paths: np.ndarray, actions: np.ndarray, coordinates: Coordinates
    ) -> None:
        self.conditions, self.paths, self.actions = conditions, paths, actions
        self.slopes = np.zeros((len(conditions), len(coordinates.columns)))
        self.intercepts = np.zeros(len(conditions))
        for place, condition in enumerate(conditions):
            self.slopes[place], self.intercepts[place] = coordinates.linear_form(*condition)

    def assign(self, codes: np.ndarray, points: np.ndarray) -> np.ndarray:
        return self.leaves(self.held(codes))

    def held(self, codes: np.ndarray) -> np.ndarray:
        """Rows × conditions: which of them hold."""
        held = np.array([condition.holds(codes) for condition in self.conditions], bool)
        return held.reshape(len(self.conditions), len(codes)).T

    def leaves(self, held: np.ndarray) -> np.ndarray:
        """The segment that follows from which conditions hold (the last axis)."""
        return (np.where(held, 1.0, -1.0) @ self.paths.T - np.abs(self.paths).sum(axis=1)).argmax(axis=-1)

    def scores(self, points: np.ndarray) -> np.ndarray:
        """Rows × segments: 0 inside a segment, and outside it less the further a row misses its tests."""
        terms = points @ self.slopes.T + self.intercepts
        return np.minimum(terms[:, None] * self.paths, 0).sum(axis=2)

    def weights(self) -> np.ndarray:
        return np.abs(self.slopes).sum(axis=0)

    def memberships(self, terms: np.ndarray) -> np.ndarray:
        return np.eye(len(self.actions))[self.leaves(terms > 0)]

    def paired_memberships(
        self, first: np.ndarray, second: np.ndarray, weights: np.ndarray, values: np.ndarray
    ) -> np.ndarray:
        held = [first[..., :, None, term] > -second[..., None, :, term] for term in range(first.shape[-1])]
        sums = []
        for path in self.paths:
            inside = np.ones(weights.shape, bool)
            for term in np.flatnonzero(path):
                inside &= held[term] if path[term] > 0 else ~held[term]
            sums.append((weights * inside) @ values)
        return np.stack(sums, axis=-2)

    def deciding_slopes(self, slopes: np.ndarray, chances: np.ndarray) -> np.ndarray:
        return slopes * np.sqrt((chances @ (self.paths > 0)) * (chances @ (self.paths < 0)))[:, None]

    def sharpnesses(self, points: np.ndarray) -> np.ndarray:
        return np.ones(1)

    def needed_gaps(self, codes: np.ndarray, with_gaps: np.ndarray) -> np.ndarray:
        tested = self.paths[self.assign(codes, with_gaps)] != 0
        return (tested & (np.isnan(with_gaps) @ (self.slopes != 0).T)).any(axis=1)
