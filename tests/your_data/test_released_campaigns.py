"""A working folder that an earlier release left, in format 2. Its files are frozen."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

from afa_lib.your_data.buy import shopping
from afa_lib.your_data.campaign.folders import load_account
from afa_lib.your_data.decide import decisions as deciding


@pytest.fixture
def results(tmp_path, monkeypatch):
    monkeypatch.chdir(
        shutil.copytree(Path(__file__).parent / "stored/format_2/working_folder", tmp_path / "moved")
    )
    return Path.cwd() / "results/your_data"


@pytest.mark.parametrize(
    ("folder", "given", "found"),
    [
        ("what_to_buy", {"table": "customers.csv"}, (3, 22, 44, 150, 2, 16)),
        ("what_to_buy-suppliers", {"table": "suppliers.csv"}, (2, 8, 16, 40, 0, 10)),
        ("segments_that_pay", {"table": "past.csv", "new": "new.csv"}, (2, 6, 6, 30, 0, 16)),
        ("segments_that_pay", {"table": "past.csv", "answers": "shopping_list_1.csv"}, (2, 6, 6, 30, 0, 16)),
    ],
)
def test_it_opens_whole(results, folder, given, found):
    home, stored = results / folder.partition("-")[0], load_account(results / folder)
    notebook = shopping if home.name == "what_to_buy" else deciding
    campaign = notebook.run_round(home, **given).campaign
    account, n_bought = campaign.account, len(campaign.account.bought)
    assert campaign.folder == results / folder and account.answers == stored.answers
    counts = (
        campaign.round,
        n_bought,
        account.spent,
        campaign.settings.budget,
        len(account.answers) - n_bought,
    )
    assert (*counts, len(stored.rounds[-1].lines)) == found
    assert {line.address for line in stored.rounds[-1].lines} <= {line.address for line in account.listed}
    if notebook is shopping:
        clusters = pd.read_csv(results / folder / f"clusters_{campaign.round}.csv", index_col=0)["cluster"]
        assert stored.rounds[-1].labels == clusters.to_dict()
    assert not [path for path in campaign.publish().values() if "(2)" in path.name]


def test_an_old_list_still_fits_a_column_that_was_renamed(results):
    now = shopping.run_round(results / "what_to_buy", table="customers.csv", answers="shopping_list_1.csv")
    assert now.campaign.account.former_names == {"score": "rating"}
    assert (now.campaign.account.spent, now.campaign.round) == (44, 3)
