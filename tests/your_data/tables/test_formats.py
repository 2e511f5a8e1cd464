"""Workbooks, other programs' formats, other alphabets, and files that are too large."""

import gzip
import sys
import zipfile

import numpy as np
import pandas as pd
import pytest


def rewrite(path, part, old, new):
    with zipfile.ZipFile(path) as book:
        parts = {name: book.read(name) for name in book.namelist()}
    assert old.encode() in parts[part]
    parts[part] = parts[part].replace(old.encode(), new.encode())
    with zipfile.ZipFile(path, "w") as book:
        for name, content in parts.items():
            book.writestr(name, content)


SHEET = "xl/worksheets/sheet1.xml"


def test_merged_cells_are_no_gaps(understand, workbook):
    rows = [["Stores"], ["id", "region", "sales"], [None, None, "May", "June"]]
    rows += [[11, "north", 1.5, 2], [14, None, 3], [12, "south", 5, 6], [19, None, 7]]
    path = workbook(["A1:D1", "A2:A3", "B2:B3", "C2:D2", "B4:B5", "B6:B7", "C5:D5"], data=rows)
    table = understand(path).table
    assert list(table.columns) == ["region", "sales / May", "sales / June"]
    assert list(table.region) == ["north", "north", "south", "south"]
    np.testing.assert_array_equal(table["sales / June"], [2, 3, 6, np.nan])


def cell(text, extra=""):
    return f'<table:table-cell office:value-type="string" {extra}><text:p>{text}</text:p></table:table-cell>'


def opendocument(folder, rows):
    spaces = " ".join(
        f'xmlns:{n}="urn:oasis:names:tc:opendocument:xmlns:{n}:1.0"' for n in ("office", "table", "text")
    )
    body = "".join(f"<table:table-row>{row}</table:table-row>" for row in rows)
    with zipfile.ZipFile(folder / "book.ods", "w") as book:
        book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        book.writestr("META-INF/manifest.xml", "<manifest/>")
        book.writestr(
            "content.xml",
            f'<office:document-content {spaces}><office:body><office:spreadsheet><table:table table:name="a">'
            f"{body}</table:table></office:spreadsheet></office:body></office:document-content>",
        )
    return folder / "book.ods"


def test_merged_cells_in_opendocument_are_refused_and_no_gaps(understand, tmp_path):
    rows = [cell("x") + cell("region"), cell(1) + cell("north", 'table:number-rows-spanned="2"')]
    rows += [cell(5) + "<table:covered-table-cell/>", cell(2) + cell("south")]
    with pytest.raises(ValueError, match=r"merged downwards.*Save it as .xlsx"):
        understand(opendocument(tmp_path, rows))


def with_formula(folder, attributes, content=""):
    formula = f'<table:table-cell table:formula="of:=[.A3]*2" {attributes}>{content}</table:table-cell>'
    return opendocument(folder, [cell("x") + cell("y"), cell(1) + cell(2), cell(3) + formula])


@pytest.mark.parametrize("attributes", ["", 'office:value-type="float"', 'office:value-type="string"'])
def test_formulas_in_opendocument_need_a_stored_value(understand, tmp_path, attributes):
    path = with_formula(tmp_path, attributes)
    with pytest.raises(ValueError, match="no stored value"):
        understand(path)


def test_what_a_formula_in_opendocument_came_to(understand, tmp_path):
    number, text = (
        'office:value-type="float" office:value="6"',
        'office:value-type="string" office:string-value=""',
    )
    assert understand(with_formula(tmp_path, number, "<text:p>6.00</text:p>")).table.y[1] == 6
    assert np.isnan(understand(with_formula(tmp_path, text, "<text:p/>")).table.y[1])
    assert np.isnan(understand(with_formula(tmp_path, text, "<text:p>#DIV/0!</text:p>")).table.y[1])


def test_formulas_in_a_workbook_with_macros_need_a_stored_value(understand, workbook):
    path = workbook(data=[["a", "twice"], [2, "=2*A2"], [1.5, "=2*A3"]])
    plain, macros = (
        "openxmlformats-officedocument.spreadsheetml.sheet.main",
        "ms-excel.sheet.macroEnabled.main",
    )
    rewrite(path, "[Content_Types].xml", plain, macros)
    with pytest.raises(ValueError, match="no stored value"):
        understand(path.rename(path.with_suffix(".xlsm")))


@pytest.mark.parametrize("stored", [None, 0, 6])
def test_formulas_need_a_stored_value(understand, workbook, stored):
    path = workbook(data=[["a", "b", "product"], [2, 3, "=A2*B2"], [1.5, 4, "=A3*B3"]])
    if stored is not None:
        with zipfile.ZipFile(path) as book:
            empty = "<v />" if b"<v />" in book.read(SHEET) else "<v></v>"
        rewrite(path, SHEET, empty, f"<v>{stored}</v>")
    if stored:
        assert list(understand(path).table["product"]) == [6, 6]
        return
    with pytest.raises(ValueError, match=r"no stored value.*recalculate"):
        understand(path)


