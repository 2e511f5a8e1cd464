"""A held-out test's numbers as sentences, in Markdown."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from afa_lib.companion.intervals import Estimate
from afa_lib.companion.writing import markdown_text

if TYPE_CHECKING:
    from afa_lib.beyond.segments.held_out import HeldOut

MOST = 0.5  # of the gain


def verdict(test: "HeldOut", over_k_means: Estimate) -> str:
    """The gain per row over one action for everyone and over plain k-means, in Markdown."""
    within = ", within the limits," if test.limits else ""
    single, spec = f"*{markdown_text(test.single_action)}*", f"z,.{test.digits}f"
    if test.attainable <= 0:
        return f"**Nothing is attainable:** {single} is{within} the best action for every row."
    assumption = test.log.assumption if test.log else ""
    next_best, lead = test.single_lead()
    if test.segmented and test.gain.low > 0:
        opening = (
            "**The segments pay, if the assumption below holds.**" if assumption else "**The segments pay.**"
        )
    elif test.segmented:
        opening = "**No clear gain: the segments are a bet.**"
    elif lead.low > 0:
        opening = (
            f"**Give every row {single}.** It earns **{lead:{spec}}** a row more than "
            f"*{markdown_text(next_best)}*. No clear gain comes from segments."
        )
    else:
        opening = f"**No clear gain: every row gets {single}.**"
    sentences = [
        opening,
        f"Per held-out row, with 95% intervals, segments earn **{test.gain:{spec}}** over {single} for "
        f"everyone, and **{over_k_means:{spec}}** over plain k-means.",
    ]
    if test.log and test.segmented:
        n_rows = len(test.history.features)
        total = format(Estimate(*(n_rows * np.array(test.gain))), f"z,.{max(0, test.digits - 3)}f")
        sentences.append(f"Over {n_rows:,} rows, the gain after costs comes to {total}.")
    elif not test.log:
        sentences.append(
            f"The best action for each row{within} would gain {test.attainable:{spec}}, so they capture "
            f"{test.gain.value / test.attainable:z.0%} of what is attainable."
        )
    if test.sampled:
        sentences.append(f"This was measured on a sample of {len(test.payoff):,} rows.")
    return " ".join(sentences) + (f"\n\n{markdown_text(assumption)}" if assumption else "")


def rules_verdict(lead: Estimate, digits: int) -> str:
    """What is gained or lost by drawing the segments as readable rules."""
    if lead.low > 0:
        finding = "Rules earn more than prototypes"
    elif lead.high < 0:
        finding = "Rules earn less than prototypes"
    else:
        finding = "Rules earn about as much as prototypes"
    return f"**{finding}:** the difference is {lead:z,.{digits}f} per held-out row."


def leak_warning(reliance: pd.DataFrame) -> str:
    """Names each column that most of the gain needs, or that earns most of it alone."""
    if reliance.empty:
        return "There is no clear gain to trace to a column."
    needed, enough = [], []
    for name, alone, without in reliance.itertuples():
        fact = f"- *{markdown_text(name)}*: alone it earns {alone:z.0%} of the gain"
        fact += "." if np.isnan(without) else f", and without it {without:z.0%} remains."
        if without < 1 - MOST:
            needed.append(fact)
        elif alone > MOST:
            enough.append(fact)
    if not needed and not enough:
        best = f"*{markdown_text(reliance.index[0])}*, earns {reliance['alone'].iloc[0]:z.0%}"
        return f"No column carries most of the gain. The best one alone, {best} of it."
    paragraphs = [
        "**A sign to check.** A column below is fine if you know it before you decide. If it is only "
        "filled in after the outcome, it belongs in `ignore`."
    ]
    if needed:
        paragraphs += ["Most of the gain is lost without any one of these:", "\n".join(needed)]
    if enough:
        title = "The segments can do without any one of these, but each tells much by itself:"
        paragraphs += [title, "\n".join(enough)]
    return "\n\n".join(paragraphs)
