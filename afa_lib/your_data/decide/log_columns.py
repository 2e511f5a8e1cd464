"""What a `Log` needs of an experiment's file, beyond its features: its rows, its times and its units."""

from collections.abc import Hashable, Mapping

import pandas as pd

from afa_lib.beyond.segments.experiments.protocol import unit_of_assignment
from afa_lib.your_data.tables.guess.dates import as_dates
from afa_lib.your_data.tables.matching import find_column
from afa_lib.your_data.tables.spelling import GAP_MARKS, folded

STRAY_GAPS = 0.05  # of a log's rows; more gaps than this probably mean something


def logged_rows(action: pd.Series, reward: pd.Series) -> pd.Index:
    """The rows with both an action and a reward, sorted so that sorting the file changes nothing."""
    lacking = {
        "a reward but no action. If a gap means that nothing was done, write none": action.isna(),
        "an action but no reward. If a gap means that nothing was earned, write 0": reward.isna(),
    }
    logged = action.notna() | reward.notna()
    for fault, gaps in lacking.items():
        # Leaving out the rows that earned nothing would make every action look alike.
        if (count := (gaps & logged).sum()) > STRAY_GAPS * logged.sum():
            raise ValueError(
                f"{count:,} rows have {fault} in it. If the value is not known, remove those rows."
            )
    return action.index[action.notna() & reward.notna()].sort_values()


def times_in(cells: pd.DataFrame, kinds: Mapping[str, str], named: str) -> pd.DataFrame:
    """The column that is `named`, or else the columns of dates, as dates that keep the rows' order in time.

    A date that many rows lack, such as that of a purchase, is not when they got their action.
    """
    if folded(named) == "none":
        return cells[[]]
    names = [find_column(named, cells.columns)] if named else [n for n in cells if kinds[n] == "date"]
    times = {}
    for name in names:
        texts = cells[name].astype(str)
        texts = texts.mask(texts.str.casefold().isin(GAP_MARKS))
        if not named and texts.isna().mean() > STRAY_GAPS:
            continue
        dates = as_dates(texts)
        if (unread := dates.isna()).mean() > STRAY_GAPS:
            raise ValueError(
                f"The column {name!r} should say when each row got its action, but {unread.sum():,} rows "
                f"have no date or number there, such as {cells[name][unread].iloc[0]!r}. Write its dates as "
                '2025-11-18, or set `time` to another column, or to "none".'
            )
        times[name] = dates.fillna(dates.quantile(0.5, interpolation="lower"))
    return pd.DataFrame(times, cells.index)


def unit_among(cells: pd.DataFrame, action: pd.Series) -> Hashable | None:
    """The column whose rows got their action together; if any did."""
    usable = cells.loc[action.notna(), cells.isna().mean() <= STRAY_GAPS]
    return unit_of_assignment(usable.astype("str"), pd.factorize(action.dropna())[0])
