"""Formats whose facts are about whole documents. Each says where its text, entities and facts are; the rest is here.

An example is a fact, or a pair of entities that has none. Its text is its passage: the few sentences that bear on it.
"""

import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import chain, combinations, count, islice, pairwise, permutations, takewhile
from math import perm
from statistics import mode
from typing import Any, ClassVar, NamedTuple

from auditor.corpus.examples import Correction, Document, Entity
from auditor.corpus.formats.base import MALFORMED, DocumentRules, Format, Pair, ReadingRules
from auditor.corpus.formats.graphs import Graph, Link, Neighbours, graph_format
from auditor.corpus.formats.names import nearest
from auditor.corpus.formats.spans import EMPTY
from auditor.corpus.passages import GAP, SENTENCE_END, excerpt, parts_with
from auditor.errors import AuditorError
from auditor.files import limits
from auditor.files.records import Record
from auditor.files.tables import cell_text

Sentences = tuple[int, ...]  # by number, in order
RUN_ON = 1_500  # characters; a longer sentence is several that the file has not told apart
NO_CONCEPT = {"", "-", "-1", "None"}
VARIANT = re.compile(r"\s*(tmVar:)?[a-z]?\|")  # as in `p|SUB|V|600|E`
SPECIES = ("Species", "OrganismTaxon")  # their ids are bare numbers, as genes' are
SHOWING_ORDER = 200  # the first documents with facts, which show in what order those name their types


class Passage(NamedTuple):
    text: str
    shifts: dict[int, int]  # by sentence, from a position in the document to the same in the passage
    mentions: dict[str, list[Entity]]  # of the entities that have been placed in it


