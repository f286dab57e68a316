"""Prodigy's `rel.manual`: a relation holds both of its spans, and only an accepted task is an annotation."""

from collections.abc import Iterable

from auditor.corpus.formats.base import NOT_ACCEPTED, ReadingRules, rows_of
from auditor.corpus.formats.graphs import Link, LongText, Neighbours, graph_format
from auditor.corpus.formats.spans import Text
from auditor.files.records import Record

SPAN_KEYS = ("start", "end", "token_start", "token_end", "label")


class ProdigyTask(LongText):
    """An entity's key is its start and end."""

    def __init__(self, record: Record, reading: ReadingRules) -> None:
        super().__init__(record, reading)
        self.sentence = Text(record["text"], reading)
        self.text, self.mentions = self.sentence.text, {}
        self.spans: dict[tuple[int, int], tuple[Record, int | None]] = {}  # each with the token that stands for it
        self.unusable = "" if record.get("answer", "accept") == "accept" else NOT_ACCEPTED
        self.links = [
            Link(
                self._entity(each["head_span"], each.get("head")),
                self._entity(each["child_span"], each.get("child")),
                each["label"],
                each,
                unusable=self.unusable,
            )
            for each in rows_of(record.get("relations"))
        ]
        for span in rows_of(record.get("spans")) if reading.all_pairs else ():
            self._entity(span, span.get("token_end"))

    @classmethod
    def recognises(cls, record: Record) -> bool:
        relations = rows_of(record.get("relations"))
        return "head_span" in relations[0] if relations else {"text", "relations", "answer"} <= record.keys()

    def _entity(self, span: Record, token: int | None) -> tuple[int, int]:
        if (key := (span["start"], span["end"])) not in self.spans:
            self.spans[key] = span, token
            self.mentions[key] = [self.sentence.span(*key, span.get("label"), name=span.get("text"))]
        return key

    def neighbours(self) -> Iterable[Neighbours]:
        return [] if self.unusable else super().neighbours()

    def written(self, link: Link) -> Record:
        item = (link.item or {}) | {"label": link.label}
        for role, entity in (("head", link.head), ("child", link.tail)):
            span, item[role] = self.spans[entity]
            item[f"{role}_span"] = {key: span[key] for key in SPAN_KEYS if key in span}
        return item


FORMAT = graph_format("prodigy", ProdigyTask, counts_texts=True)
