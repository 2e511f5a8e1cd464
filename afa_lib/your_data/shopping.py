"""One round of buying for a clustering of a user's table."""

import re
import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.exceptions import ConvergenceWarning

from afa_lib.acquisition.prices import fits
from afa_lib.acquisition.simulation import hide
from afa_lib.beyond.cluster_buyer import Acquisition
from afa_lib.companion.datasets import load
from afa_lib.your_data import inputs
from afa_lib.your_data.account import Round
from afa_lib.your_data.campaign import Campaign, Tables
from afa_lib.your_data.fingerprints import digest
from afa_lib.your_data.forecast import Market, compare_cluster_counts, fewest_that_fit
from afa_lib.your_data.opening import open_campaign
from afa_lib.your_data.page import Page
from afa_lib.your_data.tables.layout import listed
from afa_lib.your_data.tables.long_tables import without_row_means
from afa_lib.your_data.tables.reading import ParsedTable
from afa_lib.your_data.tables.spelling import folded
from afa_lib.your_data.terms import STANDING, number

TERMS = (*STANDING, "center_rows", *inputs.OPTIONS)  # the parameters that the account remembers
TRIAL = 0.1  # of the money that is left
DEFAULTS = {"budget": 100, "costs": 1}


@dataclass
class ClusteredRound:
    """The clusters with all answers so far."""

    campaign: Campaign
    buyer: Acquisition
    market: Market
    rows: pd.DataFrame  # by row: cluster, confidence and, after the first round, previous_cluster
    gains: pd.Series | None  # by number of clusters, if that had to be suggested


def wines() -> tuple[ParsedTable, pd.DataFrame]:
    """The built-in example, wines with 4 of their 13 measurements each; and the table with all of them."""
    complete, _ = load("wine")
    complete.index = pd.Index([f"{n:04d}" for n in range(1, len(complete) + 1)], name="bottle")
    known = hide(complete.to_numpy(), 4, np.random.default_rng(0))
    return inputs.example(pd.DataFrame(known, complete.index, complete.columns)), complete


def run_round(page: Page, table: str, answers: Any = "", **given: Any) -> ClusteredRound:
    """Book the answers, cluster the table, and write the next list. `given` are the notebook's parameters."""
    path = page.locate(table, "table") if table else None
    given = page.with_files(given | {"n_clusters": given.get("n_clusters") or ""})

    def read(terms: dict[str, Any]) -> Tables:
        return Tables(inputs.read(path, **inputs.among(terms, inputs.OPTIONS)) if path else wines()[0])

    lists = page.locate_all(answers, "answers")
    with open_campaign(
        page.home, path.name if path else "", given, lists, read, defaults=DEFAULTS
    ) as campaign:
        return next_round(campaign)


