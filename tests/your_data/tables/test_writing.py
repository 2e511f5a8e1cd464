import csv
import io
import re

import mistune
import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.cbook import is_math_text

from afa_lib.companion.drawing import plot_text
from afa_lib.companion.writing import guard, markdown_text, unguard
from afa_lib.your_data.tables.writing import as_csv, as_workbook

TEXTS = ["=1+1", "+49 30", "-x", "@SUM(A1)", "'=quoted", "a;=1+1", "b, -c", 'say "hi"', "Köln", "O'Neil"]


@pytest.mark.parametrize("decimal", ".,")
def test_a_written_table_holds_no_formula_and_reads_back(understand, tmp_path, decimal):
    table = pd.DataFrame({"=name": TEXTS, "x": [1.234, -2.0, 1e-7, None, 123456.789] * 2})
    path = tmp_path / "t.csv"
    path.write_bytes(as_csv(table, decimal))
    for separator in ",;":
        rows = csv.reader(path.read_text("utf-8-sig").splitlines(), delimiter=separator)
        assert not [cell for row in rows for cell in row if re.match(r"\s*([=+@]|-\D)", cell)]
    pd.testing.assert_frame_equal(understand(path, categorical="=name").table.astype({"=name": "str"}), table)


@settings(derandomize=True, max_examples=300, database=None)
@given(st.text("='\"+-@;, a1"))
def test_guarding_is_undone(text):
    assert unguard(guard(text)) == text


def test_a_workbook_keeps_text_as_text():
    table = pd.DataFrame({"=name": [*TEXTS, "007", 10**17 + 1], "x": [1.234, None] * 6})
    sheet = openpyxl.load_workbook(io.BytesIO(as_workbook(table))).active
    assert [cell.value for cell in sheet["A"]] == ["=name", *map(str, table["=name"])]
    assert {cell.data_type for cell in sheet["A"]} == {"s"} and sheet["B2"].value == 1.234


def test_a_workbook_that_cannot_hold_all_rows_is_refused():
    with pytest.raises(ValueError, match="cannot hold 1,048,576 rows"):
        as_workbook(pd.DataFrame({"x": range(1_048_576)}))


@pytest.mark.parametrize(
    "text", ["<img src=x>", "**a** _b_ `c`", "[a](b)", "see http://example.org", "$a$", "a\n\n# b", r"\(x\)"]
)
def test_markdown_shows_text_as_it_is(text):
    html = mistune.html(f"The column {markdown_text(text)}.")
    assert set(re.findall(r"<(\w+)", html)) <= {"p", "span"}
    assert all(piece.count("$") < 2 for piece in html.split("<span>"))


def test_a_plot_label_is_never_mathtext():
    assert is_math_text("$5 to $10")
    assert not is_math_text(plot_text("$5 to $10"))
