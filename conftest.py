"""For the tests and nbval: no downloads, no writing into the checkout, skips that name their cause."""

import os
import sys
import tempfile
from pathlib import Path

import pytest
from hypothesis import settings

from afa_lib.companion import datasets, notebooks
from afa_lib.companion.places import SCORECARD

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

# These are too long to repeat at full size. tests/beyond/notebooks/ runs those of beyond/ small, and
# tests/companion/test_notebooks.py holds the first runs of the sensitivity study to the stored ones.
collect_ignore = ["notebooks/beyond", "notebooks/acquisition/sensitivity.ipynb"]

# The files that a notebook's stored output depends on, besides those that it cannot run without.
PAPER_TABLES = ["letter-recognition.data", "proteinData.mat"]
SHOWN = {"acquisition/table1": PAPER_TABLES}


def pytest_configure(config):
    folder = tempfile.TemporaryDirectory()
    config.add_cleanup(folder.cleanup)
    os.environ["AFA_DATA_DIR"] = str(datasets.data_folder())
    os.environ["AFA_QUIET"] = "1"
    os.environ["AFA_OUT"] = folder.name
    if hasattr(config.option, "nbval_current_env"):
        config.option.nbval_current_env = True
    if hasattr(config, "workerinput"):  # one of several processes, each with a core of its own
        os.environ["LOKY_MAX_CPU_COUNT"] = os.environ["OMP_NUM_THREADS"] = "1"
    os.environ["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])


def pytest_collection_modifyitems(config, items):
    # Notebooks take longest, so they start first. The scorecard reads what the others wrote.
    items.sort(key=lambda item: (item.path.stem == SCORECARD, item.path.suffix != ".ipynb"))
    for path in {item.path for item in items if item.path.suffix == ".ipynb"}:
        name = path.relative_to(config.rootpath / "notebooks").with_suffix("").as_posix()
        needed = [*notebooks.setting(notebooks.read(name), "data"), *SHOWN.get(name, [])]
        if absent := [file for file in needed if not (datasets.data_folder() / file).exists()]:
            for item in (item for item in items if item.path == path):
                item.add_marker(pytest.mark.skip(reason=f"{name} needs {', '.join(absent)}: run `afa data`"))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    try:
        return (yield)
    except datasets.MissingData as error:
        pytest.skip(str(error))


pytest_runtest_setup = pytest_runtest_call
