"""What the reviewers together say about each example."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from auditor.corpus.examples import Correction
from auditor.store.folder import Store
from auditor.store.ledger import HUMAN, REVERSED, Facts, Verdict, read_verdicts

CONFLICT = Facts("conflict")
KINDS = ("missing", "unsupported", "wrong relation")


@dataclass(frozen=True)
class Judged:
    """An example that has been reviewed."""

    row: int
    label: str
    negative: str
    facts: Facts
    opinions: dict[str, Verdict]  # each reviewer's latest, without adjudications
    through: frozenset[str]
    source: str

    @property
    def wrong(self) -> bool | None:
        """None for unsure, bad-span and conflict."""
        holds = self.facts.truth_of(self.label, self.negative)
        return None if holds is None else not holds

    @property
    def kind(self) -> str | None:
        """Of a wrong label. A rejected relation is unsupported, unless some other is known to hold."""
        if not self.wrong:
            return None
        if self.label == self.negative:
            return "missing"
        related = self.facts.truth_of(self.negative, self.negative) is False
        return "wrong relation" if related else "unsupported"

    @property
    def correction(self) -> Correction | None:
        if not self.wrong or not self.facts.holds:
            return None
        first = self.facts.holds[0]
        return Correction(first.removesuffix(REVERSED), first.endswith(REVERSED))

    @property
    def lacks_label(self) -> bool:
        """The label cannot stand, and no other was given."""
        return self.facts.status == "bad-span" or bool(self.wrong and not self.facts.holds)


def judge(store: Store, verdicts: Iterable[Verdict] | None = None) -> dict[str, Judged]:
    """By example id."""
    by_example: dict[str, list[Verdict]] = defaultdict(list)
    for verdict in read_verdicts(store.database).values() if verdicts is None else verdicts:
        by_example[verdict.example].append(verdict)
    rows = store.rows_of(list(by_example))
    labels = store.examples["label"].iloc[rows].tolist()
    return {
        id: _judged(int(row), label, store.negative, history)
        for (id, history), row, label in zip(by_example.items(), rows, labels, strict=True)
    }


def _judged(row: int, label: str, negative: str, history: list[Verdict]) -> Judged:
    through = frozenset(kind for verdict in history for kind in verdict.through)
    history = [verdict for verdict in history if verdict.source == HUMAN] or history  # people come before models
    opinions = {verdict.reviewer: verdict for verdict in history if not verdict.adjudicates}
    rulings = [at for at, verdict in enumerate(history) if verdict.adjudicates]
    # A ruling replaces the opinions before it. One given afterwards can reopen the matter.
    standing = {verdict.reviewer: verdict for verdict in history[rulings[-1] :]} if rulings else opinions
    facts = combine([verdict.facts for verdict in standing.values()], negative)
    return Judged(row, label, negative, facts, opinions, through, history[-1].source)


def combine(opinions: list[Facts], negative: str) -> Facts:
    """Their union if no two contradict each other. `unsure` yields to an answer."""
    given = [facts for facts in opinions if facts.status != "unsure"] or opinions
    if len(set(given)) == 1:
        return given[0]
    if any(facts.status != "decided" for facts in given):
        return CONFLICT
    for first, second in combinations(given, 2):
        for relation in {*first.holds, *first.rejected, *second.holds, *second.rejected}:
            if {first.truth_of(relation, negative), second.truth_of(relation, negative)} == {True, False}:
                return CONFLICT
    holds = tuple(dict.fromkeys(relation for facts in given for relation in facts.holds))
    rejected = tuple(sorted({relation for facts in given for relation in facts.rejected}))
    return Facts("decided", holds, rejected, any(facts.complete for facts in given))


def agreement(judged: Mapping[str, Judged]) -> dict[str, float | int | None] | None:
    """Krippendorff's alpha on whether the label is right, over examples that two or more reviewers decided.

    None without such examples; alpha is None when every answer is the same.
    """
    units = []
    for each in judged.values():
        answers = [verdict.facts.truth_of(each.label, each.negative) for verdict in each.opinions.values()]
        if answers.count(True) + answers.count(False) > 1:
            units.append((answers.count(True), answers.count(False)))
    if not units:
        return None
    import krippendorff

    counts = np.array(units)
    alpha = (
        float(krippendorff.alpha(value_counts=counts, level_of_measurement="nominal")) if counts.sum(0).all() else None
    )
    return {"examples": len(units), "alpha": alpha}


def wrong_by_row(judged: Mapping[str, Judged]) -> dict[int, bool | None]:
    return {each.row: each.wrong for each in judged.values()}
