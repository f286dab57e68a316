"""Derived results. Each lives in a folder named after its inputs and its code, and is rebuilt when it must be.

A result can cost hours, so a file is removed only when it is shown to differ from what was written.
"""

import json
from collections.abc import Callable, Collection
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, Protocol, TypeVar

import pandas as pd
import pyarrow.parquet as pq
from filelock import FileLock

from auditor.errors import AuditorError
from auditor.files.digests import checksum, code_digest, digest
from auditor.files.writing import read_json, remove, write_json
from auditor.progress import is_main_process

SIZES = "sizes.json"  # written last, so it marks a finished artifact
CHECKSUMS = "checksums.json"  # compared only after a failure to read, since that takes long


class HasFolder(Protocol):
    folder: Path


Owner = TypeVar("Owner", bound=HasFolder)
Inputs = TypeVar("Inputs")
Value = TypeVar("Value")


@dataclass(frozen=True)
class Artifact(Generic[Owner, Inputs, Value]):
    """`build` writes into the folder, where it may find its own unfinished work. `read` gives the result."""

    name: str
    code: tuple[str, ...]  # the packages and modules of ours that decide the result
    build: Callable[[Owner, Inputs, Path], None]
    read: Callable[[Path], Value]

    def key(self, inputs: Inputs) -> str:
        return digest(inputs, code_digest(*self.code))

    def has(self, store: Owner, inputs: Inputs) -> bool:
        return is_whole(self._folder(store, self.key(inputs)))

    def make(self, store: Owner, inputs: Inputs) -> str:
        """Builds the result unless it is there, and returns its key."""
        key = self.key(inputs)
        self._ensure(store, inputs, self._folder(store, key))
        return key

    def current(self, store: Owner, inputs: Inputs) -> Value:
        """The result for these inputs. Any other is removed."""
        key = self.key(inputs)
        value = self.get(store, inputs, key)
        self.keep_only(store, key)
        return value

    def get(self, store: Owner, inputs: Inputs, key: str) -> Value:
        """The result under `key`, which a record may have kept from when other code made it."""
        folder = self._folder(store, key)
        self._ensure(store, inputs, folder)
        try:
            return self.read(folder)
        except (OSError, ValueError) as error:
            if not (altered := _altered(folder)):
                raise AuditorError(
                    f"{folder} could not be read, and is left as it is: {error}. Try again. "
                    "If it is damaged, remove that folder, and it is computed again."
                ) from error
        _remove_inside(folder, altered)
        self._ensure(store, inputs, folder)
        return self.read(folder)

    def keep_only(self, store: Owner, key: str, needed: Collection[Path] = ()) -> None:
        """Removes the other results, except any that holds a path in `needed`."""
        for folder in list((store.folder / self.name).glob("[!.]*")):
            if folder.name != key and not any(path.is_relative_to(folder.resolve()) for path in needed):
                with suppress(OSError), self._lock(store).acquire(blocking=False):  # or else one is being built
                    remove(folder)

    def _ensure(self, store: Owner, inputs: Inputs, folder: Path) -> None:
        if is_whole(folder):
            return
        folder.mkdir(parents=True, exist_ok=True)
        with self._lock(store) if is_main_process() else nullcontext():
            if is_whole(folder):
                return
            if is_main_process():
                unfinished = [path.relative_to(folder) for path in folder.rglob(".partial-*")]
                damaged = [Path(name).parts[0] for name in _resized(folder)]  # a model goes as a whole
                _remove_inside(folder, [SIZES, CHECKSUMS, *damaged, *unfinished])
            self.build(store, inputs, folder)
            if is_main_process():
                seal(folder)

    def _folder(self, store: Owner, key: str) -> Path:
        return store.folder / self.name / key

    def _lock(self, store: Owner) -> FileLock:
        return FileLock(store.folder / self.name / ".lock")


def seal(folder: Path) -> None:
    files = {path.relative_to(folder).as_posix(): path for path in folder.rglob("*") if path.is_file()}
    files = {name: path for name, path in files.items() if name not in (SIZES, CHECKSUMS)}
    write_json(folder / CHECKSUMS, {name: checksum(path) for name, path in files.items()})
    write_json(folder / SIZES, {name: path.stat().st_size for name, path in files.items()})


def is_whole(folder: Path) -> bool:
    return _listed(folder / SIZES) is not None and not _resized(folder)


def _resized(folder: Path) -> list[str]:
    """The files that are missing, or have another size than when they were written."""
    return [name for name, size in (_listed(folder / SIZES) or {}).items() if _size(folder / name) != size]


def _altered(folder: Path) -> list[str]:
    """The files whose content is not what was written."""
    written = _listed(folder / CHECKSUMS) or {}
    return [name for name in written if _is_inside(folder / name, folder) and checksum(folder / name) != written[name]]


def _listed(path: Path) -> dict[str, Any] | None:
    """None if the list is missing or cut short. Any other error may pass, and so is raised."""
    try:
        return read_json(path)
    except (FileNotFoundError, json.JSONDecodeError, UnicodeDecodeError):
        return None


def _size(path: Path) -> int | None:
    try:
        return path.stat().st_size
    except FileNotFoundError:
        return None


def _remove_inside(folder: Path, names: Collection[str | Path]) -> None:
    for name in names:
        if _is_inside(folder / name, folder):
            remove(folder / name)


def _is_inside(path: Path, folder: Path) -> bool:
    """A list of files may come from someone else's audit."""
    return path.resolve().parent.is_relative_to(folder.resolve())


def read_whole(path: Path) -> pd.DataFrame:
    """Picking rows from a column in several chunks would copy it each time, so they are joined once."""
    return pq.read_table(path).combine_chunks().to_pandas()
