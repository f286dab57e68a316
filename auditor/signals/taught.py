"""What reviews have shown so far, as the ranking learns from it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from auditor.corpus.examples import Directed


class Finding(NamedTuple):
    """About one example's label."""

    wrong: bool | None  # None for unsure, a bad span and a dispute
    holds: tuple[Directed, ...] = ()  # may name relations that the dataset never uses
    rejected: tuple[Directed, ...] = ()
    complete: bool = False  # nothing but `holds` holds


class ModelAnswer(NamedTuple):
    doubt: float  # the model's probability that the label is wrong; 0 or 1 where it gave none
    holds: tuple[Directed, ...] = ()


@dataclass(frozen=True)
class Taught:
    """By row. `findings` are people's, and take a row off the suspects. `answers` are evidence, and never do."""

    findings: Mapping[int, Finding] = field(default_factory=dict)
    answers: Mapping[int, ModelAnswer] = field(default_factory=dict)
