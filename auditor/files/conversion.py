"""Writing a table, or the records of other files, as the kind of file that a suffix names."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import msgspec
import pandas as pd
import pyarrow as pa

from auditor.errors import AuditorError
from auditor.files.columnar import Columnar, columnar_bytes
from auditor.files.grids import set_cell, workbook_bytes
from auditor.files.limits import XLSX_CHARACTERS, XLSX_ROWS
from auditor.files.records import Container, Record

FLAT_SUFFIXES = (".csv", ".tsv", ".xlsx")
JSON_SUFFIXES = (".json", ".jsonl")
COLUMNAR_SUFFIXES = (".parquet", ".arrow")
NARROWEST, WIDEST = 12, 60  # an xlsx column, in characters
JSON = msgspec.json.Encoder(enc_hook=lambda value: value.tolist() if hasattr(value, "tolist") else str(value))


def converted(containers: Sequence[Container], suffix: str, whole_numbers: Sequence[str] = ()) -> bytes:
    """All the containers' records as one file. The columns `whole_numbers` become numbers, where CSV had text."""
    columnar = [each for each in containers if isinstance(each, Columnar)]
    if suffix in COLUMNAR_SUFFIXES and len(columnar) == len(containers):
        tables = [each.table() for each in columnar]
        return columnar_bytes(pa.concat_tables(tables, promote_options="permissive"), suffix)
    records = [record for container in containers for _, record in container.records()]
    rows = [record for record in records if isinstance(record, dict)]
    for record in rows:
        record |= {name: int(record[name]) for name in whole_numbers if str(record.get(name)).isdecimal()}
    if suffix in JSON_SUFFIXES:
        return _json(records, suffix)
    if len(rows) < len(records):
        raise AuditorError(f"Some lines of the dataset are no records, so {suffix} cannot hold them. Use .jsonl.")
    table = pd.DataFrame(records, dtype=object)
    return file_bytes(table[[name for name in table.columns if name.strip()]], suffix)


def file_bytes(table: pd.DataFrame, suffix: str) -> bytes:
    """The table as a file with this suffix, or as CSV. In a spreadsheet, a list or an object is written as JSON.

    For xlsx, the table's `attrs` may name the columns that are `hidden`, and the `choices` that a column offers.
    """
    if suffix in JSON_SUFFIXES:
        return _json(table.to_dict("records"), suffix)
    if suffix in COLUMNAR_SUFFIXES:
        return columnar_bytes(pa.table({name: _column(cells) for name, cells in table.items()}), suffix)
    flat = table.apply(lambda cells: _flat(cells) if cells.dtype == object else cells)
    if suffix == ".xlsx":
        rows = flat.astype(object).where(flat.notna(), None).to_numpy().tolist()
        return _workbook([list(flat.columns), *rows], table.attrs)
    return flat.to_csv(index=False, sep="\t" if suffix == ".tsv" else ",", lineterminator="\r\n").encode()


def _json(records: list[Record], suffix: str) -> bytes:
    return JSON.encode(records) if suffix == ".json" else JSON.encode_lines(records)


def _flat(cells: pd.Series) -> pd.Series:
    values = [JSON.encode(cell).decode() if isinstance(cell, list | dict) else cell for cell in cells]
    return pd.Series(values, cells.index, dtype=object)


def _column(cells: pd.Series) -> pa.Array:
    """Cells of mixed kinds become text."""
    try:
        return pa.array(cells)
    except (pa.ArrowException, OverflowError):
        return pa.array(_flat(cells).astype("str"))


def _workbook(rows: list[list[Any]], layout: Mapping[Hashable, Any]) -> bytes:
    import openpyxl
    from openpyxl.styles import Alignment
    from openpyxl.worksheet.datavalidation import DataValidation

    if len(rows) > XLSX_ROWS or any(len(str(value)) > XLSX_CHARACTERS for row in rows for value in row):
        raise AuditorError(
            f"xlsx holds at most {XLSX_ROWS:,} rows, and {XLSX_CHARACTERS:,} characters a cell. Use another suffix."
        )
    book = openpyxl.Workbook()
    sheet, wrapped = book.active, Alignment(wrap_text=True)
    sheet.freeze_panes = "A2"
    for column, values in enumerate(zip(*rows, strict=True), start=1):
        letter, width = sheet.cell(1, column).column_letter, 2 + max(len(str(value)) for value in values)
        sheet.column_dimensions[letter].width = min(max(width, NARROWEST), WIDEST)
        sheet.column_dimensions[letter].hidden = values[0] in layout.get("hidden", ())
        if choices := layout.get("choices", {}).get(values[0]):  # other entries are allowed too
            cells = f"{letter}2:{letter}{max(2, len(rows))}"
            sheet.add_data_validation(
                DataValidation(type="list", formula1=f'"{",".join(choices)}"', allow_blank=True, sqref=cells)
            )
        for number, value in enumerate(values, start=1):
            set_cell(cell := sheet.cell(number, column), value)
            if width > WIDEST:
                cell.alignment = wrapped
    return workbook_bytes(book)
