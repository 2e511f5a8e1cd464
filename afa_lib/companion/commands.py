"""What the `afa` command does. Each part imports its own heavy modules, so that the others start at once."""

import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from afa_lib.companion import notebooks, runner
from afa_lib.companion.places import HOME, notebook_names

# Two notebooks run at once, so that one's starting and drawing overlap the other's work.
AT_ONCE = 2
LONGEST_FIRST = ["utility/table2", "acquisition/table1", "utility/framework"]
PAPER_FILES = ["letter-recognition.data", "proteinData.mat", "ann-train.data", "ann-test.data"]


def reproduce(quick: bool, out: Path, strict: bool, scheduler: str) -> int:
    """Run the notebooks of both papers, and print the scorecard."""
    import joblib

    from afa_lib.companion import datasets, scorecard

    _check(out, scheduler)
    missing = _missing(PAPER_FILES)
    not_run = []

    def attempt(name: str) -> None:
        notebook = notebooks.read(name)
        if needed := set(notebooks.setting(notebook, "data")) & set(missing):
            not_run.append(f"{name} was not run: it needs {', '.join(sorted(needed))}.")
            for stale in runner.results(name, out):
                stale.unlink()
            return
        print(f"Running {name}", file=sys.stderr)
        parameters = dict(notebooks.setting(notebook, "reproduce")) | _shared(notebook, quick, scheduler)
        if "n_jobs" in notebooks.defaults(notebook):
            parameters.setdefault("n_jobs", max(1, joblib.cpu_count() // AT_ONCE))
        # The downloads have been tried; no notebook should wait for them again.
        runner.run_notebook(name, parameters, out, AFA_DATA_DIR=str(datasets.data_folder()))

    *experiments, last = notebook_names("acquisition", "utility")
    experiments.sort(key=lambda name: name not in LONGEST_FIRST)
    runner.side_by_side(attempt, experiments, AT_ONCE)
    attempt(last)
    print(scorecard.as_text(scorecard.scorecard(out)))
    if quick:
        print("These verdicts rest on a few runs each. Leave out --quick for the real ones.")
    for line in [*sorted(not_run), *(f"Left out for lack of data: {why}" for why in missing.values())]:
        print(line)
    print(f"The notebooks and figures are in {out}.")
    return int(strict and bool(missing))


def run(name: str, parameters: list[tuple[str, str]], quick: bool, out: Path, scheduler: str) -> int:
    """Run one notebook."""
    notebook = notebooks.read(name)
    given = notebooks.parse_parameters(
        notebook, [*parameters, *([("scheduler", scheduler)] if scheduler else [])]
    )
    out = Path(given.pop("out", "") or out)
    _check(out, given.get("scheduler", ""))
    print(f"Wrote {runner.run_notebook(name, _shared(notebook, quick, '') | given, out)}")
    return 0


def data() -> int:
    """Download the data sets, and show their state."""
    from afa_lib.companion import datasets

    print(f"Data folder: {datasets.data_folder()}")
    problems = _missing(list(datasets.FILES), datasets.WrongChecksum)
    for file in datasets.FILES:
        print(f"PROBLEM  {problems[file]}" if file in problems else f"ok       {file}")
    return int(bool(problems))


def copy(name: str, destination: Path) -> int:
    """Make a copy of a notebook to edit."""
    source = notebooks.locate(name)[1]
    target = destination if destination.suffix == ".ipynb" else destination / source.name
    if target.exists():
        raise ValueError(f"{target} exists already. Name another file or folder.")
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(source, target)
    print(f"Wrote {target}. Open it with: jupyter lab {target}")
    return 0


def _shared(notebook: Any, quick: bool, scheduler: str) -> dict[str, Any]:
    known = notebooks.defaults(notebook)
    wanted = {"scheduler": scheduler} if scheduler else {"n_jobs": 1} if quick else {}
    accepted = {parameter: value for parameter, value in wanted.items() if parameter in known}
    return accepted | (dict(notebooks.setting(notebook, "quick")) if quick else {})


def _missing(files: list[str], *also: type[Exception]) -> dict[str, str]:
    """Why each file that cannot be had is missing. They are tried at once, since a dead network is slow."""
    from afa_lib.companion import datasets

    errors: tuple[type[Exception], ...] = (datasets.MissingData, *also)

    def problem(file: str) -> str:
        try:
            datasets.fetch(file)
        except errors as error:
            return str(error)
        return ""

    with ThreadPoolExecutor() as pool:
        return {file: why for file, why in zip(files, pool.map(problem, files), strict=True) if why}


def _check(out: Path, scheduler: str) -> None:
    if out.resolve() == HOME.resolve():
        raise ValueError("That folder holds the committed results, which only `make figures` rewrites.")
    if scheduler:
        from afa_lib.companion.parallel import connect

        connect(scheduler).close()
