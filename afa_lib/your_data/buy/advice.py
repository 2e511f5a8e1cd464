"""Whether a list is worth its money, from the forecast and its tests; and the picture of those."""

from dataclasses import dataclass
from typing import Any

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from afa_lib.beyond.forecast import Forecast, compare_cluster_counts, foresee
from afa_lib.beyond.mixture.search import SAME_GROUPING
from afa_lib.companion import plots
from afa_lib.companion.intervals import Estimate, interval
from afa_lib.companion.writing import markdown_text
from afa_lib.your_data.buy.shopping import ClusteredRound, ShoppingRound, given_segments
from afa_lib.your_data.campaign.account import total
from afa_lib.your_data.page import steps
from afa_lib.your_data.tables.spelling import listed

SETTLED = 0.99  # a mean confidence from which at most one row in a hundred is left to gain
NOTICEABLE = 0.005  # a rise in the mean confidence that shows in two decimals
RIVALLED = 0.25  # the chance of other groupings from which they are worth a warning
ENOUGH_CELLS = 10  # known in a row, or half of its cells: with fewer, clusters may show only after buying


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
    n_runs, seed = now.campaign.settings.n_runs, now.campaign.settings.seed
    if n_runs < 1:
        raise ValueError(f"`n_runs` must be 1 or more; got {n_runs}.")
    campaign, market, confidence = now.campaign, now.market, float(now.rows["confidence"].mean())
    k, n_rows, price = market.n_clusters, len(market.table), total(campaign.lines)
    gains = compare_cluster_counts(market.table, seed, only=k) if now.gains is None else now.gains
    if k > 1 and gains[k] <= 0:
        return _on_little_sign(now)
    forecast = None
    if confidence < SETTLED and market.price_of_everything > 0:
        with steps("Rehearsals and back tests", n_runs) as done:
            forecast = foresee(market, confidence, price, seed, n_runs, done)

    def keep(reason: str) -> Advice:
        anyway = (
            " The list is there, should you want its values for another reason." if campaign.lines else ""
        )
        return Advice(False, f"**Keep the money.** {reason}{anyway}", forecast)

    if not market.table.isna().any(axis=None):
        return Advice(False, "**There is nothing to buy:** the table has no gaps.")
    if campaign.lines and not price:
        return Advice(True, "**Fill in the list:** its values are free.", forecast)
    asked = list(dict.fromkeys(line.column for line in campaign.lines))
    if confidence >= SETTLED and (empty := [name for name in asked if market.table[name].isna().all()]):
        text = (
            "**Buy the list as a trial, if its values can be had.** The known columns settle the clusters, "
            f"but nothing tells yet whether the {markdown_text(listed('column', empty))} would change them."
        )
        return Advice(True, text)
    if confidence >= SETTLED:
        return keep(
            "The clusters are settled: filling every gap is expected to move "
            f"{(1 - confidence) * n_rows:,.0f} of the {n_rows:,} rows."
        )
    if forecast is None:
        return Advice(False, "**Nothing is left to buy:** no gap is for sale.", forecast)
    if forecast.curve()["expected"].max() - confidence < NOTICEABLE:
        return keep(
            f"No list of up to {forecast.spends[-1]:,.2f} is expected to make the clusters noticeably surer."
        )
    if not campaign.lines:
        more, expected = forecast.spends[-1], forecast.at(forecast.spends[-1])["expected"]
        if (expected - confidence) * n_rows < 1:
            return keep("No further value is expected to make the clusters surer.")
        text = (
            f"A further {more:,.2f} should take the mean confidence from {confidence:.2f} to {expected:.2f}."
        )
        return Advice(False, f"**The budget covers no further value that is worth buying.** {text}", forecast)
    _, expected, low, high = forecast.at(price)
    if (expected - confidence) * n_rows < 1:
        return keep(
            "Once the forecast is corrected by the back test, the list is not expected to settle one row."
        )
    if forecast.tests and _gain(forecast, "list").high < 0:
        return keep("In the back test, buying real values put fewer rows in their cluster than buying none.")
    thrift = ""
    if forecast.at(price / 2)["expected"] - confidence >= 0.9 * (expected - confidence):
        thrift = " Its first half should bring nearly as much, so you could fill in only that for now."
    digits = 2 if high - low >= 0.02 else 3
    return Advice(
        True,
        f"**Buy the list.** For {price:,.2f}, it should take the mean confidence from "
        f"{confidence:.{digits}f} to **{expected:.{digits}f}** ({low:.{digits}f} to {high:.{digits}f} in "
        f"nine cases of ten), which is about {(expected - confidence) * n_rows:,.0f} more rows in the "
        "cluster where they will stay." + thrift,
        forecast,
    )


