"""Input files, whether loose, gzipped or inside a zip. Archives are read in place and never unpacked."""

import gzip
import io
import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import IO

from auditor.errors import AuditorError
from auditor.files import limits

AUDIT_DATABASE = "audit.sqlite"


@dataclass(frozen=True)
class Source:
    path: Path
    member: str | None = None

    def __str__(self) -> str:
        return f"{self.path}:{self.member}" if self.member else str(self.path)

    @property
    def name(self) -> str:
        return PurePosixPath(self.member).name if self.member else self.path.name

    @property
    def stem(self) -> str:
        return PurePosixPath(self.name.removesuffix(".gz")).stem

    def read(self) -> bytes:
        """The whole content, decompressed."""
        try:
            data = self._stored_bytes()
            if data.startswith(b"\x1f\x8b"):
                data = self._inflate(gzip.GzipFile(fileobj=io.BytesIO(data)), len(data))
        except FileNotFoundError:
            raise AuditorError(f"{self} does not exist. Check the path.") from None
        except (OSError, EOFError, RuntimeError, zlib.error, zipfile.BadZipFile) as error:
            raise AuditorError(f"{self} cannot be read: {error}.") from None
        return data

    def check_size(self, size: int, compressed: int) -> None:
        if size > limits.FILE_BYTES:
            raise AuditorError(f"{self} is over the limit of {limits.FILE_BYTES >> 30} GB a file. Split it.")
        if size > max(limits.EXPANSION_FLOOR_BYTES, limits.EXPANSION * compressed):
            raise AuditorError(
                f"{self} expands more than {limits.EXPANSION} times, which is over the limit. "
                "If it really is a dataset, unpack it first."
            )

    def _stored_bytes(self) -> bytes:
        if self.member is None:
            size = self.path.stat().st_size
            self.check_size(size, size)
            return self.path.read_bytes()
        with zipfile.ZipFile(self.path) as archive:
            entry = archive.getinfo(self.member)
            self.check_size(entry.file_size, entry.compress_size)
            with archive.open(entry) as stream:
                return self._inflate(stream, entry.compress_size)

    def _inflate(self, stream: IO[bytes] | gzip.GzipFile, compressed: int) -> bytes:
        data = io.BytesIO()
        while chunk := stream.read(2**22):
            data.write(chunk)
            self.check_size(data.tell(), compressed)
        return data.getvalue()


def list_sources(path: Path) -> list[Source]:
    """The file itself, or the files in a folder or zip."""
    if not path.exists():
        raise AuditorError(f"{path} does not exist. Check the path.")
    if path.is_dir():
        sources = _folder_sources(path, depth=3)
    elif members := _archive_members(path):
        sources = [Source(path, member) for member in members]
    else:
        return [Source(path)]
    if len(sources) > limits.FILES:
        raise AuditorError(f"{path} holds over {limits.FILES:,} files, the limit. Name the dataset's own folder.")
    return sources


def _folder_sources(folder: Path, *, depth: int) -> list[Source]:
    sources = []
    for entry in sorted(folder.glob("[!.]*")):
        if entry.is_file():
            sources += [Source(entry, member) for member in _archive_members(entry)] or [Source(entry)]
        elif depth and not (entry / AUDIT_DATABASE).exists():
            sources += _folder_sources(entry, depth=depth - 1)
        if len(sources) > limits.FILES:
            break
    return sources


def _archive_members(path: Path) -> list[str]:
    if not zipfile.is_zipfile(path):
        return []
    with zipfile.ZipFile(path) as archive:
        names = archive.namelist()
    if "xl/workbook.xml" in names:
        return []
    return sorted(name for name in names if not name.endswith("/") and not name.rsplit("/")[-1].startswith("."))
