"""Whether a list is worth its money, from the forecast and its tests; and the picture of those."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from afa_lib.beyond.forecast import MUCH_OVERLAP, Forecast, Sign, foresee, sign_of_clusters
from afa_lib.beyond.mixture.search import SAME_GROUPING
from afa_lib.companion import plots
from afa_lib.companion.intervals import interval
from afa_lib.companion.writing import markdown_text
from afa_lib.your_data.buy.shopping import ClusteredRound, ShoppingRound, given_segments
from afa_lib.your_data.campaign.account import Line, total
from afa_lib.your_data.page import steps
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
        price = total(now.campaign.lines)
        with steps("Rehearsals and back tests", settings.n_runs) as done:
            forecast = foresee(market, confidence, price, settings.seed, settings.n_runs, done)
    buy, text = _on_the_list(now, confidence, forecast)
    if market.n_clusters > 1 and sign.finding == "overlapping":
        text += f"\n\n{_on_overlap(sign)}"
    return Advice(buy, text, forecast)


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
    _, expected, low, high = forecast.at(price)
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
    if forecast.tests and interval(_rises(forecast.tests["list"])).high < 0:
        return _keep("In the back test, buying put fewer rows in their cluster than buying none.", lines)
    digits = 2 if min(high - low, expected - confidence) >= 0.02 else 3
    text = (
        f"**Buy the list.** For {price:,.2f}, it should take the mean confidence from "
        f"{confidence:.{digits}f} to **{expected:.{digits}f}** ({low:.{digits}f} to {high:.{digits}f} in "
        f"nine cases of ten), which is about {rows_gained:,.0f} more rows in their final cluster."
    )
    if low <= confidence:
        text += " That range includes no gain at all, so this is a bet: you could begin with a part of it."
    elif forecast.at(price / 2)["expected"] - confidence >= 0.9 * (expected - confidence):
        text += " Its first half should bring nearly as much, so you could fill in only that for now."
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


def rival(now: ShoppingRound) -> tuple[str, pd.Series] | None:
    """Another grouping that the user should know of: why, in a sentence, and each row's cluster in it."""
    if not isinstance(now, ClusteredRound):
        return None
    model = now.buyer.model_
    table = now.market.table
    if (panel := model.panel_) and panel.agreement < SAME_GROUPING:
        block = markdown_text(listed("column", table.columns[panel.columns], 3))
        text = (
            f"**Your fullest rows give another grouping.** The {len(panel.rows):,} rows that have the "
            f"{block} were clustered by themselves, and that leaves {panel.agreement:.0%} of all rows in "
            "their cluster. The confidences allow for this."
        )
        return text, pd.Series(panel.labels, table.index)
    if model.grouping_doubt_ >= RIVALLED:
        text = (
            f"**Another grouping fits about as well.** It leaves {model.rivals_[0].agreement:.0%} of the "
            "rows in their cluster, so do not build on the details yet."
        )
        return text, pd.Series(model.rivals_[0].labels, table.index)
    return None


def on_rivals(now: ShoppingRound) -> str:
    """A warning of another grouping, and of columns that would have made one by themselves."""
    texts = [found[0]] if (found := rival(now)) else []
    if isinstance(now, ClusteredRound) and len(idle := now.buyer.model_.idle_columns_):
        texts.append(
            f"The {markdown_text(listed('column', now.market.table.columns[idle]))} would split the rows "
            "in a way that no other column agrees with, so that split was not used."
        )
    return " ".join(texts)


def on_back_test(forecast: Forecast) -> str:
    """What the back test found, and what was done about it."""
    if not forecast.tests:
        return "The table has too few known cells for a back test, so this forecast is not corrected."
    tests = forecast.tests
    error = np.mean(_rises(tests["rehearsed"]) - _rises(tests["list"]))
    lead = interval(_rises(tests["list"]) - _rises(tests["random"]))
    race = "beat" if lead.low > 0 else "lost to" if lead.high < 0 else "was not clearly apart from"
    fault = "too hopeful" if error > 0 else "too cautious"
    return (
        f"In {len(tests['list'])} back tests the rehearsed gain was {fault} by {abs(error):.1f} rows in a "
        f"hundred. The list **{race}** buying at random: {lead:+z.1f} rows in a hundred, with a 95% interval."
    )


def _rises(runs: np.ndarray) -> np.ndarray:
    """For each back test, the mean rise over buying nothing, in rows of a hundred."""
    return 100 * (runs[:, 1:].mean(axis=1) - runs[:, 0])


def draw(forecast: Forecast, price: float) -> tuple[Figure, pd.DataFrame]:
    """The forecast with its band; beside it, the back test of the rehearsal and of the list."""
    figure, (left, *others) = plots.panels(2 if forecast.tests else 1, height=3.2)
    curve = forecast.curve()
    ours = plots.style("information")
    dotted: dict[str, Any] = {"color": plots.BLACK, "linestyle": ":"}
    left.plot(curve["expected"], label="forecast, with its 90% band", **ours)
    left.fill_between(curve.index, curve["low"], curve["high"], color=ours["color"], alpha=0.15, linewidth=0)
    left.plot(curve["rehearsed"], label="rehearsal", **dotted)
    if price:
        left.axvline(price, color=plots.GREY, linewidth=1, label="your list")
    left.set(title="What should a list bring?", xlabel="price of the list", ylabel="mean confidence")
    left.legend(loc="best")
    for right in others:
        means = pd.DataFrame({name: runs.mean(axis=0) for name, runs in forecast.tests.items()})
        right.plot(forecast.shares, means["list"], label="real values, from the list", **ours)
        right.plot(forecast.shares, means["random"], label="real values, at random", **plots.style("random"))
        right.plot(forecast.shares, means["rehearsed"], label="rehearsal", **dotted)
        right.set(title="The back test", ylabel="rows in their cluster of today")
        right.set_xlabel("spent, of what the hidden cells cost")
        right.locator_params(axis="x", nbins=4)
        right.xaxis.set_major_formatter(PercentFormatter(1))
        right.yaxis.set_major_formatter(PercentFormatter(1))
        right.legend(loc="best")
        curve = curve.join(means.add_prefix("back test: ").set_axis(curve.index))
    return figure, curve
