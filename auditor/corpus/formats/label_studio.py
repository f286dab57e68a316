"""Label Studio's JSON export. Of a task's annotations, the ground truth is read, or else the last."""

from functools import cached_property
from itertools import accumulate

from auditor.corpus.examples import Entity
from auditor.corpus.formats.base import ONLY_PREDICTED, OTHER_ANNOTATION, ReadingRules, first_value, whole
from auditor.corpus.formats.graphs import Link, LongText, graph_format
from auditor.corpus.formats.spans import OUT_OF_RANGE, Text
from auditor.files.records import Record

ANNOTATION_KEYS = ("annotations", "completions")
BETWEEN_PARAGRAPHS = "\n\n"


def _annotations(record: Record) -> list[Record]:
    """The one to read comes last."""
    kept = [each for each in first_value(record, ANNOTATION_KEYS) or () if not each.get("was_cancelled")]
    return sorted(kept, key=lambda each: bool(each.get("ground_truth"))) if kept[1:] else kept


def _relations(annotation: Record) -> list[Record]:
    return [each for each in annotation.get("result") or () if each.get("type") == "relation"]


def _text(data: Record, spans: list[Record]) -> str:
    """The export does not say which field was shown. It is the one that holds the marked words."""
    texts = [value for value in data.values() if isinstance(value, str)]
    if not texts:
        raise ValueError("the task has no text")
    if len(texts) == 1 or not spans:
        return texts[0]
    value, named = spans[0]["value"], data.get(spans[0].get("to_name", "text"), data.get("text"))
    words = value.get("text") or ""
    return max(texts, key=lambda text: (words in text and len(text) >= value["end"], text is named, len(text)))


def _paragraphs(data: Record, spans: list[Record]) -> list[str]:
    """Of a dialogue, whose spans count within a paragraph. Of a paragraph's fields, the text is the longest."""
    if spans and "startOffset" not in spans[0]["value"]:
        return []
    for rows in data.values():
        if isinstance(rows, list) and rows and isinstance(rows[0], dict):
            key = max(rows[0], key=lambda key: (key == "text", sum(len(str(row.get(key))) for row in rows)))
            return [str(row.get(key) or "") for row in rows]
    return []


class StudioTask(LongText):
    def __init__(self, record: Record, reading: ReadingRules) -> None:
        super().__init__(record, reading)
        annotations = _annotations(record)
        *others, self.annotation = annotations or [{"result": []}]
        spans = [each for each in self.annotation["result"] if "start" in each.get("value", ())]
        self.paragraphs = _paragraphs(record["data"], spans)
        self.shown = Text(BETWEEN_PARAGRAPHS.join(self.paragraphs) or _text(record["data"], spans), reading)
        self.text, self.mentions = self.shown.text, {}
        for each in spans:
            value = each["value"]
            types = value.get("labels") or value.get("paragraphlabels")
            if types or each["id"] not in self.mentions:  # other controls repeat the span
                self.mentions[each["id"]] = [self._mention(value, types[0] if types else None)]
        self.links = []
        for each in _relations(self.annotation):
            direction = each.get("direction")
            ends = (each["to_id"], each["from_id"]) if direction == "left" else (each["from_id"], each["to_id"])
            labels = each.get("labels") or [None]
            self.links += [Link(*ends, label, each, both_ways=direction == "bi") for label in labels]
        self.passed_over = [Link(None, None, unusable=OTHER_ANNOTATION) for each in others for _ in _relations(each)]
        if not annotations:
            predictions = [each for each in record.get("predictions") or () if isinstance(each, dict)]
            self.passed_over = [
                Link(None, None, unusable=ONLY_PREDICTED) for each in predictions for _ in _relations(each)
            ]

    def _mention(self, value: Record, type: str | None) -> Entity:
        name = (value.get("text") or "").replace("\\n", "\n")
        if not self.paragraphs:
            return self.shown.span(value["start"], value["end"], type, None, name)
        first, last = whole(value["start"]), whole(value["end"])
        if not 0 <= first <= last < len(self.paragraphs):
            return OUT_OF_RANGE
        opening = Text(self.paragraphs[first], self.reading).span(
            value["startOffset"], value["endOffset"], type, None, name
        )
        end = Text(self.paragraphs[last], self.reading).span(0, value["endOffset"]).end
        return opening._replace(start=self._starts[first] + opening.start, end=self._starts[last] + end)

    @cached_property
    def _starts(self) -> list[int]:
        return [0, *accumulate(len(each + BETWEEN_PARAGRAPHS) for each in self.paragraphs)]

    @classmethod
    def recognises(cls, record: Record) -> bool:
        return isinstance(record.get("data"), dict) and isinstance(
            first_value(record, (*ANNOTATION_KEYS, "predictions")), list
        )

    @classmethod
    def labelled(cls, record: Record) -> bool:
        return any(map(_relations, _annotations(record)))

    def examples(self) -> list[Link]:
        examples = list(super().examples())
        return [*self.links, *self.passed_over, *examples[len(self.links) :]]

    def stored(self, links: list[Link]) -> list[Record]:
        """One arrow holds all of its labels."""
        arrows: dict[tuple[str, str, str], Record] = {}
        for link in links:
            item = link.item or {"type": "relation"}
            ends = item.get("from_id"), item.get("to_id")
            if ends != (link[1::-1] if item.get("direction") == "left" else link[:2]):
                item = item | {"from_id": link.head, "to_id": link.tail, "direction": "right"}
            key = item["from_id"], item["to_id"], item.get("direction", "right")
            labels = arrows.setdefault(key, item | {"labels": []})["labels"]
            labels += [link.label] if link.label else []
        others = [each for each in self.annotation["result"] if each.get("type") != "relation"]
        self.annotation["result"] = [*others, *arrows.values()]
        return [self.record]


FORMAT = graph_format("label-studio", StudioTask, counts_texts=True)
