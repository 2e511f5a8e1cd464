"""What nbval does not check."""

import re
import subprocess
import sys

import nbformat
import pandas as pd
import pytest

from afa_lib.companion import notebooks, runner
from afa_lib.companion.commands import PAPER_FILES
from afa_lib.companion.datasets import fetch
from afa_lib.companion.places import HOME, notebook_names


@pytest.mark.parametrize("name", notebook_names())
def test_committed_notebooks_are_complete_full_size_and_clean(name):
    notebook = notebooks.read(name)
    code = [cell for cell in notebook.cells if cell.cell_type == "code"]
    outputs = [output for cell in code for output in cell.outputs]
    assert [cell.execution_count for cell in code] == list(range(1, len(code) + 1))
    assert [cell.metadata.get("tags") for cell in code].count(["parameters"]) == 1
    assert not any("injected-parameters" in cell.metadata.get("tags", []) for cell in code)
    assert outputs and not any(o.output_type == "error" or o.get("name") == "stderr" for o in outputs)
    text = " ".join(o.get("text") or o.data["text/plain"] for o in outputs) + str(notebook.metadata)
    assert not re.search(r"(^|[\s'\"`(])/(home|root|tmp|work|Users)/|\d\d:\d\d:\d\d", text)
    for link in re.findall(r"\]\(([^)#:]+)[)#]", " ".join(c.source for c in notebook.cells if c not in code)):
        assert (notebooks.locate(name)[1].parent / link).exists(), link


@pytest.mark.parametrize("name", notebook_names("beyond")[:-1])
def test_each_notebook_that_nbval_leaves_out_has_floors(name):
    assert (HOME / "tests/beyond/notebooks" / f"test_{name.removeprefix('beyond/')}.py").exists()


def test_nbval_fails_when_a_policy_changes(tmp_path, monkeypatch):
    monkeypatch.setenv("AFA_OUT", str(tmp_path))
    notebook = notebooks.read("acquisition/figure2b")
    first = next(cell for cell in notebook.cells if cell.metadata.get("tags") == ["parameters"])
    first.source += "\nfrom afa_lib.acquisition.policies import POLICIES\nPOLICIES['ibs-eu'] = POLICIES['eu']"
    nbformat.write(notebook, tmp_path / "changed.ipynb")
    command = [sys.executable, "-m", "pytest", "--nbval", "--nbval-current-env", "-x", "changed.ipynb"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 1 and "checksum" in result.stdout


@pytest.mark.parametrize("name", notebook_names("acquisition", "utility", "beyond")[:-1])
def test_the_answer_stands_first_and_is_the_one_that_the_run_ended_on(name):
    cells = notebooks.read(name).cells
    [first] = cells[1].outputs
    last = [cell for cell in cells if cell.cell_type == "code"][-1].outputs[-1]
    assert first.data == last.data and cells[1].metadata.jupyter.source_hidden


def test_the_first_runs_of_the_sensitivity_study_are_the_stored_ones(tmp_path):
    for file in PAPER_FILES:
        fetch(file)
    runner.run_notebook(
        "acquisition/sensitivity", {"n_runs": 2, "price_runs": 2, "variant_runs": 2}, tmp_path
    )
    file = "figures/acquisition/sensitivity_first_runs.csv"
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / file), pd.read_csv(HOME / file))
    assert not list(tmp_path.rglob("*_claims.csv")), "so few runs must not reach the scorecard"


def test_the_tutorials_table_and_race_follow_its_parameters(tmp_path):
    parameters = {"batch_size": 200, "n_phases": 5, "alpha": 2, "n_runs": 2, "race_runs": 2, "n_jobs": 1}
    runner.run_notebook("acquisition/method", parameters, tmp_path)
    plain, raced = (
        pd.read_csv(tmp_path / f"figures/acquisition/method_{name}.csv") for name in ("runs", "race")
    )
    assert plain["values bought"].tolist() == raced.bought.unique().tolist() == [0, 200, 400, 450]
