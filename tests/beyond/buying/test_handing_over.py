"""The typing tool away from its panel: the interview, the JSON file and the page."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from afa_lib import TypingTool

SAMPLE = Path(__file__).with_name("stored") / "typing_tool_1.json"
AGREE = ["Strongly disagree", "Disagree", "Neither", "Agree", "Strongly agree"]
OFTEN = ["Never", "Now and then", "Most weeks", "Most days"]
KINDS = ["Foodies", "Bargain hunters", "Time savers", "Health seekers"]
SCALES = {  # each question's words, and the kind of shopper who answers highest
    "I enjoy trying recipes that are new to me.": (AGREE, 0),
    "How often do you cook for an hour or more?": (OFTEN, 0),
    "I compare prices before I choose a brand.": (AGREE, 1),
    "How often do you use a coupon or a special offer?": (OFTEN, 1),
    "Shopping for food is a chore to get over with.": (AGREE, 2),
    "How often do you eat a ready meal?": (OFTEN, 2),
    "I read the list of ingredients before I buy.": (AGREE, 3),
}
RATING = "From 1 (not at all) to 6 (very), how important is it that food is organic?"
SPEND = "How many euros do you spend on food in a week?"
SHOP = "Where do you buy most of your food?"
SHOPS = np.array(["At a market", "At a discounter", "Online", "At a supermarket"])


def shoppers(n_rows, seed=0):
    """An invented survey with scales in words and in numbers, a skewed amount and a category."""
    rng = np.random.default_rng(seed)
    kinds = rng.choice(4, n_rows, p=[0.2, 0.35, 0.25, 0.2])
    traits = 1.8 * np.eye(4)[kinds] + rng.normal(0, 0.5, (n_rows, 4))
    table = pd.DataFrame()
    for question, (words, trait) in SCALES.items():
        levels = (traits[:, trait] + rng.normal(1, 0.7, n_rows)) * (len(words) - 1) / 3.5
        table[question] = pd.Categorical.from_codes(
            levels.round().clip(0, len(words) - 1).astype(int), words, True
        )
    table[RATING] = (traits[:, 3] + rng.normal(2.8, 1, n_rows)).round().clip(1, 6)
    table[SPEND] = np.exp(4.2 + 0.35 * (traits[:, 0] - traits[:, 1]) + rng.normal(0, 0.4, n_rows)).round(2)
    table[SHOP] = SHOPS[np.where(rng.random(n_rows) < 0.45, kinds, rng.integers(4, size=n_rows))]
    return table, pd.Series(np.array(KINDS)[kinds])


PANEL, PANEL_KINDS = shoppers(600)
NEW, NEW_KINDS = shoppers(300, seed=1)


@pytest.fixture(scope="module")
def tool():
    return TypingTool(PANEL, PANEL_KINDS)


def interviewed(tool, answers, **limits):
    interview = tool.interview(**limits)
    while interview.question is not None:
        interview.answer(answers.get(interview.question))
    return interview


def at_question(tool, question):
    interview = tool.interview(sure=1)
    while interview.question != question:
        interview.answer(None)
    return interview


def test_interviews_stop_as_soon_as_they_are_sure_and_are_as_often_right(tool):
    people = NEW.to_dict("records")
    interviews = [interviewed(tool, answers, sure=0.8) for answers in people]
    right = np.mean([one.segment for one in interviews] == NEW_KINDS)
    assert right > 0.8 and right == pytest.approx(np.mean([one.confidence for one in interviews]), abs=0.05)
    assert np.mean([len(one.answers) for one in interviews]) < 6
    for answers, interview in zip(people[:40], interviews, strict=False):
        assert interview.confidence >= 0.8 or len(interview.answers) == len(answers)
        assert interviewed(tool, answers, most=len(interview.answers) - 1).confidence < 0.8


def test_an_interview_ends_where_place_puts_the_same_answers(tool):
    for answers in NEW[:5].to_dict("records"):
        interview = interviewed(tool, answers, sure=1, most=3)
        placed = tool.place(pd.DataFrame([interview.answers], columns=NEW.columns)).iloc[0]
        assert len(interview.answers) == 3
        assert (placed.segment, placed.confidence) == (interview.segment, pytest.approx(interview.confidence))


def test_a_skipped_question_tells_nothing_and_does_not_come_back(tool):
    interview = interviewed(tool, {})
    assert list(interview.answers.values()) == [None] * NEW.shape[1]
    assert interview.confidence == tool.interview().confidence
    with pytest.raises(ValueError, match="is over"):
        interview.answer(3)


@pytest.mark.parametrize(
    ("question", "bad", "good"),
    [
        (RATING, [66, 0, 7, 2.5, "often", np.inf], "6"),
        (SPEND, [-1, 1e6], 80.5),
        (SHOP, ["On the moon", 1], "Online"),
        (next(iter(SCALES)), ["Most days", 9], "Agree"),
    ],
)
def test_an_answer_off_its_scale_is_refused_and_changes_nothing(tool, question, bad, good):
    interview = at_question(tool, question)
    for answer in bad:
        with pytest.raises(ValueError, match=re.escape(question)):
            interview.answer(answer)
    assert interview.question == question and question not in interview.answers
    interview.answer(good)
    assert interview.confidence != tool.interview().confidence


@pytest.mark.parametrize("limits", [{"sure": 80}, {"sure": -1}, {"most": -1}, {"most": "six"}])
def test_impossible_limits_are_refused(tool, limits):
    with pytest.raises(ValueError, match=next(iter(limits))):
        tool.interview(**limits)


def test_a_loaded_tool_does_the_same_without_the_panel(tool, tmp_path):
    tool.save(tmp_path / "tool.json")
    loaded = TypingTool.load(tmp_path / "tool.json")
    with_gaps = NEW.mask(np.random.default_rng(0).random(NEW.shape) < 0.5)
    pd.testing.assert_frame_equal(loaded.place(with_gaps), tool.place(with_gaps))
    assert loaded.as_html() == tool.as_html()
    with pytest.warns(UserWarning, match="euros.*looks nothing like"):
        loaded.place(NEW.assign(**{SPEND: 100 * NEW[SPEND]}))
    with pytest.raises(AttributeError, match="loaded tool has no table"):
        loaded.buyer()


def test_the_file_holds_nobodys_answers(tool):
    numbers = {float(text) for text in re.findall(r"-?\d+\.\d+(?:e-?\d+)?", tool.as_json())}
    assert not numbers & set(PANEL[SPEND][PANEL[SPEND] % 1 > 0])
    assert len(TypingTool(PANEL[:100], PANEL_KINDS[:100]).as_json()) > 0.9 * len(tool.as_json())
    alone = TypingTool(PANEL[:60], ["Hermits", *PANEL_KINDS[1:60]], real_segments="Hermits")
    with pytest.raises(ValueError, match=r"'Hermits'.*give their answers away"):
        alone.as_html()


def test_the_stored_sample_of_format_1_places_people_as_it_did():
    tool = TypingTool.load(SAMPLE)
    answers = {question: words[-1 if trait == 2 else 1] for question, (words, trait) in SCALES.items()}
    interview = interviewed(tool, answers | {RATING: 2, SPEND: 60, SHOP: "Online"}, sure=1)
    assert (interview.segment, interview.confidence) == ("Time savers", pytest.approx(0.999819, abs=1e-6))
    assert (tool.place(NEW).segment == NEW_KINDS).mean() > 0.85


@pytest.mark.parametrize(
    ("text", "message"),
    [("a,b", "cannot be read"), ("[]", "cannot be read"), ('{"format": 2}', "later release")],
)
def test_another_file_is_refused(tmp_path, text, message):
    (tmp_path / "other.json").write_text(text)
    with pytest.raises(ValueError, match=message):
        TypingTool.load(tmp_path / "other.json")


def element(page, name):
    return re.search(rf'<script id="{name}"[^>]*>(.*?)</script>', page, re.DOTALL)[1]


def test_the_surveys_words_stay_text_in_the_page(tmp_path):
    nasty = "</script><img src=x onerror=alert(1)> <!-- DATA SCRIPT é"
    table = PANEL[:80].rename(columns={SHOP: nasty}).replace("Online", nasty)
    TypingTool(table, PANEL_KINDS[:80].replace("Foodies", nasty)).to_html(tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text("utf-8")
    stored = json.loads(element(page, "data"))["tool"]
    assert nasty in stored["segments"] and nasty in stored["questions"][-1]["options"]
    assert "<img" not in page and not re.search(r"innerHTML|https?:|\bsrc=\"", page)


# Takes each person through the page's logic, choosing among the options as its buttons do.
DRIVER = """
console.log(JSON.stringify(people.map((answers) => {
  const steps = [];
  for (;;) {
    const { segment, confidence, number } = assess(data, steps);
    if (number === null) return [steps.map((step) => step.column), segment, confidence];
    const { column, options, low } = data.tool.questions[number];
    const answer = answers[column];
    const code = answer === null || !options.length ? answer : low + options.indexOf(answer);
    steps.push({ number, column, code });
  }
})));
"""


@pytest.mark.skipif(not shutil.which("node"), reason="needs Node.js")
@pytest.mark.parametrize(
    ("kinds", "limits"),
    [(PANEL_KINDS, {"sure": 0.9}), (PANEL_KINDS, {"sure": 1, "most": 4}), (np.log(PANEL[SPEND]) // 5, {})],
)
def test_the_page_asks_and_concludes_as_an_interview_does(kinds, limits):
    tool = TypingTool(PANEL, kinds)
    people = NEW[:150].mask(np.random.default_rng(0).random((150, NEW.shape[1])) < 0.2)
    page = tool.as_html(**limits)
    script = f"const data = {element(page, 'data')}, people = {people.to_json(orient='records')};"
    script += element(page, "logic") + DRIVER
    ran = subprocess.run(["node"], input=script, capture_output=True, encoding="utf-8", check=True)
    for answers, on_page in zip(people.to_dict("records"), json.loads(ran.stdout), strict=True):
        interview = interviewed(tool, answers, **limits)
        assert on_page == [list(interview.answers), interview.segment, pytest.approx(interview.confidence)]
