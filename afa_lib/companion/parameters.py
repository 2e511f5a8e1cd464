"""Parameters as papermill hands them over."""

from typing import Any


def as_list(parameter: Any) -> list[str]:
    """The items of "a,b" or of a list, as text. papermill turns "1000" into a number, which is one item."""
    items = parameter if isinstance(parameter, list | tuple) else str(parameter).split(",")
    return [text for item in items if (text := str(item).strip())]
