"""Segments for a user's past rows, applied to new ones, and one round of buying for those decisions."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from afa_lib.beyond.decision_buyer import DecisionAcquisition
from afa_lib.beyond.profiles import Profiles
from afa_lib.beyond.segments.estimator import UtilityClustering
from afa_lib.beyond.segments.held_out import decimals
from afa_lib.beyond.segments.summary import arm_alarm, descriptions
from afa_lib.companion.datasets import load
from afa_lib.companion.writing import markdown_text
from afa_lib.your_data import folders, shopping
from afa_lib.your_data.campaign import Campaign, Tables
from afa_lib.your_data.history import (
    USE_THE_LOG,
    History,
    expected_gains,
    history_from,
    segment_earnings,
    shares_of,
    with_payoff_table,
)
from afa_lib.your_data.opening import open_campaign
from afa_lib.your_data.results import Result
from afa_lib.your_data.segment_settings import SegmentSettings
from afa_lib.your_data.settings import RESET, Request, shown
from afa_lib.your_data.tables.parsing import ParsedTable
from afa_lib.your_data.tables.payoff_tables import PayoffTable
from afa_lib.your_data.tables.reading import on_unlike_columns, read_new
from afa_lib.your_data.tables.spelling import listed

EXAMPLE_COSTS = 0.25


@dataclass
class Decisions:
    """The fitted segments, and what they decide for the new rows with all answers so far."""

    campaign: Campaign[SegmentSettings]
    history: History
    model: UtilityClustering
    new: pd.DataFrame | None  # by row: segment and action


def wines() -> Tables:
    """The built-in example: three bottles in four are history, and the others are new and mostly untested."""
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

    with open_campaign(home, SegmentSettings, given, _read, default_name) as campaign:
        return next_round(campaign)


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


def next_round(campaign: Campaign[SegmentSettings]) -> Decisions:
    history, new, settings = campaign.tables.history, campaign.tables.new, campaign.settings
    limits = shares_of(settings.limits, history, new)
    model = UtilityClustering(
        settings.n_clusters, method=settings.method, limits=limits, random_state=settings.seed
    )
    model.set_params(known_before=history.known_before)
    model.fit(history.features, history.log or history.payoff, groups=history.groups)
    if model.suspected_arms_:
        campaign.notices.insert(0, f"{arm_alarm(model.suspected_arms_)} {USE_THE_LOG}")
    decided = _decide_new_rows(campaign, model, new) if new else None
    past = history.reading.table
    campaign.add_rows("the past rows' segments", "segments", decide(model, past, history), past)
    if model.method == "rules":
        try:
            sql = model.to_sql(Path(settings.new or campaign.account.file or "wines").stem)
            campaign.results["segments.sql"] = Result("the rules as SQL", f"{sql}\n".encode())
        except ValueError as reason:
            campaign.notices.append(f"No SQL was written: {reason}")
    return Decisions(campaign, history, model, decided)


def _decide_new_rows(
    campaign: Campaign[SegmentSettings], model: UtilityClustering, new: ParsedTable
) -> pd.DataFrame:
    """Each new row's action with all answers so far; and, if gaps have prices, the list of those that pay."""
    history, settings = campaign.tables.history, campaign.settings
    if absent := [
        name for name in new.table.columns[model.feature_importances_ > 0] if name not in new.kinds
    ]:
        raise ValueError(
            f"The new rows lack the {listed('column', absent)}, which the segments use. Add what is lacking, "
            "empty if it is not known yet. If it is only known after the decision, name it in `ignore`."
        )
    campaign.notices += on_unlike_columns(history.reading, new)
    decided = decide(model, campaign.table, history)
    if campaign.account.prices:
        campaign.account.rounds[-1].labels = {
            str(row): str(action) for row, action in decided["action"].items()
        }
        plan = campaign.plan()
        money = {"costs": plan.costs, "row_fee": settings.row_fee, "budget": plan.budget}
        campaign.buy_with(
            DecisionAcquisition(model, campaign.table, random_state=settings.seed, **money), plan
        )
    campaign.add_rows("the new rows' actions", "new_segments", decided, campaign.table)
    return decided


def decide(model: UtilityClustering, table: pd.DataFrame, history: History) -> pd.DataFrame:
    """Each row's segment, its action, and what that is expected to gain."""
    labels = model.predict(table)
    chosen = pd.DataFrame({"segment": labels, "action": model.actions_[labels]}, table.index)
    return pd.concat([chosen, expected_gains(model, table, history)], axis=1)


def notes_on_log(history: History, worth: Any) -> list[str]:
    """What the reader of a conclusion must know if the payoffs come from an experiment."""
    if not history.log or history.outcome is None:
        return []
    origin = (
        f"The payoffs are estimated from an experiment, with {history.outcome.name!r} worth {shown(worth)}."
    )
    return [origin, *(note for note in history.log.notes if note != history.log.assumption)]


def segment_sentences(model: UtilityClustering, history: History, noun: str = "rows") -> str:
    """A line of Markdown for each segment: its action, and its rule or else who is in it."""
    lines, labels = [], model.labels_
    for label, text in zip(np.unique(labels), descriptions(model, history.features, labels), strict=True):
        if model.method_ == "rules":
            text = f"{(labels == label).sum():,} rows. Rule: {model.rules_[label]}"
        who, action = text.replace(" rows", f" {noun}", 1), model.actions_[label]
        lines.append(f"- **Segment {label}, {markdown_text(action)}:** {markdown_text(who)}.")
    return "\n".join(lines)


def describe_segments(model: UtilityClustering, history: History) -> pd.DataFrame:
    """Each segment's action, size, payoff and outcome; then its typical values, the most telling first."""
    typical = Profiles(history.features, model.labels_, "segment").typical()
    earnings = segment_earnings(model, history)
    actions = pd.DataFrame({"action": [*model.actions_[list(earnings.index[:-1])], ""]})
    money = earnings.map(lambda value: f"{value:z,.{decimals(history.payoff)}f}", na_action="ignore")
    parts = [actions.T, typical[:1], money.T]
    if history.outcome is not None and not history.log:  # a log's is among the earnings, by action
        parts.append(outcome_rates(history.outcome, model.labels_))
    return pd.concat([part.set_axis(typical.columns, axis=1) for part in [*parts, typical[1:]]])


def outcome_rates(outcome: pd.Series, labels: np.ndarray) -> pd.DataFrame:
    """The share of each outcome in each segment, and in all rows."""
    rates = pd.crosstab(outcome.to_numpy(), labels, margins=True, normalize="columns")
    return rates.map("{:.0%}".format).set_axis([f"{outcome.name} is {value}" for value in rates.index])
