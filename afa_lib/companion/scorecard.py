"""Gathers the verdicts that the notebooks wrote, for the other notebooks and for `afa reproduce`."""

import textwrap
from pathlib import Path

import pandas as pd

from afa_lib.companion.claims import ALL_READINGS, CELL, DEFAULT_READING, MAIN, TEXT, Claim
from afa_lib.companion.places import HOME, notebook_names

VU = "Vu et al."
RAJ = "Raj and Ravindran"
PAPERS = {"acquisition": VU, "utility": RAJ}
KINDS = {CELL: "table cells", TEXT: "other claims of the text", MAIN: "main claims"}
NUMBERS = ["paper_value", "value", "low", "high", "control_value"]
THIS_RUN = "this run"
COMMITTED = "committed"
IN_ASCII = str.maketrans({"α": "alpha", "−": "-", "²": "^2", "×": "x", "“": '"', "”": '"'})


def all_verdicts(root: Path) -> pd.DataFrame:
    """Every `Claim` under every reading, from the run in `root` or else from the committed results.

    A file with other columns comes from an older release, and is passed over.
    """
    found = []
    for name in notebook_names(*PAPERS)[:-1]:
        for source, folder in (THIS_RUN, root), (COMMITTED, HOME):
            if not (path := folder / "figures" / f"{name}_claims.csv").exists():
                continue
            rows = pd.read_csv(path, keep_default_na=False, na_values=dict.fromkeys(NUMBERS, ""))
            if tuple(rows.columns) == Claim._fields:
                found.append(
                    rows.assign(authors=PAPERS[Path(name).parent.name], notebook=name, source=source)
                )
                break
    return pd.concat(found, ignore_index=True)


def scorecard(root: Path) -> pd.DataFrame:
    """One row for each claim over all readings, with its result under the default reading if it has one."""
    rows = all_verdicts(root)
    default = rows[rows.reading == DEFAULT_READING].set_index("claim")
    by_default = default.verdict + "; " + default.ours
    card = rows[rows.reading == ALL_READINGS]
    return card.assign(by_default=card.claim.map(by_default).fillna(""))


def as_claims(rows: pd.DataFrame) -> list[Claim]:
    """Rows of `all_verdicts` or of `scorecard`, as the `Claim`s that they were."""
    return [Claim(*row) for row in rows[list(Claim._fields)].to_numpy()]


def stored_claims(root: Path, *subjects: str) -> list[Claim]:
    """The verdicts over all readings on some subjects, for a notebook to quote."""
    return as_claims(scorecard(root).set_index("subject", drop=False).loc[list(subjects)])


def as_text(card: pd.DataFrame) -> str:
    """The scorecard in ASCII, which any console can print. The main claims come last, and stay in view."""
    lines = [
        "A reading is one way to settle what a paper leaves open. Each verdict is over all readings, and",
        "brackets hold 95% intervals. The notebook start_here defines every term, and gives the rule for",
        "verdicts, which was set with results in view.",
    ]
    for kind, heading in KINDS.items():
        for authors, rows in card[card.kind == kind].groupby("authors", sort=False):
            lines.append(f"\n{authors}: {heading}")
            for claim, by_default in zip(as_claims(rows), rows.by_default, strict=True):
                line = f"  {claim.verdict:<24}The paper says: {claim.claim}. We find: {claim.finding}."
                if by_default:
                    line += f" Default reading: {by_default}."
                lines.append(textwrap.fill(line, 110, subsequent_indent=" " * 26))
    if stored := card.notebook[card.source == COMMITTED].unique().tolist():
        lines.append(f"\nFrom the committed results, not this run: {', '.join(stored)}.")
    return "\n".join(lines).translate(IN_ASCII).encode("ascii", "backslashreplace").decode()
