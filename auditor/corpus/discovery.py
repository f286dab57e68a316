"""Which of the files under a path are a dataset, which format it is in, and which split each file is.

1. `parts.candidate_parts` groups the files that belong together, such as shards, by their names alone.
2. Each is opened as its first bytes say (`files/containers.py`): Parquet or Arrow, xlsx, JSON, or delimited text. That
   gives its *records*: a row, a JSON object or a document each, as a dictionary.
3. `recognise` shows the first records to each of `FORMATS` in turn. The first that knows one is the file's format.
4. Files with no labels or in no format are passed over, unless they are named like a split and broken.
5. A file's name, its folder or its column `split` says which split it is.

`splits.py` then turns a split's records into examples.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, combinations, filterfalse, islice
from pathlib import Path, PurePath

from auditor.corpus.dataset_files import DatasetFile, holds, open_files, section_of
from auditor.corpus.formats import FORMATS
from auditor.corpus.formats.base import Format, ReadingRules
from auditor.corpus.parts import WHOLE, Part, candidate_parts, name_pattern, splits_named, standard_split
from auditor.corpus.unrecognised import NoDataset, is_unannotated, refuse_missing_columns, what_was_found
from auditor.errors import AuditorError, some
from auditor.files.sources import Source
from auditor.progress import Progress

PROBED_RECORDS = 500  # the first of a file, of which one has to show its format
MOST_SECTIONS = 20  # a column `split` with more values than this means something else


@dataclass(frozen=True)
class Layout:
    """`splits` are read unless one is chosen. `others` are read only if they are."""

    format: Format
    splits: dict[str, Part]
    others: dict[str, Part] = field(default_factory=dict)
    rivals: dict[str, list[str]] = field(default_factory=dict)  # of `others`, those that claim to be one split
    by_annotator: bool = False  # `others` are different people's annotations of one set of texts


@dataclass(frozen=True)
class Surveyed:
    part: Part
    format: Format
    labelled: bool
    kinds: list[str]  # the standard splits that its name has a word for


def discover(path: Path, listed: list[Source], wanted: str | None, reading: ReadingRules, progress: Progress) -> Layout:
    """The format and the splits of the files that are `listed` under `path`. `wanted` is the user's --format."""
    formats = []
    for format in [FORMATS[wanted]] if wanted else FORMATS.values():
        formats.append(format)
        if format.by_sentence and format.by_sentence.name == format.name:  # its records may be single sentences
            formats.append(format.by_sentence)
    formats.sort(key=lambda format: not (reading.columns and format.is_table))
    found: list[Surveyed] = []
    failures: dict[Source, AuditorError] = {}
    for part in candidate_parts(listed, path):
        try:
            found += _survey(part, path, formats, reading)
        except AuditorError as error:
            failures[part.sources[0]] = error
    if not found:
        raise _likeliest_failure(path, failures)
    found = _in_one_format(path, found, progress)
    # Other files may lie beside a dataset, but a broken split must not go unnoticed.
    patterns = {name_pattern(each.part.sources[0]) for each in found if splits_named(each.part.stem)}
    if broken := [error for source, error in failures.items() if name_pattern(source) in patterns]:
        raise broken[0]
    if _are_annotators(found, reading):
        parts = {name: each.part for name, each in zip(_names(found, path), found, strict=True)}
        return Layout(found[0].format, {}, parts, by_annotator=True)
    return _layout(found, path, progress)


def _are_annotators(found: list[Surveyed], reading: ReadingRules) -> bool:
    """Whether the files are doccano's export, which has a file for each user.

    A user may be called `test`, so files count as annotators' too if they share most of their documents.
    """
    if len(found) < 2 or found[0].format.name != "doccano" or any(each.part.section for each in found):
        return False
    documents = [_first_documents(each, reading) for each in found]
    if all(documents) and all(each.part.sources[0].member and not each.kinds for each in found):
        return True
    return all(2 * len(one & other) > min(len(one), len(other)) for one, other in combinations(documents, 2))


def _first_documents(found: Surveyed, reading: ReadingRules) -> set[tuple[str, str]]:
    records = islice(next(open_files(found.part, [found.format], reading)).records(), PROBED_RECORDS)
    return {
        (str(each.get("id")), str(each["text"])) for _, each in records if isinstance(each, dict) and "text" in each
    }


