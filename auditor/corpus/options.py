"""Where a dataset is, and how to read it. The command line builds its help from this, so pandas is imported late."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated, Any

import msgspec

from auditor.errors import AuditorError
from auditor.progress import SILENT, Progress

if TYPE_CHECKING:
    from auditor.corpus.datasets import Dataset
    from auditor.corpus.examples import Split
    from auditor.corpus.formats.base import Reading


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
    format: Annotated[str | None, Help("NAME", "The format's name. Default: recognised.")] = None
    split: Annotated[str | None, Help("NAME", "The split to use: test, validation, train, or a file's name.")] = None
    negative: Annotated[str | None, Help("LABEL", "The label that means no relation. Default: recognised.")] = None
    columns: Annotated[
        dict[str, str], Help("OURS=THEIRS", "A table's name for a column, as in text=sentence. May repeat.", "--column")
    ] = {}
    offsets: Annotated[
        str | None,
        Help(
            "NAME",
            "How spans count, where no names show it: characters, characters-inclusive, tokens, "
            "tokens-inclusive, utf16, bytes and others.",
        ),
    ] = None
    encoding: Annotated[str | None, Help("NAME", "A text file's encoding, such as cp1251.")] = None
    all_pairs: Annotated[bool, Help("", "Also audit the pairs of listed entities that have no relation.")] = False


class DataOptions(FileOptions, frozen=True):
    """How to read a dataset. An audit stores these."""

    patches: Annotated[tuple[str, ...], Help("FILE", "Read the data through a patch. May repeat.", "--patch")] = ()

    @property
    def patch_files(self) -> list[Path]:
        return [Path(patch) for patch in self.patches]

    @property
    def reading(self) -> "Reading":
        from auditor.corpus.formats.base import Reading
        from auditor.corpus.formats.columns import USUAL_NAMES
        from auditor.corpus.formats.spans import COUNTINGS
        from auditor.files.records import column_name

        columns = tuple((column_name(ours), str(theirs)) for ours, theirs in self.columns.items())
        if unknown := [ours for ours, _ in columns if ours not in USUAL_NAMES]:
            raise AuditorError(
                f"--column takes OURS=THEIRS, and {unknown[0]} is not one of our columns: {', '.join(USUAL_NAMES)}."
            )
        if self.offsets and self.offsets not in COUNTINGS:
            raise AuditorError(f"--offsets cannot be {self.offsets!r}. It takes {', '.join(COUNTINGS)}.")
        try:
            "a".encode(self.encoding or "utf-8")
        except LookupError:
            raise AuditorError(f"There is no encoding {self.encoding!r}. An example: windows-1251.") from None
        return Reading(columns, self.encoding, self.all_pairs, self.offsets)


@contextmanager
def opened(named: Any, options: DataOptions, progress: Progress = SILENT) -> Iterator["Dataset"]:
    """`named` is a path, a known name, or a dataset in memory."""
    from auditor.corpus import in_memory
    from auditor.corpus.datasets import find_dataset

    reading = options.reading
    with TemporaryDirectory() as scratch:
        yield find_dataset(
            named if isinstance(named, str | Path) else in_memory.saved(named, Path(scratch), reading.columns),
            data=Path(options.data) if options.data else None,
            format=options.format,
            negative=options.negative,
            patches=options.patch_files,
            reading=reading,
            progress=progress,
        )


def read_splits(named: Any, options: DataOptions, progress: Progress = SILENT) -> tuple[list["Split"], str]:
    """Every split, or the chosen one, and the negative label."""
    from auditor.corpus.labels import labels_of, spelled_alike
    from auditor.corpus.parts import SPLIT_WORDS

    with opened(named, options, progress) as dataset:
        names = [*dataset.layout.splits]
        if options.split or not names:
            names = [dataset.audited_split(options.split)]
        # The split that would be audited settles the labels' spelling, as it does in an audit.
        by_rank = sorted(names, key=[*SPLIT_WORDS, *names].index)
        read = dict(zip(by_rank, spelled_alike([dataset.read(name, progress) for name in by_rank]), strict=True))
    dataset.refuse_unused(options.patch_files)
    splits = [read[name] for name in names]
    return splits, dataset.negative(labels_of(splits), progress)
