"""Derived results. Each lives in a folder named after its inputs and its code, and is rebuilt when it must be."""

import json
from collections.abc import Callable, Collection
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Generic, TypeVar

from filelock import FileLock

from auditor.files.digests import code_digest, digest
from auditor.files.writing import read_json, remove, write_json
from auditor.progress import is_main_process

if TYPE_CHECKING:
    from auditor.store.folder import Store

SEAL = "sizes.json"  # written last, so it marks a finished artifact
Inputs = TypeVar("Inputs")
Value = TypeVar("Value")


@dataclass(frozen=True)
class Artifact(Generic[Inputs, Value]):
    """`build` writes into the folder, where it may find its own unfinished work. `read` gives the result."""

    name: str
    code: tuple[str, ...]  # the packages and modules of ours that decide the result
    build: Callable[["Store", Inputs, Path], None]
    read: Callable[[Path], Value]

    def key(self, inputs: Inputs) -> str:
        return digest(inputs, code_digest(*self.code))

    def folder(self, store: "Store", key: str) -> Path:
        return store.folder / self.name / key

    def current(self, store: "Store", inputs: Inputs) -> Value:
        """The result for these inputs. Any other is removed."""
        key = self.key(inputs)
        value = self.get(store, inputs, key)
        self.keep_only(store, key)
        return value

    def get(self, store: "Store", inputs: Inputs, key: str) -> Value:
        """The result under `key`, which a record may have kept from when other code made it."""
        folder = self.ensure(store, inputs, key)
        try:
            return self.read(folder)
        except (OSError, ValueError):
            remove(folder)
            return self.read(self.ensure(store, inputs, key))

    def ensure(self, store: "Store", inputs: Inputs, key: str) -> Path:
        folder = self.folder(store, key)
        if is_whole(folder):
            return folder
        folder.mkdir(parents=True, exist_ok=True)
        with self._lock(store) if is_main_process() else nullcontext():
            if not is_whole(folder):
                if is_main_process():
                    _remove_damage(folder)
                self.build(store, inputs, folder)
                if is_main_process():
                    seal(folder)
        return folder

    def keep_only(self, store: "Store", key: str, needed: Collection[Path] = ()) -> None:
        """Removes the other results, except any that holds a path in `needed`."""
        for folder in list((store.folder / self.name).glob("[!.]*")):
            if folder.name != key and not any(path.is_relative_to(folder.resolve()) for path in needed):
                with suppress(OSError), self._lock(store).acquire(blocking=False):  # or else one is being built
                    remove(folder)

    def _lock(self, store: "Store") -> FileLock:
        return FileLock(store.folder / self.name / ".lock")


def seal(folder: Path) -> None:
    files = (path for path in folder.rglob("*") if path.is_file())
    write_json(folder / SEAL, {path.relative_to(folder).as_posix(): path.stat().st_size for path in files})


def is_whole(folder: Path) -> bool:
    return _damaged(folder) == []


def _damaged(folder: Path) -> list[str] | None:
    """The files that are missing or have another size than when they were written. None without a seal."""
    try:
        sizes = read_json(folder / SEAL)
    except (OSError, json.JSONDecodeError, UnicodeDecodeError):
        return None
    return [
        name for name, size in sizes.items() if not (path := folder / name).is_file() or path.stat().st_size != size
    ]


def _remove_damage(folder: Path) -> None:
    """What is sound stays, since a model can take hours."""
    damaged = [folder / Path(name).parts[0] for name in _damaged(folder) or ()]
    for path in [folder / SEAL, *damaged, *folder.rglob(".partial-*")]:
        if path.resolve().parent.is_relative_to(folder.resolve()):  # a seal may come from someone else's audit
            remove(path)
