"""Which texts of a column are one category, and which are gaps."""

from collections import Counter

from afa_lib.your_data.tables.guess.evidence import Evidence
from afa_lib.your_data.tables.spelling import GAP_MARKS, folded, is_short_code, listed

RARE = 10  # times fewer cells than the usual spelling has, and a short code is a slip of it


def merged_spellings(name: str, evidence: Evidence, gaps: set[str], notices: list[str]) -> dict[str, str]:
    """Each category's most common spelling. Short codes such as Aa and AA stay apart unless one is rare."""
    marks = set(map(folded, evidence.marks))
    counts: Counter[str] = Counter()
    for text, count in zip(evidence.column.level_texts, evidence.column.counts, strict=True):
        if text.casefold() not in gaps and folded(text) not in marks:
            counts[text] = count
    usual: dict[str, str] = {}
    spellings = {}
    for text in sorted(counts, key=lambda text: (-counts[text], text)):
        first = usual.setdefault(folded(text), text.lower() if text.lower() in ("true", "false") else text)
        is_same = not is_short_code(text) or RARE * counts[text] <= counts[first]
        spellings[text] = first if is_same else text
    # TRUE becomes true without a word, unless the column has both.
    if merged := [
        text for text, to in spellings.items() if to != text and (to != text.lower() or to in counts)
    ]:
        notices.append(f"In the column {name!r}, merged the {listed('spelling', merged)}.")
    return spellings


def gaps_among_words(name: str, evidence: Evidence, na_marks_gaps: bool, notices: list[str]) -> set[str]:
    """`na_marks_gaps` tells whether the file writes NA for a gap among its numbers."""
    texts = set(evidence.column.level_texts)
    gaps = GAP_MARKS - {"-"} if {"+", "-"} <= texts else GAP_MARKS
    if "NA" not in texts or "na" in evidence.gaps or "na" in map(folded, evidence.marks):
        return gaps
    if na_marks_gaps and "" not in texts:
        return gaps
    notices.append(f"Took NA in the column {name!r} for a code like the others; `missing` makes it a gap.")
    return gaps - {"na"}
