"""A decision and its test as sentences in Markdown, and its segments as a table to read."""

from collections.abc import Hashable

import numpy as np
import pandas as pd

from afa_lib.beyond.profiles import Profiles
from afa_lib.beyond.segments.summary import arm_alarm, traits
from afa_lib.companion.intervals import Estimate
from afa_lib.companion.writing import markdown_text
from afa_lib.utility.payoffs import earned
from afa_lib.your_data.campaign.results import Record
from afa_lib.your_data.decide.action_list import THE_ACTIONS
from afa_lib.your_data.decide.decisions import Decisions
from afa_lib.your_data.history import by_label
from afa_lib.your_data.settings import shown

MOST = 0.5  # of the gain


def conclusion(now: Decisions, noun: str = "rows") -> str:
    """What to do; then whom to treat, how many, at what cost and gain, under which cap, in which file."""
    paragraphs = [_headline(now, noun)]
    if arms := now.model.suspected_arms_:
        alarm = markdown_text(arm_alarm(arms).replace("`", ""))
        paragraphs.insert(0, f"**Do not act on this yet.** {alarm}")
    facts = {}
    if len(now.listed.rows):
        facts = {
            "Whom": _whom(now, noun),
            "How many": _how_many(now, noun),
            "Cost": _cost(now),
            "Gain": _gain(now, noun),
        }
    facts |= {"Cap": _caps(now, noun), "File": _file(now)}
    paragraphs.append("\n".join(f"- **{question}:** {answer}" for question, answer in facts.items()))
    reason = (
        f"was taken for the usual action, since {now.why_usual}" if now.why_usual else "is the usual action"
    )
    paragraphs.append(f"{_named(now.usual)} {reason}. Figures in brackets are 95% intervals.")
    return "\n\n".join(paragraphs)


def _headline(now: Decisions, noun: str) -> str:
    test, actions, spec = now.test, set(now.model.actions_), f"z,.{now.test.digits}f"
    proviso = ", if the assumption below holds" if test.log and test.log.assumption else ""
    if len(actions) > 1:
        treat = f"Treat {len(now.listed.rows):,} of the {len(now.rows):,} {noun} otherwise than usual"
        if len(others := actions - {now.usual}) == 1:
            treat = f"Give {_named(*others)} to {len(now.listed.rows):,} of the {len(now.rows):,} {noun}"
        if test.gain.low > 0:
            return f"**The segments pay{proviso}. {treat}.**"
        return (
            f"**No clear gain: the segments are a bet.** {treat} if you take it. Beside "
            f"{_named(test.single_action)} for all, they gain {test.gain:{spec}} a row."
        )
    action = _named(now.model.actions_[0])
    next_best, lead = test.single_lead()
    segments = "No segments earned clearly more."
    if test.attainable <= 0:
        segments = "No other action earns more on any row" + (" within the cap." if test.limits else ".")
    if next_best == test.single_action:
        return f"**No clear gain from an action with a cap: give all {noun} {action}.**"
    worth = f"**{lead:{spec}}** a row more than {_named(next_best)}"
    if lead.low > 0:
        return f"**Give all {noun} {action}{proviso}.** It earns {worth}. {segments}"
    if now.listed.gain.low > 0:
        return (
            f"**Give all {noun} {action}{proviso}.** It beats {_named(now.usual)}, but its lead over "
            f"{_named(next_best)} may be chance: {lead:{spec}} a row. {segments}"
        )
    return (
        f"**No clear gain from any action.** As a best guess, the files give all {noun} {action}. It earns "
        f"{worth}, which may be chance. {segments}"
    )


def _whom(now: Decisions, noun: str) -> str:
    if len(set(now.model.actions_)) == 1:
        return f"all {noun} get {_named(now.model.actions_[0])}."
    texts, lines = who_is_in(now), []
    for segment, count in now.listed.rows["segment"].value_counts().sort_index().items():
        action = _named(now.model.actions_[segment])
        lines.append(f"\n  - {action} for {count:,} {noun} of segment {segment}: {texts[segment]}.")
    return "".join(lines)


def who_is_in(now: Decisions) -> dict[int, str]:
    """Each segment's rule, or else how its past rows differ from the others."""
    model = now.model
    if model.method_ == "rules":
        return dict(enumerate(map(markdown_text, model.rules_)))
    texts = traits(model, now.history.features, model.labels_)
    described = dict(zip(np.unique(model.labels_).tolist(), map(markdown_text, texts), strict=True))
    return {segment: described.get(segment, "it has no past rows") for segment in range(len(model.actions_))}


def _how_many(now: Decisions, noun: str) -> str:
    source = markdown_text(now.file.path.name) if now.file.path else "the example"
    count, rest = len(now.listed.rows), len(now.rows) - len(now.listed.rows)
    others = f" The other {rest:,} keep {_named(now.usual)}." if rest else ""
    return f"{count:,} of the {len(now.rows):,} {noun} in {source}.{others}"


