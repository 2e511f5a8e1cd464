"""The ledger's rule, without a model: the cells to buy are chosen by hand."""

import json
import os
import shutil
from collections import defaultdict
from copy import deepcopy

import numpy as np
import pytest

TABLE = "id,score,age\n" + "".join(f"r{n},,{20 + 3 * n}\n" for n in range(8))
CELLS = [("r0", "score"), ("r1", "score"), ("r2", "score")]


@pytest.fixture
def desk(new_desk):
    return new_desk(TABLE)


@pytest.fixture
def first(desk):
    return desk.lines_of(desk.run(wanted=CELLS, costs=2))


@pytest.fixture
def copy(desk):
    """Saves a copy of a list, in which a row has a value, or a value and a cost."""

    def save(lines, name=None, **by_row):
        lines = deepcopy(lines)
        for line in lines:
            typed = by_row.get(line["row"], "")
            line["value"], line["cost"] = typed if isinstance(typed, tuple) else (typed, line["cost"])
        return desk.save(lines, name=name)

    return save


def held(campaign):
    return {line.row: (line.value, line.cost) for line in campaign.account.answers}


def test_a_fresh_copy_of_the_old_list_undoes_no_corrected_cost(desk, first, copy):
    desk.run(copy(first, r0=5))
    assert "is now 30, in place of 2" in desk.run(copy(first, r0=(5, 30))).said
    fresh = copy(first, r0=5)
    os.utime(fresh, (2e9, 2e9))
    campaign = desk.run(fresh)
    assert held(campaign) == {"r0": (5, 30)} and "5 at 30 stands, not 5 at 2" in campaign.said


@pytest.mark.parametrize("typed", [("again: 5", 2), (5, "again: 2"), ("", "Again:2")])
def test_again_goes_back_to_a_cost_and_works_once(desk, first, copy, typed):
    desk.run(copy(first, r0=(5, 30)))
    back = copy(first, r0=typed)
    assert held(desk.run(back)) == {"r0": (5, 2)}
    desk.run(copy(first, r0=(5, 7)))
    assert held(desk.run(back)) == {"r0": (5, 7)}


@pytest.mark.parametrize("value", [6, ""])
def test_a_carried_over_line_is_answered_on_one_list_and_repriced_on_the_next(desk, first, copy, value):
    second = desk.lines_of(desk.run(copy(first, r0=5)))
    desk.run(copy(first, r0=5, r1=6))
    campaign = desk.run(copy(second, r1=(value, 9)))
    assert held(campaign)["r1"] == (6, 9) and "is now 9, in place of 2" in campaign.said


@pytest.mark.parametrize("wanted", [CELLS, [(f"r{n}", "score") for n in range(8)]])
def test_a_list_is_read_under_the_names_that_it_was_issued_with(desk, first, copy, wanted):
    filled = copy(first, r0=5, r1=6, r2=7)
    desk.run(filled)
    desk.use("id,score_2025,age,score\n" + "".join(f"r{n},,{20 + 3 * n},\n" for n in range(8)))
    second = desk.lines_of(desk.run(renamed="score=score_2025", wanted=wanted))
    again = desk.run(filled, renamed="score=score_2025")
    assert again.account.spent == 6 and again.table["score"].isna().all()
    table = desk.run(copy(second, r0=1)).table
    assert table.loc["r0", ["score_2025", "score"]].tolist() == [5, 1]


def test_two_lists_of_the_same_rows_under_a_name_that_is_used_anew_are_told_apart(desk, first, copy):
    desk.run(copy(first, r0=5, r1=6, r2=7))
    desk.use("id,score_2025,age,score\n" + "".join(f"r{n},,{20 + 3 * n},\n" for n in range(8)))
    second = desk.lines_of(desk.run(renamed="score=score_2025", wanted=CELLS))
    assert {line["column"] for line in second} == {"score (round 2)"}
    for edited in copy(first, r0=5, r1=6, r2=8), copy(first[:2], r0=5, r1=9):
        campaign = desk.run(edited)
        assert (campaign.account.spent, campaign.round, campaign.table["score"].count()) == (6, 2, 0)
    campaign = desk.run(copy(second, r0=5, r1=6, r2=7))  # the very values of the first copy
    assert campaign.table[["score_2025", "score"]][:3].to_numpy().tolist() == [[5, 5], [9, 6], [8, 7]]
    assert campaign.account.spent == 12


