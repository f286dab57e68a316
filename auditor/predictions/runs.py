"""One set of predictions: what it is made from, and its files."""

from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from uuid import uuid4

import msgspec
import numpy as np
import pandas as pd

from auditor.files.writing import replacing
from auditor.model.settings import Settings
from auditor.predictions.summary import Noise, confident_learning, summarise
from auditor.store.data import read_whole
from auditor.store.database import now
from auditor.store.folder import Store

IMPORTED = "imported"


class Files(msgspec.Struct, frozen=True, tag=True):
    """Other models' output. No paths means a table that was given in memory."""

    paths: tuple[str, ...]
    content: str | None
    version: str | None = None  # the dataset's fingerprint when they were imported, if it has been revised since


class Trained(msgspec.Struct, frozen=True, tag=True):
    settings: Settings
    encoder: str  # its identity, which for a folder is its content


class Loaded(msgspec.Struct, frozen=True, tag=True):
    folder: str
    weights: str


class Recipe(msgspec.Struct, frozen=True):
    examples: tuple[str | None, ...]
    types: str | None  # a digest of the entity types, where the model reads them
    source: Files | Trained | Loaded
    carried_from: str | None = None  # the predictions for an earlier version of the dataset

    @property
    def paths(self) -> list[Path]:
        if isinstance(self.source, Loaded):
            return [Path(self.source.folder)]
        return list(map(Path, self.source.paths)) if isinstance(self.source, Files) else []


def examples_identity(store: Store) -> tuple[str | None, ...]:
    about = store.dataset
    return about.fingerprint, about.negative, about.training.checksum if about.training else None


class Run(msgspec.Struct, omit_defaults=True):
    """How the predictions came about."""

    method: str
    labels: list[str]
    models: list[str] = []  # the imported ones
    has_probabilities: bool = True
    settings: Settings | None = None
    device: str | None = None
    key: str = ""  # new with each computation
    created: str = ""
    versions: dict[str, str] = {}


@dataclass(frozen=True)
class Predictions:
    folder: Path
    run: Run
    table: pd.DataFrame  # a row per example; `summary` has the columns
    noise: Noise | None

    @classmethod
    def read(cls, folder: Path) -> "Predictions":
        run = msgspec.json.decode((folder / "run.json").read_bytes(), type=Run)
        noise = msgspec.json.decode((folder / "noise.json").read_bytes(), type=Noise | None)
        return cls(folder, run, read_whole(folder / "predictions.parquet"), noise)

    def probabilities(self) -> np.ndarray | None:
        """[example, label], for the labels of `run`."""
        path = self.folder / "probabilities.npy"
        return np.load(path, mmap_mode="r") if path.exists() else None

    def by_model(self) -> pd.DataFrame:
        """A column for each imported model, where there are several."""
        return pd.read_parquet(self.folder / "models.parquet") if len(self.run.models) > 1 else pd.DataFrame()


def save_run(
    store: Store,
    folder: Path,
    run: Run,
    probabilities: np.ndarray,
    *,
    columns: pd.DataFrame,
    models: pd.DataFrame | None = None,
) -> None:
    """`columns` add to the summary or replace its own. `models` has each imported model's predictions."""
    given, noise = store.examples["label"], None
    summary = summarise(given, run.labels, probabilities, store.negative).assign(**columns)
    if (run.has_probabilities or len(run.models) > 1) and len(run.labels) > 1:
        summary["flagged"], noise = confident_learning(given, run.labels, probabilities)
        with replacing(folder / "probabilities.npy") as scratch:
            np.save(scratch, probabilities)
    summary.to_parquet(folder / "predictions.parquet")
    if models is not None:
        models.to_parquet(folder / "models.parquet")
    versions = {name: version(name) for name in ("auditor", "cleanlab", "torch", "transformers")}
    run = msgspec.structs.replace(run, key=uuid4().hex[:16], created=now(), versions=versions)
    for name, value in (("run", run), ("noise", noise)):
        (folder / f"{name}.json").write_bytes(msgspec.json.encode(value))
