"""Triple lists (NYT, WebNLG, DuIE) as CasRel, TPLinker, CoType and others ship them. Entities go by name."""

import re
from functools import lru_cache
from typing import Any

from auditor.corpus.formats.base import ReadingRules, blank_like, first_key, first_value, rows_of, set_rows
from auditor.corpus.formats.graphs import Graph, Link, graph_format
from auditor.corpus.formats.spans import NAME_KEYS, SPAN_KEYS, Text
from auditor.files.records import Record
from auditor.relations import PROPERTY, property_named

TEXT_KEYS = ("text", "sentText", "sentence", "tokens", "token")
LIST_KEYS = ("spo_details", "triple_list", "relation_list", "spo_list", "relationMentions", "triples", "triplets")
LABEL_KEYS = ("predicate", "relation", "label", "type", "rel", 1)
# What a triple says of its two entities, under each of the pairs of keys that are in use.
DETAILS: dict[str, list[tuple[Any, Any]]] = {
    "name": [("subject", "object"), ("em1Text", "em2Text"), ("head", "tail"), ("h", "t"), ("subj", "obj"), (0, 2)],
    "char_span": [("subj_char_span", "obj_char_span")],
    "tok_span": [("subj_tok_span", "obj_tok_span")],
    "type": [("subject_type", "object_type"), ("head_type", "tail_type")],
    "emId": [("em1Id", "em2Id")],
}
# ETL-span's `spo_details` are lists of seven.
SEVEN_KEYS = {"start": (0, 4), "end": (1, 5), "type": (2, 6)}
SEVEN_LABEL = 3
WRAPPER = "@value"  # DuIE puts one round an object


@lru_cache(maxsize=64)
def _layout(keys: tuple[Any, ...]) -> tuple[Any, dict[str, tuple[Any, Any]]]:
    """A triple's key for its label, and its keys for each detail."""
    if keys == tuple(range(7)):
        return SEVEN_LABEL, dict(SEVEN_KEYS)
    details = {detail: pair for detail, pairs in DETAILS.items() for pair in pairs if set(pair) <= set(keys)}
    label = next((key for key in LABEL_KEYS if key in keys), None)
    if label is None or "name" not in details:
        raise ValueError("a triple needs a subject, a predicate and an object")
    return label, details


def _layout_of(item: Any) -> tuple[Any, dict[str, tuple[Any, Any]]]:
    return _layout(tuple(item if isinstance(item, dict) else range(len(item))))


def _unwrapped(value: Any) -> Any:
    return value[WRAPPER] if isinstance(value, dict) and WRAPPER in value else value


def _list_key(record: Record) -> str:
    return first_key(record, (*LIST_KEYS, "relations")) or "triple_list"


class Triples(Graph):
    """An entity's key is its first mention's span."""

    def __init__(self, record: Record, reading: ReadingRules) -> None:
        super().__init__(record, reading)
        self.sentence = Text(record[first_key(record, TEXT_KEYS) or "text"], reading)
        self.text, self.mentions = self.sentence.text, {}
        self.details: dict[Any, Record] = {}
        listed = rows_of(record.get("entity_list") or record.get("entityMentions"))
        self.listed = {each["text"]: each for each in listed}
        self.links = [self._link(item) for item in rows_of(record[_list_key(record)])]
        for each in listed if reading.all_pairs else ():
            self._entity({detail: each[detail] for detail in DETAILS if detail in each} | {"name": each["text"]})

    @classmethod
    def recognises(cls, record: Record) -> bool:
        if first_key(record, TEXT_KEYS) is None:
            return False
        items = rows_of(record.get(_list_key(record)))
        if not items:
            return _list_key(record) in record and _list_key(record) in LIST_KEYS
        if not isinstance(first := items[0], list | dict):
            return False
        names = _layout_of(first)[1].get("name")
        return not names or any(type(first[key]) is not int for key in names)  # two numbers point to something else

    @classmethod
    def labelled(cls, record: Record) -> bool:
        return bool(rows_of(record.get(_list_key(record))))

    def _link(self, item: Any) -> Link:
        label_key, keys = _layout_of(item)
        head = self._entity({detail: _unwrapped(item[pair[0]]) for detail, pair in keys.items()})
        tail = self._entity({detail: _unwrapped(item[pair[1]]) for detail, pair in keys.items()})
        label = item[label_key]
        return Link(head, tail, first_value(label, NAME_KEYS) if isinstance(label, dict) else label, item)

    def _entity(self, details: Record) -> Any:
        name = details.get("name")
        if isinstance(name, dict):
            mentions = self.sentence.described(name, details.get("type"))
        else:
            if not details.get("type") and name in self.listed:
                details["type"] = first_value(self.listed[name], ("type", "label"))
            type = None if details.get("type") == "DEFAULT" else details.get("type")
            if "char_span" in details or "start" in details:
                mentions = self.sentence.described(details | {"type": type})
            else:
                mentions = self.sentence.named(name, type=type)
        key = mentions[0][:2] if mentions[0].start >= 0 else repr(details)
        if key not in self.mentions:
            self.mentions[key], self.details[key] = mentions, details
        return key

    def written(self, link: Link) -> Any:
        like = link.item or next((each.item for each in self.links), None) or self._first_triple(link)
        item = like.copy()
        label_key, keys = _layout_of(like)
        if link.item is None and isinstance(like, dict):
            item = blank_like(like, [label_key, *(key for pair in keys.values() for key in pair)], self.writing)
        old = like[label_key]
        item[label_key] = self._predicate(old, link.label) if isinstance(old, dict) else link.label
        if link.item is not None and self._link(like)[:2] == link[:2]:
            return item
        for detail, pair in keys.items():
            for key, entity in zip(pair, link[:2], strict=True):
                value = self.details[entity].get(detail)
                item[key] = value if _unwrapped(like[key]) is like[key] else {WRAPPER: value}
        return item

    def _predicate(self, old: Record, label: Any) -> Record:
        """With every key of the old one, as REBEL and T-REx have them. What was true only of that is emptied."""
        name = first_key(old, NAME_KEYS) or "name"
        if old[name] == label:
            return old
        new = old | {name: label} | {key: None for key in SPAN_KEYS if key in old}
        id = label if PROPERTY.fullmatch(str(label)) else property_named(str(label))
        for key in old.keys() & {"uri", "id"}:
            address = re.fullmatch(r"(.*/)?P\d+", str(old[key]))
            new[key] = (address[1] or "") + id if address and id else None
        return new

    def _first_triple(self, link: Link) -> Any:
        """The shape of a triple, for a record that has entities and no triple to copy."""
        if "entityMentions" in self.record:
            return dict.fromkeys(["em1Text", "em2Text", "label"])
        spans = [
            key
            for detail in ("char_span", "tok_span")
            if detail in self.details[link.head]
            for key in DETAILS[detail][0]
        ]
        return dict.fromkeys(["subject", "object", "predicate", *spans])

    def stored(self, links: list[Link]) -> list[Record]:
        set_rows(self.record, _list_key(self.record), self.items(links))
        if {"spo_details", "spo_list"} <= self.record.keys():
            places = (self.placed(link) for link in links)
            self.record["spo_list"] = [
                [text[head.start : head.end], link.label, text[tail.start : tail.end]]
                for link, (text, head, tail) in zip(links, places, strict=True)
            ]
        return [self.record]


FORMAT = graph_format("triples", Triples)
