"""Results are published together, and what they replace is kept."""

import os
from pathlib import Path

import pytest

from afa_lib.your_data.campaign.results import THE_REPORT, Result, publish


def run(folder, text, turn=1, **further):
    results = {"report.html": Result(THE_REPORT, text.encode()), "new.csv": Result("rows", text.encode())}
    results |= {name.replace("_", "."): Result(name, text.encode(), n) for name, n in further.items()}
    return publish(folder, results, None, turn)


def contents(folder):
    files = [path for path in folder.rglob("*") if path.is_file() and not path.name.startswith(".")]
    return {path.relative_to(folder).as_posix(): path.read_text() for path in files}


def test_what_a_run_replaces_or_no_longer_writes_moves_to_earlier(tmp_path):
    first = run(tmp_path, "February", rules_sql=0, list_csv=1)
    second = run(tmp_path, "March", turn=2)
    names = ["report.html", "new.csv"]
    assert contents(tmp_path) == {
        **dict.fromkeys([*names, "report_run_2.html"], "March"),
        **{f"earlier/1/{name}": "February" for name in [*names, "report_run_1.html", "rules.sql"]},
        "list.csv": "February",
    }
    assert first[THE_REPORT] != second[THE_REPORT]  # so that a link opens a new tab
    before = contents(tmp_path)
    assert run(tmp_path, "March", turn=2) == second and contents(tmp_path) == before


def test_a_file_that_someone_has_changed_is_never_replaced(tmp_path):
    run(tmp_path, "first")["rows"].write_text("mine")
    assert run(tmp_path, "second")["rows"].name == run(tmp_path, "third")["rows"].name == "new (2).csv"
    assert (tmp_path / "new.csv").read_text() == "mine"


@pytest.mark.parametrize("n_writes", range(4))
def test_a_full_disk_changes_nothing(tmp_path, monkeypatch, n_writes):
    def sync(descriptor):
        assert os.fstat(descriptor).st_size > 0
        if next(left, None) is None:
            raise OSError("no space left")

    run(tmp_path, "good")
    before, left = contents(tmp_path), iter(range(n_writes))
    monkeypatch.setattr("os.fsync", sync)
    with pytest.raises(OSError, match="no space"):
        run(tmp_path, "bad")
    assert contents(tmp_path) == before


def test_a_file_that_is_open_elsewhere_changes_nothing(tmp_path, monkeypatch):
    def replace(path, target):
        if path == tmp_path / "new.csv":
            raise PermissionError("in use")
        return os.replace(path, target)  # noqa: PTH105

    run(tmp_path, "good")
    before = contents(tmp_path)
    monkeypatch.setattr(Path, "replace", replace)
    with pytest.raises(OSError, match=r"new\.csv cannot be replaced"):
        run(tmp_path, "bad")
    assert contents(tmp_path) == before
