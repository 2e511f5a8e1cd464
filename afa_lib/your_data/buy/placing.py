"""Placing a table's rows, and further ones, in the segments that the user has given to some of them."""

from dataclasses import dataclass

import pandas as pd

from afa_lib.beyond.buying.buyer import Buyer
from afa_lib.your_data.buy.columns import as_clustered, given_segments, in_fixed_order
from afa_lib.your_data.campaign.planning import Campaign
from afa_lib.your_data.settings import ClusterSettings
from afa_lib.your_data.tables.parsing import ParsedTable


@dataclass
class Placement:
    """Where the model of the segments puts each row, and what it would ask next."""

    rows: pd.DataFrame  # by row of the table: cluster and confidence
    buyer: Buyer
    new_rows: pd.DataFrame | None = None  # the same, by row of `new`


def place_in_segments(
    campaign: Campaign[ClusterSettings],
    costs: pd.DataFrame,
    budget: float,
    n_lists: int,
    new: ParsedTable | None,
) -> Placement:
    """Learn the segments from the rows that have one. The buyer spreads `budget` over `n_lists` lists."""
    from afa_lib.beyond.buying.typing_tool import TypingTool  # slow to import, and clusters do without

    settings = campaign.settings
    table = in_fixed_order(campaign.table, settings)
    given = given_segments(campaign).reindex(table.index)
    tool = TypingTool(table, given, random_state=settings.seed)
    if settings.n_clusters not in (0, len(tool.names)):
        campaign.notices.append(f"`n_clusters` is not used, since you have {len(tool.names)} segments.")
    buyer = tool.buyer(
        rounds=n_lists, costs=costs.reindex_like(table), row_fee=settings.row_fee, budget=budget
    )
    placement = Placement(_as_rows(tool.place()).reindex(campaign.table.index), buyer)
    if new:
        # The same labelled rows give the same model, and the confidence is measured for the new rows' gaps.
        labelled = table[given.notna()]
        further = as_clustered(new.table.drop(columns=given.name), settings)
        both = pd.concat([labelled, _typed_like(further, labelled)], ignore_index=True)
        tool = TypingTool(both, [*given.dropna(), *[None] * len(further)], random_state=settings.seed)
        placed = _as_rows(tool.place()[len(labelled) :]).set_axis(further.index)
        stated = new.table[given.name].dropna().astype("str")
        placed.loc[stated.index, "cluster"] = stated
        placed.loc[stated.index, "confidence"] = 1.0
        placement.new_rows = placed
    return placement


def _as_rows(placed: pd.DataFrame) -> pd.DataFrame:
    return placed.rename(columns={"segment": "cluster"}).round(4)


def _typed_like(new: pd.DataFrame, table: pd.DataFrame) -> pd.DataFrame:
    """New rows with gaps for the categories that the table lacks, so that joining the two keeps its types."""
    words = table.select_dtypes("category")
    return new.assign(**{name: new[name].cat.set_categories(words[name].cat.categories) for name in words})
