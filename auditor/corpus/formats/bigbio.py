"""BigBio's `kb` schema: passages, mentions that may name their concepts, and relations between mentions."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import product
from typing import Any

from auditor.corpus.formats import doccano
from auditor.corpus.formats.base import Editing, ReadingRules, rows_of, set_rows, whole
from auditor.corpus.formats.documents import NO_CONCEPT, DocumentRecord, Fact, document_format, sentence_starts
from auditor.corpus.formats.spans import Passages
from auditor.files.records import Record
from auditor.files.tables import cell_text

PARTS = ("passages", "entities", "events", "coreferences", "relations")  # whose ids are unique in the file


class Bigbio(DocumentRecord):
    """Mentions with the same `normalized` ids are one entity. A fact's item is all the relations that state it."""

    name_keys = ("document_id", "id")

    def __init__(self, record: Record, reading: ReadingRules) -> None:
        super().__init__(record, reading)
        texts = [
            (whole(start, "a passage's offset"), words)
            for passage in rows_of(record["passages"])
            for (start, _), words in zip(passage["offsets"], passage["text"], strict=True)
        ]
        passages = Passages(texts, reading)
        self.text, self.mentions = passages.text, {}
        self.members: dict[str, list[Any]] = defaultdict(list)  # by entity, its mentions' ids
        for each in rows_of(record["entities"]):
            ids = {cell_text(concept["db_id"]) for concept in rows_of(each.get("normalized"))}
            concept, places = ",".join(sorted(ids - NO_CONCEPT)), each["offsets"]
            name = None if places[1:] else each["text"][0]
            mention = passages.span(whole(min(places)[0]), whole(max(places)[1]), each.get("type"), name)
            entity = concept or cell_text(each["id"])
            self.mentions.setdefault(entity, []).append(mention._replace(id=concept))
            self.members[entity].append(each["id"])
        self.directed = self.joins_mentions = not any(own[0].id for own in self.mentions.values())
        self.sentence_starts = sentence_starts(self.text, passages.starts, self.mentions)
        self.entity_of = {id: entity for entity, ids in self.members.items() for id in ids}
        self.relations, stating = rows_of(record["relations"]), defaultdict(list)
        for relation in self.relations:
            head, tail = (self.entity_of.get(id, cell_text(id)) for id in (relation["arg1_id"], relation["arg2_id"]))
            stating[head, tail, relation["type"]].append(relation)
        self.facts = [Fact(head, tail, label, relations) for (head, tail, label), relations in stating.items()]

    @classmethod
    def recognises(cls, record: Record) -> bool:
        return {"entities", "relations"} <= record.keys() and "offsets" in rows_of(record["passages"])[0]

    def stored(self, facts: list[Fact], editing: Editing) -> Record:
        instead: dict[int, Record] = {}
        further: list[Record] = []
        for fact in facts:
            if fact.item is None:
                further += self._new(fact, editing)
            for relation in fact.item or ():
                instead[id(relation)] = self._changed(relation, fact) if fact.changed else relation
        staying = [instead[id(each)] for each in self.relations if id(each) in instead]
        set_rows(self.record, "relations", staying + further)
        return self.record

    def _changed(self, relation: Record, fact: Fact) -> Record:
        ends = [relation["arg1_id"], relation["arg2_id"]]
        head, tail = ends if self.entity_of[ends[0]] == fact.head else reversed(ends)
        emptied: Record = {"normalized": []} if relation.get("normalized") and relation["type"] != fact.label else {}
        return relation | {"type": fact.label, "arg1_id": head, "arg2_id": tail} | emptied

    def _new(self, fact: Fact, editing: Editing) -> Iterator[Record]:
        """A fact of two concepts is a relation for each pair of their mentions."""
        like = (self.reading.first_fact or {}).get("id")
        if not cell_text(like).isdecimal():
            like = f"{self.name_of(self.record)}_relation"
        for head, tail in product(self.members[fact.head], self.members[fact.tail]):
            yield {"id": editing.new_id(like), "type": fact.label, "arg1_id": head, "arg2_id": tail, "normalized": []}


def _ids(record: Record) -> list[Any]:
    return [record.get("id"), *(each.get("id") for part in PARTS for each in rows_of(record.get(part)))]


FORMAT = document_format(
    "bigbio",
    ("passages", "entities", "relations"),
    Bigbio,
    ids=_ids,
    may_join_mentions=True,
    by_sentence=doccano.FORMAT,
)
