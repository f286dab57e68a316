"""The Wikidata corpus (Sorokin & Gurevych 2017), and Wiki-ZSL as first published: a sentence's vertices and edges."""

from collections.abc import Iterable

from auditor.corpus.examples import Entity
from auditor.corpus.formats.base import ReadingRules
from auditor.corpus.formats.graphs import Graph, Link, Neighbours, graph_format
from auditor.corpus.formats.spans import Text
from auditor.files.records import Record

LITERAL_TYPES = {"DATE": "date", "NUMERIC": "number", "NUMERICAL": "number", "NUMBER": "number"}


class EdgeSet(Graph):
    """An entity's key is its token positions."""

    relations = "edgeSet"
    lists_negatives = True

    def __init__(self, record: Record, reading: ReadingRules) -> None:
        super().__init__(record, reading)
        self.tokens = Text(record["tokens"], reading)
        self.vertices = {tuple(each.get("tokenpositions") or ()): each for each in record.get("vertexSet") or ()}
        self.entities: dict[tuple[int, ...], Entity] = {}
        self.links = [
            Link(tuple(edge.get("left") or ()), tuple(edge.get("right") or ()), edge.get("kbID"), edge)
            for edge in record["edgeSet"]
        ]

    @classmethod
    def recognises(cls, record: Record) -> bool:
        return "edgeSet" in record

    def _entity(self, positions: tuple[int, ...]) -> Entity:
        if positions not in self.entities:
            vertex = self.vertices.get(positions, {})
            type = LITERAL_TYPES.get(vertex.get("type", ""))
            self.entities[positions] = self.tokens.covering(positions, type, vertex.get("kbID") or None)
        return self.entities[positions]

    def placed(self, link: Link) -> tuple[str, Entity, Entity]:
        return self.tokens.text, self._entity(link.head), self._entity(link.tail)

    def neighbours(self) -> Iterable[Neighbours]:
        return [(0, [positions for positions in self.vertices if positions])]

    def written(self, link: Link) -> Record:
        return (link.item or {}) | {"kbID": link.label, "left": list(link.head), "right": list(link.tail)}


FORMAT = graph_format("wikidata", EdgeSet, negative="P0")
