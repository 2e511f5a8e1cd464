import datetime
import os
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import afa_lib
from afa_lib import TableNotice, read_table

CLEAN = """customer_id,city,income,visits
007,Köln,52000.5,3
012,España,1234.75,
020,Köln,,12
031,España,-810.2,1500
"""
EXPECTED = pd.DataFrame(
    {
        "city": ["Köln", "España", "Köln", "España"],
        "income": [52000.5, 1234.75, np.nan, -810.2],
        "visits": [3, np.nan, 12, 1500],
    },
    index=pd.Index(["007", "012", "020", "031"], name="customer_id"),
)
GERMAN = CLEAN.replace(",", ";").replace(".", ",")


def column(name, cells, separator=";"):
    return f"{name}{separator}other\n" + "".join(
        f"{cell}{separator}{i % 2}\n" for i, cell in enumerate(cells)
    )


SAME = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "decimal commas": GERMAN,
    "sep line": "sep=;\n" + GERMAN,
    "thousands points": GERMAN.replace("52000", "52.000").replace("1500", "1.500"),
    "thousands spaces": GERMAN.replace("52000", "52\u202f000").replace("1500", "1\xa0500"),
    "thousands commas": CLEAN.replace("52000.5", '"52,000.5"').replace("1500", '"1,500"'),
    "thousands apostrophes": CLEAN.replace("52000", "52’000"),
    "quoted decimal commas": CLEAN.replace("52000.5", '"52000,5"')
    .replace("1234.75", '"1234,75"')
    .replace("-810.2", '"-810,2"'),
    "euros": GERMAN.replace(",5", ",5€").replace(",75", ",75 €"),
    "brackets": CLEAN.replace("-810.2", "($810.2)"),
    "minus signs": CLEAN.replace("-810.2", "−810.2"),
    "trailing minus": CLEAN.replace("-810.2", "810.2-"),
    "exponent": CLEAN.replace("1500", "1.5E+03"),
    "windows": CLEAN.replace("\n", "\r\n"),
    "old mac line ends": CLEAN.replace("\n", "\r"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "unicode text": CLEAN.replace(",", "\t").encode("utf-16"),
    "four bytes a letter": CLEAN.encode("utf-32"),
    "loose accents": CLEAN.replace("ö", "o\u0308", 1),
    "colour codes": CLEAN.replace("Köln", "\x1b[31mKöln\x1b[0m"),
    "spaces": CLEAN.replace(",", " , "),
    "case": CLEAN.replace("020,Köln", "020,köln."),
    "title": "Customers, 2024\n\n" + GERMAN,
    "export details": "Source,CRM,,\nExported,2024-01-31,,\n,,,\n" + CLEAN,
    "group names": ",,money,\n" + CLEAN,
    "units": CLEAN.replace("visits\n", "visits\n,,(EUR),[1/year]\n"),
    "empty rows": CLEAN.replace("\n020", "\n,,,\n  \n020") + ",,,\n\n",
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "offset": "\n" + "".join(f",{line}\n" for line in CLEAN.splitlines()),
    "total": CLEAN + "Total,,52425.05,1515\n",
    "subtotal": CLEAN.replace("\n020", "\nTotal north,,53235.25,3\n020"),
    "average": CLEAN + "Average,,17475.02,505\n",
    "footnote": CLEAN + "Source: our survey,,,\n",
    "side table": CLEAN.replace("1234.75,", "1234.75,,,mean,17"),
    **{mark: CLEAN.replace("Köln,,", f"Köln,{mark},") for mark in ["NA", "n/a", "#N/A", "?", "-", "unknown"]},
}


