"""Formats whose facts are about whole documents. Each says where its text, entities and facts are; the rest is here.

An example is a fact, or a pair of entities that has none. Its text is its passage: the few sentences that bear on it.
"""

import re
from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import chain, combinations, count, permutations
from typing import Any, ClassVar, NamedTuple

from auditor.corpus.examples import GAP, Correction, Document, Entity
from auditor.corpus.formats.base import MALFORMED, UNLISTED, DocumentRules, Format, Pair, ReadingRules, Writing, rows_of
from auditor.corpus.formats.graphs import SENTENCE_END
from auditor.corpus.formats.names import nearest
from auditor.corpus.formats.spans import EMPTY
from auditor.errors import AuditorError
from auditor.files import limits
from auditor.files.records import Record
from auditor.files.tables import cell_text

Sentences = tuple[int, ...]  # by number, in order
NO_CONCEPT = {"", "-", "-1", "None"}
VARIANT = re.compile(r"\s*(tmVar:)?[a-z]?\|")  # as in `p|SUB|V|600|E`
SPECIES = ("Species", "OrganismTaxon")  # their ids are bare numbers, as genes' are


class Fact(NamedTuple):
    """A relation between two entities. `item` is how the file states it, or what a `changed` one replaces."""

    head: str
    tail: str
    label: Any = UNLISTED
    item: Any = None
    evidence: Sentences = ()
    changed: bool = False
    unusable: str = ""  # why it is no example. It stays in a release


class Passage(NamedTuple):
    text: str
    shifts: dict[int, int]  # by sentence, from a position in the document to the same in the passage


