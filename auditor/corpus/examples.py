"""The table of examples that every format is read into."""

import hashlib
import re
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from auditor.corpus.passages import excerpt, nearest_words, own_stems, passage_parts

ROLES = ("head", "tail")
SPAN_COLUMNS = ["head_start", "head_end", "tail_start", "tail_end"]
PAIR_COLUMNS = ["text", *SPAN_COLUMNS]
# The name of an entity that the text does not have, whose span is then empty. Only triples by name have these.
ABSENT_COLUMNS = ["head_absent", "tail_absent"]
# An entity's key is a hash of its document's text and of its concept id or first mention, so it outlasts renumbering.
KEY_COLUMNS = ["head_key", "tail_key"]
DOCUMENT_COLUMNS = ["document", "head_entity", "tail_entity"]
SKIPPED_COLUMNS = ["id", "file", "row", "reason"]


class Entity(NamedTuple):
    """A span of characters, end exclusive. `type` and `id` are empty when unknown, `name` if the file has none."""

    start: int
    end: int
    type: str = ""
    id: str = ""
    name: str = ""


class Document(NamedTuple):
    name: str
    text: str
    sentence_starts: list[int]
    mentions: dict[str, list[Entity]]  # by entity, in the order of the text


class Directed(NamedTuple):
    """A relation and its direction: from head to tail, unless `reversed`."""

    label: str
    reversed: bool = False

    def __str__(self) -> str:
        """As people type and read it."""
        return f"{self.label}:reversed" if self.reversed else self.label


class Correction(NamedTuple):
    """An example's new label. With `swap` its entities change places. `also` holds too, of the pair as it was."""

    label: str
    swap: bool = False
    also: tuple[Directed, ...] = ()

    @property
    def relations(self) -> list[Directed]:
        """All that hold, of the pair as it was."""
        return [Directed(self.label, self.swap), *self.also]


Corrections = dict[str, Correction | None]  # by the example's id; None removes the example


@dataclass(frozen=True)
class Split:
    """`examples` has id, text, label, and start, end, type and id for both head and tail.

    Those of documents also have `DOCUMENT_COLUMNS` and `KEY_COLUMNS`, and their text is a passage.
    """

    name: str
    examples: pd.DataFrame
    skipped: pd.DataFrame
    sentences: int
    file: str
    checksum: str
    misnamed: dict[str, str] = field(default_factory=dict)  # by id, the file's name for a span that reads otherwise
    offsets: str | None = None  # how the file's spans count, if not as is usual
    moved: tuple[str, ...] = ()  # the ids of examples in which a span was moved to its name
    documents: pd.DataFrame | None = None  # document, text, sentence_starts
    mentions: pd.DataFrame | None = None  # document, entity, start, end, type


def of_documents(examples: pd.DataFrame) -> bool:
    return "head_key" in examples


def by_name(examples: pd.DataFrame) -> bool:
    """Whether they are triples by name, whose text may be long and need not have their entities."""
    return "head_absent" in examples


def pair_columns(examples: pd.DataFrame) -> list[str]:
    """What makes two examples be about one ordered pair: a sentence and its spans, or a document's two entities."""
    if of_documents(examples):
        return KEY_COLUMNS
    return PAIR_COLUMNS + ABSENT_COLUMNS if by_name(examples) else PAIR_COLUMNS


def absent_names(examples: pd.DataFrame, role: str) -> list[str]:
    """For each example, the head's or the tail's name if the text does not have it, and else the empty string."""
    return examples[f"{role}_absent"].fillna("").tolist() if by_name(examples) else [""] * len(examples)


def names(example: Any) -> tuple[str, str]:
    """The head's and the tail's."""
    return (
        getattr(example, "head_absent", "") or example.text[example.head_start : example.head_end],
        getattr(example, "tail_absent", "") or example.text[example.tail_start : example.tail_end],
    )


def document_columns(examples: pd.DataFrame) -> pd.DataFrame:
    """What lists show of examples from documents, with the same index. Sentences have no such columns."""
    if not of_documents(examples):
        return examples[[]]
    return examples[DOCUMENT_COLUMNS].assign(head=mentions(examples, "head"), tail=mentions(examples, "tail"))


def fingerprint(examples: pd.DataFrame) -> str:
    """Identifies a dataset's split by its examples, however its file is named or saved and whatever types it has."""
    hasher = hashlib.sha256()
    for name in ("id", "text", "label"):
        for start in range(0, len(examples), 100_000):
            hasher.update("\0".join(examples[name].iloc[start : start + 100_000].tolist()).encode())
    hasher.update(examples[SPAN_COLUMNS].to_numpy("<i8").tobytes())
    if of_documents(examples):
        hasher.update(examples[KEY_COLUMNS].to_numpy("<i8").tobytes())
    hasher.update("\0".join(filter(None, absent_names(examples, "head") + absent_names(examples, "tail"))).encode())
    return "fp" + hasher.hexdigest()[:16]  # the letters keep spreadsheets from reading a number


def without_text(examples: pd.DataFrame) -> pd.DataFrame:
    """Ids and labels alone, by id, as an audit of bare predictions holds them."""
    blanks = {f"{role}_{detail}": "" for role in ROLES for detail in ("type", "id")}
    return (
        examples[["id", "label"]]
        .sort_values("id", ignore_index=True)
        .assign(text="", **dict.fromkeys(SPAN_COLUMNS, 0), **blanks)
    )


