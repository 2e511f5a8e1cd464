"""The fast way through a long file must give what splitting every line gives."""

import io

import numpy as np
import pandas as pd
import pytest

from afa_lib.your_data.tables import reading as module

X = np.random.default_rng(0).normal(50, 20, 70).round(2)
ROWS = [f"C{i};{x};{i * i % 7 if i % 5 else 'NA'};{['EU', 'US', 'NA'][i % 3]}" for i, x in enumerate(X)]
CELLS = [
    "",
    "n/a",
    "7,5",
    "1.234",
    "12 kg",
    "$3",
    "oops",
    "0",
    "1e3",
    "inf",
    "true",
    "007",
    "<1",
    "3 p",
    " 4 ",
]
LINES = [f"C99;{cell};1;EU" for cell in CELLS] + [
    f"C99;1;{cell};EU" for cell in ("1.000", "1,2", "0.1234567890123456")
]
LINES += [
    "",
    ";;;",
    "C99;1",
    "C99;1;2;EU;5",
    "C3;1;2;EU",
    ";1;2;EU",
    'C99;1;2;"E;U"',
    'C99;1;2;"E\nU"',
    'C99;1;2;"EU',
]
LINES += [
    "C99;1;2; eu ",
    "id;x;n;region",
    "Source: us;;;",
    "Total;1;2;",
    f";{X.sum():.2f};{sum(i * i % 7 for i in range(70) if i % 5)};",
]


@pytest.fixture
def outcome(read, monkeypatch):
    def outcome(content, first_lines, **options):
        monkeypatch.setattr(module, "FIRST_LINES", first_lines)
        try:
            reading = read(content, **options)
        except ValueError as error:
            return str(error)
        return {
            "kinds": reading.kinds,
            "notices": reading.notices,
            "decimal": reading.recipe.decimal,
            "units": [column.unit for column in reading.recipe.columns.values()],
            "lines": list(reading.lines),
            "table": reading.table.to_csv(),
            "types": list(map(str, reading.table.dtypes)),
        }

    return outcome


@pytest.mark.parametrize("line", LINES)
def test_an_odd_line_far_down(outcome, line):
    for place in 50, 70:
        content = "\n".join(["id;x;n;region", *ROWS[:place], line, *ROWS[place:]])
        for text in content, content.replace(".", ",").replace("\n", "\r\n"):
            assert outcome(text, 25) == outcome(text, 1000)


@pytest.mark.parametrize(
    "options",
    [
        {"missing": [0, X[60]]},
        {"decimal": ","},
        {"categorical": "n", "ignore": "x"},
        {"skip_lines": [3, 60], "identifier": False},
        {"long": ("id", "n", "x")},
        {"header": 0},
    ],
)
def test_options(outcome, options):
    content = "\n".join(["id;x;n;region", *ROWS])
    assert outcome(content, 25, **options) == outcome(content, 1000, **options)


def test_a_clean_file_is_split_only_at_its_start(outcome, monkeypatch):
    grids, read_cells = [], module.read_cells
    monkeypatch.setattr(module, "read_cells", lambda *given: grids.append(read_cells(*given)) or grids[-1])
    assert len(outcome("\n".join(["Title", "id;x;n;region", *ROWS]), 25)["lines"]) == 70
    assert [len(grid.cells) for grid in grids] == [25]


FRAME = pd.DataFrame(
    {
        "id": [f"C{i}" for i in range(70)],
        "x": np.where(np.arange(70) % 9, X, np.nan),
        "n": pd.array([i * i % 7 if i % 5 else None for i in range(70)], "Int64"),
        "short": X.astype("float32"),
        "region": [["EU", "US", None, "eu "][i % 4] for i in range(70)],
        "paid": np.arange(70) % 3 == 0,
    }
)


@pytest.mark.parametrize(
    "options", [{}, {"missing": [0, X[60]]}, {"categorical": "n", "ignore": "x"}, {"skip_lines": [3, 60]}]
)
@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"id": np.arange(70) + 1},
        {"id": [f"C{i % 69}" for i in range(70)]},
        {"id": [*FRAME["id"][:-1], " C99"]},
        {"x": [*X[:-1], np.inf]},
        {"region": [None] * 40 + ["EU"] * 30},
    ],
)
def test_a_long_parquet_file(outcome, changes, options):
    pytest.importorskip("pyarrow")
    content = io.BytesIO()
    FRAME.assign(**changes).to_parquet(content)
    assert outcome(content.getvalue(), 25, **options) == outcome(content.getvalue(), 1000, **options)
