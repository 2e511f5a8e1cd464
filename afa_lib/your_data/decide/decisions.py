"""One run of segments_that_pay: fit to past rows, decide on new ones, and list the gaps worth buying."""

import math
import re
import warnings
from collections.abc import Hashable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from afa_lib.beyond.buying.decision_buyer import DecisionAcquisition
from afa_lib.beyond.new_rows import Change, NewRowsWarning
from afa_lib.beyond.segments.estimator import UtilityClustering
from afa_lib.beyond.segments.held_out import HeldOut
from afa_lib.beyond.segments.plan import Plan
from afa_lib.your_data.campaign.loading import open_campaign
from afa_lib.your_data.campaign.planning import Campaign, Tables
from afa_lib.your_data.campaign.results import Result
from afa_lib.your_data.decide import sql
from afa_lib.your_data.decide.action_list import as_files
from afa_lib.your_data.decide.settings import SegmentSettings
from afa_lib.your_data.history import History, by_label, history_from
from afa_lib.your_data.settings import RESET
from afa_lib.your_data.tables.matching import find_column
from afa_lib.your_data.tables.parsing import ParsedTable
from afa_lib.your_data.tables.reading import read_new
from afa_lib.your_data.tables.spelling import folded

LEANED_ON = 0.02  # of the columns' importance; to misread less loses only about that share of the gain
DOING_NOTHING = re.compile(
    r"(no|none|nothing|do nothing|leave alone|control|hold.?out|old|usual|false|0)\b.*"
)


@dataclass
class Decisions:
    """One decision, with its test. It is for the new rows with all answers so far, or else for the table."""

    campaign: Campaign[SegmentSettings]
    history: History
    test: HeldOut
    usual: Hashable  # what is done today
    why_usual: str  # empty if the user named it
    plan: Plan
    rows: pd.DataFrame  # the plan's rows as they are written, with their confidence
    changes: list[Change]  # how the new rows differ from the past ones
    digits: int  # the decimals with which an amount per row is shown

    @property
    def model(self) -> UtilityClustering:
        return self.test.model

    @property
    def proven(self) -> bool:
        """Whether the list's gain is beyond chance, and so is that of its segments, if it has any."""
        return self.plan.gain.low > 0 and (self.test.proven or not self.test.segmented)


def run_round(home: Path, **given: Any) -> Decisions:
    """Book the answers, fit the segments and decide on new rows. `given` are the notebook's parameters."""
    new = "" if given.get("new") == RESET else given.get("new")
    with (
        open_campaign(home, SegmentSettings, given, _read, Path(new or "").stem) as campaign,
        warnings.catch_warnings(action="ignore", category=NewRowsWarning),  # the report says it
    ):
        return _decide(campaign)


def _read(path: Path, settings: SegmentSettings) -> Tables:
    if not settings.new and (settings.answers or settings.costs is not None):
        raise ValueError("A shopping list needs both the file of `new` rows and the `costs` of their gaps.")
    is_buying = settings.budget < math.inf or settings.row_fee or settings.batch_size
    if is_buying and settings.costs is None and not settings.answers:
        raise ValueError(
            "`budget`, `row_fee` and `batch_size` are for filling gaps in the new rows, and need their "
            "`costs`. To cap what the actions may cost, set `action_budget` instead."
        )
    history = history_from(path, settings)
    new = read_new(settings.new, history.reading, settings, settings.new_sheet) if settings.new else None
    return Tables(history.reading, new, history)


