"""The account and its lists, without a model: the cells to buy are chosen by hand."""

import csv
import json
import multiprocessing
import os
import re
import shutil
import signal
import subprocess
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

from afa_lib import Acquisition, read_table
from afa_lib.your_data.campaign.account import Line, total
from afa_lib.your_data.campaign.stored import load_account, save_account

STORED = Path(__file__).parent / "stored"
TABLE = """id,income,plan,zip,share
007,,gold,01067,10%
012,1234.5,,01067,
020,,=basic,,30%
031,880,gold,80331,25%
044,,,80331,
"""
TERMS = {"costs": "income=1.125,plan=1,zip=2,share=0.5", "row_fee": 10, "budget": 500}
WANTED = [("007", "income"), ("044", "plan"), ("020", "zip"), ("044", "income"), ("012", "share")]
ANSWERS = {"007 income": "1.234", "044 income": "950.5", "020 zip": "01067", "012 share": "unavailable"}
SPENT = 1.125 + 1.125 + 2 + 3 * 10


def lines_of(campaign):
    return list(csv.DictReader(campaign.list.read_text("utf-8-sig").splitlines()))


@pytest.fixture
def desk(new_desk):
    return new_desk(TABLE)


@pytest.fixture
def lines(desk):
    return lines_of(desk.run(wanted=WANTED, **TERMS))


def check(campaign):
    expected = campaign.original.copy()
    expected.loc[["007", "044"], "income"] = [1.234, 950.5]
    expected.loc["020", "zip"] = "01067"
    pd.testing.assert_frame_equal(campaign.table, expected)
    assert (campaign.account.spent, campaign.round) == (SPENT, 2)


def test_a_list_is_a_plain_form_of_open_lines_grouped_by_row(desk, lines):
    assert [line["row"] for line in lines] == ["007", "044", "044", "020", "012"]
    second = lines_of(desk.run(desk.save(lines, ANSWERS), row_fee=0))
    assert second == [{"row": "044", "column": "plan", "value": "", "cost": "1"}]


def test_a_half_filled_list_pays_for_its_answers_only_and_once(desk, lines):
    path = desk.save(lines, ANSWERS)
    for lists in [path], [path, path], [desk.save(lines + lines)], []:
        check(desk.run(*lists))


def test_it_survives_sorting_another_locale_and_lost_zeros(desk, lines):
    desk.save(lines, ANSWERS)
    for line in lines:
        line.update({name: line[name].lstrip("0") for name in ("row", "value")}, note="Müller rief an")
        line.update({name: line[name].replace(".", ",") for name in ("cost", "value")})
    check(desk.run(desk.save(lines[::-1], separator=";", encoding="cp1252")))


def test_it_survives_a_workbook_with_a_total_and_the_header_sorted_down(desk, lines):
    desk.save(lines, ANSWERS)
    rows = [[float(c) if c.replace(".", "").isdigit() else c for c in line.values()] for line in lines]
    book = openpyxl.Workbook()
    for row in [*rows[:2], list(lines[0]), *rows[2:], ["Total", None, None, 5.75]]:
        book.active.append(row)
    book.save(desk.folder / "list.xlsx")
    check(desk.run(desk.folder / "list.xlsx"))


def test_a_later_round_keeps_the_prices_and_says_what_is_given_anew(desk):
    first = desk.run(wanted=[("007", "income")], costs="income=50,share=inf,*=1", budget=130, missing="880")
    second = desk.run(desk.save(lines_of(first), {"007 income": "5"}))
    assert second.prices.loc["044"].tolist() == [50, 1, 1, np.inf]
    assert second.plan().budget == 80 and np.isnan(second.table.loc["031", "income"])
    assert second.chosen == {"costs": "income=50,share=inf,*=1", "budget": 130, "missing": "880"}
    third = desk.run(budget=200, missing="reset")
    assert third.plan().budget == 150 and third.table.loc["031", "income"] == 880
    assert "`budget` is now 200, in place of 130" in third.said and "`missing` is now empty" in third.said


def test_prices_for_each_cell_outlive_their_file(desk):
    (desk.folder / "prices.csv").write_text(
        "id,income,plan,zip,share\n007,3,,,\n012,,1,,inf\n020,4,,1,\n044,5,1,,1\n"
    )
    first = desk.run(wanted=WANTED[:1], costs=str(desk.folder / "prices.csv"))
    (desk.folder / "prices.csv").unlink()
    pd.testing.assert_frame_equal(desk.run().prices, first.prices)
    assert first.prices["income"].tolist() == [3, np.inf, 4, np.inf, 5]


def test_a_negative_price_in_a_file_is_refused(desk):
    (desk.folder / "prices.csv").write_text("column,price\nincome,-3\n*,1\n")
    with pytest.raises(ValueError, match="'income'"):
        desk.run(costs="prices.csv")


def test_pricing_only_some_columns_gives_the_hint(desk):
    with pytest.raises(ValueError, match=r"columns 'plan', 'zip', 'share'\. Add \*=1"):
        desk.run(costs="income=5")


