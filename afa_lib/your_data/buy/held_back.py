"""The gaps that are not for sale unless the user prices their column by name."""

import numpy as np
import pandas as pd

from afa_lib.acquisition.prices import fits
from afa_lib.your_data.buy.columns import DESCRIBED, ClusterCampaign, set_aside
from afa_lib.your_data.settings import shown
from afa_lib.your_data.tables.guess.skip_rules import skip_rules
from afa_lib.your_data.tables.spelling import listed

TRIAL = 0.1  # of the money that is left


def ruled_out(campaign: ClusterCampaign, surveyed: pd.Index) -> pd.DataFrame:
    """The questions that a row's earlier answer rules out, by the gaps of the `surveyed` rows."""
    held = pd.DataFrame(False, campaign.table.index, campaign.table.columns)
    if campaign.settings.long:  # its columns come in no order
        return held
    answers = campaign.table.join(set_aside(campaign, DESCRIBED))
    as_saved = campaign.tables.history.loc[surveyed]
    for rule in skip_rules(as_saved.loc[:, as_saved.columns.isin(answers.columns)]):
        skipped = [
            name for name in rule.skipped if name in held and not campaign.settings.prices_by_name(name)
        ]
        rows = answers[rule.question] == rule.answer
        if not held.loc[rows, skipped].all(axis=None):
            held.loc[rows, skipped] = True
            campaign.notices.append(
                f"Those who answer {shown(rule.answer)} to {rule.question!r} seem to skip the "
                f"{listed('column', skipped)}, so these gaps of {rows.sum():,} rows are not for sale. To buy "
                "them all the same, price a column by name in `costs`."
            )
    return held


def beyond_trial(campaign: ClusterCampaign, table: pd.DataFrame) -> pd.DataFrame:
    """The cells of empty columns that are held back, unless the user has priced the column by name.

    An export often has columns that nobody can fill, so these first get a small trial between them.
    """
    empty = [name for name in table.columns[table.isna().all()] if not campaign.settings.prices_by_name(name)]
    held = pd.DataFrame(False, table.index, table.columns)
    if empty:
        rows = table.sample(frac=1, random_state=campaign.settings.seed).index
        due = (campaign.on_offer.loc[rows, empty] + campaign.settings.row_fee).replace(np.inf, 0)
        held[empty] = ~fits(due.cumsum(), TRIAL * campaign.left / len(empty))
        campaign.notices.append(
            f"Nothing is known in the {listed('column', empty)}, so at most {TRIAL:.0%} of the money goes "
            "there, as a trial. To buy more, price a column by name in `costs`; to buy none, `ignore` it."
        )
    return held
