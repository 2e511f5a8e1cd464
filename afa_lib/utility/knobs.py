"""The neighbourhoods of the local search. A *knob* is one hyper-parameter: its start, and its moves.

References
----------
Raj and Ravindran, "Utility Driven Clustering" (2011), sections Framework and Experiments.
"""

from collections.abc import Hashable, Iterable
from typing import Any, Protocol


class Knob(Protocol):
    """One hyper-parameter, whose values are hashable."""

    start: Any

    def neighbours(self, value: Any) -> dict[Hashable, Any]:
        """Return {move: value after it}. Momentum repeats a move by looking its key up again."""


class Weights:
    """A whole-number weight per feature, from all ones: the paper's Manhattan neighbourhood (experiment 1).

    A move adds 1 to one weight or takes 1 from it. No weight falls below 0, and they are never all 0.

    Parameters
    ----------
    n_features : the number of columns.
    largest : the most that a weight may reach.

    Examples
    --------
    >>> list(Weights(2).neighbours((1, 0)).values())
    [(2, 0), (1, 1)]
    """

    def __init__(self, n_features: int, largest: float = float("inf")) -> None:
        self.start = (1,) * n_features
        self.largest = largest

    def neighbours(self, value: tuple[int, ...]) -> dict[Hashable, Any]:
        total = sum(value)
        return {
            (feature, step): (*value[:feature], weight + step, *value[feature + 1 :])
            for feature, weight in enumerate(value)
            for step in (1, -1)
            if 0 <= weight + step <= self.largest and total + step > 0
        }


class Features(Weights):
    """Feature selection (experiment 2): `n_features` weights that are 0 or 1. A move flips one of them.

    Examples
    --------
    >>> list(Features(2).neighbours((1, 1)).values())
    [(0, 1), (1, 0)]
    """

    def __init__(self, n_features: int) -> None:
        super().__init__(n_features, largest=1)


class Choice:
    """One of an ordered list of values, such as numbers of clusters. A move goes one place along it.

    Parameters
    ----------
    values : those that the search may try, in order.
    start : where it begins; by default the first value.

    Examples
    --------
    >>> Choice([2, 4, 8]).neighbours(4)
    {1: 8, -1: 2}
    """

    def __init__(self, values: Iterable[Hashable], start: Hashable = ...) -> None:
        self.values = list(dict.fromkeys(values))
        if not self.values:
            raise ValueError("Choice was given no values; list those that the search may try.")
        self.start = self.values[0] if start is ... else start
        self.neighbours(self.start)  # raises if the start is not among the values

    def neighbours(self, value: Hashable) -> dict[Hashable, Any]:
        if value not in self.values:
            raise ValueError(f"The search cannot start at {value!r}; choose one of {self.values}.")
        place = self.values.index(value)
        return {step: self.values[place + step] for step in (1, -1) if 0 <= place + step < len(self.values)}


class Subset:
    """A subset of candidates, starting from none. A move adds or drops one.

    Parameters
    ----------
    candidates : such as pairs of row positions, for must-link or cannot-link constraints.

    Examples
    --------
    >>> list(Subset("ab").neighbours(("a",)).values())
    [(), ('a', 'b')]
    """

    def __init__(self, candidates: Iterable[Hashable]) -> None:
        # Pairs often arrive as lists or as rows of an array, which cannot be hashed.
        items = (item if isinstance(item, Hashable) else tuple(item) for item in candidates)
        self.candidates = list(dict.fromkeys(items))
        self.start: tuple[Hashable, ...] = ()

    def neighbours(self, value: tuple[Hashable, ...]) -> dict[Hashable, Any]:
        chosen = set(value)
        # A move's name says whether it drops its item, so that repeating the move cannot undo it.
        return {
            (toggled, toggled in chosen): tuple(c for c in self.candidates if (c in chosen) != (c == toggled))
            for toggled in self.candidates
        }