def test_an_old_list_in_a_later_round_forgets_nothing_and_adds_late_answers(desk, lines):
    old = desk.save(lines, ANSWERS)
    second = lines_of(desk.run(old, wanted=[("020", "income")]))
    desk.run(desk.save(second, {"020 income": "12"}))
    again = desk.run(old)
    assert (again.account.spent, again.round, again.table.loc["020", "income"]) == (SPENT + 11.125, 3, 12)
    assert (
        desk.run(desk.save(lines, {"044 plan": "gold"})).account.spent == SPENT + 11.125 + 1
    )  # no second fee


def test_a_copied_line_is_booked_to_the_row_that_it_names(new_desk):
    desk = new_desk("name,x,y\nИванов,,1\nПетров,,2\nСидоров,3,4\n")
    lines = lines_of(desk.run(wanted=[("Иванов", "x")]))
    campaign = desk.run(desk.save([*lines, lines[0] | {"row": "Петров", "value": "7"}]))
    assert campaign.table["x"].dropna().to_dict() == {"Петров": 7, "Сидоров": 3}
    with pytest.raises(ValueError, match="no row 'Петрова'"):
        desk.run(desk.save([*lines, lines[0] | {"row": "Петрова", "value": "7"}]))


@pytest.mark.parametrize(("price", "garbled"), [(12.3, "12. Mrz"), (12.3, "12.03.2026"), (1.125, "1125")])
def test_a_garbled_price_is_restored_but_one_typed_over_counts(desk, price, garbled):
    lines = lines_of(desk.run(wanted=WANTED[:1], costs=price))
    assert desk.run(desk.save([lines[0] | {"cost": garbled, "value": "5"}])).account.spent == price
    assert desk.run(desk.save([lines[0] | {"cost": "3.5", "value": "5"}])).account.spent == 3.5


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("row,column,value,cost;\n007,income,,1;45\n044,plan,,1;\n", "one column"),
        ('"row,column,value,cost";\n"007,income,,1";45\n', "one column"),
        ("row,column,value,cost\n007,income,52,500,1\n", "line 2: it has a cell too many"),
        ("row,column,value,cost,note\n007,income,52,500,1,\n", "line 2: it has a cell too many"),
        ("row,column,value,cost\n007,income,,1,45\n", "'45' stands in a column without a name"),
    ],
)
def test_an_answer_beside_the_list_is_never_dropped(desk, lines, text, message):
    (desk.folder / "beside.csv").write_text(text)
    with pytest.raises(ValueError, match=message):
        desk.run(desk.folder / "beside.csv")


@pytest.fixture
def workbook(desk):
    table = pd.read_csv(desk.table, dtype={"id": str, "zip": str}).replace({"=basic": "1-2"})
    desk.table = desk.folder / "table.xlsx"
    table.to_excel(desk.table, index=False)
    return desk.run(wanted=WANTED, costs=12.3).list


def test_a_workbooks_list_is_typed_and_holds_no_value(desk, workbook):
    book = openpyxl.load_workbook(workbook)
    assert workbook.name == "shopping_list_1.xlsx"
    assert [cell.value for cell in book.active[2]] == ["007", "income", None, 12.3]
    assert book.sheetnames == ["shopping list"]
    assert book.active["C3"].number_format == book.active["C5"].number_format == "@"
    with zipfile.ZipFile(workbook) as parts:
        assert not any(word in parts.read(name) for name in parts.namelist() for word in (b"gold", b"80331"))
    assert desk.run(wanted=WANTED).list == workbook


@pytest.mark.skipif(not shutil.which("soffice"), reason="needs LibreOffice")
@pytest.mark.parametrize("kind", ["xlsx", "csv:Text - txt - csv (StarCalc):59,34,76"])
def test_a_workbooks_list_survives_libreoffice_with_decimal_commas(desk, workbook, kind):
    book = openpyxl.load_workbook(workbook)
    book.active["C2"], book.active["C3"], book.active["C5"] = 12.3, "1-2", "01067"
    book.save(workbook)
    profile = desk.folder / "office"
    (profile / "user").mkdir(parents=True)
    (profile / "user/registrymodifications.xcu").write_text(
        '<oor:items xmlns:oor="http://openoffice.org/2001/registry">'
        '<item oor:path="/org.openoffice.Setup/L10N">'
        '<prop oor:name="ooSetupSystemLocale"><value>de-DE</value></prop></item></oor:items>'
    )
    options = [f"-env:UserInstallation={profile.as_uri()}", "--headless", "--convert-to", kind]
    subprocess.run(
        ["soffice", *options, "--outdir", desk.folder / "back", workbook], check=True, capture_output=True
    )
    [back] = (desk.folder / "back").iterdir()
    assert kind == "xlsx" or "12,3;12,3" in back.read_text()
    campaign = desk.run(back)
    assert {line.address: line.value for line in campaign.account.answers} == {
        ("007", "income"): 12.3,
        ("044", "plan"): "1-2",
        ("020", "zip"): "01067",
    }
    assert campaign.account.spent == 36.9


def code_in_refusal(desk, *lists, message=""):
    with pytest.raises(ValueError, match=f"(?s){message}.*`campaign`.*`accept_table`") as refusal:
        desk.run(*lists)
    return re.search('`accept_table` to "(.*?)"', str(refusal.value))[1]


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def prospects(seed, n=60):
    """Serial identifiers, an empty column, a constant one and two that are known."""
    table = pd.DataFrame(np.random.default_rng(seed).integers(99, size=(n, 2)), columns=["age", "visits"])
    return table.assign(id=range(1, n + 1), income=None, country="DE").set_index("id")


