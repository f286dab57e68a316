"""What needs no audit folder."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from auditor.corpus.checks import check_splits, examples_as_read
from auditor.corpus.options import DataOptions, opened, read_splits
from auditor.corpus.releases import patched_release
from auditor.corpus.snapshots import input_paths
from auditor.progress import SILENT, Progress
from auditor.review.outputs import outputs_beside
from auditor.store.folder import Store
from auditor.store.versions import version_contents

PathLike = str | Path
Paths = PathLike | Sequence[PathLike]
Dataset: TypeAlias = PathLike | pd.DataFrame | Any  # or a Hugging Face `Dataset` or `DatasetDict`


def as_paths(paths: Paths) -> list[Path]:
    return [Path(path) for path in ([paths] if isinstance(paths, str | Path) else paths)]


def data_options(
    data: PathLike | None,
    format: str | None,
    split: str | None,
    negative: str | None,
    patches: Paths,
    columns: Mapping[str, str] | None,
    offsets: str | None,
    encoding: str | None,
    all_pairs: bool,
) -> DataOptions:
    where, meaning = (None if value is None else str(value) for value in (data, negative))
    files = tuple(map(str, as_paths(patches)))
    return DataOptions(where, format, split, meaning, files, dict(columns or {}), offsets, encoding, all_pairs)


def check(
    dataset: Dataset,
    *,
    data: PathLike | None = None,
    format: str | None = None,
    split: str | None = None,
    negative: str | None = None,
    patches: Paths = (),
    columns: Mapping[str, str] | None = None,
    offsets: str | None = None,
    encoding: str | None = None,
    all_pairs: bool = False,
    output: PathLike | None = None,
    audit: PathLike = "audit",
    progress: Progress = SILENT,
) -> dict[str, Any]:
    """A dataset's statistics and structural faults, with every skipped example under `skipped_examples`.

    `output` gets the examples of every split as they were read. It may not be an input of `audit`.
    """
    options = data_options(data, format, split, negative, patches, columns, offsets, encoding, all_pairs)
    splits, negative = read_splits(dataset, options, progress)
    if output is not None:
        with opened(dataset, options) as found:
            outputs_beside(Store(Path(audit)), input_paths(found)).write_table(Path(output), examples_as_read(splits))
    return check_splits(splits, negative) | {
        "skipped_examples": pd.concat([each.skipped for each in splits]).to_dict("records")
    }


def apply_patch(
    dataset: Dataset,
    patch: PathLike,
    output: PathLike,
    *,
    data: PathLike | None = None,
    format: str | None = None,
    split: str | None = None,
    negative: str | None = None,
    columns: Mapping[str, str] | None = None,
    offsets: str | None = None,
    encoding: str | None = None,
    all_pairs: bool = False,
    audit: PathLike = "audit",
    progress: Progress = SILENT,
) -> int:
    """Writes the split that the patch is for, with the patch applied. Returns the number of changes.

    If the patch is for a version that `audit` was revised from, that helps to find its examples.
    """
    options = data_options(data, format, split, negative, (), columns, offsets, encoding, all_pairs)
    store = Store(Path(audit))
    earlier = partial(version_contents, store)
    release, inputs, size = patched_release(dataset, options, Path(patch), Path(output), progress, earlier)
    outputs_beside(store, inputs).write(release.files)
    for notice in release.notices:
        progress.notice(notice)
    return size
