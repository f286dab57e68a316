"""How a split's records become examples, once `discovery` has found its files and their format.

1. The first records show the file's conventions, and how its positions count (`offsets.py`).
2. The format turns each record into pairs: a text, two spans and a label.
3. A span that is off its entity's name is moved back. A pair that cannot be used is skipped, and `_fault`
   gives the reason.
4. The rest are the table of examples, in which each label has one spelling.
"""

import hashlib
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from copy import deepcopy
from dataclasses import replace
from itertools import islice
from typing import Any

import pandas as pd

from auditor.corpus.dataset_files import OpenSplit, Row, holds
from auditor.corpus.document_tables import DocumentTables
from auditor.corpus.examples import (
    ABSENT_COLUMNS,
    DOCUMENT_COLUMNS,
    KEY_COLUMNS,
    ROLES,
    SKIPPED_COLUMNS,
    SPAN_COLUMNS,
    Correction,
    Entity,
    Split,
)
from auditor.corpus.formats import columns, table
from auditor.corpus.formats.base import MALFORMED, UNLISTED, Pair, ReadingRules, Writing
from auditor.corpus.formats.markers import has_square_heads
from auditor.corpus.formats.names import fits, is_misnamed, moved_to_name
from auditor.corpus.formats.spans import COUNTINGS, NOT_FOUND
from auditor.corpus.labels import joined_labels, negative_label, one_label, one_spelling
from auditor.corpus.offsets import best_offsets, gives_names, refuse_cut_words, sampled_pairs
from auditor.corpus.unrecognised import TRIPLE_KEYS
from auditor.errors import AuditorError, some
from auditor.files import limits
from auditor.files.records import Record
from auditor.progress import Progress

SAMPLE_RECORDS = 200  # the first of a split, which show how to read the rest
# These differ from plain characters only in some sentences, which the start of a file may not have.
SUBTLE = ("utf16", "bytes", "characters-lf")
UNSPACED_SCRIPTS = re.compile(r"[\u3040-\u30ff\u3400-\u9fff\u0e00-\u0e7f]")  # Japanese, Chinese and Thai
COLUMNS = ["id", "text", "label"]
COLUMNS += [f"{role}_{field}" for role in ROLES for field in ("start", "end", "type", "id")]
NUMBER_TYPES = dict.fromkeys([*SPAN_COLUMNS, "row"], "int32") | dict.fromkeys(KEY_COLUMNS, "int64")
CHUNK_ROWS = 50_000
FEWEST_FOUND = 0.05  # of the heads, and of the tails. Even a poor model copies far more of its names
NO_LABEL = "the label is empty"
NOT_ONE_LABEL = "the label is not one relation: give each its own row"


def read_split(opened: OpenSplit, name: str, negative: str | None, progress: Progress) -> Split:
    """The examples of a split's files, with those that were skipped or mended.

    `negative` is the user's name for no relation, if they gave one. Pairs that the file does not list get that label.
    """
    first = list(islice(opened.records(), SAMPLE_RECORDS))
    given = opened.reading.offsets
    split = with_conventions(opened.read_with(offsets=given or opened.format.usual_offsets(first)))
    named = gives_names(split, first)
    if not given:
        split = split.read_with(offsets=best_offsets(split, first, COUNTINGS, named=named))
        refuse_cut_words(split, first)
    _refuse_too_many_pairs(split)
    read = _Examples(split, named=named)
    offsets = split.reading.offsets
    if read.doubtful and not given:
        offsets = best_offsets(split, [*read.doubtful, *first], SUBTLE, named=named)
    if offsets != split.reading.offsets:
        del read  # so that two readings are never in memory together
        read = _Examples(split.read_with(offsets=offsets), named=named)
    if offsets and not given and offsets != split.format.usual_offsets([]):
        why = ", as the entities' names show" if named else ""
        progress.notice(f"{split.part.title}: positions are read as {COUNTINGS[offsets].description}{why}.")
    for remark in split.format.remarks(first, read.split.reading):
        progress.notice(f"{split.part.title}: {remark}")
    examples = read.table(negative)
    return Split(
        name,
        examples,
        pd.DataFrame(read.skipped, columns=SKIPPED_COLUMNS),
        examples["text"].nunique() if split.format.counts_texts else read.sentences,
        split.part.title,
        _checksum(split),
        read.misnamed,
        offsets,
        tuple(read.moved),
        *(read.documents.tables() if split.format.has_documents else ()),
    )


