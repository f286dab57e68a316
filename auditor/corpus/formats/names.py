"""Comparing the names that a file gives its entities with its text, and finding them there."""

import re
import unicodedata
from collections.abc import Sequence
from functools import cache
from itertools import islice, product

from auditor.corpus.examples import Entity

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
ESCAPE = re.compile("|".join(ESCAPED_TOKENS), re.IGNORECASE)
PUNCTUATION = re.compile(r"[\W_]+")
SIGNIFICANT = re.compile(r"^-|\d+(?:\.\d+)?|[+#]")
MENTIONS = 50  # of one name that are considered


@cache
def _plain_character(character: str) -> str:
    base = unicodedata.normalize("NFD", character)
    return (base[0] if all(map(unicodedata.combining, base[1:])) else character).lower()[0]


def _plain(text: str) -> str:
    """In lower case and without accents, character for character."""
    return (text.lower() if text.isascii() else "".join(map(_plain_character, text))).replace("_", " ")


def _bare(text: str) -> str:
    return PUNCTUATION.sub("", _plain(ESCAPE.sub("", text)))


def same_name(words: str, name: str) -> bool:
    """Datasets respell names: `belle_harbor`, `bud frye field`, `St. Louis` for the tokens `St . Louis`."""
    return words == name or words.lower() == name or _bare(words) == _bare(name)


def stands_for(text: str, entity: Entity) -> bool:
    """Whether the span can be shown in place of the entity's name. `India` in `Indiana` cannot, nor `3.5` for `35`."""
    words = text[entity.start : entity.end]
    own, named = (SIGNIFICANT.findall(re.sub(r"[\s,_]", "", each)) for each in (words, entity.name))
    return bool(words.strip()) and own == named and bool(_whole(text, [entity[:2]]))


def inside_word(text: str, position: int) -> bool:
    """Only in alphabets with letter case. Korean joins particles to names, and Chinese has no spaces."""
    if not 0 < position < len(text):
        return False
    around = text[position - 1 : position + 1]
    return around.isalpha() and around[0].lower() != around[0].upper() and around[1].lower() != around[1].upper()


def cuts_word(text: str, start: int, end: int) -> bool:
    return inside_word(text, end) or inside_word(text, start)


def find_name(text: str, name: str) -> list[tuple[int, int]]:
    """The name's mentions: exact before respelled, and whole words before parts of words."""
    exact = _occurrences(text, name)
    if found := _whole(text, exact):
        return found
    plain = _plain(text)
    loose = _occurrences(plain, _plain(name))
    if not loose and (letters := _bare(name)[:200]):
        spread = re.finditer(r"\W{0,5}".join(letters), plain)
        loose = [match.span() for match in islice(spread, MENTIONS)]
    return _whole(text, loose) or exact or loose


def _occurrences(text: str, name: str) -> list[tuple[int, int]]:
    found, start = [], text.find(name) if name else -1
    while start >= 0:
        found.append((start, start + len(name)))
        start = text.find(name, start + len(name))
    return found


def _whole(text: str, spans: list[tuple[int, int]]) -> list[tuple[int, int]]:
    def is_whole(start: int, end: int) -> bool:
        if text[start - 1 : start] in " " and text[end : end + 1] in " ":
            return True
        in_number = text[end - 1 : end + 1].isdigit() and end < len(text) or text[start - 1 : start + 1].isdigit()
        return not in_number and not cuts_word(text, start, end)

    return [span for span in spans if is_whole(*span)]


def nearest(heads: Sequence[Entity], tails: Sequence[Entity], *, apart: bool = True) -> tuple[Entity, Entity]:
    """The two mentions that start nearest each other. With `apart`, `York` is not sought inside `New York`."""
    if len(heads) == 1 == len(tails):
        return heads[0], tails[0]

    def distance(pair: tuple[Entity, Entity]) -> tuple[bool, bool, int, Entity]:
        head, tail = pair
        overlap = apart and head.start < tail.end and tail.start < head.end
        return overlap, head.start == tail.start, abs(head.start - tail.start), min(pair)

    return min(product(heads[:MENTIONS], tails[:MENTIONS]), key=distance)


def fits(text: str, entity: Entity, *, named: bool) -> bool:
    """Whether the span is on the entity's name, if it is `named`, or else on whole words."""
    if not 0 <= entity.start < entity.end <= len(text):
        return False
    words = text[entity.start : entity.end]
    if named and entity.name:
        return same_name(words, entity.name) and (words == words.strip() or words == entity.name)
    return words == words.strip() and not cuts_word(text, entity.start, entity.end)


def is_misnamed(text: str, entity: Entity) -> bool:
    return bool(entity.name) and entity.start >= 0 and not same_name(text[entity.start : entity.end], entity.name)


def moved_to_name(text: str, entity: Entity) -> Entity:
    """The entity at the nearest mention of its name, if its span is misplaced.

    A span that lies on other whole words, such as a pronoun, may be meant so, and stays.
    """
    if not is_misnamed(text, entity) or not (mentions := find_name(text, entity.name)):
        return entity
    start, end = min(mentions, key=lambda span: abs(span[0] - entity.start))
    shifted = end - start == entity.end - entity.start and abs(start - entity.start) < end - start
    return entity._replace(start=start, end=end) if shifted or not fits(text, entity, named=False) else entity
