"""SemEval-2010 task 8: `<e1>` is the head and `<e2>` the tail; the label carries the direction."""

import re

from auditor.corpus.examples import Correction, Entity
from auditor.corpus.formats.base import Format, Pair
from auditor.files.grids import Record

TAG = re.compile(r"(</?e[12]>)")


def pairs(record: Record) -> list[Pair]:
    text, positions = "", {}
    for piece in TAG.split(record["tagged"]):
        if TAG.fullmatch(piece):
            positions[piece] = len(text)
        else:
            text += piece
    head, tail = (Entity(positions[f"<{tag}>"], positions[f"</{tag}>"]) for tag in ("e1", "e2"))
    return [Pair(text, head, tail, record["relation"], record["id"])]


def correct(record: Record, corrections: dict[tuple[int, int], Correction], negative: str) -> None:
    record["relation"] = corrections[0, 0].label
    if corrections[0, 0].swap:
        record["tagged"] = TAG.sub(lambda tag: tag[0].translate(str.maketrans("12", "21")), record["tagged"])


FORMAT = Format("semeval", lambda record: "tagged" in record, pairs, correct, negative="Other")
