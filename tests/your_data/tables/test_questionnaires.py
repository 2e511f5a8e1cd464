import numpy as np
import pandas as pd
import pytest

from afa_lib.your_data.tables.guess.skip_rules import SkipRule, skip_rules
from afa_lib.your_data.tables.options import ReadOptions
from afa_lib.your_data.tables.reading import read_file, read_new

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
        (range(1, 6), [-1]),
        (range(11), [-1]),
        ([1, 2, 4, 5], [-9, -1]),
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
        [-2, -1, 1, 2],
        [4, 5, 6, 8],
        range(100),
        range(-9, 10),
        [*range(18, 80), 99],
    ],
)
def test_real_values_that_look_like_codes_pass(read, values):
    assert set(read(column_of(values)).table["answer"]) == set(values)


def test_the_stop_names_every_column_with_a_code(read):
    answers = pd.DataFrame({f"q{j}": np.roll([1, 2, 3, 4, 5, -1, 3, 2], j) for j in range(12)})
    with pytest.raises(ValueError, match=", ".join(map(repr, answers))):
        read(answers.to_csv(index=False))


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


def spss_file(path, codes, labels, measure):
    table = pd.DataFrame({"answer": np.tile(codes, 4), "x": np.arange(4 * len(codes)) / 8})
    pytest.importorskip("pyreadstat").write_sav(
        table, path, variable_value_labels={"answer": labels}, variable_measure={"answer": measure}
    )
    return path


@pytest.mark.parametrize(("measure", "order"), [("nominal", None), ("ordinal", OFTEN)])
def test_what_an_spss_file_declares_is_believed_and_is_no_guess(understand, tmp_path, measure, order):
    reading = understand(spss_file(tmp_path / "a.sav", [0, 1, 2, 3], dict(enumerate(OFTEN)), measure))
    assert reading.table["answer"].tolist() == 4 * OFTEN
    assert order_of(reading.table["answer"]) == order and not reading.notices


@pytest.mark.parametrize("answers", [[1, 2, 3, 4, 5], [1, 1, 1, 3, 5, 5, 5]])
def test_an_spss_scale_with_labels_at_its_ends_is_its_numbers(understand, tmp_path, answers):
    path = spss_file(tmp_path / "a.sav", answers, {1: "not at all", 5: "fully"}, "ordinal")
    assert understand(path).table["answer"].tolist() == 4 * answers


def test_a_nominal_column_that_lacks_a_label_stays_categories(understand, tmp_path):
    path = spss_file(tmp_path / "a.sav", [1, 2, 3, 4], {1: "tea", 2: "milk", 3: "juice"}, "nominal")
    assert understand(path).table["answer"].tolist() == 4 * ["tea", "milk", "juice", "4"]


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["7", "8", "9", "10 - superb"], [7, 8, 9, 10]),
        (["1 poor", "2", "3", "4", "5 great"], [1, 2, 3, 4, 5]),
        (["1 - no", "2", "3 - yes", "3 – Yes"], [1, 2, 3, 3]),
        (["Never (0)", "1", "Always (2)"], [0, 1, 2]),
    ],
)
def test_answers_with_a_label_among_bare_numbers_are_numbers(read, cells, numbers):
    assert read(column_of(cells)).table["answer"].tolist() == 4 * numbers


def test_a_number_with_a_unit_is_no_label(read):
    with pytest.raises(ValueError, match="'5 kg' is not in the unit"):
        read(column_of(["1", "2", "3", "4", "5 kg"]))


def boxes(names, ticks, n_rows=12):
    cells = {
        name: [tick if row % step else "" for row in range(n_rows)]
        for name, tick, step in zip(names, ticks, [2, 3], strict=False)
    }
    return pd.DataFrame(
        {"id": [f"P{row}" for row in range(n_rows)]} | cells | {"age": np.arange(n_rows) % 5 + 20}
    )


@pytest.mark.parametrize(
    ("names", "ticks", "unticked"),
    [
        (["Hobby: chess"], ["chess"], "no"),
        (["member"], ["X"], "no"),
        (["Q3_1", "Q3_2"], ["chess", "rowing"], "no"),
        (["Q3_1", "Q3_2"], [1, 1], 0),
    ],
)
def test_a_blank_beside_ticks_is_no(read, names, ticks, unticked):
    written = boxes(names, ticks)
    reading = read(written.to_csv(index=False))
    for name in names:
        assert reading.table[name].tolist() == [cell or unticked for cell in written[name]]
    assert "tick boxes" in reading.notices[0]


@pytest.mark.parametrize(
    ("names", "ticks"), [(["plan"], ["gold"]), (["a", "b"], [3, 3]), (["a", "b"], ["no", "no"])]
)
def test_a_blank_beside_another_lone_value_is_a_gap(read, names, ticks):
    assert read(boxes(names, ticks).to_csv(index=False)).table[names[0]].isna().sum() == 6


def test_a_blank_box_is_a_gap_if_the_user_says_so_or_the_row_has_not_been_asked(read):
    content = boxes(["chess", "rowing"], ["x", "x"]).to_csv(index=False)
    assert read(content, categorical="chess").table["chess"].isna().sum() == 6
    table = read(content + "P12,,,\n").table
    assert table.loc["P12"].isna().all() and table.isna().sum().sum() == 3


def test_new_rows_have_the_first_tables_tick_boxes(tmp_path):
    boxes(["Q1", "Q2"], ["chess", "rowing"]).to_csv(tmp_path / "first.csv", index=False)
    (tmp_path / "new.csv").write_text("id,Q1,Q2,age\nN1,,,30\n")
    new = read_new(tmp_path / "new.csv", read_file(tmp_path / "first.csv", ReadOptions()), ReadOptions())
    assert new.table.loc["N1"].tolist() == ["no", "no", 30]


def test_a_mark_in_words_is_a_declined_answer_with_either_apostrophe(tmp_path):
    path = tmp_path / "survey.csv"
    path.write_text(
        "id,mood,pay\nP1,Don’t know,99\nP2,good,don't know\nP3,,n/a\nP4,good,5\n", encoding="utf-8"
    )
    reading = read_file(path, ReadOptions.parse({"missing": "don't know,99,n/a"}))
    assert reading.table.count().to_dict() == {"mood": 2, "pay": 1}
    assert reading.declined.stack().loc[lambda cells: cells].index.tolist() == [("P1", "mood"), ("P2", "pay")]


def test_guesses_name_the_alphabet_and_the_scale_and_quote_no_answer(tmp_path):
    path = tmp_path / "survey.csv"
    path.write_text(column_of(["1 mäßig", "2 schön", "3 größer"]), encoding="cp1252")
    guesses = " ".join(read_file(path, ReadOptions()).guesses)
    assert "1252" in guesses and "'answer' for a scale" in guesses and guesses.isascii()
