"""Under which keys a record has its text and its triples, and a triple its parts. `--column` overrides the usual."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from auditor.corpus.examples import ROLES
from auditor.corpus.formats.columns import Given, headings
from auditor.files.records import Record, column_name, literal

TEXT_KEYS = ["text", "senttext", "sentence", "tokens", "token", "sent", "passage", "paragraph", "abstract", "chunk"]
TEXT_KEYS += ["context", "content", "page_content", "document", "doc", "article", "body", "input_text", "source_text"]
TEXT_KEYS += ["original_text", "chunk_text", "gen_sentence", "input"]
LIST_KEYS = ["spo_details", "triple_list", "relation_list", "spo_list", "relationmentions", "triples", "triplets"]
# Other formats have these too, so an empty list under one of them shows nothing.
LOOSER_LIST_KEYS = ["relations", "relationships", "relation", "rel", "rels", "extracted_triples", "triple", "tripleset"]
LOOSER_LIST_KEYS += ["spo", "facts", "edges", "graph", "kg", "extractions", "output", "response"]
LABEL_KEYS = ["predicate", "relation", "label", "type", "rel", "relationship", "relation_type", "relationship_type"]
LABEL_KEYS += ["property", "pred", "edge", "verb", "p", "r"]
# What a triple says of its two entities, under each of the pairs of keys that are in use. The last that it has counts.
NAMES = [("from", "to"), ("node_1", "node_2"), ("src", "tgt"), ("s", "o"), ("source", "target")]
NAMES += [(head + end, tail + end) for head, tail in NAMES for end in ("_entity", "_name", "_node")]
NAMES += [("subject", "object"), ("em1text", "em2text"), ("head", "tail"), ("h", "t"), ("subj", "obj")]
DETAILS = {
    "name": NAMES,
    "char_span": [("subj_char_span", "obj_char_span")],
    "tok_span": [("subj_tok_span", "obj_tok_span")],
    "type": [("source_type", "target_type")],
    "emId": [("em1id", "em2id")],
}
DEEPEST = 4  # levels of objects in which texts are sought
NOT_A_TRIPLE = "it is not a triple of a subject, a predicate and an object"


class Keys(NamedTuple):
    """A triple's key for its label, and its keys for each detail of the head and the tail."""

    label: Any
    details: dict[str, tuple[Any, Any]]


SEVEN = Keys(3, {"start": (0, 4), "end": (1, 5), "type": (2, 6)})  # ETL-span's `spo_details`


class Field(NamedTuple):
    holder: Record
    key: str

    @property
    def value(self) -> Any:
        return self.holder[self.key]


def layout_of(item: Any, given: Given) -> Keys | None:
    """None if the item is no triple."""
    if isinstance(item, dict):
        return _object_layout(tuple(item), given)
    if not isinstance(item, list | tuple) or len(item) < 3:
        return None
    if len(item) == 7 and not isinstance(item[0], str):
        return SEVEN
    places = {"head": 0, "label": 1, "tail": 2} | {ours: int(theirs) for ours, theirs in given if theirs.isdecimal()}
    return Keys(places["label"], {"name": (places["head"], places["tail"])})


@lru_cache(maxsize=64)
def _object_layout(keys: tuple[str, ...], given: Given) -> Keys | None:
    own = {column_name(key): key for key in keys}
    named = {ours: own.get(column_name(theirs)) for ours, theirs in given}
    details: dict[str, tuple[Any, Any]] = {
        detail: (own[head], own[tail])
        for detail, pairs in DETAILS.items()
        for head, tail in pairs
        if head in own and tail in own
    }
    as_in_tables = headings(keys, ())
    usual = details.get("name") or map(as_in_tables.get, ROLES)
    head, tail = (named.get(role, key) for role, key in zip(ROLES, usual, strict=True))
    label = named.get("label", next((own[key] for key in LABEL_KEYS if key in own), None))
    types = [named.get(f"{role}_type", as_in_tables.get(f"{role}_type")) for role in ROLES]
    if all(types):
        details["type"] = types[0], types[1]
    return None if None in (head, label, tail) else Keys(label, details | {"name": (head, tail)})


def text_field(record: Record, given: Given) -> Field | None:
    return _field(record, dict(given).get("text"), TEXT_KEYS, lambda value: isinstance(value, str | list))


def list_field(record: Record, given: Given) -> Field | None:
    def may_list(value: Any) -> bool:
        return not value or isinstance(value := literal(value), list) or layout_of(value, given) is not None

    return _field(record, dict(given).get("triples"), LIST_KEYS + LOOSER_LIST_KEYS, may_list)


def texts_in(record: Record, given: Given, depth: int = DEEPEST) -> list[Record]:
    """The objects that each have a text and its triples: the record itself, or else those that it holds."""
    text, listed = text_field(record, given), list_field(record, given)
    if text and listed and text.holder is record is listed.holder:
        return [record]
    inner = (each for value in record.values() for each in (value if isinstance(value, list) else [value]))
    held = [found for each in inner if depth and isinstance(each, dict) for found in texts_in(each, given, depth - 1)]
    return held or ([record] if text and listed else [])


def _field(record: Record, named: str | None, usual: Sequence[str], fits: Callable[[Any], bool]) -> Field | None:
    """In the record, or else in an object within it. The user may name it by its path, as in `output.triples`."""
    levels = [("", record)]
    for path, holder in levels:
        own = {column_name(prefix + str(key)): key for key in holder for prefix in ("", path)}
        for name in [column_name(named)] if named else usual:
            if name in own and fits(holder[own[name]]):
                return Field(holder, own[name])
        levels += [(f"{path}{key}.", value) for key, value in holder.items() if isinstance(value, dict)]
    return None
