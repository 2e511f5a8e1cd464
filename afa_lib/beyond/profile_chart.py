"""The picture of `Profiles`: a map of the rows, beside a grid of the clusters' typical values."""

import textwrap
from collections.abc import Hashable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib import pyplot
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from afa_lib.beyond.traits import Scale, short_names
from afa_lib.companion.drawing import COLOURS, MARKERS, plot_text, with_fonts

if TYPE_CHECKING:
    from afa_lib.beyond.profiles import Profiles

MOST_ROWS_DRAWN = 2000
LABEL_WIDTH = 36  # characters of a column's name
CELL_WIDTH = 14
DARKEST = 1.7  # standard scores, of the 3 that the colours span, so that black text stays legible


def draw(profiles: "Profiles", columns: list[Hashable], captions: Mapping[Any, Any]) -> Figure:
    widths = [3.4, 0.2 + 0.95 * max(len(profiles.names), 4)]
    size = sum(widths) + 2, max(3.4, 1 + 0.38 * len(columns))
    figure, (left, right) = pyplot.subplots(1, 2, figsize=size, width_ratios=widths, layout="constrained")
    pyplot.close(figure)  # a notebook shows what is returned; pyplot would show it a second time
    names = [plot_text(name, 26, f"no. {place + 1}") for place, name in enumerate(profiles.names)]
    _draw_map(left, profiles, columns, names)
    figure.legend(loc="outside lower left", ncols=min(len(names), 5), frameon=False, markerscale=2)
    _draw_grid(right, profiles, columns)
    headings = [textwrap.fill(name, CELL_WIDTH) for name in names]
    if captions:
        below = [plot_text(captions[cluster], CELL_WIDTH) for cluster in profiles.clusters]
        headings = [f"{name}\n{caption}" for name, caption in zip(headings, below, strict=True)]
    right.set_xticks(range(len(names)), headings, size=9)
    return with_fonts(figure)


def _draw_map(ax: Axes, profiles: "Profiles", columns: list[Hashable], names: list[str]) -> None:
    """The first two principal components of the columns, with means in the gaps."""
    rng = np.random.default_rng(0)
    rows = rng.permutation(len(profiles.members))[:MOST_ROWS_DRAWN]
    scores = [_standard_scores(profiles, column)[rows] for column in columns]
    centred = np.hstack([*scores, np.zeros((len(rows), 2))])  # one column alone has a second component too
    points = centred @ np.linalg.eigh(centred.T @ centred)[1][:, :-3:-1]
    points += rng.normal(0, 0.05, points.shape)  # or rows with the same answers would hide each other
    for place, name in enumerate(names):
        look: dict[str, Any] = {"color": COLOURS[place % 8], "marker": MARKERS[(place + place // 8) % 8]}
        x, y = points[profiles.members[rows] == place].T
        ax.scatter(x, y, 12, label=name, alpha=0.6, lw=0, **look)
    ax.set(xticks=[], yticks=[], xlabel="first principal component", ylabel="second principal component")
    ax.set_title("Rows that are alike lie close together", fontsize=10)


def _standard_scores(profiles: "Profiles", column: Hashable) -> np.ndarray:
    """A column's scores with a total variance of 1, and 0 in its gaps."""
    known = profiles.traits[column].scores
    scores = np.zeros((len(profiles.members), known.shape[1]))
    if len(known) and (variance := known.var(axis=0).sum()):
        scores[profiles.table[column].notna()] = (known - known.mean(axis=0)) / np.sqrt(variance)
    return scores


def _draw_grid(ax: Axes, profiles: "Profiles", columns: list[Hashable]) -> None:
    heights = np.zeros((len(columns), len(profiles.names)))
    labels = []
    names = short_names(profiles.traits, LABEL_WIDTH)
    for line, column in enumerate(columns):
        trait = profiles.traits[column]
        label = plot_text(names[column], LABEL_WIDTH, f"column {list(profiles.table).index(column) + 1}")
        if isinstance(trait, Scale):
            label += "\nshare: " + plot_text(trait.shown_answers, LABEL_WIDTH)
        labels.append(label)
        for place in np.unique(trait.members):
            lines = textwrap.wrap(trait.typical(trait.members == place), CELL_WIDTH)
            text = "\n".join(filter(None, [plot_text(lines[0]), plot_text(" ".join(lines[1:]), CELL_WIDTH)]))
            ax.text(place, line, text, ha="center", va="center", size=8)
            heights[line, place] = trait.height(place)
    ax.imshow(heights.clip(-DARKEST, DARKEST), "RdBu_r", vmin=-3, vmax=3, aspect="auto")
    ax.set_yticks(range(len(columns)), labels, size=8)
    ax.set_title("Typical values: red is more, blue is less", fontsize=10)
    ax.grid(False)