def _survey(part: Part, root: Path, formats: Sequence[Format], reading: ReadingRules) -> list[Surveyed]:
    """The part's format, and whether it has labels. There is one entry for each split that its records name."""
    files = open_files(part, formats, reading)
    first = next(files)
    format = recognise(first, formats, reading)
    following = (record for file in chain([first], files) for _, record in file.records() if isinstance(record, dict))
    leading = next(following)
    if not format.lists_triples:  # whose keys may be those of its triples
        refuse_missing_columns(first.source, list(leading), reading)
    records = chain([leading], following)
    if not section_of(leading, reading):
        labelled = any(holds(format.labelled, record, reading) for record in records)
        return [Surveyed(part, format, labelled, _kinds(part, root))]
    sections: dict[str, bool] = defaultdict(bool)
    for record in records:
        section = section_of(record, reading)
        sections[section] = sections[section] or holds(format.labelled, record, reading)
    if len(sections) > MOST_SECTIONS or not any(map(splits_named, sections)) or len(sections) == 1:
        kinds = _kinds(part, root) or (splits_named(*sections) if len(sections) == 1 else [])
        return [Surveyed(part, format, any(sections.values()), kinds)]
    return [Surveyed(replace(part, section=name), format, has, splits_named(name)) for name, has in sections.items()]


def recognise(file: DatasetFile, formats: Sequence[Format], reading: ReadingRules) -> Format:
    """The first of the `formats` that knows one of the file's first records."""
    records = (record for _, record in file.records())
    # An export may start with any number of texts that nobody has annotated.
    for record in chain(islice(records, PROBED_RECORDS), islice(filterfalse(is_unannotated, records), 1)):
        for format in formats:
            if holds(format.recognises, record, reading):
                return format
    raise NoDataset(what_was_found(file, formats, reading))


def _kinds(part: Part, root: Path) -> list[str]:
    """The standard splits that the file's name has a word for, or else the one that its folder is called."""
    folder = standard_split(part.folder.name) if part.folder != root.parent else None
    return splits_named(part.stem) or ([folder] if folder else [])


def _in_one_format(path: Path, found: list[Surveyed], progress: Progress) -> list[Surveyed]:
    """The dataset's own files: those with labels, in the format of the files that are named as splits."""
    labelled = [each for each in found if each.labelled] or found
    names = sorted({each.format.name for each in [each for each in labelled if each.kinds] or labelled})
    if len(names) > 1:
        raise AuditorError(
            f"{path} holds several formats ({', '.join(names)}). Choose one with --format, or name a file."
        )
    unlabelled = (each for each in found if each.kinds and each.format.name == names[0] and not each.labelled)
    if labelled is not found and (hidden := [_own_name(each.part) for each in unlabelled]):
        progress.notice(f"Passed over, for having no labels: {some(hidden)}.")
    return [each for each in labelled if each.format.name == names[0]]


def _own_name(part: Part) -> str:
    return part.stem if part.section is None else part.section or "unassigned"


def _names(found: list[Surveyed], root: Path) -> list[str]:
    """The name by which `--split` chooses each part. Where two share a name, it is their path."""
    own = [_own_name(each.part) for each in found]
    paths = (each.part.sources[0].location.relative_to(root).as_posix() for each in found)
    return [
        name if own.count(name) == 1 else ":".join(filter(None, [path, each.part.section]))
        for each, name, path in zip(found, own, paths, strict=True)
    ]


def _layout(found: list[Surveyed], root: Path, progress: Progress) -> Layout:
    layout = Layout(found[0].format, {})
    by_kind: dict[str, list[tuple[str, Part]]] = defaultdict(list)
    for each, name in zip(found, _names(found, root), strict=True):
        if len(each.kinds) == 1:
            by_kind[each.kinds[0]].append((name, each.part))
        elif each.kinds and len(found) > 1:
            layout.others[name] = each.part
            progress.notice(f"{name} repeats other splits, and is read only with --split {name}.")
        else:
            layout.splits[name if len(found) > 1 else WHOLE] = each.part
    # Beside `train_wiki`, the validation split is `val_wiki` and not `val_nyt`.
    patterns = {_pattern(claims[0][1]) for claims in by_kind.values() if len(claims) == 1}
    for kind, claims in by_kind.items():
        alike = [claim for claim in claims if len(claims) == 1 or _pattern(claim[1]) in patterns]
        if len(alike) == 1:
            layout.splits[kind] = alike[0][1]
            if others := [name for name, _ in claims if name != alike[0][0]]:
                progress.notice(f"{alike[0][0]} is the {kind} split. --split chooses another: {some(others)}.")
        else:
            layout.rivals[kind] = [name for name, _ in claims]
            progress.notice(f"{some(layout.rivals[kind])} all look like the {kind} split. --split chooses one.")
        layout.others.update(claims)
    if found[0].part.section is not None and len({each.part.sources for each in found}) == 1:
        layout.others[WHOLE] = replace(found[0].part, section=None)
    return layout


def _pattern(part: Part) -> tuple[PurePath, str]:
    return part.folder, name_pattern(part.sources[0])


def _likeliest_failure(path: Path, failures: dict[Source, AuditorError]) -> AuditorError:
    if not failures:
        return AuditorError(f"{path} holds no dataset: it has no files of data.")
    source = max(failures, key=lambda each: (bool(splits_named(each.stem)), not isinstance(failures[each], NoDataset)))
    others = [each.name for each in failures if each != source]
    return AuditorError(f"{failures[source]} Also tried: {some(others)}." if others else str(failures[source]))