def _decide(campaign: Campaign[SegmentSettings]) -> Decisions:
    history = campaign.tables.history
    new = campaign.tables.new
    settings = campaign.settings
    test = HeldOut(
        history,
        settings.n_clusters,
        settings.seed,
        by_label(settings.limits, history.payoff.columns, "limits"),
        settings.method,
        settings.evidence,
        history.known_before,
        settings.action_budget,
    )
    usual, why_usual = _usual_action(settings.usual_action, history, test)
    digits = decimals(test.payoff) + bool(test.log)
    plan = test.plan(history.reading.table, usual, fitted=True)
    rows = past_rows = _rounded_rows(plan, digits)
    changes = []
    if new:
        changes = _checked_changes(test.model, new, settings)
        plan = test.plan(campaign.table, usual)
        rows = _rounded_rows(plan, digits)
        if not test.model.rationed_:
            rows.insert(2, "confidence", test.model.confidence(campaign.table).round(2))

    campaign.results |= as_files(rows.loc[plan.listed.index], campaign)
    if campaign.account.prices:
        _list_gaps_that_pay(campaign, test.model, rows["action"])
    if new:
        campaign.add_rows("the new rows' actions", "new_segments", rows, campaign.table)
    campaign.add_rows("the past rows' segments", "segments", past_rows, history.reading.table)
    if settings.method == "rules":
        _add_sql(campaign, test.model)
    return Decisions(campaign, history, test, usual, why_usual, plan, rows, changes, digits)


def _add_sql(campaign: Campaign[SegmentSettings], model: UtilityClustering) -> None:
    try:
        query = sql.query(model, campaign.reading, campaign.file.stem)
        campaign.results["segments.sql"] = Result("the rules as SQL", f"{query}\n".encode())
    except ValueError as reason:
        campaign.notices.append(f"No SQL was written: {reason}")


def _usual_action(named: str, history: History, test: HeldOut) -> tuple[Hashable, str]:
    """What is done today, and why it was taken for that: the first sign that fits just one action."""
    payoff = history.payoff
    if named:
        [action] = by_label(((named, 0.0),), payoff.columns, "usual_action")
        return action, ""
    free = history.costs.index[history.costs == 0]
    signs = {
        "it neither costs nor earns anything": payoff.columns[~payoff.any()],
        "it alone costs nothing": free,
        "its name says so": [action for action in free if DOING_NOTHING.fullmatch(folded(action))],
    }
    for reason, actions in signs.items():
        if len(actions) == 1:
            return actions[0], reason
    return test.single_action, "it is the best one for all rows, and none stands for doing nothing"


def _checked_changes(model: UtilityClustering, new: ParsedTable, settings: SegmentSettings) -> list[Change]:
    """How the new rows differ. It stops the run if the decision leans on what cannot be recognised."""
    changes = model.fitted_rows_.compare(new.table.filter(list(new.kinds)))
    accepted = [find_column(name, new.table) for name in settings.accept_columns]
    importance = pd.Series(model.feature_importances_, model.encoder_.columns).drop(accepted)
    faults = [change for change in changes if not change.recognised and importance.get(change.column)]
    if sum(importance[fault.column] for fault in faults) > LEANED_ON:
        raise ValueError(
            f"{' '.join(map(str, faults))}\nThe decision leans on that, so nothing was written. Give the new "
            "rows the table's columns, words and units; a column may be empty if it is not known yet. Name a "
            "column in `ignore` if it is only known after the decision, or in `accept_columns` if the new "
            "rows are right as they are."
        )
    # A column that is for sale is meant to be empty.
    return [change for change in changes if change.kind != "empty" or settings.costs is None]


def _list_gaps_that_pay(
    campaign: Campaign[SegmentSettings], model: UtilityClustering, actions: pd.Series
) -> None:
    campaign.account.rounds[-1].labels = {str(row): str(action) for row, action in actions.items()}
    plan = campaign.plan()
    buyer = DecisionAcquisition(
        model,
        campaign.table,
        costs=plan.costs,
        row_fee=campaign.settings.row_fee,
        budget=plan.budget,
        random_state=campaign.settings.seed,
    )
    campaign.buy_with(buyer, plan)


def decimals(payoff: pd.DataFrame) -> int:
    """Enough decimal places to show a hundredth of the typical stake."""
    stake = np.ptp(payoff, axis=1).mean()
    return max(2, 2 - math.floor(math.log10(stake or 1)))


def _rounded_rows(plan: Plan, digits: int) -> pd.DataFrame:
    """Each row's segment, action, expected gain and cost, and every action's expected payoff."""
    return plan.rows.join(plan.expected.add_prefix("expected payoff of ")).round(digits + 1)
