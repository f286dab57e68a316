"""Entities that are marked in the sentence, as in `<e1>leak</e1>` or `<< Veltrazine >>`, or masked as in `@GENE$`."""

import re
from collections.abc import Sequence
from functools import cache
from itertools import pairwise

from auditor.corpus.examples import Entity

Marks = tuple[str, str, str, str]  # opening and closing the head, and then the tail

_TAGS = [("e1", "e2"), ("E1", "E2"), ("H", "T"), ("h", "t"), ("head", "tail"), ("subj", "obj"), ("SUBJ", "OBJ")]
STYLES: list[Marks] = [
    *((f"{a}{h}{b}", f"{a}/{h}{b}", f"{a}{t}{b}", f"{a}/{t}{b}") for h, t in _TAGS for a, b in ("<>", "[]")),
    ("[E11]", "[E12]", "[E21]", "[E22]"),
    ("<< ", " >>", "[[ ", " ]]"),
    ("<<", ">>", "[[", "]]"),
]
MASK = re.compile(r"@([A-Z][A-Z_-]*)\$")
ACTING_FIRST = ("CHEMICAL", "DRUG", "GENE", "DISEASE")  # a chemical acts on a gene, and a gene on a disease


def masked(text: object) -> tuple[Entity, Entity] | None:
    """The head and the tail, if the text has two masks. Their kinds give the direction, or else their order."""
    if not isinstance(text, str) or len(masks := list(MASK.finditer(text))) != 2:
        return None
    if all(mask[1] in ACTING_FIRST for mask in masks):
        masks.sort(key=lambda mask: ACTING_FIRST.index(mask[1]))
    head, tail = (Entity(*mask.span(), mask[1]) for mask in masks)
    return head, tail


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


def _found(marked: str, marks: Marks) -> list[re.Match[str]]:
    """The four marks, in the text's order. Brackets that enclose nothing, as in `a >> b`, are the text's own."""
    found = list(_pattern(marks).finditer(marked))
    if len(found) > len(marks) and marks[0].startswith("<<"):
        enclosing = []
        for ends in (marks[:2], marks[2:]):
            own = [each for each in found if _mark(each) in ends]
            enclosing += [each for pair in pairwise(own) if tuple(map(_mark, pair)) == ends for each in pair]
        found = sorted(enclosing, key=re.Match.start)
    if sorted(map(_mark, found)) != sorted(marks):
        raise ValueError("the text does not mark each entity once")
    return found


def _mark(found: re.Match[str]) -> str:
    return found[1] or found[2]


def marks_only_order(texts: Sequence[object]) -> bool:
    """Whether `<< >>` is always round the first entity, whichever of the two acts."""
    return bool(texts) and all(isinstance(text, str) and 0 <= text.find("<<") < text.find("[[") for text in texts)


def has_square_heads(texts: Sequence[object]) -> bool:
    """SciBERT's ChemProt has `<< >>` round the first entity. Its SciERC has `[[ ]]` round the head, mostly first."""
    square_first = sum(isinstance(text, str) and 0 <= text.find("[[ ") < text.find("<< ") for text in texts)
    return square_first > max(2, len(texts) / 2)


def unmarked(marked: str, *, square_head: bool = False) -> tuple[str, Entity, Entity]:
    marks = _marks(marked)
    text, position = "", 0
    places: dict[str, int] = {}
    for found in _found(marked, marks):
        mark = _mark(found)
        text += marked[position : found.start()]
        position = found.end()
        parts_words = found[0] != mark.strip() and text[-1:].isalnum() and marked[position : position + 1].isalnum()
        places[mark] = len(text) + (parts_words and bool(found[1]))
        if parts_words:
            text += " "
    in_order = (*marks[2:], *marks[:2]) if square_head and "[[" in marks[2] else marks
    head_start, head_end, tail_start, tail_end = (places[mark] for mark in in_order)
    return text + marked[position:], Entity(head_start, head_end), Entity(tail_start, tail_end)


def with_marks_swapped(marked: str) -> str:
    marks = _marks(marked)
    other = dict(zip(marks, (*marks[2:], *marks[:2]), strict=True))
    for found in reversed(_found(marked, marks)):
        start, end = found.span(1 if found[1] else 2)
        marked = marked[:start] + other[_mark(found)] + marked[end:]
    return marked
