"""What a format is."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import count, filterfalse
from typing import Any, NamedTuple

from auditor.corpus.examples import Correction, Document, Entity
from auditor.corpus.formats.columns import counterparts, id_columns
from auditor.files.records import Container, Record, literal
from auditor.files.tables import cell_text

UNLISTED = "\0"  # the label of a pair that the file does not list, until the negative label is known
MALFORMED = (KeyError, TypeError, ValueError, IndexError, AttributeError, OverflowError)

# Reasons for skipping an example that are no fault of the file.
NO_SHARED_SENTENCE = "the entities share no sentence"
NOT_ACCEPTED = "the annotator did not accept it"
OTHER_ANNOTATION = "another annotation of the task is read"
ONLY_PREDICTED = "the task has only a model's predictions, and no annotation"
NOT_A_PAIR = "the relation does not join two entities"
NEGATED = "the relation is marked as negated"
TYPES_NOT_JOINED = "no fact joins entities of these types"
NO_FAULT = (NO_SHARED_SENTENCE, NOT_ACCEPTED, OTHER_ANNOTATION, ONLY_PREDICTED, NOT_A_PAIR, NEGATED, TYPES_NOT_JOINED)

NO_DIRECTION = "Examples with a reversed relation, which masks cannot show and a patch can"
ONE_RELATION = "Examples with further relations, which the format cannot hold beside the first and a patch can"
LEFT_EMPTY = "Added relations whose `{}` is empty, since nobody gave it"
NEGATION = re.compile(r"(is_?)?neg(ated|ation)?", re.IGNORECASE)


class Pair(NamedTuple):
    """An example as its file states it. `sentence` counts within the record, `edge` within the sentence."""

    text: str
    head: Entity
    tail: Entity
    label: Any
    id: str = ""
    sentence: int = 0
    edge: int = 0
    unusable: str = ""
    document: Document | None = None
    entities: tuple[str, str] = ("", "")  # the document's


@dataclass(frozen=True)
class ReadingRules:
    """What is known of a split before its records are read."""

    columns: tuple[tuple[str, str], ...] = ()  # ours and the table's own
    encoding: str | None = None
    all_pairs: bool = False
    offsets: str | None = None  # None: exclusive ends, in tokens where there are tokens, or else in characters
    unspaced: bool = False  # the language is written without spaces
    square_head: bool = False  # `[[ ]]` marks the head, and `<< >>` the tail
    numbered_labels: bool = False  # labels are stored as integers
    first_fact: Any = None  # as the file states it, for a record that has none to show how
    label_names: Mapping[str, str] = field(default_factory=dict)  # where facts have a name beside their label
    joined_ids: bool = False  # facts name concepts whose ids have a bar in them
    turned_types: tuple[tuple[str, str], ...] = ()  # which facts with no direction name against the alphabet
    finds_passages: bool = True  # without them a document's pairs are read far faster, and have no text
    rules_of_0_3: bool = False  # for the copy in an older audit, whose examples must keep their ids

    def stored_label(self, label: str) -> Any:
        return int(label) if self.numbered_labels and label.isdecimal() else label


@dataclass(frozen=True)
class Writing:
    """What a format needs to know, and keeps count of, while corrections are written into one split."""

    reading: ReadingRules
    negative: str
    lists_negatives: Callable[[], bool]  # whether the files have any; finding out may read them whole
    notices: Counter[str] = field(default_factory=Counter)  # how often a change was not made, or needed a value
    ids: set[str] = field(default_factory=set)  # all that the files' rows have
    symmetric: Collection[str] = ()  # labels that are not added to a pair whose reverse has them

    def new_id(self, like: Any) -> Any:
        """For a copy of the row whose id is `like`. A number is followed by a number, if it is known which are free."""
        text = cell_text(like)
        if not text:
            return like
        if text.isdecimal():
            return type(like)(next(self._free_numbers)) if self._free_numbers else None
        id = next(filterfalse(self.ids.__contains__, (f"{text}-{number}" for number in count(2))))
        self.ids.add(id)
        return id

    @cached_property
    def _free_numbers(self) -> Iterator[int] | None:
        numbers = [int(id) for id in self.ids if id.isdecimal()]
        return count(max(numbers) + 1) if numbers else None


@dataclass(frozen=True)
class DocumentRules:
    """What only a format of whole documents has."""

    most_examples: Callable[[Record, ReadingRules], int]  # of a record; far quicker than making them
    may_join_mentions: bool = False  # its entities may be single mentions, which are paired only within a sentence
    fact_ids: Callable[[Record], Iterable[Any]] | None = None  # those that a new fact's id must differ from


@dataclass(frozen=True)
class Format:
    """Four functions of a record. Make one with `row_format`, `graph_format` or `document_format`."""

    name: str
    recognises: Callable[[Record, ReadingRules], bool]  # whether the record is in this format
    labelled: Callable[[Record, ReadingRules], bool]  # whether it has any label
    pairs: Callable[[Record, ReadingRules], Iterable[Pair]]  # its examples
    corrected: Callable[
        [Record, Mapping[int, Correction | None], Writing], list[Record]
    ]  # what takes its place; it may be changed

    negative: str | None = None  # the format's own name for no relation
    lists_entities: bool = False  # so pairs that have no label can be audited too
    counts_texts: bool = False  # its sentences are its distinct texts, and not its records
    documents: DocumentRules | None = None

    # For a file that is not a plain list of records, as SemEval's blocks are not. None for another format's file.
    reopened: Callable[[Container], Container | None] = lambda container: None
    # What a split's first records show: how its positions count, and what the user should be told.
    usual_offsets: Callable[[Sequence[Record]], str | None] = lambda first_records: None
    remarks: Callable[[Sequence[Record], ReadingRules], Iterable[str]] = lambda first_records, reading: ()
    # The rules, with what the split's `labelled` records show of how it states its facts.
    conventions: Callable[[Iterator[Record], ReadingRules], ReadingRules] = lambda records, reading: reading

    by_sentence: "Format | None" = None  # older audits and patches read documents sentence by sentence
    sentences: Callable[[Record, ReadingRules], int] | None = None  # where a record may hold several

    @property
    def has_documents(self) -> bool:
        return self.documents is not None

    @property
    def is_table(self) -> bool:
        return self.name == "table"

    @property
    def lists_triples(self) -> bool:
        """Its labels may be open: whatever a language model chose to write."""
        return self.name == "triples"

    @property
    def lists_facts(self) -> bool:
        """It has no labels to replace, and a pair that it does not list has no relation."""
        return self.has_documents or self.name == "docred"


def row_format(
    name: str,
    recognises: Callable[[Record, ReadingRules], bool],
    label: Callable[[Record, ReadingRules], Any],
    pair: Callable[[Record, ReadingRules], Pair],
    correct: Callable[[Record, Correction, ReadingRules], None],
    *,
    repeats: bool = True,
    reversible: Callable[[Record, ReadingRules], bool] = lambda record, reading: True,
    **more: Any,
) -> Format:
    """A format with one example a record. One that `repeats` holds a further relation as a copy with a new id."""

    def corrected(record: Record, corrections: Mapping[int, Correction | None], writing: Writing) -> list[Record]:
        if (correction := corrections[0]) is None:
            return []
        further = [Correction(*each) for each in correction.also]
        if any(each.swap for each in [correction, *further]) and not reversible(record, writing.reading):
            writing.notices[NO_DIRECTION] += 1
            if correction.swap:
                return [record]
            further = [each for each in further if not each.swap]
        if further and not repeats:
            writing.notices[ONE_RELATION] += 1
            further = []
        ids = id_columns(tuple(record), writing.reading.columns)
        records = [dict(record), *(record | {key: writing.new_id(record[key]) for key in ids} for _ in further)]
        for copy, each in zip(records, [correction, *further], strict=True):
            correct(copy, each, writing.reading)
        return records

    def labelled(record: Record, reading: ReadingRules) -> bool:
        return bool(cell_text(label(record, reading)))

    return Format(name, recognises, labelled, lambda *read: [pair(*read)], corrected, **more)


def negates(attribute: str, value: Any = None) -> bool:
    """Whether a relation's attribute says that it does not hold, as `Negated` and `Assertion negated` do."""
    text = cell_text(value).casefold()
    return text == "negated" or bool(NEGATION.fullmatch(attribute) and text in ("", "true", "yes", "1"))


