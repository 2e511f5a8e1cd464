import hashlib
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pooch
import pytest

from afa_lib.beyond.labelled_tables import R_TABLES, labelled_table
from afa_lib.companion import cli, commands, datasets

CONTENT = b"1,2,3\n"


@pytest.fixture
def served(tmp_path, monkeypatch):
    """A loopback server with one file, and an empty cache."""
    (tmp_path / "sample.csv").write_bytes(CONTENT)
    server = ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path))
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    address = f"http://127.0.0.1:{server.server_port}/sample.csv"
    monkeypatch.setattr(datasets, "FILES", {"sample.csv": (address, hashlib.sha256(CONTENT).hexdigest())})
    monkeypatch.setattr(datasets.pooch, "os_cache", lambda name: tmp_path / "cache")
    monkeypatch.delenv("AFA_DATA_DIR")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(pooch.core, "time", SimpleNamespace(sleep=lambda _: None))
    yield tmp_path / "sample.csv"
    server.shutdown()
    server.server_close()


def test_a_download_is_cached(served):
    assert datasets.fetch("sample.csv").read_bytes() == CONTENT
    served.unlink()
    assert datasets.fetch("sample.csv").read_bytes() == CONTENT


def test_a_download_that_fails_at_first_is_tried_again(served, monkeypatch):
    served.unlink()
    monkeypatch.setattr(pooch.core, "time", SimpleNamespace(sleep=lambda _: served.write_bytes(CONTENT)))
    assert datasets.fetch("sample.csv").read_bytes() == CONTENT


def test_a_proxys_error_page_is_not_kept_and_does_not_stop_the_reproduction(served, monkeypatch, capsys):
    served.write_bytes(b"<html>Please log in</html>")
    ran = []
    monkeypatch.setattr(commands, "PAPER_FILES", ["sample.csv"])
    monkeypatch.setattr(commands.runner, "run_notebook", lambda name, *others, **options: ran.append(name))
    assert cli.main(["reproduce", "--out", str(served.parent / "out")]) == 0
    assert "acquisition/table1" in ran and "may be a proxy's error page" in capsys.readouterr().out
    assert not list(datasets.data_folder().iterdir())


def test_a_failed_download_says_how_to_get_the_file(served):
    served.unlink()
    with pytest.raises(datasets.MissingData, match=r"Get it from http://127\.0\.0\.1.* put it in"):
        datasets.fetch("sample.csv")


def test_a_given_folder_is_the_only_source(served, monkeypatch):
    monkeypatch.setenv("AFA_DATA_DIR", str(served.parent / "given"))
    with pytest.raises(datasets.MissingData, match="not in the data folder"):
        datasets.fetch("sample.csv")
    monkeypatch.setenv("AFA_DATA_DIR", str(served.parent))
    served.write_bytes(CONTENT[:-2])
    with pytest.raises(datasets.WrongChecksum):
        datasets.fetch("sample.csv")


@pytest.mark.parametrize(
    ("name", "columns", "sizes"),
    [
        ("iris", 4, [50, 50, 50]),
        ("letters", 16, [747, 755, 761]),
        ("thyroid-train", 21, [93, 191, 3488]),
        ("thyroid-test", 21, [73, 177, 3178]),
        ("churn", 13, [495, 2655]),
    ],
)
def test_data_sets_have_their_documented_sizes(name, columns, sizes):
    table, classes = datasets.load(name)
    assert table.shape == (sum(sizes), columns) and sorted(classes.value_counts()) == sizes


def test_protein_and_prices():
    table, classes = datasets.load("protein")
    assert table.shape == (116, 20) and classes.nunique() == 6
    assert datasets.thyroid_prices().alone[["TSH", "T3", "TT4", "T4U"]].sum() == pytest.approx(60.11)


def test_filled_thyroid_rows_are_found():
    table, classes = datasets.load("thyroid-test")
    filled = datasets.thyroid_filled_rows(table, classes)
    assert filled[table.T3.isin([0.0201, 0.0096]) | (table.TSH == 0.00232)].all()
    assert 0.4 < filled.mean() < 0.5


@pytest.mark.parametrize("name", R_TABLES.index)
def test_further_tables_are_complete_and_hold_no_class_column(name):
    table, classes = labelled_table(name)
    assert table.notna().all().all() and classes.name not in table and 2 <= classes.nunique() <= 12
