import ast
import csv

import pandas as pd
import pytest

from afa_lib import HeldOut
from afa_lib.companion import notebooks
from afa_lib.your_data.campaign.loading import open_campaign
from afa_lib.your_data.campaign.planning import Tables
from afa_lib.your_data.campaign.results import THE_LIST
from afa_lib.your_data.settings import ClusterSettings
from afa_lib.your_data.tables.reading import read_file


class Desk:
    """A table, and the lists that go back and forth. No model runs: the test says what is `wanted`."""

    def __init__(self, folder, table):
        self.folder = folder
        self.home = folder / "out/your_data/campaign"
        self.count = 0
        self.use(table)

    def use(self, table, name="table.csv"):
        self.table = self.folder / name
        self.table.write_text(table, encoding="utf-8")

    def run(self, *lists, wanted=(), **given):
        def read(path, settings):
            return Tables(read_file(path, settings))

        given |= {"table": self.table, "answers": list(lists)}
        with open_campaign(self.home, ClusterSettings, given, read) as campaign:
            plan = campaign.plan()
            if wanted:
                plan.standing = []
            campaign.issue(plan, pd.DataFrame(wanted, columns=["row", "column"]))
        campaign.list = campaign.publish()[THE_LIST]
        campaign.said = "\n".join([*campaign.notices, *(remark.text for remark in campaign.remarks)])
        return campaign

    def lines_of(self, campaign):
        return list(csv.DictReader(campaign.list.read_text("utf-8-sig").splitlines()))

    def save(self, lines, answers=None, separator=",", encoding="utf-8", name=None):
        for line in lines:
            line["value"] = (answers or {}).get(f"{line['row']} {line['column']}", line["value"])
        self.count += 1
        path = self.folder / (name or f"filled {self.count}.csv")
        with path.open("w", newline="", encoding=encoding) as file:
            writer = csv.DictWriter(file, list(lines[0]), delimiter=separator, restval="")
            writer.writeheader()
            writer.writerows(lines)
        return path


@pytest.fixture(scope="session")
def reliance_on():
    """The check of segments_that_pay for a column that gives the answer away, for a history and a count."""
    cells = [cell for cell in notebooks.read("your_data/segments_that_pay").cells if cell.cell_type == "code"]
    statements = ast.parse("\n".join(cell.source for cell in cells)).body
    definitions = [
        one for one in statements if isinstance(one, ast.Import | ast.ImportFrom | ast.FunctionDef)
    ]
    names = {}
    exec(compile(ast.Module(definitions, []), "segments_that_pay", "exec"), names)
    return lambda history, n_clusters: names["reliance_of"](HeldOut(history, n_clusters), history)


@pytest.fixture
def new_desk(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda table: Desk(tmp_path, table)
