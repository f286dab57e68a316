"""A dataset's labels: one spelling for each, and which of them means no relation."""

import re
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import pandas as pd

from auditor.corpus.examples import Split, negative_label
from auditor.errors import AuditorError, some
from auditor.files.records import literal
from auditor.files.tables import canonical_label, cell_text

# Some datasets use these for no relation, and others may not.
PERHAPS_NEGATIVE = re.compile(r"unknown|unk|false|negative|neg|no|not?[-_ ].*|unrelated|others|nil|null|o|0|.*false")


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


def choose_negative(labels: list[str], wanted: str | None, default: str | None = None) -> str:
    if wanted is None:
        return negative_label(labels, default)
    for label in labels:
        if label.casefold() == str(wanted).casefold():
            return label
    raise AuditorError(
        f"No example has the label {wanted!r} that --negative names. The labels: {some(labels, most=10)}."
    )


def perhaps_negative(labels: list[str], negative: str) -> str | None:
    """A label that may mean no relation, where none is known to."""
    likely = (label for label in labels if PERHAPS_NEGATIVE.fullmatch(label.casefold()))
    return None if negative in labels else next(likely, None)
