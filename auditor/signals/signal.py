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

KINDS = MISSING, UNSUPPORTED = "missing", "unsupported"  # of a no-relation label, and of any other
FURTHER = "further"  # no kind of wrong label: a document's pair has a fact, and lacks another


@dataclass(frozen=True)
class SignalInputs:
    """All that is known before any verdict. The frames have a row per example."""

    examples: pd.DataFrame
    predictions: pd.DataFrame
    relations: Relations
    votes: bool = False  # the predictions are shares of votes, and not probabilities
    statements: pd.DataFrame | None = None
    links: PropertyLinks = field(default_factory=dict)
    entailment: pd.DataFrame | None = None  # the other signals, and the reader's log_odds, rival_log_odds and expected
    documents: tuple[pd.DataFrame, pd.DataFrame] | None = None  # and their mentions
    mirrors: Mirrors = field(default_factory=dict)

    @cached_property
    def missing(self) -> np.ndarray:
        return (self.examples["label"] == self.relations.negative).to_numpy()

    @property
    def whole_documents(self) -> pd.DataFrame | None:
        return whole_documents(self.examples, *self.documents) if self.documents else None

    @cached_property
    def has_text(self) -> bool:
        return bool((self.examples["text"] != "").any())


class Offer(NamedTuple):
    """A relation to suggest for each example. The empty string offers none."""

    label: pd.Series
    confidence: np.ndarray | float  # that it holds, if the label is wrong
    reversed: np.ndarray | bool = False
    rule: pd.Series | str = ""  # as in "P800 where the reverse pair is P175", without the relation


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


class Reason(NamedTuple):
    strength: float  # about the log-odds that it adds
    text: str


@dataclass(frozen=True)
class Signal:
    """`reasons` gets one example, with the columns of the examples, the predictions and every signal."""

    name: str
    features: tuple[Feature, ...]
    find: Callable[[SignalInputs], Found]
    reasons: Callable[[Any, Relations], Iterable[Reason]] = lambda example, relations: ()
