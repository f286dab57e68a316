"""The audited examples, as an artifact of the files that they are read from."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd
import pyarrow.parquet as pq

from auditor.corpus.datasets import Dataset
from auditor.corpus.options import opened
from auditor.corpus.snapshots import input_paths, take_snapshot
from auditor.errors import AuditorError
from auditor.files.digests import checksum
from auditor.store.artifacts import Artifact
from auditor.store.records import BARE_LABELS, Origin

if TYPE_CHECKING:
    from auditor.store.folder import Store


def read_whole(path: Path) -> pd.DataFrame:
    """Picking rows from a column in several chunks would copy it each time, so they are joined once."""
    return pq.read_table(path).combine_chunks().to_pandas()


@dataclass(frozen=True)
class Data:
    folder: Path
    examples: pd.DataFrame  # with the types that the data gives

    def part(self, name: str) -> pd.DataFrame:
        """`training` or `skipped`."""
        return pd.read_parquet(self.folder / f"{name}.parquet")


def checksums(dataset: Dataset) -> tuple[str, ...]:
    return tuple(map(checksum, input_paths(dataset)))


def _read_again(store: "Store", origin: Origin, folder: Path) -> None:
    if (labels := store.state.table(BARE_LABELS)) is not None:
        return labels.to_parquet(folder / "examples.parquet")
    lost = (
        f"The copy of {store.dataset.name} in {store.folder} is missing or damaged, and {{}}. The verdicts are safe. "
        "Give the original again, with `auditor disagreements DATASET` or `Audit.load`."
    )
    if origin.named is None or not all(Path(path).exists() for path in origin.paths):
        raise AuditorError(lost.format("its files are not where they were"))
    with opened(origin.named, origin.options, store.progress) as dataset:
        if take_snapshot(dataset, origin.options, folder, store.progress).fingerprint != store.dataset.fingerprint:
            raise AuditorError(lost.format("its files now hold other examples"))


DATA = Artifact(
    "data", ("files", "corpus"), _read_again, lambda folder: Data(folder, read_whole(folder / "examples.parquet"))
)
