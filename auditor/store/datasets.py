"""Putting a dataset into an audit."""

import gzip
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd

from auditor.corpus.checks import check_splits
from auditor.corpus.datasets import KNOWN_FORMATS, Dataset, find_dataset
from auditor.corpus.examples import Split, fingerprint, without_text
from auditor.errors import AuditorError
from auditor.files.digests import checksum, digest
from auditor.files.writing import read_json, replacing, write_json
from auditor.progress import SILENT, Progress
from auditor.store.folder import SOURCE_COPY, Store


def as_paths(paths: str | Path | Sequence[str | Path]) -> list[Path]:
    return [Path(path) for path in ([paths] if isinstance(paths, str | Path) else paths)]


@dataclass(frozen=True)
class DataOptions:
    """Where a dataset is and how to read it."""

    dataset: str | Path | pd.DataFrame | None = None
    data: Path | None = None
    format: str | None = None
    split: str | None = None
    negative: str | None = None
    patches: Sequence[Path] = ()

    def find(self, scratch: Path, progress: Progress) -> Dataset:
        if self.dataset is None:
            raise AuditorError("Name a DATASET: a file, folder or zip, or a known name such as wikidata.")
        named = self.dataset
        if isinstance(named, pd.DataFrame):
            named = named.reset_index(drop=named.index.name != "id" or "id" in named)
            mixed = {name: "str" for name in named.columns if named[name].dtype == object}
            named.astype(mixed).to_parquet(named := scratch / "table.parquet", index=False)
        return find_dataset(named, data=self.data, format=self.format, patches=self.patches, progress=progress)

    def remembered(self) -> dict[str, Any]:
        """What finds the same files from any folder."""
        if isinstance(self.dataset, pd.DataFrame):
            return {"dataset": "table.parquet", "data": None, "format": None, "patches": []}
        path = Path(self.dataset or "")
        return {
            "dataset": str(path.resolve() if self.data is None and path.exists() else self.dataset),
            "data": str(self.data.resolve()) if self.data else None,
            "format": self.format,
            "patches": [str(patch.resolve()) for patch in self.patches],
        }


def read_splits(options: DataOptions, progress: Progress = SILENT) -> tuple[list[Split], str]:
    """Every split, or the chosen one, and the negative label."""
    with TemporaryDirectory() as scratch:
        dataset = options.find(Path(scratch), progress)
        names = [dataset.audited_split(options.split)] if options.split else dataset.sources
        splits = [dataset.read(name, progress) for name in names]
    dataset.refuse_unused(options.patches)
    return splits, dataset.negative(_labels(splits), options.negative)


def store_dataset(store: Store, options: DataOptions, progress: Progress) -> None:
    """Reads the dataset into the audit, unless it is already there."""
    name = options.dataset.casefold() if isinstance(options.dataset, str) else ""
    own_name = name in KNOWN_FORMATS and name == store.state.get("dataset", {}).get("name")
    if options.dataset is None or (own_name and options.data is None):
        stored = store.dataset
        if (
            options.split in (None, stored["split"])
            and options.negative in (None, stored["negative"], stored.get("chosen_negative"))
            and not options.patches
        ):
            return
        if not stored["has_text"]:
            raise AuditorError(
                "This audit has predictions alone. To change how they are read, pass --predictions again."
            )
        origin = stored["origin"]
        patches = options.patches or [Path(patch) for patch in origin["patches"]]
        data = origin["data"] and Path(origin["data"])
        options = DataOptions(
            origin["dataset"], data, origin["format"], options.split or stored["split"], options.negative, patches
        )
    with TemporaryDirectory() as scratch:
        dataset = options.find(Path(scratch), progress)
        split = dataset.audited_split(options.split)
        sources = [
            *dataset.sources.values(),
            *filter(None, [dataset.context]),
            *(patch.source for patch in dataset.patches),
        ]
        paths = sorted({source.path for source in sources})
        checksums = [checksum(path) for path in paths]
        if options.negative is None and checksums == store.state.get("dataset", {}).get("checksums"):
            options = replace(options, negative=store.dataset["chosen_negative"])
        key = digest(checksums, sorted(dataset.sources), dataset.format, split, options.negative)
        folder = store.folder / "data" / key
        if not folder.exists():
            _read_into(folder, store, dataset, split, options, progress)
    details = {
        "key": key,
        "name": dataset.name,
        "origin": options.remembered(),
        "checksums": checksums,
        "chosen_negative": options.negative,
        "inputs": [str(path.resolve()) for path in paths],
    }
    _switch(store, {**read_json(folder / "dataset.json"), **details}, progress)


