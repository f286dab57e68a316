"""A dataset with changes applied: the records that change, and from them the bytes of its files or of a patch."""

import pickle
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any

import msgspec
import pandas as pd

from auditor.corpus.dataset_files import DatasetFile, OpenSplit, Row, open_file, pairs_of
from auditor.corpus.datasets import opened
from auditor.corpus.differences import Difference, Effect, Statement, compare, statement_of, wanted
from auditor.corpus.examples import SPAN_COLUMNS, Correction, Corrections, Directed, negative_label
from auditor.corpus.formats import tacred
from auditor.corpus.formats.base import UNLISTED, Writing
from auditor.corpus.formats.columns import headings
from auditor.corpus.labels import labels_of, one_label
from auditor.corpus.listing import ANNOTATIONS
from auditor.corpus.options import DataOptions
from auditor.corpus.patches import DROPPED, composed, patch_content, read_patch
from auditor.corpus.snapshots import UNPATCHED, Description, copied, input_paths, open_copy
from auditor.corpus.splits import with_conventions, with_documents_patched
from auditor.errors import AuditorError, counted
from auditor.files.columnar import Columnar
from auditor.files.conversion import COLUMNAR_SUFFIXES, FLAT_SUFFIXES, JSON_SUFFIXES, converted
from auditor.files.grids import Grid
from auditor.files.json_files import JsonArray, JsonLines
from auditor.files.outputs import as_written
from auditor.files.records import decode_json
from auditor.files.sources import Source, reader, suffix_of, zipped
from auditor.files.writing import json_bytes, read_json
from auditor.progress import Progress

TABLE_SUFFIXES = (*FLAT_SUFFIXES, *JSON_SUFFIXES, *COLUMNAR_SUFFIXES)
BINARY_SUFFIXES = (".xlsx", *COLUMNAR_SUFFIXES)
OTHER_SUFFIXES = (".txt", ".zip", ANNOTATIONS, ".xls", ".ods", ".xml", ".html", ".pdf", ".md", ".docx", ".pkl", ".tar")
PROBABILITY = "label_probability"

Probabilities = Callable[[Effect], pd.Series]  # by id, of the labels that the writer left


@dataclass(frozen=True)
class Edited:
    """The records that corrections replace, by file and row, and what that does."""

    records: dict[Source, dict[int, list[Any]]]
    effect: Effect
    notices: list[str]  # of changes that the format could not hold, and of what added facts were given
    ids: dict[tuple[Source, int], str] = field(default_factory=dict)  # with `every_row`, of each row's first example


def edited(
    split: OpenSplit,
    changes: Corrections,
    negative: str,
    patched: Corrections | None = None,
    *,
    every_row: bool = False,
    symmetric: Collection[str] = (),
) -> Edited:
    """`changes` are to the examples as they read through the `patched` ones, and only their effect is counted.

    With `every_row`, the records that stay as they are come back too.
    """
    if patched and split.format.has_documents:
        return edited(with_documents_patched(split, patched, negative), changes, negative, symmetric=symmetric)
    split, patched = with_conventions(split), patched or {}
    on_disk = composed(patched, changes)
    records: dict[Source, dict[int, list[Any]]] = defaultdict(dict)
    row_ids, touched = {}, []
    for row in split.rows() if every_row else split.rows_with(on_disk):
        if every_row:
            records[row.file.source][row.number] = [row.record]
            row_ids[row.file.source, row.number] = row.pairs[0][0]
        if any(id in on_disk for id, _ in row.pairs):
            touched.append(row)

    @cache
    def lists_negatives() -> bool:
        return any(one_label(pair.label) == negative for row in split.rows() for _, pair in row.pairs)

    ids = (
        split.ids()
        if (split.format.documents and split.format.documents.fact_ids)
        or any(each and each.also for each in on_disk.values())
        else set()
    )
    writing, effect = Writing(split.reading, negative, lists_negatives, ids=ids, symmetric=symmetric), Effect()
    unlisted = negative if split.format.lists_facts else UNLISTED

    def corrected(row: Row, changes: Corrections, writing: Writing) -> list[Any]:
        if not (edits := row.corrections(changes)):
            return [row.record]
        own_copy = pickle.loads(pickle.dumps(row.record))  # several times as fast as `deepcopy`
        return split.format.corrected(own_copy, edits, writing)

    def stated(records: list[Any]) -> list[Statement]:
        pairs = (pair for record in records for pair in pairs_of(record, split.format, split.reading))
        return [statement_of(pair, unlisted) for pair in pairs]

    for (source, number), record in split.patched.items():
        records[source][number] = [record]
    for row in touched:
        after = records[row.file.source][row.number] = corrected(row, on_disk, writing)
        if asked := {id: changes[id] for id, _ in row.pairs if id in changes}:
            examples = {id: statement_of(pair, unlisted) for id, pair in row.pairs}
            before = list(examples.values())
            if patched:
                before = stated(corrected(row, patched, Writing(split.reading, negative, lists_negatives)))
                examples |= {id: examples[id].corrected(*to[:2]) for id in examples if (to := patched.get(id))}
            compare(examples, asked, before, stated(after), effect)
    if split.format.lists_facts:
        effect.differences = [fact for each in effect.differences for fact in _fact_by_fact(each)]
    return Edited(records, effect, [f"{what}: {count:,}." for what, count in writing.notices.items()], row_ids)


