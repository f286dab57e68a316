"""Finding a dataset's files and splits, by path or by name."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from auditor.corpus.entity_types import CONTEXT_FILE, read_context_types
from auditor.corpus.examples import Correction, Split, negative_label
from auditor.corpus.formats import FORMATS
from auditor.corpus.formats.table import REQUIRED
from auditor.corpus.patches import Patch, corrections_for, patched, read_patch
from auditor.corpus.splits import DatasetFile, open_dataset_file, read_split
from auditor.errors import AuditorError, some
from auditor.files.sources import AUDIT_DATABASE, Source, list_sources
from auditor.progress import SILENT, Progress

KNOWN_FORMATS = {
    "wikidata": "wikidata",
    "conll04": "conll04",
    "tacred": "tacred",
    "tacrev": "tacred",
    "retacred": "tacred",
}
SPLIT_WORDS = {"test": r"test|held-?_?out", "validation": r"validation|valid|val|dev", "train": r"training|train"}
WHOLE = "all"


@dataclass
class Dataset:
    """A dataset's files, by split. Nothing is read until it is asked for."""

    name: str
    format: str
    sources: dict[str, Source]
    context: Source | None = None
    patches: list[Patch] = field(default_factory=list)
    _applied: set[Source] = field(default_factory=set)

    def audited_split(self, wanted: str | None = None) -> str:
        if wanted:
            name = wanted if wanted in self.sources else _standard_split(wanted)
            if name not in self.sources:
                raise AuditorError(f"{self.name} has no split {wanted!r}. Its splits: {some(self.sources)}.")
            return name
        for name in [*SPLIT_WORDS, *(self.sources if len(self.sources) == 1 else [])]:
            if name in self.sources:
                return name
        raise AuditorError(f"{self.name} holds several datasets: {some(self.sources)}. Choose one with --split.")

    def open(self, split: str) -> DatasetFile:
        file = open_dataset_file(self.sources[split], self.format)
        if file is None:
            raise AuditorError(f"{self.sources[split]} changed while it was being read. Run the command again.")
        return file

    def read(self, split: str, progress: Progress = SILENT) -> Split:
        return self.patch(self.read_unpatched(split, progress))[0]

    def read_unpatched(self, split: str, progress: Progress = SILENT) -> Split:
        with progress.task(f"Reading {self.sources[split].name}"):
            read = read_split(self.open(split), split)
        for role in ("head", "tail") if self.context else ():
            known = read.examples[f"{role}_type"]
            listed = read.examples[f"{role}_id"].map(self._context_types).astype("str").fillna("")
            read.examples[f"{role}_type"] = known.where(known != "", listed).astype("str")
        if len(read.skipped):
            reasons = some(
                (f"{reason} ({count:,})" for reason, count in read.skipped["reason"].value_counts().items()),
                most=3,
                separator="; ",
            )
            rows = some(read.skipped["row"].unique())
            progress.notice(f"{read.file}: skipped {len(read.skipped):,} examples, at rows {rows}: {reasons}.")
        return read

    def patch(self, split: Split) -> tuple[Split, dict[str, Correction]]:
        """The split as the patches make it, and what they changed. A later patch overrides an earlier one."""
        corrections: dict[str, Correction] = {}
        for patch in self.patches:
            if (own := corrections_for(split, patch)) is not None:
                corrections |= own
                self._applied.add(patch.source)
        drops = any(patch.kind == "retacred" for patch in self.patches)
        return patched(split, corrections, drop_unlisted=drops) if self.patches else split, corrections

    def refuse_unused(self, patch_files: Sequence[Path]) -> None:
        if unused := [path for path in patch_files if Source(path) not in self._applied]:
            raise AuditorError(f"{unused[0]} was made for other data or another split: the ids or checksums differ.")

    def negative(self, labels: list[str], wanted: str | None = None) -> str:
        return choose_negative(labels, wanted, FORMATS[self.format].negative)

    @cached_property
    def _context_types(self) -> dict[str, str]:
        return read_context_types(self.context) if self.context else {}


def choose_negative(labels: list[str], wanted: str | None, default: str | None = None) -> str:
    if wanted is None:
        return negative_label(labels, default)
    for label in labels:
        if label.casefold() == str(wanted).casefold():
            return label
    raise AuditorError(
        f"No example has the label {wanted!r} that --negative names. The labels: {some(labels, most=10)}."
    )


