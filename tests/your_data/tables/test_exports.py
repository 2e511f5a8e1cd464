"""Text files as laboratories, survey platforms and statistics offices write them."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from afa_lib import Acquisition
from afa_lib.preprocessing import Encoder
from afa_lib.your_data.tables.columns import Column
from afa_lib.your_data.tables.spelling import as_number


def table(header, *columns, separator=";"):
    return header + "\n" + "".join(separator.join(map(str, row)) + "\n" for row in zip(*columns, strict=True))


def beside(cells, name="x"):
    return table(f"{name};other", cells, [i * i % 17 for i in range(len(cells))])


IDS = [f"S{i}" for i in range(12)]
A, B = [i * i % 13 for i in range(12)], [7 * i % 11 + 0.5 for i in range(12)]


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["<0.5", "2", "< 0.5", "4.5"], [0.25, 2, 0.25, 4.5]),
        (["<0,5", "<0,5", "<0,2", "1,5"], [0.25, 0.25, 0.1, 1.5]),
        (["<LOQ", "3", "n/a", "BDL", "8"], [1.5, 3, np.nan, 1.5, 8]),
        (["not detected", "<0.4", "3", "n.d."], [0.2, 0.2, 3, np.nan]),
        (["<LOD", "<0.4", "3"], [0.2, 0.2, 3]),
        (["≥100", "12", ">100"], [100, 12, 100]),
        (["<5", "<5", "<5"], [2.5, 2.5, 2.5]),
        (["<LOQ", "<LOQ", "<LOQ"], [0, 0, 0]),
        (["3670 p", "3500", ": c", "12 bep", ":"], [3670, 3500, np.nan, 12, np.nan]),
        (["3.5 p", "4.5 e", "5 p"], [3.5, 4.5, 5]),
        (["12 s", "40 s", "7 s"], [12, 40, 7]),
        (["Ł123.45", "Ł7.50", "Ł80.00"], [123.45, 7.5, 80]),
        (["12.5*", "7", "8 [p]", "9(e)"], [12.5, 7, 8, 9]),
        (["1000,5 р.", "20 р.", "7"], [1000.5, 20, 7]),
        (["1000.5円", "20円", "7円"], [1000.5, 20, 7]),
        (["12,5 zł", "3 zł", "4 zł"], [12.5, 3, 4]),
        (["Rs. 120", "Rs. 30", "Rs. 4"], [120, 30, 4]),
        (["1.5 mg/L", "<1 mg/L", "4 mg/L"], [1.5, 0.5, 4]),
        (["120mmHg", "95mmHg", "99mmHg"], [120, 95, 99]),
        (["1,23,456", "12,34,567.5", "7"], [123456, 1234567.5, 7]),
        (["85 m²", "40 m²", "62 m²"], [85, 40, 62]),
    ],
)
def test_a_number_with_a_mark_is_a_number(read, cells, values):
    np.testing.assert_array_equal(read(beside(cells)).table.x, values)


@pytest.mark.parametrize(
    "cells",
    [["<=50K", ">50K"], ["<18", "18-25", ">25"], ["<10", "<20"], ["3*", "4*"], ["1st", "2nd"], ["3A", "4A"]],
)
def test_classes_that_look_like_marked_numbers_stay_categories(read, cells):
    assert list(read(beside(3 * cells)).table.x) == 3 * cells


def test_values_below_a_limit_are_named_and_never_asked_for(read):
    reading = read(table("id;lead;iron", IDS, ["<0.5", "<LOQ", "", *B[3:]], ["", *A[1:]]))
    assert reading.table.lead.iloc[:2].tolist() == [0.25, 0.25]
    assert "'lead', values beyond a limit" in reading.notices[0]
    asked = Acquisition(reading.table, 2, random_state=0).ask(9)
    assert set(zip(asked["row"], asked["column"], strict=True)) == {("S2", "lead"), ("S0", "iron")}


def test_a_column_of_unreadable_numbers_is_left_out_by_name_and_refused_if_it_is_asked_for(read):
    content = table("id;x;y", IDS, [f"{value} ± 0.2" for value in B[:11]] + ["1 ± 2"], A)
    assert "Left out the column 'x'" in read(content).notices[0]
    with pytest.raises(ValueError, match=r"line 2, column 'x'.*not a number"):
        read(content, numeric="x")


def test_lists_of_codes_are_no_decimals(read):
    cells = ["1", "1,2", "2,10", "3", "1,2"]
    assert list(read(table("x;y", cells, B[:5])).table.x) == cells
    assert list(read(beside([*cells, "1,2,3"])).table.x) == [*cells, "1,2,3"]
    assert list(read(beside(cells)).table.x) == [1, 1.2, 2.1, 3, 1.2]


def test_a_file_has_one_decimal_mark(read):
    with pytest.raises(ValueError, match=r"line 2, column 'x': '100,5' is not a number \(the decimal mark"):
        read(table("x;y", ["100,5", "2", "3"], B[:3]))


def test_categories_that_are_numbers_stay_categories_for_the_buyer(read):
    frame = read(table("region;y", 4 * [1, 2, 3], ["", *B[1:]]), categorical="region").table
    assert list(Encoder(frame).categorical) == [True, False]


@pytest.mark.parametrize("name", ["Comments", "Bemerkung"])
def test_sparse_remarks_are_no_gaps(read, name):
    remarks = [["Lid was open.", "Read it twice."][i % 2] if i % 5 == 0 else "" for i in range(30)]
    assert f"{name!r}: it holds free text" in read(beside(remarks, name)).notices[0]


def test_a_sparse_category_stays(read):
    cells = ["North and East" if i % 2 else "South" if i % 3 else "West" for i in range(6)] + 24 * [""]
    assert read(beside(cells)).table.x.nunique() == 3


@pytest.mark.parametrize(
    "note",
    [
        ";;\nLegend;;\n:;not available;\n",
        "\n:;not available\np;provisional\n",
        "Special value:;;\n:;not available;\n\nAvailable flags:\ne;estimated\n",
        "\nZeichenerklärung\nx;geheim\n",
        "Source:;our survey;\n",
    ],
)
def test_a_legend_is_no_row(read, note):
    content = table("Year;a;b", range(2010, 2022), A, B)
    reading = read(content + note)
    pd.testing.assert_frame_equal(reading.table, read(content).table)
    assert "note under the table" in reading.notices[0]


def test_a_row_with_only_its_identifier_stays_and_an_empty_column_is_named(read):
    assert read(table("id;a;b", IDS, A, B) + "\nS12;;\n").table.loc["S12"].isna().all()
    reading = read("a,b,c\n1,2,\n,,\n3,4,\nNA,NA,\n")
    assert len(reading.table) == 3
    assert reading.notices == ["Nothing is known in the column 'c'."]


@pytest.mark.parametrize(
    ("header", "names"),
    [
        (
            'id;Q1;Q2\nid;Age;Pay\n"{""ImportId"":""a""}";"{""ImportId"":""b""}";"{""ImportId"":""c""}"',
            ["Q1 / Age", "Q2 / Pay"],
        ),
        ("id;Your age?;Your pay?\n;Response;Open-Ended Response", ["Your age?", "Your pay?"]),
        ("id;Rate each;\n;River;Hill", ["Rate each / River", "Rate each / Hill"]),
        ("id;Ca;Pb\n;mg/L;mg/L", ["Ca / mg/L", "Pb / mg/L"]),
        ("id;Ca;Pb\nUnit;mg/L;mg/L\nLOQ;0.1;0.5", ["Ca / mg/L", "Pb / mg/L"]),
        ("Census\n\nid;K1;K2\narea code;homes;shops", ["K1 / homes", "K2 / shops"]),
        ("id;Ca;Pb\n;(mg);(mg)\n;wet;dry", ["Ca / wet", "Pb / dry"]),
        ("id;P1;P2\narea;people;18 plus", ["P1 / people", "P2 / 18 plus"]),
        ("id;P1;P2\narea;01 bread;02 milk", ["P1 / 01 bread", "P2 / 02 milk"]),
        ("id;People;People\n;2019;2020", ["People / 2019", "People / 2020"]),
        ("id;People;\n;2019;2020", ["People / 2019", "People / 2020"]),
        ("id;People;\n;Men;\n;young;old", ["People / Men / young", "People / Men / old"]),
    ],
)
def test_several_header_lines_are_joined(read, header, names):
    found = read(table(header, IDS, A, B)).table
    assert list(found.columns) == names
    assert list(found.index) == IDS
    assert found.to_numpy().T.tolist() == [A, B]


def test_a_series_of_numbers_may_be_the_names(read):
    assert list(read(table("id;400;410;420", IDS, A, B, A[::-1])).table.columns) == ["400", "410", "420"]


def test_a_row_that_is_called_like_a_limit_stays_under_a_given_header(read):
    assert read("currency;a;b\nMDL;1;2\nEUR;3;5\n", header=1).table.a["MDL"] == 1


def test_a_sheet_of_eurostat_with_its_flags_in_columns_of_their_own(read):
    rows = "Chad,1.5,p,2.5,\nMali,3.5,,:,\nPeru,4.5,e,5.5,p\n"
    reading = read(f"Dataset:,GDP,,,\n\nTIME,2019,,2020,\nGEO (Labels),,,,\n{rows}\n:,not available,,,\n")
    assert list(reading.table.index) == ["Chad", "Mali", "Peru"]
    np.testing.assert_array_equal(reading.table[["2019", "2020"]], [[1.5, 2.5], [3.5, np.nan], [4.5, 5.5]])
    assert reading.table.shape == (3, 2)


def test_a_platforms_empty_columns_for_names_and_remarks_are_no_gaps(read):
    assert list(read("a,RecipientEmail,Comments,b\n1,,,\n5,,,\n").table.columns) == ["a", "b"]


def test_tick_boxes_under_a_question(read):
    ticks = [[name if i % n else "" for i in range(12)] for name, n in [("Bus", 2), ("Bike", 3)]]
    answers = 6 * ["Yes", "No"]
    found = read(table("id;Happy?;You use;\n;Response;Bus;Bike", range(50, 62), answers, *ticks)).table
    assert list(found.columns) == ["Happy?", "You use / Bus", "You use / Bike"]
    assert len(found) == 12


def test_header_takes_several_lines_and_options_take_a_part_of_a_name(read):
    reading = read(table("id;Dose;\n;5;10", IDS, A, B), header=[1, 2], ignore="10")
    assert list(reading.table.columns) == ["Dose / 5"]


@pytest.mark.parametrize("first", ["S99;absent;late", "Ann;absent;absent"])
def test_a_first_row_of_slips_is_not_taken_for_a_header(read, first):
    with pytest.raises(ValueError, match="line 2, column 'a'"):
        read(table(f"id;a;b\n{first}", IDS if first[0] == "S" else list("BCDEFGHIJKLM"), A, B))


def test_stray_separators_at_the_ends_of_lines(read):
    content = table("a;b;c;d", A, A, A, B).replace(".", ",")
    assert read(content.replace("\n", ",,\n")).table.to_numpy().T.tolist() == [A, A, A, B]


def test_a_repeated_name(read):
    assert list(read(table("id;a;id;b", IDS, A, IDS, B)).table.columns) == ["a", "b"]
    reading = read(table("id;a;a", IDS, A, B))
    assert reading.table.to_dict("list") == {"a": A, "a (2)": B}
    assert "'a (2)'" in reading.notices[0]


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("Número de cliente", [90417, 10023, 55555]),
        ("顧客ID", [17, 3, 250]),
        ("Asiakas", range(1001, 1013)),
        ("Пациент", [5, 3, 1, 2, 4, 9, 8, 7, 6]),
        ("Müşteri", [n for n in range(1, 30) if n % 7]),
        ("Konto", [str(10**17 + 7 * n * n) for n in range(4)]),
    ],
)
def test_serial_numbers_are_identifiers_in_any_language(read, name, cells):
    assert list(read(beside(cells, name)).table.index) == list(cells)


def test_a_second_run_of_serial_numbers_is_left_out_unless_it_is_asked_for(read):
    content = table("id;Lfd;b", IDS, range(1, 13), B)
    assert list(read(content).table.columns) == ["b"]
    assert list(read(content, numeric="Lfd").table.Lfd) == list(range(1, 13))


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.lists(st.text("0123.,- ", max_size=7) | st.floats(0.1, 0.9), max_size=6))
def test_a_column_at_once_gives_what_single_cells_give(cells):
    column = Column(pd.Series(cells, dtype=object))
    for cell, *values in zip(cells, column.numbers("."), column.numbers(","), strict=True):
        if number := as_number(cell):
            np.testing.assert_array_equal(values, number[:2])
