"""What nbval does not check."""

import re
import subprocess
import sys

import nbformat
import pytest

from afa_lib.companion import notebooks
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
    first = next(cell for cell in notebook.cells if cell.cell_type == "code")
    first.source += "\nfrom afa_lib.acquisition.policies import POLICIES\nPOLICIES['ibs-eu'] = POLICIES['eu']"
    nbformat.write(notebook, tmp_path / "changed.ipynb")
    command = [sys.executable, "-m", "pytest", "--nbval", "--nbval-current-env", "-x", "changed.ipynb"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 1 and "checksum" in result.stdout
