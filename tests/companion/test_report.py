import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

from afa_lib.companion import plots, report
from afa_lib.companion.parameters import as_list


def test_a_run_writes_pdf_and_latex_and_its_caption_names_its_own_file(tmp_path, monkeypatch):
    shown = []
    monkeypatch.setattr(report, "get_ipython", lambda: "a kernel")
    monkeypatch.setattr(report, "display", lambda bundle, raw: shown.append(bundle["text/plain"]))
    monkeypatch.chdir(tmp_path)
    numbers = pd.DataFrame({"50% of_it": [1 / 3] * 20, "name": "α & β"})
    report.Report("mine", "results").figure(plots.panels()[0], numbers)
    assert "`figures/mine.csv` in the output folder" in shown[-1]
    assert (tmp_path / "results/figures/mine.csv").exists()
    assert (tmp_path / "results/figures/mine.pdf").read_bytes().startswith(b"%PDF")
    latex = (tmp_path / "results/figures/mine.tex").read_text(encoding="ascii")
    assert r"50\% of\_it & name" in latex and r"0.33 & $\alpha$ \& $\beta$" in latex


@pytest.mark.parametrize("given", ["a, 1", ["a", 1], ("a", "1"), "a,1,"])
def test_a_list_may_come_as_text_or_from_yaml(given):
    assert as_list(given) == ["a", "1"]


def test_a_script_gets_plain_text(tmp_path, capsys):
    mine = report.Report("mine", tmp_path)
    mine.picture(Figure())
    mine.show(pd.DataFrame({"policy": ["eu"]}))
    mine.answer("It holds.")
    printed = " ".join(capsys.readouterr().out.split())
    assert printed == "Figure figures/mine, in the output folder policy eu It holds."


def test_a_name_in_a_legend_is_no_formula(tmp_path):
    figure, [ax] = plots.panels()
    plots.band(ax, [0, 1], np.eye(2), "$5 cap, 10% of $50")
    plots.legend_below(figure)
    report.Report("mine", tmp_path).picture(figure)
    assert figure.legends[0].get_texts()[0].get_text() == r"\$5 cap, 10% of \$50"


def test_a_character_that_latex_lacks_is_given_by_its_number(tmp_path):
    report.Report("mine", tmp_path).save(pd.DataFrame({"name": ["café 中"]}))
    assert "café (U+4E2D)" in (tmp_path / "figures/mine.tex").read_text(encoding="utf-8")


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdfLaTeX")
def test_latex_compiles_whatever_the_names(tmp_path):
    names = ["[a]", "*", r"\input x", "中🙂", *(f"a{chr(code)}b" for code in range(32, 0x2300))]
    table = pd.DataFrame({"$ε_1$": [*names[:4], *map("".join, np.array_split(names[4:], 100))]})
    report.Report("mine", tmp_path).save(table)
    page = r"\documentclass{article}\usepackage{booktabs}\begin{document}\input{figures/mine}\end{document}"
    (tmp_path / "page.tex").write_text(page)
    done = subprocess.run(["pdflatex", "-interaction=nonstopmode", "page"], cwd=tmp_path, capture_output=True)
    assert [line for line in done.stdout.splitlines() if line.startswith(b"!")] == []
    assert (tmp_path / "page.pdf").exists()
