"""A sentence in pieces, for the report and the review page."""

import json
from typing import Any

import msgspec

from auditor.corpus.examples import segments

CONTEXT_CHARACTERS = 200


class Piece(msgspec.Struct, frozen=True):
    text: str
    role: str = ""  # head, tail, both with a space between, or neither
    credit: float = 0


def pieces(example: Any, credit: str | None, *, shorten: bool) -> list[Piece]:
    """`example` is a row of the examples, and `credit` its entry in `word_credit`."""
    words = json.loads(credit or "[]")
    found, position = [], 0
    for text, role in segments(example, tuple(edge for start, end, _ in words for edge in (start, end))):
        share = next((share for start, end, share in words if start <= position < end), 0)
        position += len(text)
        if shorten and len(text) > 2 * CONTEXT_CHARACTERS:
            text = f"{text[:CONTEXT_CHARACTERS]} […] {text[-CONTEXT_CHARACTERS:]}"
        found.append(Piece(text, role, share))
    return found
