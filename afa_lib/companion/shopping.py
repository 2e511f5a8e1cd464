"""One round of buying on a user's table, and its pictures."""

import warnings
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator, PercentFormatter
from scipy import stats
from sklearn.exceptions import ConvergenceWarning

from afa_lib.acquisition.buyer import Buyer
from afa_lib.acquisition.ledger import Ledger, Plan, total
from afa_lib.acquisition.simulation import hide
from afa_lib.companion import own_data, plots
from afa_lib.companion.claims import Estimate
from afa_lib.companion.rehearsal import Market
from afa_lib.data.datasets import load
from afa_lib.data.layout import listed
from afa_lib.data.reading import Reading
from afa_lib.data.writing import plot_text

MOST_ROWS_DRAWN = 200
MOST_COLUMNS_NAMED = 40


def wines() -> tuple[Reading, pd.DataFrame]:
    """The built-in example, wines with 4 of their 13 measurements each; and the table with all of them."""
    complete, _ = load("wine")
    complete.index = pd.Index([f"{n:04d}" for n in range(1, len(complete) + 1)], name="bottle")
    known = hide(complete.to_numpy(), 4, np.random.default_rng(0))
    return own_data.example(pd.DataFrame(known, complete.index, complete.columns)), complete


@dataclass
class Round:
    """The clusters with all answers so far, and what to buy next."""

    market: Market
    clusters: pd.DataFrame  # by row: cluster, confidence and, after the first round, previous_cluster
    shopping_list: pd.DataFrame
    to_buy: pd.DataFrame  # the list's open lines
    price: float  # of those
    notices: list[str]


def next_round(ledger: Ledger, n_clusters: int, budget: float, batch_size: int = 0, seed: int = 0) -> Round:
    """Go on from the last round's clusters, and list what the rest of the budget is best spent on."""
    plan = ledger.plan(budget)
    # In a fixed order, so that sorting the table changes nothing.
    order = {"index": sorted(ledger.original.index), "columns": sorted(ledger.original.columns)}
    market = Market(
        ledger.table.reindex(**order), None, n_clusters, plan.costs.reindex(**order), ledger.row_fee
    )
    notices = []
    with warnings.catch_warnings(record=True, action="always", category=ConvergenceWarning) as caught:
        previous = ledger.clusters
        if ledger.n_clusters not in (0, n_clusters):
            previous = None
            notices.append(f"The last round had {ledger.n_clusters} clusters, so these are found afresh.")
        elif previous is None and ledger.lines:
            before = ledger.table_after(ledger.round - 1).reindex(**order)
            previous = replace(market, table=before).buyer(seed).labels_
            notices.append("The list does not hold the last clusters, so they were worked out again.")
        buyer = replace(market, labels=previous).buyer(seed, budget=plan.budget)
    notices += dict.fromkeys(str(warning.message) for warning in caught or ())

    wanted, remarks = ask_within(ledger, plan, buyer, batch_size, budget)
    clusters = pd.DataFrame({"cluster": buyer.labels_, "confidence": buyer.confidence_.round(4)})
    if previous is not None:
        clusters["previous_cluster"] = previous.reindex(clusters.index).astype("Int64")
    lines = ledger.next_list(plan, wanted, clusters["cluster"], n_clusters)

    prices = ledger.on_offer().reindex(**order)
    return Round(
        replace(market, labels=buyer.labels_, costs=prices, confidence=clusters["confidence"].mean()),
        clusters.reindex(ledger.original.index),
        lines,
        lines[lines["value"].isna()],
        total(plan.open) + float(wanted["cost"].sum()),
        notices + remarks,
    )


