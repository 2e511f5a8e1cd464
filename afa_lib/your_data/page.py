"""What a notebook on a user's files shows, and the HTML page that is made of it for someone else to read."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from difflib import get_close_matches
from html import escape
from itertools import count
from pathlib import Path
from typing import Any
from urllib.parse import quote

import nbformat
import pandas as pd
from IPython.display import display
from matplotlib.figure import Figure
from nbconvert import HTMLExporter

from afa_lib.companion.drawing import with_fonts
from afa_lib.companion.report import Report
from afa_lib.companion.writing import markdown_text
from afa_lib.your_data.campaign import LIST
from afa_lib.your_data.inputs import columns_of, names, size_of
from afa_lib.your_data.tables.reading import ParsedTable
from afa_lib.your_data.tables.writing import write_new
from afa_lib.your_data.terms import FILES, RESET

STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; max-width: 56em; margin: 2em auto; padding: 0 1em; color: #222 }
h2 { margin-top: 1.8em; border-bottom: 1px solid #ccc }
img { max-width: 100% }
table { display: block; overflow-x: auto; border-collapse: collapse; margin: 1em 0; font-size: 14px }
th, td { padding: 0.2em 0.8em; text-align: right; border-bottom: 1px solid #e4e4e4 }
tbody th { text-align: left }
"""
# "Run All" leaves the view at the notebook's last cell, far below the progress, an error or the conclusion.
SCROLL = "setTimeout(() => element.scrollIntoView({block: 'center'}), 300)"


class InputError(ValueError):
    """A mistake in a file or a parameter. Jupyter shows its message alone, without a traceback."""

    def _render_traceback_(self) -> list[str]:
        return [f"\x1b[1m{self}\x1b[0m"]


@contextmanager
def steps(label: str, n_steps: int) -> Iterator[Callable[..., Any]]:
    """A line of progress, and a function that takes a step's result, counts it and hands it back."""
    counter = count()

    def done(result: Any = None) -> Any:
        print(f"\r{label}: {next(counter)} of {n_steps} done", end="", flush=True)
        return result

    done()
    try:
        yield done
    finally:
        print()


