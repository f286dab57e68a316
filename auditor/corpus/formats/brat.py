"""brat's standoff format: a document is a `.txt` file, and an `.ann` file with a line for each annotation."""

import re
from collections.abc import Iterator, Sequence
from itertools import count, pairwise
from typing import Any

from auditor.corpus.examples import Correction
from auditor.corpus.formats.base import NEGATED, UNLISTED, ReadingRules, negates
from auditor.corpus.formats.graphs import Link, LongText, graph_format, unused_number
from auditor.corpus.formats.spans import Text
from auditor.errors import some
from auditor.files.records import Record, RecordsByRow, encode_text

ENTITY = re.compile(r"^(T\S*)\s+(\S+) (\d+ (?:\d+;\d+ )*\d+)[ \t]*(.*)", re.MULTILINE)
EVENT = re.compile(r"^(E\S*)\s+\S+:(T\S*)", re.MULTILINE)
RELATION = re.compile(r"(R\S*)\s+(\S+) +([^\s:]+):(\S+) +([^\s:]+):(\S+)")
ATTRIBUTE = re.compile(r"^[AM]\S*[ \t]+(\S+) +(R\S*)[ \t]*(\S*)", re.MULTILINE)  # of a relation: name, id, value
EQUIVALENCE = "*"
LOST_ATTRIBUTES = "Attributes that were removed, since their relation got another label"


class Standoff:
    """A document's two files, as a container of one record. What is rewritten is the annotations."""

    suffix = ".ann"

    def __init__(self, name: str, text: str, annotations: str, encoding: str) -> None:
        self.record, self.encoding = {"document": name, "text": text, "standoff": annotations}, encoding

    def records(self) -> Iterator[tuple[int, Any]]:
        yield 1, dict(self.record)

    def rewritten(self, changes: RecordsByRow) -> bytes:
        return encode_text(changes.get(1, [self.record])[0]["standoff"], self.encoding)


class Brat(LongText):
    """A link's item is its line. A span in pieces covers them all, and an event is its trigger.

    A relation that is marked as negated says that its pair has none, unless another relation joins them.
    """

    def __init__(self, record: Record, reading: ReadingRules) -> None:
        super().__init__(record, reading)
        text = Text(record["text"], reading)
        self.text, self.lines = text.text, re.findall(r"[^\r\n]+", record["standoff"])
        annotations = "\n".join(self.lines)
        self.mentions = {}
        for id, type, places, name in ENTITY.findall(annotations):
            edges = [int(each) for each in re.split("[ ;]", places)]
            self.mentions[id] = [text.span(min(edges[::2]), max(edges[1::2]), type, None, None if edges[2:] else name)]
        self.triggers = dict(EVENT.findall(annotations))
        self.links = []
        for line in self.lines:
            if line.startswith(EQUIVALENCE):
                _, label, *members = line.split()
                for pair in pairwise(members):
                    self.links.append(Link(*pair, label, line, id=self.unlisted(*pair, 0).id + "*", both_ways=True))
            elif line.startswith("R"):
                self.links.append(self._relation(line))
        negated = {id for name, id, value in ATTRIBUTE.findall(annotations) if negates(name, value)}
        if negated and not reading.rules_of_0_3:
            self._negate(negated)

    def _negate(self, ids: set[str]) -> None:
        spoken_for = {link[:2] for link in self.links if link.item.split()[0] not in ids}
        for at, link in enumerate(self.links):
            if link.item.split()[0] in ids:
                self.links[at] = link._replace(label=UNLISTED, unusable=NEGATED if link[:2] in spoken_for else "")
                spoken_for.add(link[:2])

    def _relation(self, line: str) -> Link:
        id = f"{self.record['document']}:{line.split()[0]}"
        if not (found := RELATION.match(line)):
            return Link(None, None, None, line, id=id, unusable="the relation's line is malformed")
        ends = (found[6], found[4]) if _second_first(found) else (found[4], found[6])
        return Link(*ends, found[2], line, id=id)

    @classmethod
    def recognises(cls, record: Record) -> bool:
        return "standoff" in record

    @classmethod
    def labelled(cls, record: Record) -> bool:
        return bool(re.search(r"(^|[\r\n])[R*]", record["standoff"]))

    def placed(self, link: Link) -> Any:
        if self.triggers:
            link = Link(self.triggers.get(link.head, link.head), self.triggers.get(link.tail, link.tail))
        return super().placed(link)

    def unlisted(self, head: Any, tail: Any, sentence: int) -> Link:
        return Link(head, tail, id=f"{self.record['document']}:{head}-{tail}")

    def wanted(self, link: Link, correction: Correction | None) -> list[Link]:
        """A negated relation stays unless another is named, since it already says that none holds."""
        return super().wanted(link, correction) or ([link] if link.label == UNLISTED else [])

    def stored(self, links: list[Link]) -> list[Record]:
        numbers = count(unused_number(line.split()[0] for line in self.lines if line.startswith("R")))
        instead: dict[str | None, list[str]] = {link.item: [] for link in self.links} | {None: []}
        kept = {id(link) for link in links}
        touched = {link.item for link in self.links if id(link) not in kept}
        for link in links:
            if link.changed:
                found = RELATION.match(link.item or "")
                name = found[1] if found else f"R{next(numbers)}"
                roles = ("Arg1", "Arg2") if not found or _second_first(found) else (found[3], found[5])
                label = "_".join(link.label.split())
                instead[link.item].append(f"{name}\t{label} {roles[0]}:{link.head} {roles[1]}:{link.tail}")
            elif link.item in touched:  # the rest of an equivalence
                instead[link.item].append(f"{EQUIVALENCE}\t{link.label} {link.head} {link.tail}")
        gone = {line.split()[0] for line in touched if not instead[line]}
        lines = [new for line in self.lines for new in (instead[line] if line in touched else [line])] + instead[None]
        # Notes and attributes go with the relation that they are about.
        lines = [line for line in lines if line[0] not in "#AMN" or gone.isdisjoint(line.split()[2:3])]
        relabelled = {line.split()[0] for line in touched}
        stale = {line for line in lines if (found := ATTRIBUTE.match(line)) and found[2] in relabelled}
        self.writing.notices.update([LOST_ATTRIBUTES] * len(stale))
        lines = [line for line in lines if line not in stale]
        end = "\r\n" if "\r\n" in self.record["standoff"] else "\n"
        return [self.record | {"standoff": "".join(line + end for line in lines)}]


def _second_first(relation: re.Match[str]) -> bool:
    return relation[3].endswith("2") and relation[5].endswith("1")


def remarks(records: Sequence[Record], reading: ReadingRules) -> Iterator[str]:
    attributes = [each for record in records for each in ATTRIBUTE.findall(record["standoff"])]
    if any(negates(name, value) for name, _, value in attributes):
        yield "a relation that is marked as negated is read as no relation."
    if others := sorted({name for name, _, value in attributes if not negates(name, value)}):
        yield f"these attributes of relations are not read, and reviewers do not see them: {some(others)}."


FORMAT = graph_format("brat", Brat, counts_texts=True, remarks=remarks)