def buy_incomes(desk, rows=range(1, 61)):
    lines = lines_of(desk.run(wanted=[(row, "income") for row in rows]))
    return desk.run(desk.save(lines, {f"{row} income": str(1000 + row) for row in rows}))


def test_a_second_table_gets_its_own_folder_and_not_the_first_ones_list(desk, lines):
    filled, before = desk.save(lines, ANSWERS), files_in(desk.home)
    desk.use(TABLE.replace("gold", "tin"), "other.csv")
    with pytest.raises(ValueError, match="a list of the campaign 'table'"):
        desk.run(filled)
    second = desk.run(wanted=WANTED[:2])
    assert second.folder.name == "campaign-other" and second.settings.budget == 100
    assert files_in(desk.home) == before
    with pytest.raises(ValueError, match="a list of the campaign 'table'"):
        desk.run(filled)
    assert desk.run(desk.save(lines_of(second), {"007 income": "3"})).account.spent == 1
    desk.use(TABLE, "renamed.csv")
    check(desk.run(filled, campaign="Table"))


@pytest.mark.parametrize("name", ["campaign_backup", "campaign-backup", "campaign - Copy"])
def test_a_copy_of_the_folder_is_never_booked_into(desk, lines, name):
    backup = Path(shutil.copytree(desk.home, desk.home.with_name(name)))
    filled = desk.save(lines, ANSWERS, name=backup / "shopping_list_1.csv")
    before = files_in(backup)
    assert desk.run(filled).folder == desk.home and files_in(backup) == before
    shutil.rmtree(backup)
    check(desk.run())


def test_next_months_rows_never_get_this_months_answers(new_desk):
    desk = new_desk(prospects(1).to_csv())
    buy_incomes(desk)
    desk.use(prospects(2).to_csv())
    code_in_refusal(desk, message=r"row 1 had \d+ for")
    desk.use(prospects(2).to_csv(), "february.csv")
    with pytest.raises(ValueError, match=r'paid for, such as row 5, .*"table".*"february"'):
        desk.run(wanted=[(5, "income")])
    assert not desk.home.with_name("campaign-february").exists()
    february = desk.run(wanted=[(5, "income")], campaign="february")
    assert february.table["income"].isna().all() and february.account.spent == 0
    assert desk.run(wanted=[(6, "income")]).folder == february.folder


def test_an_unrelated_table_that_shares_an_empty_and_a_constant_column_takes_nothing_over(new_desk):
    desk = new_desk(prospects(1).to_csv())
    buy_incomes(desk)
    desk.use(
        prospects(2).rename(columns={"age": "staff", "visits": "sites"}).assign(size=None).to_csv(),
        "firms.csv",
    )
    firms = desk.run(wanted=[(1, "size")])
    assert firms.folder.name == "campaign-firms" and firms.table["income"].isna().all()


@pytest.mark.parametrize("deleted", [1, 39, 59, 60])
def test_renumbered_rows_stop_the_run(new_desk, deleted):
    desk = new_desk(prospects(1).to_csv())
    buy_incomes(desk)
    before = files_in(desk.home)
    desk.use(prospects(1).drop(deleted).set_axis(range(1, 60)).rename_axis("id").to_csv())
    code_in_refusal(desk, message=f"row {deleted}")
    assert files_in(desk.home) == before


def test_identifiers_that_lost_their_zeros_stop_the_run(new_desk):
    table = prospects(1, 150)
    desk = new_desk(table.rename(index="{:03d}".format).to_csv())
    lines = lines_of(desk.run(wanted=[("007", "income"), ("120", "income")]))
    desk.use(table.to_csv())
    filled = desk.save(lines, {"007 income": "1", "120 income": "2"})
    code_in_refusal(desk, filled, message="no longer have their cell, such as row 007")


def test_tables_of_rare_flags_are_told_apart(new_desk):
    def flags(seed):
        table = pd.DataFrame(np.random.default_rng(seed).random((300, 5)) < 0.03).astype(int).add_prefix("x")
        return table.assign(y=None).rename_axis("id").to_csv()

    desk = new_desk(flags(0))
    desk.run(wanted=[(1, "y")])
    desk.use(flags(1))
    code_in_refusal(desk)


def test_a_corrected_cell_goes_on_and_a_change_of_unit_must_be_accepted_once(desk, lines):
    desk.run(desk.save(lines, ANSWERS))
    desk.use(TABLE.replace("880", "890"))
    check(desk.run())
    desk.use(TABLE.replace("1234.5", "1.2345").replace("880", "0.89"))
    code = code_in_refusal(desk, message="row 012 had 1234.5 for 'income', and now has 1.2345")
    check(desk.run(accept_table=code))
    check(desk.run())
    desk.use(TABLE)
    with pytest.raises(ValueError, match="not as the campaign 'table' remembers it"):
        desk.run(accept_table=code)