class DocumentRecord(Graph):
    """One document. Its `links` are its facts, and a mention's `id` is its concept's, if the file gives one.

    A subclass also sets `sentence_starts`.
    """

    name_keys: ClassVar[tuple[str, ...]] = ("id",)
    lists_negatives = False

    sentence_starts: list[int]
    joins_mentions = False  # its entities are single mentions, which the field relates within a sentence

    def __init__(self, record: Record, reading: ReadingRules) -> None:
        super().__init__(record, reading)
        # Hundreds of pairs share a few sentences, so each of these is worked out once.
        self._passages: dict[Sentences, Passage] = {}
        self._ways: dict[tuple[Sentences, Sentences], list[Sentences]] = {}

    @classmethod
    def name_of(cls, record: Record) -> str:
        return next(filter(None, (cell_text(record.get(key)) for key in cls.name_keys)), "")

    @classmethod
    def conventions(cls, records: Iterator[Record], reading: ReadingRules) -> ReadingRules:
        """The rules, with the split's first fact as the pattern for added ones."""
        return replace(reading, first_fact=next(cls.all_stated(records), None))

    @classmethod
    def all_stated(cls, records: Iterator[Record]) -> Iterator[Any]:
        return chain.from_iterable(map(cls.stated, records))

    def may_relate(self, head: str, tail: str) -> bool:
        """Whether the format could state a fact of this pair."""
        return True

    def types(self, head: str, tail: str) -> tuple[str, str]:
        return self._placed[head][0].type, self._placed[tail][0].type

    def types_of_facts(self) -> list[tuple[str, str]]:
        return [self.types(*fact[:2]) for fact in self.links if fact.head in self._placed and fact.tail in self._placed]

    def pairs(self) -> Iterator[Pair]:
        """One at a time, so that a reader can stop at its limit."""
        name = self.name_of(self.record)
        document = Document(name, self.text, self.sentence_starts, self._placed)
        edges = count()
        for fact in self.examples():
            if fact.unusable:
                yield Pair("", EMPTY, EMPTY, None, edge=next(edges), unusable=f"{fact.unusable}: in document {name!r}")
            elif fact.head in self._placed and fact.tail in self._placed:
                text, head, tail = self.placed(fact) if self.reading.finds_passages else ("", EMPTY, EMPTY)
                yield Pair(text, head, tail, fact.label, "", 0, next(edges), "", document, fact[:2])
            else:
                yield self._unplaced(fact, next(edges))
        for entity, mentions in self.mentions.items():
            for _ in range(len(mentions) - len(self._placed.get(entity, ()))):
                reason = f"a mention is empty or outside the text: entity {entity} of document {name!r}"
                yield Pair("", EMPTY, EMPTY, None, edge=next(edges), unusable=reason)

    @classmethod
    def most_examples(cls, record: Record, reading: ReadingRules) -> int:
        """A format that can count its entities without reading the record does so."""
        document = cls(record, reading)
        ordered = sum(perm(len(group), 2) for _, group in document.neighbours())
        return ordered if document.directed else ordered // 2

    def wanted(self, link: Link, correction: Correction | None) -> list[Link]:
        """A fact that the file has is left to its own example. A new one's evidence is what the reviewer was shown."""
        evidence = link.evidence or self._sentences(link)
        return [
            each._replace(evidence=evidence) if each.changed else each
            for each in super().wanted(link, correction)
            if each.statement in self.says(link) or each.statement not in self._given
        ]

    @cached_property
    def _given(self) -> set[tuple[str, str, str]]:
        return {statement for link in self.links for statement in self.says(link)}

    def neighbours(self) -> Iterable[Neighbours]:
        return self._present.items() if self.joins_mentions else [(0, self._placed)]

    def pairs_of_neighbours(self) -> Iterator[tuple[int, tuple[Any, Any]]]:
        for _, entities in self.neighbours():
            if len(entities) > limits.DOCUMENT_ENTITIES:
                raise ValueError(f"it has {len(entities):,} entities, over the limit of {limits.DOCUMENT_ENTITIES:,}")
            pairs: Iterable[tuple[str, str]] = permutations(entities, 2)
            if not self.directed:  # by type, which puts a chemical before a disease, as published facts do
                pairs = combinations(sorted(entities, key=lambda each: (self._placed[each][0].type, each)), 2)
                pairs = (pair[::-1] if self.types(*pair[::-1]) in self.reading.turned_types else pair for pair in pairs)
            yield from ((0, pair) for pair in pairs if self.may_relate(*pair))

    def _unplaced(self, fact: Link, edge: int) -> Pair:
        """A span that is out of range is passed on as it is, since positions may yet count in another way."""
        for entity in fact[:2]:
            if not self.mentions.get(entity):
                reason = f"a fact's entity has no mention: {entity} in document {self.name_of(self.record)!r}"
                return Pair("", EMPTY, EMPTY, None, edge=edge, unusable=reason)
        head, tail = ((self._placed.get(entity) or self.mentions[entity])[0] for entity in fact[:2])
        return Pair(self.text[: limits.SENTENCE_CHARACTERS], head, tail, fact.label, edge=edge)

    @cached_property
    def _placed(self) -> dict[str, list[Entity]]:
        """The mentions that are in the text, in its order, each with its entity's commonest type."""
        placed, text = {}, self.text
        for entity, mentions in self.mentions.items():
            sound = [
                each
                for each in mentions
                if each.start >= 0 and each.end <= len(text) and text[each.start : each.end].strip()
            ]
            if len(sound) > 1:
                type = mode(each.type for each in sound)
                sound = sorted(each if each.type == type else each._replace(type=type) for each in sound)
            if sound:
                placed[entity] = sound
        return placed

    @cached_property
    def _by_sentence(self) -> dict[str, dict[int, list[Entity]]]:
        found: dict[str, dict[int, list[Entity]]] = {entity: {} for entity in self._placed}
        for entity, mentions in self._placed.items():
            for each in mentions:
                found[entity].setdefault(bisect_right(self.sentence_starts, each.start) - 1, []).append(each)
        return found

    @cached_property
    def _places(self) -> dict[str, Sentences]:
        return {entity: tuple(sentences) for entity, sentences in self._by_sentence.items()}

    @cached_property
    def _present(self) -> dict[int, dict[str, None]]:
        """By sentence, its entities in order."""
        present: dict[int, dict[str, None]] = defaultdict(dict)
        for entity, sentences in self._places.items():
            for sentence in sentences:
                present[sentence][entity] = None
        return dict(sorted(present.items()))

    def _sentences(self, fact: Link) -> Sentences:
        """The evidence, with a mention of each entity. Without evidence, the one or two that join them best."""
        if fact.evidence and (evidence := {each for each in fact.evidence if 0 <= each < len(self.sentence_starts)}):
            for named in (self._places[fact.head], self._places[fact.tail]):
                if evidence.isdisjoint(named):
                    evidence.add(min((abs(own - other), own) for own, other in _neighbours(named, evidence))[1])
            return tuple(sorted(evidence))
        both = self._places[fact.head], self._places[fact.tail]
        if not (ways := self._ways.get(both)):
            ways = self._ways[both] = self._ways[both[::-1]] = self._best_ways(*both)
        return min(ways, key=lambda way: self._distance(fact, way[0])) if len(ways) > 1 else ways[0]

    def _best_ways(self, first: Sentences, second: Sentences) -> list[Sentences]:
        """Each sentence that two entities share. Or else two: adjacent, bridged by a third entity, or nearest."""
        if shared := set(first).intersection(second):
            return [(sentence,) for sentence in sorted(shared)]
        few, many = sorted((first, second), key=lambda each: (len(each), each))
        return [min((way if way[0] < way[1] else way[::-1] for way in _neighbours(many, few)), key=self._remoteness)]

    def _remoteness(self, way: Sentences) -> tuple[bool, int, int]:
        first, last = way
        return last - first > 1 and self._present[first].keys().isdisjoint(self._present[last]), last - first, first

    def _distance(self, fact: Link, sentence: int) -> int:
        head, tail = nearest(self._by_sentence[fact.head][sentence], self._by_sentence[fact.tail][sentence])
        return len(self.text) if head.start < tail.end and tail.start < head.end else abs(head.start - tail.start)

    def placed(self, fact: Link) -> tuple[str, Entity, Entity]:
        sentences = self._sentences(fact)
        passage = self._passages.get(sentences) or self._passages.setdefault(sentences, self._passage(sentences))
        heads = passage.mentions.get(fact.head) or self._mentions_in(passage, fact.head)
        tails = passage.mentions.get(fact.tail) or self._mentions_in(passage, fact.tail)
        head, tail = nearest(heads, tails)
        if self._run_on.isdisjoint(sentences):
            return passage.text, head, tail
        spans = [head[:2], tail[:2]]
        text, (at_head, at_tail) = excerpt(passage.text, parts_with(passage.text, spans), spans)
        return text.rstrip(), Entity(*at_head, *head[2:]), Entity(*at_tail, *tail[2:])

    @cached_property
    def _run_on(self) -> set[int]:
        """The sentences that are too long for each of their pairs to repeat. Evidence still counts them as one."""
        ends = pairwise([*self.sentence_starts, len(self.text)])
        return {sentence for sentence, (start, end) in enumerate(ends) if end - start > RUN_ON}

    def _mentions_in(self, passage: Passage, entity: str) -> list[Entity]:
        passage.mentions[entity] = [
            Entity(start + shift, end + shift, type, id, name)
            for sentence, shift in passage.shifts.items()
            for start, end, type, id, name in self._by_sentence[entity].get(sentence, ())
        ]
        return passage.mentions[entity]

    def _passage(self, sentences: Sentences) -> Passage:
        text, shifts, starts = "", {}, self.sentence_starts
        for sentence in sentences:
            if text and sentence - 1 not in shifts:
                text = text.rstrip() + GAP
            shifts[sentence] = len(text) - starts[sentence]
            text += self.text[starts[sentence] : starts[sentence + 1] if sentence + 1 < len(starts) else None]
        return Passage(text.rstrip(), shifts, {})