def _fact_by_fact(difference: Difference) -> list[Difference]:
    """A document has facts and no labels to replace, so one goes and another comes."""
    if difference.lost and difference.gained:
        return [difference._replace(gained=None), difference._replace(lost="")]
    return [difference]


def _changes_made(split: OpenSplit, edits: Edited, negative: str) -> Corrections:
    """The changes to the examples of the files' own documents that give them the facts of the edited ones."""
    split = with_conventions(split)
    changes: Corrections = {}
    for row in split.rows():
        if row.number not in edits.records.get(row.file.source, ()):
            continue
        [record] = edits.records[row.file.source][row.number]
        before = {id: statement_of(pair, negative) for id, pair in row.pairs}
        after = dict.fromkeys(statement_of(pair, negative) for pair in pairs_of(record, split.format, split.reading))
        holds = {id: [Directed(each.label)] if each.label and each in after else [] for id, each in before.items()}
        touched = [id for id, each in before.items() if each.label and each not in after]
        by_pair = {each[:3]: id for id, each in reversed(before.items())}
        stated = set(before.values())
        for fact in (each for each in after if each.label and each not in stated):
            is_reversed = fact[:3] not in by_pair
            touched.append(id := by_pair[fact.corrected(fact.label, is_reversed)[:3]])
            holds[id].append(Directed(fact.label, is_reversed))
        changes |= {id: Correction(*holds[id][0], tuple(holds[id][1:])) if holds[id] else None for id in touched}
    return changes


def released(split: OpenSplit, edits: Edited, output: Path) -> dict[Path, bytes]:
    suffix = suffix_of(output.name)
    suffix = suffix if suffix in TABLE_SUFFIXES + OTHER_SUFFIXES else ""
    converts = _needs_converting(split, suffix, output)
    files = _rewritten_files(split, edits.records)
    if converts:
        return {output: _converted(split, files, suffix)}
    by_name = {split.part.name_of(file.source): file.data for file in files} | _companions(split, files)
    if suffix == ".zip":
        return {output: zipped({name: as_written(Path(name), data) for name, data in by_name.items()})}
    if suffix == ANNOTATIONS:
        return dict(zip([output, output.with_suffix(".txt")], by_name.values(), strict=True))
    if suffix or len(by_name) == 1:
        return {output: files[0].data}
    return {output / name: data for name, data in by_name.items()}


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
    names.append("give it no suffix" if lone and own != ANNOTATIONS else "give it no suffix for a folder")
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
    shard, info = files[0].container, "dataset_info.json"
    # It may have new classes, or a new column.
    if isinstance(shard, Columnar) and (shard.classes or PROBABILITY in shard.features) and info in found:
        found[info] = json_bytes(decode_json(found[info], info) | {"features": shard.features})
    return found