@pytest.mark.parametrize("names", ["abc", "cba"])
@pytest.mark.parametrize("value", [5, 8])
def test_buying_cancelling_and_buying_again_outlasts_a_lost_account(desk, first, copy, names, value):
    bought = copy(first, f"{names[0]}.csv", r0=5, r1=6, r2=7)
    cancelled = copy(first, f"{names[1]}.csv", r0="cancel", r1=6, r2=7)
    desk.run(bought)
    later = desk.lines_of(desk.run(cancelled, wanted=[("r0", "score"), ("r3", "score")]))
    lists = [bought, cancelled, copy(later, f"{names[2]}.csv", r0=value)]
    whole = desk.run(lists[2])
    assert held(whole) == {"r0": (value, 2), "r1": (6, 2), "r2": (7, 2)}
    (desk.home / "account.json").unlink()
    assert desk.run(*lists).account.ledger == whole.account.ledger
    shutil.rmtree(desk.home)
    with pytest.raises(ValueError, match=r"row r0.*two answers.*\.csv, line 2.*\.csv, line 2"):
        desk.run(*lists, costs=2)


def test_lists_that_are_passed_together_must_agree_on_a_cost(desk, first, copy):
    with pytest.raises(ValueError, match=r"two costs, 3 \(a.csv, line 2\) and 4 \(b.csv, line 2\)"):
        desk.run(copy(first, "a.csv", r0=(5, 3)), copy(first, "b.csv", r0=(5, 4)))
    assert held(desk.run(copy(first, r0=5), "a.csv")) == {"r0": (5, 3)}


def test_no_list_of_any_round_asks_for_what_another_name_has_paid_for(desk, copy):
    ours = {"campaign": "spring survey"}
    desk.run(copy(desk.lines_of(desk.run(wanted=CELLS, **ours)), r0=5), **ours)
    stop = r'1 cells that the campaign \'spring survey\' has paid for.*"spring survey"'
    with pytest.raises(ValueError, match=stop):
        desk.run(wanted=CELLS, campaign="spring-survey")
    unpaid = desk.lines_of(desk.run(wanted=[("r7", "score")], campaign="spring-survey"))
    with pytest.raises(ValueError, match=stop):
        desk.run(copy(unpaid, r7=1), wanted=CELLS, campaign="spring-survey")


def test_an_answer_that_slipped_into_the_cost_is_named_and_never_becomes_a_later_answers_cost(
    desk, first, copy
):
    slipped = copy(first, r0=("", 452), r1=6)
    campaign = desk.run(slipped)
    assert "line 2 has no value, but the cost 452 in place of 2" in campaign.said
    desk.run(copy(desk.lines_of(campaign), r0=45))
    assert held(desk.run(slipped)) == {"r0": (45, 2), "r1": (6, 2)}


@pytest.mark.parametrize("in_place", [True, False])
def test_passing_a_blank_list_points_to_the_filled_one(desk, first, copy, in_place):
    second = desk.lines_of(desk.run(copy(first, r0=5)))
    third = desk.run(copy(first, r0=5, r1=6))
    filled = copy(second, (desk.home if in_place else desk.folder) / "shopping_list_2.csv", r2=7)
    campaign = desk.run(third.list)
    assert f"shopping_list_2.csv, in the folder {filled.parent.name}, holds answers" in campaign.said
    assert (campaign.round, campaign.lines) == (3, third.lines)
    assert "holds answers" not in desk.run(filled).said


@pytest.mark.parametrize("typed", [50, (5, 3), "cancel", "unavailable"])
def test_a_correction_ends_no_round_and_keeps_the_list(desk, first, copy, typed):
    before = desk.run(copy(first, r0=5), wanted=[("r5", "score")])
    after = desk.run(copy(first, r0=typed))
    assert held(after) != held(before) and (after.round, after.lines) == (2, before.lines)


def test_a_list_is_planned_anew_after_a_new_price_budget_or_row(desk):
    def stands(**given):
        return len(desk.run(**given).lines) == len(CELLS)

    def price(amount):
        (desk.folder / "prices.csv").write_text(f"score,{amount}\nage,1\n")

    price(2)
    desk.run(wanted=CELLS, costs="prices.csv")
    assert stands(costs="prices.csv")
    assert not stands(budget=50)
    desk.run(wanted=CELLS)
    price(3)
    assert not stands(costs="prices.csv")
    desk.run(wanted=CELLS)
    desk.use(TABLE + "r8,,50\n")
    assert not stands()


