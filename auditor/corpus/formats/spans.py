"""From a file's positions, however they count, to spans of characters."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

from auditor.corpus.examples import Entity
from auditor.corpus.formats.base import ReadingRules, first_value, whole
from auditor.corpus.formats.names import ESCAPED_TOKENS, find_name
from auditor.files.records import Record, literal
from auditor.files.tables import cell_text

EMPTY = Entity(0, 0)
OUT_OF_RANGE = Entity(-1, -1)
NOT_FOUND = -2  # both ends of an entity whose name is not in the text
UNKNOWN_TYPES = ("UNK", "unk")


class Counting(NamedTuple):
    description: str
    unit: str = "characters"
    start: int = 0  # added to a start, and
    end: int = 0  # to an end, to count from 0 with exclusive ends
    through_document: bool = False


COUNTINGS = {
    "characters": Counting("characters, with exclusive ends"),
    "tokens": Counting("tokens, with exclusive ends", "tokens"),
    "characters-inclusive": Counting("characters, with inclusive ends", end=1),
    "tokens-inclusive": Counting("tokens, with inclusive ends", "tokens", end=1),
    "characters-from-1": Counting("characters from 1, with inclusive ends", start=-1),
    "tokens-from-1": Counting("tokens from 1, with inclusive ends", "tokens", start=-1),
    "document-tokens": Counting("tokens through the document", "tokens", through_document=True),
    "document-tokens-inclusive": Counting("tokens through the document, with inclusive ends", "tokens", 0, 1, True),
    "utf16": Counting("UTF-16 units, in which an emoji is two", "utf-16-le"),
    "bytes": Counting("UTF-8 bytes", "utf-8"),
    "characters-lf": Counting("characters, with a Windows line end as one", "lines"),
}

NAME_KEYS = ("name", "word", "text", "mention", "surfaceform", "@value")
SPAN_KEYS = ("pos", "char_span", "span", "position", "offset", "offsets", "boundaries")
START_KEYS = ("start", "start_offset", "start_idx")
END_KEYS = ("end", "end_offset", "end_idx")


class Text:
    """A sentence, given as text or as tokens. `first_token` is its place in its document."""

    def __init__(self, content: str | Sequence[str], reading: ReadingRules, first_token: int = 0) -> None:
        self.gap = 0  # characters between two of `pieces`
        if isinstance(content, str):
            self.text, self.counting = content, COUNTINGS[reading.offsets or "characters"]
        else:
            words = list(map(ESCAPED_TOKENS.get, content, content))
            self.gap, words = (0, _spaced_as_written(words)) if reading.unspaced else (1, words)
            self.text, self.counting = (" " if self.gap else "").join(words), COUNTINGS[reading.offsets or "tokens"]
            self.lengths = [0, *accumulate(map(len, words))]
        self.shift = first_token if self.counting.through_document else 0

    @cached_property
    def lengths(self) -> list[int]:
        """Of all the tokens before each."""
        return [0, *accumulate(map(len, re.findall(r"\s*\S+\s*", self.text)))]

    def span(self, start: Any, end: Any, type: Any = None, id: Any = None, name: Any = None) -> Entity:
        counting = self.counting
        start, end = whole(start) + counting.start - self.shift, whole(end) + counting.end - self.shift
        if counting.unit == "tokens":
            start, end = self._of_tokens(start, end)
        elif counting.unit != "characters":
            start, end = self._character(start), self._character(end)
        return entity(start, end, type, id, name)

    def covering(self, tokens: Sequence[int], type: Any = None, id: Any = None, name: Any = None) -> Entity:
        """From the first listed token to the last, gaps included."""
        try:
            start, end = self._of_tokens(int(min(tokens)), int(max(tokens) + 1)) if tokens else (0, 0)
        except TypeError:
            return OUT_OF_RANGE
        return entity(start, end, type, id, name)

    def named(self, name: Any, start: Any = None, type: Any = None, id: Any = None) -> list[Entity]:
        """The name's mentions, or the one at `start`."""
        name = cell_text(name)
        spans = find_name(self.text, name)
        if start is not None and cell_text(start):
            at = self.span(start, whole(start) + 1 - self.counting.end + self.counting.start).start
            spans = [span for span in spans if span[0] == at] or [(at, at + len(name))]
        return [entity(*span, type, id, name) for span in spans] or [
            entity(NOT_FOUND, NOT_FOUND, type, id, name) if name else EMPTY
        ]

    def described(self, fields: Record, type: Any = None) -> list[Entity]:
        """The mentions of an entity that is given as an object, under any of the usual keys."""
        name, type, id = first_value(fields, NAME_KEYS), type or fields.get("type"), fields.get("id")
        if span := literal(first_value(fields, SPAN_KEYS)):
            if not isinstance(span, list | tuple):
                return self.named(name, span, type, id)
            if isinstance(span[0], list):  # in pieces, which the name leaves out the gaps of
                return [
                    self.span(
                        min(span)[0], max(piece[-1] for piece in span), type, id, None if span[1:] else _one(name)
                    )
                ]
            start, end = span
        else:
            start, end = first_value(fields, START_KEYS), first_value(fields, END_KEYS)
        if end is None:
            if name is None:
                raise ValueError("an entity has neither a span nor a name")
            return self.named(_one(name), start, type, id)
        return [self.span(start, end, type, id, _one(name))]

    def _of_tokens(self, start: int, end: int) -> tuple[int, int]:
        lengths = self.lengths
        if not 0 <= start < end < len(lengths):
            return (0, 0) if start == end else (-1, -1)
        if self.gap:
            return lengths[start] + start, lengths[end] + end - 1
        words = self.text[lengths[start] : lengths[end]]
        return lengths[end] - len(words.lstrip()), lengths[start] + len(words.rstrip())

    def _character(self, offset: int) -> int:
        return self._characters.get(offset, -1) if self._characters else offset

    @cached_property
    def _characters(self) -> dict[int, int]:
        """The character at each offset. Empty where they are the same."""
        text, unit = self.text, self.counting.unit
        if unit == "lines":
            widths = [int(pair != ("\r", "\n")) for pair in pairwise(text + " ")] if "\r" in text else []
        else:
            size = len(" ".encode(unit))
            widths = [] if text.isascii() else [len(each.encode(unit, "replace")) // size for each in text]
        offsets = reversed(list(enumerate(accumulate(widths, initial=0))))
        return {offset: character for character, offset in offsets} if widths else {}


class Passages:
    """Pieces of a document, each with the position at which its file says that it starts."""

    def __init__(self, pieces: Iterable[tuple[int, str]], reading: ReadingRules) -> None:
        ordered = sorted(pieces, key=lambda piece: piece[0]) or [(0, "")]
        self.offsets = [offset for offset, _ in ordered]
        self.pieces = [Text(text, reading) for _, text in ordered]
        self.text, self.starts = joined(self.pieces, reading)

    def span(self, start: int, end: int, type: Any, name: Any) -> Entity:
        at = max(0, bisect_right(self.offsets, start) - 1)
        own = self.pieces[at].span(start - self.offsets[at], end - self.offsets[at], type, None, name)
        if not 0 <= own.start < len(self.pieces[at].text):
            return OUT_OF_RANGE
        return Entity(own.start + self.starts[at], own.end + self.starts[at], *own[2:])


def sentence_texts(sentences: Sequence[Sequence[str]], reading: ReadingRules) -> list[Text]:
    """From a document's lists of tokens, each with its place in the document."""
    firsts = accumulate(map(len, sentences), initial=0)
    return [Text(words, reading, first) for words, first in zip(sentences, firsts, strict=False)]


def joined(sentences: Sequence[Text], reading: ReadingRules) -> tuple[str, list[int]]:
    """A document's text, and where each sentence starts in it."""
    space = "" if reading.unspaced else " "
    starts = accumulate((len(each.text) + len(space) for each in sentences[:-1]), initial=0)
    return space.join(each.text for each in sentences), list(starts)


def entity(start: int, end: int, type: Any = None, id: Any = None, name: Any = None) -> Entity:
    """With its details as the file has them."""
    type = cell_text(type) if type else ""
    return Entity(start, end, "" if type in UNKNOWN_TYPES else type, cell_text(id), cell_text(name) if name else "")


def _one(name: Any) -> Any:
    return name[0] if isinstance(name, list) and name else name


def _spaced_as_written(words: list[str]) -> list[str]:
    """In Chinese and Japanese, only words in an alphabet have a space between them. Spelled-out letters have none."""

    def spaced(word: str, following: str) -> bool:
        around = word[-1:] + following[:1]
        return around.isascii() and around.isalnum() and len(word) + len(following) > 2

    return [f"{word} " if spaced(word, following) else word for word, following in pairwise([*words, ""])]
