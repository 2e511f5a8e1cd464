"""A long column is judged by a sample, but every cell is read and checked."""

import io

import numpy as np
import pandas as pd
import pytest

N_ROWS = 3000
RNG = np.random.default_rng(0)
TABLE = pd.DataFrame(
    {
        "x": np.where(RNG.random(N_ROWS) < 0.1, np.nan, RNG.normal(0, 900, N_ROWS).round(3)),
        "n": RNG.integers(7, size=N_ROWS).astype(float),
        "région": RNG.choice(np.array(["north", 'say "hi", then', "Köln", None]), N_ROWS),
        "other": [None] * (N_ROWS - 2) + 2 * ["boat"],
    },
    index=pd.Index([f"C{row}" for row in range(N_ROWS)], name="id"),
)


@pytest.mark.parametrize(
    "style", [{}, {"sep": ";", "decimal": ",", "lineterminator": "\r\n"}, {"na_rep": "NA", "quoting": 2}]
)
def test_a_text_file_gives_the_table_that_was_written(read, style):
    pd.testing.assert_frame_equal(read("Title\n\n" + TABLE.to_csv(**style) + "\nSource: us\n").table, TABLE)


def test_a_parquet_file_gives_the_table_that_was_written(read):
    content = io.BytesIO()
    untidy = TABLE.replace({"région": {"north": " north"}}).astype({"n": int})
    untidy.to_parquet(content)
    pd.testing.assert_frame_equal(read(content.getvalue()).table, TABLE)


@pytest.mark.parametrize(
    ("line", "fault"),
    [
        ("C,oops,1,north,", "is not a number"),
        ("C,1e999,1,north,", "is not a number"),
        ('C,"7,5",1,north,', "decimal mark"),
        ("C,12 kg,1,north,", "unit"),
        ("C,1,1", "ends after 3 of 5"),
        ("C,1,1,north,,5", "slipped"),
        ("C3,1,1,north,", "earlier line"),
    ],
)
def test_one_bad_line_far_down_is_named(read, line, fault):
    lines = TABLE.to_csv().splitlines()
    lines[2500:2500] = ['D,1,1,"two\nlines",', line]
    with pytest.raises(ValueError, match=f"line 2503, column .*{fault}"):
        read("\n".join(lines))


def test_one_cell_far_down_settles_the_decimal_mark(read):
    content = "x;y\n" + "1.234;1\n" * 5000 + "0,5;2\n"
    assert read(content).table.x.tolist() == [1234] * 5000 + [0.5]


@pytest.mark.parametrize("identifiers", [[7, 3, 5], [10**18 + 1, 10**18 + 2, 10**18 + 3]])
def test_stored_identifiers_keep_their_digits(read, identifiers):
    content = pd.DataFrame({"id": identifiers, "x": [1.5, 2, 4]}).to_parquet()
    assert list(map(int, read(content).table.index)) == identifiers


def test_a_stored_infinity_is_refused(read):
    with pytest.raises(ValueError, match="line 3, column 'x': 'inf'"):
        read(pd.DataFrame({"x": [1.5, np.inf, 2]}).to_parquet())