@dataclass(frozen=True)
class Release:
    files: dict[Path, bytes]
    effect: Effect
    notices: list[str]  # of what it could not or did not change, and of what added facts were given
    has_probabilities: bool = False  # in a column


def _add_probabilities(split: OpenSplit, edits: Edited, probabilities: dict[str, float]) -> None:
    for file in split.files:
        if isinstance(file.container, Grid | Columnar):
            file.container.add_column(PROBABILITY)
    for (source, number), id in edits.ids.items():
        for record in edits.records[source][number]:
            if isinstance(record, dict):
                record[PROBABILITY] = probabilities.get(id)


@dataclass(frozen=True)
class Snapshot:
    """What `take_snapshot` wrote. Changes are by example id, and are to the examples as they were read."""

    folder: Path
    description: Description
    symmetric: Collection[str] = ()  # labels that the dataset states once for a pair and its reverse

    def corrected(
        self,
        corrections: Mapping[str, Correction],
        removed: Collection[str],
        output: Path,
        probabilities: Probabilities | None = None,
    ) -> Release:
        """A table with a header takes the `probabilities` in a column."""
        split = open_copy(self.folder, self.description)
        lacks_header = any(isinstance(file.container, Grid) and not file.container.header_row for file in split.files)
        has_column = probabilities is not None and split.format.is_table and not lacks_header
        edits = self._edited(split, _joined(corrections, removed), every_row=has_column)
        if has_column and probabilities:
            _add_probabilities(split, edits, probabilities(edits.effect).to_dict())
        return Release(released(split, edits, output), edits.effect, edits.notices + self._slipped(), has_column)

    def tried(self, corrections: Mapping[str, Correction], removed: Collection[str]) -> Release:
        """What `corrected` would do, without the files."""
        changes = _joined(corrections, removed)
        if changes and self.description.has_text:
            edits = self._edited(open_copy(self.folder, self.description), changes)
            return Release({}, edits.effect, edits.notices)
        return Release({}, self._effect_on_bare_labels(changes) if changes else Effect(), [])

    def patch(self, corrections: Mapping[str, Correction], removed: Collection[str], output: Path) -> Release:
        """It holds the changes that make a difference, and any patch that the dataset was read through."""
        tried = self.tried(corrections, removed)
        causes = {each.cause for each in tried.effect.differences}
        made = {id: change for id, change in _joined(corrections, removed).items() if id in causes}
        if self.description.has_documents and self._patched():
            split = open_copy(self.folder, self.description)
            changes = _changes_made(split, self._edited(split, made), self.description.negative)
        else:
            changes = composed(self._patched(), made)
        return replace(tried, files={output: json_bytes(self._patch_content(changes))})

    def _edited(self, split: OpenSplit, changes: Corrections, *, every_row: bool = False) -> Edited:
        skipped = pd.read_parquet(self.folder / "skipped.parquet")
        patched = _dropped(skipped[skipped["file"] == self.description.file]) | self._patched()
        return edited(split, changes, self.description.negative, patched, every_row=every_row, symmetric=self.symmetric)

    def _slipped(self) -> list[str]:
        """A release changes labels alone. Other fields repeat a position, so mending one would set them at odds."""
        return [
            f"In {counted(finding['count'], 'example')} a span has slipped, and the audit read it at the words that "
            "the file names. The release keeps the input's positions. `auditor check --output` writes the mended ones."
            for finding in read_json(self.folder / "check.json")["findings"]
            if (finding["check"], finding["split"]) == ("moved_spans", self.description.split)
        ]

    def _patched(self) -> Corrections:
        return msgspec.convert(read_json(self.folder / "patch.json"), Corrections) if self.description.has_text else {}

    def _effect_on_bare_labels(self, changes: Corrections) -> Effect:
        """An audit of predictions alone has no file but its patch, which holds whatever is asked."""
        examples, effect = pd.read_parquet(self.folder / "examples.parquet", columns=["id", "label"]), Effect()
        for id, label in examples[examples["id"].isin(changes)].itertuples(index=False):
            example, change = Statement("", (0, 1), (1, 2), label), changes[id]
            compare({id: example}, {id: change}, [example], wanted(example, change), effect)
        return effect

    def _patch_content(self, changes: Corrections) -> Any:
        about = self.description
        like_tacred = about.format == "tacred" or (not about.has_text and about.negative == "no_relation")
        if like_tacred and all(change and not change.also for change in changes.values()):
            return self._tacrev_patch(changes)
        table = self.folder / (UNPATCHED if about.unpatched_fingerprint else "examples.parquet")
        examples = pd.read_parquet(table) if about.has_text and table.exists() else None
        all_pairs = bool((copies := copied(self.folder)) and copies.reading.all_pairs)
        fingerprint = about.unpatched_fingerprint or about.fingerprint
        return patch_content(about.split, fingerprint, changes, examples, all_pairs)

    def _tacrev_patch(self, changes: Corrections) -> list[dict[str, Any]]:
        """TACREV's script updates each record with its entry, so a reversed relation brings its spans along."""
        entries: dict[str, dict[str, Any]] = {id: {"id": id, "relation": to.label} for id, to in changes.items() if to}
        if turned := {id: each for id, each in changes.items() if each and each.swap}:
            if not self.description.has_text:
                raise AuditorError(
                    "A reversed relation needs the entities' places. Export from an audit of the DATASET itself."
                )
            split = open_copy(self.folder, self.description)
            for row in split.rows():
                if (id := row.pairs[0][0]) in turned:
                    tacred.correct(row.record, turned[id], split.reading)
                    entries[id] |= {key: value for key, value in row.record.items() if key.startswith(("subj", "obj"))}
        return list(entries.values())


