"""How one column differs between the clusters: by its median if it is a measurement, and else by shares."""

import re
from collections.abc import Hashable, Iterable
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

NOTABLE = 0.3  # standard deviations from the other rows
NO_CHANCE = 3  # standard errors
WIDEST_RATING = 10  # whole numbers that span no more, as from 0 to 10, are told by their shares


class Difference(NamedTuple):
    """How a cluster differs from the other rows in one column."""

    size: float  # in standard deviations
    column: Hashable
    direction: str  # "high" or "low", or a category
    words: str


class Measurement:
    """A column of numbers. It sets a cluster apart by their ranks, and is told by their median.

    `known` has its known values, and `members` the place of each one's cluster.
    """

    def __init__(self, known: pd.Series, members: np.ndarray, name: str) -> None:
        self.known = known
        self.members = members
        self.name = name
        self.scores = known.rank().to_numpy(float)[:, None]
        # Where most rows hold the same number, so does every median.
        self.average = "mean" if 0.5 < known.value_counts(normalize=True).max() < 1 else "median"

    def difference(self, place: int) -> Difference | None:
        inside = self.members == place
        ranks = self.scores[:, 0]
        height = self.height(place)
        # A cluster between a high and a low one differs from the rest, yet is neither high nor low.
        if inside.all() or abs(height) <= NOTABLE / 2:
            return None
        size = float(_notable_size(ranks[inside].mean() - ranks[~inside].mean(), ranks.std(), inside))
        direction = "high" if height > 0 else "low"
        averages = f"{self.average} {self._average(inside)}, others {self._average(~inside)}"
        words = f"{direction} in {self.name}: {averages}"
        return Difference(size, self.known.name, direction, words) if size else None

    def typical(self, inside: np.ndarray) -> str:
        return f"mean {self._average(inside)}" if self.average == "mean" else self._average(inside)

    def height(self, place: int) -> float:
        """The cluster's mean standard score."""
        return _height(self.scores[:, 0], self.members == place)

    def _average(self, inside: np.ndarray) -> str:
        if self.average == "mean":
            return rounded(self.known[inside].mean(), 3)
        spread = self.known.std()
        decimals = max(2 - int(np.floor(np.log10(spread))), 0) if spread > 0 else 12  # finer ones are noise
        return rounded(round(self.known[inside].median(), decimals))


class Categories:
    """A column of answers without an order. It is told by the share of one of them.

    `options` marks, for each thing that may be said of a cluster, the answers that it covers.
    """

    def __init__(self, known: pd.Series, members: np.ndarray, name: str) -> None:
        self.known = known
        self.members = members
        self.name = name
        self.codes, distinct = pd.factorize(known, sort=True)
        self.answers = [str(answer).removesuffix(".0") for answer in distinct]
        if set(distinct) == {0, 1}:
            self.answers = ["no", "yes"]
        self.options = self._options()

    @property
    def scores(self) -> np.ndarray:
        return np.eye(len(self.answers))[self.codes]

    def difference(self, place: int) -> Difference | None:
        inside = self.members == place
        if inside.all() or not inside.any():
            return None
        shares = self._shares(inside)
        others = self._shares(~inside)
        overall = self._shares(np.ones_like(inside))
        sizes = _notable_size(shares - others, np.sqrt(overall * (1 - overall)), inside)
        # Of two ways to say the same, take what the cluster has, and not what it lacks.
        best = np.lexsort([shares > others, sizes.round(9)])[-1]
        words = f"{self.name}: {self._spelt(best)} for {shares[best]:.0%}, others {others[best]:.0%}"
        direction = self._direction(best) if shares[best] > others[best] else f"not {self._direction(best)}"
        return Difference(sizes[best], self.known.name, direction, words) if sizes[best] else None

    def typical(self, inside: np.ndarray) -> str:
        option = self._shown_option(inside)
        share = self._shares(inside)[option]
        answers = self._spelt(option)
        return f"{share:.0%} are {answers}" if answers[:1].isdigit() else f"{share:.0%} {answers}"

    def height(self, place: int) -> float:
        """The cluster's standard score in what `typical` says of it."""
        inside = self.members == place
        return _height(self.options[self._shown_option(inside)][self.codes], inside)

    def _options(self) -> np.ndarray:
        return np.eye(len(self.answers), dtype=bool)

    def _shares(self, inside: np.ndarray) -> np.ndarray:
        counts = np.bincount(self.codes[inside], minlength=len(self.answers))
        return self.options @ counts / max(counts.sum(), 1)

    def _shown_option(self, inside: np.ndarray) -> int:
        lowered = [answer.lower() for answer in self.answers]
        return (
            lowered.index("yes") if sorted(lowered) == ["no", "yes"] else int(self._shares(inside).argmax())
        )

    def _direction(self, option: int) -> str:
        return self._spelt(option)

    def _spelt(self, option: int) -> str:
        answers = [self.answers[code] for code in np.flatnonzero(self.options[option])]
        return " or ".join(answers) if len(answers) <= 2 else f"{answers[0]} to {answers[-1]}"