def ask_within(
    ledger: Ledger, plan: Plan, buyer: Buyer, batch_size: int, budget: float
) -> tuple[pd.DataFrame, list[str]]:
    """The cells to add to the open lines, and what the user should know about the list."""
    if batch_size < 0:
        raise ValueError(f"`batch_size` is a number of cells, or 0 for no limit; got {batch_size}.")
    room = batch_size - len(plan.open) if batch_size else max(int(ledger.table.isna().sum().sum()), 1)
    wanted = buyer.ask(max(room, 1)).head(max(room, 0))
    notices = []
    cheapest = plan.costs[ledger.table.isna()].min().min() + ledger.row_fee
    if len(wanted) < room and not plan.budget - wanted["cost"].sum() < cheapest < np.inf:
        notices.append(buyer.status_)
    if plan.open:
        notices.append(f"Open lines carried over from the last list, at today's prices: {len(plan.open):,}.")
    last = [line for line in ledger.lines if line.round == ledger.round and ledger.in_table(line)]
    if any(line.fee != ledger.row_fee for line in last):
        notices.append(f"`row_fee` is now {ledger.row_fee:g}, unlike on the last list.")
    if changed := {line.column for line in last if line.cost != ledger.prices.at[line.row, line.column]}:
        notices.append(f"`costs` differs from the last list in the {listed('column', sorted(changed))}.")
    if plan.dropped:
        cells = listed("cell", [f"{line.row}, {line.column}" for line in plan.dropped])
        notices.append(f"Taken off the list, as no longer for sale or within the budget: the {cells}.")
    if ledger.spent > budget:
        notices.append(f"The answers passed back cost {ledger.spent - budget:,.2f} more than this budget.")
    return wanted, notices


def with_values(clusters: pd.DataFrame, table: pd.DataFrame) -> pd.DataFrame:
    """The clusters beside the table."""
    return pd.concat([clusters, table.rename(columns={name: f"{name} (yours)" for name in clusters})], axis=1)


def moves(clusters: pd.DataFrame) -> pd.DataFrame:
    """Who has changed cluster since the last round."""
    moved = clusters[(clusters["cluster"] != clusters["previous_cluster"]).fillna(False)]
    lines = [
        (old, new, len(rows), ", ".join(map(str, rows.index[:6])) + ", …" * (len(rows) > 6))
        for (old, new), rows in moved.groupby(["previous_cluster", "cluster"])
    ]
    return pd.DataFrame(lines, columns=["from cluster", "to cluster", "rows", "who"])


