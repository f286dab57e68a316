"""Formats that list entities, and relations between them: which examples a record has, and how it is corrected.

Each such format is a subclass of `Graph`, which says where a record's entities and relations are.
"""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import cached_property
from itertools import chain, count, pairwise, permutations
from typing import Any, ClassVar, NamedTuple

from auditor.corpus.examples import Correction, Entity
from auditor.corpus.formats.base import UNLISTED, Format, Pair, ReadingRules, Writing, rows_of, set_rows
from auditor.corpus.formats.names import nearest
from auditor.corpus.formats.spans import OUT_OF_RANGE
from auditor.corpus.passages import GAP, SENTENCE_END
from auditor.errors import AuditorError
from auditor.files import limits
from auditor.files.records import Record
from auditor.files.tables import cell_text

PARAGRAPH = 400  # characters; a longer one is split into sentences
LINE_END = re.compile(r"\n\s*(?=[^\sa-z])|\n\s*\n\s*")  # a line that goes on in lower case was only wrapped
NOWHERE = [OUT_OF_RANGE]
Neighbours = tuple[int, Collection[Any]]  # a sentence's number, and its entities


class Link(NamedTuple):
    """A relation between two entities, by their keys."""

    head: Any
    tail: Any
    label: Any = UNLISTED
    item: Any = None  # how the file states it, if it does. Of a `changed` link, what it replaces
    sentence: int = 0
    id: str = ""
    unusable: str = ""  # why it is no example. It stays in a release
    both_ways: bool = False
    changed: bool = False
    evidence: tuple[int, ...] = ()  # a document's sentences, by number

    @property
    def statement(self) -> tuple[Any, Any, str]:
        """What it says, in whatever case its label is spelled."""
        return self.head, self.tail, cell_text(self.label).casefold()


class Graph:
    """One record. A subclass sets `text`, `mentions` and `links`, and says how a link is written."""

    relations: ClassVar[str] = "relations"  # the record's field
    lists_negatives: ClassVar[bool | None] = None  # None: if the file has any

    text: str
    mentions: dict[Any, list[Entity]]  # by entity
    links: list[Link]
    directed = True
    writing: Writing  # while it is `corrected`

    def __init__(self, record: Record, reading: ReadingRules) -> None:
        self.record, self.reading = record, reading

    @classmethod
    def recognises(cls, record: Record) -> bool:
        raise NotImplementedError

    @classmethod
    def stated(cls, record: Record) -> list[Any]:
        """The relations as the file has them."""
        return rows_of(record.get(cls.relations))

    @classmethod
    def labelled(cls, record: Record) -> bool:
        return bool(cls.stated(record))

    def written(self, link: Link) -> Any:
        """A new or changed link as the file would state it. `link.item` is what it replaces."""
        raise NotImplementedError

    def items(self, links: Iterable[Link]) -> list[Any]:
        return [self.written(link) if link.changed else link.item for link in links]

    def stored(self, links: list[Link]) -> list[Record]:
        """What takes the record's place."""
        set_rows(self.record, self.relations, self.items(links))
        return [self.record]

    def placed(self, link: Link) -> tuple[str, Entity, Entity]:
        """The text of the link's example, with its head and its tail in that text."""
        return self.text, *nearest(self.mentions.get(link.head, NOWHERE), self.mentions.get(link.tail, NOWHERE))

    def neighbours(self) -> Iterable[Neighbours]:
        """The groups of entities of which every pair can be an example."""
        return [(0, self.mentions)]

    def unlisted(self, head: Any, tail: Any, sentence: int) -> Link:
        return Link(head, tail, sentence=sentence)

    def pairs_of_neighbours(self) -> Iterator[tuple[int, tuple[Any, Any]]]:
        for sentence, entities in self.neighbours():
            if len(entities) > limits.SENTENCE_ENTITIES:
                raise AuditorError(
                    f"a sentence has {len(entities):,} entities, over the limit of {limits.SENTENCE_ENTITIES:,} "
                    "where every pair is an example. Split it."
                )
            yield from ((sentence, pair) for pair in permutations(entities, 2))

    def examples(self) -> Iterable[Link]:
        """Listed links come first, so that they have the same ids with and without the other pairs."""
        if not self.reading.all_pairs:
            return self.links
        listed = {link[:2] for link in self.links}
        listed |= {(link.tail, link.head) for link in self.links if link.both_ways or not self.directed}
        others = (self.unlisted(*pair, sentence) for sentence, pair in self.pairs_of_neighbours() if pair not in listed)
        return chain(self.links, others)

    def pairs(self) -> Iterator[Pair]:
        edges: dict[int, Iterator[int]] = defaultdict(count)  # by sentence
        for link in self.examples():
            yield Pair(
                *self.placed(link), link.label, link.id, link.sentence, next(edges[link.sentence]), link.unusable
            )

    def corrected(self, corrections: Mapping[int, Correction | None], writing: Writing) -> list[Record]:
        """The records that take this one's place. `corrections` are by their examples' places among `pairs`.

        A relation that is replaced keeps its place in the list, and further ones go to the end, so that ids stay as
        they are. Nothing is added that the record already says.
        """
        self.writing = writing
        examples = (each for each in enumerate(self.examples()) if each[0] in corrections)
        asked = [(link, self.wanted(link, corrections[at])) for at, link in examples]
        kept = {id(link): link for link in self.links}
        going = {id(link) for link, wanted in asked if link not in wanted} & kept.keys()
        said = {each for link in self.links if id(link) not in going for each in self.says(link)}
        further = []
        for link, wanted in asked:
            new = []
            for each in wanted:
                if each.changed and said.isdisjoint(self.says(each)):
                    said |= self.says(each)
                    new.append(each)
            if id(link) in going and new:
                kept[id(link)] = new.pop(0)._replace(item=link.item)
            elif id(link) in going:
                del kept[id(link)]
            further += new
        links = self._with_further(list(kept.values()), further)
        return [self.record] if links == self.links else self.stored(links)

    def wanted(self, link: Link, correction: Correction | None) -> list[Link]:
        """What is to stand in the link's place: itself if its relation holds, and a `changed` link for any other."""
        wanted = []
        for label, is_reversed in correction.relations if correction else ():
            head, tail = (link.tail, link.head) if is_reversed else link[:2]
            new = Link(head, tail, self.reading.stored_label(label), sentence=link.sentence, changed=True)
            if new.statement == link.statement:
                wanted.append(link)
            elif label != self.writing.negative or (link.item is not None and self._lists_negatives()):
                wanted.append(new)
        return wanted

    def says(self, link: Link) -> set[tuple[Any, Any, str]]:
        """The link's statement, and its reverse where the direction does not count."""
        head, tail, label = link.statement
        if link.both_ways or not self.directed or label in map(str.casefold, self.writing.symmetric):
            return {(head, tail, label), (tail, head, label)}
        return {(head, tail, label)}

    def _lists_negatives(self) -> bool:
        return self.writing.lists_negatives() if self.lists_negatives is None else self.lists_negatives

    def _with_further(self, links: list[Link], further: list[Link]) -> list[Link]:
        """A relation takes the place of a link which says that its pair has none."""
        negatives = {link[:2]: at for at, link in enumerate(links) if cell_text(link.label) == self.writing.negative}
        for link in further:
            if (at := negatives.pop(link[:2], None)) is not None:
                links[at] = links[at]._replace(label=link.label, changed=True)
            else:
                links.append(link)
        return links


