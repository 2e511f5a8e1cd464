import numpy as np
import pandas as pd
import pytest

from afa_lib.your_data.tables.questionnaires import SkipRule, skip_rules

OFTEN = ["never", "rarely", "often", "always"]


def column_of(cells, times=4):
    return "answer,x\n" + "".join(f"{cell},{n % 7}.5\n" for n, cell in enumerate(list(cells) * times))


def order_of(column):
    return list(column.cat.categories) if getattr(column.dtype, "ordered", False) else None


@pytest.mark.parametrize(
    "scale",
    [
        ["1 poor", "2 fair", "3 good", "4 excellent"],
        ["-1 against", "0 neutral", "1 for"],
        ["(8) well", "(9) better", "(10) best"],
        ["Low (1)", "Medium (2)", "High (3)"],
        ["1 - never", "2 - at times", "3 - always"],
    ],
)
def test_numbered_answers_keep_their_order_unless_they_are_called_categorical(read, scale):
    reading = read(column_of([*scale[::-1], ""]))
    assert order_of(reading.table["answer"]) == scale and "for a scale" in reading.notices[-1]
    assert reading.table["answer"].iloc[: len(scale)].tolist() == scale[::-1]
    assert order_of(read(column_of(scale), categorical="answer").table["answer"]) is None


def test_dont_know_is_never_the_top_of_a_scale(read):
    file = column_of(["1 poor", "2 fair", "3 good", "9 no idea"])
    assert order_of(read(file).table["answer"]) is None and "`missing`" in read(file).notices[-1]
    assert order_of(read(file, missing="9 no idea").table["answer"]) == ["1 poor", "2 fair", "3 good"]


@pytest.mark.parametrize("n_rows", [40, 2400])
@pytest.mark.parametrize("kind", ["dta", "sav", "parquet"])
def test_value_labels_keep_their_order(understand, tmp_path, kind, n_rows):
    path, codes = tmp_path / f"survey.{kind}", np.arange(n_rows)[::-1] % 4
    table = pd.DataFrame({"how": pd.Categorical.from_codes(codes, OFTEN, ordered=True), "x": codes / 8})
    if kind == "sav":
        labels = {"how": dict(enumerate(OFTEN))}
        pytest.importorskip("pyreadstat").write_sav(
            table.assign(how=codes), path, variable_value_labels=labels
        )
    elif kind == "dta":
        table.to_stata(path, write_index=False)
    else:
        table.to_parquet(path)
    column = understand(path).table["how"]
    assert order_of(column) == OFTEN and column.cat.codes.tolist() == codes.tolist()


@pytest.mark.parametrize("order", [[OFTEN, ["S", "M", "L"]], "never, rarely,often,always; S,M,L"])
def test_order_holds_for_every_column_on_a_scale_and_keeps_unused_steps(read, order):
    table = read(
        "a,b,size,town\n" + "Often,never,L,Ulm\nNever,always,S,Rom\n,rarely,S,Ulm\n" * 3, order=order
    ).table
    assert order_of(table["a"]) == ["Never", "rarely", "Often", "always"] and order_of(table["b"]) == OFTEN
    assert order_of(table["size"]) == ["S", "M", "L"] and order_of(table["town"]) is None


@pytest.mark.parametrize(
    ("order", "message"),
    [
        (OFTEN, "but for the value 'no idea'.*`missing`"),
        (["low", "high"], "no column of words is on the scale low, high"),
        (["never", "Never"], "each once"),
    ],
)
def test_an_order_that_does_not_fit_is_refused(read, order, message):
    with pytest.raises(ValueError, match=message):
        read(column_of([*OFTEN, "no idea"]), order=order)


@pytest.mark.parametrize(
    ("answers", "codes"),
    [
        (range(1, 6), [99]),
        (range(1, 6), [8, 9]),
        (range(11), [77, 88, 99]),
        ([0, 1], [9]),
        (range(18, 90, 3), [999]),
        (range(20_000, 90_000, 5_000), [-999]),
        (np.arange(-5, 30, 1.5), [-99.9]),
    ],
)
def test_a_far_code_stops_the_reading_until_it_is_called_missing_or_real(read, answers, codes):
    file = column_of([*answers, *codes])
    with pytest.raises(
        ValueError, match=f"'answer'.*add {','.join(map(str, codes))} to `missing`.*`numeric`"
    ):
        read(file)
    assert set(read(file, missing=codes).table["answer"].dropna()) == set(answers)
    assert set(read(file, numeric="answer").table["answer"]) == {*answers, *codes}


@pytest.mark.parametrize(
    "values",
    [
        [9, 29, 99],
        [0, 99],
        [-1, 1],
        [-1, 0, 1],
        [4, 5, 6, 8],
        range(100),
        range(-9, 10),
        [*range(18, 80), 99],
    ],
)
def test_real_values_that_look_like_codes_pass(read, values):
    assert set(read(column_of(values)).table["answer"]) == set(values)


def test_one_far_value_is_only_an_outlier(read):
    assert read(column_of([*range(1, 6)] * 4 + [99], times=1)).table["answer"].max() == 99


def test_skipped_questions_are_told_from_gaps_at_random():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.integers(5, size=(400, 12)).astype(float)).add_prefix("q")
    for share in 0.1, 0.5, 0.9:
        assert skip_rules(table.mask(rng.random(table.shape) < share)) == []
    table = table.mask(rng.random(table.shape) < 0.2)
    table.insert(3, "car", rng.choice(["yes", "no"], 400))
    table.loc[table.index[table["car"] == "no"][1:], ["q4", "q5"]] = np.nan  # one answered all the same
    assert skip_rules(table) == [SkipRule("car", "no", ["q4", "q5"])]