@pytest.mark.parametrize("name", ["Income", "Einkommen"])
def test_a_renamed_column_stops_the_run_and_then_keeps_its_answers_prices_and_old_lists(desk, lines, name):
    desk.run(desk.save(lines, {"007 income": "1.5"}))
    desk.use(TABLE.replace("income", name))
    code_in_refusal(desk, message="lacks the column 'income'.*`renamed`")
    assert desk.run(renamed=f"income={name}").table.at["007", name] == 1.5
    campaign = desk.run(desk.save(lines, {"044 income": "9"}), renamed=f"income={name}")
    assert campaign.table[name].dropna().to_dict() == {"007": 1.5, "012": 1234.5, "031": 880, "044": 9}
    assert campaign.account.spent == 22.25 and campaign.prices.at["020", name] == 1.125
    assert name not in [line.column for line in campaign.lines]


def test_every_setting_holds_from_the_first_list_on_and_none_without_a_list(desk):
    assert not desk.run(ignore="zip", n_clusters=7).has_started and not (desk.home / "account.json").exists()
    assert desk.run(wanted=WANTED[:1], ignore="share").settings.n_clusters == 0
    assert list(desk.run().table) == ["income", "plan", "zip"]
    assert "share" in desk.run(ignore="reset").table


def test_an_answer_on_the_wrong_line_is_named_and_cancelled(desk, lines):
    wrong = desk.save(lines, {"044 income": "950"})
    desk.run(wrong)
    moved = desk.run(desk.save(lines, {"044 income": "", "007 income": "950"}))
    assert "line 4 is blank, but 950 is booked for row 044, column 'income'" in moved.said
    mended = desk.run(desk.save(lines, {"044 income": "Cancel"}))
    assert "from 950 at 1.125 (fee 10) to (cancelled)" in mended.said
    for campaign in mended, desk.run(wrong):
        assert campaign.account.spent == 11.125 and np.isnan(campaign.table.at["044", "income"])
    assert desk.run(desk.save(lines, {"044 income": "7"})).account.spent == 22.25


def test_the_case_of_a_short_code_can_be_corrected(new_desk):
    desk = new_desk("id,gene,type,x\np,,AA,1\nq,,,2\nr,,AA,3\n")
    lines = lines_of(desk.run(wanted=[("p", "gene"), ("q", "type")]))
    desk.run(desk.save(lines, {"p gene": "AA", "q type": "AA"}))
    table = desk.run(desk.save(lines, {"p gene": "aa", "q type": "new: aa"})).table
    assert table.at["p", "gene"] == table.at["q", "type"] == "aa"


def test_an_older_copy_of_the_same_name_changes_nothing(desk, lines):
    for typed in "5200", "520", "5200":
        campaign = desk.run(desk.save(lines, {"007 income": typed}, name="shopping_list_1.csv"))
    assert campaign.table.at["007", "income"] == 520 and "stands, not 5200" in campaign.said
    assert not re.search("520|007", " ".join(campaign.notices))


def test_two_files_that_could_be_the_one_named_are_refused(desk, lines):
    uploaded = desk.save(lines, ANSWERS, name="shopping_list_1.csv")
    check(desk.run("shopping_list_1.csv"))  # the blank one in the campaign's folder is no rival
    in_place = desk.save(lines, {"007 income": "7"}, name=desk.home / "shopping_list_1.csv")
    with pytest.raises(ValueError, match=re.escape(f"could be {uploaded} or {in_place}")):
        desk.run("shopping_list_1.csv")


def test_an_unrelated_table_under_the_campaigns_name_takes_nothing_over(new_desk):
    desk = new_desk(prospects(1).to_csv())
    buy_incomes(desk)
    desk.use(prospects(2).rename(columns={"age": "staff", "visits": "sites"}).to_csv())
    code_in_refusal(desk, message="columns 'age', 'visits'.*`renamed`")


def test_a_row_that_slipped_is_no_corrected_cell(new_desk):
    table = prospects(1).drop(columns="visits")
    desk = new_desk(table.to_csv())
    buy_incomes(desk, [59])
    desk.use(table.drop(59).set_axis(range(1, 60)).rename_axis("id").to_csv())
    code_in_refusal(desk, message="row 59 had")


def test_last_months_filled_list_is_refused_though_this_months_has_the_same_lines(new_desk):
    desk, wanted = new_desk(prospects(1).to_csv()), [(1, "income"), (2, "income")]
    desk.save(lines_of(desk.run(wanted=wanted)), {"1 income": "5"}, name="shopping_list_1.csv")
    desk.run("shopping_list_1.csv")
    desk.use(prospects(2).to_csv(), "february.csv")
    lines = lines_of(desk.run(wanted=wanted, campaign="february"))
    with pytest.raises(ValueError, match="a list of the campaign 'table'"):
        desk.run("shopping_list_1.csv")
    desk.save(lines, {"1 income": "6"}, name="shopping_list_1.csv")
    assert desk.run("shopping_list_1.csv").table.at[1, "income"] == 6


def test_a_second_campaigns_name_may_come_in_another_case(desk, lines):
    desk.run(
        desk.save(lines_of(desk.run(wanted=WANTED, campaign="Two")), {"007 income": "5"}), campaign="Two"
    )
    assert desk.run(campaign="two").account.spent == 1


def test_a_cell_too_many_is_refused_after_a_spreadsheet_has_padded_the_header(desk, lines):
    (desk.folder / "padded.csv").write_text("row,column,value,cost,\n007,income,52,500,1\n044,plan,,1,\n")
    with pytest.raises(ValueError, match="line 2: it has a cell too many"):
        desk.run("padded.csv")


