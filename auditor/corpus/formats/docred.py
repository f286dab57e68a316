"""DocRED: each ordered pair of entities is audited in the first sentence that they share, once per label."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import accumulate

from auditor.corpus.examples import Entity
from auditor.corpus.formats.base import NO_SHARED_SENTENCE, Editing, ReadingRules, rows_of
from auditor.corpus.formats.graphs import Graph, Link, Neighbours, graph_format
from auditor.corpus.formats.spans import EMPTY, Text
from auditor.files import limits
from auditor.files.records import Record

NEGATIVE = "P0"
OWN_KEYS, HUGGING_FACE_KEYS = ("h", "t", "r"), ("head", "tail", "relation_id")
HOLDS_ELSEWHERE = "relations stay in their documents: the judged sentence does not state them, but others may"


class Docred(Graph):
    relations = "labels"
    lists_negatives = False

    def __init__(self, record: Record, reading: ReadingRules) -> None:
        super().__init__(record, reading)
        if len(record["vertexSet"]) > limits.DOCUMENT_ENTITIES:
            raise ValueError(f"over the limit of {limits.DOCUMENT_ENTITIES:,} entities")
        firsts = accumulate(map(len, record["sents"]), initial=0)
        self.sentences = [Text(words, reading, first) for words, first in zip(record["sents"], firsts, strict=False)]
        self.present: dict[int, dict[int, Entity]] = defaultdict(dict)  # by sentence, each entity's first mention
        self.places: dict[int, set[int]] = defaultdict(set)  # by entity, its sentences
        for entity, mentions in enumerate(record["vertexSet"]):
            id = f"{record.get('title', '')}#{entity}"
            for each in sorted(mentions, key=lambda mention: mention["pos"]):
                if (sentence := each["sent_id"]) not in self.places[entity]:
                    self.places[entity].add(sentence)
                    span = self.sentences[sentence].span(*each["pos"][:2], each.get("type"), id, each.get("name"))
                    self.present[sentence][entity] = span
        facts = rows_of(record["labels"])
        renamed = isinstance(record["labels"], dict) or any("relation_id" in fact for fact in facts[:1])
        self.keys = HUGGING_FACE_KEYS if renamed else OWN_KEYS
        self.links = list(map(self._link, facts))

    @classmethod
    def recognises(cls, record: Record) -> bool:
        return {"sents", "vertexSet"} <= record.keys()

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

    def stands(self, link: Link, editing: Editing) -> bool:
        """A fact is about the document. It goes only if the judged sentence is all that could support it."""
        support = link.item.get("evidence") or self.places[link.head] | self.places[link.tail]
        if elsewhere := bool(set(support) - {link.sentence}):
            editing.unheld[HOLDS_ELSEWHERE] += 1
        return elsewhere

    def written(self, link: Link) -> Record:
        fact = (link.item or {}) | dict(zip(self.keys, link[:3], strict=True)) | {"evidence": [link.sentence]}
        if self.keys == HUGGING_FACE_KEYS:
            names = {each.label: each.item.get("relation_text") for each in self.links}
            fact["relation_text"] = names.get(link.label) or link.label
        return fact


FORMAT = graph_format(
    "docred",
    ("sents", "vertexSet", "labels"),
    Docred,
    negative=NEGATIVE,
    sentences=lambda record: len(record["sents"]),
)
