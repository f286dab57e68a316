"""A split's files, opened: their records, and the examples that each record states."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

from auditor.corpus.formats import columns
from auditor.corpus.formats.base import Format, Pair, Reading
from auditor.corpus.formats.brat import Standoff
from auditor.corpus.formats.dialogre import Dialogues, is_dialogue
from auditor.corpus.formats.spans import EMPTY
from auditor.corpus.parts import Part, splits_named, text_of
from auditor.errors import AuditorError
from auditor.files.containers import open_container
from auditor.files.grids import Grid
from auditor.files.json_files import JsonArray, JsonGroups
from auditor.files.records import Container, Record, decode_text
from auditor.files.sources import ANNOTATIONS, Source, reader
from auditor.files.tables import cell_text

MALFORMED = (KeyError, TypeError, ValueError, IndexError, AttributeError, OverflowError)
PROBED_RECORDS = 500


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


@dataclass(frozen=True)
class OpenSplit:
    part: Part
    files: list[DatasetFile]
    format: Format
    reading: Reading

    def records(self) -> Iterator[Record]:
        records = (record for file in self.files for _, record in file.records())
        return (record for record in records if isinstance(record, dict) and self._holds(record))

    def ids(self) -> set[str]:
        """What a new row's id must differ from. The files' other splits count too."""
        records = (record for file in self.files for _, record in file.records() if isinstance(record, dict))
        return {
            cell_text(each[key]) for each in records for key in columns.id_columns(tuple(each), self.reading.columns)
        }

    def rows(self) -> Iterator[Row]:
        """Sentences are numbered through the files, the other splits in them included."""
        first = 0
        for file in self.files:
            for number, record in file.records():
                try:
                    count = self.format.sentences(record)
                except MALFORMED:
                    count = 1
                if self._holds(record):
                    try:
                        pairs = pairs_of(record, self.format, self.reading)
                    except AuditorError as error:
                        raise AuditorError(f"{file.source}, row {number}: {error}") from None
                    by_id = [(pair.id or f"s{first + pair.sentence}e{pair.edge}", pair) for pair in pairs]
                    yield Row(file, number, record, by_id, count)
                first += count

    def _holds(self, record: Any) -> bool:
        return self.part.section is None or section_of(record, self.reading) == self.part.section


def pairs_of(record: Any, format: Format, reading: Reading) -> list[Pair]:
    """A record that cannot be parsed is one unusable example."""
    try:
        return list(format.pairs(record, reading))
    except KeyError as error:
        reason = f"the record has no {error}"
    except MALFORMED as error:
        reason = f"the record is malformed: {error}"
    return [Pair("", EMPTY, EMPTY, None, unusable=reason)]


def section_of(record: Any, reading: Reading) -> str:
    """The split that a record says it is in."""
    if not isinstance(record, dict):
        return ""
    return cell_text(record.get(columns.headings(tuple(record), reading.columns).get("split", ""))).casefold()


def holds(test: Callable[[Record, Reading], bool], record: Any, reading: Reading) -> bool:
    try:
        return isinstance(record, dict) and test(record, reading)
    except MALFORMED:
        return False


def recognise(file: DatasetFile, formats: Sequence[Format], reading: Reading) -> Format | None:
    for _, record in islice(file.records(), PROBED_RECORDS):
        for format in formats:
            if holds(format.recognises, record, reading):
                return format
    return None


def open_files(part: Part, formats: Sequence[Format], reading: Reading) -> Iterator[DatasetFile]:
    with reader() as read:
        for source in part.sources:
            data = read(source)
            if source.suffix != ANNOTATIONS:
                yield open_file(source, data, formats, reading)
                continue
            encoding = reading.encoding or "utf-8"  # as brat's specification says
            text, _ = decode_text(beside := text_of(source), read(beside), encoding)
            name = part.name_of(source).removesuffix(".gz")[: -len(ANNOTATIONS)]
            yield DatasetFile(source, data, Standoff(name, text, *decode_text(source, data, encoding)))


def open_file(source: Source, data: bytes, formats: Sequence[Format], reading: Reading) -> DatasetFile:
    container = open_container(
        source,
        data,
        partial(columns.is_header, given=reading.columns),
        encoding=reading.encoding,
        is_record=lambda record: any(holds(format.recognises, record, reading) for format in formats),
        name_columns=columns.name_columns,
    )
    if isinstance(container, JsonGroups) and all(splits_named(name) and " " not in name for name in container.groups):
        container.field = "split"
    if isinstance(container, JsonArray) and any(is_dialogue(first) for _, first in islice(container.records(), 1)):
        container = Dialogues(source, container.items)
    return DatasetFile(source, data, container)
