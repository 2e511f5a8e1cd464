"""The text in a picture: users' words as labels, their fonts, and the picture itself in words."""

from functools import cache

from matplotlib import font_manager
from matplotlib.figure import Figure
from matplotlib.text import Text

USUAL_FONT = "DejaVu Sans"


def plot_text(text: object, width: int = 40, otherwise: str = "?") -> str:
    """A label that is drawn as it is, never as a formula, cut to `width` characters.

    Where no installed font has its characters, it is `otherwise`, such as "column 3".
    """
    label = " ".join(str(text).split())
    label = label if len(label) <= width else label[: width - 1] + "…"
    return label.replace("$", r"\$") if all(map(_font_with, label)) else otherwise


def with_fonts(figure: Figure) -> Figure:
    """Give each text of a finished figure the fonts that its characters need, such as Chinese ones."""
    for text in figure.findobj(Text):
        if further := {_font_with(character) for character in text.get_text()} - {USUAL_FONT, ""}:
            text.set_fontfamily([USUAL_FONT, *sorted(further)])
    return figure


def description(figure: Figure) -> str:
    """A picture in words, for a reader who cannot see it: its titles, and what its axes show."""
    parts = [figure.get_suptitle()]
    for ax in figure.axes:
        parts += [ax.get_title("left"), ax.get_title()]
        parts.append(" against ".join(filter(None, [ax.get_ylabel(), ax.get_xlabel()])))
    return "Chart: " + "; ".join(dict.fromkeys(filter(None, parts)))


@cache
def _font_with(character: str) -> str:
    if character.isascii():
        return USUAL_FONT
    regular = [f for f in font_manager.fontManager.ttflist if f.style == "normal" and f.weight == 400]
    for font in sorted(regular, key=lambda font: (font.name != USUAL_FONT, font.name)):
        # matplotlib's own font of last resort draws a box for any character.
        if "Last Resort" in font.name:
            continue
        if font_manager.get_font(font.fname).get_char_index(ord(character)):
            return font.name
    return ""
