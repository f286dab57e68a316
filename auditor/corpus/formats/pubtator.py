"""PubTator (BioRED, BC5CDR), and the three tables of ChemProt and DrugProt: lines that start with their document's id.

In both, offsets run through the title, one character and the abstract. A fact's item is its line's cells.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from auditor.corpus.formats.base import LEFT_EMPTY, ReadingRules, whole
from auditor.corpus.formats.documents import (
    DocumentRecord,
    by_concept,
    document_format,
    has_joined_ids,
    sentence_starts,
)
from auditor.corpus.formats.graphs import Link
from auditor.corpus.formats.spans import Text
from auditor.errors import AuditorError
from auditor.files.grids import LINE, Delimited
from auditor.files.records import Container, Record, RecordsByRow, encode_text
from auditor.files.sources import Source

TEXT_LINE = re.compile(r"([^|\t]+)\|([ta])\|(.*)", re.DOTALL)
FIRST_TITLE = re.compile(r"\s*[^|\s]+\|t\|")
QUOTED = re.compile(r'"((?:[^"]|"")*)"')  # as a spreadsheet saves a cell
NEEDED_QUOTES = re.compile(r'(?=.+[",].)' + QUOTED.pattern)  # others may be a title's own
UNGROUPED = ["CPR:0", "N "]  # ChemProt's columns for a relation that is in none of its groups
GIVEN_NO_GROUP = "Relations whose label the input lacks, and which were given the group `CPR:0`"


class Lines:
    """A file's lines, as documents. What is rewritten is the lines of their relations."""

    suffix = ".txt"

    def __init__(self, text: str, encoding: str) -> None:
        self.lines, self.encoding = LINE.findall(text), encoding
        self.documents: dict[int, Record] = {}  # by the row on which each starts
        self.relation_rows: dict[int, list[int]] = defaultdict(list)
        self.last_rows: dict[int, int] = {}  # where a document that has no relations gets them
        self._latest: dict[str, int] = {}

    def records(self) -> Iterator[tuple[int, Any]]:
        return iter(self.documents.items())

    def rewritten(self, changes: RecordsByRow) -> bytes:
        end = next((line[len(line.rstrip("\r\n")) :] for line in self.lines[:1]), "") or "\n"
        is_open = bool(self.lines) and not self.lines[-1].endswith(("\r", "\n"))
        rows = {0: [], **{row: [line] for row, line in enumerate(self.lines, start=1)}}
        if is_open:
            rows[len(self.lines)] = [self.lines[-1] + end]
        further = []
        for number, [record] in changes.items():
            own = self.relation_rows[number]
            as_they_were = {tuple(_cells(self.lines[row - 1])): rows[row][0] for row in own}
            lines = [as_they_were.get(tuple(cells)) or "\t".join(cells) + end for cells in record["relations"]]
            for at, row in enumerate(own):
                rows[row] = lines[at : at + 1]
            further.append((own[-1] if own else self.last_rows.get(number, len(self.lines)), lines[len(own) :]))
        for row, lines in further:
            rows[row] += lines
        text = "".join(line for lines in rows.values() for line in lines)
        return encode_text(text.removesuffix(end) if is_open else text, self.encoding)

    def start(self, row: int, id: str, title: str, abstract: str, **more: Any) -> None:
        self._latest[id] = row
        self.documents[row] = {"id": id, "title": title, "abstract": abstract, "relations": [], **more}

    def document_of(self, id: str, place: str) -> int:
        if id not in self._latest:
            raise AuditorError(f"{place}: the line is about the document {id[:40]!r}, whose title is missing.")
        return self._latest[id]

    def add_relation(self, number: int, row: int, cells: list[str]) -> None:
        self.documents[number]["relations"].append(cells)
        self.relation_rows[number].append(row)


def _cells(line: str) -> list[str]:
    return line.rstrip("\t\r\n").split("\t")


def _rows(text: str) -> Iterator[tuple[int, list[str]]]:
    for row, line in enumerate(LINE.findall(text), start=1):
        if line.strip():
            cells = _cells(line)
            quoted = QUOTED if line.startswith('"') else NEEDED_QUOTES
            yield row, [found[1].replace('""', '"') if (found := quoted.fullmatch(each)) else each for each in cells]


def pubtator_lines(container: Container) -> Container | None:
    if not isinstance(container, Delimited) or not FIRST_TITLE.match(container.text):
        return None
    file, id = Lines(container.text, container.encoding), ""
    for row, line in enumerate(file.lines, start=1):
        if not line.strip():
            continue
        place, cells, found = f"{container.source}, row {row}", _cells(line), TEXT_LINE.match(line.rstrip("\r\n"))
        is_mention = len(cells) > 4 and cells[1].strip().isdecimal()
        if not (found or is_mention or (len(cells) > 3 and not cells[1].strip().isdecimal())):
            raise AuditorError(
                f"{place}: a line of the document {id!r} is no title, abstract, mention or relation. A mention has "
                "six cells and a relation four, with tabs between them, and an abstract is one line."
            )
        id = (found[1] if found else cells[0]).strip()
        if found and found[2] == "t":
            file.start(row, id, found[3], "", pubtator=[])
        number = file.document_of(id, place)
        file.last_rows[number] = row
        if found and found[2] == "a":
            file.documents[number]["abstract"] = found[3]
        elif is_mention and not found:
            file.documents[number]["pubtator"].append(cells)
        elif not found:
            file.add_relation(number, row, cells)
    return file


