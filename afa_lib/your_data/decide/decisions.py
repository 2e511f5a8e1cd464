"""Segments for a user's past rows, applied to new ones, and one round of buying for those decisions."""

from collections.abc import Hashable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from afa_lib.beyond.buying.decision_buyer import DecisionAcquisition
from afa_lib.beyond.segments.estimator import UtilityClustering
from afa_lib.beyond.segments.held_out import HeldOut
from afa_lib.your_data.campaign import folders
from afa_lib.your_data.campaign.loading import open_campaign
from afa_lib.your_data.campaign.planning import Campaign, Tables
from afa_lib.your_data.campaign.results import Result
from afa_lib.your_data.decide import sql
from afa_lib.your_data.decide.action_list import ActionList, action_list, as_files, usual_action
from afa_lib.your_data.decide.settings import Amounts, SegmentSettings
from afa_lib.your_data.history import History, by_label, history_from, with_payoff_table
from afa_lib.your_data.settings import RESET, Request
from afa_lib.your_data.tables.options import ReadOptions
from afa_lib.your_data.tables.parsing import ParsedTable
from afa_lib.your_data.tables.payoff_tables import PayoffTable
from afa_lib.your_data.tables.raw_cells import OwnFile, own_file
from afa_lib.your_data.tables.reading import on_unlike_columns, read_new
from afa_lib.your_data.tables.spelling import listed

EXAMPLE_COSTS = 0.25


@dataclass
class Decisions:
    """One decision, with its test. It is for the new rows with all answers so far, or else for the table."""

    campaign: Campaign[SegmentSettings]
    history: History
    test: HeldOut
    usual: Hashable  # the action that gains are measured against
    why_usual: str  # empty if the user named it
    file: OwnFile  # of the rows that were decided
    rows: pd.DataFrame  # each one's segment, action and expected gains
    listed: ActionList

    @property
    def model(self) -> UtilityClustering:
        return self.test.model


def wines() -> Tables:
    """The built-in example: three bottles in four are history, and the others are new and mostly untested."""
    from afa_lib.companion.datasets import load
    from afa_lib.your_data.buy import shopping

    untested, complete = shopping.wines()
    cultivars = load("wine")[1].str.replace("class_", "cultivar ").to_numpy()
    new = np.arange(len(complete)) % 4 == 0
    earnings = {"sell as red": [12, 0, 0], "sell as rosé": [0, 3, 9], "sell in bulk": [4, 4, 4]}
    payoffs = pd.DataFrame.from_dict(earnings, "index", columns=sorted(set(cultivars)))
    terms = PayoffTable(payoffs, pd.Series([2.0, 2.0, 0.0], payoffs.index))
    history = with_payoff_table(ParsedTable.of(complete.assign(cultivar=cultivars)[~new]), "cultivar", terms)
    return Tables(history.reading, ParsedTable.of(untested.table[new]), history)


def run_round(home: Path, **given: Any) -> Decisions:
    """Book the answers, fit the segments and decide on new rows. `given` are the notebook's parameters."""
    if not given.get("table") and given.get("costs", "") == "":
        given["costs"] = EXAMPLE_COSTS

    def default_name(request: Request) -> str:
        """A campaign buys values for the new rows, so it is called after their file."""
        if given.get("new", "") not in ("", None, RESET):
            return Path(given["new"]).stem
        file = Path(request.table).name
        ours = [account.campaign for account in folders.campaigns_beside(home) if account.file == file]
        if request.answers and len(ours) > 1:
            raise ValueError(
                f"{file} has the {listed('campaign', ours)}. Say in `campaign` which one is answered."
            )
        return ours[0] if request.answers and ours else Path(file).stem

    files = []

    def read(path: Path | None, settings: SegmentSettings) -> Tables:
        tables = _read(path, settings)
        of_new = ReadOptions(sheet=settings.new_sheet, decimal=settings.decimal, encoding=settings.encoding)
        files.append(own_file(settings.new or path, tables.with_gaps, of_new if settings.new else settings))
        return tables

    with open_campaign(home, SegmentSettings, given, read, default_name) as campaign:
        return _next_round(campaign, files[-1])


