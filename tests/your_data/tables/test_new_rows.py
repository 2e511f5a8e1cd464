"""What the notebooks get beside the table: the file's cells, and further rows by the same recipe."""

import pytest

from afa_lib.your_data.tables.options import ReadOptions
from afa_lib.your_data.tables.reading import read_file, read_new

PAST = "name,phone,pay,plan\nAnn,555 0101,$12,gold\nBo,555 0102,,Gold\nCy,,$7,gold\n"


@pytest.fixture
def write(tmp_path):
    def write(content, name="past.csv"):
        (tmp_path / name).write_text(content, encoding="utf-8")
        return tmp_path / name

    return write


def test_a_reading_keeps_the_cells_as_they_are_written(write):
    reading = read_file(write(PAST), ReadOptions())
    assert reading.cells.loc["Bo"].tolist() == ["Bo", "555 0102", "", "Gold"]
    assert list(reading.table.columns) == ["pay", "plan"]


def test_a_long_files_cells_are_its_values_and_what_describes_each_row(write):
    content = "user,town,film,rating\nAnn,Ulm,Up,5\nAnn,,Heat,4\nBo,Rom,Up,1\n"
    reading = read_file(write(content), ReadOptions(long=("user", "film", "rating")))
    assert reading.cells.loc["Ann"].to_dict() == {"user": "Ann", "town": "Ulm", "Up": 5, "Heat": 4}


def test_two_new_rows_may_share_a_name_but_not_an_id(write):
    new = "name,pay,plan\nDi,$3,gold\nDi,$4,gold\n"
    reading = read_new(write(new, "new.csv"), read_file(write(PAST), ReadOptions()), ReadOptions())
    assert reading.table.pay.to_dict() == {2: 3, 3: 4}
    first = read_file(write(PAST.replace("name", "id")), ReadOptions())
    with pytest.raises(ValueError, match="line 3, column 'id'"):
        read_new(write(new.replace("name", "id"), "new.csv"), first, ReadOptions())


def test_new_rows_in_another_unit_are_refused(write):
    first = read_file(write(PAST), ReadOptions())
    with pytest.raises(ValueError, match=r"'pay' is in €, and the first table's in \$"):
        read_new(write("name,pay,plan\nDi,€3,gold\n", "new.csv"), first, ReadOptions())
