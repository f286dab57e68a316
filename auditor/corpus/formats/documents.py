"""Annotation tools hold whole documents. An example is the passage from one of its entities to the other."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from itertools import pairwise
from typing import Any

from auditor.corpus.examples import Entity
from auditor.corpus.formats.graphs import Graph, Link, Neighbours

PARAGRAPH = 400  # characters; a longer one is split into sentences
LINE_END = re.compile(r"\n\s*(?=[^\sa-z])|\n\s*\n\s*")  # a line that goes on in lower case was only wrapped
SENTENCE_END = re.compile(r"(?:(?<=[^\s.]{4})|(?<=[\d\s)\]%]))[.!?][\"'”’)\]]*\s+(?=[^\sa-z])|[。！？]\s*")


class Document(Graph):
    @cached_property
    def _edges(self) -> list[int]:
        """Where each passage starts, and where the last ends."""
        text = self.text
        lines = [0, *(match.end() for match in LINE_END.finditer(text)), len(text)]
        sentences = (SENTENCE_END.finditer(text, *line) for line in pairwise(lines) if line[1] - line[0] > PARAGRAPH)
        return sorted({*lines, *(match.end() for matches in sentences for match in matches)})

    def placed(self, link: Link) -> tuple[str, Entity, Entity]:
        text, head, tail = super().placed(link)
        if len(text) <= PARAGRAPH and "\n" not in text:
            return text, head, tail
        if not (0 <= head.start < head.end <= len(text) and 0 <= tail.start < tail.end <= len(text)):
            return "", head, tail
        low, high = min(head.start, tail.start), max(head.end, tail.end)
        start, end = self._edges[bisect_right(self._edges, low) - 1], self._edges[bisect_right(self._edges, high - 1)]
        passage = text[start:high] + text[high:end].rstrip()
        return (
            passage,
            Entity(head.start - start, head.end - start, *head[2:]),
            Entity(tail.start - start, tail.end - start, *tail[2:]),
        )

    def neighbours(self) -> Iterable[Neighbours]:
        by_passage = defaultdict(list)
        for key, (mention, *_) in self.mentions.items():
            by_passage[bisect_right(self._edges, mention.start)].append(key)
        return [(0, keys) for keys in by_passage.values()]


def unused_number(ids: Iterable[Any]) -> int:
    return 1 + max((int(digits[0]) for id in ids if (digits := re.search(r"\d{1,18}$", str(id)))), default=0)
