"""What a round with given segments hands over, and where it stops."""

import numpy as np
import pandas as pd
import pytest

from afa_lib import TypingTool
from afa_lib.your_data.buy import shopping

WORDS = ["never", "rarely", "often", "always"]


@pytest.fixture
def survey(tmp_path, monkeypatch):
    """Ninety people with a segment, and thirty who have answered nothing."""
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(1000)
    kinds = rng.integers(3, size=90)
    levels = (2 * np.eye(3)[kinds] + rng.normal(0.5, 0.6, (90, 3))).round().clip(0, 3).astype(int)
    table = pd.DataFrame(np.array(WORDS)[levels], columns=["Do you cook?", "Do you haggle?", "Do you order?"])
    table["spend"] = (50 + 10 * kinds + rng.normal(0, 8, 90)).round(1)
    table["type"] = np.array(["Foodies", "Savers", "Hurriers"])[kinds]
    return table.reindex(range(120)).rename(index="p{}".format).rename_axis("id")


def run_round(home, table, **settings):
    table.to_csv("table.csv")
    return shopping.run_round(
        home / "out", table="table.csv", segments="type", order=",".join(WORDS), **settings
    )


def test_the_published_tool_places_new_rows_as_the_round_does(survey, tmp_path):
    new = survey[:30].drop(columns="type")
    new.to_csv("new.csv")
    now = run_round(tmp_path, survey, new="new.csv")
    files = {path.name: path for path in now.campaign.publish().values()}
    tool = TypingTool.load(files["typing_tool.json"])
    assert tool.place(new).segment.tolist() == now.placed["cluster"].tolist()
    assert tool.place(new).confidence.tolist() == pytest.approx(now.placed["confidence"].tolist(), abs=1e-4)
    assert files["typing_tool.html"].read_bytes().decode() == tool.as_html()
    assert tool.questions[0].options == WORDS


@pytest.mark.parametrize(("name", "n_rows"), [("unknown", 10), ("Foodie", 1)])
def test_a_doubtful_name_stops_the_round_until_it_is_said_to_be_meant(survey, tmp_path, name, n_rows):
    survey.iloc[:n_rows, -1] = name
    with pytest.raises(ValueError, match=f"Is '{name}' a segment.*real_segments"):
        run_round(tmp_path, survey)
    now = run_round(tmp_path, survey, real_segments=name)
    assert now.rows["cluster"].iloc[0] == name
    # One row's answers could be read off the file.
    assert ("typing_tool.json" in now.campaign.results) == (n_rows > 1)


def test_a_doubtful_name_among_new_rows_stops_too(survey, tmp_path):
    survey[:10].assign(type="unknown").to_csv("new.csv")
    with pytest.raises(ValueError, match="Is 'unknown' a segment"):
        run_round(tmp_path, survey, new="new.csv")


def test_new_rows_in_another_unit_are_placed_without_that_column(survey, tmp_path):
    survey[:60].assign(spend=100 * survey.spend, type=None).to_csv("new.csv")
    now = run_round(tmp_path, survey, new="new.csv")
    assert any("'spend' looks nothing like" in notice for notice in now.campaign.notices)
    assert (now.placed["cluster"] == survey["type"][:60]).mean() > 0.8
