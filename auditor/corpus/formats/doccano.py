"""doccano's JSON Lines with relations, and other layouts in which relations name their entities by id."""

from collections.abc import Iterator
from functools import cached_property
from itertools import count

from auditor.corpus.formats.base import ReadingRules, blank_like, first_key, first_value, rows_of, whole
from auditor.corpus.formats.graphs import Link, LongText, graph_format, unused_number
from auditor.corpus.formats.spans import Text
from auditor.files.records import Record

HEAD_KEYS, TAIL_KEYS = ("from_id", "arg1", "arg1_id"), ("to_id", "arg2", "arg2_id")
TYPE_KEYS = ("type", "label")


def bigbio_passages(record: Record) -> Iterator[tuple[int, str]]:
    """Each piece of a BigBio document's text, after the position at which it starts."""
    for passage in rows_of(record["passages"]):
        for (start, _), words in zip(passage["offsets"], passage["text"], strict=True):
            yield whole(start, "a passage's offset"), words


def _text(record: Record) -> str:
    """0.2 read BigBio as this format, and its audits still do."""
    if "passages" not in record:
        return record["text"]
    text = ""
    for start, words in bigbio_passages(record):
        text = text[:start].ljust(min(start, len(text) + 100)) + words
    return text


class Doccano(LongText):
    def __init__(self, record: Record, reading: ReadingRules) -> None:
        super().__init__(record, reading)
        text = Text(_text(record), reading)
        self.text = text.text
        # Ids are those of annotations, and do not tell that two mentions are one entity.
        self.mentions = {
            each["id"]: text.described(each | {"id": None}, first_value(each, TYPE_KEYS))
            for each in rows_of(record["entities"])
        }
        self.links = [
            Link(first_value(each, HEAD_KEYS), first_value(each, TAIL_KEYS), first_value(each, TYPE_KEYS), each)
            for each in rows_of(record["relations"])
        ]

    @classmethod
    def recognises(cls, record: Record) -> bool:
        if not ({"entities", "relations"} <= record.keys() and first_key(record, ("text", "passages"))):
            return False
        items = [*rows_of(record["relations"])[:1], *rows_of(record["entities"])[:1]]
        return any(first_key(each, (*HEAD_KEYS, "start_offset")) for each in items)

    @cached_property
    def _new_ids(self) -> "count[int]":
        return count(unused_number(link.item.get("id") for link in self.links))

    def written(self, link: Link) -> Record:
        like = link.item or next((each.item for each in self.links), None) or self._first_relation()
        keys = [first_key(like, each) or each[0] for each in (HEAD_KEYS, TAIL_KEYS, TYPE_KEYS)]
        item = link.item or blank_like(like, ["id", *keys], self.writing)
        id = {"id": type(like["id"])(next(self._new_ids))} if link.item is None and "id" in like else {}
        return item | id | dict(zip(keys, link[:3], strict=True))

    def _first_relation(self) -> Record:
        if isinstance(stored := self.record["relations"], dict):
            return dict.fromkeys(stored, "")
        return {"id": "", "arg1_id": "", "arg2_id": ""} if "passages" in self.record else {"id": 0}


FORMAT = graph_format("doccano", Doccano, counts_texts=True)
