"""A split's files, opened: their records, and the examples that each record states."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

from auditor.corpus.examples import Correction
from auditor.corpus.formats import FORMATS, columns
from auditor.corpus.formats.base import MALFORMED, Format, Pair, ReadingRules
from auditor.corpus.formats.brat import Standoff
from auditor.corpus.formats.pubtator import chemprot_lines
from auditor.corpus.formats.spans import EMPTY
from auditor.corpus.formats.triple_keys import texts_in
from auditor.corpus.listing import ANNOTATIONS
from auditor.corpus.parts import Part, splits_named, text_of
from auditor.errors import AuditorError
from auditor.files.containers import open_container
from auditor.files.grids import Grid
from auditor.files.json_files import JsonArray, JsonGroups
from auditor.files.records import BadLine, Container, Record, WrongEncoding, decode_text
from auditor.files.sources import Source, open_archives
from auditor.files.tables import cell_text

GIVEN_ID = re.compile(r"[sd](\d{1,18})e\d+")  # ours, for an example that has none


class DatasetFile(NamedTuple):
    source: Source
    data: bytes
    container: Container | None

    def records(self) -> Iterator[tuple[int, Any]]:
        if self.container is None or (isinstance(self.container, Grid) and not self.container.header):
            return iter(())
        return self.container.records()


class Row(NamedTuple):
    file: DatasetFile
    number: int
    record: Any
    pairs: list[tuple[str, Pair]]  # by id
    sentences: int

    def corrections(self, by_id: Mapping[str, Correction | None]) -> dict[int, Correction | None]:
        """Those that are to this row's examples, by their places among its `pairs`."""
        return {at: by_id[id] for at, (id, _) in enumerate(self.pairs) if id in by_id}


@dataclass(frozen=True)
class OpenSplit:
    part: Part
    files: list[DatasetFile]
    format: Format
    reading: ReadingRules
    patched: Mapping[tuple[Source, int], Record] = field(default_factory=dict)  # by row, documents as a patch left them

    def read_with(self, **rules: Any) -> "OpenSplit":
        """The same files, with these of the `ReadingRules` changed."""
        return replace(self, reading=replace(self.reading, **rules))

    def records(self) -> Iterator[Record]:
        records = (record for file in self.files for _, record in self._records(file))
        return (record for record in records if isinstance(record, dict) and self._holds(record))

    def ids(self) -> set[str]:
        """What a new row's id must differ from. The files' other splits count too."""
        records = (record for file in self.files for _, record in self._records(file) if isinstance(record, dict))
        if fact_ids := self.format.documents and self.format.documents.fact_ids:
            return {cell_text(id) for each in records for id in fact_ids(each)}
        return {
            cell_text(each[key]) for each in records for key in columns.id_columns(tuple(each), self.reading.columns)
        }

    def rows_with(self, ids: Collection[str]) -> list[Row]:
        """The rows that have any of these examples.

        Reading every record is slow. So we first try the places that the ids' numbers point to, then the records with
        such a number or id, and make every record's pairs only if neither finds all the examples.
        """
        wanted = set(ids)
        numbers = {int(found[1]) for id in wanted if (found := GIVEN_ID.fullmatch(id))}

        def is_likely(record: Any, own: range) -> bool:
            keys = columns.id_columns(tuple(record), self.reading.columns) if isinstance(record, dict) else ()
            return not numbers.isdisjoint(own) or any(cell_text(record[key]) in wanted for key in keys)

        for candidates in (self._rows_at(numbers), self.rows(is_likely), self.rows()):
            rows = [row for row in candidates if any(id in wanted for id, _ in row.pairs)]
            if wanted <= {id for row in rows for id, _ in row.pairs}:
                break
        return rows

    def rows(self, is_wanted: Callable[[Any, range], bool] = lambda record, numbers: True) -> Iterator[Row]:
        """Sentences or documents are numbered through the files, the other splits in them included."""
        first = 0
        for file in self.files:
            for number, record in self._records(file):
                try:
                    count = self.format.sentences(record, self.reading) if self.format.sentences else 1
                except MALFORMED:
                    count = 1
                if is_wanted(record, range(first, first + count)) and self._holds(record):
                    yield self._row(file, number, record, first, count)
                first += count

    def _rows_at(self, numbers: set[int]) -> Iterator[Row]:
        """The sentences or documents with these numbers, where JSON arrays have one a record and no ids."""
        first = 0
        for file in self.files:
            if self.format.sentences or not isinstance(array := file.container, JsonArray):
                return
            for place in sorted(each for each in numbers if first <= each < first + len(array.items)):
                number = place - first + 1
                record = self.patched.get((file.source, number)) or array.record(number)
                if self._holds(record):
                    row = self._row(file, number, record, place, 1)
                    # A record's own id may be repeated anywhere, and then all its rows are needed.
                    if not any(pair.id for _, pair in row.pairs):
                        yield row
            first += len(array.items)

    def _row(self, file: DatasetFile, number: int, record: Any, first: int, count: int) -> Row:
        try:
            pairs = pairs_of(record, self.format, self.reading)
        except AuditorError as error:
            raise AuditorError(f"{file.source}, row {number}: {error}") from None
        letter = "d" if self.format.has_documents else "s"
        by_id = [(pair.id or f"{letter}{first + pair.sentence}e{pair.edge}", pair) for pair in pairs]
        return Row(file, number, record, by_id, count)

    def _records(self, file: DatasetFile) -> Iterator[tuple[int, Any]]:
        if not self.patched:
            return file.records()
        return ((number, self.patched.get((file.source, number), record)) for number, record in file.records())

    def _holds(self, record: Any) -> bool:
        """What is no record names no split, so each split reports it."""
        section = self.part.section
        return section is None or not isinstance(record, dict) or section_of(record, self.reading) == section