def _on_little_sign(now: ClusteredRound) -> Advice:
    """No forecast is made: arbitrary clusters grow surer as their gaps are filled, just as real ones do."""
    table, lines = now.market.table, now.campaign.lines
    per_row = table.notna().sum(axis=1).mean()
    finding = (
        f"**There is little sign of clusters:** one fits the known cells as well as {now.market.n_clusters} "
        "do, so those below may be arbitrary."
    )
    if not lines:
        return Advice(False, f"{finding} There is nothing on the list to buy.", little_sign=True)
    if not total(lines):
        return Advice(True, f"{finding} **Fill in the list:** its values are free.", little_sign=True)
    if per_row < min(ENOUGH_CELLS, table.shape[1] / 2):
        text = (
            f"But with {per_row:.1f} known cells a row, real ones often show only after buying. **Try the "
            "first lines of the list,** and run again before you spend the rest."
        )
        return Advice(True, f"{finding} {text}", little_sign=True)
    text = "**Keep the money.** If you have other reasons to believe in them, try a short list first."
    return Advice(False, f"{finding} {text}", little_sign=True)


def _on_given_segments(now: ShoppingRound) -> Advice:
    campaign = now.campaign
    given = given_segments(campaign)
    confidence = now.rows["confidence"][given.isna()]
    if confidence.empty:
        return Advice(False, "**There is nothing to buy:** every row has its segment already.")
    state = (
        f"The {given.count():,} rows with a segment keep it. Of the other {len(confidence):,}, about "
        f"**{confidence.mean():.0%}** are in the right one today, as measured on labelled rows that were "
        "given the same gaps. The largest segment alone would be right for "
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
    model, table = now.buyer.model_, now.market.table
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
            f"The lumps in the {markdown_text(listed('column', now.market.table.columns[idle]))} go with no "
            "other column, so they were kept from forming the clusters."
        )
    return " ".join(texts)


def on_back_test(forecast: Forecast) -> str:
    """What the back test found, and what was done about it."""
    if not forecast.tests:
        return "The table has too few known cells for a back test, so this forecast is not corrected."
    tests = forecast.tests
    error = (tests["rehearsed"] - tests["reached"])[:, 1:].mean()
    trust = "close" if abs(error) < NOTICEABLE else "too hopeful" if error > 0 else "too cautious"
    lead = interval(100 * (tests["list"] - tests["random"])[:, 1:].mean(axis=1))
    race = "beat" if lead.low > 0 else "lost to" if lead.high < 0 else "was not clearly apart from"
    return (
        f"In {len(tests['list'])} back tests the rehearsal was **{trust}**: {error:+z.3f} from the "
        f"confidence reached. The list **{race}** buying at random: {lead:+z.1f} rows in a hundred, with a "
        "95% interval."
    )


def draw(forecast: Forecast, price: float) -> tuple[Figure, pd.DataFrame]:
    """The forecast with its band; beside it, the back test of the rehearsal and of the list."""
    figure, (left, *others) = plots.panels(3 if forecast.tests else 1, height=3.2)
    curve, ours = forecast.curve(), plots.style("information")
    dotted: dict[str, Any] = {"color": plots.BLACK, "linestyle": ":"}
    left.plot(curve["expected"], label="forecast, with its 90% band", **ours)
    left.fill_between(curve.index, curve["low"], curve["high"], color=ours["color"], alpha=0.15, linewidth=0)
    left.plot(curve["rehearsed"], label="rehearsal", **dotted)
    if price:
        left.axvline(price, color=plots.GREY, linewidth=1, label="your list")
    left.set(title="What should a list bring?", xlabel="price of the list", ylabel="mean confidence")
    left.legend(loc="best")
    if forecast.tests:
        means = pd.DataFrame(
            {name: runs.mean(axis=0) for name, runs in forecast.tests.items()}, forecast.shares
        )
        middle, right = others
        middle.plot(means["reached"], label="with the real values", **ours)
        middle.plot(means["rehearsed"], label="rehearsal", **dotted)
        middle.set(title="Back test: did the rehearsal hold?", ylabel="mean confidence")
        right.plot(means["list"], label="cells from the list", **ours)
        right.plot(means["random"], label="cells at random", **plots.style("random"))
        right.set(title="Back test: were they the right cells?", ylabel="rows in their cluster of today")
        right.yaxis.set_major_formatter(PercentFormatter(1, decimals=1))
        for ax in others:
            ax.locator_params(axis="x", nbins=4)
            ax.xaxis.set_major_formatter(PercentFormatter(1))
            ax.set_xlabel("spent, of what the hidden cells cost")
            ax.legend(loc="best")
        curve = curve.join(means.add_prefix("back test: ").set_axis(curve.index))
    return figure, curve


def _gain(forecast: Forecast, name: str) -> Estimate:
    runs = forecast.tests[name]
    return interval(runs[:, 1:].mean(axis=1) - runs[:, 0])
