"""What a format is, and the token handling that several share."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import NamedTuple

from auditor.corpus.examples import Correction, Entity
from auditor.files.grids import Record

UNKNOWN_TYPES = {"", "UNK", "unk"}
OUT_OF_RANGE = Entity(-1, -1)
ESCAPED_TOKENS = {
    "-LRB-": "(",
    "-RRB-": ")",
    "-LSB-": "[",
    "-RSB-": "]",
    "-LCB-": "{",
    "-RCB-": "}",
    "&ndash;": "–",
    "&mdash;": "—",
    "&amp;": "&",
    "&nbsp;": " ",
}


class Pair(NamedTuple):
    """An example as its file states it. `sentence` counts within the record, `edge` within the sentence."""

    text: str
    head: Entity
    tail: Entity
    label: str
    id: str = ""
    sentence: int = 0
    edge: int = 0
    unusable: str = ""


@dataclass(frozen=True)
class Format:
    name: str
    recognises: Callable[[Record], bool]
    pairs: Callable[[Record], Iterable[Pair]]
    # Changes the record in place. Corrections are keyed by (sentence, edge); the last argument is the negative label.
    correct: Callable[[Record, dict[tuple[int, int], Correction], str], None]
    negative: str | None = None
    sentences: Callable[[Record], int] = lambda record: 1


class Tokens:
    """Tokens joined by spaces, with the way from token positions to characters."""

    def __init__(self, tokens: Sequence[str]) -> None:
        if isinstance(tokens, str):
            raise TypeError("the tokens are not a list")
        words = list(map(ESCAPED_TOKENS.get, tokens, tokens))
        self.text = " ".join(words)
        self.lengths = [0, *accumulate(map(len, words))]
        self.edges = range(len(self.lengths))

    def span(self, start: int, end: int, type: str | None = None, id: str | None = None) -> Entity:
        if start == end:
            return Entity(0, 0)
        if start not in self.edges or end not in self.edges or start > end:
            return OUT_OF_RANGE
        start, end = int(start), int(end)  # data frames write 3 as 3.0
        return Entity(self.lengths[start] + start, self.lengths[end] + end - 1, known_type(type), str(id or ""))

    def covering(self, positions: Sequence[int], type: str | None = None, id: str | None = None) -> Entity:
        """From the first listed token to the last, gaps included."""
        try:
            return self.span(min(positions), max(positions) + 1, type, id) if positions else Entity(0, 0)
        except TypeError:
            return OUT_OF_RANGE


def known_type(name: str | None) -> str:
    return "" if name is None or name in UNKNOWN_TYPES else str(name)


def swap_fields(record: Record, first: str, second: str) -> None:
    present = {name: record.pop(name) for name in (first, second) if name in record}
    record.update({second if name == first else first: value for name, value in present.items()})
