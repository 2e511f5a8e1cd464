"""The rules of the library's layout, as the contributing page states them."""

import ast
import os
import shutil
import subprocess
import sys
from pathlib import Path

import afa_lib

ROOT = Path(afa_lib.__file__).parent
# Each part may import itself and those before it.
ORDER = ["preprocessing", "clustering", "acquisition", "utility", "companion", "beyond", "your_data"]


def imported_modules(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_imports_point_one_way():
    backwards = []
    for path in set(ROOT.rglob("*.py")) - {ROOT / "__init__.py"}:
        part = path.relative_to(ROOT).with_suffix("").parts[0]
        allowed = ORDER[: ORDER.index(part) + 1]
        for module in imported_modules(path):
            if module.startswith("afa_lib.") and module.split(".")[1] not in allowed:
                backwards.append((path.name, module))
    assert backwards == []


def test_importing_the_package_loads_none_of_it():
    code = "import sys, afa_lib; print(*sys.modules, sep='\\n')"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert [name for name in loaded if name.startswith(("afa_lib.", "numpy", "pandas"))] == []


def test_every_public_name_is_offered_for_completion_and_loads():
    assert {"Acquisition", "MaskedKMeans", "UtilityClustering", "read_table"} <= set(dir(afa_lib))
    assert [getattr(afa_lib, name).__name__ for name in afa_lib.__all__] == afa_lib.__all__


def test_the_papers_are_reproduced_without_our_extensions(tmp_path):
    for folder in "afa_lib", "notebooks", "figures":
        ours = shutil.ignore_patterns("beyond", "your_data")
        shutil.copytree(ROOT.parent / folder, tmp_path / folder, ignore=ours)
    code = (
        "import afa_lib.companion.cli as cli; print(cli.__file__); exit(cli.main(['reproduce', '--quick']))"
    )
    environment = os.environ | {"PYTHONPATH": str(tmp_path)}
    run = subprocess.run(
        [sys.executable, "-c", code], cwd=tmp_path, env=environment, capture_output=True, text=True
    )
    assert run.returncode == 0, run.stderr
    assert run.stdout.startswith(str(tmp_path)) and "Raj and Ravindran" in run.stdout
    assert (tmp_path / "out" / "notebooks" / "acquisition" / "method.ipynb").exists()
