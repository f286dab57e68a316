"""DyGIE (SciERC, ACE): lists by sentence, with positions that run through the document and inclusive ends."""

from collections.abc import Iterable, Sequence
from itertools import accumulate
from math import perm
from typing import Any

from auditor.corpus.examples import Entity
from auditor.corpus.formats.base import ReadingRules, whole
from auditor.corpus.formats.documents import DocumentRecord, document_format, sentence_starts
from auditor.corpus.formats.graphs import Graph, Link, Neighbours, graph_format
from auditor.corpus.formats.spans import Text, sentence_texts
from auditor.files.records import Record


def _by_sentence(record: Record, key: str) -> list[Any]:
    """CrossRE has one `sentence` a record, and its lists are that sentence's."""
    if "sentences" in record:
        return record.get(key) or []
    return [record.get("sentence" if key == "sentences" else key) or []]


class Dygie(DocumentRecord):
    """An entity is a span, named by its first and last token. A fact's item is its sentence and its list."""

    name_keys = ("doc_key", "doc_id")
    joins_mentions = True

    def __init__(self, record: Record, reading: ReadingRules) -> None:
        super().__init__(record, reading)
        self.tokens = Text([word for words in record["sentences"] for word in words], reading)
        self.firsts = list(accumulate(map(len, record["sentences"]), initial=0))
        self.text, self.mentions = self.tokens.text, {}
        self.listed: dict[str, tuple[int, list[Any]]] = {}  # by entity, its sentence and its span as the file has it
        for sentence, entities in enumerate(record.get("ner") or ()):
            for each in entities:
                self._entity(sentence, each[:2], each[2])
        self.links = [
            Link(self._entity(sentence, each[:2]), self._entity(sentence, each[2:4]), each[4], (sentence, each))
            for sentence, relations in enumerate(record.get("relations") or ())
            for each in relations
        ]
        known = (self.tokens.covering([first]).start for first in self.firsts[:-1])
        self.sentence_starts = sentence_starts(self.text, (at for at in known if at > 0), self.mentions, split=False)

    @classmethod
    def recognises(cls, record: Record) -> bool:
        return "sentences" in record and DygieSentences.recognises(record)

    @classmethod
    def stated(cls, record: Record) -> list[Any]:
        return [each for relations in _by_sentence(record, "relations") for each in relations]

    @classmethod
    def most_examples(cls, record: Record, reading: ReadingRules) -> int:
        return sum(perm(len(entities), 2) for entities in record.get("ner") or ())

    def _entity(self, sentence: int, span: list[Any], type: Any = None) -> str:
        shift = 0 if self.tokens.counting.through_document else self.firsts[sentence]
        start, end = (whole(each) + shift for each in span)
        if (entity := f"t{start}-{end}") not in self.mentions:
            self.mentions[entity], self.listed[entity] = [self.tokens.span(start, end, type)], (sentence, span)
        return entity

    def stored(self, facts: list[Link]) -> list[Record]:
        lists: list[list[Any]] = [[] for _ in self.record["sentences"]]
        for fact in facts:
            sentence, item = fact.item or (self.listed[fact.head][0], [])
            if fact.changed:
                item = [*self.listed[fact.head][1], *self.listed[fact.tail][1], fact.label, *item[5:]]
            lists[sentence].append(item)
        return [self.record | {"relations": lists}]


class DygieSentences(Graph):
    """CrossRE, and audits of a document's single sentences. An entity's key is its start and end."""

    def __init__(self, record: Record, reading: ReadingRules) -> None:
        super().__init__(record, reading)
        self.sentences = sentence_texts(_by_sentence(record, "sentences"), reading)
        self.types = [
            {(whole(each[0]), whole(each[1])): each[2] for each in entities} for entities in _by_sentence(record, "ner")
        ]
        self.links = [
            Link((whole(each[0]), whole(each[1])), (whole(each[2]), whole(each[3])), each[4], each, sentence)
            for sentence, relations in enumerate(_by_sentence(record, "relations"))
            for each in relations
        ]

    @classmethod
    def recognises(cls, record: Record) -> bool:
        has_tokens = isinstance(_by_sentence(record, "sentences")[0], list)
        return has_tokens and ("ner" in record or {"sentences", "relations"} <= record.keys())

    @classmethod
    def stated(cls, record: Record) -> list[Any]:
        return Dygie.stated(record)

    def placed(self, link: Link) -> tuple[str, Entity, Entity]:
        text, types = self.sentences[link.sentence], self.types[link.sentence] if self.types else {}
        head, tail = (text.span(start, end, types.get((start, end))) for start, end in link[:2])
        return text.text, head, tail

    def neighbours(self) -> Iterable[Neighbours]:
        return [(sentence, list(entities)) for sentence, entities in enumerate(self.types)]

    def written(self, link: Link) -> list[Any]:
        """An added relation has the further cells of the file's others, such as CrossRE's remarks, but empty."""
        like = link.item or self.reading.first_fact or [0] * 5
        further = like[5:] if link.item else [type(cell)() for cell in like[5:]]
        return [*map(type(like[0]), (*link.head, *link.tail)), link.label, *further]

    def stored(self, links: list[Link]) -> list[Record]:
        lists: list[list[Any]] = [[] for _ in self.sentences]
        for link, item in zip(links, self.items(links), strict=True):
            lists[link.sentence].append(item)
        return [self.record | {"relations": lists if "sentences" in self.record else lists[0]}]


def _usual_offsets(records: Sequence[Record]) -> str:
    return "document-tokens-inclusive"


BY_SENTENCE = graph_format(
    "dygie",
    DygieSentences,
    sentences=lambda record, reading: len(_by_sentence(record, "sentences")),
    usual_offsets=_usual_offsets,
    conventions=Dygie.conventions,
)
FORMAT = document_format(
    "dygie",
    Dygie,
    usual_offsets=_usual_offsets,
    by_sentence=BY_SENTENCE,
    may_join_mentions=True,
)
