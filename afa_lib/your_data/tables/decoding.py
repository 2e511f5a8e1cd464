"""From bytes to text."""

import io
import re
from itertools import islice

import chardet

WESTERN = "cp1252"
USUAL = ["utf-8", "utf-8-sig", "utf-16", "utf-32", WESTERN, "cp1250", "cp1251", "cp1253", "cp1254", "cp1255"]
USUAL += ["cp1256", "cp1257", "koi8-r", "cp932", "cp949", "gb18030", "big5hkscs"]
RARE = ["cp874", "cp850", "mac-roman", "iso8859-2"]  # these are suggested, but never taken
# How far to trust chardet's confidence; docs/read-a-table.md has the error rates.
NO_LANGUAGE = 0.003  # signs such as µ and ³ score less in every encoding
NOISE, CLOSE_CALL = 0.01, 2 / 3  # a score is close to the top within this distance, or from this share of it
CONTROLS = re.compile(r"([\x00-\x08].{0,20}){5}", re.DOTALL)
RESAVE = "Save it as CSV UTF-8 or .xlsx, or name its `encoding`."
BINARY = "it is a binary file, and no workbook, Stata, SPSS or Parquet file. Save its table as CSV UTF-8."


def decode(raw: bytes, encoding: str | None) -> tuple[str, list[str]]:
    """The text, and a notice if its alphabet was a guess."""
    chosen = encoding or ("utf-8" if raw.isascii() else _likely_encoding(raw))
    try:
        text = raw.decode(chosen).lstrip("\ufeff").rstrip("\0")
    except LookupError:
        raise ValueError(f"it is not text in the encoding {chosen!r}, which is unknown. {RESAVE}") from None
    except UnicodeDecodeError as error:
        line = len(raw[: error.end].splitlines())
        raise ValueError(
            f"line {line} is not text in the encoding {chosen!r}. If the other lines are, retype it. {RESAVE}"
        ) from None
    if CONTROLS.search(text[:10_000]):
        raise ValueError(BINARY)
    notice = f"The file is not Unicode, and was read as {chosen}. Misspelt? {RESAVE}"
    return text.replace("\0", ""), [] if encoding or chosen.startswith("utf") else [notice]


def _likely_encoding(raw: bytes) -> str:
    """Western European if it is close to chardet's best guess; else that guess, if it is far ahead."""
    # chardet scores only the first 16 kB, and plain ASCII there would pass for a Western language.
    lines = b"".join(islice((line for line in io.BytesIO(raw) if not line.isascii()), 2000))
    sample = b"\n".join(dict.fromkeys(cell for cell in re.split(rb"[,;\t\r\n]", lines) if not cell.isascii()))
    guesses = chardet.detect_all(sample, True, include_encodings=USUAL + RARE, compat_names=False)
    best, top = str(guesses[0]["encoding"]), guesses[0]["confidence"]
    if best.startswith("utf") and top > NOISE:
        return best
    if guesses[0]["encoding"] is None or CONTROLS.search(raw[:10_000].decode("latin-1")):
        raise ValueError(BINARY)
    if _is_mostly_utf8(sample):
        return "utf-8"
    scores = {str(guess["encoding"]): guess["confidence"] for guess in guesses}
    texts = {name: sample.decode(name, "replace") for name in [*scores, WESTERN]}
    close = min(top - NOISE, CLOSE_CALL * top)
    if top < NO_LANGUAGE or texts[WESTERN] in [texts[name] for name in scores if scores[name] >= close]:
        return WESTERN
    rivals = [name for name in scores if texts[name] != texts[best]]
    if best in USUAL and close > 2 * max((scores[name] for name in rivals if name in USUAL), default=0):
        return best
    likely = dict.fromkeys([best, *rivals[:3], WESTERN])
    cell = max(sample.split(b"\n"), key=lambda cell: len({cell.decode(name, "replace") for name in likely}))
    shown = ", ".join(f"{cell.decode(name, 'replace')[:30]!r} in {name}" for name in likely)
    raise ValueError(f"it is not Unicode, and its alphabet is in doubt: it reads {shown}. {RESAVE}")


def _is_mostly_utf8(sample: bytes) -> bool:
    """chardet rules UTF-8 out for one stray byte, and any other encoding would misspell all the rest."""
    letters = re.findall(r"[^\x00-\x7f]", sample.decode("utf-8", "replace"))
    return 2 * letters.count("\ufffd") <= len(letters)
