"""BioC, as JSON or XML: documents of passages, with annotations, and relations between concepts or annotations.

XML is read into the records that the JSON has. A release replaces only the bytes of the relations that change.
"""

from collections.abc import Iterator
from itertools import count
from typing import Any
from xml.etree.ElementTree import Element, SubElement, TreeBuilder, tostring
from xml.parsers import expat

from auditor.corpus.formats.base import Editing, ReadingRules, first_key, first_value, whole
from auditor.corpus.formats.documents import DocumentRecord, Fact, concepts, document_format, sentence_starts
from auditor.corpus.formats.graphs import unused_number
from auditor.corpus.formats.spans import Passages
from auditor.errors import AuditorError
from auditor.files.grids import Delimited
from auditor.files.records import Container, Record, Replacements, encode_text
from auditor.files.sources import Source
from auditor.files.tables import cell_text

CONCEPT_KEYS = ("identifier", "Identifier", "MESH", "concept_id", "NCBI Gene")
LABEL_KEYS = ("type", "relation", "relation type")
END_KEYS = (("entity1", "entity2"), ("Chemical", "Disease"), ("role1", "role2"), ("Gene1", "Gene2"))
PLACE = "bytes"  # of a relation or a document in the XML


class XmlCollection:
    """No DTD is read, and no entity but XML's own five is taken."""

    suffix = ".xml"

    def __init__(self, source: Source, text: str, encoding: str) -> None:
        self.source, self.data, self.encoding = source, text.encode(), encoding
        self.documents: list[Record] = []
        self._builder, self._document = TreeBuilder(), Element("document")
        self._places: dict[Element, list[int]] = {}
        parser = self._parser = expat.ParserCreate("utf-8")
        parser.buffer_text = True
        parser.StartElementHandler, parser.EndElementHandler = self._start, self._end
        parser.CharacterDataHandler = self._builder.data
        parser.EntityDeclHandler = parser.SkippedEntityHandler = self._refuse_entity
        self._skipped = len(self.data) - len(self.data.lstrip())
        try:
            parser.Parse(self.data.lstrip(), True)
        except expat.ExpatError as error:
            raise AuditorError(f"{source} is not valid XML{self._where()}: {error}.") from None

    def records(self) -> Iterator[tuple[int, Any]]:
        return enumerate(self.documents, start=1)

    def rewritten(self, changes: Replacements) -> bytes:
        pieces, done = [], 0
        for number, [record] in sorted(changes.items()):
            old, new = _relations(self.documents[number - 1]), _relations(record)
            staying = {each[PLACE][0]: each for each in new if PLACE in each}
            indent = b""
            for relation in sorted(old, key=lambda each: each[PLACE]):
                start, end = relation[PLACE]
                before = self.data[done:start]
                indent = before[len(before.rstrip()) :]
                if start not in staying:
                    pieces.append(before.rstrip())
                else:
                    pieces += [before, self.data[start:end] if staying[start] == relation else _xml(staying[start])]
                done = end
            rest = self.data[done : self.data.rindex(b"<", 0, record[PLACE][1])].rstrip()
            pieces += [rest, *(indent + _xml(each) for each in new if PLACE not in each)]
            done += len(rest)
        return encode_text(b"".join([*pieces, self.data[done:]]).decode(), self.encoding)

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        element = self._builder.start(tag, attributes)
        if tag == "document":
            self._document = element
        if tag in ("document", "relation"):
            self._places[element] = [self._parser.CurrentByteIndex + self._skipped]

    def _end(self, tag: str) -> None:
        element = self._builder.end(tag)
        if element in self._places:
            at = self._parser.CurrentByteIndex + self._skipped
            is_closing_tag = self.data.startswith(f"</{tag}".encode(), at)  # and not the end of `<relation/>`
            self._places[element].append(self.data.index(b">", at) + 1 if is_closing_tag else at)
        if tag == "document":
            self.documents.append(self._record(element))
            self._places.clear()
            element.clear()

    def _record(self, element: Element, depth: int = 3) -> Record:
        record: Record = {"infons": {each.get("key"): each.text or "" for each in element.iterfind("infon")}}
        record |= element.attrib | {
            each.tag: each.text or "" for each in element if each.tag in ("id", "offset", "text")
        }
        for tag in ("passage", "sentence", "annotation", "relation") if depth else ():
            record[f"{tag}s"] = [self._record(each, depth - 1) for each in element.iterfind(tag)]
        for tag in ("location", "node"):
            record[f"{tag}s"] = [each.attrib for each in element.iterfind(tag)]
        if element in self._places:
            record[PLACE] = self._places[element]
        return record

    def _where(self) -> str:
        id = self._document.findtext("id")
        return f" in the document {id!r}" if id else ""

    def _refuse_entity(self, name: str, *details: object) -> None:
        raise AuditorError(
            f"{self.source} has the XML entity {name[:40]!r}{self._where()}, and entities are never expanded. "
            "Write its characters in its place."
        )


