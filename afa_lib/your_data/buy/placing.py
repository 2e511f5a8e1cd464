"""Placing a table's rows, and further ones, in the segments that the user has given to some of them."""

from dataclasses import dataclass

import pandas as pd

from afa_lib.beyond.buying.buyer import Buyer
from afa_lib.your_data.buy.columns import as_clustered, given_segments, in_fixed_order
from afa_lib.your_data.campaign.planning import Campaign
from afa_lib.your_data.campaign.results import Result
from afa_lib.your_data.settings import ClusterSettings
from afa_lib.your_data.tables.parsing import ParsedTable


@dataclass
class Placement:
    """Where the model of the segments puts each row, and what it would ask next."""

    rows: pd.DataFrame  # by row of the table: cluster and confidence
    chances: pd.DataFrame  # by row of the table and by segment
    buyer: Buyer
    new_rows: pd.DataFrame | None = None  # as `rows`, by row of `new`


def place_in_segments(
    campaign: Campaign[ClusterSettings],
    costs: pd.DataFrame,
    budget: float,
    n_lists: int,
    new: ParsedTable | None,
) -> Placement:
    """Learn the segments from the rows that have one. The buyer spreads `budget` over `n_lists` lists."""
    # Slow to import, and clusters do without.
    from afa_lib.beyond.buying.typing_tool import TypingTool, refuse_doubtful_names

    settings = campaign.settings
    table = in_fixed_order(campaign.table, settings)
    given = given_segments(campaign).reindex(table.index)
    tool = TypingTool(table, given, real_segments=settings.real_segments, random_state=settings.seed)
    if settings.n_clusters not in (0, len(tool.names)):
        campaign.notices.append(f"`n_clusters` is not used, since you have {len(tool.names)} segments.")
    try:
        if settings.center_rows:
            raise ValueError("With `center_rows`, an answer means nothing until the row's others are known.")
        campaign.results["typing_tool.html"] = Result("the questionnaire, as a page", tool.as_html().encode())
        campaign.results["typing_tool.json"] = Result("the typing tool, for Python", tool.as_json().encode())
    except ValueError as reason:
        campaign.notices.append(f"No questionnaire was written. {reason}")

    buyer = tool.buyer(
        rounds=n_lists, costs=costs.reindex_like(table), row_fee=settings.row_fee, budget=budget
    )
    chances, remarks = tool.chances()
    chances = chances.reindex(campaign.table.index)
    campaign.notices += [f"Among the rows without a segment: {remark}" for remark in remarks]
    placement = Placement(_as_rows(chances), chances, buyer)
    if new:
        stated = new.table[given.name].dropna().astype("str")
        refuse_doubtful_names(pd.concat([stated, given]), settings.real_segments)
        chances, remarks = tool.chances(as_clustered(new.table.drop(columns=given.name), settings))
        campaign.notices += remarks
        placement.new_rows = _as_rows(chances)
        placement.new_rows.loc[stated.index, "cluster"] = stated
        placement.new_rows.loc[stated.index, "confidence"] = 1.0
    return placement


def _as_rows(chances: pd.DataFrame) -> pd.DataFrame:
    return pd.DataFrame({"cluster": chances.idxmax(axis=1), "confidence": chances.max(axis=1).round(4)})
