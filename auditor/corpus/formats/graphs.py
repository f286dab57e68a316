"""Formats that list entities, and relations between them. Each says where those are, and the rest is here."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import pairwise, permutations
from typing import Any, ClassVar, NamedTuple

from auditor.corpus.examples import Correction, Directed, Entity
from auditor.corpus.formats.base import UNLISTED, Format, Pair, ReadingRules, Writing, rows_of, set_rows
from auditor.corpus.formats.names import nearest
from auditor.corpus.formats.spans import OUT_OF_RANGE
from auditor.errors import AuditorError
from auditor.files import limits
from auditor.files.records import Record
from auditor.files.tables import cell_text

PARAGRAPH = 400  # characters; a longer one is split into sentences
LINE_END = re.compile(r"\n\s*(?=[^\sa-z])|\n\s*\n\s*")  # a line that goes on in lower case was only wrapped
SENTENCE_END = re.compile(r"(?:(?<=[^\s.]{4})|(?<=[\d\s)\]%]))[.!?][\"'”’)\]]*\s+(?=[^\sa-z])|[。！？]\s*")
NOWHERE = [OUT_OF_RANGE]
Neighbours = tuple[int, Sequence[Hashable]]  # a sentence's number, and its entities


class Link(NamedTuple):
    """A relation between two entities, by their keys. `item` is how the file states it, if it does."""

    head: Any
    tail: Any
    label: Any = UNLISTED
    item: Any = None
    sentence: int = 0
    id: str = ""
    unusable: str = ""
    both_ways: bool = False
    changed: bool = False


class Graph:
    """One record. A subclass sets `text`, `mentions` and `links`, and says how a link is written."""

    relations: ClassVar[str] = "relations"  # the record's field
    lists_negatives: ClassVar[bool | None] = None  # None: if the file has any

    text: str
    mentions: dict[Any, list[Entity]]  # by entity
    links: list[Link]
    writing: Writing  # while it is `corrected`

    def __init__(self, record: Record, reading: ReadingRules) -> None:
        self.record, self.reading = record, reading

    @classmethod
    def recognises(cls, record: Record) -> bool:
        raise NotImplementedError

    @classmethod
    def labelled(cls, record: Record) -> bool:
        return bool(rows_of(record.get(cls.relations)))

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
        return self.text, *nearest(self.mentions.get(link.head, NOWHERE), self.mentions.get(link.tail, NOWHERE))

    def neighbours(self) -> Iterable[Neighbours]:
        return [(0, list(self.mentions))]

    def unlisted(self, head: Any, tail: Any, sentence: int) -> Link:
        return Link(head, tail, sentence=sentence)

    def stands(self, link: Link, writing: Writing) -> bool:
        """Whether the file keeps a relation that its example's sentence does not state."""
        return False

    def pairs_of_neighbours(self) -> Iterator[tuple[int, tuple[Any, Any]]]:
        for sentence, entities in self.neighbours():
            if len(entities) > limits.SENTENCE_ENTITIES:
                raise AuditorError(
                    f"a sentence has {len(entities):,} entities, over the limit of {limits.SENTENCE_ENTITIES:,} "
                    "where every pair is an example. Split it."
                )
            yield from ((sentence, pair) for pair in permutations(entities, 2))

    def examples(self) -> list[Link]:
        """Listed links come first, so that they have the same ids with and without the other pairs."""
        if not self.reading.all_pairs:
            return self.links
        listed = {pair for link in self.links for pair in _pairs_of(link)}
        others = (self.unlisted(*pair, sentence) for sentence, pair in self.pairs_of_neighbours() if pair not in listed)
        return [*self.links, *others]

    def _numbered_examples(self) -> Iterator[tuple[int, Link]]:
        """Each with its number in its sentence."""
        counts: dict[int, int] = {}
        for link in self.examples():
            counts[link.sentence] = counts.get(link.sentence, -1) + 1
            yield counts[link.sentence], link

    def pairs(self) -> list[Pair]:
        return [
            Pair(*self.placed(link), link.label, link.id, link.sentence, edge, link.unusable)
            for edge, link in self._numbered_examples()
        ]

    def corrected(self, edits: Mapping[int, Correction | None], writing: Writing) -> list[Record]:
        self.writing = writing
        edited = [
            (link, self._outcome(link, edits[at], writing)) for at, link in enumerate(self.examples()) if at in edits
        ]
        # A changed link keeps its place in the list, and further ones go to the end, so that ids stay as they are.
        instead = {id(link): outcome[:1] for link, outcome in edited if link.item is not None}
        links = [each for link in self.links for each in instead.get(id(link), [link])]
        further = [each for link, outcome in edited for each in (outcome if link.item is None else outcome[1:])]
        negatives = {link[:2]: at for at, link in enumerate(links) if cell_text(link.label) == writing.negative}
        for link in further:
            if link[:2] in negatives:
                at = negatives.pop(link[:2])
                links[at] = links[at]._replace(label=link.label, changed=True)
            else:
                links.append(link)
        return self.stored(_without_new_repeats(links, writing.symmetric))

    def _outcome(self, link: Link, correction: Correction | None, writing: Writing) -> list[Link]:
        facts = correction.relations if correction else []
        listed = writing.lists_negatives() if self.lists_negatives is None else self.lists_negatives
        if link.item is None or not listed:
            facts = [each for each in facts if each.label != writing.negative]
        if link.label == UNLISTED and link.item is not None and not facts:
            return [link]  # the file already says that it does not hold
        stays = Directed(cell_text(link.label))
        if link.item is not None and stays not in facts and self.stands(link, writing):
            facts.insert(0, stays)
        outcome = []
        for number, (label, reverse) in enumerate(facts):
            head, tail = (link.tail, link.head) if reverse else link[:2]
            item = None if number else link.item
            unchanged = item is not None and (label, reverse) == stays
            new = Link(head, tail, self.reading.stored_label(label), item, link.sentence, changed=True)
            outcome.append(link if unchanged else new)
        return outcome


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
            return "", head, tail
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
    return 1 + max((int(digits[0]) for id in ids if (digits := re.search(r"\d{1,18}$", str(id)))), default=0)


def by_pair(links: Iterable[Link], negative: str) -> dict[tuple[Any, Any], list[Link]]:
    """For formats that list a pair's labels together, where no relation stands only alone."""
    grouped = defaultdict(list)
    for link in links:
        grouped[link[:2]].append(link)
    return {pair: [link for link in own if link.label != negative] or own[:1] for pair, own in grouped.items()}


def _pairs_of(link: Link) -> list[tuple[Any, Any]]:
    return [link[:2], (link.tail, link.head)] if link.both_ways else [link[:2]]


def _without_new_repeats(links: list[Link], symmetric: Collection[str]) -> list[Link]:
    def statements(link: Link) -> list[tuple[Any, Any, str]]:
        label = cell_text(link.label)
        return [(*pair, label) for pair in _pairs_of(link._replace(both_ways=link.both_ways or label in symmetric))]

    stated = {each for link in links if not link.changed for each in statements(link)}
    kept = []
    for link in links:
        if not link.changed or stated.isdisjoint(statements(link)):
            kept.append(link)
            stated.update(statements(link))
    return kept


def graph_format(name: str, graph: type[Graph], *, lists_entities: bool = True, **more: Any) -> Format:
    return Format(
        name,
        lambda record, reading: graph.recognises(record),
        lambda record, reading: graph.labelled(record),
        lambda record, reading: graph(record, reading).pairs(),
        lambda record, edits, writing: graph(record, writing.reading).corrected(edits, writing),
        lists_entities=lists_entities,
        **more,
    )
