import json
import warnings
from dataclasses import asdict

import numpy as np
import pandas as pd
import pytest

from afa_lib.beyond.new_rows import FittedRows, NewRowsWarning


def people(n, seed):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "age": rng.integers(18, 80, n),
            "height": rng.normal(170, 9, n),
            "income": rng.lognormal(10, 1, n),
            "spend": rng.exponential(300, n) * (rng.random(n) < 0.2),
            "balance": rng.normal(0, 50, n),
            "year": rng.integers(2015, 2025, n),
            "rating": rng.integers(1, 6, n),
            "member": rng.choice(["yes", "no"], n, p=[0.15, 0.85]),
            "channel": rng.choice(["Web", "Phone", "Shop"], n),
            "town": np.char.add("t", np.minimum(rng.zipf(1.6, n), 90).astype(str)),
            "owner": rng.random(n) < 0.5,
        }
    )


FITTED = FittedRows.of(people(600, 0))


def found(new):
    return [(change.column, change.kind, change.recognised) for change in FITTED.compare(new)]


@pytest.mark.parametrize(("n_rows", "gaps"), [(1, 0), (1, 0.7), (8, 0), (40, 0.9), (300, 0), (300, 0.95)])
def test_rows_like_the_fitted_ones_rarely_raise_an_alarm(n_rows, gaps):
    new = people(40 * n_rows, 1)
    new = new.mask(np.random.default_rng(2).random(new.shape) < gaps)
    assert sum(bool(found(new[start::40])) for start in range(40)) <= 1


@pytest.mark.parametrize(
    ("column", "changed", "kind", "recognised"),
    [
        ("member", lambda old: old.map({"yes": "Y", "no": "N"}), "unknown", False),
        ("member", lambda old: old.str.title(), "unknown", False),
        ("member", lambda old: old.replace("yes", "Y"), "unknown", False),
        ("channel", lambda old: old.mask(old.index < 60, "App"), "unknown", True),
        ("channel", lambda old: old.replace("Shop", "Web"), "share", True),
        ("height", lambda old: old / 2.54, "range", False),
        ("income", lambda old: old / 12, "range", False),
        ("spend", lambda old: old / 60, "range", False),
        ("spend", lambda old: old * 0, "share", True),
        ("balance", lambda old: old * 100, "range", False),
        ("rating", lambda old: old * 20, "range", False),
        ("age", lambda old: old.clip(upper=35), "numbers", True),
        ("age", lambda old: old * np.nan, "empty", True),
    ],
)
def test_a_changed_column_is_named_and_no_other(column, changed, kind, recognised):
    new = people(300, 1)
    assert found(new.assign(**{column: changed(new[column])})) == [(column, kind, recognised)]


def test_one_row_is_enough_for_other_words_or_a_far_unit():
    new = people(1, 1).assign(member="Yes", height=1.7).drop(columns="age")
    assert found(new) == [("age", "absent", False), ("height", "range", False), ("member", "unknown", False)]


def test_types_that_a_spreadsheet_changes_are_no_change():
    new = people(300, 1)
    assert found(new.assign(owner=new["owner"].astype(float), age=new["age"].astype(str))) == []


def test_rows_with_only_a_few_columns_filled_in_raise_no_alarm():
    new = people(300, 1)
    assert found(new[["age", "member"]].reindex(columns=new.columns)) == []


def test_it_is_stored_as_json_without_anyones_values():
    text = json.dumps(asdict(FITTED), allow_nan=False)
    assert FittedRows.from_dict(json.loads(text)) == FITTED
    kept = {cut for column in FITTED.columns for cut in column.cuts}
    assert not kept & set(people(600, 0)[["height", "income", "balance"]].to_numpy().ravel())


def test_the_warning_names_the_columns_that_were_asked_for():
    new = people(300, 1).assign(member="Y")
    with pytest.warns(NewRowsWarning, match="'member' has categories .* such as 'Y', in 100%"):
        FITTED.warn(new)
    with warnings.catch_warnings(action="error"):
        FITTED.warn(new, ["age"])