def blank_like(item: Record, given: Iterable[str], writing: Writing) -> Record:
    """An added relation with another's keys and none of its values. The keys that will not be `given` are counted."""
    writing.notices.update(LEFT_EMPTY.format(key) for key in item if key not in given)
    return dict.fromkeys(item)


def first_key(record: Record, keys: Sequence[str]) -> str | None:
    for key in keys:
        if key in record:
            return key
    return None


def first_value(record: Record, keys: Sequence[str]) -> Any:
    for key in keys:
        if (value := record.get(key)) is not None:
            return value
    return None


def whole(value: Any, name: str = "a position") -> int:
    if type(value) is int:
        return value
    text = cell_text(value)
    if text.isdecimal():
        return int(text)
    # Three digits after the mark could be thousands.
    if (
        re.fullmatch(r"-?\d+([.,]\d\d?)?|\d([.,]\d+)?[eE]\+?0?\d", text)
        and (number := float(text.replace(",", "."))).is_integer()
    ):
        return int(number)
    raise ValueError(f"{name} is {text!r}, not a whole number")


def token_list(value: Any) -> list[str]:
    """A table's cell holds tokens as a printed list, or with spaces between them."""
    if isinstance(value, list):
        return value
    tokens = literal(value)
    return tokens if isinstance(tokens, list) else value.split()


