"""A dataset, found by path or by name or given in memory, and its splits."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from auditor.corpus.dataset_files import OpenSplit, holds, open_files
from auditor.corpus.discovery import Layout, discover
from auditor.corpus.entity_types import CONTEXT_FILE, read_context_types
from auditor.corpus.examples import ROLES, Corrections, Split
from auditor.corpus.formats import FORMATS
from auditor.corpus.formats.base import ReadingRules
from auditor.corpus.formats.columns import USUAL_NAMES
from auditor.corpus.formats.spans import COUNTINGS
from auditor.corpus.in_memory import saved, without_scratch
from auditor.corpus.labels import choose_negative, labels_of, negative_label, spelled_alike
from auditor.corpus.listing import AUDIT_DATABASE, list_sources
from auditor.corpus.options import DataOptions
from auditor.corpus.parts import SPLIT_WORDS, WHOLE, Part, splits_named, standard_split
from auditor.corpus.patches import NoPatch, Patch, changes_for, patched, read_patch
from auditor.corpus.splits import read_split, with_documents_patched
from auditor.corpus.unjoined import without_unjoined
from auditor.errors import AuditorError, counted, some
from auditor.files.records import column_name
from auditor.files.sources import Source
from auditor.progress import SILENT, Progress

KNOWN_FORMATS = {
    "wikidata": "wikidata",
    "conll04": "conll04",
    "tacred": "tacred",
    "tacrev": "tacred",
    "retacred": "tacred",
}


@dataclass
class Dataset:
    """A dataset's files, by split. Nothing is read until it is asked for."""

    name: str
    layout: Layout
    reading: ReadingRules
    wanted_negative: str | None = None
    context: Source | None = None
    patches: list[Patch] = field(default_factory=list)
    _applied: set[Path] = field(default_factory=set)

    @property
    def format(self) -> str:
        return self.layout.format.name

    def by_sentence(self) -> "Dataset":
        """The dataset with its documents read sentence by sentence, as older audits and patches need."""
        return replace(self, layout=replace(self.layout, format=self.layout.format.by_sentence or self.layout.format))

    @property
    def parts(self) -> dict[str, Part]:
        return self.layout.others | self.layout.splits

    def audited_split(self, wanted: str | None = None) -> str:
        """The `wanted` split, or else test, validation, train or the only one. Raises if the user has to choose."""
        splits, rivals = self.layout.splits, self.layout.rivals
        if wanted and str(wanted) in self.parts:
            return next((name for name, part in splits.items() if part is self.parts[str(wanted)]), str(wanted))
        for name in [standard_split(str(wanted))] if wanted else [*SPLIT_WORDS, *(splits if len(splits) == 1 else [])]:
            if name in splits:
                return name
            if name in rivals:
                raise AuditorError(
                    f"{self.name} has several {name} splits: {some(rivals[name])}. Choose one with --split."
                )
        names = some([*splits, *(name for name, part in self.layout.others.items() if part not in splits.values())])
        if wanted:
            raise AuditorError(f"{self.name} has no split {wanted!r} with labels. Its splits: {names}.")
        if self.layout.by_annotator:
            raise AuditorError(f"{self.name} has a file for each annotator: {names}. Choose whose with --split.")
        raise AuditorError(f"{self.name} holds several datasets: {names}. Choose one with --split.")

    def training_split(self, audited: str) -> str | None:
        """The split to train on. None if there is none, or if it may hold the audited examples."""
        overlaps = audited == WHOLE or "train" in splits_named(audited)
        return "train" if "train" in self.layout.splits and not overlaps else None

    def open(self, split: str, offsets: str | None = None) -> OpenSplit:
        part, format = self.parts[split], self.layout.format
        all_pairs = self.reading.all_pairs or format.has_documents
        reading = replace(self.reading, offsets=offsets or self.reading.offsets, all_pairs=all_pairs)
        return OpenSplit(part, list(open_files(part, [format], reading)), format, reading)

    def read(self, split: str, progress: Progress = SILENT) -> Split:
        return self.patch(self.read_unpatched(split, progress), progress)[0]

    def read_unpatched(self, split: str, progress: Progress = SILENT) -> Split:
        with progress.task(f"Reading {self.parts[split].title}"):
            files = self.open(split)
            read = read_split(files, split, self.wanted_negative, progress)
        format = files.format
        if format.has_documents and not any(holds(format.labelled, each, files.reading) for each in files.records()):
            raise AuditorError(
                f"{files.part} has no facts, so there are no labels to audit. If a file beside it has them, add "
                "them to this one. For PubTator, as in ChemDisGene, append the lines of the file of relations."
            )
        for role in ROLES if self.context else ():
            known = read.examples[f"{role}_type"]
            listed = read.examples[f"{role}_id"].map(self._context_types).astype("str").fillna("")
            read.examples[f"{role}_type"] = known.where(known != "", listed).astype("str")
        if len(read.skipped):
            reasons = some(
                (f"{reason} ({count:,})" for reason, count in read.skipped["reason"].value_counts().items()),
                most=3,
                separator="; ",
            )
            rows = read.skipped["row"].unique()
            where = f"rows {some(rows)}" if len(rows) > 1 else f"row {rows[0]}"
            progress.notice(f"{read.file}: skipped {counted(len(read.skipped), 'example')}, at {where}: {reasons}.")
        if read.moved:
            progress.notice(
                f"{read.file}: in {counted(len(read.moved), 'example')} a span was misplaced, and was moved to the "
                f"words that the file names ({some(read.moved, most=3)})."
            )
        if read.misnamed:
            progress.notice(
                f"{read.file}: in {counted(len(read.misnamed), 'example')} a span is not the entity that the file "
                f"names ({some(read.misnamed, most=3)}). The spans are used. `auditor check` shows them."
            )
        return read

    def patch(self, split: Split, progress: Progress = SILENT) -> tuple[Split, Corrections]:
        """The split as the patches make it, and what they changed. A later patch overrides an earlier one."""
        changes: Corrections = {}
        negative = self.negative(labels_of([split])) if self.layout.format.has_documents else ""
        for patch in self.patches:
            in_place = patch.split not in self.layout.splits or patch.split == split.name
            if (own := changes_for(split, patch, negative, progress, by_content=in_place)) is not None:
                changes |= own
                self._applied.add(patch.source.path.resolve())
        if changes and self.layout.format.has_documents:
            documents = with_documents_patched(self.open(split.name, split.offsets), changes, negative)
            return read_split(documents, split.name, negative, SILENT), changes
        drops = any(patch.kind == "retacred" for patch in self.patches)
        return patched(split, changes, drop_unlisted=drops) if self.patches else split, changes

    def refuse_unused(self, patch_files: Sequence[Path]) -> None:
        if unused := [path for path in patch_files if path.resolve() not in self._applied]:
            raise AuditorError(f"{unused[0]} was made for other data or another split: the ids or checksums differ.")

    def negative(self, labels: list[str], progress: Progress = SILENT) -> str:
        format = self.layout.format
        if format.lists_triples and self.wanted_negative is None:  # an open predicate may be `not part of`
            negative = negative_label(labels)
        else:
            negative = choose_negative(
                labels, self.wanted_negative, format.negative, lists_entities=format.lists_entities
            )
        if negative not in labels and self.wanted_negative is None:
            notice = "No label seems to mean no relation. If one does, name it with --negative."
            if format.lists_entities and not format.has_documents:
                notice += " --all-pairs audits the pairs without a label too."
            progress.notice(notice)
        return negative

    @cached_property
    def _context_types(self) -> dict[str, str]:
        return read_context_types(self.context) if self.context else {}