class DocumentRecord:
    """One record. A subclass sets `text`, `sentence_starts`, `mentions` and `facts`, and says how facts are stored."""

    name_keys: ClassVar[tuple[str, ...]] = ("id",)

    text: str
    sentence_starts: list[int]
    mentions: dict[str, list[Entity]]  # by entity. A mention's `id` is its concept's, if the file gives one
    facts: list[Fact]
    directed = True
    joins_mentions = False  # its entities are single mentions, which the field relates within a sentence

    def __init__(self, record: Record, reading: ReadingRules) -> None:
        self.record, self.reading = record, reading
        self._passages: dict[Sentences, Passage] = {}

    @classmethod
    def name_of(cls, record: Record) -> str:
        return next(filter(None, (cell_text(record.get(key)) for key in cls.name_keys)), "")

    @classmethod
    def recognises(cls, record: Record) -> bool:
        raise NotImplementedError

    @classmethod
    def stated(cls, record: Record) -> list[Any]:
        """The facts as the file has them."""
        return rows_of(record.get("relations"))

    @classmethod
    def conventions(cls, records: Iterator[Record], reading: ReadingRules) -> ReadingRules:
        """The rules, with what a split's records show of how it states its facts."""
        return replace(reading, first_fact=next(cls.all_stated(records), None))

    @classmethod
    def all_stated(cls, records: Iterator[Record]) -> Iterator[Any]:
        return chain.from_iterable(map(cls.stated, records))

    def stored(self, facts: list[Fact], writing: Writing) -> Record:
        """The record with these facts in place of its own."""
        raise NotImplementedError

    def may_relate(self, head: str, tail: str) -> bool:
        """Whether the format could state a fact of this pair."""
        return True

    def pairs(self) -> Iterator[Pair]:
        """One at a time, so that a reader can stop at its limit."""
        name = self.name_of(self.record)
        document = Document(name, self.text, self.sentence_starts, self._placed)
        edges = count()
        for fact in self._examples():
            if fact.unusable:
                yield Pair("", EMPTY, EMPTY, None, edge=next(edges), unusable=f"{fact.unusable}: in document {name!r}")
            elif fact.head in self._placed and fact.tail in self._placed:
                yield Pair(*self._shown(fact), fact.label, edge=next(edges), document=document, entities=fact[:2])
            else:
                yield self._unplaced(fact, next(edges))
        for entity, mentions in self.mentions.items():
            for _ in range(len(mentions) - len(self._placed.get(entity, ()))):
                reason = f"a mention is empty or outside the text: entity {entity} of document {name!r}"
                yield Pair("", EMPTY, EMPTY, None, edge=next(edges), unusable=reason)

    def most_examples(self) -> int:
        ordered = sum(len(group) * (len(group) - 1) for group in self._groups())
        return ordered if self.directed else ordered // 2

    def corrected(self, edits: Mapping[int, Correction | None], writing: Writing) -> Record:
        """A fact that the file has is left to its own example. A replaced one keeps its place, and new ones follow."""

        def identity_of(fact: Fact) -> tuple[object, str]:
            pair, label = _as_stated(fact)
            return pair if self.directed and label not in symmetric else frozenset(pair), label

        symmetric = {label.casefold() for label in writing.symmetric}
        given = set(map(identity_of, self.facts))
        added, kept, further = set(), [], []
        for edge, fact in enumerate(self._examples()):
            is_listed = fact.item is not None
            wanted = self._wanted(fact, edits[edge]) if edge in edits else [fact]
            stays = any(_as_stated(each) == _as_stated(fact) for each in wanted)
            new = []
            for each in (each for each in wanted if each.changed and cell_text(each.label) != writing.negative):
                identity = identity_of(each)
                is_turned = not stays and identity == identity_of(fact)  # where direction does not count
                if identity not in added and (identity not in given or is_turned):
                    added.add(identity)
                    new.append(each)
            if is_listed and stays:
                kept.append(fact)
            elif is_listed and new:
                kept.append(new.pop(0)._replace(item=fact.item))
            further += new
        facts = kept + further
        return self.record if facts == self.facts else self.stored(facts, writing)

    def _wanted(self, fact: Fact, correction: Correction | None) -> list[Fact]:
        """Their evidence is what the reviewer was shown."""
        evidence = fact.evidence or self._sentences(fact)
        ends = {False: (fact.head, fact.tail), True: (fact.tail, fact.head)}
        relations = correction.relations if correction else []
        return [Fact(*ends[turn], self.reading.stored_label(label), None, evidence, True) for label, turn in relations]

    def _examples(self) -> Iterable[Fact]:
        """Facts come first, so that they have the same ids with and without the other pairs."""
        if not self.reading.all_pairs:
            return self.facts
        listed = {fact[:2] for fact in self.facts}
        if not self.directed:
            listed |= {(tail, head) for head, tail in listed}
        others = (Fact(*pair) for pair in self._candidates() if pair not in listed and self.may_relate(*pair))
        return chain(self.facts, others)

    def _groups(self) -> Iterable[Collection[str]]:
        """The entities of which every pair is an example."""
        return self._present.values() if self.joins_mentions else [self._placed]

    def _candidates(self) -> Iterator[tuple[str, str]]:
        for entities in self._groups():
            if len(entities) > limits.DOCUMENT_ENTITIES:
                raise ValueError(f"it has {len(entities):,} entities, over the limit of {limits.DOCUMENT_ENTITIES:,}")
            if self.directed:
                yield from permutations(entities, 2)
            else:  # by type, which puts a chemical before a disease, as published facts do
                yield from combinations(sorted(entities, key=lambda each: (self._placed[each][0].type, each)), 2)

    def _unplaced(self, fact: Fact, edge: int) -> Pair:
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
        placed = {}
        for entity, mentions in self.mentions.items():
            sound = [
                each
                for each in mentions
                if each.start >= 0 and each.end <= len(self.text) and self.text[each.start : each.end].strip()
            ]
            if sound:
                type = Counter(each.type for each in sound).most_common(1)[0][0]
                placed[entity] = sorted(each._replace(type=type) for each in sound)
        return placed

    @cached_property
    def _by_sentence(self) -> dict[str, dict[int, list[Entity]]]:
        found: dict[str, dict[int, list[Entity]]] = {entity: {} for entity in self._placed}
        for entity, mentions in self._placed.items():
            for each in mentions:
                found[entity].setdefault(bisect_right(self.sentence_starts, each.start) - 1, []).append(each)
        return found

    @cached_property
    def _places(self) -> dict[str, list[int]]:
        return {entity: list(sentences) for entity, sentences in self._by_sentence.items()}

    @cached_property
    def _present(self) -> dict[int, dict[str, None]]:
        """By sentence, its entities in order."""
        present: dict[int, dict[str, None]] = defaultdict(dict)
        for entity, sentences in self._places.items():
            for sentence in sentences:
                present[sentence][entity] = None
        return dict(sorted(present.items()))

    def _sentences(self, fact: Fact) -> Sentences:
        """The evidence, with a mention of each entity. Without evidence, the one or two that join them best."""
        if evidence := {each for each in fact.evidence if 0 <= each < len(self.sentence_starts)}:
            for places in (self._places[fact.head], self._places[fact.tail]):
                if evidence.isdisjoint(places):
                    evidence.add(min((abs(own - other), own) for own, other in _neighbours(places, evidence))[1])
            return tuple(sorted(evidence))
        few, many = sorted((self._places[fact.head], self._places[fact.tail]), key=lambda each: (len(each), each))
        ways = [tuple(sorted({*way})) for way in _neighbours(many, few)]
        return min(ways, key=lambda way: self._remoteness(fact, way)) if ways[1:] else ways[0]

    def _remoteness(self, fact: Fact, way: Sentences) -> tuple[bool, int, int, int]:
        """One sentence is best, then two that are adjacent, and then two that a third entity bridges."""
        first, last = way[0], way[-1]
        if first == last:
            head, tail = nearest(self._by_sentence[fact.head][first], self._by_sentence[fact.tail][first])
            overlap = head.start < tail.end and tail.start < head.end
            return False, 0, len(self.text) if overlap else abs(head.start - tail.start), first
        is_far = last - first > 1 and self._present[first].keys().isdisjoint(self._present[last])
        return is_far, last - first, 0, first

    def _shown(self, fact: Fact) -> tuple[str, Entity, Entity]:
        sentences = self._sentences(fact)
        if sentences not in self._passages:
            self._passages[sentences] = self._passage(sentences)
        text, shifts = self._passages[sentences]
        heads, tails = (
            [
                Entity(each.start + shift, each.end + shift, *each[2:])
                for sentence, shift in shifts.items()
                for each in self._by_sentence[entity].get(sentence, ())
            ]
            for entity in fact[:2]
        )
        return text, *nearest(heads, tails)

    def _passage(self, sentences: Sentences) -> Passage:
        text, shifts, starts = "", {}, self.sentence_starts
        for sentence in sentences:
            if text and sentence - 1 not in shifts:
                text = text.rstrip() + GAP
            shifts[sentence] = len(text) - starts[sentence]
            text += self.text[starts[sentence] : starts[sentence + 1] if sentence + 1 < len(starts) else None]
        return Passage(text.rstrip(), shifts)


