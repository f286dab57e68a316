"""Input files, whether loose, gzipped or inside a zip. Archives are read in place and never unpacked."""

import gzip
import io
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path, PurePath, PurePosixPath
from typing import IO

from auditor.errors import AuditorError
from auditor.files import limits


@dataclass(frozen=True)
class Source:
    path: Path
    member: str | None = None

    def __str__(self) -> str:
        return f"{self.path}:{self.member}" if self.member else str(self.path)

    @cached_property
    def name(self) -> str:
        return PurePosixPath(self.member).name if self.member else self.path.name

    @property
    def stem(self) -> str:
        return PurePosixPath(self.name.removesuffix(".gz")).stem

    @cached_property
    def suffix(self) -> str:
        return suffix_of(self.name)

    @cached_property
    def location(self) -> PurePath:
        """As if its archive were a folder, which no member leads out of."""
        steps = PurePosixPath((self.member or "").replace("\\", "/")).parts
        return self.path.joinpath(*(step for step in steps if step.strip("./") and ":" not in step))

    def beside(self, name: str) -> "Source":
        if self.member is None:
            return Source(self.path.with_name(name))
        return Source(self.path, self.member.removesuffix(self.name) + name)

    def read(self) -> bytes:
        """The whole content, decompressed."""
        with open_archives() as read:
            return read(self)

    def check_size(self, size: int, compressed: int) -> None:
        if size > limits.FILE_BYTES:
            raise AuditorError(f"{self} is over the limit of {limits.FILE_BYTES >> 30} GB a file. Split it.")
        if size > limits.most_expanded(compressed):
            raise AuditorError(
                f"{self} expands more than {limits.EXPANSION} times, which is over the limit. "
                "If it really is a dataset, unpack it first."
            )


def suffix_of(name: str) -> str:
    """`.csv` for `Pairs.CSV.gz`."""
    return PurePosixPath(name.casefold().removesuffix(".gz")).suffix


@contextmanager
def open_archives() -> Iterator[Callable[[Source], bytes]]:
    """Yields a function that reads a source. Each zip is opened once, however many of its members are read."""
    with ExitStack() as stack:
        archive = cache(lambda path: stack.enter_context(zipfile.ZipFile(path)))

        def read(source: Source) -> bytes:
            try:
                data = _member_bytes(source, archive(source.path), source.member) if source.member else _bytes(source)
                if data.startswith(b"\x1f\x8b"):
                    data = _inflate(source, gzip.GzipFile(fileobj=io.BytesIO(data)), len(data))
            except (FileNotFoundError, KeyError):
                raise AuditorError(f"{source} does not exist. Check the path.") from None
            except (OSError, EOFError, RuntimeError, zlib.error, zipfile.BadZipFile) as error:
                raise AuditorError(f"{source} cannot be read: {error}.") from None
            return data

        yield read


def _bytes(source: Source) -> bytes:
    size = source.path.stat().st_size
    source.check_size(size, size)
    return source.path.read_bytes()


def _member_bytes(source: Source, archive: zipfile.ZipFile, member: str) -> bytes:
    entry = archive.getinfo(member)
    source.check_size(entry.file_size, entry.compress_size)
    with archive.open(entry) as stream:
        return _inflate(source, stream, entry.compress_size)


def _inflate(source: Source, stream: IO[bytes] | gzip.GzipFile, compressed: int) -> bytes:
    data = io.BytesIO()
    while chunk := stream.read(2**22):
        data.write(chunk)
        source.check_size(data.tell(), compressed)
    return data.getvalue()


def sources_in(path: Path) -> Iterator[Source]:
    """The members of a zip, without hidden ones. Any other file, an xlsx workbook included, is its own source."""
    names: list[str] = []
    if zipfile.is_zipfile(path):
        try:
            with zipfile.ZipFile(path) as archive:
                names = archive.namelist()
        except zipfile.BadZipFile as error:
            raise AuditorError(f"{path} cannot be read: {error}.") from None
    members = sorted(name for name in names if not name.endswith("/") and not name.rsplit("/")[-1].startswith("."))
    if members and "xl/workbook.xml" not in names:
        yield from (Source(path, member) for member in members)
    else:
        yield Source(path)


def zipped(files: dict[str, bytes]) -> bytes:
    output = io.BytesIO()
    with zipfile.ZipFile(output, "w") as archive:
        for name, data in files.items():
            archive.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED, compresslevel=1)
    return output.getvalue()
