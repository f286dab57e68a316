"""Wiki-ZSL and FewRel as RelationPrompt ships them: each triplet repeats the tokens, and lists its entities' own."""

from collections.abc import Iterable

from auditor.corpus.examples import Entity
from auditor.corpus.formats.base import ReadingRules, rows_of
from auditor.corpus.formats.graphs import Graph, Link, Neighbours, graph_format
from auditor.corpus.formats.spans import Text
from auditor.files.records import Record


class Triplets(Graph):
    """An entity's key is its sentence's tokens and its own positions."""

    relations = "triplets"

    def __init__(self, record: Record, reading: ReadingRules) -> None:
        super().__init__(record, reading)
        self.texts: dict[tuple[str, ...], Text] = {}
        self.ids: dict[tuple[Text, tuple[int, ...]], str | None] = {}
        self.links = []
        for each in rows_of(record["triplets"]):
            tokens = tuple(each["tokens"])
            text = self.texts.get(tokens) or self.texts.setdefault(tokens, Text(tokens, reading))
            head, tail = (text, tuple(each["head"])), (text, tuple(each["tail"]))
            self.ids[head], self.ids[tail] = each.get("head_id"), each.get("tail_id")
            self.links.append(Link(head, tail, each["label"], each))

    @classmethod
    def recognises(cls, record: Record) -> bool:
        return any("tokens" in each for each in rows_of(record.get("triplets"))[:1])

    def placed(self, link: Link) -> tuple[str, Entity, Entity]:
        head, tail, text = link.head, link.tail, link.head[0]
        return text.text, text.covering(head[1], id=self.ids[head]), text.covering(tail[1], id=self.ids[tail])

    def neighbours(self) -> Iterable[Neighbours]:
        return [(0, [key for key in self.ids if key[0] is text]) for text in self.texts.values()]

    def written(self, link: Link) -> Record:
        like = link.item or next(each.item for each in self.links if each.head[0] is link.head[0])
        label_id = like.get("label_id") if like["label"] == link.label else ""
        optional = {"head_id": self.ids[link.head], "tail_id": self.ids[link.tail], "label_id": label_id}
        own = {"head": list(link.head[1]), "tail": list(link.tail[1]), "label": link.label}
        return like | own | {key: value for key, value in optional.items() if key in like}

    def stored(self, links: list[Link]) -> list[Record]:
        return super().stored(links) if links else []  # without a triplet it would have no sentence


FORMAT = graph_format("wikizsl", Triplets)
