"""Writing the records of one or more files as a file of another kind."""

import csv
import io
from collections.abc import Sequence
from typing import Any

import msgspec
import pyarrow as pa

from auditor.errors import AuditorError
from auditor.files.columnar import Columnar, columnar_bytes
from auditor.files.grids import set_cell, workbook_bytes
from auditor.files.limits import XLSX_CHARACTERS, XLSX_ROWS
from auditor.files.records import Container, Record

FLAT_SUFFIXES = (".csv", ".tsv", ".xlsx")
JSON_SUFFIXES = (".json", ".jsonl")
COLUMNAR_SUFFIXES = (".parquet", ".arrow")


def converted(containers: Sequence[Container], suffix: str, whole_numbers: Sequence[str] = ()) -> bytes:
    """`whole_numbers` names the columns that are numbers, though delimited text holds them as text."""
    columnar = [each for each in containers if isinstance(each, Columnar)]
    if suffix in COLUMNAR_SUFFIXES and len(columnar) == len(containers):
        tables = [each.table() for each in columnar]
        return columnar_bytes(pa.concat_tables(tables, promote_options="permissive"), suffix)
    records = [record for container in containers for _, record in container.records()]
    for record in records:
        record |= {name: int(record[name]) for name in whole_numbers if str(record.get(name)).isdecimal()}
    if suffix in JSON_SUFFIXES:
        encoder = msgspec.json.Encoder(enc_hook=str)
        return encoder.encode(records) if suffix == ".json" else encoder.encode_lines(records)
    names = [name for name in dict.fromkeys(name for record in records for name in record) if name.strip()]
    if suffix in COLUMNAR_SUFFIXES:
        return columnar_bytes(pa.table({name: _column(records, name) for name in names}), suffix)
    rows = [names, *([_flat(record.get(name)) for name in names] for record in records)]
    if suffix == ".xlsx":
        return _workbook(rows)
    output = io.StringIO()
    csv.writer(output, delimiter="\t" if suffix == ".tsv" else ",").writerows(rows)
    return output.getvalue().encode()


def _flat(value: Any) -> Any:
    return msgspec.json.encode(value, enc_hook=str).decode() if isinstance(value, list | dict) else value


def _column(records: list[Record], name: str) -> pa.Array:
    values = [record.get(name) for record in records]
    try:
        return pa.array(values)
    except (pa.ArrowException, OverflowError):
        return pa.array([None if value is None else str(_flat(value)) for value in values])


def _workbook(rows: list[list[Any]]) -> bytes:
    import openpyxl

    if len(rows) > XLSX_ROWS or any(len(str(value)) > XLSX_CHARACTERS for row in rows for value in row):
        raise AuditorError(
            f"xlsx holds at most {XLSX_ROWS:,} rows, and {XLSX_CHARACTERS:,} characters a cell. Use another suffix."
        )
    book = openpyxl.Workbook()
    for number, row in enumerate(rows, start=1):
        for column, value in enumerate(row, start=1):
            set_cell(book.active.cell(number, column), value)
    return workbook_bytes(book)
