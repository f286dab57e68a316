"""The bytes of a split's files once some of their records are replaced, in the form that the output's name asks for."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from auditor.corpus.dataset_files import DatasetFile, OpenSplit, open_file
from auditor.corpus.examples import SPAN_COLUMNS
from auditor.corpus.formats.columns import headings
from auditor.corpus.listing import ANNOTATIONS
from auditor.errors import AuditorError
from auditor.files.columnar import Columnar
from auditor.files.conversion import COLUMNAR_SUFFIXES, FLAT_SUFFIXES, JSON_SUFFIXES, converted
from auditor.files.grids import Grid
from auditor.files.json_files import JsonArray, JsonLines
from auditor.files.outputs import as_written
from auditor.files.records import RecordsByRow, decode_json
from auditor.files.sources import Source, open_archives, suffix_of, zipped
from auditor.files.writing import json_bytes

TABLE_SUFFIXES = (*FLAT_SUFFIXES, *JSON_SUFFIXES, *COLUMNAR_SUFFIXES)
BINARY_SUFFIXES = (".xlsx", *COLUMNAR_SUFFIXES)
OTHER_SUFFIXES = (".txt", ".zip", ANNOTATIONS, ".xls", ".ods", ".xml", ".html", ".pdf", ".md", ".docx", ".pkl", ".tar")
PROBABILITY = "label_probability"


def output_files(split: OpenSplit, records: Mapping[Source, RecordsByRow], output: Path) -> dict[Path, bytes]:
    """What to write where, with `records` in their rows' places. Several files become a zip or a folder."""
    suffix = suffix_of(output.name)
    suffix = suffix if suffix in TABLE_SUFFIXES + OTHER_SUFFIXES else ""
    converts = _needs_converting(split, suffix, output)
    files = _rewritten_files(split, records)
    if converts:
        return {output: _converted(split, files, suffix)}
    by_name = {split.part.name_of(file.source): file.data for file in files} | _companions(split, files)
    if suffix == ".zip":
        return {output: zipped({name: as_written(Path(name), data) for name, data in by_name.items()})}
    if suffix == ANNOTATIONS:
        return dict(zip([output, output.with_suffix(".txt")], by_name.values(), strict=True))
    if suffix or len(by_name) == 1:
        return {output: files[0].data}
    return {output / name: data for name, data in by_name.items()}


def _needs_converting(split: OpenSplit, suffix: str, output: Path) -> bool:
    """Whether the suffix asks for another kind of file than the split's own. One that it cannot take is refused."""
    first, lone = split.files[0], len(split.files) == 1
    assert first.container is not None
    own = first.container.suffix
    is_text = own not in (*BINARY_SUFFIXES, ANNOTATIONS)
    same = suffix == own or (is_text and suffix in (".txt", first.source.suffix))
    if suffix in ("", ".zip") or (same and lone):
        return False
    possible: tuple[str, ...] = ()
    if split.format.is_table:
        possible = TABLE_SUFFIXES
    elif isinstance(first.container, Columnar):
        possible = COLUMNAR_SUFFIXES + JSON_SUFFIXES
    elif isinstance(first.container, JsonArray | JsonLines):
        possible = JSON_SUFFIXES
    elif own in FLAT_SUFFIXES:
        possible = FLAT_SUFFIXES
    if suffix in possible:
        return True
    names = [f"end it in {' or '.join(possible or [own])}"] if possible or lone else []
    names.append("give it no suffix" if lone and own != ANNOTATIONS else "give it no suffix for a folder")
    raise AuditorError(
        f"{output}: data in the {split.format.name} format cannot be written as {suffix}. "
        f"Name the output otherwise: {', or '.join(names)}."
    )


def _rewritten_files(split: OpenSplit, by_file: Mapping[Source, RecordsByRow]) -> list[DatasetFile]:
    records = [record for rows in by_file.values() for records in rows.values() for record in records]
    files = []
    for file in split.files:
        if isinstance(file.container, Columnar):
            file.container.add_classes(records)
        if file.container and (file.source in by_file or (records and isinstance(file.container, Columnar))):
            file = file._replace(data=file.container.rewritten(by_file.get(file.source, {})))
        files.append(file)
    return files


def _converted(split: OpenSplit, files: list[DatasetFile], suffix: str) -> bytes:
    # JSON is rewritten in UTF-8, whatever it was.
    is_json = files[0].data is not split.files[0].data and not isinstance(files[0].container, Grid)
    reading = replace(split.reading, encoding=None) if is_json else split.reading
    reopened = (open_file(file.source, file.data, [split.format], reading) for file in files)
    first = next(split.records(), {})
    columns = headings(tuple(first), reading.columns)
    numbers = [columns[name] for name in SPAN_COLUMNS if name in columns]
    return converted([file.container for file in reopened if file.container], suffix, numbers)


def _companions(split: OpenSplit, files: list[DatasetFile]) -> dict[str, bytes]:
    with open_archives() as read:
        found = {split.part.name_of(source): read(source) for source in split.part.companions}
    shard, info = files[0].container, "dataset_info.json"
    # It may have new classes, or a new column.
    if isinstance(shard, Columnar) and (shard.classes or PROBABILITY in shard.features) and info in found:
        found[info] = json_bytes(decode_json(found[info], info) | {"features": shard.features})
    return found


def add_probabilities(
    split: OpenSplit, records: dict[Source, dict[int, list[Any]]], by_id: Mapping[str, float]
) -> None:
    """Gives a table a column with the probability of each row's label. Every row is then among the `records`."""
    for row in split.rows():
        if isinstance(row.record, dict):
            for record in records[row.file.source].setdefault(row.number, [row.record]):
                record[PROBABILITY] = by_id.get(row.pairs[0][0])
    for file in split.files:
        if isinstance(file.container, Grid | Columnar):
            file.container.add_column(PROBABILITY)
