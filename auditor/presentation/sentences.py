"""A sentence in pieces, so that its entities can be marked and its words shaded."""

import json
import re
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import msgspec

from auditor.corpus.examples import MarkedText, as_shown, marked_sentence, segments

CONTEXT_CHARACTERS = 200
ROLES = {"H": "head", "T": "tail"}


class Piece(msgspec.Struct, frozen=True):
    text: str
    role: str = ""  # head, tail, both with a space between, or neither
    credit: float = 0


@dataclass(frozen=True)
class Sentence:
    marked: str
    pieces: list[Piece]

    @classmethod
    def of(cls, example: Any, credit: str | None = None) -> "Sentence":
        return cls(marked_sentence(example), pieces(example, credit, shorten=True))

    @classmethod
    def from_marks(cls, marked: str) -> "Sentence":
        """From text with `[H]head[/H]` and `[T]tail[/T]`."""
        first, *rest = re.split(r"\[(/?)([HT])\]", marked)
        found, inside = [Piece(first)], dict.fromkeys(ROLES, False)
        for closes, letter, text in zip(rest[::3], rest[1::3], rest[2::3], strict=True):
            inside[letter] = not closes
            found.append(Piece(text, " ".join(role for letter, role in ROLES.items() if inside[letter])))
        return cls(marked, [piece for piece in found if piece.text])

    def runs(self) -> list[Piece]:
        """The pieces without their credit, for forms that do not show it."""
        by_role = groupby(self.pieces, lambda piece: piece.role)
        return [Piece("".join(piece.text for piece in run), role) for role, run in by_role]

    def __str__(self) -> str:
        return self.marked


def pieces(example: Any, credit: str | None, *, shorten: bool, shown: MarkedText | None = None) -> list[Piece]:
    """The text of `example`, a row of the examples, cut at its entities and at the words that have `credit`.

    `credit` is the example's entry in `word_credit`. With `shorten`, a long piece loses its middle.
    `shown` is another view of its text than the usual one.
    """
    shown = shown or as_shown(example)
    words = json.loads(credit) if credit and shown.text.startswith(example.text) else []
    found, position = [], 0
    for text, role in segments(shown, tuple(edge for start, end, _ in words for edge in (start, end))):
        share = next((share for start, end, share in words if start <= position < end), 0)
        position += len(text)
        if shorten and len(text) > 2 * CONTEXT_CHARACTERS:
            text = f"{text[:CONTEXT_CHARACTERS]} […] {text[-CONTEXT_CHARACTERS:]}"
        found.append(Piece(text, role, share))
    return found
