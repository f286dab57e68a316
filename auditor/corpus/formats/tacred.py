"""TACRED: one example a record. Its own span ends are inclusive, and those of Hugging Face's copies exclusive."""

from collections.abc import Sequence
from contextlib import suppress

from auditor.corpus.examples import Correction
from auditor.corpus.formats.base import (
    Pair,
    ReadingRules,
    first_key,
    label_of,
    relabel,
    row_format,
    swap_roles,
    token_list,
    whole,
)
from auditor.corpus.formats.spans import Text
from auditor.files.records import Record
from auditor.files.tables import cell_text

ROLES = ("subj", "obj")
TOKEN_KEYS = ("token", "tokens")
MANY_SPANS = 200  # not tuned, and nor are the shares below: TACRED itself has spans of one token at once


def _tokens(record: Record) -> list[str]:
    return token_list(record[first_key(record, TOKEN_KEYS) or "token"])


def usual_offsets(records: Sequence[Record]) -> str:
    """Whether the ends are inclusive. They are if any span ends where it starts, as one of a single token then does.

    Otherwise they are if the token at the end is nearly always a word, and capitalised where the first is. In a short
    file it is enough that most are.
    """
    alike = []
    for record in records:
        for role in ROLES:
            with suppress(KeyError, TypeError, ValueError, AttributeError):
                start, end, tokens = whole(record[f"{role}_start"]), whole(record[f"{role}_end"]), _tokens(record)
                if start == end:
                    return "tokens-inclusive"
                first, last = ("".join(tokens[at : at + 1])[:1] for at in (start, end))
                alike.append(last.isalnum() and (first.islower() or not last.islower()))
    return "tokens" if sum(alike) < len(alike) * (0.95 if len(alike) >= MANY_SPANS else 0.6) else "tokens-inclusive"


def pair(record: Record, reading: ReadingRules) -> Pair:
    text = Text(_tokens(record), reading)
    head = text.span(record["subj_start"], record["subj_end"], record.get("subj_type"))
    tail = text.span(record["obj_start"], record["obj_end"], record.get("obj_type"))
    return Pair(text.text, head, tail, label_of(record, reading), cell_text(record.get("id")))


def correct(record: Record, correction: Correction, reading: ReadingRules) -> None:
    relabel(record, correction.label)
    if correction.swap:
        details = {key.partition("_")[2] for key in record if key.startswith(("subj_", "obj_"))}
        swap_roles(record, [(f"subj_{detail}", f"obj_{detail}") for detail in details])


FORMAT = row_format(
    "tacred",
    lambda record, reading: "subj_start" in record and bool(first_key(record, TOKEN_KEYS)),
    label_of,
    pair,
    correct,
    negative="no_relation",
    usual_offsets=usual_offsets,
)
