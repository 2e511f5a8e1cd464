import io
import os
import signal
import subprocess
import sys
import time

import nbformat
import psutil
import pytest
from nbformat.v4 import new_code_cell, new_notebook

from afa_lib.clustering.compiled import kernel
from afa_lib.companion import notebooks, runner, scorecard
from afa_lib.companion.cli import main
from afa_lib.companion.places import HOME

WRITES = """
import pandas as pd
from afa_lib.companion.report import Report
Report("mine").save(pd.DataFrame({"size": [size], "flag": [flag], "word": [word]}))
"""


@pytest.fixture
def own(tmp_path):
    def write(*sources):
        parameters = new_code_cell('size: int = 1\nflag = True\nword = ""', metadata={"tags": ["parameters"]})
        notebook = new_notebook(cells=[parameters, *map(new_code_cell, sources)])
        notebook.metadata.kernelspec = notebooks.KERNEL
        nbformat.write(notebook, tmp_path / "mine.ipynb")
        return ["run", str(tmp_path / "mine.ipynb"), "--out", str(tmp_path / "out")]

    return write


def files(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_parameters_arrive_typed_and_a_failure_leaves_the_last_result(own, tmp_path, capsys):
    command = own(WRITES, "1 / size")
    assert main([*command, "-p", "size", "3", "-p", "flag", "false", "-p", "word", "=007"]) == 0
    assert (tmp_path / "out/figures/mine.csv").read_text() == "size,flag,word\n3,False,'=007\n"
    before = files(tmp_path / "out")
    assert main([*command, "-p", "size", "0"]) == 1
    assert capsys.readouterr().err == "afa: mine stopped in cell 4. ZeroDivisionError: division by zero\n"
    assert files(tmp_path / "out") == before


@pytest.mark.parametrize("interrupt", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_run_leaves_nothing(own, tmp_path, interrupt):
    command = own(WRITES, "import time\nprint('\\rwaiting', flush=True)\ntime.sleep(60)")
    process = subprocess.Popen(
        ["afa", *command],
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # background jobs ignore it
    )
    assert "waiting" in process.stderr.readline()
    process.send_signal(interrupt)
    assert "Traceback" not in process.communicate(timeout=50)[1]
    assert process.returncode != 0 and not files(tmp_path / "out")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "acquisition/table1", "-p", "n_run", "5"], "no parameter 'n_run'. Did you mean n_runs?"),
        (["run", "acquisition/table1", "-p", "n_runs", "2.5"], "n_runs needs a whole number; got '2.5'"),
        (["run", "acquisition/tabel1"], "Did you mean acquisition/table1?"),
        (["run", "start_here", "--out", str(HOME)], "committed results"),
    ],
)
def test_mistakes_get_a_short_message(arguments, message, capsys):
    assert main(arguments) == 1
    error = capsys.readouterr().err
    assert message in error and error.count("\n") == 1


def test_a_wrong_checksum_stops_the_run(tmp_path, monkeypatch, capsys):
    (tmp_path / "proteinData.mat").write_text("cut short")
    monkeypatch.setenv("AFA_DATA_DIR", str(tmp_path))
    assert main(["reproduce", "--out", str(tmp_path)]) == 1
    assert "proteinData.mat has the wrong checksum" in capsys.readouterr().err
    assert main(["data"]) == 1


