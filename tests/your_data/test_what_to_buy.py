"""An analyst's rounds: through the `afa` command, in JupyterLab's layout, and step by step."""

import re
from html.parser import HTMLParser
from urllib.parse import unquote

import nbformat
import numpy as np
import pandas as pd
import papermill
import pytest
from nbclient import NotebookClient
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score

from afa_lib.beyond import forecast
from afa_lib.beyond.new_rows import FittedRows
from afa_lib.companion import cli, notebooks
from afa_lib.companion.places import HOME, PACKAGE
from afa_lib.your_data.buy import advice, shopping
from afa_lib.your_data.campaign.account import total
from afa_lib.your_data.campaign.results import THE_LIST
from afa_lib.your_data.page import InputError, Page
from afa_lib.your_data.tables.options import ReadOptions
from afa_lib.your_data.tables.reading import read_file, read_new

NASTY = "=<b>$x^$</b>"
NAME = "your_data/what_to_buy"


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def page(tmp_path):
    return Page(NAME, tmp_path / "out")


def run_round(page, table, answers="", **given):
    now = shopping.run_round(page.home, table=table, answers=answers, **given)
    now.list = now.campaign.publish()[THE_LIST]
    return now


def customers(n=90, spread=2.0, hidden=0.6):
    values, groups = make_blobs(n, 4, centers=3, cluster_std=spread, random_state=1)
    index = pd.Index([f"{i:04d}" for i in range(n)], name="Kunde")
    complete = pd.DataFrame(values.round(2), index, ["income", "age", "来店", NASTY])
    complete["plan"] = np.array(["gold", NASTY, "grün"])[groups]
    return complete.mask(np.random.default_rng(0).random(complete.shape) < hidden), complete


def fill(lines, complete, every=1):
    lines = lines.astype(object)
    for i in lines.index[::every]:
        lines.loc[i, "value"] = complete.loc[f"{int(lines.row[i]):04d}", lines.column[i].lstrip("'")]
    return lines


def outputs_of(notebook):
    return [output for cell in notebook.cells for output in cell.get("outputs", [])]