def test_formulas_on_another_sheet_and_those_that_give_no_text_do_no_harm(understand, workbook):
    path = workbook(notes=[["=1+1"]], data=[["a", "b"], [2, 3], [1.5, '=""']])
    rewrite(path, "xl/worksheets/sheet2.xml", '<c r="B3">', '<c r="B3" t="str">')
    np.testing.assert_array_equal(understand(path).table.b, [3, np.nan])


FRAME = pd.DataFrame({"id": [7.0, 3, 9, 4], "pay": [1.234, np.nan, 3.5, 8], "plan": [1.0, 2, 2, np.nan]})


def save(path, kind, labels):
    if kind == "Stata":
        FRAME.to_stata(path, write_index=False, value_labels=labels)
    elif kind == "SPSS":
        pytest.importorskip("pyreadstat").write_sav(FRAME, path, variable_value_labels=labels)
    else:
        pytest.importorskip("pyarrow")
        FRAME.assign(plan=FRAME.plan.map(labels["plan"]).astype("category")).set_index("id").to_parquet(path)
    return path


@pytest.mark.parametrize("kind", ["Stata", "SPSS", "Parquet"])
def test_other_formats_come_with_their_value_labels(understand, tmp_path, kind):
    path = save(tmp_path / "data.bin", kind, {"plan": {1: "gold", 2: "basic"}})
    expected = pd.DataFrame({"pay": FRAME.pay.array, "plan": ["gold", "basic", "basic", None]}, [7, 3, 9, 4])
    pd.testing.assert_frame_equal(understand(path).table, expected.rename_axis("id"))
    path.write_bytes(path.read_bytes()[:150])
    with pytest.raises(ValueError, match=f"the {kind} file cannot be read"):
        understand(path)


def test_a_stored_fraction_is_never_in_doubt(understand, tmp_path):
    pd.DataFrame({"x": np.float32([1.234, 12])}).to_stata(tmp_path / "data.dta", write_index=False)
    assert list(understand(tmp_path / "data.dta").table.x) == [1.234, 12]


@pytest.mark.parametrize("kind", ["Stata", "SPSS"])
def test_a_column_with_labels_on_some_values_is_its_numbers(understand, tmp_path, kind):
    path = save(tmp_path / "data.bin", kind, {"plan": {1: "refused"}})
    np.testing.assert_array_equal(understand(path).table.plan, [1, 2, 2, np.nan])
    assert "`missing`" in understand(path).notices[0]
    np.testing.assert_array_equal(understand(path, missing="refused").table.plan, [np.nan, 2, 2, np.nan])
    np.testing.assert_array_equal(understand(path, numeric="plan").table.plan, [1, 2, 2, np.nan])
    both = understand(path, numeric="plan", missing="Refused")
    np.testing.assert_array_equal(both.table.plan, [np.nan, 2, 2, np.nan])


@pytest.mark.parametrize(("start", "package"), [(b"$FL2@(#)", "pyreadstat")])
def test_a_missing_package_is_named(read, monkeypatch, start, package):
    monkeypatch.setitem(sys.modules, package, None)
    with pytest.raises(ValueError, match=f"pip install {package}"):
        read(start)


@pytest.mark.parametrize(
    "content",
    [
        b"\x89PNG\r\n\x1a\n" + bytes(range(256)),
        gzip.compress(b"a,b\n1,2\n" * 50, mtime=0),
        b"SQLite format 3\0" + bytes(200) + b"tablet",
        np.random.default_rng(0).bytes(3000),
        np.arange(100).tobytes(),
        b"%PDF-1.4\n1 0 obj,2\n",
        b'[{"a": 1, "b": 2},\n{"a": 3, "b": 4}]',
        b"<html><table><tr><td>1,2</td></tr>\n</table></html>",
    ],
    ids=range(8),
)
@pytest.mark.parametrize("encoding", [None, "latin-1"])
def test_rubbish_is_refused(read, content, encoding):
    with pytest.raises(ValueError, match=r"table.csv: it is a (binary file|PDF).*Save its table"):
        read(content, encoding=encoding)


def cities(words, encoding, before=0):
    cells = before * ["none"] + 3 * words.split()
    return ("city;x\n" + "".join(f"{cell};{i * i % 7}\n" for i, cell in enumerate(cells))).encode(
        encoding
    ), cells


