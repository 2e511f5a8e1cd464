"""One round of buying for a user's table: to find its clusters, or to place its rows in given segments."""

import warnings
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.exceptions import ConvergenceWarning

from afa_lib.acquisition.prices import fits
from afa_lib.acquisition.simulation import hide
from afa_lib.beyond.buying.cluster_buyer import Acquisition
from afa_lib.beyond.forecast import Market, compare_cluster_counts, fewest_that_fit
from afa_lib.beyond.profiles import Profiles
from afa_lib.companion.datasets import load
from afa_lib.your_data.campaign.account import Round
from afa_lib.your_data.campaign.fingerprints import digest
from afa_lib.your_data.campaign.loading import open_campaign
from afa_lib.your_data.campaign.planning import Campaign, Tables
from afa_lib.your_data.settings import ClusterSettings, shown
from afa_lib.your_data.tables.long_tables import without_row_means
from afa_lib.your_data.tables.matching import columns_called, find_column
from afa_lib.your_data.tables.parsing import ParsedTable
from afa_lib.your_data.tables.questionnaires import skip_rules
from afa_lib.your_data.tables.reading import on_unlike_columns, read_new, read_own
from afa_lib.your_data.tables.spelling import listed

TRIAL = 0.1  # of the money that is left
N_DRAWS = 50  # of a new row's gaps, behind its confidence
# Most columns of a shop's ratings are known in a few rows. They say nothing of clusters, and take minutes.
WIDE, FEWEST_KNOWN = 1000, 0.05  # columns; and the share of the rows in which one must then be known
DESCRIBED, SEGMENTS, RARE = "described: forms no cluster", "your segments", "left out: rarely known"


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
        table = _as_clustered(campaign.table, settings).join(_set_aside(campaign, DESCRIBED))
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


def wines() -> tuple[ParsedTable, pd.DataFrame]:
    """The built-in example, wines with 4 of their 13 measurements each; and the table with all of them."""
    complete, _ = load("wine")
    complete.index = pd.Index([f"{n:04d}" for n in range(1, len(complete) + 1)], name="bottle")
    known = hide(complete.to_numpy(), 4, np.random.default_rng(0))
    return ParsedTable.of(pd.DataFrame(known, complete.index, complete.columns)), complete


def run_round(home: Path, **given: Any) -> ShoppingRound:
    """Book the answers, place every row, and plan the next list. `given` are the notebook's parameters."""
    with open_campaign(home, ClusterSettings, given, _read) as campaign:
        if n_rare := list(campaign.tables.table.kinds.values()).count(RARE):
            campaign.notices.append(
                f"Left out {n_rare:,} columns that are known in under {FEWEST_KNOWN:.0%} of the rows."
            )
        now = _keep_segments(campaign) if campaign.settings.segments else _find_clusters(campaign)
        campaign.account.rounds[-1].labels = dict(
            zip(now.rows.index.astype(str), now.rows["cluster"].tolist(), strict=True)
        )
        table = campaign.table.join(_set_aside(campaign, DESCRIBED, SEGMENTS))
        campaign.add_rows(
            "every row's cluster", f"clusters_{campaign.round}", now.rows, table, campaign.round
        )
        if now.new and now.placed is not None:
            campaign.add_rows("the new rows' clusters", "new_clusters", now.placed, now.new.table)
        return now


def given_segments(campaign: Campaign[ClusterSettings]) -> pd.Series:
    """Each row's segment in the user's table, or a gap."""
    return _set_aside(campaign, SEGMENTS).iloc[:, 0].astype("str")


def _set_aside(campaign: Campaign[ClusterSettings], *roles: str) -> pd.DataFrame:
    """The user's columns that have these roles, and so are neither fitted nor for sale."""
    kinds = campaign.tables.table.kinds
    return campaign.tables.history[[name for name in kinds if kinds[name] in roles]]


