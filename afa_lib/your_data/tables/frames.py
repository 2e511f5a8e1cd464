"""The files of Stata, SPSS and Parquet, which hold a data frame and nothing around it."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import parquet

from afa_lib.your_data.tables.limits import check_size


class Frame(NamedTuple):
    table: pd.DataFrame  # with value labels in place of their codes
    codes: pd.DataFrame  # of at least the columns that have value labels
    measures: Mapping[str, str]  # what the file declares a column to be, such as nominal or ordinal


def read_frame(path: Path) -> Frame | None:
    """None if the file is of another format."""
    with path.open("rb") as file:
        start = file.read(20)
    for kind, (signature, read) in FORMATS.items():
        if not re.match(signature, start):
            continue
        try:
            return read(path)
        except ImportError as error:
            remedy = f"pip install {error.name}"
            raise ValueError(f"it is a {kind} file, which needs a further package: {remedy}") from None
        except MemoryError:
            raise
        except Exception as error:  # each reader has errors of its own
            raise ValueError(f"the {kind} file cannot be read ({error}). Save it as CSV UTF-8.") from None
    return None


def _stata(path: Path) -> Frame:
    table = pd.read_stata(path)
    check_size(table.size)
    return Frame(_widened(table), pd.read_stata(path, convert_categoricals=False), {})


def _spss(path: Path) -> Frame:
    import pyreadstat

    codes, about = pyreadstat.read_sav(str(path))
    check_size(codes.size)
    return Frame(pyreadstat.set_value_labels(codes, about), codes, about.variable_measure)


def _parquet(path: Path) -> Frame:
    about = parquet.read_metadata(path)
    check_size(about.num_rows * about.num_columns)
    exact = {pa.int64(): pd.Int64Dtype(), pa.uint64(): pd.UInt64Dtype()}  # even beside a gap
    table = parquet.read_table(path).to_pandas(types_mapper=exact.get, split_blocks=True)
    for field in about.schema.to_arrow_schema():
        if pa.types.is_nested(field.type):
            table[field.name] = table[field.name].map(str, na_action="ignore")
    is_numbered = table.index.names == [None] and table.index.dtype.kind in "iu"
    table = table.reset_index(drop=is_numbered)
    ranks = {
        name: scale.cat.codes for name, scale in table.select_dtypes("category").items() if scale.cat.ordered
    }
    return Frame(_widened(table), pd.DataFrame(ranks), dict.fromkeys(ranks, "ordinal"))


def _widened(table: pd.DataFrame) -> pd.DataFrame:
    """32-bit floats as 64-bit ones, by way of their shortest text, so that 1.1 stays 1.1."""
    for name in table.select_dtypes(np.float32):
        table[name] = pa.array(table[name]).cast(pa.string()).cast(pa.float64()).to_numpy(False)
    return table


FORMATS = {  # how each begins, and its reader
    "Stata": (rb"<stata_dta>|[\x66-\x73][\x01\x02]\x01", _stata),
    "SPSS": (rb"\$FL[23]", _spss),
    "Parquet": (rb"PAR1\x15", _parquet),
}
