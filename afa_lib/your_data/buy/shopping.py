"""One round of buying for a user's table: to find its clusters, or to place its rows in given segments."""

import warnings
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.exceptions import ConvergenceWarning

from afa_lib.beyond.buying.cluster_buyer import Acquisition
from afa_lib.beyond.forecast import Market, compare_cluster_counts, fewest_that_fit
from afa_lib.beyond.profiles import Profiles
from afa_lib.your_data.buy.columns import (
    DESCRIBED,
    FEWEST_KNOWN,
    RARE,
    SEGMENTS,
    as_clustered,
    given_segments,
    in_fixed_order,
    read_new_rows,
    read_tables,
    set_aside,
)
from afa_lib.your_data.buy.held_back import beyond_trial, ruled_out
from afa_lib.your_data.buy.placing import place_in_segments
from afa_lib.your_data.campaign.account import Round
from afa_lib.your_data.campaign.fingerprints import digest
from afa_lib.your_data.campaign.loading import open_campaign
from afa_lib.your_data.campaign.planning import Campaign
from afa_lib.your_data.settings import ClusterSettings
from afa_lib.your_data.tables.parsing import ParsedTable

N_DRAWS = 50  # of a new row's gaps, behind its confidence


@dataclass
class ShoppingRound:
    """Each row's cluster or segment, with all answers so far."""

    campaign: Campaign[ClusterSettings]
    rows: pd.DataFrame  # by row: cluster, confidence and, after the first round, previous_cluster
    new: ParsedTable | None = None
    placed: pd.DataFrame | None = None  # by row of `new`: cluster and confidence

    def profiles(self, labels: pd.Series | None = None) -> Profiles:
        """Of the clusters or another grouping, with the described columns; of segments, the given rows."""
        campaign, settings = self.campaign, self.campaign.settings
        table = as_clustered(campaign.table, settings).join(set_aside(campaign, DESCRIBED))
        if settings.segments:
            table = table[given_segments(campaign).notna()]
        labels = self.rows["cluster"] if labels is None else labels
        return Profiles(table, labels.reindex(table.index), "segment" if settings.segments else "cluster")


@dataclass(kw_only=True)
class ClusteredRound(ShoppingRound):
    """A round whose clusters were found, and not given."""

    buyer: Acquisition
    market: Market
    gains: pd.Series | None  # by number of clusters, if that had to be suggested


def run_round(home: Path, **given: Any) -> ShoppingRound:
    """Book the answers, place every row, and plan the next list. `given` are the notebook's parameters."""
    with open_campaign(home, ClusterSettings, given, read_tables) as campaign:
        if n_rare := list(campaign.tables.table.kinds.values()).count(RARE):
            campaign.notices.append(
                f"Left out {n_rare:,} columns that are known in under {FEWEST_KNOWN:.0%} of the rows."
            )
        now = _keep_segments(campaign) if campaign.settings.segments else _find_clusters(campaign)
        campaign.account.rounds[-1].labels = dict(
            zip(now.rows.index.astype(str), now.rows["cluster"].tolist(), strict=True)
        )
        table = campaign.table.join(set_aside(campaign, DESCRIBED, SEGMENTS))
        campaign.add_rows(
            "every row's cluster", f"clusters_{campaign.round}", now.rows, table, campaign.round
        )
        if now.new and now.placed is not None:
            campaign.add_rows("the new rows' clusters", "new_clusters", now.placed, now.new.table)
        return now


def _keep_segments(campaign: Campaign[ClusterSettings]) -> ShoppingRound:
    """List what best places the rows that have no segment."""
    settings, plan, (*earlier, turn) = campaign.settings, campaign.plan(), campaign.account.rounds
    given = given_segments(campaign)
    # Only the labelled rows took the whole survey, so only their gaps show what it skips.
    plan.costs = plan.costs.mask(ruled_out(campaign, given.dropna().index), np.inf)
    plan.costs.loc[given.dropna().index] = np.inf
    lists_left = max(settings.rounds - sum(bool(past.lines) for past in earlier), 1)
    new = read_new_rows(campaign, settings.new) if settings.new else None
    placement = place_in_segments(campaign, plan.costs, plan.budget, lists_left, new)
    campaign.buy_with(placement.buyer, plan)
    if campaign.lines and lists_left > 1:
        campaign.notices.append(
            f"The money that is left is spread over {lists_left} lists, this one included."
        )
    now = ShoppingRound(campaign, placement.rows, new, placement.new_rows)
    if earlier and earlier[-1].labels and not earlier[-1].n_clusters:
        now.rows["previous_cluster"] = [earlier[-1].labels.get(str(row)) for row in now.rows.index]
    to_place = now.rows["confidence"][given.isna()]
    turn.n_clusters, turn.confidence = 0, round(float(to_place.mean()), 6) if len(to_place) else 1.0
    return now


def _find_clusters(campaign: Campaign[ClusterSettings]) -> ClusteredRound:
    """Go on from the last round's clusters, and list what the rest of the budget is best spent on."""
    settings, plan, turn = campaign.settings, campaign.plan(), campaign.account.rounds[-1]
    seed = settings.seed
    earlier = [past for past in campaign.account.rounds[:-1] if past.labels and past.n_clusters]
    table = in_fixed_order(campaign.table, settings)
    k = settings.n_clusters or (earlier[-1].n_clusters if earlier else 0)
    gains = None if k else compare_cluster_counts(table, seed)
    k = k if gains is None else fewest_that_fit(gains)
    if earlier and earlier[-1].n_clusters != k:
        campaign.notices.append(
            f"The last round had {earlier[-1].n_clusters} clusters, so these are found afresh."
        )
        earlier = []
    bought = table.notna() & campaign.original.isna().reindex_like(table)
    held = beyond_trial(campaign, table) | ruled_out(campaign, campaign.table.index).reindex_like(table)
    market = Market(
        table, k, plan.costs.reindex_like(table).mask(held, np.inf), settings.row_fee, bought=bought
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
    campaign.buy_with(buyer, plan)
    market = replace(market, labels=labels, costs=campaign.on_offer().reindex_like(table).mask(held, np.inf))
    now = ClusteredRound(
        campaign, rows.reindex(campaign.table.index), buyer=buyer, market=market, gains=gains
    )
    if settings.new:
        now.new = read_new_rows(campaign, settings.new)
        now.placed = _place(buyer, as_clustered(now.new.table, settings)[table.columns], seed)
    return now


def _place(buyer: Acquisition, new: pd.DataFrame, seed: int) -> pd.DataFrame:
    """Further rows' clusters, which moves nobody."""
    model, labels, rng = buyer.model_, buyer.predict(new), np.random.default_rng(seed)
    stays = [model.predict(model.sample_gaps(new, rng)) == labels for _ in range(N_DRAWS)]
    return pd.DataFrame({"cluster": labels, "confidence": np.mean(stays, axis=0).round(4)})
