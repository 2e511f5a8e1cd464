"""The `afa` command's arguments. Nothing heavy is imported before they have been read."""

import argparse
import io
import signal
import sys
from collections.abc import Sequence
from pathlib import Path

from afa_lib.companion.places import notebook_names

COMMANDS = {
    "reproduce": "Run the notebooks of both papers, and print the scorecard.",
    "run": "Run one notebook.",
    "data": "Download the data sets, and show their state.",
    "copy": "Make a copy of a notebook to edit.",
}


def main(arguments: Sequence[str] | None = None) -> int:
    options = vars(_parser().parse_args(_as_values(sys.argv[1:] if arguments is None else arguments)))
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # clean up as after Ctrl-C
    if isinstance(sys.stdout, io.TextIOWrapper):  # a console's code page may lack a character of ours
        sys.stdout.reconfigure(errors="backslashreplace")
    from afa_lib.companion import commands, runner

    try:
        return getattr(commands, options.pop("command"))(**options)
    except (ValueError, OSError, runner.NotebookFailed) as error:
        print(f"afa: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("afa: interrupted. Only notebooks that had finished were written.", file=sys.stderr)
        return 130


def _as_values(words: Sequence[str]) -> list[str]:
    """argparse takes the value in `-p missing -99,-98` for an option, unless a space stands before it."""
    return [f" {word}" if n >= 2 and words[n - 2] == "-p" else word for n, word in enumerate(words)]


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="afa", description="Run the notebooks of afa_lib.")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    made = {name: commands.add_parser(name, help=purpose) for name, purpose in COMMANDS.items()}
    for name in "run", "copy":
        made[name].add_argument("name", help=f"one of {', '.join(notebook_names())}; or an .ipynb file")
    for name in "reproduce", "run":
        made[name].add_argument("--quick", action="store_true", help="few runs: a check, not a result")
        made[name].add_argument("--out", type=Path, default=Path("out"), help="output folder (default: out)")
        made[name].add_argument("--scheduler", default="", metavar="ADDRESS", help="send the runs to Dask")
    made["reproduce"].add_argument("--strict", action="store_true", help="fail if a data set is missing")
    made["run"].add_argument(
        "-p",
        dest="parameters",
        nargs=2,
        type=str.strip,
        action="append",
        default=[],
        metavar=("NAME", "VALUE"),
        help="set a parameter",
    )
    made["copy"].add_argument("destination", type=Path, nargs="?", default=Path(), help="a file or folder")
    return parser