def test_a_remembered_file_of_prices_is_read_again_once_it_is_edited(desk, copy):
    (desk.folder / "prices.csv").write_text("score,2\nage,1\n")
    first = desk.lines_of(desk.run(wanted=CELLS, costs="prices.csv"))
    (desk.folder / "prices.csv").write_text("score,3\nage,1\n")
    campaign = desk.run(copy(first, r0=5))
    assert campaign.account.spent == 2 and [line.cost for line in campaign.lines] == [3, 3]


def test_the_price_of_all_other_columns_holds_for_one_that_is_added_later(desk):
    desk.run(wanted=CELLS, costs="score=2,*=7")
    desk.use("id,score,age,size\n" + "".join(f"r{n},,{20 + 3 * n},\n" for n in range(8)))
    assert desk.run().prices.loc["r0", ["score", "size"]].tolist() == [2, 7]


@pytest.mark.parametrize("price", [2, 3, 12.4])
def test_a_typed_cost_that_became_a_date_is_never_taken_for_the_listed_one(desk, copy, price):
    first = desk.lines_of(desk.run(wanted=CELLS, costs=price))
    with pytest.raises(ValueError, match=r"line 2.*the date '03\. Mai' of a cost"):
        desk.run(copy(first, r0=(5, "03. Mai")))


def test_a_named_campaigns_next_round_needs_only_the_table_and_the_answers(desk, copy):
    filled = copy(desk.lines_of(desk.run(wanted=CELLS, campaign="spring", costs=2)), r0=5)
    campaign = desk.run(filled)
    assert (campaign.account.campaign, campaign.account.spent) == ("spring", 2)
    desk.run(wanted=[("r7", "score")], campaign="autumn")
    with pytest.raises(ValueError, match=r"campaigns 'spring', 'autumn'\. Say in `campaign`"):
        desk.run(filled)


def test_a_remembered_file_that_is_gone_is_named_with_its_setting(desk):
    (desk.folder / "next.csv").write_text(TABLE)
    desk.run(wanted=CELLS, new="next.csv")
    (desk.folder / "next.csv").unlink()
    with pytest.raises(ValueError, match=r'no such file.*\nThe campaign remembers `new` next.csv.*"reset"'):
        desk.run()
    assert desk.run(new="reset").settings.new is None


def test_an_empty_record_of_the_results_is_named_and_its_advice_works(desk, first, copy):
    filled = copy(first, r0=5)
    (desk.home / ".published.json").write_text("")
    with pytest.raises(ValueError, match=r"\.published\.json is damaged.*Delete it"):
        desk.run(filled)
    (desk.home / ".published.json").unlink()
    assert desk.run(filled).account.spent == 2


def test_a_star_counts_in_a_price_file_that_is_laid_out_across(new_desk):
    desk = new_desk("id,x,y,z\na,,,1\nb,1,2,\n")
    (desk.folder / "prices.csv").write_text("x,*\n5,2\n")
    assert desk.run(costs="prices.csv").prices.iloc[0, :2].tolist() == [5, 2]


def test_a_question_that_got_a_word_for_no_answer_is_not_asked_again_unless_priced_by_name(
    new_desk,
):
    desk = new_desk("id,pay,age\na,Don't know,1\nb,-99,2\nc,,3\nd,7,4\ne,,5\n")
    campaign = desk.run(wanted=[("c", "pay"), ("e", "pay")], missing="Don't know,-99")
    assert campaign.on_offer["pay"].tolist()[:3] == [np.inf, 1, 1] and "asked already" in campaign.said
    campaign = desk.run(desk.save(desk.lines_of(campaign), {"c pay": "don't know", "e pay": "-99"}))
    assert [line.row for line in campaign.lines] == ["e"] and campaign.account.spent == 0
    assert desk.run(costs="pay=3,*=1").on_offer.at["a", "pay"] == 3


def test_answers_outlast_a_new_reading_of_tick_boxes_and_of_a_scale(new_desk):
    """An earlier release took the blank boxes for gaps, and the scale for words."""
    steps = ["1 poor", "2", "3", "4", "5 great"] * 4
    rows = [f"r{n},{step},{'Email' * (n % 2)},{'Phone' * (n % 3 > 0)}" for n, step in enumerate(steps)]
    desk = new_desk("\n".join(["id,rating,Email,Phone", *rows, "last,,Email,"]))
    assert desk.run(wanted=[("last", "rating")]).table["Email"].notna().all()
    stored = json.loads((desk.home / "account.json").read_text())
    stored["table"]["columns"]["rating"] = [*steps, None]
    stored["table"]["columns"]["Email"][0] = None
    stored["ledger"] = [["last", "rating", 1, 0, 1, "5 great", ""], ["r0", "Email", 1, 0, 1, "Email", ""]]
    (desk.home / "account.json").write_text(json.dumps(stored))
    campaign = desk.run(desk.save([{"row": "last", "column": "rating", "value": "5 great"}]))
    assert (campaign.table.at["last", "rating"], campaign.table.at["r0", "Email"]) == (5, "Email")
    assert campaign.table["Email"].notna().all() and not campaign.remarks