def sentence_keys(texts: pd.Series) -> np.ndarray:
    """A number per row, equal for sentences that differ only in case, spacing or punctuation."""
    codes, unique = pd.factorize(texts)
    bare = (re.sub(r"\W+", "", text.casefold()).encode() for text in unique.tolist())
    keys = b"".join(hashlib.blake2b(text, digest_size=8).digest() for text in bare)
    return np.frombuffer(keys, "<i8")[codes]


def mentions(examples: pd.DataFrame, role: str) -> list[str]:
    columns = (examples[name].tolist() for name in ("text", f"{role}_start", f"{role}_end"))
    rows = zip(absent_names(examples, role), *columns, strict=True)
    return [absent or text[start:end] for absent, text, start, end in rows]


def entity_codes(examples: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """A number per entity, for heads and for tails: by id where there is one, otherwise by name."""
    keys = []
    for role in ROLES:
        key = examples[f"{role}_id"].copy()
        unnamed = (key == "").to_numpy()
        key[unnamed] = [name.casefold() for name in mentions(examples[unnamed], role)]
        keys.append(key)
    codes = pd.factorize(pd.concat(keys))[0]
    return codes[: len(examples)], codes[len(examples) :]


def entity_places(examples: pd.DataFrame) -> np.ndarray:
    """[head or tail, example] a number that tells an entity from the others of its text, in the order of the text."""
    columns = [name.removeprefix("head_") for name in pair_columns(examples) if name.startswith("head_")]
    both = pd.concat(examples[[f"{role}_{name}" for name in columns]].set_axis(columns, axis=1) for role in ROLES)
    return both.groupby(columns).ngroup().to_numpy().reshape(2, -1)


def reverse_rows(examples: pd.DataFrame) -> np.ndarray:
    """For each example, the position of one about the same pair with the entities swapped, or -1."""
    columns = pair_columns(examples)
    pairs = examples[columns].assign(row=np.arange(len(examples)))
    if "text" in columns:
        pairs["text"] = pd.factorize(pairs["text"])[0]
    reverse = swapped(pairs).drop_duplicates(columns)
    return pairs[columns].merge(reverse, how="left", on=columns)["row"].fillna(-1).to_numpy(int)


def swapped(examples: pd.DataFrame) -> pd.DataFrame:
    other = {"head": "tail", "tail": "head"}
    return examples.rename(columns=lambda name: re.sub("^(head|tail)(?=_)", lambda role: other[role[0]], name))


class MarkedText(NamedTuple):
    """A text, and where the head and the tail are in it, as start, end and role."""

    text: str
    marks: list[tuple[int, int, str]]


def passage(example: Any, *, whole: bool = False) -> MarkedText:
    """The example's text. Of a triple by name it is the sentences that matter, unless the `whole` is wanted.

    Where a name is not in the text, the words that come nearest to it are marked.
    """
    marks = [(example.head_start, example.head_end, "head"), (example.tail_start, example.tail_end, "tail")]
    if not hasattr(example, "head_absent"):
        return MarkedText(example.text, marks)
    text, (head, tail) = example.text, names(example)
    spans = (mark[:2] if mark[1] else nearest_words(text, name) for mark, name in zip(marks, (head, tail), strict=True))
    marks = [(span[0], span[1], role) for span, role in zip(spans, ROLES, strict=True) if span]
    if whole:
        return MarkedText(text, marks)
    places = [mark[:2] for mark in marks]
    shown, moved = excerpt(text, passage_parts(text, places, own_stems(head) | own_stems(tail)), places)
    return MarkedText(shown, [(*span, role) for span, (*_, role) in zip(moved, marks, strict=True)])


def as_shown(example: Any) -> MarkedText:
    """The `passage`, followed by a note of each name that the text does not have."""
    text, marks = passage(example)
    for role in ROLES:
        if name := getattr(example, f"{role}_absent", ""):
            text = f"{text.rstrip()} (This name is not in the text: {name})"
            marks.append((len(text) - len(name) - 1, len(text) - 1, role))
    return MarkedText(text, marks)


def segments(marked: MarkedText, cuts: tuple[int, ...] = ()) -> list[tuple[str, str]]:
    """The text in pieces, each with its role: `head`, `tail`, `head tail` or none."""
    text, marks = marked
    edges = sorted({0, len(text), *(edge for mark in marks for edge in mark[:2]), *cuts})
    return [
        (text[start:end], " ".join(sorted({role for low, high, role in marks if low <= start < high})))
        for start, end in pairwise(edges)
    ]


def marked_sentence(example: Any) -> str:
    """The example `as_shown`, in plain text with `[H]head[/H]` and `[T]tail[/T]`."""
    if not example.text:
        return ""
    text, marks = as_shown(example)
    tags = [(start, 1, -end, f"[{role[0].upper()}]") for start, end, role in marks]
    tags += [(end, 0, -2 * start + (role == "head"), f"[/{role[0].upper()}]") for start, end, role in marks]
    for position, _, _, tag in sorted(tags, reverse=True):
        text = text[:position] + tag + text[position:]
    return text
