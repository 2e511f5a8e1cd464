"""Whether a list is worth its money, by the forecast."""

from dataclasses import dataclass

from afa_lib.beyond.forecast import MUCH_OVERLAP, Forecast, Sign, make_forecast, sign_of_clusters
from afa_lib.companion.writing import markdown_text
from afa_lib.your_data.buy.columns import given_segments
from afa_lib.your_data.buy.rounds import ClusteredRound, ShoppingRound
from afa_lib.your_data.campaign.account import Line, total
from afa_lib.your_data.tables.spelling import listed

SETTLED = 0.99  # a mean confidence from which at most one row in a hundred is left to gain
NOTICEABLE = 0.005  # a rise in the mean confidence that shows in two decimals
RIVALLED = 0.25  # the chance of other groupings from which they are worth a warning
ENOUGH_CELLS = 10  # known in a row, or half of its cells: with fewer, clusters may show only after buying
FREE = "**Fill in the list:** its values are free."


@dataclass
class Advice:
    buy: bool
    text: str  # in Markdown
    forecast: Forecast | None = None
    little_sign: bool = False  # of clusters, so that a confidence means little


def advise(now: ShoppingRound) -> Advice:
    """Buy the list only if there may be clusters, they are in doubt, and the forecast expects a gain."""
    if not isinstance(now, ClusteredRound):
        return _on_given_segments(now)
    settings = now.campaign.settings
    market = now.market
    if settings.n_runs < 1:
        raise ValueError(f"`n_runs` must be 1 or more; got {settings.n_runs}.")
    sign = sign_of_clusters(market.table, market.n_clusters, settings.seed)
    if market.n_clusters > 1 and sign.finding == "none":
        return Advice(*_on_little_sign(now), little_sign=True)

    confidence = float(now.rows["confidence"].mean())
    forecast = None
    if confidence < SETTLED and market.price_of_everything > 0:
        forecast = make_forecast(
            market, confidence, total(now.campaign.lines), settings.seed, settings.n_runs
        )
    buy, text = _on_the_list(now, confidence, forecast)
    paragraphs = [text, _on_rivals(now)]
    if market.n_clusters > 1 and sign.finding == "overlapping":
        paragraphs.insert(1, _on_overlap(sign))
    return Advice(buy, "\n\n".join(filter(None, paragraphs)), forecast)


def _on_the_list(now: ClusteredRound, confidence: float, forecast: Forecast | None) -> tuple[bool, str]:
    table = now.market.table
    lines = now.campaign.lines
    if not table.isna().any(axis=None):
        return False, "**There is nothing to buy:** the table has no gaps."
    if lines and not total(lines):
        return True, FREE
    if confidence >= SETTLED:
        asked = dict.fromkeys(line.column for line in lines)
        if empty := [name for name in asked if table[name].isna().all()]:
            return True, (
                "**Buy the list as a trial, if its values can be had.** The known columns settle the "
                f"clusters, but nothing tells yet whether the {markdown_text(listed('column', empty))} would "
                "change them."
            )
        moves = f"{(1 - confidence) * len(table):,.0f} of the {len(table):,} rows"
        return _keep(f"The clusters are settled: filling every gap is expected to move {moves}.", lines)
    if forecast is None:
        return False, "**Nothing is left to buy:** no gap is for sale."
    return _on_the_forecast(forecast, lines, len(table))


