"""Who is in each cluster, in the user's own units: as a table, in sentences and as a picture."""

from collections.abc import Hashable, Iterable, Mapping
from html import escape
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from afa_lib.preprocessing import Encoder, as_table

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_IN_A_SENTENCE = 3
NOTABLE = 0.3  # standard deviations from the other rows; and three standard errors, so that it is no chance
MOST_COLUMNS_SHOWN = 10
MOST_ROWS_DRAWN = 2000


class Trait(NamedTuple):
    """One thing that can set a cluster apart: the rank of a number, or having one category."""

    column: Hashable
    category: str | None  # None for a rank
    values: np.ndarray  # NaN in the gaps
    opposite: str | None = None  # the other value of a column with two, unless they are yes and no


class Difference(NamedTuple):
    """How a cluster differs from the other rows in one trait."""

    size: float  # in standard deviations; 0 if it may be chance
    column: Hashable
    category: str | None  # None for a number
    inside: float  # the category's share, or the number's mean rank
    outside: float

    def in_words(self) -> str:
        if self.category is None:
            return f"{'high' if self.inside > self.outside else 'low'} in {_quoted(self.column)}"
        return f"{_quoted(self.column)} is {self.category} for {self.inside:.0%} (others {self.outside:.0%})"


class Profiles:
    """The clusters of a table, described by their known cells.

    A column is the more telling, the larger the share of its variance that lies between the clusters
    (adjusted R², on the ranks of numbers and on the indicators of categories).

    Parameters
    ----------
    X : the table.
    labels : each row's cluster, by position; −1 for noise.
    title : what a cluster is called, such as "segment".
    categorical : columns of numbers that stand for categories.
    """

    def __init__(
        self, X: Any, labels: ArrayLike, title: str = "cluster", categorical: Iterable[Hashable] = ()
    ) -> None:
        table = as_table(X)
        encoder = Encoder(table, categorical)
        self.table = encoder.decode(encoder.encode(table), table.index)
        self.clusters, self.members = np.unique(np.asarray(labels), return_inverse=True)
        if len(self.members) != len(table):
            raise ValueError(f"There are {len(self.members):,} labels for {len(table):,} rows.")
        self.title = title
        self.names = ["noise" if cluster == -1 else f"{title} {cluster}" for cluster in self.clusters]
        self._categorical = set(encoder.categories)
        traits = {name: self._traits(name) for name in self.table}
        telling = {name: round(self._explained(traits[name]), 9) for name in traits}
        varied = [name for name in traits if self.table[name].nunique() > 1] or list(traits)
        self.traits = {name: traits[name] for name in sorted(varied, key=lambda name: -telling[name])}

    def typical(self) -> pd.DataFrame:
        """Each cluster's size and typical values, as text, beside all rows'; the most telling column first.

        A typical value is the median. It is a share for a column with two values, the mean for one whose
        rows mostly hold the same number, and the commonest value for other categories. A column that is the
        same in every row is left out.
        """
        groups = [*(self.members == place for place in range(len(self.names))), self.members >= 0]
        lines = [
            [f"{rows.sum():,}" for rows in groups],
            *(self._typical(name, groups) for name in self.traits),
        ]
        index = pd.Index(["number of rows", *self.traits], tupleize_cols=False)
        return pd.DataFrame(lines, index, [*self.names, "all rows"])

    def differences(self, cluster: Any) -> list[Difference]:
        """The few things in which a cluster differs most from the other rows, the largest first."""
        rows = self.clusters[self.members] == cluster
        found = []
        for traits in self.traits.values():
            notable = [own for trait in traits if (own := _difference(trait, rows)).size >= NOTABLE]
            if notable:
                found.append(max(notable, key=lambda own: (own.size, own.category or "")))
        return sorted(found, key=lambda own: -own.size)[:MOST_IN_A_SENTENCE]

    def sentences(self, noun: str = "rows") -> pd.Series:
        """For each cluster, its size and its `differences`."""
        found = [
            f"{size:,} {noun.removesuffix('s') if size == 1 else noun}, {listed(self.differences(cluster))}"
            for cluster, size in zip(self.clusters, np.bincount(self.members), strict=True)
        ]
        return pd.Series(found, pd.Index(self.clusters, name=self.title), name="description")

    def html(self, headline: str, endings: Mapping[Any, Any] | None = None) -> str:
        """A summary for a notebook. `endings` adds to a cluster's sentence, for instance its action."""
        items = [
            f"<li><b>{escape(name)}</b>: {escape(text + (f': {endings[cluster]}' if endings else ''))}.</li>"
            for name, (cluster, text) in zip(self.names, self.sentences().items(), strict=True)
        ]
        table = self.typical()[: MOST_COLUMNS_SHOWN + 1].to_html(border=0)
        body = f"<p>{escape(headline)}</p><ul>{''.join(items)}</ul>{table}"
        return f'<div class="tex2jax_ignore mathjax_ignore">{body}</div>'

    def plot(self) -> "Figure":
        """A map of the rows, and the most telling columns' typical values, coloured by how high they are.

        The map shows the first two principal components of those columns, with means in the gaps.
        """
        import matplotlib.pyplot as plt

        from afa_lib.companion.drawing import COLOURS, MARKERS, plot_text, with_fonts

        shown = list(self.traits)[:MOST_COLUMNS_SHOWN]
        widths = 3.8, 1.6 + 0.95 * max(len(self.names), 4)
        size = sum(widths), max(3.4, 1 + 0.33 * len(shown))
        figure, (left, right) = plt.subplots(
            1, 2, figsize=size, width_ratios=[widths[0], widths[1] - 1.4], layout="constrained"
        )
        plt.close(figure)  # a notebook shows what is returned; pyplot would show it a second time
        rows = np.random.default_rng(0).permutation(len(self.members))[:MOST_ROWS_DRAWN]
        points = self._map(shown, rows)
        for place, name in enumerate(self.names):
            look: dict[str, Any] = {"color": COLOURS[place % 8], "marker": MARKERS[(place + place // 8) % 8]}
            left.scatter(*points[self.members[rows] == place].T, 12, label=name, alpha=0.6, lw=0, **look)
        left.set(
            xticks=[], yticks=[], xlabel="first principal component", ylabel="second principal component"
        )
        left.set_title("Rows that are alike lie close together", fontsize=10)
        figure.legend(loc="outside lower left", ncols=min(len(self.names), 6), frameon=False, markerscale=2)

        typical = self.typical().to_numpy()[1:, :-1]
        right.imshow([self._heights(name) for name in shown], "RdBu_r", vmin=-3, vmax=3, aspect="auto")
        for line, place in np.ndindex(len(shown), len(self.names)):
            right.text(place, line, plot_text(typical[line, place], 14), ha="center", va="center", size=8)
        numbers = self.table.columns.get_indexer(pd.Index(shown, tupleize_cols=False)) + 1
        labels = [plot_text(name, 24, f"column {n}") for name, n in zip(shown, numbers, strict=True)]
        right.set_yticks(range(len(shown)), labels, size=9)
        right.set_xticks(range(len(self.names)), self.names, size=9)
        right.set_title("Typical values: red is high, blue is low", fontsize=10)
        right.grid(False)
        return with_fonts(figure)

    def _traits(self, name: Hashable) -> list[Trait]:
        column = self.table[name]
        distinct = column.dropna().unique().tolist()
        if name in self._categorical or set(distinct) == {0, 1}:
            spelt = {
                v: "yes" if v == 1 and set(distinct) <= {0, 1} else str(v).removesuffix(".0")
                for v in distinct
            }
            order = sorted(distinct, key=lambda value: (spelt[value].lower() == "yes", spelt[value]))
            kept, known = order[-1:] if len(order) == 2 else order, column.notna().to_numpy()
            other = spelt[order[0]] if len(order) == 2 and spelt[order[1]].lower() != "yes" else None
            return [Trait(name, spelt[v], np.where(known, column.isin([v]), np.nan), other) for v in kept]
        return [Trait(name, None, column.rank().to_numpy(float))] if distinct else []

    def _explained(self, traits: list[Trait]) -> float:
        within = total = 0.0
        for trait in traits:
            known = ~np.isnan(trait.values)
            values, members = trait.values[known], self.members[known]
            if (freedom := len(values) - len(np.unique(members))) > 0:
                means = np.bincount(members, values) / np.maximum(np.bincount(members), 1)
                within += ((values - means[members]) ** 2).sum() / freedom
                total += values.var(ddof=1)
        return 1 - within / total if total else -np.inf

    def _typical(self, name: Hashable, groups: list[np.ndarray]) -> list[str]:
        column, traits = self.table[name], self.traits[name]
        shares = column.value_counts(normalize=True)
        spread = column.std() if column.dtype.kind == "f" else 0
        decimals = max(2 - int(np.floor(np.log10(spread))), 0) if spread > 0 else 12  # finer ones are noise

        def of(rows: np.ndarray) -> str:
            if (known := column[rows].dropna()).empty:
                return ""
            if traits[0].category is not None:
                trait = max(traits, key=lambda trait: np.nanmean(trait.values[rows]))
                share, value = np.nanmean(trait.values[rows]), trait.category
                if trait.opposite is not None and share < 0.5:
                    share, value = 1 - share, trait.opposite
                return f"{share:.0%} are {value}" if str(value)[:1].isdigit() else f"{share:.0%} {value}"
            if isinstance(known.dtype, pd.CategoricalDtype):
                return str(known.sort_values().iloc[len(known) // 2])
            if 0.5 < shares.max() < 1:
                return f"mean {rounded(known.mean(), 3)}"
            return rounded(round(known.median(), decimals))

        return [of(rows) for rows in groups]

    def _heights(self, name: Hashable) -> list[float]:
        """For each cluster, the standard score of what `typical` says of it."""
        heights = []
        for place in range(len(self.names)):
            held = [
                t.values for t in self.traits[name] if not np.isnan(t.values[self.members == place]).all()
            ]
            values = max(held, key=lambda v: np.nanmean(v[self.members == place]), default=None)
            heights.append(0.0 if values is None else np.nanmean(_standard(values)[self.members == place]))
        return np.clip(heights, -1.7, 1.7).tolist()  # black text stays legible

    def _map(self, columns: list[Hashable], rows: np.ndarray) -> np.ndarray:
        scores = [_standard(t.values) / np.sqrt(len(self.traits[c])) for c in columns for t in self.traits[c]]
        points = np.nan_to_num(np.column_stack([*scores, np.zeros((len(self.members), 2))])[rows])
        # A little jitter, or rows with the same categories would hide each other.
        jitter = np.random.default_rng(0).normal(0, 0.05, (len(rows), 2))
        return points @ np.linalg.eigh(points.T @ points)[1][:, :-3:-1] + jitter


def _difference(trait: Trait, rows: np.ndarray) -> Difference:
    known, spread = ~np.isnan(trait.values), np.nanstd(trait.values)
    inside, outside = trait.values[known & rows], trait.values[known & ~rows]
    if not (len(inside) and len(outside) and spread):
        return Difference(0.0, trait.column, trait.category, np.nan, np.nan)
    size = abs(inside.mean() - outside.mean()) / spread
    if size <= 3 * np.sqrt(1 / len(inside) + 1 / len(outside)):
        size = 0.0
    if trait.category is None and abs(inside.mean() - np.nanmean(trait.values)) <= NOTABLE / 2 * spread:
        size = 0.0  # a cluster between a high and a low one differs from the rest of them, yet is neither
    if trait.opposite is not None and inside.mean() < outside.mean():
        return Difference(size, trait.column, trait.opposite, (1 - inside).mean(), (1 - outside).mean())
    return Difference(size, trait.column, trait.category, inside.mean(), outside.mean())


def listed(differences: list[Difference]) -> str:
    return ", ".join(difference.in_words() for difference in differences) or "with nothing that stands out"


def rounded(number: float, digits: int = 4) -> str:
    """So many significant digits, but never fewer than the whole number has."""
    return f"{number:z.0f}" if abs(number) >= 10 ** (digits - 1) else f"{number:z.{digits}g}"


def _quoted(name: Hashable) -> str:
    """A column's name inside a sentence. A survey's question is cut in the middle, since its item is last."""
    text = str(name)
    text = text if len(text) <= 60 else f"{text[:25]}…{text[-34:]}"
    return text if text.isidentifier() else f"“{text}”"


def _standard(values: np.ndarray) -> np.ndarray:
    return (values - np.nanmean(values)) / (np.nanstd(values) or 1)
