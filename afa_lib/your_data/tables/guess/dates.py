"""Which of a date's numbers is the day, and which the month."""

import pandas as pd


def as_dates(texts: pd.Series) -> pd.Series:
    """Numbers count as seconds. 3/4/2025 is read as its column's other dates need, or else lie closest."""
    distinct = pd.Series(texts.dropna().unique(), dtype="str")
    numbers = pd.to_numeric(distinct.str.replace(",", "."), errors="coerce")
    if numbers.notna().mean() > 0.5:
        dates = pd.to_datetime(numbers.rank(), unit="s")
    else:
        first, second = distinct.str.extract(r"^(\d\d?)[-/.](\d\d?)[-/.]").astype(float).max()
        day_first = [True] if first > 12 else [True, False] if second <= 12 else [False]
        readings = [
            pd.to_datetime(distinct, format="mixed", dayfirst=choice, utc=True, errors="coerce")
            for choice in day_first
        ]
        dates = min(readings, key=lambda dates: dates.max() - dates.min())
    return texts.map(dates.set_axis(distinct))
