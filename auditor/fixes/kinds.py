"""The kinds of change. A batch holds one kind, and its name says that kind in the relations' present words."""

from collections.abc import Mapping
from typing import Literal

import msgspec

from auditor.corpus.examples import Directed
from auditor.relations import Relations
from auditor.review.answers import renamed

Action = Literal["remove", "relabel", "add"]
NOTHING = Directed("")  # in place of the new relation, for a removal
OTHERS = {"remove": "Remove other doubted relations", "relabel": "Relabel other examples", "add": "Add other facts"}


class Kind(msgspec.Struct, frozen=True):
    """What is done to examples of one `label`, or to the pairs that a rule's `steps` link.

    With only an `action`, it stands for all the kinds that are too rare for a batch of their own.
    """

    action: Action
    label: str = ""
    new: Directed = NOTHING
    steps: tuple[Directed, ...] = ()  # from the pair's head to its tail
    title: str = ""  # the name that an earlier release gave it

    def renamed(self, labels: Mapping[str, str]) -> "Kind":
        new, *steps = (renamed(each, labels) for each in (self.new, *self.steps))
        return Kind(self.action, labels.get(self.label, self.label), new, tuple(steps), self.title)

    def name(self, relations: Relations) -> str:
        def title(relation: Directed) -> str:
            return relation.label if relation.label == relations.negative else relations.title(relation)

        if self.title or self == Kind(self.action):
            return self.title or OTHERS[self.action]
        if self.steps:
            return f"Add {self.new} by rule: {self._rule(relations)}"
        if self.action == "remove":
            return f"Remove doubted {title(Directed(self.label))}"
        if self.action == "add":
            return f"Add {title(self.new)}"
        return f"Relabel {title(Directed(self.label))} as {title(self.new)}"

    def _rule(self, relations: Relations) -> str:
        """One step is told by names, since a relation and its inverse have the same wording."""

        def said(relation: Directed, head: str, tail: str) -> str:
            ends = (tail, head) if relation.reversed else (head, tail)
            return relations[relation.label].statement(*ends).rstrip(".")

        if len(self.steps) == 2:
            first, second = self.steps
            chain = f"{said(first, 'A', 'B')}, and {said(second, 'B', 'C')}, so {said(self.new, 'A', 'C')}"
            return f"{chain} (from {first} then {second})"
        given, follows = relations.title(self.steps[0].label), relations.title(self.new)
        if self.steps[0].reversed:
            return f"the reverse pair has {given}, so this one has {follows}"
        return f"a pair that has {given} also has {follows}"
