"""An audit folder. Results are written under new names and then named in the database, so readers need no lock."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from filelock import FileLock, Timeout

from auditor.errors import AuditorError
from auditor.files.sources import AUDIT_DATABASE
from auditor.files.writing import remove, replacing
from auditor.store.database import Database

SOURCE_COPY = "source.gz"
OWNED_FOLDERS = ("data", "runs", "tables", "wikidata")


class Store:
    """Tables are read once and kept, so open a new Store to see later results."""

    def __init__(self, folder: Path, *, contiguous: bool = False) -> None:
        """Picking rows from a column in several chunks copies it each time. `contiguous` copies it once instead."""
        self.folder, self.contiguous = folder, contiguous
        self.database = Database(folder / AUDIT_DATABASE)

    @cached_property
    def state(self) -> dict[str, Any]:
        """What the audit holds: `dataset`, `types`, `run`, `signals` and so on, each with its provenance."""
        if not self.database.path.is_file():
            return {}
        with self.database.reading() as connection:
            if not connection.execute("PRAGMA user_version").fetchone()[0]:
                return {}
            return {name: json.loads(value) for name, value in connection.execute("SELECT * FROM state")}

    def record(self, **entries: Any) -> None:
        """Sets entries of `state`, all at once. None removes one."""
        with self.database.transaction() as connection:
            _set(connection, entries)
        if entries.keys() & {"dataset", "types", "run"}:
            self.forget()
        else:
            vars(self).pop("state", None)  # the examples and predictions do not depend on the others

    def replace_dataset(self, **entries: Any) -> None:
        """As `record`, for other examples than before. Only the demo's made-up review work is ever discarded."""
        with self.database.transaction() as connection:
            if self._has_review_work(connection):
                raise AuditorError(f"Someone has begun to review in {self.folder}. Use another --audit DIR.")
            for table in ("sampled", "samples", "verdicts"):
                connection.execute(f"DELETE FROM {table}")
            _set(connection, entries)
        self.forget()

    @contextmanager
    def adding(self) -> Iterator[sqlite3.Connection]:
        """A transaction for samples or verdicts, refused if the dataset is no longer the one that was read."""
        fingerprint = self.dataset["fingerprint"]
        with self.database.transaction() as connection:
            stored = connection.execute("SELECT value FROM state WHERE name = 'dataset'").fetchone()[0]
            if json.loads(stored)["fingerprint"] != fingerprint:
                raise AuditorError(f"Another command has put a different dataset into {self.folder}. Start again.")
            yield connection

    def forget(self) -> None:
        for name in ("state", "examples", "predictions"):
            vars(self).pop(name, None)

    @contextmanager
    def computing(self) -> Iterator[None]:
        """Held by whichever command is changing the dataset, types or predictions."""
        self.folder.mkdir(parents=True, exist_ok=True)
        lock = FileLock(self.folder / ".lock")
        try:
            lock.acquire(timeout=1)
        except Timeout:
            raise AuditorError(
                f"Another command is working on {self.folder}. Wait for it, or use another --audit."
            ) from None
        try:
            self.database.create()
            self.forget()
            for owned in OWNED_FOLDERS:
                for leftover in list((self.folder / owned).rglob(".partial-*")):
                    remove(leftover)
            yield
        finally:
            lock.release()

    def require_dataset(self) -> None:
        if "dataset" not in self.state:
            raise AuditorError(
                f"There is no audit in {self.folder}. Start one with `auditor disagreements DATASET`, "
                "or pass --audit DIR."
            )

    @property
    def dataset(self) -> dict[str, Any]:
        self.require_dataset()
        return self.state["dataset"]

    @property
    def run(self) -> dict[str, Any]:
        self.require_dataset()
        if "run" not in self.state:
            raise AuditorError(f"{self.folder} has no predictions yet. Run `auditor disagreements` first.")
        return self.state["run"]

    @property
    def negative(self) -> str:
        return self.dataset["negative"]

    @property
    def data_folder(self) -> Path:
        return self.folder / "data" / self.dataset["key"]

    def run_folder(self, key: str | None = None) -> Path:
        return self.folder / "runs" / (key or self.run["key"])

    @cached_property
    def examples(self) -> pd.DataFrame:
        """The audited examples, with resolved types filled in."""
        return self.with_types(self.untyped("examples"))

    def training_examples(self) -> pd.DataFrame | None:
        return self.with_types(self.untyped("training")) if self.dataset["training"] else None

    def untyped(self, part: str) -> pd.DataFrame:
        return self.read(self.data_folder / f"{part}.parquet")

    def with_types(self, examples: pd.DataFrame) -> pd.DataFrame:
        types = self.table("types")
        if types is None or types.empty:
            return examples
        entities, names = pa.array(types["entity"]), pa.array(types["type_label"])

        def filled(role: str) -> pd.Series:
            # In Arrow, since pandas would make a Python string of every id.
            resolved = names.take(pc.index_in(pa.array(examples[f"{role}_id"]), entities)).fill_null("")
            own = examples[f"{role}_type"]
            return own.where(own != "", pd.Series(resolved, index=examples.index, dtype="str"))

        return examples.assign(head_type=filled("head"), tail_type=filled("tail"))

    @cached_property
    def predictions(self) -> pd.DataFrame:
        """A row per example; `suspects.summary` has the columns."""
        return self.read(self.run_folder() / "predictions.parquet")

    def probabilities(self) -> np.ndarray | None:
        """[example, label], for the labels in `run`."""
        path = self.run_folder() / "probabilities.npy"
        return np.load(path, mmap_mode="r") if path.exists() else None

    def table(self, name: str, columns: list[str] | None = None) -> pd.DataFrame | None:
        entry = self.state.get(name)
        return self.read(self.folder / "tables" / f"{name}-{entry['key']}.parquet", columns) if entry else None

    def save_table(self, name: str, table: pd.DataFrame, key: str, **provenance: Any) -> None:
        path = self.folder / "tables" / f"{name}-{key}.parquet"
        previous = self.state.get(name, {}).get("key")
        with replacing(path) as scratch:
            table.to_parquet(scratch, index=False)
        self.record(**{name: {"key": key, **provenance}})
        for old in path.parent.glob(f"{name}-*.parquet"):
            if old.stem.removeprefix(f"{name}-") not in (key, previous):  # a reader may still want the previous one
                old.unlink()

    def read(self, path: Path, columns: list[str] | None = None) -> pd.DataFrame:
        if not path.is_file():
            raise AuditorError(
                f"{path} is missing. Restore it, or remove its folder and repeat `auditor disagreements`."
            )
        table = pq.read_table(path, columns=columns)
        return (table.combine_chunks() if self.contiguous else table).to_pandas()

    def rows_of(self, ids: list[str]) -> np.ndarray:
        """Each id's position among the examples, or -1."""
        # An index of just these ids is far quicker to build than one of a whole corpus.
        found = self.examples["id"][self.examples["id"].isin(ids)]
        return pd.Series(found.index, index=found).reindex(ids, fill_value=-1).to_numpy(int)

    def has_review_work(self) -> bool:
        with self.database.reading() as connection:
            return self._has_review_work(connection)

    def _has_review_work(self, connection: sqlite3.Connection) -> bool:
        query = "SELECT 1 FROM samples UNION ALL SELECT 1 FROM verdicts"
        if self.state.get("synthetic"):
            query = "SELECT 1 FROM verdicts WHERE source = 'human'"
        return bool(connection.execute(f"{query} LIMIT 1").fetchall())


def _set(connection: sqlite3.Connection, entries: dict[str, Any]) -> None:
    for name, value in entries.items():
        connection.execute("DELETE FROM state WHERE name = ?", (name,))
        if value is not None:
            connection.execute("INSERT INTO state VALUES (?, ?)", (name, json.dumps(value)))
