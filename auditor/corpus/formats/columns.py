"""Which of a table's columns is which of ours."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from auditor.corpus.examples import ROLES
from auditor.corpus.formats.markers import marks_in, masked
from auditor.files.records import column_name

REQUIRED = ["text", "head_start", "head_end", "tail_start", "tail_end", "label"]
PREFIXES = {
    "head": ("head", "subj", "subject", "sub", "h", "e1", "entity1", "entity_1", "ent1", "arg1"),
    "tail": ("tail", "obj", "object", "t", "e2", "entity2", "entity_2", "ent2", "arg2"),
}
ENDINGS = {
    "_start": ("_start", "_offset", "_begin", "_start_idx"),
    "_end": ("_end", "_end_idx"),
    "_span": ("_span", "_pos"),
    "": ("", "_text", "_name", "_word", "_mention", "_entity"),
    "_type": ("_type", "_ner", "_ner_type", "_entity_type"),
    "_id": ("_id",),
}
USUAL_NAMES = {
    "id": ["id"],
    "split": ["split"],
    "text": ["text", "sentence", "sent"],
    "tokens": ["tokens", "token"],
    "triples": ["triples", "triplets"],
    "label": ["label", "relation", "rel", "relation_type", "predicate", "labels"],
} | {
    role + ours: [prefix + ending for prefix in PREFIXES[role] for ending in endings]
    for role in ROLES
    for ours, endings in ENDINGS.items()
}
ROLE_WORDS = {"head": "tail", "subj": "obj", "subject": "object", "sub": "obj", "h": "t", "em1": "em2"} | {
    f"{word}1": f"{word}2" for word in ("e", "entity", "entity_", "ent", "arg")
}
ID_NAMES = ("id", "guid", "idx", "index")
Given = tuple[tuple[str, str], ...]

END_MARK = "###END###"  # closes each row of NYT10 and GIDS as first published
END_MARKED_COLUMNS = ["head_id", "tail_id", "head", "tail", "label", "text"]


@lru_cache(maxsize=64)
def headings(keys: tuple[str, ...], given: Given) -> dict[str, str]:
    """The table's own heading for each of our columns that it has. The user's word comes first."""
    free = {column_name(key): key for key in keys}
    found = {ours: free[column_name(theirs)] for ours, theirs in given if column_name(theirs) in free}
    taken = set(found.values())
    for ours, names in USUAL_NAMES.items():
        usual = [free[name] for name in names if name in free and free[name] not in taken]
        if usual and ours not in dict(given):
            found[ours] = usual[0]
    return found


def id_columns(keys: tuple[str, ...], given: Given) -> list[str]:
    """Those that tell one row from another."""
    return [key for key in keys if column_name(key) in ID_NAMES or key == headings(keys, given).get("id")]


@lru_cache(maxsize=64)
def counterparts(keys: tuple[str, ...]) -> list[tuple[str, str]]:
    """The pairs of headings that say the same thing of the head and of the tail."""
    by_name = {column_name(key): key for key in keys}
    return [
        (key, by_name[other])
        for name, key in by_name.items()
        for head, tail in ROLE_WORDS.items()
        if name.startswith(head) and (other := tail + name.removeprefix(head)) in by_name
        if head != "h" or name in ("h", "hpos") or name.startswith("h_")  # `hype` is not the head's `type`
    ]


def has_text(columns: dict[str, str]) -> bool:
    return "text" in columns or "tokens" in columns


def locates(columns: dict[str, str], role: str) -> bool:
    return role in columns or f"{role}_start" in columns or f"{role}_span" in columns


def is_header(names: set[str], given: Given) -> bool:
    """A part of a table's columns is enough, so that the message can name the missing ones."""
    columns = headings(tuple(sorted(names)), given)
    others = sum(name.startswith((*ROLES, "label", "triples")) for name in columns)
    return has_text(columns) and others >= 1 or others >= 4


def name_columns(cells: Sequence[Any]) -> list[str] | None:
    """For the two kinds of table that are published without a header."""
    if len(cells) >= len(END_MARKED_COLUMNS) and cells[-1].rstrip().endswith(END_MARK):
        return END_MARKED_COLUMNS + [""] * (len(cells) - len(END_MARKED_COLUMNS))
    names = ["text" if marks_in(cell) or masked(cell) else "label" if cell.strip() else "" for cell in cells]
    if names.count("label") == 2 and cells[0].isdecimal():
        names[0] = "id"
    if "text" in names and masked(cells[at := names.index("text")]) and "label" not in names[at:]:
        return None  # a number before a masked sentence is its index, and the label is missing
    return names if names.count("text") == 1 == names.count("label") else None


def advice(own: Sequence[str], given: Given) -> str:
    """For a table in which ours were not found, or not rightly."""
    found = headings(tuple(own), given)
    lacking = next((name for name in REQUIRED if name not in found), "head_start")
    return (
        f"A table needs {', '.join(REQUIRED)}; or `head` and `tail` by name; "
        f"or markers in the text. Say which of its columns is which of ours, as in --column {lacking}=NAME."
    )
