import numpy as np
import pandas as pd
import pytest

from afa_lib import TypingTool

NAMES = np.array(["Savers", "Spenders", "Sleepers"])
PANEL = 600


def survey(n_rows, seed=0):
    """Each of three traits shows in three noisy answers. The strongest trait names the segment."""
    rng = np.random.default_rng(seed)
    traits = rng.normal(size=(n_rows, 3))
    answers = np.repeat(traits, 3, axis=1) + 0.7 * rng.normal(size=(n_rows, 9))
    table = pd.DataFrame(answers).add_prefix("q").rename(index="r{}".format)
    return table, pd.Series(NAMES[traits.argmax(axis=1)], table.index)


ANSWERS, TRUTH = survey(PANEL + 400)
OTHERS = ANSWERS.index[PANEL:]


@pytest.fixture(scope="module")
def tool():
    table = ANSWERS[:PANEL].assign(kind=TRUTH).reindex(ANSWERS.index)
    return TypingTool(table, "kind", random_state=0)


def lists_of(buyer, batch_size=10_000):
    lists = []
    while len(wanted := buyer.ask(batch_size)):
        values = [ANSWERS.at[cell] for cell in zip(wanted.row, wanted.column, strict=True)]
        buyer.tell(wanted.assign(value=values))
        lists.append(wanted)
    return lists


def right(placed):
    return (placed.segment == TRUTH)[OTHERS]


def test_given_segments_are_kept_even_where_the_answers_contradict_them():
    given = TRUTH[:200].map({"Savers": 7, "Spenders": 3, "Sleepers": 5})
    given.iloc[:10] = 7
    placed = TypingTool(ANSWERS[:260], given.reindex(ANSWERS.index[:260]), random_state=0).place()
    assert placed.segment[:200].tolist() == given.tolist()
    assert (placed.confidence[:200] == 1).all() and (placed.confidence[200:] < 1).all()
    assert set(placed.segment[200:].map(str)) == {"3", "5", "7"}


def test_three_lists_share_the_budget_and_beat_one(tool):
    once, thrice = (tool.buyer(budget=1800, rounds=rounds) for rounds in (1, 3))
    assert len(lists_of(once)) == 1
    lists = lists_of(thrice)
    assert [wanted.cost.sum() for wanted in lists] == pytest.approx([600] * 3, abs=3)
    assert thrice.status_ == "All the rounds are used." and thrice.spent_ <= 1800
    assert lists[2].row.value_counts().max() >= 3 and lists[2].row.nunique() < 300
    assert set(pd.concat(lists).row) <= set(OTHERS)
    assert right(tool.place(thrice.table_)).mean() > right(tool.place(once.table_)).mean() > 0.6


def test_one_list_covers_every_trait_before_it_repeats_one(tool):
    wanted = tool.buyer(rounds=1).ask(1200)
    traits = wanted.column.str[1].astype(int) // 3
    assert len(wanted) == 1200 and (traits.groupby(wanted.row).nunique() == 3).all()


def test_a_list_is_the_same_in_a_later_run(tool):
    buyer = tool.buyer(costs=2, row_fee=1, budget=9000, rounds=3)  # for all rows, so that none tie
    first = buyer.ask(10_000)
    buyer.tell(first.assign(value=[ANSWERS.at[cell] for cell in zip(first.row, first.column, strict=True)]))
    later = TypingTool(buyer.table_, TRUTH[:PANEL], random_state=0)
    second = later.buyer(costs=2, row_fee=1, budget=9000 - buyer.spent_, rounds=2).ask(10_000)
    own = buyer.ask(10_000)
    assert sorted(zip(second.row, second.column, strict=True)) == sorted(
        zip(own.row, own.column, strict=True)
    )


def test_a_fee_for_each_row_with_free_answers_buys_whole_rows(tool):
    wanted = tool.buyer(costs=0, row_fee=5, budget=100, rounds=1).ask(10_000)
    assert wanted.cost.sum() == 100 and wanted.row.value_counts().min() >= 7


def test_a_tight_budget_goes_to_the_cheap_answers(tool):
    prices = dict(zip(ANSWERS, [1, 10, 10] * 3, strict=True))
    assert set(tool.buyer(costs=prices, budget=1200, rounds=1).ask(10_000).column) == {"q0", "q3", "q6"}


@pytest.mark.parametrize("options", [{"budget": 0}, {"budget": 800, "rounds": 1}, {"worth": 30}])
def test_confidence_is_the_share_that_is_right(tool, options):
    buyer = tool.buyer(**options)
    lists_of(buyer)
    placed = tool.place(buyer.table_)
    assert placed.confidence[OTHERS].mean() == pytest.approx(right(placed).mean(), abs=0.06)


def test_segments_that_the_answers_say_nothing_about_get_no_confidence():
    placed = TypingTool(ANSWERS[:400], survey(200, seed=1)[1], random_state=0).place()
    assert placed.confidence[200:].mean() < 0.42


def test_a_question_not_yet_asked_is_not_taken_for_one_that_a_segment_skips():
    table = ANSWERS.assign(skipped=np.where(TRUTH == "Savers", np.nan, ANSWERS.q8))
    table.loc[OTHERS, "skipped"] = np.nan
    placed = TypingTool(table, TRUTH[:PANEL], random_state=0).place()
    assert (placed.segment[OTHERS] == "Savers").mean() < 0.5
    assert right(placed).mean() > 0.7
    assert placed.confidence[OTHERS].mean() == pytest.approx(right(placed).mean(), abs=0.08)


@pytest.mark.parametrize(
    ("segments", "message"),
    [
        ("kind", "not a column"),
        (["a", "b"], "2 entries"),
        (TRUTH[:12], "Only 12 rows"),
        (TRUTH[TRUTH == "Savers"], "1 name"),
        (ANSWERS.q0, "1,000 name"),
        (TRUTH.rename(str.upper), "not a row"),
    ],
)
def test_unusable_segments_are_refused(segments, message):
    with pytest.raises(ValueError, match=message):
        TypingTool(ANSWERS, segments)
