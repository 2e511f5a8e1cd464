"""Parameters as papermill hands them over."""

import re
from collections.abc import Iterable
from typing import Any


def as_list(parameter: Any) -> list[str]:
    """The items of a list, or of text such as a,b. An item that holds a comma goes in double quotes.

    papermill turns "1000" into a number, which is one item.
    """
    items = parameter
    if isinstance(parameter, str) or not isinstance(parameter, Iterable):
        items = [quoted or plain for quoted, plain in re.findall(r'\s*"([^"]*)"|([^,]+)', str(parameter))]
    return [text for item in items if (text := str(item).strip())]
