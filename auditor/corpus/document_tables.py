"""The tables of a split's documents and their mentions, and the keys by which examples know their entities."""

import hashlib
from collections import Counter

import pandas as pd

from auditor.corpus.examples import Document


class DocumentTables:
    """Collects the documents that have examples. A name that repeats gets a number, as in `Title (2)`."""

    def __init__(self) -> None:
        self.by_name: dict[str, Document] = {}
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
        self.name = given = document.name or str(len(self.by_name))
        while self.name in self.by_name:
            self.repeats[given] += 1
            self.name = f"{given} ({self.repeats[given] + 1})"
        self.last = self.by_name[self.name] = document
        text = hashlib.blake2b(document.text.encode()).digest()
        anchors: Counter[str] = Counter()  # two entities may start with the same mention
        self.keys = {}
        for entity, (first, *_) in document.mentions.items():
            anchors[anchor := first.id or f"{first.start} {first.end}"] += 1
            hashed = hashlib.blake2b(f"{anchor} {anchors[anchor]}".encode(), digest_size=8, key=text)
            self.keys[entity] = int.from_bytes(hashed.digest(), "little") >> 1

    def tables(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        documents = [(name, each.text, each.sentence_starts) for name, each in self.by_name.items()]
        mentions = [
            (name, entity, *mention[:3])
            for name, each in self.by_name.items()
            for entity, own in each.mentions.items()
            for mention in own
        ]
        return (
            pd.DataFrame(documents, columns=["document", "text", "sentence_starts"]),
            pd.DataFrame(mentions, columns=["document", "entity", "start", "end", "type"]),
        )
