"""What needs no audit folder."""

from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from auditor.arguments import Dataset, PathLike, data_options, takes
from auditor.corpus.checks import check_splits, examples_as_read, finding_rows, findings_in
from auditor.corpus.correcting import patched_release
from auditor.corpus.datasets import opened, read_splits
from auditor.corpus.options import DataOptions, FileOptions
from auditor.corpus.snapshots import input_paths
from auditor.errors import AuditorError
from auditor.progress import SILENT, Progress
from auditor.review.outputs import outputs_beside
from auditor.store.folder import Store
from auditor.store.versions import version_contents


@takes(DataOptions)
def check(
    dataset: Dataset,
    *,
    output: PathLike | None = None,
    findings: PathLike | None = None,
    audit: PathLike = "audit",
    progress: Progress = SILENT,
    **reading: Any,
) -> dict[str, Any]:
    """Reads a dataset, and returns its statistics and structural faults. No model runs.

    `dataset` is a path, a known name or a table in memory, and the other keywords say how to read it. The result has
    the counts of all splits, those of each under `splits`, the `findings`, and the `skipped_examples`.
    `output` gets the examples of every split as they were read, and `findings` the table of that function. Neither
    may be an input of the audit in `audit`.
    """
    if output is not None and findings is not None and Path(output).resolve() == Path(findings).resolve():
        raise AuditorError(f"{output} cannot hold both the examples and the findings. Give each its own file.")
    options = data_options(reading)
    splits, negative = read_splits(dataset, options, progress)
    found = findings_in(splits)
    for path, table in ((output, partial(examples_as_read, splits)), (findings, partial(finding_rows, found))):
        if path is not None:
            with opened(dataset, options) as source:
                outputs_beside(Store(Path(audit)), input_paths(source)).write_table(Path(path), table())
    return check_splits(splits, negative, found) | {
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


@takes(DataOptions)
def findings(dataset: Dataset, *, progress: Progress = SILENT, **reading: Any) -> pd.DataFrame:
    """A row for each example in each of `check`'s findings, with its `finding`, `split` and `id`.

    `other_id` and `other_split` name its twin: the example that it repeats, contradicts, or shares a sentence or pair
    with. They are empty for other findings.
    """
    return finding_rows(findings_in(read_splits(dataset, data_options(reading), progress)[0]))
