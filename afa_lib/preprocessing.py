"""A table of any kind as numbers: the one check, encoder and scaler, used by every estimator."""

import math
import re
from collections.abc import Hashable, Iterable
from numbers import Number
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd
from pandas.api import types
from scipy import sparse

# How people write a gap, and yes or no, in lower case. For readers of files and answers: `Encoder`
# does not apply them.
GAP_MARKS = {"", "na", "n/a", "n.a.", "n.a", "#n/a", "#na", "<na>", "nan", "null", "\\n", "missing"}
GAP_MARKS |= {"?", "-", "--", "---", "–", "—", ".", "..", "...", "…", "#nv", "#n/d", "k.a."}
YES_AND_NO = {"true": 1, "yes": 1, "y": 1, "false": 0, "no": 0, "n": 0}
SPELT_NUMBER = re.compile(r"\W{0,3}\d[\d\s.,']*\W{0,3}", re.ASCII)
MAX_CATEGORIES = 100
MAX_CELLS = 200_000_000
CATEGORY_HEIGHT = 1.0  # two different categories then lie as far apart as two random standardised numbers
LONGEST_SCALE = 11  # answers such as 0 to 9 and "10+" are categories; more numbers beside a word are a slip


def has_column_names(X: Any) -> bool:
    """Whether `X` is a data frame, of pandas or of another library such as polars."""
    return isinstance(X, pd.DataFrame) or isinstance(nw.from_native(X, pass_through=True), nw.DataFrame)


def checked_input(X: Any) -> Any:
    """`X` as a pandas DataFrame if it has column names; otherwise as it is, with NaN where it is masked."""
    if sparse.issparse(X):
        raise ValueError(
            "A sparse matrix is not supported, since its empty cells could be zeros or gaps. "
            "Pass a dense table with NaN in the gaps."
        )
    frame = X if isinstance(X, pd.DataFrame) else nw.from_native(X, pass_through=True)
    if isinstance(frame, nw.LazyFrame):
        raise ValueError(f"A lazy {type(X).__name__} is not supported. Collect it into a table first.")
    if (size := np.prod(getattr(frame, "shape", ()), dtype=float)) > MAX_CELLS:
        raise ValueError(f"The table has {size:,.0f} cells; the limit is {MAX_CELLS:,}. Take a sample.")
    if isinstance(frame, nw.DataFrame):
        return pd.DataFrame({column.name: _as_pandas(column) for column in frame.iter_columns()})
    if isinstance(X, np.ma.MaskedArray):
        return np.ma.filled(X.astype(float if X.dtype.kind in "fiub" else object), np.nan)
    return X


def without_text(X: Any) -> Any:
    """`X` as it is, unless it is an array with a word in it. Only a data frame may hold categories."""
    if isinstance(X, np.ndarray) and X.ndim == 2 and X.dtype.kind in "OU":
        for (row, column), cell in np.ndenumerate(X):
            if isinstance(cell, str) and cell != "nan" and np.isnan(_as_number(cell)):
                raise ValueError(
                    f"An array must hold numbers, but row {row} of column {column} holds {str(cell)!r}. Put "
                    "NaN in a gap; for categories, pass a DataFrame to MaskedMixture."
                )
    return X


def _as_pandas(column: nw.Series) -> pd.Series:
    values = pd.Series(column.to_numpy())
    if isinstance(column.dtype, nw.Enum):
        return values.astype(pd.CategoricalDtype(list(column.dtype.categories), ordered=True))
    return values.astype("category") if column.dtype == nw.Categorical else values


def as_table(X: Any) -> pd.DataFrame:
    """Check an array or a data frame and return a pandas DataFrame, whose cells may be shared with `X`."""
    table = checked_input(X)
    if not isinstance(table, pd.DataFrame):
        if np.ndim(table) != 2:
            raise ValueError(
                f"A table has rows and columns; this {type(X).__name__} has {np.ndim(table)} dimension(s)."
            )
        table = pd.DataFrame(table, copy=False)
    if table.empty:
        raise ValueError(f"The table is empty: {len(table)} rows and {table.shape[1]} columns.")
    refuse_repeats(table.index, "row")
    refuse_repeats(table.columns, "column")
    return table


