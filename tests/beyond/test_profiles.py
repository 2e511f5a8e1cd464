import io
import warnings

import numpy as np
import pandas as pd
import pytest
from matplotlib import font_manager
from sklearn.datasets import load_wine
from sklearn.feature_selection import f_classif

from afa_lib import Acquisition
from afa_lib.beyond.profiles import Profiles
from afa_lib.companion import drawing

RNG = np.random.default_rng(0)
LABELS = np.repeat([0, 1], 200)
CUSTOMERS = pd.DataFrame(
    {
        "age": RNG.normal(40, 5, 400).round(),
        "answered": np.r_[np.arange(200) < 6, np.arange(200) < 62].astype(float),
        "bonus": np.r_[np.zeros(200), 10.0 * np.arange(1, 201) * (np.arange(200) < 20)],
        "income": np.r_[np.linspace(10, 30, 200), np.linspace(50, 70, 200)],
        "plan": np.r_[np.tile(["gold", "gold", "gold", "basic"], 50), np.tile(["basic", "trial"], 100)],
    }
)


def test_typical_values_are_medians_shares_and_means_with_the_telling_columns_first():
    table = Profiles(CUSTOMERS, LABELS).typical()
    assert list(table.index) == ["number of rows", "income", "plan", "answered", "bonus", "age"]
    assert table["cluster 0"][:5].tolist() == ["200", "20", "75% gold", "3% yes", "mean 0"]
    assert table["cluster 1"][["income", "answered", "bonus"]].tolist() == ["60", "31% yes", "mean 10.5"]


def test_columns_come_in_the_order_of_an_analysis_of_variance_of_their_ranks():
    table, classes = load_wine(return_X_y=True, as_frame=True)
    order = table.columns[np.argsort(-f_classif(table.rank(), classes)[0])]
    assert list(Profiles(table, classes).typical().index[1:]) == list(order)


def test_a_sentence_names_what_sets_a_cluster_apart_and_nothing_that_is_chance():
    assert Profiles(CUSTOMERS, LABELS).sentences("customers")[1] == (
        "200 customers; high in income: median 60, others 20; plan: gold for 0%, others 75%; "
        "answered: yes for 31%, others 3%"
    )
    by_chance = Profiles(CUSTOMERS, np.random.default_rng(1).integers(4, size=400)).sentences()
    assert by_chance.str.endswith("nothing stands out").all()


@pytest.mark.parametrize("fonts", ["installed", "matplotlib's own"])
def test_any_table_is_drawn_without_a_warning_and_its_text_stays_text(fonts, monkeypatch):
    if fonts != "installed":
        own = [font for font in font_manager.fontManager.ttflist if "mpl-data" in font.fname]
        monkeypatch.setattr(font_manager.fontManager, "ttflist", own)
    drawing._font_with.cache_clear()
    names = {"income": "年収", "age": r"$\bad{$ <script>"}
    table = CUSTOMERS.replace("gold", "ゴールド").rename(columns=names).assign(empty=np.nan, same=1.0)
    buyer = Acquisition(table.mask(RNG.random(table.shape) < 0.3), 2, policy="eu", random_state=0)
    with warnings.catch_warnings(action="error"):
        (figure := buyer.plot()).savefig(io.BytesIO())
        page = buyer._repr_html_()
    labels = [label.get_text() for label in figure.axes[0].get_yticklabels()]
    assert "column 4" in labels if fonts != "installed" else {"年収", "column 4"} & set(labels)
    assert "<script>" not in page and "年収" in page and "年収" in buyer.profile().index
    drawing._font_with.cache_clear()


def test_a_column_of_two_words_is_told_by_the_one_that_a_cluster_has():
    table = pd.DataFrame({"Was there a fire?": np.where(LABELS, "fire", "not fire"), "same": 1.0})
    profiles = Profiles(table, LABELS)
    assert profiles.typical()["cluster 1"].tolist() == ["200", "100% fire"]
    assert profiles.sentences()[1] == "200 rows; “Was there a fire?”: fire for 100%, others 0%"


OFTEN = ["Always", "Often", "Sometimes", "Rarely", "Never"]
COMPARES = np.repeat([*OFTEN, *OFTEN], [100, 70, 20, 5, 5, 10, 30, 80, 40, 40])


@pytest.mark.parametrize(("order", "answers"), [(OFTEN, "Always or Often"), (OFTEN[::-1], "Often or Always")])
def test_a_scale_is_told_by_its_answers_whichever_way_it_runs(order, answers):
    profiles = Profiles(pd.DataFrame({"compare prices": pd.Categorical(COMPARES, order, True)}), LABELS)
    assert profiles.sentences()[0] == f"200 rows; “compare prices”: {answers} for 85%, others 20%"
    assert "for 80%, others 15%" in profiles.sentences()[1]
    assert profiles.typical().loc[f"compare prices: {answers}"].tolist() == ["85%", "20%", "52%"]


def test_shares_show_a_difference_in_ratings_that_the_medians_hide():
    ratings = pd.DataFrame({"price": np.repeat([3, 5, 1, 3], [110, 90, 40, 160])})
    assert ratings.groupby(LABELS).median().price.tolist() == [3, 3]
    assert Profiles(ratings, LABELS).typical().loc["price: 5"][:2].tolist() == ["45%", "0%"]


def test_no_two_clusters_begin_with_the_same_description():
    labels = np.repeat([0, 1, 2], [100, 100, 800])
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {"member": labels < 2, "age": rng.normal(np.array([35, 45, 40])[labels], 5), "visits": labels / 3}
    )
    for columns in ["member", "age"], ["visits"]:
        openings = [text.split("; ")[1] for text in Profiles(table[columns], labels).sentences()]
        assert len(set(openings)) == 3
    assert sum("rows; member: yes" in text for text in Profiles(table.iloc[:, :2], labels).sentences()) == 1


@pytest.mark.parametrize(
    "question",
    [
        "Thinking about the last twelve months, how often did you {}?",
        "Thinking about the last twelve months, how often did you {} when shopping for your household?",
        "{}: how often did you do this, thinking about the last twelve months?",
    ],
)
def test_long_questions_keep_the_words_in_which_they_differ(question):
    items = ["compare prices", "compare brands", "use coupons", "ask the staff", "buy fruit", "buy bread"]
    table = pd.DataFrame({question.format(item): COMPARES for item in items})
    profiles = Profiles(table, LABELS)
    labels = [label.get_text() for label in profiles.plot().axes[0].get_yticklabels()]
    assert all(item.split()[-1] in label for item, label in zip(items, labels, strict=True))
    assert all(item.split()[-1] in profiles.sentences()[0] for item in items[:3])
