"""A dataset with changes applied, in its own format or as a patch. Nothing is written here: see `files.outputs`."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import msgspec
import pandas as pd

from auditor.corpus.examples import Correction, Directed
from auditor.corpus.formats import tacred
from auditor.corpus.labels import labels_of
from auditor.corpus.options import DataOptions, opened
from auditor.corpus.patches import DROPPED, Changes, fits_first_version, patch_content, read_patch
from auditor.corpus.rewriting import Release as Release
from auditor.corpus.rewriting import released
from auditor.corpus.snapshots import UNPATCHED, Description, copied, input_paths, open_copy
from auditor.errors import AuditorError
from auditor.files.sources import Source
from auditor.files.writing import json_bytes, read_json
from auditor.progress import Progress


@dataclass(frozen=True)
class Snapshot:
    """What `take_snapshot` wrote. Changes are by example id, and are to the examples as they were read."""

    folder: Path
    description: Description
    options: DataOptions

    def corrected(self, corrections: Mapping[str, Correction], removed: Collection[str], output: Path) -> Release:
        about = self.description
        skipped = pd.read_parquet(self.folder / "skipped.parquet")
        changes = _dropped(skipped[skipped["file"] == about.file]) | self._on_disk(corrections, removed)
        return released(open_copy(self.folder, about), changes, about.negative, output)

    def patch(self, corrections: Mapping[str, Correction], removed: Collection[str], output: Path) -> Release:
        about, changes = self.description, self._on_disk(corrections, removed)
        like_tacred = about.format == "tacred" or (not about.has_text and about.negative == "no_relation")
        if like_tacred and fits_first_version(changes):
            return Release({output: json_bytes(self._tacrev_patch(changes))})
        table = self.folder / (UNPATCHED if about.unpatched_fingerprint else "examples.parquet")
        examples = pd.read_parquet(table) if about.has_text and table.exists() else None
        all_pairs = bool((copies := copied(self.folder)) and copies.reading.all_pairs)
        fingerprint = about.unpatched_fingerprint or about.fingerprint
        return Release({output: json_bytes(patch_content(about.split, fingerprint, changes, examples, all_pairs))})

    def _on_disk(self, corrections: Mapping[str, Correction], removed: Collection[str]) -> Changes:
        """Changes to the file itself, which may have been read through a patch."""
        stored = read_json(self.folder / "patch.json") if self.description.has_text else {}
        changes = msgspec.convert(stored, Changes)
        for id, (label, swap, also) in corrections.items():
            turned = bool((earlier := changes.get(id)) and earlier.swap)
            further = tuple(Directed(each.label, each.reversed != turned) for each in also)
            changes[id] = Correction(label, bool(swap) != turned, further)
        return changes | dict.fromkeys(sorted(removed))

    def _tacrev_patch(self, changes: Changes) -> list[dict[str, Any]]:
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
                    entries[id] |= {
                        key: value for key, value in row.record.items() if key.startswith(("subj_", "obj_"))
                    }
        return list(entries.values())


def _dropped(skipped: pd.DataFrame) -> Changes:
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
        negative = dataset.negative(labels_of([unpatched, split]))
        release = released(dataset.open(name, split.offsets), _dropped(split.skipped) | changes, negative, output)
    return release, input_paths(dataset), min(len(changes), len(patch.changes))
