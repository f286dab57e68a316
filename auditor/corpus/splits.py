"""Reading a split's files into the table of examples: first how its positions count, and then every row."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from copy import deepcopy
from dataclasses import replace
from itertools import islice
from typing import Any, NamedTuple

import pandas as pd

from auditor.corpus.dataset_files import OpenSplit, Row, holds, pairs_of
from auditor.corpus.examples import (
    DOCUMENT_COLUMNS,
    KEY_COLUMNS,
    SKIPPED_COLUMNS,
    SPAN_COLUMNS,
    Correction,
    Document,
    Entity,
    Split,
    negative_label,
)
from auditor.corpus.formats import columns, table
from auditor.corpus.formats.base import MALFORMED, UNLISTED, Pair, ReadingRules, Writing
from auditor.corpus.formats.markers import has_square_heads
from auditor.corpus.formats.names import cuts_word, find_name, same_name
from auditor.corpus.formats.spans import COUNTINGS, NOT_FOUND
from auditor.corpus.labels import joined_labels, one_label, one_spelling
from auditor.errors import AuditorError, some
from auditor.files import limits
from auditor.files.records import Record
from auditor.progress import Progress

SAMPLE_RECORDS = 200
SAMPLE_PAIRS = 20_000
PAIRS_A_RECORD = 10
# These differ from plain characters only in some sentences, which the start of a file may not have.
SUBTLE = ("utf16", "bytes", "characters-lf")
UNSPACED_SCRIPTS = re.compile(r"[\u3040-\u30ff\u3400-\u9fff\u0e00-\u0e7f]")  # Japanese, Chinese and Thai

Spans = list[tuple[str, Entity]]


class Preview(NamedTuple):
    """A split with its first records, and what they show of how to read it."""

    split: OpenSplit
    records: list[Record]
    named: bool  # what the file gives as names are words of its texts, and not codes


def previewed(split: OpenSplit) -> Preview:
    """The split, to be read as its first records show. Offsets that the user named stand."""
    sample = list(islice(split.records(), SAMPLE_RECORDS))
    given = split.reading.offsets
    split = with_conventions(
        replace(split, reading=replace(split.reading, offsets=given or split.format.usual_offsets(sample)))
    )
    spans = _spans(split, sample, split.reading)
    preview = Preview(split, sample, any(each.name and find_name(text, each.name) for text, each in spans))
    if given:
        return preview
    preview = with_best_offsets(preview, sample, COUNTINGS)
    spans = _spans(split, sample, preview.split.reading)
    cut = sum(
        cuts_word(text, *each[:2]) and not same_name(text[each.start : each.end], each.name) for text, each in spans
    )
    if cut >= 10 and cut > 0.8 * len(spans):
        raise AuditorError(
            f"{split.part}: nearly every span starts or ends inside a word. Say how its positions count with "
            f"--offsets: {', '.join(COUNTINGS)}."
        )
    return preview


def with_conventions(split: OpenSplit) -> OpenSplit:
    """Most sentences decide, so that an English one keeps the spaces between the Chinese words that it quotes."""
    sample = list(islice(split.records(), SAMPLE_RECORDS))
    labelled = (each for each in split.records() if holds(split.format.labelled, each, split.reading))
    with suppress(*MALFORMED):  # reading the split reports it
        split = replace(split, reading=split.format.conventions(labelled, split.reading))
    pairs = _sampled_pairs(split, sample, split.reading)
    texts = {pair.text for pair in pairs if (pair.head, pair.tail) != (NOT_FOUND, NOT_FOUND)}
    unspaced = sum(5 * len(UNSPACED_SCRIPTS.findall(text)) > len(text) for text in texts)
    square_head = split.format.is_table and has_square_heads([table.text_cell(each, split.reading) for each in sample])
    reading = replace(
        split.reading,
        unspaced=2 * unspaced > len(texts),
        square_head=square_head,
        numbered_labels=any(type(pair.label) is int for pair in pairs),
    )
    return replace(split, reading=reading)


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


def with_best_offsets(preview: Preview, records: Sequence[Record], candidates: Iterable[str]) -> Preview:
    """Another way of counting is taken only if it fits every name. Where one merely fits better, the user is asked."""
    split, named = preview.split, preview.named

    spans = _spans(split, records, split.reading)
    if not (wrong := [span for span in spans if not fits(*span, named=named)]):
        return preview

    def misfits(offsets: str) -> int:
        tried = _spans(split, records, replace(split.reading, offsets=offsets))
        return len(spans) - sum(fits(*span, named=named) for span in tried)

    scores = {offsets: misfits(offsets) for offsets in candidates}
    best = min(scores, key=scores.__getitem__)
    if named:
        is_better = scores[best] < len(wrong)
        unfindable = sum(bool(text and each.name) and not find_name(text, each.name) for text, each in spans)
        if is_better and scores[best] <= unfindable:
            return preview._replace(split=replace(split, reading=replace(split.reading, offsets=best)))
    else:  # Word boundaries only hint, and sound files have a few spans that cut words.
        is_better = scores[best] <= len(wrong) / 5 and (best == "utf16" or len(wrong) >= max(2, len(spans) / 4))
    if is_better:
        text, entity = wrong[0]
        shown = f", such as {words[:40]!r}," if (words := text[entity.start : entity.end]) else ""
        raise AuditorError(
            f"{split.part}: {len(wrong):,} of {len(spans):,} sampled spans{shown} are not "
            f"{'the names that the file gives' if named else 'whole words'}. Only {scores[best]:,} would be amiss if "
            f"positions counted {COUNTINGS[best].description}. If they do, pass --offsets {best}. "
            f"The other choices: {', '.join(name for name in COUNTINGS if name != best)}."
        )
    return preview


def fits(text: str, entity: Entity, *, named: bool) -> bool:
    if not 0 <= entity.start < entity.end <= len(text):
        return False
    words = text[entity.start : entity.end]
    if named and entity.name:
        return same_name(words, entity.name) and (words == words.strip() or words == entity.name)
    return words == words.strip() and not cuts_word(text, entity.start, entity.end)


def is_misnamed(text: str, entity: Entity) -> bool:
    return bool(entity.name) and entity.start >= 0 and not same_name(text[entity.start : entity.end], entity.name)


def moved_to_name(text: str, entity: Entity) -> Entity:
    """A span that has slipped goes to the nearest mention of its name. One on other whole words may be meant so."""
    if not is_misnamed(text, entity) or not (mentions := find_name(text, entity.name)):
        return entity
    start, end = min(mentions, key=lambda span: abs(span[0] - entity.start))
    shifted = end - start == entity.end - entity.start and abs(start - entity.start) < end - start
    return entity._replace(start=start, end=end) if shifted or not fits(text, entity, named=False) else entity


def _spans(split: OpenSplit, records: Sequence[Record], reading: ReadingRules) -> Spans:
    pairs = _sampled_pairs(split, records, reading)
    return [(pair.text, each) for pair in pairs for each in (pair.head, pair.tail) if each != NOT_FOUND]


def _sampled_pairs(split: OpenSplit, records: Sequence[Record], reading: ReadingRules) -> list[Pair]:
    listed = replace(reading, all_pairs=False)
    sampled: list[Pair] = []
    count = 0
    for record in records:
        try:
            pairs = pairs_of(record, split.format, listed)
        except AuditorError:
            break  # reading the split reports it, with its row
        usable = [pair for pair in pairs if not pair.unusable and isinstance(pair.text, str)]
        sampled += usable[:: 1 + len(usable) // PAIRS_A_RECORD]
        if (count := count + len(pairs)) > SAMPLE_PAIRS:
            break
    return sampled


COLUMNS = ["id", "text", "label"]
COLUMNS += [f"{role}_{field}" for role in ("head", "tail") for field in ("start", "end", "type", "id")]
NUMBER_TYPES = dict.fromkeys([*SPAN_COLUMNS, "row"], "int32") | dict.fromkeys(KEY_COLUMNS, "int64")
CHUNK_ROWS = 50_000
NO_LABEL = "the label is empty"
NOT_ONE_LABEL = "the label is not one relation: give each its own row"


def read_split(opened: OpenSplit, name: str, negative: str | None, progress: Progress) -> Split:
    """`negative` is the user's name for no relation, which pairs that the file does not list get."""
    preview = previewed(opened)
    _refuse_too_many_pairs(preview.split)
    read = _Examples(preview)
    if read.doubtful and not opened.reading.offsets:
        better = with_best_offsets(preview, [*read.doubtful, *preview.records], SUBTLE)
        if better is not preview:
            preview = better
            del read
            read = _Examples(preview)
    offsets = preview.split.reading.offsets
    if offsets and not opened.reading.offsets and offsets != opened.format.usual_offsets([]):
        why = ", as the entities' names show" if preview.named else ""
        progress.notice(f"{opened.part.title}: positions are read as {COUNTINGS[offsets].description}{why}.")
    for remark in opened.format.remarks(preview.records, preview.split.reading):
        progress.notice(f"{opened.part.title}: {remark}")
    examples = read.table(negative)
    return Split(
        name,
        examples,
        pd.DataFrame(read.skipped, columns=SKIPPED_COLUMNS),
        examples["text"].nunique() if opened.format.counts_texts else read.sentences,
        opened.part.title,
        _checksum(opened),
        read.misnamed,
        offsets,
        tuple(read.moved),
        *(read.documents.tables() if opened.format.has_documents else ()),
    )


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
    """It counts pair by pair, since one document can have a million pairs that each repeat a long sentence."""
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


