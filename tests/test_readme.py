"""The README's verdicts and figures are those of the committed results."""

import re

import pandas as pd

from afa_lib.companion import notebooks
from afa_lib.companion.places import HOME, notebook_names

TEXT = " ".join((HOME / "README.md").read_text(encoding="utf-8").split())
CELLS = notebooks.read("start_here").cells
OPENING = next(cell for cell in CELLS if cell.cell_type == "code").outputs[0].data["text/markdown"]
# Each main claim's mark, its question, and the first sentence of what start_here finds.
CLAIMS = re.findall(r"- (\S) \*\*\[(.*?)\]\S+ (.*?\.)(?= |$)", OPENING, re.MULTILINE)


def results(name, *index):
    return pd.read_csv(HOME / "figures" / f"{name}.csv", index_col=list(index))


def phrases():
    """Each figure in the words that the README puts around it."""
    yield from (f"- {mark} **{question}** {finding}" for mark, question, finding in CLAIMS)
    money = results("beyond/better_acquisition", "clusterer", "policy").money["mixture", "information"]
    yield f"at random with {money:.0f}% of the money"
    tables = results("beyond/better_acquisition_tables", "rival").verdict["the paper's method"]
    won, lost = tables.value_counts()[["ahead", "behind"]]
    yield f"method on {won} tables of {len(tables)}, and loses on {lost}"
    yield f"clusterer by {results('beyond/default_method_complete', 'tables').lead['all']:.2f} on"
    excess = results("beyond/default_method_confidence_pooled", "tables")["nine in ten at most"]
    yield f"over {excess['suite and surveys']:.2f} too sure"
    shares = results("beyond/better_segments_leads", "tables", "method").share["all"]
    yield f"earn {shares['auto'] / shares['weight search'] - 1:.0%} more than the paper's search"
    spend = results("beyond/paying_for_decisions_headline", "files", "method").spend["as published"]
    yield f"for {spend['DecisionAcquisition'] / spend['everything']:.0%} of their price"
    rates = results("beyond/learning_from_experiments_rates", "event").rate
    yield f"true gain in {rates['holds the gain']:.0%} of"
    ratios = results("beyond/typing_tool_ratios", "view", "method").ratio["all tables"]
    yield f"takes {ratios['interview']:.0%} as many"
    unlike = results("beyond/typing_tool_unlike", "people").loc["shares reversed"]
    yield f"It is {unlike.excess.max():.2f} too sure of people"
    yield f"and {unlike['worst tenth'].max():.1f} in one run of ten"


def test_there_are_the_seven_main_claims_of_the_scorecard_and_no_others():
    assert len(CLAIMS) == len(re.findall(r"- [✔✘⇄≈?] ", TEXT)) == 7


def test_every_figure_is_a_committed_result():
    assert [phrase for phrase in phrases() if phrase not in TEXT] == []


def test_what_it_calls_a_lead_a_tie_or_a_loss_is_one():
    assert results("beyond/better_acquisition_leads", "clusterer", "rival").verdict["k-means", "eu"] == "tie"
    agreement = results("beyond/better_acquisition_agreement", "clusterer", "rival").verdict["k-means"]
    assert agreement[["eddi-style", "eu"]].tolist() == ["behind", "behind"]
    policies = results("beyond/better_acquisition_parts", "part", "rival").verdict["held-out tables"]
    assert policies[["random", "eddi-style"]].tolist() == ["ahead", "tie"]
    clusterers = results("beyond/default_method_complete", "tables")
    assert clusterers.low["all"] > 0 and clusterers.low["the others"] < 0 < clusterers.high["the others"]
    confidence = results("beyond/default_method_confidence_pooled", "tables").loc["suite and surveys"]
    assert confidence.low < 0 < confidence.high
    segments = results("beyond/better_segments_leads", "tables", "method").verdict["all"]
    assert segments[["weight search", "logistic", "boosting"]].tolist() == ["we lead", "tie", "tie"]
    held_out = results("beyond/better_segments_leads", "tables", "method").verdict["did not shape the design"]
    assert held_out["weight search"] == "tie"
    logs = results("beyond/learning_from_experiments_leads", "tables", "setting").sort_index()
    assert set(logs.verdict["all", "evidence=1"]) == {"tie"}
    hillstrom = results("beyond/learning_from_experiments_hillstrom", "method", "case")["lead's high"]
    assert (hillstrom["DRPolicyTree"] < 0).sum() == 1
    assert hillstrom["DRPolicyForest", "spend"] < 0
    one_list = results("beyond/typing_tool_ratios", "view", "method").loc["all tables", "one list"]
    assert one_list.low < 1 < one_list.high
    gains = results("beyond/learning_from_experiments_hillstrom", "case").gain
    assert (gains["spend"] < 0).all()
    questions = results("beyond/typing_tool_leads", "segments", "rival").loc["real classes", "best fixed set"]
    assert questions.low < 0 < questions.high


def test_no_figure_goes_unchecked():
    sections = re.findall(r"## (?:What holds|Beyond the papers|Limits) (.*?)(?= ## )", TEXT)
    rest = " ".join(sections).replace("verdicts take 20 minutes", "")  # a time, which no test can hold
    for phrase in phrases():
        rest = rest.replace(phrase, "")
    assert len(sections) == 3 and re.findall(r"\S*\d\S*", rest) == []


def test_every_notebook_of_the_papers_is_listed():
    assert [name for name in notebook_names("acquisition", "utility") if f"/{name}.ipynb" not in TEXT] == []
