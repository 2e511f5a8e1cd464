"""What a notebook shows, and the files under figures/ that are named after it."""

import base64
import hashlib
import io
import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pandas as pd
from IPython import get_ipython
from IPython.display import display, update_display
from matplotlib.figure import Figure

from afa_lib.companion.claims import Claim
from afa_lib.companion.drawing import description, with_fonts
from afa_lib.companion.places import figures_folder, output_folder
from afa_lib.companion.writing import guard, write_atomically

SHOWN_ROWS = 12
PRINTED_ROWS = 120  # a longer table holds the points of a picture, and is of no use as LaTeX
CSV_FORMAT = "%.6g"
# Characters that pdfLaTeX refuses or misprints, and the symbol of its mathematics for each.
SYMBOLS = "αβγδεϵζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΦΨΩ∞→−≥≤≈≠√∑<>|"
COMMANDS = r"""
    \alpha \beta \gamma \delta \varepsilon \epsilon \zeta \eta \theta \iota \kappa \lambda \mu \nu \xi \pi
    \rho \sigma \tau \upsilon \varphi \chi \psi \omega \Gamma \Delta \Theta \Lambda \Xi \Pi \Sigma \Phi \Psi
    \Omega \infty \to - \geq \leq \approx \neq \surd \sum < > |
"""
IN_LATEX = {ord(symbol): f"${command}$" for symbol, command in zip(SYMBOLS, COMMANDS.split(), strict=True)}
IN_LATEX |= {ord("["): "{[}", ord("*"): "{*}"}  # at the start of a line, they would join the last one's end
# Without further packages, it has most Latin letters and some punctuation.
NOT_IN_LATEX = r"[^\n -~\xa0-ž–—‘’“”…€]|[«»ÐÞðþĄąĐđĘęĦħĮįĸĿŀŉŊŋŦŧŲų]"
ANSWER = "answer"  # the name by which a notebook's last cell finds the place at its top


def answer_here() -> None:
    """Keep this place, at the top of a notebook, for what `Report.answer` says at its end."""
    display(_prose("*The answer appears here when the last cell has run.*"), raw=True, display_id=ANSWER)


