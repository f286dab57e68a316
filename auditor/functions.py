"""What needs no audit folder."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd

from auditor.corpus.checks import check_splits
from auditor.corpus.patches import DROPPED, read_patch
from auditor.errors import AuditorError
from auditor.files.sources import Source
from auditor.fixes.release import write_corrected
from auditor.progress import SILENT, Progress
from auditor.review.outputs import refuse_to_replace
from auditor.store.datasets import DataOptions, as_paths, read_splits


def check(
    dataset: str | Path | pd.DataFrame,
    *,
    data: str | Path | None = None,
    format: str | None = None,
    split: str | None = None,
    negative: str | None = None,
    patches: Sequence[str | Path] = (),
    progress: Progress = SILENT,
) -> dict[str, Any]:
    """A dataset's statistics and structural faults, with every skipped example under `skipped_examples`."""
    options = DataOptions(dataset, Path(data) if data else None, format, split, negative, as_paths(patches))
    splits, negative = read_splits(options, progress)
    return check_splits(splits, negative) | {
        "skipped_examples": pd.concat([each.skipped for each in splits]).to_dict("records")
    }


def apply_patch(options: DataOptions, patch_file: Path, output: Path, progress: Progress = SILENT) -> int:
    """Writes the split that the patch is for, with the patch applied. Returns the number of its entries."""
    patch = read_patch(Source(patch_file))
    with TemporaryDirectory() as scratch:
        dataset = replace(options, patches=[patch_file]).find(Path(scratch), progress)
    name = dataset.audited_split(options.split or (patch.split if patch.split in dataset.sources else None))
    refuse_to_replace(output, [patch_file, *(source.path for source in dataset.sources.values())])
    split, corrections = dataset.patch(dataset.read_unpatched(name, progress))
    dataset.refuse_unused([patch_file])
    if unknown := patch.corrections.keys() - corrections.keys():
        raise AuditorError(
            f"{patch_file} is for other data: {split.file} lacks {len(unknown):,} of its ids, such as {min(unknown)}."
        )
    negative = dataset.negative(sorted({*split.examples["label"].unique()}), options.negative)
    write_corrected(
        dataset.open(name), corrections, negative, output, set(split.skipped["id"][split.skipped["reason"] == DROPPED])
    )
    return len(patch.corrections)
