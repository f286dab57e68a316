"""What the verdicts decide. The rate, the suspects, the scores and the export all read it from here.

People decide, and a model's answers are evidence. A reviewer's latest answer is their opinion. Opinions that
contradict each other are a conflict, and a ruling stands above them all until another ruling replaces it.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from auditor.corpus.examples import Correction, Directed
from auditor.signals.taught import Finding, ModelAnswer, Taught
from auditor.store.folder import Store
from auditor.store.ledger import HUMAN, SIMULATED, SOURCES, Facts, Verdict, read_verdicts, withdrawn_ids

CONFLICT = Facts("conflict")
KINDS = MISSING, UNSUPPORTED, WRONG_RELATION = "missing", "unsupported", "wrong relation"


@dataclass(frozen=True)
class Decision:
    """About an example that has a verdict."""

    row: int
    label: str
    negative: str
    facts: Facts
    opinions: dict[str, Verdict]  # by `Verdict.person`
    ruling: Verdict | None
    through: frozenset[str]
    is_shared: bool = False  # the verdicts were given on an exact duplicate

    def truth_of(self, relation: Directed) -> bool | None:
        return self.facts.truth_of(relation, self.negative)

    def finding(self, facts: Facts) -> Finding:
        """What these facts teach about the example."""
        return Finding(is_wrong(facts, self.label, self.negative), facts.holds, facts.rejected, facts.complete)

    @property
    def deciders(self) -> list[Verdict]:
        return [self.ruling] if self.ruling else list(self.opinions.values())

    @property
    def wrong(self) -> bool | None:
        """None for unsure, bad-span and conflict."""
        return is_wrong(self.facts, self.label, self.negative)

    @property
    def is_open(self) -> bool:
        """The verdicts are about other relations only, so the label is still to be judged."""
        return self.facts.status == "decided" and self.wrong is None

    @property
    def kind(self) -> str | None:
        """Of a wrong label. A rejected relation is unsupported, unless some other is known to hold."""
        if not self.wrong:
            return None
        if self.label == self.negative:
            return MISSING
        return WRONG_RELATION if self.truth_of(Directed(self.negative)) is False else UNSUPPORTED

    @property
    def correction(self) -> Correction | None:
        if not self.wrong or not self.facts.holds:
            return None
        first, *others = self.facts.holds
        return Correction(*first, tuple(each for each in others if each.label != self.negative))

    @property
    def lacks_label(self) -> bool:
        """The label cannot stand, and no other was given."""
        return self.facts.status == "bad-span" or bool(self.wrong and not self.facts.holds)


class Decisions(Mapping[str, Decision]):
    """By example id. With `machine_verdicts`, models decide where no person has answered."""

    def __init__(self, store: Store, *, machine_verdicts: bool = False) -> None:
        self.store, self.negative = store, store.negative
        self.sources = SOURCES if machine_verdicts else (HUMAN, SIMULATED) if store.is_demo else (HUMAN,)
        self.verdicts: dict[int, Verdict] = {}  # all that are not withdrawn, oldest first
        self.evidence: dict[str, Decision] = {}  # what those say who do not decide
        self._decided: dict[str, Decision] = {}
        self._history: dict[tuple[str, str], list[Verdict]] = defaultdict(list)
        self.refresh()

    def __getitem__(self, id: str) -> Decision:
        return self._decided[id]

    def __iter__(self) -> Iterator[str]:
        return iter(self._decided)

    def __len__(self) -> int:
        return len(self._decided)

    @property
    def reviewed(self) -> dict[str, Decision]:
        """Without the examples whose verdicts left the label itself unjudged."""
        return {id: each for id, each in self.items() if not each.is_open}

    def history(self, id: str, version: str = "") -> list[Verdict]:
        """The example's own verdicts and notes, from every source. With a `version`, those that are set aside."""
        return self._history.get((id, version), [])

    def refresh(self) -> bool:
        """Takes in what has been added or withdrawn since, by any command. Returns whether there was any."""
        gone = [self.verdicts.pop(id) for id in withdrawn_ids(self.store.database) & self.verdicts.keys()]
        new = read_verdicts(self.store.database, after=next(reversed(self.verdicts), 0))
        self.verdicts |= {verdict.id: verdict for verdict in new}
        for verdict in gone:
            self._history[verdict.example, verdict.version].remove(verdict)
        for verdict in new:
            self._history[verdict.example, verdict.version].append(verdict)
        if touched := {verdict.example for verdict in [*gone, *new] if not verdict.version}:
            self._decide_again(touched)
        return bool(touched)

    def _decide_again(self, ids: set[str]) -> None:
        twins, examples = self.store.twins, self.store.data.examples
        rows = np.flatnonzero(np.isin(twins, twins[self.store.rows_of(ids)]))
        members = list(
            zip(rows.tolist(), *(examples[name].iloc[rows].tolist() for name in ("id", "label")), strict=True)
        )
        pooled: dict[int, list[Verdict]] = defaultdict(list)
        for row, id, _ in members:
            pooled[twins[row]] += self.history(id)
        others = [source for source in SOURCES if source not in self.sources]
        for results, ranks in ((self._decided, [[HUMAN], self.sources]), (self.evidence, [others])):
            for row, id, label in members:
                results.pop(id, None)
                for sources in ranks:
                    own = _decide(row, label, self.negative, self.history(id), sources)
                    if found := own or _shared(_decide(row, label, self.negative, pooled[twins[row]], sources)):
                        results[id] = found
                        break

    def taught(self) -> Taught:
        findings = {each.row: each.finding(each.facts) for each in self.values()}
        answers = {
            each.row: ModelAnswer(doubt, each.facts.holds)
            for each in self.evidence.values()
            if (doubt := model_doubt(each)) is not None
        }
        return Taught(findings, answers)

    @property
    def caveat(self) -> str:
        """For every output that rests on these decisions. Empty when they are all people's."""
        sources = [each.deciders[0].source for each in self.values() if each.deciders[0].source != HUMAN]
        if not sources:
            return ""
        kinds = " and ".join("simulated" if name == SIMULATED else "model-labelled" for name in sorted(set(sources)))
        share = "All" if len(sources) == len(self) else f"{len(sources):,} of the"
        return f"{share} {len(self):,} examples decided here are {kinds}, and not judged by people."


