"""OpenNRE (Wiki80, NYT10) and KLUE: each entity is an object. Positions count tokens, or the characters of a text."""

from collections.abc import Iterator, Sequence

from auditor.corpus.examples import Correction
from auditor.corpus.formats.base import (
    Pair,
    ReadingRules,
    first_key,
    label_of,
    relabel,
    row_format,
    swap_roles,
    token_list,
)
from auditor.corpus.formats.names import nearest
from auditor.corpus.formats.spans import Text
from auditor.files.records import Record, literal
from auditor.files.tables import cell_text

ROLE_KEYS = {"h": "t", "head": "tail", "subject_entity": "object_entity", "subject": "object", "subj": "obj"}
HEAD_KEYS = tuple(ROLE_KEYS)
TEXT_KEYS = ("token", "text", "tokens", "sentence")
HUMAN_LABELS = "anno_relation_list"  # in NYT10m and Wiki20m, beside the distant label


def roles(record: Record) -> tuple[str, str]:
    head = first_key(record, HEAD_KEYS) or "h"
    return head, ROLE_KEYS[head]


def pair(record: Record, reading: ReadingRules) -> Pair:
    key = first_key(record, TEXT_KEYS) or "text"
    text = Text(token_list(record[key]) if key.startswith("token") else record[key], reading)
    head, tail = roles(record)
    entities = nearest(text.described(literal(record[head])), text.described(literal(record[tail])))
    return Pair(text.text, *entities, label_of(record, reading), cell_text(record.get("id")))


def correct(record: Record, correction: Correction, reading: ReadingRules) -> None:
    if "names" in record and label_of(record, reading) != correction.label:
        record["names"] = []  # Hugging Face's FewRel describes the relation there
    relabel(record, correction.label)
    if correction.swap:
        swap_roles(record, [roles(record)])


def remarks(records: Sequence[Record], reading: ReadingRules) -> Iterator[str]:
    if any(HUMAN_LABELS in record for record in records):
        yield f"the human labels in `{HUMAN_LABELS}` are not used. --format nyt10m reads those."


FORMAT = row_format(
    "opennre",
    lambda record, reading: isinstance(literal(record.get(roles(record)[0])), dict),
    label_of,
    pair,
    correct,
    remarks=remarks,
    negative="NA",
    usual_offsets=lambda records: "characters-inclusive" if any("subject_entity" in each for each in records) else None,
)
