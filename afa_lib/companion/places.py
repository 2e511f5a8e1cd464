"""Where the notebooks, their committed results and a run's output live."""

import os
from pathlib import Path

PACKAGE = Path(__file__).parents[1]
# A wheel carries the notebooks inside the package.
HOME = PACKAGE / "bundled" if (PACKAGE / "bundled").exists() else PACKAGE.parent
SCORECARD = "start_here"


def output_folder(out: str | Path = "") -> Path:
    """`out`; else the folder that `afa` chose; else out/, in the checkout for a notebook run in place."""
    in_place = Path.cwd().is_relative_to(HOME / "notebooks")
    return Path(out or os.environ.get("AFA_OUT") or (HOME / "out" if in_place else "out")).absolute()


def figures_folder(root: Path) -> Path:
    """Under `afa`, a staging folder that replaces the real one only when the notebook has finished."""
    return Path(os.environ.get("AFA_STAGING") or root) / "figures"


def notebook_names(*folders: str) -> list[str]:
    """Such as "acquisition/table1". Others quote the study of readings, and the scorecard reads them all."""
    root = HOME / "notebooks"
    paths = [path for folder in folders or ["[a-z]*"] for path in sorted(root.glob(f"{folder}/*.ipynb"))]
    paths.sort(key=lambda path: path.stem != "sensitivity")
    return [*(path.relative_to(root).with_suffix("").as_posix() for path in paths), SCORECARD]