def _on_the_forecast(forecast: Forecast, lines: list[Line], n_rows: int) -> tuple[bool, str]:
    confidence = forecast.confidence
    largest = forecast.spends[-1]
    price = total(lines) if lines else largest
    expected, low, high = forecast.at(price)
    rows_gained = (expected - confidence) * n_rows
    if forecast.curve()["expected"].max() - confidence < NOTICEABLE:
        return _keep(f"No list of up to {largest:,.2f} should make the clusters noticeably surer.", lines)
    if rows_gained < 1:
        return _keep(f"A further {price:,.2f} is not expected to settle one row.", lines)
    if not lines:
        return False, (
            f"**The budget covers no further value that is worth buying.** A further {price:,.2f} should "
            f"take the mean confidence from {confidence:.2f} to {expected:.2f}."
        )
    digits = 2 if min(high - low, expected - confidence) >= 0.02 else 3
    text = (
        f"**Buy the list.** For {price:,.2f}, it should take the mean confidence from "
        f"{confidence:.{digits}f} to **{expected:.{digits}f}** ({low:.{digits}f} to {high:.{digits}f} in "
        f"nine cases of ten), which is about {rows_gained:,.0f} more rows in their final cluster."
    )
    if low <= confidence:
        text += " That range includes no gain at all, so this is a bet: you could begin with a part of it."
    return True, text


def _keep(reason: str, lines: list[Line]) -> tuple[bool, str]:
    anyway = " The list is there, should you want its values for another reason." if lines else ""
    return False, f"**Keep the money.** {reason}{anyway}"


def _on_overlap(sign: Sign) -> str:
    text = "**The groups overlap.** The columns do go together, but the groups shade into one another."
    if sign.overlap > MUCH_OVERLAP:
        text += f" With every gap filled, about {sign.overlap:.0%} of the rows would still lie between them."
    if sign.gain <= 0:
        text += " One wide group describes the cells about as well, which is why `bic` prefers one cluster."
    return text


def _on_little_sign(now: ClusteredRound) -> tuple[bool, str]:
    """No forecast is made: arbitrary clusters grow surer as their gaps are filled, just as real ones do."""
    table = now.market.table
    lines = now.campaign.lines
    per_row = table.notna().sum(axis=1).mean()
    finding = (
        f"**There is little sign of clusters:** {now.market.n_clusters} of them fit your table no better "
        "than they fit a copy in which each column is shuffled, so those below may be arbitrary."
    )
    if not lines:
        return False, f"{finding} There is nothing on the list to buy."
    if not total(lines):
        return True, f"{finding} {FREE}"
    if per_row < min(ENOUGH_CELLS, table.shape[1] / 2):
        return True, (
            f"{finding} But with {per_row:.1f} known cells a row, real ones often show only after buying. "
            "**Try the first lines of the list,** and run again before you spend the rest."
        )
    return (
        False,
        f"{finding} **Keep the money.** If you believe in them all the same, try a short list first.",
    )


def _on_given_segments(now: ShoppingRound) -> Advice:
    campaign = now.campaign
    given = given_segments(campaign)
    confidence = now.rows["confidence"][given.isna()]
    if confidence.empty:
        return Advice(False, "**There is nothing to buy:** every row has its segment already.")
    state = (
        f"The {given.count():,} rows with a segment keep it. Of the other {len(confidence):,}, about "
        f"**{confidence.mean():.0%}** are in the right one today, by the typing tool's own "
        "confidence. The largest segment alone would be right for "
        f"{given.value_counts(normalize=True).max():.0%}."
    )
    if campaign.lines:
        text = "**Buy the list.** It asks each row what should best tell its segment."
        return Advice(True, f"{text} {state}")
    return Advice(False, f"**The budget covers no further answer that is worth buying.** {state}")


def _on_rivals(now: ClusteredRound) -> str:
    """A warning of another grouping, and of columns that would have made one by themselves."""
    model = now.buyer.model_
    texts = []
    if model.grouping_doubt_ >= RIVALLED:
        texts.append(
            f"**Another grouping fits about as well.** It leaves {model.rivals_[0].agreement:.0%} of the "
            "rows in their cluster, so do not build on the details yet."
        )
    if len(idle := now.market.table.columns[model.idle_columns_]):
        texts.append(
            f"The {markdown_text(listed('column', idle))} would split the rows in a way that no other column "
            "agrees with, so that split was not used."
        )
    return " ".join(texts)
