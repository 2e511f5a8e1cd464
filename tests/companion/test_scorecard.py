import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_notebook

from afa_lib.companion import claims, notebooks, runner, scorecard
from afa_lib.companion.claims import ALL_READINGS, INCONCLUSIVE, OTHER_SIZE, REPRODUCED, Claim
from afa_lib.companion.places import HOME
from afa_lib.companion.report import Report

NAME = "utility/florist"
WORKS = Claim("It works", "2%", REPRODUCED, claims.MAIN, "works", ALL_READINGS, "Scale", value=2)


@pytest.fixture
def write(tmp_path, monkeypatch):
    """Writes claims as our own notebook does when `afa` runs it."""

    def write(rows, name=NAME):
        with monkeypatch.context() as patch:
            patch.setenv("AFA_NOTEBOOK", name)
            Report(name, tmp_path).claims(rows)

    return write


def test_the_verdict_is_that_over_all_readings_with_the_default_beside_it(tmp_path, write):
    write([WORKS, WORKS._replace(reading="scaled", verdict=INCONCLUSIVE)])
    write([WORKS._replace(reading=claims.DEFAULT_READING, verdict=OTHER_SIZE, ours="9%")], "utility/table2")
    [(_, row)] = scorecard.scorecard(tmp_path).query("claim == 'It works'").iterrows()
    assert (row.verdict, row.by_default) == (REPRODUCED, "other size; 9%")
    [quoted] = scorecard.stored_claims(tmp_path, "works")
    assert quoted[:9] == WORKS[:9] and quoted.value == 2


def test_the_opening_marks_all_seven_main_claims_and_follows_the_numbers(tmp_path, write):
    stored = scorecard.as_claims(scorecard.all_verdicts(HOME).query("notebook == 'acquisition/sensitivity'"))
    changes = {"eu over random": {"value": 41.2, "verdict": INCONCLUSIVE}}
    write([claim._replace(**changes.get(claim.subject, {})) for claim in stored], "acquisition/sensitivity")
    [opening] = nbformat.read(runner.run_notebook("start_here", {}, tmp_path), 4).cells[1].outputs
    said = opening.data["text/markdown"]
    bullets = [line for line in said.splitlines() if line.startswith("- ")]
    assert len(bullets) == 7 and all(line[2] in claims.MARKS.values() for line in bullets)
    assert bullets[0].startswith("- ? ") and "41% higher" in bullets[0] and "nan" not in said


def test_every_committed_claim_has_one_verdict_over_all_readings():
    card = scorecard.scorecard(HOME)
    assert card.claim.is_unique and set(card.claim) == set(scorecard.all_verdicts(HOME).claim)


def test_the_text_prints_on_any_console(tmp_path, write):
    write(claims.with_control([WORKS._replace(claim="α − 5 cm² “結”")], "restarts", [WORKS]))
    text = " ".join(scorecard.as_text(scorecard.scorecard(tmp_path)).split())
    assert text.isascii()
    assert r'reproduced The paper says: alpha - 5 cm^2 "\u7d50". We find: 2%. With restarts in its' in text


def test_verdicts_by_an_older_rule_are_passed_over(tmp_path):
    (path := tmp_path / f"figures/{NAME}_claims.csv").parent.mkdir(parents=True)
    path.write_text("claim,paper,ours,verdict,reading\nIt works,1,2,partly,\n")
    assert set(scorecard.scorecard(tmp_path).source) == {scorecard.COMMITTED}


def test_a_copy_cannot_overwrite_the_claims(tmp_path, write, monkeypatch):
    write([WORKS])
    before = scorecard.all_verdicts(tmp_path)
    code = (
        "from afa_lib.companion.claims import Claim\nfrom afa_lib.companion.report import Report\n"
        f"Report({NAME!r}, {str(tmp_path)!r}).claims([Claim('Mine', '', 'reproduced')])"
    )
    exec(code)  # as in JupyterLab or under plain papermill
    monkeypatch.chdir(tmp_path)
    (tmp_path / "utility").mkdir()
    nbformat.write(
        new_notebook(cells=[new_code_cell(code)], metadata={"kernelspec": notebooks.KERNEL}), f"{NAME}.ipynb"
    )
    runner.run_notebook(f"{NAME}.ipynb", {}, tmp_path)  # as `afa run` does
    assert scorecard.all_verdicts(tmp_path).equals(before)
    assert "Mine" in (tmp_path / f"figures/{NAME}_own_claims.csv").read_text()
