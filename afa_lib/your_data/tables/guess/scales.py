"""Scales: answers that have an order. The user gives it, the file declares it, or their numbers show it."""

import re
from collections.abc import Collection, Iterable

import numpy as np

from afa_lib.preprocessing import LONGEST_SCALE
from afa_lib.your_data.tables.guess.evidence import Evidence
from afa_lib.your_data.tables.layout import TableLayout
from afa_lib.your_data.tables.recipe import Recipe
from afa_lib.your_data.tables.spelling import as_number, folded, listed

CODE = r"[-+]?\d{1,3}"
NUMBERED = re.compile(rf"[(\[]?({CODE})(?:[)\].:=– -]+[^\W\d].*)?|\D+[(\[]({CODE})[)\]]")

ScaleWords = tuple[str, ...]


def add_codes(recipe: Recipe, columns: dict[str, Evidence], file: TableLayout) -> None:
    """A column with labels on only some of its numbers, such as 9 beside "10 - superb", is its numbers."""
    guessed = []
    for name, how in recipe.of_kind("number", "category").items():
        evidence = columns[name]
        codes = file.value_labels.get(name) or _labels_among_numbers(evidence)
        is_partly_labelled = codes and not evidence.labels.keys() <= codes.keys()
        if (
            how.presumed
            and is_partly_labelled
            and (how.kind == "number" or file.measures.get(name) != "nominal")
        ):
            how.kind = "number"
            guessed.append(name)
        if how.kind == "number":
            how.codes = codes
    if guessed:
        recipe.guesses.append(
            f"Read the {listed('column', guessed)} as numbers, of which some have a label. If a label "
            'means "no answer", add it to `missing`.'
        )


def add_scales(recipe: Recipe, file: TableLayout, given: Collection[ScaleWords]) -> None:
    """Give an order to each column that is on one of the `given` scales, or has evenly numbered answers."""
    guessed = []
    uneven = []
    for name, how in recipe.of_kind("category").items():
        levels = set(how.spellings.values())
        how.order = _given_scale(name, levels, given)
        measure = file.measures.get(name)
        if how.order or not how.presumed or measure == "nominal" or not 2 < len(levels) <= LONGEST_SCALE:
            continue
        codes = file.value_labels.get(name) or _written_codes(levels)
        if not levels <= codes.keys():
            continue
        order = sorted(levels, key=codes.__getitem__)
        steps = set(np.diff([codes[level] for level in order]))
        if len(steps) > 1 or steps == {0}:  # such as 1 to 4, and 9 for "don't know"
            uneven.append(name)
            continue
        how.order = tuple(order)
        if measure != "ordinal":
            guessed.append(name)

    in_use = {tuple(map(folded, how.order)) for how in recipe.columns.values()}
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


def _given_scale(name: str, levels: Iterable[str], scales: Iterable[ScaleWords]) -> ScaleWords:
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


def _labels_among_numbers(evidence: Evidence) -> dict[str, float]:
    """The numbers behind the labels, if these stand beside other numbers that have none."""
    if not evidence.sample.others or len(evidence.labels) > LONGEST_SCALE:
        return {}
    codes = _written_codes(evidence.labels)
    labelled = {label: code for label, code in codes.items() if label in evidence.sample.others}
    units = {number and number.unit for number in map(as_number, labelled)}
    is_one_unit = len(units) == 1 and None not in units  # 3 kg among bare numbers is a slip
    n_answers = len({re.sub(r"\W", "", folded(label)) for label in codes})
    has_each_once = n_answers == len(set(codes.values()))
    return labelled if len(labelled) < len(codes) and has_each_once and not is_one_unit else {}


def _written_codes(labels: Collection[str]) -> dict[str, float]:
    """Nothing unless every label has a number, and some have words too. Bare codes may be those of stores."""
    found = [match for label in labels if (match := NUMBERED.fullmatch(label))]
    if len(found) < len(labels) or not any(re.search(r"[^\W\d]", label) for label in labels):
        return {}
    return {match[0]: float(match[1] or match[2]) for match in found}