def is_wrong(facts: Facts, label: str, negative: str) -> bool | None:
    holds = facts.truth_of(Directed(label), negative)
    return None if holds is None else not holds


def model_doubt(evidence: Decision) -> float | None:
    """The mean of the models' probabilities that the label is wrong. None if none of them could tell."""
    doubts = [
        float(wrong) if verdict.doubt is None else verdict.doubt
        for verdict in evidence.deciders
        if (wrong := is_wrong(verdict.facts, evidence.label, evidence.negative)) is not None
    ]
    return sum(doubts) / len(doubts) if doubts else None


def _decide(row: int, label: str, negative: str, history: list[Verdict], sources: Iterable[str]) -> Decision | None:
    answers = sorted(
        (verdict for verdict in history if verdict.source in sources and verdict.facts.is_answer),
        key=lambda verdict: verdict.id,
    )
    opinions = {verdict.person: verdict for verdict in answers if not verdict.adjudicates}
    # Whoever is unsure of a dispute has not ruled on it.
    ruling = next((each for each in reversed(answers) if each.adjudicates and each.facts.status != "unsure"), None)
    if not (opinions or ruling):
        return None
    facts = ruling.facts if ruling else combine([verdict.facts for verdict in opinions.values()], negative)
    through = frozenset(kind for verdict in answers for kind in verdict.through)
    return Decision(row, label, negative, facts, opinions, ruling, through)


def _shared(decision: Decision | None) -> Decision | None:
    return decision and replace(decision, through=frozenset(), is_shared=True)


def combine(opinions: list[Facts], negative: str) -> Facts:
    """Their union if no two contradict each other. `unsure` yields to an answer."""
    given = [facts for facts in opinions if facts.status != "unsure"] or opinions
    if len(set(given)) == 1:
        return given[0]
    if any(facts.status != "decided" for facts in given):
        return CONFLICT
    if any(contradict(first, second, negative) for first, second in combinations(given, 2)):
        return CONFLICT
    holds = tuple(dict.fromkeys(relation for facts in given for relation in facts.holds))
    rejected = tuple(sorted({relation for facts in given for relation in facts.rejected}))
    return Facts("decided", holds, rejected, any(facts.complete for facts in given))


def contradict(first: Facts, second: Facts, negative: str) -> bool:
    return any(
        {first.truth_of(relation, negative), second.truth_of(relation, negative)} == {True, False}
        for relation in {*first.holds, *first.rejected, *second.holds, *second.rejected}
    )