def test_without_data_iris_and_wine_still_run(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("AFA_DATA_DIR", str(tmp_path / "nothing"))
    assert main(["reproduce", "--quick", "--out", str(tmp_path)]) == 0
    said = capsys.readouterr().out
    assert (
        "acquisition/figure2a was not run" in said
        and "proteinData.mat is not in the data folder. Get it" in said
    )
    table = (tmp_path / "figures/acquisition/table1.csv").read_text()
    assert (
        table.startswith("dataset,policy,paper,ours,low,high\n")
        and "wine" in table
        and "protein" not in table
    )
    sources = scorecard.scorecard(tmp_path).groupby("notebook").source.first()
    assert sources[["acquisition/sensitivity", "acquisition/figure3"]].tolist() == ["committed", "this run"]

    monkeypatch.setattr("afa_lib.companion.runner.run_notebook", lambda *arguments, **options: None)
    assert main(["reproduce", "--quick", "--strict", "--out", str(tmp_path)]) == 1


def test_copy_never_overwrites(tmp_path):
    assert main(["copy", "acquisition/method", str(tmp_path)]) == 0
    (tmp_path / "method.ipynb").write_text("edited")
    assert main(["copy", "acquisition/method", str(tmp_path)]) == 1
    assert (tmp_path / "method.ipynb").read_text() == "edited"


def test_the_help_loads_nothing_heavy():
    code = "import sys, afa_lib.companion.cli; print(sorted({'numpy', 'nbformat'} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"


def test_lines_that_end_as_on_windows_stay_and_of_progress_only_the_last_state(own, tmp_path):
    assert main(own(r"print('one\r\ntwo\r\n\r1 of 2\r2 of 2')")) == 0
    [output] = nbformat.read(tmp_path / "out/notebooks/mine.ipynb", 4).cells[-1].outputs
    assert output.text.splitlines() == ["one", "two", "2 of 2"]


def test_a_path_may_hold_braces(own, tmp_path):
    own(WRITES)
    (folder := tmp_path / "{draft}").mkdir()
    notebook = (tmp_path / "mine.ipynb").rename(folder / "{1}.ipynb")
    assert main(["run", str(notebook), "--out", str(folder / "{out}")]) == 0
    assert (folder / "{out}/figures/mine.csv").exists()


def test_an_interrupt_stops_both_notebooks_of_a_reproduction(tmp_path):
    process = subprocess.Popen(["afa", "reproduce", "--out", tmp_path], stderr=subprocess.PIPE, text=True)
    while "done" not in (line := process.stderr.readline()):
        assert line, "it ended before any run"
    process.terminate()
    assert "interrupted" in process.communicate(timeout=50)[1]
    assert process.returncode == 130 and not files(tmp_path)


def test_a_failure_ends_a_kernel_that_ignores_interrupts(own, tmp_path):
    started = tmp_path / "started"
    deaf = "import os, signal, time\nsignal.signal(signal.SIGINT, signal.SIG_IGN)"
    notebook = own(f"{deaf}\nprint(os.getpid(), file=open({str(started)!r}, 'w'))\ntime.sleep(3600)")[1]

    def run(name):
        if name == "deaf":
            runner.run_notebook(notebook, {}, tmp_path / "out")
        while not (started.exists() and started.read_text()):
            time.sleep(0.1)
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        runner.side_by_side(run, ["deaf", "other"], 2)
    assert not psutil.pid_exists(int(started.read_text())) and not files(tmp_path / "out")


def test_a_file_that_a_notebook_leaves_open_gets_its_text(own, tmp_path):
    notes = tmp_path / "notes.txt"
    assert main(own(f"class Log:\n    file = open({str(notes)!r}, 'w')", "Log.file.write('kept')")) == 0
    assert notes.read_text() == "kept"


@pytest.mark.parametrize("damage", ["*.nbi", "*.nbc"])
def test_a_damaged_cache_costs_one_compilation(tmp_path, damage):
    code = "from afa_lib.clustering.lloyd import Tiles; print(Tiles([[7.0]]).cells[0, 0, 0])"
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path), "AFA_QUIET": ""}

    def run():
        return subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True, text=True)

    first = run()
    for file in tmp_path.rglob(damage):
        file.write_bytes(b"")
    mended, cached = run(), run()
    assert first.stdout == mended.stdout == cached.stdout == "7.0\n"
    assert "compiling" in first.stderr and "compiling" in mended.stderr and cached.stderr == ""


def test_a_cache_that_cannot_be_written_costs_nothing_more(tmp_path, monkeypatch):
    def full(*arguments):
        raise OSError("No space left on device")

    monkeypatch.setattr("numba.core.caching.IndexDataCacheFile.save", full)
    assert kernel(lambda x: x + 1)(1) == 2


def test_the_library_works_where_no_cache_folder_is_writable(tmp_path):
    (tmp_path / "file").touch()  # nothing can be made below a file, not even by root
    only_there = {"NUMBA_CACHE_LOCATOR_CLASSES": "UserProvidedCacheLocator"}
    environment = os.environ | only_there | {"NUMBA_CACHE_DIR": str(tmp_path / "file" / "cache")}
    code = "from afa_lib.clustering.lloyd import Tiles; print(Tiles([[7.0]]).cells[0, 0, 0])"
    assert subprocess.check_output([sys.executable, "-c", code], env=environment, text=True) == "7.0\n"


def test_a_console_that_lacks_a_character_still_gets_the_scorecard(tmp_path, monkeypatch):
    console = io.TextIOWrapper(io.BytesIO(), encoding="cp1252", write_through=True)
    monkeypatch.setattr(sys, "stdout", console)
    monkeypatch.setattr("afa_lib.companion.runner.run_notebook", lambda *arguments, **options: None)
    assert main(["reproduce", "--out", str(tmp_path / "結果")]) == 0
    assert b"Raj and Ravindran" in console.buffer.getvalue()


def test_a_copy_does_not_pass_for_one_of_ours(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert main(["copy", "utility/table2", "notebooks/utility"]) == 0
    assert notebooks.locate("notebooks/utility/table2.ipynb")[0] == "table2"
    assert notebooks.locate(str(HOME / "notebooks/utility/table2.ipynb"))[0] == "utility/table2"