@pytest.mark.parametrize("name", SAME)
def test_a_file_as_people_save_it_equals_the_clean_one(read, name):
    pd.testing.assert_frame_equal(read(SAME[name]).table, EXPECTED)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.replace("1234.75", "about 1200"), "line 3, column 'income': 'about 1200'"),
        (CLEAN.replace("1234.75", "14.6 9"), "line 3, column 'income'"),
        (CLEAN.replace("1234.75", "inf"), "line 3, column 'income'"),
        (CLEAN.replace("1234.75", "#DIV/0!"), "line 3, column 'income'"),
        (CLEAN.replace("1234.75", "2024-01-31"), "line 3, column 'income'"),
        (CLEAN.replace("1234.75", "12 kg"), "line 3, column 'income'"),
        (CLEAN.replace("1234.75", "12%"), "line 3, column 'income'.*unit"),
        (CLEAN.replace("1234.75", '"1234,75"'), "line 3, column 'income'.*decimal mark"),
        (CLEAN.replace("1234.75", "$1").replace("-810.2", "€1"), "column 'income'.*unit"),
        (CLEAN.replace("-810.2", "-810,2"), "line 5, column 'column 5'.*slipped"),
        (CLEAN.replace("020,Köln,,12", "020,Köln,12"), "line 4, column 'visits'.*3 of 4"),
        ("a,b,c\n1,2,3\n4,5\n7,8\n", "line 3, column 'c'.*2 of 3"),
        (CLEAN.replace(",3\n", ',"3\n'), "line 2.*quotation mark"),
        (CLEAN + CLEAN.replace("\n0", "\n1"), "line 6, column 'customer_id': the header is repeated"),
        (CLEAN + "007,Köln,1,2\n", "line 6, column 'customer_id': '007'.*earlier line"),
        (CLEAN + ",Köln,1,2\n", "line 6, column 'customer_id'.*missing"),
        ("5.1,3.5,a\n4.9,3.0,b\n", "line 1 holds values.*`header`"),
        ("A1,25,m,x\nA2,30,m,y\n", "line 1 holds values.*`header`"),
        ("Ann,Lee,a@b.c,Ulm,25\nBo,Ott,d@e.f,Rom,31\nCy,Roe,g@h.i,Ulm,40\n", "line 1 holds values"),
        ("a,b\n1,1.5,2\n2,2.5,3\n", "line 2, column 'column 3'.*slipped"),
        ("a,b\n", "no rows"),
        ("", "empty"),
        (b"PK\x03\x04 cut short", "workbook cannot be opened"),
    ],
)
def test_a_fault_is_refused_by_name(read, content, message):
    with pytest.raises(ValueError, match=f"table.csv: .*{message}"):
        read(content)


def test_a_windows_file_equals_the_clean_one_or_shows_a_cell_that_does_not(read):
    content, german = CLEAN.encode("cp1252"), GERMAN.replace("España", "Münster").encode("cp1252")
    reading = read(content)
    assert f"a cell says {reading.table.city.iloc[0]!r}" in reading.notices[0]
    pd.testing.assert_frame_equal(read(content, encoding="cp1252").table, EXPECTED)
    pd.testing.assert_frame_equal(read(german).table, EXPECTED.replace("España", "Münster"))


def test_the_error_names_all_the_lines_to_skip(read):
    content = "title\n" + CLEAN.replace("1234.75", "x").replace("1500", "y")
    with pytest.raises(ValueError, match=r"`skip_lines` \(4, 6\)"):
        read(content)
    pd.testing.assert_frame_equal(read(content, skip_lines=[4, 6]).table, EXPECTED.iloc[[0, 2]])


@pytest.mark.parametrize(("cell", "separator"), [("1.234", ";"), ("1,234", "\t"), ('"1,234"', ",")])
def test_three_digits_after_a_mark_are_ambiguous(read, cell, separator):
    content = column("x", [cell, 12], separator)
    with pytest.raises(ValueError, match=r"line 2, column 'x'.*`decimal`"):
        read(content)
    assert {read(content, decimal=mark).table.x[0] for mark in ".,"} == {1.234, 1234}


@pytest.mark.parametrize(
    ("content", "first"),
    [
        ("x,y\n1.234,1\n5.678,2\n", 1.234),
        ("x;y\n1.234;1,5\n5.678;2\n", 1234),
        ("x;y\n1,234;1\n0,678;2\n", 1.234),
        ('x,y\n"1,200",1\n850,2\n', 1200),
        ("x;y\n1.234;1\n1.234.567;2\n", 1234),
        ("x;y\n12,5%;1\n7%;2\n", 0.125),
        ('x,y\n"$1,234",1\n"$5,678",2\n', 1234),
        ("x,,z\n1,2,3\n4,5,6\n", 1),
        ("x;y\n12 kg;1\n7 kg;2\n", 12),
    ],
)
def test_the_rest_of_the_file_settles_a_number(read, content, first):
    assert read(content).table.x[0] == first


