"""One set of predictions: what it is made from, and its files."""

from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

import msgspec
import numpy as np
import pandas as pd

from auditor.corpus.examples import of_documents
from auditor.files.digests import checksum, digest
from auditor.files.writing import replacing
from auditor.model.documents import set_aside_other_facts
from auditor.model.settings import Settings
from auditor.predictions.summaries import COPIED_ROWS, ConfidentJoint, confident_learning, other_relations, summarise
from auditor.store.artifacts import read_whole
from auditor.store.database import now
from auditor.store.folder import Store
from auditor.store.versions import earlier_rows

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
    """All that a set of predictions depends on. If it changes, they are made again."""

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
    key: str = ""  # of the result, so that restored predictions keep their samples
    created: str = ""
    versions: dict[str, str] = {}


@dataclass(frozen=True)
class Predictions:
    folder: Path
    run: Run
    table: pd.DataFrame  # a row per example; `summarise` has the columns
    noise: ConfidentJoint | None

    @classmethod
    def read(cls, folder: Path) -> "Predictions":
        run = msgspec.json.decode((folder / "run.json").read_bytes(), type=Run)
        noise = msgspec.json.decode((folder / "noise.json").read_bytes(), type=ConfidentJoint | None)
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
    """Writes the files that `Predictions` reads, from `probabilities` [example, label of `run`].

    `columns` add to those of `summarise`, or replace them. `models` has each imported model's predictions.
    """
    given, noise = store.examples["label"], None
    if of_documents(store.examples):
        rows = set_aside_other_facts(store.examples, run.labels, probabilities)
        columns = columns.assign(**other_relations(given, run.labels, probabilities, store.negative))
        if "prediction" in columns:  # an imported model's own choice may be one of the pair's other facts
            columns.loc[rows, "prediction"] = np.array(run.labels)[probabilities[rows].argmax(1)]
    summary = summarise(given, run.labels, probabilities, store.negative).assign(**columns)
    if (run.has_probabilities or len(run.models) > 1) and len(run.labels) > 1:
        summary["flagged"], noise = confident_learning(given, run.labels, probabilities)
        with replacing(folder / "probabilities.npy") as scratch:
            np.save(scratch, probabilities)
    summary.to_parquet(folder / "predictions.parquet")
    if models is not None and len(run.models) > 1:
        models.to_parquet(folder / "models.parquet")
    versions = {name: version(name) for name in ("auditor", "cleanlab", "torch", "transformers")}
    key = digest(examples_identity(store), run.labels, run.settings, checksum(folder / "predictions.parquet"))
    run = msgspec.structs.replace(run, key=key, created=now(), versions=versions)
    for name, value in (("run", run), ("noise", noise)):
        (folder / f"{name}.json").write_bytes(msgspec.json.encode(value))


def save_carried(
    store: Store,
    folder: Path,
    version: str,
    run: Run,
    probabilities: np.ndarray | None,
    *,
    columns: pd.DataFrame,
    models: pd.DataFrame,
) -> None:
    """As `save_run`, from predictions for an earlier `version` of the dataset.

    Without `probabilities`, `columns` must have `prediction`. An example that is new since then is marked as not
    `predicted`, and agrees with its label.
    """
    rows, labels = earlier_rows(store, version), store.examples["label"]
    columns, known = columns.iloc[rows].reset_index(drop=True), rows >= 0
    if "predicted" in columns:
        known &= columns["predicted"].to_numpy()
    blanks = {"prediction": labels, "reverse_relation": "", "reverse_probability": 0, "reverse_related": np.nan}
    for name in columns.columns.intersection(list(blanks)):
        columns[name] = columns[name].where(known, blanks[name])
    models = pd.DataFrame(
        {name: own.iloc[rows].set_axis(labels.index).where(known, labels) for name, own in models.items()}
    )
    names = pd.Index(sorted({*run.labels, *labels.unique()}))
    carried = np.zeros((len(labels), len(names)), np.float32)
    if probabilities is None:
        carried[np.arange(len(labels)), names.get_indexer(columns["prediction"])] = 1
    else:
        carried[~known, names.get_indexer(labels[~known])] = 1
        for part in np.array_split(np.flatnonzero(known), 1 + len(labels) // COPIED_ROWS):
            carried[np.ix_(part, names.get_indexer(run.labels))] = probabilities[rows[part]]
    run = msgspec.structs.replace(run, labels=names.tolist())
    save_run(store, folder, run, carried, columns=columns.assign(predicted=known), models=models)
