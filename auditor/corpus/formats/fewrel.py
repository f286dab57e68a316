"""FewRel: an entity is `[name, id, mentions]`. Of several mentions, the two nearest each other are used."""

from typing import Any

from auditor.corpus.examples import Entity
from auditor.corpus.formats import opennre
from auditor.corpus.formats.base import Pair, ReadingRules, label_of, row_format
from auditor.corpus.formats.names import nearest
from auditor.corpus.formats.spans import EMPTY, Text
from auditor.files.records import Record


def recognises(record: Record, reading: ReadingRules) -> bool:
    return isinstance(record.get("h"), list) or "indices" in dict(record.get("head") or {})


def _mentions(text: Text, entity: Any) -> list[Entity]:
    # Hugging Face's copy calls the id `type`.
    name, id, mentions = (entity["text"], entity["type"], entity["indices"]) if isinstance(entity, dict) else entity[:3]
    return [text.covering(mention, None, id, name) for mention in mentions] or [EMPTY]


def pair(record: Record, reading: ReadingRules) -> Pair:
    text = Text(record["tokens"], reading)
    head, tail = opennre.roles(record)
    entities = nearest(_mentions(text, record[head]), _mentions(text, record[tail]), apart=False)
    return Pair(text.text, *entities, label_of(record, reading))


FORMAT = row_format("fewrel", recognises, label_of, pair, opennre.correct)
