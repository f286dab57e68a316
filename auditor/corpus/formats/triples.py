"""A text and its triples, as language models write them and as NYT, WebNLG and DuIE come. Entities go by name."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

from auditor.corpus.examples import Correction, Entity
from auditor.corpus.formats.base import (
    MALFORMED,
    Format,
    Pair,
    ReadingRules,
    Writing,
    blank_like,
    first_key,
    first_value,
    rows_of,
    set_rows,
)
from auditor.corpus.formats.graphs import Graph, Link
from auditor.corpus.formats.names import stands_for
from auditor.corpus.formats.spans import NAME_KEYS, NOT_FOUND, SPAN_KEYS, START_KEYS, Text
from auditor.corpus.formats.triple_keys import (
    DETAILS,
    LIST_KEYS,
    NOT_A_TRIPLE,
    Field,
    layout_of,
    list_field,
    text_field,
    texts_in,
)
from auditor.files.records import Record, column_name, literal
from auditor.files.tables import cell_text
from auditor.relations import PROPERTY, property_named

BAR = " | "
WRAPPER = "@value"  # DuIE puts one round an object
BLANK = "(blank)"  # for a name that was left empty
NODE_KEYS = ("entity", "value", "id")  # name an entity that has nothing else, as in LangChain's graphs


def _unwrapped(value: Any) -> Any:
    return value[WRAPPER] if isinstance(value, dict) and WRAPPER in value else value


def _items(value: Any) -> list[Any]:
    """The list may also be spelled out in a text, be stored by column, or be a lone triple."""
    value = literal(value)
    is_lone = isinstance(value, dict) and not all(isinstance(each, list) for each in value.values())
    return [value] if value and (is_lone or isinstance(value, tuple)) else rows_of(value)


def _parted(item: Any) -> Any:
    """WebNLG spells a triple as `subject | predicate | object`."""
    return item.split(BAR) if isinstance(item, str) else item


def _lists(record: Record, reading: ReadingRules) -> Iterator[Field]:
    return filter(None, (list_field(each, reading.columns) for each in texts_in(record, reading.columns)))


def _has_triples(field: Field, reading: ReadingRules) -> bool:
    if not (items := _items(field.value)):
        return column_name(field.key) in LIST_KEYS
    layouts = ((item, layout.details) for item in map(_parted, items) if (layout := layout_of(item, reading.columns)))
    # Two numbers point to something else.
    return any("name" not in keys or any(type(item[key]) is not int for key in keys["name"]) for item, keys in layouts)


class Triples(Graph):
    """An entity's key is its first mention's span, if the text has its name."""

    def __init__(self, record: Record, reading: ReadingRules) -> None:
        super().__init__(record, reading)
        text, field = text_field(record, reading.columns), list_field(record, reading.columns)
        if text is None or field is None:
            raise ValueError(f"it has no {'list of triples' if text else 'text'}")
        self.field, self.sentence = field, Text(text.value, reading)
        self.text, self.mentions = self.sentence.text, {}
        self.details: dict[Any, Record] = {}
        listed = rows_of(record.get("entity_list") or record.get("entityMentions"))
        self.listed = {each["text"]: each for each in listed}
        self.links = [self._link(item) for item in _items(field.value)]
        for each in listed if reading.all_pairs else ():
            self._entity({detail: each[detail] for detail in DETAILS if detail in each} | {"name": each["text"]})

    def _link(self, stated: Any) -> Link:
        no_triple, item = Link(None, None, "", stated, unusable=NOT_A_TRIPLE), _parted(stated)
        if (layout := layout_of(item, self.reading.columns)) is None:
            return no_triple
        # With a fourth word, nobody can say where the names end.
        is_long = isinstance(item, list) and isinstance(item[0], str) and any(type(each) is str for each in item[3:])
        if is_long and not (self.reading.columns or self.reading.rules_of_0_3):
            return no_triple
        try:
            head, tail = (
                self._entity({detail: _unwrapped(item[pair[side]]) for detail, pair in layout.details.items()})
                for side in (0, 1)
            )
            label = item[layout.label]
        except MALFORMED:
            return no_triple
        return Link(head, tail, first_value(label, NAME_KEYS) if isinstance(label, dict) else label, stated)

    def _entity(self, details: Record) -> Any:
        name = details.get("name")
        if isinstance(name, dict):
            if not first_key(name, (*NAME_KEYS, *SPAN_KEYS, *START_KEYS)):
                name = name | {"name": first_value(name, NODE_KEYS)}
            mentions = self.sentence.described(name, details.get("type"))
        else:
            if name in self.listed and not details.get("type"):
                details["type"] = first_value(self.listed[name], ("type", "label"))
            type = None if details.get("type") == "DEFAULT" else details.get("type")
            if "char_span" in details or "start" in details:
                mentions = self.sentence.described(details | {"type": type})
            else:
                mentions = self._named(name, type)
        key = mentions[0][:2] if mentions[0].start >= 0 else repr(details)
        if key not in self.mentions:
            self.mentions[key], self.details[key] = mentions, details
        return key

    def _named(self, name: Any, type: Any) -> list[Entity]:
        if name is None or self.reading.rules_of_0_3:
            return self.sentence.named(name, type=type)
        mentions = self.sentence.named(cell_text(name) or BLANK, type=type)
        return [each for each in mentions if stands_for(self.text, each)] or [
            mentions[0]._replace(start=NOT_FOUND, end=NOT_FOUND)
        ]

    def written(self, link: Link) -> Any:
        usable = (each.item for each in self.links if not each.unusable)
        like = link.item or next(usable, None) or self._first_triple(link)
        return BAR.join(map(str, self._like(_parted(like), link))) if isinstance(like, str) else self._like(like, link)

    def _like(self, like: Any, link: Link) -> Any:
        item = like.copy() if isinstance(like, dict) else list(like)
        layout = layout_of(like, self.reading.columns)
        assert layout is not None
        label_key, keys = layout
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
        (holder, key), old, items = self.field, self.field.value, self.items(links)
        if isinstance(old, str):
            holder[key] = json.dumps(items, ensure_ascii=False)
        elif _items(old) == [old]:
            holder[key] = items[0] if len(items) == 1 else items
        else:
            set_rows(holder, key, items)
        if {"spo_details", "spo_list"} <= self.record.keys():
            places = (self.placed(link) for link in links)
            self.record["spo_list"] = [
                [text[head.start : head.end], link.label, text[tail.start : tail.end]]
                for link, (text, head, tail) in zip(links, places, strict=True)
            ]
        return [self.record]


def _graphs(record: Record, reading: ReadingRules) -> list[Triples]:
    return [Triples(each, reading) for each in texts_in(record, reading.columns) or [record]]


def pairs(record: Record, reading: ReadingRules) -> Iterator[Pair]:
    for number, graph in enumerate(_graphs(record, reading)):
        yield from (pair._replace(sentence=number) for pair in graph.pairs())


def corrected(record: Record, corrections: Mapping[int, Correction | None], writing: Writing) -> list[Record]:
    first = 0
    for graph in _graphs(record, writing.reading):
        count = sum(1 for _ in graph.examples())
        graph.corrected({at: corrections[first + at] for at in range(count) if first + at in corrections}, writing)
        first += count
    return [record]


FORMAT = Format(
    "triples",
    lambda record, reading: any(_has_triples(each, reading) for each in _lists(record, reading)),
    lambda record, reading: any(_items(each.value) for each in _lists(record, reading)),
    pairs,
    corrected,
    lists_entities=True,
    sentences=lambda record, reading: len(texts_in(record, reading.columns)) or 1,
)
