"""An audit folder: its database, and the artifacts that are derived from it."""

import sqlite3
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from filelock import FileLock, Timeout

from auditor.corpus.correcting import Snapshot
from auditor.corpus.datasets import opened
from auditor.corpus.examples import pair_columns
from auditor.corpus.listing import AUDIT_DATABASE
from auditor.corpus.snapshots import Description, take_snapshot
from auditor.corpus.symmetry import Mirrors, mirrors
from auditor.errors import AuditorError
from auditor.progress import SILENT, Progress, is_main_process
from auditor.relations import Relations
from auditor.store.artifacts import Artifact, read_whole
from auditor.store.contents import BARE_LABELS, TYPES, Audited, Origin, OwnRelations, Synthetic
from auditor.store.database import Database
from auditor.store.state import State

T = TypeVar("T")


@dataclass(frozen=True)
class Data:
    folder: Path
    examples: pd.DataFrame  # with the types that the data gives

    def part(self, name: str) -> pd.DataFrame:
        """`training`, `skipped`, `documents` or `mentions`."""
        return pd.read_parquet(self.folder / f"{name}.parquet")


class Store:
    """An open audit folder. It keeps what it has read, so open a new one to see other commands' results."""

    def __init__(self, folder: Path, progress: Progress = SILENT, device: str | None = None) -> None:
        self.folder, self.progress, self.device = folder, progress, device
        self.database = Database(folder / AUDIT_DATABASE)
        self.state = State(self.database)
        self._kept: dict[str, tuple[object, Any]] = {}
        self._is_changing = False

    def reopened(self) -> "Store":
        """Sees other commands' results, and keeps what is still current."""
        other = Store(self.folder, self.progress, self.device)
        other._kept = dict(self._kept)
        return other

    def kept(self, name: str, entries: Collection[str], compute: Callable[[], T]) -> T:
        """The result of `compute`, kept under `name` until the dataset or one of the named `entries` changes."""
        identity = self.state.identities(Audited.entry, *entries)
        if name not in self._kept or self._kept[name][0] != identity:
            self._kept[name] = identity, compute()
        return self._kept[name][1]

    @contextmanager
    def changing(self) -> Iterator[None]:
        """Held by the one command that changes the dataset, types or predictions.

        If the block fails or is interrupted, it changes nothing. Its artifacts stay, so a long run resumes.
        """
        if self._is_changing:
            with self.state.together():
                yield
            return
        with self.alone(".lock") if is_main_process() else nullcontext(), self.state.together():
            self.state.forget()
            self._is_changing = True
            try:
                yield
            finally:
                self._is_changing = False
            if not is_main_process():
                self.state.abandon()

    @contextmanager
    def alone(self, lock: str) -> Iterator[None]:
        """Refuses while another command holds the same lock."""
        self.folder.mkdir(parents=True, exist_ok=True)
        try:
            held = FileLock(self.folder / lock).acquire(timeout=1)
        except Timeout:
            raise AuditorError(
                f"Another command is working on {self.folder}. Wait for it, or use another --audit."
            ) from None
        with held:
            yield

    @contextmanager
    def adding(self) -> Iterator[sqlite3.Connection]:
        """A transaction for samples or verdicts, refused if the dataset is no longer the one that was read."""
        fingerprint = self.dataset.fingerprint
        with self.database.transaction() as connection:
            stored = connection.execute("SELECT value FROM state WHERE name = ?", (Audited.entry,)).fetchone()[0]
            if msgspec.json.decode(stored, type=Audited).description.fingerprint != fingerprint:
                raise AuditorError(f"Another command has put a different dataset into {self.folder}. Start again.")
            yield connection

    @property
    def has_dataset(self) -> bool:
        return self.state.get(Audited) is not None

    @property
    def is_demo(self) -> bool:
        return self.state.get(Synthetic) is not None

    def existing(self) -> "Store":
        if not self.has_dataset:
            raise AuditorError(
                f"There is no audit in {self.folder}. Start one with `auditor disagreements DATASET`, "
                "or pass --audit DIR."
            )
        return self

    @property
    def audited(self) -> Audited:
        audited = self.existing().state.get(Audited)
        assert audited is not None
        return audited

    @property
    def dataset(self) -> Description:
        return self.audited.description

    @property
    def negative(self) -> str:
        return self.dataset.negative

    @property
    def data(self) -> Data:
        return self.kept("data", (), lambda: DATA.get(self, self.audited.origin, self.audited.key))

    @property
    def snapshot(self) -> Snapshot:
        return Snapshot(self.data.folder, self.dataset, tuple(self.mirrors))

    @property
    def mirrors(self) -> Mirrors:
        """For each symmetric relation, the examples that need not have it, because their reverse pair stands for both.

        There are none unless auditor made the pairs from a file's entities. A row in a file needs its own label.
        """
        if not (self.dataset.has_documents or self.audited.origin.options.all_pairs):
            return {}

        def find() -> Mirrors:
            own = self.state.or_default(OwnRelations).details
            return mirrors(self.data.examples, Relations(self.negative, own))

        return self.kept("mirrors", [OwnRelations.entry], find)

    @property
    def examples(self) -> pd.DataFrame:
        """The audited examples, with resolved types filled in."""
        return self.kept("examples", [TYPES], lambda: self.with_types(self.data.examples))

    @property
    def documents(self) -> pd.DataFrame:
        """`document`, `text` and `sentence_starts`, if the dataset `has_documents`."""
        return self.kept("documents", (), lambda: self.data.part("documents"))

    @property
    def mentions(self) -> pd.DataFrame:
        """`document`, `entity`, `start`, `end` and `type`, with offsets into the document's text."""
        return self.kept("mentions", (), lambda: self.data.part("mentions"))

    def training_examples(self) -> pd.DataFrame | None:
        return self.with_types(self.data.part("training")) if self.dataset.training else None

    def with_types(self, examples: pd.DataFrame) -> pd.DataFrame:
        types = self.state.table(TYPES)
        if types is None or types.empty:
            return examples
        entities, names = pa.array(types["entity"]), pa.array(types["type_label"])

        def filled(role: str) -> pd.Series:
            # In Arrow, since pandas would make a Python string of every id.
            resolved = names.take(pc.index_in(pa.array(examples[f"{role}_id"]), entities)).fill_null("")
            own = examples[f"{role}_type"]
            return own.where(own != "", pd.Series(resolved, index=examples.index, dtype="str"))

        return examples.assign(head_type=filled("head"), tail_type=filled("tail"))

    @property
    def twins(self) -> np.ndarray:
        """A number per example, shared by exact duplicates: those with the same pair and label."""
        columns = [*pair_columns(self.data.examples), "label"] if self.dataset.has_text else ["id"]
        return self.kept("twins", (), lambda: self.data.examples.groupby(columns, sort=False).ngroup().to_numpy())

    def rows_of(self, ids: Collection[str]) -> np.ndarray:
        """Each id's position among the examples, or -1."""
        # An index of just these ids is far quicker to build than one of a whole corpus.
        given = ids if isinstance(ids, pd.Series) else list(ids)
        codes, distinct = pd.factorize(pd.Series(given, dtype="str"), use_na_sentinel=False)
        own = pa.array(self.data.examples["id"])
        places = pc.index_in(own, pa.array(distinct, own.type)).fill_null(-1).to_numpy()
        rows, found = np.full(len(distinct), -1), np.flatnonzero(places >= 0)
        rows[places[found]] = found
        return rows[codes]


def _read_again(store: Store, origin: Origin, folder: Path) -> None:
    if (labels := store.state.table(BARE_LABELS)) is not None:
        return labels.to_parquet(folder / "examples.parquet")
    lost = (
        f"The copy of {store.dataset.name} in {store.folder} is missing, and {{}}. The verdicts are safe. "
        "Give the original again, with `auditor disagreements DATASET` or `Audit.load`."
    )
    if origin.named is None or not all(Path(path).exists() for path in origin.paths):
        raise AuditorError(lost.format("its files are not where they were"))
    with opened(origin.named, origin.options, store.progress) as dataset:
        as_before = dataset if store.dataset.has_documents else dataset.by_sentence()
        as_before.wanted_negative = store.negative
        if take_snapshot(as_before, origin.options, folder, store.progress).fingerprint != store.dataset.fingerprint:
            raise AuditorError(lost.format("its files now hold other examples"))


DATA = Artifact(
    "data", ("files", "corpus"), _read_again, lambda folder: Data(folder, read_whole(folder / "examples.parquet"))
)