def with_conventions(split: OpenSplit) -> OpenSplit:
    """The split, with the `ReadingRules` that its first records show, apart from how its positions count."""
    first = list(islice(split.records(), SAMPLE_RECORDS))
    labelled = (each for each in split.records() if holds(split.format.labelled, each, split.reading))
    with suppress(*MALFORMED):  # reading the split reports it
        split = replace(split, reading=split.format.conventions(labelled, split.reading))
    pairs = sampled_pairs(split, first)
    texts = {pair.text for pair in pairs if (pair.head.start, pair.tail.start) != (NOT_FOUND, NOT_FOUND)}
    # Most sentences decide, so that an English one keeps the spaces between the Chinese words that it quotes.
    unspaced = sum(5 * len(UNSPACED_SCRIPTS.findall(text)) > len(text) for text in texts)
    return split.read_with(
        unspaced=2 * unspaced > len(texts),
        square_head=split.format.is_table
        and has_square_heads([table.text_cell(each, split.reading) for each in first]),
        numbered_labels=any(type(pair.label) is int for pair in pairs),
    )


def with_documents_patched(split: OpenSplit, changes: Mapping[str, Correction | None], negative: str) -> OpenSplit:
    """A patch changes which examples a document has, so it is applied to the records, which are then read anew."""
    split = with_conventions(split)
    writing = Writing(split.reading, negative, lists_negatives=lambda: False, ids=split.ids())
    patched = {
        (row.file.source, row.number): split.format.corrected(deepcopy(row.record), edits, writing)[0]
        for row in split.rows()
        if (edits := row.corrections(changes))
    }
    return replace(split, patched=patched)


def _refuse_too_many_pairs(split: OpenSplit) -> None:
    if split.format.documents is None:
        return
    pairs = 0
    for count, record in enumerate(split.records()):
        with suppress(*MALFORMED):  # reading the split reports it
            pairs += split.format.documents.most_examples(record, split.reading)
        if pairs > limits.DOCUMENT_PAIRS:
            raise AuditorError(
                f"{split.part} is over the limit of {limits.DOCUMENT_PAIRS:,} pairs of entities a split, which its "
                f"first {count + 1:,} documents pass. Audit it in parts."
            )


def _with_text_limited(split: OpenSplit) -> OpenSplit:
    """The split, which raises once its pairs hold too much text. One document's pairs can repeat it a million times."""
    room = limits.most_expanded(sum(len(file.data) for file in split.files))

    def pairs(record: Record, reading: ReadingRules) -> Iterator[Pair]:
        nonlocal room
        for pair in split.format.pairs(record, reading):
            if isinstance(pair.text, str) and (room := room - len(pair.text)) < 0:
                raise AuditorError(
                    f"the examples' text is over the limit of {limits.EXPANSION} times the file's size. "
                    "Split its longest sentences."
                )
            yield pair

    return replace(split, format=replace(split.format, pairs=pairs))


