"""Derived results. Each lives in a folder named after its inputs and its code, and is built when it is missing.

A result is built in `KEY.unfinished`, which is renamed to `KEY` at the end. So a result that exists is finished, and
an interrupted build finds its own work again.
"""

from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, Protocol, TypeVar

import pandas as pd
import pyarrow.parquet as pq
from filelock import FileLock

from auditor.errors import AuditorError
from auditor.files.digests import code_digest, digest
from auditor.files.writing import flush, remove
from auditor.progress import is_main_process

Inputs = TypeVar("Inputs")
Value = TypeVar("Value")


class HasFolder(Protocol):
    """The store, which itself is made of artifacts and so cannot be imported here."""

    folder: Path


@dataclass(frozen=True)
class Artifact(Generic[Inputs, Value]):
    """One kind of result. `build` writes it into a folder, and `read` loads it from there."""

    name: str  # of its subfolder in the audit
    code: tuple[str, ...]  # the packages and modules of ours that decide the result
    build: Callable[[Any, Inputs, Path], None]  # gets the store that asked for it
    read: Callable[[Path], Value]

    def key(self, inputs: Inputs) -> str:
        return digest(inputs, code_digest(*self.code))

    def has(self, store: HasFolder, key: str) -> bool:
        return (store.folder / self.name / key).exists()

    def current(self, store: HasFolder, inputs: Inputs) -> Value:
        """The result for these inputs. Any other is removed."""
        key = self.key(inputs)
        value = self.get(store, inputs, key)
        self.keep_only(store, key)
        return value

    def get(self, store: HasFolder, inputs: Inputs, key: str) -> Value:
        """The result under `key`, built if it is missing. The key may be one that an earlier release stored."""
        folder = self.make(store, inputs, key)
        try:
            return self.read(folder)
        except (OSError, ValueError) as error:
            raise AuditorError(
                f"{folder} could not be read, and is left as it is: {error}. Try again. "
                "If it is damaged, remove that folder, and it is computed again."
            ) from error

    def make(self, store: HasFolder, inputs: Inputs, key: str) -> Path:
        """Builds the result under `key` unless it is there, and returns its folder."""
        folder = store.folder / self.name / key
        if folder.exists():
            return folder
        unfinished = folder.with_suffix(".unfinished")
        folder.parent.mkdir(parents=True, exist_ok=True)
        if not is_main_process():  # a launcher's other processes only help to train and predict
            self.build(store, inputs, unfinished)
            return folder
        with self._lock(store):
            if not folder.exists():  # another command may have built it meanwhile
                unfinished.mkdir(exist_ok=True)
                for killed in list(unfinished.glob(".partial-*")):
                    remove(killed)
                self.build(store, inputs, unfinished)
                flush(unfinished)
                unfinished.rename(folder)
        return folder

    def keep_only(self, store: HasFolder, key: str, needed: Collection[Path] = ()) -> None:
        """Removes the other results, except any that holds a path in `needed`."""
        for folder in list((store.folder / self.name).glob("[!.]*")):
            if folder.name != key and not any(path.is_relative_to(folder.resolve()) for path in needed):
                with suppress(OSError), self._lock(store).acquire(blocking=False):  # or else one is being built
                    remove(folder.rename(folder.with_suffix(".removed")))  # half of it must not pass for a result

    def _lock(self, store: HasFolder) -> FileLock:
        return FileLock(store.folder / self.name / ".lock")


def read_whole(path: Path) -> pd.DataFrame:
    """Picking rows from a column in several chunks would copy it each time, so they are joined once."""
    return pq.read_table(path).combine_chunks().to_pandas()
