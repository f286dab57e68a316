"""Where a dataset is, and how to read it."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import msgspec
import pandas as pd

from auditor.corpus.datasets import Dataset, find_dataset
from auditor.corpus.examples import Split
from auditor.progress import SILENT, Progress


class DataOptions(msgspec.Struct, frozen=True):
    """How to read a dataset. An audit stores these."""

    data: str | None = None  # where a named dataset's files are
    format: str | None = None
    split: str | None = None
    negative: str | None = None
    patches: tuple[str, ...] = ()
    columns: dict[str, str] = {}  # a table's own name for each of our columns
    offsets: str | None = None  # how spans count, where no names show it
    encoding: str | None = None
    all_pairs: bool = False  # pairs of listed entities that have no relation are examples too

    @property
    def patch_files(self) -> list[Path]:
        return [Path(patch) for patch in self.patches]


@contextmanager
def opened(named: Any, options: DataOptions, progress: Progress = SILENT) -> Iterator[Dataset]:
    """`named` is a path, a known name, or a table in memory."""
    with TemporaryDirectory() as scratch:
        if isinstance(named, pd.DataFrame):
            named = named.reset_index(drop=named.index.name != "id" or "id" in named)
            mixed = {name: "str" for name in named.columns if named[name].dtype == object}
            named.astype(mixed).to_parquet(named := Path(scratch) / "table.parquet", index=False)
        data = Path(options.data) if options.data else None
        yield find_dataset(named, data=data, format=options.format, patches=options.patch_files, progress=progress)


def read_splits(named: Any, options: DataOptions, progress: Progress = SILENT) -> tuple[list[Split], str]:
    """Every split, or the chosen one, and the negative label."""
    with opened(named, options, progress) as dataset:
        names = [dataset.audited_split(options.split)] if options.split else dataset.sources
        splits = [dataset.read(name, progress) for name in names]
    dataset.refuse_unused(options.patch_files)
    return splits, dataset.negative(labels_of(splits), options.negative)


def labels_of(splits: list[Split]) -> list[str]:
    return sorted({label for split in splits for label in split.examples["label"].unique()})
