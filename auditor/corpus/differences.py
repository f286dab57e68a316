"""What corrections really do to a record, found by reading it before and after.

A format may keep a fact, refuse a second relation or already have the new one. So nothing is counted from what was
asked: every list and count of a release is a view of these differences.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Mapping
from typing import NamedTuple

from auditor.corpus.examples import Correction, Directed
from auditor.corpus.formats.base import UNLISTED, Pair
from auditor.corpus.formats.spans import NOT_FOUND
from auditor.corpus.labels import one_label


class Difference(NamedTuple):
    """With both `lost` and `gained` it is a relabelling, and otherwise a removal or an addition."""

    id: str
    lost: str
    gained: Directed | None
    cause: str  # the example whose correction made it: its own, unless the reverse pair took the relation


class Statement(NamedTuple):
    """What a file says of one ordered pair. A pair that it does not list has the empty label."""

    text: str
    head: Hashable  # a span of the text, a name that it lacks, or an entity of the record's document
    tail: Hashable
    label: str

    def corrected(self, label: str, swap: bool) -> "Statement":
        head, tail = (self.tail, self.head) if swap else (self.head, self.tail)
        return Statement(self.text, head, tail, label)

    @property
    def place(self) -> tuple[str, frozenset[Hashable]]:
        """The same for a pair and its reverse."""
        return self.text, frozenset((self.head, self.tail))


def statement_of(pair: Pair, unlisted: str = UNLISTED) -> Statement:
    """`unlisted` is the label that the format gives the pairs that its files leave out."""
    label = one_label(pair.label) or ""
    if label in (unlisted, UNLISTED):
        label = ""
    if pair.document:
        return Statement("", *pair.entities, label)
    head, tail = (each.name if each.start == NOT_FOUND else each[:2] for each in (pair.head, pair.tail))
    return Statement(str(pair.text), head, tail, label)


def compare(
    examples: Mapping[str, Statement],
    asked: Mapping[str, Correction | None],
    before: Iterable[Statement],
    after: Iterable[Statement],
) -> tuple[list[Difference], list[str]]:
    """One record's differences, and the ids of its examples whose label was to go and is still there.

    `examples` are all of the record's, by id, and `asked` the corrections to them. `before` and `after` are what the
    record stated before it was corrected, and what it states now.
    """
    old, new = Counter(before), Counter(after)
    results = {id: wanted(examples[id], correction) for id, correction in asked.items()}
    rejected = [id for id in asked if examples[id] not in results[id]]
    losers = _losers(examples, rejected, old - new)
    causes = {examples[id].place: id for id in asked}
    askers: dict[Statement, list[str]] = defaultdict(list)
    for id, statements in results.items():
        for statement in statements:
            askers[statement].append(id)
    overwritten = {examples[id][:3]: id for id in losers if id not in asked}

    gains: dict[str, list[Directed]] = defaultdict(list)
    for statement in (each for each in (new - old).elements() if each.label):
        # A format may respell a label, so that nobody asked for just this one.
        asker = askers[statement].pop(0) if askers[statement] else causes.get(statement.place, next(iter(asked)))
        id = overwritten.get(statement[:3], asker)
        is_reversed = statement.head != examples[id].head and statement.head == examples[id].tail
        gains[id].append(Directed(statement.label, is_reversed))

    differences, unmade = [], []
    for id in dict.fromkeys([*losers, *gains]):
        cause = id if id in asked else causes.get(examples[id].place, next(iter(asked)))
        lost, gained = examples[id].label if id in losers else "", gains[id]
        differences.append(Difference(id, lost, gained[0] if gained else None, cause))
        differences += [Difference(id, "", relation, cause) for relation in gained[1:]]
    for id in rejected:
        is_filled = not examples[id].label and (id in gains or any(map(new.__contains__, results[id])))
        if id not in losers and not is_filled:
            unmade.append(id)
    return differences, unmade


def wanted(example: Statement, correction: Correction | None) -> list[Statement]:
    """What the correction asks for in the example's place."""
    relations = correction.relations if correction else []
    # The audit may spell the label in another case than this row does.
    spelling = {example.label.casefold(): example.label}
    return [example.corrected(spelling.get(label.casefold(), label), swap) for label, swap in relations]


def _losers(examples: Mapping[str, Statement], rejected: list[str], gone: Counter[Statement]) -> dict[str, None]:
    """The ids of the examples whose statement is `gone`. Of duplicates, the `rejected` ones are taken first."""
    losers: dict[str, None] = {}
    for id in [*rejected, *examples]:
        if id not in losers and examples[id].label and gone[examples[id]] > 0:
            gone[examples[id]] -= 1
            losers[id] = None
    return losers