def _as_stated(fact: Fact) -> tuple[tuple[str, str], str]:
    return (fact.head, fact.tail), cell_text(fact.label).casefold()


def _neighbours(places: Sequence[int], others: Iterable[int]) -> Iterator[tuple[int, int]]:
    """For each of the `others`, the nearest of the sorted `places` on either side, paired with it."""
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


def by_concept(mentions: Iterable[Entity], facts: Iterable[Fact], reading: ReadingRules) -> dict[str, list[Entity]]:
    """The mentions of each concept. Each comes with the file's identifier as its `id`, which may name several."""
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
    """An id that a fact names is whole, and so is a variant's."""
    ids: list[str] = []
    for part in (
        [identifier] if identifier in related or identifier.startswith("tmVar:") else re.split("[,;]", identifier)
    ):
        pieces = part.split("|")
        is_joined = reading.joined_ids and not reading.rules_of_0_3 and related.isdisjoint(pieces)
        ids += [part] if part in related or is_joined or VARIANT.match(part) else pieces
    return [id for id in dict.fromkeys(map(str.strip, ids)) if id not in NO_CONCEPT]


def document_format(
    name: str,
    kind: type[DocumentRecord],
    *,
    may_join_mentions: bool = False,
    ids: Callable[[Record], Iterable[Any]] | None = None,
    **more: Any,
) -> Format:
    def pairs(record: Record, reading: ReadingRules) -> Iterator[Pair]:
        try:
            yield from kind(record, reading).pairs()
        except MALFORMED as error:
            title = kind.name_of(record) if isinstance(record, dict) else ""
            cause = f"it has no {error}" if isinstance(error, KeyError) else error
            raise AuditorError(f"the document {f'{title!r} ' if title else ''}cannot be read: {cause}.") from None

    def corrected(record: Record, edits: Mapping[int, Correction | None], writing: Writing) -> list[Record]:
        return [kind(record, writing.reading).corrected(edits, writing)]

    return Format(
        name,
        lambda record, reading: kind.recognises(record),
        lambda record, reading: bool(kind.stated(record)),
        pairs,
        corrected,
        lists_entities=True,
        conventions=kind.conventions,
        documents=DocumentRules(lambda record, reading: kind(record, reading).most_examples(), may_join_mentions, ids),
        **more,
    )