def draw_gaps(ledger: Ledger, now: Round) -> tuple[Figure, pd.DataFrame]:
    """The table cell by cell, the least sure rows on the left, and the counts for each column."""
    table = ledger.table
    states = np.where(table.isna(), 0, np.where(ledger.original.isna(), 2, 1))
    states[table.index.get_indexer(now.to_buy["row"]), table.columns.get_indexer(now.to_buy["column"])] = 3
    looks = {"gap": "white", "known": "#D5D5D5", "bought": plots.SKY, "to buy": plots.BLACK}
    counts = pd.DataFrame({name: (states == i).sum(axis=0) for i, name in enumerate(looks)})
    counts = counts.set_axis(table.columns).rename_axis("column").rename(columns={"gap": "other gaps"})

    confidence = now.clusters["confidence"].to_numpy()
    ranks = np.linspace(0, len(table) - 1, min(len(table), MOST_ROWS_DRAWN)).round().astype(int)
    rows = np.argsort(confidence, kind="stable")[ranks]
    named = np.arange(0, table.shape[1], -(-table.shape[1] // MOST_COLUMNS_NAMED))
    height = max(0.17 * len(named), 1.0)
    figure, (top, grid) = plots.panels(
        2, 1, 9, (height + 2) / 2, sharex=True, gridspec_kw={"height_ratios": [1, height]}
    )
    top.plot(ranks + 0.5, confidence[rows], color=plots.BLACK)
    top.set(ylabel="confidence", ylim=(0, 1.05))
    colours, extent = ListedColormap(list(looks.values())), (0, len(table), table.shape[1] - 0.5, -0.5)
    grid.imshow(
        states[rows].T, colours, vmin=0, vmax=3, aspect="auto", interpolation="nearest", extent=extent
    )
    grid.set_yticks(named, [plot_text(name, 32) for name in table.columns[named]])
    drawn = f" ({len(rows)} of them drawn, evenly spaced)" if len(rows) < len(table) else ""
    grid.set_xlabel(f"rows, from the least sure to the surest{drawn}")
    grid.grid(False)
    shown = [name for i, name in enumerate(looks) if (states == i).any()]
    patches = [Patch(facecolor=looks[name], edgecolor=plots.GREY, label=name) for name in shown]
    figure.legend(handles=patches, loc="outside lower center", ncols=4)
    return figure, counts


def draw_cluster_counts(gains: pd.Series, chosen: int) -> Figure:
    figure, (ax,) = plots.panels(height=2.6)
    ax.plot(gains.index, gains, **plots.style("ours"))
    ax.axvline(chosen, color=plots.GREY, linestyle=":", label="suggested")
    ax.set(xlabel="number of clusters", ylabel="gain over one cluster\n(nats per unseen row)")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.legend()
    return figure


def draw_forecast(spend: np.ndarray, runs: list[np.ndarray], budget: float) -> tuple[Figure, pd.DataFrame]:
    figure, (ax,) = plots.panels(height=3)
    numbers = plots.band(ax, spend, np.array(runs), "information").drop(columns="method")
    ax.lines[0].set_label("expected, with a 95% band")
    low, high = ax.get_ylim()
    ax.set_ylim(min(low, high - 0.1), high)  # so that a flat curve looks flat
    if budget <= spend[-1]:
        ax.axvline(budget, color=plots.GREY, linestyle=":", label="your budget")
    ax.set(xlabel="spend allowed over all rounds (in the unit of the prices)", ylabel="mean confidence")
    ax.legend(loc="lower right")
    return figure, numbers.rename(columns={"x": "spend", "mean": "expected confidence"})


def draw_back_test(spend: np.ndarray, runs: list[dict[str, np.ndarray]]) -> tuple[Figure, pd.DataFrame]:
    figure, (left, right) = plots.panels(2, height=3.2)
    curves = {
        "forecast": (left, "paper", "forecast"),
        "reached": (left, "information", "reached with the real values"),
        "information": (right, "information", "cells from the list"),
        "random": (right, "random", "cells at random"),
    }
    numbers = pd.DataFrame({"spend": spend})
    for name, (ax, look, label) in curves.items():
        numbers[label] = plots.band(ax, spend, np.array([run[name] for run in runs]), look)["mean"]
        ax.lines[-1].set_label(label)
    left.lines[0].set_linestyle(":")
    left.set(title="Did the forecast come true?", ylabel="mean confidence")
    right.set(title="Were the right cells bought?", ylabel="rows in the cluster that\nall known cells give")
    right.locator_params(axis="y", steps=[1, 2, 5, 10])  # whole percentages
    right.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    for ax in (left, right):
        ax.set_xlabel("spend allowed (in the unit of the prices)")
        ax.legend(loc="lower right")
    return figure, numbers


def outlook(market: Market, steps: np.ndarray, runs: list[np.ndarray]) -> str:
    """The forecast in words."""
    curve = np.mean(runs, axis=0)
    opening = f"Mean of {len(runs)} rehearsals. All gaps would cost {market.price_of_everything:,.2f}. "
    if (rise := curve.max() - curve[0]) < 0.01:
        return opening + "**Buying is not expected to make these clusters noticeably surer.**"
    enough = np.argmax(curve - curve[0] >= 0.9 * rise)
    return opening + (
        f"A further **{steps[enough]:,.2f}** should take the confidence from {curve[0]:.2f} to "
        f"{curve[enough]:.2f}, which is nine tenths or more of the rise shown."
    )


def verdict(runs: list[dict[str, np.ndarray]]) -> str:
    """The back test in words. Each figure is a mean over the rounds, with a 95% interval over the runs."""
    (error, _, error_top), (lead, _, lead_top) = (
        mean_with_interval(np.array([np.mean(run[first][1:] - run[second][1:]) for run in runs]))
        for first, second in (("forecast", "reached"), ("information", "random"))
    )
    error_margin, lead_margin = error_top - error, lead_top - lead
    trust = "close" if abs(error) <= 0.05 else "too hopeful" if error > 0 else "too cautious"
    race = "was not clearly apart from" if abs(lead) <= lead_margin else "beat" if lead > 0 else "lost to"
    ours, theirs = (sum(run[f"{name} spent"][-1] for run in runs) for name in ("information", "random"))
    thrift = f" It spent {ours / theirs:.0%} as much: the other cells promised too little." if theirs else ""
    return (
        f"Over {len(runs)} tests, the forecast was **{trust}**: {error:+z.2f} ± {error_margin:.2f} from the "
        f"confidence reached (95% interval). The list **{race}** buying at random: {100 * lead:+z.1f} ± "
        f"{100 * lead_margin:.1f} rows in a hundred.{thrift if ours < 0.9 * theirs else ''}"
    )


def mean_with_interval(values: np.ndarray) -> Estimate:
    """Student's 95% interval, since a bootstrap of a few values would be too narrow."""
    half = stats.t.ppf(0.975, len(values) - 1) * stats.sem(values) if len(values) > 1 else np.inf
    return Estimate(float(values.mean()), float(values.mean() - half), float(values.mean() + half))