class _Examples:
    """One pass over a split's rows."""

    def __init__(self, split: OpenSplit, *, named: bool) -> None:
        self.split, self.named = split, named
        self.chunks: list[pd.DataFrame] = []
        self.rows: list[tuple[Any, ...]] = []
        self.skipped: list[tuple[str, str, int, str]] = []
        self.misnamed: dict[str, str] = {}
        self.moved: list[str] = []
        self.doubtful: list[Record] = []  # their spans might fit if they counted otherwise
        self.seen: dict[str, tuple[int, int]] = {}
        self.sentences = 0
        self.documents = DocumentTables()
        self.by_name = split.format.lists_triples or split.format.is_table
        self.columns = COLUMNS + (ABSENT_COLUMNS if self.by_name else [])
        self.columns += DOCUMENT_COLUMNS + KEY_COLUMNS if split.format.has_documents else []
        for row in _with_text_limited(self.split).rows():
            self._add(row)
            if len(self.rows) >= CHUNK_ROWS:
                self._flush()
        self._flush()

    def _add(self, row: Row) -> None:
        document = next((pair.document for _, pair in row.pairs if pair.document), None)
        self.sentences += len(document.sentence_starts) if document else row.sentences
        doubtful = False
        for id, pair in row.pairs:
            text, head, tail = pair[:3]
            moved = misnamed = False
            # A document's fact with no mention in its text has no passage in which to move one.
            may_move = self.named and (pair.document or not self.split.format.has_documents)
            if may_move and isinstance(text, str) and (is_misnamed(text, head) or is_misnamed(text, tail)):
                head, tail = moved_to_name(text, head), moved_to_name(text, tail)
                moved, misnamed, doubtful = (head, tail) != pair[1:3], True, True
                pair = pair._replace(head=head, tail=tail)
            label = one_label(pair.label)
            reason = _fault(pair, label, row, by_name=self.by_name and label != UNLISTED)
            if reason := reason or (pair.id and self._repeat(id, hash((*pair[:3], label)), row)):
                self.skipped.append((id, row.file.source.name, row.number, reason))
                doubtful |= reason.endswith("range")
                continue
            cells: tuple[Any, ...] = self.documents.cells(document, *pair.entities) if document else ()
            if self.by_name:
                cells = tuple(each.name if each.start == NOT_FOUND else "" for each in (head, tail))
                head, tail = (Entity(0, 0, *each[2:4]) if each.start == NOT_FOUND else each for each in (head, tail))
            self.rows.append((id, text, label, *head[:4], *tail[:4], *cells, row.file.source.name, row.number))
            if moved:
                self.moved.append(id)
            for entity in (head, tail):
                if entity.name and self.named:
                    if misnamed and is_misnamed(text, entity):
                        self.misnamed[id] = entity.name
                elif entity.end and not text.isascii() and len(self.doubtful) < SAMPLE_RECORDS:
                    doubtful = doubtful or not fits(text, entity, named=False)
        if doubtful and len(self.doubtful) < SAMPLE_RECORDS:
            self.doubtful.append(row.record)

    def _repeat(self, id: str, content: int, row: Row) -> str:
        """Why to skip a row that repeats an earlier one. Raises if two different examples share the id."""
        if id not in self.seen:
            self.seen[id] = row.number, content
            return ""
        first_row, first_content = self.seen[id]
        if first_content != content:
            raise AuditorError(
                f"{row.file.source}, row {row.number}: the id {id!r} is also on row {first_row}, for another example. "
                "Give each its own id. A spreadsheet may have rounded them."
            )
        return "the same row and id stand earlier"

    def _flush(self) -> None:
        names = [*self.columns, "file", "row"]
        chunk = pd.DataFrame(self.rows, columns=names, dtype=object)
        chunk = chunk.astype({name: NUMBER_TYPES.get(name, "str") for name in names})
        for role in ROLES if self.split.format.has_documents else ():
            concept = chunk[f"{role}_id"]
            chunk[f"{role}_id"] = concept.where(concept != "", chunk["document"] + "#" + chunk[f"{role}_entity"])
        self.chunks.append(chunk)
        self.rows = []

    def table(self, negative: str | None) -> pd.DataFrame:
        examples, part = pd.concat(self.chunks, ignore_index=True), self.split.part
        labels = [label for label in examples["label"].unique().tolist() if label != UNLISTED]
        is_open = self.split.format.lists_triples
        if self.by_name and not examples.empty:
            examples = self._with_names_checked(examples)
        if len(labels) > limits.LABELS and not is_open:
            raise AuditorError(
                f"{part} has {len(labels):,} labels, over the limit of {limits.LABELS:,}. Check the column."
            )
        if not is_open and (joined := joined_labels(labels)):
            several = examples["label"].isin(joined)
            places = examples[several][["id", "file", "row"]].itertuples(index=False)
            self.skipped += [(id, file, row, NOT_ONE_LABEL) for id, file, row in places]
            examples = examples[~several].reset_index(drop=True)
        if examples.empty:
            raise AuditorError(f"{part} has no usable examples. {self._why_none()}")
        if (twice := examples["id"].duplicated()).any():
            raise AuditorError(f"{part}: the id {examples['id'][twice].iloc[0]!r} stands twice. Give every row an id.")
        name = negative or negative_label(labels, self.split.format.negative)
        examples["label"] = examples["label"].where(examples["label"] != UNLISTED, str(name))
        return examples.drop(columns=["file", "row"]).assign(label=one_spelling(examples["label"]))

    def _with_names_checked(self, examples: pd.DataFrame) -> pd.DataFrame:
        """A table whose names are all in its texts is like any other. If hardly any is, the keys were mistaken."""
        found = (examples[ABSENT_COLUMNS] == "").mean()
        if found.max() == 0 or (found.min() < FEWEST_FOUND and len(examples) * FEWEST_FOUND >= 1):
            column = str(found.idxmin())
            first = examples[examples[column] != ""].iloc[0]
            raise AuditorError(
                f"{self.split.part}: nearly always the {column.removesuffix('_absent')}'s name is not in the text, as "
                f"{first[column][:80]!r} is not in {first['text'][:80]!r}. {self._advice()}"
            )
        return examples.drop(columns=ABSENT_COLUMNS) if self.split.format.is_table and found.min() == 1 else examples

    def _why_none(self) -> str:
        if {reason for *_, reason in self.skipped} == {NO_LABEL}:
            return "Every label is empty or withheld. Name a split that has labels."
        reasons = some((f"row {row}: {reason}" for _, _, row, reason in self.skipped), most=3, separator="; ")
        if self.split.format.is_table:
            return f"{reasons}. {self._advice()}"
        return reasons or "It lists no relations. With --all-pairs, every pair of its entities is an example."

    def _advice(self) -> str:
        own = list(next(self.split.records(), {}))
        advice = columns.advice(own, self.split.reading.columns) if self.split.format.is_table else TRIPLE_KEYS
        return f"Its columns: {some(own, most=30)}. {advice}"


def _fault(pair: Pair, label: str | None, row: Row, *, by_name: bool) -> str:
    """Why the pair cannot be an example, or the empty string."""
    text = pair.text
    if pair.unusable:
        return pair.unusable
    if not (isinstance(text, str) and text.strip()):
        return "the text is missing"
    if len(text) > limits.SENTENCE_CHARACTERS:
        raise AuditorError(
            f"{row.file.source}, row {row.number}: the text is over the limit of "
            f"{limits.SENTENCE_CHARACTERS:,} characters. Split it into sentences."
        )
    for role, entity in (("head", pair.head), ("tail", pair.tail)):
        if entity.start == NOT_FOUND:
            if not by_name:
                return f"the {role}'s name is not in the text"
        elif not 0 <= entity.start <= entity.end <= len(text):
            return f"the {role}'s span is out of range"
        elif not text[entity.start : entity.end].strip():
            return f"the {role}'s span is empty"
    if label is None:
        return NOT_ONE_LABEL
    return "" if label else NO_LABEL


def _checksum(split: OpenSplit) -> str:
    hasher = hashlib.sha256()
    for file in split.files:
        hasher.update(file.data)
    return hasher.hexdigest()
