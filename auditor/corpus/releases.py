"""A dataset with changes applied, in its own format or as a patch. Nothing is written here: see `files.outputs`."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import msgspec
import pandas as pd

from auditor.corpus.dataset_files import OpenSplit
from auditor.corpus.differences import Effect, Statement, compare, wanted
from auditor.corpus.examples import Correction
from auditor.corpus.formats import tacred
from auditor.corpus.labels import labels_of
from auditor.corpus.options import DataOptions, opened
from auditor.corpus.patches import DROPPED, Changes, composed, fits_first_version, patch_content, read_patch
from auditor.corpus.rewriting import Edited, edited, released
from auditor.corpus.snapshots import UNPATCHED, Description, copied, input_paths, open_copy
from auditor.errors import AuditorError
from auditor.files.sources import Source
from auditor.files.writing import json_bytes, read_json
from auditor.progress import Progress


@dataclass(frozen=True)
class Release:
    files: dict[Path, bytes]
    effect: Effect
    notices: list[str]  # of changes that the format could not hold


@dataclass(frozen=True)
class Snapshot:
    """What `take_snapshot` wrote. Changes are by example id, and are to the examples as they were read."""

    folder: Path
    description: Description
    options: DataOptions

    def corrected(self, corrections: Mapping[str, Correction], removed: Collection[str], output: Path) -> Release:
        split = open_copy(self.folder, self.description)
        edits = self._edited(split, _joined(corrections, removed))
        return Release(released(split, edits, output), edits.effect, edits.notices)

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
        return replace(tried, files={output: json_bytes(self._patch_content(composed(self._patched(), made)))})

    def _edited(self, split: OpenSplit, changes: Changes) -> Edited:
        skipped = pd.read_parquet(self.folder / "skipped.parquet")
        patched = _dropped(skipped[skipped["file"] == self.description.file]) | self._patched()
        return edited(split, changes, self.description.negative, patched)

    def _patched(self) -> Changes:
        return msgspec.convert(read_json(self.folder / "patch.json"), Changes) if self.description.has_text else {}

    def _effect_on_bare_labels(self, changes: Changes) -> Effect:
        """An audit of predictions alone has no file but its patch, which holds whatever is asked."""
        examples, effect = pd.read_parquet(self.folder / "examples.parquet", columns=["id", "label"]), Effect()
        for id, label in examples[examples["id"].isin(changes)].itertuples(index=False):
            example, change = Statement("", (0, 1), (1, 2), label), changes[id]
            compare({id: example}, {id: change}, [example], wanted(example, change), effect)
        return effect

    def _patch_content(self, changes: Changes) -> Any:
        about = self.description
        like_tacred = about.format == "tacred" or (not about.has_text and about.negative == "no_relation")
        if like_tacred and fits_first_version(changes):
            return self._tacrev_patch(changes)
        table = self.folder / (UNPATCHED if about.unpatched_fingerprint else "examples.parquet")
        examples = pd.read_parquet(table) if about.has_text and table.exists() else None
        all_pairs = bool((copies := copied(self.folder)) and copies.reading.all_pairs)
        fingerprint = about.unpatched_fingerprint or about.fingerprint
        return patch_content(about.split, fingerprint, changes, examples, all_pairs)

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


def _joined(corrections: Mapping[str, Correction], removed: Collection[str]) -> Changes:
    return {**corrections, **dict.fromkeys(sorted(removed))}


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
        files = dataset.open(name, split.offsets)
        edits = edited(files, _dropped(split.skipped) | changes, negative)
        release = Release(released(files, edits, output), edits.effect, edits.notices)
    return release, input_paths(dataset), len(edits.effect.differences)
