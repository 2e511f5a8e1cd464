"""Hyper-parameters that the search can turn. Each knows where it starts and what lies one step away."""

from collections.abc import Hashable, Iterable
from typing import Any, Protocol


class Knob(Protocol):
    """One hyper-parameter, whose values are hashable."""

    start: Any

    def neighbours(self, value: Any) -> dict[Hashable, Any]:
        """Return {move: value after it}. Momentum repeats a move by looking its key up again."""


class Weights:
    """A whole-number weight per feature, from all ones. A move adds or removes 1; some weight stays."""

    def __init__(self, n_features: int, largest: float = float("inf")) -> None:
        self.start, self.largest = (1,) * n_features, largest

    def neighbours(self, value: tuple[int, ...]) -> dict[Hashable, Any]:
        total = sum(value)
        return {
            (feature, step): (*value[:feature], weight + step, *value[feature + 1 :])
            for feature, weight in enumerate(value)
            for step in (1, -1)
            if 0 <= weight + step <= self.largest and total + step > 0
        }


class Features(Weights):
    """Feature selection: weights that are 0 or 1."""

    def __init__(self, n_features: int) -> None:
        super().__init__(n_features, largest=1)


class Choice:
    """One of an ordered list of values, such as numbers of clusters. A move goes one place along it."""

    def __init__(self, values: Iterable[Hashable], start: Hashable = ...) -> None:
        self.values = list(dict.fromkeys(values))
        if not self.values:
            raise ValueError("Choice was given no values; list those that the search may try.")
        self.start = self.values[0] if start is ... else start
        self.neighbours(self.start)

    def neighbours(self, value: Hashable) -> dict[Hashable, Any]:
        if value not in self.values:
            raise ValueError(f"The search cannot start at {value!r}; choose one of {self.values}.")
        place = self.values.index(value)
        return {step: self.values[place + step] for step in (1, -1) if 0 <= place + step < len(self.values)}


class Subset:
    """Some of a list of candidates, such as pairs of rows to link, from none. A move adds or drops one."""

    def __init__(self, candidates: Iterable[Hashable]) -> None:
        # Pairs often arrive as lists or as rows of an array, which cannot be hashed.
        items = (item if isinstance(item, Hashable) else tuple(item) for item in candidates)
        self.candidates = list(dict.fromkeys(items))
        self.start: tuple[Hashable, ...] = ()

    def neighbours(self, value: tuple[Hashable, ...]) -> dict[Hashable, Any]:
        chosen = set(value)
        return {
            (toggled, toggled in chosen): tuple(c for c in self.candidates if (c in chosen) != (c == toggled))
            for toggled in self.candidates
        }