def _cost(now: Decisions) -> str:
    cost = now.listed.cost
    if cost is None or (now.history.costs is not None and not now.history.costs.any()):
        return "none was given apart from the payoffs."
    return f"{abs(cost):{_sums(now)}} {'less' if cost < 0 else 'more'} than {_named(now.usual)} for all."


def _gain(now: Decisions, noun: str) -> str:
    gain = now.listed.gain
    each = Estimate(*np.divide(gain, len(now.listed.rows)))
    return (
        f"**{gain:{_sums(now)}}** over {_named(now.usual)} for all, after costs. That is "
        f"{each:z,.{now.test.digits}f} for each one treated, as measured on past {noun} that the "
        "decision had not seen."
    )


def _caps(now: Decisions, noun: str) -> str:
    caps = []
    for action, most in by_label(now.campaign.settings.limits, now.history.payoff.columns, "limits").items():
        amount = f"{most:,}" if isinstance(most, int) else f"{100 * most:.3g}%"
        given = (now.rows["action"] == action).sum()
        caps.append(
            f"{_named(action)} goes to the best {amount} of the {noun} at most, and {given:,} get it."
        )
    return " ".join(caps) or "none."


def _file(now: Decisions) -> str:
    campaign, record = now.campaign, Record.of(now.campaign.folder)
    ours = [name for name, result in campaign.results.items() if result.what == THE_ACTIONS]
    csv, *workbook = (f"`{record.name_for(campaign.folder, name)}`" for name in ours)
    if now.listed.rows.empty:
        return f"{csv} is empty, since nothing is to change."
    in_spreadsheet = f" In a spreadsheet, open {workbook[0]}, which alters no cell." if workbook else ""
    return f"{csv}, best first, with all of your own columns.{in_spreadsheet}"


def _named(action: Hashable) -> str:
    return f"*{markdown_text(action)}*"


def _sums(now: Decisions) -> str:
    """The format of a sum over the list, which needs fewer decimals than one row's amount."""
    return f"z,.{max(0, now.test.digits - len(str(len(now.listed.rows))))}f"


def notes_on_log(now: Decisions) -> list[str]:
    """What the reader of a conclusion must know if the payoffs come from an experiment."""
    log, reward = now.history.log, now.history.outcome
    if not log or reward is None:
        return []
    worth = shown(now.campaign.chosen.get("reward_worth", 1))
    origin = f"The payoffs are estimated from an experiment, with {reward.name!r} worth {worth}."
    return [origin, *log.findings(quote_rows=False)]


def describe_segments(now: Decisions) -> pd.DataFrame:
    """Each segment's action, size, payoff and outcome among the past rows; then its typical values."""
    model, history, labels = now.model, now.history, now.model.labels_
    typical = Profiles(history.features, labels, "segment").typical()
    paid = earned(history.payoff, history.payoff.columns.get_indexer(model.actions_[labels]))
    money = pd.DataFrame({"payoff per row": paid, "over the usual action": paid - history.payoff[now.usual]})
    rates = []
    if history.log and history.outcome is not None:
        reward = history.outcome if pd.api.types.is_numeric_dtype(history.outcome) else history.log.reward
        for action in history.payoff:
            money[f"mean {reward.name or 'reward'} after {action}"] = reward.where(
                history.log.action == action
            )
    elif history.outcome is not None:
        shares = pd.crosstab(history.outcome.to_numpy(), labels, margins=True, normalize="columns")
        rates = [shares.map("{:.0%}".format).add_prefix(f"{history.outcome.name} is ", axis=0)]
    means = pd.concat([money.groupby(labels).mean(), money.mean().to_frame().T])
    amounts = means.map(lambda value: f"{value:z,.{now.test.digits}f}", na_action="ignore")
    actions = pd.DataFrame({"action": [*model.actions_[np.unique(labels)], ""]})
    parts = [actions.T, typical[:1], amounts.T, *rates, typical[1:]]
    return pd.concat([part.set_axis(typical.columns, axis=1) for part in parts])


def leak_warning(reliance: pd.DataFrame) -> str:
    """Names each column that most of the gain needs, or that earns most of it alone."""
    if reliance.empty:
        return "There is no clear gain to trace to a column."
    needed, enough = [], []
    for name, alone, without in reliance.itertuples():
        fact = f"- *{markdown_text(name)}*: alone it earns {alone:z.0%} of the gain"
        fact += "." if np.isnan(without) else f", and without it {without:z.0%} remains."
        if without < 1 - MOST:
            needed.append(fact)
        elif alone > MOST:
            enough.append(fact)
    if not needed and not enough:
        best = f"*{markdown_text(reliance.index[0])}*, earns {reliance['alone'].iloc[0]:z.0%}"
        return f"No column carries most of the gain. The best one alone, {best} of it."
    paragraphs = [
        "**A sign to check.** A column below is fine if you know it before you decide. If it is only "
        "filled in after the outcome, the gain is not real."
    ]
    if needed:
        paragraphs += ["Most of the gain is lost without any one of these:", "\n".join(needed)]
    if enough:
        title = "The segments can do without any one of these, but each tells much by itself:"
        paragraphs += [title, "\n".join(enough)]
    return "\n\n".join(paragraphs)
