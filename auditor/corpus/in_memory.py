"""A dataset that is given in memory is saved to a scratch folder, and then read like any other."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from auditor.corpus.formats.columns import Given, headings
from auditor.errors import AuditorError
from auditor.files.tables import cell_text


def saved(given: Any, scratch: Path, columns: Given) -> Path:
    """The file that a table was saved as, or the folder for a mapping from splits to tables."""
    if not isinstance(given, Mapping):
        return _save(given, scratch / "table", columns)
    (folder := scratch / "tables").mkdir()
    for split, table in given.items():
        _save(table, folder / file_stem(split), columns)
    return folder


def without_scratch(message: str, scratch: Path) -> str:
    """Calls a saved table what its owner knows it as, since they never see its file."""
    folder = re.escape(str(scratch))
    message = re.sub(folder + r".tables.([\w-]+)\.(parquet|jsonl)", r"The table `\1`", message)
    return re.sub(folder + r".table\.(parquet|jsonl)", "The table", message)


def with_class_names(given: Any, names: Sequence[Any], columns: Given) -> Any:
    """A DataFrame whose labels are the numbers of these `names` gets the names. Anything else stays as it is."""
    label = isinstance(given, pd.DataFrame) and headings(tuple(given.columns), columns).get("label")
    if not label or given[label].dtype.kind not in "iu" or any(cell_text(name).isdecimal() for name in names):
        return given
    named = given[label].map(dict(enumerate(names)))
    return given.assign(**{label: named}) if named.notna().all() else given


def file_stem(split: Any) -> str:
    return re.sub(r"[^\w-]", "_", str(split))


def is_hugging_face(given: Any) -> bool:
    return hasattr(given, "features") and hasattr(given, "data") and hasattr(given, "with_format")


def _save(given: Any, stem: Path, columns: Given) -> Path:
    if is_hugging_face(given):
        given = given.with_format("arrow")[:].replace_schema_metadata(given.features.arrow_schema.metadata)
    if not isinstance(given, pa.Table):
        frame = _frame(given, columns)
        try:
            given = pa.table({name: _column(frame[name]) for name in frame.columns})
        except pa.ArrowException:  # Parquet has no lists of mixed kinds, as FewRel's and DyGIE's are
            frame.to_json(stem.with_suffix(".jsonl"), orient="records", lines=True, default_handler=str)
            return stem.with_suffix(".jsonl")
    pq.write_table(given, stem.with_suffix(".parquet"))
    return stem.with_suffix(".parquet")


def _frame(given: Any, columns: Given) -> pd.DataFrame:
    if isinstance(given, list) and all(isinstance(row, dict) for row in given):
        given = pd.DataFrame(given)
    if not isinstance(given, pd.DataFrame):
        raise AuditorError(
            "A dataset is a path, a DataFrame, a list of records, a Hugging Face Dataset, or a mapping from splits "
            f"to such tables, and not a {type(given).__name__}."
        )
    has_ids = given.index.name == "id" and given.index.is_unique and "id" not in given
    frame = given.reset_index(drop=not has_ids).rename(columns=str)
    if frame.columns.has_duplicates:
        raise AuditorError(f"Two columns are named {frame.columns[frame.columns.duplicated()][0]}. Rename one.")
    label = headings(tuple(frame.columns), columns).get("label")
    if label and (missing := frame[label].isna().sum()) and missing < len(frame):
        raise AuditorError(
            f"{missing:,} of {len(frame):,} labels are missing. pandas reads the labels NA, N/A and None as missing: "
            "read the file with keep_default_na=False, or pass its path. If those rows have no label, drop them."
        )
    return frame


def _column(values: pd.Series) -> pa.Array:
    """Plain cells of mixed kinds become text."""
    mixed = values.dtype == object and not pd.api.types.is_list_like(next(iter(values.dropna()), None))
    return pa.array(values.astype("str") if mixed else values, from_pandas=True)
