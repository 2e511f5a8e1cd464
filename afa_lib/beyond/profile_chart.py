"""The picture of `Profiles`: a grid of the clusters' typical values, coloured by how high they are."""

import textwrap
from collections.abc import Hashable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib import pyplot
from matplotlib.figure import Figure

from afa_lib.beyond.traits import Scale, short_names
from afa_lib.companion.drawing import plot_text, with_fonts

if TYPE_CHECKING:
    from afa_lib.beyond.profiles import Profiles

LABEL_WIDTH = 36  # characters of a column's name
CELL_WIDTH = 14
DARKEST = 1.7  # standard scores, of the 3 that the colours span, so that black text stays legible


def draw(profiles: "Profiles", columns: list[Hashable], captions: Mapping[Any, Any]) -> Figure:
    n_clusters = len(profiles.names)
    size = 2.4 + 0.95 * max(n_clusters, 3), 1 + 0.38 * len(columns)
    figure, ax = pyplot.subplots(figsize=size, layout="constrained")
    pyplot.close(figure)  # a notebook shows what is returned; pyplot would show it a second time

    heights = np.zeros((len(columns), n_clusters))
    for line, column in enumerate(columns):
        trait = profiles.traits[column]
        for place in np.unique(trait.members):
            text = trait.typical(trait.members == place)
            lines = textwrap.wrap(text, CELL_WIDTH, max_lines=2, placeholder="…")
            ax.text(place, line, "\n".join(map(plot_text, lines)), ha="center", va="center", size=8)
            heights[line, place] = trait.height(place)
    ax.imshow(heights.clip(-DARKEST, DARKEST), "RdBu_r", vmin=-3, vmax=3, aspect="auto")
    ax.set_xticks(range(n_clusters), _headings(profiles, captions), size=9)
    ax.set_yticks(range(len(columns)), _labels(profiles, columns), size=8)
    ax.set_title("Typical values: red is more, blue is less", fontsize=10)
    ax.grid(False)
    return with_fonts(figure)


def _headings(profiles: "Profiles", captions: Mapping[Any, Any]) -> list[str]:
    headings = []
    for number, (cluster, name) in enumerate(zip(profiles.clusters, profiles.names, strict=True), 1):
        heading = textwrap.fill(plot_text(name, 26, f"no. {number}"), CELL_WIDTH)
        headings.append(f"{heading}\n{plot_text(captions[cluster], CELL_WIDTH)}" if captions else heading)
    return headings


def _labels(profiles: "Profiles", columns: list[Hashable]) -> list[str]:
    names = short_names(profiles.traits, LABEL_WIDTH)
    labels = []
    for column in columns:
        trait = profiles.traits[column]
        label = plot_text(names[column], LABEL_WIDTH, f"column {profiles.table.columns.get_loc(column) + 1}")
        if isinstance(trait, Scale):
            label += "\nshare: " + plot_text(trait.shown_answers, LABEL_WIDTH)
        labels.append(label)
    return labels
