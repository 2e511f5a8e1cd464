"""What the mixture reads: which columns are categories, and the rows of a large table that it fits on."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

Categorical = Sequence[Any] | np.ndarray | None
MAX_CODE = 10_000  # well above a table's limit on categories, since answers may bring new ones


def column_mask(categorical: Categorical, columns: Sequence[Any]) -> np.ndarray:
    """The parameter `categorical`, which is a mask, labels or positions, as a mask."""
    named = [] if categorical is None else np.atleast_1d(np.asarray(categorical, dtype=object)).tolist()
    if named and all(isinstance(name, bool | np.bool_) for name in named):
        if len(named) != len(columns):
            raise ValueError(f"categorical is a mask of {len(named)}, but there are {len(columns)} columns.")
        return np.array(named)
    labels = list(columns)
    mask = np.zeros(len(columns), dtype=bool)
    for name in named:
        if name not in labels and name not in range(len(labels)):
            raise ValueError(f"categorical names {name!r}, which is not a column of the table.")
        mask[labels.index(name) if name in labels else name] = True
    return mask


def by_label(given: Any, table: Any, name: str, absent: Any) -> Any:
    """A Series or DataFrame in the order of the table's labels, with `absent` where it has no value."""
    if not (isinstance(given, pd.Series | pd.DataFrame) and isinstance(table, pd.DataFrame)):
        return given
    if not given.index.isin(table.index).any():
        raise ValueError(f"{name} has none of the table's row labels. To go by position, pass an array.")
    return given.reindex_like(table).fillna(absent).infer_objects()


def checked_codes(codes: np.ndarray, categorical: np.ndarray) -> np.ndarray:
    """The same rows, if each categorical column holds whole numbers from 0."""
    for column in np.flatnonzero(categorical):
        values = codes[:, column]
        if (bad := (values < 0) | (values > MAX_CODE) | (np.floor(values) < values)).any():
            raise ValueError(
                f"Column {column} is categorical, so its cells are codes from 0 to {MAX_CODE}; "
                f"got {values[bad][0]:g}. Pass a DataFrame to have any values encoded."
            )
    return codes


def count_known(codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Known cells per row and per column."""
    known = (codes == codes).view(np.int8)
    return np.einsum("ij->i", known, dtype=np.int64), np.einsum("ij->j", known, dtype=np.int64)


def sample_rows(codes: np.ndarray, draws: np.ndarray, size: int, fewest_cells: np.ndarray) -> np.ndarray:
    """The `size` rows with the lowest `draws`, and more for a column that lacks its `fewest_cells`."""
    if len(codes) <= size:
        return np.arange(len(codes))
    chosen = [np.argpartition(draws, size)[:size]]
    for column in np.flatnonzero(count_known(codes[chosen[0]])[1] < fewest_cells):
        rows = np.flatnonzero(~np.isnan(codes[:, column]))
        chosen.append(rows[np.argsort(draws[rows])[: fewest_cells[column]]])
    return np.flatnonzero(np.bincount(np.concatenate(chosen)))
