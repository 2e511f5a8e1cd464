"""The README's verdicts and figures are those of the committed results."""

import re

import pandas as pd

from afa_lib.companion import notebooks
from afa_lib.companion.places import HOME, notebook_names

TEXT = " ".join((HOME / "README.md").read_text(encoding="utf-8").split())
OPENING = " ".join(output.data["text/markdown"] for output in notebooks.read("start_here").cells[2].outputs)


def results(name, *index):
    return pd.read_csv(HOME / "figures" / f"{name}.csv", index_col=list(index))


def phrases():
    """Each figure in the words that the README puts around it."""
    yield re.search(r"It scores \S+ to \S+ higher", OPENING)[0]
    yield re.search(r"the rival is ahead on \d of \d data sets", OPENING)[0]
    money = results("beyond/better_acquisition", "clusterer", "policy").money["mixture", "information"]
    yield f"at random with {money:.0f}% of the money"
    yield f"clusterer by {results('beyond/default_method_complete', 'tables').lead['all']:.2f} on"
    shares = results("beyond/better_segments_leads", "tables", "method").share["all"]
    yield f"earn {shares['auto'] / shares['weight search'] - 1:.0%} more than the paper's search"
    spend = results("beyond/paying_for_decisions_headline", "files", "method").spend["as published"]
    yield f"for {spend['DecisionAcquisition'] / spend['everything']:.0%} of their price"
    rates = results("beyond/learning_from_experiments_rates", "event").rate
    yield f"true gain in {rates['holds the gain']:.0%} of"
    ratios = results("beyond/typing_tool_ratios", "view", "method").ratio["all tables"]
    yield f"takes {ratios['unlimited rounds']:.0%} as many"
    excess = results("beyond/default_method_confidence", "gaps", "tables")["nine in ten at most"]
    yield f"over {excess['scattered, fresh fit', 'all']:.2f} too sure"


def test_the_main_claims_have_the_words_and_marks_of_the_scorecard():
    stored = re.findall(r"- (\S) \*\*[\w ]+:\*\* \[(.*?)\]", OPENING)
    assert len(stored) == 7 and re.findall(r"- (\S) \*\*(.*?)\.\*\*", TEXT) == stored


def test_every_figure_is_a_committed_result():
    assert [phrase for phrase in phrases() if phrase not in TEXT] == []


def test_what_it_calls_a_lead_a_tie_or_a_loss_is_one():
    policies = results("beyond/better_acquisition_leads", "clusterer", "rival").loc["mixture"]
    assert policies.verdict[policies.lead.drop("oracle (ceiling)").idxmin()] == "tie"
    clusterers = results("beyond/default_method_complete", "tables")
    assert clusterers.low["all"] > 0 and clusterers.low["the others"] < 0 < clusterers.high["the others"]
    segments = results("beyond/better_segments_leads", "tables", "method").verdict["all"]
    assert segments[["weight search", "logistic", "boosting"]].tolist() == ["we lead", "tie", "tie"]
    logs = results("beyond/learning_from_experiments_leads", "tables", "setting").sort_index()
    assert set(logs.verdict["all", "evidence=2"]) == {"behind"}
    assert (results("utility/table2_luck", 0).percent > 50).all()


def test_no_figure_goes_unchecked():
    sections = re.findall(r"## (?:What holds|Beyond the papers|Limits) (.*?)(?= ## )", TEXT)
    rest = " ".join(sections)
    for phrase in phrases():
        rest = rest.replace(phrase, "")
    assert len(sections) == 3 and re.findall(r"\S*\d\S*", rest) == []


def test_every_notebook_of_the_papers_is_listed():
    assert [name for name in notebook_names("acquisition", "utility") if f"/{name}.ipynb" not in TEXT] == []
