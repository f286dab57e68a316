"""Giving a table's file one more column, with all else as it was."""

import json
from copy import copy

import pyarrow as pa

from auditor.files.columnar import HUGGING_FACE, Columnar, columnar_bytes
from auditor.files.grids import Delimited, Grid, Workbook, workbook_bytes
from auditor.files.records import Container


def can_widen(container: Container | None) -> bool:
    """A file without a header has nowhere to name a column."""
    return not isinstance(container, Grid) or container.header_row > 0


def widened(container: Container | None, name: str) -> bytes | None:
    """The file with an empty column for numbers. None if its records can take such a field as they are."""
    if isinstance(container, Columnar) and name not in container.schema.names:
        table = container.table()
        table = table.append_column(name, pa.nulls(len(table), pa.float64()))
        if container.features:
            features = container.features | {name: {"dtype": "float64", "_type": "Value"}}
            about = container.about | {"info": container.about["info"] | {"features": features}}
            table = table.replace_schema_metadata(table.schema.metadata | {HUGGING_FACE: json.dumps(about)})
        return columnar_bytes(table, container.suffix)
    if not isinstance(container, Grid) or name in container.header:
        return None
    if isinstance(container, Workbook):
        book = container.open()
        book[container.sheet.title].cell(container.header_row, len(container.header) + 1, name)
        return workbook_bytes(book)
    assert isinstance(container, Delimited)
    wider = copy(container)
    wider.header = [*container.header, name]
    return wider.rewritten({wider.header_row: [dict(zip(wider.header, wider.header, strict=True))]})