def _xml(relation: Record) -> bytes:
    element = Element("relation", {"id": relation["id"]} if "id" in relation else {})
    for key, value in relation["infons"].items():
        SubElement(element, "infon", key=key).text = value
    for node in relation.get("nodes", ()):
        SubElement(element, "node", node)
    return tostring(element, encoding="unicode").encode()


def reopened(container: Container) -> Container | None:
    if isinstance(container, Delimited) and container.text.lstrip().startswith("<") and "<collection" in container.text:
        return XmlCollection(container.source, container.text, container.encoding)
    return None


def _parts(record: Record) -> list[Record]:
    """The document, its passages and their sentences. Each may have annotations and relations."""
    return [record, *(part for each in record["passages"] for part in (each, *(each.get("sentences") or ())))]


def _relations(record: Record) -> list[Record]:
    return [relation for part in _parts(record) for relation in part.get("relations") or ()]


def _end_keys(relation: Record) -> tuple[str, str] | None:
    """The infons that name a relation's concepts. None if its nodes name annotations."""
    return next((keys for keys in END_KEYS if {*keys} <= relation["infons"].keys()), None)


class Bioc(DocumentRecord):
    """Its entities are concepts or annotations, as in the file's first relation."""

    def __init__(self, record: Record, reading: ReadingRules) -> None:
        super().__init__(record, reading)
        parts = _parts(record)
        texts = [(whole(part["offset"], "a passage's offset"), part["text"]) for part in parts[1:] if part.get("text")]
        passages = Passages(texts, reading)
        self.like = next(iter(_relations(record)), reading.first_fact) or {"infons": dict.fromkeys(END_KEYS[0])}
        self.directed = self.joins_mentions = _end_keys(self.like) is None
        self.text, self.mentions = passages.text, {}
        self.facts = list(map(self._fact, _relations(record)))
        related = {entity for fact in self.facts for entity in fact[:2]}
        for annotation in (each for part in parts for each in part.get("annotations") or ()):
            infons, places = annotation["infons"], annotation["locations"]
            if infons.get("CompositeRole") == "IndividualMention" and not self.joins_mentions:
                continue  # the composite mention has its concept too
            start = min(whole(each["offset"]) for each in places)
            end = max(whole(each["offset"]) + whole(each["length"]) for each in places)
            mention = passages.span(start, end, infons.get("type"), None if places[1:] else annotation.get("text"))
            if self.joins_mentions:
                self.mentions[cell_text(annotation["id"])] = [mention]
            else:
                for id in concepts(first_value(infons, CONCEPT_KEYS), related):
                    self.mentions.setdefault(id, []).append(mention._replace(id=id))
        self.sentence_starts = sentence_starts(self.text, passages.starts, self.mentions)

    @classmethod
    def recognises(cls, record: Record) -> bool:
        return any("offset" in passage for passage in record["passages"])

    @classmethod
    def stated(cls, record: Record) -> list[Any]:
        return _relations(record)

    def _fact(self, relation: Record) -> Fact:
        infons = relation["infons"]
        if keys := _end_keys(relation):
            ends = [_concept(key, infons[key]) for key in keys]
        else:
            ends = [cell_text(node["refid"]) for node in _nodes(relation)]
        if len(ends) != 2:
            raise ValueError(f"the relation {relation.get('id', '')!r} does not name two entities")
        return Fact(ends[0], ends[1], first_value(infons, LABEL_KEYS), relation)

    def stored(self, facts: list[Fact], editing: Editing) -> Record:
        numbers = count(unused_number(fact.item.get("id") for fact in self.facts))
        new = [self._written(fact, self._blank(f"R{next(numbers)}")) for fact in facts if fact.item is None]
        instead = {
            id(fact.item): self._written(fact, fact.item) if fact.changed else fact.item for fact in facts if fact.item
        }
        for part in _parts(self.record):
            if part.get("relations"):
                part["relations"] = [instead[id(each)] for each in part["relations"] if id(each) in instead]
        if new:
            self.record["relations"] = [*(self.record.get("relations") or ()), *new]
        return self.record

    def _blank(self, id: str) -> Record:
        """With the keys of the file's relations. Nobody has said that an added fact is novel."""
        needed = [*(_end_keys(self.like) or ()), *LABEL_KEYS]
        infons = {
            key: "No" if key == "novel" else value
            for key, value in self.like["infons"].items()
            if key in (*needed, "novel")
        }
        blank = {"id": id, "infons": infons}
        if "nodes" in self.like:
            blank["nodes"] = self.like["nodes"] if self.joins_mentions else []
        return blank

    def _written(self, fact: Fact, like: Record) -> Record:
        infons = like["infons"] | {first_key(like["infons"], LABEL_KEYS) or "type": fact.label}
        if not (keys := _end_keys(like)):
            nodes = [node | {"refid": entity} for node, entity in zip(_nodes(like), fact[:2], strict=True)]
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


FORMAT = document_format("bioc", ("passages", "relations"), Bioc, reopened=reopened, may_join_mentions=True)
