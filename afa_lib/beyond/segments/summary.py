"""Who is in each segment of a fitted `UtilityClustering`, in words and as a picture."""

from html import escape
from typing import Any

import numpy as np
import pandas as pd

from afa_lib.beyond.profiles import MOST_COLUMNS_SHOWN, Profiles, listed
from afa_lib.preprocessing import Encoder


def describable(table: pd.DataFrame) -> bool:
    try:
        Encoder(table).encode(table)
    except ValueError:
        return False
    return True


def descriptions(model: Any, table: pd.DataFrame, labels: np.ndarray, noun: str = "rows") -> list[str]:
    """For each segment that has rows, how it differs from the rest, and from others with its action."""
    categorical, actions = model.encoder_.categories, model.assignment_.actions
    everyone = Profiles(table, labels, "segment", categorical)
    sentences = everyone.sentences(noun)
    for action in np.unique(actions[everyone.clusters]):
        rows = actions[labels] == action
        siblings = np.unique(labels[rows])
        if len(siblings) == 1:
            continue
        among = Profiles(table[rows], labels[rows], "segment", categorical)
        for segment in siblings:
            others = " and ".join(str(other) for other in siblings if other != segment)
            others = f"segments {others}" if len(siblings) > 2 else f"segment {others}"
            differences = among.differences(segment)
            if not differences:
                sentences[segment] += f"; beside {others}, {_clearest_difference(among, segment)}"
            elif listed(differences) == listed(everyone.differences(segment)):
                sentences[segment] += f", which also sets it apart from {others}"
            else:
                sentences[segment] += f"; beside {others}, {listed(differences)}"
    return sentences.tolist()


def _clearest_difference(profiles: Profiles, segment: Any) -> str:
    """Too few rows for a test: give the typical value of the most telling column."""
    typical = profiles.typical()
    return f"typically {typical.iloc[1][f'segment {segment}']} in {typical.index[1]}"


def summary_html(model: Any, table: pd.DataFrame, labels: np.ndarray) -> str:
    """The status, a line per segment with its action, and the most telling columns."""
    present = np.unique(labels)
    texts = descriptions(model, table, labels)
    if model.method_ == "rules":
        texts = [f"{(labels == segment).sum():,} rows: {model.rules_[segment]}" for segment in present]
    items = "".join(
        f"<li>segment {segment}, action <b>{escape(str(model.actions_[segment]))}</b>: {escape(text)}.</li>"
        for segment, text in zip(present, texts, strict=True)
    )
    headline = model.status_
    if len(labels) < len(model.labels_):
        headline += f" The counts are of a random {len(labels):,} of the {len(model.labels_):,} fitted rows."
    typical = Profiles(table, labels, "segment", model.encoder_.categories).typical()[
        : MOST_COLUMNS_SHOWN + 1
    ]
    body = f"<p>{escape(headline)}</p><ul>{items}</ul>{typical.to_html(border=0)}"
    return f'<div class="tex2jax_ignore mathjax_ignore">{body}</div>'


def picture(model: Any, table: pd.DataFrame, labels: np.ndarray) -> Any:
    """The figure of `Profiles`, with each segment's action under its name."""
    from afa_lib.companion.drawing import plot_text, with_fonts

    figure = Profiles(table, labels, "segment", model.encoder_.categories).plot()
    names = [f"segment {segment}\n{plot_text(model.actions_[segment], 14)}" for segment in np.unique(labels)]
    figure.axes[1].set_xticks(range(len(names)), names, size=9)
    return with_fonts(figure)