def _neighbours(places: Sequence[int], others: Iterable[int]) -> Iterator[tuple[int, int]]:
    """Pairs each of the `others` with the nearest of the sorted `places` before it, and with the nearest after it."""
    for other in others:
        at = bisect_left(places, other)
        yield from ((own, other) for own in places[max(0, at - 1) : at + 1])


def sentence_starts(
    text: str, known: Iterable[int], mentions: dict[str, list[Entity]], *, split: bool = True
) -> list[int]:
    """The `known` starts, and with `split` those that punctuation shows. None is inside a mention."""
    starts = sorted({0, *known, *(match.end() for match in SENTENCE_END.finditer(text if split else ""))})
    inside = set()
    for own in mentions.values():
        for each in own:
            inside.update(starts[bisect_right(starts, max(0, each.start)) : bisect_left(starts, each.end)])
    return [start for start in starts if start == 0 or (0 < start < len(text) and start not in inside)]


def has_joined_ids(ids: Iterable[str]) -> bool:
    """Whether any of the concepts that a file's facts name has a bar in its id. Variants always do."""
    return any("|" in id and not VARIANT.match(id) for id in ids)


def by_concept(mentions: Iterable[Entity], facts: Iterable[Link], reading: ReadingRules) -> dict[str, list[Entity]]:
    """The mentions, by concept. On the way in, a mention's `id` is the file's identifier, which may name several."""
    related = {entity for fact in facts for entity in fact[:2]}
    single = [each._replace(id=id) for each in mentions for id in _concepts(each.id, related, reading)]
    taken = {each.id for each in single if each.type not in SPECIES and each.id.isdecimal()}
    found = defaultdict(list)
    for each in single:
        if each.type in SPECIES and each.id in taken and not reading.rules_of_0_3:
            each = each._replace(id=f"NCBITaxon:{each.id}")
        found[each.id].append(each)
    return dict(found)