class Scale(Categories):
    """A column of answers with an order. It is told by the share of those from one end up to some answer."""

    @property
    def scores(self) -> np.ndarray:
        return pd.Series(self.codes).rank().to_numpy(float)[:, None]

    @property
    def shown_answers(self) -> str:
        """The answers whose share `typical` gives, which are the same for every cluster."""
        return self._spelt(self._most_telling)

    def typical(self, inside: np.ndarray) -> str:
        return f"{self._shares(inside)[self._most_telling]:.0%}"

    def _options(self) -> np.ndarray:
        up_to_an_answer = np.tri(len(self.answers), dtype=bool)[:-1]
        return np.vstack([~up_to_an_answer, up_to_an_answer])

    def _shown_option(self, inside: np.ndarray) -> int:
        return self._most_telling

    @cached_property
    def _most_telling(self) -> int:
        """The shorter side of the cut at which the clusters' shares differ most."""
        places, sizes = np.unique(self.members, return_counts=True)
        shares = np.array([self._shares(self.members == place) for place in places])
        variance = sizes @ (shares - sizes @ shares / sizes.sum()) ** 2
        return int(np.lexsort([self.options.sum(axis=1), -variance.round(9)])[0])

    def _direction(self, option: int) -> str:
        return "low" if self.options[option, 0] else "high"


Trait = Measurement | Categories


def trait_of(column: pd.Series, members: np.ndarray, name: str, categorical: bool) -> Trait:
    """A column's known cells, as the kind that they are. `name` is what a sentence calls the column."""
    known = column.dropna()
    cells = known, members[column.notna()], name
    distinct = known.unique()
    if known.empty:
        return Measurement(*cells)
    if categorical or set(distinct) == {0, 1}:
        return Categories(*cells)
    if isinstance(known.dtype, pd.CategoricalDtype):
        return Scale(*cells) if len(distinct) > 1 else Categories(*cells)
    is_rating = (distinct % 1 == 0).all() and 0 < np.ptp(distinct) <= WIDEST_RATING
    return Scale(*cells) if is_rating else Measurement(*cells)


def explained(trait: Trait) -> float:
    """The share of a column's variance that lies between the clusters: the adjusted R² of its scores."""
    scores = pd.DataFrame(trait.scores)
    clusters = scores.groupby(trait.members)
    freedom = len(scores) - clusters.ngroups
    total = scores.var().sum()
    if not (freedom and total):
        return -np.inf
    within = ((scores - clusters.transform("mean")) ** 2).sum(axis=None) / freedom
    return round(1 - within / total, 9)


def short_names(names: Iterable[Hashable], width: int) -> dict[Hashable, str]:
    """Each name in at most `width` characters. A long one first loses words that others begin with."""
    texts = {name: " ".join(str(name).split()) for name in names}
    short = {}
    for name, text in texts.items():
        if len(text) > width:
            others = [texts[other] for other in texts if other != name]
            starts = [
                word.end()
                for word in re.finditer("[ _]", text)
                if any(other.startswith(text[: word.end()]) for other in others)
            ]
            start = next((start for start in starts if len(text) - start < width), max(starts, default=0))
            text = f"…{text[start:]}" if start else text
        short[name] = text if len(text) <= width else f"{text[: width - 1]}…"
    return short


def rounded(number: float, digits: int = 4) -> str:
    """So many significant digits, but never fewer than the whole number has."""
    return f"{number:z.0f}" if abs(number) >= 10 ** (digits - 1) else f"{number:z.{digits}g}"


def _notable_size(gap: np.ndarray, spread: np.ndarray, inside: np.ndarray) -> np.ndarray:
    """A cluster's gap to the other rows, in standard deviations; 0 if it is small or may be chance."""
    size = np.abs(gap) / np.where(spread, spread, np.inf)
    standard_error = np.sqrt(1 / inside.sum() + 1 / (~inside).sum())
    return size * (size > max(NOTABLE, NO_CHANCE * standard_error))


def _height(values: np.ndarray, inside: np.ndarray) -> float:
    if not (inside.any() and values.std()):
        return 0.0
    return (values[inside].mean() - values.mean()) / values.std()