def chemprot_lines(tables: list[tuple[Source, str, str]]) -> Lines:
    """From the text and encoding of the relations, the abstracts and the entities."""
    (source, relations, encoding), abstracts, entities = tables
    file = Lines(relations, encoding)
    file.suffix = ".tsv"
    groups: dict[str, list[str]] = {}

    def checked(source: Source, text: str, widths: tuple[int, ...], holds: str) -> Iterator[tuple[int, list[str]]]:
        for row, cells in _rows(text):
            if len(cells) not in widths:
                raise AuditorError(
                    f"{source}, row {row}: the line of the document {cells[0][:40]!r} should hold {holds}, "
                    "with tabs between them."
                )
            yield row, cells

    for row, cells in checked(*abstracts[:2], (2, 3), "its id, title and abstract"):
        file.start(row, cells[0].strip(), cells[1], "".join(cells[2:]), chemprot=[], groups=groups)
    for row, cells in checked(*entities[:2], (6,), "its id, and a mention's id, type, start, end and words"):
        file.documents[file.document_of(cells[0].strip(), f"{entities[0]}, row {row}")]["chemprot"].append(cells)
    for row, cells in checked(source, relations, (4, 6), "its id, a relation and two arguments"):
        file.add_relation(file.document_of(cells[0].strip(), f"{source}, row {row}"), row, cells)
        groups.setdefault(cells[-3].strip(), cells[1:-3])
    return file


def _text(record: Record, mentions: list[list[str]], reading: ReadingRules) -> tuple[Text, int]:
    """The title with the abstract, and where the abstract starts.

    Editors add and trim spaces at a line's end, which would shift the abstract. The mentions show what was meant.
    """

    def matches(title: str) -> int:
        text = f"{title} {record['abstract']}"
        return sum(text.startswith(name, whole(start, "a mention's start")) for start, _, name in mentions)

    title = max((record["title"], record["title"].rstrip(), record["title"] + " "), key=matches)
    return Text(f"{title} {record['abstract']}", reading), len(title) + 1


class Pubtator(DocumentRecord):
    """Relations join concepts, and have no direction."""

    directed = False

    def __init__(self, record: Record, reading: ReadingRules) -> None:
        super().__init__(record, reading)
        text, abstract_start = _text(record, [cells[1:4] for cells in record["pubtator"]], reading)
        self.links = [Link(cells[2].strip(), cells[3].strip(), cells[1], cells) for cells in record["relations"]]
        mentions = (
            text.span(start, end, type, more[0] if more else "", name)
            for _, start, end, name, type, *more in record["pubtator"]
        )
        self.text, self.mentions = text.text, by_concept(mentions, self.links, reading)
        self.sentence_starts = sentence_starts(self.text, [abstract_start], self.mentions)

    @classmethod
    def recognises(cls, record: Record) -> bool:
        return {"pubtator", "title", "abstract"} <= record.keys()

    @classmethod
    def conventions(cls, records: Iterator[Record], reading: ReadingRules) -> ReadingRules:
        lines = list(cls.all_stated(records))
        joined_ids = has_joined_ids(id for cells in lines for id in cells[2:4])
        return replace(reading, first_fact=next(iter(lines), None), joined_ids=joined_ids)

    def written(self, link: Link) -> list[str]:
        further = link.item[4:] if link.item else [""] * len((self.reading.first_fact or [])[4:])
        if further and not link.item:
            self.writing.notices[LEFT_EMPTY.format("novelty")] += 1
        return [self.record["id"], link.label, link.head, link.tail, *further]


class Chemprot(DocumentRecord):
    """Relations join mentions. ChemProt's label is the relation's own name, from which its CPR group follows."""

    joins_mentions = True

    def __init__(self, record: Record, reading: ReadingRules) -> None:
        super().__init__(record, reading)
        text, abstract_start = _text(record, [cells[3:6] for cells in record["chemprot"]], reading)
        self.text = text.text
        self.mentions = {
            id.strip(): [text.span(start, end, type, None, name)]
            for _, id, type, start, end, name in record["chemprot"]
        }
        self.sentence_starts = sentence_starts(self.text, [abstract_start], self.mentions)
        self.links = []
        for cells in record["relations"]:
            arguments = dict(each.strip().partition(":")[::2] for each in cells[-2:])
            self.links.append(Link(arguments["Arg1"], arguments["Arg2"], cells[-3], cells))

    @classmethod
    def recognises(cls, record: Record) -> bool:
        return {"chemprot", "title", "abstract"} <= record.keys()

    def may_relate(self, head: str, tail: str) -> bool:
        """A relation goes from a chemical to a gene."""
        return not self.mentions[head][0].type.startswith("GENE") and self.mentions[tail][0].type != "CHEMICAL"

    def written(self, link: Link) -> list[str]:
        unknown = UNGROUPED if len(self.reading.first_fact or ()) > 4 else []
        if unknown and link.label not in self.record["groups"]:
            self.writing.notices[GIVEN_NO_GROUP] += 1
        group = self.record["groups"].get(link.label, unknown)
        return [self.record["id"], *group, link.label, f"Arg1:{link.head}", f"Arg2:{link.tail}"]


PUBTATOR = document_format("pubtator", Pubtator, reopened=pubtator_lines)
CHEMPROT = document_format("chemprot", Chemprot, may_join_mentions=True)