class Page(Report):
    """A report that also collects its sections for `write`."""

    def __init__(self, name: str, out: str | Path = "") -> None:
        super().__init__(name, out)
        self.home = self.root / name
        self._sections: dict[str, list[dict[str, Any]]] = {}
        self._current: list[dict[str, Any]] = []

    def section(self, title: str, note: str = "") -> None:
        """What is shown from here on stands under this heading on the page, after a note in Markdown."""
        # A cell that is run twice replaces its section.
        self._current = self._sections[title] = [{"text/markdown": f"## {title}\n\n{note}"}]

    @contextmanager
    def off_page(self) -> Iterator[None]:
        """What is shown in this block is for the notebook's user only."""
        kept, self._current = self._current, []
        try:
            yield
        finally:
            self._current = kept

    @contextmanager
    def plain_errors(self) -> Iterator[None]:
        """Bring this cell into view; bad input in the block stops the notebook with its message alone."""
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

    def describe(self, reading: ParsedTable) -> None:
        """Show how a file was understood."""
        self.say(size_of(reading))
        self.show(columns_of(reading))
        self.notify(reading.notices)

    def figure(self, figure: Figure, numbers: pd.DataFrame, suffix: str = "", digits: int = 2) -> None:
        self.picture(with_fonts(figure), suffix)
        with self.off_page():
            self._numbers(numbers, suffix, digits)

    def locate(self, file: str | Path, parameter: str) -> Path:
        """A user's file: from the working folder, from the output folder, or from the folder around that."""
        path = Path(file).expanduser()
        folders = list(dict.fromkeys([Path.cwd(), self.root.parent, self.root, self.home]))
        for folder in folders:
            if (folder / path).is_file():
                return (folder / path).absolute()
        nearby = {near.name: near for folder in folders for near in (folder / path).parent.glob("*.*")}
        close = get_close_matches(path.name, nearby, n=1)
        hint = f"Did you mean {str(path.with_name(close[0]))!r}?" if close else f"Put it into {Path.cwd()}."
        raise ValueError(f"`{parameter}`: there is no such file as {str(file)!r}. {hint}")

    def locate_all(self, text: Any, parameter: str) -> list[Path]:
        """One file, whatever its name, or several with commas between them."""
        with suppress(ValueError, OSError):
            return [self.locate(str(text), parameter)]
        return [self.locate(name, parameter) for name in names(text)]

    def with_files(self, given: dict[str, Any]) -> dict[str, Any]:
        """The parameters with the whole path of each file, so that a later round finds it from anywhere."""
        found = dict(given)
        for name in (name for name in FILES if given.get(name, "") not in ("", RESET)):
            try:
                found[name] = str(self.locate(str(given[name]), name))
            except (ValueError, OSError):
                if name != "costs":  # which need not be a file
                    raise
        return found

    def link(self, path: Path) -> str:
        """HTML that leads from the notebook to a file. A spreadsheet's file is downloaded, not opened."""
        notebook = (self.root / "notebooks" / self.name).parent if os.environ.get("AFA_OUT") else Path.cwd()
        address = quote(Path(os.path.relpath(path, notebook)).as_posix())
        download = "" if path.suffix == ".html" else f' download="{escape(path.name)}"'
        return f'<a href="{address}"{download}>{escape(path.name)}</a>'

    def hand_over(self, files: dict[str, Path]) -> None:
        """Links to the results, and the line that passes the list back."""
        folder = next(iter(files.values())).parent.relative_to(self.root).as_posix()
        items = "".join(
            f"<li>{escape(what[0].upper() + what[1:])}: {self.link(path)}</li>"
            for what, path in files.items()
        )
        html = f"<p>In the output folder, under <code>{escape(folder)}</code>:</p><ul>{items}</ul>"
        text = "\n".join(f"{what}: {folder}/{path.name}" for what, path in files.items())
        if LIST in files:
            # A bare name finds an uploaded copy first, and then the list in `home`.
            line = f'answers = "{"" if files[LIST].parent == self.home else folder + "/"}{files[LIST].name}"'
            html += (
                "<p>For the next round, fill in the list, and set this, or the path of your filled copy:</p>"
            )
            html, text = f"{html}<pre>{escape(line, quote=False)}</pre>", f"{text}\n{line}"
        display({"text/html": html, "text/plain": text}, raw=True)

    def write(self, title: str, folder: Path) -> Path:
        """One self-contained page of the sections that showed anything. A terminal is told where it is."""
        shown = [bundle for section in self._sections.values() if section[1:] for bundle in section]
        outputs = [nbformat.v4.new_output("display_data", bundle) for bundle in shown]
        cell = nbformat.v4.new_code_cell(id="page", outputs=outputs)
        exporter = HTMLExporter(
            template_name="basic", exclude_input=True, exclude_output_prompt=True, exclude_anchor_links=True
        )
        body, _ = exporter.from_notebook_node(nbformat.v4.new_notebook(cells=[cell]))
        head = f'<meta charset="utf-8"><title>{escape(title)}</title><style>{STYLE}</style>'
        body = f"<h1>{escape(title)}</h1>{body}"
        html = f'<!DOCTYPE html>\n<html lang="en"><head>{head}</head><body>{body}</body></html>\n'
        path = write_new(folder / "report.html", html.encode())
        print(f"\rThe report is {path.relative_to(self.root).as_posix()}, in the output folder.")
        return path

    def _scroll(self) -> None:
        if not os.environ.get("AFA_OUT"):  # nobody watches a run of `afa`
            display({"application/javascript": SCROLL, "text/plain": ""}, raw=True)

    def _display(self, bundle: dict[str, Any]) -> None:
        super()._display(bundle)
        self._current.append(bundle)
