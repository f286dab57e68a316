"""A split's files with changes applied, as the kind of file that the output's suffix asks for."""

import gzip
from collections import defaultdict
from copy import deepcopy
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from auditor.corpus.dataset_files import DatasetFile, OpenSplit, Row, open_file, pairs_of
from auditor.corpus.differences import Difference, Effect, Statement, compare, statement_of
from auditor.corpus.examples import SPAN_COLUMNS
from auditor.corpus.formats.base import UNLISTED, Editing
from auditor.corpus.formats.columns import headings
from auditor.corpus.labels import one_label
from auditor.corpus.offsets import with_conventions
from auditor.corpus.patches import Changes, composed
from auditor.errors import AuditorError
from auditor.files.columnar import Columnar
from auditor.files.conversion import COLUMNAR_SUFFIXES, FLAT_SUFFIXES, JSON_SUFFIXES, converted
from auditor.files.grids import Grid
from auditor.files.json_files import JsonArray, JsonLines
from auditor.files.records import decode_json
from auditor.files.sources import ANNOTATIONS, Source, reader, suffix_of, zipped
from auditor.files.writing import json_bytes

TABLE_SUFFIXES = (*FLAT_SUFFIXES, *JSON_SUFFIXES, *COLUMNAR_SUFFIXES)
BINARY_SUFFIXES = (".xlsx", *COLUMNAR_SUFFIXES)
OTHER_SUFFIXES = (".txt", ".zip", ANNOTATIONS, ".xls", ".ods", ".xml", ".html", ".pdf", ".md", ".docx", ".pkl", ".tar")


@dataclass(frozen=True)
class Edited:
    """The records that corrections replace, by file and row, and what that does."""

    records: dict[Source, dict[int, list[Any]]]
    effect: Effect
    notices: list[str]  # of changes that the format could not hold


def edited(split: OpenSplit, changes: Changes, negative: str, patched: Changes | None = None) -> Edited:
    """`changes` are to the examples as they read through the `patched` ones, and only their effect is counted."""
    split, patched = with_conventions(split), patched or {}
    on_disk = composed(patched, changes)
    touched: list[Row] = []
    lists_negatives = False
    for row in split.rows() if on_disk else ():
        if any(id in on_disk for id, _ in row.pairs):
            touched.append(row)
        lists_negatives = lists_negatives or any(one_label(pair.label) == negative for _, pair in row.pairs)
    editing, effect = Editing(split.reading, negative, lists_negatives), Effect()
    unlisted = negative if split.format.name == "docred" else UNLISTED

    def corrected(row: Row, changes: Changes, editing: Editing) -> list[Any]:
        edits = {(pair.sentence, pair.edge): changes[id] for id, pair in row.pairs if id in changes}
        return split.format.corrected(deepcopy(row.record), edits, editing) if edits else [row.record]

    def stated(records: list[Any]) -> list[Statement]:
        pairs = (pair for record in records for pair in pairs_of(record, split.format, split.reading))
        return [statement_of(pair, unlisted) for pair in pairs]

    records: dict[Source, dict[int, list[Any]]] = defaultdict(dict)
    for row in touched:
        after = records[row.file.source][row.number] = corrected(row, on_disk, editing)
        if asked := {id: changes[id] for id, _ in row.pairs if id in changes}:
            examples = {id: statement_of(pair, unlisted) for id, pair in row.pairs}
            before = list(examples.values())
            if patched:
                before = stated(corrected(row, patched, Editing(split.reading, negative, lists_negatives)))
                examples |= {id: examples[id].corrected(*to[:2]) for id in examples if (to := patched.get(id))}
            compare(examples, asked, before, stated(after), effect)
    if split.format.name == "docred":
        effect.differences = [fact for each in effect.differences for fact in _fact_by_fact(each)]
    return Edited(records, effect, [f"{count:,} {what}." for what, count in editing.unheld.items()])


def _fact_by_fact(difference: Difference) -> list[Difference]:
    """A document has facts and no labels to replace, so one goes and another comes."""
    if difference.lost and difference.gained:
        return [difference._replace(gained=None), difference._replace(lost="")]
    return [difference]


