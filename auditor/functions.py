"""What needs no audit folder."""

from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from auditor.arguments import Dataset, PathLike, data_options, takes
from auditor.corpus.checks import check_splits, examples_as_read
from auditor.corpus.correcting import patched_release
from auditor.corpus.datasets import opened, read_splits
from auditor.corpus.options import DataOptions, FileOptions
from auditor.corpus.snapshots import input_paths
from auditor.progress import SILENT, Progress
from auditor.review.outputs import outputs_beside
from auditor.store.folder import Store
from auditor.store.versions import version_contents


@takes(DataOptions)
def check(
    dataset: Dataset,
    *,
    output: PathLike | None = None,
    audit: PathLike = "audit",
    progress: Progress = SILENT,
    **reading: Any,
) -> dict[str, Any]:
    """Reads a dataset, and returns its statistics and structural faults. No model runs.

    `dataset` is a path, a known name or a table in memory, and the other keywords say how to read it. The result has
    the counts of all splits, those of each under `splits`, the `findings`, and the `skipped_examples`.
    `output` gets the examples of every split as they were read. It may not be an input of the audit in `audit`.
    """
    options = data_options(reading)
    splits, negative = read_splits(dataset, options, progress)
    if output is not None:
        with opened(dataset, options) as found:
            outputs_beside(Store(Path(audit)), input_paths(found)).write_table(Path(output), examples_as_read(splits))
    return check_splits(splits, negative) | {
        "skipped_examples": pd.concat([each.skipped for each in splits]).to_dict("records")
    }


@takes(FileOptions)
def apply_patch(
    dataset: Dataset,
    patch: PathLike,
    output: PathLike,
    *,
    audit: PathLike = "audit",
    progress: Progress = SILENT,
    **reading: Any,
) -> int:
    """Writes the split that the patch is for, with the patch applied. Returns the number of changes.

    If the patch is for a version that `audit` was revised from, that helps to find its examples.
    """
    options = data_options(reading, FileOptions)
    store = Store(Path(audit))
    earlier = partial(version_contents, store)
    release, inputs = patched_release(dataset, options, Path(patch), Path(output), progress, earlier)
    outputs_beside(store, inputs).write(release.files)
    for notice in release.notices:
        progress.notice(notice)
    return len(release.differences)