@pytest.mark.parametrize(
    ("name", "cells", "index"),
    [
        ("CustomerID", [17, 3, 250], [17, 3, 250]),
        ("", [1, 2, 3], [1, 2, 3]),
        ("Kunde", ["0017", "0003", "0250"], ["0017", "0003", "0250"]),
        ("Konto", ["007", "0420", "15000"], ["007", "0420", "15000"]),
        ("Account No.", [90417, 10023, 55555], [90417, 10023, 55555]),
        ("Kundennr", ["1.001", "1.002", "1.007"], [1001, 1002, 1007]),
        ("id", ["7", "07", "007"], ["7", "07", "007"]),
        ("id", ["12345678901234567890", "1"], ["12345678901234567890", "1"]),
        ("land", ["NA", "DE", "FR"], ["NA", "DE", "FR"]),
        ("Obs", range(1, 31), list(range(1, 31))),
    ],
)
def test_an_identifier_becomes_the_index(read, name, cells, index):
    table = read(column(name, cells)).table
    assert list(table.index) == index
    assert list(table.columns) == ["other"]


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("income", range(31000, 91000, 1000)),
        ("age", range(1, 61)),
        ("count", range(60)),
        ("year", range(1990, 2020)),
        ("paid", [17, 3, 250]),
        ("NO", [17, 3, 250]),
        ("lines of code", [17, 3, 250]),
        ("price index", [101, 102, 103]),
        ("pipe ID", [1.5, 2.25, 3.5]),
        ("month", ["01", "02", "03"]),
    ],
)
def test_a_measurement_is_never_taken_for_an_identifier(read, name, cells):
    assert list(read(column(name, cells)).table[name]) == [float(cell) for cell in cells]


def test_what_is_no_feature_is_left_out_with_a_notice(tmp_path):
    path = tmp_path / "people.csv"
    rows = [
        f"P{i},{i + 500},{i % 3},0{1000 + i % 2},{i % 28 + 1}/01/2024,said it was fine on day {i},{i % 7}"
        for i in range(30)
    ]
    path.write_text("name,id,store_id,zip,seen,said,spend\n" + "\n".join(rows))
    with pytest.warns(TableNotice) as notices:
        table = read_table(path)
    assert [str(notice.message).split("'")[1] for notice in notices] == ["name", "seen", "said"]
    assert table.index.name == "id"
    assert table.iloc[1].to_dict() == {"store_id": "1", "zip": "01001", "spend": 1.0}


def test_dates_as_serial_numbers_names_and_remarks_are_known_by_their_columns_name(read):
    content = "id,order date,name,notes,x\n1,45001,Ann,,1\n2,45100,Bo,call back,2\n3,44900,Ann,,3\n"
    assert list(read(content).table.columns) == ["x"]


def test_a_clean_file_gives_no_notice(tmp_path):
    (tmp_path / "clean.csv").write_text(CLEAN, encoding="utf-8")
    with warnings.catch_warnings(action="error"):
        pd.testing.assert_frame_equal(read_table(tmp_path / "clean.csv"), EXPECTED)


def test_na_among_codes_is_a_code_unless_it_marks_gaps_elsewhere(read):
    regions = "region,x\nEU,1\nNA,2\nEU,3\n"
    assert read(regions).table.region[1] == "NA"
    assert pd.isna(read(regions, missing="NA").table.region[1])
    assert pd.isna(read(regions + "EU,NA\n").table.region[1])
    assert pd.isna(read(column("colour", ["red", "NA", "red"])).table.colour[1])


@pytest.mark.parametrize(
    "cells",
    [["none", "full", "full"], ["+", "-", "+"], ["AA", "Aa", "aa", "Aa"], ["1 low", "2 high", "1 low"]],
)
def test_categories_stay_as_they_are(read, cells):
    assert list(read(column("kind", cells)).table.kind) == cells


