"""The columns of a table that is bought for: those that are fitted, and those that are set aside."""

from dataclasses import replace
from pathlib import Path

import pandas as pd

from afa_lib.beyond.new_rows import FittedRows
from afa_lib.your_data.campaign.planning import Campaign, Tables
from afa_lib.your_data.settings import ClusterSettings
from afa_lib.your_data.tables.long_tables import without_row_means
from afa_lib.your_data.tables.matching import find_column
from afa_lib.your_data.tables.parsing import ParsedTable
from afa_lib.your_data.tables.reading import read_file, read_new
from afa_lib.your_data.tables.spelling import listed

# Most columns of a shop's ratings are known in a few rows. They say nothing of clusters, and take minutes.
WIDE = 1000  # columns
FEWEST_KNOWN = 0.05  # the share of the rows in which a column of such a table must be known

# The roles of the columns that are set aside, as the report words them.
DESCRIBED = "described: forms no cluster"
SEGMENTS = "your segments"
RARE = "left out: rarely known"

ClusterCampaign = Campaign[ClusterSettings]


def read_tables(path: Path, settings: ClusterSettings) -> Tables:
    """The table without the columns that are set aside; and, as its history, with them."""
    segments = [settings.segments] if settings.segments else []
    options = replace(settings, categorical=(*settings.categorical, *segments))
    reading = read_file(path, options)
    table = reading.table
    roles = {}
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


def read_new_rows(campaign: ClusterCampaign, file: Path) -> ParsedTable:
    """Further rows in the table's columns, and that of the segments."""
    settings = campaign.settings
    fitted = campaign.table
    first = replace(campaign.tables.table, table=fitted.join(set_aside(campaign, SEGMENTS)))
    new = read_new(file, first, settings, settings.new_sheet)
    if not settings.segments:  # the typing tool makes this comparison itself
        in_file = new.table.filter(list(new.kinds))
        campaign.notices += map(str, FittedRows.of(fitted).compare(in_file))
    return new


def given_segments(campaign: ClusterCampaign) -> pd.Series:
    """Each row's segment in the user's table, or a gap."""
    return set_aside(campaign, SEGMENTS).iloc[:, 0].astype("str")


def set_aside(campaign: ClusterCampaign, *roles: str) -> pd.DataFrame:
    """The user's columns that have these roles, and so are neither fitted nor for sale."""
    kinds = campaign.tables.table.kinds
    return campaign.tables.history[[name for name in kinds if kinds[name] in roles]]


def in_fixed_order(table: pd.DataFrame, settings: ClusterSettings) -> pd.DataFrame:
    """So that sorting the table changes nothing."""
    return as_clustered(table, settings).sort_index().sort_index(axis=1)


def as_clustered(table: pd.DataFrame, settings: ClusterSettings) -> pd.DataFrame:
    """Rows are centred only once the answers are in, since those come on the raters' own scales."""
    return without_row_means(table) if settings.center_rows else table
