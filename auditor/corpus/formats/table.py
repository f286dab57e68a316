"""A plain table: one example a row, with spans in characters."""

import re
from functools import lru_cache
from typing import Any

from auditor.corpus.examples import PAIR_COLUMNS, Correction, Entity
from auditor.corpus.formats.base import Format, Pair, known_type, swap_fields
from auditor.files.grids import Record, column_name
from auditor.files.tables import cell_text

REQUIRED = [*PAIR_COLUMNS, "label"]


def is_header(names: set[str]) -> bool:
    # Half is enough to take it for a table, so that the message can name the missing columns.
    return len(names.intersection(REQUIRED)) >= 3


@lru_cache(maxsize=16)
def _headings(keys: tuple[str, ...]) -> dict[str, str]:
    return {column_name(key): key for key in keys}


def _offset(name: str, value: Any) -> int:
    text = cell_text(value)
    if text.isdecimal():
        return int(text)
    # Three digits after the mark could be thousands.
    if (
        re.fullmatch(r"-?\d+([.,]\d\d?)?|\d[.,]\d+[eE]\+?0?\d", text)
        and (number := float(text.replace(",", "."))).is_integer()
    ):
        return int(number)
    raise ValueError(f"{name} is {text!r}, not a whole number")


def pairs(record: Record) -> list[Pair]:
    row = {name: record[key] for name, key in _headings(tuple(record)).items()}
    head, tail = (
        Entity(
            _offset(f"{role}_start", row[f"{role}_start"]),
            _offset(f"{role}_end", row[f"{role}_end"]),
            known_type(cell_text(row.get(f"{role}_type"))),
            cell_text(row.get(f"{role}_id")),
        )
        for role in ("head", "tail")
    )
    text = row["text"] if isinstance(row["text"], str) else cell_text(row["text"])
    return [Pair(text, head, tail, row["label"], cell_text(row.get("id")))]


def correct(record: Record, corrections: dict[tuple[int, int], Correction], negative: str) -> None:
    headings = _headings(tuple(record))
    old = record[headings["label"]]
    label = corrections[0, 0].label
    record[headings["label"]] = type(old)(label) if isinstance(old, int | float) and label.isdecimal() else label
    if corrections[0, 0].swap:
        for name, heading in headings.items():
            role, rest = name[:4], name[4:]
            if role == "head" and f"tail{rest}" in headings:
                swap_fields(record, heading, headings[f"tail{rest}"])
            elif (
                role in ("head", "tail")
                and rest in ("_type", "_id")
                and not {f"head{rest}", f"tail{rest}"} <= headings.keys()
            ):
                record[heading] = None  # it has no column to move to, and would describe the other entity


FORMAT = Format("table", lambda record: is_header(set(_headings(tuple(record)))), pairs, correct)
