"""`make site`: the stored notebooks and the manual as web pages. Nothing is run, and no network is needed."""

import inspect
import pkgutil
import re
import shutil
from pathlib import Path

import afa_lib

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
# Besides the package's own names, those that the manual imports from their modules.
FURTHER_NAMES = {
    "companion.acquisition_paper": "race problems Problem Reading Contender",
    "companion.curves": "increases versus draw_curves at_equal_cost",
    "companion.report": "Report",
    "acquisition.policies": "Policy lowest_margin",
    "acquisition.state": "State",
    "acquisition.simulation": "hide simulate",
    "acquisition.expected_utility": "expected_moves",
    "acquisition.values": "naive_bayes monte_carlo",
    "acquisition.dendrogram": "expected_regrouping",
    "clustering.hierarchical": "MaskedWard",
    "utility.search": "search",
    "utility.clusterers": "WeightedKMeans AnyClusterer",
    "utility.decisions": "SummedPayoff ClusterFunction",
    "utility.knobs": "Weights Features Choice Subset",
    "beyond.benchmark": "benchmark",
    "beyond.leaderboard": "leaderboard show_leaderboard",
    "your_data.history": "read_history",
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


def as_markdown(docstring):
    """Our docstrings are Markdown, but for their underlined headings and their lines "name : meaning"."""
    text = re.sub(r"^(\w+)\n-+$", r"**\1**\n", docstring or "", flags=re.MULTILINE)
    return re.sub(r"^([\w*, ]+?) : ", r"- `\1`: ", text, flags=re.MULTILINE)


def described(name, thing):
    if isinstance(thing, property) or not callable(thing):
        return f"**`{name}`**\n\n{as_markdown(inspect.getdoc(thing))}"
    parameters = [p.replace(annotation=p.empty) for p in inspect.signature(thing).parameters.values()]
    call = str(inspect.Signature([p for p in parameters if p.name != "self"]))
    call = re.sub(r"<(?:built-in )?function (\w+).*?>", r"\1", call)
    return f"```python\n{name}{call}\n```\n\n{as_markdown(inspect.getdoc(thing))}"


def reference():
    parts = []
    modules = {f"afa_lib.{module}": names.split() for module, names in FURTHER_NAMES.items()}
    for module, names in {"afa_lib": afa_lib.__all__, **modules}.items():
        parts.append(f"## From {module}")
        for name in names:
            thing = pkgutil.resolve_name(f"{module}:{name}")
            is_notice = inspect.isclass(thing) and issubclass(thing, Warning)
            parts += [f"### {name}", thing.__doc__ if is_notice else described(name, thing)]
            ours = [kind for kind in getattr(thing, "__mro__", ()) if kind.__module__.startswith("afa_lib")]
            members = {key: value for kind in reversed(ours) for key, value in vars(kind).items()}
            for key, member in members.items():
                is_code = inspect.isfunction(member) or hasattr(member, "fget") or hasattr(member, "func")
                if is_code and member.__doc__ and not key.startswith("_") and not key.startswith("set_"):
                    parts.append(described(f"{name}.{key}", member))
    return "\n\n" + "\n\n".join(parts)


def complete_source(app, page, source):
    # Jupyter's links to a heading keep its capitals and punctuation; the site's, like GitHub's, do not.
    anchor = r"(\]\([^)#:\s]*#)([^)\s]+)"
    source[0] = re.sub(anchor, lambda link: link[1] + re.sub(r"[^\w-]", "", link[2].lower()), source[0])
    if page == root_doc:
        source[0] += contents(app.env.found_docs)
    if page == "docs/site/reference":
        source[0] += reference()


def add_front_page(app, error):
    if not error:
        shutil.copyfile(app.outdir / f"{root_doc}.html", app.outdir / "index.html")


def setup(app):
    app.connect("source-read", complete_source)
    app.connect("build-finished", add_front_page)
