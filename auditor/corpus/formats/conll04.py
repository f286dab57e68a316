"""SpERT's layout (CoNLL04, SciERC, ADE): relations point into a list of entities."""

from auditor.corpus.formats.base import ReadingRules, rows_of
from auditor.corpus.formats.graphs import Graph, Link, graph_format
from auditor.corpus.formats.spans import Text
from auditor.files.records import Record


class Spert(Graph):
    def __init__(self, record: Record, reading: ReadingRules) -> None:
        super().__init__(record, reading)
        text = Text(record["tokens"], reading)
        self.text = text.text
        self.mentions = {
            number: [text.span(each["start"], each["end"], each.get("type"), name=each.get("text"))]
            for number, each in enumerate(rows_of(record["entities"]))
        }
        self.links = [Link(each["head"], each["tail"], each["type"], each) for each in rows_of(record["relations"])]

    @classmethod
    def recognises(cls, record: Record) -> bool:
        return {"tokens", "entities"} <= record.keys() and all(
            isinstance(each["head"], int | float) for each in rows_of(record.get("relations"))[:1]
        )

    def written(self, link: Link) -> Record:
        return (link.item or {}) | {"type": link.label, "head": link.head, "tail": link.tail}


FORMAT = graph_format("conll04", Spert)
