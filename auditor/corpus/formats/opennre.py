"""OpenNRE (Wiki80, NYT10) and KLUE: each entity is an object. Positions count tokens, or the characters of a text."""

from auditor.corpus.examples import Correction
from auditor.corpus.formats.base import Pair, Reading, first_key, row_format, same_kind, swap_fields, token_list
from auditor.corpus.formats.names import nearest
from auditor.corpus.formats.spans import Text
from auditor.files.records import Record, literal
from auditor.files.tables import cell_text

ROLE_KEYS = {"h": "t", "head": "tail", "subject_entity": "object_entity", "subject": "object", "subj": "obj"}
HEAD_KEYS = tuple(ROLE_KEYS)
TEXT_KEYS = ("token", "text", "tokens", "sentence")
LABEL_KEYS = ("relation", "label")


def roles(record: Record) -> tuple[str, str]:
    head = first_key(record, HEAD_KEYS) or "h"
    return head, ROLE_KEYS[head]


def label(record: Record, reading: Reading) -> object:
    return record.get("relation", record.get("label"))


def pair(record: Record, reading: Reading) -> Pair:
    key = first_key(record, TEXT_KEYS) or "text"
    text = Text(token_list(record[key]) if key.startswith("token") else record[key], reading)
    head, tail = roles(record)
    entities = nearest(text.described(literal(record[head])), text.described(literal(record[tail])))
    return Pair(text.text, *entities, label(record, reading), cell_text(record.get("id")))


def correct(record: Record, correction: Correction, reading: Reading) -> None:
    key = first_key(record, LABEL_KEYS) or "relation"
    if "names" in record and record.get(key) != correction.label:
        record["names"] = []  # Hugging Face's FewRel describes the relation there
    record[key] = same_kind(record.get(key), correction.label)
    if correction.swap:
        swap_fields(record, *roles(record))


FORMAT = row_format(
    "opennre",
    ("token", "h", "t", "relation"),
    lambda record, reading: isinstance(literal(record.get(roles(record)[0])), dict),
    label,
    pair,
    correct,
    repeats=lambda record: isinstance(record.get("h"), dict) and "id" not in record,
    negative="NA",
    usual_offsets=lambda records: "characters-inclusive" if any("subject_entity" in each for each in records) else None,
)
