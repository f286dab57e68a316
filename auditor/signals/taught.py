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

    @property
    def is_open(self) -> bool:
        """It is about other relations only, so the label is still to be judged."""
        return self.wrong is None and bool(self.holds or self.rejected)


class ModelAnswer(NamedTuple):
    doubt: float  # the model's probability that the label is wrong; 0 or 1 where it gave none
    holds: tuple[Directed, ...] = ()


@dataclass(frozen=True)
class Taught:
    """By row. `findings` are people's, and `answers` are models'."""

    findings: Mapping[int, Finding] = field(default_factory=dict)
    answers: Mapping[int, ModelAnswer] = field(default_factory=dict)

    @property
    def reviewed(self) -> list[int]:
        """The rows whose label a person has judged, which are suspects no longer."""
        return [row for row, finding in self.findings.items() if not finding.is_open]
