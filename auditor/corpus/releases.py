"""A dataset with changes applied, in its own format or as a patch. Nothing is written here: see `files.outputs`."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec
import pandas as pd

from auditor.corpus.examples import Correction
from auditor.corpus.options import DataOptions, opened
from auditor.corpus.patches import DROPPED, patch_content, read_patch
from auditor.corpus.snapshots import SOURCE_COPY, Description, input_paths
from auditor.corpus.splits import DatasetFile, corrected_bytes, open_dataset_file
from auditor.errors import AuditorError
from auditor.files.sources import Source
from auditor.files.writing import json_bytes, read_json
from auditor.progress import Progress


@dataclass(frozen=True)
class Release:
    files: dict[Path, bytes]
    notices: list[str] = field(default_factory=list)  # changes that the format could not hold


@dataclass(frozen=True)
class Snapshot:
    """What `take_snapshot` wrote. Changes are by example id, and are to the examples as they were read."""

    folder: Path
    description: Description
    options: DataOptions

    def corrected(self, corrections: Mapping[str, Correction], removed: Collection[str], output: Path) -> Release:
        about = self.description
        if about.file.endswith(".parquet") and output.suffix.casefold() in (".csv", ".tsv", ".jsonl", ".xlsx"):
            raise AuditorError(f"The data is exported as it came, in Parquet. Name the output {output.stem}.parquet.")
        skipped = pd.read_parquet(self.folder / "skipped.parquet")
        dropped = {*removed, *skipped["id"][(skipped["reason"] == DROPPED) & (skipped["file"] == about.file)]}
        return Release({output: corrected_bytes(self._file(), self._on_disk(corrections), about.negative, dropped)})

    def patch(self, corrections: Mapping[str, Correction], removed: Collection[str], output: Path) -> Release:
        about, corrections = self.description, self._on_disk(corrections)
        if about.format == "tacred" or (not about.has_text and about.negative == "no_relation"):
            return Release({output: json_bytes(self._tacrev_patch(corrections))})
        content = patch_content(about.split, about.unpatched_fingerprint or about.fingerprint, corrections)
        return Release({output: json_bytes(content)})

    def _on_disk(self, corrections: Mapping[str, Correction]) -> dict[str, Correction]:
        """Corrections to the file itself, which may have been read through a patch."""
        applied = read_json(self.folder / "patch.json") if self.description.has_text else {}
        combined = {id: Correction(*change) for id, change in applied.items()}
        return combined | {
            id: each._replace(swap=each.swap != (id in combined and combined[id].swap))
            for id, each in corrections.items()
        }

    def _file(self) -> DatasetFile:
        file = open_dataset_file(Source(self.folder / SOURCE_COPY), self.description.format)
        assert file is not None
        return file

    def _tacrev_patch(self, corrections: Mapping[str, Correction]) -> list[dict[str, Any]]:
        """TACREV's script updates each record with its entry, so a reversed relation brings its spans along."""
        entries: dict[str, dict[str, Any]] = {id: {"id": id, "relation": to.label} for id, to in corrections.items()}
        if turned := {id for id, each in corrections.items() if each.swap}:
            if not self.description.has_text:
                raise AuditorError(
                    "A reversed relation needs the entities' places. Export from an audit of the DATASET itself."
                )
            file = self._file()
            for _, record, found in file.pairs():
                if (id := found[0][0]) in turned:
                    file.format.correct(record, {(0, 0): corrections[id]}, self.description.negative)
                    entries[id] |= {name: value for name, value in record.items() if name.startswith(("subj_", "obj_"))}
        return list(entries.values())


def patched_release(
    named: Any, options: DataOptions, patch_file: Path, output: Path, progress: Progress
) -> tuple[Release, list[Path], int]:
    """The split that the patch is for with the patch applied, the files that were read, and the patch's size."""
    patch = read_patch(Source(patch_file))
    with opened(named, msgspec.structs.replace(options, patches=(str(patch_file),)), progress) as dataset:
        name = dataset.audited_split(options.split or (patch.split if patch.split in dataset.sources else None))
        split, corrections = dataset.patch(dataset.read_unpatched(name, progress))
        dataset.refuse_unused([patch_file])
        if unknown := patch.corrections.keys() - corrections.keys():
            raise AuditorError(
                f"{patch_file} is for other data: {split.file} lacks {len(unknown):,} of its ids, "
                f"such as {min(unknown)}."
            )
        negative = dataset.negative(sorted({*split.examples["label"].unique()}), options.negative)
        dropped = set(split.skipped["id"][split.skipped["reason"] == DROPPED])
        content = corrected_bytes(dataset.open(name), corrections, negative, dropped)
    return Release({output: content}), input_paths(dataset), len(patch.corrections)
