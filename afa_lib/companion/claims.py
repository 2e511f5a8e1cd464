"""The rule that turns a measurement into a verdict on something that a paper says.

Every verdict rests on a whole 95% interval, so noise leads to "inconclusive" and never to "reproduced".
"""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from afa_lib.companion.intervals import Estimate

REPRODUCED = "reproduced"
DEPENDS = "depends on the reading"
OTHER_SIZE = "other size"
INCONCLUSIVE = "inconclusive"
NOT_REPRODUCED = "not reproduced"
NOT_RUN = "not run"
MARKS = {REPRODUCED: "✔", DEPENDS: "⇄", OTHER_SIZE: "≈", INCONCLUSIVE: "?", NOT_REPRODUCED: "✘", NOT_RUN: "–"}

# A claim's kind: one that the paper stands on, another statement of its text, or a cell of a table.
MAIN = "main"
TEXT = "text"
CELL = "cell"

DEFAULT_READING = "default reading"
ALL_READINGS = "all readings"


class Claim(NamedTuple):
    """One thing that a paper says, and what we found."""

    claim: str  # a plain sentence, which also identifies the claim among a paper's notebooks
    ours: str
    verdict: str
    kind: str = TEXT
    subject: str = ""  # a short name, by which other notebooks find the claim
    reading: str = DEFAULT_READING  # or ALL_READINGS, or one option of `choice`
    choice: str = ""  # over all readings: the choice that matters most
    control: str = ""  # what was run in place of the paper's method; see `with_control`
    control_verdict: str = ""
    # The numbers behind the words. For a claim about several cases, they are means over the cases.
    paper_value: float = np.nan
    value: float = np.nan
    low: float = np.nan
    high: float = np.nan
    control_value: float = np.nan

    @property
    def marked(self) -> str:
        """The verdict after its mark."""
        return f"{MARKS[self.verdict]} {self.verdict}"

    @property
    def finding(self) -> str:
        """Our figure, and the verdict on the control if there is one."""
        if not self.control:
            return self.ours
        lead_in = "Over all runs, with" if self.verdict == DEPENDS else "With"
        return f"{self.ours}. {lead_in} {self.control} in its place: {self.control_verdict}"


def as_bullets(claims: Iterable[Claim]) -> str:
    """Claims as a Markdown list."""
    return "\n".join(
        f"- **{claim.marked}.** The paper says: {claim.claim}. We find: {claim.finding}." for claim in claims
    )


def as_table(claims: Iterable[Claim]) -> pd.DataFrame:
    """Claims as a table that is narrow enough for a phone."""
    rows = [(claim.marked, claim.claim, claim.finding) for claim in claims]
    return pd.DataFrame(rows, columns=["verdict", "the paper says", "we find"])


def verdict(paper: float, ours: Estimate, slack: float = 2) -> str:
    """The verdict on a published figure.

    Parameters
    ----------
    paper : the figure. Zero must mean "no effect", so pass a factor less one.
    ours : our figure with its interval.
    slack : the *band* runs from half of the figure to twice it, and at least this far either way. The
        default suits percentage points.

    Returns
    -------
    "reproduced" if our interval lies in the band. If it lies outside: "other size" when all of it has
    the paper's sign, else "not reproduced". "inconclusive" if it straddles an edge of the band.
    """
    edges = [paper / 2, paper * 2, paper - slack, paper + slack]
    if min(edges) <= ours.low and ours.high <= max(edges):
        return REPRODUCED
    if ours.high < min(edges) or ours.low > max(edges):
        same_sign = np.sign(ours.low) == np.sign(ours.high) == np.sign(paper)
        return OTHER_SIZE if same_sign else NOT_REPRODUCED
    return INCONCLUSIVE


def order_verdict(difference: Estimate, paper: float = 0) -> str:
    """The verdict on "A is above B", from the paired difference A − B and the paper's own, if it gives one.

    "reproduced" if the interval is above zero. Otherwise "not reproduced" if it ends at or below zero, or
    below half of the paper's difference, and "inconclusive" if it does not.
    """
    if difference.low > 0:
        return REPRODUCED
    return NOT_REPRODUCED if difference.high <= 0 or difference.high < paper / 2 else INCONCLUSIVE


def all_of(verdicts: Iterable[str]) -> str:
    """The verdict on a statement with several parts: it fails with any part, and holds only with all."""
    worst_first = [NOT_REPRODUCED, NOT_RUN, OTHER_SIZE, INCONCLUSIVE, REPRODUCED]
    return min(verdicts, key=worst_first.index, default=NOT_RUN)


def figure_claim(text: str, paper: float, ours: Estimate, **fields: Any) -> Claim:
    """A published percentage beside ours, judged by `verdict`. `fields` are further fields of the `Claim`."""
    found = f"{ours.value:z.1f}% ({ours.low:z.1f} to {ours.high:z.1f})"
    return Claim(text, found, verdict(paper, ours), paper_value=paper, **ours._asdict(), **fields)


def order_claim(text: str, difference: Estimate, unit: str = "points", **fields: Any) -> Claim:
    """A claim that one thing is above another, judged by `order_verdict`."""
    found = difference_in_words(difference, unit)
    return Claim(text, found, order_verdict(difference), **difference._asdict(), **fields)


def general_claim(
    text: str,
    differences: Mapping[str, Estimate],
    mean: Estimate,
    paper: Mapping[str, float] | None = None,
    **fields: Any,
) -> Claim:
    """A claim of order in every one of several cases.

    It takes our difference in each case, their mean, and the paper's differences if it gives them.
    """
    verdicts = [order_verdict(ours, paper[case] if paper else 0) for case, ours in differences.items()]
    found = f"clearly so in {verdicts.count(REPRODUCED)} of {len(verdicts)}"
    if n_reversed := sum(ours.high < 0 for ours in differences.values()):
        found += f", and the reverse in {n_reversed}"
    found += f". On average: {difference_in_words(mean)}"
    paper_value = float(np.mean(list(paper.values()))) if paper else np.nan
    return Claim(text, found, all_of(verdicts), paper_value=paper_value, **mean._asdict(), **fields)


def difference_in_words(difference: Estimate, unit: str = "points") -> str:
    """A difference that a paper says is positive, worded so that no reader has to interpret a minus sign."""
    if difference.low > 0:
        return f"yes, by {difference:.1f} {unit}"
    if difference.high < 0:
        return f"the reverse, by {Estimate(-difference.value, -difference.high, -difference.low):.1f} {unit}"
    return f"no clear difference, {difference:+z.1f} {unit}"


def with_control(claims: Iterable[Claim], control: str, controls: Iterable[Claim]) -> list[Claim]:
    """Note on each claim the verdict that it gets when `control` stands in for the paper's method."""
    return [
        claim._replace(control=control, control_verdict=same.verdict, control_value=same.value)
        for claim, same in zip(claims, controls, strict=True)
    ]
