"""Sphinx does not look at the links in a notebook's stored output, so the built pages are checked too."""

from html.parser import HTMLParser
from urllib.parse import unquote, urlsplit

from sphinx.util.logging import getLogger


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.links = set()
        self.anchors = {""}
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.links |= {value for name, value in attributes if name in ("href", "src") and value}
        self.anchors |= {value for name, value in attributes if name == "id"}


def dead_links(site):
    pages = {path.resolve(): Page(path) for path in site.rglob("*.html") if "_static" not in path.parts}
    for path, page in pages.items():
        for link in sorted(page.links):
            address = urlsplit(link)
            if address.scheme or address.netloc:
                continue
            target = (path.parent / unquote(address.path)).resolve() if address.path else path
            has_anchor = target not in pages or unquote(address.fragment) in pages[target].anchors
            if not (target.exists() and has_anchor):
                yield path, link


def check_links(app, error):
    if not error:
        for path, link in dead_links(app.outdir):
            getLogger(__name__).warning("dead link: %s", link, location=str(path))
