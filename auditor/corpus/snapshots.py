"""A split as it was read, kept in a folder with a copy of its file, so that it can be released from there."""

import gzip
from pathlib import Path

import msgspec
import pandas as pd

from auditor.corpus.checks import check_splits
from auditor.corpus.datasets import Dataset
from auditor.corpus.examples import fingerprint
from auditor.corpus.options import DataOptions, labels_of
from auditor.files.writing import write_json
from auditor.progress import Progress

SOURCE_COPY = "source.gz"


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


def input_paths(dataset: Dataset) -> list[Path]:
    """Every file that is read, with the patches last and in their order."""
    own = sorted({source.path for source in [*dataset.sources.values(), *filter(None, [dataset.context])]})
    return [*own, *(patch.source.path for patch in dataset.patches)]


def take_snapshot(dataset: Dataset, options: DataOptions, folder: Path, progress: Progress) -> Description:
    """Writes `examples`, `skipped` and perhaps `training` as Parquet, `check.json`, and what a release needs."""
    name = dataset.audited_split(options.split)
    unpatched = dataset.read_unpatched(name, progress)
    audited, patch = dataset.patch(unpatched)
    splits = [audited]
    if name != "train" and "train" in dataset.sources:
        splits.append(dataset.read("train", progress))
    dataset.refuse_unused(options.patch_files)
    negative = dataset.negative(labels_of(splits), options.negative)
    if negative not in labels_of(splits):
        progress.notice(
            "No label seems to mean no relation. If one does, name it with --negative, as scores depend on it."
        )
    with progress.task("Checking and storing the examples"):
        for part, split in zip(("examples", "training"), splits, strict=False):
            split.examples.to_parquet(folder / f"{part}.parquet")
        pd.concat([split.skipped for split in splits]).to_parquet(folder / "skipped.parquet", index=False)
        write_json(folder / "check.json", check_splits(splits, negative))
        write_json(folder / "patch.json", patch)
        with gzip.open(folder / SOURCE_COPY, "wb", compresslevel=1) as copy:
            copy.write(dataset.sources[name].read())
    return Description(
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
        unpatched_fingerprint=fingerprint(unpatched.examples) if dataset.patches else None,
        training=TrainingFile(splits[1].file, splits[1].checksum) if splits[1:] else None,
    )
