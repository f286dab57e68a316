"""Telling which of the files under a path are a dataset, and which split each is."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, combinations, islice
from pathlib import Path, PurePath

from auditor.corpus.dataset_files import (
    PROBED_RECORDS,
    NoDataset,
    holds,
    open_files,
    recognise,
    refuse_missing_columns,
    section_of,
)
from auditor.corpus.formats import FORMATS
from auditor.corpus.formats.base import Format, ReadingRules
from auditor.corpus.parts import WHOLE, Part, candidate_parts, name_pattern, splits_named, standard_split
from auditor.errors import AuditorError, some
from auditor.files.sources import Source
from auditor.progress import Progress

MOST_SECTIONS = 20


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
    """doccano exports a zip with a file for each user. One may be called `test`, but then the documents repeat."""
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
    files = open_files(part, formats, reading)
    first = next(files)
    format = recognise(first, formats, reading)
    following = (record for file in chain([first], files) for _, record in file.records())
    leading = next(following)
    refuse_missing_columns(first.source, list(leading) if isinstance(leading, dict) else [], reading)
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


def _kinds(part: Part, root: Path) -> list[str]:
    folder = standard_split(part.folder.name) if part.folder != root.parent else None
    return splits_named(part.stem) or ([folder] if folder else [])


def _in_one_format(path: Path, found: list[Surveyed], progress: Progress) -> list[Surveyed]:
    """Those with labels, if any have them. Files that are named as splits decide the format."""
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
    """By which `--split` chooses each: its own name, or its path if another has that name too."""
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