def test_a_cost_that_was_typed_over_is_reported_and_no_older_copy_undoes_it(desk, lines):
    suppliers = desk.save([lines[0] | {"value": "5"}])
    ours = desk.run(desk.save([lines[0] | {"value": "5", "cost": "3"}]))
    assert "is now 3 (fee 10), in place of 1.125" in ours.said
    assert desk.run(suppliers).account.spent == 13


def test_cancel_on_an_old_list_takes_no_later_answer_back(desk, lines):
    old = desk.save(lines, {"007 income": "cancel", "044 plan": "gold"})
    desk.run(desk.save(lines_of(desk.run(old)), {"007 income": "5"}))
    assert desk.run(old).table.at["007", "income"] == 5


@pytest.mark.parametrize("word", ["cancel", "unavailable"])
def test_an_answer_that_is_not_to_be_had_can_come_after_all(desk, lines, word):
    desk.run(desk.save(lines, {"007 income": word}))
    assert desk.run(desk.save(lines, {"007 income": "5"})).account.spent == 11.125


@pytest.mark.parametrize("word", ["n/a", "TBD", "-"])
def test_telling_a_buyer_no_answer_for_an_empty_column_is_free(word):
    buyer = Acquisition(pd.DataFrame({"x": np.arange(9.0), "y": np.nan}), 2, policy="random", random_state=0)
    buyer.tell(pd.DataFrame({"row": [0, 1], "column": "y", "value": [word, 4.5]}))
    assert buyer.spent_ == 1 and buyer.table_["y"].dropna().to_dict() == {1: 4.5}


def test_passing_a_list_again_with_other_costs_takes_linear_work(new_desk, monkeypatch):
    looks, address = [], Line.address.fget
    monkeypatch.setattr(Line, "address", property(lambda line: looks.append(1) or address(line)))
    work = []
    for n in 100, 400:
        desk = new_desk(prospects(1, n).to_csv())
        shutil.rmtree(desk.home, ignore_errors=True)
        lines = lines_of(desk.run(wanted=[(row, "income") for row in range(1, n + 1)]))
        desk.run(desk.save([line | {"value": "5"} for line in lines]))
        looks.clear()
        assert (
            desk.run(desk.save([line | {"value": "5", "cost": "2"} for line in lines])).account.spent == 2 * n
        )
        work.append(len(looks))
    assert work[1] < 4.5 * work[0]


@pytest.mark.parametrize("cell", ["044 plan", "044 income"])
@pytest.mark.parametrize(("word", "closed"), [("refused", True), ("TBD", False), ("n/a", False)])
def test_a_word_for_no_answer_is_free(desk, lines, cell, word, closed):
    campaign = desk.run(desk.save(lines, {cell: word}))
    assert campaign.account.spent == 0 and campaign.table.equals(campaign.original) and word in campaign.said
    assert (tuple(cell.split()) in [line.address for line in campaign.lines]) != closed


@pytest.mark.parametrize(("written", "value"), [("<0.5", 0.25), (">9000", 9000), ("<LOQ", 440)])
def test_an_answer_beyond_a_limit_is_read_as_in_a_table(desk, lines, written, value):
    assert desk.run(desk.save(lines, {"007 income": written})).table.at["007", "income"] == value


def test_a_new_code_stays_a_category(desk, lines):
    column = desk.run(desk.save(lines, {"020 zip": "new: 04109"})).table["zip"]
    assert column.dtype == "category" and column["020"] == "04109"


def test_a_new_category_must_be_confirmed_once(desk, lines):
    with pytest.raises(ValueError, match="write 'new: verweigert'"):
        desk.run(desk.save(lines, {"044 plan": "verweigert"}))
    added = lines[1] | {"row": "12", "column": "Plan", "value": "Platinum"}
    desk.run(desk.save([added, *lines], {"044 plan": "new: platinum"}))
    campaign = desk.run(desk.save([*lines, added]))
    assert campaign.table["plan"][["012", "044"]].tolist() == ["platinum"] * 2
    assert campaign.account.spent == 22


def test_old_answers_keep_their_price_and_open_lines_get_the_new_one(desk, lines):
    second = desk.run(desk.save(lines, ANSWERS), wanted=[("020", "income")], costs=7, row_fee=1, budget=60)
    plan = second.plan()
    assert (second.account.spent, plan.budget, total(second.lines)) == (SPENT, 60 - SPENT - 8, 16)
    assert np.isinf(plan.costs.loc["012", "share"]) and np.isinf(plan.costs.loc["044"]).all()
    third = desk.run(desk.save(lines_of(second), {"044 plan": "GOLD", "020 income": "12"}))
    assert (third.account.spent, third.round, third.table.loc["044", "plan"]) == (SPENT + 16, 3, "gold")


def test_an_open_line_that_no_longer_fits_is_dropped(desk, lines):
    plan = desk.run(desk.save(lines, ANSWERS), budget=SPENT + 5).plan()
    assert (plan.open, plan.budget) == ([], 5)


def test_a_list_that_a_second_run_replaced_still_counts_at_its_prices(desk, lines):
    desk.run(wanted=[("020", "income")], costs=99)
    check(
        desk.run(
            desk.save([{name: line[name] for name in ("row", "column", "value")} for line in lines], ANSWERS)
        )
    )


