"""The one plot style. A method keeps its colour, dash and marker everywhere, so greyscale works too."""

import zlib
from collections.abc import Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from afa_lib.companion.drawing import plot_text
from afa_lib.companion.intervals import interval

# Okabe and Ito's palette, which colour-blind readers can tell apart.
COLOURS = ["#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7", "#56B4E9", "#000000", "#777777"]
BLUE, ORANGE, GREEN, RED, PURPLE, SKY, BLACK, GREY = COLOURS
# Tol's muted palette, for a method without a look of its own: it must not borrow a policy's colour.
GUEST_COLOURS = ["#332288", "#882255", "#999933", "#44AA99", "#CC6677", "#117733", "#AA4499", "#661100"]
DASHES = "-", "--", "-.", ":"
MARKERS = "os^DvPX*"

STYLES = {
    "random": (GREY, "--", "x"),
    "cheapest-first": (BLACK, ":", "+"),
    "eu": (BLUE, "-", "o"),
    "ibs-eu": (GREEN, "-.", "^"),
    "ibs-random": (SKY, ":", "v"),
    "eu-objective": (ORANGE, "-.", "s"),
    "eu-objective-printed": (PURPLE, ":", "D"),
    "eu-objective-mean": (GUEST_COLOURS[1], "--", "d"),
    "eddi-style": (GUEST_COLOURS[3], "--", "P"),
    "information": (RED, "-", "*"),
    "prototypes": (RED, "-", "o"),
    "k-means": (GREY, "--", "s"),
    "weight search": (BLUE, "-", "^"),
    "payoff tree": (GREEN, "--", "P"),
    "policytree": (ORANGE, "-.", "X"),
    "boosting": (BLACK, ":", "*"),
    "best fixed set": (GUEST_COLOURS[2], "--", "s"),
    "paper": (BLACK, "none", "X"),
    "ours": (GUEST_COLOURS[0], "-", "o"),
}

plt.rcParams.update(
    {
        "axes.grid": True,
        "axes.axisbelow": True,
        "axes.prop_cycle": plt.cycler(color=COLOURS),
        "axes.spines.right": False,
        "axes.spines.top": False,
        "axes.titlesize": 10,
        "font.size": 9,
        "grid.alpha": 0.25,
        "legend.frameon": False,
        "legend.handlelength": 3,
        "lines.markersize": 5,
        "savefig.dpi": 110,
    }
)


def style(name: str) -> dict[str, Any]:
    """Arguments for `plot`: a method's own look, or else one that follows from its name."""
    n = zlib.crc32(name.encode())
    as_guest = GUEST_COLOURS[n % 8], DASHES[n % 4], MARKERS[(n + n // 8) % 8]
    colour, dash, marker = STYLES.get(name.lower(), as_guest)
    return {"color": colour, "linestyle": dash, "marker": marker}


def panels(
    n: int = 1, columns: int = 0, width: float = 0, height: float = 3.4, **shared: Any
) -> tuple[Figure, list[Axes]]:
    """A figure and a flat list of its `n` axes. `width` and `height` are those of one panel, in inches."""
    columns = columns or (2 if n == 4 else min(n, 3))
    rows = -(-n // columns)
    size = ((width or {1: 6.5, 2: 4.6}.get(columns, 10.2 / columns)) * columns, height * rows)
    figure, grid = plt.subplots(rows, columns, figsize=size, squeeze=False, layout="constrained", **shared)
    for spare in grid.ravel()[n:]:
        spare.remove()
    plt.close(figure)  # a report shows it; pyplot would show it a second time
    return figure, list(grid.ravel()[:n])


def band(ax: Axes, x: Sequence[float] | np.ndarray, runs: np.ndarray, name: str) -> pd.DataFrame:
    """Draw the mean of `runs` (one line each) with a 95% band, and return those numbers."""
    mean, low, high = interval(runs)
    label = plot_text(name, width=80, otherwise=ascii(name))
    ax.plot(x, mean, label=label, markevery=max(1, len(mean) // 8), **style(name))
    ax.fill_between(x, low, high, color=style(name)["color"], alpha=0.15, linewidth=0)
    return pd.DataFrame({"method": name, "x": x, "mean": mean, "low": low, "high": high})


def intervals(ax: Axes, table: pd.DataFrame, names: Sequence[str], value: str = "ours") -> None:
    """One line per row of `table`: `value` between `low` and `high`, and a cross at `paper` if given."""
    for place, (name, (_, line)) in enumerate(zip(names, table.iterrows(), strict=True)):
        look = style(name if name.lower() in STYLES else "ours")
        ax.plot([line["low"], line["high"]], [place, place], color=look["color"])
        ax.plot(line[value], place, **look)
    if "paper" in table:
        ax.plot(table["paper"], range(len(table)), label="the paper", markersize=7, **style("paper"))
    ax.set_yticks(range(len(table)), names)
    ax.set_ylim(len(table) - 0.5, -0.5)


def legend_below(figure: Figure, columns: int = 4) -> None:
    """One legend for all panels."""
    entries: dict[str, Any] = {}
    for ax in figure.axes:
        handles, labels = ax.get_legend_handles_labels()
        entries.update(zip(labels, handles, strict=True))
    figure.legend(entries.values(), entries.keys(), loc="outside lower center", ncols=columns)
