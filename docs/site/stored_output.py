"""What a notebook's stored output needs on a web page, where nothing has been run."""

import re

import nbformat
from docutils import nodes
from PIL import Image


def for_the_web(source):
    notebook = nbformat.reads(source, as_version=4)
    cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
    # The last cell shows the answer, or the files, for nbval, and copies that to the top for the reader.
    copies = [cell for cell in cells[:-1] if "nbval-ignore-output" in cell.metadata.get("tags", [])]
    at_the_top = [plain_text(output) for cell in copies for output in cell.outputs]
    cells[-1].outputs = [output for output in cells[-1].outputs if plain_text(output) not in at_the_top]
    if not cells[-1].outputs and notebook.cells[-2].source == "## The answer":
        del notebook.cells[-2:]
    for data in (output.data for cell in cells for output in cell.outputs if "data" in output):
        if "text/markdown" in data:
            data["text/markdown"] = re.sub(r"`(figures/\S+\.csv)`", r"[\g<0>](/\1)", data["text/markdown"])
        if "text/html" in data:
            data["text/html"] = with_labelled_cells(without_links_to_results(data["text/html"]))
    return nbformat.writes(notebook)


def plain_text(output):
    return output.get("text") or output.data["text/plain"]


def without_links_to_results(html):
    """A run on a user's files writes its results on their machine, and the site has none of them."""
    return re.sub(r'<a href="\.\./\.\./your_data/[^>]*>(.*?)</a>', r"<code>\1</code>", html)


def with_labelled_cells(html):
    """A table of verdicts gets its headings into its cells, so that a phone can show each line as a card."""
    head, _, body = html.partition("<tbody>")
    headings = re.findall(r"<th>(.*?)</th>", head)
    if "verdict" not in headings or head.count("<tr") > 1 or "rowspan" in body:
        return html

    def labelled(line):
        labels = iter(headings)
        return re.sub(r"<t[dh](?=>)", lambda cell: f'{cell[0]} data-label="{next(labels)}"', line[0])

    body = re.sub(r"<tr>.*?</tr>", labelled, body, flags=re.DOTALL)
    return head.replace('class="dataframe', 'class="verdicts dataframe') + "<tbody>" + body


def describe_pictures(app, doctree):
    """`Report` writes what a picture shows into its file. Given a width, Sphinx links it to its full size."""
    for picture in doctree.findall(nodes.image):
        with Image.open(app.srcdir / picture["uri"]) as file:
            picture["alt"] = " ".join(file.info.get("Description", "Chart").split())
            picture["width"] = str(file.width)