class Report:
    """Shows results in a form that nbval can compare, and saves them as `figures/<name>[_suffix]`.

    For use in a paper, each picture is also saved as PDF and each table as LaTeX.

    Examples
    --------
    >>> Report("mine").say("It holds.")
    It holds.
    """

    for_print = True

    def __init__(self, name: str, out: str | Path = "") -> None:
        self.name = name
        self.root = output_folder(out)

    def say(self, markdown: str) -> None:
        """Prose with computed numbers in it."""
        self._display(_prose(markdown))

    def answer(self, markdown: str) -> None:
        """The notebook's result in a few sentences, shown here and at the place that `answer_here` kept."""
        self.say(markdown)
        if get_ipython():
            update_display(_prose(markdown), raw=True, display_id=ANSWER)

    def show(self, table: pd.DataFrame, digits: int = 2) -> None:
        """A table in full, never shortened by "…"."""
        index = _has_labels(table.index)
        options = {"index": index, "na_rep": "", "float_format": lambda number: f"{number:z,.{digits}f}"}
        with pd.option_context("display.max_colwidth", None):
            html = table.to_html(classes="tex2jax_ignore mathjax_ignore", border=0, **options)
            self._display({"text/html": html, "text/plain": table.to_string(**options)})

    def table(self, table: pd.DataFrame, suffix: str = "", digits: int = 2) -> None:
        """Show a table and save it."""
        self.save(table, suffix, digits)
        self.show(table, digits)

    def figure(self, figure: Figure, numbers: pd.DataFrame, suffix: str = "", digits: int = 2) -> None:
        """Show a picture, and save it beside its numbers.

        nbval ignores pictures, so the numbers are shown too; a long table is stood for by its checksum.
        """
        self.picture(figure, suffix)
        self._numbers(numbers, suffix, digits)

    def picture(self, figure: Figure, suffix: str = "") -> None:
        """Show and save a picture whose numbers are shown in another way."""
        figure = with_fonts(figure)
        picture = io.BytesIO()
        figure.savefig(picture, format="png", metadata={"Software": None, "Description": description(figure)})
        self._write(suffix, "png", picture.getvalue())
        if self.for_print:
            vector = io.BytesIO()
            figure.savefig(vector, format="pdf", metadata={"CreationDate": None})
            self._write(suffix, "pdf", vector.getvalue())
        png = base64.b64encode(picture.getvalue()).decode()
        self._display({"image/png": png, "text/plain": f"Figure {self._stem(suffix)}, in the output folder"})

    def _numbers(self, numbers: pd.DataFrame, suffix: str, digits: int) -> None:
        self.save(numbers, suffix, digits)
        if len(numbers) <= SHOWN_ROWS:
            self.show(numbers, digits)
            return
        text = numbers.to_csv(float_format=lambda number: f"{number:z.4g}", lineterminator="\n")
        checksum = hashlib.sha256(text.encode()).hexdigest()[:8]
        file = f"`{self._stem(suffix)}.csv` in the output folder"
        self.say(f"*Its {len(numbers):,} rows of numbers: {file}, checksum {checksum}.*")

    def claims(self, claims: Iterable[Claim]) -> None:
        """Save verdicts.

        The scorecard reads `<name>_claims.csv`, which is written only when `afa` runs our own notebook of
        that name. Any other run may be of an edited copy, so its verdicts go to `<name>_own_claims.csv`.
        """
        table = pd.DataFrame(claims, columns=Claim._fields)
        suffix = "claims" if os.environ.get("AFA_NOTEBOOK") == self.name else "own_claims"
        self._write(suffix, "csv", table.to_csv(index=False, lineterminator="\n").encode())

    def save(self, table: pd.DataFrame, suffix: str = "", digits: int = 2) -> None:
        """Save a table without showing it."""
        if _has_labels(table.index):
            table = table.reset_index(allow_duplicates=True)
        if self.for_print and len(table) <= PRINTED_ROWS:
            self._write(suffix, "tex", _as_latex(table, digits).encode())
        safe = table.map(_as_text).rename(columns=_as_text)
        text = safe.to_csv(index=False, float_format=CSV_FORMAT, lineterminator="\n")
        self._write(suffix, "csv", text.encode())

    def _display(self, bundle: dict[str, Any]) -> None:
        if get_ipython():
            display(bundle, raw=True)
        else:  # a script's terminal has no use for pictures or HTML
            print(bundle["text/plain"])

    def _stem(self, suffix: str) -> str:
        return f"figures/{self.name}_{suffix}" if suffix else f"figures/{self.name}"

    def _write(self, suffix: str, extension: str, content: bytes) -> None:
        write_atomically(figures_folder(self.root).parent / f"{self._stem(suffix)}.{extension}", content)


def _has_labels(index: pd.Index) -> bool:
    """An index is worth showing if it is named or is not a count."""
    return any(index.names) or not pd.api.types.is_integer_dtype(index)


def _prose(markdown: str) -> dict[str, str]:
    return {"text/markdown": markdown, "text/plain": markdown}


def _as_latex(table: pd.DataFrame, digits: int) -> str:
    """A `tabular` for the package booktabs. A character that pdfLaTeX lacks is given by its number."""
    options = {"index": False, "na_rep": "", "float_format": lambda number: f"{number:z.{digits}f}"}
    latex = table.to_latex(escape=True, **options).translate(IN_LATEX)
    return re.sub(NOT_IN_LATEX, lambda match: f"(U+{ord(match[0]):04X})", latex)


def _as_text(cell: Any) -> Any:
    return guard(cell) if isinstance(cell, str) else cell
