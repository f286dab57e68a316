"""What reviews have shown so far, as the ranking learns from it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from auditor.corpus.examples import Directed
from auditor.store.ledger import Judgement


class ModelAnswer(NamedTuple):
    doubt: float  # the model's probability that the label is wrong; 0 or 1 where it gave none
    holds: tuple[Directed, ...] = ()


@dataclass(frozen=True)
class Taught:
    """By row. `verdicts` are what people decided, and `answers` are what language models said."""

    verdicts: Mapping[int, Judgement] = field(default_factory=dict)
    answers: Mapping[int, ModelAnswer] = field(default_factory=dict)

    def passing_over(self, rows: Iterable[int]) -> "Taught":
        """With these rows counted as reviewed, though they teach nothing."""
        return Taught({**dict.fromkeys(rows, Judgement("unsure")), **self.verdicts}, self.answers)
