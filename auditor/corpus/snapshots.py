"""A split as it was read, kept in a folder with a copy of its files, so that it can be released from there."""

from dataclasses import replace
from pathlib import Path

import msgspec
import pandas as pd

from auditor.corpus.checks import check_splits, findings_in
from auditor.corpus.dataset_files import OpenSplit, open_files
from auditor.corpus.datasets import Dataset
from auditor.corpus.examples import fingerprint
from auditor.corpus.formats import FORMATS
from auditor.corpus.formats.base import ReadingRules
from auditor.corpus.labels import labels_of, spelled_alike
from auditor.corpus.options import DataOptions
from auditor.corpus.parts import WHOLE, Part
from auditor.corpus.unjoined import without_unjoined
from auditor.files.records import decode_json
from auditor.files.sources import Source, open_archives, zipped
from auditor.files.writing import write_json
from auditor.progress import Progress

DESCRIPTION = "description.json"
COPIES, COPIED = "sources.zip", "sources.json"
UNPATCHED = "unpatched.parquet"
SOURCE_COPY = "source.gz"  # in place of those, in a snapshot by version 0.1
RULES_VERSION = 2


class TrainingFile(msgspec.Struct, frozen=True):
    file: str
    checksum: str


class Description(msgspec.Struct, frozen=True):
    """Of the audited split."""

    name: str
    format: str
    split: str
    file: str
    fingerprint: str
    negative: str
    examples: int
    has_text: bool = True
    checksum: str | None = None
    sentences: int | None = None
    skipped: int = 0
    unpatched_fingerprint: str | None = None
    training: TrainingFile | None = None
    has_documents: bool = False
    other_splits: tuple[str, ...] = ()  # of the dataset, which are not audited

    @property
    def unit(self) -> str:
        """What an example's text is."""
        return "passage" if self.has_documents else "sentence"


class Copied(msgspec.Struct, frozen=True):
    """Which of the copies is what, and how they were read."""

    sources: list[str]
    companions: list[str]
    section: str | None
    reading: ReadingRules
    version: int = 1  # of the rules for reading. 0.3 and earlier wrote none


def input_paths(dataset: Dataset) -> list[Path]:
    """Every file that is read, with the patches last and in their order."""
    sources = (source for part in dataset.parts.values() for source in (*part.sources, *part.companions))
    own = sorted({source.path for source in [*sources, *filter(None, [dataset.context])]})
    return [*own, *(patch.source.path for patch in dataset.patches)]


def take_snapshot(dataset: Dataset, options: DataOptions, folder: Path, progress: Progress) -> Description:
    """Writes `examples`, `skipped` and perhaps `training` as Parquet, `check.json`, and what a release needs."""
    name = dataset.audited_split(options.split)
    audited, unpatched_fingerprint = dataset.read_unpatched(name, progress), None
    if dataset.patches:
        audited.examples.to_parquet(folder / UNPATCHED)
        unpatched_fingerprint = fingerprint(audited.examples)
    audited, changes = dataset.patch(audited, progress)
    training = dataset.training_split(name)
    splits = spelled_alike([audited, *([dataset.read(training, progress)] if training else [])])
    dataset.refuse_unused(options.patch_files)
    negative = dataset.negative(labels_of(splits), progress)
    audited = splits[0] = without_unjoined(splits[0], negative)
    with progress.task("Checking and storing the examples"):
        for part, split in zip(("examples", "training"), splits, strict=False):
            split.examples.to_parquet(folder / f"{part}.parquet")
        if audited.documents is not None and audited.mentions is not None:
            audited.documents.to_parquet(folder / "documents.parquet")
            audited.mentions.to_parquet(folder / "mentions.parquet")
        pd.concat([split.skipped for split in splits]).to_parquet(folder / "skipped.parquet", index=False)
        write_json(folder / "check.json", check_splits(splits, negative, findings_in(splits)))
        write_json(folder / "patch.json", changes)
        _copy(dataset.parts[name], replace(dataset.reading, offsets=audited.offsets), folder)
    description = Description(
        dataset.name,
        dataset.format,
        name,
        audited.file,
        fingerprint(audited.examples),
        negative,
        len(audited.examples),
        checksum=audited.checksum,
        sentences=audited.sentences,
        skipped=len(audited.skipped),
        unpatched_fingerprint=unpatched_fingerprint,
        training=TrainingFile(splits[1].file, splits[1].checksum) if splits[1:] else None,
        has_documents=dataset.layout.format.has_documents,
        other_splits=() if name == WHOLE else tuple(sorted(dataset.layout.splits.keys() - {name, WHOLE})),
    )
    write_json(folder / DESCRIPTION, msgspec.to_builtins(description))
    return description


def _copy(part: Part, reading: ReadingRules, folder: Path) -> None:
    with open_archives() as read:
        files = {part.name_of(source): read(source) for source in (*part.sources, *part.companions)}
    (folder / COPIES).write_bytes(zipped(files))
    names = [[part.name_of(source) for source in sources] for sources in (part.sources, part.companions)]
    write_json(folder / COPIED, msgspec.to_builtins(Copied(names[0], names[1], part.section, reading, RULES_VERSION)))


def copied(folder: Path) -> Copied | None:
    """None in a snapshot by version 0.1, or of predictions alone."""
    return decode_json(path.read_bytes(), path, Copied) if (path := folder / COPIED).exists() else None


def open_copy(folder: Path, description: Description) -> OpenSplit:
    format = FORMATS[description.format]
    if not description.has_documents:
        format = format.by_sentence or format
    if about := copied(folder):
        sources, companions = (
            tuple(Source(folder / COPIES, name) for name in names) for names in (about.sources, about.companions)
        )
        part = Part(sources, companions, about.section)
        all_pairs = about.reading.all_pairs or format.has_documents
        reading = replace(about.reading, all_pairs=all_pairs, rules_of_0_3=about.version == 1)
        return OpenSplit(part, list(open_files(part, [format], reading)), format, reading)
    part, reading = Part((Source(folder / SOURCE_COPY),)), ReadingRules(rules_of_0_3=True)
    [file] = open_files(part, [format], reading)
    return OpenSplit(part, [file._replace(source=Source(Path(description.file)))], format, reading)
