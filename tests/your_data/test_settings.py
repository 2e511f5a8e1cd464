import math
from dataclasses import fields

import pytest

from afa_lib.companion import cli, notebooks
from afa_lib.your_data.decide.settings import SegmentSettings
from afa_lib.your_data.settings import ClusterSettings


@pytest.mark.parametrize(
    ("name", "given", "value"),
    [
        ("budget", "1,000", 1000),
        ("budget", "$1,250.50", 1250.5),
        ("budget", "inf", math.inf),
        ("row_fee", "2,5", 2.5),
        ("n_clusters", "3", 3),
        ("n_clusters", 3.0, 3),
        ("method", "Rules", "rules"),
        ("ignore", ["a,b", 2024], ("a,b", "2024")),
        ("missing", "-99,-98", (("", "-99"), ("", "-98"))),
        ("missing", -99, (("", "-99"),)),
        ("identifier", False, ""),
        ("costs", 'income=1,000,"a, b"=2,5', (("income", 1000), ("a, b", 2.5))),
        ("costs", ["income=5", "*=1"], (("income", 5), ("*", 1))),
        ("limits", "call=1,000,visit=10%", (("call", 1000), ("visit", 0.1))),
        ("action_costs", {"mail": 0.2}, (("mail", 0.2),)),
    ],
)
def test_a_setting_is_taken_as_people_write_it(name, given, value):
    assert getattr(SegmentSettings.parse({name: given}), name) == value


@pytest.mark.parametrize(
    ("name", "given"),
    [
        ("budget", "1.000"),
        ("budget", "lots"),
        ("budget", -1),
        ("row_fee", "inf"),
        ("n_clusters", 2.5),
        ("method", "trees"),
        ("limits", "wait"),
        ("limits", "wait=0.1"),
        ("limits", "wait=-3"),
        ("header", "first"),
    ],
)
def test_any_other_is_refused_in_one_line(name, given):
    with pytest.raises(ValueError, match=rf"^`{name}` is {given!r}: .*\.\Z"):
        SegmentSettings.parse({name: given})


@pytest.mark.parametrize(
    ("name", "kind"), [("what_to_buy", ClusterSettings), ("segments_that_pay", SegmentSettings)]
)
def test_a_notebooks_parameters_are_its_settings(name, kind):
    parameters = notebooks.defaults(notebooks.read(f"your_data/{name}"))
    assert set(parameters) == {"out", *(one.name for one in fields(kind))}
    assert kind.parse(kind.chosen_in(parameters)) == kind()


def test_the_command_takes_a_value_that_begins_with_a_minus(monkeypatch, tmp_path):
    given = {}
    monkeypatch.setattr(
        "afa_lib.companion.runner.run_notebook", lambda _, values, *a, **k: given.update(values) or tmp_path
    )
    assert cli.main(["run", "your_data/what_to_buy", "-p", "missing", "-99,-98", "--out", str(tmp_path)]) == 0
    assert given == {"missing": "-99,-98"}
