"""A round that keeps the segments which the user has given to some rows, and lists what places the others."""

import pandas as pd

from afa_lib.beyond.buying.typing_tool import TypingTool, refuse_doubtful_names
from afa_lib.your_data.buy.columns import ClusterCampaign, as_clustered, given_segments, in_fixed_order
from afa_lib.your_data.buy.held_back import ruled_out
from afa_lib.your_data.buy.rounds import ShoppingRound, labels_of, record, standing_round
from afa_lib.your_data.campaign.fingerprints import digest
from afa_lib.your_data.campaign.results import Result
from afa_lib.your_data.tables.parsing import ParsedTable


def keep_segments(campaign: ClusterCampaign, new: ParsedTable | None) -> ShoppingRound:
    """Learn the segments from the rows that have one, and place the other rows and the `new` ones."""
    settings = campaign.settings
    given = given_segments(campaign)
    table = in_fixed_order(campaign.table, settings)
    tool = TypingTool(table, given, real_segments=settings.real_segments, random_state=settings.seed)
    if settings.n_clusters not in (0, len(tool.names)):
        campaign.notices.append(f"`n_clusters` is not used, since you have {len(tool.names)} segments.")
    _add_questionnaire(campaign, tool)
    _list_questions(campaign, tool, given)

    chances, remarks = tool.chances()
    campaign.notices += [f"Among the rows without a segment: {remark}" for remark in remarks]
    table_digest = digest(campaign.table.join(given))
    standing = standing_round(campaign, table_digest)
    kept = given.fillna(labels_of(standing, given.index)) if standing else given
    rows = _as_rows(chances.reindex(given.index), kept)
    for last in campaign.account.rounds[-2:-1]:
        if last.labels and not last.n_clusters:
            rows["previous_cluster"] = labels_of(last, rows.index)
    to_place = rows["confidence"][given.isna()]
    record(campaign, rows["cluster"], 0, to_place.mean() if len(to_place) else 1.0, table_digest)
    return ShoppingRound(campaign, rows, new, _place_new(campaign, tool, new.table, given) if new else None)


def _add_questionnaire(campaign: ClusterCampaign, tool: TypingTool) -> None:
    try:
        if campaign.settings.center_rows:
            raise ValueError("With `center_rows`, an answer means nothing until the row's others are known.")
        campaign.results["typing_tool.html"] = Result("the questionnaire, as a page", tool.as_html().encode())
        campaign.results["typing_tool.json"] = Result("the typing tool, for Python", tool.as_json().encode())
    except ValueError as reason:
        campaign.notices.append(f"No questionnaire was written. {reason}")


def _list_questions(campaign: ClusterCampaign, tool: TypingTool, given: pd.Series) -> None:
    """Issue a list for the rows without a segment, with its part of the money that is left."""
    settings = campaign.settings
    account = campaign.account
    # Only the labelled rows took the whole survey, so only their gaps show what it skips.
    off_sale = ruled_out(campaign, given.dropna().index)
    off_sale.loc[given.notna()] = True
    plan = campaign.plan(off_sale)
    n_issued = sum(bool(account.lines_of(past.number)) for past in account.rounds[:-1])
    n_lists = max(settings.rounds - n_issued, 1)
    buyer = tool.buyer(rounds=n_lists, costs=plan.costs, row_fee=settings.row_fee, budget=plan.budget)
    campaign.buy_with(buyer, plan)
    if campaign.lines and n_lists > 1:
        campaign.notices.append(f"The money that is left is spread over {n_lists} lists, this one included.")


def _place_new(
    campaign: ClusterCampaign, tool: TypingTool, new: pd.DataFrame, given: pd.Series
) -> pd.DataFrame:
    """A new row that states its segment keeps it."""
    stated = new[given.name].astype("str")
    refuse_doubtful_names(pd.concat([stated, given]), campaign.settings.real_segments)
    chances, remarks = tool.chances(as_clustered(new.drop(columns=given.name), campaign.settings))
    campaign.notices += remarks
    rows = _as_rows(chances, stated)
    rows.loc[stated.notna(), "cluster"] = stated
    rows.loc[stated.notna(), "confidence"] = 1.0
    return rows


def _as_rows(chances: pd.DataFrame, kept: pd.Series) -> pd.DataFrame:
    """Each row's likeliest segment, unless it has one that is `kept`; and the chance of that."""
    segments = kept.where(kept.isin(chances.columns), chances.idxmax(axis=1))
    confidence = (chances * pd.get_dummies(segments)).sum(axis=1)
    return pd.DataFrame({"cluster": segments, "confidence": confidence.round(4)})