def test_the_account_agrees_with_a_buyer_told_round_by_round(desk, lines):
    second = lines_of(desk.run(desk.save(lines, ANSWERS), wanted=[("044", "share")]))
    campaign = desk.run(desk.save(second, {"044 plan": "gold", "044 share": "5%"}))
    buyer = Acquisition(
        campaign.original, 2, costs=campaign.prices, row_fee=10, policy="random", random_state=0
    )
    for _, answers in pd.DataFrame(campaign.account.answers).groupby("round"):
        buyer.tell(answers)
    assert buyer.spent_ == campaign.account.spent == SPENT + 11.5
    assert campaign.past_rounds("moved")["paid"].tolist() == [SPENT, 11.5]
    assert buyer.table_.astype(object).equals(campaign.table.astype(object))


@pytest.mark.parametrize(
    ("answers", "message"),
    [
        ({"007 income": "about 5"}, "line 2: row 007, column 'income': 'about 5' is not a number"),
        ({"007 income": "inf"}, "not a number"),
        ({"044 plan": "unavailble"}, "write unavailable"),
        ({"007 income": "5%"}, "unit"),
        ({"007 income": "1,234", "044 income": "2,5"}, "could be 1234 or 1.234"),
        ({"012 share": "12"}, "write 12%"),
        ({"044 plan": "02.01.2024"}, "date"),
    ],
)
def test_an_answer_of_the_wrong_type_is_refused_and_nothing_is_booked(desk, lines, answers, message):
    with pytest.raises(ValueError, match=message):
        desk.run(desk.save(lines, {"020 zip": "01067"} | answers))
    assert not load_account(desk.home).answers


def test_two_answers_at_once_are_refused_and_a_later_one_corrects(desk, lines):
    wrong, right = desk.save(lines, {"007 income": "1"}), desk.save(lines, {"007 income": "2"})
    with pytest.raises(ValueError, match="two answers"):
        desk.run(wrong, right)
    desk.run(wrong)
    assert "Corrected row 007" in desk.run(right).said
    for lists in [wrong], [wrong, right], [right, wrong]:
        campaign = desk.run(*lists)
        assert (campaign.table.at["007", "income"], campaign.account.spent) == (2, 11.125)
    for typed, value in ("again: 1", 1), ("again: 2", 2), ("again: 1", 2), ("again: again: 1", 1):
        assert desk.run(desk.save(lines, {"007 income": typed})).table.at["007", "income"] == value


def test_answers_copied_into_the_table_still_count_unless_they_differ(desk, lines):
    path = desk.save(lines, ANSWERS)
    desk.use(TABLE.replace("044,,", "044,951,"))
    with pytest.raises(ValueError, match=r"the list says 950\.5 but the table 951"):
        desk.run(path)
    desk.use(TABLE.replace("044,,", "044,950.5,"))
    assert desk.run(path).account.spent == SPENT


def test_a_table_with_identifiers_may_be_sorted_grow_and_shrink(desk, lines):
    head, _, *rows = TABLE.splitlines()
    desk.use("\n".join([head, *rows[::-1], "7,,gold,01067,1%"]))
    filled = desk.save(lines, ANSWERS)
    campaign = desk.run(filled, accept_table=code_in_refusal(desk, filled))
    assert (campaign.account.spent, campaign.table.loc["044", "income"]) == (SPENT, 950.5)
    assert desk.run().account.spent == SPENT
    assert np.isnan(campaign.table.loc["7", "income"])


def test_identifiers_that_differ_only_in_zeros_go_by_what_was_listed(new_desk):
    desk = new_desk("id,x\n7,\n007,\n8,1\n")
    filled = desk.save([lines_of(desk.run(wanted=[("007", "x")]))[0] | {"row": "7", "value": "5"}])
    assert desk.run(filled, wanted=[("7", "x")]).table.x.dropna().to_dict() == {"007": 5, "8": 1}
    second = desk.save([{"row": "7", "column": "x", "value": "6"}], name="shopping_list_2.csv")
    assert desk.run(second).table.x.to_dict() == {"7": 6, "007": 5, "8": 1}


@pytest.mark.parametrize("label", ["1234567890123456789", "3-4"])
def test_labels_that_a_spreadsheet_would_alter_get_a_workbook_too(new_desk, label):
    desk = new_desk(f"id,x\n{label},\nb,2\nc,1\n")
    workbook = desk.run(wanted=[(label, "x")]).list
    assert (
        openpyxl.load_workbook(workbook).active["A2"].value == label and workbook.with_suffix(".csv").exists()
    )


def test_a_table_without_identifiers_must_keep_its_order(new_desk):
    desk = new_desk("x,y\n1,\n2,\n3,4\n5,6\n7,8\n")
    path = desk.save(lines_of(desk.run(wanted=[(3, "y")])), {"3 y": "9"})
    desk.use("x,y\n2,\n1,\n3,4\n5,6\n7,8\n")
    with pytest.raises(ValueError, match="row 2 had 1 for 'x', and now has 2"):
        desk.run(path)
    desk.use("x;y\n1,0;\n2,0;\n3,0;4\n5;6\n7;8\n")
    assert desk.run(path).table.loc[3].tolist() == [2, 9]