def next_round(campaign: Campaign) -> ClusteredRound:
    """Go on from the last round's clusters, and list what the rest of the budget is best spent on."""
    plan, seed, turn = campaign.plan(), campaign.seed, campaign.account.round(campaign.round)
    earlier = [past for past in campaign.account.rounds if past.number < turn.number and past.labels]
    # In a fixed order, so that sorting the table changes nothing.
    table = _as_clustered(campaign.table, campaign.terms).sort_index().sort_index(axis=1)
    k = number(campaign.terms, "n_clusters", 0, whole=True) or (earlier[-1].n_clusters if earlier else 0)
    gains = None if k else compare_cluster_counts(table, seed)
    k = k if gains is None else fewest_that_fit(gains)
    if earlier and earlier[-1].n_clusters != k:
        campaign.notices.append(
            f"The last round had {earlier[-1].n_clusters} clusters, so these are found afresh."
        )
        earlier = []
    bought = table.notna() & campaign.original.isna().reindex_like(table)
    untried = _beyond_trial(campaign, table)
    market = Market(
        table, k, plan.costs.reindex_like(table).mask(untried, np.inf), campaign.row_fee, bought=bought
    )

    def labels_of(past: Round) -> pd.Series:
        return pd.Series([past.labels.get(str(row)) for row in table.index], table.index, "Int64")

    def buyer_from(start: Round | None) -> Acquisition:
        return replace(market, labels=labels_of(start) if start else None).buyer(seed, budget=plan.budget)

    # With no new answer nobody moves: the fit is made as it was then, and its clusters stand.
    turn.digest = digest(table)
    unchanged = bool(earlier) and earlier[-1].digest == turn.digest
    starts = [
        past for past in earlier if past.n_clusters == k and not (unchanged and past.digest == turn.digest)
    ]
    with warnings.catch_warnings(record=True, action="always", category=ConvergenceWarning) as caught:
        buyer = buyer_from(starts[-1] if starts else None)
        labels = labels_of(earlier[-1]).fillna(buyer.labels_).astype(int) if unchanged else buyer.labels_
        if (labels != buyer.labels_).any():  # the seed or the release was another then
            buyer = buyer_from(earlier[-1])
    campaign.notices += dict.fromkeys(str(warning.message) for warning in caught or ())

    rows = pd.DataFrame({"cluster": labels, "confidence": buyer.confidence_.round(4)})
    if earlier:
        rows["previous_cluster"] = labels_of(earlier[-1])
    turn.n_clusters, turn.confidence = k, round(float(rows["confidence"].mean()), 6)
    turn.labels = {str(row): int(label) for row, label in labels.items()}
    campaign.buy_with(buyer, plan)
    rows = rows.reindex(campaign.table.index)
    campaign.write("every row's cluster", inputs.beside(rows, campaign.table), f"clusters_{turn.number}")
    market = replace(
        market, labels=labels, costs=campaign.on_offer().reindex_like(table).mask(untried, np.inf)
    )
    return ClusteredRound(campaign, buyer, market, rows, gains)


def place_new_rows(now: ClusteredRound, file: Any, sheet: Any = "") -> tuple[pd.Series, list[str]]:
    """The clusters of a second file's rows, which move nobody; and notices on that file."""
    campaign = now.campaign
    words = dict.fromkeys(campaign.table.select_dtypes(exclude="number"), "category")
    first = replace(campaign.tables.table, table=campaign.table, kinds=campaign.tables.table.kinds | words)
    new = inputs.read_new(file, first, sheet=sheet, **inputs.among(campaign.terms, inputs.SPELLING))
    if absent := [name for name in new.table if name not in new.kinds]:
        new.notices.append(f"The new rows lack the {listed('column', absent)}: taken as gaps.")
    labels = now.buyer.predict(_as_clustered(new.table, campaign.terms))
    campaign.write("the new rows' clusters", inputs.beside(labels.to_frame(), new.table), "new_clusters")
    return labels, new.notices


def _beyond_trial(campaign: Campaign, table: pd.DataFrame) -> pd.DataFrame:
    """The cells of empty columns that are held back, unless the user has priced the column by name.

    An export often has columns that nobody can fill, so these first get a small trial between them.
    """
    costs = str(campaign.terms.get("costs", 1))
    named = {folded(name) for name in re.findall(r"([^,;=]+)=", costs)}
    by_file = "=" not in costs and "*" not in campaign.account.prices
    empty = [name for name in table if table[name].isna().all() and not by_file and folded(name) not in named]
    held = pd.DataFrame(False, table.index, table.columns)
    if empty:
        rows = table.sample(frac=1, random_state=campaign.seed).index
        due = (campaign.on_offer().loc[rows, empty] + campaign.row_fee).replace(np.inf, 0)
        held[empty] = ~fits(due.cumsum(), TRIAL * campaign.left / len(empty))
        campaign.notices.append(
            f"Nothing is known in the {listed('column', empty)}, so at most {TRIAL:.0%} of the money goes "
            "there, as a trial. To buy more, price a column by name in `costs`; to buy none, `ignore` it."
        )
    return held


def _as_clustered(table: pd.DataFrame, terms: dict[str, Any]) -> pd.DataFrame:
    """Rows are centred only once the answers are in, since those come on the raters' own scales."""
    return without_row_means(table) if is_centred(terms) else table


def is_centred(terms: dict[str, Any]) -> bool:
    word = str(terms.get("center_rows", "no")).lower()
    if word not in ("yes", "true", "no", "false"):
        raise ValueError(f'`center_rows` is {word!r}; give "yes" or "no".')
    return word in ("yes", "true")
