"""TACRED: one example a record, with inclusive span ends."""

from auditor.corpus.examples import Correction
from auditor.corpus.formats.base import Format, Pair, Tokens, swap_fields
from auditor.files.grids import Record
from auditor.files.tables import cell_text


def pairs(record: Record) -> list[Pair]:
    tokens = Tokens(record["token"])
    head, tail = (
        tokens.span(record[f"{role}_start"], record[f"{role}_end"] + 1, record.get(f"{role}_type"))
        for role in ("subj", "obj")
    )
    return [Pair(tokens.text, head, tail, record["relation"], cell_text(record.get("id")))]


def correct(record: Record, corrections: dict[tuple[int, int], Correction], negative: str) -> None:
    record["relation"] = corrections[0, 0].label
    if corrections[0, 0].swap:
        for field in ("start", "end", "type"):
            swap_fields(record, f"subj_{field}", f"obj_{field}")


FORMAT = Format("tacred", lambda record: {"token", "subj_start"} <= record.keys(), pairs, correct, "no_relation")