def refuse_repeats(labels: pd.Index, kind: str) -> None:
    if labels.has_duplicates:
        repeated = labels[labels.duplicated()].tolist()[0]
        raise ValueError(f"The {kind} label {repeated!r} is repeated. Give each {kind} its own label.")


def checked_columns(names: Any, table: pd.DataFrame, option: str) -> list[Hashable]:
    """The name or the names that an option gives, if each is a column of the table."""
    listed = [names] if types.is_scalar(names) else list(names)
    if absent := [name for name in listed if name not in table.columns]:
        raise ValueError(f"{option} names {absent[0]!r}, which is not a column of the table.")
    return listed


def as_categories(column: pd.Series) -> pd.Series:
    """A column of text in a form that stays categorical: the dtype `category` if it has numbers in it."""
    return column.astype("category") if any(map(_looks_numeric, column.dropna().unique())) else column


class Encoder:
    """Numbers stay as they are, categories become 0, 1, …, and gaps NaN.

    Text, true/false and `category` columns are categorical, and so are those named in `categorical`.
    Two kinds count as numbers: text that spells numbers, and ordered categories, by their rank.
    With `flags_as_numbers`, so do true and false, as 1 and 0.

    Attributes
    ----------
    columns : the first table's column labels.
    categorical : a mask of the categorical columns.
    categories : each categorical column's values, in the order of their codes.
    orders : each ordered column's values, from rank 0 up.
    """

    def __init__(self, X: Any, categorical: Iterable[Hashable] = (), flags_as_numbers: bool = False) -> None:
        table = as_table(X)
        named = checked_columns(categorical, table, "categorical")
        self.columns = table.columns
        self.has_names = has_column_names(X)
        self.categories: dict[Hashable, list[Any]] = {}
        self.orders: dict[Hashable, list[Any]] = {}
        for name, column in table.items():
            if name not in named and getattr(column.dtype, "ordered", False):
                self.orders[name] = column.cat.categories.tolist()
            elif flags_as_numbers and types.infer_dtype(column) == "boolean":
                self.orders[name] = [False, True]
            elif name in named or _holds_categories(name, column):
                self.categories[name] = _categories(name, column)
        self.categorical = np.array([name in self.categories for name in self.columns])

    @property
    def levels(self) -> dict[Hashable, list[Any]]:
        """The values of each column that has categories, ordered or not."""
        return self.categories | self.orders

    def align(self, X: Any) -> pd.DataFrame:
        """`X` with the first table's columns: by name if both have names, and otherwise by position."""
        table = as_table(X)
        if self.has_names and has_column_names(X):
            if absent := [name for name in self.columns if name not in table.columns]:
                raise ValueError(f"The table lacks the column {absent[0]!r}.")
            return table if table.columns.equals(self.columns) else table[self.columns]
        if table.shape[1] != len(self.columns):
            raise ValueError(f"X has {table.shape[1]} columns; the fitted table had {len(self.columns)}.")
        return table.set_axis(self.columns, axis=1)

    def encode(self, X: Any) -> np.ndarray:
        """A new array, in the order of the first table's columns. An unseen category becomes a gap."""
        table = self.align(X)
        codes = np.empty(table.shape)
        levels = self.levels
        for position, (name, column) in enumerate(table.items()):
            if name in levels:
                places, distinct = pd.factorize(column)
                codes[:, position] = np.append(_places(levels[name], distinct.tolist()), np.nan)[places]
            else:
                codes[:, position] = _numbers(name, column)
        return codes

    def decode(self, codes: np.ndarray, index: pd.Index) -> pd.DataFrame:
        """The table that these codes stand for, in types that encode in the same way again."""
        table = pd.DataFrame(codes, index=index, columns=self.columns, copy=True)
        for name, categories in self.categories.items():
            table[name] = table[name].map(dict(enumerate(categories)))
            if any(isinstance(category, str) for category in categories):
                table[name] = as_categories(table[name])
        for name, order in self.orders.items():
            table[name] = pd.Categorical.from_codes(table[name].fillna(-1).astype(int), order, ordered=True)
        return table

    def code(self, name: Hashable, value: Any, place: str) -> float:
        """Add a value to its column's categories if it is new, and give its code. A scale never grows."""
        if (levels := self.levels.get(name)) is None:
            if not np.isfinite(number := _as_number(value)):
                raise ValueError(f"{place} needs a finite number; got {value!r}.")
            return number
        if not np.isnan(found := _places(levels, [value])[0]):
            return found
        if name in self.orders:
            raise ValueError(f"{place} needs one of the ordered categories {levels}; got {value!r}.")
        levels.append(value)
        return len(levels) - 1

    def admit_text(self, name: Hashable, value: Any) -> None:
        """Make an empty column categorical, unless `value` spells a number."""
        if np.isnan(_as_number(value)) and name not in self.orders:
            self.set_categories(self.categories | {name: []})

    def set_categories(self, categories: dict[Hashable, list[Any]]) -> None:
        self.categories = categories
        self.categorical[:] = [name in categories for name in self.columns]


