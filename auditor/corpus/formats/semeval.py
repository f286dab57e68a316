"""SemEval-2010 task 8 and KBP37: `<e1>` is the head and `<e2>` the tail; the label carries the direction."""

import re
from collections.abc import Iterator
from typing import Any

from auditor.corpus.examples import Correction
from auditor.corpus.formats.base import Pair, ReadingRules, row_format
from auditor.corpus.formats.markers import unmarked, with_marks_swapped
from auditor.files.grids import Delimited
from auditor.files.records import Container, Record, RecordsByRow, encode_text

NUMBERED_SENTENCE = re.compile(r"^[ \t]*\d+\t[^\t\n]*<e[12]>[^\t\n]*$", re.MULTILINE)
BLOCK = re.compile(r'^[ \t]*(\d+)[ \t]+"?(.*?)"?[ \t]*\r?$(?:\s*^(?!\d+[ \t]|Comment)([^\r\n]*\S))?', re.MULTILINE)


class TaggedText:
    """SemEval's blocks: a numbered sentence with tags, its label, a comment and an empty line."""

    suffix = ".txt"

    def __init__(self, text: str, encoding: str) -> None:
        self.text, self.encoding = text, encoding

    def _blocks(self) -> Iterator[tuple[int, re.Match[str]]]:
        line, position = 1, 0
        for block in BLOCK.finditer(self.text):
            line += self.text.count("\n", position, block.start())
            position = block.start()
            yield line, block

    def records(self) -> Iterator[tuple[int, Any]]:
        for line, block in self._blocks():
            yield line, {"id": block[1], "tagged": block[2], "relation": block[3]}

    def rewritten(self, changes: RecordsByRow) -> bytes:
        text, blocks = self.text, list(self._blocks())
        starts = [*(block.start() for _, block in blocks), len(text)]
        pieces = [text[: starts[0]]]
        for (line, block), end in zip(blocks, starts[1:], strict=True):
            if line not in changes:
                pieces.append(text[block.start() : end])
            for record in changes.get(line, ()):
                pieces += [text[block.start() : block.start(2)], record["tagged"], text[block.end(2) : block.start(3)]]
                pieces += [record["relation"], text[block.end(3) : end]]
        return encode_text("".join(pieces), self.encoding)


def reopened(container: Container) -> Container | None:
    if not isinstance(container, Delimited) or container.header:
        return None
    text = container.text if "\n" in container.text else container.text.replace("\r", "\n")
    return TaggedText(text, container.encoding) if NUMBERED_SENTENCE.search(text[:4096]) else None


def correct(record: Record, correction: Correction, reading: ReadingRules) -> None:
    record["relation"] = correction.label
    if correction.swap:
        record["tagged"] = with_marks_swapped(record["tagged"])


FORMAT = row_format(
    "semeval",
    lambda record, reading: "tagged" in record,
    lambda record, reading: record["relation"],
    lambda record, reading: Pair(*unmarked(record["tagged"]), record["relation"], record["id"]),
    correct,
    reopened=reopened,
    repeats=False,
    negative="Other",
)