def _concepts(identifier: str, related: set[str], reading: ReadingRules) -> list[str]:
    """The ids in an identifier such as `D1,D2`. A variant's id is never split, nor is one that a fact names."""
    ids: list[str] = []
    for part in (
        [identifier] if identifier in related or identifier.startswith("tmVar:") else re.split("[,;]", identifier)
    ):
        pieces = part.split("|")
        is_joined = reading.joined_ids and not reading.rules_of_0_3 and related.isdisjoint(pieces)
        ids += [part] if part in related or is_joined or VARIANT.match(part) else pieces
    return [id for id in dict.fromkeys(map(str.strip, ids)) if id not in NO_CONCEPT]


def _turned_types(documents: Iterable[DocumentRecord]) -> tuple[tuple[str, str], ...]:
    """The types that facts with no direction always name in one order, and not the alphabet's: a gene, then a disease.

    A pair with no fact takes that order too, or else its claims would be worded, and its facts added, backwards.
    """
    seen = {types for each in takewhile(lambda each: not each.directed, documents) for types in each.types_of_facts()}
    return tuple((head, tail) for head, tail in seen if head > tail and (tail, head) not in seen)


def document_format(
    name: str,
    kind: type[DocumentRecord],
    *,
    may_join_mentions: bool = False,
    ids: Callable[[Record], Iterable[Any]] | None = None,
    **more: Any,
) -> Format:
    """A document that cannot be read stops the reading, since skipping it would hide many facts."""

    def pairs(record: Record, reading: ReadingRules) -> Iterator[Pair]:
        try:
            yield from kind(record, reading).pairs()
        except MALFORMED as error:
            title = kind.name_of(record) if isinstance(record, dict) else ""
            cause = f"it has no {error}" if isinstance(error, KeyError) else error
            raise AuditorError(f"the document {f'{title!r} ' if title else ''}cannot be read: {cause}.") from None

    def conventions(records: Iterator[Record], reading: ReadingRules) -> ReadingRules:
        first = list(islice(records, SHOWING_ORDER))
        reading = kind.conventions(chain(first, records), reading)
        documents = (kind(record, reading) for record in first if not reading.rules_of_0_3)
        return replace(reading, turned_types=_turned_types(documents))

    rules = DocumentRules(kind.most_examples, may_join_mentions, ids)
    return replace(graph_format(name, kind, conventions=conventions, documents=rules, **more), pairs=pairs)
