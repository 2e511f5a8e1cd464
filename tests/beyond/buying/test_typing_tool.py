import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax

from afa_lib import TypingTool
from afa_lib.beyond.buying.typing_questions import points_of
from afa_lib.beyond.new_rows import NewRowsWarning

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


def with_gaps(table, share):
    return table.mask(np.random.default_rng(0).random(table.shape) < share)


def right(placed):
    return placed.segment[OTHERS] == TRUTH[OTHERS]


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


@pytest.mark.filterwarnings("ignore:None of the")
@pytest.mark.parametrize("gaps", [0, 0.6])
def test_segments_that_the_answers_say_nothing_about_get_no_confidence(gaps):
    placed = TypingTool(with_gaps(ANSWERS[:200], gaps), survey(200, seed=1)[1]).place(ANSWERS[200:400])
    assert placed.confidence.mean() < 0.42


def test_a_panel_with_gaps_places_nearly_as_well(tool):
    placed = TypingTool(with_gaps(ANSWERS[:PANEL], 0.3), TRUTH[:PANEL]).place(ANSWERS[PANEL:])
    assert right(placed).mean() > right(tool.place(ANSWERS)).mean() - 0.03
    assert placed.confidence.mean() == pytest.approx(right(placed).mean(), abs=0.06)


def test_skewed_numbers_place_nearly_as_well(tool):
    skewed = np.exp(1.2 * ANSWERS)
    with pytest.warns(NewRowsWarning, match="off its scale"):
        placed = TypingTool(skewed[:PANEL], TRUTH[:PANEL]).place(skewed[PANEL:])
    assert right(placed).mean() > right(tool.place(ANSWERS)).mean() - 0.03


def test_the_chances_are_the_rules_average_over_the_unknown_answers(tool):
    """Against draws from the model, weighted by how near they come to the one answer that is given."""
    rng = np.random.default_rng(0)
    prior = tool.prior
    segments = rng.choice(3, 200_000, p=softmax(prior.log_weights))
    draws = prior.means[segments] + rng.multivariate_normal(np.zeros(12), prior.covariance, len(segments))
    for answer in -1.5, 0.3, 2:
        near = abs(draws[:, 0] - (answer - ANSWERS.q0[:PANEL].mean()) / ANSWERS.q0[:PANEL].std()) < 0.1
        chances, _ = tool.chances(pd.DataFrame({"q0": [answer]}, columns=ANSWERS.columns))
        assert chances.to_numpy()[0] == pytest.approx(softmax(draws[near, 9:], axis=1).mean(axis=0), abs=0.04)


def test_new_people_with_the_panels_row_labels_do_not_get_its_segments():
    panel, kinds = survey(200)
    others, their_kinds = survey(200, seed=1)
    tool = TypingTool(panel.to_numpy(), kinds.tolist())
    assert (tool.place(others.to_numpy()).segment == their_kinds.to_numpy()).mean() > 0.7
    assert (tool.place(panel.to_numpy()).confidence == 1).all()


def test_a_column_in_another_unit_is_left_out(tool):
    people = ANSWERS[PANEL:]
    with pytest.warns(NewRowsWarning, match="'q0' looks nothing like"):
        placed = tool.place(people.assign(q0=100 * people.q0))
    pd.testing.assert_frame_equal(placed, tool.place(people.assign(q0=np.nan)))
    with pytest.warns(NewRowsWarning, match="'q1' is absent"):
        tool.place(people.rename(columns={"q1": "Q1"}))


def test_one_answer_off_its_scale_is_left_out(tool):
    people = ANSWERS[PANEL:].copy()
    people.iloc[0, 0] = 66
    with pytest.warns(NewRowsWarning, match="1 answer.* to 'q0' are off its scale"):
        placed = tool.place(people)
    pd.testing.assert_frame_equal(placed, tool.place(people.replace(66, np.nan)))


def in_shares(sizes, seed):
    answers, kinds = survey(3000, seed)
    rows = np.concatenate([kinds.index[kinds == name][:n] for name, n in zip(NAMES, sizes, strict=True)])
    return answers.loc[rows], kinds[rows]


@pytest.mark.parametrize("asked", [["q0"], ["q0", "q3", "q6"]])
def test_reversed_shares_are_found_among_the_rows_to_place(asked):
    """q0 says nothing on which of the other two segments has grown, so the test takes both in turn."""
    tool = TypingTool(*in_shares([700, 200, 100], seed=1))
    results = []
    for sizes in [50, 100, 350], [50, 350, 100]:
        people, kinds = in_shares(sizes, seed=2)
        people = people[asked].reindex(columns=people.columns)
        with pytest.warns(NewRowsWarning, match="has shifted"):
            placed = tool.place(people)
        unadjusted, _ = tool.prior.chances_and_weights(points_of(people.to_numpy(), tool.questions))
        right_alone = np.mean(tool.names[unadjusted.argmax(axis=1)] == kinds)
        results.append([(placed.segment == kinds).mean(), placed.confidence.mean(), right_alone])
    right_together, confidence, right_alone = np.mean(results, axis=0)
    assert right_together > right_alone + 0.1
    assert confidence == pytest.approx(right_together, abs=0.05)


def test_a_segment_that_gets_nobody_is_named(tool):
    with pytest.warns(NewRowsWarning, match="None of the 100 rows to place is put in 'Sleepers'"):
        tool.place(in_shares([50, 50, 0], seed=2)[0].assign(q6=-1, q7=-1, q8=-1))


@pytest.mark.parametrize(
    ("name", "n_rows"), [("unknown", 30), ("n/a", 30), ("Saver", 1), ("savers ", 9), ("X", 2)]
)
def test_a_name_that_looks_like_a_gap_or_a_slip_stops_until_it_is_said_to_be_meant(name, n_rows):
    given = TRUTH[:150].copy()
    given.iloc[5 : 5 + n_rows] = name
    with pytest.raises(ValueError, match=f"Is '{name}' a segment.*row r5.*real_segments"):
        TypingTool(ANSWERS[:150], given)
    assert TypingTool(ANSWERS[:150], given, real_segments=[name]).place().segment.tolist() == given.tolist()


@pytest.mark.parametrize("rounds", [0, 1.5])
def test_rounds_are_a_whole_number(tool, rounds):
    with pytest.raises(ValueError, match="rounds must be"):
        tool.buyer(rounds=rounds)


def test_the_buyer_shows_the_segments_and_leaves_out_what_tells_nothing():
    table = ANSWERS[:200].assign(empty=np.nan, same=1, shop="Online").reindex(ANSWERS.index[:230])
    tool = TypingTool(table, TRUTH[:200])
    buyer = tool.buyer(worth=1e9, rounds=1)
    assert set(pd.concat(lists_of(buyer)).column) == set(ANSWERS)
    assert buyer.labels_.equals(tool.place(buyer.table_).segment) and buyer.decisions_.equals(buyer.labels_)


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
