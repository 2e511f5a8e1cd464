"""The parts of the site that are ours. `make site` builds the whole, and fails on a dead link."""

import runpy

import pytest

from afa_lib.companion.places import HOME

REFERENCE = runpy.run_path(str(HOME / "docs/site/reference_page.py"))
NAMES = {name: thing for _, name, thing in REFERENCE["public_names"]()}


def test_every_public_name_has_an_example():
    assert [name for name, thing in NAMES.items() if ">>> " not in (thing.__doc__ or "")] == []


def test_a_link_to_no_file_or_no_heading_is_found(tmp_path):
    pytest.importorskip("sphinx")
    links = ["b.html#here", "b.html#gone", "gone.csv", "https://example.org/gone", "#"]
    (tmp_path / "a.html").write_text("".join(f'<a href="{link}">' for link in links))
    (tmp_path / "b.html").write_text('<h1 id="here"><img src="gone.png">')
    dead_links = runpy.run_path(str(HOME / "docs/site/built_links.py"))["dead_links"]
    assert sorted(link for _, link in dead_links(tmp_path)) == ["b.html#gone", "gone.csv", "gone.png"]
