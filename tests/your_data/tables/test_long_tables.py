import numpy as np
import pandas as pd
import pytest

KEYS = ("user", "film", "rating")


@pytest.fixture
def ratings():
    rng = np.random.default_rng(0)
    pairs = pd.MultiIndex.from_product([range(100, 130), [f"film {j}" for j in range(12)]], names=KEYS[:2])
    lines = pairs.to_frame(index=False).sample(200, random_state=0)
    return lines.assign(rating=rng.integers(1, 11, 200) / 2, timestamp=rng.integers(1e9, 1.1e9, 200))


def test_long_gives_what_pandas_pivots(read, ratings):
    reading = read(ratings.to_csv(index=False), long=KEYS)
    expected = ratings.pivot(index="user", columns="film", values="rating").rename_axis(columns=None)
    pd.testing.assert_frame_equal(reading.table, expected, check_like=True)
    assert list(reading.table.index) == list(ratings.user.unique())
    assert "'timestamp'" in reading.notices[0]


@pytest.mark.parametrize("names", [KEYS, ("Kunde", "Artikel", "Note"), ("a", "b", "c")])
@pytest.mark.parametrize("numbered", [False, True])
def test_a_long_file_is_refused_with_its_columns(read, ratings, names, numbered):
    ratings = ratings.assign(film=ratings.film.str[5:]) if numbered else ratings
    content = ratings.set_axis([*names, "timestamp"], axis=1).to_csv(index=False)
    with pytest.raises(ValueError, match="long table") as error:
        read(content)
    assert f"`long` to {names}" in str(error.value)
    assert len(read(content, long=False).table) == 200


def test_keys_that_are_named_as_such_may_have_several_values(read, ratings):
    with pytest.raises(ValueError, match="long table"):
        read(ratings.assign(price=np.arange(200) / 4).to_csv(index=False))


def test_wide_tables_are_not_taken_for_long_ones(read):
    rng = np.random.default_rng(0)
    for n in 15, 60, 400:
        for levels in 3, 10, 40, 200:
            frame = pd.DataFrame({"a": rng.integers(levels, size=n), "b": rng.choice(list("pqrst"), n)})
            assert len(read(frame.assign(c=rng.normal(size=n)).to_csv(index=False)).table) == n


def test_each_item_has_its_own_kind_unit_and_limit(read):
    lines = (
        "S1,lead,<LOQ\nS1,mass,2 kg\nS1,colour,red\nS2,lead,0.4\nS2,mass,3 kg\nS3,colour,blue\nS3,lead,-9\n"
    )
    reading = read("sample,what,result\n" + lines, long=("sample", "what", "result"), missing={"result": -9})
    expected = {"lead": [0.2, 0.4, np.nan], "mass": [2, 3, np.nan], "colour": ["red", None, "blue"]}
    pd.testing.assert_frame_equal(
        reading.table, pd.DataFrame(expected, pd.Index(["S1", "S2", "S3"], name="sample"))
    )
    assert "'lead', values beyond a limit" in reading.notices[0]


@pytest.mark.parametrize(
    ("line", "message"),
    [("a,x,5", "'a' has another value for 'x'"), (",x,5", "name is missing"), ("c,x,?5", "not a number")],
)
def test_a_bad_line_is_named_by_its_place_in_the_file(read, line, message):
    content = f"user,film,rating\na,x,1\na,x,1\nb,x,2\nb,y,\nb,y,3\n{line}\n"
    with pytest.raises(ValueError, match=rf"(?s)line 7, .*{message}.*`skip_lines` \(7\)"):
        read(content, long=KEYS)
    np.testing.assert_array_equal(read(content, long=KEYS, skip_lines=7).table, [[1, np.nan], [2, 3]])


@pytest.mark.parametrize("long", [True, "user", ("user", "user", "rating")])
def test_long_takes_three_columns(read, long):
    with pytest.raises(ValueError, match=r"`long` is .*it takes"):
        read("user,film,rating\na,x,1\n", long=long)


@pytest.mark.parametrize("times", [(5, 30, 100), ("2023-12-31", "2024-01-02 09:00", "2024-01-02 17:30")])
def test_a_column_of_times_keeps_the_latest_of_two_ratings(read, times):
    content = "user,film,rating,at\na,x,1,{1}\na,x,5,{2}\na,x,3,{0}\nb,x,2,{0}\nb,y,4,{0}\n".format(*times)
    with pytest.raises(ValueError, match="To keep the latest value, add the column of times to `long`"):
        read(content, long=KEYS)
    np.testing.assert_array_equal(read(content, long=(*KEYS, "at")).table, [[5, np.nan], [2, 4]])
    with pytest.raises(ValueError, match="is no time"):
        read(content + "b,y,1,01/02/2024\n", long=(*KEYS, "at"))


def test_an_item_in_two_spellings_is_one_column(read):
    table = read("user,film,rating\na,Heat,1\nb,heat.,2\nc,Heat,3\na,Na,4\n", long=KEYS).table
    assert table.count().to_dict() == {"Heat": 3, "Na": 1}


def test_center_rows_removes_each_raters_level(read):
    reading = read("id,x,y,z,sex\na,5,3,,f\nb,1,2,3,m\nc,,,,f\n", center_rows=True)
    np.testing.assert_array_equal(reading.table[["x", "y", "z"]][:2], [[1, -1, np.nan], [-1, 0, 1]])
    assert list(reading.table.sex) == ["f", "m", "f"]
