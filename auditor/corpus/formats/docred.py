"""DocRED: sentences of tokens, entities as lists of mentions, and facts with the sentences that are their evidence."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from math import perm

from auditor.corpus.examples import Correction, Entity
from auditor.corpus.formats.base import NO_SHARED_SENTENCE, ReadingRules, rows_of, whole
from auditor.corpus.formats.documents import DocumentRecord, document_format
from auditor.corpus.formats.graphs import Graph, Link, Neighbours, graph_format
from auditor.corpus.formats.spans import EMPTY, OUT_OF_RANGE, joined, sentence_texts
from auditor.files import limits
from auditor.files.records import Record
from auditor.relations.bundled import properties

NEGATIVE = "P0"
OWN_KEYS, HUGGING_FACE_KEYS = ("h", "t", "r"), ("head", "tail", "relation_id")
HOLDS_ELSEWHERE = "Relations that stay in their documents, since other sentences than the judged one may state them"
GIVEN_EVIDENCE = "Added facts whose `evidence` is the sentences of their example's passage, and is not checked"
GIVEN_TEXT = "Facts whose label the input lacks, and whose `relation_text` is its Wikidata property's name or is empty"


def _keys(record: Record) -> tuple[str, str, str]:
    renamed = isinstance(record["labels"], dict) or any("relation_id" in fact for fact in record["labels"][:1])
    return HUGGING_FACE_KEYS if renamed else OWN_KEYS


def _written(graph: Graph, link: Link, evidence: Iterable[int]) -> Record:
    """A fact that replaces another keeps all else that it had. Only an added one is given the `evidence`."""
    keys, old, label, notices = _keys(graph.record), link.item or {}, link.label, graph.writing.notices
    item = old | dict(zip(keys, (int(link.head), int(link.tail), label), strict=True))
    if not old and "evidence" in (graph.reading.first_fact or ["evidence"]):
        item["evidence"] = list(evidence)
        notices[GIVEN_EVIDENCE] += 1
    if (names := graph.reading.label_names) and label != old.get(keys[2]):
        if label not in names:
            notices[GIVEN_TEXT] += 1
        item["relation_text"] = names.get(label, properties()[label].name if label in properties() else "")
    return item


class Docred(DocumentRecord):
    """An entity is its place in `vertexSet`."""

    name_keys = ("title",)
    relations = "labels"

    def __init__(self, record: Record, reading: ReadingRules) -> None:
        super().__init__(record, reading)
        self.sentences = sentence_texts(record["sents"], reading)
        self.text, self.sentence_starts = joined(self.sentences, reading)
        self.mentions = {str(entity): list(map(self._mention, own)) for entity, own in enumerate(record["vertexSet"])}
        head, tail, label = _keys(record)
        self.links = [
            Link(
                str(whole(item[head], "a fact's head")),
                str(whole(item[tail], "a fact's tail")),
                item[label],
                item,
                evidence=tuple(whole(each, "a fact's evidence") for each in item.get("evidence") or ()),
            )
            for item in rows_of(record["labels"])
        ]

    @classmethod
    def recognises(cls, record: Record) -> bool:
        return {"sents", "vertexSet"} <= record.keys()

    @classmethod
    def most_examples(cls, record: Record, reading: ReadingRules) -> int:
        return perm(len(record["vertexSet"]), 2)

    @classmethod
    def conventions(cls, records: Iterator[Record], reading: ReadingRules) -> ReadingRules:
        facts = cls.all_stated(records)
        first = next(facts, None)
        named = [first, *facts] if first and "relation_text" in first else []
        names = {each["relation_id"]: each["relation_text"] for each in named}
        return replace(reading, first_fact=first, label_names=names)

    def _mention(self, given: Record) -> Entity:
        if not 0 <= (sentence := whole(given["sent_id"], "a mention's sentence")) < len(self.sentences):
            return OUT_OF_RANGE
        start, end, *_ = given["pos"]
        span = self.sentences[sentence].span(start, end, given.get("type"), None, given.get("name"))
        if not 0 <= span.start <= span.end <= len(self.sentences[sentence].text):
            return OUT_OF_RANGE
        shift = self.sentence_starts[sentence]
        return Entity(span.start + shift, span.end + shift, *span[2:])

    def written(self, link: Link) -> Record:
        return _written(self, link, link.evidence)


class DocredSentences(Graph):
    """How 0.1 and 0.2 read DocRED: each ordered pair in the first sentence that it shares, once per label."""

    relations = "labels"
    lists_negatives = False

    def __init__(self, record: Record, reading: ReadingRules) -> None:
        super().__init__(record, reading)
        if len(record["vertexSet"]) > limits.DOCUMENT_ENTITIES:
            raise ValueError(f"over the limit of {limits.DOCUMENT_ENTITIES:,} entities")
        self.sentences = sentence_texts(record["sents"], reading)
        self.present: dict[int, dict[int, Entity]] = defaultdict(dict)  # by sentence, each entity's first mention
        self.places: dict[int, set[int]] = defaultdict(set)  # by entity, its sentences
        for entity, mentions in enumerate(record["vertexSet"]):
            id = f"{record.get('title', '')}#{entity}"
            for each in sorted(mentions, key=lambda mention: mention["pos"]):
                if (sentence := each["sent_id"]) not in self.places[entity]:
                    self.places[entity].add(sentence)
                    span = self.sentences[sentence].span(*each["pos"][:2], each.get("type"), id, each.get("name"))
                    self.present[sentence][entity] = span
        self.keys = _keys(record)
        self.links = list(map(self._link, rows_of(record["labels"])))

    @classmethod
    def recognises(cls, record: Record) -> bool:
        return Docred.recognises(record)

    def _link(self, fact: Record) -> Link:
        head, tail, label = (fact[key] for key in self.keys)
        shared = self.places[head] & self.places[tail]
        sentence = min(shared if shared and head != tail else self.places[head], default=0)
        return Link(head, tail, label, fact, sentence, unusable="" if shared else NO_SHARED_SENTENCE)

    def neighbours(self) -> Iterable[Neighbours]:
        return [(sentence, list(entities)) for sentence, entities in sorted(self.present.items())]

    def examples(self) -> list[Link]:
        """Pairs that share a sentence, and then labelled pairs that share none, in the head's first sentence."""
        listed = defaultdict(list)
        for link in self.links:
            listed[link[:2]].append(link)
        by_pair: dict[tuple[int, int], list[Link]] = {}
        for sentence, pair in self.pairs_of_neighbours():
            if pair not in by_pair:
                by_pair[pair] = listed.get(pair) or [Link(*pair, NEGATIVE, None, sentence)]
        return [link for links in (by_pair | listed).values() for link in links]

    def placed(self, link: Link) -> tuple[str, Entity, Entity]:
        present = {} if link.unusable else self.present[link.sentence]
        return self.sentences[link.sentence].text, present.get(link.head, EMPTY), present.get(link.tail, EMPTY)

    def wanted(self, link: Link, correction: Correction | None) -> list[Link]:
        """A fact is about the document. It goes only if the judged sentence is all that could support it."""
        wanted = super().wanted(link, correction)
        if link.item is None or link in wanted:
            return wanted
        if set(link.item.get("evidence") or self.places[link.head] | self.places[link.tail]) <= {link.sentence}:
            return wanted
        self.writing.notices[HOLDS_ELSEWHERE] += 1
        return [link, *wanted]

    def written(self, link: Link) -> Record:
        return _written(self, link, [link.sentence])


BY_SENTENCE = graph_format(
    "docred",
    DocredSentences,
    negative=NEGATIVE,
    sentences=lambda record, reading: len(record["sents"]),
    conventions=Docred.conventions,
)
FORMAT = document_format("docred", Docred, negative=NEGATIVE, by_sentence=BY_SENTENCE)
