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
from afa_lib.beyond.new_rows import NewRowsWarning
from afa_lib.beyond.profiles import Profiles
from afa_lib.your_data.buy.columns import (
    DESCRIBED,
    FEWEST_KNOWN,
    RARE,
    SEGMENTS,
    ClusterCampaign,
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
from afa_lib.your_data.settings import ClusterSettings
from afa_lib.your_data.tables.matching import columns_called
from afa_lib.your_data.tables.parsing import ParsedTable

REFITTING = {"n_clusters", "order", "seed", "segments"}  # the parameters that change a fit, but no value


@dataclass
class ShoppingRound:
    """Each row's cluster or segment, with all answers so far."""

    campaign: ClusterCampaign
    rows: pd.DataFrame  # by row: cluster, confidence and, after the first round, previous_cluster
    new: ParsedTable | None = None
    placed: pd.DataFrame | None = None  # by row of `new`: cluster and confidence

    def profiles(self, labels: pd.Series | None = None) -> Profiles:
        """Of the clusters or another grouping, with the described columns; of segments, the given rows."""
        campaign = self.campaign
        settings = campaign.settings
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
        settings = campaign.settings
        new = read_new_rows(campaign, settings.new) if settings.new else None
        now = _keep_segments(campaign, new) if settings.segments else _find_clusters(campaign, new)
        campaign.account.rounds[-1].labels = now.rows["cluster"].rename(index=str).to_dict()
        table = campaign.table.join(set_aside(campaign, DESCRIBED, SEGMENTS))
        campaign.add_rows(
            "every row's cluster", f"clusters_{campaign.round}", now.rows, table, campaign.round
        )
        if new and now.placed is not None:
            # As they are written: a response that is still to come need not read as its column did.
            described = [found for name in settings.describe for found in columns_called(name, new.cells)]
            campaign.add_rows(
                "the new rows' clusters", "new_clusters", now.placed, new.table.join(new.cells[described])
            )
        return now


def _keep_segments(campaign: ClusterCampaign, new: ParsedTable | None) -> ShoppingRound:
    """List what best places the rows that have no segment."""
    rounds = campaign.account.rounds
    earlier = rounds[:-1]
    given = given_segments(campaign)
    # Only the labelled rows took the whole survey, so only their gaps show what it skips.
    off_sale = ruled_out(campaign, given.dropna().index)
    off_sale.loc[given.notna()] = True
    plan = campaign.plan(off_sale)
    n_issued = sum(bool(campaign.account.lines_of(past.number)) for past in earlier)
    lists_left = max(campaign.settings.rounds - n_issued, 1)
    placement = place_in_segments(campaign, plan.costs, plan.budget, lists_left, new)
    campaign.buy_with(placement.buyer, plan)
    if campaign.lines and lists_left > 1:
        campaign.notices.append(
            f"The money that is left is spread over {lists_left} lists, this one included."
        )

    rows = placement.rows
    table_digest = digest(campaign.table.join(given))
    if standing := _standing(campaign, table_digest):
        chances = placement.chances
        kept = given.fillna(_labels_of(standing, rows.index))
        rows["cluster"] = kept.where(kept.isin(chances.columns), rows["cluster"])
        rows["confidence"] = (chances * pd.get_dummies(rows["cluster"])).sum(axis=1).round(4)
    if earlier and earlier[-1].labels and not earlier[-1].n_clusters:
        rows["previous_cluster"] = _labels_of(earlier[-1], rows.index)
    to_place = rows["confidence"][given.isna()]
    confidence = round(float(to_place.mean()), 6) if len(to_place) else 1.0
    rounds[-1] = Round(campaign.round, confidence=confidence, digest=table_digest)
    return ShoppingRound(campaign, rows, new, placement.new_rows)


def _find_clusters(campaign: ClusterCampaign, new: ParsedTable | None) -> ClusteredRound:
    """Go on from the last round's clusters, and list what the rest of the budget is best spent on."""
    settings = campaign.settings
    rounds = campaign.account.rounds
    earlier = [past for past in rounds[:-1] if past.labels and past.n_clusters]
    table = in_fixed_order(campaign.table, settings)
    table_digest = digest(table)
    standing = _standing(campaign, table_digest)
    # The number of clusters is the one that is given, or else the last round's, or else suggested.
    k = settings.n_clusters or (earlier[-1].n_clusters if earlier else 0)
    gains = None if k else compare_cluster_counts(table, settings.seed)
    if gains is not None:
        k = standing.n_clusters if standing else fewest_that_fit(gains)
    if earlier and earlier[-1].n_clusters != k:
        campaign.notices.append(
            f"The last round had {earlier[-1].n_clusters} clusters, so these are found afresh."
        )
        earlier = []

    off_sale = ruled_out(campaign, campaign.table.index)
    plan = campaign.plan(off_sale)
    off_sale |= beyond_trial(campaign, table)
    bought = campaign.table.notna() & campaign.original.isna()
    costs = plan.costs.mask(off_sale, np.inf).reindex_like(table)
    market = Market(table, k, costs, settings.row_fee, bought=bought.reindex_like(table))

    # A table that was clustered before is fitted from the same start, so that a repeated run repeats itself.
    starts = [past for past in earlier if past.n_clusters == k and past.digest != table_digest]
    with warnings.catch_warnings(record=True, action="always", category=ConvergenceWarning) as caught:
        warnings.simplefilter("ignore", NewRowsWarning)  # `read_new_rows` has made notices of these
        buyer = _going_on_from(starts[-1] if starts else None, market).buyer(settings.seed, plan.budget)
        labels = buyer.labels_
        if standing:
            labels = _labels_of(standing, table.index).fillna(labels).astype(int)
        if (labels != buyer.labels_).any():  # another release found them
            buyer = _going_on_from(standing, market).buyer(settings.seed, plan.budget)
        rows = _with_confidence(labels, table, buyer)
        placed = None
        if new:
            further = as_clustered(new.table[table.columns], settings)
            placed = _with_confidence(buyer.predict(further), further, buyer)
    campaign.notices += dict.fromkeys(str(warning.message) for warning in caught or ())
    campaign.buy_with(buyer, plan)

    if earlier:
        rows["previous_cluster"] = _labels_of(earlier[-1], table.index).astype("Int64")
    confidence = round(float(rows["confidence"].mean()), 6)
    rounds[-1] = Round(campaign.round, k, confidence=confidence, digest=table_digest)
    # The forecast rehearses a list from scratch, so it may also buy in the rows that have open lines.
    market = replace(
        market, labels=labels, costs=campaign.on_offer.mask(off_sale, np.inf).reindex_like(table)
    )
    rows = rows.reindex(campaign.table.index)
    return ClusteredRound(campaign, rows, new, placed, buyer=buyer, market=market, gains=gains)


def _standing(campaign: ClusterCampaign, table_digest: str) -> Round | None:
    """The round whose labels stand, whatever today's model makes of the table, since nothing is new."""
    last = next((one for one in reversed(campaign.account.rounds) if one.labels), None)
    if not last or campaign.changed & REFITTING:
        return None
    if last.n_clusters and campaign.settings.n_clusters not in (0, last.n_clusters):
        return None
    is_same = last.digest == table_digest if last.digest else not campaign.changed & {"answers", "table"}
    return last if is_same else None


def _labels_of(past: Round, rows: pd.Index) -> pd.Series:
    return pd.Series([past.labels.get(str(row)) for row in rows], rows)


def _going_on_from(past: Round | None, market: Market) -> Market:
    return replace(market, labels=_labels_of(past, market.table.index).astype("Int64")) if past else market


def _with_confidence(labels: pd.Series, table: pd.DataFrame, buyer: Acquisition) -> pd.DataFrame:
    return pd.DataFrame({"cluster": labels, "confidence": buyer.model_.confidence(table, labels).round(4)})
