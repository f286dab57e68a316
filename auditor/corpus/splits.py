"""Reading a split's files into the table of examples."""

import hashlib
from typing import Any

import pandas as pd

from auditor.corpus.dataset_files import OpenSplit, Row
from auditor.corpus.examples import SKIPPED_COLUMNS, SPAN_COLUMNS, Split, negative_label
from auditor.corpus.formats import columns
from auditor.corpus.formats.base import UNLISTED, Pair
from auditor.corpus.formats.spans import COUNTINGS, NOT_FOUND
from auditor.corpus.labels import joined_labels, one_label, one_spelling
from auditor.corpus.offsets import (
    SAMPLE_RECORDS,
    SUBTLE,
    Preview,
    fits,
    is_misnamed,
    moved_to_name,
    previewed,
    with_best_offsets,
)
from auditor.errors import AuditorError, some
from auditor.files import limits
from auditor.files.records import Record
from auditor.progress import Progress

COLUMNS = ["id", "text", "label"]
COLUMNS += [f"{role}_{field}" for role in ("head", "tail") for field in ("start", "end", "type", "id")]
CHUNK_ROWS = 50_000
NO_LABEL = "the label is empty"
NOT_ONE_LABEL = "the label is not one relation: give each its own row"


def read_split(opened: OpenSplit, name: str, negative: str | None, progress: Progress) -> Split:
    """`negative` is the user's name for no relation, which pairs that the file does not list get."""
    preview = previewed(opened)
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
        self.sentences = self.characters = 0
        most = limits.most_expanded(sum(len(file.data) for file in self.split.files))
        for row in self.split.rows():
            self._add(row)
            if self.characters > most:
                raise AuditorError(
                    f"{row.file.source}, row {row.number}: the examples' text is over the limit of "
                    f"{limits.EXPANSION} times the file's size. Split its longest sentences."
                )
            if len(self.rows) >= CHUNK_ROWS:
                self._flush()
        self._flush()

    def _add(self, row: Row) -> None:
        self.sentences += row.sentences
        doubtful = False
        for id, pair in row.pairs:
            text, head, tail = pair[:3]
            moved = misnamed = False
            if self.preview.named and isinstance(text, str) and (is_misnamed(text, head) or is_misnamed(text, tail)):
                head, tail = moved_to_name(text, head), moved_to_name(text, tail)
                moved, misnamed, doubtful = (head, tail) != pair[1:3], True, True
                pair = pair._replace(head=head, tail=tail)
            label = one_label(pair.label)
            if reason := _fault(pair, label, row) or (pair.id and self._repeat(id, hash((*pair[:3], label)), row)):
                self.skipped.append((id, row.file.source.name, row.number, reason))
                doubtful |= reason.endswith("range")
                continue
            self.rows.append((id, text, label, *head[:4], *tail[:4], row.file.source.name, row.number))
            self.characters += len(text)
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
        names = [*COLUMNS, "file", "row"]
        types = {name: "int32" if name in (*SPAN_COLUMNS, "row") else "str" for name in names}
        self.chunks.append(pd.DataFrame(self.rows, columns=names, dtype=object).astype(types))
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
        if self.split.reading.all_pairs:
            name = negative or negative_label(labels, self.split.format.negative)
            examples["label"] = examples["label"].where(examples["label"] != UNLISTED, str(name))
        return examples[COLUMNS].assign(label=one_spelling(examples["label"]))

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
    return NOT_ONE_LABEL if label is None else "" if label else NO_LABEL


def _checksum(split: OpenSplit) -> str:
    hasher = hashlib.sha256()
    for file in split.files:
        hasher.update(file.data)
    return hasher.hexdigest()
