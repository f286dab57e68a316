"""Where a dataset is, and how to read it. The command line builds its help from this, so it needs no pandas."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import msgspec


@dataclass(frozen=True)
class Help:
    """Makes a field an option of the commands and a keyword of the API."""

    metavar: str
    text: str
    flag: str = ""  # where it is not the field's name
    least: int | None = None
    most: int | None = None


class FileOptions(msgspec.Struct, frozen=True):
    """How to read a dataset's files."""

    data: Annotated[str | None, Help("PATH", "Where a named dataset's files are.")] = None
    format: Annotated[str | None, Help("NAME", "Such as table or tacred. Default: recognised.")] = None
    split: Annotated[str | None, Help("NAME", "test, validation, train, or a file's name.")] = None
    negative: Annotated[str | None, Help("LABEL", "The label that means no relation. Default: recognised.")] = None
    columns: Annotated[
        dict[str, str], Help("OURS=THEIRS", "A file's own column or key, as in text=sentence. May repeat.", "--column")
    ] = {}
    offsets: Annotated[
        str | None, Help("NAME", "How the entities' positions count, such as characters or tokens-inclusive.")
    ] = None
    encoding: Annotated[str | None, Help("NAME", "A text file's encoding, such as cp1251.")] = None
    all_pairs: Annotated[bool, Help("", "Also audit the pairs of listed entities that have no relation.")] = False


class DataOptions(FileOptions, frozen=True):
    """How to read a dataset. An audit stores these."""

    patches: Annotated[tuple[str, ...], Help("FILE", "Read the data through a patch. May repeat.", "--patch")] = ()

    @property
    def patch_files(self) -> list[Path]:
        return [Path(patch) for patch in self.patches]
