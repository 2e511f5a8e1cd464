"""Working folders that earlier releases left, in formats 2 and 3. Their files are frozen."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

from afa_lib.your_data.buy import shopping
from afa_lib.your_data.campaign.stored import load_account
from afa_lib.your_data.decide import decisions

FOLDERS = {2: "format_2/working_folder", 3: "format_3_working_folder"}


@pytest.fixture
def results_of(tmp_path, monkeypatch):
    def copied(version):
        monkeypatch.chdir(
            shutil.copytree(Path(__file__).parent / "stored" / FOLDERS[version], tmp_path / "moved")
        )
        return Path.cwd() / "results/your_data"

    return copied


@pytest.mark.parametrize(
    ("version", "folder", "given", "found"),
    [
        (
            2,
            "what_to_buy",
            {"table": "customers.csv", "answers": "shopping_list_1.csv"},
            (3, 22, 44, 150, 2, 16),
        ),
        (2, "what_to_buy-suppliers", {"table": "suppliers.csv"}, (2, 8, 16, 40, 0, 10)),
        (2, "segments_that_pay", {"table": "past.csv", "new": "new.csv"}, (2, 6, 6, 30, 0, 16)),
        (
            2,
            "segments_that_pay",
            {"table": "past.csv", "answers": "shopping_list_1.csv"},
            (2, 6, 6, 30, 0, 16),
        ),
        (3, "what_to_buy", {"table": "customers.csv", "answers": "one.csv"}, (3, 10, 32, 120, 1, 14)),
        (3, "what_to_buy", {"table": "customers.csv", "answers": "one_mended.csv"}, (3, 10, 32, 120, 1, 14)),
        (3, "what_to_buy-panel", {"table": "panel.csv"}, (2, 20, 20, 60, 0, 20)),
    ],
)
def test_it_opens_whole_and_nobody_moves(results_of, version, folder, given, found):
    results = results_of(version)
    home = results / folder.partition("-")[0]
    stored = load_account(results / folder)
    notebook = shopping if home.name == "what_to_buy" else decisions
    campaign = notebook.run_round(home, **given).campaign
    account = campaign.account
    assert campaign.folder == results / folder and account.ledger == stored.ledger
    n_bought = len(account.bought)
    n_unavailable = len(account.answers) - n_bought
    money = (account.spent, campaign.settings.budget)
    assert (campaign.round, n_bought, *money, n_unavailable, len(campaign.lines)) == found
    assert campaign.lines == stored.lines_of(campaign.round)
    if notebook is shopping:
        clusters = pd.read_csv(results / folder / f"clusters_{campaign.round}.csv", index_col=0)["cluster"]
        assert account.rounds[-1].labels == clusters.to_dict()
    assert not [path for path in campaign.publish().values() if "(2)" in path.name]
    assert load_account(results / folder) == account