def _read(path: Path | None, settings: ClusterSettings) -> Tables:
    """The table without the columns that are set aside; and, as its history, with them."""
    segments = [settings.segments] if settings.segments else []
    options = replace(settings, categorical=(*settings.categorical, *segments))
    reading = read_own(path, options) if path else wines()[0]
    table, roles = reading.table, {}
    if table.shape[1] > WIDE:
        roles = dict.fromkeys(table.columns[table.notna().mean() < FEWEST_KNOWN], RARE)
    for role, names in (DESCRIBED, settings.describe), (SEGMENTS, segments):
        roles |= {find_column(name, reading.kinds): role for name in names}
    if absent := [name for name in roles if name not in table]:
        raise ValueError(
            f"The {listed('column', absent)} cannot describe the clusters, since it is left out or names the "
            "rows. Name it in `categorical` or `numeric` too."
        )
    if len(roles) == table.shape[1]:
        raise ValueError("No column is left to go by: all are in `describe` or `segments`, or rarely known.")
    fitted = replace(reading, table=table.drop(columns=list(roles)), kinds=reading.kinds | roles)
    return Tables(fitted, history=table)


def _keep_segments(campaign: Campaign[ClusterSettings]) -> ShoppingRound:
    """Learn the user's segments from the rows that have one, and list what places the others."""
    from afa_lib.beyond.buying.typing_tool import TypingTool  # slow to import, and clusters do without

    settings, plan, (*earlier, turn) = campaign.settings, campaign.plan(), campaign.account.rounds
    table = _in_fixed_order(campaign.table, settings)
    given = given_segments(campaign).reindex(table.index)
    tool = TypingTool(table, given, random_state=settings.seed)
    if settings.n_clusters not in (0, len(tool.names)):
        campaign.notices.append(f"`n_clusters` is not used, since you have {len(tool.names)} segments.")

    # Only the labelled rows took the whole survey, so only their gaps show what it skips.
    plan.costs = plan.costs.mask(_ruled_out(campaign, given.dropna().index), np.inf)
    plan.costs.loc[given.dropna().index] = np.inf
    lists_left = max(settings.rounds - sum(bool(past.lines) for past in earlier), 1)
    money = {"costs": plan.costs.reindex_like(table), "row_fee": settings.row_fee, "budget": plan.budget}
    campaign.buy_with(tool.buyer(rounds=lists_left, **money), plan)
    if campaign.lines and lists_left > 1:
        campaign.notices.append(
            f"The money that is left is spread over {lists_left} lists, this one included."
        )

    def as_rows(placed: pd.DataFrame) -> pd.DataFrame:
        return placed.rename(columns={"segment": "cluster"}).round(4)

    now = ShoppingRound(campaign, as_rows(tool.place()).reindex(campaign.table.index))
    if earlier and earlier[-1].labels and not earlier[-1].n_clusters:
        now.rows["previous_cluster"] = [earlier[-1].labels.get(str(row)) for row in now.rows.index]
    to_place = now.rows["confidence"][given.isna()]
    turn.n_clusters, turn.confidence = 0, round(float(to_place.mean()), 6) if len(to_place) else 1.0
    if settings.new:
        # The same labelled rows give the same model, and the confidence is measured for the new rows' gaps.
        now.new = new = _read_new_rows(campaign, settings.new)
        labelled, further = table[given.notna()], _as_clustered(new.table.drop(columns=given.name), settings)
        both = pd.concat([labelled, _typed_like(further, labelled)], ignore_index=True)
        tool = TypingTool(both, [*given.dropna(), *[None] * len(further)], random_state=settings.seed)
        now.placed = as_rows(tool.place()[len(labelled) :]).set_axis(further.index)
        own = new.table[given.name].dropna().astype("str")
        now.placed.loc[own.index, "cluster"], now.placed.loc[own.index, "confidence"] = own, 1.0
    return now


def _find_clusters(campaign: Campaign[ClusterSettings]) -> ClusteredRound:
    """Go on from the last round's clusters, and list what the rest of the budget is best spent on."""
    settings, plan, turn = campaign.settings, campaign.plan(), campaign.account.rounds[-1]
    seed = settings.seed
    earlier = [past for past in campaign.account.rounds[:-1] if past.labels and past.n_clusters]
    table = _in_fixed_order(campaign.table, settings)
    k = settings.n_clusters or (earlier[-1].n_clusters if earlier else 0)
    gains = None if k else compare_cluster_counts(table, seed)
    k = k if gains is None else fewest_that_fit(gains)
    if earlier and earlier[-1].n_clusters != k:
        campaign.notices.append(
            f"The last round had {earlier[-1].n_clusters} clusters, so these are found afresh."
        )
        earlier = []
    bought = table.notna() & campaign.original.isna().reindex_like(table)
    held = _beyond_trial(campaign, table) | _ruled_out(campaign, campaign.table.index).reindex_like(table)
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
        now.new = _read_new_rows(campaign, settings.new)
        now.placed = _place(buyer, _as_clustered(now.new.table, settings)[table.columns], seed)
    return now


