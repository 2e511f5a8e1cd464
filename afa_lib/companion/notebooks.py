"""The notebooks by name, their parameters, and the form in which they are stored."""

import ast
import difflib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import nbformat
from nbformat import NotebookNode

from afa_lib.companion.places import HOME, notebook_names

KERNEL = {"display_name": "Python 3", "language": "python", "name": "python3"}


def locate(name: str) -> tuple[str, Path]:
    """The name and file of one of ours, or of a user's own .ipynb file."""
    short = name.removeprefix("notebooks/").removesuffix(".ipynb")
    if name.endswith(".ipynb") and Path(name).is_file():
        ours = {(HOME / "notebooks" / f"{our}.ipynb").resolve(): our for our in notebook_names()}
        return ours.get(Path(name).resolve(), Path(name).stem), Path(name)
    if short not in notebook_names():
        raise ValueError(f"There is no notebook {name!r}.{_hint(short, notebook_names())}")
    return short, HOME / "notebooks" / f"{short}.ipynb"


def read(name: str) -> NotebookNode:
    return nbformat.read(locate(name)[1], as_version=4)


def setting(notebook: NotebookNode, key: str) -> Any:
    """From its metadata: the parameters for "quick" or "reproduce", or the "data" files that it needs."""
    return notebook.metadata.get("afa", {}).get(key, {})


def defaults(notebook: NotebookNode) -> dict[str, Any]:
    """Its parameters. `papermill.inspect_notebook` loses each whose line has a second "=", as in "age=5"."""
    sources = [cell.source for cell in notebook.cells if "parameters" in cell.metadata.get("tags", [])]
    found = {}
    for line in ast.parse("\n".join(sources)).body:
        match line:
            case ast.Assign([name], value) | ast.AnnAssign(name, value=ast.expr() as value):
                found[ast.unparse(name)] = _literal(value)
    return found


def parse_parameters(notebook: NotebookNode, pairs: Iterable[tuple[str, str]]) -> dict[str, Any]:
    """Turn command-line text into the type of each parameter's default; papermill itself checks nothing."""
    known = defaults(notebook)
    parameters = {}
    for name, text in pairs:
        if name not in known:
            raise ValueError(f"There is no parameter {name!r}.{_hint(name, list(known))}")
        kind = type(known[name])
        try:
            if kind is bool:
                parameters[name] = {"true": True, "false": False}[text.lower()]
            else:
                parameters[name] = kind(text) if kind in (int, float, str) else ast.literal_eval(text)
        except (KeyError, ValueError, SyntaxError):
            wanted = {bool: "true or false", int: "a whole number", float: "a number"}.get(kind, "a literal")
            raise ValueError(f"The parameter {name} needs {wanted}; got {text!r}.") from None
    return parameters


def tidy(notebook: NotebookNode) -> NotebookNode:
    """Drop what differs from run to run: times, paths and versions."""
    kept = {"afa": notebook.metadata["afa"]} if "afa" in notebook.metadata else {}
    notebook.metadata = nbformat.from_dict(
        {"kernelspec": KERNEL, "language_info": {"name": "python"}, **kept}
    )
    for cell in notebook.cells:
        cell.metadata = nbformat.from_dict({"tags": tags} if (tags := cell.metadata.get("tags")) else {})
        if "hide-input" in (tags or []):  # the site folds by the tag, and JupyterLab by this
            cell.metadata["jupyter"] = {"source_hidden": True}
    return notebook


def _literal(node: ast.expr) -> Any:
    try:
        return ast.literal_eval(node)
    except ValueError:
        return None


def _hint(wrong: str, choices: list[str]) -> str:
    close = difflib.get_close_matches(wrong, choices, n=1)
    return f" Did you mean {close[0]}?" if close else f" Choose from {', '.join(choices)}."
