"""Who is in each cluster, in the user's own units and words: as a table, in sentences and as a picture."""

from collections.abc import Hashable, Iterable, Mapping
from functools import cached_property
from html import escape
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from afa_lib.beyond.traits import Difference, Scale, explained, short_names, trait_of
from afa_lib.preprocessing import Encoder, as_table

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_IN_A_SENTENCE = 3
MOST_COLUMNS_SHOWN = 10
LONGEST_NAME = 60  # of a column, in a sentence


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

    >>> table = pd.DataFrame({"plan": ["gold"] * 20 + ["basic"] * 20})
    >>> Profiles(table, [0] * 20 + [1] * 20).sentences("customers")[0]
    '20 customers; plan: gold for 100%, others 0%'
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

        varied = [column for column in self.table if self.table[column].nunique() > 1] or list(self.table)
        traits = [
            trait_of(self.table[column], self.members, _quoted(name), column in encoder.categories)
            for column, name in short_names(varied, LONGEST_NAME).items()
        ]
        self.traits = {trait.known.name: trait for trait in sorted(traits, key=explained, reverse=True)}

    def typical(self) -> pd.DataFrame:
        """Each cluster's size and typical values, as text, beside all rows'; the most telling column first.

        A measurement has its median, or its mean if most rows hold the same number. A scale has the share of
        the answers that its line names, and other categories the share of the commonest. A column that is
        the same in every row is left out.
        """
        lines = [[f"{size:,}" for size in [*np.bincount(self.members), len(self.members)]]]
        for trait in self.traits.values():
            groups = [*(trait.members == place for place in range(len(self.names))), trait.members >= 0]
            lines.append([trait.typical(inside) if inside.any() else "" for inside in groups])
        labels = [
            f"{column}: {trait.shown_answers}" if isinstance(trait, Scale) else column
            for column, trait in self.traits.items()
        ]
        index = pd.Index(["number of rows", *labels], tupleize_cols=False)
        return pd.DataFrame(lines, index, [*self.names, "all rows"])

    def sentences(self, noun: str = "rows") -> pd.Series:
        """For each cluster, its size and its `differences`."""
        found = [
            f"{size:,} {noun.removesuffix('s') if size == 1 else noun}; {listed(self.differences[cluster])}"
            for cluster, size in zip(self.clusters, np.bincount(self.members), strict=True)
        ]
        return pd.Series(found, pd.Index(self.clusters, name=self.title), name="description")

    def html(self, headline: str, texts: Iterable[str] | None = None) -> str:
        """A summary for a notebook. `texts`, one for each cluster, take the place of the `sentences`."""
        items = [
            f"<li><b>{escape(name)}</b>: {escape(text)}.</li>"
            for name, text in zip(self.names, self.sentences() if texts is None else texts, strict=True)
        ]
        table = self.typical()[: MOST_COLUMNS_SHOWN + 1].to_html(border=0)
        body = f"<p>{escape(headline)}</p><ul>{''.join(items)}</ul>{table}"
        return f'<div class="tex2jax_ignore mathjax_ignore">{body}</div>'

    def plot(self, captions: Mapping[Any, Any] | None = None) -> "Figure":
        """The most telling columns' typical values, coloured by how high they are.

        `captions` has a second line for each cluster's name, such as its action.
        """
        from afa_lib.beyond.profile_chart import draw  # matplotlib is slow to import

        return draw(self, list(self.traits)[:MOST_COLUMNS_SHOWN], captions or {})

    @cached_property
    def differences(self) -> dict[Any, list[Difference]]:
        """For each cluster, the few things in which it differs most from the other rows.

        Where two clusters stand out in the same way, only the one that does so more begins with it.
        """
        found = [
            (difference, cluster)
            for place, cluster in enumerate(self.clusters)
            for trait in self.traits.values()
            if (difference := trait.difference(place))
        ]
        found.sort(key=lambda pair: -pair[0].size)
        by_cluster: dict[Any, list[Difference]] = {cluster: [] for cluster in self.clusters}
        openings: dict[Any, tuple[Hashable, str]] = {}
        for difference, cluster in found:
            opening = difference.column, difference.direction
            if cluster in openings or opening in openings.values():
                by_cluster[cluster].append(difference)
            else:
                openings[cluster] = opening
                by_cluster[cluster].insert(0, difference)
        return {cluster: differences[:MOST_IN_A_SENTENCE] for cluster, differences in by_cluster.items()}


def listed(differences: list[Difference]) -> str:
    return "; ".join(difference.words for difference in differences) or "nothing stands out"


def _quoted(name: str) -> str:
    return name if name.isidentifier() else f"“{name}”"