def _places(levels: list[Any], values: list[Any]) -> np.ndarray:
    """Each value's position among the levels, or NaN. A spreadsheet hands back the level 2 as "2" or 2.0."""
    exact = {level: place for place, level in enumerate(levels)}
    spelt = {str(level): place for level, place in exact.items()}
    found = []
    for value in values:
        text = value if isinstance(value, str) else str(value).removesuffix(".0")
        by_number = exact.get(_as_number(value), np.nan)
        found.append(exact.get(value, spelt.get(text, by_number)))
    return np.array(found, dtype=float)


def _as_number(value: Any) -> float:
    try:
        return np.nan if isinstance(value, bool | np.bool_) else float(value)
    except (TypeError, ValueError):
        return np.nan


def _looks_numeric(value: Any) -> bool:
    """Whether it is a number in any spelling, such as 1,5 or $12."""
    return bool(SPELT_NUMBER.fullmatch(str(value))) or math.isfinite(_as_number(value))


def _without_blanks(column: pd.Series) -> pd.Series:
    """Turning a column of numbers into text leaves its gaps as "" or "nan"."""
    return column.mask(column.astype(str).str.strip().isin(["", "nan", "NaN"]))


def _holds_categories(name: Hashable, column: pd.Series) -> bool:
    if types.is_bool_dtype(column) or isinstance(column.dtype, pd.CategoricalDtype):
        return True
    if types.is_numeric_dtype(column):
        return False
    kind = types.infer_dtype(known := column.dropna())
    if kind.startswith(("date", "time", "period")):
        raise ValueError(f"Column {name!r} holds dates or times. Turn them into numbers, or leave it out.")
    if kind.startswith("mixed") and not known.map(types.is_scalar).all():
        raise ValueError(f"Column {name!r} holds lists or other objects. Give each cell one value.")
    distinct = _without_blanks(known.drop_duplicates().astype(object)).dropna()
    if distinct.empty:
        return column.dtype != object
    readable = distinct.map(_as_number).notna()
    if readable.all():  # only codes, such as 007, are padded with zeros
        return bool(distinct.astype(str).str.match(r"\s*0\d").any())
    real_numbers = distinct.map(lambda value: isinstance(value, Number) and not isinstance(value, bool))
    if real_numbers.any() or sum(map(_looks_numeric, distinct)) > max(LONGEST_SCALE, len(distinct) / 2):
        row, value = next(iter(distinct[~readable].items()))
        raise ValueError(
            f"Column {name!r} holds numbers, but row {row!r} holds {value!r}. "
            "Correct that cell, or name the column in categorical."
        )
    return True