def test_an_empty_column_takes_the_type_of_its_answers(new_desk):
    desk = new_desk("id,x,y,z\n1,,,4\n2,,,6\n")
    lines = lines_of(desk.run(wanted=[(1, "x"), (1, "y"), (2, "x")]))
    desk.run(desk.save(lines, {"1 x": "red", "1 y": "2,5"}))
    table = desk.run(desk.save(lines, {"2 x": "blue"})).table
    assert table["x"].tolist() == ["red", "blue"] and table.at[1, "y"] == 2.5


def test_a_lost_account_comes_back_from_its_copy(desk, lines):
    whole = desk.run(desk.save(lines, ANSWERS), wanted=[("020", "income")])
    (desk.home / "account.json").unlink()
    back = desk.run()
    assert back.account == whole.account and "come back from a copy" in back.said


def test_an_account_that_is_lost_with_its_copy_is_rebuilt_from_the_lists(desk, lines):
    first = desk.save(lines, ANSWERS)
    second = desk.save(lines_of(desk.run(first, wanted=[("020", "income")])), {"044 plan": "gold"})
    whole = desk.run(second)
    for path in desk.home.glob("*account*"):
        path.unlink()
    with pytest.raises(ValueError, match="holds lists, but no account"):
        desk.run(**TERMS)
    with pytest.raises(ValueError, match="give `budget`, `costs`"):
        desk.run(first, second)
    rebuilt = desk.run(first, second, **TERMS)
    assert "There was no account" in rebuilt.said and rebuilt.table.equals(whole.table)
    assert (rebuilt.account.spent, rebuilt.round, rebuilt.lines) == (SPENT + 11, 3, whole.lines)


def test_a_lost_account_is_rebuilt_from_lists_that_have_a_columns_old_name(desk, lines):
    shutil.rmtree(desk.home)
    desk.use(TABLE.replace("income", "pay"))
    rebuilt = desk.run(desk.save(lines, ANSWERS), renamed="income=pay", costs=1)
    assert (rebuilt.account.spent, rebuilt.table.at["044", "pay"]) == (SPENT, 950.5)


def test_an_account_beside_the_list_is_taken_into_another_output_folder(desk, lines):
    filled = desk.save(lines, ANSWERS, name=desk.home / "shopping_list_1.csv")
    desk.home = desk.folder / "another/your_data/campaign"
    check(campaign := desk.run(filled))
    assert (campaign.folder, campaign.settings.budget) == (desk.home, 500)


@pytest.mark.parametrize(
    ("text", "message"), [('{"format": 2, "tab', "damaged"), ('{"format": 5}', "format 5")]
)
def test_an_account_that_cannot_be_read_is_named_and_left_alone(desk, lines, text, message):
    (desk.home / "account.json").write_text(text)
    with pytest.raises(ValueError, match=message):
        desk.run(desk.save(lines, ANSWERS))
    assert (desk.home / "account.json").read_text() == text


forking = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")


@forking
@pytest.mark.filterwarnings("ignore:.*fork")
def test_runs_at_once_all_get_their_answers_in(desk, lines):
    copies = [desk.save([dict(line) for line in lines], {cell: value}) for cell, value in ANSWERS.items()]

    def run(copy):
        try:
            desk.run(copy)
        except ValueError as error:
            assert "Another run has taken this campaign further" in str(error)

    runs = [multiprocessing.get_context("fork").Process(target=run, args=[copy]) for copy in copies]
    for step in "start", "join":
        for process in runs:
            getattr(process, step)()
    assert [run.exitcode for run in runs] == [0] * 4
    assert (len(load_account(desk.home).answers), load_account(desk.home).spent) == (4, SPENT)


@forking
@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("n_writes", range(4))
def test_a_run_that_is_killed_at_any_write_can_be_repeated(desk, lines, n_writes):
    def doomed():
        left = iter(range(n_writes))
        os.fsync = lambda _: next(left, None) is None and os.kill(os.getpid(), signal.SIGKILL)
        desk.run(filled)

    filled = desk.save(lines, ANSWERS)
    run = multiprocessing.get_context("fork").Process(target=doomed)
    run.start()
    run.join()
    assert run.exitcode == -signal.SIGKILL and load_account(desk.home).spent in (0, SPENT)
    check(campaign := desk.run(filled))
    assert campaign.list.name == "shopping_list_2.csv"


# The files under stored/ are frozen: a change that breaks these tests strands users.
def test_an_account_of_format_2_opens(new_desk):
    desk = new_desk("")
    desk.use((STORED / "format_1/csv/customers.csv").read_text(), "customers.csv")
    desk.home.mkdir(parents=True)
    shutil.copy(STORED / "format_2/account.json", desk.home)
    stored = json.loads((desk.home / "account.json").read_text())
    campaign = desk.run(campaign=Path(stored["tables"]["table"]["file"]).stem)
    account, settings = campaign.account, campaign.settings
    assert (account.spent, settings.budget, settings.row_fee, campaign.round) == (64, 300, 0.5, 3)
    assert (len(account.answers), len(account.rounds[1].labels)) == (34, 80)
    assert campaign.prices.iloc[0].tolist() == [5, 1.5, 1.5, 1.5]
    assert json.loads((desk.home / "account.json").read_text())["format"] == 4


