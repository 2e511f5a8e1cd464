import pandas as pd
import pytest
from matplotlib.figure import Figure

from afa_lib.companion import plots, report
from afa_lib.companion.parameters import as_list


def test_a_run_writes_pdf_and_latex_and_its_caption_names_its_own_file(tmp_path, monkeypatch):
    shown = []
    monkeypatch.setattr(report, "get_ipython", lambda: "a kernel")
    monkeypatch.setattr(report, "display", lambda bundle, raw: shown.append(bundle["text/plain"]))
    monkeypatch.delenv("AFA_AS_COMMITTED")
    monkeypatch.chdir(tmp_path)
    numbers = pd.DataFrame({"50% of_it": [1 / 3] * 20, "name": "α & β"})
    report.Report("mine", "results").figure(plots.panels()[0], numbers)
    assert "`results/figures/mine.csv`" in shown[-1] and (tmp_path / "results/figures/mine.csv").exists()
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
    assert capsys.readouterr().out.split() == ["Figure", "figures/mine", "policy", "eu", "It", "holds."]
