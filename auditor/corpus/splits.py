"""One dataset file: reading its examples, and writing it back with corrections."""

import hashlib
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from typing import Any

import pandas as pd

from auditor.corpus.examples import SKIPPED_COLUMNS, SPAN_COLUMNS, Correction, Split
from auditor.corpus.formats import FORMATS, table
from auditor.corpus.formats.base import Format, Pair
from auditor.errors import AuditorError, some
from auditor.files import limits
from auditor.files.containers import Container, open_container
from auditor.files.sources import Source
from auditor.files.tables import canonical_label, cell_text

COLUMNS = ["id", "text", "label"]
COLUMNS += [f"{role}_{field}" for role in ("head", "tail") for field in ("start", "end", "type", "id")]
CHUNK_ROWS = 50_000


@dataclass
class DatasetFile:
    source: Source
    data: bytes
    container: Container
    format: Format
    sentences: int = 0

    def pairs(self) -> Iterator[tuple[int, Any, list[tuple[str, Pair | str]]]]:
        """Each row number and record, with its examples by id. One that cannot be parsed is the reason why."""
        self.sentences = 0
        for row, record in self.container.records():
            first, count = self.sentences, 1
            found: list[tuple[str, Pair | str]]
            try:
                count = self.format.sentences(record)
                found = [
                    (pair.id or f"s{first + pair.sentence}e{pair.edge}", pair) for pair in self.format.pairs(record)
                ]
            except KeyError as error:
                found = [(f"s{first}e0", f"the record has no {error}")]
            except (TypeError, ValueError, IndexError, AttributeError) as error:
                found = [(f"s{first}e0", f"the record is malformed: {error}")]
            self.sentences += count
            yield row, record, found


def open_dataset_file(source: Source, format_name: str | None = None) -> DatasetFile | None:
    """None if the file is not a dataset, or not one in the named format."""
    data = source.read()
    container = open_container(source, data, table.is_header)
    if container is None:
        return None
    candidates = [FORMATS[format_name]] if format_name else FORMATS.values()
    for _, record in islice(container.records(), 20):
        for format in candidates:
            if isinstance(record, dict) and format.recognises(record):
                return DatasetFile(source, data, container, format)
    return None


def read_split(file: DatasetFile, name: str) -> Split:
    chunks, rows, skipped = [], [], []
    seen: dict[str, tuple[int, int]] = {}
    for row, _, found in file.pairs():
        for id, pair in found:
            reason = pair if isinstance(pair, str) else _fault(pair, file.source, row)
            if not reason and not isinstance(pair, str) and pair.id:
                content = hash((pair.text, pair.head, pair.tail, cell_text(pair.label)))
                first_row, first_content = seen.setdefault(id, (row, content))
                if first_content != content:
                    raise AuditorError(
                        f"{file.source}, row {row}: the id {id!r} is also on row {first_row}, for another example. "
                        "Give each its own id. A spreadsheet may have rounded them."
                    )
                reason = "the same row and id stand earlier" if first_row != row else ""
            if reason or isinstance(pair, str):
                skipped.append((id, file.source.name, row, reason))
            else:
                rows.append((id, pair.text, cell_text(pair.label), *pair.head, *pair.tail))
        if len(rows) >= CHUNK_ROWS:
            chunks.append(_frame(rows))
            rows = []
    examples = pd.concat([*chunks, _frame(rows)], ignore_index=True)
    if examples.empty:
        reasons = some((f"row {row}: {reason}" for _, _, row, reason in skipped), most=3, separator="; ")
        raise AuditorError(f"{file.source} has no usable examples. {reasons}")
    if (twice := examples["id"].duplicated()).any():
        raise AuditorError(
            f"{file.source}: the id {examples['id'][twice].iloc[0]!r} stands twice. Give every row an id."
        )
    examples["label"] = _one_spelling(examples["label"], file.source)
    sentences = examples["text"].nunique() if file.format.name == "table" else file.sentences
    checksum = hashlib.sha256(file.data).hexdigest()
    return Split(name, examples, pd.DataFrame(skipped, columns=SKIPPED_COLUMNS), sentences, file.source.name, checksum)


def corrected_bytes(
    file: DatasetFile, corrections: Mapping[str, Correction], negative: str, dropped: Collection[str] = ()
) -> bytes:
    changes: dict[int, Any] = {}
    for row, record, found in file.pairs():
        own = {
            (pair.sentence, pair.edge): corrections[id]
            for id, pair in found
            if id in corrections and not isinstance(pair, str)
        }
        if own:
            before = dict(record)
            file.format.correct(record, own, negative)
            changes[row] = record
            if hasattr(file.container, "header"):  # only the changed cells, so that formulas survive
                changes[row] = {name: value for name, value in record.items() if value != before[name]}
        elif any(id in dropped for id, _ in found):
            changes[row] = None
    return file.container.rewritten(changes) if changes else file.data


def _fault(pair: Pair, source: Source, row: int) -> str:
    if pair.unusable:
        return pair.unusable
    if not isinstance(pair.text, str):
        return "the text is missing"
    if len(pair.text) > limits.SENTENCE_CHARACTERS:
        raise AuditorError(
            f"{source}, row {row}: the text is over the limit of {limits.SENTENCE_CHARACTERS:,} characters. "
            "Split it into sentences."
        )
    for role, entity in (("head", pair.head), ("tail", pair.tail)):
        if not 0 <= entity.start <= entity.end <= len(pair.text):
            return f"the {role}'s span is out of range"
        if not pair.text[entity.start : entity.end].strip():
            return f"the {role}'s span is empty"
    if isinstance(pair.label, list | dict):
        return "the label is not one relation"
    return "" if cell_text(pair.label) else "the label is empty"


def _frame(rows: list[tuple[Any, ...]]) -> pd.DataFrame:
    types = {name: "int32" if name in SPAN_COLUMNS else "str" for name in COLUMNS}
    return pd.DataFrame(rows, columns=COLUMNS, dtype=object).astype(types)


def _one_spelling(labels: pd.Series, source: Source) -> pd.Series:
    """Labels that differ only in case become their commonest spelling."""
    counts = labels.value_counts()
    if len(counts) > limits.LABELS:
        raise AuditorError(
            f"{source} has {len(counts):,} labels, over the limit of {limits.LABELS:,}. Check the column."
        )
    spellings = defaultdict(list)
    for label in counts.index:
        spellings[label.casefold()].append(canonical_label(label))
    return labels.map({label: spellings[label.casefold()][0] for label in counts.index}).astype("str")