def _read_new_rows(campaign: Campaign[ClusterSettings], file: Path) -> ParsedTable:
    fitted, settings = replace(campaign.tables.table, table=campaign.table), campaign.settings
    first = replace(fitted, table=campaign.table.join(_set_aside(campaign, SEGMENTS)))
    new = read_new(file, first, settings, settings.new_sheet)
    if absent := [name for name in fitted.table if name not in new.kinds]:
        campaign.notices.append(f"The new rows lack the {listed('column', absent)}: taken as gaps.")
    campaign.notices += on_unlike_columns(fitted, new)
    return new


def _place(buyer: Acquisition, new: pd.DataFrame, seed: int) -> pd.DataFrame:
    """Further rows' clusters, which moves nobody."""
    model, labels, rng = buyer.model_, buyer.predict(new), np.random.default_rng(seed)
    stays = [model.predict(model.sample_gaps(new, rng)) == labels for _ in range(N_DRAWS)]
    return pd.DataFrame({"cluster": labels, "confidence": np.mean(stays, axis=0).round(4)})


def _ruled_out(campaign: Campaign[ClusterSettings], surveyed: pd.Index) -> pd.DataFrame:
    """The questions that a row's earlier answer rules out, by the gaps of the `surveyed` rows."""
    held = pd.DataFrame(False, campaign.table.index, campaign.table.columns)
    if campaign.settings.long:  # its columns come in no order
        return held
    answers = campaign.table.join(_set_aside(campaign, DESCRIBED))
    as_saved = campaign.tables.history.loc[surveyed]
    for rule in skip_rules(as_saved.loc[:, as_saved.columns.isin(answers.columns)]):
        skipped = [name for name in rule.skipped if name in held and not _is_priced_by_name(name, campaign)]
        rows = answers[rule.question] == rule.answer
        if not held.loc[rows, skipped].all(axis=None):
            held.loc[rows, skipped] = True
            campaign.notices.append(
                f"Those who answer {shown(rule.answer)} to {rule.question!r} seem to skip the "
                f"{listed('column', skipped)}, so these gaps of {rows.sum():,} rows are not for sale. To buy "
                "them all the same, price a column by name in `costs`."
            )
    return held


def _is_priced_by_name(column: str, campaign: Campaign[ClusterSettings]) -> bool:
    costs = campaign.settings.costs
    if isinstance(costs, tuple):
        return bool(columns_called(column, [name for name, _ in costs]))
    return isinstance(costs, Path)


def _beyond_trial(campaign: Campaign[ClusterSettings], table: pd.DataFrame) -> pd.DataFrame:
    """The cells of empty columns that are held back, unless the user has priced the column by name.

    An export often has columns that nobody can fill, so these first get a small trial between them.
    """
    empty = [name for name in table.columns[table.isna().all()] if not _is_priced_by_name(name, campaign)]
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


def _in_fixed_order(table: pd.DataFrame, settings: ClusterSettings) -> pd.DataFrame:
    """So that sorting the table changes nothing."""
    return _as_clustered(table, settings).sort_index().sort_index(axis=1)


def _typed_like(new: pd.DataFrame, table: pd.DataFrame) -> pd.DataFrame:
    """New rows with gaps for the categories that the table lacks, so that joining the two keeps its types."""
    words = table.select_dtypes("category")
    return new.assign(**{name: new[name].cat.set_categories(words[name].cat.categories) for name in words})


def _as_clustered(table: pd.DataFrame, settings: ClusterSettings) -> pd.DataFrame:
    """Rows are centred only once the answers are in, since those come on the raters' own scales."""
    return without_row_means(table) if settings.center_rows else table
