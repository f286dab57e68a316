"""DyGIE (SciERC, ACE): lists by sentence, with positions that run through the document and inclusive ends."""

from collections.abc import Iterable
from itertools import accumulate
from typing import Any

from auditor.corpus.examples import Entity
from auditor.corpus.formats.base import ReadingRules, whole
from auditor.corpus.formats.graphs import Graph, Link, Neighbours, graph_format
from auditor.corpus.formats.spans import Text
from auditor.files.records import Record


def _by_sentence(record: Record, key: str) -> list[Any]:
    """CrossRE has one `sentence` a record, and its lists are that sentence's."""
    if "sentences" in record:
        return record.get(key) or []
    return [record.get("sentence" if key == "sentences" else key) or []]


class Dygie(Graph):
    """An entity's key is its start and end."""

    def __init__(self, record: Record, reading: ReadingRules) -> None:
        super().__init__(record, reading)
        sentences = _by_sentence(record, "sentences")
        firsts = accumulate(map(len, sentences), initial=0)
        self.sentences = [Text(words, reading, first) for words, first in zip(sentences, firsts, strict=False)]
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
    def labelled(cls, record: Record) -> bool:
        return any(_by_sentence(record, "relations"))

    def placed(self, link: Link) -> tuple[str, Entity, Entity]:
        text, types = self.sentences[link.sentence], self.types[link.sentence] if self.types else {}
        head, tail = (text.span(start, end, types.get((start, end))) for start, end in link[:2])
        return text.text, head, tail

    def neighbours(self) -> Iterable[Neighbours]:
        return [(sentence, list(entities)) for sentence, entities in enumerate(self.types)]

    def written(self, link: Link) -> list[Any]:
        like = link.item or next((each.item for each in self.links), [0] * 5)
        return [*map(type(like[0]), (*link.head, *link.tail)), link.label, *like[5:]]

    def stored(self, links: list[Link]) -> list[Record]:
        lists: list[list[Any]] = [[] for _ in self.sentences]
        for link, item in zip(links, self.items(links), strict=True):
            lists[link.sentence].append(item)
        return [self.record | {"relations": lists if "sentences" in self.record else lists[0]}]


FORMAT = graph_format(
    "dygie",
    ("sentences", "ner", "relations"),
    Dygie,
    sentences=lambda record: len(_by_sentence(record, "sentences")),
    usual_offsets=lambda records: "document-tokens-inclusive",
)
