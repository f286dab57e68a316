"""Recognising a file by its content. Datasets, predictions and verdicts are all read through here."""

import codecs
import re
from collections.abc import Callable, Iterator
from typing import Any

from auditor.errors import AuditorError
from auditor.files.columnar import MAGIC, Columnar
from auditor.files.grids import Delimited, NameColumns, Workbook
from auditor.files.json_files import PythonLines, json_container
from auditor.files.records import (
    Container,
    IsHeader,
    Record,
    Replacements,
    column_name,
    decode_text,
    encode_text,
)
from auditor.files.sources import Source

ZIP = b"PK\x03\x04"
LATE_JSON = re.compile(r'\n(\[?\s*\{\s*"[^"\n]*"\s*:)')
SEMEVAL_START = re.compile(r"^[ \t]*\d+\t[^\t\n]*<e[12]>[^\t\n]*$", re.MULTILINE)
SEMEVAL_RECORD = re.compile(
    r'^[ \t]*(\d+)[ \t]+"?(.*?)"?[ \t]*\r?$(?:\s*^(?!\d+[ \t]|Comment)([^\r\n]*\S))?', re.MULTILINE
)


class TaggedText:
    """SemEval's blocks: a numbered sentence with tags, its label, a comment and an empty line."""

    suffix = ".txt"

    def __init__(self, text: str, encoding: str) -> None:
        self.text, self.encoding = text, encoding

    def _blocks(self) -> Iterator[tuple[int, re.Match[str]]]:
        line, position = 1, 0
        for block in SEMEVAL_RECORD.finditer(self.text):
            line += self.text.count("\n", position, block.start())
            position = block.start()
            yield line, block

    def records(self) -> Iterator[tuple[int, Any]]:
        for line, block in self._blocks():
            yield line, {"id": block[1], "tagged": block[2], "relation": block[3]}

    def rewritten(self, changes: Replacements) -> bytes:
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


def open_container(
    source: Source,
    data: bytes,
    is_header: IsHeader,
    *,
    encoding: str | None = None,
    is_record: Callable[[Record], bool] | None = None,
    name_columns: NameColumns | None = None,
) -> Container | None:
    """None if the file is empty. A grid in which no header was found has an empty `header`."""
    unmarked = data.removeprefix(codecs.BOM_UTF8)
    if not unmarked or unmarked.isspace():
        return None
    if data.startswith(MAGIC):
        return Columnar(source, data)
    if data.startswith(ZIP):
        workbook = Workbook(source, data)
        workbook.find_header(is_header)
        return workbook
    is_record = is_record or (lambda record: is_header(set(map(column_name, record))))
    if not encoding and (container := json_container(source, unmarked, is_record)):
        return container
    text, encoding = decode_text(source, data, encoding)
    if re.match(r"\s*\{\s*'", text):
        return PythonLines(source, text.encode().splitlines(keepends=True))
    if re.match(r"\s*[\[{]", text) and (container := json_container(source, text.encode(), is_record)):
        return container
    if not text.strip():
        return None
    grid = Delimited(source, text, encoding)
    if not grid.find_header(is_header):
        if late := LATE_JSON.search(text, 0, 1000):
            row = text.count("\n", 0, late.start(1)) + 1
            raise AuditorError(f"{source} has JSON from row {row} on, and other text above it. Remove that text.")
        lines = text if "\n" in text else text.replace("\r", "\n")
        if SEMEVAL_START.search(lines[:4096]):
            return TaggedText(lines, encoding)
        if name_columns:
            grid.do_without_header(name_columns)
    return grid
