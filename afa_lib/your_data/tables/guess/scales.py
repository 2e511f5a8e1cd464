"""Scales: answers that have an order. The user gives it, the file declares it, or their numbers show it."""

import re
from collections.abc import Collection, Iterable
from dataclasses import replace

import numpy as np

from afa_lib.preprocessing import LONGEST_SCALE
from afa_lib.your_data.tables.guess.evidence import Evidence
from afa_lib.your_data.tables.guess.no_answer import could_be_code
from afa_lib.your_data.tables.guess.numbers import mostly_numbers
from afa_lib.your_data.tables.layout import TableLayout
from afa_lib.your_data.tables.recipe import Recipe
from afa_lib.your_data.tables.spelling import as_number, folded, listed

CODE = r"[-+]?\d{1,3}"
NUMBERED = re.compile(rf"[(\[]?({CODE})(?:[)\].:=– -]+[^\W\d].*)?|\D+[(\[]({CODE})[)\]]")

Scale = tuple[str, ...]


def labels_among_numbers(name: str, evidence: Evidence, file: TableLayout) -> dict[str, float]:
    """The number behind each label, in a column where only some numbers have one: 9, and "10 - superb"."""
    if declared := file.value_labels.get(name):
        are_categories = file.measures.get(name) == "nominal" and not mostly_numbers(evidence.sample)
        has_unlabelled = any(label not in declared for label in evidence.labels)
        return declared if has_unlabelled and not are_categories else {}
    if not evidence.sample.others or len(evidence.labels) > LONGEST_SCALE:
        return {}
    codes = _written_codes(evidence.labels)
    labelled = {label: code for label, code in codes.items() if label in evidence.sample.others}
    units = {number and number.unit for number in map(as_number, labelled)}
    is_one_unit = len(units) == 1 and None not in units  # 3 kg among bare numbers is a slip
    has_each_once = len(set(codes.values())) == len(codes)
    return labelled if has_each_once and len(labelled) < len(codes) and not is_one_unit else {}


def add_scales(recipe: Recipe, file: TableLayout, given: Collection[Scale]) -> None:
    """Give an order to each column that is on one of the `given` scales, or has evenly numbered answers."""
    guessed = []
    uneven = []
    for name, column in recipe.columns.items():
        levels = set(column.spellings.values())
        order = _given_scale(name, levels, given)
        measure = file.measures.get(name)
        if not order and column.presumed and measure != "nominal" and 2 < len(levels) <= LONGEST_SCALE:
            codes = _codes_in_order(levels, file.value_labels.get(name, {}))
            steps = set(np.diff(list(codes.values())))
            is_even = len(steps) == 1 and steps != {0}
            if measure == "ordinal" and (is_even or not any(map(could_be_code, codes.values()))):
                order = tuple(codes)
            elif is_even:
                order = tuple(codes)
                guessed.append(name)
            elif codes:  # such as 1 to 4, and 9 for "don't know"
                uneven.append(name)
        recipe.columns[name] = replace(column, order=order)

    in_use = {tuple(map(folded, column.order)) for column in recipe.columns.values()}
    if unused := [scale for scale in given if tuple(map(folded, scale)) not in in_use]:
        raise ValueError(f"no column of words is on the scale {', '.join(unused[0])}. Check `order`.")
    if guessed:
        recipe.guesses.append(
            f"Took the {listed('column', guessed)} for a scale, in the order of its numbers. If they are "
            "only codes, name the column in `categorical`."
        )
    if uneven:
        recipe.guesses.append(
            f"The answers in the {listed('column', uneven)} are not evenly numbered, so they have no order. "
            "For a scale, name those that are no answer in `missing`, or give `order`."
        )


def _given_scale(name: str, levels: Iterable[str], scales: Iterable[Scale]) -> Scale:
    """The one of the user's scales that a column's categories are on, as it spells them; or nothing."""
    spelt = {folded(level): level for level in levels}
    scale = max(scales, key=lambda words: len(spelt.keys() & map(folded, words)), default=())
    others = sorted(spelt[key] for key in spelt.keys() - map(folded, scale))
    if 2 * len(others) >= len(spelt):
        return ()
    if others:
        raise ValueError(
            f"the column {name!r} is on the scale in `order`, but for the {listed('value', others)}. Add "
            "such a value to `order`, or to `missing` if it is no answer; or give the column's own scale too."
        )
    return tuple(spelt.get(folded(word), word) for word in scale)


def _codes_in_order(levels: set[str], value_labels: dict[str, float]) -> dict[str, float]:
    """Each category's number, from the lowest up, if all have one: as a value label, or as in "1 poor"."""
    codes = value_labels if levels <= value_labels.keys() else _written_codes(levels)
    return {level: codes[level] for level in sorted(levels & codes.keys(), key=codes.__getitem__)}


def _written_codes(labels: Collection[str]) -> dict[str, float]:
    """Nothing unless every label has a number, and some have words too. Bare codes may be those of stores."""
    found = [match for label in labels if (match := NUMBERED.fullmatch(label))]
    if len(found) < len(labels) or not any(re.search(r"[^\W\d]", label) for label in labels):
        return {}
    return {match[0]: float(match[1] or match[2]) for match in found}
