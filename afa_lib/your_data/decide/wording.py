"""A decision and its test as sentences in Markdown, and its segments as a table to read."""

from collections.abc import Hashable

from afa_lib.beyond.segments.summary import arm_alarm
from afa_lib.companion.writing import markdown_text
from afa_lib.your_data.campaign.results import Manifest
from afa_lib.your_data.decide.action_list import THE_ACTIONS
from afa_lib.your_data.decide.decisions import Decisions
from afa_lib.your_data.settings import shown

MOST_CHANGES = 3  # that are told in full before the headline
CONTROL_GROUP = "Leave a random part of the list untreated, as a control group, and log what happens."


def conclusion(now: Decisions, noun: str = "rows") -> str:
    """Any doubt about the input; what to do; then its cost and gain, whom it is for, and the file."""
    facts = {}
    if len(now.plan.listed):
        facts = {
            "Cost": _cost(now),
            "Gain": _gain(now, noun),
            "It rests on": _premise(now),
            "Where to stop": where_to_stop(now),
            "Whom": _whom(now, noun),
        }
    facts |= {"Cap": _caps(now, noun), "File": _file(now)}
    bullets = "\n".join(f"- **{question}:** {answer}" for question, answer in facts.items())
    return "\n\n".join([*_doubts(now), _headline(now, noun), bullets, _baseline(now)])


def _doubts(now: Decisions) -> list[str]:
    doubts = []
    if arms := now.model.suspected_arms_:
        doubts.append(f"**Do not act on this yet.** {markdown_text(arm_alarm(arms).replace('`', ''))}")
    if now.changes:
        told = [str(change) for change in now.changes[:MOST_CHANGES]]
        if others := [repr(change.column) for change in now.changes[MOST_CHANGES:]]:
            told.append(f"These differ too: {', '.join(others)}.")
        doubts.append(f"**The new rows differ from the past ones.** {markdown_text(' '.join(told))}")
    return doubts


def _headline(now: Decisions, noun: str) -> str:
    test = now.test
    proviso = ", if the assumption below holds" if test.log and test.log.assumption else ""
    if not test.segmented and now.plan.rows["action"].eq(test.single_action).all():
        return _one_action(now, noun, proviso)
    counts = now.plan.listed["action"].value_counts()
    if counts.empty:
        return f"**None of these {len(now.plan.rows):,} {noun} is worth treating otherwise than usual.**"
    shares = " and ".join(f"{_named(action)} to {count:,}" for action, count in counts.items())
    advice = f"Give {shares} of the {len(now.plan.rows):,} {noun}."
    if now.proven:
        return f"**The {'segments pay' if test.segmented else 'list pays'}{proviso}. {advice}**"
    return (
        f"**The {'segments are' if test.segmented else 'list is'} the better bet, but the gain is not "
        f"proven. {advice}** In a test on past {noun}, that gained {_per_row(now, test.gain)} over "
        f"{_named(test.single_action)} for all. {CONTROL_GROUP}"
    )


def _one_action(now: Decisions, noun: str, proviso: str) -> str:
    action = now.test.single_action
    next_best, lead = now.test.single_lead()
    advice = f"Give all {noun} {_named(action)}"
    if next_best == action:
        return f"**{advice}.** No action with a cap earned clearly more."
    worth = f"It earns **{_per_row(now, lead)}** more than {_named(next_best)}"
    if lead.low > 0:
        return f"**{advice}{proviso}.** {worth}. No segments earned clearly more."
    return (
        f"**{advice}: it is the better bet.** {worth}, which may be chance. No segments earned clearly more."
    )


def _cost(now: Decisions) -> str:
    if not now.history.costs.any():
        return "none was given apart from the payoffs."
    direction = "less" if now.plan.cost < 0 else "more"
    return f"{_sum(now, abs(now.plan.cost))} {direction} than {_named(now.plan.baseline)} for all."


