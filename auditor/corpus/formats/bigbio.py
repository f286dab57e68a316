"""BigBio's `kb` schema: passages, mentions that may name their concepts, and relations between mentions."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import product
from typing import Any

from auditor.corpus.formats import doccano
from auditor.corpus.formats.base import ReadingRules, rows_of, set_rows, whole
from auditor.corpus.formats.documents import NO_CONCEPT, DocumentRecord, document_format, sentence_starts
from auditor.corpus.formats.graphs import Link
from auditor.corpus.formats.spans import Passages
from auditor.files.records import Record
from auditor.files.tables import cell_text

PARTS = ("passages", "entities", "events", "coreferences", "relations")  # whose ids are unique in the file


class Bigbio(DocumentRecord):
    """An entity is a `normalized` id, or a mention that has none. A fact's item is all the relations that state it."""

    name_keys = ("document_id", "id")

    def __init__(self, record: Record, reading: ReadingRules) -> None:
        super().__init__(record, reading)
        passages = Passages(doccano.bigbio_passages(record), reading)
        self.text, self.mentions = passages.text, {}
        self.members: dict[str, list[Any]] = defaultdict(list)  # by entity, its mentions' ids
        self.entities_of: dict[Any, list[str]] = {}  # by a mention's id
        annotations = [each for each in rows_of(record["entities"]) if each["offsets"]]
        for each, concepts in zip(annotations, _concepts(annotations, reading), strict=True):
            starts, ends = zip(*each["offsets"], strict=True)
            name = None if starts[1:] else each["text"][0]
            mention = passages.span(whole(min(starts)), whole(max(ends)), each.get("type"), name)
            self.entities_of[each["id"]] = concepts or [cell_text(each["id"])]
            for entity in self.entities_of[each["id"]]:
                self.mentions.setdefault(entity, []).append(mention._replace(id=entity if concepts else ""))
                self.members[entity].append(each["id"])
        self.directed = self.joins_mentions = not any(own[0].id for own in self.mentions.values())
        self.sentence_starts = sentence_starts(self.text, passages.starts, self.mentions)
        self.listed = rows_of(record["relations"])
        self.links = self._facts()

    def _facts(self) -> list[Link]:
        """BigBio states a fact for each pair of its concepts' mentions, and a mention may have several concepts.

        So of the facts that a relation could state, it states those for which most such pairs are related.
        """
        linked: dict[tuple[str, str, Any], set[tuple[Any, Any]]] = defaultdict(set)
        for relation in self.listed:
            for fact in self._could_state(relation):
                linked[fact].add((relation["arg1_id"], relation["arg2_id"]))
        stating = defaultdict(list)
        for relation in self.listed:
            shares = {
                fact: len(linked[fact]) / max(1, len(self.members[fact[0]]) * len(self.members[fact[1]]))
                for fact in self._could_state(relation)
            }
            for fact, share in shares.items():
                if share == max(shares.values()):
                    stating[fact].append(relation)
        return [Link(*fact, relations) for fact, relations in stating.items()]

    def _could_state(self, relation: Record) -> list[tuple[str, str, Any]]:
        heads, tails = (self.entities_of.get(id, [cell_text(id)]) for id in (relation["arg1_id"], relation["arg2_id"]))
        return [(head, tail, relation["type"]) for head, tail in product(heads, tails)]

    @classmethod
    def recognises(cls, record: Record) -> bool:
        return {"entities", "relations"} <= record.keys() and "offsets" in rows_of(record["passages"])[0]

    def stored(self, facts: list[Link]) -> list[Record]:
        instead = {id(relation): relation for fact in facts if not fact.changed for relation in fact.item}
        further: list[Record] = []
        for fact in (fact for fact in facts if fact.changed):
            if fact.item is None or any(id(relation) in instead for relation in fact.item):  # another fact has it too
                further += self._new(fact)
            else:
                instead |= {id(relation): self._changed(relation, fact) for relation in fact.item}
        staying = [instead[id(each)] for each in self.listed if id(each) in instead]
        set_rows(self.record, "relations", staying + further)
        return [self.record]

    def _changed(self, relation: Record, fact: Link) -> Record:
        ends = [relation["arg1_id"], relation["arg2_id"]]
        head, tail = (
            ends if ends[0] in self.members[fact.head] and ends[1] in self.members[fact.tail] else reversed(ends)
        )
        emptied: Record = {"normalized": []} if relation.get("normalized") and relation["type"] != fact.label else {}
        return relation | {"type": fact.label, "arg1_id": head, "arg2_id": tail} | emptied

    def _new(self, fact: Link) -> Iterator[Record]:
        """A fact of two concepts is a relation for each pair of their mentions."""
        like = (self.reading.first_fact or {}).get("id")
        if not cell_text(like).isdecimal():
            like = f"{self.name_of(self.record)}_relation"
        for head, tail in product(self.members[fact.head], self.members[fact.tail]):
            yield {
                "id": self.writing.new_id(like),
                "type": fact.label,
                "arg1_id": head,
                "arg2_id": tail,
                "normalized": [],
            }


def _concepts(mentions: list[Record], reading: ReadingRules) -> list[list[str]]:
    """For each mention, its concepts' ids. One that two databases use in this document has the database's name too."""
    named = [
        {(cell_text(each.get("db_name")), cell_text(each["db_id"])) for each in rows_of(mention.get("normalized"))}
        for mention in mentions
    ]
    databases = Counter(id for _, id in set().union(*named) if not reading.rules_of_0_3)
    concepts = [
        sorted({f"{database}:{id}" if databases[id] > 1 else id for database, id in own if id not in NO_CONCEPT})
        for own in named
    ]
    return [[",".join(ids)] if ids and reading.rules_of_0_3 else ids for ids in concepts]


def _ids(record: Record) -> list[Any]:
    return [record.get("id"), *(each.get("id") for part in PARTS for each in rows_of(record.get(part)))]


FORMAT = document_format(
    "bigbio",
    Bigbio,
    ids=_ids,
    may_join_mentions=True,
    by_sentence=doccano.FORMAT,
)
