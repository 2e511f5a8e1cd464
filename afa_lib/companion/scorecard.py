"""Gathers the verdicts that the notebooks wrote, for start_here and for `afa reproduce`."""

import textwrap
from pathlib import Path

import pandas as pd

from afa_lib.companion.claims import (
    CELL,
    INCONCLUSIVE,
    MAIN,
    NOT_RUN,
    OTHER_SEEDS,
    TEXT,
    VERDICTS,
    Claim,
)
from afa_lib.companion.places import HOME, notebook_names

VU, RAJ = "Vu et al.", "Raj and Ravindran"
PAPERS = {"acquisition": VU, "utility": RAJ}
KINDS = {MAIN: "main claims", TEXT: "other claims of the text", CELL: "table cells"}
NUMBERS = ["paper_value", "value", "control_value"]
THIS_RUN, COMMITTED = "this run", "committed"


def all_verdicts(root: Path) -> pd.DataFrame:
    """Every `Claim` under every reading, from the run in `root` or else from the committed results.

    A file with other columns comes from an older release, and is passed over.
    """
    found = []
    # Each paper's own table comes first, since it carries the central claims.
    for name in sorted(notebook_names(*PAPERS)[:-1], key=lambda n: (n.split("/")[0], "table" not in n)):
        for source, folder in (THIS_RUN, root), (COMMITTED, HOME):
            if not (path := folder / "figures" / f"{name}_claims.csv").exists():
                continue
            rows = pd.read_csv(path, dtype=str, keep_default_na=False)
            if tuple(rows.columns) == Claim._fields:
                rows[NUMBERS] = rows[NUMBERS].replace("", "nan").astype(float)
                found.append(rows.assign(authors=PAPERS[name.split("/")[0]], notebook=name, source=source))
                break
    return pd.concat(found, ignore_index=True)


def scorecard(root: Path) -> pd.DataFrame:
    """One row for each claim under our default reading, with what the other readings made of it.

    `readings_tried` counts the other readings; at 0 the claim is untested under them. `readings_agreeing`
    counts those with the same clear verdict. `fragile_under` maps a reading to its verdict, if that verdict
    is not "inconclusive" and is one that the default reading never got, on any set of seeds.
    """
    rows = all_verdicts(root)
    card = rows[rows.reading == ""].drop(columns=["reading", "baseline"])
    others = rows[(rows.reading != "") & (rows.verdict != NOT_RUN)]
    tried, agreeing, fragile = [], [], []
    for _, claim in card.iterrows():
        own = others[(others.authors == claim.authors) & (others.claim == claim.claim)]
        seeds_only = own.reading.str.startswith(OTHER_SEEDS)
        readings = own[~seeds_only]
        by_luck = {claim.verdict, INCONCLUSIVE, *own.baseline, *own.verdict[seeds_only]}
        beyond_luck = readings[~readings.verdict.isin(by_luck)]
        tried.append(readings.reading.nunique())
        same = (readings.verdict == claim.verdict) & (readings.verdict != INCONCLUSIVE)
        agreeing.append(readings.reading[same].nunique())
        fragile.append(dict(zip(beyond_luck.reading, beyond_luck.verdict, strict=True)))
    return card.assign(readings_tried=tried, readings_agreeing=agreeing, fragile_under=fragile)


def under_other_readings(claim: pd.Series, most_names: int = 2) -> str:
    """A scorecard row's fragility in words. More than `most_names` readings are counted, not named."""
    if not claim.readings_tried:
        return "untested"
    parts = []
    for verdict in VERDICTS:
        if names := [f'"{name}"' for name, found in claim.fragile_under.items() if found == verdict]:
            which = ", ".join(names) if len(names) <= most_names else f"{len(names)} readings"
            parts.append(f"{verdict} under {which}")
    if parts:
        return f"fragile: {'; '.join(parts)}"
    tried, agreeing = claim.readings_tried, claim.readings_agreeing
    if agreeing == tried:
        return f"the same under {tried} of {tried}"
    if agreeing == 0:
        return f"we cannot tell ({tried} tried)"
    return f"the same under {agreeing} of {tried}; we cannot tell under {tried - agreeing}"


def tally(card: pd.DataFrame) -> pd.DataFrame:
    """For each paper and kind of claim: how many got each verdict, are fragile, and are untested."""
    counts = {}
    for authors in card.authors.unique():
        for kind, name in KINDS.items():
            rows = card[(card.authors == authors) & (card.kind == kind)]
            counts[authors, name] = {
                **{verdict: (rows.verdict == verdict).sum() for verdict in VERDICTS},
                "fragile": rows.fragile_under.map(bool).sum(),
                "untested": (rows.readings_tried == 0).sum(),
            }
    table = pd.DataFrame.from_dict(counts, "index").rename_axis(["paper", "kind"]).astype(int)
    return table if table[NOT_RUN].any() else table.drop(columns=NOT_RUN)


def as_text(card: pd.DataFrame) -> str:
    """The scorecard in ASCII, which any console can print. The main claims come last, and stay in view."""
    lines = []
    for kind in CELL, TEXT, MAIN:
        for authors, claims in card[card.kind == kind].groupby("authors", sort=False):
            lines.append(f"\n{authors}: {KINDS[kind].upper() if kind == MAIN else KINDS[kind]}")
            lines += [_line(claim) for _, claim in claims.iterrows()]
    lines += [
        "",
        "* Fragile: another reading of the paper gives a clear verdict that other seeds never gave.",
        "? Untested under other readings.",
        "The size of EU's gain needs the warm start of k-means. EU-Objective follows the paper's words;",
        '"sign as printed" follows its formula.',
        "The rule for verdicts, and the warm start, were chosen with results in view.",
        "The notebook start_here defines every term.",
    ]
    if older := card.notebook[card.source == COMMITTED].unique().tolist():
        lines.append(textwrap.fill(f"From the committed results, not this run: {', '.join(older)}.", 110))
    text = "\n".join([*lines, "", tally(card).to_string(), ""])
    spelt = str.maketrans({"α": "alpha", "−": "-", "²": "^2", "∞": "infinity", "×": "x"})
    return text.translate(spelt).encode("ascii", "backslashreplace").decode()


def _line(claim: pd.Series) -> str:
    mark = "*" if claim.fragile_under else "" if claim.readings_tried else "?"
    text = f"  {claim.verdict + mark:<17}{claim.claim}. Paper: {claim.paper}; ours: {claim.ours}"
    if claim.control:
        text += f"; {claim.control}: {claim.control_verdict}"
    if claim.kind == MAIN:
        text += f". Other readings: {under_other_readings(claim)}"
    return textwrap.fill(text, 110, subsequent_indent=" " * 19)
