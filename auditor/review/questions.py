"""An example as a reviewer sees it: the label is one of several alternatives, and nothing shows which."""

import random
from dataclasses import dataclass

from auditor.corpus.examples import marked_sentence, reverse_rows
from auditor.errors import AuditorError
from auditor.predictions.current import predictions_of
from auditor.predictions.summary import ALTERNATIVES
from auditor.signals.stored import audit_relations
from auditor.store.folder import Store

OPTIONS = 4


@dataclass(frozen=True)
class Option:
    label: str
    name: str
    description: str
    statement: str
    reverse: str  # empty where the other direction is not asked about


@dataclass(frozen=True)
class Question:
    id: str
    sentence: str
    head: str
    tail: str
    options: list[Option]


class Questions:
    def __init__(self, store: Store) -> None:
        if not store.dataset.has_text:
            raise AuditorError(
                "This audit has no sentences to read. "
                "Start one with `auditor disagreements DATASET --predictions PATH`."
            )
        self.examples, self.alternatives = store.examples, predictions_of(store).table[["prediction", *ALTERNATIVES]]
        self.negative, self.relations = store.negative, audit_relations(store)
        self.labels = [label for label in self.examples["label"].value_counts().index if label != self.negative]
        # A reverse pair that is an example of its own is judged there.
        self.asks_reverse = reverse_rows(self.examples) < 0

    def option(self, row: int, label: str) -> Option:
        example = self.examples.iloc[row]
        head, tail = (
            example.text[example.head_start : example.head_end],
            example.text[example.tail_start : example.tail_end],
        )
        relation = self.relations[label]
        if label == self.negative:
            return Option(label, relation.name, relation.description, "No relation is stated.", "")
        reverse = relation.statement(tail, head) if self.asks_reverse[row] else ""
        return Option(label, relation.name, relation.description, relation.statement(head, tail), reverse)

    def ask(self, row: int, also: list[str] | None = None) -> Question:
        example = self.examples.iloc[row]
        wanted = [example.label, *(also or []), *self.alternatives.iloc[row], *self.labels[: OPTIONS + 1]]
        offered = sorted(
            [label for label in dict.fromkeys(wanted) if label not in ("", self.negative)][
                : max(OPTIONS, 1 + len(also or []))
            ]
        )
        random.Random(example.id).shuffle(offered)
        return Question(
            example.id,
            marked_sentence(example),
            example.text[example.head_start : example.head_end],
            example.text[example.tail_start : example.tail_end],
            [self.option(row, label) for label in [*offered, self.negative]],
        )