def _categories(name: Hashable, column: pd.Series) -> list[Any]:
    categories = sorted(column.dropna().unique().tolist(), key=str)
    if len(categories) > MAX_CATEGORIES:
        raise ValueError(
            f"Column {name!r} has {len(categories):,} different values, too many for a category "
            f"(at most {MAX_CATEGORIES}). Group its values or, if it names rows, make it the index."
        )
    return categories


def _numbers(name: Hashable, column: pd.Series) -> np.ndarray:
    if types.is_complex_dtype(column) or column.dtype.kind in "mM":
        raise ValueError(f"Column {name!r} holds values of the type {column.dtype}, not plain numbers.")
    converted = column
    if not types.is_numeric_dtype(column):
        column = _without_blanks(column.astype(object))
        converted = pd.to_numeric(column, errors="coerce")
    numbers = converted.to_numpy(dtype=float, na_value=np.nan)
    bad = np.isinf(numbers) if converted is column else ~np.isfinite(numbers) & column.notna().to_numpy()
    if bad.any():
        row, value = next(iter(column[bad].items()))
        raise ValueError(f"Row {row!r} of column {name!r} holds {value!r}, which is not a finite number.")
    return numbers


def count_levels(codes: np.ndarray, categorical: np.ndarray) -> np.ndarray:
    """How many coordinates each column takes: one per category, and one for a number."""
    levels = np.ones(codes.shape[1], dtype=np.int64)
    levels[categorical] = np.fmax.reduce(codes[:, categorical], axis=0, initial=0) + 1
    return levels


def one_hot(
    codes: np.ndarray, categorical: np.ndarray, n_levels: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Give each category a coordinate. Column j becomes the coordinates `starts[j]:starts[j + 1]`."""
    if not categorical.any():
        return codes, np.arange(codes.shape[1] + 1)
    levels = count_levels(codes, categorical) if n_levels is None else np.where(categorical, n_levels, 1)
    starts = np.concatenate([[0], np.cumsum(levels)])
    points = np.repeat(codes, levels, axis=1)
    for column in np.flatnonzero(categorical):
        block = points[:, starts[column] : starts[column + 1]]
        block[:] = np.where(np.isnan(block), np.nan, CATEGORY_HEIGHT * (block == np.arange(levels[column])))
    return points, starts


class Scaler:
    """Gives each numeric column mean 0 and variance 1 over its known cells, and categories their coordinates.

    Outliers are first clipped (winsorised) to twice the 10–90% range beyond that range.
    """

    def __init__(self, codes: np.ndarray, categorical: np.ndarray) -> None:
        self.categorical = categorical.copy()
        self.n_levels = count_levels(codes, categorical)
        self.low = np.full(codes.shape[1], -np.inf)
        self.high = -self.low
        self.mean = np.zeros(codes.shape[1])
        # A column that is constant or empty keeps an infinite spread, and so scales to 0.
        self.spread = np.where(categorical, 1.0, np.inf)
        for column in np.flatnonzero(~categorical):
            values = codes[~np.isnan(codes[:, column]), column]
            if len(values) == 0 or values.min() == values.max():
                continue
            low, high = np.quantile(values, [0.1, 0.9], method="nearest")
            if high > low:
                self.low[column] = low - 2 * (high - low)
                self.high[column] = high + 2 * (high - low)
                values = np.clip(values, self.low[column], self.high[column])
            self.mean[column] = values.mean()
            self.spread[column] = values.std()

    def transform(self, codes: np.ndarray) -> np.ndarray:
        scaled = np.clip(codes, self.low, self.high)
        scaled -= self.mean
        scaled /= self.spread
        # Rounding wipes out the last bits, in which the same column in other units differs.
        return np.round(scaled, 8, out=scaled)

    def points(self, codes: np.ndarray) -> np.ndarray:
        """Scaled numbers, and a coordinate for each category that the first rows had."""
        return one_hot(self.transform(codes), self.categorical, self.n_levels)[0]


def standardise(codes: np.ndarray, categorical: np.ndarray) -> np.ndarray:
    """These rows under a `Scaler` that is fitted to them."""
    return Scaler(codes, categorical).transform(codes)
