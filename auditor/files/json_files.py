"""JSON as an array, as lines, and as an object of arrays."""

import json
import re
from collections.abc import Iterator
from typing import Any

import msgspec

from auditor.errors import AuditorError
from auditor.files.records import BadLine, Record, RecordsByRow, WrongEncoding, decode_json, literal
from auditor.files.sources import Source


def _written_like(record: Any, old: bytes) -> bytes:
    """With the spacing, indentation, line ends and escapes of the record that it replaces."""
    escaped = old.isascii() and b"\\u" in old
    if lines := re.match(rb"[\[{](\r?\n)([ \t]*)", old):
        margin = old[old.rindex(b"\n") + 1 : -1]
        text = json.dumps(record, ensure_ascii=escaped, indent=lines[2].removeprefix(margin).decode())
        return text.encode().replace(b"\n", lines[1] + margin)
    spaced = re.match(rb'\{"[^"]*": |\[[^,]*, ', old)
    return json.dumps(record, ensure_ascii=escaped, separators=(", ", ": ") if spaced else (",", ":")).encode()


def _array_like(old: bytes, old_items: list[msgspec.Raw], items: list[Any]) -> bytes:
    """The encoded `items` as an array, with the spacing that the `old` one has around and between its own."""
    if not (old_items and items):
        return b"[" + b",".join(items) + b"]"
    first, last = bytes(old_items[0]), bytes(old_items[-1])
    opening, closing = old[: old.index(first)], old[old.rindex(last) + len(last) :]
    comma = re.compile(rb"\s*,\s*").match(old, len(opening) + len(first))
    return opening + (comma[0] if comma else b"," + opening.partition(b"[")[2]).join(items) + closing


class JsonArray:
    suffix = ".json"

    def __init__(self, source: Source, data: bytes) -> None:
        self.source, self.data, self.items = source, data, decode_json(data, source, list[msgspec.Raw])

    def records(self) -> Iterator[tuple[int, Any]]:
        return ((number, self.record(number)) for number in range(1, len(self.items) + 1))

    def record(self, number: int) -> Any:
        return decode_json(self.items[number - 1], self.source)

    def rewritten(self, changes: RecordsByRow) -> bytes:
        items: list[Any] = []
        for number, item in enumerate(self.items, start=1):
            items += [_written_like(each, bytes(item)) for each in changes[number]] if number in changes else [item]
        return _array_like(self.data, self.items, items)


class JsonLines:
    suffix = ".jsonl"

    def __init__(self, source: Source, lines: list[bytes]) -> None:
        self.name, self.lines = str(source), lines

    def decode(self, line: bytes, place: str) -> Any:
        try:
            return decode_json(line, place)
        except WrongEncoding:
            raise
        except AuditorError:
            return BadLine(line.decode(errors="replace").strip())

    def encode(self, record: Record, old: bytes) -> bytes:
        return _written_like(record, old.strip())

    def records(self) -> Iterator[tuple[int, Any]]:
        for number, line in enumerate(self.lines, start=1):
            if not line.isspace():
                yield number, self.decode(line, f"{self.name}, row {number}")

    def rewritten(self, changes: RecordsByRow) -> bytes:
        lines = list(self.lines)
        for number, records in changes.items():
            old = lines[number - 1]
            end = b"\r\n" if old.endswith(b"\r\n") else b"\n"
            lines[number - 1] = b"".join(self.encode(record, old) + end for record in records)
        return b"".join(lines)


class PythonLines(JsonLines):
    """Lines as Python prints dictionaries. OpenNRE reads these too, so datasets are published so."""

    suffix = ".txt"

    def decode(self, line: bytes, place: str) -> Any:
        text = line.decode().strip()
        return record if isinstance(record := literal(text), dict) else BadLine(text)

    def encode(self, record: Record, old: bytes) -> bytes:
        return repr(record).encode()


class JsonGroups:
    """`{name: [record, ...]}`. A record gets its group's name as `field`, and moves to the group that it names."""

    suffix = ".json"

    def __init__(self, source: Source, data: bytes) -> None:
        self.source, self.data, self.field = source, data, "relation"
        self.members = decode_json(data, source, dict[str, msgspec.Raw])
        self.groups = {
            name: decode_json(value, source, list[msgspec.Raw])
            for name, value in self.members.items()
            if re.match(rb"\[\s*[{\]]", memoryview(value))
        }

    def _rows(self) -> Iterator[tuple[int, tuple[str, msgspec.Raw]]]:
        return enumerate(((name, item) for name, items in self.groups.items() for item in items), start=1)

    def records(self) -> Iterator[tuple[int, Any]]:
        for number, (name, item) in self._rows():
            yield number, {self.field: name, **decode_json(item, self.source, Record)}

    def rewritten(self, changes: RecordsByRow) -> bytes:
        groups: dict[str, list[Any]] = {name: [] for name in self.groups}
        for number, (name, item) in self._rows():
            if number not in changes:
                groups[name].append(item)
                continue
            own = decode_json(item, self.source).get(self.field)
            for record in changes[number]:
                group = record[self.field] if own in (None, name) else name
                kept = {key: value for key, value in record.items() if own is not None or key != self.field}
                groups.setdefault(group, []).append(_written_like(kept, bytes(item)))
        members = dict(self.members)
        for name, items in groups.items():
            members[name] = msgspec.Raw(_array_like(bytes(members.get(name, b"")), self.groups.get(name, []), items))
            if not items and self.groups[name]:
                del members[name]
        if members.keys() != self.members.keys():
            return msgspec.json.encode(members)
        pieces: list[Any] = []
        position = 0
        for name, old in self.members.items():
            start = self.data.index(bytes(old), position)
            pieces += [self.data[position:start], members[name]]
            position = start + len(old)
        return b"".join([*pieces, self.data[position:]])
