"""A round that finds the table's clusters, and lists what makes them surer."""

import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
from sklearn.exceptions import ConvergenceWarning

from afa_lib.beyond.buying.cluster_buyer import Acquisition
from afa_lib.beyond.forecast import Market, compare_cluster_counts, fewest_that_fit
from afa_lib.beyond.new_rows import NewRowsWarning
from afa_lib.your_data.buy.columns import ClusterCampaign, as_clustered, in_fixed_order
from afa_lib.your_data.buy.held_back import beyond_trial, ruled_out
from afa_lib.your_data.buy.rounds import ClusteredRound, labels_of, record, standing_round
from afa_lib.your_data.campaign.account import Round
from afa_lib.your_data.campaign.fingerprints import digest
from afa_lib.your_data.tables.parsing import ParsedTable


def find_clusters(campaign: ClusterCampaign, new: ParsedTable | None) -> ClusteredRound:
    """Go on from the last round's clusters, and list what the rest of the budget is best spent on."""
    settings = campaign.settings
    table = in_fixed_order(campaign.table, settings)
    table_digest = digest(table)
    standing = standing_round(campaign, table_digest)
    k, gains, earlier = _number_of_clusters(campaign, table, standing)

    off_sale = ruled_out(campaign, campaign.table.index)
    plan = campaign.plan(off_sale)
    off_sale |= beyond_trial(campaign, table)
    bought = campaign.table.notna() & campaign.original.isna()
    market = Market(table, k, plan.costs.mask(off_sale, np.inf), settings.row_fee, bought=bought)

    # A table that was clustered before is fitted from the same start, so that a repeated run repeats itself.
    start = next((past for past in reversed(earlier) if past.digest != table_digest), None)
    with warnings.catch_warnings(record=True, action="always", category=ConvergenceWarning) as caught:
        warnings.simplefilter("ignore", NewRowsWarning)  # `read_new_rows` has made notices of these
        buyer, labels = _buyer_and_labels(market, start, standing, settings.seed, plan.budget)
        rows = _with_confidence(labels, table, buyer).reindex(campaign.table.index)
        placed = None
        if new:
            further = as_clustered(new.table[table.columns], settings)
            placed = _with_confidence(buyer.predict(further), further, buyer)
    campaign.notices += dict.fromkeys(str(warning.message) for warning in caught or ())
    campaign.buy_with(buyer, plan)

    if earlier:
        rows["previous_cluster"] = labels_of(earlier[-1], rows.index).astype("Int64")
    record(campaign, rows["cluster"], k, rows["confidence"].mean(), table_digest)
    # The forecast rehearses a list from scratch, so it may also buy in the rows that have open lines.
    market = replace(market, labels=labels, costs=campaign.on_offer.mask(off_sale, np.inf))
    return ClusteredRound(campaign, rows, new, placed, buyer, market, gains)


def _number_of_clusters(
    campaign: ClusterCampaign, table: pd.DataFrame, standing: Round | None
) -> tuple[int, pd.Series | None, list[Round]]:
    """The one that is given, or else the last round's, or else a suggestion.

    With it come the gains behind a suggestion, and the earlier rounds whose clusters can be gone on from.
    """
    settings = campaign.settings
    earlier = [past for past in campaign.account.rounds[:-1] if past.labels and past.n_clusters]
    last = earlier[-1].n_clusters if earlier else 0
    k = settings.n_clusters or last
    if not k:
        gains = compare_cluster_counts(table, settings.seed)
        return standing.n_clusters if standing else fewest_that_fit(gains), gains, []
    if last not in (0, k):
        campaign.notices.append(f"The last round had {last} clusters, so these are found afresh.")
        return k, None, []
    return k, None, [past for past in earlier if past.n_clusters == k]


def _buyer_and_labels(
    market: Market, start: Round | None, standing: Round | None, seed: int, budget: float
) -> tuple[Acquisition, pd.Series]:
    """A buyer that goes on from `start`. The labels of a `standing` round go before its own."""
    rows = market.table.index
    labels = start and labels_of(start, rows)
    buyer = replace(market, labels=labels).buyer(seed, budget)
    if not standing:
        return buyer, buyer.labels_
    labels = labels_of(standing, rows).fillna(buyer.labels_).astype(int)
    if (labels != buyer.labels_).any():  # another release found them
        buyer = replace(market, labels=labels).buyer(seed, budget)
    return buyer, labels


def _with_confidence(labels: pd.Series, table: pd.DataFrame, buyer: Acquisition) -> pd.DataFrame:
    return pd.DataFrame({"cluster": labels, "confidence": buyer.model_.confidence(table, labels).round(4)})