def rows_of(value: Any) -> list[Any]:
    """Hugging Face stores a list of objects as one object of lists."""
    if isinstance(value, dict):
        return [dict(zip(value, row, strict=True)) for row in zip(*value.values(), strict=True)]
    return value or []


def set_rows(record: Record, key: str, rows: list[Any]) -> None:
    stored = record.get(key)
    record[key] = {name: [row.get(name) for row in rows] for name in stored} if isinstance(stored, dict) else rows


def label_of(record: Record, reading: ReadingRules) -> Any:
    return record.get("relation", record.get("label"))


def relabel(record: Record, label: str, key: str | None = None) -> None:
    """Writes the label as the file has its others: a number, a list of one, or text."""
    key = key or first_key(record, ("relation", "label")) or "relation"
    old = record.get(key)
    if isinstance(listed := literal(old), list):
        new = [_label_like(listed[0], label) if listed else label]
        record[key] = new if isinstance(old, list) else repr(new)
    else:
        record[key] = _label_like(old, label)


def _label_like(old: Any, label: str) -> Any:
    return type(old)(int(label)) if isinstance(old, int | float) and label.isdecimal() else label


def swap_roles(record: Record, known: Iterable[tuple[str, str]] = ()) -> None:
    """Swaps the `known` pairs of fields, and all others whose names pair up, as `subj_ner` and `obj_ner` do."""
    swapped: set[str] = set()
    for pair in [*known, *counterparts(tuple(record))]:
        if swapped.isdisjoint(pair):
            _swap_fields(record, *pair)
            swapped.update(key for key in pair if key in record)


def _swap_fields(record: Record, first: str, second: str) -> None:
    """A field with no counterpart is emptied, as it would describe the other entity."""
    values = record.get(first), record.get(second)
    record.update({key: value for key, value in zip((second, first), values, strict=True) if key in record})