class Clerk:
    """The rule, kept by hand. It is told which list a copy is of, and reads no file."""

    def __init__(self):
        self.holds = {}  # row: value, cost, round
        self.has_held = {}  # by list and row, since that list was issued
        self.round = 1

    def issue(self):
        self.has_held[self.round] = defaultdict(set)

    def is_paid(self, row):
        return row in self.holds and self.holds[row][0] not in ("", "cancel", "unavailable")

    def book(self, number, lines):
        is_new_round = False
        for line in lines:
            row, typed, cost = line["row"], line["value"], ("cost", line["cost"])
            value = typed.removeprefix("again: ")
            known = self.has_held[number][row]
            goes_back = typed != value and typed not in known
            was_paid = self.is_paid(row)
            old = self.holds.get(row, ["", "2", number])
            new = list(old)
            if value and (goes_back or value not in known):
                new = [value, *old[1:]] if was_paid else [value, line["cost"], number]
            if goes_back or (line["cost"] != "2" and cost not in known):
                new[1] = line["cost"]
            self.holds[row] = new
            is_answered = new[0] not in ("", "cancel") and old[0] in ("", "cancel")
            is_new_round |= is_answered or (self.is_paid(row) and not was_paid)
            if new != old or goes_back:
                for since in self.has_held.values():
                    since[row] |= {typed, new[0], ("cost", new[1])}
        self.round += is_new_round

    def accounts(self):
        paid = {row: self.holds[row] for row in self.holds if self.is_paid(row)}
        spent = sum(float(cost) + 0.5 for _, cost, _ in paid.values())
        return {row: (float(value), float(cost)) for row, (value, cost, _) in paid.items()}, spent, self.round


def accounts_of(campaign):
    paid = {line.row: (line.value, line.cost) for line in campaign.account.bought}
    return paid, campaign.account.spent, campaign.round


@pytest.mark.parametrize("seed", range(4))
def test_random_sequences_agree_with_a_ledger_kept_by_hand(new_desk, seed):
    """Lists are filled, corrected and passed again under any name and time, and the account gets lost."""
    rng = np.random.default_rng(seed)
    desk = new_desk("id,score,age\n" + "".join(f"r{n},,{n}\n" for n in range(40)))
    unlisted = [(f"r{n}", "score") for n in range(40)]
    campaign = desk.run(wanted=[unlisted.pop() for _ in range(3)], costs=2, row_fee=0.5, budget=1000)
    clerk = Clerk()
    lists = {1: desk.lines_of(campaign)}
    clerk.issue()
    passed = []
    for step in range(12):
        if passed and rng.random() < 0.25:
            number, lines = passed[rng.integers(len(passed))]
        else:
            number = int(rng.choice(list(lists)))
            line = lists[number][rng.integers(len(lists[number]))]
            line["value"] = rng.choice(["5", "6", "7", "", "cancel", "unavailable", "again: 5"]).item()
            line["cost"] = rng.choice(["2", "2", "3", "30"]).item()
            lines = deepcopy(lists[number])
            passed.append((number, lines))
        path = desk.save([*rng.permutation(lines)], name=f"shopping_list_{rng.integers(9)} ({step}).csv")
        os.utime(path, (rng.integers(2**30),) * 2)
        if rng.random() < 0.2:
            (desk.home / "account.json").unlink()
        clerk.book(number, lines)
        wanted = []
        if clerk.round not in lists:  # a fresh cell, and those that were cancelled and are on no list
            cancelled = {row for row, (value, _, _) in clerk.holds.items() if value == "cancel"}
            cancelled -= {line.row for line in campaign.lines}
            wanted = [unlisted.pop(), *((row, "score") for row in sorted(cancelled))]
        campaign = desk.run(path, wanted=wanted)
        assert accounts_of(campaign) == clerk.accounts(), step
        if wanted:
            lists[clerk.round] = desk.lines_of(campaign)
            clerk.issue()
    for _, lines in passed:
        assert accounts_of(desk.run(desk.save(lines))) == clerk.accounts()
