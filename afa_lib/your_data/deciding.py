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
from afa_lib.beyond.segments.summary import descriptions
from afa_lib.companion.datasets import load
from afa_lib.companion.writing import markdown_text
from afa_lib.your_data import inputs, shopping
from afa_lib.your_data.campaign import Campaign, Tables
from afa_lib.your_data.history import (
    History,
    expected_gains,
    read_history,
    read_limits,
    segment_earnings,
    with_payoff_table,
)
from afa_lib.your_data.opening import open_campaign
from afa_lib.your_data.page import Page
from afa_lib.your_data.tables.layout import listed
from afa_lib.your_data.tables.payoff_tables import PayoffTable
from afa_lib.your_data.tables.writing import write_new
from afa_lib.your_data.terms import STANDING, number

EARNINGS = ("outcome", "payoffs", "scale_by", "payoff_columns", "action", "reward")
DETAILS = ("reward_worth", "action_costs", "propensity", "groups", "known_before")
TERMS = (*STANDING, *EARNINGS, *DETAILS, "method", "limits", "new", "new_sheet", *inputs.OPTIONS)
N_SEGMENTS = 5


@dataclass
class Decisions:
    """The fitted segments, and what they decide for the new rows with all answers so far."""

    campaign: Campaign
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
    history = with_payoff_table(inputs.example(complete.assign(cultivar=cultivars)[~new]), "cultivar", terms)
    return Tables(history.reading, inputs.example(untested.table[new]), history)


def run_round(page: Page, table: str, answers: Any = "", **given: Any) -> Decisions:
    """Fit the segments, book the answers, and write the files. `given` are the notebook's parameters."""
    path, given = page.locate(table, "table") if table else "", page.with_files(given)
    own = bool(path) or any(given.get(name) for name in (*EARNINGS, "new"))

    def read(terms: dict[str, Any]) -> Tables:
        if not own:
            return wines()
        options = inputs.among(terms, (*EARNINGS, *DETAILS, *inputs.OPTIONS))
        history = read_history(str(path), seed=number(terms, "seed", 0, whole=True), **options)
        spelling = inputs.among(terms, inputs.SPELLING) | {"sheet": terms.get("new_sheet", "")}
        if "new" not in terms and (answers or "costs" in terms):
            raise ValueError(
                "A shopping list needs both the file of `new` rows and the `costs` of their gaps."
            )
        new = inputs.read_new(terms["new"], history.reading, **spelling) if "new" in terms else None
        return Tables(history.reading, new, history)

    defaults = {"costs": 0.25} if not own else {} if given.get("new") or answers else None
    lists, name = page.locate_all(answers, "answers"), Path(path).name
    with open_campaign(page.home, name, given, lists, read, defaults=defaults) as campaign:
        return next_round(campaign)


def next_round(campaign: Campaign) -> Decisions:
    history, new, terms = campaign.tables.history, campaign.tables.new, campaign.terms
    limits = read_limits(terms.get("limits", ""), history, new)
    k = number(terms, "n_clusters", N_SEGMENTS, whole=True)
    model = UtilityClustering(
        k, method=terms.get("method", "auto"), limits=limits, random_state=campaign.seed
    )
    model.fit(history.features, history.payoff, groups=history.groups)
    decided = None
    if new:
        if absent := [
            name for name in new.table.columns[model.feature_importances_ > 0] if name not in new.kinds
        ]:
            raise ValueError(
                f"The new rows lack the {listed('column', absent)}, which the segments use. Add what is "
                "lacking, empty if it is not known yet. If it is only known after the decision, name it in "
                "`ignore`."
            )
        decided = decide(model, campaign.table, history)
        if campaign.account.prices:
            campaign.account.round(campaign.round).labels = {
                str(r): str(a) for r, a in decided["action"].items()
            }
            plan = campaign.plan()
            money = {"costs": plan.costs, "row_fee": campaign.row_fee, "budget": plan.budget}
            campaign.buy_with(
                DecisionAcquisition(model, campaign.table, random_state=campaign.seed, **money), plan
            )
        else:
            campaign.account.rounds = [turn for turn in campaign.account.rounds if turn.lines]
            campaign.round = 0
            campaign.save()
        campaign.write("the new rows' actions", inputs.beside(decided, campaign.table), "new_segments")
    past = history.reading.table
    campaign.write("the past rows' segments", inputs.beside(decide(model, past, history), past), "segments")
    if model.method == "rules":
        try:
            sql = model.to_sql(Path(terms.get("new") or campaign.file or "wines").stem)
            campaign.written["the rules as SQL"] = write_new(
                campaign.folder / "segments.sql", f"{sql}\n".encode()
            )
        except ValueError as reason:
            campaign.notices.append(f"No SQL was written: {reason}")
    return Decisions(campaign, history, model, decided)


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
        f"The payoffs are estimated from an experiment, with {history.outcome.name!r} worth {worth or 1}."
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