def find_dataset(
    dataset: str | Path,
    *,
    data: Path | None = None,
    format: str | None = None,
    patches: Sequence[Path] = (),
    progress: Progress = SILENT,
) -> Dataset:
    name = str(dataset).casefold()
    if format and (format := format.casefold()) not in FORMATS:
        raise AuditorError(f"There is no format {format!r}. The formats: {', '.join(FORMATS)}.")
    path = _location(dataset, data, progress)
    listed = list_sources(path)
    format, sources = _dataset_sources(path, listed, format or (KNOWN_FORMATS.get(name) if data else None))
    beside = listed + [Source(path.parent / (CONTEXT_FILE + ending)) for ending in ("", ".gz") if path.is_file()]
    contexts = [source for source in beside if source.name.removesuffix(".gz") == CONTEXT_FILE and source.path.exists()]
    found = [read_patch(Source(patch)) for patch in patches]
    if name in ("tacrev", "retacred"):
        found = [*_patches_among(name, path, set(sources)), *found]
        if not any(patch.kind == name for patch in found):
            raise AuditorError(f"No {name} patch lies beside the TACRED files in {path}. Name it with --patch FILE.")
    title = name if name in KNOWN_FORMATS else path.resolve().name
    return Dataset(title, format, _by_split(sources, path), contexts[0] if contexts else None, found)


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


def _dataset_sources(path: Path, listed: list[Source], format: str | None) -> tuple[str, list[Source]]:
    formats: dict[Source, str] = {}
    failures: dict[Source, str] = {}
    for source in listed:
        if source.name.startswith(CONTEXT_FILE):
            continue
        try:
            if file := open_dataset_file(source, format):
                formats[source] = file.format.name
            del file  # it holds the whole content
        except AuditorError as error:
            failures[source] = str(error)
    # Other files may lie beside a dataset, but a broken split must not go unnoticed.
    patterns = {_name_pattern(source) for source in formats if _standard_split(source.stem)}
    unread = [source for source in listed if source not in formats and _name_pattern(source) in patterns]
    if unread or not formats:
        wanted = f"in the {format} format" if format else f"in a known format ({', '.join(FORMATS)})"
        hint = f"A table needs rows under the columns {', '.join(REQUIRED)}."
        known = [failures[source] for source in unread or listed if source in failures]
        raise AuditorError(known[0] if known else f"{unread[0] if unread else path} holds no dataset {wanted}. {hint}")
    if len(kinds := sorted(set(formats.values()))) > 1:
        raise AuditorError(
            f"{path} holds several formats ({', '.join(kinds)}). Choose one with --format, or name a file."
        )
    return kinds[0], list(formats)


def _name_pattern(source: Source) -> str:
    return re.sub("|".join(SPLIT_WORDS.values()), "*", source.name.casefold())


def _standard_split(name: str) -> str | None:
    for split, words in SPLIT_WORDS.items():
        if re.search(rf"(?<![a-z])({words})(?![a-z])", name.casefold()):
            return split
    return None


def _by_split(sources: list[Source], root: Path) -> dict[str, Source]:
    def standard(source: Source) -> str | None:
        folder = Path(source.member or source.path).parent.name
        return _standard_split(source.stem) or (folder if folder in SPLIT_WORDS and source.path != root else None)

    if len(sources) == 1:
        return {standard(sources[0]) or WHOLE: sources[0]}
    by_split: dict[str, Source] = {}
    for source in sources:
        name = standard(source) or source.stem
        if name in by_split:
            raise AuditorError(
                f"Both {by_split[name]} and {source} look like the {name} split. Move one away, or name a file."
            )
        by_split[name] = source
    return by_split


def _patches_among(kind: str, path: Path, datasets: set[Source]) -> list[Patch]:
    beside = list_sources(path) if path.is_dir() else [Source(file) for file in sorted(path.parent.glob("*.json"))]
    patches = []
    for source in beside:
        if source not in datasets:
            with suppress(AuditorError):
                patches.append(read_patch(source))
    return [patch for patch in patches if patch.kind == kind]
