"""Entities that are marked inside the sentence, as in `<e1>leak</e1>` or `<< Veltrazine >>`."""

import re
from collections.abc import Sequence
from functools import cache

from auditor.corpus.examples import Entity

Marks = tuple[str, str, str, str]  # opening and closing the head, and then the tail

_TAGS = [("e1", "e2"), ("E1", "E2"), ("H", "T"), ("h", "t"), ("head", "tail"), ("subj", "obj"), ("SUBJ", "OBJ")]
STYLES: list[Marks] = [
    *((f"{a}{h}{b}", f"{a}/{h}{b}", f"{a}{t}{b}", f"{a}/{t}{b}") for h, t in _TAGS for a, b in ("<>", "[]")),
    ("[E11]", "[E12]", "[E21]", "[E22]"),
    ("<< ", " >>", "[[ ", " ]]"),
    ("<<", ">>", "[[", "]]"),
]


def marks_in(marked: object) -> Marks | None:
    if isinstance(marked, str) and ("<" in marked or "[" in marked):
        for marks in STYLES:
            if marks[0] in marked and marks[1] in marked and marks[2] in marked and marks[3] in marked:
                return marks
    return None


@cache
def _pattern(marks: Marks) -> re.Pattern[str]:
    """With the spaces that pad an entity inside its marks."""
    opening, closing = ("|".join(map(re.escape, marks[first::2])) for first in (0, 1))
    return re.compile(rf"(?=[\s<>\[\]])(?:({opening})\s{{0,3}}|\s{{0,3}}({closing}))")


def _marks(marked: str) -> Marks:
    if (marks := marks_in(marked)) is None:
        raise ValueError("the text does not mark two entities")
    return marks


def has_square_heads(texts: Sequence[object]) -> bool:
    """SciBERT's ChemProt has `<< >>` round the first entity. Its SciERC has `[[ ]]` round the head, mostly first."""
    square_first = sum(isinstance(text, str) and 0 <= text.find("[[ ") < text.find("<< ") for text in texts)
    return square_first > max(2, len(texts) / 2)


def unmarked(marked: str, *, square_head: bool = False) -> tuple[str, Entity, Entity]:
    marks = _marks(marked)
    text, position = "", 0
    places: dict[str, int] = {}
    for found in _pattern(marks).finditer(marked):
        mark = found[1] or found[2]
        if mark in places:
            raise ValueError(f"the text has {mark.strip()} twice")
        text += marked[position : found.start()]
        position = found.end()
        parts_words = found[0] != mark.strip() and text[-1:].isalnum() and marked[position : position + 1].isalnum()
        places[mark] = len(text) + (parts_words and bool(found[1]))
        text += " " * parts_words
    in_order = (*marks[2:], *marks[:2]) if square_head and "[[" in marks[2] else marks
    head_start, head_end, tail_start, tail_end = (places[mark] for mark in in_order)
    return text + marked[position:], Entity(head_start, head_end), Entity(tail_start, tail_end)


def with_marks_swapped(marked: str) -> str:
    marks = _marks(marked)
    other = dict(zip(marks, (*marks[2:], *marks[:2]), strict=True))
    return re.sub("|".join(map(re.escape, marks)), lambda found: other[found[0]], marked)
