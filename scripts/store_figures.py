"""Rewrite the committed notebooks and figures from a full-size run. `make figures` calls this.

Its arguments are the names of notebooks; without any, it runs them all.
"""

import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from afa_lib.companion import datasets, notebooks, runner
from afa_lib.companion.places import HOME, notebook_names

FOR_PRINT = ".pdf", ".tex"  # each run makes these anew, so none is committed

for file in datasets.FILES:  # a missing one is an error, since a notebook would leave its table out
    datasets.fetch(file)
names = [notebooks.locate(name)[0] for name in sys.argv[1:]] or notebook_names()
(HOME / "out").mkdir(exist_ok=True)
for name in names:
    print(f"Running {name}", file=sys.stderr)
    with TemporaryDirectory(dir=HOME / "out") as folder:
        out = Path(folder)
        shutil.copytree(HOME / "figures", out / "figures")  # some notebooks quote the others
        runner.run_notebook(name, {}, out, AFA_QUIET="1")
        kept = [path for path in runner.results(name, out) if path.suffix not in FOR_PRINT]
        runner.replace_results(name, out, HOME, kept)