def store_labels_alone(store: Store, rows: pd.DataFrame, name: str, negative: str, progress: Progress) -> None:
    """For predictions that come without a dataset: examples with an id and a label, and no text."""
    examples = without_text(rows)
    identity = fingerprint(examples)
    details: dict[str, Any] = {
        "key": digest(identity, negative),
        "name": name,
        "format": "predictions",
        "split": "all",
        "file": name,
        "fingerprint": identity,
        "checksum": None,
        "negative": negative,
        "has_text": False,
        "inputs": [],
        "examples": len(examples),
        "sentences": None,
        "skipped": 0,
        "training": None,
    }
    _refuse_other_data(store, details)
    if not (folder := store.folder / "data" / details["key"]).exists():
        with replacing(folder) as scratch:
            scratch.mkdir()
            examples.to_parquet(scratch / "examples.parquet")
    _switch(store, details, progress)


def _read_into(
    folder: Path, store: Store, dataset: Dataset, name: str, options: DataOptions, progress: Progress
) -> None:
    unpatched = dataset.read_unpatched(name, progress)
    audited, patch = dataset.patch(unpatched)
    details: dict[str, Any] = {"name": dataset.name, "split": name, "fingerprint": fingerprint(audited.examples)}
    _refuse_other_data(store, details)
    splits = [audited]
    if name != "train" and "train" in dataset.sources:
        splits.append(dataset.read("train", progress))
    dataset.refuse_unused(options.patches)
    details |= {
        "format": dataset.format,
        "file": audited.file,
        "checksum": audited.checksum,
        "has_text": True,
        "examples": len(audited.examples),
        "sentences": audited.sentences,
        "skipped": len(audited.skipped),
        "unpatched_fingerprint": fingerprint(unpatched.examples) if dataset.patches else None,
        "negative": dataset.negative(_labels(splits), options.negative),
        "training": {"file": splits[1].file, "checksum": splits[1].checksum} if splits[1:] else None,
    }
    if details["negative"] not in _labels(splits):
        progress.notice(
            "No label seems to mean no relation. If one does, name it with --negative, as scores depend on it."
        )
    with progress.task("Checking and storing the examples"), replacing(folder) as scratch:
        scratch.mkdir()
        for part, split in zip(("examples", "training"), splits, strict=False):
            split.examples.to_parquet(scratch / f"{part}.parquet")
        pd.concat([split.skipped for split in splits]).to_parquet(scratch / "skipped.parquet", index=False)
        write_json(scratch / "check.json", check_splits(splits, details["negative"]))
        write_json(scratch / "dataset.json", details)
        write_json(scratch / "patch.json", patch)
        # Export works from this copy, so the audit can move away from its input.
        with gzip.open(scratch / SOURCE_COPY, "wb", compresslevel=1) as copy:
            copy.write(dataset.sources[name].read())


def _labels(splits: list[Split]) -> list[str]:
    return sorted({label for split in splits for label in split.examples["label"].unique()})


def _refuse_other_data(store: Store, details: dict[str, Any]) -> None:
    stored = store.state.get("dataset")
    if not stored or not store.has_review_work():
        return
    if stored["fingerprint"] != details["fingerprint"]:
        raise AuditorError(
            f"{store.folder} holds samples or verdicts for {stored['name']} (split {stored['split']}), and these "
            "examples are different. Audit them in a folder of their own with --audit DIR."
        )
    if stored["negative"] != details.get("negative", stored["negative"]):
        raise AuditorError(
            f"{store.folder} holds samples or verdicts in which {stored['negative']} means no relation. "
            f"Pass --negative {stored['negative']}, or use another --audit DIR."
        )


def _switch(store: Store, details: dict[str, Any], progress: Progress) -> None:
    stored = store.state.get("dataset")
    _refuse_other_data(store, details)
    if not stored or stored["key"] == details["key"]:
        return store.record(dataset=details)
    outdated = ["run", "signals", "experiments"]
    if stored["fingerprint"] == details["fingerprint"]:
        return store.record(dataset=details, **dict.fromkeys(outdated))
    outdated += ["statements", "synthetic"]
    if stored["name"] != details["name"]:
        outdated += ["types", "user_relations"]
    store.replace_dataset(dataset=details, **dict.fromkeys(outdated))
    progress.notice(f"Nobody had reviewed {stored['name']} in {store.folder}, so this dataset takes its place.")
