"""Parquet and Arrow. Hugging Face stores a class as an integer, with the names in the schema's metadata."""

import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from auditor.errors import AuditorError
from auditor.files.records import Record, RecordsByRow, decode_json
from auditor.files.sources import Source

MAGIC = (b"PAR1", b"\xff\xff\xff\xff", b"ARROW1")
MAGIC_BYTES = max(map(len, MAGIC))
READ_BYTES = 2**16  # of each column at a time
HUGGING_FACE = b"huggingface"
HIDDEN = -1  # the class of an example whose label is withheld

# Where the classes are: a list of names, or the same by field. Lists in the data are looked through.
Classes = list[str] | dict[str, "Classes"]


class Columnar:
    """Given a path as its `content`, it holds only a part of the file in memory at a time."""

    def __init__(self, source: Source, content: bytes | Path) -> None:
        self.source, self.content = source, content
        try:
            with self._stream() as stream:
                self.size, self.start = stream.size(), stream.read(MAGIC_BYTES)
            self.suffix = ".parquet" if self.start.startswith(b"PAR1") else ".arrow"
            self.schema = self._open().schema_arrow if self.suffix == ".parquet" else self._open().schema
        except (pa.ArrowException, OSError) as error:
            raise self._damaged(error) from None
        self.added: list[str] = []  # columns of numbers that `rewritten` puts after the file's own
        self.about = decode_json((self.schema.metadata or {}).get(HUGGING_FACE, b"{}"), source, Record)

    def _stream(self) -> pa.NativeFile:
        return pa.BufferReader(self.content) if isinstance(self.content, bytes) else pa.OSFile(str(self.content))

    def _open(self) -> Any:
        if self.suffix == ".parquet":
            return pq.ParquetFile(self._stream(), pre_buffer=False, buffer_size=READ_BYTES)
        if self.start == b"ARROW1":
            file = pa.ipc.open_file(self._stream())
            return pa.RecordBatchReader.from_batches(file.schema, map(file.get_batch, range(file.num_record_batches)))
        return pa.ipc.open_stream(self._stream())

    def _damaged(self, error: Exception) -> AuditorError:
        return AuditorError(f"{self.source} is damaged or cut short: {error}")

    @property
    def features(self) -> Record:
        return self.about.get("info", {}).get("features") or {}

    @cached_property
    def classes(self) -> Classes:
        return _classes(self.features)

    def batches(self) -> Iterator[pa.RecordBatch]:
        try:
            file = self._open()
            if self.suffix == ".parquet":
                groups = map(file.metadata.row_group, range(file.num_row_groups))
                self.source.check_size(sum(group.total_byte_size for group in groups), self.size)
                file = file.iter_batches(batch_size=5_000)
            for batch in file:
                yield from (batch.slice(start, 5_000) for start in range(0, len(batch), 5_000))
        except (pa.ArrowException, OSError) as error:
            raise self._damaged(error) from None

    def table(self) -> pa.Table:
        return pa.Table.from_batches(self.batches(), self.schema)

    def records(self) -> Iterator[tuple[int, Any]]:
        rows = (row for batch in self.batches() for row in batch.to_pylist())
        return enumerate((_converted(row, self.classes, _name) for row in rows) if self.classes else rows, start=1)

    def add_column(self, name: str) -> None:
        if name not in self.schema.names:
            self.added.append(name)
            if self.features:
                self.features[name] = {"dtype": "float64", "_type": "Value"}

    def add_classes(self, records: Iterable[Record]) -> None:
        """Numbers the names that are new. Shards that are given the same records stay alike."""
        for record in records if self.classes else ():
            _converted(record, self.classes, _number)

    def rewritten(self, changes: RecordsByRow) -> bytes:
        new = [_converted(record, self.classes, _number) for records in changes.values() for record in records]
        table = self.table()
        for name in self.added:
            table = table.append_column(name, pa.nulls(len(table), pa.float64()))
        try:
            combined = pa.concat_tables([table, pa.Table.from_pylist(new, table.schema)])
        except pa.ArrowException as error:
            raise AuditorError(
                f"A corrected label does not fit the file's label column: {error}. Use --patch."
            ) from None
        places = iter(range(len(table), len(combined)))
        moved = {number: [next(places) for _ in records] for number, records in changes.items()}
        order = [place for row in range(len(table)) for place in moved.get(row + 1, [row])]
        about = {HUGGING_FACE: json.dumps(self.about)} if self.about else {}
        metadata = (self.schema.metadata or {}) | about
        return columnar_bytes(combined.take(pa.array(order, pa.int64())).replace_schema_metadata(metadata), self.suffix)


def on_disk(source: Source) -> Columnar | None:
    """None unless the source is a loose, uncompressed Parquet or Arrow file."""
    with suppress(OSError):  # `Source.read` names the cause
        if source.member is None and source.path.is_file():
            with source.path.open("rb") as file:
                start = file.read(MAGIC_BYTES)
            if start.startswith(MAGIC):
                container = Columnar(source, source.path)
                source.check_size(container.size, container.size)
                return container
    return None


def columnar_bytes(table: pa.Table, suffix: str) -> bytes:
    output = pa.BufferOutputStream()
    with (pq.ParquetWriter if suffix == ".parquet" else pa.ipc.new_stream)(output, table.schema) as writer:
        writer.write_table(table)
    return output.getvalue().to_pybytes()


def _classes(feature: Any) -> Classes:
    """The lists of names are the metadata's own, so a name that is added to one is written with it."""
    if isinstance(feature, list):
        return _classes(feature[0]) if feature else {}
    if not isinstance(feature, dict):
        return {}
    if isinstance(kind := feature.get("_type"), str):
        return feature.get("names") or {} if kind == "ClassLabel" else _classes(feature.get("feature"))
    return {name: found for name, inner in feature.items() if (found := _classes(inner))}


def _converted(value: Any, classes: Classes, convert: Callable[[Any, list[str]], Any]) -> Any:
    if isinstance(value, list):
        return [_converted(item, classes, convert) for item in value]
    if isinstance(classes, list):
        return convert(value, classes)
    if not isinstance(value, dict):
        return value
    return value | {name: _converted(value[name], inner, convert) for name, inner in classes.items() if name in value}


def _name(number: Any, names: list[str]) -> Any:
    if not isinstance(number, int):
        return number  # the metadata outlived a conversion of the column
    return names[number] if 0 <= number < len(names) else None


def _number(name: Any, names: list[str]) -> int:
    if name is None:
        return HIDDEN
    spellings = [each.casefold() for each in names]
    if name in names or str(name).casefold() in spellings:
        return names.index(name) if name in names else spellings.index(str(name).casefold())
    if str(name).isdecimal() and int(name) < len(names):
        return int(name)
    names.append(name)
    return len(names) - 1
