"""BioC, as JSON or XML: documents of passages, with annotations, and relations between concepts or annotations.

XML is read into the records that the JSON has. A release replaces only the bytes of the relations that change.
"""

import io
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import count
from typing import Any
from xml.etree.ElementTree import Element, ParseError, SubElement, iterparse, tostring

from auditor.corpus.formats.base import (
    LEFT_EMPTY,
    NEGATED,
    NOT_A_PAIR,
    ReadingRules,
    first_key,
    first_value,
    negates,
    whole,
)
from auditor.corpus.formats.documents import (
    DocumentRecord,
    by_concept,
    document_format,
    has_joined_ids,
    sentence_starts,
)
from auditor.corpus.formats.graphs import Link, unused_number
from auditor.corpus.formats.spans import Passages
from auditor.errors import AuditorError
from auditor.files.grids import Delimited
from auditor.files.records import Container, Record, RecordsByRow, encode_text
from auditor.files.sources import Source
from auditor.files.tables import cell_text

CONCEPT_KEYS = ("identifier", "Identifier", "MESH", "concept_id", "NCBI Gene")
LABEL_KEYS = ("type", "relation", "relation type")
END_KEYS = (("entity1", "entity2"), ("Chemical", "Disease"), ("role1", "role2"), ("Gene1", "Gene2"))
PLACE = "place"  # of a relation, or of the closing tag of what can hold one: the span of its match of `PLACED`
PLACED_TAGS = ("document", "passage", "sentence", "relation")
NO_MARKUP = r"<!--.*?-->|<!\[CDATA\[.*?]]>|<\?.*?\?>"
# ElementTree tells no positions, and writing its tree back would change quotes, entities and line ends.
PLACED = re.compile(
    rf"""{NO_MARKUP} | (
        <(?:{"|".join(PLACED_TAGS)}) (?:\s+ [^\s=>]+ \s*=\s* (?:"[^"]*"|'[^']*'))* \s*/>
        | <relation[\s>] (?:{NO_MARKUP}|.)*? </relation\s*>
        | </(?:{"|".join(PLACED_TAGS)})\s*>
    )""",
    re.DOTALL | re.VERBOSE,
)
AMBIGUOUS = "the relation names an id that several annotations have"

Scope = tuple[int, ...]  # empty for the document, a passage's number, or that and a sentence's


class XmlCollection:
    """No DTD is read, and no entity but XML's own five is taken."""

    suffix = ".xml"

    def __init__(self, source: Source, text: str, encoding: str) -> None:
        if "<!ENTITY" in text:
            raise AuditorError(f"{source} declares an entity, and entities are never expanded. Write its characters.")
        self.text, self.encoding = text, encoding
        self.documents: list[Record] = []
        spans = (match.span() for match in PLACED.finditer(text) if match[1])
        plain = re.sub(r"(<collection[^>]*\s)xmlns=", r"\1namespace=", text.lstrip(), count=1)  # so tags have none
        places, where = {}, ""
        try:
            for _, element in iterparse(io.StringIO(plain)):
                if element.tag == "id":
                    where = f" in the document {element.text!r}"
                if element.tag in PLACED_TAGS:
                    places[element] = next(spans)
                if element.tag == "document":
                    self.documents.append(_record(element, places))
                    places.clear()
                    element.clear()
        except ParseError as error:
            raise AuditorError(f"{source} is not valid XML{where}: {error}.") from None

    def records(self) -> Iterator[tuple[int, Any]]:
        return enumerate(self.documents, start=1)

    def rewritten(self, changes: RecordsByRow) -> bytes:
        splices: list[tuple[int, int, str]] = []
        for number, [record] in changes.items():
            for old, new in zip(_parts(self.documents[number - 1]).values(), _parts(record).values(), strict=True):
                splices += self._splices(old, new["relations"])
        text, done = "", 0
        for start, end, content in sorted(splices):
            text += self.text[done:start] + content
            done = end
        return encode_text(text + self.text[done:], self.encoding)

    def _splices(self, part: Record, relations: list[Record]) -> Iterator[tuple[int, int, str]]:
        """The start, end and new content of each stretch of the file that changes if the part has these relations."""
        staying = {each[PLACE]: each for each in relations if PLACE in each}
        indent = ""
        for old in part["relations"]:
            start, end = old[PLACE]
            indent = self.text[self._before_space(start) : start]
            if old[PLACE] not in staying:
                yield start - len(indent), end, ""
            elif staying[old[PLACE]] != old:
                yield start, end, _xml(staying[old[PLACE]])
        at = self._before_space(part[PLACE][0])
        yield at, at, "".join(indent + _xml(each) for each in relations if PLACE not in each)

    def _before_space(self, at: int) -> int:
        while self.text[at - 1 : at].isspace():
            at -= 1
        return at


