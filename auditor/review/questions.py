"""An example as a reviewer sees it, and what their answer says of it.

The page asks one claim, and keeps a few alternatives behind it. Label Studio and a language model get all the options
at once. Neither form tells whether a statement is the example's label.
"""

import random
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from auditor.corpus.examples import Directed, marked_sentence, reverse_rows
from auditor.errors import AuditorError
from auditor.predictions.guesses import guesses_of
from auditor.predictions.summaries import ALTERNATIVES
from auditor.relations.relation import turned
from auditor.review.answers import audit_answers
from auditor.review.names import names_of
from auditor.review.pairs import other_labels
from auditor.review.rewording import earlier_wordings
from auditor.signals.stored import audit_relations
from auditor.store.folder import Store
from auditor.store.ledger import Judgement

OPTIONS = 4  # with the claim
GUESSED, GUESSED_REVERSE = ":guessed-forward", ":guessed-reverse"


@dataclass(frozen=True)
class Option:
    label: str
    guideline: str
    statement: str
    reverse: str  # empty where the other direction is not asked about
    guessed: bool = False  # the wording may have its entities the wrong way round

    def value(self, is_reversed: bool) -> str:
        """For another tool's task. It marks a guess, since the wording may be corrected before the answer is back."""
        if self.guessed:
            return self.label + (GUESSED_REVERSE if is_reversed else GUESSED)
        return str(Directed(self.label, is_reversed))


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
                "This audit has predictions but no sentences, so there is nothing to read. "
                "Start one from the dataset with `auditor disagreements DATASET --predictions PATH`."
            )
        self.store, self.examples = store, store.examples
        self.negative, self.relations, self.answers = store.negative, audit_relations(store), audit_answers(store)
        self.counts: pd.Series = store.kept("label counts", (), self.examples["label"].value_counts)
        self.labels = [label for label in self.counts.index if label != self.negative]  # commonest first
        self.reverse_rows: np.ndarray = store.kept("reverse rows", (), lambda: reverse_rows(self.examples))

    @cached_property
    def alternatives(self) -> pd.DataFrame:
        return guesses_of(self.store).table[["prediction", *ALTERNATIVES]]

    def statements(self, row: int, claim: Directed | None = None, also: Sequence[Directed] = ()) -> list[Directed]:
        """The claim, and then its alternatives in shuffled order, with `also` among them.

        Unless a `claim` is given it is the label, or the likeliest relation where the label is "no relation". So every
        example is asked alike, and a yes may as well contradict the label as confirm it.
        """
        example = self.examples.iloc[row]
        likely = self._likely(row)
        needed = [claim] if claim else []
        needed += self.askable(row, [Directed(example.label), *also])
        if not (first := needed[:1] or self.askable(row, likely)[:1]):
            return []
        opposite = Directed(first[0].label, not first[0].reversed)
        needed = self.distinct(row, [*first, *needed])
        every = self.distinct(row, [*needed, *self.askable(row, [opposite, *likely])])
        others = sorted(every[1 : max(OPTIONS, len(needed) + 1)])
        random.Random(example.id).shuffle(others)
        return [every[0], *others]

    def likeliest(self, row: int, suggested: Sequence[Directed] = ()) -> Directed:
        """The first of `statements`, for a pair with no relation. If none can be asked, it is "no relation"."""
        found = self.askable(row, suggested) or self.askable(row, self._likely(row))
        return found[0] if found else Directed(self.negative)

    def statement(self, relation: Directed, head: str, tail: str) -> str:
        return self.relations[relation.label].statement(*((tail, head) if relation.reversed else (head, tail)))

    def askable(self, row: int, relations: Iterable[Directed]) -> list[Directed]:
        named = (each for each in relations if each.label not in ("", self.negative, *self._mirrored(row)))
        return [each for each in named if not each.reversed or self._has_reverse(row, each.label)]

    def distinct(self, row: int, relations: Iterable[Directed]) -> list[Directed]:
        """The first of those that read the same."""
        names = self.names(row)
        found: dict[str, Directed] = {}
        for each in map(self.offered_as, relations):
            found.setdefault(self.statement(each, *names), each)
        return list(found.values())

    def ask(self, row: int) -> Question:
        example = self.examples.iloc[row]
        labels = [example.label, *self.alternatives.iloc[row], *self.labels[: 2 * OPTIONS]]
        offered = sorted(self._distinct([each for each in labels if each not in self._mirrored(row)])[:OPTIONS])
        random.Random(example.id).shuffle(offered)
        head, tail = self.names(row)
        options = [self._option(row, label, head, tail) for label in [*offered, self.negative]]
        statements = {option.statement for option in options}
        options = [replace(option, reverse="") if option.reverse in statements else option for option in options]
        return Question(example.id, marked_sentence(example), head, tail, options)

    def judgement(self, row: int, chosen: Iterable[Directed], offered: Iterable[Directed]) -> Judgement:
        """What it says about the example that, of the `offered` statements, the `chosen` ones are true."""
        chosen = [self.answers.directed(label, turn and not self.is_symmetric(label)) for label, turn in chosen]
        offered = [self.answers.directed(label, turn and not self.is_symmetric(label)) for label, turn in offered]
        if Directed(self.negative) in offered:  # the full question, in which one option stands for two such labels
            offered += [Directed(self.other_way(each.label)) for each in offered if self._carries_direction(each.label)]
        # "B is part of A" stands for `has part`, and for `part of` in reverse. Choosing one denies neither.
        read = {self._wording(each) for each in chosen if each.reversed} - {""}
        same = {each for each in offered if self._wording(each) in read}
        chosen += same & {Directed(self.examples["label"].iloc[row])}
        # Another example's fact goes only if the whole list is denied, and never because its tick was forgotten.
        spared = self.other_facts(row) if set(chosen) - {Directed(self.negative)} else []
        holds = self.holding(row, chosen)
        if not {Directed(self.negative), Directed(self.examples["label"].iloc[row])} & {*chosen, *offered}:
            holds = [each for each in holds if each.label != self.negative]  # this direction was not asked about
        return self.answers.chosen(holds, set(offered) - same - set(spared))

    def other_facts(self, row: int) -> list[Directed]:
        """The relations that other examples give the same pair, in the same direction."""
        labels = other_labels(self.store, [self.examples["id"].iloc[row]])[row] - {self.negative}
        return list(map(Directed, sorted(labels)))

    def task_judgement(self, row: int, written: str) -> Judgement:
        """For an answer that lists all the relations that hold, by their `Option.value`.

        If the label was chosen against a guess that nobody has confirmed since, either of the two may be backwards.
        """
        chosen, own = [], self.examples["label"].iloc[row]
        for part in written.split("|"):
            name = part.removesuffix(GUESSED).removesuffix(GUESSED_REVERSE)
            relation = self.answers.relation(name)
            if name != part:
                guesses = [each for each in earlier_wordings(self.store, relation.label) if each.guessed]
                was_turned = bool(guesses) and guesses[-1].is_backwards
                relation = self.answers.directed(relation.label, part.endswith(GUESSED_REVERSE) != was_turned)
                if self.is_guessed(own) and relation == self.answers.directed(own, True):
                    return Judgement("unsure")
            chosen.append(relation)
        return self.answers.chosen(self.holding(row, chosen), (), complete=True)

    def names(self, row: int) -> tuple[str, str]:
        [head], [tail] = (names_of(self.store, self.examples.iloc[row : row + 1], role) for role in ("head", "tail"))
        return head, tail

    def is_guessed(self, label: str) -> bool:
        """Whether its wording may be backwards."""
        return self.relations[label].source in ("guessed", "turned") and not self.is_symmetric(label)

    def is_symmetric(self, label: str) -> bool:
        return self.relations[label].symmetric

    def other_way(self, label: str) -> str:
        """`Cause(e2,e1)` for `Cause(e1,e2)`. Any other label serves both directions."""
        return self.answers.directed(label, True).label

    def offered_as(self, relation: Directed) -> Directed:
        """Two labels that differ only in direction are one option."""
        both = {relation.label, self.other_way(relation.label)}
        first = min([label for label in both if label.casefold() in self.answers.known] or [relation.label])
        return Directed(first, relation.reversed != (first != relation.label))

    def holding(self, row: int, holds: list[Directed]) -> list[Directed]:
        """A swap never repeats another example."""
        if holds and self.reverse_rows[row] >= 0 and all(each.reversed for each in holds):
            return [Directed(self.negative), *holds]
        return sorted(holds, key=lambda each: each.reversed)  # the first one becomes the corrected label

    def _likely(self, row: int) -> list[Directed]:
        return [Directed(label) for label in (*self.alternatives.iloc[row], *self.labels[: 2 * OPTIONS])]

    def _mirrored(self, row: int) -> list[str]:
        """The symmetric relations that are asked of the reverse pair."""
        return [label for label, is_mirror in self.store.mirrors.items() if is_mirror[row]]

    def _wording(self, relation: Directed) -> str:
        wording = self.relations[relation.label].wording
        return turned(wording) if relation.reversed else wording

    def _distinct(self, labels: list[str]) -> list[str]:
        relations = (Directed(label) for label in labels if label not in ("", self.negative))
        return list(dict.fromkeys(self.offered_as(each).label for each in relations))

    def _carries_direction(self, label: str) -> bool:
        return self.other_way(label) != label

    def _has_reverse(self, row: int, label: str) -> bool:
        """Whether the relation is asked the other way round too. A reverse pair that is an example is judged there."""
        both_ways = self.reverse_rows[row] < 0 or self.is_guessed(label) or self._carries_direction(label)
        return both_ways and not self.is_symmetric(label)

    def _option(self, row: int, label: str, head: str, tail: str) -> Option:
        relation, guessed = self.relations[label], self.is_guessed(label)
        if label == self.negative:
            return Option(label, relation.guideline, "No relation is stated.", "")
        reverse = relation.statement(tail, head) if self._has_reverse(row, label) else ""
        return Option(label, relation.guideline, relation.statement(head, tail), reverse, guessed)
