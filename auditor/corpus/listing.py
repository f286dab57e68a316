"""Listing the files under a path that the user named."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from auditor.errors import AuditorError
from auditor.files import limits
from auditor.files.sources import Source, sources_in

AUDIT_DATABASE = "audit.sqlite"  # a folder that has it is an audit, whose copies of the data are passed over
ANNOTATIONS = ".ann"  # brat keeps two files a document


def list_sources(path: Path) -> list[Source]:
    """The file itself, or the files in a folder or zip."""
    if not path.exists():
        raise AuditorError(f"{path} does not exist. Check the path.")
    found = _folder_sources(path, depth=3) if path.is_dir() else sources_in(path)
    sources = list(islice(found, limits.FILES + 2 * limits.DOCUMENT_FILES + 1))
    documents = min(limits.DOCUMENT_FILES, sum(source.suffix == ANNOTATIONS for source in sources))
    if len(sources) - 2 * documents > limits.FILES:
        raise AuditorError(
            f"{path} is over the limit of {limits.FILES:,} files, or {limits.DOCUMENT_FILES:,} brat documents. "
            "Name the dataset's own folder."
        )
    return sources


def _folder_sources(folder: Path, *, depth: int) -> Iterator[Source]:
    for entry in sorted(folder.glob("[!.]*")):
        if entry.is_file():
            yield from sources_in(entry) if entry.suffix.casefold() == ".zip" else [Source(entry)]
        elif depth and not (entry / AUDIT_DATABASE).exists():
            yield from _folder_sources(entry, depth=depth - 1)
