"""The tables of a split's documents and their mentions, and the keys by which examples know their entities."""

import hashlib
from collections import Counter

import pandas as pd

from auditor.corpus.examples import Document


class DocumentTables:
    """Collects the documents that have examples. A name that repeats gets a number, as in `Title (2)`."""

    def __init__(self) -> None:
        self.documents: dict[str, tuple[str, str, list[int]]] = {}  # by name
        self.mentions: list[tuple[str, str, int, int, str]] = []
        self.repeats: Counter[str] = Counter()
        self.last: Document | None = None
        self.name = ""
        self.keys: dict[str, int] = {}

    def cells(self, document: Document, head: str, tail: str) -> tuple[str, str, str, int, int]:
        """An example's `DOCUMENT_COLUMNS` and `KEY_COLUMNS`."""
        if document is not self.last:
            self._add(document)
        return self.name, head, tail, self.keys[head], self.keys[tail]

    def _add(self, document: Document) -> None:
        self.name = given = document.name or str(len(self.documents))
        while self.name in self.documents:
            self.repeats[given] += 1
            self.name = f"{given} ({self.repeats[given] + 1})"
        self.last, self.keys = document, {}
        self.documents[self.name] = self.name, document.text, document.sentence_starts
        text = hashlib.blake2b(document.text.encode()).digest()
        anchors: dict[str, int] = {}  # two entities may start with the same mention
        for entity, mentions in document.mentions.items():
            anchor = mentions[0].id or f"{mentions[0].start} {mentions[0].end}"
            anchors[anchor] = anchors.get(anchor, 0) + 1
            hashed = hashlib.blake2b(f"{anchor} {anchors[anchor]}".encode(), digest_size=8, key=text)
            self.keys[entity] = int.from_bytes(hashed.digest(), "little") >> 1
            for each in mentions:
                self.mentions.append((self.name, entity, each.start, each.end, each.type))

    def tables(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        return (
            pd.DataFrame(self.documents.values(), columns=["document", "text", "sentence_starts"]),
            pd.DataFrame(self.mentions, columns=["document", "entity", "start", "end", "type"]),
        )