def pairs_of(record: Any, format: Format, reading: ReadingRules) -> list[Pair]:
    """A record that cannot be parsed is one unusable example."""
    if isinstance(record, BadLine):
        if format.has_documents:  # skipping it would hide many facts
            raise AuditorError(f"{record.problem}.")
        return [Pair("", EMPTY, EMPTY, None, unusable=record.problem)]
    try:
        return list(format.pairs(record, reading))
    except KeyError as error:
        reason = f"the record has no {error}"
    except MALFORMED as error:
        reason = f"the record is malformed: {error}"
    return [Pair("", EMPTY, EMPTY, None, unusable=reason)]


def section_of(record: Record, reading: ReadingRules) -> str:
    """The split that a record says it is in."""
    return cell_text(record.get(columns.headings(tuple(record), reading.columns).get("split", ""))).casefold()


def open_files(part: Part, formats: Sequence[Format], reading: ReadingRules) -> Iterator[DatasetFile]:
    with open_archives() as read:
        for source in part.sources:
            data = read(source)
            if part.is_in_tables:
                contents = [(source, data), *((each, read(each)) for each in part.companions)]
                tables = [(each, *_decoded(each, content, reading)) for each, content in contents]
                yield DatasetFile(source, data, chemprot_lines(tables))
                continue
            if source.suffix != ANNOTATIONS:
                yield open_file(source, data, formats, reading)
                continue
            text, _ = _decoded(beside := text_of(source), read(beside), reading)
            name = part.name_of(source).removesuffix(".gz")[: -len(ANNOTATIONS)]
            yield DatasetFile(source, data, Standoff(name, text, *_decoded(source, data, reading)))


def _decoded(source: Source, data: bytes, reading: ReadingRules) -> tuple[str, str]:
    return decode_text(source, data, _encoding(source, data, reading))


def _encoding(source: Source, data: bytes, reading: ReadingRules) -> str | None:
    """Older audits do not record that they took a file that is not Unicode for Windows-1252."""
    if reading.rules_of_0_3 and not reading.encoding:
        try:
            decode_text(source, data)
        except WrongEncoding:
            return "cp1252"
    return reading.encoding


def open_file(source: Source, data: bytes, formats: Sequence[Format], reading: ReadingRules) -> DatasetFile:
    def is_record(record: Record) -> bool:
        """A file's one object may instead hold lists of records, by split."""
        holds_texts = any(each is not record for each in texts_in(record, reading.columns))
        known = (format for format in formats if not (format.lists_triples and holds_texts))
        return columns.has_text(record) or any(holds(format.recognises, record, reading) for format in known)

    container = open_container(
        source,
        data,
        partial(columns.is_header, given=reading.columns),
        encoding=_encoding(source, data, reading),
        is_record=is_record,
    )
    if isinstance(container, JsonGroups) and all(splits_named(name) and " " not in name for name in container.groups):
        container.field = "split"
    if container is not None:
        container = next(filter(None, (format.reopened(container) for format in FORMATS.values())), container)
    return DatasetFile(source, data, container)


def holds(test: Callable[[Record, ReadingRules], bool], record: Any, reading: ReadingRules) -> bool:
    try:
        return isinstance(record, dict) and test(record, reading)
    except MALFORMED:
        return False