def _record(element: Element, places: dict[Element, tuple[int, int]], depth: int = 3) -> Record:
    """The element as BioC's JSON has it."""
    record: Record = {"infons": {each.get("key"): each.text or "" for each in element.iterfind("infon")}}
    record |= element.attrib | {each.tag: each.text or "" for each in element if each.tag in ("id", "offset", "text")}
    for tag in ("passage", "sentence", "annotation", "relation") if depth else ():
        record[f"{tag}s"] = [_record(each, places, depth - 1) for each in element.iterfind(tag)]
    for tag in ("location", "node"):
        record[f"{tag}s"] = [each.attrib for each in element.iterfind(tag)]
    return record | {PLACE: places.get(element)}


def _xml(relation: Record) -> str:
    element = Element("relation", {"id": relation["id"]} if "id" in relation else {})
    for key, value in relation["infons"].items():
        SubElement(element, "infon", key=key).text = value
    for node in relation.get("nodes", ()):
        SubElement(element, "node", node)
    return tostring(element, encoding="unicode")


def reopened(container: Container) -> Container | None:
    if isinstance(container, Delimited) and container.text.lstrip().startswith("<") and "<collection" in container.text:
        return XmlCollection(container.source, container.text, container.encoding)
    return None


def _parts(record: Record) -> dict[Scope, Record]:
    """The document, its passages and their sentences. Each may have annotations and relations."""
    parts: dict[Scope, Record] = {(): record}
    for number, passage in enumerate(record["passages"]):
        parts[number,] = passage
        parts |= {(number, at): sentence for at, sentence in enumerate(passage.get("sentences") or ())}
    return parts


def _listed(record: Record, key: str) -> list[tuple[Scope, Record]]:
    return [(scope, each) for scope, part in _parts(record).items() for each in part.get(key) or ()]


def _joins_two(relation: Record) -> bool:
    return bool(_end_keys(relation)) or len(_nodes(relation)) == 2


def _end_keys(relation: Record) -> tuple[str, str] | None:
    """The infons that name a relation's concepts. None if its nodes name annotations."""
    return next((keys for keys in END_KEYS if {*keys} <= relation["infons"].keys()), None)