def _read(path: Path | None, settings: SegmentSettings) -> Tables:
    if not path:
        if any([settings.outcome, settings.payoffs, settings.payoff_columns, settings.action, settings.new]):
            raise ValueError("Give your file as `table`, or clear the other file and column parameters.")
        return wines()
    if not settings.new and (settings.answers or settings.costs is not None):
        raise ValueError("A shopping list needs both the file of `new` rows and the `costs` of their gaps.")
    history = history_from(path, settings)
    new = read_new(settings.new, history.reading, settings, settings.new_sheet) if settings.new else None
    return Tables(history.reading, new, history)


def _next_round(campaign: Campaign[SegmentSettings], file: OwnFile) -> Decisions:
    history, new, settings = campaign.tables.history, campaign.tables.new, campaign.settings
    limits = shares_of(settings.limits, history, new)
    test = HeldOut(
        history,
        settings.n_clusters,
        settings.seed,
        limits,
        settings.method,
        settings.evidence,
        history.known_before,
    )
    usual, why_usual = usual_action(settings.usual_action, history, test)
    model, past = test.model, history.reading.table
    rows = of_past = _decide(test, past, usual)
    if new:
        _check_new_rows(campaign, model, new)
        rows = _decide(test, campaign.table, usual)
        if not limits:
            rows.insert(2, "confidence", model.confidence(campaign.table).round(2))
    to_treat = action_list(test, rows, campaign.table, usual, history.costs)
    campaign.results |= as_files(to_treat.rows, file, campaign.table)
    if new:
        if campaign.account.prices:
            _list_gaps_that_pay(campaign, model, rows["action"])
        campaign.add_rows("the new rows' actions", "new_segments", rows, campaign.table)
    campaign.add_rows("the past rows' segments", "segments", of_past, past)
    if settings.method == "rules":
        try:
            query = f"{sql.query(model, file)}\n"
            campaign.results["segments.sql"] = Result("the rules as SQL", query.encode())
        except ValueError as reason:
            campaign.notices.append(f"No SQL was written: {reason}")
    return Decisions(campaign, history, test, usual, why_usual, file, rows, to_treat)


def shares_of(limits: Amounts, history: History, new: ParsedTable | None = None) -> dict[Hashable, float]:
    """Limits as shares. A whole number is a count of the new rows, or else of the table's."""
    n_rows = len((new or history.reading).table)
    return {
        action: min(most / n_rows if isinstance(most, int) else most, 1.0)
        for action, most in by_label(limits, history.payoff.columns, "limits").items()
    }


def _check_new_rows(campaign: Campaign[SegmentSettings], model: UtilityClustering, new: ParsedTable) -> None:
    used = new.table.columns[model.feature_importances_ > 0]
    if absent := [name for name in used if name not in new.kinds]:
        raise ValueError(
            f"The new rows lack the {listed('column', absent)}, which the segments use. Add what is lacking, "
            "empty if it is not known yet. If it is only known after the decision, name it in `ignore`."
        )
    campaign.notices += on_unlike_columns(campaign.tables.table, new)


def _list_gaps_that_pay(
    campaign: Campaign[SegmentSettings], model: UtilityClustering, actions: pd.Series
) -> None:
    campaign.account.rounds[-1].labels = {str(row): str(action) for row, action in actions.items()}
    plan, settings = campaign.plan(), campaign.settings
    money = {"costs": plan.costs, "row_fee": settings.row_fee, "budget": plan.budget}
    campaign.buy_with(DecisionAcquisition(model, campaign.table, random_state=settings.seed, **money), plan)


def _decide(test: HeldOut, table: pd.DataFrame, usual: Hashable) -> pd.DataFrame:
    """Each row's segment and action, what that should gain over the usual and the next best, and payoffs."""
    labels, expected = test.model.predict(table), test.model.expected_payoff(table)
    actions = test.model.actions_[labels]
    chosen = expected.columns.to_numpy() == actions[:, None]
    own, next_best = expected.where(chosen).max(axis=1), expected.mask(chosen).max(axis=1)
    gains = pd.DataFrame({"expected gain": own - expected[usual], "lead over next best": own - next_best})
    money = pd.concat([gains, expected.add_prefix("expected payoff of ")], axis=1).round(test.digits + 1)
    return pd.concat([pd.DataFrame({"segment": labels, "action": actions}, table.index), money], axis=1)