def test_an_account_of_format_3_opens(desk):
    shutil.copytree(STORED / "format_3", desk.home)
    before = load_account(desk.home)
    campaign = desk.run(desk.home / "shopping_list_1.csv")  # as it was before its corrections
    assert campaign.account.answers == before.answers and not campaign.account.held["044", "income"].answered
    assert campaign.table["income"].dropna().to_dict() == {"007": 12.34, "012": 1234.5, "031": 880}
    assert (campaign.account.spent, campaign.settings.budget, campaign.round) == (24.125, 500, 3)


def test_an_account_of_format_4_opens_and_is_written_as_it_was(desk):
    shutil.copytree(STORED / "format_4", desk.home)
    save_account(load_account(desk.home), desk.home)
    assert (desk.home / "account.json").read_bytes() == (STORED / "format_4/account.json").read_bytes()
    campaign = desk.run(desk.home / "filled.csv")  # before its corrections, and with a column's old name
    assert campaign.table["income"].dropna().to_dict() == {"007": 1.234, "012": 1234.5, "031": 880}
    assert (campaign.account.spent, campaign.settings.budget, campaign.round) == (24.125, 500, 2)
    assert [line.address for line in campaign.lines] == [("044", "plan")]


@pytest.mark.parametrize(
    ("folder", "table", "name", "counts"),
    [
        ("csv", "customers.csv", "shopping_list_2.csv", (2, 32, 64, 2, 3)),
        ("workbook", "customers.csv", "shopping_list_2.xlsx", (2, 32, 64, 2, 3)),
        ("segments", "new.csv", "shopping_list_1.csv", (1, 16, 80, 1, 3)),
    ],
)
def test_a_released_list_opens_whole(new_desk, folder, table, name, counts):
    folder = STORED / "format_1" / folder
    desk = new_desk((folder / table).read_text(encoding="utf-8"))
    for _ in range(2):
        campaign = desk.run(folder / name, budget=300, costs="income=5,*=1.5")
        bought = [line.bought for line in campaign.account.answers]
        found = (
            campaign.round - 1,
            sum(bought),
            campaign.account.spent,
            bought.count(False),
            len(campaign.lines),
        )
        assert found == counts
    if (folder / "clusters_2.csv").exists():
        clusters = read_table(folder / "clusters_2.csv")["cluster"]
        assert campaign.account.rounds[1].labels == clusters.astype(int).to_dict()


def test_a_released_suppliers_copy_needs_its_list(new_desk):
    folder = STORED / "format_1/csv"
    desk = new_desk((folder / "customers.csv").read_text())
    with pytest.raises(ValueError, match="pass the previous list as well"):
        desk.run(folder / "for_supplier_2.csv", budget=300)
    campaign = desk.run(folder / "for_supplier_2.csv", folder / "shopping_list_2.csv", budget=300)
    assert (campaign.account.spent, len(campaign.account.rounds[1].labels), len(campaign.lines)) == (
        64,
        80,
        3,
    )


FORMAT_1 = {
    "id,x,y\n007,,a\n012,2.5,\n020,,a\n": """row,column,value,cost,fee_per_row,round,memo
20,x,8,01. Mai,2,2,afa1:2:2:2:1.5:2.0:x19TvcwtcRZCt2KfTPkzAQ
7,x,4.25,1.5,2,1,afa1:2:2:2:1.5:2.0:Yp9M-TMtcRZCt79qqqt8AA
12,y,unavailable,1.5,2,1,afa1:2:2:2:1.5:2.0:v2qqq3yh_OQ2OMdfU73MAQ
""",
    "x,y\n,a\n2.5,\n,a\n": """row,column,value,cost,fee_per_row,round,memo
4,x,8,1.5,2,2,afa1:2:2:2:1.5:2.0:mBnIsKotcRZCt7RnY1A7AQ
2,x,4.25,1.5,2,1,afa1:2:2:2:1.5:2.0:tGdjUDstcRZCt7dWw27sAA
3,y,unavailable,1.5,2,1,afa1:2:2:2:1.5:2.0:t1bDbuyh_OQ2OJgZyLCqAQ
""",
}


@pytest.mark.parametrize("table", FORMAT_1)
def test_format_1_opens_with_lost_zeros_and_without_identifiers(new_desk, tmp_path, table):
    (tmp_path / "old.csv").write_text(FORMAT_1[table])
    campaign = new_desk(table).run(tmp_path / "old.csv", costs=99)
    assert (campaign.account.spent, campaign.round, list(campaign.table.x)) == (7, 3, [4.25, 2.5, 8])
    assert [label for _, label in sorted(campaign.account.rounds[1].labels.items())] == [1, 0, 1]
    assert np.isinf(campaign.plan().costs.iloc[1, 1])


def test_a_list_that_went_by_lines_is_never_booked_to_identifiers(new_desk, tmp_path):
    (tmp_path / "old.csv").write_text(FORMAT_1["x,y\n,a\n2.5,\n,a\n"])
    with pytest.raises(ValueError, match="without an identifier"):
        new_desk("id,x,y\n1,1,b\n2,,a\n3,2.5,\n4,,a\n").run(tmp_path / "old.csv", budget=9)