@contextmanager
def opened(named: Any, options: DataOptions, progress: Progress = SILENT) -> Iterator[Dataset]:
    """`named` is a path, a known name, or a dataset in memory."""
    reading = _reading_rules(options)
    with TemporaryDirectory() as scratch:
        place = named if isinstance(named, str | Path) else saved(named, Path(scratch), reading.columns)
        try:
            yield _found(place, options, reading, progress)
        except AuditorError as error:
            error.args = (without_scratch(str(error), Path(scratch)),)
            raise


def read_splits(named: Any, options: DataOptions, progress: Progress = SILENT) -> tuple[list[Split], str]:
    """Every split, or the chosen one, and the negative label."""
    with opened(named, options, progress) as dataset:
        names = [*dataset.layout.splits]
        if options.split or not names:
            names = [dataset.audited_split(options.split)]
        # The split that would be audited settles the labels' spelling, as it does in an audit.
        by_rank = sorted(names, key=[*SPLIT_WORDS, *names].index)
        read = dict(zip(by_rank, spelled_alike([dataset.read(name, progress) for name in by_rank]), strict=True))
    dataset.refuse_unused(options.patch_files)
    splits = [read[name] for name in names]
    negative = dataset.negative(labels_of(splits), progress)
    return [without_unjoined(split, negative) for split in splits], negative