class LongText(Graph):
    """Annotation tools hold whole documents. An example is the passage from one of its entities to the other."""

    @cached_property
    def _edges(self) -> list[int]:
        """Where each passage starts, and where the last ends."""
        text = self.text
        lines = [0, *(match.end() for match in LINE_END.finditer(text)), len(text)]
        sentences = (SENTENCE_END.finditer(text, *line) for line in pairwise(lines) if line[1] - line[0] > PARAGRAPH)
        return sorted({*lines, *(match.end() for matches in sentences for match in matches)})

    def placed(self, link: Link) -> tuple[str, Entity, Entity]:
        text, head, tail = super().placed(link)
        if len(text) <= PARAGRAPH and "\n" not in text:
            return text, head, tail
        if not (0 <= head.start < head.end <= len(text) and 0 <= tail.start < tail.end <= len(text)):
            return GAP, head, tail  # no passage has them
        low, high = min(head.start, tail.start), max(head.end, tail.end)
        start, end = self._edges[bisect_right(self._edges, low) - 1], self._edges[bisect_right(self._edges, high - 1)]
        passage = text[start:high] + text[high:end].rstrip()
        return (
            passage,
            Entity(head.start - start, head.end - start, *head[2:]),
            Entity(tail.start - start, tail.end - start, *tail[2:]),
        )

    def neighbours(self) -> Iterable[Neighbours]:
        by_passage = defaultdict(list)
        for key, (mention, *_) in self.mentions.items():
            by_passage[bisect_right(self._edges, mention.start)].append(key)
        return [(0, keys) for keys in by_passage.values()]


def unused_number(ids: Iterable[Any]) -> int:
    """One more than the highest number that an id ends in: 8 for `R2` and `R7`."""
    return 1 + max((int(digits[0]) for id in ids if (digits := re.search(r"\d{1,18}$", str(id)))), default=0)


def by_pair(links: Iterable[Link], negative: str) -> dict[tuple[Any, Any], list[Link]]:
    """Each pair's links, for formats that list them together. The negative label goes if the pair has another."""
    grouped = defaultdict(list)
    for link in links:
        grouped[link[:2]].append(link)
    return {pair: [link for link in own if link.label != negative] or own[:1] for pair, own in grouped.items()}


def graph_format(name: str, graph: type[Graph], *, lists_entities: bool = True, **more: Any) -> Format:
    return Format(
        name,
        lambda record, reading: graph.recognises(record),
        lambda record, reading: graph.labelled(record),
        lambda record, reading: graph(record, reading).pairs(),
        lambda record, corrections, writing: graph(record, writing.reading).corrected(corrections, writing),
        lists_entities=lists_entities,
        **more,
    )
