"""A release as the kind of thing that was loaded."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from auditor.corpus.dataset_files import OpenSplit
from auditor.corpus.rewriting import output_files
from auditor.files.json_files import JsonLines
from auditor.files.records import Record, RecordsByRow
from auditor.files.sources import Source
from auditor.files.tables import cell_text
from auditor.store.given import ARROW, RECORDS, Given


def as_given(given: Given | None, split: OpenSplit, records: Mapping[Source, RecordsByRow]) -> Any:
    """The split with `records` in their rows' places. Files give a DataFrame if they are a table, and else records."""
    if given is None:
        [(path, lines)] = output_files(split, records, Path("release.jsonl")).items()
        listed = [record for _, record in JsonLines(Source(path), lines.splitlines(keepends=True)).records()]
        return pd.DataFrame(each for each in listed if isinstance(each, dict)) if split.format.is_table else listed
    if given.table is None:
        [stream] = output_files(split, records, Path("release.arrow")).values()
        table = pa.ipc.open_stream(stream).read_all()
        if given.kind == ARROW:
            return table
        from datasets import Dataset

        return Dataset(table)
    places, changes = _changed_cells(split, records)
    table = given.table.iloc[places]
    if given.kind == RECORDS:
        return [
            record | {key: _like(record.get(key), value) for key, value in changed.items()}
            for record, changed in zip(table[0], changes, strict=True)
        ]
    return _with_changes(table, changes)


def _changed_cells(split: OpenSplit, records: Mapping[Source, RecordsByRow]) -> tuple[list[int], list[Record]]:
    """For each row of the release: the place of the row that it comes from, and the cells that differ from that."""
    [file] = split.files
    places, changes, replaced = [], [], records.get(file.source, {})
    for place, (number, before) in enumerate(file.records()):
        for after in replaced.get(number, [{}]):
            places.append(place)
            changes.append({key: value for key, value in after.items() if value != before.get(key)})
    return places, changes


def _with_changes(table: pd.DataFrame, changes: list[Record]) -> pd.DataFrame:
    names = {str(name): name for name in table.columns}
    for key in dict.fromkeys(key for changed in changes for key in changed):
        cells = {place: changed[key] for place, changed in enumerate(changes) if key in changed}
        if key in names:
            table[names[key]] = _column(table[names[key]], cells)
        elif key == table.index.name:  # the ids, of which an added row has a new one
            table.index = pd.Index(_column(table.index.to_series(), cells), name=key)
        else:
            table[key] = [changed.get(key) for changed in changes]
    return table


def _column(column: pd.Series, cells: Mapping[int, Any]) -> pd.Series:
    """With these cells replaced. It keeps its type, unless that cannot hold them."""
    values, dtype = column.tolist(), column.dtype
    # A label is corrected as text, though the column may hold it as True, say.
    written = {cell_text(value): value for value in values if isinstance(value, int)}
    for place, value in cells.items():
        values[place] = written.get(value, value) if isinstance(value, str) else _like(values[place], value)
    changed = pd.Series(values, column.index, object)
    if isinstance(dtype, pd.CategoricalDtype):
        new = [value for value in changed.dropna().unique() if value not in dtype.categories]
        dtype = column.cat.add_categories(new).dtype
    with suppress(TypeError, ValueError, OverflowError):
        if (typed := changed.astype(dtype)).dtype.kind not in "biuf" or (typed == changed)[changed.notna()].all():
            return typed
    return changed.infer_objects()


def _like(old: Any, new: Any) -> Any:
    """The audit's copy has lists in place of tuples and arrays."""
    if isinstance(new, list) and isinstance(old, tuple):
        return tuple(new)
    if isinstance(new, list) and isinstance(old, np.ndarray):
        return np.fromiter(new, old.dtype)
    return new
