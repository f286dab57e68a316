"""Data frames and Hugging Face's datasets, which are read as the Parquet files that they would be saved as."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from auditor.corpus.formats.columns import Given, headings
from auditor.errors import AuditorError


def saved(given: Any, scratch: Path, columns: Given) -> Path:
    """A mapping, such as a `DatasetDict`, holds a table for each split."""
    if not isinstance(given, Mapping):
        pq.write_table(_arrow_table(given, columns), scratch / "table.parquet")
        return scratch / "table.parquet"
    (folder := scratch / "tables").mkdir()
    for split, table in given.items():
        pq.write_table(_arrow_table(table, columns), folder / (re.sub(r"[^\w-]", "_", str(split)) + ".parquet"))
    return folder


def _arrow_table(given: Any, columns: Given) -> pa.Table:
    if isinstance(given, pa.Table):
        return given
    if hasattr(given, "features") and hasattr(given, "data") and hasattr(given, "with_format"):
        return given.with_format("arrow")[:].replace_schema_metadata(given.features.arrow_schema.metadata)
    if isinstance(given, list) and all(isinstance(row, dict) for row in given):
        given = pd.DataFrame(given)
    if not isinstance(given, pd.DataFrame):
        raise AuditorError(
            "A dataset is a path, a DataFrame, a list of records, a Hugging Face Dataset, or a mapping from splits "
            f"to such tables, and not a {type(given).__name__}."
        )
    frame = given.reset_index(drop=given.index.name != "id" or "id" in given).rename(columns=str)
    if frame.columns.has_duplicates:
        raise AuditorError(f"Two columns are named {frame.columns[frame.columns.duplicated()][0]}. Rename one.")
    label = headings(tuple(frame.columns), columns).get("label")
    if label and (missing := frame[label].isna().sum()) and missing < len(frame):
        raise AuditorError(
            f"{missing:,} of {len(frame):,} labels are missing. pandas reads the labels NA, N/A and None as missing: "
            "read the file with keep_default_na=False, or pass its path. If those rows have no label, drop them."
        )
    return pa.table({name: _column(frame[name]) for name in frame.columns})


def _column(values: pd.Series) -> pa.Array:
    """Cells of mixed kinds become text."""
    nested = values.dtype == object and isinstance(next(iter(values.dropna()), None), list | tuple | dict | np.ndarray)
    try:
        return pa.array(values if nested or values.dtype != object else values.astype("str"), from_pandas=True)
    except pa.ArrowException:
        return pa.array(values.astype("str"), from_pandas=True)
