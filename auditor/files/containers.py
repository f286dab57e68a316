"""Files as numbered records, and back again. Datasets, predictions and verdicts are all read through here."""

import codecs
import re
from collections.abc import Iterator
from typing import Any, Protocol

import msgspec
import pyarrow as pa
import pyarrow.parquet as pq

from auditor.errors import AuditorError
from auditor.files.grids import Delimited, Grid, IsHeader, Record, Workbook, decode_text
from auditor.files.sources import Source

SEMEVAL_START = re.compile(r"^[ \t]*\d+\t[^\t\n]*<e[12]>[^\t\n]*$", re.MULTILINE)
SEMEVAL_RECORD = re.compile(
    r'^[ \t]*(\d+)[ \t]+"?(.*?)"?[ \t]*\r?$(?:\s*^(?!\d+[ \t]|Comment)([^\r\n]*\S))?', re.MULTILINE
)


class Container(Protocol):
    def records(self) -> Iterator[tuple[int, Any]]:
        """Each record, with the row number by which a user would find it."""

    def rewritten(self, changes: dict[int, Any]) -> bytes:
        """The file, with the given rows replaced. In JSON files, None removes the row."""


def decode_json(data: bytes | memoryview | msgspec.Raw, place: object, shape: Any = Any) -> Any:
    try:
        return msgspec.json.decode(data, type=shape)
    except RecursionError:
        raise AuditorError(f"{place} is nested deeper than the limit of about 1,000 levels.") from None
    except msgspec.ValidationError as error:
        raise AuditorError(f"{place} does not have the expected shape: {error}.") from None
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise AuditorError(f"{place} is not valid JSON in UTF-8: {error}.") from None


class JsonArray:
    def __init__(self, source: Source, data: bytes) -> None:
        self.source = source
        self.items = decode_json(data, source, list[msgspec.Raw])

    def records(self) -> Iterator[tuple[int, Any]]:
        for number, item in enumerate(self.items, start=1):
            yield number, decode_json(item, self.source)

    def rewritten(self, changes: dict[int, Any]) -> bytes:
        items = (changes.get(number, item) for number, item in enumerate(self.items, start=1))
        return msgspec.json.encode([item for item in items if item is not None])


class JsonLines:
    def __init__(self, source: Source, data: bytes) -> None:
        self.source, self.data = source, data

    def records(self) -> Iterator[tuple[int, Any]]:
        for number, line in enumerate(self.data.splitlines(keepends=True), start=1):
            if line.strip():
                yield number, decode_json(line, f"{self.source}, row {number}")

    def rewritten(self, changes: dict[int, Any]) -> bytes:
        return b"".join(
            msgspec.json.encode(changes[number]) + b"\n" if number in changes else line
            for number, line in enumerate(self.data.splitlines(keepends=True), start=1)
            if changes.get(number, line) is not None
        )


class JsonGroups:
    """`{relation: [record, ...]}`, as in FewRel. Each record gets its group's name as `relation`."""

    def __init__(self, groups: dict[str, list[Record]]) -> None:
        self.groups = groups

    def records(self) -> Iterator[tuple[int, Any]]:
        rows = ({**row, "relation": name} for name, rows in self.groups.items() for row in rows)
        return enumerate(rows, start=1)

    def rewritten(self, changes: dict[int, Any]) -> bytes:
        groups: dict[str, list[Record]] = {}
        for number, record in self.records():
            row = dict(changes.get(number, record))
            groups.setdefault(row.pop("relation"), []).append(row)
        return msgspec.json.encode(groups)


class Columnar:
    """Parquet, or an Arrow stream as Hugging Face saves it."""

    def __init__(self, source: Source, data: bytes) -> None:
        self.source, self.data = source, data
        self.is_parquet = data.startswith(b"PAR1")

    def batches(self) -> Iterator[pa.RecordBatch]:
        try:
            if self.is_parquet:
                file = pq.ParquetFile(pa.BufferReader(self.data))
                groups = map(file.metadata.row_group, range(file.num_row_groups))
                self.source.check_size(sum(group.total_byte_size for group in groups), len(self.data))
                yield from file.iter_batches(batch_size=20_000)
            else:
                yield from pa.ipc.open_stream(self.data)
        except (pa.ArrowException, OSError) as error:
            raise AuditorError(f"{self.source} is damaged or cut short: {error}") from None

    def records(self) -> Iterator[tuple[int, Any]]:
        return enumerate((row for batch in self.batches() for row in batch.to_pylist()), start=1)

    def rewritten(self, changes: dict[int, Any]) -> bytes:
        rows = [changes.get(number, row) for number, row in self.records()]
        try:
            table = pa.Table.from_pylist([row for row in rows if row is not None], next(self.batches()).schema)
        except pa.ArrowException as error:
            raise AuditorError(
                f"A corrected label does not fit the file's label column: {error}. Use --patch."
            ) from None
        output = pa.BufferOutputStream()
        with (pq.ParquetWriter if self.is_parquet else pa.ipc.new_stream)(output, table.schema) as writer:
            writer.write_table(table)
        return output.getvalue().to_pybytes()


class TaggedText:
    """SemEval's blocks: a numbered sentence with tags, its label, a comment and an empty line."""

    def __init__(self, text: str) -> None:
        self.text = text

    def _blocks(self) -> Iterator[tuple[int, re.Match[str]]]:
        line, position = 1, 0
        for block in SEMEVAL_RECORD.finditer(self.text):
            line += self.text.count("\n", position, block.start())
            position = block.start()
            yield line, block

    def records(self) -> Iterator[tuple[int, Any]]:
        for line, block in self._blocks():
            yield line, {"id": block[1], "tagged": block[2], "relation": block[3]}

    def rewritten(self, changes: dict[int, Any]) -> bytes:
        pieces, position = [], 0
        for line, block in self._blocks():
            if record := changes.get(line):
                pieces += [self.text[position : block.start(2)], record["tagged"]]
                pieces += [self.text[block.end(2) : block.start(3)], record["relation"]]
                position = block.end(3)
        return "".join([*pieces, self.text[position:]]).encode()


def open_container(source: Source, data: bytes, is_header: IsHeader) -> Container | None:
    """Recognises the container by content. None if it is text or a workbook without the wanted header."""
    unmarked = data.removeprefix(codecs.BOM_UTF8)
    if not unmarked or unmarked.isspace():
        return None
    if data.startswith((b"PAR1", b"\xff\xff\xff\xff")):
        return Columnar(source, data)
    grid: Grid
    if data.startswith(b"PK\x03\x04"):
        grid = Workbook(source, data)
    elif container := _json_container(source, unmarked):
        return container
    else:
        text, encoding = decode_text(source, data)
        if SEMEVAL_START.search(text[:4096]):
            return TaggedText(text)
        grid = Delimited(source, text, encoding)
    return grid if grid.find_header(is_header) else None


def _json_container(source: Source, data: bytes) -> Container | None:
    if re.match(rb"\s*\[\s*[\[\]{]", data):
        return JsonArray(source, data)
    if not re.match(rb'\s*\{\s*"', data):
        return None
    if re.match(rb'\s*\{\s*"[^"]*"\s*:\s*\[\s*\{\s*"(tokens|h|t)"', data):
        return JsonGroups(decode_json(data, source, dict[str, list[Record]]))
    return JsonLines(source, data)
