"""Text that stays text in a spreadsheet or on a page, and files that are written whole."""

import os
import re
import uuid
from pathlib import Path

# A spreadsheet set to another separator starts a cell after any comma or semicolon, so those count too.
_CELL_START = r"(^|[,;\t\r\n])(\s*)"
_FORMULA = r"""(?=['"\s]*[=+\-@＝＋－＠])"""


def guard(text: str) -> str:
    """Text that no spreadsheet takes for a formula: an apostrophe goes before a leading =, +, - or @."""
    if re.fullmatch(r"-\d+([.,]\d+)?", text):
        return text
    return re.sub(_CELL_START + _FORMULA, r"\1\2'", text)


def unguard(text: str) -> str:
    """Undo `guard`."""
    return re.sub(_CELL_START + "'" + _FORMULA, r"\1\2", text)


def markdown_text(text: object) -> str:
    """Text that Markdown shows as it is: no HTML, link, emphasis or formula."""
    escaped = re.sub(r"[<>&\\`*\[\]|~#@]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.", _entity, str(text))
    # MathJax looks for pairs of delimiters in the finished page, but never across elements.
    return re.sub(r"\$|&#92;", r"<span>\g<0></span>", " ".join(escaped.split())).replace("$", "&#36;")


def write_atomically(path: Path, content: bytes) -> None:
    """The file holds its old content or the new, whenever the program or the machine stops."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{uuid.uuid4().hex}.part")
    try:
        with draft.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _entity(match: re.Match[str]) -> str:
    return f"&#{ord(match[0])};"
