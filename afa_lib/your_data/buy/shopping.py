"""One round of buying for a user's table: to find its clusters, or to place its rows in given segments."""

from pathlib import Path
from typing import Any

from afa_lib.your_data.buy.clustering import find_clusters
from afa_lib.your_data.buy.columns import (
    DESCRIBED,
    FEWEST_KNOWN,
    RARE,
    SEGMENTS,
    read_new_rows,
    read_tables,
    set_aside,
)
from afa_lib.your_data.buy.rounds import ShoppingRound
from afa_lib.your_data.campaign.loading import open_campaign
from afa_lib.your_data.settings import ClusterSettings
from afa_lib.your_data.tables.matching import columns_called


def run_round(home: Path, **given: Any) -> ShoppingRound:
    """Book the answers, place every row, and plan the next list. `given` are the notebook's parameters."""
    with open_campaign(home, ClusterSettings, given, read_tables) as campaign:
        if n_rare := list(campaign.tables.table.kinds.values()).count(RARE):
            campaign.notices.append(
                f"Left out {n_rare:,} columns that are known in under {FEWEST_KNOWN:.0%} of the rows."
            )
        settings = campaign.settings
        new = read_new_rows(campaign, settings.new) if settings.new else None
        if settings.segments:
            from afa_lib.your_data.buy.placing import keep_segments  # slow to import, and clusters do without

            now = keep_segments(campaign, new)
        else:
            now = find_clusters(campaign, new)

        table = campaign.table.join(set_aside(campaign, DESCRIBED, SEGMENTS))
        number = campaign.round
        campaign.add_rows("every row's cluster", f"clusters_{number}", now.rows, table, number)
        if new and now.placed is not None:
            # As they are written: a response that is still to come need not read as its column did.
            described = [found for name in settings.describe for found in columns_called(name, new.cells)]
            table = new.table.join(new.cells[described])
            campaign.add_rows("the new rows' clusters", "new_clusters", now.placed, table)
        return now
