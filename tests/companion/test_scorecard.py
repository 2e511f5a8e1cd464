import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_notebook

from afa_lib.companion import claims, notebooks, runner, scorecard
from afa_lib.companion.claims import INCONCLUSIVE, NOT_REPRODUCED, OTHER_SIZE, REPRODUCED, Claim
from afa_lib.companion.places import HOME
from afa_lib.companion.report import Report

NAME = "utility/florist"
WORKS = Claim("It works", "1", "2", REPRODUCED, kind=claims.MAIN)


@pytest.fixture
def write(tmp_path, monkeypatch):
    """Writes claims as our own notebook does when `afa` runs it."""

    def write(rows, name=NAME):
        with monkeypatch.context() as patch:
            patch.setenv("AFA_NOTEBOOK", name)
            Report(name, tmp_path).claims(rows)

    return write


def given(verdict):
    return [WORKS._replace(verdict=verdict)]


@pytest.mark.parametrize(
    ("reading", "baseline", "seeds", "expected"),
    [
        (NOT_REPRODUCED, REPRODUCED, REPRODUCED, 'fragile: not reproduced under "scaled"'),
        (OTHER_SIZE, INCONCLUSIVE, NOT_REPRODUCED, 'fragile: other size under "scaled"'),
        (NOT_REPRODUCED, REPRODUCED, NOT_REPRODUCED, "we cannot tell (1 tried)"),
        (NOT_REPRODUCED, NOT_REPRODUCED, REPRODUCED, "we cannot tell (1 tried)"),
        (INCONCLUSIVE, REPRODUCED, REPRODUCED, "we cannot tell (1 tried)"),
        (REPRODUCED, INCONCLUSIVE, INCONCLUSIVE, "the same under 1 of 1"),
        (claims.NOT_RUN, REPRODUCED, NOT_REPRODUCED, "untested"),
    ],
)
def test_fragile_means_a_clear_verdict_that_luck_never_gave(
    tmp_path, write, reading, baseline, seeds, expected
):
    write([WORKS, *claims.under_other_seeds(1, given(seeds), given(baseline))])
    write(claims.under("scaled", given(reading), given(baseline)), "utility/table2")
    [(_, row)] = scorecard.scorecard(tmp_path).query("claim == 'It works'").iterrows()
    assert scorecard.under_other_readings(row) == expected


def test_cells_are_counted_apart_from_the_claims_of_the_text(tmp_path, write):
    write([WORKS, WORKS._replace(claim="A cell", kind=claims.CELL, verdict=OTHER_SIZE)])
    write([WORKS._replace(claim="Another cell", kind=claims.CELL)], "utility/table2")
    counts = scorecard.tally(scorecard.scorecard(tmp_path)).loc[scorecard.RAJ]
    assert counts[[REPRODUCED, OTHER_SIZE, "untested"]].to_numpy().tolist() == [
        [1, 0, 1],
        [0, 0, 0],
        [1, 1, 2],
    ]


def test_the_opening_marks_all_seven_main_claims_and_follows_the_numbers(tmp_path, write):
    stored = scorecard.all_verdicts(HOME).query("notebook == 'acquisition/table1'")
    rows = [Claim(*line) for line in stored[list(Claim._fields)].to_numpy()]
    changes = {"eu": {"value": 41.2}, "eu over random": {"verdict": INCONCLUSIVE}}
    write([row._replace(**changes.get(row.subject, {})) for row in rows], "acquisition/table1")
    opening = nbformat.read(runner.run_notebook("start_here", {}, tmp_path), 4).cells[2]
    said = "\n".join(output.data["text/markdown"] for output in opening.outputs)
    bullets = [line for line in said.splitlines() if line.startswith("- ")]
    assert len(bullets) == 7 and all(line[2] in claims.MARKS.values() for line in bullets)
    assert bullets[0].startswith("- ? **Inconclusive") and "41% to 41% higher" in bullets[0]
    assert "warm start" in bullets[0] and "printed formula" in bullets[1] and "nan" not in said


def test_the_committed_verdicts_name_each_claim_once():
    assert scorecard.scorecard(HOME).claim.is_unique


def test_the_text_prints_on_any_console(tmp_path, write):
    write(
        claims.with_control(
            [WORKS._replace(claim="α − 5 cm² 結")], "restarts", [WORKS._replace(claim="α − 5 cm² 結")]
        )
    )
    text = scorecard.as_text(scorecard.scorecard(tmp_path))
    assert text.encode("cp1252").isascii()
    assert r"reproduced?      alpha - 5 cm^2 \u7d50. Paper: 1; ours: 2; restarts: reproduced" in text


def test_verdicts_by_an_older_rule_are_passed_over(tmp_path):
    (path := tmp_path / f"figures/{NAME}_claims.csv").parent.mkdir(parents=True)
    path.write_text("claim,paper,ours,verdict,reading\nIt works,1,2,partly,\n")
    assert set(scorecard.scorecard(tmp_path).source) == {scorecard.COMMITTED}


def test_a_copy_cannot_overwrite_the_claims(tmp_path, write, monkeypatch):
    write([WORKS])
    before = scorecard.all_verdicts(tmp_path)
    code = (
        "from afa_lib.companion.claims import Claim\nfrom afa_lib.companion.report import Report\n"
        f"Report({NAME!r}, {str(tmp_path)!r}).claims([Claim('Mine', '', '', 'reproduced')])"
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
