import warnings
from types import SimpleNamespace

import openpyxl
import pytest

from afa_lib import TableNotice, read_table


@pytest.fixture
def understand():
    """`read_table`, with its notices beside the table."""

    def understand(path, **options):
        with warnings.catch_warnings(record=True, action="error") as caught:
            warnings.simplefilter("always", TableNotice)
            table = read_table(path, **options)
        notices = [str(warning.message).partition(": ")[2] for warning in caught]
        return SimpleNamespace(table=table, notices=notices)

    return understand


@pytest.fixture
def read(tmp_path, understand):
    def read(content, **options):
        path = tmp_path / "table.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return understand(path, **options)

    return read


@pytest.fixture
def workbook(tmp_path):
    def workbook(merges=(), **sheets):
        book = openpyxl.Workbook()
        book.remove(book.active)
        for name, rows in sheets.items():
            sheet = book.create_sheet(name)
            for row in rows:
                sheet.append(row)
            for cells in merges:
                sheet.merge_cells(cells)
        book.save(tmp_path / "book.xlsx")
        return tmp_path / "book.xlsx"

    return workbook
