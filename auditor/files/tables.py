"""Reading plain tables: predictions, verdicts, types, names and samples."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

import pandas as pd

from auditor.errors import AuditorError
from auditor.files.columnar import Columnar, on_disk
from auditor.files.containers import open_container
from auditor.files.grids import Grid
from auditor.files.records import BadLine, WrongEncoding, column_name
from auditor.files.sources import Source

GUARDED = r"^'('*\s*[=+\-@])"
BATCH_ROWS = 20_000
SAVE_AS_UTF_8 = 'Save it as UTF-8. In Excel, choose Save As and then "CSV UTF-8", or an xlsx workbook.'


def cell_text(value: Any) -> str:
    """A cell as text. Spreadsheets and data frames turn the id 12 into 12.0, and nothing into NaN."""
    if isinstance(value, str):
        return value.strip()
    if value is None or value != value:
        return ""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value).strip()


def text_column(table: pd.DataFrame, name: str) -> pd.Series:
    """A column as text, empty where it is absent, and without the guard that our CSV files put before a formula."""
    if name not in table:
        return pd.Series("", index=table.index, dtype="str")
    column = table[name]
    if not isinstance(column.dtype, pd.StringDtype):
        column = column.astype(object).where(column.notna(), None).map(cell_text).astype("str")
    return column.fillna("").str.strip().str.replace(GUARDED, r"\1", regex=True)


def table_batches(source: Source, required: Sequence[Sequence[str]]) -> Iterator[pd.DataFrame]:
    """A table in pieces, indexed by row number. It needs one column of each group in `required`."""
    try:
        yield from _batches(source, required)
    except WrongEncoding as error:  # --encoding is about the dataset, so it would not help
        raise WrongEncoding(error.cause, SAVE_AS_UTF_8) from None


def _batches(source: Source, required: Sequence[Sequence[str]]) -> Iterator[pd.DataFrame]:
    def is_header(names: set[str]) -> bool:
        return all(names.intersection(group) for group in required)

    wanted = " and ".join(f"`{group[0]}`" for group in required)
    no_header = AuditorError(f"{source} has no header row with the columns {wanted}. Add or rename them.")
    container = on_disk(source) or open_container(source, source.read(), is_header)
    if container is None or (isinstance(container, Grid) and not container.header):
        raise no_header
    batches = _columnar_batches(container) if isinstance(container, Columnar) else None
    seen: set[str] = set()
    for batch in batches or _record_batches(source, container.records()):
        seen.update(map(column_name, batch.columns))
        if not is_header(seen):
            raise no_header
        yield batch


def read_table(source: Source, *required: str) -> pd.DataFrame:
    batches = list(table_batches(source, [[name] for name in required]))
    return (pd.concat(batches) if batches else pd.DataFrame(columns=required)).rename(columns=column_name)


def _columnar_batches(container: Columnar) -> Iterator[pd.DataFrame]:
    first = 1
    for batch in container.batches():
        table = batch.to_pandas(ignore_metadata=True, maps_as_pydicts="strict")
        yield table.set_axis(range(first, first + len(table)))
        first += len(table)


def _record_batches(source: Source, records: Iterator[tuple[int, Any]]) -> Iterator[pd.DataFrame]:
    while rows := dict(islice(records, BATCH_ROWS)):
        for number, record in rows.items():
            if not isinstance(record, dict):
                problem = record.problem if isinstance(record, BadLine) else "expected an object with named fields"
                raise AuditorError(f"{source}, row {number}: {problem}.")
        yield pd.DataFrame(list(rows.values()), index=list(rows), dtype=object)


def content_hash(table: pd.DataFrame) -> int:
    """Of the cells and the index, for telling whether stored work is still current."""
    return int(pd.util.hash_pandas_object(table).sum())
