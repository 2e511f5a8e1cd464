"""The rule that turns a measurement into a verdict on something that a paper says.

Every verdict rests on a whole 95% interval, so noise leads to "inconclusive" and never to "reproduced".
"""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from afa_lib.companion.intervals import Estimate

REPRODUCED, OTHER_SIZE, NOT_REPRODUCED = "reproduced", "other size", "not reproduced"
INCONCLUSIVE, NOT_RUN = "inconclusive", "not run"
VERDICTS = [REPRODUCED, OTHER_SIZE, INCONCLUSIVE, NOT_REPRODUCED, NOT_RUN]
MARKS = dict(zip(VERDICTS, "✔≈?✘–", strict=True))

# A claim's kind: one that the paper stands on, another statement of its text, or a cell of a table.
MAIN, TEXT, CELL = "main", "text", "cell"
OTHER_SEEDS = "other seeds"

Published = float | tuple[float, float]


class Claim(NamedTuple):
    """One thing that a paper says, and what we found."""

    claim: str  # a plain sentence, which also identifies the claim among a paper's notebooks
    paper: str
    ours: str
    verdict: str
    reading: str = ""  # empty for our default reading of the paper; see `under`
    kind: str = TEXT
    baseline: str = ""  # with a reading: the default reading's verdict on as many runs
    control: str = ""  # what was run in place of the paper's method; see `with_control`
    control_verdict: str = ""
    band: str = ""  # where our whole interval must lie for "reproduced"
    # For those who sum claims up: what one is about, and the numbers behind `paper` and `ours`.
    subject: str = ""
    paper_value: float = np.nan
    value: float = np.nan
    control_value: float = np.nan

    def in_words(self) -> str:
        """The verdict, the two figures and the band, in Markdown."""
        needed = f" Our whole interval has to lie {self.band}." if self.band else ""
        verdict = f"{MARKS[self.verdict]} **{self.verdict.capitalize()}:**"
        return f"{verdict} {self.claim}. The paper: {self.paper}. Ours: {self.ours}.{needed}"


def band(paper: Published, slack: float = 2) -> tuple[float, float]:
    """From half of a published figure, or range, to twice it, and at least `slack` either way."""
    ends = np.atleast_1d(paper)
    edges = np.concatenate([ends / 2, ends * 2, ends - slack, ends + slack])
    return float(edges.min()), float(edges.max())


def verdict(paper: Published, ours: Estimate, slack: float = 2) -> str:
    """The verdict on a published figure.

    Parameters
    ----------
    paper : the figure, or a range (low, high). Zero must mean "no effect", so pass a factor less one.
    ours : our figure with its interval.
    slack : the band's least reach either way. The default suits percentage points.

    Returns
    -------
    "reproduced" if our interval lies in the `band`. If it lies outside: "other size" when all of it has
    the paper's sign, else "not reproduced". "inconclusive" if it straddles an edge of the band.
    """
    low, high = band(paper, slack)
    if low <= ours.low and ours.high <= high:
        return REPRODUCED
    if ours.high < low or ours.low > high:
        same_sign = np.sign(ours.low) == np.sign(ours.high) == np.sign(np.mean(paper))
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
    found = set(verdicts)
    worst_first = [NOT_REPRODUCED, NOT_RUN, OTHER_SIZE, INCONCLUSIVE, REPRODUCED]
    return min(found, key=worst_first.index, default=NOT_RUN)


def figure_claim(
    text: str, paper: Published, ours: Estimate, *, kind: str = TEXT, spec: str = "z.1f", slack: float = 2
) -> Claim:
    """A published figure or range beside ours, judged by `verdict`. `spec` formats our numbers."""
    printed = " to ".join(f"{end:g}" for end in np.atleast_1d(paper))
    between = "between {:.3g} and {:.3g}".format(*band(paper, slack))
    claim = Claim(text, printed, format(ours, spec), verdict(paper, ours, slack), kind=kind, band=between)
    return claim._replace(paper_value=float(np.mean(paper)), value=float(ours.value))


def order_claim(
    text: str,
    difference: Estimate,
    *,
    spec: str = "z.1f",
    paper: float = 0,
    kind: str = TEXT,
    unit: str = "",
) -> Claim:
    """A claim that one thing is above another, judged by `order_verdict`. `unit` follows each difference."""
    printed = f"by {paper:.3g} {unit}".strip() if paper else "yes"
    found = f"by {difference:{spec}} {unit}".strip()
    return Claim(text, printed, found, order_verdict(difference, paper), kind=kind, band="above zero")


def general_claim(
    text: str,
    differences: Mapping[str, Estimate],
    *,
    paper: Mapping[str, float] | None = None,
    kind: str = TEXT,
) -> Claim:
    """A claim of order in every one of several cases, each with its difference and perhaps the paper's."""
    verdicts = {case: order_verdict(ours, (paper or {}).get(case, 0)) for case, ours in differences.items()}
    found = f"holds in {list(verdicts.values()).count(REPRODUCED)} of {len(verdicts)}"
    for outcome, word in (NOT_REPRODUCED, "fails"), (INCONCLUSIVE, "unclear"):
        if cases := [case for case in verdicts if verdicts[case] == outcome]:
            found += f"; {word} in {', '.join(cases) if len(cases) <= 3 else len(cases)}"
    printed = f"holds in all {len(verdicts)}"
    return Claim(text, printed, found, all_of(verdicts.values()), kind=kind, band="above zero in every case")


def with_control(claims: Iterable[Claim], control: str, controls: Iterable[Claim]) -> list[Claim]:
    """Note on each claim the verdict that it gets when `control` stands in for the paper's method."""
    found = {claim.claim: claim for claim in controls}
    return [
        claim._replace(control=control, control_verdict=same.verdict, control_value=same.value)
        if (same := found.get(claim.claim))
        else claim
        for claim in claims
    ]


def under(reading: str, claims: Iterable[Claim], default: Iterable[Claim]) -> list[Claim]:
    """Mark `claims` as judged under another reading of the paper.

    Give every claim that the reading bears on, changed or not: the scorecard calls a claim "untested" when
    no other reading was tried on it. `default` holds the same claims under the default reading, judged on
    as many runs, so that a wider interval alone changes nothing.
    """
    before = {claim.claim: claim.verdict for claim in default}
    return [claim._replace(reading=reading, baseline=before[claim.claim]) for claim in claims]


def under_other_seeds(number: int, claims: Iterable[Claim], default: Iterable[Claim]) -> list[Claim]:
    """The seed-only control: the default reading on a fresh set of seeds, which shows what luck changes."""
    return under(f"{OTHER_SEEDS} {number}", claims, default)


def changed(claims: Iterable[Claim]) -> list[Claim]:
    """Of claims from `under` or `under_other_seeds`, those whose verdict is not the default reading's."""
    return [c for c in claims if c.verdict != c.baseline and NOT_RUN not in (c.verdict, c.baseline)]
