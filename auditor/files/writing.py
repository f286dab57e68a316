"""Writing results so that a half-written one is never read."""

import json
import os
import re
import shutil
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import psutil


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a scratch path. The file or folder made there becomes `path` only if the block finishes.

    A link stays a link, and a file keeps its permissions.
    """
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".partial-{os.getpid()}-{path.name}")
    mode = stat.S_IMODE(path.stat().st_mode) if path.is_file() else None
    try:
        if mode is not None:
            scratch.touch(0o600)  # so that a private file's content is never open to others
        yield scratch
        flush(scratch)
        if mode is not None:
            scratch.chmod(mode)
        scratch.replace(path)
    finally:
        remove(scratch)


def flush(path: Path) -> None:
    """Puts a file, or a folder's files, on the disk. Or else a power cut could leave them empty after a rename."""
    for written in filter(Path.is_file, [path, *path.rglob("*")]):
        with written.open("rb+") as file:
            os.fsync(file.fileno())


def remove_abandoned(folder: Path) -> None:
    """Removes the scratch files of writes that were killed."""
    for scratch in folder.glob(".partial-*"):
        if (process := re.match(r"\.partial-(\d{1,9})-", scratch.name)) and not psutil.pid_exists(int(process[1])):
            with suppress(PermissionError):  # another user's, in a folder that is shared
                remove(scratch)


def remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def json_bytes(value: Any) -> bytes:
    return (json.dumps(value, indent=1, ensure_ascii=False, allow_nan=False) + "\n").encode()


def write_json(path: Path, value: Any) -> None:
    with replacing(path) as scratch:
        scratch.write_bytes(json_bytes(value))


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())
