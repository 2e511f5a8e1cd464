"""How people write numbers, dates, categories and gaps."""

import math
import re
import unicodedata
from collections.abc import Iterable
from typing import NamedTuple

from afa_lib.preprocessing import GAP_MARKS
from afa_lib.your_data.tables.cells import Cell

# Among words these are answers in their own right: "none" is a kind of insurance.
GAP_MARKS_AMONG_NUMBERS = GAP_MARKS | {"none", "nil", "unknown", "not available", "n.d.", "n/d", ":"}
TRUTH_VALUES = dict.fromkeys(["true", "wahr", "vrai", "verdadero"], "true")
TRUTH_VALUES |= dict.fromkeys(["false", "falsch", "faux", "falso"], "false")

BELOW_LIMIT = re.compile(r"[<≤] ?(?:l?lo[dq]|[mr]?[dlq]l|rl|ld|lq|[nb]g|nwg)|bdl|blo?q|not detected", re.I)
WHOLE_NUMBER = re.compile(r"(0|[1-9][0-9]{0,14})(?:[.,]0{1,2})?")
LOST_IN_CSV = r"\d{12,}|\d\d?[-/]\d\d?|\d+[eE]\d+"  # a spreadsheet rounds these, or makes dates of them

CURRENCY = r"(?:[A-Z]{0,2}\$|[€£¥₹₩₽₺₪₫฿₴₦₱])"
CURRENCY_WORDS = "USD|EUR|GBP|CHF|JPY|CNY|INR|PLN|CZK|SEK|NOK|DKK|Rs|Rp|kr|zł|Kč|Ft|руб|грн|р|円|元|원"
# The byte of £ in the Western alphabet, as the Central European, Cyrillic and Japanese ones read it.
_MISREAD_POUND = re.compile(r"^([-+(]?)[ŁЈё｣](?= ?-?\d)")
_WORD = r"[^\W\d_]{1,8}"
# Without a space, a word is a unit unless it makes a code, a rank or a time: 3A, 2nd, 1990s, 9am.
_UNIT = rf"(?: |(?!(?:[A-Za-fh-kn-z]|st|nd|rd|th|[ap]m|[AP]M)\b)){_WORD}(?:/{_WORD})?(?:(?<=m)[23])?\.?"
_DRESSED = re.compile(
    rf"(?P<sign>[-+]?) ?(?P<before>{CURRENCY}|(?:{CURRENCY_WORDS})\.? )? ?(?P<late_sign>[-+]?)"
    r"(?P<digits>[.,]?[0-9](?:[0-9.,' ]*[0-9])?\.?)(?P<exponent>[eE][-+]?[0-9]{1,3})?(?P<last_sign>-?)"
    rf"(?P<after> ?(?:%|{CURRENCY}|°[CF]?)|{_UNIT})?"
)
EUROSTAT_FLAG = "(?=[a-z])b?c?d?e?f?n?p?r?s?u?z?"
_MARKED = re.compile(
    r"(?:(?P<bound>[<>≤≥＜＞])=? ?)?(?P<number>:|\D{0,4}\d.{0,30}?)"
    rf"(?P<flag> ?[*†‡]+| ?[(\[][a-z]{{1,3}}[)\]]| {EUROSTAT_FLAG})?"
)
_DIGITS = {  # under each decimal mark; India writes 1,23,456
    ".": r"(?:\d*|[1-9]\d{0,2}([,' ])\d{3}(?:\1\d{3})*|[1-9]\d?(?:,\d\d)+,\d{3})(?:\.\d*)?",
    ",": r"(?:\d*|[1-9]\d{0,2}([.' ])\d{3}(?:\1\d{3})*)(?:,\d*)?",
}
_AS_PYTHON = {".": str.maketrans("", "", ",' "), ",": str.maketrans(",", ".", ".' ")}
_MONTH = r"(?:jan|feb|m[aä]r|apr|ma[yi]|jun|jul|aug|sep|o[ck]t|nov|de[cz])[a-z]{0,6}\.?"
_TIME = r"\d{1,2}:\d\d(?::\d\d(?:\.\d+)?)? ?(?:[ap]m|z|utc|[-+]\d\d:?\d\d)?"
_DATE = re.compile(
    rf"(?:\d{{4}}([-/.])\d\d?\1\d\d?|\d\d?([-/.])\d\d?\2(?:\d\d){{1,2}}|(?:19|20)\d\d-[01]\d"
    rf"|\d\d?\.?[- ]{_MONTH}(?:[- ,]+\d{{2,4}})?|{_MONTH}[- ]\d{{1,4}}(?:, \d{{4}})?)"
    rf"(?:[t ,]+{_TIME})?|{_TIME}",
    re.IGNORECASE,
)


