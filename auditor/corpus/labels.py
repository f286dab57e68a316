"""A dataset's labels: one spelling for each, and which of them means no relation."""

import re
import shlex
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import pandas as pd

from auditor.corpus.examples import NEGATIVE_NAMES, PLAINLY_NEGATIVE, Split, negative_label
from auditor.errors import AuditorError, some
from auditor.files.records import literal
from auditor.files.tables import cell_text
from auditor.relations.relation import canonical_label

# Some datasets use these for no relation, and others for a relation.
PERHAPS_NEGATIVE = re.compile(
    r"negative|neg|not|not?[-_ ].*|.*(false|no.?relation).*|\W+none\W+|irrelevant|o|-1?", re.IGNORECASE
)


def one_label(value: Any) -> str | None:
    """None if the value is not one relation."""
    if isinstance(value, str) and not value.startswith("["):
        return value.strip()
    if isinstance(value := literal(value), list):
        if len(value) > 1:
            return None
        return one_label(value[0]) if value else ""
    return None if isinstance(value, dict) else cell_text(value)


def joined_labels(labels: Iterable[str]) -> set[str]:
    """Such as `born_in|lives_in`. A name may have a comma of its own, so there each piece has to be a label."""
    known = set(labels)
    pieces = {label: [piece.strip() for piece in re.split("[|;,]", label)] for label in known}
    return {
        label
        for label, each in pieces.items()
        if each[1:] and (all if "," in label else any)(piece in known for piece in each)
    }


def one_spelling(labels: pd.Series, settled: Iterable[str] = ()) -> pd.Series:
    """Labels that differ only in case take their settled spelling, or else their commonest."""
    counts = labels.value_counts()
    spellings: dict[str, str] = {}
    for label in [*settled, *counts.index]:
        spellings.setdefault(label.casefold(), canonical_label(label))
    return labels.map({label: spellings[label.casefold()] for label in counts.index}).astype("str")


def spelled_alike(splits: list[Split]) -> list[Split]:
    """Each split takes the spellings of those before it, so the first stays as it is."""
    alike = splits[:1]
    for split in splits[1:]:
        labels = one_spelling(split.examples["label"], labels_of(alike))
        alike.append(replace(split, examples=split.examples.assign(label=labels)))
    return alike


def labels_of(splits: list[Split]) -> list[str]:
    return sorted({label for split in splits for label in split.examples["label"].unique()})


def choose_negative(
    labels: list[str], wanted: str | None, default: str | None = None, *, lists_entities: bool = False
) -> str:
    """Every figure depends on it, so where the labels' names leave it open, the user has to say.

    A format that `lists_entities` can leave out the pairs that have no relation, so its class 0 is a relation.
    """
    if wanted is not None:
        return _named_negative(labels, str(wanted), default)
    negative = negative_label(labels, default)
    plain = list(filter(PLAINLY_NEGATIVE.fullmatch, labels))
    if plain[1:] and negative != default:
        raise AuditorError(
            f"Several labels seem to mean no relation: {some(plain)}. Give them one name in the data. "
            "If only one means that, name it with --negative."
        )
    if negative in labels:
        return negative
    if "0" in labels and {*labels} <= {"0", "1"} and not lists_entities:
        return "0"
    if label := next(filter(PERHAPS_NEGATIVE.fullmatch, labels), None):
        raise AuditorError(
            f"The label {label!r} may be a relation, or mean that there is none. If it or another label means no "
            f"relation, name that, as in --negative {shlex.quote(label)}. If all are relations, pass "
            f"--negative {negative}. The labels: {some(labels, most=10)}."
        )
    return negative


def _named_negative(labels: list[str], wanted: str, default: str | None) -> str:
    """A usual name that no example has says that all labels are relations, unless one of them has another such name."""
    by_name = {label.casefold(): label for label in labels}
    if wanted.casefold() in by_name:
        return by_name[wanted.casefold()]
    if (wanted == default or wanted.casefold() in NEGATIVE_NAMES) and by_name.keys().isdisjoint(NEGATIVE_NAMES):
        return canonical_label(wanted)
    raise AuditorError(
        f"No example has the label {wanted!r} that --negative names. The labels: {some(labels, most=10)}."
    )
