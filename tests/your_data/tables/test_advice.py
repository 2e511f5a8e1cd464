"""Each option that a refusal names is tried, and must give a table."""

import re

import pytest

GOOD = "id,a,b\np,1.5,2\nq,2.5,7\nr,4.5,3\ns,8.5,1\nt,9.5,5\nu,0.5,6\n"
CASES = {
    "word": (GOOD + "v,lost,1\n", {"skip_lines": 8, "missing": "lost", "categorical": "a", "ignore": "a"}),
    "unit": (GOOD + "v,3 kg,1\n", {"skip_lines": 8, "missing": "3 kg", "categorical": "a", "ignore": "a"}),
    "mark": (GOOD + 'v,"3,5",1\n', {"skip_lines": 8, "missing": "3,5", "categorical": "a", "ignore": "a"}),
    "two readings": ("a;b\n1.234;1\n12;2\n", {"skip_lines": 2, "decimal": "."}),
    "short line": (GOOD + "v,1\nw,2,\n", {"skip_lines": 8}),
    "long line": (GOOD + "v,1,2,3\n", {"skip_lines": 8, "ignore": "column 4", "numeric": "column 4"}),
    "second header": (GOOD + "id,a,b\nv,1,2\n", {"skip_lines": 8}),
    "same identifier": (GOOD + "u,1,2\n", {"skip_lines": 8, "identifier": False}),
    "no identifier": (GOOD + ",1,2\n", {"skip_lines": 8, "identifier": False}),
    "no header": (GOOD[7:], {"header": 0}),
    "no header, only words": ("m1,north,gold\nm2,south,basic\nm3,north,gold\nm4,south,gold\n", {"header": 0}),
    "only names": ("id,name\n1,Ann\n2,Bo\n", {"categorical": "name"}),
    "only text": ("id,notes\n1,late\n2,early\n", {"categorical": "notes"}),
    "long": (
        "user,film,r\n" + "".join(f"u{i // 3},f{i % 3},{i % 5}\n" for i in range(12)),
        {"long": ("user", "film", "r")},
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_whatever_a_refusal_advises_works(read, case):
    content, remedies = CASES[case]
    with pytest.raises(ValueError) as refusal:
        read(content)
    assert set(re.findall("`(.*?)`", str(refusal.value))) == set(remedies)
    if "skip_lines" in remedies:
        assert f"`skip_lines` ({remedies['skip_lines']})" in str(refusal.value)
    for option, value in remedies.items():
        assert not read(content, **{option: value}).table.empty


def test_a_value_too_low_to_measure_can_be_written_as_advised(read):
    with pytest.raises(ValueError, match="write <LOD"):
        read(GOOD + "v,trace,1\n")
    assert read(GOOD + "v,<LOD,1\n").table.a["v"] == 0.25