def _gain(now: Decisions, noun: str) -> str:
    return (
        f"**{_sum(now, now.plan.gain)}** over {_named(now.plan.baseline)} for all, after costs. The list's "
        f"expected gains sum to {_sum(now, now.plan.listed['expected gain'].sum())}; the figure in bold "
        f"corrects that by what such past {noun} earned in a test."
    )


def _premise(now: Decisions) -> str:
    history = now.history
    if history.outcome is None or (history.terms is None and not history.log):
        return "your payoff columns, which were taken as given."
    if history.terms is None:
        worth = markdown_text(shown(now.campaign.chosen.get("reward_worth", 1)))
        return f"what the experiment measured, with {_named(history.outcome.name)} worth {worth}."
    scale_by = now.campaign.settings.scale_by
    clauses = []
    for action, entries in history.terms.loc[now.plan.listed["action"].unique()].iterrows():
        amount = f"{100 * entries.max():g}% of {_named(scale_by)}" if scale_by else f"{entries.max():,g}"
        condition = f"{_named(history.outcome.name)} is {_named(entries.idxmax())}"
        clauses.append(f"{_named(action)} earns {amount} if {condition}")
    return f"your payoff table, which is assumed and not measured: above all, {' and '.join(clauses)}."


def where_to_stop(now: Decisions) -> str:
    gains = now.plan.curve["gain"]
    if gains.iloc[-1] >= gains.max():
        return "at the end of the list, where the gain is highest."
    return f"after the first {gains.idxmax():,}, where the gain peaks at {_sum(now, gains.max())}."


def _whom(now: Decisions, noun: str) -> str:
    if len(now.model.actions_) == 1:
        return f"all {len(now.plan.rows):,} {noun}."
    descriptions = now.model.describe()
    sizes = now.plan.listed.groupby(["segment", "action"]).size()
    return "".join(
        f"\n  - {_named(action)} for {size:,} {noun} of segment {segment}: "
        f"{markdown_text(descriptions[segment])}."
        for (segment, action), size in sizes.items()
    )


def _caps(now: Decisions, noun: str) -> str:
    caps = []
    for action, most in (now.model.limits or {}).items():
        amount = f"{most:,}" if isinstance(most, int) else f"{100 * most:.3g}%"
        caps.append(f"{_named(action)} goes to the best {amount} of the {noun} at most.")
    if (budget := now.campaign.settings.action_budget) is not None:
        spent = now.history.costs[now.plan.rows["action"]].sum()
        caps.append(f"The actions may cost {_sum(now, budget)} in all, and do cost {_sum(now, spent)}.")
    return " ".join(caps) or "none."


def _file(now: Decisions) -> str:
    folder = now.campaign.folder
    lists = [name for name, result in now.campaign.results.items() if result.what == THE_ACTIONS]
    csv, *workbook = (f"`{Manifest.of(folder).name_for(folder, name)}`" for name in lists)
    if now.plan.listed.empty:
        return f"{csv} is empty, since nothing is to change."
    order = "best first" if now.campaign.settings.action_budget is None else "most gain for the money first"
    in_spreadsheet = f" In a spreadsheet, open {workbook[0]}, which alters no cell." if workbook else ""
    return f"{csv}, {order}, with all of your own columns.{in_spreadsheet}"


def _baseline(now: Decisions) -> str:
    text = f"{_named(now.usual)} is the usual action"
    if now.why_usual:
        text = f"{_named(now.usual)} was taken for the usual action, since {now.why_usual}"
    if now.plan.baseline != now.usual:
        text += f". The cap keeps it from some, so gains are counted from {_named(now.plan.baseline)}"
    return f"{text}. Figures in brackets are 95% intervals."


def _named(name: Hashable) -> str:
    return f"*{markdown_text(name)}*"


def _per_row(now: Decisions, amount: object) -> str:
    return f"{amount:z,.{now.digits}f} a row"


def _sum(now: Decisions, amount: object) -> str:
    """A sum over the list needs fewer decimals than one row's amount."""
    return f"{amount:z,.{max(0, now.digits - len(str(len(now.plan.listed))))}f}"
