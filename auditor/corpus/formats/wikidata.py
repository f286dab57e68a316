"""The Wikidata corpus (Sorokin & Gurevych 2017): a sentence with its vertices and edges."""

from collections.abc import Iterator

from auditor.corpus.examples import Correction, Entity
from auditor.corpus.formats.base import Format, Pair, Tokens, swap_fields
from auditor.files.grids import Record

LITERAL_TYPES = {"DATE": "date", "NUMERIC": "number", "NUMBER": "number"}


def pairs(record: Record) -> Iterator[Pair]:
    tokens = Tokens(record["tokens"])
    vertices = {tuple(vertex.get("tokenpositions") or ()): vertex for vertex in record.get("vertexSet") or ()}

    def entity(positions: list[int] | None) -> Entity:
        vertex = vertices.get(tuple(positions or ()), {})
        return tokens.covering(positions or (), LITERAL_TYPES.get(vertex.get("type", "")), vertex.get("kbID"))

    for number, edge in enumerate(record["edgeSet"]):
        yield Pair(tokens.text, entity(edge.get("left")), entity(edge.get("right")), edge.get("kbID"), edge=number)


def correct(record: Record, corrections: dict[tuple[int, int], Correction], negative: str) -> None:
    for (_, number), correction in corrections.items():
        edge = record["edgeSet"][number]
        edge["kbID"] = correction.label
        if correction.swap:
            swap_fields(edge, "left", "right")


FORMAT = Format("wikidata", lambda record: "edgeSet" in record, pairs, correct, negative="P0")