def test_further_marks_apply_to_all_columns_or_to_one_but_never_to_the_identifier(read):
    content = "id,rating,children\n0,0.0,0\n1,4.5,2\n"
    assert read(content, missing=0).table.loc[0].isna().all()
    assert list(read(content, missing={"rating": 0}).table.loc[0].isna()) == [True, False]


def test_column_options_overrule_the_looks(read):
    table = read(CLEAN, identifier=False, numeric="Customer_ID", categorical=["visits"], ignore="city").table
    assert table.iloc[0].to_dict() == {"customer_id": 7.0, "income": 52000.5, "visits": "3"}
    with pytest.raises(ValueError, match=r"no column 'town'.*'city'"):
        read(CLEAN, ignore="town")


def test_years_as_names_an_empty_column_and_an_empty_row_all_stay(read):
    table = read(
        "Source,Bank,\n\ncountry,2015,2016,2017,\nChad,1.5,2,,\nPeru,3,4,,\nNew Cape Verde,,,,\n"
    ).table
    assert list(table.columns) == ["2015", "2016", "2017"]
    assert list(table.notna().sum(axis=1)) == [2, 2, 0]


def test_a_firm_called_total_stays(read):
    assert len(read("firm,x,y\nShell,1,2\nEni,3,4\nTotal,9,9\nBP,5,6\n").table) == 4


def test_an_unlabelled_total_goes_but_a_row_that_adds_up_by_chance_stays(read):
    assert len(read("a,b\n1,7\n2,8\n4,9\n8,3\n9,2\n24,29\n").table) == 5
    assert len(read("a,b\n0,0\n1,0\n0,0\n0,1\n0,0\n1,1\n").table) == 6


def test_no_header(read):
    assert read("5.1,3.5\n4.9,3\n", header=0).table.to_numpy().tolist() == [[5.1, 3.5], [4.9, 3]]


def test_a_wrong_path_names_the_folder_that_was_looked_in(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ValueError, match=rf"nope\.csv: there is no such file in .*{tmp_path.name}"):
        read_table("nope.csv")


def test_a_workbook_equals_the_clean_file(understand, workbook):
    rows = [["Customers"], [], ["customer_id", "city", "income", "visits", "seen"]]
    day = datetime.date(2024, 1, 31)
    rows += [[i, *(None if pd.isna(v) else v for v in row), day] for i, *row in EXPECTED.itertuples()]
    path = workbook(notes=[["Read me"]], data=rows)
    pd.testing.assert_frame_equal(understand(path).table, EXPECTED)


def test_two_tables_in_a_workbook_need_a_sheet(workbook):
    path = workbook(a=[["x", "y"], [1.234, 2]], b=[["x", "y"], [3, 4], [5, "#REF!"]])
    with pytest.raises(ValueError, match="`sheet`"):
        read_table(path)
    assert read_table(path, sheet="a").x[0] == read_table(path, sheet=1).x[0] == 1.234
    with pytest.raises(ValueError, match="line 3, column 'y': '#REF!'"):
        read_table(path, sheet="b")


def test_the_travellers_ratings_have_two_bad_lines():
    path = Path(os.environ.get("AFA_DATA_DIR", "")) / "google_review_ratings.csv"
    if not path.exists():
        pytest.skip("the travellers' ratings are not in AFA_DATA_DIR")
    with pytest.raises(ValueError, match=r"line 1349, column .*\nline 2714, column "):
        read_table(path)
    assert read_table(path, skip_lines=[1349, 2714], missing=0).shape == (5454, 24)


@pytest.mark.parametrize("module", ["parsing", "parsing_numbers", "columns", "recipe"])
def test_following_a_recipe_takes_no_guess(module):
    source = Path(afa_lib.__file__).parent / f"your_data/tables/{module}.py"
    assert "tables.guess" not in source.read_text(encoding="utf-8")


@pytest.mark.parametrize("next_line", ["", "4,5", "4,5,b"])
def test_an_open_quote_never_swallows_the_rest_of_a_file(read, next_line):
    rows = [f"{n / 7:.2f},{n % 5},a" for n in range(20)]
    with pytest.raises(ValueError, match="line 22: a quotation mark is never closed"):
        read("\n".join(["x,y,kind", *rows, '1,2,"a', next_line, *rows]))
