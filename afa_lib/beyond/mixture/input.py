"""What the mixture reads: arrays and DataFrames as codes, and the rows of a large table that it fits on."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils import check_array

from afa_lib.clustering.compiled import in_blocks
from afa_lib.preprocessing import Encoder, as_table, checked_input, has_column_names

Categorical = Sequence[Any] | np.ndarray | None
MAX_CODE = 10_000  # well above a table's limit on categories, since answers may bring new ones


class Layout(NamedTuple):
    """The columns of the table that was fitted."""

    n_categories: np.ndarray  # 0 for a numeric column
    encoder: Encoder | None

    def codes(self, X: Any) -> np.ndarray:
        """Other rows with these columns. A category that the fit never saw becomes a gap."""
        if has_column_names(X) and self.encoder is not None:
            return self.encoder.encode(X)
        codes = _numbers(X)
        if codes.shape[1] != len(self.n_categories):
            raise ValueError(
                f"X has {codes.shape[1]} features, but MaskedMixture is expecting "
                f"{len(self.n_categories)} features as input."
            )
        categorical = self.n_categories > 0
        if (_count_categories(codes, categorical) > self.n_categories).any():
            return np.where(categorical & (codes >= self.n_categories), np.nan, codes)
        return codes


def read(X: Any, categorical: Categorical) -> tuple[np.ndarray, Layout]:
    if has_column_names(X):
        table = as_table(X)
        encoder = Encoder(table, table.columns[_mask(categorical, table.columns)])
        codes = encoder.encode(table)
        return codes, Layout(_count_categories(codes, encoder.categorical), encoder)
    codes = _numbers(X)
    return codes, Layout(_count_categories(codes, _mask(categorical, range(codes.shape[1]))), None)


def count_known(codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Known cells per row and per column."""

    def count(first: int, stop: int) -> tuple[np.ndarray, np.ndarray]:
        known = (codes[first:stop] == codes[first:stop]).astype(np.int32)
        return np.einsum("ij->i", known), np.einsum("ij->j", known)

    by_row, by_column = zip(*in_blocks(count, len(codes)), strict=True)
    return np.concatenate(by_row), np.sum(by_column, axis=0)


def sample_rows(codes: np.ndarray, draws: np.ndarray, size: int, fewest_cells: np.ndarray) -> np.ndarray:
    """The `size` rows with the lowest `draws`, and more for a column that lacks its `fewest_cells`."""
    if len(codes) <= size:
        return np.arange(len(codes))
    chosen = [np.argpartition(draws, size)[:size]]
    for column in np.flatnonzero(count_known(codes[chosen[0]])[1] < fewest_cells):
        rows = np.flatnonzero(~np.isnan(codes[:, column]))
        chosen.append(rows[np.argsort(draws[rows])[: fewest_cells[column]]])
    return np.flatnonzero(np.bincount(np.concatenate(chosen)))


def _numbers(X: Any) -> np.ndarray:
    return check_array(checked_input(X), dtype=np.float64, ensure_all_finite="allow-nan")


def _mask(categorical: Categorical, columns: Sequence[Any]) -> np.ndarray:
    named = [] if categorical is None else np.atleast_1d(np.asarray(categorical, dtype=object)).tolist()
    if named and all(isinstance(name, bool | np.bool_) for name in named):
        if len(named) != len(columns):
            raise ValueError(f"categorical is a mask of {len(named)}, but there are {len(columns)} columns.")
        return np.array(named)
    labels, mask = list(columns), np.zeros(len(columns), dtype=bool)
    for name in named:
        if name not in labels and name not in range(len(labels)):
            raise ValueError(f"categorical names {name!r}, which is not a column of the table.")
        mask[labels.index(name) if name in labels else name] = True
    return mask


def _count_categories(codes: np.ndarray, categorical: np.ndarray) -> np.ndarray:
    counts = np.zeros(codes.shape[1], dtype=np.int64)
    for column in np.flatnonzero(categorical):
        values = codes[:, column]
        if (bad := (values < 0) | (values > MAX_CODE) | (np.floor(values) < values)).any():
            raise ValueError(
                f"Column {column} is categorical, so its cells are codes from 0 to {MAX_CODE}; "
                f"got {values[bad][0]:g}. Pass a DataFrame to have any values encoded."
            )
        counts[column] = np.fmax.reduce(values, initial=0) + 1
    return counts