def _reading_rules(options: DataOptions) -> ReadingRules:
    columns = tuple((column_name(ours), str(theirs)) for ours, theirs in options.columns.items())
    if unknown := [ours for ours, _ in columns if ours not in USUAL_NAMES]:
        raise AuditorError(
            f"--column takes OURS=THEIRS, and {unknown[0]} is not one of our columns: {', '.join(USUAL_NAMES)}."
        )
    if options.offsets and options.offsets not in COUNTINGS:
        raise AuditorError(f"--offsets cannot be {options.offsets!r}. It takes {', '.join(COUNTINGS)}.")
    try:
        "a".encode(options.encoding or "utf-8")
    except LookupError:
        raise AuditorError(f"There is no encoding {options.encoding!r}. An example: windows-1251.") from None
    return ReadingRules(columns, options.encoding, options.all_pairs, options.offsets)


def _found(dataset: str | Path, options: DataOptions, reading: ReadingRules, progress: Progress) -> Dataset:
    name, data = str(dataset).casefold(), Path(options.data) if options.data else None
    format = (options.format or "").casefold()
    if format and format not in FORMATS:
        raise AuditorError(f"There is no format {format!r}. The formats: {', '.join(FORMATS)}.")
    path = _location(dataset, data, progress)
    listed = list_sources(path)
    layout = discover(path, listed, format or (KNOWN_FORMATS.get(name) if data else None), reading, progress)
    if reading.all_pairs and not layout.format.lists_entities:
        raise AuditorError(
            f"--all-pairs needs a format that lists each sentence's entities, and {path} is in the "
            f"{layout.format.name} format, which lists pairs. Leave the option out."
        )
    beside = listed + [Source(path.parent / (CONTEXT_FILE + ending)) for ending in ("", ".gz") if path.is_file()]
    contexts = [source for source in beside if source.name.removesuffix(".gz") == CONTEXT_FILE and source.path.exists()]
    found = [read_patch(Source(patch)) for patch in options.patch_files]
    if name in ("tacrev", "retacred"):
        found = [*_patches_among(name, path, layout), *found]
        if not any(patch.kind == name for patch in found):
            raise AuditorError(f"No {name} patch lies beside the TACRED files in {path}. Name it with --patch FILE.")
    reading = replace(reading, all_pairs=reading.all_pairs or any(patch.all_pairs for patch in found))
    title = name if name in KNOWN_FORMATS else path.resolve().name
    whole = Dataset(title, layout, reading, options.negative, contexts[0] if contexts else None, found)
    return whole.by_sentence() if any(patch.is_of_sentences for patch in found) else whole


def _location(dataset: str | Path, data: Path | None, progress: Progress) -> Path:
    name = str(dataset).casefold()
    if data is not None:
        if name not in KNOWN_FORMATS:
            raise AuditorError(f"--data goes with a known name ({', '.join(KNOWN_FORMATS)}). Give the path alone.")
        return data
    if name not in KNOWN_FORMATS or (Path(dataset).exists() and not Path(dataset, AUDIT_DATABASE).exists()):
        return Path(dataset)
    if name != "wikidata":
        raise AuditorError(f"{name} is not downloaded for you. Say where its files are with --data PATH.")
    from auditor.corpus.download import fetch_wikidata_corpus

    return fetch_wikidata_corpus(progress)


def _patches_among(kind: str, path: Path, layout: Layout) -> list[Patch]:
    datasets = {source for part in (layout.splits | layout.others).values() for source in part.sources}
    beside = list_sources(path) if path.is_dir() else [Source(file) for file in sorted(path.parent.glob("*.json"))]
    patches = []
    for source in beside:
        if source not in datasets:
            with suppress(NoPatch):
                patches.append(read_patch(source))
    return [patch for patch in patches if patch.kind == kind]