def _joined(corrections: Mapping[str, Correction], removed: Collection[str]) -> Corrections:
    return {**corrections, **dict.fromkeys(sorted(removed))}


def _dropped(skipped: pd.DataFrame) -> Corrections:
    return dict.fromkeys(skipped["id"][skipped["reason"] == DROPPED])


def patched_release(
    named: Any,
    options: DataOptions,
    patch_file: Path,
    output: Path,
    progress: Progress,
    earlier: Callable[[str], pd.DataFrame | None] = lambda fingerprint: None,
) -> tuple[Release, list[Path], int]:
    """The split that the patch is for with the patch applied, the files that were read, and the changes made.

    `earlier` gives the `contents` of the version with a fingerprint, for a patch that has no hashes of its own.
    """
    patch = read_patch(Source(patch_file))
    with opened(named, msgspec.structs.replace(options, patches=(str(patch_file),)), progress) as dataset:
        if patch.fingerprint and patch.contents is None:
            dataset.patches[-1] = replace(patch, contents=earlier(patch.fingerprint))
        name = dataset.audited_split(options.split or (patch.split if patch.split in dataset.parts else None))
        unpatched = dataset.read_unpatched(name, progress)
        split, changes = dataset.patch(unpatched, progress)
        dataset.refuse_unused([patch_file])
        if patch.kind != "auditor" and (unknown := patch.changes.keys() - changes.keys()):
            raise AuditorError(
                f"{patch_file} is for other data: {split.file} lacks {len(unknown):,} of its ids, "
                f"such as {min(unknown)}."
            )
        # No figure depends on it here, so a doubtful label is no reason to stop.
        labels = labels_of([unpatched, split])
        negative = (
            dataset.negative(labels) if options.negative else negative_label(labels, dataset.layout.format.negative)
        )
        files = dataset.open(name, split.offsets)
        edits = edited(files, _dropped(split.skipped) | changes, negative)
        release = Release(released(files, edits, output), edits.effect, edits.notices)
    return release, input_paths(dataset), len(edits.effect.differences)
