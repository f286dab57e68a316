"""OpenNRE (Wiki80, NYT10): `pos` counts tokens beside `token`, and characters beside `text`."""

from auditor.corpus.examples import Correction, Entity
from auditor.corpus.formats.base import Format, Pair, Tokens, known_type, swap_fields
from auditor.files.grids import Record
from auditor.files.tables import cell_text


def pairs(record: Record) -> list[Pair]:
    tokens = Tokens(record["token"]) if "token" in record else None

    def entity(fields: Record) -> Entity:
        start, end = fields["pos"]
        details = known_type(fields.get("type")), cell_text(fields.get("id"))
        return tokens.span(start, end, *details) if tokens else Entity(int(start), int(end), *details)

    text = tokens.text if tokens else record["text"]
    return [Pair(text, entity(record["h"]), entity(record["t"]), record["relation"], cell_text(record.get("id")))]


def correct(record: Record, corrections: dict[tuple[int, int], Correction], negative: str) -> None:
    record["relation"] = corrections[0, 0].label
    if corrections[0, 0].swap:
        swap_fields(record, "h", "t")


FORMAT = Format("opennre", lambda record: isinstance(record.get("h"), dict), pairs, correct, negative="NA")
