"""`make site`: the stored notebooks and the manual as web pages. Nothing is run, and no network is needed."""

import re
import shutil
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent))

from built_links import check_links
from reference_page import reference
from stored_output import describe_pictures, for_the_web

from afa_lib import TypingTool

project = html_title = "afa_lib"
author = "The afa_lib developers"
extensions = ["myst_nb", "sphinx-mathjax-offline"]
root_doc = "README"
include_patterns = ["*.md", "docs/*.md", "docs/site/reference.md", "notebooks/*.ipynb", "notebooks/*/*.ipynb"]
exclude_patterns = [".*", "out", "**/.ipynb_checkpoints"]

nb_execution_mode = "off"
nb_render_markdown_format = "myst"  # computed answers hold tables and links
nb_code_prompt_show, nb_code_prompt_hide = "Show the code", "Hide the code"
myst_enable_extensions = ["dollarmath", "html_image"]
myst_heading_anchors = 3
myst_dmath_allow_digits = False  # "$5 and $6" is money

html_theme = "sphinx_book_theme"
html_theme_options = {
    "use_download_button": False,
    "use_fullscreen_button": False,
    "footer_content_items": [],
    "navbar_persistent": [],
}
html_static_path, html_css_files = ["static"], ["narrow.css"]
html_copy_source = False

STORED_TOOL = "tests/beyond/buying/stored/typing_tool_1.json"
EXAMPLE = "questionnaire.html"
CONTENTS = {
    "What holds": ["notebooks/start_here", "docs/check-the-papers", "docs/run-the-notebooks"],
    "Which values to buy": [
        f"notebooks/acquisition/{name}"
        for name in ("method", "table1", "figure2a", "figure2b", "figure3", "sensitivity")
    ],
    "Which clustering pays": [
        f"notebooks/utility/{name}" for name in ("table1", "framework", "table2", "florist")
    ],
    "Beyond the papers": ["docs/benchmark-a-policy", "notebooks/beyond/*"],
    "Your own data": ["docs/use-your-own-files", "docs/segments-that-pay", "notebooks/your_data/*"],
    "Manual": ["docs/*", "docs/site/reference", "CHANGELOG", "CONTRIBUTING"],
}


def contents(pages):
    """The tables of contents. A pattern stands for the pages that no earlier entry has taken."""
    trees, taken = [], set()
    for caption, patterns in CONTENTS.items():
        entries = []
        for pattern in patterns:
            found = [page for page in sorted(pages) if Path("/", page).match(f"/{pattern}")]
            entries += [page for page in found or [pattern] if page not in taken]
            taken |= set(found)
        trees.append("\n".join(["```{toctree}", f":caption: {caption}", ":hidden:", *entries, "```"]))
    return "\n\n" + "\n\n".join(trees)


def complete_source(app, page, source):
    # Jupyter's links to a heading keep its capitals and punctuation; the site's, like GitHub's, do not.
    anchor = r"(\]\([^)#:\s]*#)([^)\s]+)"
    source[0] = re.sub(anchor, lambda link: link[1] + re.sub(r"[^\w-]", "", link[2].lower()), source[0])
    if page.startswith("notebooks/"):
        source[0] = for_the_web(source[0])
    if page == root_doc:
        source[0] += contents(app.env.found_docs)
    if page == "docs/buy-for-decisions":
        source[0] += f'\n## Try a questionnaire\n\n<a href="{EXAMPLE}">This one</a> is invented.\n'
    if page == "docs/site/reference":
        source[0] += reference()


def add_pages(app, error):
    if not error:
        TypingTool.load(app.srcdir / STORED_TOOL).to_html(app.outdir / "docs" / EXAMPLE)
        shutil.copyfile(app.outdir / f"{root_doc}.html", app.outdir / "index.html")


def setup(app):
    app.connect("source-read", complete_source)
    app.connect("doctree-read", describe_pictures)
    app.connect("build-finished", add_pages)
    app.connect("build-finished", check_links)
