"""JSON as an array, as lines, and as an object of arrays."""

import re
from collections.abc import Iterator
from typing import Any

import msgspec

from auditor.errors import AuditorError
from auditor.files.records import Record, Replacements, decode_json, literal
from auditor.files.sources import Source


class JsonArray:
    suffix = ".json"

    def __init__(self, source: Source, items: list[msgspec.Raw]) -> None:
        self.source, self.items = source, items

    def records(self) -> Iterator[tuple[int, Any]]:
        for number, item in enumerate(self.items, start=1):
            yield number, decode_json(item, self.source)

    def rewritten(self, changes: Replacements) -> bytes:
        rows = (changes.get(number, [item]) for number, item in enumerate(self.items, start=1))
        return msgspec.json.encode([item for row in rows for item in row])


class JsonLines:
    suffix = ".jsonl"

    def __init__(self, source: Source, lines: list[bytes]) -> None:
        self.name, self.lines = str(source), lines

    def decode(self, line: bytes, place: str) -> Any:
        return decode_json(line, place)

    def encode(self, record: Record) -> bytes:
        return msgspec.json.encode(record)

    def records(self) -> Iterator[tuple[int, Any]]:
        for number, line in enumerate(self.lines, start=1):
            if not line.isspace():
                yield number, self.decode(line, f"{self.name}, row {number}")

    def rewritten(self, changes: Replacements) -> bytes:
        return b"".join(
            b"".join(self.encode(record) + b"\n" for record in changes[number]) if number in changes else line
            for number, line in enumerate(self.lines, start=1)
        )


class PythonLines(JsonLines):
    """Lines as Python prints dictionaries. OpenNRE reads these too, so datasets are published so."""

    suffix = ".txt"

    def decode(self, line: bytes, place: str) -> Any:
        if not isinstance(record := literal(line.decode().strip()), dict):
            raise AuditorError(f"{place} is neither JSON nor a dictionary as Python prints it.")
        return record

    def encode(self, record: Record) -> bytes:
        return repr(record).encode()


class JsonGroups:
    """`{name: [record, ...]}`. A record gets its group's name as `field`, and moves to the group that it names."""

    suffix = ".json"

    def __init__(self, source: Source, members: dict[str, msgspec.Raw]) -> None:
        self.source, self.members, self.field = source, members, "relation"
        self.groups = {
            name: decode_json(value, source, list[msgspec.Raw])
            for name, value in members.items()
            if re.match(rb"\[\s*[{\]]", memoryview(value))
        }

    def _rows(self) -> Iterator[tuple[int, tuple[str, msgspec.Raw]]]:
        return enumerate(((name, item) for name, items in self.groups.items() for item in items), start=1)

    def records(self) -> Iterator[tuple[int, Any]]:
        for number, (name, item) in self._rows():
            yield number, {self.field: name, **decode_json(item, self.source, Record)}

    def rewritten(self, changes: Replacements) -> bytes:
        groups: dict[str, list[Any]] = {name: [] for name in self.groups}
        for number, (name, item) in self._rows():
            if number not in changes:
                groups[name].append(item)
                continue
            own = decode_json(item, self.source).get(self.field)
            for record in changes[number]:
                group = record[self.field] if own in (None, name) else name
                kept = {key: value for key, value in record.items() if own is not None or key != self.field}
                groups.setdefault(group, []).append(kept)
        emptied = {name for name, items in groups.items() if not items and self.groups[name]}
        return msgspec.json.encode({name: v for name, v in (self.members | groups).items() if name not in emptied})
