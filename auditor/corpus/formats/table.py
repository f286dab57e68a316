"""A table: one example a row. Its entities are given by span, by name, or by markers in the text."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from auditor.corpus.examples import ROLES, Correction, Entity
from auditor.corpus.formats.base import Pair, ReadingRules, relabel, row_format, swap_roles, token_list, whole
from auditor.corpus.formats.columns import END_MARK, ENDINGS, has_text, headings, locates, name_columns
from auditor.corpus.formats.markers import marks_in, marks_only_order, masked, unmarked, with_marks_swapped
from auditor.corpus.formats.names import nearest
from auditor.corpus.formats.spans import Text, entity
from auditor.files.grids import Delimited
from auditor.files.records import Container, Record, literal
from auditor.files.tables import GUARDED, cell_text

KEYS = {role: (role, *(role + ending for ending in ("_start", "_end", "_span", "_type", "_id"))) for role in ROLES}


def _row(record: Record, reading: ReadingRules) -> Record:
    return {ours: record[theirs] for ours, theirs in headings(tuple(record), reading.columns).items()}


def _is_marked(row: Record) -> bool:
    return "head_start" not in row and "head_span" not in row and marks_in(row.get("text")) is not None


def _masks(row: Record) -> tuple[Entity, Entity] | None:
    return None if locates(row, "head") else masked(row.get("text"))


def reversible(record: Record, reading: ReadingRules) -> bool:
    row = _row(record, reading)
    return _is_marked(row) or not _masks(row)


def remarks(records: Sequence[Record], reading: ReadingRules) -> Iterator[str]:
    if reading.square_head:
        yield "[[ ]] mostly comes first, so it is read as the head, as in SciERC."
    elif marks_only_order([row["text"] for each in records if _is_marked(row := _row(each, reading))]):
        yield (
            "<< >> always marks the first entity, as in ChemProt, so the direction of each relation is unknown. "
            "The first entity is called the head: take a label as right if it holds either way round."
        )


def reopened(container: Container) -> Container | None:
    if not isinstance(container, Delimited) or container.header:
        return None
    container.do_without_header(name_columns)
    return container


def recognises(record: Record, reading: ReadingRules) -> bool:
    row = _row(record, reading)
    return has_text(row) and (all(locates(row, role) for role in ROLES) or _is_marked(row) or bool(_masks(row)))


def _unguarded(row: Record) -> Record:
    """Without the apostrophe that `check --output` puts before a text that looks like a formula.

    The head's name shows that the file is one of ours, and whether its spans count the apostrophe. 0.3's did not.
    """
    text, edges = row.get("text"), [role + end for role in ROLES for end in ("_start", "_end")]
    if not (isinstance(text, str) and re.match(GUARDED, text) and all(edge in row for edge in edges)):
        return row
    name = re.sub(GUARDED, r"\1", cell_text(row.get("head")))
    for shift in (1, 0):
        spans = {edge: whole(row[edge], edge) - shift for edge in edges}
        if min(spans.values()) >= 0 and text[1:][spans["head_start"] : spans["head_end"]] == name:
            return row | spans | {"text": text[1:]}
    return row


def _text(row: Record, reading: ReadingRules) -> Text:
    if "text" not in row or ("tokens" in row and "tokens" in (reading.offsets or "")):
        return Text(token_list(row["tokens"]), reading)
    text = row["text"]
    if not isinstance(text, str):
        return Text(text if isinstance(text, list) else cell_text(text), reading)
    return Text(text.removesuffix(END_MARK).rstrip() if text.endswith(END_MARK) else text, reading)


def _mentions(text: Text, row: Record, role: str) -> list[Entity]:
    name, start, end, span, type, id = KEYS[role]
    details = row.get(type), row.get(id)
    if end in row and name in row and cell_text(row[end]) == "0":  # `check --output` for a name that the text lacks
        return text.named(row[name], None, *details)
    if end in row:
        return [text.span(whole(row[start], start), whole(row[end], end), *details, row.get(name))]
    if isinstance(places := literal(row.get(span)), list | tuple):
        first, last = places
        return [text.span(first, last, *details, row.get(name))]
    return text.named(row[end if start in row and name not in row else name], row.get(start, places), *details)


def text_cell(record: Record, reading: ReadingRules) -> Any:
    return _row(record, reading).get("text")


def label(record: Record, reading: ReadingRules) -> Any:
    return _row(record, reading).get("label")


def pair(record: Record, reading: ReadingRules) -> Pair:
    row = _unguarded(_row(record, reading))
    if _is_marked(row):
        words, *spans = unmarked(row["text"], square_head=reading.square_head)
        head, tail = (
            entity(span.start, span.end, row.get(f"{role}_type"), row.get(f"{role}_id"))
            for span, role in zip(spans, ROLES, strict=True)
        )
    elif locates(row, "head"):
        text = _text(row, reading)
        words, (head, tail) = text.text, nearest(_mentions(text, row, "head"), _mentions(text, row, "tail"))
    elif masks := _masks(row):
        words, (head, tail) = row["text"], masks
    else:
        raise ValueError("the text does not mark two entities")
    return Pair(words, head, tail, row["label"], cell_text(row.get("id")))


def correct(record: Record, correction: Correction, reading: ReadingRules) -> None:
    columns = headings(tuple(record), reading.columns)
    relabel(record, correction.label, columns["label"])
    if not correction.swap:
        return
    if _is_marked(_row(record, reading)):
        record[columns["text"]] = with_marks_swapped(record[columns["text"]])
    swap_roles(record, [(columns.get("head" + end, "\0"), columns.get("tail" + end, "\0")) for end in ENDINGS])


FORMAT = row_format(
    "table",
    recognises,
    label,
    pair,
    correct,
    reopened=reopened,
    reversible=reversible,
    remarks=remarks,
    counts_texts=True,
)
