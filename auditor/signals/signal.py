"""What a signal is given, and what it gives."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from auditor.corpus.symmetry import Mirrors
from auditor.model.documents import whole_documents
from auditor.relations import Relations
from auditor.wikidata.statements import PropertyLinks

# The kinds of wrong label: "no relation" where one holds, and a relation that does not hold.
KINDS = MISSING, UNSUPPORTED = "missing", "unsupported"
FURTHER = "further"  # no kind of wrong label: a document's pair has a fact, and lacks another


@dataclass(frozen=True)
class SignalInputs:
    """All that is known before any verdict. The frames have a row per example."""

    examples: pd.DataFrame
    predictions: pd.DataFrame
    relations: Relations
    votes: bool = False  # the predictions are shares of votes, and not probabilities
    imported: pd.DataFrame | None = None  # the user's own probabilities, with a column for each label
    statements: pd.DataFrame | None = None
    links: PropertyLinks = field(default_factory=dict)
    entailment: pd.DataFrame | None = None  # the reader's `log_odds`, and what the student `expected`
    documents: tuple[pd.DataFrame, pd.DataFrame] | None = None  # and their mentions
    mirrors: Mirrors = field(default_factory=dict)

    @cached_property
    def no_relation(self) -> np.ndarray:
        """[example] whether its label is "no relation"."""
        return (self.examples["label"] == self.relations.negative).to_numpy()

    @property
    def without_evidence(self) -> pd.DataFrame:
        """The examples, each with its whole document, since a fact's own passage would give its label away."""
        return whole_documents(self.examples, *self.documents) if self.documents else self.examples

    @cached_property
    def has_text(self) -> bool:
        return bool((self.examples["text"] != "").any())


class Offer(NamedTuple):
    """A relation to suggest for each example. The empty string offers none."""

    label: pd.Series
    confidence: np.ndarray | float  # that it holds, if the label is wrong
    reversed: np.ndarray | bool = False


class Found(NamedTuple):
    """`columns` has the features, which are 0 where they are left out, and whatever the reasons need."""

    columns: Mapping[str, np.ndarray | pd.Series]
    offers: Sequence[Offer] = ()


class Feature(NamedTuple):
    """A column that rises with the odds that a label of one kind is wrong."""

    name: str
    kind: str
    assumed: float = 0.0  # its weight, if the benchmarks cannot measure it
    needs_reader: bool = False
    neutral: float = 0.0  # above this value it is a reason to doubt the label


class Reason(NamedTuple):
    """What these `features` say of one example, in words. Their weights decide whether it is given."""

    text: str
    features: tuple[str, ...]


@dataclass(frozen=True)
class Signal:
    """`reasons` gets one example, with the columns of the examples, the predictions and every signal."""

    name: str
    features: tuple[Feature, ...]
    find: Callable[[SignalInputs], Found]
    reasons: Callable[[Any, Relations], Iterable[Reason]] = lambda example, relations: ()