class Bioc(DocumentRecord):
    """Its entities are concepts or annotations, as in the file's first relation."""

    def __init__(self, record: Record, reading: ReadingRules) -> None:
        super().__init__(record, reading)
        parts = [part for scope, part in _parts(record).items() if scope and part.get("text")]
        passages = Passages([(whole(part["offset"], "a passage's offset"), part["text"]) for part in parts], reading)
        like = next(filter(_joins_two, self.stated(record)), reading.first_fact)
        self.like = like or {"infons": dict.fromkeys(END_KEYS[0])}
        self.directed = self.joins_mentions = _end_keys(self.like) is None
        self.text, self.mentions = passages.text, {}
        self.bearers: dict[str, dict[str, Scope]] = defaultdict(dict)  # by id, the entities that have it
        self.ids: dict[str, str] = {}  # by entity
        of_concepts = []
        for scope, annotation in _listed(record, "annotations"):
            if not (places := annotation.get("locations")):
                continue  # it is about the whole text, as a keyword is
            infons = annotation["infons"]
            start = min(whole(each["offset"]) for each in places)
            end = max(whole(each["offset"]) + whole(each["length"]) for each in places)
            mention = passages.span(start, end, infons.get("type"), None if places[1:] else annotation.get("text"))
            if self.joins_mentions and "id" in annotation:
                self.mentions[self._entity(cell_text(annotation["id"]), scope)] = [mention]
            elif infons.get("CompositeRole") != "IndividualMention":  # the composite mention has its concept too
                of_concepts.append(mention._replace(id=cell_text(first_value(infons, CONCEPT_KEYS))))
        self.links = [self._fact(*each) for each in _listed(record, "relations")]
        if not self.joins_mentions:
            self.mentions = by_concept(of_concepts, self.links, reading)
        self.sentence_starts = sentence_starts(self.text, passages.starts, self.mentions)

    @classmethod
    def recognises(cls, record: Record) -> bool:
        return any("offset" in passage for passage in record["passages"])

    @classmethod
    def stated(cls, record: Record) -> list[Any]:
        return [relation for _, relation in _listed(record, "relations")]

    @classmethod
    def conventions(cls, records: Iterator[Record], reading: ReadingRules) -> ReadingRules:
        relations = list(filter(_joins_two, cls.all_stated(records)))
        ids = (_concept(key, each["infons"][key]) for each in relations for key in _end_keys(each) or ())
        return replace(reading, first_fact=next(iter(relations), None), joined_ids=has_joined_ids(ids))

    def _entity(self, id: str, scope: Scope) -> str:
        """A new annotation's name. Its id need only be unique in the passage or sentence that holds a relation."""
        earlier = 0 if self.reading.rules_of_0_3 else len(self.bearers[id])
        entity = f"{id} ({earlier + 1})" if earlier else id
        self.bearers[id][entity], self.ids[entity] = scope, id
        return entity

    def _named(self, id: str, scope: Scope) -> list[str]:
        """The entities that a relation in `scope` may mean by the id: those of the nearest part that has any."""
        for around in (scope, scope[:1], ()):
            if found := [entity for entity, own in self.bearers[id].items() if own[: len(around)] == around]:
                return found
        return [id]

    def _holder(self, head: str, tail: str) -> Scope | None:
        """The widest part in which a relation's ids would mean these two."""
        if not self.joins_mentions:
            return ()
        own = self.bearers[self.ids[head]][head]
        for scope in ((), own[:1], own):
            if all(self._named(self.ids[entity], scope) == [entity] for entity in (head, tail)):
                return scope
        return None

    def may_relate(self, head: str, tail: str) -> bool:
        return self._holder(head, tail) is not None

    def _fact(self, scope: Scope, relation: Record) -> Link:
        infons = relation["infons"]
        if not _joins_two(relation):
            return Link("", "", None, relation, unusable=NOT_A_PAIR)
        if keys := _end_keys(relation):
            heads, tails = ([_concept(key, infons[key])] for key in keys)
        else:
            heads, tails = (self._named(cell_text(node["refid"]), scope) for node in _nodes(relation))
        fact = Link(heads[0], tails[0], first_value(infons, LABEL_KEYS), relation)
        if heads[1:] or tails[1:]:
            return fact._replace(unusable=AMBIGUOUS)
        if not self.reading.rules_of_0_3 and any(value and negates(key, value) for key, value in infons.items()):
            return fact._replace(unusable=NEGATED)
        return fact

    def stored(self, facts: list[Link]) -> list[Record]:
        numbers = count(unused_number(fact.item.get("id") for fact in self.links))
        instead = {
            id(fact.item): self._written(fact, fact.item) if fact.changed else fact.item for fact in facts if fact.item
        }
        parts = _parts(self.record)
        for part in parts.values():
            if part.get("relations"):
                part["relations"] = [instead[id(each)] for each in part["relations"] if id(each) in instead]
        for fact in (fact for fact in facts if fact.item is None):
            part = parts[self._holder(fact.head, fact.tail) or ()]
            added = self._written(fact, self._blank(f"R{next(numbers)}"))
            part["relations"] = [*(part.get("relations") or ()), added]
        return [self.record]

    def _blank(self, id: str) -> Record:
        """With the keys that the file's relations have for their entities, their label and their novelty."""
        needed = [*(_end_keys(self.like) or ()), *LABEL_KEYS]
        infons = {key: value for key, value in self.like["infons"].items() if key in needed}
        if "novel" in self.like["infons"]:
            infons["novel"] = ""
            self.writing.notices[LEFT_EMPTY.format("novelty")] += 1
        blank = {"id": id, "infons": infons}
        if "nodes" in self.like:
            blank["nodes"] = self.like["nodes"] if self.joins_mentions else []
        return blank

    def _written(self, fact: Link, like: Record) -> Record:
        infons = like["infons"] | {first_key(like["infons"], LABEL_KEYS) or "type": fact.label}
        if not (keys := _end_keys(like)):
            nodes = [node | {"refid": self.ids[each]} for node, each in zip(_nodes(like), fact[:2], strict=True)]
            return like | {"infons": infons, "nodes": nodes}
        for key, entity in zip(keys, fact[:2], strict=True):
            if _concept(key, infons[key]) == entity:
                continue
            type = self.mentions[entity][0].type
            if isinstance(infons[key], dict):
                infons[key] = {"identifier": entity, "type": type}
            else:
                infons[key] = f"{type}|{entity}" if key.startswith("role") else entity
        return like | {"infons": infons}


def _nodes(relation: Record) -> list[Record]:
    """With the head first."""
    nodes = relation.get("nodes") or []
    return sorted(nodes, key=lambda node: cell_text(node.get("role")).casefold() in ("arg2", "object", "tail"))


def _concept(key: str, value: Any) -> str:
    """PubTator 3 gives a role as an object, or as its type, a bar and its id."""
    if isinstance(value, dict):
        return cell_text(value["identifier"])
    return cell_text(value).split("|", 1)[-1] if key.startswith("role") else cell_text(value)


FORMAT = document_format("bioc", Bioc, reopened=reopened, may_join_mentions=True)
