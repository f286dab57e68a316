"""Saying what a file holds when it is in none of our formats, and how to get it read."""

import re
from collections.abc import Sequence
from itertools import islice
from typing import Any

from auditor.corpus.dataset_files import DatasetFile
from auditor.corpus.formats import columns
from auditor.corpus.formats.base import Format, ReadingRules
from auditor.errors import AuditorError, some
from auditor.files.grids import Grid
from auditor.files.records import BadLine, column_name
from auditor.files.sources import Source

WEBANNO = b"#FORMAT=WebAnno"
CHEMPROT_TABLE = rb"(?m)^\d+\t(T\d+\t\S+\t\d+\t\d+\t|.*\tArg1:T\d+\tArg2:T\d+|[^\t\n]+\t[^\t\n]{200})"
HOW_RELATIONS_LINK = (
    "A relation has to give its two entities by name, by span (as Prodigy's `head_span` and `child_span` do), or by "
    "their place or id in a list `entities`. Numbers of tokens, and entities that only tags mark, are not read."
)
TRIPLE_KEYS = (
    "If it has texts with triples, name the keys, as in --column text=KEY --column triples=KEY, and those within a "
    "triple with --column head=KEY --column label=KEY --column tail=KEY. In a list, the key is a place from 0."
)


class NoDataset(AuditorError):
    """A file that is sound, but in none of our formats."""


def is_unannotated(record: Any) -> bool:
    return isinstance(record, dict) and record.get("relations") == [] == record.get("entities")


def refuse_missing_columns(source: Source, own: list[str], reading: ReadingRules, called: str = "columns") -> None:
    for ours, theirs in reading.columns:
        if column_name(theirs) not in map(column_name, own):
            raise AuditorError(
                f"{source} has no column {theirs!r}, which --column {ours}={theirs} names. "
                f"Its {called}: {some(own, most=30)}."
            )


def what_was_found(file: DatasetFile, formats: Sequence[Format], reading: ReadingRules) -> str:
    wanted = "a known format" if formats[1:] else f"the {formats[0].name} format"
    opening = f"{file.source} holds no dataset in {wanted}."
    if WEBANNO in file.data[:4096]:
        return f"{opening} It looks like WebAnno TSV, which is not read. Convert it to brat's format, or to a table."
    if re.search(CHEMPROT_TABLE, file.data[:4096]):
        return (
            f"{opening} It looks like ChemProt's or DrugProt's TSV. Name the folder with all three files, whose names "
            "differ only in `abstracts`, `entities` and `relations`."
        )
    called = "columns"
    first = next((record for _, record in islice(file.records(), 1)), None)
    if is_unannotated(first):
        first = next((record for _, record in file.records() if not is_unannotated(record)), None)
        if first is None:
            return f"{file.source} has no annotations: `entities` and `relations` are empty in every record."
    if isinstance(grid := file.container, Grid):
        own = [name for name in grid.header if name] or max(grid.first_rows(), key=len, default=[])
        if len(own) < 2:
            return f"{opening} It is plain text, with no columns. For brat, name the folder with the .ann files."
        if not grid.header:
            called = "widest row at the top"
            opening += " No header was recognised."
        elif first is None:
            return f"{opening} It has a header, and no rows."
    elif isinstance(first, dict):
        own = list(first)
    elif isinstance(first, BadLine):
        return f"{opening} Its first record is not valid JSON: {first[:200]}"
    else:
        return f"{opening} " + ("It is empty." if first is None else "Its records are not objects with named fields.")
    own = [name[:40] for name in own]
    if not (listed := _has_list(first)):
        refuse_missing_columns(file.source, own, reading, called)
    opening += f" Its {called}: {some(own, most=30)}."
    if isinstance(first, dict) and isinstance(relations := first.get("relations"), list) and relations:
        opening += f" Its relations are not understood, such as {str(relations[0])[:200]}. {HOW_RELATIONS_LINK}"
    return f"{opening} {TRIPLE_KEYS if listed else columns.advice(own, reading.columns)}"


def _has_list(record: Any) -> bool:
    """Whether the record, or an object in it, has a list of lists or of objects, as a text's triples are."""
    values = list(record.values()) if isinstance(record, dict) else []
    values += [inner for each in values if isinstance(each, dict) for inner in each.values()]
    lists = (each for each in values if isinstance(each, list) and each)
    return any(isinstance(each[0], list | dict) for each in lists)