@pytest.mark.parametrize(
    ("encoding", "words"),
    [
        ("cp1252", "Köln España"),
        ("cp1252", "Tromsø Bodø"),
        ("cp1252", "µg/L °C"),
        ("cp1252", "£ €"),
        ("cp1251", "Москва Казань"),
        ("koi8-r", "Москва Казань"),
        ("cp1250", "Kraków Wrocław"),
        ("cp1250", "Łódź Gdańsk Białystok Poznań"),
        ("cp1250", "Brno Třebíč"),
        ("cp1250", "Tábor Budějovice"),
        ("cp1254", "İstanbul Eskişehir Diyarbakır"),
        ("cp1253", "Αθήνα Πάτρα"),
        ("gb18030", "北京 上海 广州"),
        ("gb18030", "男 女"),
        ("cp932", "大阪 さいたま"),
        ("gb18030", "陈艳"),
        ("gb18030", "盖 栾 田 欧阳 易 伍"),
        ("big5", "台北 高雄"),
        ("cp949", "서울 부산"),
        ("cp1257", "Šiauliai Panevėžys Klaipėda"),
        ("cp874", "เชียงใหม่ ภูเก็ต"),
        ("iso8859-2", "Gdańsk Świdnica Elbląg"),
        ("mac-roman", "München Düsseldorf Größe"),
        ("cp850", "München Düsseldorf Größe"),
    ],
)
def test_another_alphabet_is_read_right_or_the_notice_shows_how_it_was_misspelt(read, encoding, words):
    content, cells = cities(words, encoding)
    reading = read(content)
    assert "`encoding`" in reading.notices[0]
    assert any(repr(cell) in reading.notices[0] for cell in reading.table.city if not cell.isascii())
    assert list(read(content, encoding=encoding).table.city) == cells


@pytest.mark.parametrize("shift", range(3))
def test_long_utf8_is_read_wherever_its_sample_ends(read, shift):
    cells = ["x" * (shift + 3)] + 3000 * ["北京市朝阳区建国门外大街", "上海市浦东新区世纪大道"]
    content = "city;x\n" + "".join(f"{cell};{i * i % 7}\n" for i, cell in enumerate(cells))
    reading = read(content)
    assert list(reading.table.city) == cells and not reading.notices


def test_utf8_is_read_however_late_its_first_accent_comes(read):
    content, cells = cities("Köln Москва", "utf-8", before=40_000)
    reading = read(content)
    assert list(reading.table.city) == cells and not reading.notices


def test_another_alphabet_that_begins_far_down_is_shown_in_the_notice(read):
    content, cells = cities("Москва Казань", "cp1251", before=5000)
    reading = read(content)
    assert f"a cell says {reading.table.city[5000]!r}" in reading.notices[0]
    assert list(read(content, encoding="cp1251").table.city) == cells


@pytest.mark.parametrize(
    "words",
    [
        "Größe Logroño Besançon Sète Cœur œuvre Camões São København Næstved Forlì Cantù Hämeenlinna",
        "¿Qué? m³ 1º «Noël» l’été ÉTÉ",
        "élevé faible très",
        "µg/L",
        "Köln",
        "Segrè Donà Foà Città",
    ],
)
def test_western_european_needs_no_option(read, words):
    content, cells = cities(words, "cp1252")
    assert list(read(content).table.city) == cells


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "UTF8"])
def test_a_byte_order_mark_is_no_part_of_the_first_name(read, encoding):
    assert list(read("a,b\n1,2\n".encode("utf-8-sig"), encoding=encoding).table.columns) == ["a", "b"]


@pytest.mark.parametrize("encoding", ["utf-8", "klingon"])
def test_a_wrong_encoding_is_refused(read, encoding):
    with pytest.raises(ValueError, match=f"not text in the encoding '{encoding}'"):
        read("a,b\né,2\n".encode("cp1252"), encoding=encoding)


@pytest.fixture
def small_limit(monkeypatch):
    def limit(cells):
        monkeypatch.setattr("afa_lib.your_data.tables.limits.MAX_CELLS", cells)

    return limit


def test_too_many_cells_are_refused(read, small_limit):
    small_limit(1000)
    with pytest.raises(ValueError, match="limit of 1,000 cells"):
        read(b"a;b\n" + b"1;2\n" * 800)


@pytest.mark.parametrize("kind", ["Stata", "SPSS", "Parquet"])
def test_the_limit_holds_for_other_formats(understand, tmp_path, small_limit, kind):
    path = save(tmp_path / "data.bin", kind, {"plan": {1: "gold", 2: "basic"}})
    small_limit(11)
    with pytest.raises(ValueError, match=r"data.bin: .*more than the limit"):
        understand(path)


def test_the_limit_holds_for_a_pivoted_table(read, small_limit):
    small_limit(2000)
    with pytest.raises(ValueError, match="more than the limit"):
        read("u,f,r\n" + "".join(f"u{i},f{i},3\n" for i in range(50)), long=("u", "f", "r"))


def test_32_bit_floats_in_parquet_keep_the_digits_that_were_written(understand, tmp_path):
    rng = np.random.default_rng(0)
    written = np.array([float(f"{x:.5e}") for x in rng.normal(size=900) * 10.0 ** rng.integers(-9, 6, 900)])
    written[:2] = 0, np.nan
    computed = rng.normal(size=900).astype("float32")
    pd.DataFrame({"a": written.astype("float32"), "b": computed}).to_parquet(tmp_path / "short.parquet")
    table = understand(tmp_path / "short.parquet").table
    np.testing.assert_array_equal(table["a"], written)
    np.testing.assert_array_equal(table["b"].astype("float32"), computed)