class Parsed(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.addresses, self.text = set(), [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.addresses += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def test_three_rounds_through_the_command(tmp_path, page):
    table, complete = customers()
    folder, german = tmp_path / "out" / NAME, {"sep": ";", "decimal": ","}
    table.to_csv("meine Kunden.csv", **german)

    def run(turn, **parameters):
        given = {"table": "meine Kunden.csv", "n_runs": 1} | parameters
        if turn == 1:  # its report is not read, so it needs no kernel
            run_round(page, **given)
        else:
            assert cli.main(["run", NAME, *(w for k, v in given.items() for w in ("-p", k, str(v)))]) == 0
            outputs = outputs_of(nbformat.read(f"out/notebooks/{NAME}.ipynb", 4))
            assert not [output for output in outputs if output.get("name") == "stderr"]
        # As a spreadsheet opens them: the identifiers lose their zeros.
        files = (
            pd.read_csv(folder / f"{name}_{turn}.csv", **german) for name in ("shopping_list", "clusters")
        )
        return *files, Parsed((folder / "report.html").read_text("utf-8") if turn > 1 else "")

    def price(lines):
        return lines.cost.sum() + 0.5 * lines.row.nunique()

    first, clusters_1, _ = run(
        1, n_clusters=3, costs="income=2.5,age=inf,*=1", budget=45, row_fee=0.5, batch_size=14
    )
    assert len(first) == 14 and first["value"].isna().all()
    first = fill(first, complete, every=2).sort_values("column")
    first.to_csv(folder / "shopping_list_1.csv", index=False, **german)

    second, clusters_2, report = run(2, answers=folder / "shopping_list_1.csv")
    paid = price(first.dropna(subset="value"))
    assert f"for {paid:.2f} of a budget of 45.00" in report.text and "age" not in set(second.column)
    assert clusters_2.previous_cluster.equals(clusters_1.cluster)
    moved = (clusters_2.cluster != clusters_1.cluster).sum()
    assert moved < 0.2 * len(table) and f"last round: {moved}." in report.text
    second = fill(second, complete)
    second.loc[0, "value"] = "Unavailable"
    second.assign(value=second.value.replace({NASTY: "'" + NASTY})).to_excel("zweite Liste.xlsx", index=False)

    third, clusters_3, report = run(3, answers=f"zweite Liste.xlsx,{folder}/shopping_list_1.csv", costs=2)
    paid += price(second[1:])
    assert f"for {paid:.2f} of" in report.text and "costs is now 2" in report.text
    assert 45 - 2.5 < paid + price(third) <= 45
    assert not pd.concat([first.dropna(subset="value"), second, third]).duplicated(["row", "column"]).any()
    known = clusters_3.income.notna().to_numpy()
    assert list(clusters_3.income[known]) == list(complete.income[known])
    assert clusters_3.iloc[:, 4:].count().sum() == table.count().sum() + 7 + len(second) - 1
    with pytest.raises(ValueError, match="earlier run's columns 'cluster', 'confidence'"):
        read_file(folder / "clusters_1.csv", ReadOptions())

    assert not report.tags & {"b", "script", "link", "pre"} and NASTY in report.text
    assert report.addresses and all(address.startswith("data:image/png") for address in report.addresses)
    assert not re.search("checksum|Skipped|import |How many clusters|New rows", report.text)
    headings = ["Conclusion", "The clusters", "What each round cost and changed", "What to do next"]
    assert sorted(headings, key=report.text.index) == headings


def test_two_rounds_and_a_mistake_in_the_layout_of_make_lab(tmp_path, monkeypatch):
    """The server shows a checkout, the kernel works in the notebook's folder, and AFA_OUT is not set."""
    assert "--ServerApp.root_dir=." in (HOME / "Makefile").read_text()
    monkeypatch.delenv("AFA_OUT")
    (tmp_path / "afa_lib").symlink_to(PACKAGE)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    here = tmp_path / "notebooks/your_data"
    here.mkdir(parents=True)
    table, complete = customers(hidden=0.3)
    table.to_csv("Kunden (neu).csv")  # uploaded into the top folder

    def run_all(**parameters):
        notebook = papermill.execute_notebook(
            notebooks.locate(NAME)[1],
            tmp_path / "run.ipynb",
            parameters | {"n_runs": 1},
            cwd=here,
            progress_bar=False,
        )
        links = Parsed(outputs_of(notebook)[-1].data["text/html"])
        files = [(here / unquote(address)).resolve() for address in links.addresses]
        assert all(file.is_file() and file.is_relative_to(tmp_path / "out") for file in files)
        return files, re.findall('answers = "(.*)"', links.text)

    (first_report, shopping_list, _), [answers] = run_all(table="Kunden (neu).csv", n_clusters=3, budget=10)
    fill(pd.read_csv(shopping_list), complete).to_csv(shopping_list, index=False)
    files, further_lists = run_all(table="Kunden (neu).csv", answers=answers)
    assert further_lists == []  # the budget is spent
    assert files[1].name == "shopping_list_2.csv" and "10.00" in files[0].read_text("utf-8")
    assert files[0] != first_report  # JupyterLab would not reload an open tab

    # As in JupyterLab, the cells after an error still run, and find the variables of a good run.
    notebook, before = notebooks.read(NAME), {path: path.read_bytes() for path in files}
    cells = [cell.source for cell in notebook.cells if cell.cell_type == "code"]
    good = [cells[0], 'table, n_runs = "Kunden (neu).csv", 1', *cells[1:]]
    mistyped, broken = ['table = "Kunden neu.csv"', *cells[1:]], [*good[:-2], good[-2] + "\n1 / 0", good[-1]]
    notebook.cells = [nbformat.v4.new_code_cell(cell) for cell in [*good[:-1], *mistyped, *broken]]
    NotebookClient(notebook, allow_errors=True, resources={"metadata": {"path": here}}).execute()
    errors = [output for output in outputs_of(notebook) if output.output_type == "error"]
    [shown] = errors[0].traceback
    assert "Did you mean 'Kunden (neu).csv'?" in shown and "\n" not in shown
    assert errors[-2].ename == "ZeroDivisionError" and "nothing was written" in errors[-1].evalue
    assert {path: path.read_bytes() for path in files} == before


def test_a_mistyped_column_in_costs_is_a_short_error(page):
    customers()[0].to_csv("table.csv")
    with pytest.raises(InputError, match="no column 'incom'") as failure, page.working("Reading"):
        run_round(page, "table.csv", costs="incom=5,*=1")
    assert len(failure.value._render_traceback_()) == 1


def test_sorting_the_table_changes_nothing(page, tmp_path):
    table, _ = customers()
    table.to_csv("table.csv")
    table.iloc[::-1, ::-1].to_csv("sorted.csv")
    now = run_round(page, "table.csv", n_clusters=3, budget=20)
    again = run_round(Page(NAME, tmp_path / "other"), "sorted.csv", n_clusters=3, budget=20)
    assert again.campaign.lines == now.campaign.lines


@pytest.mark.parametrize("lost", [False, True])
def test_a_list_without_answers_moves_nobody_and_asks_for_no_more(page, lost):
    # Weak clusters, which any further fit would shift.
    pd.DataFrame(np.random.default_rng(0).lognormal(size=(200, 5))).add_prefix("x").mask(
        np.random.default_rng(1).random((200, 5)) < 0.2
    ).rename_axis("id").to_csv("table.csv")
    now = first = run_round(page, "table.csv", n_clusters=4, budget=20)
    for _ in range(2):
        if lost:
            (page.home / "account.json").unlink()
        now = run_round(page, "table.csv", now.list)
        assert now.campaign.round == 1 and now.rows["cluster"].equals(first.rows["cluster"])
        assert [line.address for line in now.campaign.lines] == [
            line.address for line in first.campaign.lines
        ]


def test_new_rows_are_placed_and_move_nobody(page):
    table, complete = customers(150, spread=0.7, hidden=0.3)
    table[:120].to_csv("table.csv")
    complete[120:].drop(columns="age").iloc[:, ::-1].rename(columns={"income": "INCOME"}).to_csv("next.csv")
    now = run_round(page, "table.csv", n_clusters=3, new="next.csv")
    labels, notices = now.placed["cluster"], now.campaign.notices
    cluster_of_plan = now.rows["cluster"].groupby(complete["plan"]).agg(lambda labels: labels.mode()[0])
    assert labels.tolist() == cluster_of_plan[complete["plan"][120:]].tolist() and "'age'" in notices[0]
    assert now.buyer.labels_.equals(now.rows["cluster"])
    assert pd.read_csv(page.home / "new_clusters.csv")["cluster"].tolist() == labels.tolist()
    complete[120:].mask(np.repeat([[True], [False]], 15, axis=0).repeat(5, axis=1)).to_csv("next.csv")
    confidence = run_round(page, "table.csv").placed["confidence"]
    assert confidence[:15].mean() < 0.5 and (confidence[15:] == 1).all()


def test_the_suggested_number_of_clusters_is_that_of_clear_groups():
    table, _ = customers(150, spread=0.7)
    assert forecast.fewest_that_fit(forecast.compare_cluster_counts(table, seed=0)) == 3


@pytest.mark.parametrize(
    ("table", "words"),
    [
        (customers(150, spread=1)[0], "Buy the list"),
        (customers(150, spread=0.5, hidden=0.05)[0], "Keep the money.** The clusters are settled"),
        (
            customers(150, spread=500, hidden=0.3)[0].drop(columns="plan"),
            "may be arbitrary. **Keep the money",
        ),
    ],
    ids=["doubtful", "settled", "noise"],
)
def test_the_advice_is_to_buy_only_where_that_helps(page, table, words):
    table.to_csv("table.csv")
    assert words in advice.advise(run_round(page, "table.csv", n_clusters=3, budget=30, n_runs=2)).text


def test_options_arrive_as_text_and_a_second_file_is_read_like_the_first(tmp_path):
    (tmp_path / "a.csv").write_text('"x, y",region,plan\n0,1,Gold\noops,2,Gold\n5,0,Basic\n6,0,Gold\n')
    (tmp_path / "b.csv").write_text("Plan,region,extra\nGOLD,1,9\nbasic,2,9\n")
    options = ReadOptions.parse({"missing": '"x, y=0"', "skip_lines": 3, "categorical": "region"})
    first = read_file(tmp_path / "a.csv", options)
    assert first.table.fillna(-1).to_dict("split")["data"] == [
        [-1, "1", "Gold"],
        [5, "0", "Basic"],
        [6, "0", "Gold"],
    ]
    assert list(first.table.index) == [2, 4, 5]
    second = read_new(tmp_path / "b.csv", first, options).table
    assert second.dropna(axis=1).to_dict("list") == {"plan": ["Gold", "Basic"], "region": ["1", "2"]}


def test_new_rows_keep_their_identifier_and_a_column_in_another_unit_is_named(tmp_path):
    rng = np.random.default_rng(0)
    past = pd.DataFrame(
        {"tenure_months": rng.integers(1, 60, 200), "call": rng.exponential(300, 200).round(1)}
    )
    past.assign(plan="gold").rename_axis("customer_id").to_csv("past.csv")
    new = (
        past[:40]
        .set_axis(["Tenure Months", "Call"], axis=1)
        .rename(index="P{}".format)
        .rename_axis("Prospect")
    )
    first = read_file("past.csv", ReadOptions())
    for factor, plan, named in (1, "Gold", []), (60, "G1", ["call", "plan"]):
        new.assign(Call=new["Call"] / factor, plan=plan).to_csv("new.csv")
        second = read_new("new.csv", first, ReadOptions())
        assert second.table.index.equals(new.index) and second.table.index.name == "Prospect"
        assert second.table["tenure_months"].tolist() == new["Tenure Months"].tolist()
        changes = FittedRows.of(first.table).compare(second.table)
        assert [change.column for change in changes if not change.recognised] == named


def test_the_report_counts_corrections_and_quotes_none(page):
    customers()[0].to_csv("table.csv")
    now = run_round(page, "table.csv", n_clusters=3, costs="income=1,*=inf", budget=1)
    for value in 123456, 654321:
        pd.read_csv(page.home / "shopping_list_1.csv").assign(value=value).to_csv("filled.csv", index=False)
        now = run_round(page, "table.csv", "filled.csv")
    page.section("Conclusion")
    page.remark_on(now.campaign)
    page.list_settings(now.campaign)
    page.publish("Title", now.campaign)
    text = Parsed((page.home / "report.html").read_text("utf-8")).text
    assert "Values corrected: 1." in text and not re.search("123456|654321", text)
    assert re.search(r"campaign\s+table\s.*n_clusters\s+3\s+costs\s+income=1,\*=inf", text, re.DOTALL)


def test_long_ratings_cluster_by_taste_and_answers_come_on_the_raters_own_scale(page):
    rng = np.random.default_rng(0)
    taste, level = np.arange(100) % 2, rng.normal(50, 15, (100, 1))
    wide = level + 4 * np.outer(2 * taste - 1, [1, -1] * 4) + rng.normal(size=(100, 8))
    wide = pd.DataFrame(wide.round(1), [f"u{i:02d}" for i in range(100)], [f"film {c}" for c in "abcdefgh"])
    long = wide.rename_axis(index="user", columns="film").stack().rename("rating").sample(480, random_state=0)
    long[long.index.get_level_values(0) < "u80"].to_csv("ratings.csv")
    long[long.index.get_level_values(0) >= "u80"].to_csv("next.csv")
    with pytest.raises(ValueError, match="`long`"):
        run_round(page, "ratings.csv")
    terms = {"long": "user,film,rating", "center_rows": "yes", "n_clusters": 2, "budget": 10}
    path = run_round(page, "ratings.csv", **terms).list
    lines = pd.read_csv(path)
    lines.assign(value=[wide.at[cell] for cell in zip(lines.row, lines.column, strict=True)]).to_csv(
        path, index=False
    )
    now = run_round(page, "ratings.csv", path, new="next.csv")
    assert now.campaign.account.spent > 0 and np.allclose(now.market.table.mean(axis=1), 0)
    labels = pd.concat([now.rows["cluster"], now.placed["cluster"]]).sort_index()
    assert abs(np.corrcoef(labels, taste)[0, 1]) > 0.85


def test_empty_columns_get_only_a_trial_unless_they_are_priced_by_name(page):
    customers(hidden=0)[0].assign(x=np.nan, y=np.nan).to_csv("table.csv")
    campaign = run_round(page, "table.csv", n_clusters=3, budget=40).campaign
    assert len(campaign.lines) <= 4 and "columns 'x', 'y'" in " ".join(campaign.notices)
    market = run_round(page, "table.csv", costs="X=1,*=1").market
    assert np.isfinite(market.costs[["x", "y"]]).sum().tolist() == [90, 4]


def survey(n=300, n_labelled=120):
    """Eight answers on a scale, which three segments give differently; and the table with all of them."""
    rng = np.random.default_rng(1000)
    groups, steps = rng.integers(3, size=n), np.array(["1 never", "2 rarely", "3 often", "4 always"])
    levels = rng.uniform(0, 3, (3, 8))[groups] + rng.normal(0, 0.6, (n, 8))
    index = pd.Index([f"{i:04d}" for i in range(n)], name="id")
    complete = pd.DataFrame(steps[levels.round().clip(0, 3).astype(int)], index).add_prefix("q")
    complete["type"] = np.array(["Savers", "Explorers", NASTY])[groups]
    return complete[:n_labelled].reindex(index), complete


def test_segments_are_kept_and_three_lists_place_the_other_rows(page):
    table, complete = survey()
    table.to_csv("table.csv")
    costs = "q0=inf," + ",".join(f"q{j}=1" for j in range(1, 8))
    now = run_round(page, "table.csv", segments="Type", budget=600, costs=costs, row_fee=0.5)
    assert "Buy the list" in advice.advise(now).text
    for lists_left in 3, 2, 1:
        lines = pd.read_csv(now.list)
        assert lines.row.min() >= 120 and not {"q0", "type"} & set(lines.column)
        one_row = 7 + 0.5  # a list that is not the last finishes the row at which it passes its part
        left = now.campaign.left
        assert 0 < total(now.campaign.lines) <= min(left / lists_left + one_row, left) + 1e-9
        right, claimed = (now.rows["cluster"] == complete["type"])[120:], now.rows["confidence"][120:]
        assert abs(claimed.mean() - right.mean()) < 0.12
        fill(lines, complete).to_csv(now.list, index=False)
        before, now = now, run_round(page, "table.csv", now.list)
        assert now.rows["previous_cluster"].tolist() == before.rows["cluster"].tolist()
    written = pd.read_csv(page.home / "clusters_4.csv")
    hits = written["cluster"].str.lstrip("'") == complete["type"].to_numpy()
    assert hits[:120].all() and (written["confidence"][:120] == 1).all() and written["type"].count() == 120
    assert hits[120:].mean() > 0.8 and now.campaign.account.spent <= 600
    afresh = run_round(page, "table.csv", segments="reset", ignore="type", n_clusters=2)
    assert set(afresh.rows["cluster"]) == {0, 1}


def test_new_rows_get_the_users_segments_or_keep_their_own(page):
    table, complete = survey()
    table[:200].to_csv("table.csv")
    new = complete[200:].assign(type=["Savers"] * 5 + [None] * 95)
    new.iloc[-10:, :8] = None
    new.iloc[5, 0] = "5 at all hours"
    new.to_csv("next.csv")
    placed = run_round(page, "table.csv", segments="type", new="next.csv").placed
    assert placed[:5].to_numpy().tolist() == [["Savers", 1]] * 5
    assert (placed["cluster"] == complete["type"][200:])[5:-10].mean() > 0.85
    assert placed["confidence"][-10:].max() < 0.6 < 0.85 < placed["confidence"][5:-10].mean()


def test_an_answer_may_be_any_step_of_its_scale_and_nothing_else(new_desk):
    desk = new_desk("id,how\na,never\nb,always\nc,\nd,\n")
    first = desk.run(wanted=[("c", "how")], order="never,often,always", identifier="id")
    lines = pd.read_csv(first.list, dtype=str).fillna("").to_dict("records")
    with pytest.raises(ValueError, match="not on its column's scale"):
        desk.run(desk.save(lines, {"c how": "new: rarely"}))
    assert desk.run(desk.save(lines, {"c how": "Often"})).table["how"].cat.codes.tolist() == [0, 2, 1, -1]


def test_described_columns_are_profiled_and_neither_fitted_nor_bought(page):
    table, complete = customers()
    table.to_csv("table.csv")
    table.assign(response=(complete["plan"] == "gold").astype(float).mask(table["age"].isna())).to_csv(
        "b.csv"
    )
    plain = run_round(page, "table.csv", n_clusters=3)
    now = run_round(page, "b.csv", n_clusters=3, describe="Response")
    assert now.rows.equals(plain.rows) and now.campaign.lines == plain.campaign.lines
    assert "response" in pd.read_csv(now.list.with_name("clusters_1.csv"))


def test_questions_that_an_answer_rules_out_are_for_sale_only_by_name(page):
    table, complete = customers(200, spread=5, hidden=0.3)
    table.insert(0, "car", np.where(np.arange(200) % 2, "yes", "no"))
    table["km"] = complete["age"].where(table["car"] == "yes")
    table.to_csv("table.csv")
    now = run_round(page, "table.csv", n_clusters=3, budget=1000)
    assert now.campaign.lines and "km" not in {line.column for line in now.campaign.lines}
    assert "answer no to 'car' seem to skip the column 'km'" in " ".join(now.campaign.notices)
    now = run_round(page, "table.csv", costs="km=0.1,*=inf")
    assert {line.column for line in now.campaign.lines} == {"km"}


def test_empty_columns_get_their_trial_when_only_a_fee_is_due(page):
    customers(spread=0.3, hidden=0)[0].assign(x=np.nan).to_csv("table.csv")
    now = run_round(page, "table.csv", n_clusters=3, costs=0, row_fee=2, budget=100)
    assert total(now.campaign.lines) == 10 and advice.advise(now).buy


def test_clear_classes_in_words_are_worth_buying_for(page):
    complete = survey()[1].drop(columns="type").map(lambda answer: answer[2:])
    complete.mask(np.random.default_rng(0).random(complete.shape) < 0.4).to_csv("table.csv")
    now = run_round(page, "table.csv", n_runs=1)
    assert now.market.n_clusters == 3 and "Buy the list" in advice.advise(now).text


@pytest.mark.parametrize(("hidden", "words"), [(0.2, "Keep the money"), (0.85, "Try the first lines")])
def test_little_sign_of_clusters_comes_first_and_settles_it_only_with_enough_cells(page, hidden, words):
    rng = np.random.default_rng(0)
    noise = pd.DataFrame(rng.normal(size=(150, 12)).round(2)).add_prefix("x").rename_axis("id")
    noise.mask(rng.random(noise.shape) < hidden).to_csv("table.csv")
    advised = advice.advise(run_round(page, "table.csv", n_clusters=3))
    assert advised.text.startswith("**There is little sign of clusters") and words in advised.text


@pytest.mark.parametrize("seed", range(3))
def test_real_clusters_in_a_small_survey_of_many_items_are_not_called_arbitrary(page, seed):
    rng = np.random.default_rng(seed)
    groups = np.arange(150) % 3
    leanings = rng.normal(0, 0.6, (3, 24))[groups] + rng.normal(size=(150, 24))
    answers = np.array(["1 bad", "2 weak", "3 fair", "4 good", "5 top"])[
        np.digitize(leanings, [-1.5, -0.5, 0.5, 1.5])
    ]
    pd.DataFrame(answers).add_prefix("s").mask(rng.random(answers.shape) < 0.2).to_csv("table.csv")
    now = run_round(page, "table.csv", n_clusters=3)
    advised = advice.advise(now)
    assert adjusted_rand_score(groups, now.rows["cluster"]) > 0.15  # far above chance
    assert "little sign" not in advised.text and advised.buy


def test_one_cloud_that_is_cut_in_two_is_said_to_overlap(page):
    rng = np.random.default_rng(0)
    cloud = pd.DataFrame(rng.normal(size=(300, 1)) + rng.normal(size=(300, 6))).round(2).add_prefix("x")
    cloud.mask(rng.random(cloud.shape) < 0.2).to_csv("table.csv")
    text = advice.advise(run_round(page, "table.csv", n_clusters=2, n_runs=1)).text
    assert "The groups overlap" in text and "`bic` prefers one cluster" in text


def test_a_surveys_report_names_its_guesses_and_its_new_rows_and_no_empty_list(page):
    table = survey()[1].assign(town=["Köln", "Düsseldorf", "München"] * 100)
    table.loc[::7, "q1"] = None
    table[:250].to_csv("table.csv", encoding="cp1252")
    table[250:].to_csv("next.csv", encoding="cp1252")
    given = {"table": "table.csv", "new": "next.csv", "describe": "type", "budget": "0", "n_runs": "1"}
    assert cli.main(["run", NAME, *(word for pair in given.items() for word in ("-p", *pair))]) == 0
    report = Parsed((page.home / "report.html").read_text("utf-8")).text
    assert "The 50 new rows were placed" in report[: report.index("The clusters\n")]
    assert "1 never → 2 rarely → 3 often → 4 always" in report
    assert re.search("1252.*scale", report[report.index("The data") :], re.DOTALL | re.IGNORECASE)
    assert "type" in pd.read_csv(page.home / "new_clusters.csv")
    described = report[report.index("The clusters\n") : report.index("The data")]
    assert re.search(r"^ *type\b", described, re.MULTILINE)
    assert "fill in" not in str(outputs_of(nbformat.read(f"out/notebooks/{NAME}.ipynb", 4))).lower()


def test_clusters_that_a_complete_panel_contradicts_have_little_confidence(page):
    rng = np.random.default_rng(0)
    seen, hidden = rng.integers(2, size=(2, 300, 1))
    values = np.hstack([4 * seen + rng.normal(size=(300, 2)), 4 * hidden + rng.normal(size=(300, 6))])
    values[60:, 2:] = np.nan
    pd.DataFrame(values.round(2)).add_prefix("x").rename_axis("id").to_csv("table.csv")
    now = run_round(page, "table.csv", n_clusters=2)
    assert now.rows["confidence"].mean() < 0.65  # the full table puts about half of the rows elsewhere


def test_scales_are_clustered_by_opinion_and_not_by_how_readily_people_agree(page):
    rng, groups = np.random.default_rng(0), np.arange(300) % 2
    leanings = 0.7 * np.outer(2 * groups - 1, [1, -1] * 4) + rng.normal(size=(300, 1))
    steps = np.rint(2 + leanings + 0.7 * rng.normal(size=(300, 8))).clip(0, 4).astype(int)
    scale = np.array(["never", "rarely", "sometimes", "often", "always"])
    pd.DataFrame(scale[steps]).add_prefix("item ").to_csv("table.csv", index=False)
    now = run_round(page, "table.csv", n_clusters=2, order=",".join(scale))
    assert abs(np.corrcoef(now.rows["cluster"], groups)[0, 1]) > 0.9


def test_a_very_wide_table_loses_its_rarely_known_columns(page, monkeypatch):
    monkeypatch.setattr("afa_lib.your_data.buy.columns.WIDE", 5)
    customers()[0].assign(rare=[1.5, 2.5] + [None] * 88).to_csv("table.csv")
    now = run_round(page, "table.csv", n_clusters=3)
    assert "rare" not in now.market.table and "Left out 1 columns" in now.campaign.notices[0]
