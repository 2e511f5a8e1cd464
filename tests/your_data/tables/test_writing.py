import csv
import os
import re

import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.cbook import is_math_text
from nbconvert.filters import markdown2html_mistune

from afa_lib.companion.drawing import plot_text
from afa_lib.companion.writing import guard, markdown_text, unguard
from afa_lib.your_data.tables.reading import understand
from afa_lib.your_data.tables.writing import write_csv, write_workbook

TEXTS = ["=1+1", "+49 30", "-x", "@SUM(A1)", "'=quoted", "a;=1+1", "b, -c", 'say "hi"', "Köln", "O'Neil"]


@pytest.mark.parametrize("decimal", ".,")
def test_a_written_table_holds_no_formula_and_reads_back(tmp_path, decimal):
    table = pd.DataFrame({"=name": TEXTS, "x": [1.234, -2.0, 1e-7, None, 123456.789] * 2})
    path = write_csv(table, tmp_path / "t.csv", decimal=decimal)
    for separator in ",;":
        rows = csv.reader(path.read_text("utf-8-sig").splitlines(), delimiter=separator)
        assert not [cell for row in rows for cell in row if re.match(r"\s*([=+@]|-\D)", cell)]
    pd.testing.assert_frame_equal(understand(path, categorical="=name").table.astype({"=name": "str"}), table)


@settings(derandomize=True, max_examples=300, database=None)
@given(st.text("='\"+-@;, a1"))
def test_guarding_is_undone(text):
    assert unguard(guard(text)) == text


def test_a_file_that_someone_has_changed_is_never_replaced(tmp_path):
    table = pd.DataFrame({"value": [None]})
    first = write_csv(table, tmp_path / "list.csv")
    assert write_csv(table.assign(other=1), tmp_path / "list.csv") == first
    assert "other" in first.read_text()
    first.write_text("value\n42\n")
    assert write_csv(table, tmp_path / "list.csv").name == "list (2).csv"
    assert first.read_text() == "value\n42\n"
    assert len(list(tmp_path.glob("*.csv"))) == 2


def test_the_content_has_left_the_buffer_when_it_is_synced(tmp_path, monkeypatch):
    sizes = []
    monkeypatch.setattr("os.fsync", lambda descriptor: sizes.append(os.fstat(descriptor).st_size))
    path = write_csv(pd.DataFrame({"x": [1]}), tmp_path / "list.csv")
    assert sizes[0] == path.stat().st_size > 0


def test_a_workbook_keeps_text_as_text(tmp_path):
    table = pd.DataFrame({"=name": [*TEXTS, "007", 10**17 + 1], "x": [1.234, None] * 6})
    sheet = openpyxl.load_workbook(write_workbook(table, tmp_path / "t.xlsx")).active
    assert [cell.value for cell in sheet["A"]] == ["=name", *map(str, table["=name"])]
    assert {cell.data_type for cell in sheet["A"]} == {"s"} and sheet["B2"].value == 1.234


def test_a_failed_write_leaves_nothing(tmp_path, monkeypatch):
    def disk_full(descriptor):
        raise OSError("no space left")

    monkeypatch.setattr("os.fsync", disk_full)
    with pytest.raises(OSError, match="no space"):
        write_csv(pd.DataFrame({"x": [1]}), tmp_path / "list.csv")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "text", ["<img src=x>", "**a** _b_ `c`", "[a](b)", "see http://example.org", "$a$", "a\n\n# b", r"\(x\)"]
)
def test_markdown_shows_text_as_it_is(text):
    html = markdown2html_mistune(f"The column {markdown_text(text)}.")
    assert set(re.findall(r"<(\w+)", html)) <= {"p", "span"}
    assert all(piece.count("$") < 2 for piece in html.split("<span>"))


def test_a_plot_label_is_never_mathtext():
    assert is_math_text("$5 to $10")
    assert not is_math_text(plot_text("$5 to $10"))
