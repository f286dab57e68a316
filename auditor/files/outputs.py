"""The one door for writing users' files: the format follows the suffix, and inputs and unrecorded work are safe."""

import gzip
from collections.abc import Callable, Collection, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from auditor.errors import CONTROL, AuditorError, some
from auditor.files.conversion import COLUMNAR_SUFFIXES, JSON_SUFFIXES, file_bytes
from auditor.files.digests import checksum
from auditor.files.sources import suffix_of
from auditor.files.writing import read_json, remove_abandoned, replacing, write_json

TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx", ".parquet", ".jsonl", ".json", ".txt", "")
FORMULA = r"^('*\s*[=+\-@]|'*[\t\r])"
CONTENTS = ".auditor-files.json"


def allowed_suffix(path: Path, allowed: Collection[str]) -> str:
    """The ending that chooses the format, before any `.gz`."""
    if (suffix := suffix_of(path.name)) not in allowed:
        raise AuditorError(
            f"{path}: this cannot be written as {suffix}. End the name in {', '.join(filter(None, allowed))}."
        )
    return suffix


def table_bytes(table: pd.DataFrame, path: Path) -> bytes:
    """A table for people to open. Whatever a cell holds stays text, and spans still mark their words in `text`."""
    suffix = allowed_suffix(path, TABLE_SUFFIXES)
    return file_bytes(table if suffix in JSON_SUFFIXES + COLUMNAR_SUFFIXES else _guarded(table), suffix)


def _guarded(table: pd.DataFrame) -> pd.DataFrame:
    """With an apostrophe before each cell that looks like a formula, and the spans in `text` moved to match."""
    guarded = table.copy()
    for name in table.columns:
        if not pd.api.types.is_numeric_dtype(table[name]):
            guarded[name] = _as_text(table[name])
    if "text" in table:
        shift = guarded["text"].str.len() - table["text"].str.len()
        for name in table.filter(regex="^(head|tail)_(start|end)$"):
            guarded[name] = table[name] + shift
    guarded.columns = _as_text(table.columns)
    return guarded


def as_written(path: Path, content: bytes) -> bytes:
    return gzip.compress(content, 6, mtime=0) if path.suffix.casefold() == ".gz" else content


def _as_text(cells: pd.Series | pd.Index) -> pd.Series | pd.Index:
    return cells.astype("str").str.replace(CONTROL, " ", regex=True).str.replace(FORMULA, r"'\1", regex=True)


def _inode(path: Path) -> tuple[int, int]:
    """The same for every name of one file."""
    status = path.stat()
    return status.st_dev, status.st_ino


@dataclass(frozen=True)
class Outputs:
    inputs: Collection[Path] = ()  # files, and folders with all that they hold
    moved_inputs: Collection[str] = field(default_factory=set)  # checksums of inputs that are not where they were
    has_unrecorded_work: Callable[[Path], bool] = lambda path: False
    reserved_names: Collection[str] = ()  # in any folder

    def check(self, *paths: Path) -> None:
        """Raises if any of the `paths` may not be written. Call it before long work; every write calls it again."""
        # Each input is looked up once, since a dataset and its release may both have thousands of files.
        places = {each.resolve() for each in self.inputs}
        inodes = {_inode(each) for each in places if each.exists()}
        for path in paths:
            if path.is_dir():
                raise AuditorError(f"{path} is a folder. Give the name of a file.")
            exists, place = path.is_file(), path.resolve()
            if (
                path.name in self.reserved_names
                or not places.isdisjoint([place, *place.parents])
                or (exists and _inode(path) in inodes)
                or (exists and self.moved_inputs and checksum(path) in self.moved_inputs)
            ):
                raise AuditorError(
                    f"{path} is an input or the audit's own, and is never overwritten. Choose another name."
                )
            if exists and self.has_unrecorded_work(path):
                raise AuditorError(
                    f"{path} has verdicts, notes or wording that are not recorded, so it is left as it is. "
                    f"Record them with `auditor verdicts {path}` (wording: `--relations`), or choose another name."
                )

    def check_table(self, path: Path | None) -> None:
        if path is not None:
            allowed_suffix(path, TABLE_SUFFIXES)
            self.check(path)

    def write_table(self, path: Path | None, table: pd.DataFrame) -> None:
        if path is not None:
            self.write({path: table_bytes(table, path)})

    def write(self, files: Mapping[Path, bytes], *, describing: Path | None = None) -> None:
        """Writes the files together. A name that ends in `.gz` is compressed.

        If the write is killed, no old file is left beside a new one. The file `describing` the others, such as a
        card, is put in place last, so if it exists they all do.
        """
        self.check(*files)
        for folder in {path.resolve().parent for path in files}:
            remove_abandoned(folder)
        replaced = []
        in_order = sorted(files, key=lambda path: path == describing)
        with ExitStack() as staged:
            for path in reversed(in_order):  # the last to enter is the first to take its place
                if path.exists() and not path.is_file():  # a pipe
                    scratch = path
                else:
                    scratch = staged.enter_context(replacing(path))
                    replaced.append(path)
                scratch.write_bytes(as_written(path, files[path]))
            for path in replaced[:-1]:
                path.resolve().unlink(missing_ok=True)

    def write_set(self, folder: Path, files: Mapping[str, bytes]) -> None:
        """Writes files under names of ours. They replace the set that we last wrote in `folder`, and nothing else."""
        if folder.is_file():
            raise AuditorError(f"{folder} is a file. Give the name of a folder.")
        listed = read_json(folder / CONTENTS) if (folder / CONTENTS).is_file() else {}
        ours = {path.name for path in folder.glob("*") if path.name in listed and checksum(path) == listed[path.name]}
        if others := [name for name in files if name not in ours and (folder / name).exists()]:
            raise AuditorError(
                f"{folder} has files that are not as auditor left them, and would be overwritten: {some(others)}. "
                "Remove them, or choose another folder."
            )
        stale = [folder / name for name in ours - files.keys()]
        self.check(*stale)
        self.write({folder / name: content for name, content in files.items()})
        for path in stale:
            path.unlink()
        write_json(folder / CONTENTS, {name: checksum(folder / name) for name in files})
