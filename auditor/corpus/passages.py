"""What a text has of a triple's names, and the few sentences of a long text that bear on the triple."""

import re
from bisect import bisect_left, bisect_right
from collections import Counter
from functools import lru_cache
from itertools import pairwise
from unicodedata import normalize

GAP = " […] "  # where a passage skips sentences
SENTENCE_END = re.compile(r"(?:(?<=[^\s.]{4})|(?<=[\d\s)\]%]))[.!?][\"'”’)\]]*\s+(?=[^\sa-z])|[。！？]\s*")
# In scripts that are written without spaces, each character counts as a word.
WORD = re.compile(r"[\u3040-\u30ff\u3400-\u9fff\u0e00-\u0e7f]|\d+(?:[.,]\d+)*|[^\W\d_\u0e00-\u0e7f\u3040-\u9fff]+")
FILLERS = {"a", "an", "the", "of", "in", "on", "at", "to", "by", "for", "and", "is", "was", "has", "s"}
QUALIFIER = re.compile(r"(?<=\S)[\s_]*\([^()]*\)$")  # as in `Mercury (planet)`
STEM = 5  # letters, so that `Italian` and `Italians` are one word
SHORT = 600  # characters; a text up to this long is its own passage
BEST_SENTENCES = 2
LONGEST_SENTENCE = 500  # characters; text with no full stops is cut between words

Span = tuple[int, int]


def stem(word: str) -> str:
    if word[0].isdigit():
        return re.sub(r",|\.0+$|^0+(?=\d)", "", word)
    return re.sub("[\u0300-\u036f]", "", normalize("NFD", word.casefold()))[:STEM]


@lru_cache(maxsize=1024)
def stems(text: str) -> frozenset[str]:
    return frozenset(map(stem, WORD.findall(text)))


def own_stems(name: str) -> frozenset[str]:
    """Those that tell this name from others."""
    every = stems(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", QUALIFIER.sub("", name)))
    return every - FILLERS or every


def share_found(text: str, name: str) -> float:
    """Of the name's words, the share that the text has."""
    own = own_stems(name)
    return len(own & stems(text)) / len(own) if own else 0.0


def nearest_words(text: str, name: str) -> Span | None:
    """The run of words that has most of the name's, if it has at least half of them."""
    own, best, most = own_stems(name), None, 0
    start, seen = 0, set[str]()
    for word in WORD.finditer(text):
        if (each := stem(word[0])) in own:
            start = start if seen else word.start()
            seen.add(each)
            if len(seen) > most:
                best, most = (start, word.end()), len(seen)
        elif each not in FILLERS:
            seen = set()
    return best if 2 * most >= len(own) else None


@lru_cache(maxsize=64)
def _sentences(text: str) -> list[tuple[Span, frozenset[str]]]:
    ends = [match.end() for pattern in (SENTENCE_END, r"\n\s*") for match in re.finditer(pattern, text)]
    piece = re.compile(rf".{{1,{LONGEST_SENTENCE}}}(?:\s+|\Z)|.{{{LONGEST_SENTENCE}}}", re.DOTALL)
    pieces = (each for span in pairwise(sorted({0, *ends, len(text)})) for each in piece.finditer(text, *span))
    return [(each.span(), stems(each[0])) for each in pieces]


def share_together(text: str, head: str, tail: str) -> float:
    """Of each name's words, the share that one sentence has at least, for the sentence where that is most."""
    names = [own for own in map(own_stems, (head, tail)) if own]
    return max(min((len(own & words) / len(own) for own in names), default=0) for _, words in _sentences(text))


def passage_parts(text: str, spans: list[Span], words: frozenset[str]) -> list[Span]:
    """The runs of sentences to read, in order.

    They are the first sentence, which often names the subject, those with the `spans`, and the two that
    have most of the `words`. A word counts for less the more sentences have it.
    """
    if len(text) <= SHORT:
        return [(0, len(text))]
    sentences = _sentences(text)
    counts = Counter(word for _, own in sentences for word in own & words)
    scores = [sum(1 / counts[word] ** 0.5 for word in sorted(own & words)) for _, own in sentences]
    chosen = {at for at, ((low, high), _) in enumerate(sentences) for start, end in spans if start < high and low < end}
    best = sorted(range(len(sentences)), key=lambda at: -scores[at])[:BEST_SENTENCES]
    return _runs(text, {0, *chosen, *(at for at in best if scores[at])})


def parts_with(text: str, spans: list[Span]) -> list[Span]:
    """The runs of sentences that have the `spans`, in order."""
    chosen: set[int] = set()
    for start, end in spans:
        first = bisect_right(_sentences(text), start, key=lambda each: each[0][1])
        chosen.update(range(first, bisect_left(_sentences(text), end, key=lambda each: each[0][0])))
    return _runs(text, chosen)


def _runs(text: str, chosen: set[int]) -> list[Span]:
    parts: list[Span] = []
    for at in sorted(chosen):
        start, end = _sentences(text)[at][0]
        if parts and parts[-1][1] == start:
            start = parts.pop()[0]
        parts.append((start, end))
    return parts


def excerpt(text: str, parts: list[Span], spans: list[Span]) -> tuple[str, list[Span]]:
    """The `parts` of a text with a gap between them, and where the `spans` are in that."""
    shown, moved = "", list(spans)
    for low, high in parts:
        shown = shown.rstrip() + GAP if shown else ""
        for at, (start, end) in enumerate(spans):
            if low <= start < high:
                moved[at] = start + len(shown) - low, end + len(shown) - low
        shown += text[low:high]
    return shown, moved
