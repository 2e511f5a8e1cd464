"""One round of buying for a clustering of a user's table."""

import warnings
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.exceptions import ConvergenceWarning

from afa_lib.acquisition.prices import fits
from afa_lib.acquisition.simulation import hide
from afa_lib.beyond.cluster_buyer import Acquisition
from afa_lib.companion.datasets import load
from afa_lib.your_data.account import Round
from afa_lib.your_data.campaign import Campaign, Tables
from afa_lib.your_data.fingerprints import digest
from afa_lib.your_data.forecast import Market, compare_cluster_counts, fewest_that_fit
from afa_lib.your_data.opening import open_campaign
from afa_lib.your_data.settings import ClusterSettings
from afa_lib.your_data.tables.long_tables import without_row_means
from afa_lib.your_data.tables.matching import columns_called
from afa_lib.your_data.tables.parsing import ParsedTable
from afa_lib.your_data.tables.reading import on_unlike_columns, read_new, read_own
from afa_lib.your_data.tables.spelling import listed

TRIAL = 0.1  # of the money that is left
N_DRAWS = 50  # of a new row's gaps, behind its confidence


@dataclass
class ClusteredRound:
    """The clusters with all answers so far."""

    campaign: Campaign[ClusterSettings]
    buyer: Acquisition
    market: Market
    rows: pd.DataFrame  # by row: cluster, confidence and, after the first round, previous_cluster
    gains: pd.Series | None  # by number of clusters, if that had to be suggested
    new: ParsedTable | None = None
    placed: pd.DataFrame | None = None  # by row of `new`: cluster and confidence


def wines() -> tuple[ParsedTable, pd.DataFrame]:
    """The built-in example, wines with 4 of their 13 measurements each; and the table with all of them."""
    complete, _ = load("wine")
    complete.index = pd.Index([f"{n:04d}" for n in range(1, len(complete) + 1)], name="bottle")
    known = hide(complete.to_numpy(), 4, np.random.default_rng(0))
    return ParsedTable.of(pd.DataFrame(known, complete.index, complete.columns)), complete


def run_round(home: Path, **given: Any) -> ClusteredRound:
    """Book the answers, cluster the table, and plan the next list. `given` are the notebook's parameters."""

    def read(path: Path | None, settings: ClusterSettings) -> Tables:
        return Tables(read_own(path, settings) if path else wines()[0])

    with open_campaign(home, ClusterSettings, given, read) as campaign:
        now = next_round(campaign)
        if campaign.settings.new:
            _place_new_rows(now, campaign.settings.new)
        return now


def next_round(campaign: Campaign[ClusterSettings]) -> ClusteredRound:
    """Go on from the last round's clusters, and list what the rest of the budget is best spent on."""
    settings, plan, turn = campaign.settings, campaign.plan(), campaign.account.rounds[-1]
    seed = settings.seed
    earlier = [past for past in campaign.account.rounds if past.number < turn.number and past.labels]
    # In a fixed order, so that sorting the table changes nothing.
    table = _as_clustered(campaign.table, settings).sort_index().sort_index(axis=1)
    k = settings.n_clusters or (earlier[-1].n_clusters if earlier else 0)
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
        table, k, plan.costs.reindex_like(table).mask(untried, np.inf), settings.row_fee, bought=bought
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
    campaign.add_rows("every row's cluster", f"clusters_{turn.number}", rows, campaign.table, turn.number)
    market = replace(
        market, labels=labels, costs=campaign.on_offer().reindex_like(table).mask(untried, np.inf)
    )
    return ClusteredRound(campaign, buyer, market, rows, gains)


def _place_new_rows(now: ClusteredRound, file: Path) -> None:
    """Give a second file's rows their clusters, which moves nobody."""
    campaign, settings, model = now.campaign, now.campaign.settings, now.buyer.model_
    first = replace(campaign.tables.table, table=campaign.table)
    now.new = new = read_new(file, first, settings, settings.new_sheet)
    if absent := [name for name in new.table if name not in new.kinds]:
        campaign.notices.append(f"The new rows lack the {listed('column', absent)}: taken as gaps.")
    campaign.notices += on_unlike_columns(first, new)
    table = _as_clustered(new.table, settings)[now.market.table.columns]
    labels, rng = now.buyer.predict(table), np.random.default_rng(settings.seed)
    stays = [model.predict(model.sample_gaps(table, rng)) == labels for _ in range(N_DRAWS)]
    now.placed = pd.DataFrame({"cluster": labels, "confidence": np.mean(stays, axis=0).round(4)})
    campaign.add_rows("the new rows' clusters", "new_clusters", now.placed, new.table)


def _beyond_trial(campaign: Campaign[ClusterSettings], table: pd.DataFrame) -> pd.DataFrame:
    """The cells of empty columns that are held back, unless the user has priced the column by name.

    An export often has columns that nobody can fill, so these first get a small trial between them.
    """
    costs, empty = campaign.settings.costs, list(table.columns[table.isna().all()])
    if isinstance(costs, Path):
        empty = []
    elif isinstance(costs, tuple):
        empty = [column for column in empty if not columns_called(column, [name for name, _ in costs])]
    held = pd.DataFrame(False, table.index, table.columns)
    if empty:
        rows = table.sample(frac=1, random_state=campaign.settings.seed).index
        due = (campaign.on_offer().loc[rows, empty] + campaign.settings.row_fee).replace(np.inf, 0)
        held[empty] = ~fits(due.cumsum(), TRIAL * campaign.left / len(empty))
        campaign.notices.append(
            f"Nothing is known in the {listed('column', empty)}, so at most {TRIAL:.0%} of the money goes "
            "there, as a trial. To buy more, price a column by name in `costs`; to buy none, `ignore` it."
        )
    return held


def _as_clustered(table: pd.DataFrame, settings: ClusterSettings) -> pd.DataFrame:
    """Rows are centred only once the answers are in, since those come on the raters' own scales."""
    return without_row_means(table) if settings.center_rows else table
