"""The kinds of change. A batch holds one kind, and its name says that kind in the relations' present words."""

from collections.abc import Mapping

import msgspec

from auditor.corpus.examples import Directed
from auditor.corpus.relations import Relations
from auditor.review.answers import renamed

NOTHING = Directed("")  # in place of the new relation, for a removal
OTHER_REMOVALS = "Remove other doubted relations"


class Kind(msgspec.Struct, frozen=True):
    """Examples of one `label`, or the pairs that a rule's `steps` lead to, or else rare removals of any label."""

    label: str = ""
    new: Directed = NOTHING
    steps: tuple[Directed, ...] = ()  # from the pair's head to its tail
    types: tuple[str, ...] = ("", "")  # of those two, where the rule is for some types alone

    def renamed(self, labels: Mapping[str, str]) -> "Kind":
        new, *steps = (renamed(each, labels) for each in (self.new, *self.steps))
        return Kind(labels.get(self.label, self.label), new, tuple(steps), self.types)

    def name(self, relations: Relations) -> str:
        def title(relation: Directed) -> str:
            return relation.label if relation.label == relations.negative else relations.title(relation)

        if self.steps:
            action = f"Remove {relations.negative}" if self.new == NOTHING else f"Add {self.new}"
            return f"{action} by rule: {self._one_step(relations) if len(self.steps) == 1 else self._chain(relations)}"
        if self.new != NOTHING:
            return f"Relabel {title(Directed(self.label))} as {title(self.new)}"
        return f"Remove doubted {title(Directed(self.label))}" if self.label else OTHER_REMOVALS

    def _one_step(self, relations: Relations) -> str:
        """By names, since a relation and its inverse have the same wording."""
        [step], types = self.steps, self._typed("head", "tail")
        body = f"the {'reverse ' if step.reversed else ''}pair has {relations.title(step.label)}"
        follows = "a relation is missing" if self.new == NOTHING else f"this one has {relations.title(self.new)}"
        return f"{body}, so {follows} ({'; '.join(types)})" if types else f"{body}, so {follows}"

    def _chain(self, relations: Relations) -> str:
        def said(relation: Directed, head: str, tail: str) -> str:
            ends = (tail, head) if relation.reversed else (head, tail)
            return relations[relation.label].statement(*ends).rstrip(".")

        first, second = self.steps
        follows = "a relation is missing" if self.new == NOTHING else said(self.new, "A", "C")
        details = "; ".join([f"from {first} then {second}", *self._typed("A", "C")])
        return f"{said(first, 'A', 'B')}, and {said(second, 'B', 'C')}, so {follows} ({details})"

    def _typed(self, *ends: str) -> list[str]:
        return [f"{end}: {name}" for end, name in zip(ends, self.types, strict=True) if name]