class _Documents:
    """Those that have examples, each under a name of its own."""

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


class _Examples:
    """One pass over a split's rows."""

    def __init__(self, preview: Preview) -> None:
        self.preview, self.split = preview, preview.split
        self.chunks: list[pd.DataFrame] = []
        self.rows: list[tuple[Any, ...]] = []
        self.skipped: list[tuple[str, str, int, str]] = []
        self.misnamed: dict[str, str] = {}
        self.moved: list[str] = []
        self.doubtful: list[Record] = []  # their spans might fit if they counted otherwise
        self.seen: dict[str, tuple[int, int]] = {}
        self.sentences = 0
        self.documents = _Documents()
        self.columns = COLUMNS + (DOCUMENT_COLUMNS + KEY_COLUMNS if self.split.format.has_documents else [])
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
            may_move = self.preview.named and (pair.document or not self.split.format.has_documents)
            if may_move and isinstance(text, str) and (is_misnamed(text, head) or is_misnamed(text, tail)):
                head, tail = moved_to_name(text, head), moved_to_name(text, tail)
                moved, misnamed, doubtful = (head, tail) != pair[1:3], True, True
                pair = pair._replace(head=head, tail=tail)
            label = one_label(pair.label)
            if reason := _fault(pair, label, row) or (pair.id and self._repeat(id, hash((*pair[:3], label)), row)):
                self.skipped.append((id, row.file.source.name, row.number, reason))
                doubtful |= reason.endswith("range")
                continue
            cells = self.documents.cells(document, *pair.entities) if document else ()
            self.rows.append((id, text, label, *head[:4], *tail[:4], *cells, row.file.source.name, row.number))
            if moved:
                self.moved.append(id)
            for entity in (head, tail):
                if entity.name and self.preview.named:
                    if misnamed and is_misnamed(text, entity):
                        self.misnamed[id] = entity.name
                elif not text.isascii() and len(self.doubtful) < SAMPLE_RECORDS:
                    doubtful = doubtful or not fits(text, entity, named=False)
        if doubtful and len(self.doubtful) < SAMPLE_RECORDS:
            self.doubtful.append(row.record)

    def _repeat(self, id: str, content: int, row: Row) -> str:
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
        for role in ("head", "tail") if self.split.format.has_documents else ():
            concept = chunk[f"{role}_id"]
            chunk[f"{role}_id"] = concept.where(concept != "", chunk["document"] + "#" + chunk[f"{role}_entity"])
        self.chunks.append(chunk)
        self.rows = []

    def table(self, negative: str | None) -> pd.DataFrame:
        examples, part = pd.concat(self.chunks, ignore_index=True), self.split.part
        labels = [label for label in examples["label"].unique().tolist() if label != UNLISTED]
        if len(labels) > limits.LABELS:
            raise AuditorError(
                f"{part} has {len(labels):,} labels, over the limit of {limits.LABELS:,}. Check the column."
            )
        if joined := joined_labels(labels):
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
        return examples[self.columns].assign(label=one_spelling(examples["label"]))

    def _why_none(self) -> str:
        if {reason for *_, reason in self.skipped} == {NO_LABEL}:
            return "Every label is empty or withheld. Name a split that has labels."
        reasons = some((f"row {row}: {reason}" for _, _, row, reason in self.skipped), most=3, separator="; ")
        if self.split.format.is_table and self.preview.records:
            own = list(self.preview.records[0])
            return f"{reasons}. Its columns: {some(own, most=30)}. {columns.advice(own, self.split.reading.columns)}"
        return reasons or "It lists no relations. With --all-pairs, every pair of its entities is an example."


def _fault(pair: Pair, label: str | None, row: Row) -> str:
    text = pair.text
    if pair.unusable:
        return pair.unusable
    if not isinstance(text, str):
        return "the text is missing"
    if len(text) > limits.SENTENCE_CHARACTERS:
        raise AuditorError(
            f"{row.file.source}, row {row.number}: the text is over the limit of "
            f"{limits.SENTENCE_CHARACTERS:,} characters. Split it into sentences."
        )
    for role, entity in (("head", pair.head), ("tail", pair.tail)):
        if not 0 <= entity.start <= entity.end <= len(text):
            return (
                f"the {role}'s name is not in the text" if entity == NOT_FOUND else f"the {role}'s span is out of range"
            )
        if not text[entity.start : entity.end].strip():
            return f"the {role}'s span is empty"
    if label is None:
        return NOT_ONE_LABEL
    return "" if label else NO_LABEL


def _checksum(split: OpenSplit) -> str:
    hasher = hashlib.sha256()
    for file in split.files:
        hasher.update(file.data)
    return hasher.hexdigest()
