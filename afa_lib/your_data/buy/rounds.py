"""What a round of what_to_buy finds, and what it keeps of the earlier rounds."""

from dataclasses import dataclass

import pandas as pd

from afa_lib.beyond.buying.cluster_buyer import Acquisition
from afa_lib.beyond.forecast import Market
from afa_lib.your_data.buy.columns import ClusterCampaign
from afa_lib.your_data.campaign.account import Round
from afa_lib.your_data.tables.parsing import ParsedTable

REFITTING = {"n_clusters", "order", "seed", "segments"}  # the parameters that change a fit, but no value


@dataclass
class ShoppingRound:
    """Each row's cluster or segment, with all answers so far."""

    campaign: ClusterCampaign
    rows: pd.DataFrame  # by row: cluster, confidence and, after the first round, previous_cluster
    new: ParsedTable | None
    placed: pd.DataFrame | None  # by row of `new`: cluster and confidence


@dataclass
class ClusteredRound(ShoppingRound):
    """A round whose clusters were found, and not given."""

    buyer: Acquisition
    market: Market
    gains: pd.Series | None  # by number of clusters, if that had to be suggested


def standing_round(campaign: ClusterCampaign, table_digest: str) -> Round | None:
    """The round whose labels stand, whatever today's model makes of the table, since nothing is new."""
    last = next((one for one in reversed(campaign.account.rounds) if one.labels), None)
    if not last or campaign.changed & REFITTING:
        return None
    if last.n_clusters and campaign.settings.n_clusters not in (0, last.n_clusters):
        return None
    is_same = last.digest == table_digest if last.digest else not campaign.changed & {"answers", "table"}
    return last if is_same else None


def labels_of(past: Round, rows: pd.Index) -> pd.Series:
    return pd.Series(rows.astype(str).map(past.labels), rows)


def record(
    campaign: ClusterCampaign, labels: pd.Series, n_clusters: int, confidence: float, digest: str
) -> None:
    """Enter this round's labels and mean confidence in the account."""
    by_row = labels.rename(index=str).to_dict()
    campaign.account.rounds[-1] = Round(campaign.round, n_clusters, by_row, round(confidence, 6), digest)