class WrittenNumber(NamedTuple):
    """A cell's value under each decimal mark (NaN where that mark makes no sense of it), and its marks."""

    with_point: float
    with_comma: float
    unit: str = ""
    bound: str = ""  # < or >
    flag: str = ""

    def value(self, decimal: str) -> float:
        return self.with_comma if decimal == "," else self.with_point

    @property
    def ambiguous(self) -> bool:
        return abs(self.with_point - self.with_comma) > 0


UNDER_LIMIT = WrittenNumber(math.nan, math.nan, bound="<")  # the limit itself is not stated


def as_number(cell: Cell) -> WrittenNumber | None:
    """The number that a cell holds, if it holds one. 12% is 0.12, as in a spreadsheet."""
    if isinstance(cell, float):
        return WrittenNumber(cell, cell)
    text = cell
    if not text.isascii():
        if re.search(r"\d[¹²³⁰-⁹]", text):  # a footnote or a power, which must not become a digit
            return None
        text = _MISREAD_POUND.sub(r"\1£", text)
        text = unicodedata.normalize("NFKC", text).replace("−", "-").replace("–", "-").replace("’", "'")
    if text.startswith("(") and text.endswith(")"):
        text = "-" + text[1:-1]
    match = _DRESSED.fullmatch(text.removeprefix("'"))
    if not match or len(sign := match["sign"] + match["late_sign"] + match["last_sign"]) > 1:
        return None
    unit = (match["before"] or "").strip(" .") + (match["after"] or "").strip(" .")
    power = int((match["exponent"] or "e0")[1:]) - 2 * (unit == "%")
    values = [
        float(f"{sign}{match['digits'].translate(_AS_PYTHON[decimal])}e{power}")
        if re.fullmatch(_DIGITS[decimal], match["digits"])
        else math.nan
        for decimal in ".,"
    ]
    if match["before"] in ("$", "£") and "," in text and not math.isnan(values[0]):
        values[1] = math.nan  # $1,200 is never a dollar and a bit
    return WrittenNumber(values[0], values[1], unit) if any(map(math.isfinite, values)) else None


def split_marks(cell: str) -> tuple[str, str, str]:
    """The bound, number and flag of a cell such as <0.5, 3670 p or 12*. The number may be Eurostat's gap."""
    match = _MARKED.fullmatch(cell)
    if not match:
        return "", cell, ""
    bound = match["bound"] and ("<" if match["bound"] in "<≤＜" else ">")
    return bound or "", match["number"], (match["flag"] or "").strip()


def as_marked_number(cell: str) -> WrittenNumber | None:
    """The number in a cell such as <0.5, <LOQ or 3670 p; None if the cell has no bound or flag."""
    if BELOW_LIMIT.fullmatch(cell):
        return UNDER_LIMIT
    bound, text, flag = split_marks(cell)
    number = as_number(text) if bound or flag else None
    return number._replace(bound=bound, flag=flag) if number else None


def is_gap_among_numbers(text: str) -> bool:
    """Eurostat flags its gaps too, as in ": c"."""
    return split_marks(text)[1] == ":" or text.casefold() in GAP_MARKS_AMONG_NUMBERS


def is_measurement(cell: Cell) -> bool:
    """Whether the cell is a number, with or without a mark."""
    return bool(as_number(cell) or as_marked_number(str(cell)))


def is_currency(unit: str) -> bool:
    return bool(re.fullmatch(f"{CURRENCY}|{CURRENCY_WORDS}", unit))


def is_date(cell: Cell) -> bool:
    return isinstance(cell, str) and bool(_DATE.fullmatch(cell))


def folded(text: object) -> str:
    """A name or category without its case, letter width, style of apostrophe and final full stop."""
    plain = unicodedata.normalize("NFKC", str(text)).casefold().replace("’", "'")
    key = " ".join(plain.split()).removesuffix(".")
    return TRUTH_VALUES.get(key, key)


def is_short_code(text: object) -> bool:
    """Whether case may tell this category from another, as with the genotypes AA and aa."""
    return len(folded(text)) <= 2 and folded(text) != "no"


def listed(noun: str, items: Iterable[object], most: int = 8) -> str:
    """'line 3', or 'lines 3, 4, 9', cut short if there are many."""
    words = [repr(item) if isinstance(item, str) else str(item) for item in items]
    more = f" and {len(words) - most} more" if len(words) > most else ""
    plural = "s" if len(words) > 1 else ""
    return f"{noun}{plural} {', '.join(words[:most])}{more}"
