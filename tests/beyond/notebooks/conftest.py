"""The notebooks in beyond/ are too long for nbval. They run small, and their results must clear floors."""

from functools import partial

import pandas as pd
import pytest

from afa_lib.companion import notebooks, runner
from afa_lib.companion.cli import main
from afa_lib.companion.datasets import fetch
from afa_lib.companion.places import HOME


def table(root, name, *index):
    return pd.read_csv(root / "figures" / "beyond" / f"{name}.csv", index_col=list(index) or None)


@pytest.fixture
def stored():
    """Reads a committed table of results, as in `stored("speed_quality", "method")`."""
    return partial(table, HOME)


@pytest.fixture
def small_run(tmp_path):
    """Runs a notebook with its quick parameters, and returns a reader of its results, like `stored`."""

    def run(name):
        name = f"beyond/{name}"
        for file in notebooks.setting(notebooks.read(name), "data"):
            fetch(file)
        assert main(["run", name, "--quick", "--out", str(tmp_path)]) == 0
        kept = [path for path in runner.results(name, tmp_path) if path.suffix not in (".pdf", ".tex")]
        assert {path.name for path in kept} == {path.name for path in runner.results(name, HOME)}
        return partial(table, tmp_path)

    return run