def released(split: OpenSplit, edits: Edited, output: Path) -> dict[Path, bytes]:
    suffix = suffix_of(output.name)
    suffix = suffix if suffix in TABLE_SUFFIXES + OTHER_SUFFIXES else ""
    converts = _needs_converting(split, suffix, output)
    files = _rewritten_files(split, edits.records)
    if converts:
        return {output: _converted(split, files, suffix)}
    by_name = {split.part.name_of(file.source): file.data for file in files} | _companions(split, files)
    if suffix == ".zip":
        return {output: zipped({name: _as_named(name, data) for name, data in by_name.items()})}
    if suffix == ANNOTATIONS:
        return dict(zip([output, output.with_suffix(".txt")], by_name.values(), strict=True))
    if suffix or len(by_name) == 1:
        return {output: files[0].data}
    return {output / name: data for name, data in by_name.items()}


def _as_named(name: str, data: bytes) -> bytes:
    return gzip.compress(data, mtime=0) if name.endswith(".gz") else data


def _needs_converting(split: OpenSplit, suffix: str, output: Path) -> bool:
    """Refuses a suffix that the data cannot take."""
    first, lone = split.files[0], len(split.files) == 1
    assert first.container is not None
    own = first.container.suffix
    is_text = own not in (*BINARY_SUFFIXES, ANNOTATIONS)
    same = suffix == own or (is_text and suffix in (".txt", first.source.suffix))
    if suffix in ("", ".zip") or (same and lone):
        return False
    possible: tuple[str, ...] = ()
    if split.format.is_table:
        possible = TABLE_SUFFIXES
    elif isinstance(first.container, Columnar):
        possible = COLUMNAR_SUFFIXES + JSON_SUFFIXES
    elif isinstance(first.container, JsonArray | JsonLines):
        possible = JSON_SUFFIXES
    elif own in FLAT_SUFFIXES:
        possible = FLAT_SUFFIXES
    if suffix in possible:
        return True
    names = [f"end it in {' or '.join(possible or [own])}"] if possible or lone else []
    names.append("give it no suffix" + " for a folder" * (not lone or own == ANNOTATIONS))
    raise AuditorError(
        f"{output}: data in the {split.format.name} format cannot be written as {suffix}. "
        f"Name the output otherwise: {', or '.join(names)}."
    )


def _rewritten_files(split: OpenSplit, by_file: dict[Source, dict[int, list[Any]]]) -> list[DatasetFile]:
    records = [record for rows in by_file.values() for records in rows.values() for record in records]
    files = []
    for file in split.files:
        if isinstance(file.container, Columnar):
            file.container.add_classes(records)
        if file.container and (file.source in by_file or (records and isinstance(file.container, Columnar))):
            file = file._replace(data=file.container.rewritten(by_file.get(file.source, {})))
        files.append(file)
    return files


def _converted(split: OpenSplit, files: list[DatasetFile], suffix: str) -> bytes:
    # JSON is rewritten in UTF-8, whatever it was.
    is_json = files[0].data is not split.files[0].data and not isinstance(files[0].container, Grid)
    reading = replace(split.reading, encoding=None) if is_json else split.reading
    reopened = (open_file(file.source, file.data, [split.format], reading) for file in files)
    first = next(split.records(), {})
    columns = headings(tuple(first), reading.columns)
    numbers = [columns[name] for name in SPAN_COLUMNS if name in columns]
    return converted([file.container for file in reopened if file.container], suffix, numbers)


def _companions(split: OpenSplit, files: list[DatasetFile]) -> dict[str, bytes]:
    with reader() as read:
        found = {split.part.name_of(source): read(source) for source in split.part.companions}
    if isinstance(shard := files[0].container, Columnar) and shard.classes and (info := "dataset_info.json") in found:
        found[info] = json_bytes(
            decode_json(found[info], info) | {"features": shard.features}
        )  # it may have new classes
    return found
