"""What a notebook on a user's files shows, and the HTML page that is made of it for someone else to read."""

import base64
import io
import os
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import date
from html import escape
from pathlib import Path
from typing import Any
from urllib.parse import quote

import mistune
import pandas as pd
from IPython import get_ipython
from IPython.display import display, update_display
from matplotlib.figure import Figure
from PIL import Image

from afa_lib.beyond.traits import rounded
from afa_lib.companion.report import Report
from afa_lib.companion.writing import markdown_text
from afa_lib.your_data.campaign.planning import Campaign
from afa_lib.your_data.campaign.results import REPORT, THE_LIST, THE_REPORT, Manifest, Result
from afa_lib.your_data.settings import shown
from afa_lib.your_data.tables.identifiers import BY_LINE
from afa_lib.your_data.tables.parsing import ParsedTable

CONCLUSION = "Conclusion"
LINKS = "links"
LEGIBLE = 0.62  # of its size; a chart that a phone would shrink further scrolls sideways
MOST_REMARKS = 20  # of one kind
FEWEST_SHARING = 5  # rows, for their category to be named in a report
READ_AS = {
    **{
        role: f"{role}: not a feature"
        for role in ("outcome", "payoff", "action", "reward", "propensity", "group", "time")
    },
    "ignored": "left out, as asked",
    "label": "left out: names or codes",
    "text": "left out: free text",
    "date": "left out: dates",
}
STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; max-width: 56em; margin: 2em auto; padding: 0 1em; color: #222 }
h1 { font-size: clamp(1.4em, 6vw, 2em); line-height: 1.2; margin-bottom: 0.2em }
h1, p, li { overflow-wrap: anywhere }
ul { padding-left: 1.2em }
li { margin: 0.3em 0 }
.chart { overflow-x: auto }
h2 { margin-top: 1.8em; border-bottom: 1px solid #ccc }
img { max-width: 100% }
table { display: block; overflow-x: auto; border-collapse: collapse; margin: 1em 0; font-size: 14px }
th, td { padding: 0.2em 0.8em; text-align: right; border-bottom: 1px solid #e4e4e4 }
tbody th { text-align: left }
@media (max-width: 30em) { body { margin-top: 1em } th, td { padding: 0.2em 0.4em } }
"""
# "Run All" leaves the view at the notebook's last cell, far below the progress, an error or the conclusion.
SCROLL = "setTimeout(() => element.scrollIntoView({block: 'center'}), 300)"
STOPPED = "The run stopped at an error above, so nothing was written. Mend that, and run all cells again."


class InputError(ValueError):
    """A mistake in a file or a parameter. Jupyter shows its message alone, without a traceback."""

    def _render_traceback_(self) -> list[str]:
        return [f"\x1b[1m{self}\x1b[0m"]


class Page(Report):
    """A report that also collects its sections for `publish`."""

    for_print = False

    def __init__(self, name: str, out: str | Path = "") -> None:
        super().__init__(name, out)
        self.home = self.root / name
        self._sections: dict[str, list[dict[str, Any]]] = {}
        self._title = ""
        self._current: list[dict[str, Any]] = []
        self._failed: set[str] = set()  # the sections whose cell raised an error

    def section(self, title: str, note: str = "") -> None:
        """What is shown from here on stands under this heading on the page, after a note in Markdown."""
        self._note_failure()
        if title != CONCLUSION and CONCLUSION not in self._sections:
            raise InputError(STOPPED)
        # A cell that is run twice replaces its section.
        self._failed.discard(title)
        self._title = title
        self._current = self._sections[title] = [{"text/markdown": f"## {title}\n\n{note}"}]

    @contextmanager
    def off_page(self) -> Iterator[None]:
        """What is shown in this block is for the notebook's user only."""
        kept = self._current
        self._current = []
        try:
            yield
        finally:
            self._current = kept

    @contextmanager
    def working(self, task: str) -> Iterator[None]:
        """Say what the block does, and bring it into view. Bad input stops it with its message alone."""
        print(f"\r{task}…", flush=True)  # `afa` passes on the lines that begin so
        self._scroll()
        try:
            yield
        except (ValueError, OSError) as error:
            raise InputError(str(error)) from error
        finally:
            self._scroll()

    def notify(self, notices: Iterable[str]) -> None:
        """Show notices, which may quote a user's text, as a list."""
        if lines := [f"- {markdown_text(notice.replace('`', ''))}" for notice in notices]:
            self.say("\n".join(lines))

    def remark_on(self, campaign: Campaign) -> None:
        """Show a run's notices. The page only counts the remarks on answers, which quote values."""
        counts = Counter(remark.about for remark in campaign.remarks)
        self.notify([*campaign.notices, *(f"{about.capitalize()}: {n:,}." for about, n in counts.items())])
        with self.off_page():
            for about in counts:
                self.notify(
                    [remark.text for remark in campaign.remarks if remark.about == about][:MOST_REMARKS]
                )

    def describe(self, reading: ParsedTable) -> None:
        """Show how a file was understood. The notices that may quote cells stay off the page."""
        table = reading.table
        n_gaps = int(table.isna().sum().sum())
        known_by = (
            "their line in the file"
            if table.index.name == BY_LINE
            else f"*{markdown_text(table.index.name)}*"
        )
        self.say(
            f"**{len(table):,} rows**, known by {known_by}, and **{table.shape[1]:,} columns** to work with. "
            f"Gaps: {n_gaps:,} of {table.size:,} cells ({n_gaps / table.size:.0%})."
        )
        lines = [
            (name, READ_AS.get(kind, kind), *_summary(reading, name)) for name, kind in reading.kinds.items()
        ]
        self.show(pd.DataFrame(lines, columns=["column", "read as", "gaps", "known values"]))
        self.notify(reading.guesses)
        with self.off_page():
            self.notify(notice for notice in reading.notices if notice not in reading.guesses)

    def list_settings(self, campaign: Campaign) -> None:
        """Show the settings in force, whether they were given now or are remembered."""
        values = {"campaign": campaign.account.campaign} if campaign.has_started else {}
        values |= {"table": campaign.account.file} | campaign.chosen
        if campaign.account.prices:
            values = values | {"budget": campaign.settings.budget, "costs": campaign.settings.costs} | values
        lines = [(name, shown(value)) for name, value in values.items() if value is not None]
        self.show(pd.DataFrame(lines, columns=["setting", "value"]))

    def figure(self, figure: Figure, numbers: pd.DataFrame, suffix: str = "", digits: int = 2) -> None:
        self.picture(figure, suffix)
        with self.off_page():
            self._numbers(numbers, suffix, digits)

    def link(self, path: Path) -> str:
        """HTML that leads from the notebook to a file. A spreadsheet's file is downloaded, not opened."""
        notebook = (self.root / "notebooks" / self.name).parent if os.environ.get("AFA_OUT") else Path.cwd()
        address = quote(Path(os.path.relpath(path, notebook)).as_posix())
        download = "" if path.suffix == ".html" else f' download="{escape(path.name)}"'
        return f'<a href="{address}"{download}>{escape(path.name)}</a>'

    def links_here(self) -> None:
        """Keep this place for the links to the results, which exist once the last cell has run."""
        self._note_failure()
        waiting = "*The links to the files appear here when the last cell has run.*"
        display({"text/markdown": waiting, "text/plain": waiting}, raw=True, display_id=LINKS)

    def publish(self, title: str, campaign: Campaign) -> dict[str, Path]:
        """Write the campaign's results with the page, and link to them. After an error, write nothing."""
        if self._failed or CONCLUSION not in self._sections:
            raise InputError(STOPPED)
        campaign.results = {
            REPORT: Result(THE_REPORT, self._as_html(title, campaign).encode())
        } | campaign.results
        try:
            files = campaign.publish()
        except (ValueError, OSError) as error:
            raise InputError(str(error)) from error
        folder = campaign.folder.relative_to(self.root).as_posix()
        print(f"\rThe report is {folder}/{REPORT}, in the output folder.")
        items = "".join(
            f"<li>{escape(what[0].upper() + what[1:])}: {self.link(path)}</li>"
            for what, path in files.items()
        )
        html = f"<p>In the output folder, under <code>{escape(folder)}</code>:</p><ul>{items}</ul>"
        text = "\n".join(f"{what}: {folder}/{path.name}" for what, path in files.items())
        if campaign.lines:
            line = f'answers = "{files[THE_LIST].name}"'
            html += (
                "<p>For the next round, fill in the list, and set this, or the name of your filled copy:</p>"
            )
            html += f"<pre>{escape(line, quote=False)}</pre>"
            text += f"\n{line}"
        links = {"text/html": html, "text/plain": text}
        display(links, raw=True)
        dated = {"text/html": f"<p>{_as_of()}</p>{html}"}  # only here, where nbval does not look
        update_display(links | dated, raw=True, display_id=LINKS)
        return files

    def _as_html(self, title: str, campaign: Campaign) -> str:
        """One self-contained page of the sections that showed anything."""
        parts = [f"<h1>{escape(title)}</h1><p>{_as_of()}</p>"]
        for bundle in (bundle for section in self._sections.values() if section[1:] for bundle in section):
            if "image/png" in bundle:
                parts.append(_chart(bundle["image/png"]))
            else:
                parts.append(bundle.get("text/html") or str(mistune.html(bundle["text/markdown"])))
        manifest = Manifest.of(campaign.folder)
        files = "".join(
            f"<li><code>{escape(manifest.name_for(campaign.folder, name))}</code>: {escape(result.what)}</li>"
            for name, result in campaign.results.items()
            if result.what != THE_REPORT
        )
        parts.append(f"<h2>The files that go with this report</h2><ul>{files}</ul>")
        head = '<meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">'
        head += f"<title>{escape(title)}</title><style>{STYLE}</style>"
        body = "\n".join(parts)
        return f'<!DOCTYPE html>\n<html lang="en"><head>{head}</head><body>{body}</body></html>\n'

    def _note_failure(self) -> None:
        """Cells that "Run All" has queued can run after an error, with the variables of an earlier run."""
        shell = get_ipython()
        if shell and self._sections and not shell.last_execution_succeeded:
            self._failed.add(self._title)

    def _scroll(self) -> None:
        if not os.environ.get("AFA_OUT"):  # nobody watches a run of `afa`
            display({"application/javascript": SCROLL, "text/plain": ""}, raw=True)

    def _display(self, bundle: dict[str, Any]) -> None:
        super()._display(bundle)
        self._current.append(bundle)


def _as_of() -> str:
    today = date.today()
    return f"As of {today.day} {today:%B %Y}."


def _chart(png: str) -> str:
    picture = Image.open(io.BytesIO(base64.b64decode(png)))
    looks = f'alt="{escape(picture.info["Description"])}" style="min-width: {LEGIBLE * picture.width:.0f}px"'
    return f'<p class="chart"><img {looks} src="data:image/png;base64,{png}"></p>'


def _summary(reading: ParsedTable, name: str) -> tuple[str, str]:
    """A column's number of gaps, and its known values in a few words."""
    if name not in reading.table:
        return "", ""
    column = reading.table[name]
    return f"{column.isna().sum():,}", _known_values(column.dropna(), reading.recipe.of(name).unit)


def _known_values(known: pd.Series, unit: str) -> str:
    if known.empty:
        return "none"
    if pd.api.types.is_numeric_dtype(known):
        unit = {"": "", "%": " (1 is 100%)"}.get(unit, f" {unit}")
        return f"{rounded(known.min())} to {rounded(known.max())}{unit}"
    if isinstance(known.dtype, pd.CategoricalDtype) and known.dtype.ordered:
        return " → ".join(map(str, known.dtype.categories))
    counts = known.value_counts()
    common = [str(level)[:30] for level in counts.index[counts >= FEWEST_SHARING][:4]]
    n_rare = len(counts) - len(common)
    if not common:
        return f"{n_rare} rare categories"
    return ", ".join(common) + (f" and {n_rare} more" if n_rare else "")
